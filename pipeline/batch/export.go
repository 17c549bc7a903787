package batch

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/schemas"
	sinktable "github.com/ladle-cdc/ladle/sink/table"
	"github.com/ladle-cdc/ladle/sink/table/tabletarget"
	"github.com/ladle-cdc/ladle/source/files"
)

// ExportSpec says which files to load into which table.
type ExportSpec struct {
	flags.Database
	tabletarget.Flags
	flags.BadRowLog
	StagingTable      string `group:"Table" placeholder:"NAME" help:"Empty twin of the table, to load first."`
	ClearStagingTable bool   `group:"Table" help:"Empty the staging table first."`

	ExportDir  string `group:"Files" path:"hadoop" placeholder:"PATH" help:"Directory or file to read: text, Parquet, Avro or SequenceFile."`
	NumMappers int    `group:"Files" short:"m" default:"4" placeholder:"N" help:"Files, or parts of one, read at once (${default})."`
	flags.Hive
	flags.Input
	flags.Delimiters
	flags.Zone
	MaxRate int `placeholder:"ROWS" help:"Most rows a second."`
	sqoop.ValidateFlags

	MapColumnJava flags.List `group:"Input text" placeholder:"COLUMN=TYPE,..." help:"Parse fields as another type than the table's."`

	// A Hive table has its own types, and every load takes the bulk path.
	MapColumnHive string `hidden:""`
	Batch         bool   `hidden:""`
	Direct        bool   `hidden:""`
	Call          string `hidden:"" refused:"call"`
	sqoop.GeneratedCodeFlags
}

func (c *ExportSpec) check() error {
	switch hiveTable := c.TableName(); {
	case c.Table == "":
		return fault.Usagef("--table is missing; give the table to load")
	case (c.ExportDir == "") == (hiveTable == ""):
		return fault.Usagef("give one of --export-dir and --hcatalog-table")
	case hiveTable == "" && (c.HivePartitionKey != "" || len(c.HcatalogPartitionKeys) > 0):
		return fault.Usagef("partition keys choose rows of a --hcatalog-table; with --export-dir, name the partition's directory")
	}
	return cmp.Or(plan.CheckWorkers(c.NumMappers), plan.CheckRate(c.MaxRate), c.Check())
}

// Export loads files or a Hive table into a database.
func (s Session) Export(ctx context.Context, c *ExportSpec) error {
	read, readErr := c.sourceConfig(s.Env)
	write, writeErr := c.sinkConfig(s.Env)
	commits, commitsErr := checkpoints(s.Env.Properties)
	write.Checkpoints = commits.Bytes > 0
	if err := cmp.Or(c.check(), readErr, writeErr, commitsErr, write.Validate()); err != nil {
		return err
	}
	defer write.BadRows.Close()
	if write.Checkpoints && write.Updates() { // a later commit must not bring an earlier record of a key
		read.Lanes = 1
	}
	connection, err := c.Database.Config(ctx, s.Env, c.NumMappers)
	if err != nil {
		return err
	}
	if write.Database, err = connect.Open(ctx, connection); err != nil {
		return err
	}
	defer write.Database.Close()
	write.MaxConnections = min(c.NumMappers, connection.Connections()-1)
	if err := c.describeInput(ctx, s.Env, &read, write); err != nil {
		return err
	}
	var unreadable atomic.Int64
	if write.BadRows.Tolerant() {
		read.Reject = func(row *schemas.BadRow) error {
			unreadable.Add(1)
			return write.BadRows.Reject(row)
		}
	} else {
		read.Sample = s.DryRun
	}
	source, err := files.New(read)
	if err != nil {
		return err
	}
	writer, err := tabletarget.NewWriter(write)
	if err != nil {
		return err
	}
	validate := func(*run.Summary) error { return nil }
	if c.Validate && !s.DryRun {
		if validate, err = newValidation(ctx, write); err != nil {
			return err
		}
	}
	job := &pipeline.Job{
		Name: c.Table, Commits: commits, Pace: pipeline.NewPace(c.MaxRate), NewSink: writer.NewSink,
		NewSource: func() stream.Source { return source }, // an export has one attempt
	}
	err = s.execute(run.Task{Job: job, Complete: func(summary *run.Summary) error {
		summary.AddTotals(writer)
		summary.Rows += unreadable.Load() // so that it is the sum of the other counts
		summary.BadRows = write.BadRows.Count()
		return validate(summary)
	}})
	if err != nil && write.Checkpoints {
		return noteCheckpoints(err, writer.Totals().Rows, write.Updates())
	}
	return err
}

