package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	defaultConnections = 4
	defaultParentWait  = 5 * time.Minute
	// A stream gives way soon, since little is lost by trying again.
	streamLockWait = 3 * time.Second
	exportLockWait = time.Minute
	// rollbackWait outlasts MySQL's rollback of a large export that failed just before.
	rollbackWait = 15 * time.Minute
)

// Sink is a stream.Sink for one attempt on one table.
type Sink struct {
	config Config
	syntax db.Syntax

	// life ends at Close. Chunks load under it, since they outlast the Write that sent them.
	life    context.Context
	end     context.CancelFunc
	loading sync.WaitGroup

	plan   stream.Plan
	name   string // of the target, as Inspect takes it
	intent intent
	route  *route
	final  *route // with a staging table: the way to the target proper

	stageName, marksName string
	spellings            *spellings

	direct, staged db.Loader
	lanes          []*lane
	links          []*link
	borrowing      sync.Mutex
	sequence       atomic.Int64 // numbers the records
	collided       atomic.Bool  // an upsert's rows were tried as inserts, and failed

	ledger     *ledger
	claimed    bool
	shape      []schemas.Column
	zone       *schemas.Zone
	identity   db.Identity
	settled    time.Time
	beganEmpty bool
	replayed   offsets.Position
	// formerTopics had rows in a table of this name that was dropped.
	formerTopics []string

	checkpointed atomic.Bool // an export has committed, or may have
	mu           sync.Mutex
	stats        Stats
}

var _ stream.Sink = (*Sink)(nil)

