package log

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// liveInterval is the least time between two writes of a stream that keeps up. Each is committed at once.
	liveInterval = 10 * time.Millisecond
	// backlogInterval is the same for one that is behind by more than backlogAge.
	backlogInterval = 100 * time.Millisecond
	backlogAge      = 2 * time.Second // MariaDB's times of commit are up to a second early
	// idleInterval is how often an idle dispatcher looks for tables that leave.
	idleInterval     = 200 * time.Millisecond
	idleIntervalOnce = 5 * time.Millisecond
	// absenceLimit is how long a change waits for its table while no table arrives.
	absenceLimit = 30 * time.Second
)

// dispatcher is the one goroutine that reads the log. It gathers each table's
// changes, and writes them for all tables together, moving the position past them.
type dispatcher struct {
	*session
	routes     map[string]route // by table id
	generation int64            // of the session, when the routes were found

	gathered []*member // that have changes to write
	bytes    int
	rows     int
	moved    bool      // past an event that has not been written
	writeAt  time.Time // zero inside a transaction, and with nothing to write
	wroteAt  time.Time

	inTransaction bool
	committedAt   time.Time      // of the latest transaction, by this machine's clock
	change        schemas.Change // for headers
	waitedUntil   time.Time      // for absent tables
}

// route is where a table's changes go.
type route struct {
	members []*member
	absent  []string // listed topics that are not attached
}

func newDispatcher(s *session) *dispatcher {
	return &dispatcher{session: s, routes: map[string]route{}}
}

func (d *dispatcher) run() error {
	idle := idleInterval
	if d.stream.config.Once {
		idle = idleIntervalOnce
	}
	wakeAt := time.Now().Add(idle)
	for {
		deadline := wakeAt
		if !d.writeAt.IsZero() && d.writeAt.Before(deadline) {
			deadline = d.writeAt
		}
		event, err := d.reader.Next(deadline)
		if err != nil {
			return err
		}
		if event.Kind == db.TimedOut {
			wakeAt = time.Now().Add(idle)
		}
		if err := d.handle(event); err != nil {
			return err
		}
		for len(d.leaving) > 0 {
			if err := d.release(<-d.leaving, nil); err != nil {
				return err
			}
		}
	}
}

func (d *dispatcher) handle(event db.LogEvent) error {
	switch event.Kind {
	case db.Committed:
		d.inTransaction, d.moved = false, true
		return d.writeIfDue()
	case db.TimedOut:
		if d.inTransaction {
			return nil
		}
		return d.writeIfDue()
	case db.Fenced:
		d.moved = true
		err := d.write(0)
		if err == nil {
			d.fences.pass(event.Fence)
		}
		return err
	case db.Described:
		return d.checkColumns(event.Table)
	default:
		return d.gather(event)
	}
}

func (d *dispatcher) isBehind(now time.Time) bool { return now.Sub(d.committedAt) > backlogAge }

// writeIfDue comes between transactions, so that a stream that keeps up commits whole ones.
func (d *dispatcher) writeIfDue() error {
	if !d.moved {
		return nil
	}
	now, interval := time.Now(), liveInterval
	if d.isBehind(now) {
		interval = backlogInterval
	}
	d.writeAt = d.wroteAt.Add(interval)
	if now.Before(d.writeAt) {
		return nil
	}
	return d.write(0)
}

func (d *dispatcher) gather(event db.LogEvent) error {
	to, err := d.awaitRoute(event.Table)
	if err != nil {
		return err
	}
	d.moved, d.writeAt = true, time.Time{}
	if !d.inTransaction {
		d.inTransaction = true
		d.committedAt = d.reader.CommitTime().Add(-time.Duration(d.clockAhead.Load()))
		d.change = schemas.Change{}
	}
	var failed []*member
	isFull := false
	for _, m := range to.members {
		if m.config.ChangeHeaders && d.change.Position == "" {
			d.change = schemas.Change{Time: d.reader.CommitTime(), Position: d.reader.CommitPlace()}
		}
		if m.changes.batch == nil {
			m.changes.batch = schemas.NewBatch(m.shape.Out)
			d.gathered = append(d.gathered, m)
		}
		bytes, rows := len(m.changes.batch.Data), m.changes.batch.Len()
		if m.changes.err = m.changes.add(d.reader, event.Kind, d.change); m.changes.err != nil {
			failed = append(failed, m)
		}
		d.bytes += len(m.changes.batch.Data) - bytes
		d.rows += m.changes.batch.Len() - rows
		// A write waits for --max-rate, and a table that stops waits for the write.
		isFull = isFull || m.config.MaxRate > 0 && d.rows >= m.config.MaxRate
	}
	for _, m := range failed { // the write drops it from the list
		if err := d.release(m, m.changes.err); err != nil {
			return err
		}
	}
	if !isFull && d.bytes+8*d.rows < schemas.BatchBytes {
		return nil
	}
	return d.write(0)
}

