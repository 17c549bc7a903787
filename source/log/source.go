package log

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Source is one attempt of a table's job.
type Source struct {
	table     *Table
	config    Config
	shape     snapshot.Shape
	logged    db.LogTable
	estimate  int64
	isPreview bool // so it must change nothing

	session  *session      // once the sink has joined it
	fallback stream.Source // instead of all the above
}

var _ stream.Source = (*Source)(nil)

// Open checks the server and the table. It hands a table that the log cannot serve to the fallback.
func (s *Source) Open(ctx context.Context) (plan stream.Plan, err error) {
	owner := s.table.stream
	if s.shape, err = snapshot.Describe(ctx, s.config.Selection); err != nil {
		return plan, err
	}
	summary, notReady := owner.check(ctx)
	if err := ignoreNotReady(notReady); err != nil {
		return plan, err
	}
	s.logged, err = owner.config.Log.Inspect(ctx, s.shape.Relation, s.keyColumns())
	if err = errors.Join(notReady, err); err != nil {
		return plan, err
	}
	if reason := cmp.Or(s.logged.Unserved, s.whyUnserved()); reason != "" {
		return s.openFallback(ctx, reason)
	}
	s.shape.Out.Mutable = true
	if err := errors.Join(s.shape.CheckWhere(ctx, s.config.Database, s.config.Where), s.shape.UseDeleteFlag(s.config.SoftDeleteColumn)); err != nil {
		return plan, err
	}
	if s.estimate, err = s.config.Database.EstimateRows(ctx, s.shape.Relation); err != nil {
		return plan, err
	}
	return stream.Plan{
		Table: s.shape.Out, Lanes: s.workers(), Summary: s.summary(summary),
		Resume: s.resume, Stream: owner.config.Name, Join: s.join,
	}, nil
}

func (s *Source) workers() int { return cmp.Or(s.config.Workers, 4) }

func (s *Source) keyColumns() []string { return s.shape.Out.Select(s.shape.Out.Key).Names() }

// whyUnserved gives the reasons that come from the flags, or that hold for any database.
func (s *Source) whyUnserved() string {
	switch {
	case len(s.shape.Children.Included) > 0:
		return "its rows include those of child tables; name the children too, and each gets a topic of its own"
	case len(s.shape.Relation.Table.Key) == 0:
		return "it has no primary key"
	case len(s.shape.Read.Key) == 0:
		return "--columns leaves out part of its key"
	case !s.shape.KeyIsUnique():
		return "--merge-key leaves out part of its own key, so a delete in the log would not name the row"
	case !s.shape.Relation.Ordered:
		return "its key has a type or a collation by which Ladle cannot look rows up"
	default:
		return ""
	}
}

func (s *Source) openFallback(ctx context.Context, reason string) (stream.Plan, error) {
	s.table.Ended(false)
	stream.Tell(ctx, func(state *stream.State) { state.OwedRound = nil })
	if err := s.exclude(ctx); err != nil {
		return stream.Plan{}, err
	}
	s.fallback = s.config.Fallback()
	plan, err := s.fallback.Open(ctx)
	if err != nil {
		return plan, fmt.Errorf("the log cannot serve table %s, because %s; and it cannot be followed by reconciling either: %w", s.shape.Out.Name, reason, err)
	}
	slog.Info("followed by reconciling, and not through the log", "table", s.shape.Out.Name, "cause", reason)
	resume := plan.Resume
	plan.Resume = func(ctx context.Context, from offsets.Position) error {
		return cmp.Or(resume(ctx, from), s.checkDeletes(from))
	}
	plan.Summary += "\nchanges: found by comparing the table with its topic from time to time. The log cannot serve it, because " + reason
	return plan, nil
}

