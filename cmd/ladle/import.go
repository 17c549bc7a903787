package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/files"
	"github.com/ladle-cdc/ladle/source/table"
)

// importFlags are what import and import-all-tables share.
type importFlags struct {
	databaseFlags
	readFlags
	filesFlags
	HiveOverwrite bool `group:"Hive" help:"Replace the table's rows, or only the named partition's."`
	zoneFlag
	dryRunFlag
	generatedCodeFlags
	importTuningFlags
	otherStoreFlags
}

type importCommand struct {
	Table string `group:"Reading" placeholder:"NAME" help:"Table or view to read."`
	selectionFlags
	importFlags
	Append          bool `group:"Files" help:"Add to the files in the directory."`
	DeleteTargetDir bool `group:"Files" help:"Replace the directory, once the new files are whole."`
	validateFlags

	assumeZone func() (*schemas.Zone, error)
}

// validate finds the mistakes that need no server, so before a password is asked for or a job is saved.
func (c *importCommand) validate(a *app) (read table.Config, err error) {
	if read, err = c.readFlags.config(a, c.selectionFlags); err != nil {
		return read, err
	}
	read.Table = c.Table
	_, err = c.target(a, files.Config{}, "any")
	_, zoneErr := c.zone(a)
	return read, cmp.Or(read.Validate(), c.check(), err, zoneErr)
}

func (c *importCommand) check() error {
	changesUnmerged := c.Incremental == table.LastModified && len(c.MergeKey) == 0
	switch {
	case c.Query != "" && !strings.Contains(c.Query, "$CONDITIONS"):
		return fault.Usagef(`--query must contain $CONDITIONS, as in 'SELECT ... WHERE $CONDITIONS'; within double quotes, write \$CONDITIONS`)
	case c.Query != "" && cmp.Or(c.TargetDir, c.HiveTable, c.HcatalogTable) == "", c.Query != "" && c.HiveImport && c.HiveTable == "":
		return fault.Usagef("--query has no table to name the target after; give --target-dir, or with --hive-import, --hive-table")
	case c.DeleteTargetDir && (c.Append || c.Incremental != ""):
		return fault.Usagef("--delete-target-dir would drop the rows that --append or --incremental adds to; remove one of them")
	case c.DropAndCreateHcatalogTable && (c.Append || c.Incremental != ""):
		return fault.Usagef("--drop-and-create-hcatalog-table would drop the rows that --append or --incremental adds to; remove one of them")
	case c.HiveOverwrite && (c.Append || c.Incremental == table.Append || changesUnmerged):
		return fault.Usagef("--hive-overwrite would drop the rows that --append or --incremental adds to; remove one of them")
	case c.HiveImport && changesUnmerged && !c.Append:
		return fault.Usagef("--incremental lastmodified would put a changed row in the Hive table twice; " +
			"update rows with --merge-key, or keep each version with --append")
	case c.HiveOverwrite && !c.toHive():
		return fault.Usagef("--hive-overwrite has no effect without --hive-import; add it, or remove the flag")
	}
	return cmp.Or(c.filesFlags.check(), c.validateFlags.Check())
}

func (c *importCommand) Run(a *app) error {
	read, err := c.validate(a)
	if err != nil {
		return err
	}
	database, err := c.open(a, c.NumMappers)
	if err != nil {
		return err
	}
	defer database.Close()
	c.assumeZone = assumeZone(a, database)
	return c.importTable(a, c.attach(read, database))
}

// name is what the target is called by default: the table as typed, without its quotes.
func (c *importCommand) name() string {
	schema, name := db.ParseName(cmp.Or(c.Table, "QueryResult")).Parts()
	if schema == "" || c.HiveImport && c.HiveDatabase != "" {
		return name
	}
	return schema + "." + name
}

func (c *importCommand) sinkConfig(a *app, overwrite bool) (files.Config, error) {
	zone, err := c.zone(a)
	if err != nil {
		return files.Config{}, err
	}
	zone.Assume = c.assumeZone
	config, err := c.target(a, files.Config{
		Append: c.Append || c.Incremental == table.Append, DeleteTargetDir: c.DeleteTargetDir,
		Overwrite: overwrite, MergeKey: c.MergeKey, Zone: zone,
	}, c.name())
	config.FileSize = cmp.Or(config.FileSize, c.DirectSplitSize)
	if c.Incremental == "" && (config.Overwrite || c.DeleteTargetDir && !c.toHive()) {
		config.MergeKey = nil // a merge would keep the rows that are to go
	}
	return config, err
}

