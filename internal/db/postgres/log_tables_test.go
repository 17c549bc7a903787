package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/schemas"
)

const partitioned = `CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
	CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
	CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (id);
	CREATE TABLE p21 (v text, id int NOT NULL); ALTER TABLE p2 ATTACH PARTITION p21 DEFAULT;`

func TestUnservedTablesStayOutOfThePublication(t *testing.T) {
	f := newLog(t, twoTables+partitioned+`CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w`).start("p")
	const keyed = "CREATE TABLE x (id int PRIMARY KEY, n int NOT NULL UNIQUE); "
	const parted = "CREATE TABLE x (id int NOT NULL, n int) PARTITION BY LIST (id); ALTER TABLE x REPLICA IDENTITY FULL; "
	cases := []struct{ script, key, want string }{
		{"CREATE VIEW x AS TABLE t", "id", "it is a view"},
		{"CREATE MATERIALIZED VIEW x AS TABLE t", "id", "it is a materialized view"},
		{"CREATE FOREIGN TABLE x (id int) SERVER s", "id", "it is a foreign table"},
		{"CREATE UNLOGGED TABLE x (id int PRIMARY KEY)", "id", "SET LOGGED"},
		{"CREATE TABLE x (id int); ALTER TABLE x REPLICA IDENTITY FULL", "", "it has no key"},
		{"CREATE TABLE x (id int NOT NULL UNIQUE)", "id", "it has no replica identity"},
		{keyed + "ALTER TABLE x REPLICA IDENTITY NOTHING", "id", "it has no replica identity"},
		{keyed + "ALTER TABLE x REPLICA IDENTITY USING INDEX x_n_key; ALTER TABLE x DROP CONSTRAINT x_n_key", "id", "it has no replica identity"},
		{keyed + "ALTER TABLE x REPLICA IDENTITY USING INDEX x_n_key", "id", "without column id"},
		{keyed, "n", "without column n"},
		{"CREATE TABLE x (id int, n int, PRIMARY KEY (id) INCLUDE (n))", "n", "without column n"},
		{"CREATE TABLE x (id int PRIMARY KEY DEFERRABLE)", "id", "deferrable"},
		{"CREATE TABLE x (id int PRIMARY KEY DEFERRABLE); ALTER TABLE x REPLICA IDENTITY FULL", "id", "deferrable"},
		{"CREATE TABLE x (n int, id int GENERATED ALWAYS AS (n) STORED PRIMARY KEY)", "id", "column id of its key is generated"},
		{keyed + "CREATE TABLE y () INHERITS (x)", "id", "inherit"},
		{parted + "CREATE TABLE y PARTITION OF x DEFAULT", "id", "has no replica identity"},
		{parted + "CREATE UNLOGGED TABLE y PARTITION OF x (PRIMARY KEY (id)) DEFAULT", "id", "y is unlogged"},
		{parted + "CREATE FOREIGN TABLE y PARTITION OF x DEFAULT SERVER s", "id", "y is a foreign table"},
		{"CREATE TABLE x PARTITION OF p DEFAULT", "id", "it is a partition of p"},
	}
	if f.log.version >= 18 {
		cases = append(cases, struct{ script, key, want string }{
			"CREATE TABLE x (id int PRIMARY KEY, n int GENERATED ALWAYS AS (id) VIRTUAL); ALTER TABLE x REPLICA IDENTITY FULL", "id", "generated column in its replica identity"})
	}
	for i, c := range cases {
		f.exec(fmt.Sprintf("CREATE SCHEMA s%d; SET LOCAL search_path = s%[1]d, public; %s", i, c.script))
		r := f.Describe(t, fmt.Sprintf("s%d.x", i))
		inspected, err := f.log.Inspect(t.Context(), r, strings.Fields(c.key))
		dbtest.Check(t, err)
		included, err := f.log.Include(t.Context(), r, strings.Fields(c.key), nil)
		dbtest.Check(t, err)
		dbtest.Equal(t, c.script, included, inspected)
		contains(t, included.Unserved, c.want)
	}
	query, err := f.DB.DescribeQuery(t.Context(), "TABLE t")
	dbtest.Check(t, err)
	table, err := f.log.Include(t.Context(), query, []string{"id"}, nil)
	dbtest.Check(t, err)
	contains(t, table.Unserved, "it is a query")
	dbtest.Equal(t, "members", f.members(), "p")
}

