package files

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// history has new rows, an update, a row that changes partition, a delete and a key that returns.
var history = []string{
	"+1|eu|1", "+2|eu|2", "+3|us|3", "+4|~|4",
	"1|eu|10", "2|us|20", "-4", "5|asia|5",
	"-1", "4|eu|40", "3|us|30", "3|us|31",
}

func byRegion(dir string) Config { return Config{TargetDir: dir, PartitionBy: []string{"region"}} }

func numbered(from, to int) (rows []string) {
	for id := from; id < to; id++ {
		rows = append(rows, fmt.Sprintf("%d|r%d|%d", id, id%5, id))
	}
	return rows
}

func TestStreamSurvivesFaultAtEveryStep(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		for name, records := range map[string][]string{"changing": history, "appended": numbered(0, 6)} {
			table := tableOf(orderColumns, name == "changing")
			atEveryStep(t, root+"/"+name, func(dir string, steps *stepper) {
				steps.deadly = true
				if err := newAttempt(byRegion(dir), table, steps).run(records, 4); steps.reached && err != nil && !errors.Is(err, errInjected) {
					t.Fatal(err)
				}
				// The recovery is killed too.
				_ = newAttempt(byRegion(dir), table, &stepper{at: 1 + steps.at%9, deadly: true}).run(records, 4)
				ok(t, newAttempt(byRegion(dir), table, nil).run(records, 5))
				same(t, stored(t, dir), latest(records))
				if hidden := slices.DeleteFunc(tree(t, dir), func(name string) bool { return name[0] != '_' }); len(hidden) != 1 {
					t.Fatalf("more than the manifest is left: %q", hidden)
				}
			})
		}
	})
}

func TestZombieIsFenced(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		table, more := tableOf(orderColumns, true), append(slices.Clone(history), "2|eu|21", "6|us|6")
		atEveryStep(t, root, func(dir string, steps *stepper) {
			steps.pause = func() { ok(t, newAttempt(byRegion(dir), table, nil).run(more, 100)) }
			zombie := newAttempt(byRegion(dir), table, steps)
			defer zombie.Close()
			err := zombie.start()
			for upTo := 4; err == nil && upTo <= len(history); upTo += 4 {
				err = zombie.commit(history[:upTo])
			}
			if !steps.reached {
				return
			}
			if err == nil {
				err = zombie.commit(history)
			}
			if !errors.Is(err, fault.ErrFenced) {
				t.Fatalf("the zombie got %v", err)
			}
			same(t, stored(t, dir), latest(more))
		})
	})
}

func TestUnfinishedManifest(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		config, table, rows := Config{TargetDir: root}, tableOf(orderColumns, false), numbered(0, 30)
		manifest := func() string {
			names := tree(t, root)
			return root + "/" + names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "manifest-") })]
		}
		ok(t, follow(config, table, rows[:10]...))
		for i, content := range []string{"", `{"version":1,"position":{"vers`} {
			put(t, fmt.Sprintf("%s/manifest-%012d", strings.TrimSuffix(manifest(), "/"+path.Base(manifest())), 100*(i+1)), content)
			ok(t, follow(config, table, rows[:20+10*i]...))
		}
		same(t, stored(t, root), rows)

		only := manifest()
		for content, words := range map[string]string{`{"version":99}`: "upgrade Ladle", "{": "ladle replay"} {
			file := dirAt(t, only)
			ok(t, file.FS.Remove(file.Path))
			put(t, only, content)
			refused(t, follow(config, table, rows...), words)
		}
	})
}

func TestMovedFilesAreNotWrittenAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		config, table, rows := Config{TargetDir: root}, tableOf(orderColumns, false), numbered(0, 310)
		ok(t, follow(config, table, rows[:300]...))
		dir := dirAt(t, root)
		for _, file := range must(dir.Files(nil)) {
			ok(t, dir.FS.Remove(file.Path))
		}
		ok(t, follow(config, table, rows...))
		same(t, stored(t, root), rows[300:])
	})
}

func TestIdleCommitWritesNothing(t *testing.T) {
	steps := &stepper{}
	a := newAttempt(Config{TargetDir: t.TempDir()}, tableOf(orderColumns, true), steps)
	defer a.Close()
	ok(t, errors.Join(a.start(), a.commit(history)))
	before := steps.count
	if ok(t, a.commit(history)); steps.count != before {
		t.Fatalf("an idle commit took %d steps", steps.count-before)
	}
}

