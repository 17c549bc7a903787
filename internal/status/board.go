package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Board is a reader's copy of the status topic. One goroutine may use it.
type Board struct {
	client *kafka.Client
	own    *Publisher // its jobs are seen directly, even while Kafka is down

	log    *kafka.Topic
	next   int64
	readAt time.Time
	// values holds a key's last few, oldest first. A job's earlier owner may write after its new one.
	values map[string][][]byte
	lags   map[string]measured
}

// NewBoard does no I/O.
func NewBoard(client *kafka.Client) *Board {
	return &Board{client: client, values: map[string][][]byte{}}
}

// Board gives a view of the publisher's cluster.
func (p *Publisher) Board() *Board {
	b := NewBoard(p.client)
	b.own = p
	return b
}

// Refresh reads what has been published since it was last called.
func (b *Board) Refresh(ctx context.Context) error {
	began := time.Now()
	log, err := b.client.Describe(ctx, LogName)
	if err != nil {
		return err
	}
	if log == nil || b.log == nil || *log != *b.log {
		b.log, b.next = log, 0
		clear(b.values)
	}
	if log == nil {
		return nil
	}
	starts, err := b.client.Starts(ctx, log)
	if err != nil {
		return err
	}
	ends, err := b.client.Ends(ctx, log)
	if err != nil {
		return err
	}
	starts[0] = max(starts[0], b.next)
	err = b.client.Read(ctx, kafka.Reading{Topic: log, Partitions: []int{0}, From: starts, To: ends, Each: b.take})
	if err == nil {
		b.next, b.readAt = ends[0], began
	}
	return err
}

func (b *Board) take(records *kafka.Records) error {
	const kept = 8
	for r := new(kafka.Record); records.Next(r); b.next = r.Offset + 1 {
		values := b.values[string(r.Key)]
		switch {
		case r.Value == nil:
			delete(b.values, string(r.Key))
		case len(values) < kept:
			b.values[string(r.Key)] = append(values, slices.Clone(r.Value))
		default:
			oldest := values[0]
			copy(values, values[1:])
			values[kept-1] = append(oldest[:0], r.Value...)
		}
	}
	return nil
}

func decode(key string, value []byte, into any) error {
	if err := kafka.DecodeVersioned(value, version, into); err != nil {
		return fmt.Errorf("the entry %q of topic %s: %w", key, LogName, err)
	}
	return nil
}

// lastBeat is zero for a process that has said goodbye.
func (b *Board) lastBeat(process string) (time.Time, error) {
	beat, err := b.heartbeatOf(process)
	return beat.At, err
}

func (b *Board) heartbeatOf(process string) (beat heartbeat, err error) {
	values := b.values[processPrefix+process]
	if len(values) == 0 {
		return beat, nil
	}
	err = decode(processPrefix+process, values[len(values)-1], &beat)
	return beat, err
}

// sighting is a job's record, with what the heartbeats say of its process.
type sighting struct {
	record
	running  bool
	lastBeat time.Time
	log      *Log // of its stream, if it is in one
}

// sight picks the word of a process that runs the job now, or else the last word.
func (b *Board) sight(key string) (last sighting, err error) {
	spoken := map[string]bool{}
	for _, value := range slices.Backward(b.values[key]) {
		var s sighting
		if err := decode(key, value, &s.record); err != nil {
			return s, err
		}
		beat, err := b.heartbeatOf(s.Process)
		if err != nil {
			return s, err
		}
		s.lastBeat, s.log = beat.At, findLog(beat.Logs, s.Stream)
		s.running = s.Phase.Active() && !spoken[s.Process] && b.readAt.Sub(s.lastBeat) < silenceLimit
		// One that has not been heard since a later one ended may have just been killed.
		if s.running && s.lastBeat.After(last.Ended) {
			return s, nil
		}
		if last.Phase == "" || last.Phase == stream.Elsewhere && !spoken[s.Process] {
			last = s
		} else if last.Position == nil { // it failed before it could open its target
			last.Position = s.Position
		}
		spoken[s.Process] = true
	}
	return last, nil
}

// sightings gives the jobs of the wanted topics, by key.
func (b *Board) sightings(wanted func(topic string) bool) (map[string]sighting, error) {
	all := map[string]sighting{}
	if b.own != nil {
		logs := b.own.Logs()
		for _, r := range b.own.records() {
			if r.Phase != stream.Elsewhere {
				all[r.Key()] = sighting{record: r, running: r.Phase.Active(), log: findLog(logs, r.Stream)}
			}
		}
	}
	for key := range b.values {
		if _, own := all[key]; own || !strings.HasPrefix(key, jobPrefix) || !wanted(topicOfKey(key)) {
			continue
		}
		s, err := b.sight(key)
		if err != nil {
			return all, err
		}
		all[key] = s
	}
	return all, nil
}

// Forget removes jobs from the topic, and the heartbeats of dead processes that
// no other job names. A job that runs again comes back.
func (b *Board) Forget(ctx context.Context, names []Name) error {
	var tombstones []kafka.Entry
	for _, name := range names {
		tombstones = append(tombstones, kafka.Entry{Key: name.Key()})
	}
	remaining, err := b.sightings(func(string) bool { return true })
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for key, s := range remaining {
		needed[s.Process] = needed[s.Process] || !slices.ContainsFunc(names, func(n Name) bool { return n.Key() == key })
	}
	for key := range b.values {
		if process, ok := strings.CutPrefix(key, processPrefix); ok && !needed[process] {
			if at, err := b.lastBeat(process); err == nil && b.readAt.Sub(at) > silenceLimit {
				tombstones = append(tombstones, kafka.Entry{Key: key})
			}
		}
	}
	return b.client.PutAll(ctx, b.log, tombstones)
}
