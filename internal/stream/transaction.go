package stream

import (
	"context"

	"github.com/ladle-cdc/ladle/offsets"
)

// Transaction commits the rows of several jobs together, with the log position that they share.
// Like a Sink, it serves one attempt. A sink joins it in Open, through Plan.Join.
type Transaction interface {
	// Open fences the stream's earlier owner, and returns the position of the last commit.
	Open(ctx context.Context) (offsets.Stream, error)
	// Commit stores the rows of all sinks that have joined, the stream's position, and the positions of
	// the tables, by topic. These include each table with new rows. A nil position.Tables
	// means that the list is unchanged. No Write runs meanwhile, though other sinks may open and close.
	Commit(ctx context.Context, position offsets.Stream, tables map[string]offsets.Position) error
	// CheckOwner gives fault.ErrFenced if another process has taken the stream over.
	CheckOwner(ctx context.Context) error
	// Close drops what was not committed. It is called whatever came before.
	Close() error
}

// TopicError is the failure of a Transaction that one topic caused. The other tables can go on without it.
type TopicError struct {
	Topic string
	Err   error
}

func (e *TopicError) Error() string { return e.Err.Error() }

func (e *TopicError) Unwrap() error { return e.Err }
