package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/metastore"
)

// hiveCatalog is a Catalog in a Hive metastore.
type hiveCatalog struct {
	HiveConfig
	hadoop     fs.Hadoop
	name       metastore.Name
	overrides  []metastore.Override
	storage    metastore.Storage // of a new table
	properties map[string]string // of a new table
	fixed      []KeyValue
	imports    bool // replacing the rows keeps the definition, as it does in Sqoop

	client       *metastore.Client
	home         string // the table's directory, as Locate found it
	created      bool   // by this job
	replacing    bool   // the table's partitions are not going to be added to
	pending      *Layout
	warnOfFormat sync.Once
}

func (h *hiveCatalog) Name() string { return h.name.String() }

func (h *hiveCatalog) Close() error {
	if h.client != nil {
		_ = h.client.Close() // a broken connection is closed already
	}
	h.client, h.pending = nil, nil
	return nil
}

func (h *hiveCatalog) connect(ctx context.Context) (err error) {
	if h.client == nil {
		h.client, err = metastore.Dial(ctx, h.Metastore)
	}
	return err
}

// table is nil if there is none.
func (h *hiveCatalog) table(ctx context.Context, name metastore.Name) (*metastore.Table, error) {
	if err := h.connect(ctx); err != nil {
		return nil, err
	}
	t, err := h.client.Table(ctx, name)
	if errors.Is(err, metastore.ErrNotFound) {
		return nil, nil
	}
	return t, err
}

// written is the table that this job has been writing to.
func (h *hiveCatalog) written(ctx context.Context) (*metastore.Table, error) {
	t, err := h.table(ctx, h.name)
	if err == nil && t == nil {
		err = fmt.Errorf("the Hive table %s was dropped while this job wrote to it; rebuild it with ladle replay, or run the import again", h.name)
	}
	return t, err
}

func (h *hiveCatalog) errExists() error {
	return fmt.Errorf("the Hive table %s already exists; to write to it, leave out --create-hive-table and --create-hcatalog-table", h.name)
}

func (h *hiveCatalog) Locate(ctx context.Context) (location string, exists bool, err error) {
	t, err := h.table(ctx, h.name)
	if err != nil {
		return "", false, err
	}
	if location, err = h.askedLocation(ctx); err != nil {
		return "", false, err
	}
	switch {
	case t != nil && h.MustCreate && !h.created:
		return "", true, h.errExists()
	case t != nil && t.Location == "":
		_, err = t.WriteSpec()
		return "", true, errors.Join(err, fmt.Errorf("the Hive table %s has no directory; name another table", h.name))
	case t != nil && location != "" && location != strings.TrimSuffix(dataset.HomeOf(t.Location), "/"):
		return "", true, fmt.Errorf("the Hive table %s is at %s, not at %s; leave out --external-table-dir, or name a new table",
			h.name, dataset.HomeOf(t.Location), location)
	case t != nil:
		location = t.Location
	case h.MustExist:
		return "", false, fmt.Errorf("the Hive table %s does not exist; create it with --create-hcatalog-table", h.name)
	default:
		usual, err := h.client.DefaultLocation(ctx, h.name) // also finds a missing database
		if err != nil {
			return "", false, err
		}
		location = cmp.Or(location, usual)
	}
	h.home = strings.TrimSuffix(dataset.HomeOf(location), "/")
	return location, t != nil, nil
}

// askedLocation is --external-table-dir as a whole URL, or empty.
func (h *hiveCatalog) askedLocation(ctx context.Context) (string, error) {
	if h.ExternalTableDir == "" {
		return "", nil
	}
	fsys, dir, err := h.hadoop.Open(ctx, h.ExternalTableDir)
	if err != nil {
		return "", fmt.Errorf("--external-table-dir: %w", err)
	}
	defer fsys.Close()
	return metastore.Location(fsys.URL(dir)), nil
}

func (h *hiveCatalog) Resolve(ctx context.Context, proposed Layout) (Layout, error) {
	t, err := h.table(ctx, h.name)
	if err != nil {
		return proposed, err
	}
	if t == nil {
		t = h.newTable(h.home)
	}
	h.replacing = proposed.Replace
	if proposed, err = h.describePast(t, proposed); err != nil {
		return proposed, err
	}
	before := slices.Clone(t.Columns)
	resolved, err := h.fit(t, proposed)
	resolved.Recreates = h.DropAndCreate
	if errors.Is(err, errPartitioned) {
		return resolved, nil
	}
	if err == nil && !h.DropAndCreate {
		err = h.client.CheckColumns(ctx, h.name, before, t.Columns)
	}
	if err == nil && resolved.Live {
		err = h.checkLive(ctx, resolved)
	}
	return resolved, err
}

func (h *hiveCatalog) Apply(ctx context.Context, l Layout) error {
	t, err := h.table(ctx, h.name)
	if err != nil {
		return err
	}
	if t == nil {
		if t, err = h.create(ctx, l); t == nil || err != nil {
			return err
		}
	}
	if !l.Replace {
		return h.alter(ctx, l, "")
	}
	// The present files may not fit the new definition, so it waits for the switch.
	h.pending = &l
	if shown, err := h.Locations(ctx); err != nil || len(shown) > 0 {
		return err
	}
	return h.SetLocations(ctx, nil)
}

