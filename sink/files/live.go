package files

import (
	"context"
	"path"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/schemas"
)

// stageLive copies one commit's changes into one file that the catalog's view
// can read.
func (s *stage) stageLive(ctx context.Context, changes []dataset.Changes, commit int64) (name string, err error) {
	l := s.layout
	live := &schemas.Batch{Table: &schemas.Table{Name: l.Table.Name, Origin: l.Table.Origin, Columns: l.ChangeColumns}}
	for _, c := range l.Table.Pick(l.Table.Key) {
		if i := live.Table.Index(c.Name); i >= 0 { // for messages
			live.Table.Key = append(live.Table.Key, i)
		}
	}
	writer, err := s.NewFileWriter(l.ChangeFormat, live.Table)
	if err != nil {
		return "", err
	}
	converter, partitioner, keyFields := l.files.NewConverter(), l.partitioning.NewPartitioner(), map[string][]byte{}
	err = s.readChanges(ctx, changes, l.whole, func(b *schemas.Batch) error {
		converted, err := converter.Apply(b)
		if err != nil {
			return err
		}
		live.Reset()
		for i := range b.Len() {
			partition, err := partitioner.Partition(b, i)
			if err != nil {
				return err
			}
			fields, known := keyFields[partition]
			if !known {
				if fields, err = l.shownKeys(partition); err != nil {
					return err
				}
				keyFields[partition] = fields
			}
			live.Data = schemas.AppendLong(appendVersion(live.Data, b, i), commit)
			live.Data = append(append(live.Data, fields...), converted.Row(i)...)
			live.EndRow()
		}
		return writer.Write(live)
	})
	return writer.Name(), writer.End(err)
}

// shownKeys gives a partition's values as fields of a row, as the catalog's table shows them.
func (l *layout) shownKeys(partition string) (fields []byte, err error) {
	values, err := dataset.ParsePartition(partition)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		t := l.Keys[len(l.Fixed)+i].Type
		if value.Text == "" && t.Kind == schemas.String {
			value.Text, t.Length = dataset.EmptyPartition, 0
		}
		if fields, err = value.AppendField(fields, t); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// renewLiveDir gives the view of live rows an empty directory, if there is such a view.
func (l *layout) renewLiveDir(next *dataset.Manifest) {
	next.Live.Dir = ""
	if l.Live && l.ChangeFormat != nil {
		next.Live.Dir = path.Join(dataset.DataDir, "changes-"+dataset.NewID())
		next.Moves = append(next.Moves, dataset.Move{Dir: next.Live.Dir})
	}
}
