package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	publish "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/topic"
)

type resetCommand struct {
	kafkaFlags
	pipelineFlag
	Topic string `group:"Kafka" placeholder:"NAME" help:"The table's topic. Its records are deleted, and its targets' rows replaced."`
	dryRunFlag
}

func (c *resetCommand) Run(a *app) error {
	if c.Topic == "" {
		return fault.Usagef("--topic is missing; give the topic of the table to reset, such as shop.orders")
	}
	cluster, err := c.cluster(a)
	if err = cmp.Or(err, kafka.CheckName(c.Topic)); err != nil {
		return err
	}
	client := kafka.NewClient(cluster)
	defer client.Close()
	reset, err := publish.PlanReset(a.ctx, client, c.Topic)
	if err != nil {
		return err
	}
	verb := "would"
	if !c.DryRun {
		if verb, err = "will", reset.Request(a.ctx, client, c.Topic); err != nil {
			return err
		}
	}
	return a.print(map[string]any{"topic": c.Topic, "requested": !c.DryRun},
		"%s: its source %s delete the topic and publish a new snapshot, at once or when it next starts;\n"+
			"each sink %[2]s replace its target's rows when that snapshot is whole", c.Topic, verb)
}

// resetCheckInterval is how often a process looks for resets, and for the end of their snapshots.
const resetCheckInterval = time.Second

// resetWatcher tells of the resets that are requested at one cluster.
type resetWatcher struct {
	client *kafka.Client
	known  map[string]publish.Reset
}

// news gives the topics that were reset since the last call.
func (w *resetWatcher) news(ctx context.Context) (topics []string) {
	resets, err := publish.Resets(ctx, w.client)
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

// rebuild is how the target of one topic comes through a reset. Under
// updateonly there is no sink to build aside with.
func (c *consumeFlags) rebuild(read topic.Config, aside func() stream.Sink) *pipeline.Rebuild {
	wait := !read.Once
	read.Once, read.Whole = true, true
	return &pipeline.Rebuild{
		NewSink:   aside,
		NewSource: func() stream.Source { return wholeSource{topic.New(read), read, wait} },
		Due: func(ctx context.Context, sink stream.Sink, plan stream.Plan) (bool, error) {
			due, err := wasReplaced(ctx, read, sink, plan)
			switch {
			case due && c.KeepHistory:
				return false, fmt.Errorf("topic %s was reset, and a rebuild would drop the history that its target keeps; "+
					"move the target away, or name a new one", read.Topic)
			case due && aside == nil:
				return false, fmt.Errorf("topic %s was reset, and an updateonly target cannot be rebuilt; "+
					"delete the topic's lines from ladle_offsets, and the new snapshot is applied as updates", read.Topic)
			}
			return due, err
		},
	}
}

// wasReplaced reports whether a sink holds rows of a topic that a reset has since deleted.
func wasReplaced(ctx context.Context, read topic.Config, sink stream.Sink, plan stream.Plan) (bool, error) {
	client := kafka.NewClient(read.Kafka)
	defer client.Close()
	reset, err := publish.ResetOf(ctx, client, read.Topic)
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

// wholeSource opens a topic that was reset only once it holds the whole table.
type wholeSource struct {
	stream.Source
	read topic.Config
	wait bool
}

func (s wholeSource) Open(ctx context.Context) (stream.Plan, error) {
	client := kafka.NewClient(s.read.Kafka)
	defer client.Close()
	for began := time.Now(); ; {
		whole, err := publish.WholeAfterReset(ctx, client, s.read.Topic)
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
