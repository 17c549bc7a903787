package mysql

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/offsets"
)

// stepsPerChange is how far each row or statement of a transaction, of whatever table, moves
// offsets.LogPosition.Changes. The first step covers nothing, and is taken by the events that say what
// else the change may have changed. So the count does not depend on the catalog or the followed tables,
// and a restart among those events gives them all again.
const stepsPerChange = 2

// logReader implements db.LogReader.
type logReader struct {
	log           *changeLog
	conn          *logConn
	ask           rowSource // on conn
	settings      logSettings
	serverID      uint32
	ordersCommits bool // as it logged them
	padsChar      bool // a SELECT gives CHAR with its final spaces
	opened        logPresent
	from          offsets.LogPosition // that Open was given
	life          context.Context
	stop          context.CancelFunc
	closing       sync.Once
	dump          *dump
	wake          chan struct{}
	// definitions counts the statements that may have changed the catalog.
	definitions atomic.Int64

	// reading is held by Next, which alone changes the rest of this group.
	reading  sync.Mutex
	events   *binlog.Reader
	byGTID   bool // the server may still be skipping transactions
	moved    bool // past something that no Committed event has covered
	ready    []readyEvent
	given    int
	seen     int64 // changes of this transaction
	covered  int64 // those of them that the starting position covers
	changes  int64
	noticed  map[db.LogEvent]bool // in this transaction
	table    *loggedTable         // of the current rows
	deleted  bool                 // the current row
	tables   loggedTables
	programs []program // nil until they are needed

	mu       sync.Mutex
	position logPosition
	begun    begun
	fences   []fence

	visible visibility
	watched watched
}

// readyEvent waits to be given, and then moves the position's count up to changes.
type readyEvent struct {
	db.LogEvent
	changes int64
}

func newLogReader(l *changeLog, conn *logConn) *logReader {
	r := &logReader{log: l, conn: conn, ask: conn.rows, wake: make(chan struct{}, 1), noticed: map[db.LogEvent]bool{}}
	r.life, r.stop = context.WithCancel(context.Background())
	r.tables = newLoggedTables()
	return r
}

// Next implements db.LogReader.
func (r *logReader) Next(deadline time.Time) (db.LogEvent, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if err := r.life.Err(); err != nil {
		return db.LogEvent{}, binlog.ErrClosed
	}
	if r.given == len(r.ready) {
		r.ready, r.given = r.ready[:0], 0
	}
	for len(r.ready) == 0 {
		if err := r.advance(deadline); err != nil {
			return db.LogEvent{}, err
		}
	}
	next := &r.ready[r.given]
	r.given++
	r.changes = max(r.changes, next.changes)
	return next.LogEvent, nil
}

func (r *logReader) give(event db.LogEvent, changes int64) {
	r.ready = append(r.ready, readyEvent{event, changes})
}

func (r *logReader) advance(deadline time.Time) error {
	if r.events.Rows.More() {
		return r.takeRow()
	}
	if !r.events.InTransaction {
		if r.moved {
			r.moved = false
			r.give(db.LogEvent{Kind: db.Committed}, 0)
			return nil
		}
		if number, isDue := r.takeFence(); isDue {
			r.give(db.LogEvent{Kind: db.Fenced, Fence: number}, 0)
			return nil
		}
	}
	step, err := r.events.Next(deadline, r.wake)
	if err != nil {
		err = r.log.explainLog(r.life, err)
		if errorNumber(err) == errReadingLog || errors.Is(err, binlog.ErrBrokenOff) {
			r.log.noteUnreadable(r.from)
		}
		return err
	}
	if step == binlog.Waited && !deadline.IsZero() && !time.Now().Before(deadline) {
		r.give(db.LogEvent{Kind: db.TimedOut}, 0)
	}
	return r.handle(step)
}

func (r *logReader) handle(step binlog.Step) error {
	switch step {
	case binlog.Began:
		r.begin()
	case binlog.Ended:
		r.seen, r.covered, r.changes = 0, 0, 0
		clear(r.noticed)
		return r.move(true)
	case binlog.Moved:
		return r.move(false)
	case binlog.Changed:
		return r.beginRows()
	case binlog.Ran:
		return r.takeStatement()
	case binlog.Lost: // never covered, since the last reader may have known more
		r.alterAll()
	default:
	}
	return nil
}

// notice tells, once in a transaction, what the current change may have done to a table.
func (r *logReader) notice(kind db.LogEventKind, id string) {
	if event := (db.LogEvent{Kind: kind, Table: id}); !r.noticed[event] {
		r.noticed[event] = true
		r.give(event, r.seen*stepsPerChange+1)
	}
}

func (r *logReader) alterAll() {
	for _, id := range r.log.followedIDs() {
		r.notice(db.Altered, id)
	}
}

func (r *logReader) begin() {
	t := &r.events.Transaction
	r.mu.Lock()
	defer r.mu.Unlock()
	r.begun.count++
	r.begun.gtid, r.begun.within, r.begun.session = t.GTID, t.Within, 0
}

// move takes the position to the end of a transaction, or past events that belong to none.
func (r *logReader) move(isTransaction bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	t, at, place := &r.events.Transaction, &r.position, r.events.Place
	switch {
	case !isTransaction, t.GTID.IsZero() && (r.byGTID || r.log.mariaDB): // only an incident lacks a GTID there
	case t.GTID.IsZero():
		at.gtids = nil
	case at.gtids != nil:
		at.gtids.Add(t.GTID)
	}
	if isTransaction {
		r.noteEnd()
	}
	r.moved = true
	if r.byGTID = r.byGTID && !place.Reaches(r.opened.end); r.byGTID {
		return nil
	}
	at.place, at.created = place, r.events.Created
	if at.gtids == nil && r.opened.exact && place == r.opened.end { // the server may have been given GTIDs
		present, err := r.presentPosition()
		at.gtids = present.gtids
		return err
	}
	return nil
}

// Position implements db.LogReader.
func (r *logReader) Position() offsets.LogPosition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return offsets.LogPosition{History: r.conn.server, After: r.position.String(), Changes: r.changes}
}

// CommitTime implements db.LogReader.
func (r *logReader) CommitTime() time.Time { return r.events.Transaction.Time }

// CommitPlace is the transaction's GTID, or else the file and offset where it starts.
func (r *logReader) CommitPlace() string {
	if t := &r.events.Transaction; !t.GTID.IsZero() {
		return t.GTID.String()
	}
	return r.events.Transaction.Start.String()
}

// Acknowledge does nothing, since the server purges its log whoever needs it.
func (r *logReader) Acknowledge(offsets.LogPosition) {}

func (r *logReader) stopDump() {
	if r.dump == nil {
		return
	}
	r.dump.close()
	r.reading.Lock()
	defer r.reading.Unlock()
	r.events.Release()
	r.dump = nil
}

// Close implements db.LogReader.
func (r *logReader) Close() error {
	r.closing.Do(func() {
		r.stop()
		r.stopDump()
		r.conn.close()
	})
	return nil
}
