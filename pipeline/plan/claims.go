package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/db/pool"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/source/topic"
)

var errSharedTarget = errors.New("give each a target of its own")

// ErrOneTarget refuses flags that name one target for several topics.
func ErrOneTarget(topics int) error {
	return fault.Usagef("%d topics cannot share one target; leave out its name, or use --warehouse-dir, and each is named after its table", topics)
}

// claims keep two sinks of a process from overwriting each other's rows.
// Case is ignored, as Hive, some databases and some disks do.
type claims struct{ owners sync.Map }

type claimant struct {
	sink   *sinkPlan
	topic  string
	shares bool // it agrees to share its target
}

// take may be called from any goroutine.
func (c *claims) take(location target.Location, sink *sinkPlan, name string) (err error) {
	by := claimant{sink, name, location.Shared}
	first, _ := c.owners.LoadOrStore(strings.ToLower(location.Key), by)
	switch owner, _ := first.(claimant); {
	case owner == by || owner.shares && by.shares:
		return nil
	case owner.sink == sink:
		err = fmt.Errorf("topics %s and %s would both go to %s; %w", owner.topic, name, location.Label, errSharedTarget)
	default:
		err = fmt.Errorf("topic %s would go to %s, which the sink at %s writes too; %w", name, location.Label, owner.sink.Place, errSharedTarget)
	}
	if location.HowToShare != "" {
		return fmt.Errorf("%w, or %s", err, location.HowToShare)
	}
	return err
}

// claimTargets reports the topics of the start that have no target of their own.
func (s *sinkPlan) claimTargets() {
	most, topicsOf := 0, map[string]int{}
	for _, name := range s.topics {
		if location, err := s.locate(name); err == nil && location.Fixed != "" && !location.Shared {
			topicsOf[location.Fixed]++
			most = max(most, topicsOf[location.Fixed])
		}
	}
	if most > 1 {
		s.report(ErrOneTarget(most))
		return
	}
	for _, name := range s.topics {
		s.report(s.claimTarget(name))
	}
}

// claimTarget refuses a topic whose target another has. A target may take its
// name from the topic's schema; if there is none yet, the job claims it later.
func (s *sinkPlan) claimTarget(name string) error {
	location, err := s.locate(name)
	switch {
	case err != nil:
		return err
	case location.Key != "":
		return cmp.Or(s.checkNotItsSource(name, location), s.planner.claims.take(location, s, name))
	case s.planner.load[location.Server] < 2 || !s.cluster.has(name):
		return nil
	}
	read := s.readConfig(name)
	read.Once = true // do not wait for a schema
	probe := claimingSource{topic.New(read), s, name}
	defer probe.Close()
	if _, err := probe.Open(s.planner.ctx); errors.Is(err, errSharedTarget) { // the job itself reports any other
		return err
	}
	return nil
}

// checkNotItsSource refuses to write a table's rows back into it.
func (s *sinkPlan) checkNotItsSource(name string, location target.Location) error {
	published := s.cluster.published[name]
	if published == nil || published.typed == "" || !strings.EqualFold(pool.TableKey(published.source.database.Config, published.typed), location.Key) {
		return nil
	}
	return fmt.Errorf("topic %s would be written back into %s, which it is read from; give the sink another database, schema or table",
		name, published.from)
}

// claimingSource fails to open if another topic has its table's name.
type claimingSource struct {
	*topic.Source
	sink  *sinkPlan
	topic string
}

func (s claimingSource) Open(ctx context.Context) (stream.Plan, error) {
	opened, err := s.Source.Open(ctx)
	if err != nil {
		return opened, err
	}
	p := s.sink.planner
	location, err := s.sink.settingsOf(s.topic).kind.Locate(p.env, target.Table{Name: LastPart(s.topic), SourceName: opened.Table.Name})
	if err != nil {
		return opened, err
	}
	return opened, p.claims.take(location, s.sink, s.topic)
}
