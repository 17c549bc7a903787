package main

import (
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

type sourceCommand struct {
	plan.SourceSpec
	dryRunFlag
	listenFlag
}

func (c *sourceCommand) Run(a *app) error {
	if err := c.Check(a.env); err != nil {
		return err
	}
	planner := plan.New(a.ctx, a.env, c.DryRun)
	planner.AddSource(plan.Entry[plan.SourceSpec]{Spec: &c.SourceSpec})
	return planner.Run(a.executor(c.DryRun))
}

type sinkCommand struct {
	plan.SinkSpec
	dryRunFlag
	listenFlag
}

func (c *sinkCommand) Run(a *app) error {
	if err := c.Check(a.env); err != nil {
		return err
	}
	planner := plan.New(a.ctx, a.env, c.DryRun)
	planner.AddSink(plan.Entry[plan.SinkSpec]{Spec: &c.SinkSpec})
	return planner.Run(a.executor(c.DryRun))
}

type replayCommand struct {
	plan.ReplaySpec
	dryRunFlag
	pipelineFlag
	Target string `group:"Kafka" placeholder:"NAME" help:"With --pipeline, which of the topic's targets to rebuild, as status names it."`
}

// prepare takes the target and its settings from the file, unless the command line names one.
func (c *replayCommand) prepare(a *app) (release func(), err error) {
	if c.Target != "" && (c.Pipeline == "" || c.IsChosen()) {
		return nil, fault.Usagef("--target chooses among the targets of a --pipeline; give both, and no other target")
	}
	return c.complete(a, func(file *specfile.File) (pipelinefile.Values, error) {
		if c.IsChosen() {
			return file.KafkaValues(c.Brokers)
		}
		return file.ReplayValues(a.env, c.Topic, c.Target)
	})
}

func (c *replayCommand) Run(a *app) error {
	planner := plan.New(a.ctx, a.env, c.DryRun)
	if err := planner.AddReplay(&c.ReplaySpec); err != nil {
		return err
	}
	return planner.Run(a.executor(c.DryRun))
}

type resetCommand struct {
	clusterFlags
	Topic string `group:"Kafka" placeholder:"NAME" help:"The table's topic. Its records are deleted, and its targets' rows replaced."`
	dryRunFlag
}

func (c *resetCommand) Run(a *app) error {
	if c.Topic == "" {
		return fault.Usagef("--topic is missing; give the topic of the table to reset, such as shop.orders")
	}
	cluster, err := c.Cluster(a.ctx, a.env)
	if err != nil {
		return err
	}
	if err := run.RequestReset(a.ctx, cluster, c.Topic, c.DryRun); err != nil {
		return err
	}
	verb := "will"
	if c.DryRun {
		verb = "would"
	}
	return a.print(map[string]any{"topic": c.Topic, "requested": !c.DryRun},
		"%s: its source %s delete the topic and publish a new snapshot, at once or when it next starts;\n"+
			"each sink %[2]s replace its target's rows when that snapshot is whole", c.Topic, verb)
}
