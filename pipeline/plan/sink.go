package plan

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/source/topic"
)

// manyTopics keep the CPUs busy by their number, and more lanes would only take memory.
const manyTopics = 16

// sinkPlan is one sink entry: which topics it has, and their targets.
type sinkPlan struct {
	Entry[SinkSpec]
	planner  *Planner
	read     topic.Config // what all its topics share
	replay   bool
	cluster  *cluster
	pace     *pipeline.Pace
	prepared map[*SinkSpec]*preparedSink
	topics   []string            // those of the start
	planned  map[string]run.Task // by topic
}

// preparedSink is what the topics with the same settings share.
type preparedSink struct {
	*SinkSpec
	kind    target.Kind
	reading target.Reading
	badRows *badrows.Log
	server  string
	group   *kafka.Group // nil until the first task needs it
}

// AddSink takes an entry whose specs have passed their Check.
func (p *Planner) AddSink(e Entry[SinkSpec]) { p.addSink(e, topic.Config{Once: e.Spec.Once}, false) }

// AddReplay checks a spec, and takes it as a sink that rebuilds its targets.
func (p *Planner) AddReplay(spec *ReplaySpec) error {
	until, err := spec.until()
	if err != nil {
		return err
	}
	if err := spec.Check(p.env); err != nil {
		return err
	}
	p.addSink(Entry[SinkSpec]{Spec: &SinkSpec{ConsumeFlags: spec.ConsumeFlags}}, topic.Config{Once: true, Until: until, Whole: true}, true)
	return nil
}

func (p *Planner) addSink(e Entry[SinkSpec], read topic.Config, replay bool) {
	var err error
	if read.Kafka, err = e.Spec.Cluster(p.ctx, p.env); err != nil {
		p.report(e.Place, err)
		return
	}
	read.Once = read.Once || p.process.DryRun
	s := &sinkPlan{
		Entry: e, planner: p, read: read, replay: replay, cluster: p.clusterOf(read.Kafka),
		pace: pipeline.NewPace(e.Spec.MaxRate), prepared: map[*SinkSpec]*preparedSink{}, planned: map[string]run.Task{},
	}
	for _, spec := range e.Specs() {
		if s.prepared[spec], err = p.prepare(spec); err != nil {
			s.report(err)
			return
		}
	}
	p.sinks = append(p.sinks, s)
}

func (p *Planner) prepare(spec *SinkSpec) (_ *preparedSink, err error) {
	prepared := &preparedSink{SinkSpec: spec, kind: spec.Kind()}
	if prepared.badRows, err = p.badRowLog(spec.BadRowLog); err != nil {
		return nil, err
	}
	if prepared.reading, err = prepared.kind.Prepare(p.ctx, p.env, &p.process); err != nil {
		return nil, err
	}
	location, err := prepared.kind.Locate(p.env, target.Table{})
	prepared.server = location.Server
	return prepared, err
}

// badRowLog gives the sinks that name one file one log.
func (p *Planner) badRowLog(settings flags.BadRowLog) (*badrows.Log, error) {
	if p.badRows[settings] == nil {
		opened, err := settings.Open(p.env.Properties)
		if err != nil {
			return nil, err
		}
		p.process.OnClose(opened.Close)
		p.badRows[settings] = opened
	}
	return p.badRows[settings], nil
}

func (s *sinkPlan) report(err error) { s.planner.report(s.Place, err) }

func (s *sinkPlan) settingsOf(name string) *preparedSink { return s.prepared[s.SpecFor(name)] }

func (s *sinkPlan) discovers() bool {
	return slices.ContainsFunc(s.Spec.Topic, glob.Is) && !s.read.Once
}

// matching lists a pattern's topics, with those that the process's sources will create, before exclusions.
func (s *sinkPlan) matching(pattern string) []string {
	return glob.Expand(pattern, slices.AppendSeq(slices.Clone(s.cluster.topics), maps.Keys(s.cluster.published)))
}

// unplanned lists the topics that have no task yet.
func (s *sinkPlan) unplanned() (topics []string) {
	for _, pattern := range s.Spec.Topic {
		topics = append(topics, s.matching(pattern)...)
	}
	slices.Sort(topics)
	return slices.DeleteFunc(slices.Compact(topics), func(name string) bool {
		return s.planned[name].Job != nil || glob.MatchAny(s.Spec.ExcludeTopics, name)
	})
}

// findTopics finds the topics of the start.
func (s *sinkPlan) findTopics() {
	p := s.planner
	s.report(s.cluster.connect(p.ctx))
	// A glob that matches nothing may only follow from a problem of a source, or of the brokers.
	sound := len(p.problems) == 0
	var names []string
	for _, pattern := range s.Spec.Topic {
		matches := s.matching(pattern)
		names = append(names, matches...)
		switch {
		case len(matches) > 0 || !sound:
		case s.inFile() && !s.Spec.Once:
			slog.Warn("no topic matches yet", "at", s.Place, "glob", pattern)
		default:
			s.report(fmt.Errorf("no topic at %s matches --topic %q; check it, or start ladle source first", s.read.Kafka, pattern))
		}
	}
	if sound {
		p.problems = append(p.problems, s.checkSpelling("topic", s.Spec.ExcludeTopics, names)...)
	}
	s.topics = s.unplanned()
	for _, name := range s.topics {
		p.load[s.settingsOf(name).server]++
	}
}

// connect opens the targets' servers, even if no topic matches yet.
func (s *sinkPlan) connect() error {
	for _, spec := range s.Specs() {
		prepared := s.prepared[spec]
		if err := prepared.kind.Connect(s.planner.ctx, target.Load{Topics: s.planner.load[prepared.server], Workers: spec.NumMappers}); err != nil {
			return err
		}
	}
	return nil
}
