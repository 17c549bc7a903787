package plan

import (
	"cmp"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/source/topic"
)

// firstTasks makes the tasks of the topics of the start.
func (s *sinkPlan) firstTasks() (tasks []run.Task) {
	for _, name := range s.topics {
		if s.cluster.down && s.cluster.published[name] == nil {
			continue
		}
		t, err := s.task(name)
		if err != nil {
			s.report(err)
			break // the others have the same settings
		}
		s.planned[name] = t
		tasks = append(tasks, t)
	}
	return tasks
}

// newTasks makes the tasks of the topics that have appeared. One that cannot be had fails alone.
func (s *sinkPlan) newTasks() (tasks []run.Task) {
	for _, name := range s.unplanned() {
		var t run.Task
		err := s.claimTarget(name)
		if err == nil {
			t, err = s.task(name)
		}
		if err != nil {
			location, _ := s.locate(name) // a failure here is the task's too
			t = failedTask(s.jobName(name, location), s.read.Kafka, status.Name{Topic: name, Target: location.Name}, err)
		}
		s.planned[name] = t
		tasks = append(tasks, t)
	}
	return tasks
}

// tableOf is what a topic's target is named after, as far as the process's own sources tell.
func (s *sinkPlan) tableOf(name string) target.Table {
	t := target.Table{Name: LastPart(name)}
	if published := s.cluster.published[name]; published != nil {
		t.SourceName = published.name
	}
	return t
}

func (s *sinkPlan) locate(name string) (target.Location, error) {
	return s.settingsOf(name).kind.Locate(s.planner.env, s.tableOf(name))
}

// jobName tells the sinks of a file from its sources, and from each other.
func (s *sinkPlan) jobName(name string, location target.Location) string {
	if !s.inFile() {
		return name
	}
	return name + " -> " + location.Name
}

func (s *sinkPlan) readConfig(name string) topic.Config {
	settings, read := s.settingsOf(name), s.read
	read.Topic, read.Lanes, read.SkipLost = name, settings.NumMappers, settings.SkipLost
	if read.Lanes == 0 && len(s.topics) > manyTopics {
		read.Lanes = 1
	}
	read.EveryVersion, read.UpdateKey = settings.reading.EveryVersion, settings.reading.UpdateKey
	read.MergeKey, read.BadRows = settings.MergeKey, settings.badRows
	return read
}

// task keeps one topic's target in step, or in a replay rebuilds it.
func (s *sinkPlan) task(name string) (run.Task, error) {
	p, settings, read := s.planner, s.settingsOf(name), s.readConfig(name)
	location, locateErr := s.locate(name)
	zone, zoneErr := settings.Choice(p.env)
	if err := cmp.Or(locateErr, zoneErr); err != nil {
		return run.Task{}, err
	}
	writer, err := settings.kind.Writer(p.ctx, p.env, target.Request{
		Table: s.tableOf(name), Zone: zone, BadRows: settings.badRows, Incomplete: read.Incomplete(),
	})
	if err != nil {
		return run.Task{}, err
	}
	job := &pipeline.Job{
		Name: s.jobName(name, location), Resumes: true, Endless: !read.Once, Staged: s.replay, Pace: s.pace,
		NewSource: s.newSource(read, location), NewSink: writer.NewSink,
		Commits: pipeline.Commits{Interval: cmp.Or(settings.CommitInterval, writer.CommitInterval), WhenCaughtUp: writer.CommitWhenCaughtUp},
	}
	t := run.Task{Job: job} // a replay is not in the status, where it would stay as a sink that lags
	if !s.replay && !s.cluster.down {
		job.Rebuild = run.NewRebuild(read, writer.NewRebuildSink, writer.WhyNoRebuild)
		group, err := s.group(settings, writer)
		if err != nil {
			return run.Task{}, err
		}
		t = newTask(job, read.Kafka, status.Name{Topic: name, Target: location.Name, Group: group.Name}, group)
	}
	t.Complete = func(summary *run.Summary) error {
		summary.AddTotals(writer)
		summary.BadRows = settings.badRows.Count()
		return nil
	}
	return t, nil
}

func (s *sinkPlan) newSource(read topic.Config, location target.Location) func() stream.Source {
	published := s.cluster.published[read.Topic]
	switch {
	case s.planner.process.DryRun && published != nil && !s.cluster.has(read.Topic):
		return func() stream.Source { return newPlannedTopic(published) }
	case location.Key == "":
		return func() stream.Source { return claimingSource{topic.New(read), s, read.Topic} }
	}
	return func() stream.Source { return topic.New(read) }
}

// group is that of all sinks with the same target. A dry run joins none.
func (s *sinkPlan) group(settings *preparedSink, writer target.Writer) (kafka.Group, error) {
	if s.planner.process.DryRun {
		return kafka.Group{}, nil
	}
	if settings.group == nil {
		identity, err := writer.Identify(s.planner.ctx)
		if err != nil {
			return kafka.Group{}, err
		}
		settings.group = new(settings.Config(sinkGroupName(identity), true))
	}
	return *settings.group, nil
}
