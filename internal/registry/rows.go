package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/schemas"
)

// FreshMark is the kafka.Builder.Mark of records from a batch that was Fresh.
const FreshMark = "ladle.fresh"

var errForeign = errors.New("the record was not written by Ladle, or its schema is gone from " + LogName +
	"; publish the table to a new --topic that nothing else writes to")

// Where names a record for a message.
func Where(topic string, partition int, offset int64) string {
	return fmt.Sprintf("topic %s, partition %d, offset %d", topic, partition, offset)
}

// Resolve gives a record's schema, with the history that holds it: h, or a
// later one. A tombstone has the first schema, as all share one key.
func (h *History) Resolve(ctx context.Context, client *kafka.Client, partition int, record *kafka.Record) (*Schema, *History, error) {
	s := h.schemaOf(record)
	if s == nil {
		var err error
		if h, err = Load(ctx, client, h.Topic); err != nil {
			return nil, nil, err
		}
		s = h.schemaOf(record)
		if s == nil {
			return nil, nil, fmt.Errorf("%s: %w", Where(h.Topic.Name, partition, record.Offset), errForeign)
		}
	}
	return s, h, nil
}

func (h *History) schemaOf(record *kafka.Record) *Schema {
	if record.Value != nil {
		return h.Find(record.Value)
	}
	if len(h.Schemas) > 0 && h.Schemas[0].KeyPrefix != nil && bytes.HasPrefix(record.Key, h.Schemas[0].KeyPrefix) {
		return h.Schemas[0]
	}
	return nil
}

// Rows is a reading of a topic as batches of one shape.
type Rows struct {
	History    *History
	Table      *schemas.Table // the shape
	Partitions []int
	From, To   []int64                                 // as in kafka.Reading
	Epochs     []int32                                 // as in kafka.Reading
	Missing    func(partition int, offset int64) error // as in kafka.Reading
	// Changed, if set, is asked before the first row of a schema that History lacks.
	Changed func(*History) error
	// Each takes the rows of a partition that come before next. The batch may be
	// empty, and is reused. atEnd says that no more is committed there.
	Each func(b *schemas.Batch, next int64, atEnd bool) error

	// These stand in for History where another program writes the topic. The
	// reading may then end with ErrNewShape.
	Topic  *kafka.Topic
	Shape  *Shape
	Reject func(*schemas.BadRow) error // takes a record that cannot be read
}

type rowReader struct {
	Rows
	client *kafka.Client
	batch  *schemas.Batch
	locate []func(int64) string // for each partition

	valuePrefix, keyPrefix []byte // of the last value and the last tombstone
	value, tombstone       *schemas.Projection
	projections            map[*Schema]*schemas.Projection
}

// Read passes on the committed rows. A tombstone is a row with only its key set.
func (rows Rows) Read(ctx context.Context, client *kafka.Client) error {
	r := &rowReader{Rows: rows, client: client, batch: schemas.NewBatch(rows.Table), projections: map[*Schema]*schemas.Projection{}}
	defer r.batch.Release()
	topic, add := rows.Topic, r.add
	if rows.Shape != nil {
		add = newForeignReader(r).add
	} else {
		topic = rows.History.Topic
	}
	for p := range topic.Partitions {
		r.locate = append(r.locate, func(offset int64) string { return Where(topic.Name, p, offset) })
	}
	return client.Read(ctx, kafka.Reading{
		Topic: topic, Partitions: rows.Partitions, From: rows.From, To: rows.To, Epochs: rows.Epochs,
		Each:    func(records *kafka.Records) error { return add(ctx, records) },
		Reached: r.flush, Missing: rows.Missing,
	})
}

func (r *rowReader) flush(partition int, next int64, atEnd bool) error {
	r.batch.Partition, r.batch.Locate = partition, r.locate[partition]
	err := r.Each(r.batch, next, atEnd)
	r.batch.Reset()
	if cap(r.batch.Data) > 4*schemas.BatchBytes {
		r.batch.Data = nil // do not keep what one huge row needed
	}
	if atEnd && r.To == nil && r.client.Crowded() {
		*r.batch = schemas.Batch{Table: r.batch.Table}
	}
	return err
}

func (r *rowReader) add(ctx context.Context, records *kafka.Records) error {
	b, fresh := r.batch, records.Marked(FreshMark)
	var record kafka.Record
	for records.Next(&record) {
		deleted := record.Value == nil
		row, known := r.cut(&record)
		// Rows are passed on before a new schema is looked at, as it may end the reading.
		if b.Len() > 0 && (!known || b.Fresh != fresh || b.Full()) {
			if err := r.flush(records.Partition, record.Offset, false); err != nil {
				return err
			}
		}
		if !known {
			if err := r.switchSchema(ctx, records.Partition, &record); err != nil {
				return err
			}
			row, _ = r.cut(&record)
		}
		projection := r.value
		if deleted {
			projection = r.tombstone
		}
		var err error
		if b.Data, err = projection.AppendRow(b.Data, row); err != nil {
			return fmt.Errorf("%s: %w", r.locate[records.Partition](record.Offset), err)
		}
		r.endRow(&record, fresh)
	}
	return nil
}

func (r *rowReader) endRow(record *kafka.Record, fresh bool) {
	b := r.batch
	if deleted := record.Value == nil; deleted || len(b.Deleted) > 0 {
		b.Deleted = append(append(b.Deleted, make([]bool, b.Len()-len(b.Deleted))...), deleted)
	}
	b.Offsets, b.Fresh = append(b.Offsets, record.Offset), fresh
	b.EndRow()
}

// cut gives a record's Avro data, if it has the schema last used.
func (r *rowReader) cut(record *kafka.Record) ([]byte, bool) {
	data, prefix := record.Value, r.valuePrefix
	if data == nil {
		data, prefix = record.Key, r.keyPrefix
	}
	data, ok := bytes.CutPrefix(data, prefix)
	return data, ok && prefix != nil
}

func (r *rowReader) switchSchema(ctx context.Context, partition int, record *kafka.Record) error {
	s, history, err := r.History.Resolve(ctx, r.client, partition, record)
	// A tombstone names no schema, yet it may be the first record of one that lets rows change.
	if err == nil && record.Value == nil && !r.Table.Mutable && r.Changed != nil {
		history, err = Load(ctx, r.client, history.Topic)
	}
	if err != nil {
		return err
	}
	if history != r.History && r.Changed != nil {
		if err := r.Changed(history); err != nil {
			return err
		}
	}
	r.History = history
	if record.Value == nil {
		r.keyPrefix, r.tombstone = s.KeyPrefix, schemas.NewProjection(s.Table.KeyTable(), r.Table)
		return nil
	}
	if r.projections[s] == nil {
		r.projections[s] = schemas.NewProjection(s.Table, r.Table)
	}
	r.valuePrefix, r.value = s.ValuePrefix, r.projections[s]
	return nil
}
