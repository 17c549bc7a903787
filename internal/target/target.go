// Package target is the contract between the planner and a kind of target, such
// as files or a database table.
//
// To add a kind, make a folder under sink/ with a stream.Sink and a Kind, and list
// its Registration in pipeline/plan/kinds.go. That gives it its flags and keys in
// sink, replay, reset, import, verify and the pipeline file. TestNewKindOfTarget
// in pipeline/plan adds one in this way.
package target

import (
	"context"
	"time"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/schemas"
)

// Use is the command that a kind's flags are for. A pipeline file's sinks have the use Sink.
type Use int

// The uses.
const (
	Sink Use = iota
	Replay
	Import
	Verify
)

// Registration describes one kind of target.
type Registration struct {
	// New declares the kind's flags for one use, by calling flags.Group, and gives
	// the Kind that reads them once they are parsed. It is nil if the kind has no such use.
	New func(Use, *flags.Groups) Kind
	// Repairs means that verify --repair can mend a copy, which must then be in a database.
	Repairs bool

	// For messages:
	Noun      string // as in "--table is for a database"
	Flag      string // the flag that chooses the kind, if just one does
	SinkFlags string // how to name a target of this kind
	CopyFlags string // how to name one to verify
}

// Kind is one kind of target, with the values of its flags. The methods are listed in
// the order of their use. A command that writes calls all but Copy.
type Kind interface {
	// Chosen reports whether the flags name a target of this kind.
	Chosen() bool
	// Check finds the mistakes that need no server. Its request is nil unless the use is Import.
	Check(flags.Env, *ImportRequest) error
	// Prepare reads passwords, and reserves what the process's sinks share. Every kind of the
	// process is prepared before any connects.
	Prepare(context.Context, flags.Env, *Process) (Reading, error)
	// Locate says where a table's rows go. It does no I/O, needs no Prepare, and may be called from any goroutine.
	Locate(flags.Env, Table) (Location, error)
	// Connect opens what Prepare reserved. Kinds that share a server which is down give the same error value.
	Connect(context.Context, Load) error
	// Writer makes the sinks of one table.
	Writer(context.Context, flags.Env, Request) (Writer, error)
	// Copy finds a table's rows for ladle verify. It needs no Prepare.
	Copy(context.Context, flags.Env, CopyRequest) (Copy, error)
}

// Reading is how a kind needs its topics to be read.
type Reading struct {
	// EveryVersion keeps the records that a later one of their key replaces.
	EveryVersion bool
	// UpdateKey is the columns that decide which row a record replaces, if not the topic's key.
	UpdateKey []string
}

// Table is what a target is named after, where no flag names it.
type Table struct {
	// Name is the last part of a topic's name, or the name of an imported table.
	Name string
	// Schema is that of an imported table, if it was typed.
	Schema string
	// SourceName is the name that a topic's schema gives the table. It is empty until that is known.
	SourceName string
}

// Location is where one table's rows go.
type Location struct {
	// Name is how ladle status shows it: the same for every run, whoever logs in and from whatever directory.
	Name string
	// Key is equal, but for case, for two sinks that would overwrite each other's
	// rows. It is empty if it depends on a SourceName that is not known.
	Key string
	// Label is how a message about such a conflict names it.
	Label string
	// Server is equal for the targets that share connections.
	Server string
	// Fixed is the name that the flags give the target whatever the table, if they do.
	Fixed string
	// Shared means that other sinks may write to it too, if they say the same.
	Shared bool
	// HowToShare, if not empty, is offered as a way out of a conflict.
	HowToShare string
}

// Load is what the process will ask of a kind's server.
type Load struct {
	Topics  int // of all sinks with the same Location.Server
	Workers int // for each of them; zero for the default
}

// Request asks for the sinks of one table.
type Request struct {
	Table
	Zone timezone.Choice
	// BadRows takes the rows that cannot be stored. An import has none.
	BadRows *badrows.Log
	// Incomplete names the flag with which records of the topic may be left out, if one is given.
	Incomplete string
	// Import is nil for the other uses.
	Import *ImportRequest
}

// ImportRequest describes the rows of an import.
type ImportRequest struct {
	FromQuery bool
	// NewRows and ChangedRows stand for --incremental append and lastmodified.
	NewRows, ChangedRows bool
	MergeKey             []string
	// FileSize is the default of --file-size, or zero.
	FileSize int64
	// Receipt, if set, is stored with the rows, for Writer.Landed.
	Receipt string
	// Source is that of the running attempt. A sink tells it the target's zone in Check.
	Source func() ZoneConverter
}

// ZoneConverter is a source whose type mappings may convert times, in the zone that the target chooses.
type ZoneConverter interface {
	ConvertsZones() bool
	ConvertIn(*schemas.Zone)
}

// Writer is how one table's rows get to their target.
type Writer struct {
	// NewSink makes the sink of each attempt. For Replay and Import, nothing shows before its Finish.
	NewSink func() stream.Sink
	// Totals, if set, says what the sinks have done. It is called after the job has ended.
	Totals func() Totals

	// For Sink and Replay:

	// CommitInterval is the default of --commit-interval.
	CommitInterval time.Duration
	// CommitWhenCaughtUp is for targets whose commits are cheap.
	CommitWhenCaughtUp bool

	// For Sink:

	// NewRebuildSink makes a sink as for Replay, which replaces the rows after ladle reset.
	NewRebuildSink func() stream.Sink
	// WhyNoRebuild, if not empty, refuses that. It follows "topic T was reset, and ".
	WhyNoRebuild string
	// Identify tells the place that the flags name from any other, on any machine: see Identity.
	// It is the same for all tables, and sinks with the same result share their work.
	Identify func(context.Context) (string, error)

	// For Import:

	// Name is the job's.
	Name string
	// Landed reports whether the target holds the import with that receipt.
	Landed func(ctx context.Context, receipt string) (bool, error)
	// Format is set if the target is a plain directory, which ladle merge can read.
	Format *choose.Spec
}

// Totals are what only a job's sinks know of its result.
type Totals struct {
	FileBytes *int64     // nil to report the size of the rows
	Rows      *RowCounts // nil unless the target updates rows in place
}

// RowCounts say what became of the records.
type RowCounts struct {
	Inserted   int64 `json:"inserted"`
	Updated    int64 `json:"updated"`
	Unmatched  int64 `json:"unmatched"`
	Deleted    int64 `json:"deleted"`
	Superseded int64 `json:"superseded"`
}
