package files

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
)

func (im *importer) finish(ctx context.Context) (err error) {
	if im.appends {
		err = im.append(ctx)
	} else {
		err = im.replace(ctx)
	}
	if err == nil && im.Receipt != "" {
		im.dropOldReceipts()
	}
	if err == nil && im.Catalog != nil {
		im.sweep(ctx)
	}
	return err
}

func (im *importer) append(ctx context.Context) error {
	staged := im.stage.take()
	if len(staged) == 0 && im.Catalog == nil {
		return im.dir.AwaitAppend(ctx)
	}
	if _, err := im.stage.pathOf(""); err != nil {
		return err
	}
	if len(staged) == 0 && len(im.layout.keys) == 0 {
		staged[""] = nil
	}
	return im.appender.Commit(ctx, func() (moves []dataset.Move, err error) {
		if err := im.checkNoSink(); err != nil {
			return nil, err
		}
		dirs, err := im.prepareDirs(ctx, slices.Collect(maps.Keys(staged)))
		if err != nil {
			return nil, err
		}
		if moves, err = im.labelMove(ctx); err != nil {
			return nil, err
		}
		for partition, files := range staged {
			first, err := im.dir.NextPart(dirs[partition])
			if err != nil {
				return nil, err
			}
			moves = append(moves, dataset.Move{Dir: dirs[partition], Add: im.numbered(files, "m", first)})
		}
		if im.Receipt == "" {
			return moves, nil
		}
		receipt := dataset.Staged{From: "receipt", Name: receiptName(im.Receipt)}
		return append(moves, dataset.Move{Add: []dataset.Staged{receipt}}), fs.WriteFile(im.dir.FS, im.appender.Path(receipt.From), nil)
	})
}

// prepareDirs says where each partition's files go. It adds the partitions to a
// catalog while they are empty, so that the rows come with the last step.
func (im *importer) prepareDirs(ctx context.Context, partitions []string) (dirs map[string]string, err error) {
	if im.Catalog == nil {
		dirs = map[string]string{}
		for _, partition := range partitions {
			dirs[partition] = partition
		}
		return dirs, nil
	}
	calls, dirs, err := im.applyLayout(ctx, im.appender)
	if err != nil {
		return nil, err
	}
	if im.Overwrite || len(im.MergeKey) > 0 {
		if files, err := im.dir.FilesIn(dirs); err != nil {
			return nil, err
		} else if len(files) > 0 {
			return nil, im.errOvertaken()
		}
	}
	return dirs, calls.extend(ctx, dirs, partitions)
}

// applyLayout creates or evolves the table under its lock, and gives its directories.
func (im *importer) applyLayout(ctx context.Context, lock *dataset.Appender) (calls *switcher, dirs map[string]string, err error) {
	if calls, err = im.newSwitcher(ctx, lock); err != nil {
		return nil, nil, err
	}
	if dirs, err = im.dirs(ctx); err != nil {
		return nil, nil, err
	}
	if err := calls.apply(ctx, im.layout.Layout, dirs); err != nil {
		return nil, nil, err
	}
	if len(dirs) == 0 { // the table may be new
		dirs, err = im.dirs(ctx)
	}
	return calls, dirs, err
}

func (im *importer) numbered(files []stagedFile, kind string, first int) []dataset.Staged {
	named := make([]dataset.Staged, len(files))
	for i, file := range files {
		named[i] = dataset.Staged{From: file.Name, Name: dataset.PartName(kind, first+i, im.layout.extension())}
	}
	return named
}

// replace completes the directory that was built aside, and switches to it.
func (im *importer) replace(ctx context.Context) (err error) {
	if _, err := im.stage.pathOf(""); err != nil {
		return err
	}
	kind := "m"
	var merged []dataset.File
	if im.layout.merges {
		kind = "r"
		if merged, err = im.merge(ctx); err != nil {
			return err
		}
	}
	if im.stage.Len() == 0 && len(im.layout.keys) == 0 {
		if err := im.stage.addEmptyFile(); err != nil {
			return err
		}
	}
	staged := im.stage.take()
	if err := im.arrange(staged, kind); err != nil {
		return err
	}
	if im.Catalog != nil {
		return im.switchCatalog(ctx, slices.Collect(maps.Keys(staged)), merged)
	}
	if err := im.checkNoSink(); err != nil {
		return err
	}
	if im.layout.merges {
		if now, err := im.settledFiles(ctx); err != nil {
			return err
		} else if !slices.Equal(now, merged) {
			return im.errOvertaken()
		}
	}
	switch {
	case im.replaces && im.layout.merges && im.Onto == "":
		return im.aside.SwapIf(func(old dataset.Dir) error {
			now, err := old.Files(nil)
			if err == nil && !slices.EqualFunc(now, merged, func(a, b dataset.File) bool { return a.ID() == b.ID() }) {
				err = im.errOvertaken() // after the check above
			}
			return err
		})
	case im.replaces:
		return im.aside.Swap()
	}
	err = im.aside.Place()
	if errors.Is(err, fs.ErrExist) {
		return im.errExists()
	}
	return err
}

