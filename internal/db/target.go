package db

import (
	"context"
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/schemas"
)

// Target is the side of a database that a table sink writes to. Transactions,
// upserts, positions and bad rows are the sink's work, written once in plain
// SQL; a database adds what differs.
type Target interface {
	// Inspect is Describe with what a writer must know. It refuses a table whose
	// writes cannot be rolled back.
	Inspect(ctx context.Context, name string) (*TargetTable, error)
	// Declare gives the SQL type for each column of a new table, such that every
	// value fits and distinct keys stay distinct. It refuses names that the
	// database would cut short or take for the same.
	Declare(ctx context.Context, t *schemas.Table) ([]string, error)
	// Connect opens a connection outside the pool. Its statements see what others
	// have committed, and wait for a lock no longer than lockWait.
	Connect(ctx context.Context, lockWait time.Duration) (Session, error)
	// Loader is the fastest way to fill those columns of a table, given as SQL.
	Loader(ctx context.Context, into string, columns []TargetColumn) (Loader, error)
	Syntax() Syntax
}

// TargetTable is a table to write to.
type TargetTable struct {
	Relation
	Schema  string         // quoted, with a final dot; may be empty
	Columns []TargetColumn // parallel to Table.Columns
	// Unique lists the columns of each unique index that holds for all rows and is checked at once.
	Unique [][]string
	// Referenced means that a foreign key points at the table; SelfReferencing, one of its own.
	Referenced, SelfReferencing bool
	// SeparateChildren means that other tables inherit from it, and that no trigger or rule is seen to route inserted rows to them.
	SeparateChildren bool
	// MayRoute means that such a table has a trigger or rule on INSERT, which could still do so unseen.
	MayRoute bool
}

// TargetColumn is a column to write to.
type TargetColumn struct {
	schemas.Column
	// Declared is the type, with its collation, for a copy in a temporary table.
	Declared  string
	NotNull   bool // NULL must be refused before the database replaces it in silence
	Generated bool // computed by the database, so never written
	Fixed     bool // may be inserted but not updated
	// ExactType is set for text whose collation ignores final blanks because the server has
	// none that does not. It is a type that tells all texts apart.
	ExactType string
	// LooseCollation names a collation under which different texts may be equal, where Syntax.Exact cannot tell them apart.
	LooseCollation string
	// CharacterBytes is the most that a character takes, where that limits a row.
	CharacterBytes int
}

// Session is one connection, for one goroutine at a time. The end of a call's
// context breaks it. Errors are a *RowError where a row is at fault, and
// transient for a lost connection and for ErrLocked.
type Session interface {
	// Exec returns the number of rows that a statement matched.
	Exec(ctx context.Context, statement string) (int64, error)
	// Query returns a small result as text, with NULL as the empty string.
	Query(ctx context.Context, query string) ([][]string, error)
	// Enlist joins a group of sessions, until Close.
	Enlist(ctx context.Context, group string) error
	// Evict ends the group's other sessions, whatever process they belong to,
	// and so frees their locks.
	Evict(ctx context.Context, group string) error
	// Identify tells a table from a later one of the same name. Only with mark
	// may it write, where the table has to be given an identity.
	Identify(ctx context.Context, t *TargetTable, mark bool) (Identity, error)
	// Widen changes a column's type to one from Declare, and keeps all else about it.
	Widen(ctx context.Context, t *TargetTable, column, sqlType string) error
	// Close rolls back what is open.
	Close() error
}

// Deferrer is a Session that can save a round trip.
type Deferrer interface {
	// Defer has a statement sent before that of the next call, which fails if either does.
	Defer(statement string)
}

// Identity changes when a table is dropped and created again.
type Identity struct {
	ID string
	// Layout changes with the columns' types, where encoded rows depend on them.
	Layout string
	// Loose means that altering the table may change the ID as well.
	Loose bool
	// Unsettled is for how long a new table could still get the same ID.
	Unsettled time.Duration
}

// Loader is a database's bulk path into some columns of a table.
type Loader interface {
	// NewEncoder makes the encoder for one goroutine.
	NewEncoder() Encoder
	// Load stores encoded rows: data, in which each row ends at one of ends. It
	// may change nothing in data. After an error, the caller rolls back.
	Load(ctx context.Context, s Session, data []byte, ends []int) error
}

// Encoder appends one row, whose values have the Types of the loader's columns.
// It gives a *RowError for a value that the database would not store exactly.
type Encoder func(dst []byte, values []schemas.Value) ([]byte, error)

