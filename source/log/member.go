package log

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// These bound a position, which is one record. With more owed, it asks for a round, which only a restart needs to make.
const (
	mostStoredKeys     = 5_000
	mostStoredKeyBytes = 256 << 10
)

// member is a table that is running in a session.
type member struct {
	*Source
	id     string
	output stream.Output

	life      context.Context // ends with the attempt, or with the session
	stop      context.CancelCauseFunc
	detached  chan struct{} // closed once the dispatcher has let go of it
	detaching sync.Once

	keysOwed, roundOwed, catalogChanged chan struct{}
	rereading                           sync.Mutex
	rereads                             *lookup // under rereading
	changes                             changes
	snapshotRows                        atomic.Int64

	// Under the session's gate:
	base      offsets.Table // the parts of the position that are not below
	version   string        // as offsets.LogTable.Version
	watched   string        // the database's own version, when the catalog was last checked
	chunks    *snapshot.Queue
	owed      offsets.Owed
	owedSince time.Time
	round     *offsets.OwedRound
	causes    int64 // counts the events that have called for a round
	// changed has the keys that the log has changed since the snapshot or the round began. It is nil outside those.
	changed *keySet
	// published has the topic's keys under --where, so that a row that never met it gets no tombstone.
	published *keySet
}

func newMember(ctx context.Context, source *Source, out stream.Output) *member {
	m := &member{
		Source: source, id: source.logged.ID, watched: source.logged.Version, output: out, detached: make(chan struct{}),
		keysOwed: make(chan struct{}, 1), roundOwed: make(chan struct{}, 1), catalogChanged: make(chan struct{}, 1),
		changes: newChanges(&source.config, source.shape),
	}
	m.life, m.stop = context.WithCancelCause(ctx)
	return m
}

func (m *member) topic() string { return m.config.Topic }

func (m *member) filter() string { return snapshot.And(m.config.Where, m.shape.Children.Filter) }

func (m *member) chunking() snapshot.Chunking {
	return snapshot.Chunking{
		Database: m.config.Database, Relation: m.shape.Relation, Filter: m.filter(), Selective: m.config.Where != "",
		Estimate: m.estimate, Workers: m.workers(), MaxRate: m.config.MaxRate,
	}
}

func (m *member) newKeySet() *keySet { return newKeySet(&m.table.stream.keysInMemory) }

// run joins the stream, and then makes the reads that the table is owed.
func (m *member) run(from *offsets.Table) error {
	defer context.AfterFunc(m.session.life, func() { m.stop(context.Cause(m.session.life)) })()
	if err := m.join(from); err != nil {
		return err
	}
	errFinished := errors.New("finished")
	var workers sync.WaitGroup
	workers.Go(func() { m.stop(m.rereadWhenOwed()) })
	workers.Go(func() { m.stop(m.followCatalog()) })
	if err := m.maintain(); err != nil {
		m.stop(err)
	}
	m.stop(errFinished)
	workers.Wait()
	if err := context.Cause(m.life); !errors.Is(err, errFinished) {
		return err
	}
	return nil
}

// explain finds the change of schema behind a read that has failed.
func (m *member) explain(ctx context.Context, err error) error {
	_, isBadValue := errors.AsType[*schemas.ValueError](err)
	if isBadValue || fault.IsTransient(err) || errors.Is(err, fault.ErrReopen) {
		return err
	}
	if changed := m.checkShape(ctx); errors.Is(changed, fault.ErrReopen) || fault.IsTransient(changed) {
		return changed
	}
	return err
}

func (m *member) checkShape(ctx context.Context) error {
	current, err := snapshot.Describe(ctx, m.config.Selection)
	if err != nil {
		return err
	}
	return m.shape.CheckSame(current)
}

func (m *member) close() {
	m.stop(nil)
	m.session.gate.Lock()
	defer m.session.gate.Unlock()
	stream.Tell(m.life, func(state *stream.State) { state.Log = nil })
	m.changed.close()
	m.published.close()
}

// position needs the gate.
func (m *member) position() offsets.Position {
	table := m.base
	table.Log = &offsets.LogTable{Stream: m.table.stream.config.Name, Version: m.version, Round: m.round}
	var fits bool
	if table.Log.Owed, fits = storedKeys(&m.owed); !fits && m.round == nil {
		table.Log.Round = &offsets.OwedRound{Cause: causeManyOwed, Since: m.owedSince.UTC()}
	}
	if table.Snapshot != nil {
		progress := *table.Snapshot
		progress.Rows = m.snapshotRows.Load()
		if m.chunks != nil {
			progress.Chunks = m.chunks.Remaining()
		}
		table.Snapshot = &progress
	}
	return offsets.Position{Table: &table}
}

// storedKeys gives all the owed keys, or none if a position has no room for them.
func storedKeys(owed *offsets.Owed) (_ []offsets.OwedKey, fit bool) {
	if owed.Len() > mostStoredKeys {
		return nil, false
	}
	stored, bytes := owed.Stored(), 0
	for _, key := range stored {
		bytes += len(key.Key)
	}
	if bytes > mostStoredKeyBytes {
		return nil, false
	}
	return stored, true
}

// oweRound needs the gate. A round that is under way does not count for it.
func (m *member) oweRound(round offsets.OwedRound) {
	m.addCause(round)
	m.session.commits.note(m)
	notify(m.roundOwed)
}

// addCause is all of oweRound that a table needs before it is attached.
func (m *member) addCause(round offsets.OwedRound) {
	round.Since = time.Now().UTC()
	if m.round != nil {
		round.Since, round.Unguarded = m.round.Since, round.Unguarded || m.round.Unguarded
	}
	m.round = &round
	m.causes++
}

// write needs the gate, which a snapshot's rows share.
func (m *member) write(lane int, b *schemas.Batch) error {
	m.session.commits.note(m)
	if b.Len() == 0 {
		return nil
	}
	if progress := m.base.Snapshot; progress != nil && !b.Fresh && len(progress.Since) == 0 {
		progress.Since = m.output.History().Bookmark()
	}
	var err error
	if m.published != nil {
		err = newKeyCoder(m.shape.Out).putAll(m.published, b, true)
	}
	if err == nil {
		err = m.output.Write(lane, b, nil)
	}
	return m.blame(err)
}

// blame ends the session, since part of a write may have gone. Only this table stops, unless the cause is shared.
func (m *member) blame(err error) error {
	if err == nil {
		return nil
	}
	_, isBlamed := errors.AsType[*stream.TopicError](err)
	if !isBlamed && !fault.IsTransient(err) && !errors.Is(err, fault.ErrFenced) {
		err = &stream.TopicError{Topic: m.topic(), Err: err}
	}
	m.session.fail(err)
	return err
}

// markRead gives the rows of a read their headers. It needs the gate.
func (m *member) markRead(b *schemas.Batch) {
	if !m.config.ChangeHeaders {
		return
	}
	change := schemas.Change{Time: time.Now(), Position: m.session.written.After}
	for i := range b.Len() {
		change.Operation = schemas.Read
		if b.IsDeleted(i) {
			change.Operation = schemas.Delete
		}
		b.Changes = append(b.Changes, change)
	}
}

func (m *member) pace(ctx context.Context, rows int) error {
	if m.config.Pace == nil {
		return nil
	}
	return m.config.Pace(ctx, rows)
}

func (m *member) log() db.Log { return m.table.stream.config.Log }
