package kafka

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
)

const (
	// maxViewBytes is the most that a process keeps of one log. Past it, each
	// caller reads the whole log for its own keys. The entries of 10,000 tables take about 16 MB.
	maxViewBytes = 64 << 20
	// viewLife is how long a view lasts unread. Compaction removes tombstones and
	// transaction markers, after markerRetention or later, and a view must miss none.
	viewLife = 10 * time.Minute
	// commitMarker is the key of the control record that commits a transaction.
	commitMarker = "\x00\x00\x00\x01"
)

var (
	errViewTooLarge = errors.New("the log is too large to keep")
	errLogRewritten = errors.New("the log no longer has the batch that was read last")
)

type logName struct{ brokers, topic string }

// follower keeps a view of every key of one log.
//
// Invariant: an answer covers all that the log held when it was asked for, as
// fencing needs. See TestLatestFollows and TestLatestAfterLostRecords.
type follower struct {
	turn   chan struct{} // a lock that a context can give up on
	rounds atomic.Int64  // of catching up, counted as they begin

	topic Topic
	view  logView
	err   error // of the last round
}

func (c *Client) follower(log string) *follower {
	f, _ := c.shared.followers.LoadOrStore(logName{c.config.String(), log}, &follower{turn: make(chan struct{}, 1)})
	return f
}

func (f *follower) latest(ctx context.Context, c *Client, log *Topic, wanted func(key []byte) bool) ([]Entry, error) {
	asked := f.rounds.Load()
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if f.topic != *log {
		f.topic, f.view, f.err = *log, logView{}, nil
	} else if errors.Is(f.err, errViewTooLarge) || f.rounds.Load() > asked && fault.IsTransient(f.err) {
		return nil, f.err // so that callers do not wait out a silent broker one after another
	} else if f.rounds.Load() > asked && f.err == nil { // a whole round went by during the wait
		return f.view.entries(wanted), nil
	}
	f.rounds.Add(1)
	if f.err = f.view.catchUp(ctx, c, log); f.err != nil {
		f.view = logView{}
	}
	return f.view.entries(wanted), f.err
}

// logView is the last committed value of each key, up to an offset.
type logView struct {
	only func(key []byte) bool // nil keeps every key, up to maxViewBytes

	start, next int64
	lastHeader  []byte // of the batch before next; it has the batch's checksum
	readAt      time.Time
	values      map[string]logValue
	open        map[int64][]logValue // by producer
	bytes       int
}

type logValue struct {
	key, value []byte
	offset     int64
}

func (v logValue) size() int {
	const overhead = 128
	return 2*len(v.key) + len(v.value) + overhead
}

// catchUp reads to the high watermark. It starts afresh unless the log still
// has the batch that it read last, since brokers can lose the end of a log.
func (v *logView) catchUp(ctx context.Context, c *Client, log *Topic) error {
	now := time.Now().Round(0) // the wall clock, which goes on while a machine sleeps
	starts, ends, err := c.Bounds(ctx, log)
	if err != nil {
		return err
	}
	read := func(from int64, each func(*Records) error) error {
		starts[0], v.readAt = from, now
		return c.Read(ctx, Reading{Topic: log, Partitions: []int{0}, From: starts, To: ends, Each: each, raw: true})
	}
	start := starts[0]
	if v.lastHeader != nil && v.start == start && v.next <= ends[0] && now.Sub(v.readAt) < viewLife {
		joined := false
		err := read(v.next-1, func(records *Records) error {
			if joined {
				return v.take(records)
			}
			joined = bytes.Equal(records.header, v.lastHeader)
			if !joined {
				return errLogRewritten
			}
			return nil
		})
		if !errors.Is(err, errLogRewritten) {
			return err
		}
	}
	*v = logView{only: v.only, start: start, values: map[string]logValue{}, open: map[int64][]logValue{}}
	return read(start, v.take)
}

func (v *logView) take(records *Records) error {
	v.next, v.lastHeader = records.end(), append(v.lastHeader[:0], records.header...)
	var record Record
	producer := records.producer()
	if records.is(controlBit) {
		committed := records.Next(&record) && string(record.Key) == commitMarker
		for _, value := range v.open[producer] {
			v.bytes -= value.size()
			if committed {
				v.apply(value)
			}
		}
		delete(v.open, producer)
		return nil
	}
	for records.Next(&record) {
		if v.only != nil && !v.only(record.Key) {
			continue
		}
		if value := (logValue{key: slices.Clone(record.Key), value: slices.Clone(record.Value), offset: record.Offset}); records.is(transactionalBit) {
			v.open[producer], v.bytes = append(v.open[producer], value), v.bytes+value.size()
		} else {
			v.apply(value)
		}
	}
	if v.only == nil && v.bytes > maxViewBytes {
		return errViewTooLarge
	}
	return nil
}

// apply goes by the offsets of the values, as compaction does. The markers of two producers may come in either order.
func (v *logView) apply(value logValue) {
	if old, ok := v.values[string(value.key)]; ok {
		if old.offset > value.offset {
			return
		}
		v.bytes -= old.size()
		delete(v.values, string(value.key))
	}
	if value.value != nil {
		v.values[string(value.key)], v.bytes = value, v.bytes+value.size()
	}
}

// entries come oldest first.
func (v *logView) entries(wanted func(key []byte) bool) (entries []Entry) {
	var found []logValue
	for _, value := range v.values {
		if wanted(value.key) {
			found = append(found, value)
		}
	}
	slices.SortFunc(found, func(a, b logValue) int { return cmp.Compare(a.offset, b.offset) })
	for _, value := range found {
		entries = append(entries, Entry{string(value.key), slices.Clone(value.value)})
	}
	return entries
}
