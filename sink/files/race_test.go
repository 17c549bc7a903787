package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Each job that switches a table stands still at each of its steps, for longer than others wait, while an append runs.
func TestSwitchKeepsAnAppendThatOvertakesIt(t *testing.T) {
	old, own, appended := []string{"1|eu|1", "3|eu|3"}, "2|us|2", []string{"5|eu|5", "7|us|7", "9|asia|9"}
	for _, partitionBy := range [][]string{nil, {"region"}} {
		for _, job := range []string{"merge", "compact"} {
			atEveryStep(t, fmt.Sprint("file://", t.TempDir()), func(dir string, steps *stepper) {
				c, want := newFakeTable(dir), slices.Concat(old, appended)
				c.sameNames = true
				for _, row := range old {
					ok(t, importRows(c.config(nil, partitionBy...), nil, row))
				}
				steps.pause = func() { ok(t, importRows(c.config(nil, partitionBy...), nil, appended...)) }
				config := c.config(steps, partitionBy...)
				if job == "compact" {
					_, _ = newAttempt(config, nil, steps).compact(context.Background())
				} else if config.MergeKey = []string{"id"}; importRows(config, steps, own) == nil {
					want = append(want, own)
				}
				if steps.reached {
					same(t, c.rows(t), want)
				}
			})
		}
	}
}

// An append that says it succeeded has its rows in the table, and one that fails undoes no merge.
func TestAppendThatAMergeOvertakes(t *testing.T) {
	for _, partitionBy := range [][]string{nil, {"region"}} {
		atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
			c, want := newFakeTable(dir), []string{"1|eu|10", "3|us|3"}
			c.sameNames = true
			ok(t, importRows(c.config(nil, partitionBy...), nil, "1|eu|1"))
			merge := c.config(nil, partitionBy...)
			merge.MergeKey = []string{"id"}
			steps.pause = func() { ok(t, importRows(merge, nil, "1|eu|10", "3|us|3")) }
			if importRows(c.config(steps, partitionBy...), steps, "5|eu|5", "7|us|7") == nil {
				want = append(want, "5|eu|5", "7|us|7")
			}
			if steps.reached {
				same(t, c.rows(t), want)
			}
		})
	}
}

// Each job stands still at each of its steps while a merge runs. It then goes on, or is killed after that step.
func TestPausedSwitchUndoesNoMerge(t *testing.T) {
	for _, partitionBy := range [][]string{nil, {"region"}} {
		for _, job := range []string{"merge", "compact", "killed merge"} {
			atEveryStep(t, fmt.Sprint("file://", t.TempDir()), func(dir string, steps *stepper) {
				c := newFakeTable(dir)
				c.sameNames = true
				ok(t, importRows(c.config(nil, partitionBy...), nil, "1|eu|1", "2|eu|2"))
				merge := func(steps *stepper, row string) error {
					config := c.config(steps, partitionBy...)
					config.MergeKey = []string{"id"}
					return importRows(config, steps, row)
				}
				steps.pause, steps.diesAfter = func() { ok(t, merge(nil, "1|us|10")) }, job == "killed merge"
				want := []string{"1|us|10", "2|eu|2"}
				if job == "compact" {
					_, _ = newAttempt(c.config(steps), nil, steps).compact(context.Background())
				} else if merge(steps, "3|asia|3") == nil {
					want = append(want, "3|asia|3")
				}
				if !steps.reached {
					return
				}
				if steps.diesAfter { // its own row may or may not have arrived
					ok(t, merge(nil, "3|asia|30"))
					want = []string{"1|us|10", "2|eu|2", "3|asia|30"}
				}
				same(t, c.rows(t), want)
			})
		}
	}
}

// The earlier sink's call arrives when it is dead, and cannot undo it.
func TestSinkUndoesALateSwitch(t *testing.T) {
	setFor(t, &testTuning.firstAudit, 0)
	c := newFakeTable("file://" + t.TempDir())
	a := newAttempt(c.config(nil, "region"), tableOf(orderColumns, true), nil)
	defer a.Close()
	ok(t, errors.Join(a.start(), a.commit(history[:4])))
	late := c.locations["region=eu"]
	ok(t, errors.Join(a.commit(history), a.Finish(t.Context())))
	c.locations["region=eu"] = late
	ok(t, a.commit(history))
	same(t, c.rows(t), latest(history))
}

// A job on the whole table takes back a killed append to a fixed partition, and its guards.
func TestKilledAppendToFixedPartitionIsTakenBack(t *testing.T) {
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c, want := newFakeTable(dir), numbered(0, 1)
		load := func(steps *stepper, rows []string) error {
			config := c.config(steps)
			config.Partition = []KeyValue{{"ds", "1"}}
			return importRows(config, steps, rows...)
		}
		ok(t, load(nil, want))
		steps.deadly = true
		if load(steps, numbered(1, 3)) == nil {
			want = numbered(0, 3)
		}
		ok(t, dirAt(t, dir).AwaitAppend(t.Context()))
		same(t, c.rows(t), want)
		if names := tree(t, dir); strings.Contains(fmt.Sprint(names), "incomplete") {
			t.Fatalf("a guard is left in %q", names)
		}
	})
}

// The merge is killed between its renames, and an append came just before the first.
func TestKilledSwapKeepsAnAppend(t *testing.T) {
	atEveryStep(t, t.TempDir(), func(dir string, steps *stepper) {
		ok(t, importRows(Config{TargetDir: dir}, nil, numbered(0, 2)...))
		appendRows := func(from int) {
			ok(t, importRows(Config{TargetDir: dir, Append: true}, nil, numbered(from, from+2)...))
		}
		steps.pause = func() { appendRows(2) }
		steps.diesAfter = true
		_ = importRows(Config{TargetDir: dir, MergeKey: []string{"id"}}, steps, numbered(0, 2)...)
		if appendRows(4); steps.reached {
			same(t, lines(t, dir), asLines(numbered(0, 6)...))
		}
	})
}

func TestHiveSwitchKeepsLateFiles(t *testing.T) {
	t.Parallel()
	onMetastores(t, func(t *testing.T, w *warehouse) {
		table, hive := sourceTable(t, "id:int", "region:string"), HiveConfig{Table: "t"}
		ok(t, w.load(t, Config{PartitionBy: []string{"region"}}, hive, table, textRow{"1", "eu"}))
		config := w.config(t, Config{MergeKey: []string{"id"}}, hive)
		watched := &watchedCatalog{Catalog: config.Catalog}
		watched.setLocations = func(locations map[string]string) error {
			old := must(watched.Locations(t.Context()))
			put(t, old["region=eu"]+"/000000_0", "3\n") // as Hive's INSERT does
			// A late append must not move the partition back.
			return errors.Join(watched.Catalog.SetLocations(t.Context(), locations), watched.Extend(t.Context(), old))
		}
		config.Catalog = watched
		a := newAttempt(config, table, nil)
		a.plan.Topic = ""
		ok(t, a.run([]string{"2|eu"}, 1))
		same(t, w.exported(t, "t"), []string{"1/eu", "2/eu", "3/eu"})
	})
}
