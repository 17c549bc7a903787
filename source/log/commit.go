package log

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/offsets"
)

// How long a write may wait for its commit.
const (
	backlogCommitDelay  = 250 * time.Millisecond
	snapshotCommitDelay = time.Second
	// idleCommitDelay is for a position that has moved past nothing of the stream's. The server keeps its log until then.
	idleCommitDelay = 3 * time.Second
)

// commitSchedule says when the next commit is due, and which tables it has news of.
type commitSchedule struct {
	sooner chan struct{}

	mu      sync.Mutex
	due     time.Time // zero if none is
	changed map[*member]struct{}
}

func newCommitSchedule() commitSchedule {
	return commitSchedule{sooner: make(chan struct{}, 1), changed: map[*member]struct{}{}}
}

// note says that a table has new rows or a new position. The caller has the gate, shared or whole.
func (c *commitSchedule) note(m *member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed[m] = struct{}{}
}

// within asks for a commit after that delay at the latest.
func (c *commitSchedule) within(delay time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if due := time.Now().Add(delay); c.due.IsZero() || due.Before(c.due) {
		c.due = due
		notify(c.sooner)
	}
}

// wait is how long the next commit may still wait. Without any, the transaction still gets a turn to look at its brokers.
func (c *commitSchedule) wait() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.due.IsZero() {
		return idleCommitDelay
	}
	return time.Until(c.due)
}

func (c *commitSchedule) hasNoTables() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.changed) == 0
}

func (c *commitSchedule) take() map[*member]struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.changed
	c.due, c.changed = time.Time{}, map[*member]struct{}{}
	return changed
}

func (s *session) commitWhenDue() error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		timer.Reset(s.commits.wait())
		select {
		case <-s.life.Done():
			return context.Cause(s.life)
		case <-s.commits.sooner:
		case <-timer.C:
			if err := s.commit(); err != nil {
				return err
			}
		}
	}
}

// commit stores all rows that were written, with the position that covers them. A failure ends the session.
func (s *session) commit() error {
	return s.exclusively(func() error {
		err := s.commitLocked()
		if err != nil {
			s.fail(err)
		}
		return err
	})
}

func (s *session) commitLocked() error {
	// After a restart, nothing could tell which transactions before the position a read must still wait for.
	if err := s.awaitVisible(s.life); err != nil {
		return err
	}
	position := offsets.Stream{Log: s.written.LogPosition, Server: s.server}
	if s.listChanged {
		position.Tables = maps.Clone(s.listed)
	}
	changed := s.commits.take()
	tables := make(map[string]offsets.Position, len(changed))
	for m := range changed {
		tables[m.topic()] = m.position()
	}
	crash.Point("log-before-commit")
	if err := s.transaction.Commit(s.life, position, tables); err != nil {
		return err
	}
	crash.Point("log-after-commit")
	s.stored, s.listChanged, s.server = s.written, false, nil
	s.reader.Acknowledge(s.stored.LogPosition)
	for m := range changed {
		if err := m.output.Commit(); err != nil {
			return err
		}
	}
	return nil
}
