package log

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// noise is text that does not compress.
func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

func TestUnchangedTOASTValuesArrive(t *testing.T) {
	shapes := map[string][]string{"one long value": {noise(10_000)}, "short columns of a wide row": nil}
	for range 120 {
		shapes["short columns of a wide row"] = append(shapes["short columns of a wide row"], noise(100))
	}
	var scenarios []scenario
	for shape, values := range shapes {
		var columns string
		for i := range values {
			columns += fmt.Sprintf(", c%d text", i)
		}
		rest := "|" + row(values...)
		for _, identity := range []string{"DEFAULT", "FULL"} {
			scenarios = append(scenarios, scenario{
				name:     shape + ", identity " + identity,
				setup:    "CREATE TABLE t (id int PRIMARY KEY, n int" + columns + "); ALTER TABLE t REPLICA IDENTITY " + identity + "; INSERT INTO t VALUES (0, 0, '" + strings.Join(values, "', '") + "')",
				snapshot: records("0|0" + rest),
				steps: []step{
					{sql: "INSERT INTO t VALUES (1, 1, '" + strings.Join(values, "', '") + "')", want: records("1|1" + rest)},
					{sql: "UPDATE t SET n = 2 WHERE id = 1", want: records("1|2" + rest)},
					{sql: "UPDATE t SET id = 2 WHERE id = 1", want: records("1|deleted", "2|2"+rest)},
					{sql: "UPDATE t SET n = 3 WHERE id = 2", stopped: true, want: records("2|3" + rest)},
					{sql: "UPDATE t SET n = 4 WHERE id = 2; DELETE FROM t WHERE id = 2", settles: true},
				},
			})
		}
	}
	key := noise(2600)
	postgres.play(t, append(scenarios, scenario{
		name:     "a long key",
		setup:    "CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES ('" + key + "', 1)",
		snapshot: records(row(key, "1")),
		steps: []step{
			{sql: "UPDATE t SET n = 2", want: records(row(key, "2"))},
			{sql: "DELETE FROM t", want: records(row(key, "deleted"))},
		},
	}))
}

func TestPublicationNeverBreaksWrites(t *testing.T) {
	often := []string{"--reconcile-interval", "200ms", "--max-delete-percent", "100"}
	const byReconciling = "followed by reconciling"
	postgres.play(t, []scenario{
		{
			name: "no key", setup: "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a')", flags: often[:2], snapshot: records("1|a"),
			steps: []step{
				{sql: "INSERT INTO t VALUES (2, 'b')", logs: byReconciling, want: records("2|b")},
				{sql: "UPDATE t SET v = v; DELETE FROM t WHERE id = 3"},
			},
		},
		{
			name: "a deferrable key", flags: often, snapshot: records("1|a", "2|b"),
			setup: "CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')",
			steps: []step{
				{sql: "UPDATE t SET id = 3 - id", logs: "deferrable", want: records("1|b", "2|a")},
				{sql: "DELETE FROM t WHERE id = 1", want: records("1|deleted")},
			},
		},
		{
			name: "no replica identity", flags: often, snapshot: records("1|a"),
			setup: twoColumns + "ALTER TABLE t REPLICA IDENTITY NOTHING",
			steps: []step{{sql: "UPDATE t SET v = 'b'", logs: byReconciling, want: records("1|b")}},
		},
		{
			name: "a filter on another column", setup: twoColumns, flags: []string{"--where", "v < 'x'"}, snapshot: records("1|a"),
			steps: []step{{sql: "UPDATE t SET v = 'b'", want: records("1|b")}, {sql: "DELETE FROM t", want: records("1|deleted")}},
		},
		{
			name: "some columns under FULL", flags: []string{"--columns", "id,v"}, snapshot: records("1|a"),
			setup: twoColumns + "ALTER TABLE t ADD secret text, REPLICA IDENTITY FULL",
			steps: []step{{sql: "UPDATE t SET v = 'b', secret = 's'", want: records("1|b")}, {sql: "DELETE FROM t", want: records("1|deleted")}},
		},
	})
}

