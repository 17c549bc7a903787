package pipeline

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

type counts struct{ rows, bytes, lossy atomic.Int64 }

func (c *counts) add(b *schemas.Batch) {
	c.rows.Add(int64(b.Len()))
	c.bytes.Add(int64(len(b.Data)))
	c.lossy.Add(int64(b.Lossy))
}

func (c *counts) moveTo(total *counts) {
	total.rows.Add(c.rows.Swap(0))
	total.bytes.Add(c.bytes.Swap(0))
	total.lossy.Add(c.lossy.Swap(0))
}

// Progress is how far a job has come, and what it is doing. Its methods may be
// called while the job runs.
type Progress struct {
	stored            counts
	written, expected atomic.Int64
	retries           atomic.Int64
	caughtUp          atomic.Bool
	began, ended      atomic.Pointer[time.Time]
	report            stream.Report
	position          atomic.Pointer[offsets.Topic]
	failure           atomic.Pointer[stream.Failure]
}

// begin gives the context through which the source reports.
func (p *Progress) begin(ctx context.Context) context.Context {
	p.began.Store(new(time.Now()))
	p.ended.Store(nil)
	p.position.Store(nil)
	p.caughtUp.Store(false)
	p.report.Update(func(s *stream.State) { s.Phase, s.Current, s.Due = stream.Starting, time.Time{}, time.Time{} })
	return stream.WithReport(ctx, &p.report)
}

// end takes the result of a run under ctx.
func (p *Progress) end(ctx context.Context, err error) {
	p.ended.Store(new(time.Now()))
	switch {
	case errors.Is(err, fault.ErrFenced):
		p.RunElsewhere()
	case errors.Is(err, ErrInterrupted), err == nil && ctx.Err() != nil:
		p.enter(stream.Stopped)
	case err != nil:
		p.Fail(err)
	default:
		p.enter(stream.Finished)
	}
}

func (p *Progress) enter(phase stream.Phase) {
	p.report.Update(func(s *stream.State) { s.Phase, s.HeldBy, s.HeldSince = phase, "", time.Time{} })
}

func (p *Progress) catchUp() {
	p.caughtUp.Store(true)
	p.report.Update(func(s *stream.State) {
		if s.Phase == stream.CatchingUp {
			s.Phase = stream.Following
		}
	})
}

// retrying lasts until the source of a later attempt reports a phase.
func (p *Progress) retrying(err error) {
	p.retries.Add(1)
	p.failure.Store(&stream.Failure{Message: err.Error(), At: time.Now()})
	p.enter(stream.Retrying)
}

// Fail marks a job that is not running as failed.
func (p *Progress) Fail(err error) {
	p.failure.Store(&stream.Failure{Message: err.Error(), At: time.Now()})
	p.enter(stream.Failed)
}

// RunElsewhere marks a job that is not running as another process's.
func (p *Progress) RunElsewhere() { p.enter(stream.Elsewhere) }

// holds notes the position that the sink has stored.
func (p *Progress) holds(position offsets.Position) {
	p.position.Store(cmp.Or(position.Topic, new(offsets.Topic)))
}

func (p *Progress) reset() {
	p.stored.moveTo(new(counts))
	p.written.Store(0)
}

// Status reads the progress.
func (j *Job) Status() stream.Status {
	p := &j.Progress
	status := stream.Status{
		Name: j.Name, Rest: j.Rest,
		State: p.report.State(), Rows: p.stored.rows.Load(), Bytes: p.stored.bytes.Load(), Lossy: p.stored.lossy.Load(),
		Written: p.written.Load(), Expected: p.expected.Load(), CaughtUp: p.caughtUp.Load(),
		Retries: p.retries.Load(), LastError: p.failure.Load(), Position: p.position.Load(),
	}
	if began := p.began.Load(); began != nil {
		status.Began, status.Elapsed = *began, time.Since(*began)
		if ended := p.ended.Load(); ended != nil {
			status.Elapsed = ended.Sub(*began)
		}
	}
	return status
}

// Position is what the target holds of a topic, or nil until it is open.
func (p *Progress) Position() *offsets.Topic { return p.position.Load() }
