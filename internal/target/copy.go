package target

import (
	"context"
	"errors"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/schemas"
)

// ErrAmbiguous is what Kind.Check gives for Verify if the flags name two copies.
var ErrAmbiguous = errors.New("the flags name more than one copy")

// CopyRequest asks where ladle verify finds a table's rows.
type CopyRequest struct {
	// Name gives what a target is named after, as Table.Name does. It may ask the source database.
	Name    func() (string, error)
	Workers int
	// Source is the original's database, and SourceFlags are what named it.
	Source      db.Database
	SourceFlags flags.Database
	// Typed is the kinds' flags as verify was given them, also where the Kind is that of a pipeline file's sink.
	Typed *flags.Groups
}

// Copy says how to read a target. One of the first three fields is set: verify has
// readers for database tables and for part-files, and any other kind brings its own.
type Copy struct {
	Table  *TableCopy
	Files  *FilesCopy
	Reader Reader
	// Columns, if set, are the only ones that the sink writes.
	Columns []string
}

// TableCopy is a table in a database.
type TableCopy struct {
	// Database is closed by the caller, unless it is the request's Source.
	Database db.Database
	// Name is empty for the one that a sink would choose.
	Name string
}

// FilesCopy is part-files in a directory or a Hive table.
type FilesCopy struct {
	Dir    string
	Hadoop fs.Hadoop
	Text   text.Options
	// Hive, if set, asks the metastore where the table's files are now.
	Hive func(context.Context) (*schemas.Table, []metastore.Directory, error)
}

// Reader reads a copy again and again, while its sink may be changing it.
type Reader interface {
	// Open finds the copy's columns. Where those are not stored, they are one of the candidates.
	Open(ctx context.Context, candidates []*schemas.Table) (Shape, error)
	// Progress says how far the copy has come. It is cheap, and begins each round of reading.
	Progress(context.Context) (Progress, error)
	// Read passes on the copy's rows as of one commit. Each goroutine calls newLane for a function of its own.
	// If incremental is set, it may give only what came since the last round's reading, and says so with partial.
	Read(ctx context.Context, incremental bool, newLane func() func(*schemas.Batch) error) (partial bool, err error)
	Close() error
}

// ErrMoved means that what a reading passed on is of no use, and that another may do better.
var ErrMoved = errors.New("it changed while it was being read")

// Shape is what a copy holds.
type Shape struct {
	compare.Input
	Name   string        // for the report
	Others []string      // columns that Input's table leaves out
	Zone   *schemas.Zone // that the copy records, if any
}

// Progress is what a copy shows of the changes on their way to it.
type Progress struct {
	// Fixed means that no sink keeps it in step, so no change is on its way.
	Fixed bool
	// Stored has, for each of its topics, the next offset of each partition.
	Stored map[string][]int64
	// Uncommitted means that its sink has taken rows that it does not show yet.
	Uncommitted bool
}
