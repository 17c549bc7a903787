package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// widestZoneGap allows for an application that stamps a column without a zone by any zone's clock.
var widestZoneGap = schemas.Int128From(int64(26 * time.Hour))

// limits reads how high the check column can truly be now.
func (s *Source) limits(ctx context.Context) (offsets.Limits, error) {
	asked := time.Now()
	clock, err := s.Observer.readClock(ctx, asked)
	if err != nil {
		return offsets.Limits{}, err
	}
	limits := offsets.Limits{DatabaseAhead: clock.Now.Sub(asked)}
	switch {
	case s.check.isTime():
		if s.check.Kind.IsZoned() {
			clock.Offset, clock.LowestOffset = 0, 0
		}
		at := func(offset time.Duration) *offsets.Value {
			wall := clock.Now.Add(offset)
			return new(nanosOf(wall.Unix(), int64(wall.Nanosecond())))
		}
		limits.Present, limits.Lasting = at(clock.Offset), at(min(clock.Offset, clock.LowestOffset))
	case s.sequence != nil:
		last, err := s.sequence.Last(ctx)
		if err != nil {
			return limits, err
		}
		limits.Present, limits.Lasting = &last, &last
	}
	return limits, nil
}

// checkQuery selects the check column of the rows in a range.
func (s *Source) checkQuery(r offsets.Range, filter string) (db.Query, error) {
	within, err := s.check.within(s.Database, r)
	return db.Query{
		Table: &schemas.Table{Name: s.Out.Name, Columns: []schemas.Column{s.check.Column}},
		From:  s.Relation.From, Where: snapshot.And(filter, within),
	}, err
}

// greatest is the top finite value in a range, or nil.
func (s *Source) greatest(ctx context.Context, r offsets.Range) (*offsets.Value, error) {
	q, err := s.checkQuery(r, s.filter)
	if err != nil {
		return nil, err
	}
	q.OrderBy = []string{s.Database.SortKey(s.check.Column) + " DESC"}
	row, values, err := snapshot.FirstRow(ctx, s.Database, q)
	if row == nil || err != nil {
		return nil, err
	}
	top, err := s.check.valueOf(values[0])
	if err != nil || top.Abs() == beyondAll {
		return nil, err
	}
	return &top, nil
}

func (s *Source) countWithin(ctx context.Context, r offsets.Range, filter string, most int64) (int64, error) {
	q, err := s.checkQuery(r, filter)
	if err != nil {
		return 0, err
	}
	q.Limit = most
	return s.Database.Count(ctx, q)
}

// snapshotBoundary finds a safe value that leaves most rows to the snapshot,
// and a margin to polling. It is nil for a table with no values yet.
func (s *Source) snapshotBoundary(ctx context.Context) (*offsets.Value, error) {
	limits, err := s.limits(ctx)
	if err != nil {
		return nil, err
	}
	mark, err := s.greatest(ctx, offsets.Range{UpTo: limits.Lasting})
	if err != nil {
		return nil, err
	}
	if lowest := s.check.lowest(); s.check.isTime() && (mark == nil || mark.Sub(s.rules.Margin).Cmp(*lowest) < 0) {
		// Placeholders for "never", such as a zero date, are left to the snapshot.
		if rows, err := s.countWithin(ctx, offsets.Range{UpTo: lowest}, s.filter, 1); rows == 0 || err != nil {
			return nil, err
		}
		return lowest, s.Observer.awaitOpenWork(ctx, s.Out.Name)
	}
	if mark == nil {
		return nil, nil
	}
	boundary := s.check.roundDown(mark.Sub(s.rules.Margin))
	// After a bulk load the whole table may share one stamp. Polling could not
	// remember it, so it is quicker to let the mark itself become safe.
	if room := s.Budget.Rows(); s.estimate > room/2 {
		crowd, err := s.countWithin(ctx, offsets.Range{Above: &boundary, UpTo: mark}, s.filter, room)
		if err != nil {
			return nil, err
		}
		// A date may be in use all day, which is too long to wait.
		if crowd >= room && (s.check.Kind != schemas.Date || s.isLongPast(*mark, limits)) {
			return mark, s.awaitSafe(ctx, *mark)
		}
	}
	return &boundary, s.Observer.awaitOpenWork(ctx, s.Out.Name)
}

// isLongPast reports whether a time is over by every clock that may stamp the column.
func (s *Source) isLongPast(v offsets.Value, limits offsets.Limits) bool {
	if !s.check.Kind.IsZoned() {
		v = v.Add(widestZoneGap)
	}
	return s.rules.Passed(v, limits)
}

