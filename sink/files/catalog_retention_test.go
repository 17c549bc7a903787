package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// A day of commits, a minute apart, each of which would replace the whole table.
func TestReplacedCopiesAreBounded(t *testing.T) {
	for _, size := range []int64{1 << 10, 1 << 20, 50 << 20, 1 << 30, 1 << 40} {
		var next time.Time
		var merges []time.Time
		for minute := range 24 * 60 {
			now := time.Unix(int64(minute)*60, 0)
			if now.Before(next) {
				continue
			}
			next, merges = defaultTuning().postpone(next, now, size, rewriteCopies*size, defaultRetainReplaced), append(merges, now)
			oldest := slices.IndexFunc(merges, func(at time.Time) bool { return now.Sub(at) < defaultRetainReplaced })
			if kept := int64(len(merges)-oldest) * size; kept > 4*size+768<<20 {
				t.Fatalf("a table of %d bytes keeps %d", size, kept)
			}
		}
		if len(merges) < 11 || size <= 1<<20 && len(merges) != 24*60 {
			t.Errorf("a table of %d bytes is merged %d times a day", size, len(merges))
		}
	}
}

func updates(count int) []string {
	records := []string{"+1|eu|0", "+2|us|0"}
	for i := range count {
		records = append(records, []string{fmt.Sprint("1|eu|", i), "-2", fmt.Sprint("2|us|", i)}[i%3])
	}
	return records
}

func TestMergesWaitForRoom(t *testing.T) {
	setFor(t, &testTuning.cheapMerge, time.Hour)
	setFor(t, &testTuning.spareBytes, 0)
	table, c, records := tableOf(orderColumns, true), newFakeTable("file://"+t.TempDir()), updates(testTuning.foldAt+10)
	var a *attempt
	for end := 2; end <= len(records); end++ {
		if end%20 == 2 { // a restart does not forget the copies
			a = newAttempt(c.config(nil), table, nil)
			defer a.Close()
			ok(t, a.start())
		}
		ok(t, a.commit(records[:end]))
		same(t, c.live(t), latest(records[:end]))
	}
	copies := slices.DeleteFunc(tree(t, c.home), func(name string) bool { return !strings.HasSuffix(name, ".parquet") })
	if len(copies) > 4 { // two lanes' files, before and after the first merge
		t.Errorf("the table takes %d files", len(copies))
	}
	if files := tree(t, c.changes); len(files) > 11 {
		t.Errorf("the view reads %d files", len(files))
	}
	ok(t, a.Finish(t.Context()))
	same(t, c.rows(t), latest(records))
}

func TestFoldSurvivesFaultAtEveryStep(t *testing.T) {
	setFor(t, &testTuning.spareBytes, 0)
	setFor(t, &testTuning.foldAt, 2)
	table, records := tableOf(orderColumns, true), updates(3)
	atEveryStep(t, "file://"+t.TempDir(), func(dir string, steps *stepper) {
		c := newFakeTable(dir)
		ok(t, newAttempt(c.config(nil), table, nil).run(records[:3], 2))
		steps.deadly = true
		a := newAttempt(c.config(steps), table, steps)
		defer a.Close()
		if a.start() == nil && a.commit(records[:4]) == nil {
			err := a.commit(records)
			if live := c.live(t); err == nil || len(live) == 2 {
				same(t, live, latest(records))
			}
			if err == nil && len(tree(t, c.changes)) != 1 {
				t.Fatal("the changes were not folded")
			}
		}
		ok(t, errors.Join(a.Close(), follow(c.config(nil), table, records...)))
		same(t, c.rows(t), latest(records))
	})
}