func TestTablesOfOtherKindsAreServed(t *testing.T) {
	f := newLog(t, partitioned+`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
		CREATE TABLE "a ""b"" \, {c}'" (id int NOT NULL CONSTRAINT i UNIQUE); ALTER TABLE "a ""b"" \, {c}'" REPLICA IDENTITY USING INDEX i`).start("p")
	odd := f.include(`"a ""b"" \, {c}'"`)
	dbtest.Equal(t, "watched", f.watch(`"public"."a ""b"" \, {c}'"`).Tables[`"public"."a ""b"" \, {c}'"`], odd)
	parent, _, err := f.DB.(db.Inheriting).DescribeWithout(t.Context(), "parent", func(context.Context) ([]string, error) { return []string{"child"}, nil })
	dbtest.Check(t, err)
	table, err := f.log.Include(t.Context(), parent, []string{"id"}, nil)
	dbtest.Check(t, err)
	f.tables[table.ID] = parent.Table
	f.exec(`INSERT INTO p VALUES (1, 'a'); UPDATE p SET id = 11; UPDATE p21 SET v = 'b'; TRUNCATE p;
		INSERT INTO child VALUES (1); INSERT INTO parent VALUES (2); UPDATE parent SET id = id + 2`)
	f.expect("p +1,a", "p -1", "p +11,a", "p +11,b", "p truncated", "parent +2", "parent -2 +4")
	dbtest.Check(t, f.log.Exclude(t.Context(), []string{odd.ID, table.ID, "1"}))
	dbtest.Equal(t, "members", f.members(), "p")
}

// includeAside starts to include a table, and returns once that waits.
func (f *logFixture) includeAside(name string) (waitsFor string, result func() db.LogTable) {
	f.t.Helper()
	r, waits := f.Describe(f.t, name), make(chan string, 1)
	var table db.LogTable
	var group errgroup.Group
	group.Go(func() (err error) {
		defer close(waits)
		table, err = f.log.Include(f.t.Context(), r, keyNames(r.Table), func(description string) {
			select {
			case waits <- description:
			default:
			}
		})
		return err
	})
	return <-waits, func() db.LogTable {
		dbtest.Check(f.t, group.Wait())
		f.tables[table.ID] = r.Table
		return table
	}
}

func (f *logFixture) asOnAnOldMinorRelease() {
	before := cacheMendedIn[f.log.version]
	cacheMendedIn[f.log.version] = 100
	f.t.Cleanup(func() { cacheMendedIn[f.log.version] = before })
}

func TestIncludeWaitsOnlyForTheTablesWriters(t *testing.T) {
	for name, old := range map[string]bool{"as it is": false, "as on an old minor release": true} {
		t.Run(name, func(t *testing.T) {
			f := newLog(t, twoTables+partitioned).start()
			t.Cleanup(func() { _, _ = f.server.DB.Exec("ROLLBACK PREPARED '" + f.server.Name + "'") })
			if old {
				f.asOnAnOldMinorRelease()
			}
			begin(t, f.server, "INSERT INTO u VALUES (1); SELECT FROM t, p")
			writer := begin(t, f.server, "INSERT INTO p21 (id) VALUES (11)")
			f.include("t")
			waitsFor, result := f.includeAside("p")
			contains(t, waitsFor, "a transaction in process")
			writer.run("INSERT INTO p21 (id) VALUES (12); PREPARE TRANSACTION '" + f.server.Name + "'")
			waitsFor, second := logOn(t, f.server, f.Fixture, db.LogConfig{}).includeAside("p")
			f.exec("COMMIT PREPARED '" + f.server.Name + "'")
			contains(t, waitsFor, "a prepared transaction")
			table := result()
			second()
			dbtest.Equal(t, "version", f.watch(`"public"."p"`).Tables[`"public"."p"`], table)
			f.each(func(db.LogEvent, *schemas.Table) {})
			f.exec("INSERT INTO p VALUES (13)")
			f.expect("p +13,NULL")
		})
	}
}

// Old minor releases would go on leaving out the table's changes, long after that transaction.
func TestTablePublishedDuringATransaction(t *testing.T) {
	f := newLog(t, twoTables).start()
	writer := begin(t, f.server, "INSERT INTO t VALUES (1)")
	_, result := f.includeAside("t")
	writer.run("INSERT INTO t VALUES (2); COMMIT")
	result()
	f.each(func(db.LogEvent, *schemas.Table) {})
	f.exec("INSERT INTO t VALUES (3)")
	f.expect("t +3,NULL")
}

func TestWaitingForALockHoldsNobodyUp(t *testing.T) {
	f := newLog(t, twoTables).start("u")
	vacuum := begin(t, f.server, "LOCK t IN SHARE UPDATE EXCLUSIVE MODE")
	waitsFor, result := f.includeAside("t")
	contains(t, waitsFor, "a lock on table")
	f.exec("INSERT INTO t VALUES (1)")

	// Nothing below takes a lock on a table, or the connections of reads and the catalog.
	vacuum.run("LOCK u")
	_, err := f.log.Inspect(t.Context(), f.Describe(t, "u"), []string{"id"})
	dbtest.Check(t, err)
	catalog, err := f.log.catalog.Acquire(t.Context())
	dbtest.Check(t, err)
	dbtest.Equal(t, "watched", len(f.watch(`"public"."t"`, `"public"."u"`).Tables), 2)
	f.expect()
	dbtest.Check(t, f.reader.AwaitVisible(t.Context()))
	catalog.Release()

	vacuum.run("ALTER TABLE t DROP CONSTRAINT t_pkey; COMMIT")
	contains(t, result().Unserved, "no replica identity")
	dbtest.Equal(t, "members", f.members(), "u")
}

