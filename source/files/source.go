// Package files reads the rows of a directory, a file or a Hive table's
// directories, for export and merge.
//
// Invariant: a batch's Partition is the number of its part, counting through the
// files in the order of their names, and its Offsets rise within the part. So a
// sink can tell which row of a key is last, whichever lane brought it. See
// TestBatchesSayTheirOrder.
//
// Invariant: a directory that a sink keeps gives one current row for each key, or
// an error. See TestKeptDirectory.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	defaultLanes = 4
	// mostLanes bounds memory, since each lane has buffers of its own. No database loads faster than that many can read.
	mostLanes = 8
)

// Config describes the files. The zero value of each option is its default.
type Config struct {
	// Dir is a directory, a file, or a pattern such as /dw/orders/dt=2024-*.
	Dir string
	// Hive is read instead of Dir.
	Hive *HiveTable
	// Hadoop opens the locations of both.
	Hadoop fs.Hadoop
	// Format has the --input-* flags. Each file's kind and compression are detected.
	Format choose.Spec
	// Zone is for the files that do not record theirs.
	Zone timezone.Choice
	// Table is the target's columns: those of --columns, or else all. Text holds
	// them in that order, less any that a KEY=VALUE directory names. Files that
	// describe themselves are matched by name, and need no Table.
	Table *schemas.Table
	// Target, if set, is Table before --map-column-java changed its types.
	Target *schemas.Table
	// ColumnsNamed says that --columns was given. The files' other columns are then
	// left out, and not an error.
	ColumnsNamed bool
	// AsTheyAre reads the files whatever columns they have or lack, and also where
	// a sink keeps history or unmerged changes, which the caller finds through Kept.
	AsTheyAre bool
	// Lanes is how many parts are read at once. With 1, rows come in the files' order.
	Lanes int
	// Sample makes Open read the first rows too, so that a dry run finds wrong flags.
	Sample bool
	// Reject takes a row that cannot be read, from any lane. Nil stops at the first.
	Reject func(*schemas.BadRow) error
}

// HiveTable is what metastore.Directories gives.
type HiveTable struct {
	Table *schemas.Table
	Dirs  []metastore.Directory // the table's location, or those of the partitions to read
}

// Source is a stream.Source.
type Source struct {
	config  Config
	systems []fs.FS
	files   []*file
	kept    []*keptFiles
	plan    stream.Plan
	others  []string
	headers headers

	unrecordedZone func() (*schemas.Zone, error)
}

var _ stream.Source = (*Source)(nil)

// New checks the configuration.
func New(config Config) (*Source, error) {
	switch {
	case (config.Dir == "") == (config.Hive == nil):
		return nil, fault.Usagef("give either --export-dir or --hcatalog-table")
	case config.Lanes < 0:
		return nil, fault.Usagef("--num-mappers must be at least 1")
	}
	if _, err := config.Format.Format(); err != nil {
		return nil, err
	}
	config.Reject = unlessZoneless(config.Reject)
	return &Source{config: config, unrecordedZone: sync.OnceValues(config.Zone.ForReading)}, nil
}

// Open lists the files and looks at the start of each.
func (s *Source) Open(ctx context.Context) (stream.Plan, error) {
	find, name := s.findInDir, s.config.Dir
	if s.config.Hive != nil {
		find, name = s.findInHive, s.config.Hive.Table.Name
	}
	if err := find(ctx); err != nil {
		return stream.Plan{}, err
	}
	if err := s.applyLabels(); err != nil {
		return stream.Plan{}, err
	}
	if err := s.inspect(ctx); err != nil {
		return stream.Plan{}, err
	}
	table, err := s.shape(name)
	if err != nil {
		return stream.Plan{}, err
	}
	var parts int
	var size int64
	kinds := map[string]bool{}
	for _, f := range s.files {
		parts, size = parts+f.parts, size+f.size
		kinds[string(f.spec.Kind)] = true
	}
	s.plan = stream.Plan{Table: table, Lanes: max(min(cmp.Or(s.config.Lanes, defaultLanes), parts, mostLanes), 1)}
	if len(s.files) == 0 {
		if !s.config.AsTheyAre {
			slog.Warn("there are no rows to read: every file is empty, or hidden by a leading _ or dot", "from", name)
		}
		s.plan.Summary = "read nothing from " + name
		return s.plan, nil
	}
	s.plan.Summary = fmt.Sprintf("read %s: %d bytes in %d file(s) of %s, as columns %s", name, size, len(s.files),
		strings.Join(slices.Sorted(maps.Keys(kinds)), " and "), strings.Join(table.Names(), ", "))
	if s.config.Sample {
		err = s.files[0].sample(ctx)
	}
	return s.plan, err
}

