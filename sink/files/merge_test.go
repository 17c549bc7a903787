package files

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/fs"
)

func randomChanges(seed uint64, count, keys int) (records []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	for i := range count {
		if id := random.IntN(keys); random.IntN(5) == 0 {
			records = append(records, fmt.Sprint("-", id))
		} else {
			records = append(records, fmt.Sprintf("%d|%s|%d", id, []string{"eu", "a/b", "", "~"}[random.IntN(4)], i))
		}
	}
	return records
}

func TestMergeAgreesWithModel(t *testing.T) {
	setFor(t, &testTuning.cheapMerge, time.Hour)
	for name, f := range allFormats() {
		for seed, partitionBy := range [][]string{nil, {"region"}} {
			t.Run(fmt.Sprint(name, partitionBy), func(t *testing.T) {
				config, records := Config{TargetDir: t.TempDir(), Format: f, PartitionBy: partitionBy}, randomChanges(uint64(seed), 200, 60)
				a := newAttempt(config, tableOf(orderColumns, true), nil)
				defer a.Close()
				ok(t, a.start())
				for upTo := 1; upTo <= len(records); upTo += 1 + upTo%23 {
					ok(t, a.commit(records[:upTo]))
					same(t, stored(t, config.TargetDir), latest(records[:upTo]))
				}
			})
		}
	}
}

func TestMergeInBuckets(t *testing.T) {
	setFor(t, &testTuning.mergeKeys, 100)
	setFor(t, &testTuning.mergeSpool, 4<<10)
	dir, records := t.TempDir(), randomChanges(7, 6000, 2500)
	ok(t, newAttempt(byRegion(dir), tableOf(orderColumns, true), nil).run(records, 2000))
	same(t, stored(t, dir), latest(records))
}

func TestMergeWhenPartitionIsInKey(t *testing.T) {
	dir, table := t.TempDir(), tableOf(orderColumns, true)
	table.Key = []int{0, 1}
	records := []string{"+1||1", "+1|eu|2", "+1|a=b|3", "+1|us|4", "1||10", "-1|a=b"}
	ok(t, newAttempt(byRegion(dir), table, nil).run(records, 4))
	same(t, stored(t, dir), []string{"1||10", "1|eu|2", "1|us|4"})
}

// openCounter notes the data files that are read.
type openCounter struct {
	fs.FS
	opened *[]string
}

func (c openCounter) Open(name string) (fs.File, error) {
	if strings.Contains(name, "/part-") {
		*c.opened = append(*c.opened, path.Base(path.Dir(name)))
	}
	return c.FS.Open(name)
}

func TestMergeTouchesOnlyWhatChanged(t *testing.T) {
	dir, table := t.TempDir(), tableOf(orderColumns, true)
	var records []string
	for id := range 2000 {
		records = append(records, fmt.Sprintf("+%d|p%d|0", id, id/100))
	}
	records = append(records, "5|p0|1", "720|p7|1", "721|p7|1", "9000|p3|1")
	ok(t, newAttempt(byRegion(dir), table, nil).run(records[:2001], 2000))
	before := must(dirAt(t, dir).Files(nil))

	var opened []string
	a := newAttempt(byRegion(dir), table, nil)
	a.openFS = func(context.Context, string) (fs.FS, string, error) {
		return openCounter{fs.Local(), &opened}, dir, nil
	}
	ok(t, a.run(records, 10))
	after := must(dirAt(t, dir).Files(nil))
	for _, file := range before {
		if slices.Contains(after, file) == (file.Partition == "region=p7") {
			t.Errorf("%s: rewritten or kept wrongly", file.Path)
		}
	}
	// The file that the first merge wrote is read once, to learn its keys.
	same(t, slices.Compact(slices.Sorted(slices.Values(opened))), []string{"region=p0", "region=p7"})
	same(t, stored(t, dir), latest(records))
}

func TestCostlyMergeWaits(t *testing.T) {
	setFor(t, &testTuning.cheapMerge, 0)
	dir := t.TempDir()
	a := newAttempt(Config{TargetDir: dir}, tableOf(orderColumns, true), &stepper{})
	defer a.Close()
	ok(t, errors.Join(a.start(), a.commit(history[:8])))
	f := a.job.(*follower)
	if f.mergeAfter.IsZero() {
		t.Fatal("no rest follows a costly merge")
	}
	f.mergeAfter = time.Now().Add(time.Hour)
	ok(t, a.commit(history))
	same(t, stored(t, dir), latest(history[:8]))
	ok(t, a.Finish(context.Background()))
	same(t, stored(t, dir), latest(history))
}

func TestSmallFilesAreJoined(t *testing.T) {
	dir, rows := t.TempDir(), numbered(0, 1000)
	ok(t, newAttempt(Config{TargetDir: dir}, tableOf(orderColumns, false), nil).run(rows, 1))
	same(t, stored(t, dir), rows)
	if files := must(dirAt(t, dir).Files(nil)); len(files) > 20 {
		t.Fatalf("%d files", len(files))
	}
}

