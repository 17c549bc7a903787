package batch

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	sinkfiles "github.com/ladle-cdc/ladle/sink/files"
	"github.com/ladle-cdc/ladle/source/table"
)

// HiveTableSpec says which table a new Hive table is to be shaped like.
type HiveTableSpec struct {
	Table string `group:"Reading" placeholder:"NAME" help:"Table whose columns to take."`
	FilesImportFlags
}

// HiveTable is what became of it.
type HiveTable struct {
	Name    string
	Created bool
	// Statement is what would create it, in a dry run.
	Statement string
}

// CreateHiveTable creates the table, unless it exists.
func (s Session) CreateHiveTable(ctx context.Context, spec *HiveTableSpec) (result HiveTable, err error) {
	if spec.Table == "" {
		return result, fault.Usagef("--table is missing; give the table whose columns to take")
	}
	f := spec.Files
	f.HiveImport = f.HcatalogTable == ""
	config, hive, err := f.Config(s.Env, sinkfiles.Config{}, f.ImportName(TargetTable(spec.Table)))
	if err != nil {
		return result, err
	}
	hive.MustExist = false
	read, err := spec.ReadFlags.Config(s.Env, plan.SelectionFlags{})
	if err != nil {
		return result, err
	}
	read.Table, read.Import = spec.Table, true
	if read.Database, err = spec.Open(ctx, s.Env, 1); err != nil {
		return result, err
	}
	defer read.Database.Close()
	opened, err := table.New(read).Open(ctx)
	if err != nil {
		return result, err
	}
	result.Name = hive.Table
	if s.DryRun {
		result.Statement, err = sinkfiles.HiveTableStatement(config, hive, opened.Table)
	} else {
		result.Created, err = sinkfiles.CreateHiveTable(ctx, config, hive, opened.Table)
	}
	return result, err
}