// Format is the format of the first file, or Config.Format if there is none. It follows Open.
func (s *Source) Format() choose.Spec {
	if len(s.files) == 0 {
		return s.config.Format
	}
	return s.files[0].spec
}

// Zone is the zone that the first file records, or nil. It follows Open.
func (s *Source) Zone() *schemas.Zone {
	if len(s.files) == 0 {
		return nil
	}
	return s.files[0].label.Zone
}

// Others names the files' columns that Config.Table lacks. It follows Open.
func (s *Source) Others() []string { return s.others }

// Position is always the beginning: files are read whole or not at all.
func (s *Source) Position(context.Context) (offsets.Position, error) { return offsets.Position{}, nil }

// Close closes the file systems.
func (s *Source) Close() (err error) {
	for _, system := range s.systems {
		err = errors.Join(err, system.Close())
	}
	s.systems = nil
	return err
}

// file is one data file, with all that is needed to read it.
type file struct {
	system    fs.FS
	path      string
	name      string // for messages; its ending tells the compression
	size      int64
	partition []dataset.Value
	spec      choose.Spec
	label     dataset.Label
	zone      func() *schemas.Zone // for format.File
	// declared is the columns that a manifest or the metastore gives it, or nil.
	declared *schemas.Table
	// ownNames maps the declared names that a catalog changed to the source's.
	ownNames map[string]string

	// Set by inspect.
	format     format.Format
	table      *schemas.Table // of the rows that its reader gives
	parts      int
	unreadable []metastore.UnreadableColumn // by its reader, or by its type in Hive
	keys       []string                     // the table's columns that its directory gives
	headers    *headers

	layout *layout // set by shape
}

// open gives a reader that lasts until the file is closed.
func (f *file) open() (format.Reader, fs.File, error) {
	opened, err := f.system.Open(f.path)
	if err != nil {
		return nil, nil, err
	}
	var reader format.Reader
	if opened.Size() != f.size {
		err = f.errChanged()
	} else {
		reader, err = f.format.NewReader(format.File{
			Zone:     f.zone,
			ReaderAt: opened, Name: f.name, Size: f.size, Keys: f.keys,
			Omit:        func(string, error) {}, // shape has judged them
			CheckHeader: func(h format.Header) error { return f.headers.check(f.name, h) },
		}, f.table)
	}
	if err == nil && (reader.Parts() != f.parts || !reader.Table().Equal(f.table)) {
		err = f.errChanged()
	}
	if err != nil {
		return nil, nil, errors.Join(err, opened.Close())
	}
	return reader, opened, nil
}

// sample reads the file's first batch.
func (f *file) sample(ctx context.Context) error {
	if f.parts == 0 {
		return nil
	}
	reader, opened, err := f.open()
	if err != nil {
		return err
	}
	defer opened.Close()
	enough := errors.New("enough")
	if err := reader.Read(ctx, 0, func(*schemas.Batch) error { return enough }, nil); !errors.Is(err, enough) {
		return err
	}
	return nil
}

// ErrChanged is wrapped when a file was replaced or removed after Open.
var ErrChanged = errors.New("changed while it was being read; run again when nothing writes there")

func (f *file) errChanged() error { return fmt.Errorf("%s %w", f.name, ErrChanged) }