// settledFiles lists the files to merge with, once no append is moving any in.
func (im *importer) settledFiles(ctx context.Context) ([]dataset.File, error) {
	if err := im.onto.AwaitAppend(ctx); err != nil {
		return nil, err
	}
	return im.filesToMerge(ctx)
}

// merge returns the existing files that it read.
func (im *importer) merge(ctx context.Context) ([]dataset.File, error) {
	files, err := im.settledFiles(ctx)
	if err != nil {
		return nil, err
	}
	all := rewrite{stage: im.stage, from: im.onto, files: files, changes: im.changes, ranges: map[string]dataset.Range{}, all: true}
	if _, err := all.run(ctx); err != nil {
		return nil, err
	}
	for _, c := range im.changes {
		if err := im.dir.FS.Remove(im.aside.Abs(c.Name)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// firstNumber numbers a replacement's files after the old ones, so that a reader that listed
// those fails instead of reading some of each. Scripts written for Sqoop open the only file of
// an import as part-m-00000, so that keeps its name.
func (im *importer) firstNumber(staged map[string][]stagedFile, kind string) (first int, err error) {
	single := len(im.layout.keys) == 0 && len(staged[""]) == 1
	if im.Catalog != nil || !im.replaces || single && kind == "m" {
		return 0, nil
	}
	old, err := im.dir.Files(&dataset.Manifest{}) // all that readers see
	for _, file := range old {
		if strings.HasPrefix(file.Name, "part-"+kind+"-") {
			first = max(first, dataset.PartAfter(file.Name))
		}
	}
	if single && first == 1 && len(old) == 1 {
		return 0, err // a reader of the one file gets all of the old or all of the new
	}
	return first, err
}

// arrange gives the staged files their directories and names.
func (im *importer) arrange(staged map[string][]stagedFile, kind string) error {
	first, err := im.firstNumber(staged, kind)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(dataset.Parallelism)
	for partition, files := range staged {
		group.Go(func() error {
			return im.aside.Arrange(dataset.Move{Dir: partition, Add: im.numbered(files, kind, first)})
		})
	}
	group.Go(func() error { return fs.WriteFile(im.dir.FS, im.aside.Abs("_SUCCESS"), nil) })
	if name := im.layout.label.FileName(); name != "" && im.Catalog == nil {
		group.Go(func() error { return fs.WriteFile(im.dir.FS, im.aside.Abs(name), nil) })
	}
	if im.Receipt != "" && im.Catalog == nil {
		group.Go(func() error { return fs.WriteFile(im.dir.FS, im.aside.Abs(receiptName(im.Receipt)), nil) })
	}
	return group.Wait()
}

func (im *importer) switchCatalog(ctx context.Context, partitions []string, merged []dataset.File) error {
	lock, err := im.newAppender()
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
	calls, dirs, err := im.applyLayout(ctx, lock)
	if err != nil {
		return err
	}
	left := maps.Clone(dirs)
	for _, partition := range partitions {
		if _, listed := left[partition]; !listed && hasKeysOf(dirs, partition) {
			left[partition] = partition // where an append would add it
		}
	}
	known, err := im.dir.FilesIn(left)
	if err != nil {
		return err
	}
	if im.layout.merges {
		if now, err := im.filesToMerge(ctx); err != nil {
			return err
		} else if !slices.Equal(now, merged) {
			return im.errOvertaken()
		}
	}
	version := dataset.NewVersion()
	plan, err := im.planReplacement(ctx, version, partitions, nil)
	if err != nil {
		return err
	}
	if now, err := im.dirs(ctx); err != nil {
		return err
	} else if !maps.Equal(now, dirs) {
		return im.errOvertaken()
	}
	if err := im.dir.FS.Rename(im.aside.Path, im.dir.Abs(version)); err != nil {
		return err
	}
	crash.Point("files-published")
	if im.layout.Recreates {
		err = im.whileLocked(ctx, func() error { return im.point(ctx, plan.dirs, plan.switched, plan.dropped) })
	} else {
		err = calls.switchDirs(ctx, dirs, plan.dirs, slices.Concat(plan.switched, plan.dropped))
	}
	if err != nil {
		// Whether the switch was made is unknown. The sweep spares the files if it was.
		_ = im.dir.Retire(append(slices.Collect(maps.Values(plan.dirs)), version), im.RetainReplaced)
		return err
	}
	if im.Receipt != "" {
		// Without it the import is run again, which for a replacement does no harm.
		_ = fs.WriteFile(im.dir.FS, im.dir.Abs(receiptName(im.Receipt)), nil)
	}
	_ = unlock() // if the lock stays, the next job takes it over
	return im.carryOver(ctx, left, known)
}

// hasKeysOf is false for a table that is being created again with more or fewer partition keys.
func hasKeysOf(dirs map[string]string, partition string) bool {
	for listed := range dirs {
		return strings.Count(listed, "=") == strings.Count(partition, "=")
	}
	return true
}
