package files

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/dataset"
)

// publisher makes staged files visible to readers. There are two ways. A plainDirectory
// moves files within the directories that readers list. A catalogTable leaves the files that
// running queries need where they are, and points the catalog at new directories.
type publisher interface {
	// locate sets the target's directory.
	locate(ctx context.Context, open openFunc) error
	// String names the target for a message.
	String() string
	// existingFiles lists what readers see now, where no manifest says so.
	existingFiles(ctx context.Context) ([]dataset.File, error)
	// newStagingDir starts the directory that will replace the target's data.
	newStagingDir() (*dataset.StagingDir, error)
	// newAppender starts an append, which takes turns with the target's other appends.
	newAppender() (*dataset.Appender, error)

	layoutPublisher
	importPublisher
	rebuildPublisher

	// newCommitter gives the publisher's part in a follower's commits.
	newCommitter(f *follower) committer
}

// layoutPublisher is a publisher's say in how files are written.
type layoutPublisher interface {
	// resolve fixes the layout's partition keys and the columns of its files.
	resolve(ctx context.Context, l *layout) error
	// existingRows says whether new rows will join others, and how those were written, where no manifest does.
	existingRows(ctx context.Context, l *layout) (existingRows, error)
	// placeLabel decides where the layout's label is recorded, and refuses one that the existing rows contradict.
	placeLabel(l *layout, was existingRows, stored *dataset.Manifest) error
}

// importPublisher publishes an import's files, all or none.
type importPublisher interface {
	// chooseImportMode sets whether the import replaces or appends, or refuses the target.
	chooseImportMode(ctx context.Context, im *importer, dirExists bool) error
	// publishAppend adds staged files to those that exist.
	publishAppend(ctx context.Context, im *importer, staged map[string][]stagedFile) error
	// publishReplacement puts staged files in the place of all others. Merged are the files that a merge read.
	publishReplacement(ctx context.Context, im *importer, staged map[string][]stagedFile, merged []dataset.File) error
}

// rebuildPublisher publishes what replay and compact have written anew.
type rebuildPublisher interface {
	// checkReplay refuses a target that a replay may not replace. Stored is its manifest, or nil.
	checkReplay(stored *dataset.Manifest) error
	// publishReplay switches to what the replay has built.
	publishReplay(ctx context.Context, r *replay) error
	// checkCompaction refuses a target of imports that cannot be compacted this way.
	checkCompaction() error
	// prepareCompaction clears up after earlier jobs.
	prepareCompaction(ctx context.Context) error
	// publishCompaction puts the joined files in the place of their sources, and closes the joiner's appender.
	publishCompaction(ctx context.Context, j *joiner, read []dataset.File) error
}

// committer is a publisher's part in the commits of one follower.
type committer interface {
	// checkManifest refuses a manifest that this way of publishing cannot go on from.
	checkManifest(stored *dataset.Manifest) error
	// refresh looks again at what an earlier owner may have changed, now that it is fenced.
	refresh(ctx context.Context) error
	// prepare completes the follower's first manifest.
	prepare(ctx context.Context, next *dataset.Manifest) error

	// dirOf is the directory of a partition's files.
	dirOf(partition string) string
	// redirect points each partition's move at the directory that it must change.
	redirect(next *dataset.Manifest, moves map[string]dataset.Move) error
	// needsGuards reports whether readers list the directories in which files are moved.
	needsGuards() bool
	// announce follows each committed manifest. Earlier has the directories of the one before.
	announce(ctx context.Context, earlier map[string]string) error

	// audit follows each commit of rows, and undoes what a fenced process did late.
	audit(ctx context.Context) error
	// compactionThreshold is how many small files a partition collects beside that many bytes of larger ones.
	compactionThreshold(otherBytes int64) int
	// cleanUp follows merging and compaction, and bounds what they leave behind.
	cleanUp(ctx context.Context) error
}

func newPublisher(t *target) publisher {
	if t.Catalog == nil {
		return &plainDirectory{target: t}
	}
	return &catalogTable{target: t}
}
