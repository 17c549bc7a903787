package main

import (
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/pipeline/batch"
)

func (a *app) session(f dryRunFlag) batch.Session {
	return batch.Session{Env: a.env, DryRun: f.DryRun, Execute: a.executor(f.DryRun)}
}

type importCommand struct {
	batch.ImportSpec
	dryRunFlag
}

func (c *importCommand) Run(a *app) error {
	var saved batch.SavedImport
	if a.env.Saved != nil {
		saved = batch.SavedImport{Target: c.targetArgs(a.line), Parse: a.parseSavedImport}
	}
	return a.session(c.dryRunFlag).Import(a.ctx, &c.ImportSpec, saved)
}

// targetArgs are the flags that say where an import's rows go. A saved job's file keeps flags as they were typed.
func (c *importCommand) targetArgs(line commandLine) []string {
	ofTargets := c.TargetFlags()
	return slices.DeleteFunc(slices.Clone(line.Args), func(arg string) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		flag := ofTargets.Find(name)
		return name != "table" && (flag == nil || !flag.Tag.Has("target"))
	})
}

func (a *app) parseSavedImport(args []string) (*batch.ImportSpec, error) {
	line, err := a.parse(append([]string{"import"}, args...))
	if err != nil {
		return nil, err
	}
	return &line.importCommand().ImportSpec, nil
}

// importCommand is nil for any other command.
func (line *commandLine) importCommand() *importCommand {
	command, _ := line.selected().(*importCommand)
	return command
}

type importAllCommand struct {
	batch.ImportAllSpec
	dryRunFlag
}

func (c *importAllCommand) Run(a *app) error {
	return a.session(c.dryRunFlag).ImportAll(a.ctx, &c.ImportAllSpec)
}

type exportCommand struct {
	batch.ExportSpec
	dryRunFlag
}

func (c *exportCommand) Run(a *app) error {
	return a.session(c.dryRunFlag).Export(a.ctx, &c.ExportSpec)
}

type mergeCommand struct {
	batch.MergeSpec
	dryRunFlag
}

func (c *mergeCommand) Run(a *app) error { return a.session(c.dryRunFlag).Merge(a.ctx, &c.MergeSpec) }

type createHiveTableCommand struct {
	batch.HiveTableSpec
	dryRunFlag
}

func (c *createHiveTableCommand) Run(a *app) error {
	hive, err := a.session(c.dryRunFlag).CreateHiveTable(a.ctx, &c.HiveTableSpec)
	if err != nil {
		return err
	}
	if c.DryRun {
		return a.print(map[string]string{"statement": hive.Statement}, "%s", hive.Statement)
	}
	outcome := "exists already"
	if hive.Created {
		outcome = "created"
	}
	return a.print(map[string]any{"table": hive.Name, "created": hive.Created}, "Hive table %s %s", hive.Name, outcome)
}
