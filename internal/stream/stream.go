// Package stream is the contract between sources, sinks and the pipeline that
// joins them.
//
// A Source and a Sink each serve one attempt. After a transient error or a
// change of schema, the pipeline closes both and makes new ones, which go on
// from the position that the sink hands back. So neither needs retries of its
// own, and each sees one schema in its life.
package stream

import (
	"context"

	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Plan is what a source is about to send.
type Plan struct {
	Table *schemas.Table // the shape of every batch
	// Lanes is how many goroutines write at once, numbered from zero. Between
	// two commits, all rows of one key take one lane, in order. So do all rows of
	// one topic partition.
	Lanes int
	// Topic is set when the rows come from a topic. Every batch then has its
	// Partition and Offsets, and every position its Topic.
	Topic      string
	TopicID    string
	Partitions int
	// Partial means that the rows start from a --last-value, without a snapshot.
	Partial bool
	// Summary says in a line or a few what will be read, for --dry-run.
	Summary string
	// Resume, if set, shows the source the stored position. It may refuse it, or set
	// Table.Mutable. A sink with a History calls it before it stores the schema, and also
	// in Check, so that a refused process does not fence the rightful one.
	Resume func(context.Context, offsets.Position) error
	// Stream names the log stream that the rows come from, if any. The sink then calls Join first in
	// Open, and writes into that transaction. The source commits it, and the pipeline never calls Sink.Commit.
	Stream string
	Join   func(context.Context) (Transaction, error)
}

// Source reads rows.
type Source interface {
	// Open connects and checks all that it can. It writes nothing anywhere.
	Open(ctx context.Context) (Plan, error)
	// Run sends the rows after a position, until there are no more or ctx ends.
	// It returns only when all its goroutines have stopped.
	Run(ctx context.Context, from offsets.Position, out Output) error
	// Position covers exactly the rows written so far. The pipeline calls it
	// before each commit, from any goroutine, while no Output.Write is running;
	// the first time is after the first call on Output. An error stops the commit.
	// The result must share no memory that the source will change.
	Position(ctx context.Context) (offsets.Position, error)
	Close() error
}

// Output is the pipeline, as a source sees it.
type Output interface {
	// Write passes a batch to the sink, and then calls advance, in which the
	// source moves its position past those rows. No commit falls between the two.
	// Either b or advance may be nil. The batch may be reused afterwards.
	Write(lane int, b *schemas.Batch, advance func()) error
	// CaughtUp says that all that is visible now has been written. A sink with
	// cheap commits then commits without waiting for its interval.
	CaughtUp() error
	// Commit commits now, unless the job is all or nothing. Under Plan.Stream
	// it only counts the rows, which the source has just committed.
	Commit() error
	// Expect gives an estimate of the rows still to come, for the progress bar.
	Expect(rows int64)
	// History is the sink's history, or nil if it keeps none.
	History() History
}

// Sink stores rows, with the source's position. Package sinktest holds every
// sink to this contract. The methods are listed in the order of their use.
type Sink interface {
	// StoredTopicID is the ID of the topic that the target's rows came from, which
	// changes when the topic is reset. It is empty if they came from no topic, or
	// if the target is new. It may come before Check, and writes nothing.
	StoredTopicID(ctx context.Context, plan Plan) (string, error)
	// Check connects and finds what would make Open or Write fail. It writes
	// nothing, and returns a line or a few on what will be written, for --dry-run.
	Check(ctx context.Context, plan Plan) (summary string, err error)
	// Audit makes the further checks that only --dry-run has time for, such as of
	// grants. It follows Check, also one that failed, and writes nothing.
	Audit(ctx context.Context, plan Plan) error
	// Open follows Check. It fences any earlier owner, recovers, creates or
	// evolves the target, and returns the position of the last commit.
	Open(ctx context.Context, plan Plan) (offsets.Position, error)
	// History follows Open. It is nil unless the sink can read back what it was given.
	History() History
	// Write takes rows, which stay invisible until Commit. Different lanes call
	// it at once. It neither changes nor keeps the batch.
	Write(ctx context.Context, lane int, b *schemas.Batch) error
	// Commit stores the rows and the position together. No Write runs meanwhile.
	// It is also called at each interval when nothing is new, which must be cheap.
	// Once another sink has opened the target, anything new fails with fault.ErrFenced.
	Commit(ctx context.Context, p offsets.Position) error
	// CheckOwner follows Open, and gives fault.ErrFenced if another process has
	// opened the target since. Nothing else runs meanwhile.
	CheckOwner(ctx context.Context) error
	// Finish follows the last Commit of a source that came to its end. It does
	// what was put off, such as a merge or the switch to a rebuilt table.
	Finish(ctx context.Context) error
	// Close drops what was not committed. It is called whatever came before.
	Close() error
	// Lossy counts the values that were changed at the user's request, such as
	// by dropping delimiters. It may follow Close.
	Lossy() int64
}

// History reads back what a sink was given, which only a topic can do. A table
// source rebuilds its memory of sent rows from it after a restart.
type History interface {
	// Bookmark is the end of what is committed. It does no I/O, and may be
	// called from any goroutine once the sink is open.
	Bookmark() offsets.Bookmark
	// Recall passes the rows committed since a bookmark, in the plan's shape, one
	// batch at a time. Rows of one key keep their order.
	Recall(ctx context.Context, since offsets.Bookmark, each func(*schemas.Batch) error) error
	// WasReset means that ladle reset has emptied the history. A source with no
	// position must then take a snapshot, whatever its --last-value.
	WasReset() bool
	// MarkWhole says that every row that was visible when polling began has been written.
	MarkWhole()
}

// Auditor is a Source that can find, for --dry-run, what Open leaves to the first read or does not stop for.
type Auditor interface {
	// Audit follows an Open, also one that failed.
	Audit(ctx context.Context) (warnings []string, err error)
}
