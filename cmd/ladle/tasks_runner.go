package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/pipeline"
)

// globInterval is how often a process looks for new tables and topics.
const globInterval = 10 * time.Second

// runner has the tasks of a process. Only the goroutine that made it may call it.
type runner struct {
	app     *app
	endless bool // it shares its tasks, and follows resets
	runs    []*run
	running int
	teams   map[[2]string]*pipeline.Team // by cluster and group
	watched map[string]bool              // clusters, for resets

	ended  chan *run
	resets chan [2]string // a cluster and a topic
	// life ends when the tasks have, and with it the helpers.
	life    context.Context
	end     context.CancelFunc
	helpers sync.WaitGroup
}

// run is a task that has been started.
type run struct {
	task
	do    func(context.Context) error
	stop  context.CancelFunc // nil once it has ended
	again bool
	err   error
}

func newRunner(a *app, endless bool) *runner {
	r := &runner{
		app: a, endless: endless, teams: map[[2]string]*pipeline.Team{}, watched: map[string]bool{},
		ended: make(chan *run), resets: make(chan [2]string),
	}
	r.life, r.end = context.WithCancel(a.ctx)
	return r
}

// add starts tasks. Their groups hear of them together, in one rebalance.
func (r *runner) add(tasks []task) {
	for _, t := range tasks {
		added := &run{task: t, do: t.Run}
		if t.group.Name != "" {
			switch seat, err := r.team(t).Seat(t.shown.Topic, t.Job); {
			case err != nil:
				t.Fail(err)
				added.do = func(context.Context) error { return err }
			case r.endless:
				added.do = seat.Run
			}
		}
		if r.endless && t.shown.Topic != "" {
			r.watchResets(t.shown.cluster)
		}
		r.runs = append(r.runs, added)
		r.app.watchers.watch(t)
		r.start(added)
	}
	for _, team := range r.teams {
		if r.endless {
			team.Start()
		}
	}
	tuneCollector(len(r.runs))
}

func (r *runner) team(t task) *pipeline.Team {
	key := [2]string{t.shown.cluster.String(), t.group.Name}
	if r.teams[key] == nil {
		r.teams[key] = pipeline.NewTeam(t.shown.cluster, t.group)
	}
	return r.teams[key]
}

func (r *runner) start(t *run) {
	ctx, stop := context.WithCancel(r.app.ctx)
	t.stop, t.again = stop, false
	r.running++
	go func() {
		defer stop()
		t.err = t.do(ctx)
		r.ended <- t
	}()
}

// watchResets comes before a cluster's first task, which itself finds the resets so far.
func (r *runner) watchResets(cluster kafka.Config) {
	if r.watched[cluster.String()] {
		return
	}
	r.watched[cluster.String()] = true
	watcher := &resetWatcher{client: kafka.NewClient(cluster)}
	watcher.news(r.life)
	r.helpers.Go(func() {
		defer watcher.client.Close()
		for tick(resetCheckInterval, r.life.Done()) {
			for _, topic := range watcher.news(r.life) {
				send(r.life, r.resets, [2]string{cluster.String(), topic})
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

// wait returns when all tasks have ended, and later can bring no more.
func (r *runner) wait(later func() []task) {
	more, signalled := make(chan []task), r.app.ctx.Done()
	if later != nil {
		r.helpers.Go(func() {
			for tick(globInterval, r.life.Done()) {
				send(r.life, more, later())
			}
		})
	}
	for r.running > 0 || later != nil && signalled != nil {
		select {
		case <-signalled:
			signalled = nil
		case tasks := <-more:
			r.add(tasks)
		case reset := <-r.resets:
			r.restart(reset[0], reset[1])
		case t := <-r.ended:
			r.running, t.stop = r.running-1, nil
			if t.again && r.app.ctx.Err() == nil {
				r.start(t)
			} else if t.err != nil && r.endless && (len(r.runs) > 1 || later != nil) {
				slog.Error("stopped; the others go on", "job", t.Name, "cause", t.err)
			}
		}
	}
	r.end()
	for _, team := range r.teams {
		r.helpers.Go(team.Close)
	}
	r.helpers.Wait()
}

// restart has a topic's tasks open it again after a reset, also those that had failed.
func (r *runner) restart(cluster, topic string) {
	for _, t := range r.runs {
		switch {
		case t.shown.Topic != topic || t.shown.cluster.String() != cluster:
		case t.stop == nil:
			r.start(t)
		default:
			t.again = true
			t.stop()
		}
	}
}
