package table

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// appended publishes a table under append, with all rows still open to polling.
func (f *fixture) appended(columns, check, rows string) {
	f.Helper()
	f.sql("CREATE TABLE t (" + columns + "); INSERT INTO t VALUES " + rows)
	f.config.Incremental, f.config.CheckColumn, f.config.MaxSkew = Append, check, time.Hour
	f.must(f.run())
}

func TestReusedIDsStopAnAppendTable(t *testing.T) {
	for name, key := range map[string]string{"key": "PRIMARY KEY", "no key": ""} {
		for how, interval := range map[string]time.Duration{"with a round": time.Hour, "without": 0} {
			t.Run(name+" "+how, func(t *testing.T) {
				on(t, func(f *fixture) {
					f.config.ReconcileInterval = interval
					f.appended("id int "+key+", v int", "id", "(1, 0), (2, 0)")
					f.sql("DELETE FROM t; INSERT INTO t VALUES (1, 7), (2, 7), (3, 7)")
					for range 2 {
						f.refuses("not append-only", "id=", "ladle reset")
					}
				}, "postgres", "mysql", "sqlite")
			})
		}
	}
}

func TestReusedIDsArriveInAMirror(t *testing.T) {
	on(t, func(f *fixture) {
		f.config.Deletes = true
		f.appended("id int PRIMARY KEY, v int", "id", "(1, 0), (2, 0)")
		f.sql("DELETE FROM t; INSERT INTO t VALUES (1, 7), (2, 7), (3, 7)")
		f.expectAdded("1|7", "2|7", "3|7")
		f.expectAdded()
	})
}

func TestChangedCheckValueStopsAnAppendTable(t *testing.T) {
	on(t, func(f *fixture) {
		f.config.ReconcileInterval = time.Hour
		f.appended("id int PRIMARY KEY, at STAMP", "at", "(1, "+old+")")
		f.sql("UPDATE t SET at = '2021-01-01 00:00:00'")
		f.refuses("key id=1 was published twice")
	})
}

func TestRowThatGetsACheckValueReplacesItself(t *testing.T) {
	on(t, func(f *fixture) {
		f.appended("id int PRIMARY KEY, v int, at STAMP", "at", "(1, 0, NULL), (2, 0, NULL), (3, 0, "+old+")")
		if !f.sink.committed[0].table.Mutable {
			f.Fatal("a row without a check value was sent as one that nothing replaces")
		}
		f.sql("UPDATE t SET v = 1, at = '2021-01-01 00:00:00' WHERE id = 1; UPDATE t SET at = '2001-01-01 00:00:00' WHERE id = 2")
		f.config.ReconcileInterval = time.Hour
		f.expectAdded("1|1", "2|0")
		f.expectAdded()
	})
}

func TestKeylessRowThatGetsACheckValueStops(t *testing.T) {
	on(t, func(f *fixture) {
		f.appended("id int, at STAMP", "at", "(1, NULL), (2, "+old+")")
		f.config.ReconcileInterval = time.Hour
		f.must(f.run())
		f.config.ReconcileInterval = 0
		f.sql("UPDATE t SET at = '2021-01-01 00:00:00' WHERE id = 1")
		f.refuses("NULL in at", "--merge-key")
	})
}

func TestDefaultOfAnAddedColumnArrivesUnderAppend(t *testing.T) {
	on(t, func(f *fixture) {
		f.appended("id int PRIMARY KEY, v int", "id", "(1, 0), (2, 0)")
		want := []string{"1|0", "2|0", "1|0|5", "2|0|5"}
		if f.Kind == "mysql" {
			f.sql("ALTER TABLE t ADD grade int DEFAULT 5 AFTER id")
			want = []string{"1|0", "2|0", "1|5|0", "2|5|0"}
		} else {
			f.sql("ALTER TABLE t ADD grade int DEFAULT 5")
		}
		for range 2 {
			f.must(f.run())
			f.expect(want...)
		}
		if !f.sink.committed[2].table.Mutable {
			f.Fatal("the rows were sent again as new ones")
		}
		f.sql("UPDATE t SET v = 1")
		f.refuses("not append-only")
	})
}

