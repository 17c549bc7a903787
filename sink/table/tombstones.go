package table

import (
	"context"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

// checkTombstones precedes the deletes. It stops where a tombstone might remove a
// row that lives on under another spelling of its key, and the sink cannot tell.
// A replay can, since it has every record.
func (l *link) checkTombstones(ctx context.Context, where string) error {
	s := l.sink
	if !s.streams() || s.config.Replay {
		return nil
	}
	for _, c := range s.route.keyColumns() {
		if c.LooseCollation != "" {
			return fmt.Errorf("key column %s has the collation %s, which can take two keys for one, so a delete could remove the row "+
				"of a key that only changed its case; create the table again with COLLATE BINARY on that column, and run ladle replay",
				c.Name, c.LooseCollation)
		}
	}
	if !s.spellings.hasUntrackedKeys() {
		return nil
	}
	// A key that has its plain spelling among the tombstones is known to be gone.
	key := db.KeyOf("s", l.key())
	doubtful, err := l.session.Query(ctx, fmt.Sprintf(
		"SELECT %s FROM %s s JOIN %s t ON %s WHERE %s AND %s GROUP BY %[1]s HAVING min(s.ladle_variant) > 0",
		key, s.stageName, s.rowsOf(s.route.target), db.SameKey(l.key()), where, isTombstone))
	if err != nil || len(doubtful) == 0 {
		return err
	}
	return fmt.Errorf("the topic deletes the key %q in a spelling that the column does not keep, such as upper case or final blanks, "+
		"and the row may belong to another spelling, since the table had rows before Ladle tracked them; run ladle replay once"+remedy.ReplayEffect+". "+
		"If it cannot be replayed, delete that row, start the sink again, and run ladle verify --repair", strings.Join(doubtful[0], ", "))
}

// storeUntrackedKeys records, in the first link's transaction, that the sink has begun to write such keys.
// That link commits before the others, so the record is never later than the rows.
func (s *Sink) storeUntrackedKeys(ctx context.Context) error {
	if !s.spellings.hasUntrackedKeys() || s.ledger.untrackedKeys {
		return nil
	}
	first := s.links[0]
	if err := first.begin(ctx); err != nil {
		return err
	}
	s.ledger.untrackedKeys = true
	return s.ledger.describe(ctx, first.session, s.identity.ID, s.shape, s.zone, s.spellings)
}
