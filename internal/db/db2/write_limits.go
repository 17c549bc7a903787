package db2

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// CheckTable implements db.TableChecker. The number of columns and the length of a row depend on the
// table space's pages, so they are left to the server, whose CREATE TABLE counts each column as full.
func (d *Database) CheckTable(_ context.Context, t *schemas.Table, _ []string) error {
	return db.Limits{Product: "DB2", NameBytes: longestName, KeyColumns: 64}.Check(t)
}