func TestTableThatLosesItsKeyLeavesThePublication(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns + "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t; CREATE TABLE unnamed (n int); INSERT INTO unnamed VALUES (1)")
		f.tables = "t,u"
		f.start()
		f.expect("t", "1|a")
		f.expect("u", "1|a")
		f.exec("UPDATE unnamed SET n = 2; ALTER TABLE t DROP CONSTRAINT t_pkey")
		f.awaitValue("SELECT string_agg(tablename, ',') FROM pg_publication_tables", "u")
		f.exec("UPDATE t SET v = 'b'; UPDATE u SET v = 'b'")
		f.expect("u", "1|b")
		f.kill()
		f.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
		f.once()
		f.expect("t", "1|b")
		f.finish()
	})
}

func TestAnotherIdentity(t *testing.T) {
	const table = "CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE, v text); INSERT INTO t VALUES (1, 'x', 'a'), (2, 'y', 'a');"
	often := []string{"--reconcile-interval", "200ms", "--max-delete-percent", "100"}
	byCode := []string{"--merge-key", "code", "--columns", "code,id,v"}
	codeSteps := []step{
		{sql: "UPDATE t SET code = 'z' WHERE id = 1", want: records("x|deleted", "z|1|a")},
		{sql: "UPDATE t SET id = 3 WHERE id = 1", want: records("z|3|a")},
		{sql: "DELETE FROM t WHERE id = 2", want: records("y|deleted")},
	}
	idSteps := []step{
		{sql: "UPDATE t SET code = 'z' WHERE id = 1", want: records("1|z|a")},
		{sql: "UPDATE t SET id = 3 WHERE id = 1", want: records("1|deleted", "3|z|a")},
		{sql: "DELETE FROM t WHERE id = 2", want: records("2|deleted")},
	}
	byIndex := table + "ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key"
	postgres.play(t, []scenario{
		{name: "an index without the key", setup: byIndex, flags: often, snapshot: records("1|x|a", "2|y|a"), steps: idSteps},
		{
			name: "an index with the key", snapshot: records("1|x|a", "2|y|a"), steps: idSteps,
			setup: table + "CREATE UNIQUE INDEX wider ON t (code, id); ALTER TABLE t REPLICA IDENTITY USING INDEX wider",
		},
		{name: "a merge key", setup: table, flags: append(byCode, often...), snapshot: records("x|1|a", "y|2|a"), steps: codeSteps},
		{name: "a merge key that is the identity", setup: byIndex, flags: append(byCode, often...), snapshot: records("x|1|a", "y|2|a"), steps: codeSteps},
	})
}

func TestIdleSlotHoldsLittleWAL(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns)
		f.start()
		f.expect("t", "1|a")
		other := testenv.Postgres(t)
		other.Exec(t, "CREATE TABLE busy AS SELECT repeat('x', 100) FROM generate_series(1, 20000)")
		end := f.value("SELECT pg_current_wal_lsn()")
		f.awaitValue("SELECT confirmed_flush_lsn >= '"+end+"'"+ofOwnSlot, "true")
		// The server moves the start of what it keeps only past a note of the running transactions.
		rig.Await(t, func() error {
			other.Exec(t, "INSERT INTO busy VALUES ('y')")
			if f.value("SELECT restart_lsn >= '"+end+"'"+ofOwnSlot) != "true" {
				return fmt.Errorf("the slot still holds the WAL before %s", end)
			}
			return nil
		})
		f.finish()
	})
}

const ofOwnSlot = " FROM pg_replication_slots WHERE database = current_database()"

// dropSlot returns the name of the slot, which no process may be reading.
func (f *fixture) dropSlot() string {
	f.awaitValue("SELECT active"+ofOwnSlot, "false")
	name := f.value("SELECT slot_name" + ofOwnSlot)
	f.exec("SELECT pg_drop_replication_slot('%s')", name)
	return name
}

