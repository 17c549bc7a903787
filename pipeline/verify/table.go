package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
	sinktable "github.com/ladle-cdc/ladle/sink/table"
	"github.com/ladle-cdc/ladle/source/table"
)

// database is a table or query, on either side.
type database struct {
	config   table.Config
	side     compare.Side
	table    *schemas.Table
	relation *db.Relation
	zone     *schemas.Zone // for the columns that --map-* flags convert
	rows     int64         // roughly
	scans    bool          // a lookup by key has failed
}

func openDatabase(ctx context.Context, config table.Config, side compare.Side) (*database, error) {
	config.Import = true
	source := table.New(config)
	plan, err := source.Open(ctx)
	if err != nil {
		return nil, err
	}
	d := &database{config: config, side: side, table: plan.Table}
	if config.Query == "" {
		d.relation, _, err = snapshot.DescribeTable(ctx, config.Database, config.Table, config.Chosen)
	} else {
		d.relation, err = config.Database.DescribeQuery(ctx, source.Query)
	}
	if err == nil {
		d.rows, err = config.Database.EstimateRows(ctx, d.relation)
	}
	return d, err
}

// where is the same table under another condition.
func (d *database) where(condition string) *database {
	other := *d
	other.config.Where = condition
	return &other
}

// keys names the rows of some differences.
type keys struct {
	list       *compare.List
	comparison *compare.Comparison
}

func keyOf(d *compare.Difference, side compare.Side) []byte {
	if side == compare.Left {
		return d.Key
	}
	return d.RightKey
}

func (d *database) read(ctx context.Context, r request) (carry bool, err error) {
	if r.keys == nil || !d.looksUp(r.keys) {
		return false, d.scan(ctx, r.newLane)
	}
	lane := r.newLane()
	err = d.eachGroup(r.keys, func(g *group) error { return d.lookUp(ctx, g, lane) })
	if unlessEnough(err) != nil && ctx.Err() == nil && !fault.IsTransient(err) { // as for a key that is no value of the column's type
		slog.Debug("reading the whole table, since its rows cannot be looked up", "cause", err)
		d.scans, err = true, errors.Join(errMoved, err)
	}
	return false, err
}

func (d *database) scan(ctx context.Context, newLane func() func(*schemas.Batch) error) error {
	source := table.New(d.config)
	defer source.Close()
	plan, err := source.Open(ctx)
	if err != nil {
		return err
	}
	if !plan.Table.Equal(d.table) {
		return errors.New("its columns have changed; run again")
	}
	source.ConvertIn(d.zone)
	return source.Run(ctx, offsets.Position{}, newOutput(plan, newLane))
}

// keyColumns are the key's columns as the database has them, or nil without a key.
func (d *database) keyColumns(c *compare.Comparison) (columns []schemas.Column) {
	key := c.KeyTable(d.side)
	for _, column := range key.Pick(key.Key) {
		columns = append(columns, d.relation.Table.Columns[d.relation.Table.Index(column.Name)])
	}
	return columns
}

// scanShare is how many rows a scan reads in the time of one lookup.
const scanShare = 10

// looksUp reports whether asking for the keys is sure to find their rows, and cheaper than a scan.
func (d *database) looksUp(k *keys) bool {
	columns, own := d.keyColumns(k.comparison), d.relation.Table.Pick(d.relation.Table.Key)
	if d.scans || len(columns) == 0 {
		return false
	}
	indexed := len(own) > 0 && !slices.ContainsFunc(own, func(c schemas.Column) bool { return !slices.Contains(columns, c) })
	integers := !slices.ContainsFunc(columns, func(c schemas.Column) bool { return c.Kind != schemas.Int && c.Kind != schemas.Long })
	exact := integers || indexed && d.relation.Ordered && len(own) == len(columns)
	return exact && (k.list.Len() <= int64(db.KeysPerQuery(columns)) || indexed && k.list.Len() < d.rows/scanShare)
}

// group is as many differences as one statement can ask for.
type group struct {
	comparison  *compare.Comparison
	columns     []schemas.Column
	keys        [][]schemas.Value
	differences map[compare.Hash]compare.Difference
}

