package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
	sinktable "github.com/ladle-cdc/ladle/sink/table"
	"github.com/ladle-cdc/ladle/source/table"
)

// planner turns sources and sinks into tasks. It writes nothing, and goes on
// past a problem, so that all are reported together.
type planner struct {
	work
	app      *app
	dryRun   bool
	problems []error

	sources   []*sourcePlan
	sinks     []*sinkPlan
	clusters  map[string]*clusterView
	databases map[string]*sharedDatabase
	observers map[observerKey]*table.Observer
	badRows   map[badrows.Config]*badrows.Log
	budget    *offsets.Budget
	targets   claims
	logged    map[string]bool // the problems of later looks
}

func newPlanner(a *app, dryRun bool) *planner {
	return &planner{
		app: a, dryRun: dryRun, budget: offsets.NewBudget(offsets.DefaultBudgetBytes),
		clusters: map[string]*clusterView{}, databases: map[string]*sharedDatabase{}, logged: map[string]bool{},
		observers: map[observerKey]*table.Observer{}, badRows: map[badrows.Config]*badrows.Log{},
	}
}

// note keeps an error, and reports whether there was none.
func (p *planner) note(err error) bool {
	if err != nil {
		p.problems = append(p.problems, err)
	}
	return err == nil
}

// plan makes the tasks of the entries that were added: the sources' first.
func (p *planner) plan() {
	if len(p.problems) > 0 && !p.dryRun {
		return
	}
	p.sources = slices.DeleteFunc(p.sources, func(s *sourcePlan) bool { return !s.open() })
	for _, s := range p.sources {
		p.tasks = append(p.tasks, s.start()...)
	}
	for _, s := range p.sinks {
		s.choose()
	}
	p.sinks = slices.DeleteFunc(p.sinks, func(s *sinkPlan) bool { return !s.claim() })
	for _, s := range p.sinks {
		if (len(p.problems) == 0 || p.dryRun) && s.open() { // opening makes a SQLite file
			p.tasks = append(p.tasks, s.start()...)
		}
	}
	if slices.ContainsFunc(p.sources, (*sourcePlan).grows) || slices.ContainsFunc(p.sinks, (*sinkPlan).grows) {
		p.later = p.lookAgain
	}
}

// run plans, and then runs the tasks unless there is a problem.
func (p *planner) run() error {
	defer p.close()
	p.plan()
	if p.dryRun {
		return errors.Join(errors.Join(p.problems...), p.app.printPlans(p.tasks))
	}
	if len(p.problems) > 0 {
		return errors.Join(p.problems...)
	}
	if len(p.sources) > 0 && len(p.sinks) > 0 && p.sinks[0].read.Once {
		return p.runInTurn()
	}
	return p.app.runWork(false, &p.work)
}

// runInTurn lets the sources end before the sinks look where their topics do.
func (p *planner) runInTurn() error {
	var sinkTasks int
	for _, s := range p.sinks {
		sinkTasks += len(s.tasks)
	}
	failure := p.app.runWork(false, &work{tasks: p.tasks[:len(p.tasks)-sinkTasks]})
	if p.app.ctx.Err() != nil {
		return cmp.Or(failure, p.app.ctx.Err())
	}
	for _, cluster := range p.clusters {
		if err := cluster.refresh(p.app); err != nil {
			return errors.Join(failure, err)
		}
	}
	var second work
	for _, s := range p.sinks {
		for _, name := range s.topics {
			// The failure of a source that made no topic has been reported.
			if s.cluster.has(name) || s.cluster.published[name] == nil {
				second.tasks = append(second.tasks, s.tasks[name])
			}
		}
	}
	return errors.Join(failure, p.app.runWork(false, &second))
}

// lookAgain gives the tasks of the tables and topics that are new.
func (p *planner) lookAgain() (tasks []task) {
	p.problems = nil
	for _, s := range p.sources {
		if s.grows() {
			tasks = append(tasks, s.findNew()...)
		}
	}
	refreshed := map[*clusterView]bool{}
	for _, s := range p.sinks {
		if !s.grows() {
			continue
		}
		if !refreshed[s.cluster] {
			refreshed[s.cluster] = true
			p.note(s.cluster.refresh(p.app))
		}
		tasks = append(tasks, s.findNew()...)
	}
	for _, t := range tasks {
		slog.Info("newly matched by a glob", "job", t.Name)
	}
	for _, problem := range p.problems {
		if !p.logged[problem.Error()] && p.app.ctx.Err() == nil {
			p.logged[problem.Error()] = true
			slog.Warn("could not look for new tables and topics; will try again", "cause", problem)
		}
	}
	return tasks
}

