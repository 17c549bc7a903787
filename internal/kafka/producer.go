package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// ErrLostTransaction means that the brokers no longer accept a producer. They
// do not say whether it was replaced or only too slow. It is marked transient.
var ErrLostTransaction = errors.New("the transaction timed out or was cancelled")

// Producer writes in transactions. One goroutine at a time may use it, and
// after an error only to Abort.
type Producer struct {
	client     *Client
	name       string // the transactional id
	checkOwner func(context.Context) error
	identity
	timeout    time.Duration
	extended   bool        // the timeout has been raised for a quota
	unanswered atomic.Bool // a request of this epoch may still reach a broker
	partitions map[place]partitionState
	enlisted   map[place]bool // in the open transaction
	began      time.Time      // the open transaction
	// Log, if set, joins each transaction as it begins, which saves Put a round trip.
	Log *Topic

	mu             sync.Mutex
	throttledUntil time.Time
}

// place is a partition of one incarnation of a topic, since a producer may outlive a topic that is reset.
type place struct {
	topic     [16]byte
	partition int
}

func (b *Batch) place() place { return place{b.Topic.id, b.Partition} }

type partitionState struct {
	sequence int32 // of the next batch in this epoch
	end      int64 // the offset after the last batch that was acknowledged
}

// MostRounds is how many rounds share a round trip. A broker knows a repeat only among a partition's last five batches.
const MostRounds = 4

// Send adds batches, none of them empty, to the transaction, which it begins if need be.
// Those of one partition keep their order. It sets the End of each.
func (p *Producer) Send(ctx context.Context, batches ...*Batch) (err error) {
	for len(batches) > 0 && err == nil {
		if err = p.awaitQuota(ctx); err == nil {
			batches, err = p.sendSome(ctx, batches)
		}
	}
	return err
}

// Put adds entries for a topic made by EnsureLog to the transaction. They are small and
// end a transaction, so a quota's wait is left to the rows that follow them.
func (p *Producer) Put(ctx context.Context, log *Topic, entries ...Entry) error {
	batches, err := entryBatches(log, entries)
	defer resetAll(batches)
	for len(batches) > 0 && err == nil {
		batches, err = p.sendSome(ctx, batches)
	}
	return err
}

// sendSome sends the batches that may share a round trip, and gives the rest.
func (p *Producer) sendSome(ctx context.Context, batches []*Batch) (rest []*Batch, _ error) {
	if err := p.renewEpoch(ctx); err != nil {
		return nil, err
	}
	rounds, rest := p.intoRounds(batches)
	if err := p.enlist(ctx, rounds[0]); err != nil { // it has every partition
		return nil, err
	}
	for _, r := range rounds {
		for _, b := range r {
			state := p.partitions[b.place()]
			b.seal(p.identity, state.sequence)
			b.End = 0
			state.sequence = (state.sequence + int32(b.count)) & math.MaxInt32 // wraps to zero
			p.partitions[b.place()] = state
		}
	}
	if err := p.client.produce(ctx, p, rounds...); err != nil {
		return nil, markLost(err)
	}
	for _, r := range rounds {
		for _, b := range r {
			state := p.partitions[b.place()]
			if b.End < state.end+int64(b.count) { // a leader that has lost all of a producer's batches accepts any sequence number
				return nil, lostAcknowledged(b.Topic, b.Partition)
			}
			state.end = b.End
			p.partitions[b.place()] = state
		}
	}
	return rest, nil
}

// intoRounds puts each partition's first batch into the first round, and so on, as far as they may share a round trip.
func (p *Producer) intoRounds(batches []*Batch) (rounds []round, rest []*Batch) {
	throttled := p.Throttled()
	taken := make(map[place]int, len(batches))
	for _, b := range batches {
		n := taken[b.place()]
		// A broker takes any batch for an epoch's first, so none may overtake it.
		if n == MostRounds || n == 1 && (throttled || p.partitions[b.place()].sequence == 0) {
			rest = append(rest, b)
			continue
		}
		if n == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[n], taken[b.place()] = append(rounds[n], b), n+1
	}
	return rounds, rest
}

func lostAcknowledged(t *Topic, partition int) error {
	return fault.Transient(fmt.Errorf("%w: topic %s, partition %d, has lost records that it had acknowledged", ErrLostTransaction, t.Name, partition))
}

