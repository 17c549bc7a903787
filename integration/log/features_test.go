package log

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/internal/testenv/edges"
)

const (
	twoColumns = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'a');"
	twoTables  = twoColumns + "CREATE TABLE u (id int PRIMARY KEY, v varchar(20)); INSERT INTO u VALUES (1, 'a');"
)

func numbered(first, last int, value string) (rows []string) {
	for id := first; id <= last; id++ {
		rows = append(rows, fmt.Sprintf("%d|%s", id, value))
	}
	return rows
}

func TestChanges(t *testing.T) {
	one := records("1|a")
	allServers.play(t, []scenario{
		{name: "every version", setup: twoColumns, snapshot: one, steps: []step{
			{sql: "BEGIN; INSERT INTO t VALUES (9, 'undone'); ROLLBACK"},
			{
				sql:  "BEGIN; INSERT INTO t VALUES (2, 'a'); UPDATE t SET v = 'b'; UPDATE t SET v = NULL WHERE id = 2; DELETE FROM t WHERE id = 1; COMMIT",
				want: records("2|a", "1|b", "2|b", "2|<NULL>", "1|deleted"),
			},
			{sql: "INSERT INTO t VALUES (1, 'c'); DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, '')", stopped: true, want: records("1|c", "1|deleted", "1|")},
		}},
		{
			name: "changed keys", snapshot: records("1|x|a", "2|x|b"),
			setup: "CREATE TABLE t (id int, part varchar(5), v varchar(5), PRIMARY KEY (id, part)); INSERT INTO t VALUES (1, 'x', 'a'), (2, 'x', 'b')",
			steps: []step{
				{sql: "UPDATE t SET part = 'X' WHERE id = 1", want: records("1|x|deleted", "1|X|a")},
				{
					sql:  "BEGIN; UPDATE t SET id = 3 WHERE id = 2; UPDATE t SET id = 2, part = 'x' WHERE id = 1; COMMIT",
					want: records("2|x|deleted", "3|x|b", "1|X|deleted", "2|x|a"),
				},
			},
		},
		{name: "truncate", setup: twoColumns, flags: []string{"--max-delete-percent", "1"}, snapshot: one, steps: []step{
			{sql: "INSERT INTO t VALUES (2, 'b')", want: records("2|b")},
			{sql: "TRUNCATE t; INSERT INTO t VALUES (2, 'again'), (3, 'c')", want: records("1|deleted", "2|again", "3|c")},
			{sql: "INSERT INTO t VALUES (4, 'd'); TRUNCATE t", stopped: true, settles: true},
		}},
		{
			name: "generated columns", snapshot: records("1|1|2"),
			setup: "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (n * 2) STORED); INSERT INTO t (id, n) VALUES (1, 1)",
			steps: []step{
				{sql: "INSERT INTO t (id, n) VALUES (2, 5)", want: records("2|5|10")},
				{sql: "UPDATE t SET n = 3, id = 3 WHERE id = 1", want: records("1|deleted", "3|3|6")},
			},
		},
		{name: "no deletes", setup: twoColumns, flags: []string{"--no-deletes"}, snapshot: one, steps: []step{
			{sql: "DELETE FROM t; INSERT INTO t VALUES (2, 'b')", want: records("2|b")},
			{sql: "TRUNCATE t; INSERT INTO t VALUES (3, 'c')", want: records("3|c")},
			{sql: "UPDATE t SET id = 4", want: records("3|deleted", "4|c")},
		}},
		{
			name: "columns", flags: []string{"--columns", "id,w,v"}, snapshot: records("1|w|v"),
			setup: "CREATE TABLE t (secret varchar(9), v varchar(9), id int PRIMARY KEY, w varchar(9)); INSERT INTO t VALUES ('s', 'v', 1, 'w')",
			steps: []step{
				{sql: "UPDATE t SET v = 'v2', secret = 's2'", want: records("1|w|v2")},
				{sql: "ALTER TABLE t DROP secret, ADD other int; UPDATE t SET w = 'w2'", want: records("1|w2|v2")},
				{sql: "DELETE FROM t", want: records("1|deleted")},
			},
		},
		{name: "where", setup: twoColumns + "INSERT INTO t VALUES (2, 'x')", flags: []string{"--where", "v < 'x'"}, snapshot: one, steps: []step{
			{sql: "INSERT INTO t VALUES (3, 'y'), (4, 'b')", want: records("4|b")},
			{sql: "UPDATE t SET v = 'z' WHERE id IN (1, 3)", want: records("1|deleted")},
			{sql: "UPDATE t SET v = 'c' WHERE id = 2", want: records("2|c")},
			{sql: "DELETE FROM t WHERE id IN (1, 3, 4)", stopped: true, want: records("4|deleted")},
		}},
		{
			name: "type mappings", snapshot: records("1|1.50|2024-02-29|7"),
			flags: []string{"--map-column-java", "id=String,price=String,n=Long", "--map-type", "date=String"},
			setup: "CREATE TABLE t (id int PRIMARY KEY, price decimal(6,2), day date, n int); INSERT INTO t VALUES (1, 1.5, '2024-02-29', 7)",
			steps: []step{
				{sql: "UPDATE t SET id = 10, price = -0.1", want: records("1|deleted", "10|-0.10|2024-02-29|7")},
				{sql: "INSERT INTO t VALUES (2, 0, '1999-01-01', NULL)", want: records("2|0.00|1999-01-01|<NULL>")},
				{sql: "TRUNCATE t", want: records("2|deleted", "10|deleted")},
			},
		},
		{
			name: "soft deletes", flags: []string{"--soft-delete-column", "gone"}, snapshot: records("1|<NULL>"),
			setup: "CREATE TABLE t (id int PRIMARY KEY, gone date); INSERT INTO t VALUES (1, NULL), (2, '2024-01-01')",
			steps: []step{
				{sql: "UPDATE t SET gone = '2024-01-02' WHERE id = 1", want: records("1|deleted")},
				{sql: "UPDATE t SET gone = NULL WHERE id = 2", want: records("2|<NULL>")},
				{sql: "DELETE FROM t WHERE id = 2", want: records("2|deleted")},
			},
		},
	})
}

