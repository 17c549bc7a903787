package files

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
)

func (c *catalogTable) chooseImportMode(ctx context.Context, im *importer, _ bool) error {
	if err := im.checkNoSink(); err != nil {
		return err
	}
	merging := im.mergesInPlace()
	var files []dataset.File
	if c.Overwrite || merging || !c.tableExists {
		var err error
		if files, err = c.existingFiles(ctx); err != nil {
			return err
		}
	}
	// The files of a dropped table would come back with a new one. Those of its partitions would not.
	leftOver := !c.tableExists && c.prefix == "" && slices.ContainsFunc(files, func(f dataset.File) bool { return f.Partition == "" })
	im.replaces = len(files) > 0 && (c.Overwrite || merging || leftOver && c.DeleteTargetDir)
	im.appends = !im.replaces
	if leftOver && !im.replaces && !c.Append {
		return fmt.Errorf("%s does not exist, but its directory holds files; replace them with --hive-overwrite, "+
			"or keep them with --append, which repeats any row that they hold already", c)
	}
	return nil
}

func (c *catalogTable) publishAppend(ctx context.Context, im *importer, staged map[string][]stagedFile) error {
	if len(staged) == 0 && len(im.layout.keys) == 0 {
		staged[""] = nil
	}
	err := im.commitAppend(ctx, staged, func(partitions []string) (map[string]string, []dataset.Move, error) {
		dirs, err := c.preparePartitions(ctx, im, partitions)
		return dirs, nil, err
	})
	if err == nil {
		c.sweep(ctx)
	}
	return err
}

// preparePartitions says where each partition's files go. It adds the partitions to the
// catalog while they are empty, so that the rows come with the last step.
func (c *catalogTable) preparePartitions(ctx context.Context, im *importer, partitions []string) (map[string]string, error) {
	calls, dirs, err := c.applyLayout(ctx, im.layout, im.appender)
	if err != nil {
		return nil, err
	}
	if c.Overwrite || len(c.MergeKey) > 0 { // it appends only because the table had no files
		files, err := c.dir.FilesIn(dirs)
		if err != nil {
			return nil, err
		}
		if len(files) > 0 {
			return nil, c.errOvertaken()
		}
	}
	return dirs, calls.extend(ctx, dirs, partitions)
}

// applyLayout creates or evolves the table under its lock, and gives its directories.
func (c *catalogTable) applyLayout(ctx context.Context, l *layout, lock *dataset.Appender) (calls *switcher, dirs map[string]string, err error) {
	if calls, err = c.newSwitcher(ctx, lock); err != nil {
		return nil, nil, err
	}
	if dirs, err = c.dirs(ctx); err != nil {
		return nil, nil, err
	}
	if err := calls.apply(ctx, l.Layout, dirs); err != nil {
		return nil, nil, err
	}
	if len(dirs) == 0 { // the table may be new
		dirs, err = c.dirs(ctx)
	}
	return calls, dirs, err
}

func (c *catalogTable) publishReplacement(ctx context.Context, im *importer, staged map[string][]stagedFile, merged []dataset.File) error {
	if err := im.arrange(staged, 0); err != nil {
		return err
	}
	if err := c.switchToImport(ctx, im, slices.Collect(maps.Keys(staged)), merged); err != nil {
		return err
	}
	c.sweep(ctx)
	return nil
}

func (c *catalogTable) switchToImport(ctx context.Context, im *importer, partitions []string, merged []dataset.File) error {
	lock, err := c.newAppender()
	if err != nil {
		return err
	}
	unlock := sync.OnceValue(lock.Close)
	defer func() { _ = unlock() }()
	if err := lock.Lock(ctx); err != nil {
		return err
	}
	if err := im.checkNoSink(); err != nil {
		return err
	}
	calls, dirs, err := c.applyLayout(ctx, im.layout, lock)
	if err != nil {
		return err
	}
	left := maps.Clone(dirs)
	for _, partition := range partitions {
		if _, listed := left[partition]; !listed && hasKeysOf(dirs, partition) {
			left[partition] = partition // where an append would add it
		}
	}
	known, err := c.dir.FilesIn(left)
	if err != nil {
		return err
	}
	if im.layout.merges {
		if now, err := im.filesToMerge(ctx); err != nil {
			return err
		} else if !slices.Equal(now, merged) {
			return c.errOvertaken()
		}
	}
	version := dataset.NewVersion()
	plan, err := c.planReplacement(ctx, version, partitions, nil)
	if err != nil {
		return err
	}
	if now, err := c.dirs(ctx); err != nil {
		return err
	} else if !maps.Equal(now, dirs) {
		return c.errOvertaken()
	}
	if err := c.dir.FS.Rename(im.staging.Path, c.dir.Abs(version)); err != nil {
		return err
	}
	crash.Point("files-published")
	if im.layout.Recreates {
		err = c.whileLocked(ctx, func() error { return c.point(ctx, plan.dirs, plan.switched, plan.dropped) })
	} else {
		err = calls.switchDirs(ctx, dirs, plan.dirs, slices.Concat(plan.switched, plan.dropped))
	}
	if err != nil {
		// Whether the switch was made is unknown. The sweep spares the files if it was.
		_ = c.dir.Retire(append(slices.Collect(maps.Values(plan.dirs)), version), c.RetainReplaced)
		return err
	}
	if c.Receipt != "" {
		// Without it the import is run again, which for a replacement does no harm.
		_ = fs.WriteFile(c.dir.FS, c.dir.Abs(receiptName(c.Receipt)), nil)
	}
	_ = unlock() // if the lock stays, the next job takes it over
	return c.carryOver(ctx, left, known)
}

// hasKeysOf is false for a table that is being created again with more or fewer partition keys.
func hasKeysOf(dirs map[string]string, partition string) bool {
	for listed := range dirs {
		return strings.Count(listed, "=") == strings.Count(partition, "=")
	}
	return true
}
