package dataset

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// File is a data file.
type File struct {
	Path      string
	Name      string // a committed file that is still staged has another name than its Path shows
	Size      int64
	Partition string // see ParsePartition
}

// ID tells a file from any other that the dataset holds or held.
func (f File) ID() string { return fmt.Sprintf("%s:%d", path.Join(f.Partition, f.Name), f.Size) }

// Listing is the data in a directory at one moment. The caller closes its FS.
type Listing struct {
	Dir
	// Manifest has the stored schema and counts the unmerged changes. It is nil,
	// as is Format, for a directory that no sink owns.
	Manifest *Manifest
	Format   format.Format
	Files    []File
	// Uncommitted means that the owner has begun files that no commit names yet.
	Uncommitted bool

	owner   string
	waiting map[string]fs.Info // what the owner's directory holds
}

// ChangesPath is where a file of Manifest.Changes is.
func (l *Listing) ChangesPath(c Changes) string { return path.Join(l.owner, c.Name) }

// List finds a dataset's current data files. It changes nothing, and shows a
// commit that was cut short as recovery will leave it.
func List(ctx context.Context, hadoop fs.Hadoop, location string) (*Listing, error) {
	fsys, name, err := hadoop.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	listing, err := Dir{fsys, name}.List()
	if err != nil {
		_ = fsys.Close()
	}
	return listing, err
}

// List is the function List, for a file system that is open.
func (d Dir) List() (listing *Listing, err error) {
	err = untilSettled(func() (err error) {
		listing, err = d.listOnce()
		return err
	})
	return listing, err
}

// untilSettled repeats a listing that a commit has overtaken.
func untilSettled(list func() error) error {
	const attempts, pause = 40, 50 * time.Millisecond
	for attempt := 1; ; attempt++ {
		if err := list(); attempt == attempts || !errors.Is(err, errGuarded) {
			return err
		}
		time.Sleep(pause)
	}
}

func (d Dir) listOnce() (*Listing, error) {
	d, err := d.Swapping()
	if err != nil {
		return nil, err
	}
	if _, err := d.FS.Stat(d.Path); err != nil {
		return nil, err
	}
	m, owner, err := d.peek()
	if err != nil {
		return nil, err
	}
	listing := &Listing{Dir: d, Manifest: m, owner: owner}
	if m == nil {
		listing.Files, err = d.importedFiles()
		return listing, err
	}
	if listing.Format, err = m.Format.Build(); err != nil {
		return nil, fmt.Errorf("%s: %w", d, err)
	}
	if m.Catalog != "" {
		err = listing.walkCatalog()
	} else {
		err = listing.walkPlain()
	}
	if err != nil {
		return nil, err
	}
	return listing, listing.showMoves()
}

func (l *Listing) walkCatalog() (err error) {
	if l.Files, err = l.FilesIn(l.Manifest.Dirs); err != nil {
		return err
	}
	l.waiting, err = l.staged()
	return err
}

// walkPlain lists the files of a sink's plain directory. It fails if files were moved in meanwhile.
func (l *Listing) walkPlain() error {
	before, err := l.staged()
	if err != nil {
		return err
	}
	files, err := l.walk("", "", true)
	if err != nil {
		return err
	}
	if l.waiting, err = l.staged(); err != nil {
		return err
	}
	guards := l.guardPaths(l.Manifest.Moves)
	l.Files = slices.DeleteFunc(files, func(f File) bool { return guards[f.Path] })
	movedIn := func(move Move) bool {
		return slices.ContainsFunc(move.Add, func(file Staged) bool { return before[file.From].Name != l.waiting[file.From].Name })
	}
	if slices.ContainsFunc(l.Files, isGuardFile) || slices.ContainsFunc(l.Manifest.Moves, movedIn) {
		return fmt.Errorf("%s %w", l.Dir, errGuarded)
	}
	return nil
}

// staged gives the entries of the owner's directory by name.
func (l *Listing) staged() (map[string]fs.Info, error) {
	entries, err := l.list(l.owner)
	byName := map[string]fs.Info{}
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	return byName, err
}

