package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/initproducerid"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// A broker tells a producer's transactions apart only by their epoch. So a request that got no answer, and
// arrives late, acts on whichever transaction is open then: a batch joins it (KIP-890), and an EndTxn ends
// it (KAFKA-17754). An epoch with such a request therefore has no further transaction, and no plain abort.

// NewProducer fences every earlier producer with that transactional id, and
// returns once their last transaction has ended. The brokers abort a transaction
// that stays open for longer than timeout, which is raised under a quota.
func (c *Client) NewProducer(ctx context.Context, transactionalID string, timeout time.Duration) (*Producer, error) {
	return c.NewOwnedProducer(ctx, transactionalID, timeout, func(context.Context) error { return nil })
}

// NewOwnedProducer is NewProducer for an id that another process may take over. Each request for an
// epoch would abort that process's transaction, so all but the first are made only if checkOwner passes.
func (c *Client) NewOwnedProducer(ctx context.Context, transactionalID string, timeout time.Duration,
	checkOwner func(context.Context) error,
) (*Producer, error) {
	p := &Producer{
		client: c, name: transactionalID, checkOwner: checkOwner, identity: anonymous, timeout: timeout,
		partitions: map[place]partitionState{}, enlisted: map[place]bool{},
	}
	if err := p.takeEpoch(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// watched wraps an exchange, to note that its requests may still arrive.
func (p *Producer) watched(exchange func(*conn) error) func(*conn) error {
	return func(c *conn) error {
		err := exchange(c)
		if err != nil {
			p.unanswered.Store(true)
		}
		return err
	}
}

func (p *Producer) needsLongerTimeout() bool {
	return !p.extended && p.client.quota(producerQuota).recentlyExceeded()
}

// renewEpoch takes the next epoch between transactions, if this one is of no more use (KIP-360).
func (p *Producer) renewEpoch(ctx context.Context) error {
	if p.InTransaction() || !p.unanswered.Load() && !p.needsLongerTimeout() {
		return nil
	}
	if err := p.checkOwner(ctx); err != nil {
		return err
	}
	next := identity{p.id, p.epoch + 1}
	if err := p.takeEpoch(ctx); err != nil {
		return err
	}
	if p.identity != next { // another producer may have committed in between
		return fault.Transient(fmt.Errorf("%w: transactional id %s was given an unexpected epoch", ErrLostTransaction, p.name))
	}
	return nil
}

func (p *Producer) takeEpoch(ctx context.Context) error {
	timeout := p.timeout
	if p.needsLongerTimeout() {
		timeout, p.extended = max(timeout, throttledTimeout), true
	}
	var response *initproducerid.Response
	repeated := false
	ask := func() error {
		if repeated {
			if err := p.checkOwner(ctx); err != nil {
				return err
			}
		}
		repeated = true
		return p.askOnce(ctx, call(p.epochRequest(timeout), &response), func() error { return refused(response.ErrorCode, "") })
	}
	err := p.client.retry(ctx, ask)
	for errors.Is(err, kafkago.InvalidTransactionTimeout) && timeout > p.timeout { // over transaction.max.timeout.ms
		timeout = max(timeout/2, p.timeout)
		err = p.client.retry(ctx, ask)
	}
	if err != nil {
		return markLost(err)
	}
	p.identity, p.timeout = identity{response.ProducerID, response.ProducerEpoch}, timeout
	p.unanswered.Store(false)
	for at, state := range p.partitions {
		p.partitions[at] = partitionState{end: state.end}
	}
	return nil
}

func (p *Producer) epochRequest(timeout time.Duration) *initproducerid.Request {
	return &initproducerid.Request{
		TransactionalID: p.name, TransactionTimeoutMs: int32(timeout.Milliseconds()), ProducerID: p.id, ProducerEpoch: p.epoch,
	}
}

// abortByFencing ends the open transaction with markers of a later epoch, after which brokers refuse
// its batches. It asks only once, since nothing needs the new epoch.
func (p *Producer) abortByFencing(ctx context.Context) error {
	if err := p.checkOwner(ctx); err != nil {
		return err
	}
	var response *initproducerid.Response
	return p.askOnce(ctx, call(p.epochRequest(p.timeout), &response), func() error {
		if response.ErrorCode == int16(kafkago.ConcurrentTransactions) { // the abort has begun
			return nil
		}
		return refused(response.ErrorCode, "")
	})
}
