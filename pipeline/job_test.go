package pipeline

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const lanes = 4

// counter sends one-row batches on each lane, and keeps how many as its position.
type counter struct {
	upTo    int64
	openErr error
	atEnd   func(ctx context.Context) error
	next    []int64
}

func (c *counter) Open(context.Context) (stream.Plan, error) {
	return stream.Plan{Lanes: lanes}, c.openErr
}
func (c *counter) Close() error { return nil }

func (c *counter) Position(context.Context) (offsets.Position, error) {
	return offsets.Position{Topic: &offsets.Topic{Next: slices.Clone(c.next)}}, nil
}

func (c *counter) Run(ctx context.Context, from offsets.Position, out stream.Output) error {
	if c.next = make([]int64, lanes); from.Topic != nil {
		copy(c.next, from.Topic.Next)
	}
	if err := out.Write(0, nil, nil); err != nil {
		return err
	}
	var group errgroup.Group
	for lane := range lanes {
		group.Go(func() error {
			for c.next[lane] < c.upTo {
				if err := out.Write(lane, &schemas.Batch{Data: []byte{0}, Ends: []int{1}}, func() { c.next[lane]++ }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || c.atEnd == nil {
		return err
	}
	return c.atEnd(ctx)
}

// ledger counts rows by lane, and refuses a position that does not match them.
type ledger struct {
	mu               sync.Mutex
	fail             func() error
	stored, pending  [lanes]int64
	opens, finishing int
}

func (l *ledger) StoredTopicID(context.Context, stream.Plan) (string, error) { return "", nil }
func (l *ledger) Audit(context.Context, stream.Plan) error                   { return nil }
func (l *ledger) CheckOwner(context.Context) error                           { return nil }
func (l *ledger) Lossy() int64                                               { return 0 }
func (l *ledger) History() stream.History                                    { return nil }

func (l *ledger) Check(context.Context, stream.Plan) (string, error) { return "", nil }
func (l *ledger) Finish(context.Context) error                       { l.finishing++; return nil }
func (l *ledger) Close() error                                       { return nil }

func (l *ledger) Open(context.Context, stream.Plan) (offsets.Position, error) {
	l.opens++
	l.pending = l.stored
	return offsets.Position{Topic: &offsets.Topic{Next: slices.Clone(l.stored[:])}}, nil
}

func (l *ledger) Write(_ context.Context, lane int, _ *schemas.Batch) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending[lane]++ // a write that fails may still have reached the target
	if l.fail == nil {
		return nil
	}
	return l.fail()
}

func (l *ledger) Commit(_ context.Context, p offsets.Position) error {
	if !slices.Equal(p.Topic.Next, l.pending[:]) {
		return fmt.Errorf("position %v with rows %v", p.Topic.Next, l.pending)
	}
	l.stored = l.pending
	return nil
}

func newJob(source counter, sink *ledger) *Job {
	return &Job{
		NewSource: func() stream.Source { return new(source) }, NewSink: func() stream.Sink { return sink }, Resumes: true,
	}
}

func TestCommitsMatchPositionsUnderFaults(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sink := &ledger{fail: func() error {
		switch random.IntN(10_000) {
		case 0:
			return fault.Transient(errors.New("connection lost"))
		case 1, 2, 3:
			return fault.ErrReopen
		}
		return nil
	}}
	job := newJob(counter{upTo: 10_000}, sink)
	job.Commits = Commits{Interval: 50 * time.Microsecond, Bytes: 97}
	if err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	if rows := job.Status().Rows; rows != 40_000 || sink.stored != [lanes]int64{10_000, 10_000, 10_000, 10_000} {
		t.Fatalf("reported %d rows, stored %v", rows, sink.stored)
	}
	if sink.opens < 5 || sink.finishing != 1 {
		t.Fatalf("%d attempts, %d finishes", sink.opens, sink.finishing)
	}
}

type supersededLedger struct{ *ledger }

func (supersededLedger) CheckOwner(context.Context) error { return fault.ErrFenced }

func TestSupersededJobDoesNotOpenAgain(t *testing.T) {
	for _, cause := range []error{fault.ErrReopen, fault.Transient(errors.New("timed out"))} {
		sink := new(ledger)
		job := newJob(counter{atEnd: func(context.Context) error { return map[int]error{1: cause}[sink.opens] }}, sink)
		job.NewSink = func() stream.Sink { return supersededLedger{sink} }
		if err := job.Run(t.Context()); !errors.Is(err, fault.ErrFenced) || sink.opens != 1 {
			t.Errorf("after %q: got %v, having opened %d times", cause, err, sink.opens)
		}
	}
}

func TestSignal(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Job)
		err    error
		stored int64
	}{
		"an endless job commits and succeeds": {func(j *Job) { j.Endless = true }, nil, 5},
		"a job with an end commits and fails": {func(*Job) {}, ErrInterrupted, 5},
		"all or nothing commits nothing":      {func(j *Job) { j.Resumes = false }, ErrInterrupted, 0},
		"a rebuild commits nothing":           {func(j *Job) { j.Staged = true }, ErrInterrupted, 0},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, signal := context.WithCancel(t.Context())
			sink := &ledger{}
			job := newJob(counter{upTo: 5, atEnd: func(ctx context.Context) error { signal(); return ctx.Err() }}, sink)
			test.change(job)
			if err := job.Run(ctx); !errors.Is(err, test.err) || sink.stored[0] != test.stored || sink.finishing > 0 {
				t.Fatalf("got %v with %v stored and %d finishes", err, sink.stored, sink.finishing)
			}
		})
	}
}

