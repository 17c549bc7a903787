package files

import (
	"context"
	"fmt"
	"path"
	"sync"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// importer writes rows that have no position: all of them, or none.
type importer struct {
	*target
	plan   stream.Plan
	layout *layout

	replaces bool        // what exists gives way to a staging directory
	appends  bool        // the files join those that exist
	onto     dataset.Dir // where the rows to merge with are; its FS is nil without a merge

	staging  *dataset.StagingDir
	appender *dataset.Appender
	stage    *stage
	lanes    lanes
	changes  []dataset.Changes
}

func (im *importer) check(ctx context.Context) (string, error) {
	exists, err := im.checkPlace()
	if err != nil {
		return "", err
	}
	table := im.plan.Table.Clone()
	if len(im.MergeKey) > 0 {
		if table.Key, err = table.FindAll(im.MergeKey); err != nil {
			return "", fmt.Errorf("--merge-key: %w", err)
		}
	}
	if err := im.chooseMode(ctx, exists); err != nil {
		return "", err
	}
	table.Mutable = im.onto.FS != nil
	if im.layout, err = im.newLayout(ctx, table, nil, Layout{Replace: im.Overwrite}); err != nil {
		return "", err
	}
	im.layout.refusesNullKeys = table.Mutable
	verb := "create"
	switch {
	case table.Mutable:
		verb = "merge into"
		files, err := im.filesToMerge(ctx)
		if err == nil {
			err = im.layout.checkFiles(ctx, im.onto, files)
		}
		if err != nil {
			return "", err
		}
	case im.replaces:
		verb = "replace"
	case im.appends:
		verb = "add to"
	}
	return fmt.Sprintf("%s %s: %s", verb, im.target, im.layout.summary()), nil
}

func (im *importer) chooseMode(ctx context.Context, dirExists bool) error {
	if im.Onto != "" {
		listing, err := dataset.List(ctx, im.Hadoop, im.Onto)
		if err != nil {
			return fmt.Errorf("--onto: %w", err)
		}
		im.onto = listing.Dir
		if listing.Manifest != nil {
			return im.checkUnowned(im.onto)
		}
	}
	if err := im.publisher.chooseImportMode(ctx, im, dirExists); err != nil {
		return err
	}
	if im.mergesInPlace() && im.replaces {
		im.onto = im.dir
	}
	return nil
}

// mergesInPlace reports whether the rows to merge with are the target's own.
func (im *importer) mergesInPlace() bool { return len(im.MergeKey) > 0 && im.Onto == "" }

func (im *importer) checkNoSink() error {
	current, err := im.dir.Swapping()
	if err != nil {
		return err
	}
	return im.checkUnowned(current)
}

func (im *importer) errExists() error {
	if im.plan.Partial && im.Onto == "" { // replacing would drop the older rows
		return fmt.Errorf("%s already exists; update its rows with --merge-key, or add to them with --append, "+
			"which keeps a changed row beside its old version", im.target)
	}
	return fmt.Errorf("%s already exists; add to it with --append, which repeats any row that it holds already, "+
		"replace it with --delete-target-dir, or choose another directory", im.target)
}

func (im *importer) filesToMerge(ctx context.Context) ([]dataset.File, error) {
	if im.Onto != "" {
		return im.onto.Files(nil)
	}
	return im.publisher.existingFiles(ctx)
}

func (im *importer) open(context.Context) (offsets.Position, error) {
	// Made at the first row, so that an append of nothing creates nothing.
	dir := sync.OnceValues(func() (_ string, err error) {
		if im.appends {
			if im.appender, err = im.publisher.newAppender(); err != nil {
				return "", err
			}
			return im.appender.Path(""), nil
		}
		if im.staging, err = im.publisher.newStagingDir(); err != nil {
			return "", err
		}
		return im.staging.Path, nil
	})
	im.stage = newStage(im.target, im.layout, func(name string) (string, error) {
		parent, err := dir()
		return path.Join(parent, name), err
	})
	im.lanes = newLanes(im.stage, im.plan.Lanes, false)
	return offsets.Position{}, im.dir.FinishSwap()
}

func (im *importer) write(lane int, b *schemas.Batch) error {
	return im.lanes.write(lane, b)
}

func (im *importer) commit(context.Context, offsets.Position) error {
	changes, err := im.lanes.flush()
	im.changes = append(im.changes, changes...)
	return err
}

func (im *importer) close() (err error) {
	im.lanes.close()
	if im.appender != nil {
		err = im.appender.Close()
	}
	if im.staging != nil {
		err = im.staging.Close()
	}
	if im.Onto != "" && im.onto.FS != nil {
		_ = im.onto.FS.Close()
	}
	return err
}
