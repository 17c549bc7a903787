package verify

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
	sinktable "github.com/ladle-cdc/ladle/sink/table"
)

// Repaired counts what a repair did to the target's rows.
type Repaired struct {
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
}

// fewDeletes may always go from a source that has rows, since a share of a tiny table means little.
const fewDeletes = 10

// Repair makes config.Target, which must be a Table, equal to the source. It gives
// the report from before, and that of a second verification if it wrote anything.
func Repair(ctx context.Context, config Config, maxDeletePercent float64) (before, after *Report, err error) {
	target, ok := config.Target.(*Table)
	if !ok {
		return nil, nil, fault.Usagef("--repair needs a database table as its target")
	}
	v := &verification{Config: config, started: time.Now(), confirmed: new(compare.List)}
	defer func() { _ = v.confirmed.Close() }()
	if err := v.open(ctx); err != nil {
		return nil, nil, err
	}
	m, err := newMender(v, target)
	if err != nil {
		return nil, nil, err
	}
	defer m.drop()
	if err := v.find(ctx); err != nil {
		return nil, nil, err
	}
	if err := v.conclude(ctx); err != nil {
		return nil, nil, err
	}
	r := &v.report
	switch share := 100 * float64(r.Extra) / float64(max(r.TargetRows, 1)); {
	case v.confirmed.Len() == 0:
		return r, nil, nil
	case min(share, 100) > maxDeletePercent && (r.Extra > fewDeletes || r.SourceRows == 0 || maxDeletePercent == 0):
		return r, nil, fmt.Errorf("nothing was repaired: it would delete %d of the target's %d rows, more than --max-delete-percent %g; "+
			"if the source is whole, and not being reloaded, raise that", r.Extra, r.TargetRows, maxDeletePercent)
	}
	if err := m.mend(ctx); err != nil {
		return r, nil, fmt.Errorf("%w; what was repaired before that stays, and a second run does the rest", err)
	}
	m.drop()
	if after, err = Run(ctx, config); err == nil {
		after.Repaired = &Repaired{m.stats.Inserted, m.stats.Updated, m.stats.Deleted}
	}
	return r, after, err
}

// mender writes one group of keys in each transaction, so a running sink waits only briefly.
type mender struct {
	*verification
	config     sinktable.Config
	comparison *compare.Comparison
	rows       *database // the source without --where, since the keys are chosen already
	target     *database
	plan       stream.Plan // the source's columns under the target's names, with the target's types for the key
	projection *schemas.Projection
	key        []schemas.Value
	sink       *sinktable.Sink
	stats      sinktable.Stats
}

func newMender(v *verification, target *Table) (_ *mender, err error) {
	switch r := &v.report; {
	case len(r.Key) == 0:
		return nil, fault.Usagef("--repair needs a key, and %s has none; name one with --merge-key, or rebuild the target with ladle replay"+remedy.ReplayEffect, r.Source)
	case len(r.SourceOnly) > 0:
		return nil, fault.Usagef("--repair adds no columns, and the target lacks %v; add them, or name the others with --columns", r.SourceOnly)
	case r.partial:
		return nil, fault.Usagef("--repair writes whole rows, and --columns leaves out columns that the target has; leave out --columns")
	}
	left := v.compare.Left.Table
	whole, paired := left.Clone(), []int{}
	var declared []schemas.Column // as written, with the SQL types of a converted key
	for i, at := range v.compare.Pairs {
		if at < 0 {
			continue
		}
		partner := v.compare.Right.Table.Columns[at]
		whole.Columns[i].Name = partner.Name
		column := whole.Columns[i]
		if slices.Contains(left.Key, i) && (column.Type != partner.Type || schemas.NativeConverter(column, partner) != nil) {
			whole.Columns[i], column = schemas.Column{Name: partner.Name, Type: partner.Type}, partner
		}
		paired, declared = append(paired, i), append(declared, column)
	}
	written := whole.Select(paired)
	m := &mender{verification: v, target: target.rows, plan: stream.Plan{Table: written, Lanes: 1}, config: sinktable.Config{
		Database: target.Database, Table: target.Name, UpdateKey: written.Select(written.Key).Names(), UpdateMode: sinktable.AllowInsert,
		Zone: timezone.Choice{Flag: v.compare.Zone}, WithoutChildren: strings.HasPrefix(target.rows.relation.From, db.Only),
	}}
	m.rows, m.key = v.source.where(""), make([]schemas.Value, len(left.Key))
	m.projection = schemas.NewProjectionOf(left, written, paired).In(v.compare.Zone).Native(left.Columns, declared)
	m.comparison, err = compare.New(v.compare)
	return m, err
}

// mend deletes first, since the target's collation may take an extra key for a missing one.
func (m *mender) mend(ctx context.Context) error {
	var surplus, wanting compare.List
	defer surplus.Close()
	defer wanting.Close()
	err := m.confirmed.Each(func(d *compare.Difference) error {
		switch {
		case d.Left.Rows > 1: // no row is the right one
			return nil
		case d.Kind == compare.Extra || d.Kind == compare.Duplicated:
			return surplus.Append(d)
		}
		return wanting.Append(d)
	})
	if err != nil {
		return err
	}
	if err := m.rows.eachGroup(&keys{&surplus, m.comparison}, func(g *group) error { return m.persist(ctx, g, true) }); err != nil {
		return err
	}
	if err := m.checkCollation(ctx, &keys{&wanting, m.comparison}); err != nil {
		return err
	}
	return m.rows.eachGroup(&keys{&wanting, m.comparison}, func(g *group) error { return m.persist(ctx, g, false) })
}

