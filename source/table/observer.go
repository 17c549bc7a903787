package table

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Observer watches one database's open work and clock for all of its tables.
// Tables that ask while a round is under way share the next one.
type Observer struct {
	watcher db.Watcher
	// maxTransaction, when set, is assumed instead of looking.
	maxTransaction time.Duration
	// pinning admits one shared snapshot at a time. Each holds a connection, so
	// many at once could leave none for their readers.
	pinning     *semaphore.Weighted
	reconciling turns
	// snapshots admits a few tables' snapshots at a time, since each holds buffers.
	snapshots *semaphore.Weighted
	began     time.Time
	identity  *snapshot.Identity

	mu      sync.Mutex
	horizon offsets.Horizon
	latest  offsets.Observation
	clock   db.Clock
	clockAt time.Time
	checked bool
}

// NewObserver looks at open work, or with a maxTransaction assumes that none lasts longer.
func NewObserver(watcher db.Watcher, maxTransaction time.Duration) *Observer {
	return &Observer{
		watcher: watcher, maxTransaction: maxTransaction, pinning: semaphore.NewWeighted(1), reconciling: newTurns(),
		snapshots: semaphore.NewWeighted(mostSnapshots), began: time.Now(), identity: snapshot.NewIdentity(watcher),
	}
}

func (o *Observer) check(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.checked || o.maxTransaction > 0 {
		return nil
	}
	if err := o.watcher.CheckWatch(ctx); err != nil {
		return err
	}
	o.checked = true
	return nil
}

// observe gives a round that began no earlier than since.
func (o *Observer) observe(ctx context.Context, since time.Time) (offsets.Observation, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	if o.maxTransaction > 0 {
		return offsets.Observation{At: now, Cleared: now.Add(-o.maxTransaction)}, nil
	}
	if !o.latest.At.Before(since) {
		return o.latest, nil
	}
	steps, err := o.watcher.OpenWork(ctx)
	if err != nil {
		return offsets.Observation{}, fmt.Errorf("listing open transactions: %w", err)
	}
	lists := make([][]offsets.Work, len(steps))
	for i, step := range steps {
		for _, work := range step {
			lists[i] = append(lists[i], offsets.Work(work))
		}
	}
	o.latest = o.horizon.Observe(now, time.Now(), lists)
	return o.latest, nil
}

// readClock gives a reading that was asked for no earlier than since.
func (o *Observer) readClock(ctx context.Context, since time.Time) (db.Clock, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.clockAt.Before(since) {
		asked := time.Now()
		clock, err := o.watcher.Clock(ctx)
		if err != nil {
			return clock, fmt.Errorf("reading the database's clock: %w", err)
		}
		o.clock, o.clockAt = clock, asked
	}
	return o.clock, nil
}

// awaitOpenWork returns when all work that is open now has ended, and names it meanwhile.
func (o *Observer) awaitOpenWork(ctx context.Context, table string) error {
	start := time.Now()
	nextNotice := start.Add(3 * time.Second)
	defer stream.Tell(ctx, func(s *stream.State) { s.HeldBy, s.HeldSince = "", time.Time{} })
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		seen, err := o.observe(ctx, time.Now())
		if err != nil || !seen.Cleared.Before(start) {
			return err
		}
		stream.Tell(ctx, func(s *stream.State) { s.Phase, s.HeldBy, s.HeldSince = stream.Waiting, describeOldest(seen), start })
		if seen.At.After(nextNotice) {
			slog.Info("waiting for open transactions to end before reading", "table", table, "oldest", describeOldest(seen))
			nextNotice = seen.At.Add(30 * time.Second)
		}
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

func describeOldest(seen offsets.Observation) string {
	if work, ok := seen.Oldest(); ok {
		return work.Description
	}
	return "any that --max-transaction allows for"
}