// Files lists the data files. Without a manifest they are all that Hadoop
// would not hide, but for those of an append that has not finished.
func (d Dir) Files(m *Manifest) (files []File, err error) {
	switch {
	case m == nil:
		err = untilSettled(func() (err error) {
			files, err = d.importedFiles()
			return err
		})
		return files, err
	case m.Catalog != "":
		return d.FilesIn(m.Dirs)
	}
	files, err = d.walk("", "", true)
	return slices.DeleteFunc(files, isGuardFile), err
}

// importedFiles fails if an Appender began or ended a commit meanwhile.
func (d Dir) importedFiles() ([]File, error) {
	before, err := d.unfinishedPaths()
	if err != nil {
		return nil, err
	}
	files, err := d.walk("", "", true)
	if err != nil {
		return nil, err
	}
	unfinished, err := d.unfinishedPaths()
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f File) bool { return unfinished[f.Path] })
	if i := slices.IndexFunc(files, isGuardFile); i >= 0 { // its job may write only a directory below this one
		return nil, fmt.Errorf("%s %w", d.FS.URL(path.Dir(files[i].Path)), errGuarded)
	}
	if !maps.Equal(before, unfinished) {
		return nil, fmt.Errorf("%s %w", d, errGuarded)
	}
	return files, nil
}

// FilesIn lists the data files of some partitions, given their directories.
func (d Dir) FilesIn(dirs map[string]string) ([]File, error) {
	var all []File
	for _, partition := range slices.Sorted(maps.Keys(dirs)) {
		files, err := d.walk(dirs[partition], partition, false)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(files, isGuardFile)...)
	}
	return all, nil
}

func (d Dir) walk(dir, partition string, descend bool) ([]File, error) {
	entries, err := d.list(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		name := path.Join(d.Abs(dir), entry.Name)
		switch {
		case isHidden(entry), entry.IsDir && isGuard(entry.Name) && !strings.Contains(entry.Name, "="):
		case !entry.IsDir:
			files = append(files, File{name, entry.Name, entry.Size, partition})
		case descend:
			below, err := d.walk(name, path.Join(partition, entry.Name), true)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		default:
			return nil, fmt.Errorf("%s is a directory among a table's files; move its files up, or move it away", d.FS.URL(name))
		}
	}
	return files, nil
}

// showMoves changes the list to what it will be when the manifest's moves are made.
func (l *Listing) showMoves() error {
	replaced := map[string]bool{}
	for _, entry := range l.waiting {
		isChanges := func(c Changes) bool { return c.Name == entry.Name }
		l.Uncommitted = l.Uncommitted || !strings.HasPrefix(entry.Name, manifestPrefix) && !slices.ContainsFunc(l.Manifest.Changes, isChanges)
	}
	partitions := map[string]string{}
	for partition, dir := range l.Manifest.Dirs {
		partitions[dir] = partition
	}
	for _, move := range l.Manifest.Moves {
		partition, isData := partitions[move.Dir]
		if l.Manifest.Catalog == "" {
			partition, isData = move.Dir, true
		}
		overwritten := move.overwritten()
		for i, file := range move.Add {
			if staged := l.waiting[file.From]; staged.IsDir {
				return fmt.Errorf("a replay of %s is switching, or was stopped while it did; run the sink, and try again", l.Dir)
			} else if staged.Name != "" && isData {
				l.Files = append(l.Files, File{path.Join(l.owner, file.From), file.Name, staged.Size, partition})
				if i < len(overwritten) {
					replaced[path.Join(l.Abs(move.Dir), overwritten[i])] = true
				}
			}
		}
		for _, name := range move.Remove[len(overwritten):] {
			replaced[path.Join(l.Abs(move.Dir), name)] = true
		}
	}
	l.Files = slices.DeleteFunc(l.Files, func(f File) bool { return replaced[f.Path] })
	return nil
}
