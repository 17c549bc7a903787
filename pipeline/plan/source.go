package plan

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/db/pool"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/pipeline"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/log"
	"github.com/ladle-cdc/ladle/source/table"
)

// sourcePlan is one source entry. Here it finds its tables, with their topics and
// settings; source_tasks.go makes jobs of them.
type sourcePlan struct {
	Entry[SourceSpec]
	planner  *Planner
	kafka    kafka.Config
	cluster  *cluster
	database *pool.Pool
	pace     *pipeline.Pace
	started  bool            // the tables of the start have been found
	seen     map[string]bool // names as they are looked up
}

// sourceTable is a table or query that a source publishes.
type sourceTable struct {
	source *sourcePlan
	spec   *SourceSpec // the entry's, or that of the table's override
	typed  string      // as it is looked up; empty for a query
	from   string      // quoted and qualified
	name   string      // that the topic's schema gives it
	topic  string
	read   table.Config
	write  sinktopic.Config
	logged *log.Table // under --incremental log
	stream string     // the same
	// err is why a table that was found after the start cannot be published.
	err error
}

// observerKey is what sources must agree on to share an observer.
type observerKey struct {
	database       *pool.Pool
	maxTransaction time.Duration
}

// AddSource takes an entry whose specs have passed their Check.
func (p *Planner) AddSource(e Entry[SourceSpec]) {
	brokers, err := e.Spec.Cluster(p.ctx, p.env)
	if err != nil {
		p.report(e.Place, err)
		return
	}
	var workers int
	for _, spec := range e.Specs() {
		workers = max(workers, spec.NumMappers)
	}
	connection, err := e.Spec.Database.Config(p.ctx, p.env, workers)
	if err != nil {
		p.report(e.Place, err)
		return
	}
	p.sources = append(p.sources, &sourcePlan{
		Entry: e, planner: p, kafka: brokers, cluster: p.clusterOf(brokers), database: p.databases.Share(connection, e.Spec.MaxConnections != 0),
		pace: pipeline.NewPace(e.Spec.MaxRate), seen: map[string]bool{},
	})
}

func (s *sourcePlan) report(err error) { s.planner.report(s.Place, err) }

func (s *sourcePlan) connect() {
	p := s.planner
	p.reportOnce(s.Place, s.database.Open(func() (db.Database, error) {
		database, err := connect.Open(p.ctx, s.database.Config)
		if err == nil {
			p.process.OnClose(database.Close)
		}
		return database, err
	}))
	s.report(s.cluster.connect(p.ctx))
}

// discovers reports whether to keep looking for tables. A command that only takes snapshots ends instead.
func (s *sourcePlan) discovers() bool {
	return slices.ContainsFunc(s.Spec.Table, glob.Is) && !s.Spec.Once &&
		(len(s.planner.sinks) > 0 || slices.ContainsFunc(s.Specs(), (*SourceSpec).endless))
}

// findTables gives the tables that it has not given before, each with a topic of its own.
func (s *sourcePlan) findTables() (found []*sourceTable) {
	for _, t := range s.matchTables() {
		if owner := s.cluster.published[t.topic]; owner != nil && owner.source == s && owner.from == t.from {
			continue // the entry names it twice
		}
		t.err = s.configure(t)
		switch {
		case t.err == nil:
			s.cluster.published[t.topic] = t
		case !s.started:
			s.report(t.err)
			continue
		}
		found = append(found, t)
	}
	return found
}

