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
//
// Invariant: a topic's state names the log stream that writes it, from a commit under the
// topic's own transactional id. A new owner fences that id, and then the stream's.
// Otherwise two owners could both write. See TestTakeoverFromAStream.
package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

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

	owner  owner
	shared *Transaction // of the log stream, if any

	topic     *kafka.Topic
	positions *kafka.Topic
	history   *registry.History
	schema    *registry.Schema
	committer *committer // its own, or the stream's
	lanes     []*encoder
	committed atomic.Pointer[offsets.Bookmark]

	// These are the committer's, once the sink is open.
	state        state   // as last committed
	stored       []byte  // the same, encoded
	ends         []int64 // after the last row sent to each partition
	leaderEpochs []int32 // under which the topic was last checked
	left         bool    // the sink has closed

	reset    Reset
	caughtUp atomic.Bool // see MarkWhole
}

var _ stream.Sink = (*Sink)(nil)

// New does no I/O.
func New(config Config) *Sink {
	config.Compression = cmp.Or(config.Compression, defaultCompression)
	config.TransactionTimeout = cmp.Or(config.TransactionTimeout, defaultTransactionTimeout)
	client := kafka.NewClient(config.Kafka)
	return &Sink{config: config, client: client, owner: newOwner(client, config.Topic)}
}

func (s *Sink) newPartitions() int {
	return cmp.Or(s.config.Partitions, s.reset.Partitions, DefaultPartitions)
}

// Commit ends the transaction with the position in it.
func (s *Sink) Commit(ctx context.Context, p offsets.Position) error {
	if s.shared != nil {
		return fmt.Errorf("topic %s commits only with log stream %s", s.topic.Name, s.shared.stream)
	}
	return s.commit(ctx, p)
}

func (s *Sink) commit(ctx context.Context, p offsets.Position) error {
	return s.explain(ctx, s.committer.commit(ctx, map[string]offsets.Position{s.topic.Name: p}, nil, false))
}

// explain also marks another topic's failure as transient, since this one can go on without it.
func (s *Sink) explain(ctx context.Context, err error) error {
	err = explain(ctx, err, s.CheckOwner)
	if blamed, ok := errors.AsType[*stream.TopicError](err); ok && blamed.Topic != s.config.Topic {
		return fault.Transient(err)
	}
	return err
}

// blame says that this topic caused a failure of the transaction.
func (s *Sink) blame(err error) error { return &stream.TopicError{Topic: s.config.Topic, Err: err} }

// abandoned is the failure of a stream's transaction that holds rows for which no position will come.
func (s *Sink) abandoned() error {
	return s.blame(fault.Transient(fmt.Errorf("topic %s was closed with rows that were not committed", s.config.Topic)))
}

// Finish waits until readers can see the last commit.
func (s *Sink) Finish(ctx context.Context) error {
	_, err := s.client.StableEnds(ctx, s.topic, 10*time.Second)
	return err
}

// Close aborts the open transaction. That of a stream goes on, unless it has rows of this topic.
func (s *Sink) Close() error {
	if s.shared != nil && s.committer == s.shared.committer {
		s.committer.leave(s)
	} else if s.committer != nil && !s.left {
		s.left = true
		s.committer.close()
	}
	s.lanes = nil
	s.client.Close()
	return nil
}

// StoredTopicID implements stream.Sink. A topic's rows come from no other topic.
func (*Sink) StoredTopicID(context.Context, stream.Plan) (string, error) { return "", nil }

// Lossy implements stream.Sink. A topic holds every value as it is.
func (*Sink) Lossy() int64 { return 0 }
