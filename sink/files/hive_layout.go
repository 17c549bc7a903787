package files

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/schemas"
)

// errPartitioned means that fit has filled in PartitionBy, and needs the keys that follow from it.
var errPartitioned = errors.New("the table is partitioned by columns")

// newTable is the definition of a table that does not exist, before fit gives it columns.
func (h *hiveCatalog) newTable(location string) *metastore.Table {
	t := metastore.NewTable(h.name, location, h.storage)
	maps.Copy(t.Properties, h.properties)
	return t
}

// redefines reports whether the source decides the table's definition anew, as at its creation.
func (h *hiveCatalog) redefines(t *metastore.Table, l Layout) bool {
	return l.Replace && (h.DropAndCreate || !h.imports && t.MadeByLadle() && len(l.Fixed) == 0)
}

// fit changes a table's definition so that it takes a layout's rows, and returns
// the layout of its files. Fitting that layout again changes nothing.
func (h *hiveCatalog) fit(t *metastore.Table, l Layout) (Layout, error) {
	if err := t.CheckVersion(); err != nil {
		return l, err
	}
	isNew, before := len(t.Columns) == 0, t.Columns
	// The directory of a transactional table cannot pass to another, so specFor refuses it.
	if !isNew && h.redefines(t, l) && !t.IsTransactional() {
		isNew = h.forget(t)
	}
	spec, err := h.specFor(t, l.Format)
	if err != nil {
		return l, err
	}
	source := l.Table
	if l, err = renameLayout(l, t.Storage.IsParquet()); err != nil {
		return l, err
	}
	how := metastore.Evolution{Rewritten: l.Replace && len(l.Fixed) == 0, OldHive: spec.Int96}
	if how.Chosen, err = h.chosenTypes(l.Table, t.Storage.IsParquet()); err != nil {
		return l, err
	}
	if isNew {
		for _, key := range l.Keys {
			t.PartitionKeys = append(t.PartitionKeys, metastore.Column{Name: key.Name, Type: cmp.Or(how.Chosen[key.Name], metastore.KeyTypeOf(key.Type))})
		}
	}
	if l, err = fitKeys(t, l, source); err != nil {
		return l, err
	}
	if err := t.Evolve(l.Columns, how); err != nil {
		return l, err
	}
	keepComments(t.Columns, before)
	t.SetZone(l.Zone)

	if l.Columns, err = t.FileColumns(l.Table); err != nil {
		return l, err
	}
	// Nanoseconds need INT96, which every Hive reads in its old calendar, and a file has only one calendar.
	spec.Int96 = spec.Int96 || t.Storage.IsParquet() &&
		slices.ContainsFunc(l.Columns, func(c schemas.Column) bool { return c.Kind == schemas.FineLocalTimestamp })
	l.NewCheck = t.NewCheck(l.Columns, spec.Text.HiveDelims == nil)
	l.Round = t.Rounds()
	if l.Format, err = spec.Format(); err != nil || !l.Live {
		return l, err
	}
	if spec.Kind == choose.Text { // Hive knows compressed text by an extension, which files of changes lack
		spec.Compression = ""
	}
	l.ChangeFormat, err = spec.Format()
	return l, err
}

// forget clears what a rebuilt table takes from its source and flags, and reports
// whether that includes its partition keys. Hive cannot change those in place.
func (h *hiveCatalog) forget(t *metastore.Table) bool {
	if h.DropAndCreate {
		*t = *h.newTable(t.Location)
		return true
	}
	t.ForgetColumns()
	if h.Format.Kind != "" {
		t.Storage = h.storage
	}
	return false
}

