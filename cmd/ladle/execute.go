package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/internal/progress"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/run"
)

type dryRunFlag struct {
	DryRun bool `help:"Check everything and print the plan, without writing."`
}

// executor runs tasks and prints their summaries, or in a dry run prints their plans.
func (a *app) executor(dryRun bool) run.Executor {
	if dryRun {
		return a.printPlans
	}
	return a.supervise
}

func (a *app) printPlans(work run.Work) error {
	return plan.DryRun(a.ctx, work.Tasks, func(job, steps string) error {
		shown := steps
		if len(work.Tasks) > 1 {
			shown = job + "\n  " + strings.ReplaceAll(steps, "\n", "\n  ")
		}
		return a.print(map[string]string{"job": job, "plan": steps}, "%s", shown)
	})
}

func (a *app) supervise(work run.Work) error {
	jobs := make([]progress.Job, len(work.Tasks))
	for i, t := range work.Tasks {
		jobs[i] = t.Job
	}
	stop := progress.Show(a.ctx, a.stderr, a.logs, jobs)
	results := run.Supervise(a.ctx, work, run.Options{Publish: a.publishers.Add})
	stop()
	var failures []error
	for _, result := range results {
		err := result.Err
		if result.Summary != nil {
			err = a.print(result.Summary, "%s", describeSummary(result.Summary))
		}
		if err != nil && len(results) > 1 {
			err = fmt.Errorf("%s: %w", result.Job, err)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