func TestDefaultOfAnAddedColumnStopsAKeylessAppendTable(t *testing.T) {
	on(t, func(f *fixture) {
		f.appended("id int, v int", "id", "(1, 0), (2, 0)")
		f.sql("ALTER TABLE t ADD note int; INSERT INTO t VALUES (3, 0, 1)")
		f.expectAdded("3|0")
		f.sql("ALTER TABLE t ADD grade int DEFAULT 5")
		f.refuses("not append-only", "ladle reset")
	})
}

func TestUpdatedKeylessRowIsNotAddedTwice(t *testing.T) {
	on(t, func(f *fixture) {
		f.config.ReconcileInterval = Never
		f.appended("v int, at STAMP", "at", "(1, '2020-01-01 00:00:01'), (2, "+old+"), (3, "+old+"), (3, "+old+")")
		// Neither a late row nor a delete is a change.
		f.sql("INSERT INTO t VALUES (4, " + old + "), (3, " + old + "); DELETE FROM t WHERE v = 1")
		f.must(f.run())
		f.sql("UPDATE t SET v = 5 WHERE v = 2")
		for range 2 {
			f.refuses("at=2020-01-01 00:00:00", "--merge-key")
		}
		f.expectFirstColumn("1", "2", "3", "3", "3", "4")
	})
}

func TestKeylessRowThatRaisesItsCheckValueStops(t *testing.T) {
	const later = "at = '2021-01-01 00:00:00'"
	for name, c := range map[string]struct{ change, named string }{
		"the oldest row":  {"UPDATE t SET v = 9, " + later + " WHERE id = 1", "id=1 "},
		"the newest row":  {"UPDATE t SET " + later + " WHERE id = 4", "id=4 "},
		"every row":       {"UPDATE t SET v = v + 9, " + later, "id="},
		"beside a purge":  {"DELETE FROM t WHERE id < 3; UPDATE t SET v = 9, " + later + " WHERE id = 4", "id=4 "},
		"with a pair":     {"INSERT INTO t VALUES (2, 1, 0, '2020-06-01 00:00:00'); UPDATE t SET v = 9, " + later + " WHERE id = 3", "id=3, part=0 "},
		"beside new rows": {"INSERT INTO t VALUES (5, 0, 0, '2020-06-01 00:00:00'); UPDATE t SET " + later + " WHERE id = 2", "id=2 "},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(f *fixture) {
				f.appended("id int, part int, v int, at STAMP", "at", "(1, 0, 0, '2020-01-01 00:00:01'), (2, 0, 0, '2020-01-01 00:00:02'), "+
					"(3, 0, 0, '2020-01-01 00:00:03'), (4, 0, 0, '2020-01-01 00:00:04')")
				f.sql(c.change)
				for range 2 {
					f.refuses("not append-only", c.named, "--merge-key", "ladle reset", "--reconcile-interval never")
				}
				f.config.ReconcileInterval = Never
				f.sql("INSERT INTO t VALUES (9, 0, 0, '2022-01-01 00:00:00')")
				f.expectAdded("9|0")
			}, "postgres", "mysql")
		})
	}
}

func TestKeylessTableMayBePurged(t *testing.T) {
	for name, purge := range map[string]string{
		"old rows": "at < '2020-01-01 00:00:30'", "some old rows": "at < '2020-01-01 00:00:30' AND level <> 0", "one row": "id = 17", "all rows": "1 = 1",
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(f *fixture) {
				var rows []string
				for id := range 50 {
					rows = append(rows, fmt.Sprintf("(%d, %d, 'ping', '2020-01-01 00:00:%02d')", id, id%3, id))
				}
				f.appended("id int, level int, note varchar(9), at STAMP", "at", strings.Join(rows, ","))
				f.sql("DELETE FROM t WHERE " + purge + "; INSERT INTO t VALUES (50, 1, 'ping', '2021-01-01 00:00:00'), (51, 2, 'ping', '2021-01-01 00:00:01')")
				f.expectAdded("50|1", "51|2")
				f.config.ReconcileInterval = time.Hour
				f.expectAdded()
			}, "postgres")
		})
	}
}
