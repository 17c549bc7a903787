package log

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// fakeKafka keeps what was committed. A new epoch drops the open transaction, as a crash does.
type fakeKafka struct {
	mu        sync.Mutex
	epoch     int
	stream    offsets.Stream
	positions map[string][]byte
	records   map[string][]fakeRecord
	forgets   bool // old records, so no topic can be read from its beginning
	// losesAnswer reports whether a commit that has succeeded should seem to fail.
	losesAnswer func() bool
}

// fakeRecord is a tombstone if its version is zero.
type fakeRecord struct {
	id, version int64
	fresh       bool
	operation   string // of its headers
}

var errFakeEpoch = fault.Transient(errors.New("the producer's epoch is over"))

func (k *fakeKafka) crash() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.epoch++
}

func (k *fakeKafka) position(topic string) (position offsets.Position, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if stored := k.positions[topic]; stored != nil {
		err = json.Unmarshal(stored, &position)
	}
	return position, err
}

type fakeProducer struct {
	*fakeKafka
	epoch int
	open  map[string][]fakeRecord
}

func (p *fakeProducer) Open(context.Context) (offsets.Stream, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fakeKafka.epoch++
	p.epoch, p.open = p.fakeKafka.epoch, map[string][]fakeRecord{}
	return offsets.Stream{Log: p.stream.Log, Tables: maps.Clone(p.stream.Tables)}, nil
}

func (p *fakeProducer) Commit(_ context.Context, position offsets.Stream, tables map[string]offsets.Position) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.epoch != p.fakeKafka.epoch {
		return errFakeEpoch
	}
	for topic, records := range p.open {
		if _, hasPosition := tables[topic]; !hasPosition {
			return errors.New("topic " + topic + " has rows and no position")
		}
		p.records[topic] = append(p.records[topic], records...)
	}
	clear(p.open)
	p.stream.Log = position.Log
	if position.Tables != nil {
		p.stream.Tables = position.Tables
	}
	for topic, table := range tables {
		if p.positions[topic], err = json.Marshal(table); err != nil {
			return err
		}
	}
	if p.losesAnswer() {
		return errFakeEpoch
	}
	return nil
}

func (p *fakeProducer) CheckOwner(context.Context) error { return nil }

func (p *fakeProducer) Close() error { return nil }

// fakeOutput is one table's sink, as its source sees it.
type fakeOutput struct {
	*fakeProducer
	topic string
}

func (o fakeOutput) Write(_ int, b *schemas.Batch, _ func()) error {
	if b == nil {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	values := make([]schemas.Value, 2)
	for i := range b.Len() {
		if err := b.Table.Decode(b.Row(i), values); err != nil {
			return err
		}
		if values[1].Null != b.IsDeleted(i) {
			return errors.New("a record is neither a whole row nor a tombstone")
		}
		record := fakeRecord{id: values[0].Int, fresh: b.Fresh}
		if !b.IsDeleted(i) {
			record.version = values[1].Int
		}
		if len(b.Changes) > 0 {
			record.operation = string(b.Changes[i].Operation)
		}
		o.open[o.topic] = append(o.open[o.topic], record)
	}
	return nil
}

func (fakeOutput) CaughtUp() error { return nil }

func (fakeOutput) Commit() error { return nil }

func (fakeOutput) Expect(int64) {}

func (o fakeOutput) History() stream.History { return o }

func (fakeOutput) WasReset() bool { return false }

func (fakeOutput) MarkWhole() {}

func (o fakeOutput) Bookmark() offsets.Bookmark {
	o.mu.Lock()
	defer o.mu.Unlock()
	return offsets.Bookmark{int64(len(o.records[o.topic]))}
}

func (o fakeOutput) Recall(_ context.Context, since offsets.Bookmark, each func(*schemas.Batch) error) error {
	if o.forgets && len(since) == 0 {
		return errors.New("the first records are deleted")
	}
	o.mu.Lock()
	records := slices.Clone(o.records[o.topic])
	o.mu.Unlock()
	if len(since) > 0 {
		records = records[since[0]:]
	}
	for _, record := range records {
		b := &schemas.Batch{Table: fakeTable(o.topic), Data: schemas.AppendLong(nil, record.id), Deleted: []bool{record.version == 0}, Fresh: record.fresh}
		if record.version == 0 {
			b.Data = schemas.AppendNull(b.Data)
		} else {
			b.Data = schemas.AppendLong(b.Data, record.version)
		}
		b.EndRow()
		if err := each(b); err != nil {
			return err
		}
	}
	return nil
}
