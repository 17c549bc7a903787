// Package table reads a database table or query: first a snapshot in parallel
// chunks, then, if asked, polls by the rules of package offsets.
//
// Invariant: the snapshot and polling share out the rows by the check column,
// at a boundary that is already safe, so no version of a row is read by both.
// See TestRowsChangedDuringTheSnapshotArriveOnce.
//
// Invariant: no row is committed unless the table still had the planned columns
// after the row was read. See TestAddedColumnReopens.
//
// Invariant: no statement stays open while the sink or --max-rate makes its rows
// wait. See TestStalledSinkHoldsNoTable.
//
// Invariant: reconciling writes only between polls, what it has reread then, and
// only for keys that polling has not sent since the topic was read. So it neither
// repeats a change nor undoes a newer one. See TestReconcilingBesideWriters
// and TestRowPolledDuringARoundIsNotRepeated.
package table

import (
	"cmp"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// The values of Config.Incremental.
const (
	Append       = "append"
	LastModified = "lastmodified"
)

// Never, as Config.ReconcileInterval, turns reconciling off.
const Never time.Duration = -1

// Config says what to read.
type Config struct {
	Database db.Database
	Observer *Observer       // shared by all tables of the database
	Budget   *offsets.Budget // shared by all tables of the process
	// Address is the server's, and MovedFrom that of one whose topics it may go on with.
	Address, MovedFrom string

	Topic   string // for messages
	Table   string
	Query   string
	Name    string // for a query's rows
	Columns []string
	Where   string
	// Chosen are the tables that are copied with this one. Those that inherit from it are not read through it.
	Chosen db.ChosenTables
	// MergeKey replaces the primary key as what identifies a row.
	MergeKey []string
	// MapColumn and MapType give new types by column name and by SQL type.
	MapColumn, MapType map[string]string

	Workers       int
	SplitBy       string
	BoundaryQuery string

	Incremental  string
	CheckColumn  string
	LastValue    string
	MaxSkew      time.Duration
	PollInterval time.Duration

	// ReconcileInterval is the pause between rounds: zero for as often as 1% of
	// the time allows, or Never.
	ReconcileInterval time.Duration
	Deletes           bool
	MaxDeletePercent  float64
	SoftDeleteColumn  string
	MaxRate           int // sizes chunks, and paces a round's scan, whose rows do not pass the pipeline

	// FromLog lets the source go on with a topic that a log stream has filled.
	FromLog bool
	// InsteadOfLog is for a table that the log cannot serve. It is followed by reconciling,
	// whatever filled its topic before, and Deletes applies only if it has a key.
	InsteadOfLog bool

	// Once stops polling when all that is visible has been sent.
	Once bool
	// Import is for a sink that keeps no history. There is no polling: an
	// incremental job waits until its mark is safe, and reads up to it.
	Import bool

	fewestChunkRows, smallRows, chunkSpoolBytes int64 // lowered by tests, to cut tiny tables
}

// withoutConditions fills Sqoop's placeholder for a split's condition, also with
// the backslash that was meant for a shell.
var withoutConditions = strings.NewReplacer(`\$CONDITIONS`, "(1 = 1)", "$CONDITIONS", "(1 = 1)")

// Validate finds the mistakes that need no database.
func (c Config) Validate() error {
	switch {
	case c.Table == "" && c.Query == "":
		return fault.Usagef("nothing to read; give --table or --query")
	case c.Table != "" && c.Query != "":
		return fault.Usagef("--table and --query both say what to read; give one of them")
	case c.Incremental == "log":
		return fault.Usagef("--incremental log is for ladle source, which publishes to a topic; an import takes append or lastmodified")
	case c.Incremental != "" && c.Incremental != Append && c.Incremental != LastModified:
		return fault.Usagef("--incremental is %q; it must be append or lastmodified, or for a source log", c.Incremental)
	case c.Incremental != "" && c.CheckColumn == "":
		return fault.Usagef("--incremental needs --check-column, a column whose values rise with time")
	case c.Incremental == "" && (c.CheckColumn != "" || c.LastValue != ""):
		return fault.Usagef("--check-column and --last-value need --incremental append or --incremental lastmodified")
	case c.Workers < 0 || c.Workers > MaxWorkers:
		return fault.Usagef("--num-mappers is %d; it must be from 1 to %d", c.Workers, MaxWorkers)
	case c.MaxSkew < 0 || c.PollInterval < 0:
		return fault.Usagef("--max-skew and --poll-interval cannot be negative")
	case c.Deletes && c.ReconcileInterval == Never && !c.InsteadOfLog:
		return fault.Usagef("--deletes are found by reconciling, so leave out --reconcile-interval never")
	}
	return nil
}

// Follows reports whether there is more to do after the snapshot.
func (c Config) Follows() bool { return c.Incremental != "" || c.asksToReconcile() }

func (c Config) asksToReconcile() bool {
	return c.ReconcileInterval > 0 || c.Deletes || c.InsteadOfLog ||
		c.SoftDeleteColumn != "" && c.Incremental != LastModified && c.ReconcileInterval != Never // no poll sees the flag set
}

func (c Config) sendsTombstones() bool { return c.Deletes || c.SoftDeleteColumn != "" }

// MaxWorkers is the most that --num-mappers may be.
const MaxWorkers = 256

func (c Config) withDefaults() Config {
	c.Workers = cmp.Or(c.Workers, 4)
	if c.InsteadOfLog { // nothing else would bring a change
		c.ReconcileInterval = max(c.ReconcileInterval, 0)
	}
	c.PollInterval = cmp.Or(c.PollInterval, time.Second)
	c.MaxDeletePercent = cmp.Or(c.MaxDeletePercent, 10)
	c.smallRows = cmp.Or(c.smallRows, 5_000)
	c.chunkSpoolBytes = cmp.Or(c.chunkSpoolBytes, resumableSpoolBytes)
	c.Topic = cmp.Or(c.Topic, "TOPIC")
	c.Name = cmp.Or(c.Name, "QueryResult")
	// Ladle puts its conditions around the query, where they are right for any SELECT.
	c.Query = strings.TrimRight(withoutConditions.Replace(c.Query), "; \t\r\n")
	if c.Budget == nil {
		c.Budget = offsets.NewBudget(offsets.DefaultBudgetBytes)
	}
	if c.Observer == nil {
		c.Observer = NewObserver(c.Database, 0)
	}
	return c
}
