// Package batch makes the jobs of the commands that copy once, without Kafka: import,
// export and merge, as Sqoop has them. Each spec is the flags of its command.
package batch

import (
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/pipeline/run"
)

// Session is what a command runs with.
type Session struct {
	Env    flags.Env
	DryRun bool
	// Execute runs each job, or in a dry run prints its plan.
	Execute run.Executor
}

func (s Session) execute(t run.Task) error { return s.Execute(run.Work{Tasks: []run.Task{t}}) }
