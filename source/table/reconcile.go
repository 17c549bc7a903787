package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

const (
	// restFactor keeps reconciling that nobody asked for to 1% of the time.
	restFactor = 99
	leastRest  = 10 * time.Second
	// guessedRowCost stands in for a measurement before the first round.
	guessedRowCost = 2 * time.Microsecond
)

// turns lets one table of a database reconcile at a time.
type turns struct {
	busy *semaphore.Weighted
	// unasked is held through a round without --reconcile-interval and the rest after it.
	unasked *semaphore.Weighted
}

func newTurns() turns { return turns{semaphore.NewWeighted(1), semaphore.NewWeighted(1)} }

// reconciler compares the table with its topic in the background, and hands
// each step that writes to the loop that polls.
type reconciler struct {
	*Source
	loop    *polling
	steps   chan func()
	ended   chan error
	warning string
	owed    bool // as offsets.Table.RoundOwed
}

// startReconciling runs rounds until stop is called, or with Once a single one.
// The loop must call serve whenever it waits.
func (s *Source) startReconciling(ctx context.Context, loop *polling, active bool) (_ *reconciler, stop func()) {
	r := &reconciler{Source: s, loop: loop, steps: make(chan func()), ended: make(chan error, 1)}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	r.owed = loop.position.RoundOwed
	if last := loop.position.Reconciled; active {
		running.Go(func() { r.ended <- r.run(ctx, last) })
	}
	return r, func() { cancel(); running.Wait() }
}

// serve runs the reconciler's steps for a time. It reports whether the last round has ended.
func (r *reconciler) serve(ctx context.Context, pause time.Duration) (ended bool, err error) {
	for timeout := time.After(pause); ; {
		select {
		case step := <-r.steps:
			step()
		case err := <-r.ended:
			return true, err
		case <-timeout:
			return false, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// stepError is a failure in the loop, which may have left part of a write behind.
type stepError struct{ error }

// betweenPolls runs a step while no poll is under way.
func (r *reconciler) betweenPolls(ctx context.Context, step func() error) error {
	done := make(chan error, 1)
	select {
	case r.steps <- func() { done <- step() }:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := <-done; err != nil {
		return stepError{err}
	}
	return nil
}

// reconcileAlone is the loop of a source that does not poll, or has done so once.
func (s *Source) reconcileAlone(ctx context.Context, loop *polling) error {
	stream.Enter(ctx, stream.Polling)
	r, stop := s.startReconciling(ctx, loop, true)
	defer stop()
	for {
		if err := s.server().Note(ctx, &loop.position); err != nil {
			return err
		}
		if err := errors.Join(loop.Save(false), s.output.CaughtUp()); err != nil {
			return err
		}
		if ended, err := r.serve(ctx, s.PollInterval); ended || err != nil {
			return err
		}
	}
}

func (r *reconciler) run(ctx context.Context, last *offsets.Round) (err error) {
	defer func() {
		if step, ok := errors.AsType[stepError](err); ok {
			err = step.error
		}
	}()
	if r.Once {
		_, err := r.takeTurn(ctx, true)
		return err
	}
	if r.owed {
		if _, err := r.takeTurn(ctx, true); err != nil {
			return err
		}
		if r.ReconcileInterval == Never {
			<-ctx.Done()
			return context.Cause(ctx)
		}
	}
	if last == nil {
		last = &offsets.Round{Ended: time.Now(), Took: time.Duration(r.estimate) * guessedRowCost}
	}
	for {
		if err := r.rest(ctx, last); err != nil {
			return err
		}
		took, err := r.takeTurn(ctx, r.ReconcileInterval > 0)
		// Polling is worth going on with, even if the disk is too full to compare.
		if _, inLoop := errors.AsType[stepError](err); inLoop || ctx.Err() != nil || errors.Is(err, fault.ErrReopen) || fault.IsTransient(err) {
			return err
		}
		r.warn(ctx, err)
		last = &offsets.Round{Ended: time.Now(), Took: took}
	}
}

// rest waits for the next round. A long wait is stored, so that it goes on across restarts.
func (r *reconciler) rest(ctx context.Context, last *offsets.Round) error {
	rest := r.ReconcileInterval
	if rest == 0 {
		rest = max(restFactor*last.Took, leastRest)
	}
	stored := last
	if rest <= time.Minute {
		stored = nil
	}
	err := r.betweenPolls(ctx, func() error {
		r.loop.position.Reconciled = stored
		return r.loop.Save(false)
	})
	if err != nil {
		return err
	}
	rest = min(time.Until(last.Ended.Add(rest)), rest)
	stream.Tell(ctx, func(state *stream.State) {
		if r.Incremental == "" && state.Warning == "" { // a round that failed is still due
			state.Due = time.Now().Add(rest)
		}
	})
	return clock.Sleep(ctx, rest)
}

func (r *reconciler) takeTurn(ctx context.Context, asked bool) (took time.Duration, err error) {
	turns := r.Observer.reconciling
	if !asked {
		if err := turns.unasked.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer func() { time.AfterFunc(restFactor*took, func() { turns.unasked.Release(1) }) }()
	}
	if err := turns.busy.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer turns.busy.Release(1)
	began := time.Now()
	if err := r.checkColumns(ctx); err != nil {
		return 0, stepError{err}
	}
	stream.Enter(ctx, stream.Reconciling)
	defer stream.Enter(ctx, stream.Polling)
	round := &round{reconciler: r}
	if err = round.run(ctx); round.miscounted {
		round.withheld = 0
		err = round.run(ctx)
	}
	if err == nil && r.owed {
		r.owed = false
		err = r.betweenPolls(ctx, func() error {
			r.loop.position.RoundOwed = false
			return r.loop.Save(true)
		})
	}
	took = time.Since(began)
	stream.Tell(ctx, func(state *stream.State) {
		state.Mended += round.rows + round.tombstones
		if err == nil && r.Incremental == "" {
			state.Current = began
		}
	})
	level := slog.LevelInfo
	if round.rows+round.tombstones == 0 {
		level = slog.LevelDebug
	}
	slog.Log(ctx, level, "reconciled", "table", r.Out.Name, "published", round.rows, "deleted", round.tombstones, "took", took.Round(time.Millisecond))
	return took, err
}

// warn logs what keeps the topic from being mended when it is new, and shows it until it passes.
func (r *reconciler) warn(ctx context.Context, problem error) {
	warning := ""
	if problem != nil {
		warning = fmt.Sprint("reconciling: ", problem)
	}
	if warning != "" && warning != r.warning {
		slog.Warn(warning, "table", r.Out.Name)
	}
	r.warning = warning
	stream.Tell(ctx, func(state *stream.State) { state.Warning = warning })
}
