package log

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// inSession runs statements with a variable changed, and gives the pool its connection back as it was.
func inSession(variable, value, statements string) string {
	return "SET SESSION " + variable + " = " + value + "; " + statements + "; SET SESSION " + variable + " = DEFAULT"
}

func TestBinlogCases(t *testing.T) {
	const three = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20), w varchar(20)); INSERT INTO t VALUES (1, 'v', 'w');"
	const parent = "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1), (2), (3);"
	child := func(actions string) string {
		return parent + "CREATE TABLE t (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES parent (id) " + actions + "); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"
	}
	children := records("1|1", "2|2", "3|3")
	binlogServers.play(t, []scenario{
		{name: "DDL while stopped", setup: three, flags: []string{"--columns", "id,v,w"}, snapshot: records("1|v|w"), steps: []step{{
			stopped: true, want: records("2|v2|w2", "3|v3|w3"),
			sql: "INSERT INTO t VALUES (2, 'v2', 'w2'); ALTER TABLE t MODIFY w varchar(20) FIRST; INSERT INTO t VALUES ('w3', 3, 'v3');" +
				"CREATE TABLE `odd;``one` (`select` int COMMENT 'DROP TABLE', KEY (`select`)) /*!50100 PARTITION BY HASH (`select`) PARTITIONS 2 */",
		}}},
		{name: "all columns reordered while stopped", setup: three, snapshot: records("1|v|w"), steps: []step{{
			stopped: true, settles: true,
			sql: "INSERT INTO t VALUES (2, 'v2', 'w2'); ALTER TABLE t MODIFY w varchar(20) FIRST; INSERT INTO t VALUES ('w3', 3, 'v3')",
		}}},
		{name: "cascades", setup: child("ON DELETE CASCADE ON UPDATE CASCADE"), snapshot: children, steps: []step{
			{sql: "DELETE FROM parent WHERE id = 1", want: records("1|deleted")},
			{sql: "UPDATE parent SET id = 20 WHERE id = 2", want: records("2|20")},
			{sql: "DELETE FROM parent WHERE id = 3", stopped: true, want: records("3|deleted")},
		}},
		{name: "set null", setup: child("ON DELETE SET NULL ON UPDATE SET NULL"), snapshot: children, steps: []step{
			{sql: "DELETE FROM parent WHERE id = 1", want: records("1|<NULL>")},
			{sql: "UPDATE parent SET id = 20 WHERE id = 2", want: records("2|<NULL>")},
		}},
		{name: "a cascade that is added later", setup: parent + "CREATE TABLE t (id int PRIMARY KEY, p int); INSERT INTO t VALUES (1, 1)", snapshot: children[:1], steps: []step{
			{sql: "ALTER TABLE t ADD FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE; INSERT INTO t VALUES (2, 2)", want: records("2|2")},
			{sql: "DELETE FROM parent WHERE id = 1", want: records("1|deleted")},
		}},
		{name: "savepoints", setup: twoColumns, snapshot: records("1|a"), steps: []step{{
			want: records("2|kept", "4|kept"),
			sql: `BEGIN; INSERT INTO t VALUES (2, 'kept'); SAVEPOINT s; CREATE TEMPORARY TABLE scratch (n int); INSERT INTO t VALUES (3, 'undone');
				DELETE FROM t WHERE id = 1; ROLLBACK TO s; INSERT INTO t VALUES (4, 'kept'); COMMIT;
				BEGIN; INSERT INTO t VALUES (5, 'undone'); DROP TEMPORARY TABLE scratch; ROLLBACK`,
		}}},
		{name: "a session's own format", setup: three, snapshot: records("1|v|w"), steps: []step{
			{sql: inSession("binlog_row_image", "MINIMAL", "UPDATE t SET v = 'minimal'"), want: records("1|minimal|w")},
			{sql: inSession("binlog_row_image", "MINIMAL", "UPDATE t SET id = 2"), want: records("1|deleted", "2|minimal|w")},
			{sql: inSession("binlog_format", "STATEMENT", "UPDATE t SET w = 'statement'"), want: records("2|minimal|statement")},
		}},
		{name: "a session that logs nothing", setup: twoColumns, flags: []string{"--reconcile-interval", "1s"}, snapshot: records("1|a"), steps: []step{
			{sql: "SET sql_log_bin = 0; UPDATE t SET v = 'unlogged'; SET sql_log_bin = 1", want: records("1|unlogged")},
		}},
	})
}

