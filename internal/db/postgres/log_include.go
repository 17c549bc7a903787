package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/db"
)

// Include waits for the table's writers even if it was published already: one
// may have committed before the stream's start, and not be visible yet.
func (l *changeLog) Include(ctx context.Context, r *db.Relation, key []string, waiting func(description string)) (db.LogTable, error) {
	if waiting == nil {
		waiting = func(string) {}
	}
	entry, _ := l.including.LoadOrStore(r.Name(), semaphore.NewWeighted(1))
	lock, _ := entry.(*semaphore.Weighted)
	if err := lock.Acquire(ctx, 1); err != nil {
		return db.LogTable{}, context.Cause(ctx)
	}
	defer lock.Release(1)
	table, err := l.inspect(ctx, r, key)
	for err == nil && table.Unserved == "" {
		if !table.published() {
			table, err = l.publish(ctx, r, key, waiting)
			continue
		}
		waited, waitErr := l.awaitWriters(ctx, table.ID, waiting)
		if waitErr != nil || !waited {
			return table.LogTable, waitErr
		}
		before := table.LogTable
		table, err = l.inspect(ctx, r, key)
		if table.LogTable == before {
			break
		}
	}
	return table.LogTable, err
}

// cacheMendedIn has the first minor release of each version whose sender notices
// that a table was published during a transaction that wrote to it. An earlier one
// may leave out that table's changes from then on, until the publication changes again.
var cacheMendedIn = map[int]int{14: 18, 15: 13, 16: 9, 17: 5}

func (l *changeLog) publish(ctx context.Context, r *db.Relation, key []string, waiting func(string)) (inspection, error) {
	add := "ALTER PUBLICATION " + quote(l.publication) + " ADD TABLE ONLY " + r.Name()
	table, err := l.addMember(ctx, r, key, waiting, add)
	if err != nil || table.Unserved != "" || table.Minor >= cacheMendedIn[l.version] {
		return table, err
	}
	if _, err := l.awaitWriters(ctx, table.ID, waiting); err != nil {
		return table, err
	}
	return l.addMember(ctx, r, key, waiting, l.dropMember(r.Name()), add)
}

var errUnserved = errors.New("the table cannot be served")

// addMember inspects the table again while it holds the lock, and commits only if its writes are safe.
func (l *changeLog) addMember(ctx context.Context, r *db.Relation, key []string, waiting func(string), statements ...string) (table inspection, _ error) {
	confirm := func(ctx context.Context, conn *pgconn.PgConn) error {
		answers, err := l.exchangeRead(ctx, conn, l.inspectQuestion(r))
		if err != nil {
			return err
		}
		if table, err = l.judge(answers[0], r, key); err == nil && table.Unserved != "" {
			return errUnserved
		}
		return err
	}
	err := poll(ctx, func() (bool, error) {
		err := l.alter(ctx, l.bulk, confirm, statements...)
		if hasState(err, lockNotAvailable) {
			waiting("a lock on table " + r.Name() + ", which a change of schema, an index build or a vacuum holds")
			return false, nil
		}
		return true, err
	})
	const uniqueViolation = "23505"
	switch {
	case errors.Is(err, errUnserved), hasState(err, duplicateObject), hasState(err, uniqueViolation), hasState(err, undefinedTable):
		table, err = l.inspect(ctx, r, key) // it changed, or someone else added it
	case err != nil:
		err = fmt.Errorf("adding table %s to publication %s: %w", r.Name(), l.publication, l.explainSlot(ctx, err))
	}
	return table, err
}

// writersSQL lists the transactions that may have written to the table $1 or its
// partitions. One that is prepared keeps its virtual id, and has no process.
const writersSQL = `
SELECT DISTINCT virtualtransaction, CASE WHEN pid IS NULL THEN 'a prepared transaction (see pg_prepared_xacts)'
  ELSE coalesce((SELECT 'a transaction in ' || ` + sessionLabel + ` || coalesce(', since ' || xact_start, '')
    FROM pg_stat_activity a WHERE a.pid = l.pid), 'a transaction in process ' || pid) END
FROM pg_locks l WHERE locktype = 'relation' AND granted AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND relation = ANY (ARRAY(SELECT m.oid FROM pg_class c JOIN pg_class m ON ` + inFamily + ` WHERE c.oid = $1))`

// awaitWriters waits for those of this moment. What they wrote before the table was published is not in the stream.
func (l *changeLog) awaitWriters(ctx context.Context, id string, waiting func(string)) (waited bool, _ error) {
	return outlast(ctx, waiting, func() ([][]string, error) {
		answers, err := l.ask(ctx, l.catalog, question{writersSQL, []string{id}})
		return slices.Concat(answers...), err
	})
}

// outlast waits until none is left of the transactions that list first gives, each as an id and a description.
func outlast(ctx context.Context, waiting func(string), list func() ([][]string, error)) (waited bool, _ error) {
	var open [][]string
	err := poll(ctx, func() (bool, error) {
		writers, err := list()
		if err != nil {
			return false, err
		}
		if waited {
			writers = slices.DeleteFunc(writers, func(writer []string) bool {
				return !slices.ContainsFunc(open, func(earlier []string) bool { return earlier[0] == writer[0] })
			})
			if len(writers) > 0 && waiting != nil {
				waiting(writers[0][1])
			}
		}
		open, waited = writers, waited || len(writers) > 0
		return len(open) == 0, nil
	})
	return waited, err
}

// Exclude implements db.Log.
func (l *changeLog) Exclude(ctx context.Context, ids []string) error {
	if !l.ownsPublication() || len(ids) == 0 {
		return nil
	}
	return poll(ctx, func() (bool, error) {
		members, err := l.query(ctx, membersSQL+" AND c.oid::text = ANY ($2::text[])", l.publication, textArray(ids...))
		done := true
		for _, member := range members {
			if err := l.removeMember(ctx, l.bulk, member[0]); hasState(err, lockNotAvailable) {
				done = false
			} else if err != nil {
				return false, err
			}
		}
		return done, err
	})
}

func (l *changeLog) dropMember(name string) string {
	return "ALTER PUBLICATION " + quote(l.publication) + " DROP TABLE ONLY " + name
}

// removeMember tries once, and does not mind a table that has gone meanwhile.
func (l *changeLog) removeMember(ctx context.Context, pool *pgxpool.Pool, name string) error {
	err := l.alter(ctx, pool, nil, l.dropMember(name))
	if err == nil || hasState(err, undefinedObject) || hasState(err, undefinedTable) {
		return nil
	}
	return fmt.Errorf("removing table %s from publication %s: %w", name, l.publication, err)
}
