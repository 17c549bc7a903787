package postgres

import (
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/db"
)

var _ db.ReadChecker = (*Database)(nil)

// CheckRead implements db.ReadChecker.
func (d *Database) CheckRead(ctx context.Context, r *db.Relation) error {
	rows, err := d.query(ctx, "SELECT quote_ident(current_user) WHERE NOT has_table_privilege($1::text, 'SELECT')", r.Name())
	if len(rows) == 0 {
		return err
	}
	return fmt.Errorf("user %s may not read table %s; run: GRANT SELECT ON %[2]s TO %[1]s;", rows[0][0], r.Name())
}
