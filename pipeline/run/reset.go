package run

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/topic"
)

// resetCheckInterval is how often a process looks for resets, and for the end of their snapshots.
const resetCheckInterval = time.Second

// RequestReset asks a topic's source for a new snapshot, and its sinks to rebuild
// their targets from it. A dry run only checks that the topic can be reset.
func RequestReset(ctx context.Context, cluster kafka.Config, name string, dryRun bool) error {
	if err := kafka.CheckName(name); err != nil {
		return err
	}
	client := kafka.NewClient(cluster)
	defer client.Close()
	reset, err := sinktopic.PlanReset(ctx, client, name)
	if err != nil || dryRun {
		return err
	}
	return reset.Request(ctx, client, name)
}

// resetWatcher tells of the resets that are requested at one cluster.
type resetWatcher struct {
	client *kafka.Client
	known  map[string]sinktopic.Reset
}

// poll gives the topics that were reset since the last call.
func (w *resetWatcher) poll(ctx context.Context) (topics []string) {
	resets, err := sinktopic.Resets(ctx, w.client)
	if err != nil { // the jobs report it
		slog.Debug("could not look for resets", "cause", err)
		return nil
	}
	for name, reset := range resets {
		if !reset.At.Equal(w.known[name].At) {
			topics = append(topics, name)
		}
	}
	w.known = resets
	return topics
}

// NewRebuild is how the target of one topic comes through a reset: newSink builds its
// replacement. If refusal is not empty, the job fails with that reason instead.
func NewRebuild(read topic.Config, newSink func() stream.Sink, refusal string) *pipeline.Rebuild {
	wait := !read.Once
	read.Once, read.Whole = true, true
	return &pipeline.Rebuild{
		NewSink:   newSink,
		NewSource: func() stream.Source { return snapshotSource{topic.New(read), read, wait} },
		Due: func(ctx context.Context, sink stream.Sink, plan stream.Plan) (bool, error) {
			due, err := wasReplaced(ctx, read, sink, plan)
			if due && refusal != "" {
				return false, fmt.Errorf("topic %s was reset, and %s", read.Topic, refusal)
			}
			return due, err
		},
	}
}

// wasReplaced reports whether a sink holds rows of a topic that a reset has since deleted.
func wasReplaced(ctx context.Context, read topic.Config, sink stream.Sink, plan stream.Plan) (bool, error) {
	client := kafka.NewClient(read.Kafka)
	defer client.Close()
	reset, err := sinktopic.ResetOf(ctx, client, read.Topic)
	if len(reset.Void) == 0 {
		return false, err
	}
	stored, err := sink.StoredTopicID(ctx, plan)
	if !reset.Voids(stored) {
		return false, err
	}
	now, err := client.Describe(ctx, read.Topic)
	return err == nil && (now == nil || now.ID() != stored), err
}

// snapshotSource opens a topic that was reset only once it holds the whole new snapshot.
type snapshotSource struct {
	stream.Source
	read topic.Config
	wait bool
}

func (s snapshotSource) Open(ctx context.Context) (stream.Plan, error) {
	client := kafka.NewClient(s.read.Kafka)
	defer client.Close()
	began := time.Now()
	for {
		whole, err := sinktopic.WholeAfterReset(ctx, client, s.read.Topic)
		switch {
		case err != nil:
			return stream.Plan{}, err
		case whole != nil:
			plan, err := s.Source.Open(ctx)
			return plan, cmp.Or(client.Unchanged(ctx, whole), err) // it may have been reset again
		case !s.wait:
			return stream.Plan{}, fmt.Errorf("the new snapshot in topic %s is not whole yet; let its source finish, and run this again", s.read.Topic)
		}
		if err := clock.Sleep(ctx, min(resetCheckInterval/4+time.Since(began)/10, 10*resetCheckInterval)); err != nil {
			return stream.Plan{}, err
		}
	}
}
