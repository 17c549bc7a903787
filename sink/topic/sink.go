// Package topic publishes rows to a Kafka topic, in transactions.
//
// Invariant: rows and the source's position commit in one transaction, and a
// new owner fences the old one before it reads that position. Otherwise a crash
// or a paused process would lose or repeat rows. See TestConformance.
//
// Invariant: a position is committed before the first row, so a topic with
// records and no position is not Ladle's. See TestCheckRefuses.
//
// Invariant: no row is added to a topic whose last commit differs from the stored
// position's. Otherwise brokers that lose records would leave a silent gap, or a
// repeat. See TestOpenRefusesALogThatContradictsThePosition.
package topic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Config is the flags of a topic as a target.
type Config struct {
	Kafka       kafka.Config
	Topic       string
	Partitions  int    // of a new topic; 4 by default
	Compression string // --topic-compression: none (the default), gzip, snappy, lz4 or zstd
	// AllowRetention accepts an existing topic that deletes old records.
	AllowRetention bool
	// StartOver lets a topic that was deleted be filled again from the beginning.
	StartOver bool
	// TransactionTimeout is how long the transaction of a process that died holds
	// up readers; 30 seconds by default. Commits must come more often.
	// Under a quota the producer raises it.
	TransactionTimeout time.Duration
}

// DefaultPartitions is the size of a new topic without --partitions.
const DefaultPartitions = 4

const (
	maxPartitions             = 1024
	defaultCompression        = "none" // each codec costs more CPU than it saves: see BenchmarkThroughTopic
	defaultTransactionTimeout = 30 * time.Second
)

// Sink is a stream.Sink, and its own stream.History.
type Sink struct {
	config Config
	client *kafka.Client

	checked bool // Check has passed

	number      int64  // among the owners in this process
	predecessor string // the claim that Check found

	topic     *kafka.Topic
	positions *kafka.Topic
	history   *registry.History
	schema    *registry.Schema
	producer  *kafka.Producer
	sender    *sender
	lanes     []*encoder

	state     state  // as last committed
	stored    []byte // the same, encoded
	committed atomic.Pointer[offsets.Bookmark]

	leaderEpochs []int32 // under which the topic was last checked
	watchedAt    time.Time

	reset  Reset
	polled atomic.Bool
}

var _ stream.Sink = (*Sink)(nil)

// New does no I/O.
func New(config Config) *Sink {
	config.Compression = cmp.Or(config.Compression, defaultCompression)
	config.TransactionTimeout = cmp.Or(config.TransactionTimeout, defaultTransactionTimeout)
	return &Sink{config: config, client: kafka.NewClient(config.Kafka)}
}

// Open creates the topics, takes over from any earlier owner and stores the schema.
func (s *Sink) Open(ctx context.Context, plan stream.Plan) (offsets.Position, error) {
	if err := s.takeOver(ctx, plan); err != nil {
		return offsets.Position{}, err
	}
	// Only now can no other process move the position or add a schema.
	found, err := s.inspect(ctx, plan)
	if err != nil {
		return offsets.Position{}, err
	}
	if found.topic == nil || *found.topic != *s.topic {
		return offsets.Position{}, fault.Transient(fmt.Errorf("topic %s changed while it was being opened", s.topic.Name))
	}
	s.history, s.state = found.history, found.state
	s.state.Ends = append(s.state.Ends, make([]int64, s.topic.Partitions-len(s.state.Ends))...)
	if err := s.checkCommits(ctx); err != nil {
		return offsets.Position{}, s.explain(ctx, err)
	}
	empty := slices.Max(s.state.Ends) == 0
	if empty && s.state.Position.IsZero() {
		s.state.Partial = plan.Partial && !s.WasReset()
	}
	if s.schema, err = s.history.Register(ctx, s.client, plan.Table, s.state.Partial); err != nil {
		return offsets.Position{}, err
	}
	s.state.Topic, s.state.Schema = s.topic.ID(), s.schema.Fingerprint()
	crash.Point("topic-after-schema")

	s.producer.Log = s.positions
	s.sender = newSender(ctx, s.producer, s.topic, s.state.Ends, plan.Lanes)
	codec, _ := kafka.ParseCompression(s.config.Compression)
	for lane := range max(plan.Lanes, 1) {
		s.lanes = append(s.lanes, &encoder{
			schema: s.schema, sender: s.sender, codec: codec, limit: int(found.settings.Int("max.message.bytes")),
			partitions: s.topic.All(), turn: lane,
			// A source that starts afresh knows nothing of the keys that are here already.
			trustFresh: empty || !s.state.Position.IsZero(),
		})
	}
	return s.state.Position, s.Commit(ctx, s.state.Position)
}

