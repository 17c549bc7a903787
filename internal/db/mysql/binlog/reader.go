package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Step is what a Reader has come to.
type Step uint8

// The steps.
const (
	none Step = iota
	// Waited means that the deadline or the wake came first.
	Waited
	// Moved means that Place has moved between transactions.
	Moved
	// Began starts Transaction, and Ended ends it, whether or not it had anything to give.
	Began
	Ended
	// Changed gives Rows, and Ran gives Statement.
	Changed
	Ran
	// Lost means that any table may have changed in a way that the Reader cannot give.
	Lost
)

// Reader gives what was committed, in order. Its fields describe the latest step.
type Reader struct {
	// Place follows the last whole transaction. Created is when its file was made, in
	// seconds since 1970, which tells it from another of that name.
	Place   Place
	Created uint32

	InTransaction bool
	Transaction   Transaction
	Rows          Rows
	Statement     Statement
	// CommittedXA is the id of the prepared transaction that this one commits, if any.
	CommittedXA string

	stream   *Stream
	mariaDB  bool
	file     string // that the server is sending
	tables   tableCache
	inflater inflater

	gave     bool  // this transaction has given rows
	doubtful bool  // what it did cannot be told
	held     *held // its events since they could be rolled back
	spare    *held // so that holding allocates nothing
	ending   bool  // its last event has come, which ends at end
	end      uint64
	prepared map[string]*held // by the id of an XA transaction
}

// NewReader leaves out what comes before a place, which is zero for a request by GTID.
func NewReader(stream *Stream, from Place, mariaDB bool) *Reader {
	return &Reader{Place: from, stream: stream, mariaDB: mariaDB, tables: tableCache{}, prepared: map[string]*held{}}
}

// Release frees the files of transactions that are held. It follows the last Next.
func (r *Reader) Release() {
	r.held.release()
	for _, h := range r.prepared {
		h.release()
	}
}

// Next waits until the deadline, or without end if that is zero.
func (r *Reader) Next(deadline time.Time, wake <-chan struct{}) (step Step, err error) {
	for step == none && err == nil {
		if r.ending {
			step, err = r.finish()
			continue
		}
		var e *event
		if e, err = r.stream.take(deadline, wake); e == nil {
			return Waited, err
		}
		step, err = r.handle(e)
	}
	return step, err
}

// ErrBrokenOff means that the next file began inside a transaction.
var ErrBrokenOff = errors.New("a file ends inside a transaction, as after a crash")

func (r *Reader) handle(e *event) (Step, error) {
	switch {
	case e.kind == rotateEvent:
		c := cursor{rest: e.body}
		c.bytes(8)
		r.file = string(c.rest)
		return none, c.err()
	case e.kind == formatEvent && r.InTransaction:
		return none, ErrBrokenOff
	case e.kind == formatEvent:
		r.Created = e.time
		if r.file != r.Place.File {
			r.Place = Place{r.file, e.end}
		}
		return Moved, nil
	case !r.InTransaction && (r.file != r.Place.File || e.end <= r.Place.Offset):
		return none, nil
	}
	switch e.kind {
	case gtidEvent, anonymousGTIDEvent, taggedGTIDEvent, mariaDBGTIDEvent:
		return r.begin(e)
	case heartbeatEvent, stopEvent, previousGTIDsEvent, checkpointEvent, gtidListEvent, startEncryptionEvent, ignorableEvent:
		if r.InTransaction {
			return none, nil
		}
		r.Place.Offset = e.end
		return Moved, nil
	case intvarEvent, randEvent, userVarEvent, beginLoadEvent, appendBlockEvent, deleteFileEvent,
		rowsQueryEvent, annotateRowsEvent, transactionContextEvent, viewChangeEvent:
		return none, nil // they only accompany a statement or rows
	case incidentEvent: // the server could not log a change
		return r.incident(e), nil
	}
	if !r.InTransaction {
		return none, r.errUnknown(e)
	}
	switch e.kind {
	case xidEvent:
		r.endAt(e)
		return none, nil
	case xaPrepareEvent:
		return none, r.prepare(e)
	case queryEvent, compressedQueryEvent, executeLoadEvent:
		return r.query(e)
	}
	if _, isRows := rowsForms[e.kind]; !isRows && e.kind != tableMapEvent {
		return none, r.errUnknown(e)
	}
	if r.held != nil {
		return none, r.held.add(e)
	}
	r.gave = true
	return r.give(e)
}

func (r *Reader) errUnknown(e *event) error {
	return fmt.Errorf("the binlog has an event of type %d before %s, which Ladle does not know and cannot safely skip; upgrade Ladle, or poll",
		e.kind, Place{r.file, e.end})
}

