package postgres

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
)

var _ db.StreamLister = (*Database)(nil)

// Streams implements db.StreamLister.
func (d *Database) Streams(ctx context.Context) (names []string, err error) {
	if d.version < oldestLogVersion {
		return nil, nil
	}
	rows, err := d.query(ctx, `SELECT substr(name, length('ladle_') + 1) FROM (
		SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION SELECT pubname FROM pg_publication
	) AS made(name) WHERE starts_with(name, 'ladle_') ORDER BY 1`)
	for _, row := range rows {
		names = append(names, row[0])
	}
	return names, err
}
