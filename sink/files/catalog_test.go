package files

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

// fakeCatalog lets faults fall between the files and the catalog. The tests of Hive use real metastores.
type fakeCatalog struct {
	*fakeTable
	steps *stepper
}

type fakeTable struct {
	home      string
	layout    *Layout // nil until it is created
	locations map[string]string
	changes   string
	commit    int64
	sameNames bool
}

func newFakeTable(home string) *fakeTable {
	return &fakeTable{home: home, locations: map[string]string{}}
}

func (c *fakeTable) config(steps *stepper, partitionBy ...string) Config {
	return Config{Catalog: fakeCatalog{c, steps}, Format: parquetFormat(), PartitionBy: partitionBy}
}

func (c fakeCatalog) Name() string { return "dw.t" }
func (c fakeCatalog) Close() error { return nil }

func (c fakeCatalog) Lock(context.Context) (func(), error) { return func() {}, nil }

func (c fakeCatalog) Locate(context.Context) (string, bool, error) {
	if location, unpartitioned := c.locations[""]; unpartitioned {
		return location, true, nil
	}
	return c.home, c.layout != nil, nil
}

// Resolve renames the columns, as Hive does.
func (c fakeCatalog) Resolve(_ context.Context, l Layout) (Layout, error) {
	l.Table, l.Columns, l.ChangeFormat = l.Table.Clone(), slices.Clone(l.Columns), parquetFormat()
	for _, columns := range [][]schemas.Column{l.Table.Columns, l.Columns} {
		for i := range columns {
			if !c.sameNames {
				columns[i].Name = "c_" + columns[i].Name
			}
		}
	}
	return l, nil
}

func (c fakeCatalog) Apply(_ context.Context, l Layout) error {
	return c.steps.step(func() error {
		if c.layout == nil && len(l.Keys) == 0 {
			c.locations[""] = c.home
		}
		c.layout = &l
		return nil
	})
}

func (c fakeCatalog) Locations(context.Context) (map[string]string, error) {
	return maps.Clone(c.locations), nil
}

func (c fakeCatalog) SetLocations(_ context.Context, locations map[string]string) error {
	return c.steps.step(func() error {
		maps.Copy(c.locations, locations)
		maps.DeleteFunc(c.locations, func(_, location string) bool { return location == "" })
		return nil
	})
}

func (c fakeCatalog) Extend(_ context.Context, locations map[string]string) error {
	return c.steps.step(func() error {
		for partition, location := range locations {
			if location != "" && c.locations[partition] == "" {
				c.locations[partition] = location
			}
		}
		return nil
	})
}

func (c fakeCatalog) SetChanges(_ context.Context, _ Layout, location string, commit int64) error {
	return c.steps.step(func() error { c.changes, c.commit = location, commit; return nil })
}

// read gives the rows of a directory with the fields id, region and qty first.
func (c *fakeTable) read(t *testing.T, location, region string, columns []schemas.Column) (rows [][]string) {
	dir, table := dirAt(t, location), &schemas.Table{Columns: columns}
	for _, file := range must(dir.FilesIn(map[string]string{"": ""})) {
		ok(t, dir.Read(context.Background(), file, parquetFormat(), table, func(b *schemas.Batch) error {
			for _, row := range rowsOf(b) {
				fields := strings.Split(row, "|")
				switch {
				case region != "":
					fields = slices.Insert(fields, 1, region)
				case columns[0].Name == OffsetColumn:
					if fields = append(fields[3:], fields[:3]...); columns[3].Name == "region" {
						fields[0], fields[1] = fields[1], fields[0]
					}
				}
				rows = append(rows, fields)
			}
			return nil
		}))
	}
	return rows
}

func (c *fakeTable) rows(t *testing.T) (rows []string) {
	for partition, location := range c.locations {
		var region string
		for _, value := range must(dataset.ParsePartition(partition)) {
			if value.Key == "region" {
				if region = value.Text; value.Null {
					region = "~"
				}
			}
		}
		for _, fields := range c.read(t, location, region, c.layout.Columns) {
			rows = append(rows, strings.Join(fields, "|"))
		}
	}
	return rows
}

// live is what the view would show.
func (c *fakeTable) live(t *testing.T) []string {
	records := c.rows(t)
	if c.changes == "" {
		return records
	}
	changes := c.read(t, c.changes, "", c.layout.ChangeColumns)
	slices.SortFunc(changes, func(a, b []string) int { return must(strconv.Atoi(a[3])) - must(strconv.Atoi(b[3])) })
	for _, fields := range changes {
		if int64(must(strconv.Atoi(fields[5]))) <= c.commit {
			records = append(records, map[string]string{"true": "-"}[fields[4]]+strings.Join(fields[:3], "|"))
		}
	}
	return latest(records)
}

func TestCatalogSurvivesFaultAtEveryStep(t *testing.T) {
	setFor(t, &testTuning.cheapMerge, time.Hour)
	onBoth(t, func(t *testing.T, root string) {
		table := tableOf(orderColumns, true)
		atEveryStep(t, root, func(dir string, steps *stepper) {
			c := newFakeTable(dir)
			steps.deadly = true
			_ = newAttempt(c.config(steps, "region"), table, steps).run(history[:8], 4)
			if c.commit > 0 {
				same(t, c.live(t), latest(history[:8]))
			}
			ok(t, follow(c.config(nil, "region"), table, history...))
			same(t, c.rows(t), latest(history))
			same(t, c.live(t), latest(history))
			same(t, stored(t, dir), latest(history))
		})
	})
}

