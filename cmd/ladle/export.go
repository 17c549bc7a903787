package main

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/table"
	"github.com/ladle-cdc/ladle/source/files"
)

type exportCommand struct {
	databaseFlags
	tableFlags
	StagingTable      string `group:"Table" placeholder:"NAME" help:"Empty twin of the table, to load first."`
	ClearStagingTable bool   `group:"Table" help:"Empty the staging table first."`

	ExportDir      string `group:"Files" placeholder:"PATH" help:"Directory or file to read: text, Parquet, Avro or SequenceFile."`
	NumMappers     int    `group:"Files" short:"m" default:"4" placeholder:"N" help:"Files, or parts of one, read at once (${default})."`
	hiveTableFlags `group:"Hive"`
	inputFlags
	delimiterFlags
	zoneFlag
	MaxRate int `placeholder:"ROWS" help:"Most rows a second."`
	validateFlags
	dryRunFlag

	MapColumnJava list `group:"Input text" placeholder:"COLUMN=TYPE,..." help:"Parse fields as another type than the table's."`

	// A Hive table has its own types, and every load takes the bulk path.
	MapColumnHive string `hidden:""`
	Batch         bool   `hidden:""`
	Direct        bool   `hidden:""`
	Call          string `hidden:"" refused:"call"`
	generatedCodeFlags
}

func (c *exportCommand) check() error {
	switch hiveTable := cmp.Or(c.HcatalogTable, c.HiveTable); {
	case c.Table == "":
		return fault.Usagef("--table is missing; give the table to load")
	case (c.ExportDir == "") == (hiveTable == ""):
		return fault.Usagef("give one of --export-dir and --hcatalog-table")
	case hiveTable == "" && (c.HivePartitionKey != "" || len(c.HcatalogPartitionKeys) > 0):
		return fault.Usagef("partition keys choose rows of a --hcatalog-table; with --export-dir, name the partition's directory")
	}
	return cmp.Or(checkWorkers(c.NumMappers), checkRate(c.MaxRate), c.validateFlags.Check())
}

func (c *exportCommand) Run(a *app) error {
	read, readErr := c.sourceConfig(a)
	write, writeErr := c.tableFlags.config(a.line.properties)
	commits, commitsErr := checkpoints(a.line.properties)
	write.StagingTable, write.ClearStagingTable, write.Checkpoints = c.StagingTable, c.ClearStagingTable, commits.Bytes > 0
	if err := cmp.Or(c.check(), readErr, writeErr, commitsErr, write.Validate()); err != nil {
		return err
	}
	defer write.BadRows.Close()
	if write.Checkpoints && write.Updates() { // a later commit must not bring an earlier record of a key
		read.Lanes = 1
	}
	job := &pipeline.Job{Name: c.Table, Commits: commits, Pace: pipeline.NewPace(c.MaxRate)}
	connection, err := c.databaseFlags.config(a, c.NumMappers)
	if err != nil {
		return err
	}
	if write.Database, err = connect.Open(a.ctx, connection); err != nil {
		return err
	}
	defer write.Database.Close()
	read.Zone.Assume = assumeZone(a, write.Database)
	write.MaxConnections = min(c.NumMappers, connection.Connections()-1)
	if read.Table, err = table.Columns(a.ctx, write); err != nil {
		return err
	}
	read.Target = read.Table.Clone()
	if err := c.mapColumns(read.Table); err != nil {
		return err
	}
	if c.ExportDir == "" {
		if read.Hive, err = c.hiveTable(a); err != nil {
			return err
		}
	}
	var unreadable atomic.Int64
	if write.BadRows.Tolerant() {
		read.Reject = func(row *schemas.BadRow) error {
			unreadable.Add(1)
			return write.BadRows.Reject(row)
		}
	} else {
		read.Sample = c.DryRun
	}
	source, err := files.New(read)
	if err != nil {
		return err
	}
	job.NewSource = func() stream.Source { return source } // an export has one attempt
	stored, err := tableTask(job, write)
	t := task{Job: job, complete: func(s *summary) error {
		s.Rows += unreadable.Load() // so that it is the sum of the other counts
		return stored.complete(s)
	}}
	if err == nil && c.Validate && !c.DryRun {
		t, err = validated(a, t, write)
	}
	if err != nil {
		return err
	}
	if err = a.runTasks(c.DryRun, t); err != nil && write.Checkpoints {
		return noteCheckpoints(err, stored, write.Updates())
	}
	return err
}

