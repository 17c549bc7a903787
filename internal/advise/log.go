package advise

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/logging"
)

// chooseLog has the tables read from the log, if the server and the user are ready for every one that the log can serve.
func (a *Advice) chooseLog(ctx context.Context) error {
	if a.source.Log == nil {
		return nil
	}
	_, err := a.source.Log.Check(ctx)
	if err := a.noteNotReady(ctx, err); err != nil {
		return err
	}
	unserved := make([]string, len(a.choices))
	for i, c := range a.choices {
		unserved[i], err = a.source.Unserved(ctx, c.name, c.listed)
		if err := a.noteNotReady(ctx, err); err != nil {
			return err
		}
	}
	for _, problem := range a.notReady {
		slog.Warn("the tables will be polled, since the log cannot be read yet", "cause", problem)
	}
	a.readsLog = len(a.notReady) == 0
	for i := range a.choices {
		switch c := &a.choices[i]; {
		case !a.readsLog:
		case unserved[i] == "":
			c.logged, c.settings, c.reasons = true, nil, nil
		default:
			c.reasons = slices.Insert(c.reasons, 0, "The log cannot serve it, because "+unserved[i]+".")
		}
	}
	return nil
}

// noteNotReady keeps each problem once. It gives back an error that says nothing of the server's readiness.
func (a *Advice) noteNotReady(ctx context.Context, err error) error {
	if err == nil || fault.IsTransient(err) || ctx.Err() != nil {
		return err
	}
	problems := []error{err}
	if notReady, ok := errors.AsType[*db.NotReadyError](err); ok {
		problems = notReady.Problems
	}
	for _, problem := range problems {
		if !slices.ContainsFunc(a.notReady, func(known error) bool { return db.Cure(known) == db.Cure(problem) }) {
			a.notReady = append(a.notReady, problem)
		}
	}
	return nil
}

// ReadsLog reports whether the file has the log read.
func (a *Advice) ReadsLog() bool { return a.readsLog }

// writeMethod says how changes are found, and what would let the log be read.
func (d *draft) writeMethod(indent string) {
	if d.readsLog {
		d.comment(indent, "Changes are read from the database's log. When this pipeline is retired, run 'ladle drop-stream --pipeline FILE'.")
		d.key(indent, "incremental", "log")
		d.settings(indent, d.request.Log)
		switch {
		case d.request.Deletes:
			d.key(indent, "deletes", "true")
		case !d.request.NoDeletes:
			d.comment(indent, "Deleted rows are removed from the targets too. To keep them, add 'no-deletes: true'.")
		}
		return
	}
	if len(d.notReady) > 0 {
		d.comment(indent, "The database's log would give every change at once, with no check column. To read it, see to these, and run 'ladle init' again:")
	}
	for _, problem := range d.notReady {
		// On one line, so that a statement can be copied.
		d.WriteString(indent + "#   " + logging.Printable(problem.Error()) + "\n")
	}
	if !d.request.Deletes {
		d.comment(indent, "Deleted rows stay in the targets. To remove them too, add 'deletes: true' to a table with a key.")
	}
	d.comment(indent, "Polling the check column finds changes within a second. Reconciling reads a whole table, and finds the rest.")
}