func (s *Sink) takeOver(ctx context.Context, plan stream.Plan) (err error) {
	s.number = ownerCount.Add(1)
	if s.positions, err = s.client.EnsureLog(ctx, positionsLog); err != nil {
		return err
	}
	if err := s.deleteIfVoid(ctx, plan.Table); err != nil {
		return err
	}
	s.topic, err = s.client.EnsureSpec(ctx, s.specFor(plan.Table))
	if err != nil {
		return err
	}
	// The claim comes first, so that the owner whom it fences always finds it.
	if err := s.client.Put(ctx, s.positions, s.claim()); err != nil {
		return err
	}
	s.producer, err = s.client.NewOwnedProducer(ctx, "ladle-"+s.topic.Name, s.config.TransactionTimeout, s.CheckOwner)
	crash.Point("topic-after-fence")
	return err
}

func (s *Sink) newPartitions() int {
	return cmp.Or(s.config.Partitions, s.reset.Partitions, DefaultPartitions)
}

// Commit ends the transaction with the position in it.
func (s *Sink) Commit(ctx context.Context, p offsets.Position) error {
	return s.explain(ctx, s.commit(ctx, p))
}

func (s *Sink) commit(ctx context.Context, p offsets.Position) error {
	ends, err := s.sender.flush(ctx)
	if err != nil {
		return err
	}
	next := s.state
	next.Position, next.Ends, next.Whole = p, ends, next.Whole || s.isWhole(p)
	entry, err := next.entry(s.topic.Name)
	if err != nil {
		return err
	}
	if bytes.Equal(entry.Value, s.stored) {
		return s.watchElections(ctx)
	}
	crash.Point("topic-after-rows")
	// Writes name a topic and not its id, so they would not notice a new one.
	if err := s.client.Unchanged(ctx, s.topic); err != nil {
		return err
	}
	if err := s.checkAfterElection(ctx); err != nil {
		return err
	}
	if err := s.producer.Put(ctx, s.positions, entry); err != nil {
		return err
	}
	crash.Point("topic-after-position")
	if err := s.producer.Commit(ctx); err != nil {
		return err
	}
	crash.Point("topic-after-commit")
	s.state, s.stored = next, entry.Value
	s.committed.Store((*offsets.Bookmark)(&ends))
	return nil
}

// explain tells a sink that was replaced from one whose transaction timed out.
// Kafka gives both the same answer.
func (s *Sink) explain(ctx context.Context, err error) error {
	if !errors.Is(err, kafka.ErrLostTransaction) {
		return err
	}
	if lost := s.CheckOwner(ctx); errors.Is(lost, fault.ErrFenced) {
		return lost
	}
	return err
}

// Finish waits until readers can see the last commit.
func (s *Sink) Finish(ctx context.Context) error {
	_, err := s.client.StableEnds(ctx, s.topic, 10*time.Second)
	return err
}

// Close aborts the open transaction.
func (s *Sink) Close() error {
	if s.sender != nil {
		s.sender.stop()
		s.sender = nil
	}
	if s.producer != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := s.producer.Abort(ctx); err != nil { // the next owner or the timeout will do it
			slog.Debug("could not abort the transaction", "topic", s.topic.Name, "error", err)
		}
		s.producer = nil
	}
	s.client.Close()
	return nil
}

// StoredTopicID implements stream.Sink. A topic's rows come from no other topic.
func (*Sink) StoredTopicID(context.Context, stream.Plan) (string, error) { return "", nil }

// Lossy implements stream.Sink. A topic holds every value as it is.
func (*Sink) Lossy() int64 { return 0 }
