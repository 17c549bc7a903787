package filestarget

import (
	"cmp"
	"context"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/sink/files"
)

// ImportFlags are what an import has beside Flags.
type ImportFlags struct {
	HiveOverwrite bool `group:"Hive" help:"Replace the table's rows, or only the named partition's."`
}

// NewImport is the kind for a command that imports into nothing but files.
func NewImport(f Flags, own ImportFlags) target.Kind {
	return &importKind{kind: kind{values: func() Flags { return f }}, own: &own, mode: new(flags.ImportMode)}
}

type importKind struct {
	kind
	own  *ImportFlags
	mode *flags.ImportMode
}

// ImportName is what the target of an import is called by default: the table as typed, without its quotes.
func (f Flags) ImportName(t target.Table) string {
	if t.Schema == "" || f.HiveImport && f.HiveDatabase != "" {
		return t.Name
	}
	return t.Schema + "." + t.Name
}

func (k *importKind) Check(env flags.Env, r *target.ImportRequest) error {
	f := k.values()
	adds, changesUnmerged := k.mode.Append || r.NewRows || r.ChangedRows, r.ChangedRows && len(r.MergeKey) == 0
	switch {
	case r.FromQuery && cmp.Or(f.TargetDir, f.HiveTable, f.HcatalogTable) == "", r.FromQuery && f.HiveImport && f.HiveTable == "":
		return fault.Usagef("--query has no table to name the target after; give --target-dir, or with --hive-import, --hive-table")
	case k.mode.DeleteTargetDir && adds:
		return fault.Usagef("--delete-target-dir would drop the rows that --append or --incremental adds to; remove one of them")
	case f.DropAndCreateHcatalogTable && adds:
		return fault.Usagef("--drop-and-create-hcatalog-table would drop the rows that --append or --incremental adds to; remove one of them")
	case k.own.HiveOverwrite && (k.mode.Append || r.NewRows || changesUnmerged):
		return fault.Usagef("--hive-overwrite would drop the rows that --append or --incremental adds to; remove one of them")
	case f.HiveImport && changesUnmerged && !k.mode.Append:
		return fault.Usagef("--incremental lastmodified would put a changed row in the Hive table twice; " +
			"update rows with --merge-key, or keep each version with --append")
	case k.own.HiveOverwrite && !f.ToHive():
		return fault.Usagef("--hive-overwrite has no effect without --hive-import; add it, or remove the flag")
	}
	_, err := f.sinkConfig(env, files.Config{}, "any")
	return err
}

func (k *importKind) Writer(ctx context.Context, env flags.Env, r target.Request) (target.Writer, error) {
	f := k.values()
	w := target.Writer{Name: f.ImportName(r.Table)}
	config, err := k.importConfig(env, f, r, k.own.HiveOverwrite)
	if err != nil {
		return w, err
	}
	if f.ToHive() && k.mode.DeleteTargetDir && cmp.Or(f.TargetDir, f.WarehouseDir) != "" {
		inTable, err := files.StagesInTable(ctx, config, f.directory(w.Name))
		if err != nil {
			return w, err
		}
		if config, err = k.importConfig(env, f, r, k.own.HiveOverwrite || inTable); err != nil {
			return w, err
		}
	}
	if !f.ToHive() {
		format, err := f.Spec(env.Properties)
		if err != nil {
			return w, err
		}
		w.Format = &format
	}
	var current *files.Sink
	w.NewSink = func() stream.Sink {
		current = files.New(config)
		return importSink{current, r.Import.Source}
	}
	w.Totals = func() target.Totals { return target.Totals{FileBytes: new(current.FileBytes())} }
	w.Landed = func(ctx context.Context, receipt string) (bool, error) { return k.landed(ctx, env, r, receipt) }
	return w, nil
}

func (k *importKind) importConfig(env flags.Env, f Flags, r target.Request, overwrite bool) (files.Config, error) {
	rows := r.Import
	config, err := f.sinkConfig(env, files.Config{
		Append: k.mode.Append || rows.NewRows, DeleteTargetDir: k.mode.DeleteTargetDir,
		Overwrite: overwrite, MergeKey: rows.MergeKey, Zone: r.Zone,
	}, f.ImportName(r.Table))
	config.FileSize, config.Receipt = cmp.Or(config.FileSize, rows.FileSize), rows.Receipt
	if !rows.NewRows && !rows.ChangedRows && (config.Overwrite || k.mode.DeleteTargetDir && !f.ToHive()) {
		config.MergeKey = nil // a merge would keep the rows that are to go
	}
	return config, err
}

func (k *importKind) landed(ctx context.Context, env flags.Env, r target.Request, receipt string) (bool, error) {
	f := k.values()
	f.DropAndCreateHcatalogTable = f.HcatalogTable != "" // so that it may exist or not; nothing is written
	config, err := k.importConfig(env, f, r, false)
	if err != nil {
		return false, err
	}
	sink := files.New(config)
	defer sink.Close()
	return sink.Landed(ctx, receipt)
}

// importSink agrees on a time zone with its source.
type importSink struct {
	*files.Sink
	source func() target.ZoneConverter
}

func (s importSink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	if s.source().ConvertsZones() {
		s.RequireZone()
	}
	summary, err := s.Sink.Check(ctx, plan)
	s.source().ConvertIn(s.Zone())
	return summary, err
}
