package files

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
)

// catalogTable publishes to readers that ask a Catalog where the files are.
type catalogTable struct {
	*target
	origin      string // the scheme and host of the catalog's locations
	tableExists bool
}

func (c *catalogTable) locate(ctx context.Context, open openFunc) error {
	location, exists, err := c.Catalog.Locate(ctx)
	if err != nil {
		return err
	}
	c.origin, c.tableExists = originPattern.FindString(location), exists
	fsys, root, err := open(ctx, dataset.HomeOf(location))
	if err != nil {
		return err
	}
	fixed := slices.Clone(c.Partition)
	for i := range fixed {
		fixed[i].Key = strings.ToLower(fixed[i].Key)
	}
	c.setDir(fsys, root, fixed)
	return nil
}

func (c *catalogTable) String() string {
	return fmt.Sprintf("Hive table %s (%s)", c.Catalog.Name(), c.dir)
}

func (c *catalogTable) existingFiles(ctx context.Context) ([]dataset.File, error) {
	if !c.tableExists {
		return c.filesInDir()
	}
	dirs, err := c.dirs(ctx)
	if err != nil {
		return nil, err
	}
	return c.dir.FilesIn(dirs)
}

func (c *catalogTable) newStagingDir() (*dataset.StagingDir, error) { return c.dir.BuildWithin() }

func (c *catalogTable) resolve(ctx context.Context, l *layout) error {
	if err := l.partition(); err != nil {
		return err
	}
	resolved, err := c.Catalog.Resolve(ctx, l.Layout)
	if err != nil {
		return err
	}
	if len(l.PartitionBy) == 0 && len(resolved.PartitionBy) > 0 {
		l.PartitionBy = resolved.PartitionBy
		return c.resolve(ctx, l)
	}
	l.Layout, l.allowsShortRows = resolved, true
	for i := range l.keys {
		l.keys[i].Name = l.Keys[len(l.Fixed)+i].Name
	}
	return nil
}

func (c *catalogTable) existingRows(ctx context.Context, l *layout) (existingRows, error) {
	was := existingRows{Label: dataset.Label{Zone: l.RecordedZone}}
	needsNoZone := !l.zoneMatters && c.Zone.Given() == nil
	keepsZone := was.Zone != nil && (c.Zone.Flag == nil || c.Zone.Flag.Equal(was.Zone))
	switch {
	case needsNoZone || keepsZone: // the files could change nothing, so they are not listed
		was.stays = true
		return was, nil
	case c.Overwrite || !c.tableExists && c.DeleteTargetDir:
		return was, nil
	}
	return c.rowsInFiles(ctx, was.Zone)
}

// placeLabel puts it in each file's name. Such files are often copied alone, and Sqoop's scripts do not depend on their names.
func (c *catalogTable) placeLabel(l *layout, _ existingRows, _ *dataset.Manifest) error {
	l.suffix = l.label.Suffix()
	return nil
}

var originPattern = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*:(//[^/]*)?`)

// dirs maps each of the catalog's partitions within the target to its directory, as dataset.Dir.Rel
// gives it. It sees through an import's switch that came late, and has not been undone yet.
func (c *catalogTable) dirs(ctx context.Context) (map[string]string, error) {
	paths, err := c.shownPaths(ctx)
	if err != nil {
		return nil, err
	}
	open, err := c.tableDir().Switches()
	if err != nil {
		return nil, err
	}
	if len(open) > 0 {
		owned, err := c.dir.Owned()
		if err != nil {
			return nil, err
		}
		if !owned { // a sink goes by its manifest
			paths = c.withoutLateCalls(paths, open, "")
		}
	}
	dirs := map[string]string{}
	for name, dir := range paths {
		dirs[c.partitionOf(name)] = c.dir.Rel(dir)
	}
	return dirs, nil
}

// partitionOf takes the fixed keys off a partition's whole name.
func (c *catalogTable) partitionOf(name string) string {
	return strings.TrimPrefix(name[len(c.prefix):], "/")
}

// shownPaths maps the whole names of the catalog's partitions within the target to their paths.
func (c *catalogTable) shownPaths(ctx context.Context) (map[string]string, error) {
	locations, err := c.Catalog.Locations(ctx)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for name, location := range locations {
		if !c.covers(name) {
			continue
		}
		origin := originPattern.FindString(location)
		if !slices.Contains([]string{c.origin, c.dir.FS.URL(""), strings.TrimSuffix(c.dir.FS.URL(""), "//")}, origin) {
			return nil, fmt.Errorf("partition %s of %s is at %s, on another file system; move it with ALTER TABLE", name, c, location)
		}
		paths[name] = path.Clean(location[len(origin):])
	}
	return paths, nil
}

// point switches or adds some of the catalog's partitions and drops others, in one step.
func (c *catalogTable) point(ctx context.Context, dirs map[string]string, switched, dropped []string) error {
	locations := map[string]string{}
	for _, partition := range dropped {
		locations[path.Join(c.prefix, partition)] = ""
	}
	for _, partition := range switched {
		if dir, ok := dirs[partition]; ok {
			locations[path.Join(c.prefix, partition)] = c.url(dir)
		}
	}
	if len(locations) == 0 {
		return nil
	}
	return c.Catalog.SetLocations(ctx, locations)
}

func (c *catalogTable) url(dir string) string { return c.dir.FS.URL(c.dir.Abs(dir)) }

// dirForNew chooses a new partition's directory. The usual one may hold files
// that were dropped or replaced, which must not come back.
func (c *catalogTable) dirForNew(partition string) (string, error) {
	files, err := c.dir.FilesIn(map[string]string{partition: partition})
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
func (c *catalogTable) planReplacement(ctx context.Context, version string, partitions []string, committed map[string]string) (replacement, error) {
	old, err := c.dirs(ctx)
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
	return r, c.dir.Retire(slices.Compact(slices.Sorted(slices.Values(retired))), c.RetainReplaced)
}

// sweep removes the replaced files whose time has come, sparing the catalog's directories and those given.
func (c *catalogTable) sweep(ctx context.Context, spared ...string) {
	err := c.dir.Sweep(func() (map[string]bool, error) {
		dirs, err := c.dirs(ctx)
		used := map[string]bool{}
		for _, dir := range slices.AppendSeq(spared, maps.Values(dirs)) {
			used[dir] = true
		}
		return used, err
	})
	if err != nil {
		slog.Warn("replaced files could not be removed, and stay for now", "target", c.String(), "error", err)
	}
}
