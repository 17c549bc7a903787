package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// HistoryColumns are those that --keep-history adds to a table.
var HistoryColumns = []schemas.Column{
	{Name: OffsetColumn, Type: schemas.Type{Kind: schemas.Long}},
	{Name: DeletedColumn, Type: schemas.Type{Kind: schemas.Boolean}},
}

// layout is a Layout with what follows from it.
type layout struct {
	Layout
	incoming  *schemas.Table // the plan's table, with the history columns if they are kept
	whole     *schemas.Table // Table, with the source's names for its columns
	fileTable *schemas.Table
	keys      []dataset.Key // those that are not fixed
	spec      dataset.FormatSpec
	reading   format.Format
	label     dataset.Label
	suffix    string // the label, where each file's name has it
	history   bool
	merges    bool // a later row replaces an earlier one

	files        *partfiles.Layout
	partitioning *partfiles.HivePartitioning

	zoneMatters     bool // the files or their partitions' names depend on the zone
	allowsShortRows bool // as Hive does in any table; elsewhere they are more likely a sign of the wrong delimiter
	refusesNullKeys bool // the key is the user's choice, so NULLs in it need not be the same row
}

// newLayout fits the rows to come to the stored table, if there is one, and to the catalog.
func (t *target) newLayout(ctx context.Context, incoming *schemas.Table, stored *dataset.Manifest, proposed Layout) (*layout, error) {
	l := &layout{Layout: proposed, incoming: incoming, history: t.KeepHistory}
	if l.history {
		for _, c := range HistoryColumns {
			if _, err := incoming.Find(c.Name); err == nil {
				return nil, fmt.Errorf("--keep-history adds a column %s, which %s has already; rename it with --query", c.Name, incoming.Name)
			}
		}
		l.incoming = incoming.Clone()
		l.incoming.Columns = append(l.incoming.Columns, HistoryColumns...)
	}
	l.Table, l.Format, l.PartitionBy, l.Fixed = l.incoming, t.Format, t.PartitionBy, t.Partition
	if stored != nil {
		var err error
		if l.Table, err = schemas.Union(stored.Table, l.incoming); err != nil {
			return nil, fmt.Errorf("%w; rebuild %s with ladle replay"+remedy.ReplayEffect, err, t)
		}
	}
	l.whole = l.Table
	l.merges = l.Table.Mutable && len(l.Table.Key) > 0 && !l.history
	l.Live = l.Live && l.merges
	if err := t.publisher.resolve(ctx, l); err != nil {
		return nil, err
	}
	l.fileTable = &schemas.Table{Name: l.Table.Name, Origin: l.Table.Origin, Columns: l.Columns}
	for _, c := range l.Table.Pick(l.Table.Key) {
		l.fileTable.Key = append(l.fileTable.Key, l.fileTable.Index(c.Name))
	}
	if slices.Contains(l.fileTable.Key, -1) {
		l.fileTable.Key = nil
	}
	commit := schemas.Column{Name: CommitColumn, Type: schemas.Type{Kind: schemas.Long}}
	l.ChangeColumns = slices.Concat(HistoryColumns, []schemas.Column{commit}, l.Keys[len(l.Fixed):], l.Columns)
	var err error
	if l.Format == nil {
		if l.Format, err = (choose.Spec{}).Format(); err != nil {
			return nil, err
		}
	}
	if l.spec, err = dataset.SpecOf(l.Format); err != nil {
		return nil, err
	}
	l.spec.ShortRows = l.allowsShortRows || stored != nil && (stored.Format.ShortRows || len(stored.FileTable.Columns) < len(l.Columns))
	if err := t.label(ctx, l, stored); err != nil {
		return nil, err
	}
	var reading dataset.InZone
	if reading.Format, err = l.spec.Build(); err != nil {
		return nil, err
	}
	if reading.Zone, err = t.readingZone(l); err != nil {
		return nil, err
	}
	l.reading = reading
	l.planFiles()
	return l, l.Format.Check(l.fileTable)
}

// planFiles sets what the part-file writer needs to know.
func (l *layout) planFiles() {
	l.partitioning = &partfiles.HivePartitioning{Table: l.whole, Keys: l.keys, Zone: l.Zone}
	if l.CheckKey != nil {
		l.partitioning.Check = func(key int, text string) error { return l.CheckKey(len(l.Fixed)+key, text) }
	}
	l.files = &partfiles.Layout{Format: l.Format, Table: l.Table, FileTable: l.fileTable, Zone: l.Zone, Round: l.Round, NewCheck: l.NewCheck}
	if len(l.keys) > 0 {
		l.files.NewPartitioner = l.partitioning.NewPartitioner
	}
}

