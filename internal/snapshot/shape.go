package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

// Selection is the flags that say which columns are read, and as what.
type Selection struct {
	Database db.Database
	Table    string
	Query    string
	Name     string // for a query's rows
	Columns  []string
	// Chosen are the tables that are copied with this one. Those that inherit from it are not read through it.
	Chosen db.ChosenTables
	// MergeKey replaces the primary key as what identifies a row.
	MergeKey []string
	// MapColumn and MapType give new types by column name and by SQL type.
	MapColumn, MapType map[string]string
}

// Shape is a relation as a Selection presents it.
type Shape struct {
	Children db.Children
	Relation *db.Relation
	Read     *schemas.Table // what the database is asked for
	Out      *schemas.Table // the same columns after --map-*, with the job's key
	Zone     *schemas.Zone  // for a --map-* between instants and wall-clock times

	deleteFlag string // the column, once UseDeleteFlag has accepted it
}

// Describe looks the table or query up. The caller sets Out.Mutable.
func Describe(ctx context.Context, c Selection) (Shape, error) {
	var s Shape
	var err error
	if c.Query == "" {
		s.Relation, s.Children, err = DescribeTable(ctx, c.Database, c.Table, c.Chosen)
	} else if s.Relation, err = c.Database.DescribeQuery(ctx, c.Query); err == nil {
		s.Relation.Table.Name = c.Name
	}
	if err != nil {
		return s, err
	}
	whole := s.Relation.Table
	for i, column := range whole.Columns {
		if whole.Index(column.Name) != i {
			return s, fmt.Errorf("the query has two columns named %q; rename one with AS", column.Name)
		}
	}
	s.Read = whole.Clone()
	if len(c.Columns) > 0 {
		picked, err := whole.FindAll(c.Columns)
		if err != nil {
			return s, fmt.Errorf("--columns: %w", err)
		}
		s.Read = whole.Select(picked)
	}
	s.Out = s.Read.Clone()
	if err := s.mapTypes(c); err != nil {
		return s, err
	}
	if len(c.MergeKey) > 0 {
		if s.Out.Key, err = s.Out.FindAll(c.MergeKey); err != nil {
			return s, fmt.Errorf("--merge-key: %w", err)
		}
	}
	return s, nil
}

// KeyIsUnique reports whether the database itself keeps the job's key unique.
func (s Shape) KeyIsUnique() bool {
	return len(s.Read.Key) > 0 && !slices.ContainsFunc(s.Read.Key, func(k int) bool { return !slices.Contains(s.Out.Key, k) })
}

func (s Shape) mapTypes(c Selection) error {
	for _, sqlType := range slices.Sorted(maps.Keys(c.MapType)) {
		for i, column := range s.Read.Columns {
			if matchesSQLType(column.SQLType, sqlType) {
				if err := s.retype(i, "--map-type", c.MapType[sqlType]); err != nil {
					return err
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.MapColumn)) {
		i, err := s.Read.Find(name)
		if cleaned := slices.Index(s.Read.AvroNames(), name); err != nil && cleaned >= 0 {
			i, err = cleaned, nil // Sqoop takes the field's name too
		}
		if err != nil {
			return fmt.Errorf("--map-column-java: %w", err)
		}
		if err := s.retype(i, "--map-column-java", c.MapColumn[name]); err != nil {
			return err
		}
	}
	return nil
}

// matchesSQLType compares whole types, so NUMBER means only the bare one.
func matchesSQLType(declared, typed string) bool {
	return strings.EqualFold(strings.ReplaceAll(declared, " ", ""), strings.ReplaceAll(typed, " ", ""))
}

func (s Shape) retype(i int, flag, typeName string) error {
	to, err := schemas.ParseType(typeName)
	if err != nil {
		return fault.Usagef("%s: %w", flag, err)
	}
	original := s.Relation.Table.Columns[s.Relation.Table.Index(s.Read.Columns[i].Name)]
	s.Read.Columns[i], s.Out.Columns[i] = original, original
	if to.Kind == schemas.String && original.Kind != schemas.Bytes {
		// The database's own text holds even the values that the usual type cannot.
		s.Read.Columns[i].Type = schemas.Type{Kind: schemas.String}
	}
	if to != original.Type {
		s.Out.Columns[i] = schemas.Column{Name: original.Name, Type: to}
	}
	return nil
}

// CheckSame gives fault.ErrReopen if the table no longer has this shape. Mutable does not count.
func (s Shape) CheckSame(current Shape) error {
	if current.Relation.From != s.Relation.From && current.Relation.Name() == s.Relation.Name() || current.Children.Filter != s.Children.Filter {
		return fmt.Errorf("the children of %s changed: %w", s.Out.Name, fault.ErrReopen)
	}
	out := current.Out.Clone()
	out.Mutable = s.Out.Mutable
	if !current.Read.Equal(s.Read) || !out.Equal(s.Out) {
		return fmt.Errorf("the columns of %s changed: %w", s.Out.Name, fault.ErrReopen)
	}
	return nil
}

// CheckWhere has the database try the condition of --where, on no row.
func (s Shape) CheckWhere(ctx context.Context, reader db.Reader, where string) error {
	if where == "" {
		return nil
	}
	probe := db.Query{Table: s.Read, From: s.Relation.From, Where: And("1 = 0", where)}
	if _, _, err := FirstRow(ctx, reader, probe); err != nil {
		return fmt.Errorf("--where: %w", err)
	}
	return nil
}

// Projection turns rows as read into rows as sent.
func (s Shape) Projection() *schemas.Projection {
	p := schemas.NewProjection(s.Read, s.Out).In(s.Zone)
	p.Round = true // only a mapping that the user typed leads into a float
	return p
}
