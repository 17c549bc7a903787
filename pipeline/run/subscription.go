package run

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
)

// A job takes its target back from a process outside the group, such as a run
// with --once. So many losses in so short a time mean one that does the same.
const (
	mostFencings  = 3
	fencingWindow = 2 * time.Minute
)

// subscription is a job that a member offers to run. The group assigns it to one of those that do.
type subscription struct {
	member    *member
	job       *pipeline.Job
	key       string         // jobs with one key are assigned together
	committed *offsets.Topic // as the group's offsets
	fencings  []time.Time

	// Under the member's lock:
	assigned, ended bool
	ranElsewhere    bool               // it has been assigned to another member
	inherited       bool               // and then to this one
	revoke          context.CancelFunc // set while the job runs
}

// subscribe offers to run a job, which all members know by the same key.
func (m *member) subscribe(topic, key string, job *pipeline.Job) (s *subscription, err error) {
	m.update(func() {
		if m.subscriptions[topic] != nil {
			err = fault.Usagef("topic %s is twice in group %s; give each target a --group of its own, or none", topic, m.group.Name)
			return
		}
		s = &subscription{member: m, job: job, key: key}
		m.subscriptions[topic] = s
		m.mustRejoin = true
	})
	return s, err
}

// run is Job.Run while the job is assigned here, and waits while it is assigned
// elsewhere. A job that has failed or finished stays here until run is called again.
func (s *subscription) run(ctx context.Context) error {
	m := s.member
	m.update(func() {
		m.mustRejoin = m.mustRejoin || s.ended
		s.ended = false
	})
	for {
		assignment, revoke := context.WithCancel(ctx)
		if err := s.awaitAssignment(ctx, revoke); err != nil {
			revoke()
			if ctx.Err() != nil {
				return s.job.StopError()
			}
			s.job.Fail(err)
			return err
		}
		ended, err := s.runAssigned(assignment)
		revoke()
		m.update(func() {
			s.revoke, s.ended = nil, ended
			m.mustRejoin = m.mustRejoin || ended || !s.assigned
		})
		if ended || ctx.Err() != nil && !errors.Is(err, fault.ErrFenced) {
			return err
		}
		if ctx.Err() == nil {
			slog.Info("handed over to another member", "job", s.job.Name)
		}
	}
}

// awaitAssignment returns when the job is assigned here. The member calls revoke when it no longer is.
func (s *subscription) awaitAssignment(ctx context.Context, revoke context.CancelFunc) error {
	return s.member.await(ctx, func() bool {
		if !s.assigned {
			s.job.RunElsewhere()
			return false
		}
		s.revoke = revoke
		if s.inherited { // a server that another member has been using is not mistyped
			s.job.AssumeReachable()
		}
		return true
	})
}

// runAssigned runs the job until it ends by itself, or the assignment is revoked.
func (s *subscription) runAssigned(assignment context.Context) (ended bool, err error) {
	m := s.member
	announce := sync.OnceFunc(func() { slog.Debug("runs here", "job", s.job.Name) })
	s.job.BeforeOpen = func(ctx context.Context) error {
		m.logged.Do(func() { slog.Info("joined consumer group", "group", m.group.Name) })
		announce()
		return m.confirm(ctx, time.Now().Add(-m.group.SessionTimeout/2))
	}
	for {
		err = s.job.Run(assignment)
		if err != nil { // after a pause, an error may only mean that the job has a new owner
			if unconfirmed := m.confirm(assignment, time.Now()); unconfirmed != nil {
				return false, err
			}
		}
		if assignment.Err() != nil {
			return false, err
		}
		if !errors.Is(err, fault.ErrFenced) {
			return true, err
		}
		s.fencings = slices.DeleteFunc(s.fencings, func(at time.Time) bool { return time.Since(at) > fencingWindow })
		s.fencings = append(s.fencings, time.Now())
		if len(s.fencings) >= mostFencings {
			err = errors.Join(err, errors.New("it does so again and again, from outside group "+m.group.Name+"; stop it, or give both one --group"))
			s.job.Fail(err)
			return true, err
		}
		slog.Warn("the group has given this job to this process, which will take it back", "job", s.job.Name, "cause", err)
		if clock.Sleep(assignment, m.group.SessionTimeout/2) != nil {
			return false, err // being fenced is no failure once the assignment is revoked
		}
	}
}