// partition splits the table's columns into partition keys and the columns of the files.
func (l *layout) partition() error {
	l.keys, l.Keys, l.Columns = nil, nil, slices.Clone(l.Table.Columns)
	text := schemas.Type{Kind: schemas.String}
	for _, fixed := range l.Fixed {
		l.Keys = append(l.Keys, schemas.Column{Name: fixed.Key, Type: text})
	}
	for _, term := range l.PartitionBy {
		key, err := partfiles.ParseKey(term, l.Table)
		if err != nil {
			return err
		}
		column := schemas.Column{Name: key.Name, Type: text}
		if key.Unit == "" {
			column = l.Table.Columns[l.Table.Index(key.Column)]
			l.Columns = slices.DeleteFunc(l.Columns, func(c schemas.Column) bool { return c.Name == key.Column })
		}
		l.keys, l.Keys = append(l.keys, key), append(l.Keys, column)
	}
	for i, key := range l.Keys {
		same := func(c schemas.Column) bool { return strings.EqualFold(c.Name, key.Name) }
		if slices.ContainsFunc(l.Keys[:i], same) || slices.ContainsFunc(l.Columns, same) {
			return fault.Usagef("the partition key %s has the name of a column or of another key; give it a name of its own", key.Name)
		}
	}
	if len(l.Columns) == 0 {
		return fault.Usagef("--partition-by takes every column of %s, which leaves none for the files", l.Table.Name)
	}
	return nil
}

// describe writes the layout into a manifest.
func (l *layout) describe(m *dataset.Manifest) *dataset.Manifest {
	m.Table, m.FileTable, m.Keys, m.Format, m.History = l.whole, l.fileTable, l.keys, l.spec, l.history
	m.Renamed = map[string]string{}
	for i, c := range l.whole.Columns {
		if name := l.Table.Columns[i].Name; name != c.Name {
			m.Renamed[c.Name] = name
		}
	}
	return m
}

// storedKey is the part of the key that is in the files, and not in their directories' names.
func (l *layout) storedKey() *schemas.Table {
	var columns []int
	for _, c := range l.Table.Pick(l.Table.Key) {
		if i := l.fileTable.Index(c.Name); i >= 0 {
			columns = append(columns, i)
		}
	}
	if len(columns) == 0 {
		return l.fileTable // the rows must still be counted
	}
	return l.fileTable.Select(columns)
}

// differenceFrom says how the layout departs from a stored one in a way that old files cannot follow.
func (l *layout) differenceFrom(m *dataset.Manifest) string {
	switch {
	case l.history != m.History:
		return fmt.Sprintf("was written with --keep-history=%t", m.History)
	case !slices.Equal(l.keys, m.Keys):
		return fmt.Sprintf("is %s, and this job's files are %s", describeKeys(m.Keys), describeKeys(l.keys))
	case l.spec.Kind != m.Format.Kind:
		return fmt.Sprintf("holds %s files, and this job writes %s", m.Format.Kind, l.spec.Kind)
	case m.Catalog == "" && l.spec.TextOptions() != m.Format.TextOptions(): // a catalog's table has the last word on the options
		return fmt.Sprintf("holds %s files with other options (%s)", m.Format.Kind, m.Format.TextOptions())
	}
	return ""
}

func describeKeys(keys []dataset.Key) string {
	if len(keys) == 0 {
		return "not partitioned"
	}
	return "partitioned by " + strings.Join(terms(keys), ", ")
}

func terms(keys []dataset.Key) []string {
	terms := make([]string, len(keys))
	for i, key := range keys {
		terms[i] = key.String()
	}
	return terms
}

func (l *layout) summary() string {
	summary := string(l.spec.Kind) + " files, " + describeKeys(l.keys)
	switch {
	case l.history:
		summary += ", every version of each row"
	case l.merges:
		summary += ", one row per key"
	}
	return summary
}

var errSampled = errors.New("enough rows were read")

// checkPartitions refuses files whose directories do not fit the layout.
func (l *layout) checkPartitions(dir dataset.Dir, files []dataset.File) error {
	for _, file := range files {
		values, err := dataset.ParsePartition(file.Partition)
		if err != nil || !slices.EqualFunc(values, l.keys, func(v dataset.Value, k dataset.Key) bool { return v.Key == k.Name }) {
			return fmt.Errorf("%s is not where a table that is %s keeps its files; move it, or change --partition-by",
				dir.FS.URL(file.Path), describeKeys(l.keys))
		}
	}
	return nil
}

// checkFiles refuses files written by others whose directories or first rows do not fit the layout.
func (l *layout) checkFiles(ctx context.Context, dir dataset.Dir, files []dataset.File) error {
	if err := l.checkPartitions(dir, files); err != nil {
		return err
	}
	_, err := l.hasRows(ctx, dir, files)
	return err
}

// hasRows reads files written by others up to their first rows.
func (l *layout) hasRows(ctx context.Context, dir dataset.Dir, files []dataset.File) (bool, error) {
	for _, file := range files {
		err := dir.Read(ctx, file, l.reading, l.fileTable, func(*schemas.Batch) error { return errSampled })
		switch {
		case errors.Is(err, errSampled):
			return true, nil
		case errors.Is(err, schemas.ErrUnknownZone):
			return false, err
		case err != nil:
			return false, fmt.Errorf("%w; give the format flags that the existing files were written with", err)
		}
	}
	return false, nil
}
