package log

import (
	"context"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Incremental is the value of --incremental for this source.
const Incremental = "log"

// StreamConfig is what the tables of a stream share.
type StreamConfig struct {
	Name           string
	Log            db.Log
	NewTransaction func() stream.Transaction
	Server         snapshot.Server
	// Once ends all tables together, when each has all that was visible after its snapshot.
	Once bool

	visibilityLimit time.Duration // set by tests
}

// Config says how one table is followed.
type Config struct {
	snapshot.Selection
	Topic            string
	Where            string
	SoftDeleteColumn string
	Workers          int
	MaxRate          int // sizes chunks, and paces a round's scan
	// Pace, if set, waits until --max-rate allows that many rows.
	Pace func(ctx context.Context, rows int) error

	// NoDeletes keeps the rows that the table has lost.
	NoDeletes bool
	// Deletes means that the user asked for deletes, and did not only get them by default.
	Deletes          bool
	MaxDeletePercent float64
	// ReconcileInterval is the pause between the rounds that look for what no log
	// shows: zero for a long one, and negative for none. Owed rounds do not wait for it.
	ReconcileInterval time.Duration
	ChangeHeaders     bool
	// AllowRetention means that the topic may forget records, so it is read back only for a round.
	AllowRetention bool

	// Fallback makes the source for a table that the log cannot safely serve.
	Fallback func() stream.Source

	// Tests set these, so that a tiny table meets the limits.
	mostReadRows int64
	mostOwedKeys int
}
