package log

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

var errSessionClosed = fmt.Errorf("the log stream was closed: %w", fault.ErrReopen)

// session is one connection to the log, with one Kafka producer. After any failure
// of either, every table's job makes a new attempt, and the first starts a new session.
type session struct {
	stream      *Stream
	transaction stream.Transaction
	reader      db.LogReader
	gap         string // why the session could not go on from the stored position
	users       int    // under Stream.opening

	life    context.Context // ends with the first failure as its cause
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	closing sync.Once

	// gate is shared by the writes of snapshots, and taken whole by all other writes and by a commit.
	gate        sync.RWMutex
	members     map[string]*member // by topic
	listed      map[string]string  // as offsets.Stream.Tables
	listedByID  map[string][]string
	listChanged bool
	server      *offsets.Server // until the first commit has stored it
	written     place           // covers exactly the rows that were written
	stored      place

	// generation moves whenever members or listed do.
	generation atomic.Int64
	attached   chan struct{}
	leaving    chan *member
	clockAhead atomic.Int64 // a time.Duration

	commits commitSchedule
	fences  fenceQueue
}

// place is a position, with the time by this machine's clock of the last transaction before it.
type place struct {
	offsets.LogPosition
	committedAt time.Time
}

func startSession(ctx context.Context, owner *Stream) (_ *session, err error) {
	s := &session{
		stream: owner, transaction: owner.config.NewTransaction(),
		members: map[string]*member{}, listed: map[string]string{}, listedByID: map[string][]string{},
		attached: make(chan struct{}, 1), leaving: make(chan *member, 64),
		commits: newCommitSchedule(), fences: newFenceQueue(),
	}
	s.life, s.fail = context.WithCancelCause(context.Background())
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if s.server, err = owner.config.Server.Stored(ctx); err != nil {
		return nil, err
	}
	from, err := s.transaction.Open(ctx)
	if err != nil {
		return nil, err
	}
	if s.reader, s.gap, err = owner.config.Log.Open(ctx, from.Log); err != nil {
		return nil, err
	}
	s.stored.LogPosition, s.written.LogPosition = from.Log, s.reader.Position()
	if err := s.restoreList(ctx, from.Tables); err != nil {
		return nil, err
	}
	if follower, ok := owner.config.Log.(db.LogFollower); ok {
		follower.Follow(slices.Collect(maps.Keys(s.listedByID)))
	}
	if err := s.commit(); err != nil {
		return nil, err
	}
	for _, work := range []func() error{newDispatcher(s).run, s.commitWhenDue, s.emitFences, s.watch} {
		s.workers.Go(func() { s.fail(work()) })
	}
	return s, nil
}

// restoreList keeps the tables that this process follows, and none after a gap.
func (s *session) restoreList(ctx context.Context, stored map[string]string) error {
	if s.gap != "" {
		slog.Warn("the stream has lost its place in the log, so each table will be compared with its topic, and the differences published",
			"stream", s.stream.config.Name, "cause", s.gap)
	}
	dropped, kept := map[string]bool{}, map[string]bool{}
	for topic, id := range stored {
		known, _ := s.stream.lookUp(topic)
		if !known {
			dropped[id] = true
			continue
		}
		kept[id] = true
		if s.gap == "" {
			s.list(topic, id)
		}
	}
	s.listChanged = len(s.listed) != len(stored)
	maps.DeleteFunc(dropped, func(id string, _ bool) bool { return kept[id] })
	if len(dropped) == 0 {
		return nil
	}
	slog.Warn("tables that are no longer named leave the stream, and are compared with their topics if they come back; "+
		"if another command publishes them, give each command a --stream of its own", "stream", s.stream.config.Name, "tables", len(dropped))
	return s.stream.config.Log.Exclude(ctx, slices.Sorted(maps.Keys(dropped)))
}

// close drops what was not committed.
func (s *session) close() {
	s.closing.Do(func() {
		s.fail(errSessionClosed)
		var readErr error
		if s.reader != nil {
			readErr = s.reader.Close()
		}
		s.workers.Wait()
		s.gate.Lock()
		defer s.gate.Unlock()
		if err := errors.Join(readErr, s.transaction.Close()); err != nil {
			slog.Debug("closing", "stream", s.stream.config.Name, "cause", err)
		}
	})
}

// failureFor is the session's failure, as one table's job should see it.
func (s *session) failureFor(topic string) error {
	err := context.Cause(s.life)
	switch culprit, ok := errors.AsType[*stream.TopicError](err); {
	case !ok:
		return err
	case culprit.Topic == topic:
		return culprit.Err
	default:
		return fmt.Errorf("the stream goes back to its last commit, after a failure of topic %s: %w", culprit.Topic, fault.ErrReopen)
	}
}

// list and unlist need the gate.
func (s *session) list(topic, id string) {
	s.listed[topic], s.listedByID[id] = id, append(s.listedByID[id], topic)
	s.listChanged = true
	s.generation.Add(1)
}

func (s *session) unlist(topic string) {
	id, isListed := s.listed[topic]
	if !isListed {
		return
	}
	delete(s.listed, topic)
	s.listedByID[id] = slices.DeleteFunc(s.listedByID[id], func(other string) bool { return other == topic })
	s.listChanged = true
	s.generation.Add(1)
}

// resume attaches a table that has missed no change, and reports whether it is one.
func (s *session) resume(m *member, wasOurs bool) bool {
	s.gate.Lock()
	defer s.gate.Unlock()
	if !wasOurs || s.listed[m.topic()] != m.id {
		s.unlist(m.topic())
		notify(s.attached) // the dispatcher may be waiting for it
		return false
	}
	s.attach(m)
	return true
}

// attach needs the gate.
func (s *session) attach(m *member) {
	s.members[m.topic()] = m
	s.generation.Add(1)
	notify(s.attached)
}

// detach returns when a table gets no more rows, and those that it has are committed.
func (s *session) detach(m *member) error {
	select {
	case s.leaving <- m:
	case <-s.life.Done():
	}
	select {
	case <-m.detached:
	case <-s.life.Done():
	}
	return s.commit()
}

// exclusively runs a step under the gate, unless the session has failed.
func (s *session) exclusively(step func() error) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	if s.life.Err() != nil {
		return context.Cause(s.life)
	}
	return step()
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