func TestSchemaChanges(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		widen := "ALTER TABLE t MODIFY n bigint"
		if f.db.Kind == "postgres" {
			widen = "ALTER TABLE t ALTER n TYPE bigint"
		}
		scenario{setup: twoColumns, snapshot: records("1|a"), steps: []step{
			{sql: "ALTER TABLE t ADD n int; INSERT INTO t VALUES (2, 'b', 2)", want: records("2|b|2")},
			{sql: widen + "; INSERT INTO t VALUES (3, 'c', 5000000000)", want: records("3|c|5000000000")},
			{sql: "INSERT INTO t VALUES (4, 'd', 4); ALTER TABLE t ADD w int; INSERT INTO t VALUES (5, 'e', 5, 5)", stopped: true, want: records("4|d|4|<NULL>", "5|e|5|5")},
			{sql: "UPDATE t SET n = 6 WHERE id = 5; ALTER TABLE t DROP v; DELETE FROM t WHERE id = 4", stopped: true, settles: true},
			{sql: "ALTER TABLE t DROP n; UPDATE t SET w = 9", settles: true},
		}}.play(t, f)
	})
}

func TestEdgeValuesHaveTheSnapshotsBytes(t *testing.T) { allServers.each(t, testEdgeValues) }

// testEdgeValues has the log give the rows of the snapshot again, by inserts and by updates.
func testEdgeValues(t *testing.T, f *fixture) {
	columns := edges.MySQL
	if f.db.Kind == "postgres" {
		columns = edges.Postgres
	}
	edges.Fill(t, f.db, "t", columns, true)
	f.exec("INSERT INTO t_back SELECT * FROM t")
	f.once()
	f.exec("DELETE FROM t; INSERT INTO t SELECT * FROM t_back; UPDATE t SET id = id + 100; UPDATE t SET id = id - 100")
	madeNoRound(t, f.once())
	all, err := consume(f.brokers, f.topic("t").Name)
	must(t, err)
	versions := map[string][][]byte{}
	for _, r := range all {
		if !r.isTombstone() {
			versions[string(r.rawKey)] = append(versions[string(r.rawKey)], r.rawValue)
		}
	}
	repeated := 0
	for key, values := range versions {
		for _, value := range values[1:] {
			if !bytes.Equal(value, values[0]) {
				t.Errorf("key %x:\nsnapshot %.400x\n     log %.400x", key, values[0], value)
			}
		}
		if len(values) > 1 {
			repeated++
		}
	}
	if repeated != 10 {
		t.Errorf("the log gave %d of the snapshot's rows again, want 10", repeated)
	}
	f.markSeen("t", all)
	f.finish()
}

