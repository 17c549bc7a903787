package files

import (
	"context"
	"fmt"
	"path"
	"slices"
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

	replaces bool        // what exists gives way to a directory that is built aside
	appends  bool        // the files join those that exist
	onto     dataset.Dir // where the rows to merge with are; its FS is nil without a merge

	aside    *dataset.Aside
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
	if err := im.chooseWay(ctx, exists); err != nil {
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

func (im *importer) chooseWay(ctx context.Context, exists bool) error {
	merging := len(im.MergeKey) > 0 && im.Onto == ""
	if im.Onto != "" {
		listing, err := dataset.List(ctx, im.Onto)
		if err != nil {
			return fmt.Errorf("--onto: %w", err)
		}
		if im.onto = listing.Dir; listing.Manifest != nil {
			return im.checkUnowned(im.onto)
		}
	}
	if im.Catalog == nil && exists && !im.Append && !im.DeleteTargetDir && !merging {
		return im.errExists()
	}
	if im.Catalog == nil && (im.DeleteTargetDir || merging) {
		if err := im.checkReplaceable(); err != nil {
			return err
		}
	}
	if err := im.checkNoSink(); err != nil {
		return err
	}
	if im.Catalog == nil {
		im.replaces, im.appends = im.DeleteTargetDir || merging && exists, im.Append && !merging
	} else if err := im.chooseWayInCatalog(ctx, merging); err != nil {
		return err
	}
	if merging && im.replaces {
		im.onto = im.dir
	}
	return nil
}

func (im *importer) chooseWayInCatalog(ctx context.Context, merging bool) error {
	var files []dataset.File
	if im.Overwrite || merging || !im.tableExists {
		var err error
		if files, err = im.existingFiles(ctx); err != nil {
			return err
		}
	}
	// The files of a dropped table would come back with a new one. Those of its partitions would not.
	leftOver := !im.tableExists && im.prefix == "" && slices.ContainsFunc(files, func(f dataset.File) bool { return f.Partition == "" })
	im.replaces = len(files) > 0 && (im.Overwrite || merging || leftOver && im.DeleteTargetDir)
	im.appends = !im.replaces
	if leftOver && !im.replaces && !im.Append {
		return fmt.Errorf("%s does not exist, but its directory holds files; replace them with --hive-overwrite, "+
			"or keep them with --append, which repeats any row that they hold already", im.target)
	}
	return nil
}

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
	return im.existingFiles(ctx)
}

func (im *importer) open(context.Context) (offsets.Position, error) {
	// Made at the first row, so that an append of nothing creates nothing.
	dir := sync.OnceValues(func() (_ string, err error) {
		if im.appends {
			if im.appender, err = im.newAppender(); err != nil {
				return "", err
			}
			return im.appender.Path(""), nil
		}
		if im.aside, err = im.buildAside(); err != nil {
			return "", err
		}
		return im.aside.Path, nil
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
	if im.aside != nil {
		err = im.aside.Close()
	}
	if im.Onto != "" && im.onto.FS != nil {
		_ = im.onto.FS.Close()
	}
	return err
}