// clusterView is what the entries with the same brokers share.
type clusterView struct {
	client    *kafka.Client // while it is open, the jobs' clients find its connections
	asked     bool
	down      bool
	topics    []string                // sorted
	published map[string]*publication // what this process's sources write, by topic
}

func (p *planner) clusterOf(config kafka.Config) *clusterView {
	key := strings.Join(slices.Sorted(slices.Values(config.Brokers)), ",")
	if p.clusters[key] == nil {
		p.clusters[key] = &clusterView{client: kafka.NewClient(config), published: map[string]*publication{}}
		p.closers = append(p.closers, func() error { p.clusters[key].client.Close(); return nil })
	}
	return p.clusters[key]
}

// reach gives one error for a cluster that is down, where each job would give its own.
func (c *clusterView) reach(a *app) (err error) {
	if !c.asked {
		err = c.refresh(a)
		c.asked, c.down = true, err != nil
	}
	return err
}

func (c *clusterView) refresh(a *app) error {
	topics, err := c.client.TopicNames(a.ctx)
	if err == nil {
		c.topics = topics
	}
	return err
}

func (c *clusterView) has(topic string) bool {
	_, found := slices.BinarySearch(c.topics, topic)
	return found
}

// sharedDatabase is one pool for the sources, or for the sinks, with the same database and login.
type sharedDatabase struct {
	db.Database // nil if it could not be opened
	config      db.Config
	limited     bool // by --max-connections
	asked       bool
	topics      int // that sinks write to it
	connections *sinktable.Connections
}

// share keeps the lowest limit that was given, or else the highest default.
func (p *planner) share(role string, config db.Config, limited bool) *sharedDatabase {
	key := fmt.Sprintf("%s %q", role, []any{
		databaseKey(config), config.User, config.Password, config.Schema, config.TableHints, config.TimeZone, config.Parameters,
	})
	shared := p.databases[key]
	switch {
	case shared == nil:
		shared = &sharedDatabase{config: config}
		p.databases[key] = shared
	case limited && shared.limited:
		shared.config.MaxConnections = min(shared.config.MaxConnections, config.MaxConnections)
	case limited:
		shared.config.MaxConnections = config.MaxConnections
	case !shared.limited:
		shared.config.MaxConnections = max(shared.config.MaxConnections, config.MaxConnections)
	}
	shared.limited = shared.limited || limited
	return shared
}

// open gives an error only the first time.
func (d *sharedDatabase) open(p *planner, config db.Config) (err error) {
	if d.asked {
		return nil
	}
	d.asked = true
	if d.Database, err = connect.Open(p.app.ctx, config); err == nil {
		p.closers = append(p.closers, d.Close)
	}
	return err
}

// databaseKey is the same for all logins to a database.
func databaseKey(c db.Config) string {
	if c.Kind == "sqlite" {
		c.Database = absolute(c.Database)
	}
	c.User = ""
	return c.String()
}

// scratchDirectory lasts until the planner is closed.
func (p *planner) scratchDirectory() (string, error) {
	scratch, err := os.MkdirTemp("", "ladle-")
	if err == nil {
		p.closers = append(p.closers, func() error { return os.RemoveAll(scratch) })
	}
	return scratch, err
}

// failedTask keeps a table that cannot start as visible as one that failed later.
func failedTask(name string, shown shownAs, err error) task {
	return task{shown: shown, Job: &pipeline.Job{
		Name: name, Endless: true,
		NewSource: func() stream.Source { return failedSource{err: err} },
		NewSink:   func() stream.Sink { return uncheckedSink{} },
	}}
}

type failedSource struct {
	stream.Source
	err error
}

func (s failedSource) Open(context.Context) (stream.Plan, error) { return stream.Plan{}, s.err }

func (failedSource) Close() error { return nil }