func TestCommitsOfNothingDoNotProlongRetries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*retryTimeout)
		defer cancel()
		job := newJob(counter{upTo: 5, atEnd: func(context.Context) error {
			time.Sleep(30 * time.Second)
			return fault.Transient(errors.New("the statement timed out"))
		}}, &ledger{})
		job.Commits.Interval = 7 * time.Second
		if err := job.Run(ctx); err == nil || !strings.Contains(err.Error(), "still failing") {
			t.Fatalf("got %v", err)
		}
	})
}

func TestErrorsThatAreNotRetried(t *testing.T) {
	down := fault.Transient(errors.New("down"))
	for name, job := range map[string]func(*ledger) *Job{
		"a server down at the start": func(l *ledger) *Job { return newJob(counter{openErr: down}, l) },
		"a job that cannot resume": func(l *ledger) *Job {
			job := newJob(counter{upTo: 5, atEnd: func(context.Context) error { return down }}, l)
			job.Resumes = false
			return job
		},
		"being fenced": func(l *ledger) *Job {
			l.fail = func() error { return fault.ErrFenced }
			return newJob(counter{upTo: 5}, l)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sink := &ledger{}
			if err := job(sink).Run(t.Context()); err == nil || sink.opens > 1 || sink.stored != [lanes]int64{} {
				t.Fatalf("got %v after %d attempts, with %v stored", err, sink.opens, sink.stored)
			}
		})
	}
}

// farLedger takes time over each row, and far longer over a commit.
type farLedger struct {
	*ledger
	commits *int
}

func (l farLedger) Write(ctx context.Context, lane int, b *schemas.Batch) error {
	time.Sleep(time.Millisecond)
	return l.ledger.Write(ctx, lane, b)
}

func (l farLedger) Commit(ctx context.Context, p offsets.Position) error {
	time.Sleep(10 * time.Millisecond)
	*l.commits++
	return l.ledger.Commit(ctx, p)
}

func TestAdaptiveJobCommitsLessOftenWhereCommitsAreSlow(t *testing.T) {
	for adaptive, want := range map[bool]int{false: 103, true: 7} {
		synctest.Test(t, func(t *testing.T) {
			const rows = 410
			// Only one lane has work, since the clock would stand still while another waited on a lock.
			sink := farLedger{&ledger{stored: [lanes]int64{0, rows, rows, rows}}, new(int)}
			job := &Job{
				NewSource: func() stream.Source { return &counter{upTo: rows} }, NewSink: func() stream.Sink { return sink },
				Commits: Commits{Bytes: 4, Adaptive: adaptive},
			}
			if err := job.Run(t.Context()); err != nil || *sink.commits != want || sink.stored[0] != rows {
				t.Errorf("adaptive %v: %d commits of %d rows, %v", adaptive, *sink.commits, sink.stored[0], err)
			}
		})
	}
}