func TestVersionChangesOnlyWithWhatCanAlterRows(t *testing.T) {
	f := newLog(t, partitioned+"CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (a int); CREATE TABLE t (id int PRIMARY KEY, n int, m mood[], r pair)").start()
	for name, steps := range map[string][]string{
		"t": {"=INSERT INTO t VALUES (1, 1)", "=VACUUM FREEZE t", "=ANALYZE t", "=GRANT SELECT ON t TO PUBLIC", "=GRANT UPDATE (n) ON t TO PUBLIC",
			"=CREATE UNIQUE INDEX ON t (n)", "=REINDEX TABLE CONCURRENTLY t", "=ALTER TABLE t ALTER n SET DEFAULT 1, SET (fillfactor = 80)",
			"ALTER TABLE t ADD c int DEFAULT 1", "ALTER TABLE t DROP c, ADD c int", "ALTER TABLE t RENAME c TO d",
			"ALTER TABLE t ALTER n TYPE int USING n * 100", "ALTER TABLE t REPLICA IDENTITY FULL",
			"ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "ALTER TYPE pair ADD ATTRIBUTE b int",
			fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE t; ALTER PUBLICATION %[1]s ADD TABLE t", f.log.publication),
			"CREATE TABLE t_new (LIKE t INCLUDING ALL); ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t"},
		"p": {"=VACUUM ANALYZE p", "=CREATE INDEX ON p (v)", "TRUNCATE p21", "CREATE TABLE p3 PARTITION OF p DEFAULT", "DROP TABLE p3",
			"ALTER TABLE p2 DETACH PARTITION p21; ALTER TABLE p2 ATTACH PARTITION p21 DEFAULT", "ALTER TABLE p DETACH PARTITION p1"},
	} {
		from := `"public".` + quote(name)
		before := f.include(name)
		for _, step := range steps {
			script, same := strings.CutPrefix(step, "=")
			f.exec(script)
			after := f.watch(from).Tables[from]
			if (after == before) != same || after.Version == "" {
				t.Errorf("%s: %+v became %+v", step, before, after)
			}
			before = after
		}
	}
}

func TestWatchRemovesTablesWhoseWritesWouldFail(t *testing.T) {
	f := newLog(t, twoTables+partitioned+"CREATE TABLE g (id int PRIMARY KEY); INSERT INTO t VALUES (1); INSERT INTO p VALUES (11)").start("t", "u", "p", "g")
	before := f.watch(`"public"."t"`)
	f.exec("ALTER TABLE t DROP CONSTRAINT t_pkey; ALTER TABLE p21 REPLICA IDENTITY NOTHING; ALTER TABLE g REPLICA IDENTITY FULL")
	left := "g u"
	if f.log.version >= 18 {
		f.exec("ALTER TABLE g ADD n int GENERATED ALWAYS AS (id) VIRTUAL")
		left = "u"
	}
	_, err := f.server.DB.Exec("UPDATE t SET v = 'a'")
	contains(t, err, "replica identity")
	after := f.watch(`"public"."t"`)
	dbtest.Equal(t, "members", f.members(), left)
	f.exec("UPDATE t SET v = 'a'; DELETE FROM p; UPDATE g SET id = 1")
	if name := `"public"."t"`; after.Tables[name] == before.Tables[name] || f.watch(name).Tables[name] != after.Tables[name] {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestManyTablesJoinTogether(t *testing.T) {
	const tables = 40
	f := newLog(t, fmt.Sprintf("DO $$ BEGIN FOR i IN 1..%d LOOP EXECUTE format('CREATE TABLE t%%s (id int PRIMARY KEY)', i); END LOOP; END $$", tables))
	f.start().asOnAnOldMinorRelease()
	var group errgroup.Group
	names, included := make([]string, 2*tables), make([]db.LogTable, 2*tables)
	for i := range names { // each twice, as for two topics
		r := f.Describe(t, fmt.Sprint("t", 1+i/2))
		names[i] = r.Name()
		group.Go(func() (err error) {
			included[i], err = f.log.Include(t.Context(), r, []string{"id"}, nil)
			return err
		})
	}
	dbtest.Check(t, group.Wait())
	status := f.watch(names...)
	for i, name := range names {
		dbtest.Equal(t, name, included[i], status.Tables[name])
	}
	f.exec("DROP TABLE t1")
	if _, err := f.log.Include(t.Context(), &db.Relation{From: names[0]}, []string{"id"}, nil); !errors.Is(err, db.ErrNoTable) {
		t.Errorf("a dropped table: %v", err)
	}
}