func TestMySQLsOwnEvents(t *testing.T) {
	servers{"mysql": testenv.MySQL}.play(t, []scenario{
		{name: "a compressed transaction", setup: twoColumns, snapshot: records("1|a"), steps: []step{{
			sql:  inSession("binlog_transaction_compression", "ON", "BEGIN; DELETE FROM t; INSERT INTO t VALUES "+valuesOf(500, "'packed'")+"; COMMIT"),
			want: append(records("1|deleted"), numbered(1, 500, "packed")...),
		}}},
		{
			name: "partial JSON", snapshot: records(row("1", `{"a": 1, "b": 2, "c": "`+strings.Repeat("x", 200)+`"}`)),
			setup: "CREATE TABLE t (id int PRIMARY KEY, doc json); INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'b', 2, 'c', REPEAT('x', 200)))",
			steps: []step{{
				sql:  inSession("binlog_row_value_options", "PARTIAL_JSON", "UPDATE t SET doc = JSON_SET(doc, '$.a', 3, '$.b', 4)"),
				want: records(row("1", `{"a": 3, "b": 4, "c": "`+strings.Repeat("x", 200)+`"}`)),
			}},
		},
		{
			name: "a hidden column", setup: twoColumns + "CREATE INDEX lowered ON t ((lower(v)))", snapshot: records("1|a"),
			steps: []step{{sql: "UPDATE t SET v = 'B'; DELETE FROM t", want: records("1|B", "1|deleted")}},
		},
	})
}

func TestMariaDBsOwnColumns(t *testing.T) {
	steps := []step{
		{sql: "UPDATE t SET v = 'b'", want: records("1|b")},
		{sql: "UPDATE t SET id = 2", want: records("1|deleted", "2|b")},
		{sql: "DELETE FROM t", want: records("2|deleted")},
	}
	table := func(definition string) string {
		return "CREATE TABLE t (id int PRIMARY KEY, " + definition + "; INSERT INTO t VALUES (1, 'a')"
	}
	servers{"mariadb": testenv.MariaDB}.play(t, []scenario{
		{name: "the hash of a unique text", setup: table("v text UNIQUE)"), snapshot: records("1|a"), steps: steps},
		{name: "system versioning", setup: table("v text) WITH SYSTEM VERSIONING"), snapshot: records("1|a"), steps: steps},
		{name: "a compressed column", setup: table("v text COMPRESSED)"), snapshot: records("1|a"), steps: steps},
	})
}

// edges.MySQL has the other types, which TestEdgeValuesHaveTheSnapshotsBytes tries.
func TestBinlogValuesLeaveARoundNothingToFind(t *testing.T) {
	binlogServers.each(t, func(t *testing.T, f *fixture) {
		uuid, value := "binary(16)", "X'123e4567e89b12d3a456426614170000'"
		if f.db.Kind == "mariadb" {
			uuid, value = "uuid", "'123e4567-e89b-12d3-a456-426614170000'"
		}
		f.exec(`CREATE TABLE t (id int unsigned PRIMARY KEY, e enum('x', 'é'), s set('a', 'b', 'c'), l varchar(9) CHARACTER SET latin1,
			k varchar(9) CHARACTER SET sjis, b binary(4), j json, u %s, at timestamp(6) NULL)`, uuid)
		f.once()
		f.exec(`SET time_zone = '+05:30'; INSERT INTO t VALUES (4294967295, 'é', 'a,c', '€é', '数', X'6100', '{"b": 1.0, "a": []}', %s, '2024-01-01 05:30:00.5');
			SET time_zone = '+00:00'`, value)
		madeNoRound(t, f.once())
		f.awaitRecords("t", 1)
		all, err := f.read("t")
		must(t, err)
		const want = "4294967295|é|a,c|€é|数|[97 0 0 0]|2024-01-01 00:00:00.5 +0000 UTC"
		if got := all[0].join([]string{"id", "e", "s", "l", "k", "b", "at"}); got != want {
			t.Errorf("the record has %s, want %s", got, want)
		}
		f.markSeen("t", all)
		f.finish()
	})
}

func TestOnlineSchemaChange(t *testing.T) {
	t.Parallel()
	for tool, names := range map[string][3]string{"gh-ost": {"_t_gho", "_t_del", "_t_ghc"}, "pt-osc": {"_t_new", "_t_old", "__t_new"}} {
		t.Run(tool, func(t *testing.T) {
			binlogServers.each(t, func(t *testing.T, f *fixture) {
				shadow, old, other := names[0], names[1], names[2]
				f.exec(twoColumns+"CREATE TABLE %s LIKE t; CREATE TABLE %s LIKE t; ALTER TABLE %[2]s ADD n int", other, shadow)
				f.tables = "*"
				f.start()
				f.expect("t", "1|a")
				f.exec("INSERT INTO %s VALUES (1, 'a', 7); RENAME TABLE t TO %s, %[1]s TO t", shadow, old)
				f.expect("t", "1|a|7")
				f.exec("UPDATE %s SET v = 'old'; INSERT INTO t VALUES (2, 'b', 8)", old)
				f.expect("t", "2|b|8")
				f.finish()
				for _, table := range names {
					if _, err := f.read(table); err == nil {
						t.Errorf("table %s has a topic", table)
					}
				}
			})
		})
	}
}

