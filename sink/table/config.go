package table

import (
	"cmp"
	"time"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/timezone"
)

// The values of --update-mode.
const (
	Insert      = "insert"
	UpdateOnly  = "updateonly"
	AllowInsert = "allowinsert"
)

// Config describes the target. The zero value of each option is its default.
type Config struct {
	Database db.Database // stays open after Close
	Table    string      // for a topic, the default is the source table's name
	Columns  []string
	// UpdateKey decides which row a record replaces. For a topic, the default is its key.
	UpdateKey []string
	// UpdateMode by default is allowinsert for a topic with a key, updateonly for
	// an export with an UpdateKey, and otherwise insert.
	UpdateMode string
	BadRows    *badrows.Log // synced before each commit; nil stops at the first bad row
	// Zone relates instants to columns without a zone. A topic's sink records it.
	Zone timezone.Choice
	// MaxConnections bounds a parallel load. The default is 4.
	MaxConnections int
	// Connections, if set, limits those of all sinks of topics that share it.
	Connections *Connections
	// Retries is the same for all attempts of one job. It may be nil for a job that makes only one.
	Retries *RetryState

	// Shared lets a topic begin to fill a table that another topic feeds.
	Shared bool
	// Replay rebuilds the table from the topic's beginning, and switches at Finish.
	Replay bool
	// ParentWait is how long a topic's row may wait for the row that its foreign
	// key refers to. The default is five minutes.
	ParentWait time.Duration

	// Checkpoints says that an export commits as it goes, so it may load in parallel.
	Checkpoints       bool
	StagingTable      string
	ClearStagingTable bool
	// Filter is pgbulkload.filter: a PostgreSQL function that makes the table's
	// row from the fields of a record.
	Filter string
	// UncheckedConstraints is pgbulkload.check.constraints=NO: a row that breaks a
	// CHECK constraint is not a parse error to set aside, and fails the export.
	UncheckedConstraints bool
	// WithoutChildren keeps an export from matching rows of the tables that inherit from its target.
	WithoutChildren bool
}

// Updates reports whether the options ask for records to replace rows.
func (c Config) Updates() bool {
	return len(c.UpdateKey) > 0 || c.UpdateMode == UpdateOnly || c.UpdateMode == AllowInsert
}

// Validate finds the mistakes that need no database.
func (c Config) Validate() error {
	updates := c.Updates()
	switch mode := cmp.Or(c.UpdateMode, Insert); {
	case mode != Insert && mode != UpdateOnly && mode != AllowInsert:
		return fault.Usagef("--update-mode is %q; use updateonly, allowinsert or insert", mode)
	case c.UpdateMode == Insert && updates:
		return fault.Usagef("--update-mode insert matches no rows; leave out --update-key")
	case c.Replay && mode == UpdateOnly:
		return fault.Usagef("replay replaces all the rows, so --update-mode updateonly would leave none; use allowinsert")
	case c.ClearStagingTable && c.StagingTable == "":
		return fault.Usagef("--clear-staging-table needs --staging-table")
	case c.StagingTable != "" && updates:
		return fault.Usagef("--staging-table is for inserts; leave it out, since an export with --update-key is all or nothing by itself")
	case c.StagingTable != "" && c.Checkpoints:
		return fault.Usagef("--staging-table moves all rows at once, and sqoop.mysql.export.checkpoint.bytes commits as it goes; choose one")
	case c.Filter != "" && (updates || c.StagingTable != "" || len(c.Columns) > 0):
		return fault.Usagef("pgbulkload.filter inserts whole rows; leave out --update-key, --staging-table and --columns")
	}
	return nil
}

// Stats counts committed records by what they did.
type Stats struct {
	Inserted, Updated int64
	Unmatched         int64 // matched no row, under updateonly
	Deleted           int64 // rows that tombstones removed
	Superseded        int64 // gave way to a later record of their key in the same commit
}

// Add is the sum of two counts, such as those of two attempts.
func (s Stats) Add(t Stats) Stats {
	return Stats{
		Inserted: s.Inserted + t.Inserted, Updated: s.Updated + t.Updated, Unmatched: s.Unmatched + t.Unmatched,
		Deleted: s.Deleted + t.Deleted, Superseded: s.Superseded + t.Superseded,
	}
}
