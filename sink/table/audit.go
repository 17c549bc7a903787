package table

import (
	"context"
	"errors"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Audit finds, for --dry-run, the grants that a topic's first write would lack.
// It follows a Check, also one that failed.
func (s *Sink) Audit(ctx context.Context, _ stream.Plan) error {
	checker, ok := s.config.Database.(db.GrantChecker)
	if !ok || !s.streams() || s.ledger == nil {
		return nil
	}
	changing := []string{db.Select, db.Insert, db.Update}
	needed := map[string][]string{Insert: {db.Insert}, UpdateOnly: {db.Select, db.Update}, AllowInsert: changing}[s.intent.mode]
	target := s.ledger.schema + s.config.Database.Quote(s.ledger.table)
	return s.withSession(ctx, func(session db.Session) error {
		check := func(name string, need db.Need) error {
			if existing, err := s.config.Database.Describe(ctx, name); err == nil {
				need.From, need.Existing = existing.From, existing.Table
			} else if !errors.Is(err, db.ErrNoTable) {
				return err
			}
			return checker.CheckGrants(ctx, session, need)
		}
		return errors.Join(
			check(target, db.Need{From: target, Privileges: needed, Temporary: s.intent.mode != Insert}),
			check(s.ledger.from, db.Need{From: s.ledger.from, Privileges: changing}))
	})
}
