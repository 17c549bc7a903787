package metastore

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/schemas"
)

// versionProperty marks the tables and views that Ladle made.
const (
	versionProperty = "ladle.version"
	version         = 1
	// chosenProperty, with a column's name, keeps the type that a user gave it. A
	// later job without the flag, such as ladle compact, then does not widen it.
	chosenProperty = "ladle.chosen."
)

// NewTable is the definition of a table that Ladle creates, still without columns.
func NewTable(name Name, location string, storage Storage) *Table {
	return &Table{Name: name, Location: location, Storage: storage, Properties: map[string]string{versionProperty: strconv.Itoa(version)}}
}

// MadeByLadle reports whether the table began as a NewTable.
func (t *Table) MadeByLadle() bool { return t.Properties[versionProperty] != "" }

// CheckVersion refuses a table that a later Ladle made in a way of its own.
func (t *Table) CheckVersion() error {
	if !t.MadeByLadle() {
		return nil
	}
	made, err := strconv.Atoi(t.Properties[versionProperty])
	if err != nil || made < 1 {
		return fmt.Errorf("the Hive table %s has %s=%s, which this Ladle does not know; upgrade Ladle", t.Name, versionProperty, t.Properties[versionProperty])
	}
	return formatversion.Check("the Hive table "+t.Name.String(), made, version)
}

// Rename gives a source's columns their names in Hive, and refuses two that would share one.
func Rename(source *schemas.Table, parquet bool) (*schemas.Table, error) {
	renamed := source.Clone()
	for i, c := range source.Columns {
		name := ColumnName(c.Name, parquet)
		renamed.Columns[i].Name = name
		if first := renamed.Index(name); first < i {
			return nil, fmt.Errorf("columns %q and %q of %s would both be %q in Hive, which ignores case; "+
				"leave one out with --columns, or rename one with AS in a --query", source.Columns[first].Name, c.Name, source.Name, name)
		}
	}
	return renamed, nil
}

// Evolution is how a table's columns may follow a source's.
type Evolution struct {
	// Chosen maps the Hive names of columns to the types that the user gave them.
	Chosen map[string]string
	// Rewritten says that none of the table's present files will stay.
	Rewritten bool
	// OldHive is Hive before 4.
	OldHive bool
}

// Evolve adds and widens columns so that t takes rows with those columns, which
// have their Hive names. Where t has a type that cannot be widened, it stays,
// and each value is converted to it or stops the job.
func (t *Table) Evolve(source []schemas.Column, how Evolution) error {
	var added []string
	matched := 0
	for _, c := range source {
		wanted, chosen := how.Chosen[c.Name]
		if !chosen {
			wanted = TypeOf(c.Type)
		}
		i := slices.IndexFunc(t.Columns, func(has Column) bool { return has.Name == c.Name })
		if i < 0 {
			i, added = len(t.Columns), append(added, c.Name)
			t.Columns = append(t.Columns, Column{Name: c.Name, Type: wanted})
		}
		matched++
		has := &t.Columns[i]
		if chosen {
			t.Properties[chosenProperty+c.Name] = wanted
		}
		switch {
		case has.Type == wanted, !chosen && t.isChosen(*has):
		case t.canWiden(has.Type, wanted, c.Type, how):
			has.Type = wanted
		case chosen:
			return fmt.Errorf("column %s of Hive table %s is %s, and --map-column-hive cannot make it %s; "+
				"leave it out of the flag, or write to a new table", c.Name, t.Name, has.Type, wanted)
		}
		if (has.Type == "binary") != (c.Kind == schemas.Bytes) && c.Kind != schemas.String && !isString(has.Type) {
			return fmt.Errorf("column %s is %s, which cannot be stored as the %s that it is in Hive table %s; "+
				"change the table's type, or leave the column out with --columns", c.Name, c.Type, has.Type, t.Name)
		}
	}
	if len(added) == 0 || t.MadeByLadle() {
		return nil
	}
	// Sqoop went by position, so a table made for it may call the same columns something else.
	if matched < len(t.Columns) {
		return fmt.Errorf("the Hive table %s has no column %s, and has others that the source lacks; columns are matched by name, so "+
			"rename them with AS in a --query, or add them to the table with ALTER TABLE", t.Name, strings.Join(added, ", "))
	}
	return nil
}

func (t *Table) isChosen(c Column) bool { return t.Properties[chosenProperty+c.Name] == c.Type }

// Rounds reports whether a user made a column a float, and so allowed rounding.
func (t *Table) Rounds() bool {
	return slices.ContainsFunc(t.Columns, func(c Column) bool { return t.isChosen(c) && (c.Type == "float" || c.Type == "double") })
}

// ForgetColumns lets Evolve begin again.
func (t *Table) ForgetColumns() {
	t.Columns = nil
	maps.DeleteFunc(t.Properties, func(key, _ string) bool { return strings.HasPrefix(key, chosenProperty) })
}

func isString(hive string) bool {
	t, _ := ValueType(hive)
	return t.Kind == schemas.String
}

// canWiden reports whether a column may take a wider type, given that its files stay.
func (t *Table) canWiden(has, wanted string, source schemas.Type, how Evolution) bool {
	from, _ := ValueType(has)
	to, _ := ValueType(wanted)
	if wanted == "string" && source.Kind == schemas.Number {
		to = source
	}
	// A limit that Ladle would not have set, such as TINYINT or VARCHAR(20), is the owner's choice.
	if has != TypeOf(from) || wanted != TypeOf(to) || !schemas.Widens(from, to) {
		return false
	}
	if how.Rewritten || !t.Storage.IsParquet() {
		return true
	}
	// Parquet files keep their own types, and readers convert only some.
	switch to.Kind {
	case schemas.Number:
		return false
	case schemas.Decimal:
		return from.Kind == schemas.Decimal || !how.OldHive
	default:
		return true
	}
}

// FileColumns are the columns of t's files. The source decides only whether a
// timestamp needs nanoseconds. An instant is stored as the time in UTC.
func (t *Table) FileColumns(source *schemas.Table) ([]schemas.Column, error) {
	columns, err := t.valueColumns(t.Columns)
	for i, c := range columns {
		if !c.Kind.IsTimestamp() {
			continue
		}
		if from := source.Index(c.Name); from < 0 || !source.Columns[from].Kind.IsText() {
			columns[i].Type = schemas.TimestampType(6, false)
		}
	}
	return columns, err
}

// KeyColumns are the partition keys, with the types of their values.
func (t *Table) KeyColumns() ([]schemas.Column, error) { return t.valueColumns(t.PartitionKeys) }

func (t *Table) valueColumns(hive []Column) ([]schemas.Column, error) {
	columns := make([]schemas.Column, len(hive))
	for i, c := range hive {
		valueType, ok := ValueType(c.Type)
		if !ok {
			return nil, errUnknownType(t.Name, c)
		}
		columns[i] = schemas.Column{Name: c.Name, Type: valueType}
	}
	return columns, nil
}
