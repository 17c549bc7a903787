package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
)

// identity is the columns that tell one row from another. Without any, a row is
// known by all its values.
func (s *Source) identity() []int {
	switch {
	case s.KeyIsUnique():
		return s.Out.Key
	case len(s.Read.Key) > 0:
		return s.Read.Key
	case s.Incremental == LastModified:
		return s.Out.Key // see checkMergeKey
	}
	return nil
}

// hasVersions reports whether rows may share a --merge-key, the newest standing for it.
func (s *Source) hasVersions() bool {
	return s.Incremental != "" && len(s.Out.Key) > 0 && !slices.Equal(s.identity(), s.Out.Key)
}

// oldestFirst is the order in which rows must be read, if any.
func (s *Source) oldestFirst() []string {
	if !s.hasVersions() {
		return nil
	}
	return []string{"CASE WHEN " + s.Database.Quote(s.check.Name) + " IS NOT NULL THEN 1 ELSE 0 END", s.Database.SortKey(s.check.Column)}
}

// checkMergeKey refuses a key that is all there is to know a changing row by, if
// rows share it. Each poll would take one of them for a change to the other.
func (s *Source) checkMergeKey(ctx context.Context) error {
	if len(s.Read.Key) > 0 || len(s.identity()) == 0 {
		return nil
	}
	key := s.Read.Select(s.Out.Key)
	var columns []string
	for i, name := range key.Names() {
		columns, key.Key = append(columns, s.Database.Quote(name)), append(key.Key, i)
	}
	list := strings.Join(columns, ", ")
	shared := db.Query{From: s.Relation.From, Where: s.filter}.Unlimited(list) + " GROUP BY " + list + " HAVING COUNT(*) > 1"
	row, values, err := snapshot.FirstRow(ctx, s.Database, db.Query{Table: key, From: db.Subquery(shared)})
	if row == nil || err != nil {
		return err
	}
	return fmt.Errorf("table %s: several rows have the %s, so their changes cannot be told apart; "+
		"give a --merge-key that is unique, or --incremental append if rows never change", s.Out.Name, key.DescribeKey(values))
}

// noteColumns records in a position the columns that were added since it was
// stored, and forgets those that no row is read again without.
func (s *Source) noteColumns(ctx context.Context, position *offsets.Table) error {
	if len(s.identity()) > 0 {
		if s.Incremental == Append {
			position.Columns = inOrderOfArrival(position.Columns, s.Out.Names())
		}
		return nil
	}
	s.added = slices.DeleteFunc(slices.Clone(position.Added), func(added offsets.AddedColumn) bool {
		polled := added.UpTo != nil && offsets.Range{Above: position.Poll.Safe}.Holds(*added.UpTo)
		return s.Out.Index(added.Name) < 0 || position.Snapshot == nil && !polled
	})
	for _, name := range s.Out.Names() {
		if position.Columns == nil || slices.Contains(position.Columns, name) {
			continue
		}
		added := offsets.AddedColumn{Name: name}
		if position.Snapshot == nil && position.Poll != nil {
			var err error
			if added.UpTo, err = s.greatestPlausible(ctx); err != nil {
				return err
			}
		}
		s.added = append(s.added, added)
	}
	position.Columns, position.Added = s.Out.Names(), s.added
	return nil
}

// inOrderOfArrival puts the current columns that are new after the others.
func inOrderOfArrival(earlier, current []string) []string {
	kept := slices.DeleteFunc(slices.Clone(earlier), func(name string) bool { return !slices.Contains(current, name) })
	added := slices.DeleteFunc(slices.Clone(current), func(name string) bool { return slices.Contains(earlier, name) })
	return append(kept, added...)
}

// greatestPlausible is the top check value, apart from those that no mark will soon reach.
func (s *Source) greatestPlausible(ctx context.Context) (*offsets.Value, error) {
	limits, err := s.limits(ctx)
	if err != nil {
		return nil, err
	}
	ceiling := limits.Present
	if s.check.isTime() {
		ceiling = new(ceiling.Add(widestZoneGap))
	} else if ceiling != nil {
		ceiling = new(ceiling.Add(s.rules.Margin))
	}
	return s.greatest(ctx, offsets.Range{UpTo: ceiling})
}
