package dataset

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// Read passes a data file's rows to emit, in order, as rows of fileTable. It
// refuses a file with other columns, which a rewrite would lose.
func (d Dir) Read(ctx context.Context, file File, f format.Format, fileTable *schemas.Table, emit func(*schemas.Batch) error) error {
	return d.ReadColumns(ctx, file, f, fileTable, fileTable, emit)
}

// ReadColumns is Read for some of fileTable's columns, which a columnar format reads alone.
func (d Dir) ReadColumns(ctx context.Context, file File, f format.Format, fileTable, wanted *schemas.Table,
	emit func(*schemas.Batch) error,
) error {
	if file.Size == 0 {
		return nil
	}
	opened, err := d.FS.Open(file.Path)
	if err != nil {
		return err
	}
	defer opened.Close()
	name := d.FS.URL(path.Join(path.Dir(file.Path), file.Name)) // its ending tells the compression
	zoned, _ := f.(InZone)
	reader, err := f.NewReader(format.File{ReaderAt: opened, Name: name, Size: opened.Size(), Zone: func() *schemas.Zone { return zoned.Zone }}, fileTable)
	if err != nil {
		return err
	}
	sources := slices.Repeat([]int{-1}, len(wanted.Columns))
	for i, c := range reader.Table().Columns {
		to, err := fileTable.Find(c.Name)
		if err != nil {
			return fmt.Errorf("%s does not fit the table: %w", d.FS.URL(file.Path), err)
		}
		to = wanted.Index(fileTable.Columns[to].Name)
		if to >= 0 {
			sources[to] = i
		}
	}
	if columnar, ok := reader.(interface{ Select([]int) format.Reader }); ok && wanted != fileTable && !slices.Contains(sources, -1) {
		reader = columnar.Select(slices.Clone(sources))
		for i := range sources {
			sources[i] = i
		}
	}
	projection := schemas.NewProjectionOf(reader.Table(), wanted, sources).In(zoned.Zone)
	for part := range reader.Parts() {
		err := reader.Read(ctx, part, func(b *schemas.Batch) error {
			b, err := projection.Apply(b)
			if err != nil {
				return err
			}
			return emit(b)
		}, nil)
		if err != nil {
			return err
		}
	}
	return nil
}

// Describe gives a file's table, and the format that writes files just like it.
// Both are nil unless Ladle wrote the file in a format that holds its schema.
func (d Dir) Describe(file File) (*schemas.Table, format.Format, error) {
	opened, err := d.FS.Open(file.Path)
	if err != nil {
		return nil, nil, err
	}
	defer opened.Close()
	in := format.File{ReaderAt: opened, Name: d.FS.URL(file.Path), Size: opened.Size()}
	spec, err := choose.Spec{}.Detect(in)
	if err != nil || !spec.Kind.SelfDescribing() {
		return nil, nil, err
	}
	f, err := spec.Format()
	if err != nil {
		return nil, nil, err
	}
	reader, err := f.NewReader(in, nil)
	if err != nil {
		return nil, nil, err
	}
	described, err := typed.As[interface{ Twin() format.Format }](reader)
	if err != nil {
		return nil, nil, err
	}
	f = described.Twin()
	if f == nil {
		return nil, nil, nil
	}
	return reader.Table(), f, nil
}

// Restorer gives a function that turns batches from a partition's files into
// rows of another table, with the columns that the directory's name holds put back.
func (m *Manifest) Restorer(partition string, to *schemas.Table) (func(*schemas.Batch) (*schemas.Batch, error), error) {
	values, err := ParsePartition(partition)
	if err != nil {
		return nil, err
	}
	if len(values) != len(m.Keys) {
		return nil, fmt.Errorf("the files in %q are not partitioned by %v", partition+"/", m.Keys)
	}
	joined := m.FileTable.Clone()
	for own, renamed := range m.Renamed {
		if i := m.FileTable.Index(renamed); i >= 0 {
			joined.Columns[i].Name = own
		}
	}
	var suffix []byte
	for i, key := range m.Keys {
		if column := to.Index(key.Column); key.Unit == "" && column >= 0 {
			joined.Columns = append(joined.Columns, to.Columns[column])
			if suffix, err = values[i].AppendField(suffix, to.Columns[column].Type); err != nil {
				return nil, err
			}
		}
	}
	projection := schemas.NewProjection(joined, to).In(m.Format.Zone)
	if suffix == nil {
		return projection.Apply, nil
	}
	longer := &schemas.Batch{Table: joined}
	return func(b *schemas.Batch) (*schemas.Batch, error) {
		longer.Reset()
		for i := range b.Len() {
			longer.Data = append(append(longer.Data, b.Row(i)...), suffix...)
			longer.EndRow()
		}
		return projection.Apply(longer)
	}, nil
}

// ReadRows passes a file's whole rows to emit, as rows of Manifest.Table. It needs a Manifest.
func (l *Listing) ReadRows(ctx context.Context, file File, emit func(*schemas.Batch) error) error {
	restore, err := l.Manifest.Restorer(file.Partition, l.Manifest.Table)
	if err != nil {
		return err
	}
	return l.Read(ctx, file, l.Format, l.Manifest.FileTable, func(b *schemas.Batch) error {
		b, err := restore(b)
		if err != nil {
			return err
		}
		return emit(b)
	})
}
