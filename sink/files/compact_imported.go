package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/schemas"
)

// joiner compacts a directory that imports filled. With no manifest to give the
// schema, it joins only files that describe themselves, and only with their like.
type joiner struct {
	*stage
	appender *dataset.Appender
	moves    map[string]*dataset.Move // by partition
	// extensions has the ending of each staged file's name.
	extensions map[string]string
}

// alike is small files of one partition, with one schema and format.
type alike struct {
	table  *schemas.Table
	format format.Format
	files  []dataset.File
}

func (t *target) compactImported(ctx context.Context) (done Compaction, err error) {
	if err := t.checkImported(); err != nil {
		return done, err
	}
	if err := t.dir.AwaitAppend(ctx); err != nil {
		return done, err
	}
	if err := t.publisher.prepareCompaction(ctx); err != nil {
		return done, err
	}
	files, err := t.publisher.existingFiles(ctx)
	if err != nil {
		return done, err
	}
	done = Compaction{FilesBefore: len(files), FilesAfter: len(files)}
	groups, err := t.groupAlike(files)
	if err != nil || len(groups) == 0 {
		return done, err
	}
	j := &joiner{moves: map[string]*dataset.Move{}, extensions: map[string]string{}}
	if j.appender, err = t.publisher.newAppender(); err != nil {
		return done, err
	}
	j.stage = newStage(t, nil, func(name string) (string, error) { return j.appender.Path(name), nil })
	for _, group := range groups {
		if err := j.join(ctx, group); err != nil {
			return done, errors.Join(err, j.appender.Close())
		}
	}
	for _, move := range j.moves {
		done.FilesAfter += len(move.Add) - len(move.Remove)
	}
	return done, t.publisher.publishCompaction(ctx, j, files)
}

func (t *target) checkImported() error {
	exists, err := t.checkPlace()
	if err != nil {
		return err
	}
	if err := t.publisher.checkCompaction(); err != nil {
		return err
	}
	if !exists {
		return fmt.Errorf("%s does not exist", t.dir)
	}
	return t.checkUnowned(t.dir)
}

// groupAlike finds the files worth joining.
func (t *target) groupAlike(files []dataset.File) ([]*alike, error) {
	type likeness struct {
		partition, schema, spec, label string
	}
	groups, unknown := map[likeness]*alike{}, ""
	for _, file := range files {
		if file.Size == 0 || file.Size >= t.FileSize/compactShare {
			continue
		}
		table, f, err := t.dir.Describe(file)
		if err != nil {
			return nil, err
		}
		if f == nil {
			unknown = file.Path
			continue
		}
		spec, err := dataset.SpecOf(f)
		if err != nil {
			return nil, err
		}
		key := likeness{file.Partition, table.Avro(), fmt.Sprint(spec.Kind, spec.Compression, spec.Int96), dataset.LabelSuffix(file.Name)}
		if groups[key] == nil {
			groups[key] = &alike{table: table, format: f}
		}
		groups[key].files = append(groups[key].files, file)
	}
	if len(groups) == 0 && unknown != "" {
		return nil, fmt.Errorf("no sink keeps %s, so only Parquet and Avro files that Ladle wrote can be joined, and %s is not one; "+
			"ladle sink --adopt takes over any files", t, t.dir.FS.URL(unknown))
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(groups)), func(group *alike) bool { return len(group.files) < 2 }), nil
}

func (j *joiner) join(ctx context.Context, group *alike) error {
	partition := group.files[0].Partition
	if j.moves[partition] == nil {
		j.moves[partition] = &dataset.Move{Dir: partition}
	}
	move, out := j.moves[partition], j.NewRollingWriter(group.format, group.table, partition)
	err := out.Begin() // even for no rows, so that the schema stays
	for _, file := range group.files {
		move.Remove = append(move.Remove, file.Name)
		if err == nil {
			err = j.dir.Read(ctx, file, group.format, group.table, out.Write)
		}
	}
	err = out.End(err)
	for _, file := range j.take()[partition] {
		move.Add = append(move.Add, dataset.Staged{From: file.Name})
		j.extensions[file.Name] = dataset.LabelSuffix(group.files[0].Name) + group.format.Extension()
	}
	return err
}

// number names a partition's new files after those in its directory.
func (j *joiner) number(move *dataset.Move, dir string) error {
	first, err := j.dir.NextPart(dir)
	for i, file := range move.Add {
		if extension, joined := j.extensions[file.From]; joined {
			move.Add[i].Name = dataset.PartName("m", first+i, extension)
		}
	}
	return err
}

func (j *joiner) errChanged() error {
	return fmt.Errorf("another job wrote to %s while its files were joined; run ladle compact again", j.target)
}
