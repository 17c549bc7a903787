// Package versions runs the main job, export and Hive on the oldest and the newest
// servers that Ladle supports. The databases' own clients, DuckDB and Spark read the results.
package versions

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

const rows = 5000

func TestMain(m *testing.M) { rig.Main(m) }

func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestSlowOldVersions(t *testing.T) {
	rig.Slow(t)
	rig.StartStack(t, "postgres12", "mysql5", "kafka2", "hdfs", "hive3")
	t.Setenv("LADLE_TEST_METASTORE2", testenv.Metastore(t)) // so that Spark uses its own client, which Hive 3 answers
	runAll(t, "12.", "5.7.")
	t.Run("timestamps", testTimestamps)
	t.Run("final blanks", testFinalBlanks)
	t.Run("bad JSON", testBadJSON)
	t.Run("log", testToldToKeepPolling)
}

func TestSlowNewVersions(t *testing.T) {
	rig.Slow(t)
	rig.StartStack(t, "postgres18", "mysql9")
	runAll(t, "18.", "9.")
	t.Run("log of postgres", func(t *testing.T) { testLog(t, testenv.Postgres) })
	t.Run("log of mysql", func(t *testing.T) { testLog(t, testenv.MySQL) })
	t.Run("timestamps", testTimestamps)
}

func runAll(t *testing.T, postgresVersion, mysqlVersion string) {
	shop := testenv.MySQL(t)
	postgres, mysql := serverOf(testenv.Postgres(t)), serverOf(shop)
	checkVersion(t, postgres, "SHOW server_version", postgresVersion)
	checkVersion(t, mysql, "SELECT version()", mysqlVersion)
	dump := filepath.Join(t.TempDir(), "lineitem.tsv")
	ok(0, postgres.Generate(rows))(t)
	ok(0, postgres.Dump("SELECT * FROM lineitem", dump))(t)
	ok(0, mysql.Create("lineitem"))(t)
	script := strings.TrimPrefix(ok(mysql.Load("lineitem", dump))(t), "source ") // a command that MySQL 9's client has turned off
	shop.Exec(t, string(ok(os.ReadFile(script))(t)))
	hive, spark := metastoretest.NewDatabase(t, testenv.Metastore(t)), testenv.StartSpark(t, testenv.Metastore(t), "UTC")
	for name, r := range map[string]route{"from postgres": {postgres, testenv.MySQL, hive, spark}, "from mysql": {mysql, testenv.Postgres, hive, spark}} {
		t.Run(name+"/main job", r.testMainJob)
		t.Run(name+"/export", r.testExport)
		t.Run(name+"/init", r.testInit)
	}
}

func serverOf(database testenv.Database) lineitem.Server {
	return lineitem.Server{Kind: database.Kind, URL: database.URL}
}

func checkVersion(t *testing.T, server lineitem.Server, query, want string) {
	got := ok(server.Run(query))(t)
	t.Log(server.Kind, got)
	if !strings.HasPrefix(got, want) {
		t.Fatalf("%s is version %s, want %s", server.Kind, got, want)
	}
}

// route is a database with the table lineitem, and places for its copies.
type route struct {
	from      lineitem.Server
	newTarget func(testing.TB) testenv.Database
	hive      *metastoretest.Database
	spark     *testenv.Engine
}

func digest(t *testing.T, server lineitem.Server, table string) string {
	t.Helper()
	return ok(server.DigestTable(table, filepath.Join(t.TempDir(), "table.tsv")))(t)
}

func agree(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s has the rows and digest %s, want %s", what, got, want)
	}
}

func (r route) hiveDigest(t *testing.T, table string) string {
	t.Helper()
	columns := "id, orderkey, partkey, suppkey, linenumber, quantity, extendedprice, discount, tax, returnflag, linestatus, " +
		"shipdate, receiptdate, shipinstruct, shipmode, remark, updated_at"
	r.spark.Run(t, "REFRESH TABLE %s", table)
	file := filepath.Join(t.TempDir(), "hive.tsv")
	ok(0, os.WriteFile(file, []byte(strings.Join(r.spark.Run(t, "SELECT %s FROM %s", columns, table), "\n")+"\n"), 0o600))(t)
	return ok(lineitem.Digest("tsv", file))(t)
}