func TestSnapshotIsWrittenOnce(t *testing.T) {
	dir, rows := t.TempDir(), numbered(1000, 3001)
	records := slices.Clone(rows)
	for i := range records[:2000] {
		records[i] = "+" + records[i]
	}
	// Each of its files has 50 rows of 13 bytes, which is small here, but not tiny.
	config, table := Config{TargetDir: dir, FileSize: 64 << 10}, tableOf(orderColumns, false)
	a := newAttempt(config, table, nil)
	ok(t, a.run(records[:2000], 100))
	if a.FileBytes() != 2000*13 {
		t.Fatalf("wrote %d bytes for %d", a.FileBytes(), 2000*13)
	}
	ok(t, follow(config, table, records...))
	same(t, stored(t, dir), rows)
	if files := must(dirAt(t, dir).Files(nil)); len(files) > 2 {
		t.Fatalf("%d files after the snapshot", len(files))
	}
}

func TestCompactBesideRunningSink(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		config, table := byRegion(root), tableOf(orderColumns, true)
		config.Format = textFormat("\t", "gzip")
		running := newAttempt(config, table, nil)
		defer running.Close()
		ok(t, errors.Join(running.start(), running.commit(history[:4])))
		running.job.(*follower).mergeAfter = time.Now().Add(time.Hour)
		ok(t, running.commit(history[:8]))

		done := must(Compact(context.Background(), Config{TargetDir: root}))
		if want := (Compaction{Merged: 4, FilesBefore: 4, FilesAfter: 3}); done != want {
			t.Fatalf("got %+v, want %+v", done, want)
		}
		same(t, stored(t, root), latest(history[:8]))
		if err := running.commit(history); !errors.Is(err, fault.ErrReopen) {
			t.Fatalf("the running sink got %v", err)
		}
		ok(t, follow(config, table, history...))
		same(t, stored(t, root), latest(history))
	})
}

func TestSinkWaitsForLiveVisitor(t *testing.T) {
	setFor(t, &dataset.TakeoverTimeout, time.Second)
	dir, table := t.TempDir(), tableOf(orderColumns, true)
	ok(t, follow(Config{TargetDir: dir}, table, history[:4]...))
	visitor, _, err := dirAt(t, dir).Take(context.Background(), dataset.Visitor)
	ok(t, err)
	done := make(chan error)
	go func() { done <- follow(Config{TargetDir: dir}, table, history...) }()
	time.Sleep(dataset.TakeoverTimeout * 3 / 2)
	ok(t, visitor.Check())
	visitor.Leave()
	ok(t, <-done)
}

func TestFileMovedDuringCompactionStaysAway(t *testing.T) {
	dir, table, rows := t.TempDir(), tableOf(orderColumns, false), numbered(0, compactAt)
	steps := &stepper{}
	a := newAttempt(Config{TargetDir: dir}, table, steps)
	defer a.Close()
	ok(t, a.start())
	for upTo := 1; upTo < len(rows); upTo++ {
		ok(t, a.commit(rows[:upTo]))
	}
	// The step after the first file is read is the start of the file that replaces it.
	files := must(dirAt(t, dir).Files(nil))
	steps.at, steps.pause = steps.count+1, func() { ok(t, fs.Local().Remove(files[0].Path)) }
	if err := a.job.(*follower).compact(context.Background(), files); !fault.IsTransient(err) {
		t.Fatalf("got %v", err)
	}
	ok(t, follow(Config{TargetDir: dir}, table, rows...))
	same(t, stored(t, dir), rows[1:])
}

// A key must come back from each format as the very bytes that the topic has, or its row would be kept twice.
func TestEveryKindOfKeyIsMatched(t *testing.T) {
	keys := map[string][]string{
		"int": {"0", "2147483647"}, "decimal(20,2)": {"0.00", "1.28", "123456789012345678.90"}, "number": {"1.50", "100"},
		"date": {"0001-01-01", "1582-10-10"}, "time": {"00:00:00", "23:59:59.5"}, "boolean": {"true", "false"},
		"timestamp": {"1969-12-31 23:59:59.999999"}, "timestamptz": {"2024-03-01 09:00:00+00:00"},
		"timestamp(9)": {"2024-03-01 09:00:00.123456789", "2024-03-01 09:00:00"}, "timestamptz(7)": {"2024-03-01 09:00:00.1+00:00"},
		"bytes": {"00ff", "00"}, "string": {"a", "A", "a ", "a,\"b\n"}, "double": {"0.1", "1e+300"}, "float": {"0.1"},
	}
	for name, f := range allFormats() {
		for kind, values := range keys {
			t.Run(name+" "+kind, func(t *testing.T) {
				var old, updated []string
				for _, value := range values {
					old, updated = append(old, "+"+value+"|0"), append(updated, value+"|1")
				}
				dir := t.TempDir()
				ok(t, newAttempt(Config{TargetDir: dir, Format: f}, tableOf("id "+kind+", qty int", true), nil).run(append(old, updated...), len(old)))
				same(t, stored(t, dir), updated)
			})
		}
	}
}

func TestLossyValuesAreCounted(t *testing.T) {
	dir, table := t.TempDir(), tableOf(orderColumns, true)
	config := Config{TargetDir: dir, Format: must(choose.Spec{Text: text.Options{HiveDelims: new("")}}.Format())}
	a := newAttempt(config, table, nil)
	ok(t, a.run([]string{"+1|a\nb|1", "+2|c|2", "2|c\rd|2"}, 2))
	if same(t, lines(t, dir), []string{"1,ab,1", "2,cd,2"}); a.Lossy() != 2 {
		t.Fatalf("counted %d", a.Lossy())
	}
	// Dropping part of a key would make it match no later change, or another row's.
	config.TargetDir = t.TempDir()
	refused(t, follow(config, tableOf("id string, qty int", true), "+a\nb|1"), "part of the key")
}
