package table

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/ladle-cdc/ladle/internal/db"
)

// findLedger is nil where no sink has ever written to the target's schema.
func findLedger(ctx context.Context, database db.Database, target *db.TargetTable) (*ledger, error) {
	l := newLedger(database, target.Schema, target.Table.Name, "")
	if _, err := database.Describe(ctx, l.from); errors.Is(err, db.ErrNoTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l, nil
}

// withLedger calls read with a table's ledger and a connection, unless no sink has written to the table's schema.
func withLedger(ctx context.Context, database db.Database, target *db.TargetTable, read func(*ledger, db.Session) error) error {
	l, err := findLedger(ctx, database, target)
	if l == nil {
		return err
	}
	session, err := database.Connect(ctx, streamLockWait)
	if err != nil {
		return err
	}
	defer session.Close()
	return read(l, session)
}

// Stored gives, for each topic that a sink has written to a table, the first
// offset of each partition that the table lacks. It takes no lock.
func Stored(ctx context.Context, database db.Database, target *db.TargetTable) (next map[string][]int64, err error) {
	err = withLedger(ctx, database, target, func(l *ledger, session db.Session) error {
		lines, err := session.Query(ctx, fmt.Sprintf("SELECT topic, next_offset FROM %s WHERE table_name = %s ORDER BY part", l.from, l.literal(l.table)))
		next = map[string][]int64{}
		for _, line := range lines {
			offset, _ := strconv.ParseInt(line[1], 10, 64) // a sink reports a damaged line
			next[line[0]] = append(next[line[0]], max(offset, 0))
		}
		return err
	})
	return next, err
}

// Hold begins an export's transaction, and keeps every running sink of the table
// from committing until Commit, without fencing it. What is read from the source
// after Hold is therefore no older than any row in the table.
func (s *Sink) Hold(ctx context.Context) error {
	ledger, err := findLedger(ctx, s.config.Database, s.route.target)
	if err == nil {
		err = s.links[0].begin(ctx)
	}
	if err == nil && ledger != nil {
		err = run(ctx, s.links[0].session, fmt.Sprintf("UPDATE %s SET version = version WHERE table_name = %s", ledger.from, ledger.literal(ledger.table)))
	}
	return s.explain(ctx, err)
}

// Apply carries out an export's records so far, in its open transaction, so that
// later records of the same keys follow them and do not replace them.
func (s *Sink) Apply(ctx context.Context) error {
	l := s.links[0]
	for _, lane := range s.lanes {
		if err := errors.Join(lane.send(ctx, false), lane.wait(ctx)); err != nil {
			return s.explain(ctx, err)
		}
	}
	if l.stage.rows == 0 {
		return nil
	}
	err := l.applyStage(ctx)
	l.stage.committed()
	l.stage.churn = 0 // truncating would end the transaction in some databases
	return s.explain(ctx, err)
}