// noteCheckpoints tells what a failed export has left in the table.
func noteCheckpoints(failure error, stored *target.RowCounts, updates bool) error {
	if stored.Inserted+stored.Updated == 0 {
		return failure
	}
	if updates {
		return fmt.Errorf("%w; %d rows stay changed in the table from its checkpoints, and running the same export again completes it",
			failure, stored.Inserted+stored.Updated)
	}
	return fmt.Errorf("%w; %d rows stay in the table from its checkpoints, so remove them first, "+
		"or run it again with a unique key in --update-key COLUMNS --update-mode allowinsert",
		failure, stored.Inserted+stored.Updated)
}

func (c *ExportSpec) sourceConfig(env flags.Env) (read files.Config, err error) {
	read = files.Config{Dir: c.ExportDir, Hadoop: env.Hadoop, Lanes: c.NumMappers, ColumnsNamed: len(c.Columns) > 0}
	if read.Zone, err = c.Choice(env); err != nil {
		return read, err
	}
	read.Format.Text, err = c.Input.Options(c.Delimiters, env.Properties)
	return read, err
}

func (c *ExportSpec) sinkConfig(env flags.Env) (sinktable.Config, error) {
	write, err := c.Flags.Config(env.Properties)
	if err != nil {
		return write, err
	}
	write.StagingTable, write.ClearStagingTable = c.StagingTable, c.ClearStagingTable
	write.BadRows, err = c.BadRowLog.Open(env.Properties)
	return write, err
}

// describeInput tells the source what only the servers know: the table's columns, and a Hive table's files.
func (c *ExportSpec) describeInput(ctx context.Context, env flags.Env, read *files.Config, write sinktable.Config) (err error) {
	read.Zone.Assume = flags.AssumeZone(ctx, write.Database)
	if read.Table, err = sinktable.Columns(ctx, write); err != nil {
		return err
	}
	read.Target = read.Table.Clone()
	if err := c.mapColumns(read.Table); err != nil || c.ExportDir != "" {
		return err
	}
	read.Hive = new(files.HiveTable)
	read.Hive.Table, read.Hive.Dirs, err = c.Directories(ctx, env)
	return err
}

// mapColumns makes text that an import wrote with --map-column-java read back by the same flag.
func (c *ExportSpec) mapColumns(t *schemas.Table) error {
	types, err := c.MapColumnJava.Pairs("--map-column-java")
	if err != nil {
		return err
	}
	for name, typeName := range types {
		at, err := t.Find(name)
		if cleaned := slices.Index(t.AvroNames(), name); err != nil && cleaned >= 0 {
			at, err = cleaned, nil // Sqoop takes the field's name too
		}
		if err == nil {
			t.Columns[at].Type, err = schemas.ParseType(typeName)
		}
		if err != nil {
			return fault.Usagef("--map-column-java: %w", err)
		}
	}
	return nil
}

// checkpoints are commits on the way, which the user must ask for.
func checkpoints(p sqoop.Properties) (pipeline.Commits, error) {
	bytes, bytesErr := p.Number(sqoop.PropertyCheckpointBytes)
	pause, pauseErr := p.Number(sqoop.PropertyCheckpointSleep)
	if _, given := p[sqoop.PropertyCheckpointBytes]; !given && pause > 0 {
		bytes = 32 << 20 // Sqoop's default
	}
	return pipeline.Commits{Bytes: bytes, Pause: time.Duration(pause) * time.Millisecond}, cmp.Or(bytesErr, pauseErr)
}

// newValidation counts the table's rows. Its result checks afterwards that every
// row read went into the table, and that the table grew to match.
func newValidation(ctx context.Context, write sinktable.Config) (func(*run.Summary) error, error) {
	relation, err := write.Database.Describe(ctx, write.Table)
	if err != nil {
		return nil, err
	}
	all := db.Query{Table: relation.Table, From: relation.From}
	before, err := write.Database.Count(ctx, all)
	return func(s *run.Summary) error {
		after, err := write.Database.Count(ctx, all)
		if err != nil {
			return err
		}
		if s.Inserted+s.Updated+s.Superseded != s.Rows || after-before != s.Inserted {
			return fmt.Errorf("--validate: of %d rows, %d were inserted and %d updated, and %s went from %d rows to %d; the export is committed",
				s.Rows, s.Inserted, s.Updated, write.Table, before, after)
		}
		return nil
	}, err
}
