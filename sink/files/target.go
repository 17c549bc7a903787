package files

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/partfiles"
)

// target is where a job writes. With fixed partition keys, that is their
// directory, and partitions are named from there down.
type target struct {
	Config
	dir         dataset.Dir
	prefix      string // the fixed keys, as in "region=eu"
	origin      string // the scheme and host of the catalog's locations
	tableExists bool
	counts      *partfiles.Counts
}

var originPattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:(//[^/]*)?`)

func (s *Sink) locate(ctx context.Context) (err error) {
	if s.target != nil {
		return nil
	}
	t := &target{Config: s.config, counts: &s.counts}
	for _, fixed := range t.Partition {
		if fixed.Key == "" || fixed.Value == "" {
			return fault.Usagef("a fixed partition needs both a key and a value, and has %q=%q", fixed.Key, fixed.Value)
		}
		if t.Catalog != nil {
			fixed.Key = strings.ToLower(fixed.Key)
		}
		name := dataset.AppendEscaped(append(dataset.AppendEscaped(nil, fixed.Key), '='), fixed.Value)
		t.prefix = path.Join(t.prefix, string(name))
	}
	location := t.TargetDir
	if t.Catalog != nil {
		if location, t.tableExists, err = t.Catalog.Locate(ctx); err != nil {
			return err
		}
		location, t.origin = dataset.HomeOf(location), originPattern.FindString(location)
	}
	fsys, root, err := s.openFS(ctx, location)
	if err != nil {
		return err
	}
	if fsys == fs.Local() && t.Catalog == nil {
		// Otherwise a swap would replace the link, and leave the data that it points to.
		if resolved, err := filepath.EvalSymlinks(root); err == nil {
			root = filepath.ToSlash(resolved)
		}
	}
	t.dir = dataset.Dir{FS: fsys, Path: path.Join(root, t.prefix)}
	s.target = t
	return nil
}

// String names the target for a message.
func (t *target) String() string {
	if t.Catalog != nil {
		return fmt.Sprintf("Hive table %s (%s)", t.Catalog.Name(), t.dir)
	}
	return t.dir.String()
}

// checkPlace refuses a path that is no directory, or that lies inside a sink's.
func (t *target) checkPlace() (exists bool, err error) {
	if above := t.dir.OwnerAbove(); above != "" {
		return false, fmt.Errorf("%s is inside %s, which a ladle sink keeps; choose another directory", t, t.dir.FS.URL(above))
	}
	current, err := t.dir.Swapping()
	if err != nil {
		return false, err
	}
	if exists, err = current.Has(""); !exists {
		return false, err
	}
	info, err := current.FS.Stat(current.Path)
	if err == nil && !info.IsDir {
		err = fmt.Errorf("%s is a file; give a directory with --target-dir", t)
	}
	return true, err
}

// checkUnowned refuses a directory in or below which a sink keeps a table.
func (t *target) checkUnowned(dir dataset.Dir) error {
	owned, err := dir.OwnerWithin()
	if owned != "" {
		return fmt.Errorf("%s is kept by a ladle sink; choose another directory, or rebuild that one with ladle replay",
			dir.FS.URL(owned))
	}
	return err
}

var sharedDirs = regexp.MustCompile(`^/(root|tmp|(user|home|Users)(/[^/]+)?)?$`)

// checkReplaceable refuses the directories that a slip in a script most often names.
func (t *target) checkReplaceable() error {
	precious := []string{t.dir.FS.Home()}
	if t.dir.FS == fs.Local() {
		here, _ := os.Getwd()
		precious = append(precious, filepath.ToSlash(here))
	}
	holds := func(dir string) bool { return strings.HasPrefix(dir+"/", t.dir.Path+"/") }
	if sharedDirs.MatchString(t.dir.Path) || slices.ContainsFunc(precious, holds) {
		return fault.Usagef("%s is or holds a root, home or working directory, which Ladle never replaces; "+
			"give a directory of its own with --target-dir", t)
	}
	return nil
}

// dirs maps each of the catalog's partitions within the target to its directory, as dataset.Dir.Rel
// gives it. It sees through an import's switch that came late, and has not been undone yet.
func (t *target) dirs(ctx context.Context) (map[string]string, error) {
	paths, err := t.shownPaths(ctx)
	if err != nil {
		return nil, err
	}
	open, err := t.tableDir().Switches()
	if err != nil {
		return nil, err
	}
	if len(open) > 0 {
		owned, err := t.dir.Owned()
		if err != nil {
			return nil, err
		}
		if !owned { // a sink goes by its manifest
			paths = t.withoutLateCalls(paths, open, "")
		}
	}
	dirs := map[string]string{}
	for name, dir := range paths {
		dirs[t.partitionOf(name)] = t.dir.Rel(dir)
	}
	return dirs, nil
}

// partitionOf takes the fixed keys off a partition's whole name.
func (t *target) partitionOf(name string) string {
	return strings.TrimPrefix(name[len(t.prefix):], "/")
}

// shownPaths maps the whole names of the catalog's partitions within the target to their paths.
func (t *target) shownPaths(ctx context.Context) (map[string]string, error) {
	locations, err := t.Catalog.Locations(ctx)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for name, location := range locations {
		if !t.covers(name) {
			continue
		}
		origin := originPattern.FindString(location)
		if !slices.Contains([]string{t.origin, t.dir.FS.URL(""), strings.TrimSuffix(t.dir.FS.URL(""), "//")}, origin) {
			return nil, fmt.Errorf("partition %s of %s is at %s, on another file system; move it with ALTER TABLE", name, t, location)
		}
		paths[name] = path.Clean(location[len(origin):])
	}
	return paths, nil
}

// point switches or adds some of the catalog's partitions and drops others, in one step.
func (t *target) point(ctx context.Context, dirs map[string]string, switched, dropped []string) error {
	locations := map[string]string{}
	for _, partition := range dropped {
		locations[path.Join(t.prefix, partition)] = ""
	}
	for _, partition := range switched {
		if dir, ok := dirs[partition]; ok {
			locations[path.Join(t.prefix, partition)] = t.url(dir)
		}
	}
	if len(locations) == 0 {
		return nil
	}
	return t.Catalog.SetLocations(ctx, locations)
}

func (t *target) url(dir string) string { return t.dir.FS.URL(t.dir.Abs(dir)) }

// dirForNew chooses a new partition's directory. The usual one may hold files
// that were dropped or replaced, which must not come back.
func (t *target) dirForNew(partition string) (string, error) {
	files, err := t.dir.FilesIn(map[string]string{partition: partition})
	if len(files) > 0 {
		return path.Join(dataset.NewVersion(), partition), err
	}
	return partition, err
}

// replacement is the switch of all of a catalog's partitions to one new version.
type replacement struct {
	dirs              map[string]string
	switched, dropped []string
}

// planReplacement retires the present directories, with any that a sink has
// committed and not yet told the catalog of, and says what takes their place.
func (t *target) planReplacement(ctx context.Context, version string, partitions []string, committed map[string]string) (replacement, error) {
	old, err := t.dirs(ctx)
	if err != nil {
		return replacement{}, err
	}
	retired := slices.AppendSeq(slices.Collect(maps.Values(old)), maps.Values(committed))
	maps.Copy(old, committed)
	r := replacement{dirs: map[string]string{}, switched: partitions}
	for _, partition := range partitions {
		r.dirs[partition] = path.Join(version, partition)
	}
	for partition := range old {
		if _, kept := r.dirs[partition]; !kept {
			r.dropped = append(r.dropped, partition)
		}
	}
	return r, t.dir.Retire(slices.Compact(slices.Sorted(slices.Values(retired))), t.RetainReplaced)
}

// sweep removes the replaced files whose time has come, sparing the catalog's directories and those given.
func (t *target) sweep(ctx context.Context, spared ...string) {
	err := t.dir.Sweep(func() (map[string]bool, error) {
		dirs, err := t.dirs(ctx)
		used := map[string]bool{}
		for _, dir := range slices.AppendSeq(spared, maps.Values(dirs)) {
			used[dir] = true
		}
		return used, err
	})
	if err != nil {
		slog.Warn("replaced files could not be removed, and stay for now", "target", t.String(), "error", err)
	}
}

// existingFiles lists what the target shows now, where no manifest says so.
func (t *target) existingFiles(ctx context.Context) ([]dataset.File, error) {
	if t.Catalog == nil || !t.tableExists {
		current, err := t.dir.Swapping()
		if err != nil {
			return nil, err
		}
		return current.Files(nil)
	}
	dirs, err := t.dirs(ctx)
	if err != nil {
		return nil, err
	}
	return t.dir.FilesIn(dirs)
}

// buildAside starts the directory that will replace the target's data.
func (t *target) buildAside() (*dataset.Aside, error) {
	if t.Catalog != nil {
		return t.dir.BuildWithin()
	}
	return t.dir.BuildBeside()
}

func (t *target) errOvertaken() error {
	return fmt.Errorf("another job wrote to %s while this one ran; run this one again", t)
}

func errNeedsCatalog(t *target, stored *dataset.Manifest) error {
	return fmt.Errorf("%s holds the files of Hive table %s; give --hive-table %[2]s in place of --target-dir", t, stored.Catalog)
}
