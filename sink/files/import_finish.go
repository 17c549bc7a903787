package files

import (
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
)

func (im *importer) finish(ctx context.Context) (err error) {
	if im.appends {
		err = im.publisher.publishAppend(ctx, im, im.stage.take())
	} else {
		err = im.replace(ctx)
	}
	if err == nil && im.Receipt != "" {
		im.dropOldReceipts()
	}
	return err
}

// prepareFunc runs under the lock of an append. It says in which directory each partition's
// files go, and gives any other moves that must come with them.
type prepareFunc func(partitions []string) (dirs map[string]string, others []dataset.Move, err error)

// commitAppend moves staged files in beside those that exist, with the import's receipt.
func (im *importer) commitAppend(ctx context.Context, staged map[string][]stagedFile, prepare prepareFunc) error {
	if _, err := im.stage.pathOf(""); err != nil { // which makes the appender, if no row has
		return err
	}
	return im.appender.Commit(ctx, func() ([]dataset.Move, error) {
		if err := im.checkNoSink(); err != nil {
			return nil, err
		}
		dirs, moves, err := prepare(slices.Collect(maps.Keys(staged)))
		if err != nil {
			return nil, err
		}
		for partition, files := range staged {
			first, err := im.dir.NextPart(dirs[partition])
			if err != nil {
				return nil, err
			}
			moves = append(moves, dataset.Move{Dir: dirs[partition], Add: im.numbered(files, first)})
		}
		if im.Receipt == "" {
			return moves, nil
		}
		receipt := dataset.Staged{From: "receipt", Name: receiptName(im.Receipt)}
		return append(moves, dataset.Move{Add: []dataset.Staged{receipt}}), fs.WriteFile(im.dir.FS, im.appender.Path(receipt.From), nil)
	})
}

// partKind is the letter in the files' names. Sqoop's merge wrote them from reducers, and its import from mappers.
func (im *importer) partKind() string {
	if im.layout.merges {
		return "r"
	}
	return "m"
}

func (im *importer) numbered(files []stagedFile, first int) []dataset.Staged {
	named := make([]dataset.Staged, len(files))
	for i, file := range files {
		named[i] = dataset.Staged{From: file.Name, Name: dataset.PartName(im.partKind(), first+i, im.layout.extension())}
	}
	return named
}

// replace completes the directory that was staged, and switches to it.
func (im *importer) replace(ctx context.Context) (err error) {
	if _, err := im.stage.pathOf(""); err != nil { // which makes the directory, if no row has
		return err
	}
	var merged []dataset.File
	if im.layout.merges {
		if merged, err = im.merge(ctx); err != nil {
			return err
		}
	}
	if im.stage.Len() == 0 && len(im.layout.keys) == 0 {
		if err := im.stage.addEmptyFile(); err != nil {
			return err
		}
	}
	return im.publisher.publishReplacement(ctx, im, im.stage.take(), merged)
}

// arrange gives the staged files their directories, and names with numbers from first on. It adds empty files of those names.
func (im *importer) arrange(staged map[string][]stagedFile, first int, markers ...string) error {
	var group errgroup.Group
	group.SetLimit(dataset.Parallelism)
	for partition, files := range staged {
		group.Go(func() error { return im.staging.Arrange(dataset.Move{Dir: partition, Add: im.numbered(files, first)}) })
	}
	for _, name := range append(markers, "_SUCCESS") {
		group.Go(func() error { return fs.WriteFile(im.dir.FS, im.staging.Abs(name), nil) })
	}
	return group.Wait()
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
		if err := im.dir.FS.Remove(im.staging.Abs(c.Name)); err != nil {
			return nil, err
		}
	}
	return files, nil
}
