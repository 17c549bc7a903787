package streams

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// project is a pipeline file that init writes, with the password that it will ask for.
type project struct {
	t              *testing.T
	file, password string
}

func newProject(t *testing.T, password string) project {
	return project{t, filepath.Join(t.TempDir(), "pipeline.yaml"), password}
}

func (p project) run(args ...string) rig.Result {
	return rig.Command{Args: args, Env: []string{"LADLE_PASSWORD=" + p.password}}.Run(p.t)
}

func (p project) init(location string, more ...string) (rig.Result, string) {
	result := p.run(append([]string{"init", "--force", "--output", p.file, "--connect", location}, more...)...)
	text, _ := os.ReadFile(p.file) // the caller checks the result
	return result, string(text)
}

func (s *shop) location() *url.URL {
	location, err := url.Parse(s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	return location
}

func (s *shop) password() string {
	password, _ := s.location().User.Password()
	return password
}

func (s *shop) differs(replica testenv.Database, table string) error {
	query := "SELECT id, v FROM " + table + " ORDER BY id"
	if _, err := replica.DB.Exec(query); err != nil {
		return err
	}
	if got, want := replica.Strings(s.t, query), s.Strings(s.t, query); !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s: got %q, want %q", table, got, want)
	}
	return nil
}

func TestInitChoosesTheLog(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *shop) {
		s.exec(`CREATE TABLE keyless (id int, v int); INSERT INTO keyless VALUES (1, 1);
			CREATE TABLE events (id int, v int, created_at date); INSERT INTO events VALUES (1, 1, '2020-01-01');
			CREATE TABLE _a_gho (id int PRIMARY KEY); CREATE TABLE _b_old (id int PRIMARY KEY); CREATE TABLE _c_new (id int PRIMARY KEY)`)
		tables := "5 tables" // there is no table c
		if s.Kind == "postgres" {
			tables = "7 tables"
		}
		p, replica := newProject(t, s.password()), testenv.SQLite(t)
		result, text := p.init(s.URL, "--poll")
		if expect(t, result, 0, "by polling"); strings.Contains(text, "incremental: log") {
			t.Fatal(text)
		}
		result, text = p.init(s.URL, "--target-connect", replica.URL, "--deletes", "--max-transaction", "1ms")
		expect(t, result, 0, tables, "through the database's log")
		if err := hasAll(text, "incremental: log", "The log cannot serve it, because", "check-column: created_at"); err != nil {
			t.Fatal(err)
		}
		expect(t, p.run("run", p.file, "--dry-run"), 0, "from the log of stream", "comparing the table with its topic")
		s.expectMade(0)
		expect(t, p.run("run", p.file, "--once"), 0)
		s.exec("DELETE FROM a WHERE id = 1; UPDATE b SET v = 7")
		expect(t, p.run("run", p.file, "--once"), 0)
		for _, table := range []string{"a", "b", "keyless", "events"} {
			if err := s.differs(replica, table); err != nil {
				t.Error(err)
			}
		}
		expect(t, p.run("drop-stream", "--pipeline", p.file), 0, "removed")
		s.expectMade(0)
	})
}

var statement = regexp.MustCompile(`(?:run|server): (.*;)`)

// statements are those that an output asks for. None may come twice.
func statements(t *testing.T, output string) (found []string) {
	t.Helper()
	for _, match := range statement.FindAllStringSubmatch(output, -1) {
		if slices.Contains(found, match[1]) {
			t.Errorf("%s is asked for twice in:\n%s", match[1], output)
		}
		found = append(found, match[1])
	}
	return found
}

func TestOrdinaryUserIsToldEachGrantOnce(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *shop) {
		const password = "made-up"
		user, location := "u"+s.Name[max(len(s.Name)-31, 0):], s.location()
		location.User = url.User(user)
		if s.Kind == "postgres" {
			s.exec("CREATE ROLE %[1]s_owner; ALTER TABLE a OWNER TO %[1]s_owner; ALTER TABLE b OWNER TO %[1]s_owner; CREATE USER %[1]s PASSWORD '%s'", user, password)
			t.Cleanup(func() { s.exec("DROP OWNED BY %[1]s, %[1]s_owner; DROP ROLE %[1]s, %[1]s_owner", user) })
		} else {
			s.exec("CREATE USER %[1]s IDENTIFIED BY '%s'; GRANT SELECT ON %s.* TO %[1]s", user, password, s.Name)
			t.Cleanup(func() { s.exec("DROP USER %s", user) })
		}
		p := newProject(t, password)
		checked := p.run("source", "--connect", location.String(), "--brokers", s.brokers, "--table", "a,b", "--incremental", "log", "--dry-run")
		expect(t, checked, 1, "REPLICATION")
		if s.Kind == "postgres" {
			expect(t, checked, 1, "GRANT CREATE ON DATABASE", `GRANT SELECT ON "public"."a"`, "GRANT "+user+"_owner TO")
		}
		result, text := p.init(location.String())
		if expect(t, result, 0, "by polling", "REPLICATION"); len(statements(t, text)) == 0 || strings.Contains(text, "incremental: log") {
			t.Fatal(text)
		}

		for _, grant := range statements(t, checked.Stderr) {
			s.Exec(t, grant)
		}
		result, _ = p.init(location.String())
		expect(t, result, 0, "through the database's log")
		expect(t, p.run("run", p.file, "--once"), 0, ".a: 2 rows")
		expect(t, p.run("drop-stream", "--pipeline", p.file), 0, "removed")
	})
}

func TestSlowServerThatIsNotReadyIsToldEachSetting(t *testing.T) {
	rig.Slow(t)
	stack := rig.StartStack(t, "postgres")
	s := newShop(t, testenv.Postgres)
	s.SetMaxIdleConns(0)
	apply := func(scripts ...string) {
		for _, script := range scripts {
			for statement := range strings.SplitSeq(script, "; ") { // ALTER SYSTEM must stand alone
				s.Exec(t, statement)
			}
		}
		stack.Must(t, "stop", "postgres")
		stack.Must(t, "start", "postgres")
	}
	apply("ALTER SYSTEM SET wal_level = replica", "ALTER SYSTEM SET max_slot_wal_keep_size = -1", "ALTER SYSTEM SET max_replication_slots = 0")
	checked := s.once("a,b", "--dry-run")
	expect(t, checked, 1, "SET wal_level = logical;", "SET max_slot_wal_keep_size", "SET max_replication_slots")
	p := newProject(t, s.password())
	result, text := p.init(s.URL)
	expect(t, result, 0, "by polling")
	expect(t, p.run("run", p.file, "--once"), 0, ".a: 2 rows")
	if got, want := statements(t, text), statements(t, checked.Stderr); !slices.Equal(got, want) {
		t.Fatalf("init asks for %q, and the dry run for %q", got, want)
	}
	apply(statements(t, text)...)
	expect(t, s.once("a,b"), 0, ".a: 2 rows")
	expect(t, s.run("drop-stream"), 0, "removed")
}
