package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/addpartitionstotxn"
	"github.com/segmentio/kafka-go/protocol/endtxn"
	"github.com/segmentio/kafka-go/protocol/findcoordinator"
	"github.com/segmentio/kafka-go/protocol/initproducerid"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// ErrLostTransaction means that the brokers no longer accept a producer. They
// do not say whether it was replaced or only too slow. It is marked transient.
var ErrLostTransaction = errors.New("the transaction timed out or was cancelled")

// Producer writes in transactions. One goroutine at a time may use it, and
// after an error only to Abort.
type Producer struct {
	client *Client
	name   string // the transactional id
	identity
	sequences map[place]int32
	enlisted  map[place]bool // in the open transaction
	// Log, if set, joins each transaction as it begins, which saves Put a round trip.
	Log *Topic
}

type place struct {
	topic     string
	partition int
}

// NewProducer fences every earlier producer with that transactional id, and
// returns once their last transaction has ended. The brokers abort a transaction
// that stays open for longer than timeout.
func (c *Client) NewProducer(ctx context.Context, transactionalID string, timeout time.Duration) (*Producer, error) {
	p := &Producer{client: c, name: transactionalID, sequences: map[place]int32{}, enlisted: map[place]bool{}}
	request := &initproducerid.Request{
		TransactionalID: transactionalID, TransactionTimeoutMs: int32(timeout.Milliseconds()),
		ProducerID: anonymous.id, ProducerEpoch: anonymous.epoch,
	}
	var response *initproducerid.Response
	err := p.askCoordinator(ctx, call(request, &response), func() error { return refused(response.ErrorCode, "") })
	if err != nil {
		return nil, err
	}
	p.identity = identity{response.ProducerID, response.ProducerEpoch}
	return p, nil
}

// MostRounds is how many rounds share a round trip. A broker knows a repeat only among a partition's last five batches.
const MostRounds = 4

// Send adds rounds, each with a batch for each partition, to the transaction, which
// it begins if need be. It gives the offset after each partition's last batch, or
// zero where all were empty.
func (p *Producer) Send(ctx context.Context, t *Topic, rounds ...[]Builder) ([]int64, error) {
	together := MostRounds
	for _, batches := range rounds {
		partitions := filled(batches)
		if err := p.enlist(ctx, t, partitions); err != nil {
			return nil, err
		}
		for _, partition := range partitions {
			at := place{t.Name, partition}
			if p.sequences[at] == 0 { // a broker takes any batch for a new producer's first, so none may overtake it
				together = 1
			}
			batches[partition].seal(p.identity, p.sequences[at])
			p.sequences[at] = (p.sequences[at] + int32(batches[partition].count)) & math.MaxInt32 // wraps to zero
		}
	}
	ends := make([]int64, len(rounds[0]))
	for some := range slices.Chunk(rounds, together) {
		reached, err := p.client.produce(ctx, p.name, t, some...)
		if err != nil {
			return nil, markLost(err)
		}
		for partition, end := range reached {
			ends[partition] = max(ends[partition], end)
		}
	}
	return ends, nil
}

// Put adds an entry for a topic made by EnsureLog to the transaction.
func (p *Producer) Put(ctx context.Context, log *Topic, entry Entry) error {
	_, err := p.Send(ctx, log, entry.batches())
	return err
}

func (p *Producer) enlist(ctx context.Context, t *Topic, partitions []int) error {
	topic := addpartitionstotxn.RequestTopic{Name: t.Name}
	for _, partition := range partitions {
		if at := (place{t.Name, partition}); !p.enlisted[at] {
			p.enlisted[at], topic.Partitions = true, append(topic.Partitions, int32(partition))
		}
	}
	if len(topic.Partitions) == 0 {
		return nil
	}
	request := &addpartitionstotxn.Request{
		TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Topics: []addpartitionstotxn.RequestTopic{topic},
	}
	if p.Log != nil && !p.enlisted[place{p.Log.Name, 0}] {
		p.enlisted[place{p.Log.Name, 0}] = true
		request.Topics = append(request.Topics, addpartitionstotxn.RequestTopic{Name: p.Log.Name, Partitions: []int32{0}})
	}
	var response *addpartitionstotxn.Response
	return p.askCoordinator(ctx, call(request, &response), func() error {
		const notAttempted = 55 // because of another partition, which has the cause
		for _, topic := range response.Results {
			for _, result := range topic.Results {
				if result.ErrorCode != 0 && result.ErrorCode != notAttempted {
					return fmt.Errorf("topic %s: %w", topic.Name, refused(result.ErrorCode, ""))
				}
			}
		}
		return nil
	})
}

// Commit makes the transaction's records visible, a moment after it returns.
func (p *Producer) Commit(ctx context.Context) error { return p.end(ctx, true) }

// Abort drops the transaction, so that readers need not wait for it to time out.
func (p *Producer) Abort(ctx context.Context) error { return p.end(ctx, false) }

func (p *Producer) end(ctx context.Context, commit bool) error {
	if len(p.enlisted) == 0 {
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
	return markLost(p.client.retry(ctx, func() error {
		address, err := p.client.coordinator(ctx, p.name)
		if err != nil {
			return err
		}
		if err := p.client.with(ctx, address, exchange); err != nil {
			return err
		}
		if err := outcome(); err != nil {
			return fmt.Errorf("transactional id %s: %w", p.name, err)
		}
		return nil
	}))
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
