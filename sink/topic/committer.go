package topic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

var errClosed = fault.Transient(errors.New("the Kafka transaction was closed"))

// committer commits the rows and the states of the sinks that share a producer.
// A polling sink has one to itself, and those of a log stream share their Transaction's.
type committer struct {
	client    *kafka.Client
	positions *kafka.Topic
	producer  *kafka.Producer
	sender    *sender

	turn      sync.Mutex       // held by a commit, and to change the sinks
	sinks     map[string]*Sink // by topic; one that has closed stays, as a commit may still name it
	watchedAt time.Time

	mu  sync.Mutex
	due map[*Sink]bool // those that the next commit must store: true if for new rows
}

func newCommitter(ctx context.Context, client *kafka.Client, positions *kafka.Topic, producer *kafka.Producer, q queueing) *committer {
	producer.Log = positions
	return &committer{
		client: client, positions: positions, producer: producer, sender: newSender(ctx, producer, q),
		sinks: map[string]*Sink{}, due: map[*Sink]bool{}, watchedAt: time.Now(),
	}
}

func (c *committer) add(s *Sink) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.sinks[s.topic.Name], s.committer = s, c
	return context.Cause(c.sender.life)
}

// markDue has the next commit store the sink's state.
func (c *committer) markDue(s *Sink, hasRows bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due[s] = c.due[s] || hasRows
}

func (c *committer) takeDue() map[*Sink]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	due := c.due
	c.due = map[*Sink]bool{}
	return due
}

// leave follows a sink's last Write. The other topics must not commit a position that is past rows which it drops.
func (c *committer) leave(s *Sink) {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.leaveLocked(s)
}

func (c *committer) leaveLocked(s *Sink) {
	s.left = true
	c.mu.Lock()
	hasRows := c.due[s]
	delete(c.due, s)
	c.mu.Unlock()
	if hasRows {
		c.sender.fail(s.abandoned())
	}
}

// forget comes before a topic is opened again. It waits until readers can see what was committed for it.
func (c *committer) forget(ctx context.Context, topic string) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	earlier := c.sinks[topic]
	if earlier == nil {
		return context.Cause(c.sender.life)
	}
	c.leaveLocked(earlier)
	err := c.lend(ctx, func(ctx context.Context) error { return c.producer.AwaitMarkers(ctx) })
	if err == nil {
		delete(c.sinks, topic)
	}
	return err
}

// lend is sender.flushed for a sink that is opening, whose end must not break off a request that all depend on.
func (c *committer) lend(ctx context.Context, use func(context.Context) error) error {
	return c.sender.flushed(ctx, func() error { return use(c.sender.life) })
}

// update is a sink's state as a commit stores it.
type update struct {
	sink   *Sink
	state  state
	stored []byte
}

// commit ends the transaction with the positions of the topics in it, and with shared, the stream's own entries.
// If neither they nor any state is new, it only watches elections.
func (c *committer) commit(ctx context.Context, positions map[string]offsets.Position, shared []kafka.Entry, isNew bool) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.sender.flushed(ctx, func() error {
		updates, err := c.updates(positions)
		if err != nil {
			return err
		}
		if len(updates) > 0 || isNew {
			if err := c.store(ctx, updates, shared); err != nil {
				return err
			}
			if len(updates) == len(c.sinks) {
				c.watchedAt = time.Now()
			}
			return nil
		}
		return c.watchElections(ctx)
	})
}

// updates gives the states that differ from those stored.
func (c *committer) updates(positions map[string]offsets.Position) (updates []update, _ error) {
	add := func(s *Sink, p offsets.Position) error {
		next := s.state
		next.Position, next.Ends, next.Whole = p, slices.Clone(s.ends), next.Whole || s.isWhole(p)
		entry, err := next.entry(s.topic.Name)
		if err == nil && !bytes.Equal(entry.Value, s.stored) {
			updates = append(updates, update{s, next, entry.Value})
		}
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(positions)) {
		if c.sinks[topic] == nil {
			err := fmt.Errorf("topic %s has a position to commit, and is not open", topic)
			return nil, &stream.TopicError{Topic: topic, Err: fault.Transient(err)}
		}
		if err := add(c.sinks[topic], positions[topic]); err != nil {
			return nil, err
		}
	}
	for s, hasRows := range c.takeDue() {
		_, named := positions[s.topic.Name]
		replaced := c.sinks[s.topic.Name] != s
		if hasRows && (!named || replaced) {
			return nil, s.blame(fmt.Errorf("topic %s has rows to commit, and no position for them", s.topic.Name))
		}
		if named || replaced {
			continue
		}
		if err := add(s, s.state.Position); err != nil {
			return nil, err
		}
	}
	return updates, nil
}

func (c *committer) store(ctx context.Context, updates []update, shared []kafka.Entry) error {
	sinks, topics, entries := make([]*Sink, len(updates)), make([]*kafka.Topic, len(updates)), make([]kafka.Entry, len(updates))
	for i, u := range updates {
		sinks[i], topics[i], entries[i] = u.sink, u.sink.topic, kafka.Entry{Key: stateKey(u.sink.topic.Name), Value: u.stored}
	}
	crash.Point("topic-after-rows")
	// Writes name a topic and not its id, so they would not notice a new one. The question shares the entries' round trip.
	unchanged := make(chan error, 1)
	go func() { unchanged <- c.client.Unchanged(ctx, topics...) }()
	err := c.producer.Put(ctx, c.positions, append(entries, shared...)...)
	if err := cmp.Or(<-unchanged, err); err != nil {
		return err
	}
	if err := c.checkAfterElections(ctx, sinks); err != nil {
		return err
	}
	if len(updates) < len(c.sinks) { // now, since no marker is on its way
		if err := c.watchElections(ctx); err != nil {
			return err
		}
	}
	crash.Point("topic-after-position")
	if err := c.producer.Commit(ctx); err != nil {
		return err
	}
	crash.Point("topic-after-commit")
	for _, u := range updates {
		u.sink.state, u.sink.stored = u.state, u.stored
		u.sink.committed.Store(new(offsets.Bookmark(u.state.Ends)))
	}
	return nil
}

// close aborts the open transaction.
func (c *committer) close() {
	c.sender.stop(errClosed)
	c.turn.Lock()
	defer c.turn.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if err := c.producer.Abort(ctx); err != nil { // the next owner or the timeout will do it
		slog.Debug("could not abort the transaction", "error", err)
	}
}