// specFor is the table's format, with the choices that a table leaves to its writer.
func (h *hiveCatalog) specFor(t *metastore.Table, earlier format.Format) (choose.Spec, error) {
	spec, err := t.WriteSpec()
	if err != nil {
		return spec, err
	}
	asked := h.Format
	if earlier != nil { // a compaction has no flags, and writes as the sink did
		was, err := dataset.SpecOf(earlier)
		if err != nil {
			return spec, err
		}
		asked.Compression, asked.Text.HiveDelims = was.Compression, was.Text.HiveDelims
	}
	if asked.Kind != "" && asked.Kind != spec.Kind {
		return spec, fmt.Errorf("the Hive table %s holds %s files, and this job asks for %s; leave out the format flag, or name a new table",
			h.name, spec.Kind, asked.Kind)
	}
	differs := func(asked, has string) bool { return asked != "" && asked != has }
	if differs(asked.Text.Fields, spec.Text.Fields) || asked.Text.NullString != nil && spec.Text.Hive && *asked.Text.NullString != *spec.Text.NullString {
		h.warnOfFormat.Do(func() {
			slog.Warn("the Hive table's own format is written, and not the one in the delimiter and NULL flags", "table", h.name.String())
		})
	}
	if asked.Text.HiveDelims != nil && !spec.Text.Hive {
		return spec, fmt.Errorf("the Hive table %s holds %s files, which keep line breaks; "+
			"leave out --hive-drop-import-delims and --hive-delims-replacement", h.name, spec.Kind)
	}
	spec.Text.HiveDelims, spec.Compression = asked.Text.HiveDelims, cmp.Or(asked.Compression, spec.Compression)
	spec.Int96 = spec.Kind == choose.Parquet && h.client != nil && h.client.NeedsInt96()
	return spec, nil
}

func renameLayout(l Layout, parquet bool) (_ Layout, err error) {
	rename := func(columns []schemas.Column) []schemas.Column {
		columns = slices.Clone(columns)
		for i := range columns {
			columns[i].Name = metastore.ColumnName(columns[i].Name, parquet)
		}
		return columns
	}
	l.Columns, l.Keys = rename(l.Columns), rename(l.Keys)
	if l.Table, err = metastore.Rename(l.Table, parquet); err != nil {
		return l, err
	}
	// A key that is not a column may come to share a name too.
	_, err = metastore.Rename(&schemas.Table{Name: l.Table.Name, Columns: slices.Concat(l.Columns, l.Keys)}, parquet)
	return l, err
}

// chosenTypes reads --map-column-hive, by the columns' Hive names.
func (h *hiveCatalog) chosenTypes(renamed *schemas.Table, parquet bool) (map[string]string, error) {
	chosen := map[string]string{}
	for _, o := range h.overrides {
		name := metastore.ColumnName(o.Column, parquet)
		if _, err := renamed.Find(name); err != nil {
			return nil, fmt.Errorf("--map-column-hive: %w", err)
		}
		chosen[name] = o.Type
	}
	return chosen, nil
}

func fitKeys(t *metastore.Table, l Layout, source *schemas.Table) (Layout, error) {
	has, err := t.KeyColumns()
	if err != nil {
		return l, err
	}
	sameName := func(a, b schemas.Column) bool { return a.Name == b.Name }
	if len(l.PartitionBy) == 0 && len(has) > len(l.Keys) && slices.EqualFunc(has[:len(l.Keys)], l.Keys, sameName) {
		rest := has[len(l.Keys):]
		if !slices.ContainsFunc(rest, func(key schemas.Column) bool { return l.Table.Index(key.Name) < 0 }) {
			for _, key := range rest {
				l.PartitionBy = append(l.PartitionBy, source.Columns[l.Table.Index(key.Name)].Name)
			}
			return l, errPartitioned
		}
	}
	if !slices.EqualFunc(has, l.Keys, sameName) {
		return l, fmt.Errorf("the Hive table %s is %s, and this job's rows are %s; give its keys, in order, with "+
			"--hive-partition-key, --hcatalog-partition-keys or --partition-by, or name a new table", t.Name, describeHiveKeys(has), describeHiveKeys(l.Keys))
	}
	keys := t.PartitionKeys
	l.Keys, l.CheckKey = has, func(key int, text string) error { return metastore.CheckKey(keys[key], text) }
	for i, fixed := range l.Fixed {
		if err := l.CheckKey(i, fixed.Value); err != nil {
			return l, err
		}
	}
	return l, nil
}

func describeHiveKeys(keys []schemas.Column) string {
	if len(keys) == 0 {
		return "not partitioned"
	}
	return "partitioned by " + strings.Join((&schemas.Table{Columns: keys}).Names(), ", ")
}

func keepComments(columns, before []metastore.Column) {
	for i, c := range columns {
		if was := slices.IndexFunc(before, func(b metastore.Column) bool { return b.Name == c.Name }); was >= 0 {
			columns[i].Comment = before[was].Comment
		}
	}
}
