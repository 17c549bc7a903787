package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Run sends the snapshot, or what remains of it, and then polls.
func (s *Source) Run(ctx context.Context, from offsets.Position, out stream.Output) error {
	s.output = out
	var err error
	if s.Import {
		err = s.runImport(ctx)
	} else {
		err = s.runStream(ctx, from)
	}
	// A read fails when a column is dropped or retyped under it.
	if err != nil && ctx.Err() == nil && !s.Import && !fault.IsTransient(err) {
		if changed := s.checkColumns(ctx); errors.Is(changed, fault.ErrReopen) || fault.IsTransient(changed) {
			return changed
		}
	}
	return err
}

func (s *Source) runImport(ctx context.Context) (err error) {
	s.importFilter = s.filter
	if s.Incremental != "" {
		if s.imported, err = s.importMark(ctx); err != nil {
			return err
		}
		if s.imported == nil && s.lastValue != nil {
			s.importFilter = "1 = 0"
			return nil
		}
		if s.importFilter, err = s.snapshotFilter(s.lastValue, cmp.Or(s.imported, s.check.lowest())); err != nil {
			return err
		}
	}
	return s.readSnapshot(ctx, offsets.Snapshot{}, s.importFilter)
}

// Count asks the database how many rows the import that has just run should have read.
func (s *Source) Count(ctx context.Context) (int64, error) {
	return s.Database.Count(ctx, db.Query{Table: s.Read, From: s.Relation.From, Where: s.importFilter})
}

// NextLastValue is the --last-value for the import that follows this one.
func (s *Source) NextLastValue() string {
	if s.Incremental == "" || s.imported == nil && s.snapshotRows.Load() == 0 {
		return s.LastValue
	}
	// Even after rows with no check value, the next import must not be a first one.
	return s.check.lastValue(*cmp.Or(s.imported, s.check.lowest()), s.Incremental)
}

// snapshotFilter takes the rows up to a boundary and, on a first run, those with no check value.
func (s *Source) snapshotFilter(above, boundary *offsets.Value) (string, error) {
	isNull := s.Database.Quote(s.check.Name) + " IS NULL"
	if boundary == nil {
		return snapshot.And(s.filter, isNull), nil
	}
	within, err := s.check.within(s.Database, offsets.Range{Above: above, UpTo: boundary})
	if above == nil {
		within += " OR " + isNull
	}
	return snapshot.And(s.filter, within), err
}

func (s *Source) runStream(ctx context.Context, from offsets.Position) error {
	history := s.output.History()
	if history == nil {
		return errors.New("only a topic can follow a table, since the source reads back what it has sent")
	}
	if history.WasReset() {
		s.lastValue = nil
	}
	position, err := s.startingPosition(ctx, from)
	if err != nil {
		return err
	}
	if err := s.server().Note(ctx, &position); err != nil {
		return err
	}
	if err := s.noteColumns(ctx, &position); err != nil {
		return err
	}
	s.NoteChildren(s.Database, &position)
	position.Deletes = s.Deletes
	position.Mutable = s.Incremental == Append && s.Out.Mutable
	if position.Snapshot != nil {
		s.snapshotRows.Store(position.Snapshot.Rows)
	}
	if err := s.output.Write(0, nil, func() { s.setPosition(position) }); err != nil {
		return err
	}
	loop := &polling{source: s, ctx: ctx, position: position}
	if position.Snapshot != nil {
		if err := loop.prepareForNulls(); err != nil {
			return err
		}
		if loop.position, err = s.finishSnapshot(ctx, position); err != nil {
			return err
		}
	} else if !s.Follows() {
		slog.Info("the topic already has the whole snapshot; without --incremental there is no more to do", "table", s.Out.Name)
	}
	reconciles := s.asksToReconcile() && (!s.Once || from.Table != nil) // a snapshot just taken has nothing to mend
	reconciles = reconciles || position.RoundOwed
	if position.Poll != nil {
		hasNulls := s.warnOfBlindSpots(ctx)
		if hasNulls && s.keepsEveryRecord() {
			return loop.makeMutable(mayGetCheckValue)
		}
		changed, err := loop.looksChanged(hasNulls)
		if err != nil {
			return err
		}
		reconciles = reconciles || changed
		defer loop.close()
		if err := loop.follow(); err != nil {
			return err
		}
	}
	if reconciles {
		if err := s.reconcileAlone(ctx, loop); err != nil {
			return err
		}
	}
	return loop.storeSample()
}

