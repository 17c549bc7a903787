package plan

import (
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/table"
)

// These bound what a killed snapshot reads again.
const (
	topicCommitInterval = 2 * time.Second
	topicCommitBytes    = 8 << 20
)

// tasks gives each table a job of its own.
func (s *sourcePlan) tasks(tables []*sourceTable) (tasks []run.Task) {
	for _, t := range tables {
		if t.err != nil { // it has no topic, so it reports under its own name
			tasks = append(tasks, failedTask(t.from, s.kafka, status.Name{Topic: t.from, Table: t.typed}, t.err))
		} else {
			tasks = append(tasks, s.task(t))
		}
	}
	return tasks
}

// task takes a snapshot of one table, and then follows its changes.
func (s *sourcePlan) task(t *sourceTable) run.Task {
	job := &pipeline.Job{
		Name: t.topic, Resumes: true, Endless: t.spec.endless(), Pace: s.pace, Rest: t.spec.PollInterval + t.spec.MaxSkew,
		NewSource: func() stream.Source { return table.New(t.read) },
		NewSink:   func() stream.Sink { return sinktopic.New(t.write) },
		Commits:   pipeline.Commits{Interval: topicCommitInterval, Bytes: topicCommitBytes, Adaptive: true, WhenCaughtUp: true},
	}
	if t.logged != nil {
		job.NewSource, job.AfterRun = t.logged.NewSource, t.logged.Ended
		if s.planner.process.DryRun {
			job.NewSource = t.logged.Preview
		}
	}
	if s.cluster.down {
		job.NewSink = func() stream.Sink { return uncheckedSink{} }
	}
	var group kafka.Group
	if !t.spec.Once {
		group = t.spec.ConsumerGroup.Config(sourceGroupName(s.database.Name(), t.read.Address), false)
	}
	task := newTask(job, s.kafka, status.Name{Topic: t.topic, Table: t.name}, group)
	task.Stream = t.stream
	return task
}
