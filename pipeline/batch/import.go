package batch

import (
	"cmp"
	"context"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/source/table"
)

// ImportFlags are what the commands that read tables into files share.
type ImportFlags struct {
	flags.Zone
	sqoop.GeneratedCodeFlags
	sqoop.ImportTuningFlags
	sqoop.OtherStoreFlags
}

// ImportSpec says which table or query to copy, and into what.
type ImportSpec struct {
	Table string `group:"Reading" placeholder:"NAME" help:"Table or view to read."`
	plan.SelectionFlags
	flags.Database
	plan.ReadFlags
	plan.Targets
	ImportFlags
	sqoop.ValidateFlags
}

// DeclareFlags is part of flags.Dynamic.
func (s *ImportSpec) DeclareFlags() { s.Declare(target.Import) }

// SavedImport is what the run of a saved job needs to finish one that was interrupted.
type SavedImport struct {
	// Target is this run's flags that say where its rows go, as the job's file keeps them.
	Target []string
	// Parse reads such flags of an earlier run.
	Parse func([]string) (*ImportSpec, error)
}

func (s *ImportSpec) request() *target.ImportRequest {
	return &target.ImportRequest{
		FromQuery: s.Query != "", NewRows: s.Incremental == table.Append, ChangedRows: s.Incremental == table.LastModified,
		MergeKey: s.MergeKey, FileSize: s.DirectSplitSize,
	}
}

// Check finds the mistakes that need no server, so before a password is asked for or a job is saved.
func (s *ImportSpec) Check(env flags.Env) error {
	read, err := s.readConfig(env)
	if err != nil {
		return err
	}
	var conditionsErr error
	if s.Query != "" && !strings.Contains(s.Query, "$CONDITIONS") {
		conditionsErr = fault.Usagef(`--query must contain $CONDITIONS, as in 'SELECT ... WHERE $CONDITIONS'; within double quotes, write \$CONDITIONS`)
	}
	_, zoneErr := s.Choice(env)
	return cmp.Or(read.Validate(), conditionsErr, s.CheckForeign(env), s.Kind().Check(env, s.request()), s.ValidateFlags.Check(), zoneErr)
}

func (s *ImportSpec) readConfig(env flags.Env) (table.Config, error) {
	read, err := s.ReadFlags.Config(env, s.SelectionFlags)
	read.Table = s.Table
	return read, err
}

// Import copies a table or query. Saved is used if the session runs a saved job.
func (s Session) Import(ctx context.Context, spec *ImportSpec, saved SavedImport) error {
	if err := spec.Check(s.Env); err != nil {
		return err
	}
	read, err := spec.readConfig(s.Env)
	if err != nil {
		return err
	}
	process := &target.Process{DryRun: s.DryRun}
	defer process.Close()
	if err := connectTarget(ctx, s.Env, spec, process); err != nil {
		return err
	}
	database, err := spec.Open(ctx, s.Env, spec.NumMappers)
	if err != nil {
		return err
	}
	defer database.Close()
	job := &importJob{
		Session: s, spec: spec, kind: spec.Kind(), saved: saved,
		read: spec.Attach(read, database), assumeZone: flags.AssumeZone(ctx, database),
	}
	return job.run(ctx)
}

func connectTarget(ctx context.Context, env flags.Env, spec *ImportSpec, process *target.Process) error {
	if _, err := spec.Kind().Prepare(ctx, env, process); err != nil {
		return err
	}
	return spec.Kind().Connect(ctx, target.Load{Topics: 1, Workers: spec.NumMappers})
}

// TargetTable is what the target of a table is named after: the table as typed, without its quotes.
func TargetTable(typed string) target.Table {
	schema, name := db.ParseName(cmp.Or(typed, "QueryResult")).Parts()
	return target.Table{Schema: schema, Name: name}
}