// checkCollation refuses keys that the target takes for those of other rows, which writing them would replace.
func (m *mender) checkCollation(ctx context.Context, k *keys) error {
	right := m.compare.Right.Table
	if !slices.ContainsFunc(m.target.keyColumns(m.comparison), func(c schemas.Column) bool { return c.Kind == schemas.String }) {
		return nil
	}
	form, values := m.comparison.NewForm(compare.Right), make([]schemas.Value, len(right.Columns))
	named := right.Clone()
	named.Key, _ = right.FindAll(m.config.UpdateKey) // they are its own names
	return m.target.eachGroup(k, func(g *group) error {
		check := func(b *schemas.Batch) error {
			for i := range b.Len() {
				id, _, err := form.Hash(b.Row(i))
				if _, asked := g.differences[id]; err != nil || !asked {
					return cmp.Or(err, right.Decode(b.Row(i), values), fmt.Errorf("the target's collation takes its %s for another key "+
						"of the source, whose row would replace it; give the key's column a binary collation", named.DescribeKey(values)))
				}
			}
			return nil
		}
		return m.target.among(g).scan(ctx, func() func(*schemas.Batch) error { return check })
	})
}

// persist tries again after a deadlock with the sink, or a lost connection.
func (m *mender) persist(ctx context.Context, g *group, removes bool) error {
	const attempts = 20
	for attempt := 1; ; attempt++ {
		err := m.write(ctx, g, removes)
		if err == nil || !fault.IsTransient(err) || attempt == attempts {
			return err
		}
		m.drop()
		slog.Info("will repair these rows again", "cause", err)
		if err := clock.Sleep(ctx, time.Duration(attempt)*100*time.Millisecond); err != nil {
			return err
		}
	}
}

func (m *mender) drop() {
	if m.sink != nil {
		m.stats = m.stats.Add(m.sink.Stats())
		_ = m.sink.Close() // what is open is meant to be lost
		m.sink = nil
	}
}

func (m *mender) write(ctx context.Context, g *group, removes bool) (err error) {
	if m.sink == nil {
		if m.sink, err = sinktable.New(m.config); err != nil {
			return err
		}
		if _, err := m.sink.Open(ctx, m.plan); err != nil {
			return err
		}
	}
	if err := m.sink.Hold(ctx); err != nil {
		return err
	}
	if removes {
		if err := m.remove(ctx, g); err != nil {
			return err
		}
	}
	if err := m.upsert(ctx, g); err != nil {
		return err
	}
	return m.sink.Commit(ctx, offsets.Position{})
}

// eachRow passes the source's present rows for a group.
func (m *mender) eachRow(ctx context.Context, g *group, each func(id compare.Hash, row []byte) error) error {
	form := m.comparison.NewForm(compare.Left)
	return m.rows.lookUp(ctx, g, func(b *schemas.Batch) error {
		for i := range b.Len() {
			id, _, err := form.Hash(b.Row(i))
			if err == nil {
				err = each(id, b.Row(i))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (m *mender) upsert(ctx context.Context, g *group) error {
	out, values := schemas.NewBatch(m.plan.Table), make([]schemas.Value, len(m.plan.Table.Columns))
	defer out.Release()
	var written []byte
	err := m.eachRow(ctx, g, func(id compare.Hash, row []byte) (err error) {
		if written, err = m.projection.AppendRow(written[:0], row); err != nil {
			return err
		}
		if err := m.plan.Table.Decode(written, values); err != nil {
			return err
		}
		if err := m.add(out, values, g.differences[id]); err != nil || !out.Full() {
			return err
		}
		defer out.Reset()
		return m.sink.Write(ctx, 0, out)
	})
	if err != nil {
		return err
	}
	return m.sink.Write(ctx, 0, out)
}

// remove deletes the extra keys that the source still lacks, and the duplicated ones that it will put back.
func (m *mender) remove(ctx context.Context, g *group) error {
	present := map[compare.Hash]bool{}
	if err := m.eachRow(ctx, g, func(id compare.Hash, _ []byte) error { present[id] = true; return nil }); err != nil {
		return err
	}
	tombstones, values := schemas.NewBatch(m.plan.Table), slices.Repeat([]schemas.Value{{Null: true}}, len(m.plan.Table.Columns))
	defer tombstones.Release()
	for id, d := range g.differences {
		if present[id] != (d.Kind == compare.Duplicated) {
			continue
		}
		if err := m.add(tombstones, values, d); err != nil {
			return err
		}
		tombstones.Deleted = append(tombstones.Deleted, true)
	}
	if err := m.sink.Write(ctx, 0, tombstones); err != nil {
		return err
	}
	return m.sink.Apply(ctx)
}

// add appends a row, under the key as the target spells it if it has one. The
// source's spelling may find no row there, or another one, as 7 does for the text 007.
func (m *mender) add(b *schemas.Batch, values []schemas.Value, d compare.Difference) error {
	if d.Right.Rows > 0 {
		if err := m.comparison.KeyTable(compare.Right).Decode(d.RightKey, m.key); err != nil {
			return err
		}
		for i, at := range b.Table.Key {
			values[at] = m.key[i]
		}
	}
	for i, column := range b.Table.Columns {
		b.Data = schemas.AppendValue(b.Data, column.Kind, values[i])
	}
	b.EndRow()
	return nil
}