func (r route) testMainJob(t *testing.T) {
	to, directory, hiveTable := serverOf(r.newTarget(t)), testenv.HDFS(t)+"/lineitem", r.hive.Name+".from_"+r.from.Kind
	topic := []string{"--brokers", testenv.Brokers(t), "--topic", testenv.Name(t)}
	table := []string{"--connect", r.from.URL, "--table", "lineitem"}
	targets := [][]string{
		{"--connect", to.URL},
		{"--as-parquetfile", "--target-dir", directory},
		{"--as-parquetfile", "--partition-by", "returnflag", "--hive-import", "--hive-table", hiveTable, "--hive-metastore", r.hive.URI},
	}
	publish := func() {
		rig.Must(t, slices.Concat([]string{"source", "--once", "--incremental", "lastmodified", "--check-column", "updated_at",
			"--deletes", "--max-skew", "1ms"}, topic, table)...)
	}
	deliver := func(command ...string) {
		t.Helper()
		for _, target := range targets {
			rig.Must(t, slices.Concat(command, topic, target)...)
		}
		want, local := digest(t, r.from, "lineitem"), filepath.Join(t.TempDir(), "files")
		agree(t, "the table", digest(t, to, "lineitem"), want)
		testenv.Output(t, "hdfs", "dfs", "-get", directory, local)
		agree(t, "the directory", ok(lineitem.Digest("parquet", local+"/*.parquet"))(t), want)
		agree(t, "Hive", r.hiveDigest(t, hiveTable), want)
	}
	publish()
	deliver("sink", "--once")

	// One commit of each sink gets two versions of some rows, which also change their partition.
	for _, change := range []string{"remark = NULL, returnflag = 'é'", "tax = 1e-300, returnflag = 'N'"} {
		ok(r.from.Run("UPDATE lineitem SET "+change+", updated_at = localtimestamp(6) WHERE id % 100 = 7", "DELETE FROM lineitem WHERE id IN (5, 107)"))(t)
		publish()
	}
	deliver("sink", "--once")

	verify := slices.Concat([]string{"verify", "--target-connect", to.URL, "--settle", "1ms"}, table)
	rig.Must(t, verify...)
	const damage = "UPDATE lineitem SET id = -id WHERE id < 4"
	ok(to.Run(damage))(t)
	if result := rig.Run(t, verify...); result.Exit != 3 {
		t.Errorf("verify of a damaged table: %v", result)
	}
	rig.Must(t, append(verify, "--repair")...)
	agree(t, "the repaired table", digest(t, to, "lineitem"), digest(t, r.from, "lineitem"))
	ok(to.Run(damage))(t)
	deliver("replay")
}

func (r route) testExport(t *testing.T) {
	to, want, scratch := serverOf(r.newTarget(t)), digest(t, r.from, "lineitem"), t.TempDir()
	hiveTable := r.hive.Name + ".imported_" + r.from.Kind
	read := []string{"import", "--connect", r.from.URL, "--table", "lineitem"}
	rig.Must(t, append(read, "--target-dir", scratch+"/text")...)
	rig.Must(t, append(read, "--as-parquetfile", "--target-dir", scratch+"/parquet")...)
	rig.Must(t, append(read, "--as-parquetfile", "--hive-import", "--hive-table", hiveTable, "--hive-metastore", r.hive.URI)...)
	agree(t, "the imported Hive table", r.hiveDigest(t, hiveTable), want)
	ok(0, to.Create("lineitem"))(t)
	ok(0, to.Create("staging"))(t)
	for _, c := range []struct {
		before string
		flags  []string
	}{
		{"DELETE FROM lineitem", []string{"--export-dir", scratch + "/text", "--validate"}},
		{"DELETE FROM lineitem", []string{"--export-dir", scratch + "/parquet", "--staging-table", "staging"}},
		{"DELETE FROM lineitem", []string{"--export-dir", scratch + "/text", "-D", "sqoop.mysql.export.checkpoint.bytes=100000"}},
		{"DELETE FROM lineitem", []string{"--hcatalog-database", r.hive.Name, "--hcatalog-table", "imported_" + r.from.Kind, "--hive-metastore", r.hive.URI}},
		{"UPDATE lineitem SET remark = 'old'", []string{"--export-dir", scratch + "/text", "--update-key", "id"}},
		{"DELETE FROM lineitem WHERE id % 2 = 0; UPDATE lineitem SET tax = 9", []string{"--export-dir", scratch + "/parquet", "--update-key", "id", "--update-mode", "allowinsert"}},
	} {
		ok(to.Run(c.before))(t)
		rig.Must(t, slices.Concat([]string{"export", "--connect", to.URL, "--table", "lineitem"}, c.flags)...)
		agree(t, fmt.Sprint("the export with ", c.flags), digest(t, to, "lineitem"), want)
	}
}

