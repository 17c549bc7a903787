package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// checkReplay refuses nothing, since a switch of partitions deletes no directory of the user's.
func (c *catalogTable) checkReplay(*dataset.Manifest) error { return nil }

func (c *catalogTable) publishReplay(ctx context.Context, r *replay) (err error) {
	f := newFollower(c.target, stream.Plan{})
	f.layout = r.layout
	defer f.close()
	f.owner, f.manifest, err = c.dir.Take(ctx, dataset.Visitor)
	if err != nil && (f.owner == nil || !errors.Is(err, dataset.ErrDamaged)) {
		return err
	}
	return f.explain(c.switchToReplay(ctx, r, f))
}

// switchToReplay moves what was built into the table's directory, in one commit with the position.
func (c *catalogTable) switchToReplay(ctx context.Context, r *replay, f *follower) error {
	files, err := r.staging.Files(nil)
	if err != nil {
		return err
	}
	var partitions []string
	for _, file := range files {
		partitions = append(partitions, file.Partition)
	}
	if len(r.layout.keys) == 0 {
		partitions = []string{""}
	}
	version := dataset.NewVersion()
	if f.manifest == nil {
		f.manifest = &dataset.Manifest{}
	}
	plan, err := c.planReplacement(ctx, version, slices.Compact(partitions), f.manifest.Dirs)
	if err != nil {
		return err
	}
	if f.manifest.Live.Dir != "" {
		if err := c.dir.Retire([]string{f.manifest.Live.Dir}, c.RetainReplaced); err != nil {
			return err
		}
	}
	if err := r.staging.Disown(); err != nil {
		return err
	}
	built := path.Base(version)
	if err := c.dir.FS.Rename(r.staging.Path, f.owner.Path(built)); err != nil {
		return err
	}
	next := r.builder.manifest.Next()
	next.Catalog, next.Dirs, next.Switched, next.Dropped = c.Catalog.Name(), plan.dirs, plan.switched, plan.dropped
	next.Moves = []dataset.Move{{Dir: path.Dir(version), Add: []dataset.Staged{{From: built, Name: built}}}}
	next.Replaces = true
	r.layout.renewLiveDir(next)
	if err := f.owner.Commit(next); err != nil {
		return err
	}
	earlier := f.manifest.Dirs
	f.manifest = next
	if err := c.Catalog.Apply(ctx, r.layout.Layout); err != nil {
		return err
	}
	if err := f.committer.announce(ctx, earlier); err != nil {
		return err
	}
	if err := f.apply(ctx, next.Next()); err != nil {
		return err
	}
	return f.maintain(ctx, nil, false)
}

func (c *catalogTable) checkCompaction() error {
	if !c.tableExists {
		return fmt.Errorf("the Hive table %s does not exist; check --hive-database and --hive-table", c.Catalog.Name())
	}
	return nil
}

func (c *catalogTable) prepareCompaction(ctx context.Context) error {
	if err := c.settleSwitches(ctx); err != nil {
		return err
	}
	c.sweep(ctx)
	return nil
}

func (c *catalogTable) publishCompaction(ctx context.Context, j *joiner, read []dataset.File) error {
	left, err := c.switchToCompacted(ctx, j, slices.Clone(read))
	closed := j.appender.Close() // if the lock stays, the next job takes it over
	if err != nil {
		return errors.Join(err, closed)
	}
	return c.carryOver(ctx, left, read)
}

// switchToCompacted gives each partition that changes a new directory, so that
// running queries keep their files. It returns the old directories.
func (c *catalogTable) switchToCompacted(ctx context.Context, j *joiner, read []dataset.File) (map[string]string, error) {
	dirs, err := c.dirs(ctx)
	if err != nil {
		return nil, err
	}
	version, old, next := dataset.NewVersion(), map[string]string{}, map[string]string{}
	var moves []dataset.Move
	for partition, move := range j.moves {
		old[partition], next[partition] = dirs[partition], path.Join(version, partition)
		if err := j.number(move, old[partition]); err != nil {
			return nil, err
		}
		whole, err := j.copyKept(old[partition], *move)
		if err != nil {
			return nil, err
		}
		whole.Dir = next[partition]
		moves = append(moves, whole)
	}
	read = slices.DeleteFunc(read, func(file dataset.File) bool { return j.moves[file.Partition] == nil })
	j.appender.Unseen = true
	// No append commits from here until the appender is closed.
	var calls *switcher
	err = j.appender.Commit(ctx, func() (_ []dataset.Move, err error) {
		if calls, err = c.newSwitcher(ctx, j.appender); err != nil {
			return nil, err
		}
		if now, err := c.dirs(ctx); err != nil {
			return nil, err
		} else if !maps.Equal(now, dirs) {
			return nil, j.errChanged()
		}
		if now, err := c.dir.FilesIn(old); err != nil {
			return nil, err
		} else if !slices.Equal(now, read) {
			return nil, j.errChanged()
		}
		return moves, c.checkUnowned(c.dir)
	})
	if err != nil {
		return nil, err
	}
	err = c.dir.Retire(slices.Collect(maps.Values(old)), c.RetainReplaced)
	if err == nil {
		err = calls.switchDirs(ctx, old, next, slices.Collect(maps.Keys(old)))
	}
	if err != nil {
		_ = c.dir.Retire(slices.Collect(maps.Values(next)), c.RetainReplaced) // the sweep spares them if they are in use
	}
	return old, err
}