// exclude stops the logging of a table that the log served before. If the table has lost its key, the
// database may refuse its writes until then, and no other table may be left to keep the stream's watch going.
func (s *Source) exclude(ctx context.Context) error {
	owner := s.table.stream
	if s.isPreview || s.logged.ID == "" {
		return nil
	}
	// If only this topic's flags are in the way, the log may serve the table for another.
	whole := s.shape.Relation.Table
	own, err := owner.config.Log.Inspect(ctx, s.shape.Relation, whole.Select(whole.Key).Names())
	if err != nil || own.Unserved == "" {
		return ignoreNotReady(err)
	}
	return owner.config.Log.Exclude(ctx, []string{own.ID})
}

func ignoreNotReady(err error) error {
	if _, isListOfSettings := errors.AsType[*db.NotReadyError](err); isListOfSettings {
		return nil
	}
	return err
}

func (s *Source) summary(log string) string {
	out := s.shape.Out
	changes := "inserts, updates, deletes and truncates"
	if s.config.NoDeletes {
		changes = "inserts and updates"
	}
	return fmt.Sprintf("read %s, about %d rows, with %d workers: %v\nkey: %s\nchanges: %s, from the log of stream %s; %s",
		out.Name, s.estimate, s.workers(), out.Columns, strings.Join(s.keyColumns(), ", "), changes, s.table.stream.config.Name, log)
}

func (s *Source) job() offsets.Job {
	database := s.config.Database
	return offsets.Job{Database: database.Kind() + ":" + database.Name(), Relation: s.shape.Relation.Name(), Where: s.config.Where, Incremental: Incremental}
}

// resume checks a stored position before the sink takes over its topic. It may be a poller's.
func (s *Source) resume(ctx context.Context, from offsets.Position) error {
	if from.Table == nil {
		return nil
	}
	name, stored := s.shape.Out.Name, from.Table.Job
	if err := cmp.Or(s.table.stream.config.Server.Check(ctx, name, from), s.shape.CheckChildren(from, s.config.Topic)); err != nil {
		return err
	}
	stored.Incremental, stored.CheckColumn = Incremental, ""
	if err := s.job().CheckSame(stored); err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	return s.checkDeletes(from)
}

// checkDeletes keeps the default from deleting rows that a topic may hold on purpose.
func (s *Source) checkDeletes(from offsets.Position) error {
	if from.Table != nil && !from.Table.Deletes && !s.config.Deletes && !s.config.NoDeletes && len(s.shape.Out.Key) > 0 {
		return fmt.Errorf("table %s: its topic was filled without deletes, so it may hold rows that the table has lost; "+
			"give --deletes to delete those and all later ones, or --no-deletes to keep them", s.shape.Out.Name)
	}
	return nil
}

func (s *Source) join(ctx context.Context) (_ stream.Transaction, err error) {
	if s.session == nil {
		if s.session, err = s.table.stream.join(ctx); err != nil {
			return nil, err
		}
	}
	return s.session.transaction, nil
}

// Run follows the table until ctx ends. When it returns, the table's rows are committed, or dropped with the session.
func (s *Source) Run(ctx context.Context, from offsets.Position, out stream.Output) error {
	if s.fallback != nil {
		return s.fallback.Run(ctx, from, out)
	}
	m := newMember(ctx, s, out)
	defer m.close()
	err := m.run(from.Table)
	if err != nil && ctx.Err() == nil && s.session.life.Err() == nil {
		err = m.explain(ctx, err)
	}
	if s.session.detach(m) != nil {
		return s.session.failureFor(m.topic())
	}
	return err
}

// Position is asked for only under the fallback, since the stream makes its own commits.
func (s *Source) Position(ctx context.Context) (offsets.Position, error) {
	if s.fallback == nil {
		return offsets.Position{}, errors.New("a table of a log stream has no position apart from the stream's commit")
	}
	return s.fallback.Position(ctx)
}

// Close leaves the log open for the other tables.
func (s *Source) Close() error {
	if s.session != nil {
		s.table.stream.release(s.session)
	}
	if s.fallback != nil {
		return s.fallback.Close()
	}
	return nil
}