// enlist adds the partitions of the batches to the transaction, in one request.
func (p *Producer) enlist(ctx context.Context, batches []*Batch) error {
	if !p.InTransaction() {
		p.began = time.Now()
	}
	request := &addpartitionstotxn.Request{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	var topics []*Topic // as in the request
	index := map[string]int{}
	add := func(b *Batch) {
		if p.enlisted[b.place()] {
			return
		}
		i, listed := index[b.Topic.Name]
		if !listed {
			i = len(topics)
			index[b.Topic.Name], topics = i, append(topics, b.Topic)
			request.Topics = append(request.Topics, addpartitionstotxn.RequestTopic{Name: b.Topic.Name})
		}
		p.enlisted[b.place()] = true
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, int32(b.Partition))
	}
	for _, b := range batches {
		add(b)
	}
	if len(topics) == 0 {
		return nil
	}
	if p.Log != nil {
		add(&Batch{Topic: p.Log})
	}
	var response *addpartitionstotxn.Response
	return p.askCoordinator(ctx, call(request, &response), func() error {
		const notAttempted = 55 // because of another partition, which has the cause
		for _, topic := range response.Results {
			for _, result := range topic.Results {
				if result.ErrorCode != 0 && result.ErrorCode != notAttempted {
					err := fmt.Errorf("topic %s: %w", topic.Name, refused(result.ErrorCode, ""))
					return p.client.unlessDeleted(ctx, blame(topics[index[topic.Name]], err))
				}
			}
		}
		return nil
	})
}

// InTransaction reports whether a transaction is open.
func (p *Producer) InTransaction() bool { return len(p.enlisted) > 0 }

// AwaitMarkers returns once the last commit has reached all its partitions. It needs Log.
// A coordinator lets no transaction begin before that, so it begins an empty one unless one is open.
func (p *Producer) AwaitMarkers(ctx context.Context) error {
	if p.InTransaction() {
		return nil
	}
	return p.AbortIn(ctx, p.Log, []int{0})
}

// AbortIn aborts the transaction, which it begins if need be, so that those partitions get an abort marker.
func (p *Producer) AbortIn(ctx context.Context, t *Topic, partitions []int) error {
	if err := p.renewEpoch(ctx); err != nil {
		return err
	}
	var empty []*Batch
	for _, partition := range partitions {
		empty = append(empty, &Batch{Topic: t, Partition: partition})
	}
	if err := p.enlist(ctx, empty); err != nil {
		return err
	}
	return p.end(ctx, false)
}

// Commit makes the transaction's records visible, a moment after it returns.
func (p *Producer) Commit(ctx context.Context) error { return p.end(ctx, true) }

// Abort drops the transaction, so that readers need not wait for it to time out.
// If a request went unanswered, the producer is of no use afterwards.
func (p *Producer) Abort(ctx context.Context) error {
	if p.InTransaction() && p.unanswered.Load() {
		return p.abortByFencing(ctx)
	}
	return p.end(ctx, false)
}

func (p *Producer) end(ctx context.Context, commit bool) error {
	if !p.InTransaction() {
		return nil
	}
	request := &endtxn.Request{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Committed: commit}
	var response *endtxn.Response
	err := p.askCoordinator(ctx, call(request, &response), func() error { return refused(response.ErrorCode, "") })
	if err == nil {
		clear(p.enlisted)
	}
	return err
}

// askCoordinator repeats an exchange until outcome accepts its response.
func (p *Producer) askCoordinator(ctx context.Context, exchange func(*conn) error, outcome func() error) error {
	return markLost(p.client.retry(ctx, func() error { return p.askOnce(ctx, exchange, outcome) }))
}

func (p *Producer) askOnce(ctx context.Context, exchange func(*conn) error, outcome func() error) error {
	address, err := p.client.coordinator(ctx, p.name)
	if err != nil {
		return err
	}
	if err := p.client.with(ctx, address, p.watched(exchange)); err != nil {
		return err
	}
	if err := outcome(); err != nil {
		return fmt.Errorf("transactional id %s: %w", p.name, err)
	}
	return nil
}

func (c *Client) coordinator(ctx context.Context, transactionalID string) (string, error) {
	c.mu.Lock()
	address := c.coordinators[transactionalID]
	c.mu.Unlock()
	if address != "" {
		return address, nil
	}
	request := &findcoordinator.Request{Key: transactionalID, KeyType: int8(kafkago.CoordinatorKeyTypeTransaction)}
	var response *findcoordinator.Response
	if err := c.withAny(ctx, call(request, &response)); err != nil {
		return "", err
	}
	if err := refused(response.ErrorCode, response.ErrorMessage); err != nil {
		if errors.Is(err, kafkago.GroupCoordinatorNotAvailable) {
			err = fmt.Errorf("%w; with fewer than three brokers, lower their transaction.state.log.replication.factor "+
				"and transaction.state.log.min.isr", err)
		}
		return "", fmt.Errorf("find the coordinator of transactional id %s: %w", transactionalID, err)
	}
	address = hostPort(response.Host, response.Port)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.coordinators[transactionalID] = address
	return address, nil
}

// markLost marks the answers that a new producer would not get.
func markLost(err error) error {
	const transactionAbortable = 120
	switch code, _ := errors.AsType[kafkago.Error](err); code {
	case kafkago.ProducerFenced, kafkago.InvalidProducerEpoch, kafkago.InvalidTransactionState,
		kafkago.InvalidProducerIDMapping, kafkago.UnknownProducerId, kafkago.TransactionCoordinatorFenced,
		kafkago.OutOfOrderSequenceNumber, kafkago.DuplicateSequenceNumber, transactionAbortable:
		return fault.Transient(fmt.Errorf("%w: %w", ErrLostTransaction, err))
	default:
		return err
	}
}
