package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// apply carries out the staged records that meet a condition on s. Each of them meets one of the portions' conditions.
func (l *link) apply(ctx context.Context, where string, portions []string) (stats Stats, err error) {
	s, r := l.sink, l.sink.route
	if r.mode == Insert {
		stats.Inserted, err = l.insertStaged(ctx, where)
		return stats, err
	}
	if stats.Superseded, err = l.dropSuperseded(ctx, where); err != nil {
		return stats, err
	}
	if l.stage.respelled && !s.config.Replay {
		dropped, err := l.settleSpellings(ctx, where)
		if err != nil {
			return stats, err
		}
		stats.Superseded += dropped
	}
	counts, err := l.session.Query(ctx, fmt.Sprintf("SELECT count(*), sum(ladle_deleted) FROM %s s WHERE %s", s.stageName, where))
	if err != nil {
		return stats, err
	}
	records, _ := strconv.ParseInt(counts[0][0], 10, 64)
	tombstones, _ := strconv.ParseInt(counts[0][1], 10, 64) // NULL without rows
	live := where + " AND " + notDeleted
	if l.stage.cleared {
		stats.Inserted, err = l.insertKeyed(ctx, live)
		return stats, err
	}
	if tombstones > 0 {
		if err := l.checkTombstones(ctx, where); err != nil {
			return stats, err
		}
		remove := s.syntax.Delete
		if r.unique {
			remove = s.syntax.DeleteByIndex
		}
		var spelling []db.Term
		if s.spellings != nil && !s.config.Replay { // which has the whole topic, and so knows that no other spelling lives
			spelling = s.spellings.exact
		}
		stats.Deleted, err = l.session.Exec(ctx, remove(s.rowsOf(r.target), s.stageName, l.key(), where+" AND "+isTombstone, spelling...))
	}
	if err != nil || records == tombstones {
		return stats, err
	}
	if err := l.checkIdentities(ctx, live); err != nil {
		return stats, err
	}
	var unmatched string
	if stats.Updated, unmatched, err = l.update(ctx, live, portions); err != nil {
		return stats, err
	}
	if rest := records - tombstones - stats.Updated; r.mode == UpdateOnly {
		stats.Unmatched = rest
	} else if rest > 0 {
		stats.Inserted, err = l.insertKeyed(ctx, live+" AND "+unmatched)
	}
	return stats, err
}

// mark replaces the marks with a query's sequence numbers.
func (l *link) mark(ctx context.Context, query string) (int64, error) {
	if err := run(ctx, l.session, "DELETE FROM "+l.sink.marksName); err != nil {
		return 0, err
	}
	return l.session.Exec(ctx, "INSERT INTO "+l.sink.marksName+" "+query)
}

// updatedColumns includes a text key, since the one that matched may differ in case.
func (l *link) updatedColumns() (columns []string) {
	r := l.sink.route
	for i, c := range r.columns {
		if !c.Fixed && (c.Kind == schemas.String || !slices.Contains(r.key, i)) {
			columns = append(columns, l.sink.config.Database.Quote(c.Name))
		}
	}
	return columns
}

// update changes the rows that records match. It counts those records, and
// gives the condition for the others.
func (l *link) update(ctx context.Context, where string, portions []string) (matched int64, unmatched string, err error) {
	s, r, key, columns := l.sink, l.sink.route, l.key(), l.updatedColumns()
	if r.unique && len(columns) > 0 {
		for _, portion := range portions {
			count, err := l.session.Exec(ctx, s.syntax.UpdateByIndex(s.rowsOf(r.target), s.stageName, key, columns, portion+" AND "+notDeleted))
			if err != nil {
				return 0, "", err
			}
			matched += count
		}
		return matched, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s t WHERE %s)", s.rowsOf(r.target), db.SameKey(key)), nil
	}
	// Without an index, looking for each record in the target could take a scan for each.
	matched, err = l.mark(ctx, fmt.Sprintf("SELECT DISTINCT s.ladle_seq FROM %s t JOIN %s s ON %s WHERE %s",
		s.rowsOf(r.target), s.stageName, db.SameKey(key), where))
	if err == nil && matched > 0 && len(columns) > 0 {
		_, err = l.session.Exec(ctx, s.syntax.Update(s.rowsOf(r.target), s.stageName, key, columns, where))
	}
	return matched, fmt.Sprintf("NOT EXISTS (SELECT 1 FROM %s m WHERE m.ladle_seq = s.ladle_seq)", s.marksName), err
}

// insertKeyed is insertStaged for rows that later records must find by their key.
func (l *link) insertKeyed(ctx context.Context, where string) (int64, error) {
	inserted, err := l.insertStaged(ctx, where)
	if err != nil {
		return 0, err
	}
	return inserted, l.checkNotRouted(ctx, where)
}

func (l *link) insertStaged(ctx context.Context, where string) (int64, error) {
	s, r := l.sink, l.sink.route
	columns, value, from := r.columns, "s.#", s.stageName+" s"
	if r.call != "" {
		columns = slices.DeleteFunc(slices.Clone(r.target.Columns), func(c db.TargetColumn) bool { return c.Generated })
		value, from = "f.#", from+", "+r.call
	}
	from += " WHERE " + where
	if r.target.SelfReferencing {
		from += " ORDER BY s.ladle_seq"
	}
	names := db.QuoteColumns(s.config.Database, columns)
	return l.session.Exec(ctx, s.insertFrom(r.target, names, db.EachName(names, value, ", "), from))
}

func (s *Sink) insertFrom(target *db.TargetTable, columns []string, values, from string) string {
	return fmt.Sprintf("INSERT INTO %s (%s)%s SELECT %s FROM %s", target.From, strings.Join(columns, ", "), s.syntax.Overriding, values, from)
}

// removeOldRows starts a replay's switch. Where the key is unique, the rows that
// will come back stay, so that no foreign key cascades from them.
func (l *link) removeOldRows(ctx context.Context) (err error) {
	r := l.sink.route
	if sp := l.sink.spellings; sp != nil && sp.isCreated() {
		if err := run(ctx, l.session, "DELETE FROM "+sp.table); err != nil {
			return err
		}
	}
	if !r.unique {
		l.stats.Deleted, err = l.session.Exec(ctx, "DELETE FROM "+l.sink.rowsOf(r.target))
		l.stage.cleared = true
		return err
	}
	if l.stage.cleared, err = l.sink.isEmpty(ctx, l.session, r.target); err != nil || l.stage.cleared {
		return err
	}
	if err := l.analyzeStage(ctx); err != nil {
		return err
	}
	var same []string
	for _, name := range l.key() {
		same = append(same, r.target.From+"."+name+" = s."+name)
	}
	l.stats.Deleted, err = l.session.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s s WHERE %s)",
		l.sink.rowsOf(r.target), l.sink.stageName, strings.Join(same, " AND ")))
	return cmp.Or(l.sink.waitForParent(err), err)
}
