package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/schemas"
)

// shutdownGrace is how long the last commit may take after a signal.
const shutdownGrace = 30 * time.Second

// workPerCommit is how many times the length of its quickest commit an Adaptive job works between two.
const workPerCommit = 8

// attempt is the life of one source and one sink. It is their stream.Output.
type attempt struct {
	job    *Job
	source stream.Source
	sink   watchedSink

	// A signal ends reading at once, but writing goes on to a last commit.
	reading, writing context.Context
	stopReading      context.CancelCauseFunc

	// gate is shared by writes and taken whole by a commit.
	gate    sync.RWMutex
	failure atomic.Pointer[error] // the first failed write or commit; nothing is committed after it
	started atomic.Bool           // the source has a position
	pending counts                // since the last commit

	quickest       time.Duration             // of the commits with rows
	nextCheckpoint atomic.Pointer[time.Time] // until when Bytes starts no commit

	progressed atomic.Bool // it committed rows, or caught up with none to commit
}

func newAttempt(j *Job) *attempt {
	j.activity.touch()
	return &attempt{job: j, source: j.NewSource(), sink: watchedSink{j.NewSink(), &j.activity.inSink}}
}

func (a *attempt) run(ctx context.Context) (err error) {
	var stopWriting context.CancelFunc
	a.writing, stopWriting = context.WithCancel(context.WithoutCancel(ctx))
	defer stopWriting()
	a.reading, a.stopReading = context.WithCancelCause(ctx)
	defer a.stopReading(nil)
	worthCommitting := a.job.Resumes && !a.job.Staged
	defer context.AfterFunc(ctx, func() {
		if worthCommitting {
			_ = clock.Sleep(a.writing, shutdownGrace)
		}
		stopWriting()
	})()
	defer a.close()

	plan, err := a.source.Open(ctx)
	if err != nil {
		return err
	}
	if err := a.job.checkRebuild(ctx, a.sink.Sink, plan); err != nil {
		return err
	}
	if _, err := a.sink.Check(ctx, plan); err != nil {
		return err
	}
	a.job.reached = true
	if a.job.BeforeOpen != nil {
		if err := a.job.BeforeOpen(ctx); err != nil {
			return err
		}
	}
	from, err := a.sink.Open(ctx, plan)
	if err != nil {
		return err
	}
	a.job.holds(from)
	defer func() { err = a.unlessFenced(ctx, err) }()
	if plan.Stream != "" {
		return a.runShared(ctx, from)
	}
	if a.job.Staged {
		a.job.reset()
	}
	var timer sync.WaitGroup
	timer.Go(a.commitAtIntervals)
	err = a.source.Run(a.reading, from, a)
	a.stopReading(nil)
	timer.Wait()

	switch failure := a.failure.Load(); {
	case failure != nil:
		return *failure
	case ctx.Err() != nil && worthCommitting:
		if failed := a.commit(); failed != nil {
			return failed
		}
		return context.Cause(ctx)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	}
	a.started.Store(true)
	if err := a.commit(); err != nil {
		return err
	}
	return a.sink.Finish(a.writing)
}

// unlessFenced keeps a process that was paused, and wakes to a timeout or a new
// schema, from opening its target again and so taking it back from its successor.
func (a *attempt) unlessFenced(ctx context.Context, err error) error {
	if !fault.IsTransient(err) && !errors.Is(err, fault.ErrReopen) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if lost := a.sink.CheckOwner(ctx); errors.Is(lost, fault.ErrFenced) {
		return lost
	}
	return err
}

func (a *attempt) close() {
	if err := errors.Join(a.source.Close(), a.sink.Close()); err != nil {
		slog.Debug("closing", "job", a.job.Name, "cause", err)
	}
	a.job.stored.lossy.Add(a.sink.Lossy())
	a.job.written.Store(a.job.stored.rows.Load())
}

func (a *attempt) commitAtIntervals() {
	if a.job.Commits.Interval <= 0 {
		return
	}
	for clock.Sleep(a.reading, alignToSecond(a.job.Commits.Interval)) == nil && a.allowForWait() == nil && a.commit() == nil {
	}
}