func TestZombieLeavesCatalogRight(t *testing.T) {
	table := tableOf(orderColumns, true)
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c := newFakeTable(dir)
		steps.pause = func() { ok(t, follow(c.config(nil), table, history...)) }
		if _ = newAttempt(c.config(steps), table, steps).run(history[:8], 4); steps.reached {
			same(t, c.rows(t), latest(history))
			same(t, c.live(t), latest(history))
		}
	})
}

func TestCatalogReplaySurvivesFaultAtEveryStep(t *testing.T) {
	table := tableOf(orderColumns, true)
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c := newFakeTable(dir)
		running := newAttempt(c.config(nil, "region"), table, nil)
		defer running.Close()
		ok(t, errors.Join(running.start(), running.commit(history[:4])))
		replay := c.config(steps, "region")
		replay.Replay, steps.deadly = true, true
		err := newAttempt(replay, table, steps).run(history[:8], 100)
		if rows := c.rows(t); err != nil && !slices.Contains(rows, "5|asia|5") {
			same(t, rows, latest(history[:4]))
		} else {
			same(t, rows, latest(history[:8]))
		}
		if lost := running.commit(history[:4]); !errors.Is(lost, fault.ErrReopen) && (err == nil || lost != nil) {
			t.Fatalf("the running sink got %v", lost)
		}
		records := append(slices.Clone(history), "+7|~|7") // into a partition that the replay dropped
		ok(t, newAttempt(c.config(nil, "region"), table, nil).run(records, 4))
		same(t, c.rows(t), latest(records))
	})
}

func TestReplacedFilesStayForAWhile(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		table := tableOf(orderColumns, true)
		for _, retain := range []time.Duration{time.Hour, time.Nanosecond} {
			c := newFakeTable(root + "/" + retain.String())
			config := c.config(nil)
			config.RetainReplaced = retain
			ok(t, follow(config, table, history[:4]...))
			query := &fakeTable{layout: c.layout, locations: maps.Clone(c.locations)}
			ok(t, follow(config, table, history...))
			same(t, c.rows(t), latest(history))
			if retain == time.Hour {
				same(t, query.rows(t), latest(history[:4]))
			} else if left := tree(t, c.home); len(left) != 3 {
				t.Fatalf("want a manifest, a data file and an empty directory of changes, got %q", left)
			}
		}
	})
}

func TestDroppedTableNeedsReplay(t *testing.T) {
	table, c := tableOf(orderColumns, true), newFakeTable("file://"+t.TempDir())
	ok(t, follow(c.config(nil), table, history[:8]...))
	refused(t, follow(Config{TargetDir: c.home}, table, history...), "--hive-table dw.t")
	c = newFakeTable(c.home)
	config := c.config(nil)
	refused(t, follow(config, table, history...), "was dropped")
	config.Replay = true
	ok(t, follow(config, table, history...))
	same(t, c.rows(t), latest(history))
}

func TestImportIntoCatalog(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		c := newFakeTable(root)
		load := func(day string, overwrite bool, rows ...string) {
			config := c.config(nil)
			config.Partition, config.Overwrite = []KeyValue{{"DS", day}}, overwrite
			ok(t, importRows(config, nil, rows...))
		}
		load("1", true, "1|eu|1")
		load("2", false, "2|eu|2")
		load("2", false, "3|eu|3")
		same(t, tree(t, root), []string{"ds=1/part-m-00000.parquet", "ds=2/part-m-00000.parquet", "ds=2/part-m-00001.parquet"})
		query := &fakeTable{layout: c.layout, locations: maps.Clone(c.locations)}
		load("2", true, "4|us|4")
		load("2", false, "5|us|5")
		same(t, c.rows(t), []string{"1|eu|1", "4|us|4", "5|us|5"})
		same(t, query.rows(t), []string{"1|eu|1", "2|eu|2", "3|eu|3"})

		delete(c.locations, "ds=1")
		load("1", false, "6|us|6")
		load("2", true)
		same(t, c.rows(t), []string{"6|us|6"})
	})
}

// The sink is paused at each step of adding a partition, while a replay that lacks it switches.
func TestZombieAddsNoPartitionAfterReplay(t *testing.T) {
	table, rows := tableOf(orderColumns, false), numbered(0, 3)
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c := newFakeTable(dir)
		ok(t, follow(c.config(nil, "region"), table, rows[:2]...))
		replay := c.config(nil, "region")
		replay.Replay = true
		steps.pause = func() { ok(t, follow(replay, table, rows[:1]...)) }
		_ = newAttempt(c.config(steps, "region"), table, steps).run(rows, 100)
		ok(t, follow(c.config(nil, "region"), table, rows...))
		same(t, c.rows(t), rows)
	})
}

func TestCatalogAdoptsPartitions(t *testing.T) {
	table := tableOf(orderColumns, true)
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c := newFakeTable(dir)
		c.sameNames = true
		config := byRegion(dir)
		config.Format = parquetFormat()
		ok(t, importRows(config, nil, "1|us|0", "9|asia|9"))
		for _, steps := range []*stepper{steps, nil} {
			if config = c.config(steps, "region"); steps != nil {
				steps.deadly = true
			}
			config.Adopt = true
			if err := newAttempt(config, table, steps).run(history[:3], 100); steps == nil {
				ok(t, err)
			}
		}
		same(t, c.rows(t), append(latest(history[:3]), "9|asia|9"))
	})
}