// Syntax is the SQL for writing that differs between databases. In Update and
// Delete the target has the alias t, and the temporary table the alias s.
type Syntax struct {
	Begin        string // starts a transaction that will write to the target
	OneWriter    bool   // only one such transaction can be open
	TableOptions string // follows CREATE TABLE's column list
	Overriding   string // follows INSERT's column list, to allow identity values
	Truncate     string // followed by a name, empties a temporary table between transactions

	Literal func(text string) string
	// Temporary creates a table that ends with the session. Where joins need one
	// to be fast, it has an index on the lookup columns.
	Temporary func(name, definitions string, lookup []TargetColumn) []string
	// Analyze, if set, lets the planner learn a temporary table's size.
	Analyze func(name, columns string) string
	// Update copies columns, and Delete removes, where the key columns are equal
	// and the condition on s holds. All names are quoted.
	Update func(target, stage string, key, columns []string, where string) string
	Delete func(target, stage string, key []string, where string, alsoEqual ...Term) string

	// The rest may be left out.

	// UpdateByIndex and DeleteByIndex replace Update and Delete where the target
	// has a unique index for the key, if the planner must be told to use it.
	UpdateByIndex func(target, stage string, key, columns []string, where string) string
	DeleteByIndex func(target, stage string, key []string, where string, alsoEqual ...Term) string
	// Exact gives the Term.Pattern under which a text column's values are equal only
	// if they are spelled alike, or "" if that is so already.
	Exact func(c TargetColumn) string
	// UpdateBytes, if set, is the most that UpdateByIndex should change at once, with each column at its full width.
	UpdateBytes int
	// FitCopy widens the types of a copy of some columns, where a full row would otherwise not fit.
	FitCopy func([]TargetColumn) []TargetColumn
	// LookupIndex follows the columns of a new table to index some, where a primary key cannot hold them all.
	LookupIndex func(columns []TargetColumn) string
	// LocksDatabase means that no other session can create a table while a transaction is open.
	LocksDatabase bool
	// LacksWindows means that there are no window functions.
	LacksWindows bool
	// AlwaysIndexesStage asks for the lookup columns also where the target has an index on them.
	AlwaysIndexesStage bool
	// StagesInTransaction means that a temporary table can be created and truncated while one is open.
	StagesInTransaction bool
	// Fold spells the name of a new table or column so that it needs no quotes.
	Fold func(name string) string
	// Schema takes new tables with bare names, where a session cannot be given a current schema.
	Schema string
	// Long is the type of a 64-bit integer, where that is not bigint.
	Long string
	// Spelling limits rows, where that is not LimitOffset.
	Spelling Spelling
	// TemporaryName is how statements name a temporary table with those columns.
	TemporaryName func(name, definitions string) string
	// LockBriefly follows a SELECT to lock its rows or else give ErrLocked soon,
	// where an UPDATE would wait for ever.
	LockBriefly string
}

// WithDefaults fills in what may be left out.
func (s Syntax) WithDefaults() Syntax {
	if s.UpdateByIndex == nil {
		s.UpdateByIndex = s.Update
	}
	if s.DeleteByIndex == nil {
		s.DeleteByIndex = s.Delete
	}
	if s.Exact == nil {
		s.Exact = func(TargetColumn) string { return "" }
	}
	if s.FitCopy == nil {
		s.FitCopy = func(columns []TargetColumn) []TargetColumn { return columns }
	}
	if s.Fold == nil {
		s.Fold = func(name string) string { return name }
	}
	if s.Long == "" {
		s.Long = "bigint"
	}
	if s.Spelling == nil {
		s.Spelling = LimitOffset
	}
	if s.TemporaryName == nil {
		s.TemporaryName = func(name, _ string) string { return name }
	}
	return s
}

// Filterer is a Target that can pass rows through one of the user's functions.
type Filterer interface {
	// Filter gives the function's arguments as columns, and a FROM item with the
	// alias f and t's column names, which calls it on those columns of s.
	Filter(ctx context.Context, function string, t *TargetTable) (arguments []TargetColumn, call string, err error)
}

// ErrLocked is wrapped for a deadlock, and for a lock that was not granted in time.
var ErrLocked = errors.New("another transaction holds a lock")

// Cause is why a row was refused.
type Cause int

// The causes of a RowError.
const (
	BadValue    Cause = iota
	FailedCheck       // a CHECK constraint
	Duplicate         // a unique index
	ForeignKey
)

// RowError says that some row of a statement cannot be stored.
type RowError struct {
	Cause  Cause
	Column string // empty if unknown
	Err    error
}

func (e *RowError) Error() string { return e.Err.Error() }

func (e *RowError) Unwrap() error { return e.Err }
