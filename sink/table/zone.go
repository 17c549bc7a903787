package table

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// chooseZone follows the route and the ledger of a topic's sink.
func (s *Sink) chooseZone() (err error) {
	choice, recorded := s.config.Zone, s.ledger.zone
	if recorded == nil && s.ledger.hasRows() {
		recorded = schemas.UTC // as every sink was before zones were recorded
	}
	matters := false
	for i, from := range s.route.sources {
		matters = matters || from >= 0 && schemas.NeedsZone(s.plan.Table.Columns[from].Kind, s.route.columns[i].Kind)
	}
	if matters && s.ledger.hasRows() && !s.config.Replay {
		s.zone, err = choice.ForExisting(recorded, "table "+s.route.target.Table.Name, "rebuild it with ladle replay and the new zone"+remedy.ReplayEffect)
	} else {
		s.zone, err = choice.ForNew(recorded)
	}
	return err
}

// Zone is the one that sinks have written a table's times in, or nil if none has.
func Zone(ctx context.Context, database db.Database, target *db.TargetTable) (zone *schemas.Zone, err error) {
	err = withLedger(ctx, database, target, func(l *ledger, session db.Session) error {
		topics, err := session.Query(ctx, fmt.Sprintf("SELECT topic FROM %s WHERE table_name = %s AND next_offset > 0", l.from, l.literal(l.table)))
		if err != nil || len(topics) == 0 {
			return err
		}
		l.topic = topics[0][0]
		stored, err := l.read(ctx, session)
		zone = cmp.Or(stored.zone, schemas.UTC)
		return err
	})
	return zone, err
}
