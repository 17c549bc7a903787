package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
)

func (d *plainDirectory) chooseImportMode(_ context.Context, im *importer, dirExists bool) error {
	merging := im.mergesInPlace()
	if dirExists && !d.Append && !d.DeleteTargetDir && !merging {
		return im.errExists()
	}
	if d.DeleteTargetDir || merging {
		if err := d.checkReplaceable(); err != nil {
			return err
		}
	}
	im.replaces, im.appends = d.DeleteTargetDir || merging && dirExists, d.Append && !merging
	return im.checkNoSink()
}

func (d *plainDirectory) publishAppend(ctx context.Context, im *importer, staged map[string][]stagedFile) error {
	if len(staged) == 0 {
		return d.dir.AwaitAppend(ctx)
	}
	return im.commitAppend(ctx, staged, func(partitions []string) (map[string]string, []dataset.Move, error) {
		dirs := map[string]string{}
		for _, partition := range partitions {
			dirs[partition] = partition
		}
		moves, err := d.labelMove(im)
		return dirs, moves, err
	})
}

// labelMove adds the directory's label to an append, which holds the lock.
func (d *plainDirectory) labelMove(im *importer) ([]dataset.Move, error) {
	name := im.layout.label.FileName()
	was, names, err := d.dir.OwnLabel()
	if err != nil || slices.Contains(names, name) {
		return nil, err
	}
	var move dataset.Move
	if conflict := d.checkLabel(was, im.layout.label); conflict != nil {
		files, err := d.filesInDir()
		if err != nil || slices.ContainsFunc(files, func(f dataset.File) bool { return f.Size > 0 }) {
			return nil, cmp.Or(err, conflict) // another append came first
		}
		move.Remove = names // their files are gone
	}
	if name == "" {
		return nil, nil
	}
	move.Add = []dataset.Staged{{From: "label", Name: name}}
	return []dataset.Move{move}, fs.WriteFile(d.dir.FS, im.appender.Path(move.Add[0].From), nil)
}

func (d *plainDirectory) publishReplacement(ctx context.Context, im *importer, staged map[string][]stagedFile, merged []dataset.File) error {
	first, err := d.firstNumber(im, staged)
	if err != nil {
		return err
	}
	var markers []string
	if name := im.layout.label.FileName(); name != "" {
		markers = append(markers, name)
	}
	if d.Receipt != "" {
		markers = append(markers, receiptName(d.Receipt))
	}
	if err := im.arrange(staged, first, markers...); err != nil {
		return err
	}
	if err := im.checkNoSink(); err != nil {
		return err
	}
	if im.layout.merges {
		now, err := im.settledFiles(ctx)
		if err != nil {
			return err
		}
		if !slices.Equal(now, merged) {
			return d.errOvertaken()
		}
	}
	return d.swapIn(im, merged)
}

// swapIn renames the directory that was staged to the target's name.
func (d *plainDirectory) swapIn(im *importer, merged []dataset.File) error {
	switch {
	case im.replaces && im.mergesInPlace():
		return im.staging.SwapIf(func(old dataset.Dir) error {
			now, err := old.Files(nil)
			if err == nil && !slices.EqualFunc(now, merged, func(a, b dataset.File) bool { return a.ID() == b.ID() }) {
				err = d.errOvertaken() // since the files were last compared
			}
			return err
		})
	case im.replaces:
		return im.staging.Swap()
	}
	err := im.staging.Place()
	if errors.Is(err, fs.ErrExist) {
		return im.errExists()
	}
	return err
}

// firstNumber numbers a replacement's files after the old ones, so that a reader that listed
// those fails instead of reading some of each. Scripts written for Sqoop open the only file of
// an import as part-m-00000, so that keeps its name.
func (d *plainDirectory) firstNumber(im *importer, staged map[string][]stagedFile) (first int, err error) {
	kind, single := im.partKind(), len(im.layout.keys) == 0 && len(staged[""]) == 1
	if !im.replaces || single && kind == "m" {
		return 0, nil
	}
	old, err := d.dir.Files(&dataset.Manifest{}) // all that readers see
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