func (r route) testInit(t *testing.T) {
	to, file := serverOf(r.newTarget(t)), filepath.Join(t.TempDir(), "pipeline.yaml")
	password, _ := ok(url.Parse(to.URL))(t).User.Password()
	t.Setenv("LADLE_PASSWORD", password)
	t.Setenv("LADLE_TARGET_PASSWORD", password)
	rig.Must(t, "init", "--poll", "--connect", r.from.URL, "--target-connect", to.URL, "--brokers", testenv.Brokers(t), "--deletes", "--output", file)
	rig.Must(t, "run", file, "--dry-run")
	rig.Must(t, "run", file, "--once")
	agree(t, "the pipeline's table", digest(t, to, "lineitem"), digest(t, r.from, "lineitem"))
}

// copyTable takes the table t through a topic. It can be called again after a change.
func copyTable(t *testing.T, topic string, from, to testenv.Database, flags ...string) {
	t.Helper()
	kafka := []string{"--once", "--brokers", testenv.Brokers(t), "--topic", topic}
	rig.Must(t, slices.Concat([]string{"source", "--connect", from.URL, "--table", "t"}, kafka, flags)...)
	rig.Must(t, slices.Concat([]string{"sink", "--connect", to.URL}, kafka)...)
}

// MySQL 5.7 makes a bare TIMESTAMP NOT NULL, and sets the first one at each update.
func testTimestamps(t *testing.T) {
	from, to, topic := testenv.MySQL(t), testenv.MySQL(t), testenv.Name(t)
	from.Exec(t, `CREATE TABLE t (k timestamp(3) NOT NULL DEFAULT '2001-01-01' PRIMARY KEY, a timestamp NULL, b timestamp NULL, n int);
		INSERT INTO t VALUES ('2020-01-01 00:00:00.5', NULL, NULL, 1), ('2021-01-01', '2000-01-01', NULL, 2)`)
	for _, change := range []string{"DO 0", "UPDATE t SET n = n + 2", "ALTER TABLE t ADD c timestamp NULL, MODIFY a timestamp(6) NULL; UPDATE t SET n = n + 2"} {
		from.Exec(t, change)
		copyTable(t, topic, from, to, "--incremental", "lastmodified", "--check-column", "n")
		const query = "SELECT * FROM t ORDER BY k"
		agree(t, "after "+change+", the table", fmt.Sprint(to.Strings(t, query)), fmt.Sprint(from.Strings(t, query)))
	}
}

// No collation of MySQL 5.7 tells x from "x ".
func testFinalBlanks(t *testing.T) {
	from, to := testenv.Postgres(t), testenv.MySQL(t)
	from.Exec(t, "CREATE TABLE t (k text PRIMARY KEY); INSERT INTO t VALUES ('x'), ('X'), ('x ')")
	kafka := []string{"--once", "--brokers", testenv.Brokers(t), "--topic", testenv.Name(t)}
	rig.Must(t, append([]string{"source", "--connect", from.URL, "--table", "t"}, kafka...)...)
	sink := append([]string{"sink", "--connect", to.URL}, kafka...)
	result := rig.Run(t, sink...)
	advice := regexp.MustCompile(`ALTER TABLE .* NOT NULL`).FindString(result.Stderr)
	if result.Exit != 1 || advice == "" {
		t.Fatalf("want a stop with a statement to run, got %v", result)
	}
	to.Exec(t, advice)
	rig.Must(t, sink...)
	agree(t, "the table", fmt.Sprint(to.Strings(t, "SELECT hex(k) FROM t ORDER BY 1")), "[[58] [78] [7820]]")
	rig.Must(t, "verify", "--connect", from.URL, "--table", "t", "--target-connect", to.URL)
}

// With LOAD DATA, MySQL 5.7's refusal of such a row would look like a lost connection.
func testBadJSON(t *testing.T) {
	to, directory := testenv.MySQL(t), t.TempDir()
	to.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, doc json)")
	ok(0, os.WriteFile(filepath.Join(directory, "part-0"), []byte("1,{}\n2,{oops\n3,[]\n"), 0o600))(t)
	rig.Must(t, "export", "--connect", to.URL, "--table", "t", "--export-dir", directory,
		"--max-bad-rows", "1", "--bad-rows", filepath.Join(t.TempDir(), "bad.jsonl"))
	agree(t, "the table", fmt.Sprint(to.Strings(t, "SELECT id FROM t ORDER BY id")), "[[1] [3]]")
}
