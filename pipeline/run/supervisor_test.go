package run

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/schemas"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
)

// probe is a job whose source ends with err, or if that is errEndless, runs until it is stopped.
type probe struct {
	err             error
	starts, running atomic.Int32
}

var errEndless = errors.New("it has no end")

func (p *probe) task(name string) Task {
	return Task{Job: &pipeline.Job{
		Name: name, Resumes: true, Endless: errors.Is(p.err, errEndless),
		NewSource: func() stream.Source { return p },
		NewSink:   func() stream.Sink { return nullSink{} },
	}}
}

func (p *probe) taskOn(cluster kafka.Config, name string) Task {
	t := p.task(name)
	t.Cluster, t.Shown = cluster, status.Name{Topic: name}
	return t
}

func (p *probe) Open(context.Context) (stream.Plan, error)          { return stream.Plan{Lanes: 1}, nil }
func (p *probe) Position(context.Context) (offsets.Position, error) { return offsets.Position{}, nil }
func (p *probe) Close() error                                       { return nil }

func (p *probe) Run(ctx context.Context, _ offsets.Position, out stream.Output) error {
	p.running.Add(1)
	defer p.running.Add(-1)
	p.starts.Add(1)
	if err := out.Write(0, &schemas.Batch{Data: []byte{0}, Ends: []int{1}}, nil); err != nil || !errors.Is(p.err, errEndless) {
		return cmp.Or(err, p.err)
	}
	<-ctx.Done()
	return ctx.Err()
}

type nullSink struct{ stream.Sink }

func (nullSink) Check(context.Context, stream.Plan) (string, error) { return "", nil }
func (nullSink) Open(context.Context, stream.Plan) (offsets.Position, error) {
	return offsets.Position{}, nil
}
func (nullSink) Write(context.Context, int, *schemas.Batch) error { return nil }
func (nullSink) Commit(context.Context, offsets.Position) error   { return nil }
func (nullSink) Finish(context.Context) error                     { return nil }
func (nullSink) Close() error                                     { return nil }
func (nullSink) Lossy() int64                                     { return 0 }

func startBroker(t *testing.T) kafka.Config {
	embedded, err := broker.Start(t.TempDir(), "")
	kafkatest.Must(t, err)
	t.Cleanup(func() { kafkatest.Must(t, embedded.Close()) })
	return kafka.Config{Brokers: []string{embedded.Addr()}}
}

// start supervises work until the result is called.
func start(t *testing.T, work Work, options Options) (stop func() []Result) {
	ctx, cancel := context.WithCancel(t.Context())
	results := make(chan []Result)
	go func() { results <- Supervise(ctx, work, options) }()
	stop = sync.OnceValue(func() []Result {
		cancel()
		return <-results
	})
	t.Cleanup(func() { stop() })
	return stop
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestFailedTaskStopsAlone(t *testing.T) {
	broken := errors.New("broken")
	failing, endless := &probe{err: broken}, &probe{err: errEndless}
	work := Work{Tasks: []Task{failing.task("a"), endless.task("b")}}
	stop := start(t, work, Options{})
	eventually(t, "one has failed while the other runs", func() bool {
		return work.Tasks[0].Status().Phase == stream.Failed && work.Tasks[1].Status().Written == 1 && endless.running.Load() == 1
	})
	results := stop()
	if !errors.Is(results[0].Err, broken) || results[0].Summary != nil || results[1].Err != nil || results[1].Summary.Rows != 1 {
		t.Errorf("got %+v", results)
	}
}

func TestWorkWithAnEndReturnsItsSummaries(t *testing.T) {
	refused := errors.New("the counts differ")
	a, b := new(probe).task("a"), new(probe).task("b")
	a.Complete = func(s *Summary) error {
		s.LastValue = "7"
		return nil
	}
	b.Complete = func(*Summary) error { return refused }
	results := Supervise(t.Context(), Work{Tasks: []Task{a, b}}, Options{})
	if s := results[0].Summary; s == nil || s.Job != "a" || s.Rows != 1 || s.LastValue != "7" || !errors.Is(results[1].Err, refused) {
		t.Errorf("got %+v", results)
	}
}

func TestDiscoveredTasksStart(t *testing.T) {
	cluster := startBroker(t)
	shared, late := &probe{err: errEndless}, &probe{err: errEndless}
	first := shared.taskOn(cluster, "a")
	pending := []Task{late.taskOn(cluster, "b")}
	var published []string
	stop := start(t, Work{Tasks: []Task{first}, Discover: func() (found []Task) {
		found, pending = pending, nil
		return found
	}}, Options{DiscoverInterval: time.Millisecond, Publish: func(_ kafka.Config, l status.Local) { published = append(published, l.Topic) }})
	eventually(t, "both jobs run", func() bool { return shared.running.Load() == 1 && late.running.Load() == 1 })

	requestReset(t, cluster, "b")
	eventually(t, "the later job restarts for its topic", func() bool { return late.starts.Load() == 2 })
	if results := stop(); len(results) != 2 || !slices.Equal(published, []string{"a", "b"}) || shared.starts.Load() != 1 {
		t.Errorf("got %d results, the topics %v and %d starts of the other job", len(results), published, shared.starts.Load())
	}
}

func requestReset(t *testing.T, cluster kafka.Config, name string) {
	t.Helper()
	client := kafka.NewClient(cluster)
	defer client.Close()
	kafkatest.Must(t, sinktopic.Reset{Version: 1, At: time.Now()}.Request(t.Context(), client, name))
}

func TestResetRestartsAFailedTask(t *testing.T) {
	cluster := startBroker(t)
	failing, other := &probe{err: errors.New("broken")}, &probe{err: errEndless}
	work := Work{Tasks: []Task{failing.taskOn(cluster, "a"), other.taskOn(cluster, "b")}}
	start(t, work, Options{})
	eventually(t, "it has failed", func() bool { return work.Tasks[0].Status().Phase == stream.Failed })
	requestReset(t, cluster, "a")
	eventually(t, "it has run again", func() bool { return failing.starts.Load() == 2 })
}

func TestMembersShareTasksAndTakeThemOver(t *testing.T) {
	cluster := startBroker(t)
	var probes [2][2]probe // by process and task
	var stops [2]func() []Result
	for process := range probes {
		var work Work
		for i, name := range []string{"a", "b"} {
			probes[process][i].err = errEndless
			task := probes[process][i].taskOn(cluster, name)
			task.Group = kafka.Group{Name: "group", SessionTimeout: 10 * time.Second}
			work.Tasks = append(work.Tasks, task)
		}
		stops[process] = start(t, work, Options{})
	}
	running := func(process, task int) int32 { return probes[process][task].running.Load() }
	eventually(t, "each process runs one task", func() bool {
		return running(0, 0)+running(0, 1) == 1 && running(0, 0)+running(1, 0) == 1 && running(0, 1)+running(1, 1) == 1
	})
	stops[0]()
	eventually(t, "the other runs both", func() bool { return running(1, 0)+running(1, 1) == 2 })
}

func TestOneKeyTwiceInAGroupFails(t *testing.T) {
	cluster := startBroker(t)
	tasks := []Task{new(probe).taskOn(cluster, "a"), new(probe).taskOn(cluster, "a")}
	for i := range tasks {
		tasks[i].Group = kafka.Group{Name: "group", SessionTimeout: 10 * time.Second}
	}
	results := Supervise(t.Context(), Work{Tasks: tasks}, Options{})
	kafkatest.Must(t, results[0].Err)
	kafkatest.Mentions(t, results[1].Err, "topic a is twice in group group")
}
