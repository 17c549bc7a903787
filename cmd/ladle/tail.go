package main

import (
	"cmp"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/source/topic"
)

type tailCommand struct {
	clusterFlags
	flags.Topics
	FromBeginning bool `help:"Print every record."`
	Last          int  `short:"n" default:"10" placeholder:"N" help:"Print the last N records (${default})."`
	Follow        bool `short:"f" help:"Go on printing records as they arrive."`
}

func (c *tailCommand) Run(a *app) error {
	cluster, err := c.Cluster(a.ctx, a.env)
	if err := cmp.Or(err, c.Require()); err != nil {
		return err
	}
	if c.Last < 0 {
		return fault.Usagef("--last cannot be negative")
	}
	return topic.Tail(a.ctx, topic.TailConfig{
		Kafka: cluster, Topics: c.Topic, FromBeginning: c.FromBeginning, Last: c.Last, Follow: c.Follow,
	}, a.stdout)
}
