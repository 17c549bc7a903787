package run

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/memory"
	"github.com/ladle-cdc/ladle/internal/status"
)

const defaultDiscoverInterval = 10 * time.Second

// Options are how a process supervises its work.
type Options struct {
	// Publish, if set, is given each task that has a topic, before it starts.
	Publish func(kafka.Config, status.Local)
	// DiscoverInterval is the time between calls of Work.Discover (10s).
	DiscoverInterval time.Duration
}

// Supervise runs tasks side by side until all have ended, or ctx has. Work that has
// no end is shared with the other processes in its groups.
func Supervise(ctx context.Context, work Work, options Options) []Result {
	s := &supervisor{
		ctx: ctx, options: options, discover: work.Discover,
		endless: work.Discover != nil || slices.ContainsFunc(work.Tasks, func(t Task) bool { return t.Endless }),
		members: map[groupID]*member{}, watched: map[string]bool{},
		ended: make(chan *supervised), resets: make(chan topicID),
	}
	s.backgroundCtx, s.stopBackground = context.WithCancel(ctx)
	s.add(work.Tasks)
	s.wait()
	s.close()
	results := make([]Result, len(s.tasks))
	for i, t := range s.tasks {
		results[i] = t.result(t.err)
	}
	return results
}

type groupID struct{ cluster, name string }

type topicID struct{ cluster, name string }

// supervisor is used only by the goroutine that made it. The others reach it through its channels.
type supervisor struct {
	ctx      context.Context
	options  Options
	discover func() []Task
	endless  bool // it shares its tasks, and follows resets

	tasks   []*supervised
	running int
	members map[groupID]*member
	watched map[string]bool // the clusters that are watched for resets

	ended  chan *supervised
	resets chan topicID

	background     sync.WaitGroup
	backgroundCtx  context.Context // ends when the tasks have
	stopBackground context.CancelFunc
}

// supervised is a task that has been started.
type supervised struct {
	Task
	run     func(context.Context) error
	stop    context.CancelFunc // nil once it has ended
	restart bool               // as soon as it has ended
	err     error
}

// add starts tasks. Their groups hear of them together, in one rebalance.
func (s *supervisor) add(tasks []Task) {
	for _, t := range tasks {
		s.watchTopic(t)
		added := &supervised{Task: t, run: s.subscribe(t)}
		s.tasks = append(s.tasks, added)
		s.start(added)
	}
	if s.endless {
		for _, m := range s.members {
			m.start()
		}
	}
	memory.TuneCollector(len(s.tasks))
}

// subscribe enters a task in its group, and gives the function that runs it. Work
// that has an end waits for no assignment, and only commits the group's offsets.
func (s *supervisor) subscribe(t Task) func(context.Context) error {
	if t.Group.Name == "" {
		return t.Run
	}
	id := groupID{t.Cluster.String(), t.Group.Name}
	if s.members[id] == nil {
		s.members[id] = newMember(t.Cluster, t.Group)
	}
	subscribed, err := s.members[id].subscribe(t.Shown.Topic, t.groupKey(), t.Job)
	switch {
	case err != nil:
		t.Fail(err)
		return func(context.Context) error { return err }
	case s.endless:
		return subscribed.run
	}
	return t.Run
}

func (s *supervisor) watchTopic(t Task) {
	if t.Shown.Topic == "" {
		return
	}
	if s.endless {
		s.watchResets(t.Cluster)
	}
	if s.options.Publish != nil {
		s.options.Publish(t.Cluster, status.Local{Name: t.Shown, Stream: t.Stream, Job: t.Job})
	}
}

func (s *supervisor) start(t *supervised) {
	ctx, stop := context.WithCancel(s.ctx)
	t.stop, t.restart = stop, false
	s.running++
	go func() {
		defer stop()
		t.err = t.run(ctx)
		s.ended <- t
	}()
}

// watchResets comes before a cluster's first task, which itself finds the resets so far.
func (s *supervisor) watchResets(cluster kafka.Config) {
	if s.watched[cluster.String()] {
		return
	}
	s.watched[cluster.String()] = true
	ctx, watcher := s.backgroundCtx, &resetWatcher{client: kafka.NewClient(cluster)}
	watcher.poll(ctx)
	s.background.Go(func() {
		defer watcher.client.Close()
		for clock.Sleep(ctx, resetCheckInterval) == nil {
			for _, topic := range watcher.poll(ctx) {
				send(ctx, s.resets, topicID{cluster.String(), topic})
			}
		}
	})
}

func send[T any](ctx context.Context, to chan<- T, value T) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}

// wait returns when all tasks have ended, and no more can be discovered.
func (s *supervisor) wait() {
	discovered, signalled := make(chan []Task), s.ctx.Done()
	if s.discover != nil {
		s.background.Go(func() {
			for clock.Sleep(s.backgroundCtx, cmp.Or(s.options.DiscoverInterval, defaultDiscoverInterval)) == nil {
				send(s.backgroundCtx, discovered, s.discover())
			}
		})
	}
	for s.running > 0 || s.discover != nil && signalled != nil {
		select {
		case <-signalled:
			signalled = nil
		case tasks := <-discovered:
			s.add(tasks)
		case topic := <-s.resets:
			s.restartTasksOf(topic)
		case t := <-s.ended:
			s.onEnd(t)
		}
	}
}

func (s *supervisor) onEnd(t *supervised) {
	s.running--
	t.stop = nil
	switch {
	case t.restart && s.ctx.Err() == nil:
		s.start(t)
	case t.err != nil && s.endless && (len(s.tasks) > 1 || s.discover != nil):
		slog.Error("stopped; the others go on", "job", t.Name, "cause", t.err)
	}
}

// restartTasksOf has a topic's tasks open it again after a reset, also those that had failed.
func (s *supervisor) restartTasksOf(topic topicID) {
	for _, t := range s.tasks {
		switch {
		case t.Shown.Topic != topic.name || t.Cluster.String() != topic.cluster:
		case t.stop == nil:
			s.start(t)
		default:
			t.restart = true
			t.stop()
		}
	}
}

func (s *supervisor) close() {
	s.stopBackground()
	for _, m := range s.members {
		s.background.Go(m.close)
	}
	s.background.Wait()
}
