package run

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/offsets"
)

const (
	// heartbeatInterval is also how soon a member hears that another has come or gone.
	heartbeatInterval = 500 * time.Millisecond
	// leaveTimeout bounds the last requests to a cluster that may be down.
	leaveTimeout = 3 * time.Second
)

// member is this process in one consumer group, whose members share out jobs. The
// group only keeps them from taking each other's targets: fencing keeps the rows right.
//
// Invariant: a job opens its target only while the group has lately confirmed
// that the job is assigned here. Otherwise a process that was paused would take
// it from its new owner. See TestPausedMemberGoesOn in integration/cluster.
type member struct {
	group   kafka.Group
	client  *kafka.Client
	session *kafka.Member
	wake    chan struct{} // cuts the pause between heartbeats short
	stop    context.CancelFunc
	done    chan struct{}
	logged  sync.Once // the group's name

	mu            sync.Mutex
	subscriptions map[string]*subscription // by topic
	changed       chan struct{}            // closed, and made again, when what follows changes
	mustRejoin    bool                     // the group has yet to hear of a change in the subscriptions
	confirmed     time.Time                // the assignment still held then
	failure       error
}

// newMember does no I/O.
func newMember(cluster kafka.Config, group kafka.Group) *member {
	client := kafka.NewClient(cluster)
	return &member{
		group: group, client: client, session: client.NewMember(group),
		wake: make(chan struct{}, 1), subscriptions: map[string]*subscription{}, changed: make(chan struct{}),
	}
}

// start joins the group with the subscriptions so far, unless it has joined already.
func (m *member) start() {
	if m.done != nil {
		return
	}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.done = make(chan struct{})
	go func() {
		defer close(m.done)
		err := m.keepMembership(ctx)
		if ctx.Err() == nil {
			m.update(func() {
				m.failure = err
				m.assign(nil)
			})
		}
	}()
}

// close follows the end of the jobs. It commits their last offsets, even if the
// member was never started, and leaves the group.
func (m *member) close() {
	if m.done != nil {
		m.stop()
		<-m.done
	}
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	m.commitOffsets(ctx)
	if err := m.session.Leave(ctx); err != nil {
		slog.Debug("could not leave the group", "cause", err)
	}
	m.client.Close()
}

// keepMembership stays in the group, through restarts of the brokers.
func (m *member) keepMembership(ctx context.Context) error {
	if err := m.session.RemoveDead(ctx); err != nil {
		slog.Debug("could not look for dead members", "cause", err)
	}
	joined, warned := false, false
	for {
		var err error
		if claim, rejoin := m.claim(!joined); rejoin {
			err = m.join(ctx, claim)
			joined = err == nil
		} else {
			err = m.heartbeat(ctx)
		}
		pause := min(heartbeatInterval, m.group.SessionTimeout/4)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, kafka.ErrRejoin):
			joined, pause = false, pause/20
		case err == nil:
			warned = false
			m.commitOffsets(ctx)
		case !fault.IsTransient(err):
			return err
		case !warned:
			warned = true
			slog.Warn("out of touch with the group; will try again", "cause", err)
		}
		select {
		case <-ctx.Done():
		case <-m.wake:
		case <-time.After(pause):
		}
	}
}

// claim describes the subscriptions, if it is forced to or they have changed.
func (m *member) claim(force bool) (claim kafka.Claim, rejoin bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !force && !m.mustRejoin {
		return claim, false
	}
	m.mustRejoin = false
	offered, held, running := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, s := range m.subscriptions {
		if s.ended && !s.assigned {
			continue // it has moved since it ended here, and if it came back nobody would run it
		}
		offered[s.key] = true
		held[s.key] = held[s.key] || s.assigned || s.revoke != nil
		running[s.key] = running[s.key] || !s.ended
	}
	claim.Tasks = slices.Sorted(maps.Keys(offered))
	for _, key := range claim.Tasks {
		if held[key] {
			claim.Held = append(claim.Held, key)
		}
		if held[key] && !running[key] {
			claim.Ended = append(claim.Ended, key)
		}
	}
	return claim, true
}

func (m *member) join(ctx context.Context, claim kafka.Claim) error {
	assignment, err := m.session.Join(ctx, claim)
	if err != nil {
		return err
	}
	m.update(func() {
		worthLogging := m.assign(assignment.Tasks)
		if m.confirmed.IsZero() { // a lone start says nothing yet, so that a mistake in the command gets its one line
			worthLogging = len(assignment.Tasks) < len(claim.Tasks)
		}
		if worthLogging {
			slog.Info("shared out the work", "group", m.group.Name, "members", assignment.Members, "here", len(assignment.Tasks), "of", len(claim.Tasks))
		}
		m.confirmed = assignment.At
	})
	return nil
}

// assign makes those jobs this process's, and revokes the others. It reports whether that changed any.
func (m *member) assign(keys []string) (changed bool) {
	for _, s := range m.subscriptions {
		was := s.assigned
		s.assigned = slices.Contains(keys, s.key)
		changed = changed || was != s.assigned
		switch {
		case s.assigned:
			s.inherited = s.inherited || !was && s.ranElsewhere
		case s.revoke != nil:
			s.revoke()
		case was:
			m.mustRejoin = true
		}
		s.ranElsewhere = s.ranElsewhere || !s.assigned
	}
	return changed
}

func (m *member) heartbeat(ctx context.Context) error {
	sent := time.Now()
	err := m.session.Heartbeat(ctx)
	if err == nil {
		m.update(func() { m.confirmed = sent })
	}
	return err
}

// commitOffsets copies what the targets hold to where Kafka's tools look. Nothing reads it back.
func (m *member) commitOffsets(ctx context.Context) {
	if !m.group.Consumes {
		return
	}
	moved, next := map[*subscription]*offsets.Topic{}, map[string][]int64{}
	m.mu.Lock()
	for topic, s := range m.subscriptions {
		held, told := s.job.Position(), s.committed
		if held != nil && (s.assigned || m.done == nil) && (told == nil || told.ID != held.ID || !slices.Equal(told.Next, held.Next)) {
			moved[s], next[topic] = held, held.Next
		}
	}
	m.mu.Unlock()
	if len(next) == 0 {
		return
	}
	if err := m.session.Commit(ctx, next); err != nil {
		slog.Debug("could not commit the group's offsets", "cause", err)
		return
	}
	slog.Debug("stored the group's offsets", "group", m.group.Name, "topics", len(next))
	for s, held := range moved {
		s.committed = held
	}
}

// update changes the state, and wakes those that wait for it.
func (m *member) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
	if m.mustRejoin {
		select {
		case m.wake <- struct{}{}:
		default:
		}
	}
}

// await returns when ready, which is called under the lock, reports true.
func (m *member) await(ctx context.Context, ready func() bool) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		failure, changed := m.failure, m.changed
		done := failure != nil || ready()
		m.mu.Unlock()
		if done {
			return failure
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
	return context.Cause(ctx)
}

// confirm returns when the assignment is known to have held at that time, or later.
func (m *member) confirm(ctx context.Context, since time.Time) error {
	return m.await(ctx, func() bool { return !m.confirmed.Before(since) })
}
