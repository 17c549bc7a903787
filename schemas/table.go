package schemas

import (
	"fmt"
	"slices"
	"strings"
)

// Column is one column. Any column may hold NULL.
type Column struct {
	Name string // as the database spells it
	Type
	SQLType string // the declared type, such as "numeric(12,2)", in the dialect of Table.Origin
}

// String hides the method that Column would inherit from Type.
func (c Column) String() string { return c.Name + " " + c.Type.String() }

// Table is the shape of a stream of rows. It is not changed once in use.
type Table struct {
	Name    string
	Origin  string // the kind of database that SQLType belongs to, such as "postgres"; empty for files
	Columns []Column
	Key     []int // indexes into Columns; empty without a key
	Mutable bool  // a later row with the same key replaces an earlier one
}

// Names lists the columns' names.
func (t *Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// Index is the place of the column with exactly that name, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Find looks up a name that a user typed: exactly, else ignoring case when
// only one column matches so.
func (t *Table) Find(name string) (int, error) {
	if i := t.Index(name); i >= 0 {
		return i, nil
	}
	found := -1
	for i, c := range t.Columns {
		if !strings.EqualFold(c.Name, name) {
			continue
		}
		if found >= 0 {
			return -1, fmt.Errorf("column %q of %s could be %q or %q; type it in the same case",
				name, t.Name, t.Columns[found].Name, c.Name)
		}
		found = i
	}
	if last := len(name) - 1; found < 0 && last > 1 && slices.Contains([]string{`""`, "``", "[]"}, name[:1]+name[last:]) {
		return t.Find(name[1:last]) // in the quotes of some SQL
	}
	if found < 0 {
		return -1, fmt.Errorf("%s has no column %q; its columns are %s", t.Name, name, strings.Join(t.Names(), ", "))
	}
	return found, nil
}

// FindAll is Find for a list, in which no column may appear twice.
func (t *Table) FindAll(names []string) ([]int, error) {
	var indexes []int
	for _, name := range names {
		i, err := t.Find(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(indexes, i) {
			return nil, fmt.Errorf("column %q of %s is named twice; name it once", name, t.Name)
		}
		indexes = append(indexes, i)
	}
	return indexes, nil
}

// MatchColumns gives the place in target of each source column, or -1. Exact
// names go first; the others match when only case differs and nothing else fits.
func MatchColumns(source, target *Table) []int {
	places := make([]int, len(source.Columns))
	for i, c := range source.Columns {
		places[i] = target.Index(c.Name)
	}
	for i, c := range source.Columns {
		if places[i] >= 0 {
			continue
		}
		if place, err := target.Find(c.Name); err == nil && !slices.Contains(places, place) {
			places[i] = place
		}
	}
	return places
}

// Pick lists the columns at those indexes.
func (t *Table) Pick(indexes []int) []Column {
	columns := make([]Column, len(indexes))
	for i, index := range indexes {
		columns[i] = t.Columns[index]
	}
	return columns
}

// Select is the table cut down to those columns, in that order. It keeps the
// key only when it keeps all of it.
func (t *Table) Select(indexes []int) *Table {
	selected := &Table{Name: t.Name, Origin: t.Origin, Columns: t.Pick(indexes), Mutable: t.Mutable}
	for _, k := range t.Key {
		selected.Key = append(selected.Key, slices.Index(indexes, k))
	}
	if slices.Contains(selected.Key, -1) {
		selected.Key, selected.Mutable = nil, false
	}
	return selected
}

// KeyTable is the shape of what AppendKey writes. It leaves out every limit
// that may widen, because a key's bytes and schema must never change: Kafka
// places and compacts records by them.
func (t *Table) KeyTable() *Table {
	key := &Table{Name: "Key"}
	for i, c := range t.Pick(t.Key) {
		widest := Type{Kind: c.Kind}
		switch c.Kind {
		case Int:
			widest.Kind = Long
		case Decimal:
			widest = DecimalType(MaxPrecision, c.Scale)
		case Time, LocalTimestamp, Timestamp:
			widest.Scale = 6
		case FineLocalTimestamp, FineTimestamp:
			widest.Scale = 9
		default:
		}
		key.Columns = append(key.Columns, Column{Name: c.Name, Type: widest})
		key.Key = append(key.Key, i)
	}
	return key
}

// Clone is a copy that may be changed.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Columns, clone.Key = slices.Clone(t.Columns), slices.Clone(t.Key)
	return &clone
}

// Equal reports whether two tables have the same shape.
func (t *Table) Equal(other *Table) bool {
	return t.Name == other.Name && t.Origin == other.Origin && t.Mutable == other.Mutable &&
		slices.Equal(t.Columns, other.Columns) && slices.Equal(t.Key, other.Key)
}