// allowForWait gives a sink back the time that a write has spent waiting, as for
// a shared connection. Otherwise it would commit, and lose it, after one batch.
func (a *attempt) allowForWait() error {
	asked := time.Now()
	a.gate.Lock()
	waited := time.Since(asked)
	a.gate.Unlock()
	if waited < time.Second {
		return nil
	}
	return clock.Sleep(a.reading, min(waited, a.job.Commits.Interval))
}

// fail records the first error of the sink, and stops the source.
func (a *attempt) fail(err error) error {
	a.failure.CompareAndSwap(nil, &err)
	a.stopReading(err)
	return *a.failure.Load()
}

func (a *attempt) commit() error {
	a.gate.Lock()
	defer a.gate.Unlock()
	return a.commitLocked()
}

func (a *attempt) commitLocked() error {
	if failure := a.failure.Load(); failure != nil {
		return *failure
	}
	if !a.started.Load() {
		return nil
	}
	began := time.Now()
	position, err := a.source.Position(a.writing)
	if err != nil {
		return a.fail(err)
	}
	crash.Point("pipeline-before-commit")
	if err := a.sink.Commit(a.writing, position); err != nil {
		return a.fail(err)
	}
	crash.Point("pipeline-after-commit")
	a.job.holds(position)
	if a.pending.rows.Load() > 0 {
		a.progressed.Store(true)
		if took := time.Since(began); a.job.Commits.Adaptive {
			a.quickest = min(cmp.Or(a.quickest, took), took)
			a.nextCheckpoint.Store(new(time.Now().Add(workPerCommit * a.quickest)))
		}
	}
	a.countCommit()
	return nil
}

func (a *attempt) countCommit() {
	slog.Debug("committed", "job", a.job.Name, "rows", a.pending.rows.Load())
	a.pending.moveTo(&a.job.stored)
}

// Write is part of stream.Output.
func (a *attempt) Write(lane int, b *schemas.Batch, advance func()) error {
	if b != nil && b.Len() == 0 {
		b = nil
	}
	if b != nil {
		paced := during(&a.job.activity.pacing)
		err := a.job.Pace.Wait(a.reading, b.Len())
		paced()
		if err != nil {
			return err
		}
	}
	if err := a.write(lane, b, advance); err != nil {
		return err
	}
	if a.checkpointIsDue() {
		return a.checkpoint()
	}
	return nil
}

func (a *attempt) checkpointIsDue() bool {
	every, nextCheckpoint := a.job.Commits.Bytes, a.nextCheckpoint.Load()
	return every > 0 && a.pending.bytes.Load() >= every && (nextCheckpoint == nil || time.Now().After(*nextCheckpoint))
}

func (a *attempt) write(lane int, b *schemas.Batch, advance func()) error {
	a.gate.RLock()
	defer a.gate.RUnlock()
	if failure := a.failure.Load(); failure != nil {
		return *failure
	}
	if b != nil {
		if err := a.sink.Write(a.writing, lane, b); err != nil {
			return a.fail(err)
		}
		a.pending.add(b)
		a.job.written.Add(int64(b.Len()))
	}
	if advance != nil {
		advance()
	}
	a.job.activity.touch()
	a.started.Store(true)
	return nil
}

func (a *attempt) checkpoint() error {
	a.gate.Lock()
	defer a.gate.Unlock()
	if !a.checkpointIsDue() { // another lane has just done it
		return nil
	}
	if err := a.commitLocked(); err != nil {
		return err
	}
	return clock.Sleep(a.reading, a.job.Commits.Pause)
}

// CaughtUp is part of stream.Output.
func (a *attempt) CaughtUp() error {
	a.started.Store(true)
	a.job.catchUp()
	if a.job.Commits.WhenCaughtUp {
		if err := a.commit(); err != nil {
			return err
		}
	}
	if a.pending.rows.Load() == 0 {
		a.progressed.Store(true)
	}
	return nil
}

// Commit is part of stream.Output.
func (a *attempt) Commit() error {
	a.started.Store(true)
	if !a.job.Resumes {
		return nil
	}
	return a.commit()
}

// Expect is part of stream.Output.
func (a *attempt) Expect(rows int64) { a.job.expected.Store(a.job.written.Load() + rows) }

// History is part of stream.Output.
func (a *attempt) History() stream.History { return a.sink.History() }
