package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/logging"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

type statusCommand struct {
	clusterFlags
	flags.Topics
	MaxLag *time.Duration `placeholder:"TIME" help:"Exit with status 3 if a job has failed, or is further behind than this."`
	Forget bool           `help:"Drop the jobs of the --topic from the status, once they are retired. No data is touched."`
	Target string         `placeholder:"NAME" help:"With --forget, drop only the retired sink of this target, as status names it."`

	inFile func(topic string) bool // under --pipeline
}

// prepare also keeps the tables of other pipelines on the same brokers out of the status.
func (c *statusCommand) prepare(a *app) (release func(), err error) {
	return c.complete(a, func(file *specfile.File) (pipelinefile.Values, error) {
		if file.NamesBrokers() {
			c.inFile = file.MayHaveTopic
		}
		return file.KafkaValues(c.Brokers)
	})
}

func (c *statusCommand) Run(a *app) error {
	cluster, err := c.Cluster(a.ctx, a.env)
	if err := cmp.Or(err, c.check()); err != nil {
		return err
	}
	client := kafka.NewClient(cluster)
	defer client.Close()
	board := status.NewBoard(client)
	if err := board.Refresh(a.ctx); err != nil {
		return err
	}
	tables, err := board.Tables(a.ctx, func(topic string) bool {
		if len(c.Topic) == 0 {
			return c.inFile == nil || c.inFile(topic)
		}
		return slices.ContainsFunc(c.Topic, func(pattern string) bool { return glob.Match(pattern, topic) })
	})
	if err != nil {
		return err
	}
	for _, pattern := range c.Topic {
		if !slices.ContainsFunc(tables, func(t status.Table) bool { return glob.Match(pattern, t.Topic) }) {
			return fmt.Errorf("no source or sink at %s has reported on --topic %q; check it, or leave it out to see all", cluster, pattern)
		}
	}
	switch {
	case len(tables) == 0 && c.inFile != nil:
		return fmt.Errorf("no source or sink of %s has reported to %s; start it with 'ladle run'", c.Pipeline, cluster)
	case len(tables) == 0:
		return fmt.Errorf("no source or sink has reported to %s; check --brokers, or start ladle source", cluster)
	case c.Forget:
		return c.forget(a, board, tables)
	}
	if err := a.printStatus(tables); err != nil || c.MaxLag == nil {
		return err
	}
	return status.Alert(tables, *c.MaxLag)
}

func (c *statusCommand) check() error {
	for _, pattern := range c.Topic {
		if !glob.Valid(pattern) {
			return fault.Usagef("--topic %q is not a valid glob; use *, ? and [a-z]", pattern)
		}
	}
	switch {
	case c.MaxLag != nil && *c.MaxLag < 0:
		return fault.Usagef("--max-lag cannot be negative")
	case c.Forget && len(c.Topic) == 0:
		return fault.Usagef("--forget needs --topic, to say what is retired")
	case c.Forget && c.MaxLag != nil:
		return fault.Usagef("--forget checks nothing, so leave out --max-lag")
	case c.Target != "" && !c.Forget:
		return fault.Usagef("--target says which sink to forget; add --forget, or remove it")
	}
	return nil
}

func (c *statusCommand) forget(a *app, board *status.Board, tables []status.Table) error {
	names, err := status.Retired(tables, c.Target)
	if err != nil {
		return err
	}
	if err := board.Forget(a.ctx, names); err != nil {
		return err
	}
	for _, name := range names {
		if err := a.print(name, "forgot %s", logging.Printable(name.Describe())); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printStatus(tables []status.Table) error {
	if !a.json {
		return status.Print(a.stdout, tables)
	}
	for _, table := range tables {
		if err := a.print(table, ""); err != nil {
			return err
		}
	}
	return nil
}
