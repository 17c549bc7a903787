package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/schemas"
)

// Columns is the shape that an export's text files are parsed into: the
// target's columns, in the order of --columns.
func Columns(ctx context.Context, c Config) (*schemas.Table, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	target, err := inspectExisting(ctx, c.Database, c.Table)
	if err != nil {
		return nil, err
	}
	if c.Filter == "" {
		return selectColumns(target.Table, c.Columns)
	}
	arguments, _, err := filter(ctx, c, target)
	return tableOf(target.Table.Name, arguments), err
}

func inspectExisting(ctx context.Context, database db.Database, name string) (*db.TargetTable, error) {
	if name == "" {
		return nil, fault.Usagef("export needs --table")
	}
	target, err := database.Inspect(ctx, name)
	if errors.Is(err, db.ErrNoTable) {
		return nil, fmt.Errorf("%w; export does not create tables, so create it first", err)
	}
	return target, err
}

func filter(ctx context.Context, c Config, target *db.TargetTable) ([]db.TargetColumn, string, error) {
	filterer, ok := c.Database.(db.Filterer)
	if !ok {
		return nil, "", fault.Usagef("pgbulkload.filter works only with PostgreSQL")
	}
	return filterer.Filter(ctx, c.Filter, target)
}

func selectColumns(t *schemas.Table, names []string) (*schemas.Table, error) {
	if len(names) == 0 {
		return t, nil
	}
	indexes, err := t.FindAll(names)
	if err != nil {
		return nil, fmt.Errorf("--columns: %w", err)
	}
	return t.Select(indexes), nil
}

func tableOf(name string, columns []db.TargetColumn) *schemas.Table {
	t := &schemas.Table{Name: name}
	for _, c := range columns {
		t.Columns = append(t.Columns, c.Column)
	}
	return t
}

// intent is what the options ask for, before the target is seen.
type intent struct {
	mode   string
	source *schemas.Table // the selected columns, with the key of a table made for them
	key    []string       // names of source columns; empty for the target's own key
}

func newIntent(c Config, plan stream.Plan) (intent, error) {
	selected, err := selectColumns(plan.Table, c.Columns)
	if err != nil {
		return intent{}, err
	}
	in := intent{mode: c.UpdateMode, source: selected.Clone()}
	keyed := plan.Topic != "" && len(plan.Table.Key) > 0
	switch {
	case len(c.UpdateKey) > 0:
		if in.source.Key, err = selected.FindAll(c.UpdateKey); err != nil {
			return in, fmt.Errorf("--update-key: %w", err)
		}
		if plan.Topic == "" {
			in.mode = cmp.Or(in.mode, UpdateOnly)
		}
	case !keyed:
		in.mode, in.source.Key = cmp.Or(in.mode, Insert), nil
	case in.mode == Insert:
		if selected.Mutable { // each version becomes a row
			in.source.Key = nil
		}
	case len(selected.Key) == 0:
		return in, fmt.Errorf("--columns leaves out part of the key of topic %s, %v; add it, or give --update-key",
			plan.Topic, plan.Table.Select(plan.Table.Key).Names())
	}
	if in.mode = cmp.Or(in.mode, AllowInsert); in.mode != Insert {
		in.key = in.source.Select(in.source.Key).Names()
	}
	return in, nil
}

// route is the way from the plan's columns to the target's.
type route struct {
	mode    string
	target  *db.TargetTable
	columns []db.TargetColumn // those that are loaded
	sources []int             // for each of them: its column in the plan, or -1 for NULL
	key     []int             // indexes into columns; empty for inserts
	unique  bool              // an index lets no two rows of the target share a key
	call    string            // the filter function, if there is one
}

// newRoute pairs the columns. Those in dropped were once sent and no longer are.
func newRoute(in intent, plan *schemas.Table, target *db.TargetTable, dropped []string) (*route, error) {
	r := &route{mode: in.mode, target: target}
	places := schemas.MatchColumns(in.source, target.Table)
	for i, place := range places {
		name := in.source.Columns[i].Name
		if place < 0 {
			_, err := target.Table.Find(name)
			return nil, fmt.Errorf("%w; add the column, or name those to write with --columns",
				cmp.Or(err, fmt.Errorf("%s has no column of its own for %q", target.Table.Name, name)))
		}
		if !target.Columns[place].Generated {
			r.columns, r.sources = append(r.columns, target.Columns[place]), append(r.sources, plan.Index(name))
		}
	}
	for _, name := range dropped {
		if place, err := target.Table.Find(name); err == nil && !slices.Contains(places, place) && !target.Columns[place].Generated {
			r.columns, r.sources = append(r.columns, target.Columns[place]), append(r.sources, -1)
		}
	}
	if len(r.columns) == 0 {
		return nil, fmt.Errorf("the database computes every chosen column of %s; name others with --columns", target.Table.Name)
	}
	if in.mode == Insert {
		return r, nil
	}
	var key []string
	for _, name := range in.key {
		key = append(key, target.Columns[places[in.source.Index(name)]].Name)
	}
	if len(key) == 0 {
		if key = target.Table.Select(target.Table.Key).Names(); len(key) == 0 {
			return nil, fmt.Errorf("--update-mode %s needs --update-key, since %s has no primary key", in.mode, target.Table.Name)
		}
	}
	written := tableOf("", r.columns)
	for _, name := range key {
		if written.Index(name) < 0 {
			return nil, fmt.Errorf("key column %q of %s is generated or is left out by --columns; choose another with --update-key",
				name, target.Table.Name)
		}
		r.key = append(r.key, written.Index(name))
	}
	r.unique = slices.ContainsFunc(target.Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(key, name) })
	})
	return r, nil
}

// filterRoute passes a record's fields, in their order, to the filter function.
func filterRoute(ctx context.Context, c Config, plan *schemas.Table, target *db.TargetTable) (*route, error) {
	arguments, call, err := filter(ctx, c, target)
	if err != nil {
		return nil, err
	}
	if len(arguments) != len(plan.Columns) {
		return nil, fmt.Errorf("pgbulkload.filter: %s takes %d arguments, and the records have %d fields",
			c.Filter, len(arguments), len(plan.Columns))
	}
	r := &route{mode: Insert, target: target, columns: arguments, call: call}
	for i := range arguments {
		r.sources = append(r.sources, i)
	}
	return r, nil
}

func (r *route) keyColumns() []db.TargetColumn {
	var columns []db.TargetColumn
	for _, k := range r.key {
		columns = append(columns, r.columns[k])
	}
	return columns
}

func (in intent) summary(table string) string {
	by := "its primary key"
	if len(in.key) > 0 {
		by = strings.Join(in.key, ", ")
	}
	switch in.mode {
	case UpdateOnly:
		return fmt.Sprintf("update table %s by %s", table, by)
	case AllowInsert:
		return fmt.Sprintf("update or insert into table %s by %s", table, by)
	}
	return "insert into table " + table
}