// noteCheckpoints tells what a failed export has left in the table.
func noteCheckpoints(failure error, stored task, updates bool) error {
	var s summary
	if err := stored.complete(&s); err != nil || s.Inserted+s.Updated == 0 {
		return failure
	}
	if updates {
		return fmt.Errorf("%w; %d rows stay changed in the table from its checkpoints, and running the same export again completes it", failure, s.Inserted+s.Updated)
	}
	return fmt.Errorf("%w; %d rows stay in the table from its checkpoints, so remove them first, "+
		"or run it again with a unique key in --update-key COLUMNS --update-mode allowinsert",
		failure, s.Inserted+s.Updated)
}

func (c *exportCommand) sourceConfig(a *app) (read files.Config, err error) {
	read = files.Config{Dir: c.ExportDir, Lanes: c.NumMappers, ColumnsNamed: len(c.Columns) > 0}
	if read.Zone, err = c.zone(a); err != nil {
		return read, err
	}
	input, p := c.inputFlags, a.line.properties
	input.InputFieldsTerminatedBy = cmp.Or(input.InputFieldsTerminatedBy, p[propertyFieldDelimiter])
	if word, ok := p[propertyNullString]; ok {
		input.InputNullString, input.InputNullNonString = cmp.Or(input.InputNullString, &word), cmp.Or(input.InputNullNonString, &word)
	}
	read.Format.Text, err = input.options(c.delimiterFlags)
	read.Format.Text.Wary = true
	return read, err
}

// mapColumns makes text that an import wrote with --map-column-java read back by the same flag.
func (c *exportCommand) mapColumns(t *schemas.Table) error {
	types, err := c.MapColumnJava.pairs("--map-column-java")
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
func checkpoints(p properties) (pipeline.Commits, error) {
	bytes, bytesErr := p.Number(propertyCheckpointBytes)
	pause, pauseErr := p.Number(propertyCheckpointSleep)
	if _, given := p[propertyCheckpointBytes]; !given && pause > 0 {
		bytes = 32 << 20 // Sqoop's default
	}
	return pipeline.Commits{Bytes: bytes, Pause: time.Duration(pause) * time.Millisecond}, cmp.Or(bytesErr, pauseErr)
}

func (c *exportCommand) hiveTable(a *app) (*files.HiveTable, error) {
	name, err := metastore.ParseName(cmp.Or(c.HcatalogDatabase, c.HiveDatabase), cmp.Or(c.HcatalogTable, c.HiveTable))
	if err != nil {
		return nil, err
	}
	fixed, err := c.partition()
	if err != nil {
		return nil, err
	}
	var keys, values []string
	for _, pair := range fixed {
		keys, values = append(keys, pair.Key), append(values, pair.Value)
	}
	columns, directories, err := metastore.Directories(a.ctx, c.metastore(a), name, keys, values)
	return &files.HiveTable{Table: columns, Dirs: directories}, err
}

// validated checks afterwards that every row read went into the table, and that the table grew to match.
func validated(a *app, t task, write table.Config) (task, error) {
	relation, err := write.Database.Describe(a.ctx, write.Table)
	if err != nil {
		return t, err
	}
	all := db.Query{Table: relation.Table, From: relation.From}
	before, err := write.Database.Count(a.ctx, all)
	return task{Job: t.Job, complete: func(s *summary) error {
		after, err := write.Database.Count(a.ctx, all)
		if err = cmp.Or(err, t.complete(s)); err != nil {
			return err
		}
		if s.Inserted+s.Updated+s.Superseded != s.Rows || after-before != s.Inserted {
			return fmt.Errorf("--validate: of %d rows, %d were inserted and %d updated, and %s went from %d rows to %d; the export is committed",
				s.Rows, s.Inserted, s.Updated, write.Table, before, after)
		}
		return nil
	}}, err
}
