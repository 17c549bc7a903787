package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// A broker answers a client that is over its quota at once, with the time that the client
// must wait, and reads nothing from that connection meanwhile (KIP-219).

const (
	// throttledTimeout is the transaction timeout under a quota. It is the most that brokers allow by default.
	throttledTimeout = 15 * time.Minute
	// quotaMemory is how long after a throttled write new producers take that timeout.
	quotaMemory = time.Hour
	// throttleLogInterval is the least time between two warnings.
	throttleLogInterval = time.Minute
)

type quotaKey struct {
	brokers string
	setting string
}

// The names of Kafka's quotas on bytes.
const (
	producerQuota = "producer_byte_rate"
	consumerQuota = "consumer_byte_rate"
)

// quota is what a process has seen of one of a cluster's quotas.
type quota struct {
	setting string

	mu                    sync.Mutex
	throttledAt, loggedAt time.Time
}

func (c *Client) quota(setting string) *quota {
	q, _ := c.shared.quotas.LoadOrStore(quotaKey{c.config.String(), setting}, &quota{setting: setting})
	return q
}

// exceeded notes that a broker has asked for a wait.
func (q *quota) exceeded(address, topic string, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.throttledAt = time.Now()
	if time.Since(q.loggedAt) >= throttleLogInterval {
		q.loggedAt = q.throttledAt
		slog.Warn("throttled by a Kafka quota, and going at its pace; to go faster, raise "+q.setting+
			" or request_percentage for this user or for the client id "+clientID, "broker", address, "topic", topic, "wait", wait)
	}
}

func (q *quota) recentlyExceeded() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Since(q.throttledAt) < quotaMemory
}

func milliseconds(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// mute notes that the broker will not read from the connection for a time, which it grants to the requests that are on their way.
func (c *conn) mute(wait time.Duration) {
	if wait > 0 {
		c.mutedUntil = time.Now().Add(wait)
		_ = c.SetDeadline(c.mutedUntil.Add(requestTimeout)) // if it is closed, its next use fails
	}
}

// holdBack keeps the producer's next rows from going before a wait is over.
func (p *Producer) holdBack(wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(wait); until.After(p.throttledUntil) {
		p.throttledUntil = until
	}
}

// quotaWait is negative once the wait is over.
func (p *Producer) quotaWait() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.throttledUntil)
}

// Throttled reports whether a quota is holding the producer back, or was a moment ago. Any goroutine may call it.
func (p *Producer) Throttled() bool { return p.quotaWait() > -time.Second }

// awaitQuota waits for as long as the brokers have asked. A transaction that began before any quota
// showed has a timeout too short for its rows, so it is given up before it has used much of the quota.
func (p *Producer) awaitQuota(ctx context.Context) error {
	wait := p.quotaWait()
	if wait <= 0 {
		return nil
	}
	if len(p.enlisted) > 0 && !p.extended && time.Since(p.began)+wait > p.timeout/5 {
		return fmt.Errorf("under Kafka's quota, transactions need a longer timeout: %w", fault.ErrReopen)
	}
	return clock.Sleep(ctx, wait)
}

// awaitQuota waits for as long as the broker has asked, if there is more to read.
func (r *reader) awaitQuota(ctx context.Context, address string, response *kmsg.FetchResponse, unfinished []int) error {
	if response.ThrottleMillis <= 0 || len(unfinished) == 0 {
		return nil
	}
	wait := milliseconds(response.ThrottleMillis)
	r.client.quota(consumerQuota).exceeded(address, r.Topic.Name, wait)
	return clock.Sleep(ctx, wait)
}

// nextFetchBytes starts small after a throttled fetch, and doubles. A broker answers with nothing where
// the whole response would exceed the quota, so large fetches would leave much of it unused.
func nextFetchBytes(last int, response *kmsg.FetchResponse) int {
	const afterThrottle = 16 << 10
	if response.ThrottleMillis > 0 {
		return afterThrottle
	}
	return min(2*last, fetchBytes)
}
