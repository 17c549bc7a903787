package db

import (
	"context"
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Logged is a Database whose log of changes Ladle can read.
type Logged interface {
	// Log does no I/O.
	Log(config LogConfig) Log
}

// StreamLister is a Logged database that keeps something for each stream.
type StreamLister interface {
	// Streams names those that have anything of Ladle's making in the database.
	Streams(ctx context.Context) ([]string, error)
}

// LogConfig names what one stream keeps in the database.
type LogConfig struct {
	// Stream has up to 50 of a-z, 0-9 and _. Ladle's own slot and publication are named after it.
	Stream string
	// Slot and Publication name ones that an administrator made. Ladle never creates, alters or drops those.
	Slot, Publication string
	// AllowUnboundedWAL lets Ladle make a slot on a server that does not limit what a slot may hold.
	AllowUnboundedWAL bool
	// Waiting, if not nil, is told now and then what Open waits for.
	Waiting func(description string)
}

// Log is one stream's use of a database's log. It is safe for concurrent use.
type Log interface {
	// Check writes nothing. Its error lists every missing setting and grant, each with the
	// statement that supplies it, and is a *NotReadyError. The summary is for --dry-run.
	Check(ctx context.Context) (summary string, err error)
	// Inspect writes nothing. Key names the columns that a delete must give.
	// It fails with a *NotReadyError if the user could not make the log serve the table.
	Inspect(ctx context.Context, r *Relation, key []string) (LogTable, error)
	// Open makes what the stream needs, and evicts an earlier reader. If the log no longer
	// has every change after a position that is not zero, gap says why in a clause, and reading starts at the present.
	Open(ctx context.Context, from offsets.LogPosition) (reader LogReader, gap string, err error)
	// Include follows Open. It has the log record the table's changes, and returns once every
	// transaction that commits from then on will be logged whole. Meanwhile it tells waiting
	// what it waits for. The result is as from Inspect, and an unserved table is not included.
	Include(ctx context.Context, r *Relation, key []string, waiting func(description string)) (LogTable, error)
	// Exclude undoes Include for the tables with those ids, where that is Ladle's to do.
	Exclude(ctx context.Context, ids []string) error
	// Drop removes all that Ladle made for the stream, and names each thing. With dryRun it only names them.
	Drop(ctx context.Context, dryRun bool) (dropped []string, err error)
}

// LogFollower is a Log that keeps no list of tables in the database.
type LogFollower interface {
	// Follow comes before the first Next, and names the tables that were included before a restart.
	Follow(ids []string)
}

// LogPartitioner is a Log that can tell when a table has only been given room for later rows.
type LogPartitioner interface {
	// VersionsBeforeEmptyPartitions gives the Version that a table would have without its newest
	// partition, without its two newest, and so on, for as long as those are known to have no rows.
	VersionsBeforeEmptyPartitions(ctx context.Context, id string) ([]string, error)
}

// NotReadyError lists what must change before the log can be read.
type NotReadyError struct{ Problems []error }

func (e *NotReadyError) Error() string { return errors.Join(e.Problems...).Error() }

// LogTable is what the log knows of a table.
type LogTable struct {
	// ID is how events name the table. Another table that takes its name has another id.
	ID string
	// Version changes with all that can alter the table's rows without a logged change:
	// its columns, storage, partitions, identity and membership of the publication.
	Version string
	// Unserved, when not empty, is a clause that says why the log cannot safely serve the table, with the cure if there is one.
	Unserved string
}

// LogEventKind is what a LogEvent tells.
type LogEventKind uint8

// The kinds of event. The first six count in offsets.LogPosition.Changes.
const (
	Inserted LogEventKind = iota + 1
	Updated
	Deleted
	Truncated // one event for each table
	// Altered means that the table's rows may have changed in a way that the log does not give, as by a
	// statement that was logged as text. Cascaded means the same after a logged change of the table's parent.
	Altered
	Cascaded
	// Described comes before a table's first change, and again when its columns may have changed.
	Described
	// Committed ends a transaction, or moves the position past a part of the log that had nothing for the stream.
	Committed
	// Fenced answers LogReader.Fence. It comes between transactions.
	Fenced
	// TimedOut means that the deadline came first.
	TimedOut
)

// LogEvent is one step through the log.
type LogEvent struct {
	Kind  LogEventKind
	Table string // a LogTable.ID
	Fence uint64
}

// ErrNoKeyInLog means that a logged change lacks a column of the key, as after a change of schema.
var ErrNoKeyInLog = errors.New("the log does not give the row's key")

// LogReader gives committed transactions in the order of their commits. It keeps its connection
// alive however long its caller pauses, and allocates nothing for a row.
type LogReader interface {
	// One goroutine calls the methods of this first group, which describe the latest event.

	// Next waits for an event until the deadline, or without end if that is zero, or until the
	// reader is closed. It leaves out the changes that the starting position covers.
	Next(deadline time.Time) (LogEvent, error)
	// AppendNew adds the inserted or updated row, in the shape and with the bytes that Read gives for t.
	// It is not whole if the log lacks a value, or has it in another type; only its key is then of use.
	AppendNew(dst []byte, t *schemas.Table) (row []byte, whole bool, err error)
	// AppendOld adds a row with the former key and NULL elsewhere. It adds nothing for an update that kept its key.
	AppendOld(dst []byte, t *schemas.Table) ([]byte, error)
	// Position covers the latest event and all before it.
	Position() offsets.LogPosition
	// CommitTime and CommitPlace, which is as users write it, are those of the latest transaction's commit.
	CommitTime() time.Time
	CommitPlace() string

	// Any goroutine may call the rest.

	// AwaitVisible returns once a query would see every transaction that Next has begun to give.
	AwaitVisible(ctx context.Context) error
	// Fence has Next give a Fenced event with that number, after every transaction that is visible now.
	Fence(ctx context.Context, number uint64) error
	// Acknowledge lets the server discard the log before a position that is stored. It does not wait.
	Acknowledge(stored offsets.LogPosition)
	// Watch is called each second, and takes a few statements however many tables there are. It also stops
	// the logging of any table whose writes would fail because of it. The names are as from Relation.Name.
	Watch(ctx context.Context, names []string) (LogStatus, error)
	// Reached reports whether a position covers all that was committed at LogStatus.End.
	Reached(position offsets.LogPosition, end string) bool
	// Close sends the last acknowledgement, and ends a Next that is waiting.
	Close() error
}

// LogStatus is the log and the tables at one moment.
type LogStatus struct {
	End string
	// HeldBytes is how much log the server keeps for the stream, and RoomBytes how much
	// more it will keep before the stream loses its place, or -1 without a limit.
	HeldBytes, RoomBytes int64
	// Retention is not zero where the server purges its log by age, whoever still needs it. It is negative for never.
	Retention time.Duration
	// ClockAhead is how far the server's clock is ahead of this machine's.
	ClockAhead time.Duration
	// Tables has the ID and Version of each name that exists.
	Tables map[string]LogTable
}
