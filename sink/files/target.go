package files

import (
	"context"
	"fmt"
	"path"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

// target is where a job writes. With fixed partition keys, that is their
// directory, and partitions are named from there down.
type target struct {
	Config
	publisher publisher
	dir       dataset.Dir
	prefix    string // the fixed keys, as in "region=eu"
	counts    *partfiles.Counts
}

// openFunc is fs.Hadoop.Open.
type openFunc func(ctx context.Context, location string) (fs.FS, string, error)

func (s *Sink) locate(ctx context.Context) error {
	if s.target != nil {
		return nil
	}
	t := &target{Config: s.config, counts: &s.counts}
	for _, fixed := range t.Partition {
		if fixed.Key == "" || fixed.Value == "" {
			return fault.Usagef("a fixed partition needs both a key and a value, and has %q=%q", fixed.Key, fixed.Value)
		}
	}
	t.publisher = newPublisher(t)
	if err := t.publisher.locate(ctx, s.openFS); err != nil {
		return err
	}
	s.target = t
	return nil
}

// setDir puts the target in the directory of its fixed partition, below a table's root.
func (t *target) setDir(fsys fs.FS, root string, fixed []KeyValue) {
	for _, level := range fixed {
		name := dataset.AppendEscaped(append(dataset.AppendEscaped(nil, level.Key), '='), level.Value)
		t.prefix = path.Join(t.prefix, string(name))
	}
	t.dir = dataset.Dir{FS: fsys, Path: path.Join(root, t.prefix)}
}

// String names the target for a message.
func (t *target) String() string { return t.publisher.String() }

// filesInDir lists the data files in and below the target's own directory.
func (t *target) filesInDir() ([]dataset.File, error) {
	current, err := t.dir.Swapping()
	if err != nil {
		return nil, err
	}
	return current.Files(nil)
}

// checkPlace refuses a path that is no directory, or that lies inside a sink's.
func (t *target) checkPlace() (exists bool, err error) {
	if above := t.dir.OwnerAbove(); above != "" {
		return false, fmt.Errorf("%s is inside %s, which a ladle sink keeps; choose another directory", t, t.dir.FS.URL(above))
	}
	current, err := t.dir.Swapping()
	if err != nil {
		return false, err
	}
	exists, err = current.Has("")
	if !exists {
		return false, err
	}
	info, err := current.FS.Stat(current.Path)
	if err == nil && !info.IsDir {
		err = fmt.Errorf("%s is a file; give a directory with --target-dir", t)
	}
	return true, err
}

// checkUnowned refuses a directory in or below which a sink keeps a table.
func (t *target) checkUnowned(dir dataset.Dir) error {
	owned, err := dir.OwnerWithin()
	if owned != "" {
		return fmt.Errorf("%s is kept by a ladle sink; choose another directory, or rebuild that one with ladle replay"+remedy.ReplayEffect,
			dir.FS.URL(owned))
	}
	return err
}

func (t *target) errOvertaken() error {
	return fmt.Errorf("another job wrote to %s while this one ran; run this one again", t)
}