func (r *Reader) begin(e *event) (_ Step, err error) {
	r.doubtful = r.InTransaction // the last one broke off, as in a crash
	r.drop()
	r.Transaction, err = parseTransaction(e)
	// MariaDB logs one that made a temporary table even if it is rolled back, and only its end says so.
	if r.mariaDB && r.Transaction.isGroup {
		r.hold()
	}
	r.Transaction.Start, r.Transaction.Within = r.Place, Place{r.file, e.end}
	r.InTransaction, r.gave, r.CommittedXA = true, false, ""
	return Began, err
}

func (r *Reader) incident(e *event) Step {
	r.doubtful = true
	if r.InTransaction && r.Transaction.isGroup {
		return none
	}
	r.endAt(e)
	if r.InTransaction {
		return none
	}
	r.InTransaction, r.Transaction = true, Transaction{Start: r.Place, Time: time.Unix(int64(e.time), 0)}
	return Began
}

func (r *Reader) hold() *held {
	if r.held == nil {
		r.held, r.spare = r.spare, nil
	}
	if r.held == nil {
		r.held = new(held)
	}
	return r.held
}

func (r *Reader) drop() {
	if r.held != nil {
		r.held.release()
		r.held, r.spare = nil, r.held
	}
}

func (r *Reader) endAt(e *event) { r.ending, r.end = true, e.end }

// query follows the statements that the server itself writes to frame a transaction.
func (r *Reader) query(e *event) (Step, error) {
	if err := r.Statement.parse(e, &r.inflater); err != nil {
		return none, err
	}
	r.Transaction.Session = r.Statement.session
	text := r.Statement.Text
	starts := func(prefix string) bool { return len(text) >= len(prefix) && string(text[:len(prefix)]) == prefix }
	name := func(after string) string { return strings.ToLower(string(bytes.Trim(text[len(after):], "`\" "))) }
	switch {
	case string(text) == "BEGIN":
		r.Transaction.isGroup = true
	case string(text) == "COMMIT":
		r.endAt(e)
	case string(text) == "ROLLBACK":
		r.doubtful = r.doubtful || r.gave
		r.drop()
		r.endAt(e)
	case starts("SAVEPOINT "):
		r.hold().setSavepoint(name("SAVEPOINT "))
	case starts("ROLLBACK TO "):
		known := r.hold().rollBackTo(name("ROLLBACK TO "))
		r.doubtful = r.doubtful || !known
	case starts("XA START "):
		r.Transaction.isGroup = true
		r.hold()
	case starts("XA END "):
	case starts("XA COMMIT "):
		r.CommittedXA = name("XA COMMIT ")
		r.takePrepared(r.CommittedXA)
		r.doubtful = r.doubtful || r.held == nil // it was prepared before this Reader's start
		r.endAt(e)
	case starts("XA ROLLBACK "):
		r.takePrepared(name("XA ROLLBACK "))
		r.drop()
		r.endAt(e)
	case r.Transaction.isGroup: // with a statement in it, a transaction is logged even if it is rolled back
		return none, r.hold().add(e)
	default:
		r.endAt(e)
		return Ran, nil
	}
	return none, nil
}

func (r *Reader) takePrepared(xid string) {
	r.drop()
	r.held = r.prepared[xid]
	delete(r.prepared, xid)
}

func (r *Reader) prepare(e *event) error {
	xid, commits, err := parsePrepare(e.body)
	r.endAt(e)
	if err != nil || commits {
		return err
	}
	r.prepared[xid].release()
	delete(r.prepared, xid)
	if !r.doubtful {
		r.prepared[xid], r.held = r.hold(), nil
	}
	return nil
}

// finish gives what was held, and then the end.
func (r *Reader) finish() (Step, error) {
	if r.doubtful {
		r.doubtful = false
		r.drop()
		return Lost, nil
	}
	if r.held != nil {
		e, err := r.held.next()
		if err != nil {
			return none, err
		}
		if e != nil {
			return r.give(e)
		}
		r.drop()
	}
	r.tables.trim()
	r.ending, r.InTransaction = false, false
	r.Place = Place{r.file, r.end}
	return Ended, nil
}

func (r *Reader) give(e *event) (Step, error) {
	switch e.kind {
	case tableMapEvent:
		return none, r.tables.add(e.body, r.mariaDB)
	case queryEvent, compressedQueryEvent, executeLoadEvent:
		return Ran, r.Statement.parse(e, &r.inflater)
	}
	if err := r.Rows.parse(e, r.tables, &r.inflater); err != nil || r.Rows.Table == nil {
		return none, err
	}
	return Changed, nil
}
