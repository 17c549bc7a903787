package tables

import (
	"net/url"
	"path/filepath"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

const family = `CREATE TABLE t (id serial PRIMARY KEY); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t);
	CREATE TABLE grandchild () INHERITS (child); CREATE TABLE other () INHERITS (t);
	INSERT INTO t VALUES (DEFAULT); INSERT INTO child VALUES (DEFAULT); INSERT INTO grandchild VALUES (DEFAULT); INSERT INTO other VALUES (DEFAULT)`

func TestImportOfAllTablesHasEachRowOnce(t *testing.T) {
	r := newReplica(t, family)
	for excluded, want := range map[string]map[string][]string{
		"none":                   {"t": {"1"}, "child": {"2"}, "grandchild": {"3"}, "other": {"4"}},
		"grandchild,other":       {"t": {"1", "4"}, "child": {"2", "3"}},
		"child,grandchild,other": {"t": {"1", "2", "3", "4"}},
	} {
		dir := t.TempDir()
		rig.Must(t, "import-all-tables", "--connect", r.URL, "--warehouse-dir", dir, "--as-parquetfile", "--exclude-tables", excluded)
		for table, rows := range want {
			expectParquet(t, filepath.Join(dir, table), rows...)
		}
		if excluded == "none" {
			verify := []string{"verify", "--connect", r.URL, "--table", "t", "--target-dir", filepath.Join(dir, "t"), "--settle", "10ms"}
			expectFailure(t, rig.Run(t, verify...), "--exclude-children")
			rig.Must(t, append(verify, "--exclude-children", "*")...)
		}
	}
}

func TestPipelineHasEachRowOnceAndKeepsTheParentsKey(t *testing.T) {
	r := newReplica(t, family)
	target, file := testenv.Postgres(t), filepath.Join(t.TempDir(), "pipeline.yaml")
	run := func(args ...string) {
		t.Helper()
		env := []string{"LADLE_PASSWORD=" + passwordOf(t, r.URL), "LADLE_TARGET_PASSWORD=" + passwordOf(t, target.URL)}
		if result := (rig.Command{Args: args, Env: env}).Run(t); result.Exit != 0 {
			t.Fatal(result)
		}
	}
	run("init", "--poll", "--connect", r.URL, "--brokers", testenv.Brokers(t), "--target-connect", target.URL, "--output", file)
	run("run", file, "--once")
	r.Exec(t, "CREATE TABLE later () INHERITS (t); INSERT INTO later VALUES (DEFAULT); INSERT INTO t VALUES (DEFAULT)")
	run("run", file, "--once")
	const query = `SELECT concat_ws(' ', (SELECT array_agg(id ORDER BY id) FROM t), (TABLE child), (TABLE grandchild), (TABLE other), (TABLE later),
		(SELECT indisprimary FROM pg_index WHERE indrelid = 't'::regclass))`
	if got := target.Strings(t, query)[0][0]; got != "{1,6} 2 3 4 5 t" {
		t.Fatalf("the target has %s", got)
	}
	run("verify", "--pipeline", file, "--table", "t")
}

func TestTopicWithAChildsRowsStopsUntilAReset(t *testing.T) {
	r := newReplica(t, family)
	r.expect(r.source(), "1", "2", "3", "4")
	all := r.source("--table", "*")
	expectFailure(t, rig.Run(t, all...), `"public"."child"`, "ladle reset --topic "+r.topic)
	r.reset()
	r.expect(all, "1")
}

func TestRepairOfAParentLeavesTheTargetsChildren(t *testing.T) {
	source, target := testenv.Postgres(t), testenv.Postgres(t)
	const tables = "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1, 'x'), (2, 'y'), (3, 'z');"
	source.Exec(t, tables+"INSERT INTO t VALUES (1, 'a'), (3, 'c')")
	target.Exec(t, tables+"INSERT INTO t VALUES (1, 'wrong'), (2, 'extra')")
	rig.Must(t, "verify", "--connect", source.URL, "--table", "t", "--target-connect", target.URL, "--exclude-children", "*", "--repair", "--settle", "10ms")
	const query = "SELECT string_agg(concat(tableoid::regclass, ':', id, v), ' ' ORDER BY v) FROM t"
	if got := target.Strings(t, query)[0][0]; got != "t:1a t:3c child:1x child:2y child:3z" {
		t.Fatalf("the target has %s", got)
	}
}

func passwordOf(t *testing.T, location string) string {
	parsed, err := url.Parse(location)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := parsed.User.Password()
	return password
}