func TestGapIsHealedByItsDifferences(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*fixture){
		"a dropped slot": func(f *fixture) { f.dropSlot() },
		"a slot made again": func(f *fixture) {
			f.exec("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", f.dropSlot())
		},
		"a dropped publication": func(f *fixture) { f.exec("DROP PUBLICATION " + f.value("SELECT pubname FROM pg_publication")) },
		"a publication younger than its slot": func(f *fixture) {
			f.exec("DROP PUBLICATION %s", f.value("SELECT pubname FROM pg_publication"))
			f.exec("UPDATE t SET v = v")
			f.exec("CREATE PUBLICATION %s FOR TABLE t WITH (publish_via_partition_root)", f.value("SELECT slot_name"+ofOwnSlot))
		},
	} {
		t.Run(name, func(t *testing.T) {
			postgres.each(t, func(_ *testing.T, f *fixture) {
				f.fillHundred()
				f.stop()
				f.exec(threeChanges)
				lose(f)
				f.start()
				f.expectHealing()
			})
		})
	}
}

func TestPublicationDroppedUnderARunningStream(t *testing.T) {
	postgres.each(t, func(_ *testing.T, f *fixture) {
		f.fillHundred()
		f.exec("DROP PUBLICATION %s; "+threeChanges, f.value("SELECT pubname FROM pg_publication"))
		f.expectHealing()
	})
}

func TestTableJoinsDuringATransaction(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns + "CREATE TABLE u (LIKE t INCLUDING ALL)")
		f.once()
		open, err := f.db.Begin()
		must(t, err)
		defer func() { _ = open.Rollback() }()
		_, err = open.Exec("INSERT INTO u VALUES (1, 'before')")
		must(t, err)
		f.tables = "t,u"
		f.start()
		f.awaitValue("SELECT count(*) FROM pg_publication_tables", "2")
		f.exec("UPDATE t SET v = 'b'")
		f.expect("t", "1|a", "1|b")
		_, err = open.Exec("INSERT INTO u VALUES (2, 'after')")
		must(t, err)
		must(t, open.Commit())
		f.expect("u", "1|before", "2|after")
		f.exec("INSERT INTO u VALUES (3, 'later')")
		f.expect("u", "3|later")
		f.finish()
	})
}

func TestWhatPostgresDoesNotLog(t *testing.T) {
	const partitioned = `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
		CREATE TABLE p0 PARTITION OF t FOR VALUES FROM (0) TO (100); CREATE TABLE p1 PARTITION OF t FOR VALUES FROM (100) TO (200);
		INSERT INTO t SELECT generate_series(1, 20), 'a'; INSERT INTO t VALUES (100, 'a');`
	partitionRows := append(numbered(1, 20, "a"), "100|a")
	partitionSteps := func(stopped bool) []step {
		return []step{
			{sql: "UPDATE t SET id = 101 WHERE id = 100", stopped: stopped, want: records("100|deleted", "101|a")},
			{sql: "TRUNCATE p1", stopped: stopped, want: records("101|deleted")},
			{sql: "INSERT INTO p1 VALUES (102, 'b')", want: records("102|b")},
			{sql: "ALTER TABLE t DETACH PARTITION p1", stopped: stopped, want: records("102|deleted")},
			{sql: "INSERT INTO p1 VALUES (103, 'c')"},
			{sql: "ALTER TABLE t ATTACH PARTITION p1 FOR VALUES FROM (100) TO (200)", stopped: stopped, want: records("102|b", "103|c")},
			{sql: "DELETE FROM t WHERE id = 103", want: records("103|deleted")},
			{sql: "DROP TABLE p1", stopped: stopped, want: records("102|deleted")},
		}
	}
	const swap = `CREATE TABLE t_new (LIKE t INCLUDING ALL); INSERT INTO t_new VALUES (1, 'a'), (2, 'new');
		ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t`
	afterSwap := step{sql: "UPDATE t_old SET v = 'old'; UPDATE t SET v = 'b' WHERE id = 1", want: records("1|b")}
	const numbers = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 0);"
	ddlSteps := func(stopped bool) []step {
		return []step{
			{sql: "ALTER TABLE t ADD w int DEFAULT 7", stopped: stopped, want: records("1|1|7", "2|0|7")},
			{sql: "ALTER TABLE t ALTER v TYPE int USING v*100", stopped: stopped, want: records("1|100|7")},
			{sql: "UPDATE t SET v = 5 WHERE id = 2", want: records("2|5|7")},
		}
	}
	postgres.play(t, []scenario{
		{name: "partitions", setup: partitioned, snapshot: partitionRows, steps: partitionSteps(false)},
		{name: "partitions while stopped", setup: partitioned, snapshot: partitionRows, steps: partitionSteps(true)},
		{name: "a swap", setup: twoColumns, snapshot: records("1|a"), steps: []step{{sql: swap, want: records("2|new")}, afterSwap}},
		{name: "a swap while stopped", setup: twoColumns, snapshot: records("1|a"), steps: []step{{sql: swap, stopped: true, want: records("2|new")}, afterSwap}},
		{name: "DDL that changes values", setup: numbers, snapshot: records("1|1", "2|0"), steps: ddlSteps(false)},
		{name: "DDL that changes values while stopped", setup: numbers, snapshot: records("1|1", "2|0"), steps: ddlSteps(true)},
	})
}

