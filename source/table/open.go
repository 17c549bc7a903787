package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Open looks up the table and checks every flag against it.
func (s *Source) Open(ctx context.Context) (plan stream.Plan, err error) {
	if err := s.Validate(); err != nil {
		return plan, err
	}
	if s.Shape, err = describe(ctx, s.Config); err != nil {
		return plan, err
	}
	s.Deletes = s.deletesFrom(s.Shape)
	if s.SplitBy != "" {
		if at, err := s.findColumn(s.SplitBy); err == nil {
			s.splitBy = &s.Relation.Table.Columns[at]
		} else if s.Query == "" && !strings.Contains(s.SplitBy, "(") || s.BoundaryQuery != "" {
			return plan, fmt.Errorf("--split-by: %w", err)
		} else {
			slog.Warn("--split-by is not used, since it is not among the columns read; no row depends on it", "column", s.SplitBy)
		}
	}
	if err := errors.Join(s.openFilter(ctx), s.openCheckColumn(ctx), s.openDeleteFlag()); err != nil {
		return plan, err
	}
	if s.estimate, err = s.Database.EstimateRows(ctx, s.Relation); err != nil {
		return plan, err
	}
	return stream.Plan{Table: s.Out, Lanes: s.lanes(), Partial: s.lastValue != nil, Summary: s.summary(), Resume: s.resume}, nil
}

// lanes is one where rows may share a key, which must then keep their order.
func (s *Source) lanes() int {
	if s.Out.Mutable && !s.KeyIsUnique() && (s.Query == "" || !s.splitsByKey()) {
		return 1
	}
	return s.Workers
}

// splitsByKey reports whether the --split-by column is part of what identifies a row.
func (s *Source) splitsByKey() bool {
	return s.splitBy != nil && slices.Contains(s.Out.Key, s.Out.Index(s.splitBy.Name))
}

func (s *Source) openFilter(ctx context.Context) error {
	if err := s.CheckWhere(ctx, s.Database, s.Where); err != nil {
		return err
	}
	var bounds string
	if s.BoundaryQuery != "" {
		if !s.Import && s.Incremental != "" {
			return fault.Usagef("--boundary-query would leave out the rows that polling is for; use --where")
		}
		var err error
		if bounds, err = s.boundaryCondition(ctx); err != nil {
			return err
		}
	}
	s.filter = snapshot.And(s.Where, bounds, s.Children.Filter)
	return nil
}

func (s *Source) openCheckColumn(ctx context.Context) error {
	if s.Incremental == "" {
		return nil
	}
	at, err := s.findColumn(s.CheckColumn)
	if err != nil {
		return fmt.Errorf("--check-column: %w", err)
	}
	if s.check, err = newCheckColumn(s.Out.Name, s.Relation.Table.Columns[at]); err != nil {
		return err
	}
	if err := s.checkIsSent(); err != nil {
		return err
	}
	s.rules = s.check.rules(s.MaxSkew, len(s.identity()) == 0)
	s.rules.AppendOnly = s.Incremental == Append && len(s.Out.Key) == 0
	// Scripts for MySQL start a time at 0 or 0000-00-00, meaning from the beginning.
	if s.LastValue != "" && (!s.check.isTime() || strings.Trim(s.LastValue, "0-:. ") != "") {
		value, err := s.check.parseLastValue(s.LastValue, s.Incremental)
		if err != nil {
			return err
		}
		s.lastValue = &value
	}
	if !s.check.isTime() && s.check.Scale == 0 {
		if s.sequence, err = s.Database.Sequence(ctx, s.Relation, s.check.Name); err != nil {
			return err
		}
		if s.sequence != nil && s.sequence.Unordered != "" {
			return fmt.Errorf("table %s: polling on %s would miss rows: %s", s.Out.Name, s.check.Name, s.sequence.Unordered)
		}
	}
	return s.Observer.check(ctx)
}

// checkIsSent makes sure that a restart can find the check values in the topic.
func (s *Source) checkIsSent() error {
	if s.Import {
		return nil
	}
	at := s.Out.Index(s.check.Name)
	if at < 0 {
		return fault.Usagef("--columns must include the check column %s", s.check.Name)
	}
	if sent, err := newCheckColumn(s.Out.Name, s.Out.Columns[at]); err != nil || sent.unit() != s.check.unit() {
		return fault.Usagef("the check column %s cannot be mapped from %s to %s; leave it out of the --map flags",
			s.check.Name, s.check.Type, s.Out.Columns[at].Type)
	}
	return nil
}

func (s *Source) summary() string {
	summary := fmt.Sprintf("read %s, about %d rows, with %d workers: %v", s.Out.Name, s.estimate, s.lanes(), s.Out.Columns)
	if len(s.Out.Key) > 0 {
		summary += "\nkey: " + strings.Join(s.Out.Select(s.Out.Key).Names(), ", ")
	}
	if s.Incremental != "" {
		summary += fmt.Sprintf("\nincremental: %s by %s", s.Incremental, s.check.Name)
	}
	if s.Deletes {
		summary += fmt.Sprintf("\ndeletes: up to %g%% of the rows at once", s.MaxDeletePercent)
	}
	return summary
}

func (s *Source) job() offsets.Job {
	return offsets.Job{
		Database: s.Database.Kind() + ":" + s.Database.Name(), Relation: s.Relation.Name(), Where: s.Where,
		Incremental: s.Incremental, CheckColumn: s.check.Name,
	}
}
