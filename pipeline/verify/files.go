package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
	sinkfiles "github.com/ladle-cdc/ladle/sink/files"
	"github.com/ladle-cdc/ladle/source/files"
)

func isHistoryColumn(name string) bool {
	return slices.ContainsFunc(sinkfiles.HistoryColumns, func(c schemas.Column) bool { return c.Name == name })
}

// Files reads a copy in a directory or a Hive table.
type Files struct {
	// Config has the directory, the format flags and the lanes.
	Config files.Config
	// Hive, if set, asks the metastore where the table's files are now.
	Hive func(context.Context) (*files.HiveTable, error)

	first   *files.Source // whose file systems serve to watch the sinks' directories
	table   *schemas.Table
	history bool
	// The listings of the last reading that was used, and of the last one.
	used, reached string
}

// Open is part of target.Reader.
func (f *Files) Open(ctx context.Context, candidates []*schemas.Table) (s target.Shape, err error) {
	f.Config.AsTheyAre, f.Config.Sample = true, true
	var plan stream.Plan
	for _, candidate := range candidates { // text that has only some columns fails the sample
		f.Config.Table = roomy(candidate)
		if f.first, plan, err = f.list(ctx); err == nil {
			break
		}
	}
	if err != nil {
		return s, err
	}
	f.Config.Sample = false
	var key []string
	for _, kept := range f.first.Kept() {
		m := kept.Manifest
		f.history = f.history || m.History
		if m.Table.Mutable {
			key = m.Table.Select(m.Table.Key).Names()
		}
	}
	if f.history {
		_ = f.first.Close() // it only read
		f.Config.Table.Columns = append(f.Config.Table.Columns, sinkfiles.HistoryColumns...)
		if f.first, plan, err = f.list(ctx); err != nil {
			return s, err
		}
	}
	f.table = plan.Table.Clone()
	if len(f.first.Kept()) == 0 {
		f.table.Origin = "" // text borrows the source's types, but another program may have spelled its values
	}
	f.table.Key, _ = f.table.FindAll(key) // else the source's key serves
	s = target.Shape{Input: compare.Input{Table: f.table, Log: len(key) > 0}, Name: f.Config.Dir, Others: f.first.Others(), Zone: f.first.Zone()}
	if f.Hive != nil {
		s.Name = "Hive table " + f.Config.Hive.Table.Name
	}
	return s, nil
}

// roomy lifts the limits of a table's types, so that a value past them is a difference and not an error.
func roomy(t *schemas.Table) *schemas.Table {
	t = t.Clone()
	for i := range t.Columns {
		switch c := &t.Columns[i]; c.Kind {
		case schemas.Decimal:
			c.Precision = schemas.MaxPrecision
		case schemas.Time, schemas.LocalTimestamp, schemas.Timestamp:
			c.Scale = 6
		default:
			c.Length = 0
		}
	}
	return t
}

func hasMoved(err error) bool {
	return errors.Is(err, files.ErrChanged) || errors.Is(err, fs.ErrNotExist)
}

// list finds the files as of one commit.
func (f *Files) list(ctx context.Context) (source *files.Source, plan stream.Plan, err error) {
	const attempts = 8
	for attempt := 1; ; attempt++ {
		if f.Hive != nil {
			if f.Config.Hive, err = f.Hive(ctx); err != nil {
				return nil, plan, err
			}
		}
		if source, err = files.New(f.Config); err != nil {
			return nil, plan, err
		}
		// A catalog that stays behind its sink shows what its readers see, so that is compared.
		if plan, err = source.Open(ctx); err == nil && (attempt == attempts || f.catalogAgrees(source)) {
			return source, plan, nil
		}
		_ = source.Close()
		if err != nil && (!hasMoved(err) || attempt == attempts) {
			return nil, plan, err
		}
		if err := clock.Sleep(ctx, time.Duration(attempt)*50*time.Millisecond); err != nil {
			return nil, plan, err
		}
	}
}

// catalogAgrees reports whether Hive has been switched to the directories of the last commit.
func (f *Files) catalogAgrees(source *files.Source) bool {
	if f.Hive == nil {
		return true
	}
	for _, kept := range source.Kept() {
		for _, partition := range kept.Manifest.Switched {
			dir := kept.Abs(kept.Manifest.Dirs[partition])
			if !slices.ContainsFunc(f.Config.Hive.Dirs, func(d metastore.Directory) bool { return strings.HasSuffix(d.Location, dir) }) {
				return false
			}
		}
	}
	return true
}

