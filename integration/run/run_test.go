package run

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestTheManualsExample(t *testing.T) {
	t.Parallel()
	_, example, _ := strings.Cut(string(ok(os.ReadFile("../../docs/reference/pipeline.md"))(t)), "## An example")
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(example, 3)
	p := newProject(t)
	p.write("%s", blocks[1][1])
	shell := exec.Command("sh", "-ec", blocks[0][1]+blocks[2][1])
	shell.Dir = p.dir
	shell.Env = append(os.Environ(), "PATH="+filepath.Dir(rig.Program())+":"+os.Getenv("PATH"), "HADOOP_CONF_DIR=", "HADOOP_HOME=", "LAKE=")
	output, err := shell.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "Norway") || !strings.Contains(string(output), "one") {
		t.Fatalf("%v\n%s", err, output)
	}
	replica := "sqlite:" + filepath.Join(p.dir, "replica.db")
	if users := rig.Must(t, "eval", "--connect", replica, "-e", "SELECT * FROM users"); strings.Contains(users, "pin") {
		t.Errorf("a column that the override leaves out arrived:\n%s", users)
	}
	for pattern, want := range map[string]int{"lake/*": 3, "lake/orders/dt=2025-01-31/*.parquet": 1, "lake/countries/*.parquet": 1} {
		if got := ok(filepath.Glob(filepath.Join(p.dir, pattern)))(t); len(got) != want {
			t.Errorf("%s: got %q, want %d", pattern, got, want)
		}
	}
	// The embedded broker has kept the positions, and paths do not depend on where it is run.
	expect(t, p.run("--once"), 0, "shop.orders: 0 rows", "replica.db/users: 0 rows")
	expect(t, p.command("verify", "--pipeline", p.file, "--table", "users", "--target-connect", replica).Run(t), 0)
}

func TestVerifyAndReplayFindTheFilesTargets(t *testing.T) {
	t.Parallel()
	shop, replica := testenv.SQLite(t), testenv.Postgres(t)
	shop.Exec(t, "CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO users VALUES (1, 'a,b'), (2, NULL)")
	location := ok(url.Parse(replica.URL))(t)
	location.User = url.User(location.User.Username())
	p := newProject(t, "PASSWORD="+passwordOf(t, replica))
	p.write(`version: 1
sources: [{connect: '%s', table: '*', topic-prefix: s.}]
sinks:
  - {topic: s.*, warehouse-dir: lake, fields-terminated-by: '|'}
  - {topic: s.*, connect: '%s', password: '${PASSWORD}', overrides: {s.users: {table: people}}}
  - {topic: s.*, exclude-topics: s.users, connect: 'sqlite:never.db'}
`, shop.URL, location)
	expect(t, p.run("--once"), 0)
	verify := func(exit, equal int, texts ...string) {
		t.Helper()
		result := p.command("verify", "--pipeline", p.file, "--table", "users", "--settle", "1ms").Run(t)
		if expect(t, result, exit, texts...); strings.Count(result.Stdout, "equal: ") != equal {
			t.Errorf("want %d equal copies: %v", equal, result)
		}
	}
	replay := func(flags ...string) rig.Result {
		return p.command(append([]string{"replay", "--pipeline", p.file, "--topic", "s.users"}, flags...)...).Run(t)
	}
	verify(0, 3, "s.users", "lake/users", "people")
	replica.Exec(t, "UPDATE people SET name = 'wrong' WHERE id = 2")
	verify(3, 2, `"wrong"`)
	expect(t, p.command("verify", "--pipeline", p.file, "--table", "users", "--repair").Run(t), 2, "--target-connect")

	unchosen := replay()
	if expect(t, unchosen, 2, "--target"); len(problems(unchosen)) != 3 {
		t.Fatalf("want two targets to choose from: %v", unchosen)
	}
	for _, line := range problems(unchosen)[1:] {
		expect(t, replay("--target", strings.TrimSpace(strings.TrimPrefix(line, "ladle: "))), 0, "2 rows")
	}
	verify(0, 3)
	expect(t, replay("--target-dir", t.TempDir()+"/other"), 0, "2 rows")
}

