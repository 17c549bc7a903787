package log

import (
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

// watch looks at the catalog and the log's end, and tells each table how current it is.
func (s *session) watch() error {
	var awaited probe
	var current time.Time // all that was visible then is committed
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
		s.clockAhead.Store(int64(status.ClockAhead))

		s.gate.RLock()
		committed := s.stored
		if s.commits.hasNoTables() { // only the position waits for a commit
			committed = s.written
		}
		if awaited.end != "" && s.reader.Reached(committed.LogPosition, awaited.end) {
			current, awaited = latest(current, awaited.at), probe{}
		}
		if s.reader.Reached(committed.LogPosition, status.End) {
			current = asked
		} else if awaited.end == "" {
			awaited = probe{status.End, asked}
		}
		current = latest(current, committed.committedAt)
		state := &stream.LogState{Stream: s.stream.config.Name, HeldBytes: status.HeldBytes, RoomBytes: status.RoomBytes, Retention: status.Retention}
		for _, m := range members {
			m.observe(status, current, state)
		}
		s.gate.RUnlock()

		if err := clock.Sleep(s.life, watchInterval); err != nil {
			return err
		}
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// observe needs the gate, which it may share.
func (m *member) observe(status db.LogStatus, current time.Time, log *stream.LogState) {
	if now := status.Tables[m.shape.Relation.Name()]; now.ID != m.id || now.Version != m.watched {
		notify(m.catalogChanged)
	}
	if m.owed.Len() > 0 {
		current = clock.Earlier(current, m.owedSince)
	}
	if m.round != nil {
		current = clock.Earlier(current, m.round.Since)
	}
	if m.base.Snapshot != nil {
		current = time.Time{}
	}
	stream.Tell(m.life, func(state *stream.State) { state.Current, state.Log = current, log })
	if !current.IsZero() || m.base.Snapshot != nil {
		_ = m.output.Write(0, nil, nil) // a sign of life, which cannot fail
	}
}
