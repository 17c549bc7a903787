package topic

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// streamLinger is the most that a stream's rows wait for their commit. It covers a busy stream's
// usual commit, and is soon passed by a snapshot.
const streamLinger = 256 << 10

// Transaction is a stream.Transaction: the Kafka transaction that the topics of a log stream share.
type Transaction struct {
	// Admit, if set, is shown what is stored before Open fences the stream's owner, and may refuse.
	Admit func(context.Context, offsets.Stream) error

	stream string
	client *kafka.Client

	owner     owner
	committer *committer     // nil before Open
	position  offsets.Stream // as last committed
	closed    atomic.Bool
}

var _ stream.Transaction = (*Transaction)(nil)

// NewTransaction does no I/O.
func NewTransaction(cluster kafka.Config, stream string) *Transaction {
	client := kafka.NewClient(cluster)
	return &Transaction{stream: stream, client: client, owner: newOwner(client, streamName(stream))}
}

func streamTransactionalID(stream string) string { return "ladle-log:" + stream }

// Open implements stream.Transaction. The Tables of a new stream are nil.
func (t *Transaction) Open(ctx context.Context) (offsets.Stream, error) {
	positions, err := t.client.EnsureLog(ctx, positionsLog)
	if err != nil {
		return offsets.Stream{}, err
	}
	if err := t.client.ShortenMarkerRetention(ctx, positions); err != nil && ctx.Err() == nil {
		slog.Warn("a log stream's commits leave a day of markers in Kafka, which slows each start", "cause", err)
	}
	// This read also refuses a later release's entries before their owner is fenced.
	found, err := loadStream(ctx, t.client, t.stream)
	if err == nil && t.Admit != nil {
		err = t.Admit(ctx, found.position)
	}
	if err != nil {
		return offsets.Stream{}, err
	}
	t.owner.number, t.owner.predecessor = t.client.NextOwnerNumber(), found.claim
	if err := t.client.Put(ctx, positions, t.owner.claim()); err != nil {
		return offsets.Stream{}, err
	}
	producer, err := t.client.NewOwnedProducer(ctx, streamTransactionalID(t.stream), defaultTransactionTimeout, t.CheckOwner)
	if err != nil {
		return offsets.Stream{}, err
	}
	if found, err = loadStream(ctx, t.client, t.stream); err != nil {
		return offsets.Stream{}, err
	}
	t.position = found.position
	t.committer = newCommitter(ctx, t.client, positions, producer, queueing{linger: streamLinger})
	return offsets.Stream{Log: t.position.Log, Tables: maps.Clone(t.position.Tables)}, nil
}

// Commit implements stream.Transaction. After an error, the Transaction is of no more use.
func (t *Transaction) Commit(ctx context.Context, position offsets.Stream, tables map[string]offsets.Position) error {
	if position.Tables != nil && t.position.Tables != nil && maps.Equal(position.Tables, t.position.Tables) {
		position.Tables = nil
	}
	entries, err := streamEntries(t.stream, position)
	if err != nil {
		t.committer.sender.fail(err)
		return err
	}
	isNew := position.Log != t.position.Log || position.Tables != nil || position.Server != nil
	if err := t.committer.commit(ctx, tables, entries, isNew); err != nil {
		if kafka.IsTooLarge(err, positionsLog) {
			return fmt.Errorf("the position of log stream %s, with its list of tables, does not fit into a record; raise max.message.bytes "+
				"of topic %s, or divide the tables among several streams: %w", t.stream, positionsLog, err)
		}
		return explain(ctx, err, t.CheckOwner)
	}
	t.position.Log = position.Log
	if position.Tables != nil {
		t.position.Tables = maps.Clone(position.Tables)
	}
	return nil
}

// CheckOwner implements stream.Transaction.
func (t *Transaction) CheckOwner(ctx context.Context) error {
	claims, err := readClaims(ctx, t.client, t.owner.key)
	if err != nil {
		return err
	}
	return t.checkClaim(claims[t.owner.key])
}

func (t *Transaction) checkClaim(latest claim) error {
	// Sinks may still ask when the stream has gone on to its next attempt, which is no takeover.
	if _, ours := latest.number(t.owner.process); ours && t.closed.Load() || !t.owner.isSuccessor(latest) {
		return nil
	}
	return fmt.Errorf("log stream %s: %w", t.stream, fault.ErrFenced)
}

// Close implements stream.Transaction.
func (t *Transaction) Close() error {
	if !t.closed.Swap(true) && t.committer != nil {
		t.committer.close()
	}
	t.client.Close()
	return nil
}

// join gives the open Transaction of the plan's stream.
func join(ctx context.Context, plan stream.Plan) (*Transaction, error) {
	joined, err := plan.Join(ctx)
	if err != nil {
		return nil, err
	}
	t, ok := joined.(*Transaction)
	if !ok || t == nil || t.committer == nil || t.stream != plan.Stream {
		return nil, fmt.Errorf("log stream %s has no open Kafka transaction to join", plan.Stream)
	}
	return t, nil
}

// explain names the topic that caused a failure. It also tells an owner that was replaced from one
// whose transaction timed out, as Kafka gives both the same answer.
func explain(ctx context.Context, err error, checkOwner func(context.Context) error) error {
	if errors.Is(err, kafka.ErrLostTransaction) {
		if lost := checkOwner(ctx); errors.Is(lost, fault.ErrFenced) {
			return lost
		}
	}
	if blamed, ok := errors.AsType[*kafka.TopicError](err); ok && blamed.Topic.Name != positionsLog {
		return &stream.TopicError{Topic: blamed.Topic.Name, Err: err}
	}
	return err
}