func (s *Source) finishSnapshot(ctx context.Context, position offsets.Table) (_ offsets.Table, err error) {
	filter := s.filter
	if position.Poll != nil {
		if filter, err = s.snapshotFilter(nil, position.Poll.Safe); err != nil {
			return position, err
		}
	}
	done, err := s.Observer.awaitTurn(ctx, s.output)
	if err != nil {
		return position, err
	}
	defer done()
	if err := s.readSnapshot(ctx, *position.Snapshot, filter); err != nil {
		return position, err
	}
	position.Snapshot = nil
	if err := s.output.Write(0, nil, func() { s.setPosition(position) }); err != nil {
		return position, err
	}
	details := []any{"table", s.Out.Name, "rows", s.snapshotRows.Load()}
	if position.Poll != nil { // all of a small or new table may be left to it
		details = append(details, "rest", "polling reads the newest rows")
	}
	slog.Info("snapshot read", details...)
	return position, s.output.Commit()
}

// startingPosition checks a stored position, or makes the first.
func (s *Source) startingPosition(ctx context.Context, from offsets.Position) (position offsets.Table, err error) {
	if s.takesOver(from) {
		return s.takeOver(ctx, *from.Table)
	}
	if from.Table != nil {
		if err := s.job().CheckSame(from.Table.Job); err != nil {
			return position, fmt.Errorf("table %s: %w"+remedy.ResetEffect, s.Out.Name, err)
		}
		if poll := from.Table.Poll; poll != nil && poll.Unit != s.check.unit() {
			return position, fmt.Errorf("table %s: the check column %s became %s, so the stored position no longer applies; "+
				"take a new snapshot with ladle reset, or start a new topic with --topic"+remedy.ResetEffect, s.Out.Name, s.check.Name, s.check.Type)
		}
		return *from.Table, nil
	}
	if err := s.checkMergeKey(ctx); err != nil {
		return position, err
	}
	position.Job = s.job()
	if s.lastValue != nil {
		position.Poll = &offsets.Poll{Safe: s.lastValue, From: s.lastValue, Given: true, Unit: s.check.unit()}
		return position, nil
	}
	if key := s.resumeKey(); key != nil {
		position.Snapshot = &offsets.Snapshot{Key: key, Chunks: []offsets.Chunk{{}}}
	} else {
		position.Snapshot = &offsets.Snapshot{Since: s.output.History().Bookmark()}
	}
	if s.Incremental != "" {
		position.Poll = &offsets.Poll{Unit: s.check.unit()}
		position.Poll.Safe, err = s.snapshotBoundary(ctx)
	}
	return position, err
}

// warnOfBlindSpots reports whether it has found a row without a check value.
func (s *Source) warnOfBlindSpots(ctx context.Context) (hasNulls bool) {
	if s.Incremental == LastModified && len(s.Out.Key) == 0 {
		slog.Warn("without a key, a changed row is added beside its old version; name one with --merge-key", "table", s.Out.Name)
	}
	// Without an index this would scan the table, which is not worth a warning.
	quick, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	row, _, _ := snapshot.FirstRow(quick, s.Database, s.nullCheckQuery())
	if row != nil {
		slog.Warn("some rows have NULL in the check column; polling cannot see such a row, so it arrives only by reconciling",
			"table", s.Out.Name, "column", s.check.Name)
	}
	return row != nil
}