// create returns a table only if another job made it first.
func (h *hiveCatalog) create(ctx context.Context, l Layout) (*metastore.Table, error) {
	t := h.newTable(h.home)
	if _, err := h.fit(t, l); err != nil {
		return nil, err
	}
	h.created = true // also if the answer is lost
	switch err := h.client.Create(ctx, t); {
	case err == nil:
		return nil, h.dropLive(ctx, l.Fixed) // what an earlier table of this name left
	case !errors.Is(err, metastore.ErrExists):
		return nil, err
	case h.MustCreate:
		h.created = false
		return nil, h.errExists()
	}
	return h.written(ctx)
}

// alter fits the table to a layout, and in the same step moves it to a location if one is given.
func (h *hiveCatalog) alter(ctx context.Context, l Layout, location string) error {
	return h.client.Alter(ctx, h.name, func(t *metastore.Table) error {
		_, err := h.fit(t, l)
		t.Location = cmp.Or(metastore.Location(location), t.Location)
		return err
	})
}

func (h *hiveCatalog) Locations(ctx context.Context) (map[string]string, error) {
	locations := map[string]string{}
	t, err := h.table(ctx, h.name)
	if t == nil || err != nil {
		return locations, err
	}
	return locations, h.client.EachPartition(ctx, t, h.isFixed, func(p metastore.Partition) error {
		locations[p.Name] = p.Location
		if h.replacing {
			return nil
		}
		return t.CheckPartition(p)
	})
}

func (h *hiveCatalog) Lock(ctx context.Context) (unlock func(), err error) {
	if err := h.connect(ctx); err != nil {
		return nil, err
	}
	lock, err := h.client.Lock(ctx, h.name)
	if err != nil {
		return nil, err
	}
	return func() {
		if lock.Unlock() != nil { // it expires by itself, and the next call connects again
			_ = h.client.Close()
			h.client = nil
		}
	}, nil
}

// isFixed reports whether a partition with those values is one of this job's.
func (h *hiveCatalog) isFixed(values []string) bool {
	return len(values) >= len(h.fixed) &&
		slices.EqualFunc(h.fixed, values[:len(h.fixed)], func(fixed KeyValue, value string) bool { return fixed.Value == value })
}

func (h *hiveCatalog) SetLocations(ctx context.Context, locations map[string]string) error {
	t, err := h.written(ctx)
	if err != nil {
		return err
	}
	if h.pending != nil {
		if err = h.replace(ctx, t, *h.pending, maps.Clone(locations)); err == nil {
			h.pending = nil
		}
		return err
	}
	if len(t.PartitionKeys) > 0 {
		if err := h.client.SetPartitions(ctx, t, locations, h.emptyDir()); err != nil || !t.HasStatistics() {
			return err
		}
	}
	return h.client.Alter(ctx, h.name, func(t *metastore.Table) error {
		t.Location = cmp.Or(metastore.Location(locations[""]), t.Location)
		return nil
	})
}

func (h *hiveCatalog) Extend(ctx context.Context, locations map[string]string) error {
	t, err := h.written(ctx)
	if err != nil {
		return err
	}
	if h.pending != nil { // an overwrite that found no files
		now, err := h.Locations(ctx)
		if err != nil {
			return err
		}
		locations = maps.Clone(locations)
		for partition, location := range locations {
			locations[partition] = cmp.Or(location, now[partition])
		}
		return h.SetLocations(ctx, locations)
	}
	if len(t.PartitionKeys) > 0 {
		if err := h.client.ExtendPartitions(ctx, t, locations); err != nil || !t.HasStatistics() {
			return err
		}
	}
	return h.client.Alter(ctx, h.name, func(*metastore.Table) error { return nil }) // which drops the statistics
}

// replace switches to new files and to the definition that goes with them.
func (h *hiveCatalog) replace(ctx context.Context, t *metastore.Table, l Layout, locations map[string]string) error {
	if h.DropAndCreate {
		return h.recreate(ctx, l, locations)
	}
	if _, err := h.fit(t, l); err != nil {
		return err
	}
	// A partition has columns and a format of its own, so it can go ahead of the table.
	if len(t.PartitionKeys) > 0 {
		if err := h.client.SetPartitions(ctx, t, locations, h.emptyDir()); err != nil {
			return err
		}
	}
	if err := h.alter(ctx, l, locations[""]); err != nil || l.Live {
		return err
	}
	return h.dropLive(ctx, l.Fixed)
}

// recreate drops the table only now that the files of its successor are whole.
func (h *hiveCatalog) recreate(ctx context.Context, l Layout, locations map[string]string) error {
	t := h.newTable(cmp.Or(locations[""], h.home))
	if _, err := h.fit(t, l); err != nil {
		return err
	}
	if err := h.client.Drop(ctx, h.name); err != nil {
		return err
	}
	if err := h.client.Create(ctx, t); err != nil || len(t.PartitionKeys) == 0 {
		return err
	}
	maps.DeleteFunc(locations, func(_, location string) bool { return location == "" })
	return h.client.SetPartitions(ctx, t, locations, h.emptyDir())
}

func (h *hiveCatalog) emptyDir() string { return h.home + "/" + emptyPartitionDir }
