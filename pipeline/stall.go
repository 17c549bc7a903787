package pipeline

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// stallNotice is how long a job may stand still before it says so, and again.
// No timeout could end the wait instead, since a query may rightly sort for an hour.
const stallNotice = time.Minute

// activity tells a job that moves from one that waits for a server.
type activity struct {
	last           atomic.Pointer[time.Time]
	inSink, pacing atomic.Int32
}

func (p *activity) touch() { p.last.Store(new(time.Now())) }

// watchedSink counts the calls that are waiting for a sink.
type watchedSink struct {
	stream.Sink
	calls *atomic.Int32
}

func (s watchedSink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	defer during(s.calls)()
	return s.Sink.Check(ctx, plan)
}

func (s watchedSink) Open(ctx context.Context, plan stream.Plan) (offsets.Position, error) {
	defer during(s.calls)()
	return s.Sink.Open(ctx, plan)
}

func (s watchedSink) Write(ctx context.Context, lane int, b *schemas.Batch) error {
	defer during(s.calls)()
	return s.Sink.Write(ctx, lane, b)
}

func (s watchedSink) Commit(ctx context.Context, p offsets.Position) error {
	defer during(s.calls)()
	return s.Sink.Commit(ctx, p)
}

func (s watchedSink) Finish(ctx context.Context) error {
	defer during(s.calls)()
	return s.Sink.Finish(ctx)
}

// during notes that a call is under way, until the result is called.
func during(calls *atomic.Int32) (done func()) {
	calls.Add(1)
	return func() { calls.Add(-1) }
}

func (j *Job) warnOfStalls(ctx context.Context) {
	var warned time.Time
	for clock.Sleep(ctx, alignToSecond(stallNotice/20)) == nil {
		if j.activity.pacing.Load() > 0 {
			j.activity.touch()
		}
		still, limit, side := time.Since(*j.activity.last.Load()), stallNotice+j.Rest, "source"
		if j.activity.inSink.Load() > 0 {
			limit, side = stallNotice, "target"
		}
		if still >= limit && time.Since(warned) >= stallNotice {
			warned = time.Now()
			slog.Warn("no progress; still waiting for the "+side, "job", j.Name, "for", still.Round(time.Second))
		}
	}
}