func TestFollowsNewTablesPastFailuresAndAKill(t *testing.T) {
	t.Parallel()
	shop, replica := testenv.Postgres(t), testenv.MySQL(t)
	user, address := newUser(t, shop)
	table := func(name string) string {
		return fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY, note text, at timestamptz DEFAULT now()); INSERT INTO %[1]s VALUES (1, 'a');", name)
	}
	shop.Exec(t, table("good")+table("also")+table("secret")+table("tmp_1")+"CREATE TABLE unstamped (id int); GRANT SELECT ON good, also, unstamped TO "+user)
	p := newProject(t, "PASSWORD="+password)
	p.write(`version: 1
defaults:
  poll-interval: 100ms
  sources:
    connect: %s
    password: ${PASSWORD}
    topic-prefix: shop.
    incremental: lastmodified
    check-column: at
sources:
  - {table: '*', exclude-tables: [tmp_*, also]}
  - {table: [also, missing]}
sinks:
  - {topic: shop.*, connect: '%s'}
`, address, replica.URL)
	arrives := func(name string) {
		t.Helper()
		rig.Await(t, func() error { return same(t, shop, replica, "SELECT id, note FROM "+name+" ORDER BY id") })
	}
	running := p.command("run", p.file).Start(t)
	arrives("good")
	expect(t, p.run(), 1, "another 'ladle run'")
	shop.Exec(t, "UPDATE good SET note = 'b', at = now();"+table("later")+"GRANT SELECT ON later TO "+user)
	arrives("good")
	arrives("later")
	rig.Await(t, func() error {
		shown := p.command("status", "--pipeline", p.file).Run(t)
		for _, name := range []string{"secret", "unstamped", "missing"} {
			if !regexp.MustCompile(`shop\.` + name + ` .*failed`).MatchString(shown.Stdout) {
				return fmt.Errorf("%s is not shown as failed: %v", name, shown)
			}
		}
		return nil
	})

	running.Stop(syscall.SIGKILL)
	shop.Exec(t, "INSERT INTO later VALUES (2, 'c'); INSERT INTO also VALUES (2, 'c')")
	running = p.command("run", p.file).Start(t)
	arrives("later")
	arrives("also")
	failures := []string{"permission denied for table secret", "unstamped has no column", "no such table: missing"}
	rig.Await(t, func() error {
		for _, failure := range failures {
			if !strings.Contains(running.Log(), failure) {
				return errors.New(running.Log())
			}
		}
		return nil
	})
	ended := running.Stop(syscall.SIGTERM)
	if expect(t, ended, 1); len(problems(ended)) != len(failures) || strings.Contains(ended.String(), "zq7") || strings.Contains(ended.String(), "tmp_1") {
		t.Errorf("want three problems, no password and no excluded table: %v", ended)
	}
	once := p.run("--once")
	if expect(t, once, 1, failures...); len(problems(once)) != len(failures) {
		t.Errorf("want each failure once: %v", once)
	}
}

func TestCommandsPickUpWhatMatchesLater(t *testing.T) {
	shop, replica, prefix := testenv.SQLite(t), testenv.SQLite(t), kafkatest.New(t).Name+"."
	create := func(name string) {
		kafkatest.New(t).Name = prefix + name // so that it is deleted
		shop.Exec(t, "CREATE TABLE "+name+" (id INTEGER); INSERT INTO "+name+" VALUES (1)")
	}
	create("first")
	source := []string{"source", "--connect", shop.URL, "--table", "*", "--brokers", testenv.Brokers(t), "--topic-prefix", prefix, "--incremental", "append", "--check-column", "id"}
	rig.Must(t, append(source, "--once")...)
	processes := []*rig.Process{rig.Start(t, source...), rig.Start(t, "sink", "--brokers", testenv.Brokers(t), "--topic", prefix+"*", "--connect", replica.URL)}
	rig.Await(t, func() error { return same(t, shop, replica, "SELECT id FROM first") })
	create("second")
	t.Parallel() // only now, so that the wait for the next look overlaps with other tests
	rig.Await(t, func() error { return same(t, shop, replica, "SELECT id FROM second") })
	for _, process := range processes {
		expect(t, process.Stop(syscall.SIGTERM), 0)
	}
}

func TestEntriesShareOneLimitOfConnections(t *testing.T) {
	t.Parallel()
	shop := testenv.Postgres(t)
	user, address := newUser(t, shop)
	// Eight pools would need sixteen. The room above two is for connections that are still closing.
	shop.Exec(t, "ALTER USER "+user+" CONNECTION LIMIT 6")
	var entries string
	for i := range 8 {
		shop.Exec(t, fmt.Sprintf("CREATE TABLE t%d AS SELECT generate_series(1, 100) AS id; GRANT SELECT ON t%[1]d TO %s", i, user))
		entries += fmt.Sprintf("  - {table: t%d, max-connections: %d}\n", i, 9-i)
	}
	p := newProject(t, "LADLE_PASSWORD="+password)
	p.write("version: 1\ndefaults:\n  sources:\n    connect: %s\nsources:\n%s", address, entries)
	if result := p.run("--once"); result.Exit != 0 || strings.Count(result.Stdout, ": 100 rows") != 8 {
		t.Error(result)
	}
}

func TestConflictsAreRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	shop := testenv.SQLite(t)
	shop.Exec(t, "CREATE TABLE orders (id INTEGER PRIMARY KEY, pin TEXT); CREATE TABLE users (id INTEGER PRIMARY KEY)")
	for rest, want := range map[string]string{
		"- {table: '*'}\n- {table: ORDERS}": "pipeline.yaml:5 writes too",
		"- {table: '*'}\nsinks:\n- {topic: s.*, warehouse-dir: lake}\n- {topic: s.users, target-dir: ./lake/orders/}":                 "which the sink at",
		"- {table: '*'}\nsinks:\n- {topic: s.*, connect: 'sqlite:r.db'}\n- {topic: s.users, connect: 'sqlite:./r.db', table: Orders}": "which the sink at",
		"- {table: '*'}\nsinks:\n- {topic: s.users, connect: '" + shop.URL + "'}":                                                     "written back",
		"- {table: '*'}\nsinks:\n- {topic: s.*, target-dir: lake}":                                                                    "cannot share one target",
		"- {table: '*', overrides: {ordres: {columns: id}}}":                                                                          `write "orders" if that is meant`,
		"- {table: '*', exclude-tables: user}":                                                                                        `write "users" if that is meant`,
	} {
		p := newProject(t)
		p.write("version: 1\nbroker-data: %s\ndefaults: {topic-prefix: s., sources: {connect: '%s'}}\nsources:\n%s\n", t.TempDir(), shop.URL, rest)
		if result := p.run("--once"); result.Exit == 0 || result.Stdout != "" || len(problems(result)) != 1 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s\nwant one problem with %q, got %v", rest, want, result)
		}
		p.holdsOnlyItsFile()
	}
}
