package log

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// fakeDatabase has tables of an id and a version, and a log in which a commit appears before any read sees it.
type fakeDatabase struct {
	db.Database
	skipsWait, skipsFence bool

	mu          sync.Mutex
	random      *rand.Rand
	rows        map[string]map[int64]int64 // visible, by table and id
	versions    map[string]int             // of each table in the catalog
	log         []*fakeTransaction
	given       int    // the log before it has been given to a reader
	slot        int    // the log before it is gone
	keyless     string // the table that has lost its key
	excluded    []string
	beforeEmpty []string // the versions of a table without its empty partitions
}

type fakeTransaction struct {
	changes []fakeChange
	visible bool
	awaited bool
	missed  int         // by so many reads, since a reader gave it
	reader  *fakeReader // whose fence it is
	fence   uint64
}

type fakeChange struct {
	kind               db.LogEventKind
	table              string
	oldID, id, version int64
	oldVersion         int64
	partial            bool
	unreadable         bool // its version is a value that no topic can hold
}

func fakeTable(name string) *schemas.Table {
	long := schemas.Type{Kind: schemas.Long}
	return &schemas.Table{Name: name, Key: []int{0}, Columns: []schemas.Column{{Name: "id", Type: long}, {Name: "version", Type: long}}}
}

func (d *fakeDatabase) intN(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.random.IntN(n)
}

// dawdle lets other things happen, now and then for longer.
func (d *fakeDatabase) dawdle() {
	if d.intN(3) == 0 {
		time.Sleep(time.Duration(d.intN(12)) * time.Millisecond)
	}
}

