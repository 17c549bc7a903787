// Package plan turns the specs of sources and sinks into the tasks that package run
// supervises. It expands globs, refuses conflicts, shares connections, and makes the dry run.
// The command line and the pipeline file fill in the same specs.
//
// Invariant: planning writes nothing, but for a sink's empty SQLite file in a real run
// without problems. See TestDryRunCreatesNothing.
//
// Invariant: no two sinks of a process write the same target, unless both agree to
// share it. See TestConflictsAreRefused.
package plan

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/db/pool"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/source/table"
)

// Planner goes on past a problem, so that all are reported together.
type Planner struct {
	ctx      context.Context
	env      flags.Env
	process  target.Process
	problems []error

	sources   []*sourcePlan
	sinks     []*sinkPlan
	clusters  map[string]*cluster
	databases pool.Set // of the sources
	observers map[observerKey]*table.Observer
	streams   map[streamKey]*sharedStream
	badRows   map[flags.BadRowLog]*badrows.Log
	budget    *offsets.Budget
	claims    claims
	load      map[string]int  // how many topics go to each target.Location.Server
	logged    map[string]bool // the problems of discovery
}

// New makes a planner, which lives as long as ctx.
func New(ctx context.Context, env flags.Env, dryRun bool) *Planner {
	return &Planner{
		ctx: ctx, env: env, process: target.Process{DryRun: dryRun}, budget: offsets.NewBudget(offsets.DefaultBudgetBytes),
		clusters: map[string]*cluster{}, observers: map[observerKey]*table.Observer{}, badRows: map[flags.BadRowLog]*badrows.Log{},
		streams: map[streamKey]*sharedStream{}, load: map[string]int{}, logged: map[string]bool{},
	}
}

// report keeps a problem, if err is one, with the place in a file that it comes from.
func (p *Planner) report(place string, err error) {
	if err != nil {
		p.problems = append(p.problems, withPlace(place, err))
	}
}

// reportOnce is for the failure of a connection that several entries share.
func (p *Planner) reportOnce(place string, err error) {
	if !slices.ContainsFunc(p.problems, func(known error) bool { return errors.Is(known, err) }) {
		p.report(place, err)
	}
}

// mayGoOn reports whether to plan further. A dry run checks all that it can.
func (p *Planner) mayGoOn() bool { return len(p.problems) == 0 || p.process.DryRun }

// Run plans the entries that were added, and has their tasks executed unless there is a
// problem. A dry run has them executed in any case. Afterwards the connections are closed.
func (p *Planner) Run(execute run.Executor) error {
	defer p.process.Close()
	if !p.mayGoOn() {
		return errors.Join(p.problems...)
	}
	sourceTasks := p.planSources()
	work := run.Work{Tasks: slices.Concat(sourceTasks, p.planSinks())}
	switch {
	case p.process.DryRun:
		p.checkStreams()
		return errors.Join(errors.Join(p.problems...), execute(work))
	case len(p.problems) > 0:
		return errors.Join(p.problems...)
	case len(p.sources) > 0 && len(p.sinks) > 0 && p.sinks[0].read.Once:
		return p.runSourcesThenSinks(execute, sourceTasks)
	}
	if slices.ContainsFunc(p.sources, (*sourcePlan).discovers) || slices.ContainsFunc(p.sinks, (*sinkPlan).discovers) {
		work.Discover = p.discover
	}
	return execute(work)
}

func (p *Planner) planSources() (tasks []run.Task) {
	for _, s := range p.sources {
		s.connect()
	}
	p.sources = slices.DeleteFunc(p.sources, func(s *sourcePlan) bool { return s.database.Database == nil })
	for _, s := range p.sources {
		tasks = append(tasks, s.tasks(s.findTables())...)
		s.started = true
	}
	return tasks
}

// planSinks follows planSources, since a sink's globs match the topics that those will create.
func (p *Planner) planSinks() (tasks []run.Task) {
	for _, s := range p.sinks {
		s.findTopics()
	}
	var sound []*sinkPlan
	for _, s := range p.sinks {
		before := len(p.problems)
		s.claimTargets()
		if len(p.problems) == before {
			sound = append(sound, s)
		}
	}
	p.sinks = sound
	for _, s := range p.sinks {
		if !p.mayGoOn() { // connecting makes a SQLite file
			break
		}
		if err := s.connect(); err != nil {
			p.reportOnce(s.Place, err)
			continue
		}
		tasks = append(tasks, s.firstTasks()...)
	}
	return tasks
}

// runSourcesThenSinks lets the sources end before the sinks look where their topics do.
func (p *Planner) runSourcesThenSinks(execute run.Executor, sourceTasks []run.Task) error {
	failure := execute(run.Work{Tasks: sourceTasks})
	if p.ctx.Err() != nil {
		return cmp.Or(failure, p.ctx.Err())
	}
	for _, c := range p.clusters {
		if err := c.refresh(p.ctx); err != nil {
			return errors.Join(failure, err)
		}
	}
	var sinkTasks []run.Task
	for _, s := range p.sinks {
		for _, name := range s.topics {
			// The failure of a source that made no topic has been reported.
			if s.cluster.has(name) || s.cluster.published[name] == nil {
				sinkTasks = append(sinkTasks, s.planned[name])
			}
		}
	}
	return errors.Join(failure, execute(run.Work{Tasks: sinkTasks}))
}

// discover gives the tasks of the tables and topics that have come to match a glob.
func (p *Planner) discover() (tasks []run.Task) {
	p.problems = nil
	for _, s := range p.sources {
		if s.discovers() {
			tasks = append(tasks, s.tasks(s.findTables())...)
		}
	}
	refreshed := map[*cluster]bool{}
	for _, s := range p.sinks {
		if !s.discovers() {
			continue
		}
		if !refreshed[s.cluster] {
			refreshed[s.cluster] = true
			p.report("", s.cluster.refresh(p.ctx))
		}
		tasks = append(tasks, s.newTasks()...)
	}
	for _, t := range tasks {
		slog.Info("newly matched by a glob", "job", t.Name)
	}
	for _, problem := range p.problems {
		if !p.logged[problem.Error()] && p.ctx.Err() == nil {
			p.logged[problem.Error()] = true
			slog.Warn("could not look for new tables and topics; will try again", "cause", problem)
		}
	}
	return tasks
}

// newTask gives a job with one topic its place in the status, and its group.
func newTask(job *pipeline.Job, brokers kafka.Config, shown status.Name, group kafka.Group) run.Task {
	return run.Task{Job: job, Cluster: brokers, Shown: shown, Group: group}
}

// failedTask keeps a table that cannot start as visible as one that failed later.
func failedTask(name string, brokers kafka.Config, shown status.Name, err error) run.Task {
	return newTask(&pipeline.Job{
		Name: name, Endless: true,
		NewSource: func() stream.Source { return failedSource{err: err} },
		NewSink:   func() stream.Sink { return uncheckedSink{} },
	}, brokers, shown, kafka.Group{})
}

type failedSource struct {
	stream.Source
	err error
}

func (s failedSource) Open(context.Context) (stream.Plan, error) { return stream.Plan{}, s.err }

func (failedSource) Close() error { return nil }
