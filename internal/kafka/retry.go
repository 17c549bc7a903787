package kafka

import (
	"cmp"
	"context"
	"errors"
	"time"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
)

const (
	// retryTimeout is how long a request waits out an election or a busy coordinator.
	retryTimeout = 10 * time.Second
	// failoverTimeout is how long a request waits for a dead broker to be replaced. By default
	// a cluster takes 9 seconds to give it up, or 18 with ZooKeeper.
	failoverTimeout = 30 * time.Second
	// reconnects is a count and not a time, so that a process that was paused
	// still asks again, and learns that it has been fenced.
	reconnects = 3
	// secondOpinionAfter is how long one broker's metadata is believed while requests fail.
	secondOpinionAfter = time.Second
	// markerDelay is about how long a coordinator takes to write a commit's markers. It refuses
	// the next transaction meanwhile, so that is asked for in short steps.
	markerDelay = 3 * time.Millisecond
)

// retry repeats an attempt that failed for a reason that soon passes. What
// lasts longer is returned as transient.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	var waits backoff
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err = c.pause(ctx, &waits, err); err != nil {
			return err
		}
	}
}

// backoff is the history of one request's failures.
type backoff struct {
	waited      time.Duration // between attempts
	unanswered  time.Duration // spent on brokers that stayed silent
	broken      int           // connections
	unreachable int           // times that no broker answered
}

// exhausted counts a failed connection, and reports whether to give up.
func (b *backoff) exhausted(link *linkError) bool {
	b.broken++
	if link.everyBroker {
		b.unreachable++
		return b.unreachable > reconnects || link.silent && (link.dialing || b.broken > 1)
	}
	if link.silent && link.dialing {
		b.unanswered += dialTimeout
	} else if link.silent {
		b.unanswered += requestTimeout
	}
	return b.broken > 1 && b.waited+b.unanswered > failoverTimeout
}

// pause waits before the next attempt, or returns the error to give up with.
func (c *Client) pause(ctx context.Context, waits *backoff, err error) error {
	code, _ := errors.AsType[kafkago.Error](err)
	link, isLink := errors.AsType[*linkError](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case fault.IsTransient(err): // an inner retry has given up
		return err
	case errors.Is(err, errStarting):
		if waits.waited > failoverTimeout {
			return fault.Transient(errStarting)
		}
	case isLink:
		if waits.exhausted(link) {
			return cmp.Or(c.wantsLogin(ctx, err), fault.Transient(err))
		}
	case !retriable(code):
		return err
	case waits.waited > retryTimeout && (waits.broken == 0 || waits.waited > failoverTimeout):
		c.mu.Lock()
		defer c.mu.Unlock()
		clear(c.epochs) // a cluster that was restored has lower ones for good
		return fault.Transient(err)
	}
	if code != kafkago.ConcurrentTransactions {
		c.mu.Lock()
		clear(c.leaders)
		clear(c.coordinators)
		c.mu.Unlock()
		if waits.waited+waits.unanswered > secondOpinionAfter {
			c.askAnother(link)
		}
	}
	wait := pauseAfter(waits.waited)
	if code == kafkago.ConcurrentTransactions && waits.waited < markerDelay {
		wait = markerDelay / 4
	}
	waits.waited += wait
	return clock.Sleep(ctx, wait)
}

// pauseAfter grows with the wait so far.
func pauseAfter(waited time.Duration) time.Duration {
	return min(2*time.Millisecond+waited/2, 500*time.Millisecond)
}

func retriable(code kafkago.Error) bool {
	switch code {
	case kafkago.ConcurrentTransactions, kafkago.ReplicaNotAvailable, kafkago.BrokerNotAvailable,
		kafkago.UnknownTopicID, kafkago.InconsistentTopicID:
		return true
	default:
		return code.Temporary()
	}
}