// eachGroup does not ask for the keys that the table's types cannot hold.
func (d *database) eachGroup(k *keys, each func(*group) error) error {
	g := &group{comparison: k.comparison, columns: d.keyColumns(k.comparison), differences: map[compare.Hash]compare.Difference{}}
	stored := &schemas.Table{Columns: g.columns}
	projection := schemas.NewProjection(k.comparison.KeyTable(d.side), stored).In(d.zone)
	flush := func() error {
		if len(g.differences) == 0 {
			return nil
		}
		err := each(g)
		g.keys = g.keys[:0]
		clear(g.differences)
		return err
	}
	err := k.list.Each(func(difference *compare.Difference) error {
		values := make([]schemas.Value, len(g.columns))
		if key, err := projection.AppendRow(nil, keyOf(difference, d.side)); err == nil && stored.Decode(key, values) == nil {
			g.keys = append(g.keys, values)
		}
		g.differences[difference.ID] = compare.Difference{Kind: difference.Kind, Right: difference.Right, RightKey: slices.Clone(difference.RightKey)}
		if len(g.differences) < db.KeysPerQuery(g.columns) {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

// among is the rows that the database's collation takes for a group's keys.
func (d *database) among(g *group) *database {
	few := d.where(db.AnyKey(d.config.Database, g.columns, g.keys))
	few.config.Workers = 1
	if d.config.Where != "" {
		few.config.Where += " AND (" + d.config.Where + "\n)"
	}
	return few
}

// lookUp passes on the rows of exactly those keys.
func (d *database) lookUp(ctx context.Context, g *group, emit func(*schemas.Batch) error) error {
	form, asked := g.comparison.NewForm(d.side), schemas.NewBatch(d.table)
	defer asked.Release()
	return d.among(g).scan(ctx, func() func(*schemas.Batch) error {
		return func(b *schemas.Batch) error {
			asked.Reset()
			for i := range b.Len() {
				id, _, err := form.Hash(b.Row(i))
				if err != nil {
					return err
				}
				if _, ok := g.differences[id]; ok {
					asked.Data = append(asked.Data, b.Row(i)...)
					asked.EndRow()
				}
			}
			return emit(asked)
		}
	})
}

// Table is a copy in a database.
type Table struct {
	Database db.Database // stays open after Close
	// Name is by default the one that a sink would give a copy of the source.
	Name    string
	Workers int

	rows   *database
	chosen *database       // the rows that meet --where, if the target understands it
	target *db.TargetTable // nil for a view
}

func (t *Table) open(ctx context.Context, source table.Config, candidates []*schemas.Table) (_ shape, err error) {
	if t.Name == "" {
		t.Name = db.CopyName(t.Database, candidates[0].Name)
		if found, err := db.InspectAnyCase(ctx, t.Database, t.Name); err == nil { // any error comes again below
			t.Name = found.From
		}
	}
	t.rows, err = openDatabase(ctx, table.Config{Database: t.Database, Table: t.Name, Workers: t.Workers, Chosen: source.Chosen}, compare.Right)
	if err != nil {
		return shape{}, fmt.Errorf("--target-table: %w", err)
	}
	if source.Database == t.Database && source.Query == "" {
		if original, err := t.Database.Describe(ctx, source.Table); err == nil && original.From == t.rows.relation.Name() {
			return shape{}, fault.Usagef("the target is the table itself; name the copy with --target-table or --target-connect")
		}
	}
	t.target, _ = t.Database.Inspect(ctx, t.Name) // what cannot be written to has no sink
	t.chosen = t.rows
	if chosen := t.rows.where(source.Where); source.Where != "" {
		if _, err := table.New(chosen.config).Open(ctx); err == nil {
			t.chosen = chosen
		}
	}
	name := "table " + t.rows.table.Name + " of " + t.Database.Name()
	return shape{Input: compare.Input{Table: t.rows.table}, name: name, filters: t.chosen != t.rows}, nil
}

// progress is never fixed, since anyone may be writing to a table.
func (t *Table) progress(ctx context.Context) (p progress, err error) {
	if t.target != nil {
		p.stored, err = sinktable.Stored(ctx, t.Database, t.target)
	}
	if err != nil && ctx.Err() == nil && !fault.IsTransient(err) {
		slog.Warn("the sink's position cannot be read, so only time tells whether a change is on its way", "cause", err)
		t.target, err = nil, nil
	}
	return p, err
}

func (t *Table) read(ctx context.Context, r request) (bool, error) {
	if r.keys == nil { // rows that the condition wrongly leaves out are looked up afterwards
		return t.chosen.read(ctx, r)
	}
	return t.rows.read(ctx, r)
}

// Close leaves the database to the caller.
func (t *Table) Close() error { return nil }