func TestGlobFindsNewTables(t *testing.T) {
	allServers.each(t, func(_ *testing.T, f *fixture) {
		f.exec(twoColumns)
		f.tables = "*"
		f.start()
		f.expect("t", "1|a")
		f.exec("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
		f.expect("u", "1")
		f.exec("UPDATE u SET id = 2; UPDATE t SET v = 'b'")
		f.expect("u", "1|deleted", "2")
		f.expect("t", "1|b")
		f.finish()
	})
}

func TestOnceRepeatedMakesNoRound(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoTables)
		f.tables = "t,u"
		f.once()
		f.expect("t", "1|a")
		f.expect("u", "1|a")
		madeNoRound(t, f.once())
		for _, v := range []string{"b", "c"} {
			f.exec("UPDATE t SET v = '%s'", v)
			madeNoRound(t, f.once())
			f.expect("t", "1|"+v)
			f.expect("u")
		}
	})
}

func TestChangeHeaders(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns)
		f.flags = []string{"--change-headers", "--partitions", "1"}
		began := time.Now().Add(-time.Second) // MariaDB logs whole seconds
		f.once()
		f.exec("BEGIN; INSERT INTO t VALUES (2, 'b'); UPDATE t SET v = 'c' WHERE id = 1; COMMIT")
		f.exec("UPDATE t SET id = 3 WHERE id = 2")
		ended := time.Now()
		f.once()
		var operations, places []string
		for _, r := range f.expect("t", "1|a", "2|b", "1|c", "2|deleted", "3|b") {
			operations, places = append(operations, r.headers["ladle.op"]+" "+r.key), append(places, r.headers["ladle.position"])
			if at, err := time.Parse(time.RFC3339, r.headers["ladle.time"]); err != nil || at.Before(began) || at.After(ended) {
				t.Errorf("ladle.time is %q, want a time from %v to %v", r.headers["ladle.time"], began, ended)
			}
		}
		if want := records("read 1", "insert 2", "update 1", "delete 2", "insert 3"); !slices.Equal(operations, want) {
			t.Errorf("the operations are %q, want %q", operations, want)
		}
		if places[1] != places[2] || places[3] != places[4] || len(slices.Compact(slices.Clone(places))) != 3 {
			t.Errorf("the positions are %q, want one for the snapshot and one for each transaction", places)
		}
	})
}

func TestPipelineFileFillsATableAndFiles(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns + "INSERT INTO t VALUES (2, 'b'), (3, 'c')")
		target, directory := testenv.Postgres(t), t.TempDir()
		file := filepath.Join(directory, "pipeline.yaml")
		must(t, os.WriteFile(file, fmt.Appendf(nil, `version: 1
defaults:
  brokers: %s
sources:
  - {connect: '%s', table: t, incremental: log, topic-prefix: %s}
sinks:
  - {topic: %s, connect: '%s'}
  - {topic: %[4]s, as-parquetfile: true, target-dir: %[6]s/files}
`, f.brokers, f.url, f.prefix, f.topic("t").Name, target.URL, directory), 0o600))
		rig.Must(t, "run", file, "--once")
		f.launch(rig.Command{Args: []string{"run", file}})
		f.exec("DELETE FROM t WHERE id = 1; UPDATE t SET id = 4 WHERE id = 2")
		f.awaitTarget(target, "3|c", "4|b")
		f.stop()
		f.exec("TRUNCATE t; INSERT INTO t VALUES (3, 'd'), (5, 'e')")
		rig.Must(t, "run", file, "--once")
		f.awaitTarget(target, "3|d", "5|e")
		files := directory + "/files"
		rig.SameRows(t, "the files", rig.ReadRows(t, f.brokers, "id,v", files)[files], records("3|d", "5|e"))
	})
}

func (f *fixture) awaitTarget(target testenv.Database, want ...string) {
	f.t.Helper()
	f.await(func() error {
		var got string
		if err := target.QueryRow("SELECT string_agg(id || '|' || v, ' ' ORDER BY id) FROM t").Scan(&got); err != nil {
			return err
		}
		if got != strings.Join(want, " ") {
			return fmt.Errorf("the target has %s, want %s", got, want)
		}
		return nil
	})
}