func TestSinkRefusesFalseFooting(t *testing.T) {
	root, table := t.TempDir(), tableOf(orderColumns, true)
	ok(t, follow(byRegion(root+"/t"), table, history...))
	before := tree(t, root)
	for words, change := range map[string]func(*attempt){
		"is partitioned by region": func(a *attempt) { a.config.PartitionBy = nil },
		"holds text files, and":    func(a *attempt) { a.config.Format = parquetFormat() },
		"with other options":       func(a *attempt) { a.config.Format = textFormat("\t", "") },
		"--keep-history=false":     func(a *attempt) { a.config.KeepHistory = true },
		"follows topic shop.t":     func(a *attempt) { a.plan.Topic = "other" },
		"neither holds":            func(a *attempt) { a.plan.Table = tableOf("id long, region string, qty date", true) },
		"is inside":                func(a *attempt) { a.config.TargetDir += "/region=eu" },
		"--adopt":                  func(a *attempt) { a.config.TargetDir = root },
	} {
		a := newAttempt(byRegion(root+"/t"), table, nil)
		change(a)
		refused(t, a.run(nil, 1), words)
	}
	same(t, tree(t, root), before)

	running := newAttempt(byRegion(root+"/t"), table, nil)
	defer running.Close()
	ok(t, errors.Join(running.start(), fs.Local().RemoveAll(root+"/t")))
	refused(t, running.commit(append(history, "9|eu|9")), "was removed")
	same(t, tree(t, root), nil)
}

func TestAdopt(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		put(t, root+"/part-m-00000", "1,eu,1\n2,null,2\n")
		put(t, root+"/part-m-00001", "3,us,3\n")
		put(t, root+"/_SUCCESS", "")
		table, records := tableOf(orderColumns, true), []string{"+1|eu|10", "+4|us|4"}
		refused(t, follow(Config{TargetDir: root}, table, records...), "--adopt")
		refused(t, follow(Config{TargetDir: root, Adopt: true, Format: parquetFormat()}, table, records...), "format flags")
		refused(t, follow(Config{TargetDir: root, Adopt: true, PartitionBy: []string{"region"}}, table, records...), "--partition-by")
		ok(t, follow(Config{TargetDir: root, Adopt: true}, table, records...))
		same(t, lines(t, root), []string{"1,eu,10", "2,null,2", "3,us,3", "4,us,4"})
		if !slices.Contains(tree(t, root), "part-m-00001") {
			t.Fatal("a file with no changed key was rewritten")
		}
		ok(t, follow(Config{TargetDir: root}, table, append(records, "+3|us|30")...))
		same(t, lines(t, root), []string{"1,eu,10", "2,null,2", "3,us,30", "4,us,4"})
	})
}

func TestSchemaEvolves(t *testing.T) {
	for name, f := range allFormats() {
		t.Run(name, func(t *testing.T) {
			config := Config{TargetDir: t.TempDir(), Format: f}
			records := []string{"+1|1.5|1", "+2|2.5|2", "+3|3.5|3", "3|3.5|30", "1|new|1.25|5000000000", "4|only"}
			first := newAttempt(config, tableOf("id int, price decimal(3,1), qty int", true), nil)
			ok(t, errors.Join(first.start(), first.commit(records[:3])))
			first.job.(*follower).mergeAfter = time.Now().Add(time.Hour) // leaves a change in the old shape
			ok(t, errors.Join(first.commit(records[:4]), first.Close()))
			ok(t, follow(config, tableOf("id long, note string, price decimal(9,2), qty long", true), records[:5]...))
			ok(t, follow(config, tableOf("id long, note string", true), records...))
			same(t, stored(t, config.TargetDir), []string{"1|1.25|5000000000|new", "2|2.50|2|~", "3|3.50|30|~", "4|~|~|only"})
		})
	}
}

func TestKeepHistory(t *testing.T) {
	config := Config{TargetDir: t.TempDir(), KeepHistory: true}
	records := []string{"1|eu|1", "1|eu|2", "-1", "1|us|3|new"}
	ok(t, follow(config, tableOf(orderColumns, true), records[:3]...))
	ok(t, follow(config, tableOf(orderColumns+", note string", true), records...))
	must(Compact(context.Background(), Config{TargetDir: config.TargetDir}))
	same(t, stored(t, config.TargetDir), []string{"1|eu|1|0|false|~", "1|eu|2|1|false|~", "1|~|~|2|true|~", "1|us|3|3|false|new"})
	refused(t, follow(Config{TargetDir: t.TempDir()}, tableOf(orderColumns, false), "-1"), "--keep-history")
}
