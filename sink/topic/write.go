package topic

import (
	"context"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/schemas"
)

// recordBatchBytes bounds a record batch of more than one row. Other consumers
// fetch a megabyte of a partition at a time.
const recordBatchBytes = 1_000_000

// usualRecordOverhead is about what a record adds to its row: the framing, the key and the names of the schemas.
const usualRecordOverhead = 40

// Write encodes the rows, and leaves them to be sent while the lane goes on.
// The batches of a topic go out in the order in which their calls return, whatever the lane.
func (s *Sink) Write(ctx context.Context, lane int, b *schemas.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	s.committer.markDue(s, true)
	err := s.lanes[lane].write(ctx, b)
	// Part of the batch may have gone, so nothing may be committed. The transaction keeps an earlier failure.
	switch {
	case err == nil:
		return nil
	case s.shared != nil && ctx.Err() != nil: // the other topics were not told to stop
		s.committer.sender.fail(s.abandoned())
	default:
		s.committer.sender.fail(err)
	}
	return s.explain(ctx, err)
}

// encoder turns one lane's rows into record batches.
type encoder struct {
	sink       *Sink
	codec      kafka.Compression
	limit      int // the topic's max.message.bytes
	partitions []int
	trustFresh bool

	turn    int // counts batches without a key, which go to each partition in turn
	values  []schemas.Value
	key     []byte
	headers changeHeaders
}

func (e *encoder) write(ctx context.Context, b *schemas.Batch) error {
	mark := ""
	if b.Fresh && e.trustFresh {
		mark = registry.FreshMark
	}
	sender, size := e.sink.committer.sender, len(b.Data)+b.Len()*usualRecordOverhead+len(b.Changes)*usualHeaderBytes
	expected := size
	if e.sink.schema.KeyPrefix != nil {
		expected /= len(e.partitions)
	}
	e.turn++
	for next := 0; next < b.Len(); {
		set, err := sender.take(ctx, e.sink, size)
		if err != nil {
			return err
		}
		for i := range set.batches {
			set.batches[i].Mark, set.batches[i].Expected = mark, min(expected, recordBatchBytes)
		}
		next, err = e.fill(set.batches, b, next)
		for i := 0; i < len(set.batches) && err == nil; i++ {
			err = set.batches[i].Compress(e.codec)
		}
		if err != nil {
			err = e.sink.blame(err)
			sender.fail(err) // before a commit can have the producer
			sender.release(set)
			return err
		}
		sender.push(set)
	}
	return nil
}

// fill adds the rows from first on until a record batch is full, and gives the next row.
func (e *encoder) fill(batches []kafka.Batch, b *schemas.Batch, first int) (int, error) {
	schema, headers := e.sink.schema, &kafka.Headers{}
	table, partition, full := schema.Table, e.turn%len(batches), min(e.limit, recordBatchBytes)
	if e.values == nil {
		e.values = make([]schemas.Value, len(table.Columns))
	}
	for i := first; i < b.Len(); i++ {
		prefix, row := schema.ValuePrefix, b.Row(i)
		if schema.KeyPrefix != nil {
			if err := table.Decode(row, e.values); err != nil {
				return i, fmt.Errorf("table %s: %w", table.Name, err)
			}
			e.key = table.AppendKey(append(e.key[:0], schema.KeyPrefix...), e.values)
			partition = kafkago.Murmur2Balancer{}.Balance(kafkago.Message{Key: e.key}, e.partitions...)
		}
		if b.IsDeleted(i) {
			if e.key == nil {
				return i, fmt.Errorf("table %s has no key, so a deleted row cannot be published; give --merge-key", table.Name)
			}
			prefix, row = nil, nil
		}
		if len(b.Changes) > 0 {
			headers = e.headers.of(b.Changes[i])
		}
		size := len(e.key) + len(prefix) + len(row) + headers.Size() + len(registry.FreshMark) + kafka.RecordOverhead
		if size > e.limit {
			return i, fmt.Errorf("table %s, %s: the row takes %d bytes, and topic %s has max.message.bytes=%d; "+
				"raise that setting, up to %d, or leave the large column out with --columns",
				table.Name, b.Where(i), size, e.sink.topic.Name, e.limit, maxMessageBytes)
		}
		if i > first && batches[partition].Size()+size > full {
			return i, nil
		}
		batches[partition].AddWithHeaders(e.key, prefix, row, headers)
	}
	return b.Len(), nil
}
