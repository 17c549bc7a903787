package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// globReader reads a text table as DuckDB does. It lists one directory after another, takes
// a missing one for empty, and opens the files afterwards.
type globReader struct {
	dir     dataset.Dir
	waiting []string // directories
	files   []string
}

func newGlobReader(t *testing.T, location string) *globReader {
	return &globReader{dir: dirAt(t, location), waiting: []string{""}}
}

// list lists up to that many more directories.
func (r *globReader) list(count int) {
	for ; count > 0 && len(r.waiting) > 0; count-- {
		sub := r.waiting[0]
		r.waiting = r.waiting[1:]
		entries, _ := r.dir.FS.List(r.dir.Abs(sub))
		for _, entry := range entries {
			switch name := path.Join(sub, entry.Name); {
			case entry.IsDir && strings.Contains(entry.Name, "="):
				r.waiting = append(r.waiting, name)
			case !entry.IsDir && strings.HasPrefix(entry.Name, "part-"):
				r.files = append(r.files, name)
			}
		}
	}
}

func (r *globReader) rows() (rows []string, err error) {
	r.list(1000)
	if len(r.files) == 0 {
		return nil, io.EOF
	}
	for _, name := range r.files {
		data, err := fs.ReadFile(r.dir.FS, r.dir.Abs(name))
		if err != nil {
			return nil, err
		}
		if !utf8.Valid(data) {
			return nil, errors.New("not text")
		}
		for _, line := range strings.Fields(string(data)) {
			if region, partitioned := strings.CutPrefix(path.Dir(name), "region="); partitioned {
				line = strings.Replace(line, ",", ","+region+",", 1)
			}
			rows = append(rows, strings.ReplaceAll(line, ",", "|"))
		}
	}
	return slices.Sorted(slices.Values(rows)), nil
}

func (r *globReader) isRightOrFails(t *testing.T, answers ...[]string) {
	t.Helper()
	rows, err := r.rows()
	isAnswer := func(answer []string) bool { return slices.Equal(rows, slices.Sorted(slices.Values(answer))) }
	if err == nil && !slices.ContainsFunc(answers, isAnswer) {
		t.Fatalf("read %q from %q, want an error or one of %q", rows, r.files, answers)
	}
}

// change is a job that takes a directory from one set of rows to another.
type change struct {
	before, after []string
	prepare       func(config Config) error
	run           func(config Config, steps *stepper) error
}

func directoryChanges() map[string]change {
	mutable, fixed := tableOf(orderColumns, true), tableOf(orderColumns, false)
	old := []string{"+1|a|1", "+2|b|2", "+3|b|3", "+4|c|4", "+5|c|5"}
	rows, added := latest(old), []string{"6|a|6", "7|a|7", "8|c|8"}
	moved := append(slices.Clone(old), "4|a|40", "3|c|30") // a only gains
	sink := func(replay bool, records []string) func(Config, *stepper) error {
		return func(config Config, steps *stepper) error {
			config.Replay = replay
			return newAttempt(config, mutable, steps).run(records, 100)
		}
	}
	load := func(options Config, rows []string) func(Config, *stepper) error {
		return func(config Config, steps *stepper) error {
			options.TargetDir, options.PartitionBy = config.TargetDir, config.PartitionBy
			return importRows(options, steps, rows...)
		}
	}
	followed := func(config Config) error { return follow(config, mutable, old...) }
	inTwoCommits := func(config Config) error { return newAttempt(config, fixed, nil).run(slices.Concat(rows, added), 5) }
	merge := Config{MergeKey: []string{"id"}}
	imported := func(config Config) error {
		return errors.Join(importRows(config, nil, rows...), load(merge, rows[:1])(config, nil))
	}
	return map[string]change{
		"merge":  {rows, latest(moved), followed, sink(false, moved)},
		"commit": {rows, slices.Concat(rows, added), followed, sink(false, append(slices.Clone(old), "+6|a|6", "+7|a|7", "+8|c|8"))},
		"replay": {rows, latest(moved), followed, sink(true, moved)},
		"compact": {slices.Concat(rows, added), slices.Concat(rows, added), inTwoCommits, func(config Config, steps *stepper) error {
			a := newAttempt(Config{TargetDir: config.TargetDir}, nil, steps)
			defer a.Close()
			_, err := a.compact(context.Background())
			return err
		}},
		"append":    {rows, slices.Concat(rows, added), imported, load(Config{Append: true}, added)},
		"merge-key": {rows, latest(moved), imported, load(merge, moved[len(old):])},
		"replace": {added[:1], rows, func(config Config) error { return importRows(config, nil, added[0]) },
			load(Config{DeleteTargetDir: true}, rows)},
	}
}

// Before each step the directory is as a kill there would leave it. A reader then reads all of it, and
// those that listed it at earlier steps open their files.
func TestReaderGetsRightAnswerOrError(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		for name, c := range directoryChanges() {
			for _, partitionBy := range [][]string{nil, {"region"}} {
				if strings.HasPrefix(root, "hdfs") && (partitionBy == nil || name != "merge" && name != "append") {
					continue // HDFS is slower, and gets a sample
				}
				t.Run(fmt.Sprint(name, partitionBy), func(t *testing.T) {
					config := Config{TargetDir: fmt.Sprint(root, "/", name, len(partitionBy), "/t"), PartitionBy: partitionBy}
					ok(t, c.prepare(config))
					dir := dirAt(t, config.TargetDir)
					listings := map[string]*globReader{}
					look := func() {
						reader := &globReader{dir: dir, waiting: []string{""}}
						reader.list(1000)
						listings[fmt.Sprint(reader.files)] = reader
						for _, reader := range listings {
							reader.isRightOrFails(t, c.before, c.after)
						}
					}
					steps := &stepper{at: 1}
					steps.pause = func() {
						steps.at++
						look()
					}
					ok(t, c.run(config, steps))
					look()
					same(t, must(newGlobReader(t, config.TargetDir).rows()), c.after)
				})
			}
		}
	})
}

