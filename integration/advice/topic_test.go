package advice

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

const keylessRows = "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b');"

// copied is a route whose target is up to date.
func copied(t *testing.T, table, flags string) route {
	r := newRoute(t, table)
	rig.Must(t, r.source(flags)...)
	rig.Must(t, r.sink()...)
	return r
}

func TestLostRecords(t *testing.T) {
	const flags = appends + " --partitions 1"
	lose := func(t *testing.T) route {
		t.Parallel()
		r := copied(t, keylessRows, flags)
		r.db.Exec(t, "INSERT INTO t VALUES (3, 'lost'); DELETE FROM t WHERE id = 1")
		rig.Must(t, r.source(flags)...)
		r.topic.Trim(-1)
		return r
	}
	t.Run("reset", func(t *testing.T) {
		r := lose(t)
		rig.Must(t, r.command(advisedCommand(t, r.sink(), remedy.ResetEffect))...)
		rig.Must(t, r.source(flags)...)
		rig.Must(t, r.sink()...)
		r.check(t, []string{"(2,b)", "(3,lost)"})
	})
	t.Run("skip", func(t *testing.T) {
		r := lose(t)
		mustFollow(t, r.sink(), step{says: "wrong in the target", choice: 1})
		r.check(t, []string{"(1,a)", "(2,b)"})
	})
}

func TestDeletedTopic(t *testing.T) {
	for _, startsOver := range []bool{false, true} {
		t.Run(map[bool]string{false: "reset", true: "start over"}[startsOver], func(t *testing.T) {
			t.Parallel()
			r := copied(t, twoRows, appends)
			r.topic.Delete()
			r.db.Exec(t, "DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3, 'c')")
			if startsOver {
				mustFollow(t, r.source(appends), step{says: remedy.ResetEffect, choice: 1})
				rig.Must(t, r.command(advisedCommand(t, r.sink(), remedy.ReplayEffect), r.target()...)...)
			} else {
				rig.Must(t, r.command(advisedCommand(t, r.source(appends), remedy.ResetEffect))...)
				rig.Must(t, r.source(appends)...)
			}
			rig.Must(t, r.sink()...)
			r.check(t, []string{"(2,b)", "(3,c)"})
		})
	}
}

func TestSourceAdvisesReset(t *testing.T) {
	const stamped = "CREATE TABLE t (id int, at timestamp); INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-02');"
	for _, c := range []struct {
		name, table, flags, change, stopped, mended string
		want                                        []string
	}{
		{name: "another condition", table: twoRows, flags: appends + " --where id<2", stopped: appends + " --where id>1", mended: appends + " --where id>1",
			want: []string{"(2,b)"}},
		{name: "ids that are used again", table: twoRows, flags: appends, change: "TRUNCATE t; INSERT INTO t VALUES (1, 'x'), (2, 'y')",
			stopped: appends + " --reconcile-interval 1h", mended: appends, want: []string{"(1,x)", "(2,y)"}},
		{name: "an updated row without a key", table: stamped, flags: "--incremental append --check-column at",
			change: "UPDATE t SET at = '2024-01-03' WHERE id = 1", stopped: "--incremental append --check-column at",
			mended: "--incremental lastmodified --check-column at --merge-key id", want: []string{`(1,"2024-01-03 00:00:00")`, `(2,"2024-01-02 00:00:00")`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := copied(t, c.table, c.flags)
			r.db.Exec(t, c.change)
			rig.Must(t, r.command(advisedCommand(t, r.source(c.stopped), remedy.ResetEffect))...)
			rig.Must(t, r.source(c.mended)...)
			rig.Must(t, r.sink()...)
			r.check(t, c.want)
		})
	}
}

func TestSinkSetsABadUpdateAside(t *testing.T) {
	t.Parallel()
	const flags = "--reconcile-interval 1h"
	r := copied(t, twoRows+"CREATE TABLE target (id int PRIMARY KEY, v text CHECK (v <> 'bad'))", flags)
	r.db.Exec(t, "UPDATE t SET v = 'bad' WHERE id = 1; INSERT INTO t VALUES (3, 'c'), (4, 'bad')")
	rig.Must(t, r.source(flags)...)
	dir := t.TempDir()
	mustFollow(t, r.sink(), step{says: "lacks them, or keeps an older version", fill: map[string]string{"--max-bad-rows": "2", "--bad-rows": filepath.Join(dir, "bad")}})
	r.check(t, []string{"(1,a)", "(2,b)", "(3,c)"})
	if aside := readLines(t, dir); len(aside) != 2 || slices.ContainsFunc(aside, func(line string) bool { return !strings.Contains(line, "bad") }) {
		t.Errorf("the rows set aside are %q", aside)
	}
}