// importTable runs one import, whose flags have been checked.
func (c *importCommand) importTable(a *app, read table.Config) (err error) {
	run := &importRun{app: a, command: c, read: read}
	run.read.Import = true
	if run.write, err = c.sinkConfig(a, c.HiveOverwrite); err != nil {
		return err
	}
	if c.toHive() && c.DeleteTargetDir && cmp.Or(c.TargetDir, c.WarehouseDir) != "" {
		inTable, err := files.StagesInTable(a.ctx, run.write, c.directory(c.name()))
		if err != nil {
			return err
		}
		if run.write, err = c.sinkConfig(a, c.HiveOverwrite || inTable); err != nil {
			return err
		}
	}
	if a.saved != nil && c.Incremental != "" {
		if err := run.resumeSavedJob(); err != nil {
			return err
		}
	}
	run.job = &pipeline.Job{
		Name: c.name(), Pace: pipeline.NewPace(c.MaxRate), Rest: run.read.MaxSkew,
		NewSource: func() stream.Source { run.source = table.New(run.read); return run.source },
		NewSink:   func() stream.Sink { run.Sink = files.New(run.write); return run },
	}
	return a.runTasks(c.DryRun, task{Job: run.job, complete: run.complete})
}

// importRun is the files sink, with what an import does just before and after publishing.
type importRun struct {
	*files.Sink
	app     *app
	command *importCommand
	read    table.Config
	write   files.Config
	source  *table.Source
	job     *pipeline.Job
	plan    stream.Plan
}

// resumeSavedJob takes the job's last value, after finding out how an interrupted run ended.
func (r *importRun) resumeSavedJob() error {
	saved := r.app.saved
	if saved.Pending != nil {
		landed, err := hasLanded(r.app, saved.Pending)
		if err != nil {
			return err
		}
		if landed {
			saved.LastValue = saved.Pending.LastValue
		}
	}
	r.read.LastValue, r.write.Receipt = cmp.Or(r.read.LastValue, saved.LastValue), saved.Name+"."+rand.Text()
	return nil
}

// hasLanded looks in the target of the interrupted run, which this run's flags may have changed.
func hasLanded(a *app, p *sqoop.PendingImport) (bool, error) {
	line, err := a.parse(append([]string{"import"}, p.Target...))
	if err != nil {
		return false, err
	}
	command := line.importCommand()
	command.DropAndCreateHcatalogTable = command.HcatalogTable != "" // so that it may exist or not; nothing is written
	config, err := command.sinkConfig(a, false)
	if err != nil {
		return false, err
	}
	sink := files.New(config)
	defer sink.Close()
	return sink.Landed(a.ctx, p.Receipt)
}

// targetArgs are the flags that say where an import's rows go.
func targetArgs(line commandLine) []string {
	return slices.DeleteFunc(slices.Clone(line.args), func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		isHives := strings.HasPrefix(flag, "--hcatalog-") || strings.HasPrefix(flag, "--hive-")
		return !isHives && !slices.Contains([]string{"--table", "--target-dir", "--warehouse-dir", "--external-table-dir"}, flag)
	})
}

// importCommand is nil for any other command.
func (line *commandLine) importCommand() *importCommand {
	command, _ := line.parsed.Selected().Target.Addr().Interface().(*importCommand)
	return command
}

func (r *importRun) Check(ctx context.Context, plan stream.Plan) (string, error) {
	r.plan = plan
	if r.source.ConvertsZones() {
		r.RequireZone()
	}
	summary, err := r.Sink.Check(ctx, plan)
	r.source.ConvertIn(r.Zone())
	return summary, err
}

func (r *importRun) Finish(ctx context.Context) error {
	if r.command.Validate {
		expected, err := r.source.Count(ctx)
		if err != nil {
			return err
		}
		if got := r.job.Status().Rows; got != expected {
			return fmt.Errorf("--validate: %d rows were read, and the source now has %d, so nothing was published; "+
				"run again when the table is not changing", got, expected)
		}
	}
	if saved := r.app.saved; r.write.Receipt != "" {
		saved.Pending = &sqoop.PendingImport{Receipt: r.write.Receipt, LastValue: r.source.NextLastValue(), Target: targetArgs(r.app.line)}
		if err := saved.Save(); err != nil {
			return err
		}
	}
	return r.Sink.Finish(ctx)
}

func (r *importRun) complete(result *summary) error {
	result.Bytes, result.LastValue = r.FileBytes(), r.source.NextLastValue()
	if err := r.command.describeRecord(r.app, r.plan.Table); err != nil {
		slog.Warn("nothing was left in --bindir, so a merge of this text needs --columns", "cause", err)
	}
	if r.write.Receipt == "" {
		return nil
	}
	crash.Point("job-published")
	r.app.saved.LastValue, r.app.saved.Pending = result.LastValue, nil
	return r.app.saved.Save()
}
