package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/schemas"
)

// ErrNewShape means that a record has columns that the reading's shape cannot hold.
var ErrNewShape = errors.New("the table's columns have changed")

// foreignReader turns other producers' records into rows of a Shape.
type foreignReader struct {
	*rowReader
	decoder     *Decoder
	projections map[[2]*Part]*schemas.Projection // by value and key, either of which may be nil
	joined      []byte
	values      []schemas.Value
	keyRow      []byte
	keyValues   []schemas.Value
}

func newForeignReader(r *rowReader) *foreignReader {
	return &foreignReader{
		rowReader: r, decoder: NewDecoder(r.client.SchemaRegistry()),
		projections: map[[2]*Part]*schemas.Projection{}, values: make([]schemas.Value, len(r.Table.Columns)),
		keyValues: make([]schemas.Value, len(r.Table.Columns)),
	}
}

func (r *foreignReader) add(ctx context.Context, records *kafka.Records) error {
	var record kafka.Record
	for records.Next(&record) {
		if r.batch.Full() {
			if err := r.flush(records.Partition, record.Offset, false); err != nil {
				return err
			}
		}
		value, key, err := r.parts(ctx, records.Partition, &record)
		if err != nil {
			return err
		}
		if err := r.appendRow(&record, value, key); err != nil {
			r.batch.DropOpenRow()
			bad := &schemas.BadRow{Where: r.locate[records.Partition](record.Offset), Text: string(record.Value), Err: err}
			if inner, ok := errors.AsType[*schemas.BadRow](err); ok {
				bad.Column, bad.Err = inner.Column, inner.Err
			}
			if record.Value == nil {
				bad.Text = string(record.Key)
			}
			if err := r.Reject(bad); err != nil {
				return err
			}
			continue
		}
		r.endRow(&record, false)
	}
	return nil
}

// parts gives the schemas of a record's value, and of its key if the row needs that.
func (r *foreignReader) parts(ctx context.Context, partition int, record *kafka.Record) (value, key *Part, err error) {
	if record.Value != nil {
		if value, err = r.decoder.Value(ctx, record.Value); err != nil {
			return nil, nil, err
		}
		if _, known := r.Shape.fits[value.ID]; !known && value.problem == nil {
			// Rows are passed on before a new schema is looked at, as it may end the reading.
			if err := r.flush(partition, record.Offset, false); err != nil {
				return nil, nil, err
			}
			if err := r.learn(ctx, value.ID); err != nil {
				return nil, nil, err
			}
		}
	}
	if record.Key != nil && len(r.Table.Key) > 0 && (r.Shape.byKey || value == nil || value.problem == nil && !r.hasKey(value.Table)) {
		key, err = r.decoder.Key(ctx, record.Key)
	}
	return value, key, err
}

func (r *foreignReader) hasKey(value *schemas.Table) bool {
	return !slices.ContainsFunc(r.Table.Key, func(k int) bool { return value.Index(r.Table.Columns[k].Name) < 0 })
}

func (r *foreignReader) learn(ctx context.Context, id int) error {
	r.client.NoteSchemaIDs(r.Topic, id)
	foreign, err := LoadForeign(ctx, r.client, r.Topic)
	if err != nil {
		return err
	} else if foreign == nil { // all its records have just expired
		return kafka.ErrOutOfRange
	}
	if r.Shape, err = foreign.Shape(r.Shape.keying); err == nil && !r.Shape.Table.Equal(r.Table) {
		return ErrNewShape
	}
	return err
}

// appendRow leaves an open row in the batch. Its error is the record's own fault.
func (r *foreignReader) appendRow(record *kafka.Record, value, key *Part) (err error) {
	row := r.joined[:0] // the value's fields and then the key's
	if value != nil {
		if row, err = value.AppendRow(row, record.Value); err == nil {
			err = r.Shape.fits[value.ID]
		}
		if err != nil {
			return fmt.Errorf("the value cannot be read: %w", err)
		}
	} else if len(r.Table.Key) == 0 {
		return errors.New("the record is a tombstone, and the rows have no key to delete by; give --merge-key")
	}
	keyStart := len(row)
	if key != nil {
		if row, err = key.AppendRow(row, record.Key); err != nil {
			return fmt.Errorf("the key is neither text nor flat Avro: %w", err)
		}
	}
	r.joined = row
	if len(row) > schemas.MaxRowBytes {
		return fmt.Errorf("the row takes %d bytes, and Ladle carries up to %d", len(row), schemas.MaxRowBytes)
	}
	b := r.batch
	start := len(b.Data)
	if b.Data, err = r.projection(value, key).AppendRow(b.Data, row); err != nil || len(r.Table.Key) == 0 {
		return err
	}
	if err := r.Table.Decode(b.Data[start:], r.values); err != nil {
		return err
	}
	for _, k := range r.Table.Key {
		if r.values[k].Null {
			return fmt.Errorf("neither its value nor its key gives %s, which identifies a row; check --merge-key", r.Table.Columns[k].Name)
		}
	}
	if key != nil && r.Shape.byKey {
		return r.checkKey(key, row[keyStart:])
	}
	return nil
}

// checkKey refuses a record whose key is not that of its row, which is in r.values.
// Records of different keys would replace each other, and a tombstone would miss.
func (r *foreignReader) checkKey(key *Part, fields []byte) (err error) {
	if len(key.Table.Columns) > len(r.Table.Key) {
		return fmt.Errorf("its key has more fields than the topic's first (%s); name those that identify a row with --merge-key",
			strings.Join(key.Table.Names(), ", "))
	}
	if r.keyRow, err = r.projection(nil, key).AppendRow(r.keyRow[:0], fields); err != nil {
		return err
	}
	if err := r.Table.Decode(r.keyRow, r.keyValues); err != nil {
		return err
	}
	for _, k := range r.Table.Key {
		if inKey, inRow := r.keyValues[k], r.values[k]; inKey.Null || inKey.Int != inRow.Int || !bytes.Equal(inKey.Bytes, inRow.Bytes) {
			return fmt.Errorf("its key and its value differ in %s; name the columns that identify a row with --merge-key", r.Table.Columns[k].Name)
		}
	}
	return nil
}

// projection takes columns from the value, and from the key those key columns that the value lacks.
func (r *foreignReader) projection(value, key *Part) *schemas.Projection {
	if p := r.projections[[2]*Part{value, key}]; p != nil {
		return p
	}
	from := &schemas.Table{Name: r.Table.Name}
	if value != nil {
		from.Columns = slices.Clone(value.Table.Columns)
	}
	sources := make([]int, len(r.Table.Columns))
	for i, c := range r.Table.Columns {
		sources[i] = from.Index(c.Name)
	}
	if key != nil {
		for _, k := range r.Table.Key {
			inKey := key.Table.Index(r.Table.Columns[k].Name)
			if key.isScalar && len(r.Table.Key) == 1 {
				inKey = 0
			}
			if sources[k] < 0 && inKey >= 0 {
				sources[k] = len(from.Columns) + inKey
			}
		}
		from.Columns = append(from.Columns, key.Table.Columns...)
	}
	p := schemas.NewProjectionOf(from, r.Table, sources)
	r.projections[[2]*Part{value, key}] = p
	return p
}
