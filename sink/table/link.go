package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

// link is one connection, with its transaction and its stage.
type link struct {
	sink    *Sink
	mu      sync.Mutex // held while a chunk loads
	session db.Session
	open    bool  // a transaction on the target
	failed  error // after which the transaction is of no use
	stats   Stats // of that transaction
	stage   stage
	placed  bool // among the Connections
}

func (l *link) connect(ctx context.Context) (err error) {
	s := l.sink
	if err := l.borrow(ctx); err != nil || l.session != nil {
		return err
	}
	wait := exportLockWait
	if s.streams() {
		wait = streamLockWait
	} else if !s.config.Checkpoints && !s.syntax.OneWriter { // with checkpoints, its own connections may block each other
		wait = rollbackWait
	}
	if l.session, err = s.config.Database.Connect(ctx, wait); err != nil || !s.claimed {
		return err
	}
	return l.session.Enlist(ctx, s.group())
}

func (l *link) close() error {
	session := l.session
	if session == nil {
		return nil
	}
	l.session, l.stage = nil, stage{}
	return session.Close()
}

func (l *link) begin(ctx context.Context) error {
	s := l.sink
	if l.open {
		return nil
	}
	if err := l.connect(ctx); err != nil {
		return err
	}
	if !s.mayInsertAll() && !s.syntax.StagesInTransaction { // it may be needed before the commit
		if err := l.stage.prepare(ctx, l); err != nil {
			return err
		}
	}
	if err := runSoon(ctx, l.session, s.syntax.Begin); err != nil {
		return err
	}
	l.open = true
	identity, err := l.session.Identify(ctx, s.route.target, false)
	switch {
	case err != nil || identity.ID == s.identity.ID && identity.Layout == s.identity.Layout:
		return err
	case s.streams():
		return fmt.Errorf("it was altered, dropped or replaced: %w", fault.ErrReopen)
	}
	return errors.New("it was altered, dropped or replaced during the export")
}

// load sends one chunk to the target or to the stage.
func (l *link) load(ctx context.Context, c *chunk) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == nil {
		l.failed = l.connect(ctx)
	}
	switch {
	case l.failed != nil:
	case c.staged:
		l.failed = l.loadStage(ctx, c)
	case l.sink.route.mode == Insert:
		l.failed = l.insert(ctx, c)
	default:
		l.failed = l.insertOrStage(ctx, c)
	}
	return l.failed
}

// loadRange sends a chunk's rows from one up to another.
func (l *link) loadRange(ctx context.Context, loader db.Loader, c *chunk, from, to int) error {
	if from == 0 {
		return loader.Load(ctx, l.session, c.data[:c.ends[to-1]], c.ends[:to])
	}
	start, ends := c.ends[from-1], make([]int, to-from)
	for i := range ends {
		ends[i] = c.ends[from+i] - start
	}
	return loader.Load(ctx, l.session, c.data[start:c.ends[to-1]], ends)
}

// loadAll sends a chunk, without the rows that the database refuses, and counts the rest.
func (l *link) loadAll(ctx context.Context, loader db.Loader, c *chunk) (loaded int64, err error) {
	err = l.sift(ctx, rows{
		count: len(c.ends),
		store: func(from, to int) error {
			err := l.loadRange(ctx, loader, c, from, to)
			if err == nil {
				loaded += int64(to - from)
			}
			return err
		},
		describe: func(i int) (*schemas.BadRow, error) {
			return describe(c.batches[c.records[i].batch].Batch, int(c.records[i].row)), nil
		},
	})
	return loaded, err
}

func (l *link) insert(ctx context.Context, c *chunk) error {
	if err := l.begin(ctx); err != nil {
		return err
	}
	loaded, err := l.loadAll(ctx, l.sink.direct, c)
	l.stats.Inserted += loaded
	return err
}

// insertOrStage tries an upsert's rows as plain inserts. If any key is taken
// after all, they and all later rows go the slower way.
func (l *link) insertOrStage(ctx context.Context, c *chunk) error {
	s := l.sink
	if c.variant {
		s.collided.Store(true)
	}
	if !s.collided.Load() {
		if err := l.begin(ctx); err != nil {
			return err
		}
		refusal, err := l.attempt(ctx, func() error { return l.loadRange(ctx, s.direct, c, 0, len(c.ends)) })
		if err != nil {
			return err
		}
		if refusal == nil {
			l.stats.Inserted += int64(len(c.ends))
			return nil
		}
		s.collided.Store(true)
	}
	again, e := &chunk{staged: true, batches: c.batches}, newEncoder(s)
	for _, r := range c.records {
		if err := e.add(again, r); err != nil {
			return err
		}
	}
	return l.loadStage(ctx, again)
}

