package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/files/filestarget"
)

// FilesImportFlags are for the commands that import into nothing but files or Hive.
type FilesImportFlags struct {
	flags.Database
	plan.ReadFlags
	Files     filestarget.Flags       `embed:""`
	Overwrite filestarget.ImportFlags `embed:""`
	ImportFlags
}

// ImportAllSpec says where every table of a database goes.
type ImportAllSpec struct {
	FilesImportFlags
	ExcludeTables flags.List `group:"Reading" placeholder:"NAME,..." help:"Tables to leave out."`
}

// ImportAll copies the tables one after another, and stops at the first that fails.
func (s Session) ImportAll(ctx context.Context, all *ImportAllSpec) error {
	if all.Files.FixedName() != "" {
		return fault.Usagef("the tables cannot share one target; use --warehouse-dir or --hive-database, and each is named after its table")
	}
	spec, kind := &ImportSpec{ReadFlags: all.ReadFlags, ImportFlags: all.ImportFlags}, filestarget.NewImport(all.Files, all.Overwrite)
	read, err := spec.readConfig(s.Env)
	if err := cmp.Or(err, kind.Check(s.Env, spec.request())); err != nil {
		return err
	}
	database, err := all.Open(ctx, s.Env, all.NumMappers)
	if err != nil {
		return err
	}
	defer database.Close()
	names, err := all.tables(ctx, database)
	if err != nil {
		return err
	}
	if all.Files.HiveImport {
		if err := checkHiveNames(names); err != nil {
			return err
		}
	}
	read, assumeZone := spec.Attach(read, database), flags.AssumeZone(ctx, database)
	// each does one step for every table.
	each := func(step func(*importJob, context.Context) error) error {
		for _, name := range names {
			job := &importJob{Session: s, spec: spec, kind: kind, read: read, assumeZone: assumeZone}
			job.read.Table = db.ExactName(name)
			if err := step(job, ctx); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		return nil
	}
	// A table that would stop for its zone is found before any is written, so that the command can be run again.
	mayStop, err := all.zoneMayStop(s.Env, assumeZone)
	if err == nil && mayStop {
		err = each((*importJob).checkZone)
	}
	if err != nil {
		return err
	}
	var typed []string
	for _, name := range names {
		typed = append(typed, db.ExactName(name))
	}
	read.Chosen = func(context.Context) ([]string, error) { return typed, nil }
	return each((*importJob).run)
}

// zoneMayStop reports whether the zone is unclear, or may differ from that of rows which a target has.
func (s *ImportAllSpec) zoneMayStop(env flags.Env, assume func() (*schemas.Zone, error)) (bool, error) {
	choice, err := s.Choice(env)
	if err != nil {
		return false, err
	}
	choice.Assume = assume
	zone, err := choice.ForReading()
	if err != nil {
		return false, err
	}
	return errors.Is(zone.Err(), schemas.ErrUnknownZone) || s.Files.ToHive(), nil
}

func (j *importJob) checkZone(ctx context.Context) error {
	source := j.newSource()
	defer source.Close()
	opened, err := source.Open(ctx)
	if err != nil {
		return err
	}
	if !j.source.ConvertsZones() && !slices.ContainsFunc(opened.Table.Columns, func(c schemas.Column) bool { return c.Kind.IsZoned() }) {
		return nil
	}
	if err := j.prepare(ctx); err != nil {
		return err
	}
	sink := j.writer.NewSink()
	defer sink.Close()
	_, err = sink.Check(ctx, opened)
	return err
}

func (s *ImportAllSpec) tables(ctx context.Context, database db.Database) ([]string, error) {
	names, err := plan.UserTables(ctx, database)
	if err != nil {
		return nil, err
	}
	for _, excluded := range s.ExcludeTables {
		if at := slices.Index(names, excluded); at >= 0 {
			names = slices.Delete(names, at, at+1)
		} else if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, excluded) }); at >= 0 {
			// Importing a table that was meant to be left out could leak it.
			return nil, fmt.Errorf("--exclude-tables has %s, and the table is spelled %s; type it so", excluded, names[at])
		} else {
			slog.Warn("--exclude-tables names a table that does not exist", "table", excluded)
		}
	}
	return names, nil
}

// checkHiveNames refuses the tables whose rows would land in another's Hive table.
func checkHiveNames(names []string) error {
	const wayOut = "leave it out with --exclude-tables, and import it with --hive-table"
	taken := map[string]string{}
	for _, name := range names {
		if strings.Contains(name, ".") {
			return fmt.Errorf("in Hive, the name of table %s would mean DATABASE.TABLE; %s", name, wayOut)
		}
		if other, ok := taken[strings.ToLower(name)]; ok {
			return fmt.Errorf("in Hive, table %s would have the same name as %s; %s", name, other, wayOut)
		}
		taken[strings.ToLower(name)] = name
	}
	return nil
}
