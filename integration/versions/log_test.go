package versions

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/internal/testenv/edges"
)

func TestSlowOldestLog(t *testing.T) {
	rig.Slow(t)
	rig.StartStack(t, "postgres14")
	checkVersion(t, serverOf(testenv.Postgres(t)), "SHOW server_version", "14.")
	testLog(t, testenv.Postgres)
}

// testLog takes edge values, long values, a generated column and each kind of change through the log to a table.
func testLog(t *testing.T, newDatabase func(testing.TB) testenv.Database) {
	from, to, topic := newDatabase(t), newDatabase(t), testenv.Name(t)
	columns := edges.MySQL
	if from.Kind == "postgres" {
		// Version 14 has no negative scale.
		columns = slices.DeleteFunc(slices.Clone(edges.Postgres), func(c edges.Column) bool { return c.SQLType == "numeric(5,-2)" })
	}
	edges.Fill(t, from, "t", columns, true)
	from.Exec(t, "INSERT INTO t_back SELECT * FROM t")
	for _, change := range []string{
		"DELETE FROM t WHERE id < 5",
		"DELETE FROM t; INSERT INTO t SELECT * FROM t_back",
		"UPDATE t SET id = id + 100 WHERE id % 2 = 1",
		"TRUNCATE t; INSERT INTO t SELECT * FROM t_back WHERE id < 8",
		"ALTER TABLE t ADD n int DEFAULT 7",
		"ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED",
		"UPDATE t SET n = id; DELETE FROM t WHERE id = 0",
	} {
		from.Exec(t, change)
		copyTable(t, topic, from, to, "--incremental", "log")
		edges.WantSameRows(t, from, "t", to, "t", columns)
	}
	const added = "SELECT id, n, twice FROM t ORDER BY id"
	agree(t, "the table", fmt.Sprint(to.Strings(t, added)), fmt.Sprint(from.Strings(t, added)))
	again := rig.Run(t, "source", "--connect", from.URL, "--table", "t", "--brokers", testenv.Brokers(t), "--topic", topic,
		"--incremental", "log", "--once", "--reconcile-interval", "1ms")
	if again.Exit != 0 || strings.Contains(again.Stderr, "reconciled") {
		t.Errorf("want a round that finds no difference, got %v", again)
	}
}

func testToldToKeepPolling(t *testing.T) {
	for _, from := range []testenv.Database{testenv.Postgres(t), testenv.MySQL(t)} {
		from.Exec(t, "CREATE TABLE t (id int PRIMARY KEY)")
		result := rig.Run(t, "source", "--connect", from.URL, "--table", "t", "--brokers", testenv.Brokers(t), "--incremental", "log", "--once")
		if result.Exit != 1 || !strings.Contains(result.Stderr, "upgrade it, or") || !strings.Contains(result.Stderr, "poll") {
			t.Errorf("%s: want advice to poll, got %v", from.Kind, result)
		}
	}
}
