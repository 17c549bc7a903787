package run

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func (p *project) init(args ...string) rig.Result {
	return p.command(append([]string{"init", "--output", p.file}, args...)...).Run(p.t)
}

// passwordOf is what the file will ask for.
func passwordOf(t *testing.T, server testenv.Database) string {
	secret, _ := ok(url.Parse(server.URL))(t).User.Password()
	return secret
}

func TestInitKeepsEveryKindOfTableInStep(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct {
		server            func(testing.TB) testenv.Database
		serial, stamped   string
		stampedIsPolledOn string
	}{
		"postgres": {testenv.Postgres, "serial", `"LastModified" timestamp`, "LastModified"},
		"mysql":    {testenv.MySQL, "int AUTO_INCREMENT", "updated_at date, seen timestamp DEFAULT now() ON UPDATE now()", "seen"},
		"mariadb":  {testenv.MariaDB, "int AUTO_INCREMENT", "updated_at date, seen timestamp DEFAULT now() ON UPDATE now()", "seen"},
		"sqlite":   {testenv.SQLite, "integer", "modified_on datetime", "modified_on"},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			shop, replica := c.server(t), testenv.SQLite(t)
			shop.Exec(t, fmt.Sprintf(`CREATE TABLE stamped (id int PRIMARY KEY, note varchar(9), %s);
				CREATE TABLE numbered (id %s PRIMARY KEY, note varchar(9), password_changed_at date);
				CREATE TABLE plain (id varchar(9) NOT NULL PRIMARY KEY, note varchar(9));
				CREATE TABLE keyless (id int, note varchar(9), created_at date)`, c.stamped, c.serial))
			tables := []string{"stamped", "numbered", "plain", "keyless"}
			for _, table := range tables {
				shop.Exec(t, "INSERT INTO "+table+" (id, note) VALUES (1, 'a'), (2, 'a')")
			}
			p := newProject(t, "LADLE_PASSWORD="+passwordOf(t, shop))
			// Others' transactions on a shared server must not hold the test up.
			expect(t, p.init("--connect", shop.URL, "--target-connect", replica.URL, "--max-transaction", "1ms", "--poll"), 0, "4 tables")
			text := p.read("pipeline.yaml")
			for _, want := range []string{
				"stamped:\n +incremental: lastmodified\n +check-column: " + c.stampedIsPolledOn + "\n\n",
				"CREATE INDEX .*stamped.*" + c.stampedIsPolledOn,
				"numbered:\n +incremental: lastmodified\n +check-column: id\n +reconcile-interval: 1m",
				"plain:\n +reconcile-interval: 1m", "keyless:\n +incremental: append\n +check-column: created_at",
			} {
				if !regexp.MustCompile(want).MatchString(text) {
					t.Errorf("want %q in\n%s", want, text)
				}
			}
			if kind != "sqlite" && strings.Contains(text, passwordOf(t, shop)) {
				t.Error("the password was written")
			}
			if expect(t, p.init("--connect", shop.URL), 2, "--force"); p.read("pipeline.yaml") != text {
				t.Error("the file was replaced")
			}
			for _, index := range regexp.MustCompile("CREATE INDEX .*").FindAllString(text, -1) {
				shop.Exec(t, index)
			}
			if result := p.run("--dry-run"); result.Exit != 0 || result.Stderr != "" {
				t.Errorf("the indexes that init names should leave nothing to say: %v", result)
			}

			p.write("%s", strings.ReplaceAll(text, "reconcile-interval: 1m", "reconcile-interval: 100ms\n        max-skew: 1ms"))
			running := p.command("run", p.file).Start(t)
			for range 2 {
				for _, table := range tables {
					rig.Await(t, func() error { return same(t, shop, replica, "SELECT id, note FROM "+table+" ORDER BY id") })
				}
				shop.Exec(t, "UPDATE numbered SET note = 'b' WHERE id = 1; UPDATE plain SET note = 'b' WHERE id = '2'")
			}
			expect(t, running.Stop(syscall.SIGTERM), 0)
		})
	}
}

func TestInitKeepsOddNamesAsText(t *testing.T) {
	t.Parallel()
	shop, replica := testenv.Postgres(t), testenv.Postgres(t)
	names := []string{"007", "no", "null", "a,b (*", "a?b (x", "x/y: ${Z} #", "two\nlines", " padded ", `it's "q" \`, "[a]", "a", "東", "京", "<<", "a.b", "id"}
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	for i, name := range names {
		shop.Exec(t, fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, updated_at timestamp); INSERT INTO %[1]s VALUES (%d)", quote(name), i))
	}
	p := newProject(t, "LADLE_PASSWORD="+passwordOf(t, shop), "LADLE_TARGET_PASSWORD="+passwordOf(t, replica))
	expect(t, p.init("--connect", shop.URL, "--target-connect", replica.URL, "--poll"), 0)
	checked := p.run("--dry-run")
	if expect(t, checked, 0); strings.Count(checked.Stdout, "lastmodified by updated_at") != len(names) {
		t.Errorf("a table did not get its override: %v\n%s", checked, p.read("pipeline.yaml"))
	}
	expect(t, p.run("--once"), 0)
	for _, name := range names {
		ok(0, same(t, shop, replica, "SELECT id FROM "+quote(name)))(t)
	}
}

func TestInitWritesAFileThatFillsHive(t *testing.T) {
	t.Parallel()
	shop, hive := testenv.Postgres(t), metastoretest.NewDatabase(t, testenv.Metastore(t))
	shop.Exec(t, `CREATE TABLE "order-lines" (id int PRIMARY KEY, note text); INSERT INTO "order-lines" VALUES (1, 'a')`)
	kafkatest.New(t).Name = shop.Name + ".order_lines" // so that it is deleted
	p := newProject(t, "LADLE_PASSWORD="+passwordOf(t, shop))
	expect(t, p.init("--connect", shop.URL, "--hive-import", "--warehouse-dir", "lake"), 2, "has its own directory")
	expect(t, p.init("--connect", shop.URL, "--brokers", testenv.Brokers(t),
		"--hive-import", "--as-parquetfile", "--hive-metastore", hive.URI, "--hive-database", hive.Name), 0)
	t.Cleanup(func() {
		expect(t, rig.Command{Args: []string{"drop-stream", "--pipeline", p.file}, Env: p.env}.Run(t), 0)
	})
	expect(t, p.run("--once"), 0)
	p.holdsOnlyItsFile()
	if tables := ok(hive.Raw.GetAllTables(t.Context(), hive.Name))(t); !slices.Contains(tables, "order_lines") {
		t.Fatalf("Hive has %q", tables)
	}
	expect(t, p.command("verify", "--pipeline", p.file, "--table", "order-lines").Run(t), 0, "Hive table "+hive.Name+".order_lines has 1")
}

func TestInitKeepsPathsMeaningTheSameElsewhere(t *testing.T) {
	t.Parallel()
	shop, p := testenv.SQLite(t), newProject(t)
	shop.Exec(t, "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)")
	here, name := filepath.Split(strings.TrimPrefix(shop.URL, "sqlite://"))
	expect(t, rig.Command{Dir: here, Args: []string{"init", "--connect", "sqlite:" + name, "--warehouse-dir", "lake", "-o", p.file}}.Run(t), 0)
	expect(t, p.run("--once"), 0, filepath.Join(here, "lake", "t")+": 1 rows")
}