// With synchronous_commit off, a commit is visible before it is in the flushed log.
func TestFenceCoversAsynchronousCommits(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec("ALTER DATABASE %s SET synchronous_commit = off", f.db.Name)
		f.db.SetMaxIdleConns(0) // later sessions have the setting
		f.db.SetMaxIdleConns(2)
		f.fillCounters(3000)
		stopWriting := f.keepCounting(3000)
		f.once("--max-rate", "1500")
		stopWriting()
		f.once()
		checkCounters(t, f.converge("t"))
	})
}

func TestSessionSettingsOfTheRoleChangeNoByte(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		role := f.newRole("SUPERUSER")
		for _, setting := range []string{
			"extra_float_digits = 0", "DateStyle = 'SQL, DMY'", "bytea_output = escape", "TimeZone = 'Asia/Kolkata'",
			"IntervalStyle = sql_standard", "client_encoding = LATIN1",
		} {
			f.exec("ALTER ROLE %s SET %s", role, setting)
		}
		testEdgeValues(t, f)
	})
}

// newRole makes a role, and has Ladle log in with it.
func (f *fixture) newRole(options string) string {
	name := testenv.Name(f.t)
	f.exec("CREATE ROLE %s LOGIN PASSWORD 'secret' %s", name, options)
	f.t.Cleanup(func() { f.exec("DROP OWNED BY %s; DROP ROLE %[1]s", name) })
	f.editURL(func(location *url.URL) { location.User = url.UserPassword(name, "secret") })
	return name
}

func (f *fixture) editURL(edit func(*url.URL)) {
	location, err := url.Parse(f.url)
	must(f.t, err)
	edit(location)
	f.url = location.String()
}

func TestAdministratorsSlotAndPublication(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec(twoColumns + "CREATE TABLE u (id int PRIMARY KEY)")
		role, slot := f.newRole("REPLICATION"), testenv.Name(t)
		f.exec("GRANT SELECT ON t, u TO " + role)
		f.refuses(f.source("--once"), "--publication")
		f.exec("CREATE PUBLICATION given FOR TABLE t")
		f.exec("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", slot)
		f.exec("UPDATE t SET v = 'b'")
		f.flags = []string{"--slot", slot, "--publication", "given"}
		f.start()
		f.expect("t", "1|b")
		f.exec("UPDATE t SET id = 2")
		f.expect("t", "1|deleted", "2|b")
		f.finish()

		f.tables = "t,u"
		const advice = `ALTER PUBLICATION "given" ADD TABLE ONLY public.u;`
		f.refuses(f.source("--once"), advice)
		f.exec(advice + "INSERT INTO u VALUES (5)")
		f.once()
		f.expect("u", "5")
		if got := f.value("SELECT (SELECT string_agg(pubname, ',') FROM pg_publication) || ' ' || string_agg(slot_name, ',')" + ofOwnSlot); got != "given "+slot {
			t.Errorf("the publications and slots are %s, want only the administrator's", got)
		}
	})
}
