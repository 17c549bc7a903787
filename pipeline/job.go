// Package pipeline joins a source to a sink. Commits, retries, shutdown, pacing
// and progress are written here, once, for every command.
//
// Invariant: a commit never falls between a write and the move of the source's
// position, so the stored position covers exactly the stored rows. See
// TestCommitsMatchPositionsUnderFaults.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Job is one source joined to one sink.
type Job struct {
	Name      string
	NewSource func() stream.Source
	NewSink   func() stream.Sink
	Commits   Commits
	// Endless means that the job is meant to run until it is signalled.
	Endless bool
	// Resumes means that the sink stores positions, so another attempt goes on
	// where one failed.
	Resumes bool
	// Staged means that nothing shows before Finish, so stopping early achieves nothing.
	Staged bool
	Pace   *Pace // nil for full speed
	// Rest is how long the source may pause on purpose, as between polls.
	Rest    time.Duration
	Rebuild *Rebuild // nil unless the target follows a topic
	// BeforeOpen, if set, returns when the job may open its target, which fences any other owner.
	BeforeOpen func(context.Context) error
	// AfterRun, if set, is called when Run returns, with whether its context had ended.
	AfterRun func(stopped bool)
	Progress

	activity activity
	// reached means that the servers have answered. One that is down at the start
	// is more likely mistyped than restarting.
	reached bool
}

// Commits says when a job commits. The zero value is once, at the end.
type Commits struct {
	Interval time.Duration
	// WhenCaughtUp commits as soon as the source has nothing more, for sinks where that is cheap.
	WhenCaughtUp bool
	// Bytes commits after that much data, and Pause then lets replicas catch up.
	Bytes int64
	Pause time.Duration
	// Adaptive lets more than Bytes gather where even the quickest commit is slow, as with a far server.
	Adaptive bool
}

// ErrInterrupted means that a job with an end was signalled before it.
var ErrInterrupted = errors.New("stopped by a signal before the end")

const (
	firstBackoff = 100 * time.Millisecond
	lastBackoff  = 5 * time.Second
	// retryTimeout is how long a job with an end retries without getting further.
	retryTimeout = 10 * time.Minute
)

// Check finds what would stop the job, writes nothing, and says what it would do.
func (j *Job) Check(ctx context.Context) (string, error) {
	source, sink := j.NewSource(), j.NewSink()
	defer source.Close()
	defer sink.Close()
	plan, err := source.Open(ctx)
	if err != nil {
		return "", err
	}
	if err := j.checkRebuild(ctx, sink, plan); errors.Is(err, errRebuild) {
		sink = j.Rebuild.NewSink()
		defer sink.Close()
	} else if err != nil {
		return "", err
	}
	summary, err := sink.Check(ctx, plan)
	return plan.Summary + "\n" + summary, err
}

// Run does the job, through restarts of the servers. When ctx ends it commits
// what it has, if that is of use, and returns.
func (j *Job) Run(ctx context.Context) (err error) {
	ctx = j.begin(ctx)
	defer func() { j.end(ctx, err) }()
	if j.AfterRun != nil {
		defer func() { j.AfterRun(ctx.Err() != nil) }()
	}
	j.activity.touch()
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	go j.warnOfStalls(watching)
	backoff, failingSince := time.Duration(0), time.Time{}
	for {
		a := newAttempt(j)
		err := a.run(ctx)
		if errors.Is(err, errRebuild) {
			j.reached = true
			err = j.rebuild(ctx)
		}
		if ctx.Err() != nil && (errors.Is(err, context.Cause(ctx)) || errors.Is(err, context.Canceled) || fault.IsTransient(err)) {
			return j.StopError()
		}
		reopen := errors.Is(err, fault.ErrReopen)
		if err == nil || !j.Resumes || !reopen && (!j.reached || !fault.IsTransient(err)) {
			return err
		}
		if a.progressed.Load() || failingSince.IsZero() {
			backoff, failingSince = 0, time.Now()
		}
		if !j.Endless && time.Since(failingSince) > retryTimeout {
			return fmt.Errorf("still failing after %v: %w", retryTimeout, err)
		}
		if reopen {
			slog.Info(err.Error(), "job", j.Name)
		} else {
			backoff = max(backoff, firstBackoff)
			j.retrying(err)
			slog.Warn("will try again from the last commit", "job", j.Name, "in", backoff, "cause", err)
		}
		if clock.Sleep(ctx, backoff/2+rand.N(backoff/2+1)) != nil {
			return j.StopError()
		}
		backoff = min(max(2*backoff, firstBackoff), lastBackoff)
	}
}

// AssumeReachable has the job retry even its first connection, as when another
// process has been running it. It must not be called while the job runs.
func (j *Job) AssumeReachable() { j.reached = true }

// StopError is what Run returns when it is stopped: nil only for an endless job.
func (j *Job) StopError() error {
	if j.Endless {
		return nil
	}
	return ErrInterrupted
}

// alignToSecond shortens a wait of seconds to end on a whole one, so that hundreds of idle jobs wake the process once.
func alignToSecond(d time.Duration) time.Duration {
	if d < 2*time.Second {
		return d
	}
	return time.Until(time.Now().Add(d).Truncate(time.Second))
}
