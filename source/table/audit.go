package table

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
)

// Audit finds, for --dry-run, what Open leaves to the first read or does not
// stop for. It follows an Open, also one that failed.
func (s *Source) Audit(ctx context.Context) (warnings []string, err error) {
	if s.Out == nil {
		return nil, nil
	}
	var problems []error
	if s.Where == "" { // else Open has tried it
		if _, _, err := snapshot.FirstRow(ctx, s.Database, db.Query{Table: s.Read, From: s.Relation.From, Where: "1 = 0"}); err != nil {
			problems = append(problems, err)
		}
	}
	if s.Incremental != "" {
		problems = append(problems, s.Observer.check(ctx))
	}
	if s.check.Name == "" || s.Query != "" || s.Import {
		return nil, errors.Join(problems...)
	}
	unindexed, err := s.lacksIndex(ctx)
	if unindexed {
		warnings = append(warnings, fmt.Sprintf("check column %s has no index, so each poll scans the table; run: %s",
			s.check.Name, IndexStatement(s.Database, s.Relation, s.check.Name)))
	}
	return warnings, errors.Join(append(problems, err)...)
}

// lacksIndex is false for a view, whose indexes are on the tables behind it.
func (s *Source) lacksIndex(ctx context.Context) (bool, error) {
	traits, err := s.Database.Traits(ctx, s.Relation)
	if err != nil || len(traits.Indexed) > 0 {
		return err == nil && !slices.Contains(traits.Indexed, s.check.Name), err
	}
	tables, err := s.Database.Tables(ctx)
	return slices.Contains(tables, s.Relation.Table.Name), err
}

var notInIndexName = regexp.MustCompile(`\W+`)

// IndexStatement creates the index that polling on a column needs.
func IndexStatement(database db.Database, r *db.Relation, column string) string {
	create, from := "CREATE INDEX", r.Name()
	switch database.Kind() {
	case "postgres":
		create += " CONCURRENTLY" // else writers wait for it
	case "sqlite":
		from = database.Quote(r.Table.Name) // it takes no schema here
	}
	name := fmt.Sprintf("%.40s_%.16s_ix", notInIndexName.ReplaceAllString(r.Table.Name, "_"), notInIndexName.ReplaceAllString(column, "_"))
	return fmt.Sprintf("%s %s ON %s (%s)", create, database.Quote(name), from, database.Quote(column))
}