// attempt undoes a step that the database refuses because of a row. Outside a
// transaction on the target, the step is a transaction by itself.
func (l *link) attempt(ctx context.Context, step func() error) (*db.RowError, error) {
	start, undo, end := "BEGIN", []string{"ROLLBACK"}, "COMMIT"
	if l.open {
		start, end = "SAVEPOINT ladle", "RELEASE SAVEPOINT ladle"
		undo = []string{"ROLLBACK TO SAVEPOINT ladle", end}
	}
	if err := runSoon(ctx, l.session, start); err != nil {
		return nil, err
	}
	err := step()
	if refusal, ok := errors.AsType[*db.RowError](err); ok {
		return refusal, run(ctx, l.session, undo...)
	} else if err != nil {
		return nil, err
	}
	if l.open {
		return nil, runSoon(ctx, l.session, end)
	}
	return nil, run(ctx, l.session, end)
}

// rows is a sequence that can be stored in parts.
type rows struct {
	count    int
	store    func(from, to int) error
	describe func(i int) (*schemas.BadRow, error)
	// reorder lets a row wait for a later one that its foreign key refers to.
	reorder bool
	// prune, if set, lets a row wait for a later one to give up a unique value. It
	// removes those of the waiting rows that a later record of their key replaces.
	prune func(waiting []int) error
}

// mostWaitingForValues keeps rows that all truly clash from being tried one by one before the job stops.
const mostWaitingForValues = 200

// sift stores all the rows that the database takes, and rejects the others. It
// halves a refused run, and stores the halves in order, so rows that are valid
// only one after the other are stored too.
func (l *link) sift(ctx context.Context, all rows) error {
	var orphans []int
	patient := true
	var store func(from, to int) error
	store = func(from, to int) error {
		step := func() error { return all.store(from, to) }
		refusal, err := l.attempt(ctx, step)
		if refusal != nil && err == nil && to-from == 1 && refusal.Cause == db.Duplicate && l.sink.route.mode == AllowInsert {
			refusal, err = l.attempt(ctx, step) // someone inserted the key just now, so it can be updated
		}
		if refusal == nil || err != nil {
			return err
		}
		if patient && (refusal.Cause == db.ForeignKey && all.reorder ||
			refusal.Cause == db.Duplicate && all.prune != nil && len(orphans) < mostWaitingForValues) {
			if to-from == 1 {
				orphans = append(orphans, from)
				return nil
			}
		} else if err := l.sink.waitForParent(refusal); err != nil {
			return err
		}
		if to-from == 1 {
			bad, err := all.describe(from)
			if err != nil {
				return err
			}
			return l.sink.reject(bad, refusal)
		}
		middle := from + (to-from)/2
		if err := store(from, middle); err != nil {
			return err
		}
		return store(middle, to)
	}
	if all.count == 0 {
		return nil
	}
	err := store(0, all.count)
	if err == nil && len(orphans) > 0 && all.prune != nil {
		err = all.prune(orphans)
	}
	for err == nil && len(orphans) > 0 {
		waiting := orphans
		orphans = nil
		for i := len(waiting) - 1; i >= 0 && err == nil; i-- { // backwards, since what they wait for comes later
			err = store(waiting[i], waiting[i]+1)
		}
		patient = len(orphans) < len(waiting)
	}
	return err
}

// waitForParent gives up the attempt while the row that a foreign key needs
// may still come from another topic. It returns nil for any other error.
func (s *Sink) waitForParent(err error) error {
	if !s.streams() || !causeIs(err, db.ForeignKey) {
		return nil
	}
	waited, limit := s.config.Retries.noteMissingParent(), cmp.Or(s.config.ParentWait, defaultParentWait)
	if waited < limit {
		return fault.Transient(fmt.Errorf("waiting up to %s for the other side of a foreign key: %w", limit, err))
	}
	return nil
}

func (s *Sink) reject(bad *schemas.BadRow, refusal *db.RowError) error {
	bad.Column, bad.Err = refusal.Column, refusal.Err
	switch {
	case refusal.Cause == db.Duplicate && s.route.mode == Insert:
		bad.Err = fmt.Errorf("%w; to replace rows, use --update-key with --update-mode allowinsert", bad.Err)
		fallthrough
	case refusal.Cause == db.Duplicate:
		return s.config.BadRows.RejectDuplicate(bad)
	case refusal.Cause == db.FailedCheck && s.config.UncheckedConstraints:
		return fmt.Errorf("%w (with pgbulkload.check.constraints=YES it would count as a parse error)", bad)
	case refusal.Cause == db.ForeignKey:
		bad.Err = fmt.Errorf("%w; bring the other table up to date, or drop the foreign key", bad.Err)
	}
	return s.config.BadRows.Reject(bad)
}
