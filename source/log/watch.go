package log

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// watchInterval is how long a change of the catalog, which no log shows, can go unnoticed.
const watchInterval = time.Second

// probe is the log's end at some time.
type probe struct {
	end string
	at  time.Time
}

// freshness is how current the stream's commits are.
type freshness struct {
	current time.Time // all that was visible then is committed
	awaited probe     // the oldest that has not been reached
}

// watch looks at the catalog and the log's end, and tells each table how current it is.
func (s *session) watch() error {
	var fresh freshness
	for {
		s.gate.RLock()
		members := slices.Collect(maps.Values(s.members))
		s.gate.RUnlock()
		names := make([]string, len(members))
		for i, m := range members {
			names[i] = m.shape.Relation.Name()
		}
		slices.Sort(names)
		asked := time.Now()
		status, err := s.reader.Watch(s.life, slices.Compact(names))
		if err != nil {
			return err
		}
		next := time.Now().Add(watchInterval)
		s.clockAhead.Store(int64(status.ClockAhead))
		s.gate.RLock()
		for _, m := range members {
			m.compareCatalog(status)
		}
		s.gate.RUnlock()

		lag, err := s.measureLag(&fresh, probe{status.End, asked}, next)
		if err != nil {
			return err
		}
		state := &stream.LogState{
			Stream: s.stream.config.Name, Current: fresh.current, Lag: lag,
			HeldBytes: status.HeldBytes, RoomBytes: status.RoomBytes, Retention: status.Retention,
		}
		s.gate.RLock()
		for _, m := range members {
			m.report(state)
		}
		s.gate.RUnlock()
		if err := clock.Sleep(s.life, time.Until(next)); err != nil {
			return err
		}
	}
}

// measureLag times how long the log's end takes to be committed, up to a deadline. It asks no server.
func (s *session) measureLag(fresh *freshness, newest probe, deadline time.Time) (time.Duration, error) {
	if s.advance(fresh, newest) {
		return 0, nil
	}
	for reached := false; !reached && time.Now().Before(deadline); reached = s.advance(fresh, newest) {
		if err := clock.Sleep(s.life, time.Millisecond+time.Since(newest.at)/8); err != nil {
			return 0, err
		}
	}
	return time.Since(cmp.Or(fresh.current, fresh.awaited.at)), nil
}

// advance reports whether the commits have reached the newest probe.
func (s *session) advance(fresh *freshness, newest probe) (reached bool) {
	s.gate.RLock()
	defer s.gate.RUnlock()
	committed := s.stored
	if s.commits.hasNoTables() { // only the position waits for a commit
		committed = s.written
	}
	if fresh.awaited.end != "" && s.reader.Reached(committed.LogPosition, fresh.awaited.end) {
		fresh.current, fresh.awaited = latest(fresh.current, fresh.awaited.at), probe{}
	}
	reached = s.reader.Reached(committed.LogPosition, newest.end)
	if reached {
		fresh.current = latest(fresh.current, newest.at)
	} else if fresh.awaited.end == "" {
		fresh.awaited = newest
	}
	fresh.current = latest(fresh.current, committed.committedAt)
	return reached
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// compareCatalog and report need the gate, which they may share.
func (m *member) compareCatalog(status db.LogStatus) {
	if now := status.Tables[m.shape.Relation.Name()]; now.ID != m.id || now.Version != m.watched {
		notify(m.catalogChanged)
	}
}

func (m *member) report(log *stream.LogState) {
	if m.life.Err() != nil { // a later attempt may be reporting
		return
	}
	current := log.Current
	var owed *stream.Round
	if m.owed.Len() > 0 {
		current = clock.Earlier(current, m.owedSince)
	}
	if m.round != nil {
		current = clock.Earlier(current, m.round.Since)
		owed = &stream.Round{Cause: m.round.Cause, At: m.round.Since}
	}
	if m.base.Snapshot != nil {
		current = time.Time{}
	}
	stream.Tell(m.life, func(state *stream.State) { state.Current, state.Log, state.OwedRound = current, log, owed })
	if !current.IsZero() || m.base.Snapshot != nil {
		_ = m.output.Write(0, nil, nil) // a sign of life, which cannot fail
	}
}