func (d *dispatcher) route(id string) route {
	if now := d.session.generation.Load(); now != d.generation {
		d.generation = now
		clear(d.routes)
	}
	found, known := d.routes[id]
	if known {
		return found
	}
	d.gate.RLock()
	defer d.gate.RUnlock()
	for _, topic := range d.listedByID[id] {
		if m := d.members[topic]; m != nil {
			found.members = append(found.members, m)
		} else {
			found.absent = append(found.absent, topic)
		}
	}
	d.routes[id] = found
	return found
}

// awaitRoute holds a change back while a table that it belongs to is opening, as at the
// start or for a new schema. A table that does not come is dropped from the list.
func (d *dispatcher) awaitRoute(id string) (route, error) {
	to := d.route(id)
	if len(to.absent) == 0 {
		return to, nil
	}
	if err := d.write(1); err != nil {
		return to, err
	}
	if time.Since(d.waitedUntil) > absenceLimit { // many absent tables share one wait
		d.waitedUntil = time.Now().Add(absenceLimit)
	}
	for ; len(to.absent) > 0; to = d.route(id) {
		topic := to.absent[0]
		if _, expected := d.stream.lookUp(topic); !expected || time.Now().After(d.waitedUntil) {
			d.dropAbsent(topic)
			continue
		}
		select {
		case <-d.life.Done():
			return to, context.Cause(d.life)
		case m := <-d.leaving:
			if err := d.release(m, nil); err != nil {
				return to, err
			}
		case <-d.attached:
			d.waitedUntil = time.Now().Add(absenceLimit)
		case <-time.After(20 * time.Millisecond):
		}
	}
	if time.Now().Before(d.waitedUntil) {
		d.waitedUntil = time.Time{}
	}
	return to, nil
}

func (d *dispatcher) dropAbsent(topic string) {
	d.gate.Lock()
	defer d.gate.Unlock()
	if d.members[topic] == nil {
		slog.Info("the stream goes on without this table, which will be compared with its topic when it is back", "topic", topic)
		d.unlist(topic)
	}
}

// checkColumns sends a table to open again before its first row of a new shape.
func (d *dispatcher) checkColumns(id string) error {
	members := d.route(id).members
	if len(members) == 0 {
		return nil
	}
	if err := d.awaitVisible(d.life); err != nil {
		return err
	}
	for _, m := range members {
		// Any other failure is the table's own, which its job finds by watching the catalog.
		if changed := m.checkShape(d.life); errors.Is(changed, fault.ErrReopen) {
			if err := d.release(m, changed); err != nil {
				return err
			}
		}
	}
	return nil
}

// release writes what a table has gathered, and gives it no more. A cause ends its attempt.
func (d *dispatcher) release(m *member, cause error) error {
	if err := d.write(0); err != nil {
		return err
	}
	d.gate.Lock()
	defer d.gate.Unlock()
	if d.members[m.topic()] == m {
		delete(d.members, m.topic())
		d.session.generation.Add(1)
	}
	if cause != nil {
		m.stop(cause)
	}
	m.detaching.Do(func() { close(m.detached) })
	return nil
}

// write passes all gathered changes to the sinks. The position leaves out that many of the latest changes.
func (d *dispatcher) write(heldBack int64) error {
	if !d.moved {
		return nil
	}
	for _, m := range d.gathered {
		if err := m.pace(d.life, m.changes.wholeRows()); err != nil {
			return err
		}
	}
	err := d.exclusively(func() error {
		for _, m := range d.gathered {
			if m.changes.err != nil {
				d.unlist(m.topic())
			}
			if err := m.writeChanges(); err != nil {
				d.fail(err) // before a commit can take the gate
				return err
			}
		}
		d.written = place{d.reader.Position(), d.committedAt}
		d.written.Changes -= heldBack
		return nil
	})
	now := time.Now()
	switch {
	case len(d.gathered) == 0:
		d.commits.within(idleCommitDelay)
	case d.isBehind(now) || d.inTransaction:
		d.commits.within(backlogCommitDelay)
	default:
		d.commits.within(0)
	}
	if len(d.gathered) > 0 { // or the first change after a keepalive would wait
		d.wroteAt = now
	}
	clear(d.gathered)
	d.gathered, d.bytes, d.rows = d.gathered[:0], 0, 0
	d.moved, d.writeAt = false, time.Time{}
	return err
}
