package pipeline

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// runShared is the rest of an attempt whose rows join the transaction of a log
// stream. The stream commits and paces them, so all that is left here is to count.
func (a *attempt) runShared(ctx context.Context, from offsets.Position) error {
	err := a.source.Run(a.reading, from, sharedOutput{a})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	return a.sink.Finish(a.writing)
}

// sharedOutput is the stream.Output of such an attempt.
type sharedOutput struct{ attempt *attempt }

func (o sharedOutput) Write(lane int, b *schemas.Batch, advance func()) error {
	a := o.attempt
	if b != nil {
		if err := a.sink.Write(a.writing, lane, b); err != nil {
			return err // it may be another table's, which only the stream can tell
		}
		a.pending.add(b)
		a.job.written.Add(int64(b.Len()))
	}
	if advance != nil {
		advance()
	}
	a.job.activity.touch()
	return nil
}

func (o sharedOutput) CaughtUp() error {
	o.attempt.job.catchUp()
	o.attempt.progressed.Store(true)
	return nil
}

// Commit follows the stream's own.
func (o sharedOutput) Commit() error {
	a := o.attempt
	if a.pending.rows.Load() > 0 {
		a.progressed.Store(true)
	}
	a.countCommit()
	return nil
}

func (o sharedOutput) Expect(rows int64) { o.attempt.Expect(rows) }

func (o sharedOutput) History() stream.History { return o.attempt.History() }