// Progress is part of target.Reader.
func (f *Files) Progress(context.Context) (target.Progress, error) {
	f.used = f.reached
	p := target.Progress{Fixed: len(f.first.Kept()) == 0, Stored: places{}}
	for _, kept := range f.first.Kept() {
		now, err := relist(kept.Dir)
		if err != nil {
			return p, err
		}
		p.Uncommitted = p.Uncommitted || now.Uncommitted
		if now.Manifest.Position.Topic != nil {
			p.Stored[now.Manifest.Position.Topic.Name] = now.Manifest.Position.Topic.Next
		}
	}
	return p, nil
}

func relist(dir dataset.Dir) (*dataset.Listing, error) {
	listing, err := dir.List()
	if err == nil && listing.Manifest == nil {
		err = fmt.Errorf("%s is no longer kept by a sink; run again", dir)
	}
	return listing, err
}

// fingerprint changes with any file that a sink's directories hold.
func (f *Files) fingerprint(source *files.Source) string {
	var names []string
	for _, kept := range source.Kept() {
		for _, file := range kept.Files {
			names = append(names, file.ID())
		}
		for _, changes := range kept.Manifest.Changes {
			names = append(names, changes.Name)
		}
	}
	if f.Hive != nil {
		for _, dir := range f.Config.Hive.Dirs {
			names = append(names, dir.Location)
		}
	}
	slices.Sort(names)
	return strings.Join(names, "\n")
}

// Read is part of target.Reader.
func (f *Files) Read(ctx context.Context, incremental bool, newLane func() func(*schemas.Batch) error) (partial bool, err error) {
	source, plan, err := f.list(ctx)
	if err != nil {
		return false, err
	}
	defer source.Close()
	f.reached = f.fingerprint(source)
	if incremental && f.reached == f.used {
		return true, nil
	}
	// The changes come first, since a merge removes them first.
	for _, kept := range source.Kept() {
		projection, lane := schemas.NewProjection(kept.Manifest.Table, f.table), newLane()
		err = cmp.Or(err, sinkfiles.ReadChanges(ctx, kept, func(b *schemas.Batch) error {
			b, err := projection.Apply(b)
			if err != nil {
				return err
			}
			return lane(b)
		}))
	}
	if err == nil {
		err = source.Run(ctx, offsets.Position{}, newOutput(plan, func() func(*schemas.Batch) error {
			return f.versioned(plan.Table, newLane())
		}))
	}
	if len(source.Kept()) > 0 && hasMoved(err) {
		err = errors.Join(target.ErrMoved, err)
	}
	return false, err
}

// versioned gives the rows of data files their places in the topic. Without
// history they all come before any change, so two of one key are a duplicate.
func (f *Files) versioned(read *schemas.Table, lane func(*schemas.Batch) error) func(*schemas.Batch) error {
	projection, values := schemas.NewProjection(read, f.table), make([]schemas.Value, len(f.table.Columns))
	offset, deleted := f.table.Index(sinkfiles.OffsetColumn), f.table.Index(sinkfiles.DeletedColumn)
	var out schemas.Batch
	return func(b *schemas.Batch) error {
		b, err := projection.Apply(b)
		if err != nil {
			return err
		}
		out = schemas.Batch{Table: f.table, Data: b.Data, Ends: b.Ends, Offsets: out.Offsets[:0], Deleted: out.Deleted[:0]}
		for i := range b.Len() {
			out.Offsets = append(out.Offsets, -1)
			if !f.history || offset < 0 || deleted < 0 {
				continue
			}
			if err := f.table.Decode(b.Row(i), values); err != nil {
				return err
			}
			out.Deleted = append(out.Deleted, !values[deleted].Null && values[deleted].Int != 0)
			if !values[offset].Null {
				out.Offsets[i] = values[offset].Int
			}
		}
		return lane(&out)
	}
}

// Close closes the file systems.
func (f *Files) Close() error {
	if f.first == nil {
		return nil
	}
	return f.first.Close()
}
