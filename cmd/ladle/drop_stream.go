package main

import (
	"errors"
	"strings"

	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

type dropStreamCommand struct {
	plan.DropSpec
	pipelineFlag
	dryRunFlag

	file *specfile.File // if it is to name the streams
}

func (c *dropStreamCommand) prepare(a *app) (release func(), err error) {
	release, err = c.complete(a, func(file *specfile.File) (pipelinefile.Values, error) {
		if c.Connect != "" {
			return file.KafkaValues(c.Brokers)
		}
		c.file = file
		file.ReservePassword(a.env.Secrets)
		return nil, nil
	})
	if errors.Is(err, specfile.ErrNeverRun) { // a slot outlives the embedded broker's directory
		err = nil
	}
	return release, err
}

func (c *dropStreamCommand) Run(a *app) (err error) {
	specs := []*plan.DropSpec{&c.DropSpec}
	if c.file != nil {
		if specs, err = c.file.DropSpecs(a.env, &c.DropSpec); err != nil {
			return err
		}
	}
	return plan.DropStreams(a.ctx, a.env, specs, c.DryRun, func(d plan.Dropped) error {
		verb := "removed"
		if c.DryRun {
			verb = "would remove"
		}
		if len(d.Removed) == 0 {
			return a.print(d, "stream %s: nothing to remove", d.Stream)
		}
		return a.print(d, "stream %s: %s %s\nIts topics and their targets stay as they are, and get no more changes. If the source runs again,\n"+
			"it compares each table with its topic, and publishes the differences.", d.Stream, verb, strings.Join(d.Removed, ", "))
	})
}
