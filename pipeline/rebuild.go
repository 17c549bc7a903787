package pipeline

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Rebuild replaces a target whose topic was reset, before its job goes on. The
// only record of it is the target's position, so after a kill it is due again.
type Rebuild struct {
	// Due is asked before each attempt checks its sink.
	Due func(ctx context.Context, sink stream.Sink, plan stream.Plan) (bool, error)
	// These are for a job with an end, of which nothing shows before Finish.
	NewSource func() stream.Source
	NewSink   func() stream.Sink
}

var errRebuild = fmt.Errorf("the target has been rebuilt from the new snapshot: %w", fault.ErrReopen)

func (j *Job) checkRebuild(ctx context.Context, sink stream.Sink, plan stream.Plan) error {
	if j.Rebuild == nil {
		return nil
	}
	due, err := j.Rebuild.Due(ctx, sink, plan)
	if err == nil && due {
		return errRebuild
	}
	return err
}

func (j *Job) rebuild(ctx context.Context) error {
	slog.Info("the topic was reset; the target stays as it is until it can be replaced", "job", j.Name)
	stream.Enter(ctx, stream.Rebuilding)
	defer during(&j.activity.pacing)() // the other job tells of stalls
	staged := &Job{
		Name: j.Name, NewSource: j.Rebuild.NewSource, NewSink: j.Rebuild.NewSink, Commits: j.Commits,
		Resumes: true, Staged: true, Pace: j.Pace, reached: true, BeforeOpen: j.BeforeOpen,
	}
	switch err := staged.Run(ctx); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("rebuilding after ladle reset: %w", err)
	}
	staged.stored.moveTo(&j.stored)
	return errRebuild
}
