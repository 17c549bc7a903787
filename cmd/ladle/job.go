package main

import (
	"cmp"
	"log/slog"
	"maps"
	"os"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

type jobCommand struct {
	Create      string `xor:"action" placeholder:"NAME" help:"Save the command that follows --."`
	Exec        string `xor:"action" placeholder:"NAME" help:"Run a job. Flags after -- replace its own for this run."`
	Show        string `xor:"action" placeholder:"NAME" help:"Print a job's command and last value."`
	Delete      string `xor:"action" placeholder:"NAME" help:"Delete a job."`
	List        bool   `xor:"action" help:"List the jobs."`
	MetaConnect string `placeholder:"DIR" env:"LADLE_JOBS" help:"Directory of the jobs (~/.ladle/jobs)."`
}

func (c *jobCommand) Run(a *app) error {
	store, err := sqoop.NewStore(c.MetaConnect)
	if err != nil {
		return err
	}
	name := cmp.Or(c.Create, c.Exec, c.Show, c.Delete)
	switch {
	case c.List:
		names, err := store.Names()
		for i := 0; err == nil && i < len(names); i++ {
			err = a.print(map[string]string{"job": names[i]}, "%s", names[i])
		}
		return err
	case name == "":
		return fault.Usagef("give one of --create, --exec, --show, --list and --delete")
	}
	job, err := store.Job(name)
	if err != nil {
		return err
	}
	if c.Show != "" {
		if err := job.Load(); err != nil {
			return err
		}
		return a.print(job, "%s", job.Describe())
	}
	unlock, err := job.Lock()
	if err != nil {
		return err
	}
	defer unlock() //nolint:errcheck // the lock ends with the process anyway
	switch {
	case c.Create != "":
		return createJob(a, job)
	case c.Delete != "":
		return job.Delete()
	}
	return execJob(a, job)
}

func createJob(a *app, job *sqoop.SavedJob) error {
	if err := job.CheckNew(); err != nil {
		return err
	}
	if len(a.line.Extras) == 0 {
		return fault.Usagef("the command to save is missing; write 'ladle job --create %s -- import ...'", job.Name)
	}
	parsed, err := a.parse(a.line.Extras)
	if err != nil {
		return err
	}
	if parsed.Command == "job" {
		return fault.Usagef("a job cannot run another job")
	}
	if command := parsed.importCommand(); command != nil && cmp.Or(command.Table, command.Query) != "" { // else each run names it
		if err := command.Check(a.envOf(parsed)); err != nil {
			return err
		}
	}
	maps.Copy(parsed.Properties, a.line.Properties) // given to the job command itself
	if err := job.SetCommand(parsed.Line); err != nil {
		return err
	}
	// A scheduler may run the job without the variable.
	zone := strings.TrimSpace(os.Getenv(flags.ZoneVariable))
	if zone != "" && flags.Set(parsed.parsed.Flags()).Has("time-zone") && !parsed.Has("--time-zone") {
		job.Args = append(job.Args, "--time-zone="+zone)
	}
	if job.AsksPassword {
		slog.Warn("the password is not saved; each run takes it from LADLE_PASSWORD, --password-file or a prompt", "job", job.Name)
	}
	return job.Save()
}

func execJob(a *app, job *sqoop.SavedJob) error {
	if err := job.Load(); err != nil {
		return err
	}
	overrides, err := a.translate(append([]string{job.Args[0]}, a.line.Extras...))
	if err != nil {
		return err
	}
	run := job.Resume(a.line.Extras, overrides.Line)
	line, err := a.parse(run.Args)
	if err != nil {
		return err
	}
	// Those given to the job command itself win over the saved ones, and those after -- over both.
	maps.Copy(line.Properties, a.line.Properties)
	maps.Copy(line.Properties, overrides.Properties)
	if run.AskPassword {
		line.set("ask-password", true)
	}
	if run.LastValue != "" {
		line.set("last-value", run.LastValue)
	}
	a.env.Saved = job
	return a.runLine(line)
}