// awaitSafe returns when no more rows can arrive at or below a mark taken just now.
func (s *Source) awaitSafe(ctx context.Context, mark offsets.Value) error {
	wait := s.rules.Skew + s.rules.Tick
	if s.check.Kind == schemas.Date {
		wait = s.rules.Skew // only a day that has ended is taken as a mark
	}
	if wait > 2*time.Second {
		slog.Info("waiting for rows that may still commit; --max-skew sets how long", "table", s.Out.Name,
			"upTo", s.check.text(mark), "wait", wait.Round(time.Second))
	}
	for {
		if err := clock.Sleep(ctx, wait); err != nil {
			return err
		}
		limits, err := s.limits(ctx)
		if err != nil {
			return err
		}
		if s.rules.Passed(mark, limits) {
			return s.Observer.awaitOpenWork(ctx, s.Out.Name)
		}
		wait = 100 * time.Millisecond
	}
}

// importMark finds the value up to which an incremental import may read, and
// waits until it is safe. It is nil when there is nothing new.
func (s *Source) importMark(ctx context.Context) (*offsets.Value, error) {
	limits, err := s.limits(ctx)
	if err != nil {
		return nil, err
	}
	ceiling := limits.Lasting
	if s.check.Kind == schemas.Date {
		ceiling = new(ceiling.Sub(s.check.step())) // more rows can come all day
	}
	mark, err := s.greatest(ctx, offsets.Range{Above: s.lastValue, UpTo: ceiling})
	if err != nil {
		return nil, err
	}
	if err := s.explainRowsAbove(ctx, ceiling, mark); mark == nil || err != nil {
		return nil, err
	}
	if s.check.isTime() {
		if s.isLongPast(*mark, limits) {
			return mark, s.Observer.awaitOpenWork(ctx, s.Out.Name)
		}
	} else if gapless, err := s.hasNoGaps(ctx, *mark); err != nil {
		return nil, err
	} else if gapless {
		if s.idFloor().Cmp(mark.Sub(s.rules.Margin)) >= 0 {
			return mark, nil
		}
		// An open transaction may hold an id from below the margin.
		return mark, s.Observer.awaitOpenWork(ctx, s.Out.Name)
	}
	return mark, s.awaitSafe(ctx, *mark)
}

// idFloor is what the ids of an import lie above. Ids are handed out from 1.
func (s *Source) idFloor() offsets.Value { return *cmp.Or(s.lastValue, &offsets.Value{}) }

// hasNoGaps reports whether every new id in the margin below a mark is taken, so that none can still arrive there.
func (s *Source) hasNoGaps(ctx context.Context, mark offsets.Value) (bool, error) {
	whole := s.Relation.Table
	if len(whole.Key) != 1 || whole.Columns[whole.Key[0]].Name != s.check.Name || s.Incremental != Append {
		return false, nil
	}
	above := mark.Sub(s.rules.Margin)
	if floor := s.idFloor(); floor.Cmp(above) > 0 && floor.Cmp(mark) < 0 {
		above = floor
	}
	taken, err := s.countWithin(ctx, offsets.Range{Above: &above, UpTo: &mark}, "", 0)
	return schemas.Int128From(taken) == mark.Sub(above), err
}

// explainRowsAbove tells of rows that an incremental import must leave for a later run.
func (s *Source) explainRowsAbove(ctx context.Context, ceiling, mark *offsets.Value) error {
	if ceiling == nil {
		return nil
	}
	top, err := s.greatest(ctx, offsets.Range{Above: ceiling})
	if top == nil || err != nil {
		return err
	}
	limits, err := s.limits(ctx) // a busy table has moved on meanwhile
	if err != nil || s.check.Kind != schemas.Date && top.Cmp(limits.Lasting.Add(s.check.step())) <= 0 {
		return err
	}
	if s.sequence != nil && mark == nil && s.lastValue == nil {
		return errors.New(s.aboveLimitAdvice(*top, *ceiling))
	}
	slog.Warn("some rows are left for a later import: "+s.aboveLimitAdvice(*top, *ceiling), "table", s.Out.Name)
	return nil
}

func (s *Source) aboveLimitAdvice(top, limit offsets.Value) string {
	if s.sequence != nil {
		return fmt.Sprintf("column %s of %s reaches %s, but its sequence is at %s and may yet hand out the values between; "+
			"if it never will, move the sequence up to the greatest value",
			s.check.Name, s.Out.Name, s.check.text(top), s.check.text(limit))
	}
	return fmt.Sprintf("column %s of %s reaches %s, but by the database's clock only times up to %s are over; "+
		"if rows are stamped in another time zone, set the database session's zone to it",
		s.check.Name, s.Out.Name, s.check.text(top), s.check.text(s.check.roundDown(limit)))
}
