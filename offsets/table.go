package offsets

import (
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/schemas"
)

// Value is a value of the check column, counted in the column's own unit.
type Value = schemas.Int128

// Table is the position of a reader of a database table.
type Table struct {
	Job      Job       `json:"job"`
	Snapshot *Snapshot `json:"snapshot,omitempty"` // nil once it is complete
	Poll     *Poll     `json:"poll,omitempty"`     // nil without a check column
	Log      *LogTable `json:"log,omitempty"`      // nil unless a log stream fills the topic
	Server   *Server   `json:"server,omitempty"`
	// Columns, in the order in which they were added, are kept under append, and
	// with Added where rows are known by all their values.
	Columns []string      `json:"columns,omitempty"`
	Added   []AddedColumn `json:"added,omitempty"`
	// Reconciled is kept where the wait for the next round is long.
	Reconciled *Round `json:"reconciled,omitempty"`
	// RoundOwed means that the topic was filled in another way before, and has not been compared since.
	RoundOwed bool `json:"roundOwed,omitempty"`
	// Children are the tables whose rows are read through this one. Nil, as the first
	// release stored it, means all that there are.
	Children []string `json:"children,omitzero"`
	// Deletes means that the topic was given a tombstone for each row that the table lost.
	Deletes bool `json:"deletes,omitempty"`
	// Mutable means that, under append, a later record of a key may replace an earlier one.
	Mutable bool `json:"mutable,omitempty"`
	// Sample, and how many keyless rows had no check value, let a short run under
	// append notice that rows have changed.
	Sample     *Sample `json:"sample,omitempty"`
	NullChecks int64   `json:"nullChecks,omitempty"`
	// Counted lets such a run notice that keyless rows have left their check values.
	Counted *RowCount `json:"counted,omitempty"`
}

// RowCount is how many rows had a check value of at most UpTo.
type RowCount struct {
	UpTo Value `json:"upTo"`
	Rows int64 `json:"rows"`
}

// Sample is one sent row.
type Sample struct {
	Value Value  `json:"value"`
	Hash  uint64 `json:"hash,string"`
}

// Server is where a table was last read.
type Server struct {
	Address string `json:"address"`
	ID      string `json:"id,omitempty"`
	// Instance tells the running server from a copy, which may have its ID.
	Instance string `json:"instance,omitempty"`
}

// Round is one comparison of a table with its topic.
type Round struct {
	Ended time.Time     `json:"ended"`
	Took  time.Duration `json:"took"`
}

// AddedColumn is a column that some sent rows lack, though a default may have
// given them a value since. Rows of the snapshot, and polled rows up to UpTo,
// are told apart without it.
type AddedColumn struct {
	Name string `json:"name"`
	UpTo *Value `json:"upTo,omitempty"`
}

// Job is what decides which rows a table source reads.
type Job struct {
	Database    string `json:"database"`
	Relation    string `json:"relation"`
	Where       string `json:"where,omitempty"`
	Incremental string `json:"incremental,omitempty"`
	CheckColumn string `json:"checkColumn,omitempty"`
}

// CheckSame refuses to let a job go on from the position of another.
func (j Job) CheckSame(stored Job) error {
	for _, part := range [][3]string{
		{"the database", stored.Database, j.Database},
		{"the table or query", stored.Relation, j.Relation},
		{"--where", stored.Where, j.Where},
		{"--incremental", stored.Incremental, j.Incremental},
		{"--check-column", stored.CheckColumn, j.CheckColumn},
	} {
		if part[1] != part[2] {
			return fmt.Errorf("the topic was started with %s as %q, and now it is %q, so rows could be missed or repeated; "+
				"change it back, take a new snapshot with ladle reset, or start a new topic with --topic", part[0], part[1], part[2])
		}
	}
	return nil
}

// Snapshot is what remains of an unfinished snapshot.
type Snapshot struct {
	// Key names the columns that Chunks are cut on. Without one the table is read
	// again, leaving out the rows that the topic holds from Since on.
	Key    []string `json:"key,omitempty"`
	Chunks []Chunk  `json:"chunks,omitempty"`
	Since  Bookmark `json:"since,omitempty"`
	Rows   int64    `json:"rows"` // sent so far
}

// Chunk is a range of keys, each encoded as a row. Nil leaves that end open.
type Chunk struct {
	After []byte `json:"after,omitempty"`
	UpTo  []byte `json:"upTo,omitempty"`
}

// Poll is how far polling has come.
type Poll struct {
	Safe *Value `json:"safe,omitempty"` // nil until any value is
	// Unit names what values count, so that they survive a widened column.
	Unit string `json:"unit"`
	// Given means that Safe came from --last-value, and may lie in the future.
	Given bool `json:"given,omitempty"`
	// From is the --last-value that the topic started above, if any.
	From *Value `json:"from,omitempty"`
	// Settling is set while the rows up to it are read for the last time. They are
	// sent without being remembered, so a restart must finish that read first.
	Settling *Value `json:"settling,omitempty"`
	// Since is a place before every row sent above Safe, other than those in Ahead.
	Since Bookmark `json:"since,omitempty"`
	// Ahead holds the sent rows that lie far in the future, which would
	// otherwise keep Since from moving.
	Ahead []Remembered `json:"ahead,omitempty"`
	// Marks lets waiting go on across runs that each last less than the skew.
	Marks []StoredMark `json:"marks,omitempty"`
}

// StoredMark is a mark with the time it was taken by two clocks. A later
// process trusts whichever shows less time gone by.
type StoredMark struct {
	Value    Value     `json:"value"`
	Local    time.Time `json:"local"`
	Database time.Time `json:"database"`
}