// New checks the options. It does no I/O.
func New(c Config) (*Sink, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	if c.Retries == nil {
		c.Retries = new(RetryState)
	}
	s := &Sink{config: c, syntax: c.Database.Syntax().WithDefaults()}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// Stats counts what this attempt has committed. It may be called at any time.
func (s *Sink) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

func (s *Sink) streams() bool { return s.plan.Topic != "" }

// Write encodes rows, and starts loading them when there are enough.
func (s *Sink) Write(ctx context.Context, lane int, b *schemas.Batch) error {
	return s.explain(ctx, s.lanes[lane].write(ctx, b))
}

// Commit stores the rows and the position. A replay only gathers them.
func (s *Sink) Commit(ctx context.Context, p offsets.Position) error {
	return s.explain(ctx, s.commit(ctx, p))
}

func (s *Sink) commit(ctx context.Context, p offsets.Position) error {
	for _, lane := range s.lanes {
		if err := lane.send(ctx, false); err != nil {
			return err
		}
	}
	for _, lane := range s.lanes {
		if err := lane.wait(ctx); err != nil {
			return err
		}
	}
	if s.config.Replay {
		s.replayed = p
		return nil
	}
	moves, err := s.moves(p.Topic)
	if err != nil {
		return err
	}
	applying, applyCtx := errgroup.WithContext(ctx)
	for _, l := range s.links {
		if l.stage.rows > 0 {
			applying.Go(func() error { return l.applyStage(applyCtx) })
		}
	}
	if err := applying.Wait(); err != nil {
		return err
	}
	if err := s.storeUntrackedKeys(ctx); err != nil {
		return err
	}
	if err := s.leaveStagingTable(ctx); err != nil {
		return err
	}
	if err := s.config.BadRows.Sync(); err != nil {
		return err
	}
	for i, l := range s.links {
		if err := s.commitLink(ctx, l, p.Topic, moves[i]); err != nil {
			return err
		}
	}
	if p.Topic != nil && s.claimed {
		copy(s.ledger.next, p.Topic.Next)
		s.ledger.topicID, s.ledger.caughtUp = p.Topic.ID, p.Topic.CaughtUp
	}
	for _, lane := range s.lanes {
		lane.reset()
	}
	s.giveBack()
	return nil
}

// moves gives each link the new offsets of the partitions whose rows it holds.
// The first link, which commits first, takes the rest.
func (s *Sink) moves(p *offsets.Topic) ([]map[int]int64, error) {
	moves := make([]map[int]int64, len(s.links))
	if !s.streams() {
		return moves, nil
	}
	if p == nil {
		if slices.ContainsFunc(s.lanes, func(l *lane) bool { return len(l.first) > 0 }) {
			return nil, errors.New("rows of a topic came without a position")
		}
		return moves, nil
	}
	l := s.ledger
	if len(p.Next) > len(l.next) {
		return nil, fmt.Errorf("topic %s has more partitions: %w", l.topic, fault.ErrReopen)
	}
	for i := range moves {
		moves[i] = map[int]int64{}
	}
	for part, next := range p.Next {
		if next != l.next[part] || p.ID != l.topicID || !p.CaughtUp.Equal(l.caughtUp) {
			moves[0][part] = next
		}
	}
	for _, lane := range s.lanes {
		for part, first := range lane.first {
			delete(moves[0], part)
			if l.next[part] == unread { // so that a crash between links leaves every partition a start
				moves[0][part] = first
			}
			moves[lane.link][part] = p.Next[part]
		}
	}
	return moves, nil
}

func (s *Sink) commitLink(ctx context.Context, l *link, p *offsets.Topic, moves map[int]int64) error {
	if !l.open && len(moves) == 0 {
		if l != s.links[0] { // only bulk loads need more connections
			return l.close()
		}
		return nil
	}
	if err := l.begin(ctx); err != nil {
		return err
	}
	if s.streams() {
		// From then on, a table created in this one's place has another identity.
		time.Sleep(time.Until(s.settled))
		if err := s.ledger.advance(ctx, l.session, p, moves); err != nil {
			return err
		}
	}
	crash.Point("table-before-commit")
	if !s.streams() {
		// The server may finish a commit that a signal cuts off, and an export has no position to learn that from.
		ctx = context.WithoutCancel(ctx)
		s.checkpointed.Store(true)
	}
	if err := run(ctx, l.session, "COMMIT"); err != nil {
		if waiting := s.waitForParent(err); waiting != nil { // from a deferred constraint
			return waiting
		}
		return err
	}
	crash.Point("table-after-commit")
	if s.streams() && l.stats != (Stats{}) {
		s.config.Retries.noteCommit()
	}
	s.mu.Lock()
	s.stats = s.stats.Add(l.stats)
	s.mu.Unlock()
	l.open, l.stats = false, Stats{}
	l.stage.committed()
	return nil
}

// leaveStagingTable moves the rows from the user's staging table to the target.
func (s *Sink) leaveStagingTable(ctx context.Context) error {
	if s.final == nil || !s.links[0].open {
		return nil
	}
	database, staging := s.config.Database, s.route.target.From
	return run(ctx, s.links[0].session,
		s.insertFrom(s.final.target, db.QuoteColumns(database, s.final.columns),
			db.EachName(db.QuoteColumns(database, s.route.columns), "#", ", "), staging),
		"DELETE FROM "+staging)
}

// Finish ends a replay: one transaction replaces the rows and the position.
func (s *Sink) Finish(ctx context.Context) error {
	if !s.config.Replay {
		return nil
	}
	return s.explain(ctx, s.replace(ctx))
}

func (s *Sink) replace(ctx context.Context) error {
	l, ledger, p := s.links[0], s.ledger, s.replayed.Topic
	if p == nil {
		if l.stage.rows > 0 {
			return errors.New("rows of a topic came without a position")
		}
		p = &offsets.Topic{}
	}
	if err := l.stage.prepare(ctx, l); err != nil {
		return err
	}
	if err := ledger.lock(ctx, l.session, s.syntax.Begin, "replays = replays + 1"); err != nil {
		return err
	}
	if err := ledger.addLines(ctx, l.session, len(p.Next)); err != nil {
		return err
	}
	l.open = true
	// A running sink can no longer commit, and must not hold rows meanwhile.
	if err := l.session.Evict(ctx, ledger.group()); err != nil {
		return err
	}
	if err := l.removeOldRows(ctx); err != nil {
		return err
	}
	crash.Point("table-replay-cleared")
	if l.stage.rows > 0 {
		if err := l.applyStage(ctx); err != nil {
			return err
		}
	}
	if err := ledger.describe(ctx, l.session, s.identity.ID, s.shape, s.zone, s.spellings); err != nil {
		return err
	}
	if err := s.config.BadRows.Sync(); err != nil {
		return err
	}
	moves := map[int]int64{}
	for part := range ledger.next { // an earlier topic of the name may have had more
		moves[part] = unread
	}
	for part, next := range p.Next {
		moves[part] = next
	}
	return s.commitLink(ctx, l, p, moves)
}

// explain adds the table to an error, and decides whether trying again is right.
func (s *Sink) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, db.ErrLocked) && len(s.links) > 1 {
		s.config.Retries.noteLockTimeout()
		if !s.streams() {
			err = fmt.Errorf("%w; two workers may have sent the same key, which -m 1 would name", err)
		}
	}
	switch {
	case !fault.IsTransient(err):
	case s.checkpointed.Load():
		// Not wrapped: starting again from the first file would repeat rows.
		err = errors.New(err.Error() + "; rows may have been committed before that, so look at the table before exporting again")
	case s.claimed:
		// A successor ends its predecessor's sessions, which must not look like a passing fault.
		if taken := s.CheckOwner(ctx); errors.Is(taken, fault.ErrFenced) || errors.Is(taken, fault.ErrReopen) {
			err = taken
		}
	}
	r := s.route
	if s.final != nil {
		r = s.final
	}
	return fmt.Errorf("table %s: %w", r.target.Table.Name, err)
}

// History implements stream.Sink. A table keeps none.
func (*Sink) History() stream.History { return nil }

// Lossy implements stream.Sink. A value that does not fit its column stops the job.
func (*Sink) Lossy() int64 { return 0 }

// CheckOwner implements stream.Sink.
func (s *Sink) CheckOwner(ctx context.Context) error {
	if !s.claimed {
		return nil
	}
	return s.withSession(ctx, func(session db.Session) error { return s.ledger.checkHeld(ctx, session) })
}

// Close drops what was not committed.
func (s *Sink) Close() error {
	s.end()
	s.loading.Wait()
	var errs []error
	for _, l := range s.links {
		errs = append(errs, l.close())
	}
	s.giveBack()
	s.closeResting()
	return errors.Join(errs...)
}