// An XA commit gives a round to every stream that started after its prepare, so no other test may run meanwhile.
func TestXAIsPublishedOnlyAtItsCommit(t *testing.T) {
	binlogServers.eachAlone(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns)
		f.start()
		f.expect("t", "1|a")
		for _, c := range []struct {
			id, end  string
			restarts bool
			want     []string
		}{
			{"2", "ROLLBACK", false, nil}, {"3", "COMMIT", false, records("3|xa")},
			{"4", "ROLLBACK", true, nil}, {"5", "COMMIT", true, records("5|xa")},
		} {
			session, err := f.db.Conn(t.Context())
			must(t, err)
			run := func(script string) error {
				_, err := session.ExecContext(context.Background(), strings.ReplaceAll(script, "XID", "'"+f.db.Name+c.id+"'"))
				return err
			}
			t.Cleanup(func() {
				_ = run("XA ROLLBACK XID") // a prepared transaction would outlive a failed test
				_ = session.Close()
			})
			must(t, run("XA START XID; INSERT INTO t VALUES ("+c.id+", 'xa'); XA END XID; XA PREPARE XID"))
			f.exec("UPDATE t SET v = 'after %s' WHERE id = 1", c.id)
			f.expect("t", "1|after "+c.id)
			if c.restarts {
				f.stop()
				f.start()
			}
			must(t, run("XA "+c.end+" XID"))
			f.expect("t", c.want...)
		}
		f.finish()
	})
}

// onPrivateServers runs a test on a MySQL and a MariaDB that it may reconfigure.
func onPrivateServers(t *testing.T, test func(*testing.T, *fixture)) {
	for kind, newDatabase := range binlogServers {
		t.Run(kind, func(t *testing.T) {
			rig.StartStack(t, kind)
			test(t, newFixture(t, newDatabase(t)))
		})
	}
}

func TestSlowDryRunPrintsTheStatementsThatTheBinlogNeeds(t *testing.T) {
	rig.Slow(t)
	onPrivateServers(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns + "SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = MINIMAL")
		f.exec("CREATE USER reader IDENTIFIED BY 'secret'; GRANT SELECT ON t TO reader")
		f.editURL(func(location *url.URL) { location.User = url.UserPassword("reader", "secret") })
		result := rig.Run(t, f.source("--dry-run")...)
		statements := regexp.MustCompile(`run: (.*;)`).FindAllStringSubmatch(result.String(), -1)
		if result.Exit == 0 || len(statements) != 4 {
			t.Fatalf("want a failure with three settings and a grant, got %v", result)
		}
		for _, statement := range statements {
			f.exec(statement[1])
		}
		f.once()
		f.exec("UPDATE t SET v = 'b'")
		madeNoRound(t, f.once())
		f.expect("t", "1|a", "1|b")
	})
}

func TestSlowPurgedBinlog(t *testing.T) {
	rig.Slow(t)
	onPrivateServers(t, func(t *testing.T, f *fixture) {
		testPurgedBinlog(t, f)
		if f.db.Kind == "mysql" {
			f.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
			t.Run("without GTIDs", func(t *testing.T) { testPurgedBinlog(t, newFixture(t, testenv.MySQL(t))) })
		}
	})
}

func testPurgedBinlog(t *testing.T, f *fixture) {
	purge := func() {
		f.exec("FLUSH BINARY LOGS")
		rig.Await(t, func() error { // a file stays while a reader has it open, and on MariaDB until a checkpoint
			files := f.db.Strings(t, "SHOW BINARY LOGS")
			if len(files) == 1 {
				return nil
			}
			f.exec("PURGE BINARY LOGS TO '%s'", files[len(files)-1][0])
			return errors.New("the old binlogs are still there")
		})
	}
	f.fillHundred()
	f.stop()
	// The position of an idle table moves on, so the files before it are not missed.
	f.exec("CREATE TABLE other (id int PRIMARY KEY); FLUSH BINARY LOGS; INSERT INTO other VALUES (1)")
	f.once()
	files := f.db.Strings(t, "SHOW BINARY LOGS")
	f.exec("PURGE BINARY LOGS TO '%s'", files[len(files)-1][0])
	madeNoRound(t, f.once())

	f.exec(threeChanges)
	purge()
	f.start()
	f.expectHealing()
}
