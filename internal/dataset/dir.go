package dataset

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fs"
)

const (
	stateDir = "_ladle"
	// DataDir holds, below a table's directory, the directories that a catalog was switched to.
	DataDir = "_ladle-data"
	// Parallelism is how many small file operations run at once. On HDFS each is mostly waiting.
	Parallelism = 8
)

// TakeoverTimeout is how long a process that holds a directory may show no sign of
// life before another takes it over. Taking over early is safe, but fails its job.
var TakeoverTimeout = 10 * time.Second

// Dir is a dataset's directory, which need not exist.
type Dir struct {
	FS   fs.FS
	Path string
}

// NewID is a name that no other process will choose.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

// HomeOf is the table's own directory, given a location that it was switched to.
func HomeOf(location string) string {
	home, _, _ := strings.Cut(location, "/"+DataDir+"/")
	return home
}

// String is the directory's URL.
func (d Dir) String() string { return d.FS.URL(d.Path) }

// Abs resolves a path that Rel gave.
func (d Dir) Abs(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(d.Path, name)
}

// Rel is a path as it is stored: relative if it is inside, so that the directory can be renamed.
func (d Dir) Rel(name string) string {
	if name == d.Path {
		return ""
	}
	return strings.TrimPrefix(name, d.Path+"/")
}

// Has reports whether a file or directory exists.
func (d Dir) Has(name string) (bool, error) {
	_, err := d.FS.Stat(d.Abs(name))
	return err == nil, unlessMissing(err)
}

// OwnerAbove is the nearest enclosing directory that a sink owns, or "".
func (d Dir) OwnerAbove() string {
	for above := path.Dir(d.Path); above != "/"; above = path.Dir(above) {
		// A directory that cannot be looked into is not one that this user's sink writes.
		if owned, _ := d.Has(path.Join(above, stateDir)); owned {
			return above
		}
	}
	return ""
}

// Owned reports whether a sink owns the directory itself.
func (d Dir) Owned() (bool, error) { return d.Has(stateDir) }

// OwnerWithin is a directory that a sink owns, this one or one below it, or "".
func (d Dir) OwnerWithin() (string, error) {
	entries, err := d.list("")
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if entry.Name == stateDir {
			return d.Path, nil
		}
		if entry.IsDir && !isHidden(entry) {
			if owned, err := (Dir{d.FS, d.Abs(entry.Name)}).OwnerWithin(); owned != "" || err != nil {
				return owned, err
			}
		}
	}
	return "", nil
}

// list takes a missing directory for an empty one.
func (d Dir) list(name string) ([]fs.Info, error) {
	entries, err := d.FS.List(d.Abs(name))
	return entries, unlessMissing(err)
}

// makeBelow makes a directory, but never the dataset's own, which may be in the middle of a swap.
func (d Dir) makeBelow(name string) error {
	if name == d.Path {
		return nil
	}
	err := d.FS.Mkdir(name)
	if parent := path.Dir(name); errors.Is(err, fs.ErrNotExist) && parent != d.Path && parent != name {
		if err = d.makeBelow(parent); err == nil {
			err = d.FS.Mkdir(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// removeFiles removes several at once, since readers may have to wait for the last.
func (d Dir) removeFiles(dir string, names []string) error {
	var group errgroup.Group
	group.SetLimit(Parallelism)
	for _, name := range names {
		group.Go(func() error { return unlessMissing(d.FS.Remove(path.Join(d.Abs(dir), name))) })
	}
	return group.Wait()
}

// removeEmpty removes a directory inside the dataset and then its parents, as far as they are empty.
func (d Dir) removeEmpty(name string) {
	for strings.HasPrefix(name, d.Path+"/") && d.FS.Remove(name) == nil {
		name = path.Dir(name)
	}
}

// discard removes a tree that another process may still be working in. It is
// renamed first, so that the other fails instead of publishing half of it.
func (d Dir) discard(name string) error {
	trash := path.Join(path.Dir(name), "_trash-"+NewID())
	if err := d.FS.Rename(name, trash); err != nil {
		return unlessMissing(err)
	}
	return d.FS.RemoveAll(trash)
}

// discardAll discards the entries of a directory that start with a prefix, and any earlier trash.
func (d Dir) discardAll(dir, prefix string) error {
	entries, err := d.list(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, prefix) || strings.HasPrefix(entry.Name, "_trash-") {
			err = errors.Join(err, d.discard(path.Join(d.Abs(dir), entry.Name)))
		}
	}
	return err
}

// showLife keeps a directory changing until stop, so that awaitGone goes on waiting for it.
func (d Dir) showLife(dir string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var beating sync.WaitGroup
	beating.Go(func() {
		for beat := 0; clock.Sleep(ctx, TakeoverTimeout/5) == nil; beat++ {
			// If these fail, the worst result is a takeover, which the holder's next step reports.
			_ = fs.WriteFile(d.FS, path.Join(dir, fmt.Sprint("alive-", beat)), nil)
			_ = d.FS.Remove(path.Join(dir, fmt.Sprint("alive-", beat-1)))
		}
	})
	return func() { cancel(); beating.Wait() }
}

// awaitGone waits for another process to give up a directory. It reports false
// once the contents have stood still for TakeoverTimeout.
func (d Dir) awaitGone(ctx context.Context, name string) (gone bool, err error) {
	var seen []fs.Info
	for changed := time.Now(); time.Since(changed) < TakeoverTimeout; {
		entries, err := d.FS.List(name)
		if err != nil {
			return errors.Is(err, fs.ErrNotExist), unlessMissing(err)
		}
		if !slices.EqualFunc(seen, entries, func(a, b fs.Info) bool { return a.Name == b.Name }) {
			seen, changed = entries, time.Now()
		}
		if err := clock.Sleep(ctx, 20*time.Millisecond); err != nil {
			return false, err
		}
	}
	return false, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// isHidden follows Hadoop's rule, with Spark's exception for partitions.
func isHidden(entry fs.Info) bool {
	return entry.Name[0] == '.' || entry.Name[0] == '_' && (!entry.IsDir || !strings.Contains(entry.Name, "="))
}
