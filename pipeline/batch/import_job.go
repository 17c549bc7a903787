package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/files/filestarget"
	"github.com/ladle-cdc/ladle/source/table"
)

// importJob is the import of one table, whose flags have been checked.
type importJob struct {
	Session
	spec       *ImportSpec
	kind       target.Kind
	saved      SavedImport
	read       table.Config
	assumeZone func() (*schemas.Zone, error)

	receipt string // empty unless a saved job keeps the last value
	writer  target.Writer
	job     *pipeline.Job
	source  *table.Source
	columns *schemas.Table
}

func (j *importJob) run(ctx context.Context) error {
	if j.Env.Saved != nil && j.spec.Incremental != "" {
		if err := j.resumeSavedJob(ctx); err != nil {
			return err
		}
	}
	if err := j.prepare(ctx); err != nil {
		return err
	}
	j.job = &pipeline.Job{
		Name: j.writer.Name, Pace: pipeline.NewPace(j.spec.MaxRate), Rest: j.read.MaxSkew,
		NewSource: j.newSource, NewSink: func() stream.Sink { return importSink{j.writer.NewSink(), j} },
	}
	return j.execute(run.Task{Job: j.job, Complete: j.complete})
}

// prepare makes the writer.
func (j *importJob) prepare(ctx context.Context) error {
	zone, err := j.spec.Choice(j.Env)
	if err != nil {
		return err
	}
	zone.Assume = j.assumeZone
	rows := j.spec.request()
	rows.Receipt, rows.Source = j.receipt, func() target.ZoneConverter { return j.source }
	j.writer, err = j.kind.Writer(ctx, j.Env, target.Request{Table: TargetTable(j.read.Table), Zone: zone, Import: rows})
	return err
}

func (j *importJob) newSource() stream.Source {
	j.read.Import = true
	j.source = table.New(j.read)
	return j.source
}

// resumeSavedJob takes the job's last value, after finding out how an interrupted run ended.
func (j *importJob) resumeSavedJob(ctx context.Context) error {
	saved := j.Env.Saved
	if saved.Pending != nil {
		landed, err := j.hasLanded(ctx, saved.Pending)
		if err != nil {
			return err
		}
		if landed {
			saved.LastValue = saved.Pending.LastValue
		}
	}
	j.read.LastValue, j.receipt = cmp.Or(j.read.LastValue, saved.LastValue), saved.Name+"."+rand.Text()
	return nil
}

// hasLanded looks in the target of the interrupted run, which this run's flags may have changed.
func (j *importJob) hasLanded(ctx context.Context, pending *sqoop.PendingImport) (bool, error) {
	spec, err := j.saved.Parse(pending.Target)
	if err != nil {
		return false, err
	}
	process := &target.Process{DryRun: true}
	defer process.Close()
	if err := connectTarget(ctx, j.Env, spec, process); err != nil {
		return false, err
	}
	earlier := &importJob{Session: j.Session, spec: spec, kind: spec.Kind(), read: table.Config{Table: spec.Table}}
	if err := earlier.prepare(ctx); err != nil {
		return false, err
	}
	return earlier.writer.Landed(ctx, pending.Receipt)
}

// beforePublishing counts the rows under --validate, and records in a saved job that its import is about to show.
func (j *importJob) beforePublishing(ctx context.Context) error {
	if j.spec.Validate {
		expected, err := j.source.Count(ctx)
		if err != nil {
			return err
		}
		if got := j.job.Status().Rows; got != expected {
			return fmt.Errorf("--validate: %d rows were read, and the source now has %d, so nothing was published; "+
				"run again when the table is not changing", got, expected)
		}
	}
	if j.receipt == "" {
		return nil
	}
	j.Env.Saved.Pending = &sqoop.PendingImport{Receipt: j.receipt, LastValue: j.source.NextLastValue(), Target: j.saved.Target}
	return j.Env.Saved.Save()
}

func (j *importJob) complete(summary *run.Summary) error {
	summary.AddTotals(j.writer)
	summary.LastValue = j.source.NextLastValue()
	if j.spec.Bindir != "" && j.writer.Format != nil {
		name := filestarget.DirectoryName(cmp.Or(j.spec.ClassName, j.writer.Name))
		if err := sqoop.WriteRecord(j.spec.Bindir, name, j.columns, *j.writer.Format); err != nil {
			slog.Warn("nothing was left in --bindir, so a merge of this text needs --columns", "cause", err)
		}
	}
	if j.receipt == "" {
		return nil
	}
	crash.Point("job-published")
	j.Env.Saved.LastValue, j.Env.Saved.Pending = summary.LastValue, nil
	return j.Env.Saved.Save()
}

// importSink adds to a target's sink what an import does just before publishing.
type importSink struct {
	stream.Sink
	job *importJob
}

func (s importSink) Check(ctx context.Context, opened stream.Plan) (string, error) {
	s.job.columns = opened.Table
	return s.Sink.Check(ctx, opened)
}

func (s importSink) Finish(ctx context.Context) error {
	if err := s.job.beforePublishing(ctx); err != nil {
		return err
	}
	return s.Sink.Finish(ctx)
}