// matchTables looks up the tables that the entry names, and that it has not seen before.
func (s *sourcePlan) matchTables() (tables []*sourceTable) {
	if s.Spec.Query != "" {
		return []*sourceTable{{source: s, spec: s.Spec, from: "the query at " + s.Place, name: LastPart(s.Spec.Topic), topic: s.Spec.Topic}}
	}
	var all, names []string
	if slices.ContainsFunc(s.Spec.Table, glob.Is) {
		var err error
		if all, err = UserTables(s.planner.ctx, s.database); err != nil {
			s.report(err)
			return nil
		}
	}
	for _, pattern := range s.Spec.Table {
		matches := glob.Expand(pattern, all)
		if len(matches) == 0 && !s.started {
			s.reportNoMatch(pattern)
		}
		for _, name := range matches {
			typed, bare := db.ExactName(name), name
			if !glob.Is(pattern) {
				typed = name
				_, bare = db.ParseName(name).Parts()
			}
			names = append(names, name, bare)
			if s.seen[typed] || glob.MatchAny(s.Spec.ExcludeTables, name) {
				continue
			}
			t, err := s.lookUp(typed, s.SpecFor(name, bare))
			if err != nil {
				s.report(err)
				continue
			}
			s.seen[typed] = true
			tables = append(tables, t)
		}
	}
	if !s.started {
		s.planner.problems = append(s.planner.problems, s.checkSpelling("table", s.Spec.ExcludeTables, names)...)
	}
	return tables
}

func (s *sourcePlan) reportNoMatch(pattern string) {
	if s.inFile() && s.discovers() {
		slog.Warn("no table matches yet", "at", s.Place, "glob", pattern)
		return
	}
	s.report(ErrNoTableMatches(s.database, pattern))
}

// ErrNoTableMatches refuses a glob.
func ErrNoTableMatches(database db.Database, pattern string) error {
	return fmt.Errorf("no table of %s matches %q; 'ladle list-tables' shows them", database.Name(), pattern)
}

// lookUp finds one table. On a command line a wrong name stops everything
// before anything is written. In a file it fails alone, when its task runs.
func (s *sourcePlan) lookUp(typed string, spec *SourceSpec) (*sourceTable, error) {
	t := &sourceTable{source: s, spec: spec, typed: typed, from: typed}
	_, t.name = db.ParseName(typed).Parts()
	relation, err := s.database.Describe(s.planner.ctx, typed)
	switch {
	case err == nil:
		t.name, t.from = relation.Table.Name, relation.From
	case fault.IsTransient(err) || !s.inFile() && !s.started:
		return nil, err
	}
	t.topic = cmp.Or(spec.Topic, TopicName(TopicPrefix(spec.TopicPrefix, s.database.Name()), t.name))
	return t, nil
}

// configure fills in how a table is read and written. It refuses a topic that another table has.
func (s *sourcePlan) configure(t *sourceTable) error {
	switch owner := s.cluster.published[t.topic]; {
	case owner == nil:
	case owner.source == s:
		return fault.Usagef("tables %s and %s would both go to topic %s; give one a --topic of its own", owner.from, t.from, t.topic)
	default:
		return fault.Usagef("%s would go to topic %s, which the source at %s writes too; "+
			"leave it out of one with exclude-tables, or give it another topic or topic-prefix", t.from, t.topic, owner.source.Place)
	}
	read, err := t.spec.readConfig(s.planner.env)
	if err != nil {
		return err
	}
	read.Table, read.Name, read.Topic = t.typed, LastPart(t.topic), t.topic
	read.Database, read.Budget, read.Chosen = s.database.Database, s.planner.budget, s.chosenTables()
	read.Observer = s.planner.observer(s.database, t.spec.MaxTransaction)
	if config := s.database.Config; config.Kind != "sqlite" { // a file may be moved
		read.Address, read.MovedFrom = config.Address(), t.spec.MovedFrom
	}
	t.read, t.write = read, t.spec.topicConfig(s.kafka, t.topic)
	if err := t.write.Validate(); err != nil || !t.spec.readsLog() {
		return err
	}
	return s.addToStream(t)
}

func (p *Planner) observer(database *pool.Pool, maxTransaction time.Duration) *table.Observer {
	key := observerKey{database, maxTransaction}
	if p.observers[key] == nil {
		p.observers[key] = table.NewObserver(database.Database, maxTransaction)
	}
	return p.observers[key]
}
