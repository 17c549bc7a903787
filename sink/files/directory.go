package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// plainDirectory publishes to readers that list the directory and its partitions.
type plainDirectory struct {
	*target
	hidden bool // no reader knows the directory yet
}

func (d *plainDirectory) locate(ctx context.Context, open openFunc) error {
	fsys, root, err := open(ctx, d.TargetDir)
	if err != nil {
		return err
	}
	// Otherwise a swap would replace a link, and leave the data that it points to.
	d.setDir(fsys, realPath(dataset.Dir{FS: fsys, Path: root}), d.Partition)
	return nil
}

func (d *plainDirectory) String() string { return d.dir.String() }

func (d *plainDirectory) existingFiles(context.Context) ([]dataset.File, error) {
	return d.filesInDir()
}

func (d *plainDirectory) newStagingDir() (*dataset.StagingDir, error) { return d.dir.BuildBeside() }

func (d *plainDirectory) newAppender() (*dataset.Appender, error) { return d.dir.NewAppender() }

func (d *plainDirectory) resolve(_ context.Context, l *layout) error { return l.partition() }

func (d *plainDirectory) existingRows(ctx context.Context, _ *layout) (existingRows, error) {
	if d.DeleteTargetDir || d.Onto != "" {
		return existingRows{}, nil
	}
	return d.rowsInFiles(ctx, nil)
}

// placeLabel keeps Sqoop's names for the files, unless a copy of one alone would be misread.
func (d *plainDirectory) placeLabel(l *layout, was existingRows, stored *dataset.Manifest) error {
	if l.spec.Text.Hive {
		l.suffix = l.label.Suffix()
	}
	joinsImport := stored == nil && was.stays
	if joinsImport && was.Text == nil { // the flags may not be those of the files that stay
		l.label.Text = nil
	}
	if l.suffix == "" && l.zoneMatters && !l.Zone.IsUTC() { // a file without a record passes for UTC
		l.suffix = l.label.Suffix()
	}
	if !joinsImport {
		return nil
	}
	return d.checkLabel(was.Label, l.label)
}

func (d *plainDirectory) checkLabel(was, now dataset.Label) error {
	if _, err := was.Join(now); err != nil {
		return fmt.Errorf("%s holds files that were written with other format flags or in another zone (%s, and now %s), so no reader "+
			"could take both; give the same flags as before, or choose another directory", d, was, now)
	}
	return nil
}

var sharedDirs = regexp.MustCompile(`^/(root|tmp|(user|home|Users)(/[^/]+)?)?$`)

// checkReplaceable refuses the directories that a slip in a script most often names.
func (d *plainDirectory) checkReplaceable() error {
	precious := []string{d.dir.FS.Home()}
	if d.dir.FS == fs.Local() {
		here, _ := os.Getwd()
		precious = append(precious, filepath.ToSlash(here))
	}
	holds := func(dir string) bool { return strings.HasPrefix(dir+"/", d.dir.Path+"/") }
	if sharedDirs.MatchString(d.dir.Path) || slices.ContainsFunc(precious, holds) {
		return fault.Usagef("%s is or holds a root, home or working directory, which Ladle never replaces; "+
			"give a directory of its own with --target-dir", d)
	}
	return nil
}

// checkNoCatalog refuses the directory of a catalog's table, whose readers would not see the files.
func (d *plainDirectory) checkNoCatalog(stored *dataset.Manifest) error {
	if stored == nil || stored.Catalog == "" {
		return nil
	}
	return fmt.Errorf("%s holds the files of Hive table %s; give --hive-table %[2]s in place of --target-dir", d, stored.Catalog)
}

func (d *plainDirectory) checkReplay(stored *dataset.Manifest) error {
	if err := d.checkReplaceable(); err != nil {
		return err
	}
	return d.checkNoCatalog(stored)
}

func (d *plainDirectory) publishReplay(ctx context.Context, r *replay) error {
	// A sink may have begun below, or given the directory a catalog, while the replay ran.
	if err := r.checkTarget(ctx); err != nil {
		return err
	}
	return r.staging.Swap()
}

func (d *plainDirectory) checkCompaction() error {
	switched, err := d.dir.Has(dataset.DataDir)
	if switched {
		return fmt.Errorf("%s holds the files of a Hive table; give --hive-table in place of --target-dir", d)
	}
	return err
}

func (d *plainDirectory) prepareCompaction(context.Context) error { return nil }

func (d *plainDirectory) publishCompaction(ctx context.Context, j *joiner, read []dataset.File) error {
	err := j.appender.Commit(ctx, func() ([]dataset.Move, error) { return d.planCompaction(j, read) })
	return errors.Join(err, j.appender.Close())
}

// planCompaction lets appends go on meanwhile, but gives up if a file that was read has gone.
func (d *plainDirectory) planCompaction(j *joiner, read []dataset.File) (moves []dataset.Move, err error) {
	now, err := d.filesInDir()
	if err != nil {
		return nil, err
	}
	present := map[dataset.File]bool{}
	for _, file := range now {
		present[file] = true
	}
	if slices.ContainsFunc(read, func(file dataset.File) bool { return !present[file] }) {
		return nil, j.errChanged()
	}
	for partition, move := range j.moves {
		if err := j.number(move, partition); err != nil {
			return nil, err
		}
		moves = append(moves, *move)
	}
	return moves, j.checkUnowned(j.dir)
}

func (d *plainDirectory) newCommitter(*follower) committer { return directoryCommitter{d} }

// directoryCommitter has little to do, since a manifest's moves are all that readers of a directory need.
type directoryCommitter struct{ directory *plainDirectory }

func (c directoryCommitter) checkManifest(stored *dataset.Manifest) error {
	return c.directory.checkNoCatalog(stored)
}

func (c directoryCommitter) needsGuards() bool { return !c.directory.hidden }

func (directoryCommitter) dirOf(partition string) string { return partition }
func (directoryCommitter) compactionThreshold(int64) int { return compactAt }

func (directoryCommitter) refresh(context.Context) error                             { return nil }
func (directoryCommitter) prepare(context.Context, *dataset.Manifest) error          { return nil }
func (directoryCommitter) redirect(*dataset.Manifest, map[string]dataset.Move) error { return nil }
func (directoryCommitter) announce(context.Context, map[string]string) error         { return nil }
func (directoryCommitter) audit(context.Context) error                               { return nil }
func (directoryCommitter) cleanUp(context.Context) error                             { return nil }
