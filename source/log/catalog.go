package log

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// include has the log record the table, and makes sure that it is still the one that was opened.
func (m *member) include() (db.LogTable, error) {
	var before stream.Phase
	logged, err := m.log().Include(m.life, m.shape.Relation, m.keyColumns(), func(description string) {
		stream.Tell(m.life, func(state *stream.State) {
			if state.HeldBy == "" {
				state.HeldSince = time.Now()
			}
			if state.Phase != stream.Waiting {
				before = state.Phase
			}
			state.Phase, state.HeldBy = stream.Waiting, description
		})
	})
	stream.Tell(m.life, func(state *stream.State) {
		state.HeldBy, state.HeldSince = "", time.Time{}
		if state.Phase == stream.Waiting {
			state.Phase = cmp.Or(before, stream.Starting)
		}
	})
	switch {
	case err != nil:
		return logged, err
	case logged.ID != m.id:
		return logged, fmt.Errorf("another table has taken the name %s: %w", m.shape.Out.Name, fault.ErrReopen)
	case logged.Unserved != "":
		return logged, fmt.Errorf("the log can no longer serve table %s, because %s: %w", m.shape.Out.Name, logged.Unserved, fault.ErrReopen)
	}
	// Only now, so that any change of the columns that this misses gives a later version.
	return logged, m.checkShape(m.life)
}

// versionOf also changes with the flags that shape the rows.
func (m *member) versionOf(logged db.LogTable) string {
	return strconv.FormatUint(xxh3.HashString(logged.Version+m.shape.Out.Avro()+m.config.SoftDeleteColumn), 36)
}

// followCatalog acts on what the session's watch has seen.
func (m *member) followCatalog() error {
	for {
		select {
		case <-m.life.Done():
			return context.Cause(m.life)
		case <-m.catalogChanged:
		}
		// The changes from before it come first, since the table may be gone.
		if err := m.session.fence(m.life); err != nil {
			return err
		}
		if err := m.checkCatalog(); err != nil {
			return err
		}
	}
}

// checkCatalog owes a round if rows may have changed with nothing in the log.
func (m *member) checkCatalog() error {
	logged, err := m.include()
	if err != nil {
		return err
	}
	version := m.versionOf(logged)
	keptRows, err := m.keptRows(logged)
	if err != nil {
		return err
	}
	return m.session.exclusively(func() error {
		m.watched = logged.Version
		if version == m.version {
			return nil
		}
		m.version = version
		if !keptRows {
			m.oweRound(offsets.OwedRound{Cause: "the table's definition or storage changed"})
		}
		m.session.commits.note(m)
		m.session.commits.within(backlogCommitDelay)
		return nil
	})
}

// keptRows reports whether the table has at most gained empty partitions since its version was noted.
func (m *member) keptRows(logged db.LogTable) (bool, error) {
	if m.versionOf(logged) == m.version {
		return true, nil
	}
	partitioner, ok := m.log().(db.LogPartitioner)
	if !ok {
		return false, nil
	}
	earlier, err := partitioner.VersionsBeforeEmptyPartitions(m.life, m.id)
	return slices.ContainsFunc(earlier, func(version string) bool { return m.versionOf(db.LogTable{Version: version}) == m.version }), err
}