func TestSchemaRegistry(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns)
		registry, topic := testenv.SchemaRegistry(t), f.topic("t").Name
		f.flags = []string{"--schema-registry", registry, "--partitions", "1"}
		f.once()
		f.exec("UPDATE t SET id = 2")
		f.once()
		f.exec("ALTER TABLE t ADD n int; INSERT INTO t VALUES (3, 'b', 7)")
		f.once()
		f.once("--reconcile-interval", "1ms")
		got := testenv.Output(t, testenv.ConfluentPython(t), "../consumers/testdata/confluent.py", "consume", f.brokers, registry, topic)
		const want = `[{"id": 1}, {"id": 1, "v": "a", "n": null}]
[{"id": 1}, null]
[{"id": 2}, {"id": 2, "v": "a", "n": null}]
[{"id": 3}, {"id": 3, "v": "b", "n": 7}]
`
		if got != want {
			t.Errorf("Confluent's client read\n%s\nwant\n%s", got, want)
		}
	})
}

func TestTLS(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns)
		authority := testenv.TLSFile(t, "ca.pem")
		options := url.Values{"sslmode": {"verify-full"}, "sslrootcert": {authority}}
		if f.db.Kind != "postgres" {
			options = url.Values{"sslMode": {"VERIFY_IDENTITY"}, "ssl-ca": {authority}}
		}
		f.editURL(func(location *url.URL) {
			location.Host, location.RawQuery = "localhost:"+location.Port(), options.Encode()
		})
		f.brokers = testenv.SecuredBrokers(t, "SSL")
		f.flags = []string{"--kafka-ca", authority, "--kafka-cert", testenv.TLSFile(t, "client.pem"), "--kafka-key", testenv.TLSFile(t, "client.key")}
		f.start()
		f.expect("t", "1|a")
		f.exec("UPDATE t SET v = 'b'")
		f.expect("t", "1|b")
		if f.db.Kind == "postgres" {
			f.awaitValue("SELECT ssl FROM pg_stat_ssl WHERE pid = (SELECT active_pid"+ofOwnSlot+")", "true")
		}
		f.finish()
	})
}

func TestTwoPipelinesOnOneDatabase(t *testing.T) {
	allServers.each(t, func(t *testing.T, first *fixture) {
		first.exec(twoColumns)
		second := newFixture(t, first.db)
		first.start()
		second.start()
		first.expect("t", "1|a")
		second.expect("t", "1|a")
		first.exec("UPDATE t SET v = 'b'")
		first.expect("t", "1|b")
		second.expect("t", "1|b")
		logs := second.stop()
		first.exec("UPDATE t SET v = 'c'; UPDATE t SET v = 'd'")
		first.expect("t", "1|c", "1|d")
		madeNoRound(t, second.once())
		second.expect("t", "1|c", "1|d")
		if logs += first.stop(); strings.Contains(logs, "try again") {
			t.Errorf("one reader disturbed the other:\n%s", logs)
		}
	})
}

func TestFromPollingToTheLogAndBack(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
		f.flags = []string{"--max-delete-percent", "50"}
		poll := f.command("--once", "--incremental", "lastmodified", "--check-column", "n", "--max-skew", "1ms")
		rig.Must(t, poll...)
		f.expect("t", "1|1", "2|2", "3|3")
		f.exec("UPDATE t SET n = 4 WHERE id = 1; DELETE FROM t WHERE id = 2")
		f.refuses(f.source("--once"), "--deletes", "--no-deletes")
		f.once("--deletes")
		f.expect("t", "1|4", "2|deleted")
		f.exec("UPDATE t SET n = 5 WHERE id = 3")
		madeNoRound(t, f.once())
		f.expect("t", "3|5")

		f.exec("INSERT INTO t VALUES (4, 6)")
		f.refuses(poll, "--from-log")
		rig.Must(t, append(poll, "--from-log")...)
		f.expect("t", "4|6")
		f.exec("UPDATE t SET n = 7 WHERE id = 1")
		rig.Must(t, poll...)
		f.expect("t", "1|7")

		f.exec("UPDATE t SET n = 8 WHERE id = 3")
		f.once("--deletes")
		f.expect("t", "3|8")
	})
}