// commit logs the changes, and makes them visible a moment later. The caller alone writes their keys.
func (d *fakeDatabase) commit(changes []fakeChange) {
	transaction := &fakeTransaction{changes: changes}
	d.mu.Lock()
	d.log = append(d.log, transaction)
	d.mu.Unlock()
	d.dawdle()
	if d.intN(8) == 0 {
		d.stall(transaction)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range changes {
		switch rows := d.rows[c.table]; c.kind {
		case db.Truncated:
			clear(rows)
		case db.Deleted:
			delete(rows, c.oldID)
		default:
			delete(rows, c.oldID)
			rows[c.id] = c.version
		}
	}
	transaction.visible = true
}

// stall keeps a commit invisible until the stream waits for it or has read past it, however slow the machine is.
func (d *fakeDatabase) stall(transaction *fakeTransaction) {
	for range 100 {
		d.mu.Lock()
		isOver := transaction.awaited || transaction.missed > 2
		d.mu.Unlock()
		if isOver {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (d *fakeDatabase) Kind() string { return "fake" }

func (d *fakeDatabase) Name() string { return "shop" }

func (d *fakeDatabase) Quote(name string) string { return name }

func (d *fakeDatabase) SortKey(c schemas.Column) string { return c.Name }

func (d *fakeDatabase) Compare(_ []schemas.Column, operator string, values []schemas.Value) string {
	return fmt.Sprintf("id %s %d", operator, values[0].Int)
}

func (d *fakeDatabase) Describe(_ context.Context, name string) (*db.Relation, error) {
	table := fakeTable(name)
	if name == d.keyless {
		table.Key = nil
	}
	return &db.Relation{Table: table, From: name, Ordered: true}, nil
}

func (d *fakeDatabase) EstimateRows(context.Context, *db.Relation) (int64, error) { return 0, nil }

const fakeFilter = "version % 3 <> 0"

var (
	fakeBound = regexp.MustCompile(`id (>|<=) (\d+)`)
	fakeList  = regexp.MustCompile(`id IN \(([\d, ]+)\)`)
)

func meets(where string, id, version int64) bool {
	for _, bound := range fakeBound.FindAllStringSubmatch(where, -1) {
		if limit, _ := strconv.ParseInt(bound[2], 10, 64); (id > limit) != (bound[1] == ">") {
			return false
		}
	}
	if list := fakeList.FindStringSubmatch(where); list != nil && !slices.Contains(strings.Split(list[1], ", "), fmt.Sprint(id)) {
		return false
	}
	return !strings.Contains(where, "1 = 0") && (!strings.Contains(where, fakeFilter) || version%3 != 0)
}

func (d *fakeDatabase) Read(ctx context.Context, q db.Query, emit func(*schemas.Batch) error) error {
	d.dawdle()
	d.mu.Lock()
	rows := maps.Clone(d.rows[q.From])
	for _, transaction := range d.log[:d.given] {
		transaction.missed++
	}
	d.mu.Unlock()
	d.dawdle()
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(rows)), func(id int64) bool { return !meets(q.Where, id, rows[id]) })
	ids = ids[min(int(q.Offset), len(ids)):]
	if q.Limit > 0 {
		ids = ids[:min(int(q.Limit), len(ids))]
	}
	b := &schemas.Batch{Table: q.Table}
	for _, id := range ids {
		for _, value := range []int64{id, rows[id]}[:len(q.Table.Columns)] {
			b.Data = schemas.AppendLong(b.Data, value)
		}
		b.EndRow()
	}
	if ctx.Err() != nil || b.Len() == 0 {
		return context.Cause(ctx)
	}
	return emit(b)
}

// fakeLog is the log as one process uses it.
type fakeLog struct {
	db.Log
	database *fakeDatabase
}

func (fakeLog) Check(context.Context) (string, error) { return "", nil }

func (l fakeLog) Inspect(_ context.Context, r *db.Relation, key []string) (db.LogTable, error) {
	if len(key) == 0 {
		return db.LogTable{ID: r.From, Unserved: "it has no key"}, nil
	}
	l.database.mu.Lock()
	defer l.database.mu.Unlock()
	return db.LogTable{ID: r.From, Version: fmt.Sprint(l.database.versions[r.From])}, nil
}

func (l fakeLog) Include(ctx context.Context, r *db.Relation, key []string, _ func(string)) (db.LogTable, error) {
	return l.Inspect(ctx, r, key)
}

func (l fakeLog) Exclude(_ context.Context, ids []string) error {
	l.database.mu.Lock()
	defer l.database.mu.Unlock()
	l.database.excluded = append(l.database.excluded, ids...)
	return nil
}

func (l fakeLog) VersionsBeforeEmptyPartitions(context.Context, string) ([]string, error) {
	return l.database.beforeEmpty, nil
}

func (l fakeLog) Open(ctx context.Context, from offsets.LogPosition) (_ db.LogReader, gap string, _ error) {
	d := l.database
	// A new slot waits for the transactions that are under way.
	r := &fakeReader{database: d, closed: make(chan struct{}), change: int(from.Changes)}
	r.next, _ = strconv.Atoi(from.After)
	d.mu.Lock()
	isLost := from.After == "" || r.next < d.slot
	if isLost {
		r.next, r.change, d.slot = len(d.log), 0, len(d.log)
	}
	d.mu.Unlock()
	if isLost {
		if err := r.awaitVisible(ctx, r.next); err != nil {
			return nil, "", err
		}
	}
	if isLost && from.After != "" {
		gap = "the slot is gone"
	}
	return r, gap, nil
}

type fakeReader struct {
	database *fakeDatabase
	closed   chan struct{}
	latest   fakeChange

	// Under the database's lock:
	next, change int // the next transaction, and the next change in it
	first, begun int // the transactions that this reader has begun to give
	early        []uint64
}

var errFakeClosed = fault.Transient(errors.New("the connection is closed"))

func (r *fakeReader) Next(deadline time.Time) (db.LogEvent, error) {
	if r.database.intN(8) == 0 {
		r.database.dawdle()
	}
	for {
		if event := r.step(); event.Kind != 0 {
			return event, nil
		}
		select {
		case <-r.closed:
			return db.LogEvent{}, errFakeClosed
		case <-time.After(time.Millisecond):
		}
		if time.Now().After(deadline) {
			return db.LogEvent{Kind: db.TimedOut}, nil
		}
	}
}

func (r *fakeReader) step() db.LogEvent {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(r.early) > 0 && r.change == 0 {
		event := db.LogEvent{Kind: db.Fenced, Fence: r.early[0]}
		r.early = r.early[1:]
		return event
	}
	if r.next == len(d.log) {
		return db.LogEvent{}
	}
	transaction := d.log[r.next]
	if r.begun == 0 {
		r.first = r.next
	}
	r.begun = r.next + 1
	d.given = max(d.given, r.begun)
	if r.change < len(transaction.changes) {
		r.latest = transaction.changes[r.change]
		r.change++
		return db.LogEvent{Kind: r.latest.kind, Table: r.latest.table}
	}
	r.next, r.change = r.next+1, 0
	if transaction.reader == r {
		return db.LogEvent{Kind: db.Fenced, Fence: transaction.fence}
	}
	return db.LogEvent{Kind: db.Committed}
}

func (r *fakeReader) AppendNew(dst []byte, t *schemas.Table) ([]byte, bool, error) {
	dst = schemas.AppendLong(dst, r.latest.id)
	switch {
	case len(t.Columns) == 1:
		return dst, true, nil
	case r.latest.unreadable:
		return nil, false, &schemas.ValueError{Table: t.Name, Column: "version", Err: errors.New("it is not a number")}
	case r.latest.partial:
		return schemas.AppendNull(dst), false, nil
	}
	return schemas.AppendLong(dst, r.latest.version), true, nil
}

func (r *fakeReader) AppendOld(dst []byte, t *schemas.Table) ([]byte, error) {
	switch {
	case len(t.Key) == 2:
		return schemas.AppendLong(schemas.AppendLong(dst, r.latest.oldID), r.latest.oldVersion), nil
	case r.latest.kind == db.Updated && r.latest.oldID == r.latest.id:
		return dst, nil
	case len(t.Columns) == 1:
		return schemas.AppendLong(dst, r.latest.oldID), nil
	}
	return schemas.AppendNull(schemas.AppendLong(dst, r.latest.oldID)), nil
}

func (r *fakeReader) Position() offsets.LogPosition {
	r.database.mu.Lock()
	defer r.database.mu.Unlock()
	return offsets.LogPosition{After: strconv.Itoa(r.next), Changes: int64(r.change)}
}

func (r *fakeReader) CommitTime() time.Time { return time.Now() }

func (r *fakeReader) CommitPlace() string { return "" }

func (r *fakeReader) AwaitVisible(ctx context.Context) error {
	r.database.mu.Lock()
	begun := r.begun
	r.database.mu.Unlock()
	if r.database.skipsWait {
		return nil
	}
	return r.awaitVisible(ctx, begun)
}

// awaitVisible knows nothing of the transactions that an earlier reader gave.
func (r *fakeReader) awaitVisible(ctx context.Context, end int) error {
	for ctx.Err() == nil {
		r.database.mu.Lock()
		waiting := false
		for _, transaction := range r.database.log[min(r.first, end):end] {
			transaction.awaited = true
			waiting = waiting || !transaction.visible
		}
		r.database.mu.Unlock()
		if !waiting {
			return nil
		}
		time.Sleep(time.Millisecond)
	}
	return context.Cause(ctx)
}

func (r *fakeReader) Fence(_ context.Context, number uint64) error {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.skipsFence {
		r.early = append(r.early, number)
	} else {
		d.log = append(d.log, &fakeTransaction{reader: r, fence: number, visible: true})
	}
	return nil
}

func (r *fakeReader) Acknowledge(stored offsets.LogPosition) {
	r.database.mu.Lock()
	defer r.database.mu.Unlock()
	after, _ := strconv.Atoi(stored.After)
	r.database.slot = max(r.database.slot, after)
}

func (r *fakeReader) Watch(_ context.Context, names []string) (db.LogStatus, error) {
	d := r.database
	d.mu.Lock()
	defer d.mu.Unlock()
	status := db.LogStatus{End: strconv.Itoa(len(d.log)), Tables: map[string]db.LogTable{}}
	for _, name := range names {
		status.Tables[name] = db.LogTable{ID: name, Version: fmt.Sprint(d.versions[name])}
	}
	return status, nil
}

func (r *fakeReader) Reached(position offsets.LogPosition, end string) bool {
	after, _ := strconv.Atoi(position.After)
	wanted, _ := strconv.Atoi(end)
	return after >= wanted
}

func (r *fakeReader) Close() error {
	close(r.closed)
	return nil
}
