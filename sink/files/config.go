package files

import (
	"time"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/timezone"
)

// Config describes a directory of part-files, and how to write it.
type Config struct {
	// TargetDir is the directory, as a path or URL. With a Catalog it is not
	// used: the catalog knows where its table is.
	TargetDir string
	// Hadoop opens that, and every other location.
	Hadoop fs.Hadoop
	// Format is the format of the files. Nil means the catalog's choice, or text.
	Format format.Format
	// FormatUnnamed says that Format is text only because no flag named a kind.
	FormatUnnamed bool
	// CopiesFields says that the rows are another program's text, of which Format may be only part of the truth.
	CopiesFields bool
	// Zone is for the instants that the files keep without one.
	Zone      timezone.Choice
	needsZone bool // see Sink.RequireZone
	// Catalog is the table that the files belong to, or nil for a plain directory.
	Catalog Catalog

	// PartitionBy has columns, and terms such as "dt=day(created_at)".
	PartitionBy []string
	// Partition has the keys whose value is the same for every row. They come
	// before those of PartitionBy, and the job touches nothing outside them.
	Partition []KeyValue
	// FileSize is the size in bytes at which a new file is begun (256 MiB).
	FileSize int64
	// RetainReplaced is how long a catalog's replaced files stay, for the
	// queries that still read them (6h).
	RetainReplaced time.Duration
	// Memory is the budget that all the sinks of a process share. With nil, this sink has a whole one to itself.
	Memory *partfiles.Memory
	tuning tuning // set by New

	// For rows from a topic:

	KeepHistory bool // keep every version of a row, with _offset and _deleted
	Adopt       bool // take over files that Ladle did not write
	Replay      bool // rebuild from the beginning, and switch at the end
	// Incomplete names the flag, if any, with which a replay may leave out records.
	Incomplete string

	// For other rows:

	Append          bool     // add to the files that exist
	DeleteTargetDir bool     // replace the directory
	Overwrite       bool     // replace the catalog's table, or only Partition if that is set
	MergeKey        []string // replace the existing rows that have the same values in these columns
	Onto            string   // with MergeKey: read the existing rows here, and not in TargetDir
	// Receipt, as JOB.TOKEN, is published with the rows, for Sink.Landed to find.
	Receipt string
}

// KeyValue is one partition key with its value.
type KeyValue struct{ Key, Value string }

const (
	defaultFileSize       = 256 << 20
	defaultRetainReplaced = 6 * time.Hour
)

// tuning has the thresholds that no flag sets. Tests lower them.
type tuning struct {
	mergeKeys  int64         // changed keys that a merge holds at once
	mergeSpool int           // bytes in memory of the keys past those
	cheapMerge time.Duration // the length below which a merge follows every commit
	firstAudit time.Duration // how soon a sink looks at its catalog again after it began
	foldAt     int           // how many files of unmerged changes collect before they are made one
	// spareBytes is added to each allowance for replaced files, and half as much may be
	// replaced without any pause, so that a small table is merged at every commit.
	spareBytes int64
}

func defaultTuning() tuning {
	return tuning{
		mergeKeys: 400_000, mergeSpool: 24 << 20, cheapMerge: 500 * time.Millisecond,
		firstAudit: 5 * time.Second, foldAt: 64, spareBytes: 512 << 20,
	}
}
