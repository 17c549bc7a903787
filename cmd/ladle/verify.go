package main

import (
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

type verifyCommand struct {
	plan.VerifySpec
	pipelineFlag

	file *specfile.File // if it is to name the copies
}

// prepare takes the table's own settings from the file, and its copies too unless the command line names one.
func (c *verifyCommand) prepare(a *app) (release func(), err error) {
	return c.complete(a, func(file *specfile.File) (pipelinefile.Values, error) {
		if c.Connect != "" {
			return file.KafkaValues(c.Brokers)
		}
		if !c.IsChosen() && !c.NamesTopic() {
			if c.Repair { // a sink may mean its table to differ, as one that only inserts does
				return nil, fault.Usagef("--repair changes only a table that you name; give --target-connect")
			}
			c.file = file
		}
		return file.VerifyValues(&c.VerifySpec)
	})
}

func (c *verifyCommand) Run(a *app) error {
	verification := plan.Verification{Spec: &c.VerifySpec, Env: a.env, Show: a.printReport}
	if c.file == nil {
		return verification.Run(a.ctx)
	}
	return verification.RunAll(a.ctx, func(topic string) ([]plan.Destination, error) { return c.file.Destinations(a.env, topic) })
}
