package table

import (
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/db"
)

// rowsOf names the rows of a table that records may match. Those of its children belong
// to other topics, and may repeat its keys. An export matches them, as a plain UPDATE does.
func (s *Sink) rowsOf(t *db.TargetTable) string {
	if t.SeparateChildren && s.streams() || s.config.WithoutChildren {
		return db.Only + t.From
	}
	return t.From
}

// mayRoute reports whether an inserted row could go to a child table, where rowsOf would not find it again.
func (s *Sink) mayRoute() bool { return s.streams() && s.route.target.MayRoute }

// checkNotRouted follows the insert of the staged records that meet a condition, and fails if one of them went to a child.
func (l *link) checkNotRouted(ctx context.Context, where string) error {
	s, target := l.sink, l.sink.route.target
	if !s.mayRoute() {
		return nil
	}
	routed, err := l.session.Query(ctx, fmt.Sprintf(
		"SELECT 1 FROM %s s WHERE %s AND NOT EXISTS (SELECT 1 FROM %s t WHERE %s) AND EXISTS (SELECT 1 FROM %s t WHERE %[4]s) LIMIT 1",
		s.stageName, where, s.rowsOf(target), db.SameKey(l.key()), target.From))
	if err != nil || len(routed) == 0 {
		return err
	}
	return fmt.Errorf("a trigger or rule sent an inserted row to an INHERITS child, where later updates and deletes would not reach it; "+
		"Ladle follows a BEFORE INSERT row trigger whose function names the child after INSERT INTO, or has EXECUTE or PERFORM and RETURN NULL, "+
		"so write the trigger of %s in that way, or use PARTITION BY", target.From)
}
