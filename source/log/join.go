package log

import (
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// join attaches the table to the stream, owing a snapshot or a round for all that the stream will not bring.
func (m *member) join(from *offsets.Table) error {
	if err := m.restore(from); err != nil {
		return err
	}
	s := m.session
	wasOurs := from != nil && from.Log != nil && from.Log.Stream == m.table.stream.config.Name
	resumed := s.resume(m, wasOurs)
	if !resumed {
		logged, err := m.include()
		if err != nil {
			return err
		}
		// Changes before the fence are left to the snapshot or the round. Some may be in the topic already, or logged in part.
		if err := s.fence(m.life); err != nil {
			return err
		}
		s.gate.Lock()
		m.version, m.watched = m.versionOf(logged), logged.Version
		if from != nil {
			m.oweRound(offsets.OwedRound{Cause: m.whyJoining(from, wasOurs)})
		}
		s.list(m.topic(), m.id)
		s.attach(m)
		s.commits.note(m)
		s.gate.Unlock()
	}
	err := s.exclusively(func() error {
		s.commits.note(m)
		return nil
	})
	if err != nil {
		return err
	}
	s.commits.within(backlogCommitDelay)
	if err := s.awaitVisible(m.life); err != nil {
		return err
	}
	if resumed && m.version != m.versionOf(m.logged) {
		if err := m.checkCatalog(); err != nil {
			return err
		}
	}
	return m.recallKeys()
}

func (m *member) whyJoining(from *offsets.Table, wasOurs bool) string {
	switch {
	case from.Log == nil:
		return "the topic has moved to the log"
	case !wasOurs:
		return "the topic has moved from stream " + from.Log.Stream
	case m.session.gap != "":
		return m.session.gap
	default:
		return "the table was away from the stream, or was replaced"
	}
}

// restore takes up a stored position, or makes the first. A poller's unfinished snapshot is left to the round.
func (m *member) restore(from *offsets.Table) error {
	key := m.shape.Relation.Table.Select(m.shape.Relation.Table.Key).Names()
	m.base = offsets.Table{Job: m.job(), Deletes: !m.config.NoDeletes, Reconciled: &offsets.Round{Ended: time.Now().UTC()}}
	switch {
	case from == nil:
		m.base.Snapshot = &offsets.Snapshot{Key: key, Chunks: []offsets.Chunk{{}}}
	case from.Log != nil:
		m.version, m.round = from.Log.Version, from.Log.Round
		m.owed.Restore(from.Log.Owed)
		m.owedSince = time.Now()
		if from.Reconciled != nil {
			m.base.Reconciled = from.Reconciled
		}
		if from.Snapshot != nil && slices.Equal(from.Snapshot.Key, key) {
			m.base.Snapshot = new(*from.Snapshot)
			m.snapshotRows.Store(from.Snapshot.Rows)
		} else if from.Snapshot != nil {
			m.addCause(offsets.OwedRound{Cause: "the table's key changed during its snapshot"})
		}
		if m.base.Deletes && !from.Deletes { // now, since the first commit may come as soon as the table is attached
			m.addCause(offsets.OwedRound{Cause: "deletes were turned on"})
		}
	}
	if m.base.Snapshot != nil {
		if err := m.beginTracking(); err != nil {
			return err
		}
	}
	m.shape.NoteChildren(m.config.Database, &m.base)
	return m.table.stream.config.Server.Note(m.life, &m.base)
}

// beginTracking starts the set of changed keys. Those that are owed get their rows by rereading.
func (m *member) beginTracking() error {
	m.changed = m.newKeySet()
	for key := range m.owed.Keys() {
		if err := m.changed.put(hashOf(key), true); err != nil {
			return err
		}
	}
	return nil
}

// recallKeys rebuilds from the topic the sets that no position has room for.
func (m *member) recallKeys() error {
	history, keys := m.output.History(), newKeyCoder(m.shape.Out)
	var since offsets.Bookmark
	m.session.gate.RLock()
	if m.base.Snapshot != nil {
		since = m.base.Snapshot.Since
	}
	m.session.gate.RUnlock()
	if len(since) > 0 {
		err := history.Recall(m.life, since, func(b *schemas.Batch) error {
			if b.Fresh { // from the snapshot itself
				return nil
			}
			return keys.putAll(m.changed, b, false)
		})
		if err != nil {
			return err
		}
	}
	if m.config.Where == "" || m.config.AllowRetention {
		return nil
	}
	// Only reads publish such a table's rows, and none has begun.
	published := m.newKeySet()
	m.session.gate.Lock()
	m.published = published
	m.session.gate.Unlock()
	return history.Recall(m.life, nil, func(b *schemas.Batch) error { return keys.putAll(published, b, true) })
}