// The reader lists some partitions before a whole job, and the rest after it.
func TestSlowReaderMissesNoMovedRow(t *testing.T) {
	for _, name := range []string{"merge", "replay", "compact", "merge-key"} {
		c, config := directoryChanges()[name], byRegion(t.TempDir()+"/t")
		ok(t, c.prepare(config))
		var readers []*globReader
		for listed := range 5 {
			readers = append(readers, newGlobReader(t, config.TargetDir))
			readers[listed].list(listed)
		}
		ok(t, c.run(config, nil))
		for _, reader := range readers {
			reader.isRightOrFails(t, c.before, c.after)
		}
	}
}

// A partition's oldest file stays in both cases, but keeps its name only if no row comes from another partition.
func TestOnlyMovedRowsRenameAFile(t *testing.T) {
	for renamed, changes := range map[bool][]string{false: {"3|a|30", "4|b|40"}, true: {"3|b|30", "4|a|40"}} {
		config, table := byRegion(t.TempDir()), tableOf(orderColumns, true)
		records := []string{"+1|a|1", "+2|b|2", "+3|a|3", "+4|b|4"}
		ok(t, follow(config, table, records[:2]...))
		oldest := must(dirAt(t, config.TargetDir).Files(nil))[0].Path
		ok(t, os.Chtimes(oldest, time.Time{}, time.Now().Add(-time.Hour)))
		ok(t, errors.Join(follow(config, table, records...), follow(config, table, append(records, changes...)...)))
		if _, err := os.Stat(oldest); errors.Is(err, fs.ErrNotExist) != renamed {
			t.Errorf("after %q: %v", changes, err)
		}
		same(t, stored(t, config.TargetDir), latest(append(records, changes...)))
	}
}

// No file that a reader has listed can tell it of a partition that did not exist, so the merge waits for it.
func TestMergeIntoNewPartitionWaitsForReaders(t *testing.T) {
	setFor(t, &dataset.ListingTime, time.Millisecond)
	config, table := byRegion(t.TempDir()), tableOf(orderColumns, true)
	ok(t, follow(config, table, "+1|a|1", "+2|a|2", "1|b|1"))
	ok(t, follow(config, table, "+1|a|1", "+2|a|2", "1|b|1", "2|new|2"))
	if wait := must(dirAt(t, config.TargetDir).Peek()).Wait; wait < dataset.ListingTime {
		t.Fatalf("the guards stood for %s", wait)
	}
}

// A wait of an hour would outlast the test.
func TestFirstRowsOfADirectoryWaitForNoReader(t *testing.T) {
	setFor(t, &dataset.ListingTime, time.Hour)
	rows := []string{"1|a|1", "2|b|2", "3|c|3"}
	for _, options := range []Config{{Append: true}, {DeleteTargetDir: true}} {
		for _, dir := range []string{t.TempDir(), t.TempDir() + "/new"} {
			options.TargetDir, options.PartitionBy = dir, []string{"region"}
			ok(t, importRows(options, nil, rows...))
			same(t, must(newGlobReader(t, dir).rows()), rows)
		}
	}
	dir := t.TempDir()
	ok(t, follow(byRegion(dir), tableOf(orderColumns, true), "+1|a|1", "+2|b|2", "3|c|3"))
	same(t, must(newGlobReader(t, dir).rows()), rows)
}

func TestAppendToSeveralPartitionsWaitsForReaders(t *testing.T) {
	setFor(t, &dataset.ListingTime, 200*time.Millisecond)
	config := byRegion(t.TempDir())
	config.Append = true
	ok(t, importRows(config, nil, "1|a|1"))
	began := time.Now()
	ok(t, importRows(config, nil, "2|a|2", "3|b|3"))
	if took := time.Since(began); took < dataset.ListingTime {
		t.Fatalf("it took only %s", took)
	}
}

// To the sink, the directory looks empty.
func TestSinkTakesBackAKilledFirstAppend(t *testing.T) {
	atEveryStep(t, t.TempDir(), func(dir string, steps *stepper) {
		steps.deadly = true
		if importRows(Config{TargetDir: dir, Append: true}, steps, "1|a|1", "2|a|2") == nil {
			return
		}
		ok(t, follow(Config{TargetDir: dir}, tableOf(orderColumns, true), "+1|a|10"))
		same(t, must(newGlobReader(t, dir).rows()), []string{"1|a|10"})
	})
}

// One merge makes the partition, and the next moves a row there. HDFS, because a local merge would wait too.
func TestReaderMissesNoRowMovedToARecentPartition(t *testing.T) {
	config, table := byRegion(testenv.HDFS(t)+"/t"), tableOf(orderColumns, true)
	records := []string{"+1|a|1", "+2|a|2", "3|new|3", "1|new|1"}
	ok(t, follow(config, table, records[:2]...))
	setFor(t, &dataset.ListingTime, time.Hour)
	setFor(t, &testTuning.cheapMerge, time.Hour)
	reader := newGlobReader(t, config.TargetDir)
	reader.list(1)
	a := newAttempt(config, table, nil)
	defer a.Close()
	ok(t, errors.Join(a.start(), a.commit(records[:3]), a.commit(records)))
	reader.isRightOrFails(t, latest(records[:2]), latest(records[:3]), latest(records))
	ok(t, a.Finish(t.Context()))
	same(t, stored(t, config.TargetDir), latest(records))
}
