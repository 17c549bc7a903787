// Package streams tests how users set up, watch and remove log streams, through the program.
package streams

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

var servers = map[string]func(testing.TB) testenv.Database{"postgres": testenv.Postgres, "mysql": testenv.MySQL, "mariadb": testenv.MariaDB}

// shop is a database with the tables a and b, and a broker of its own.
type shop struct {
	testenv.Database
	t       *testing.T
	brokers string
}

func newShop(t *testing.T, create func(testing.TB) testenv.Database) *shop {
	s := &shop{Database: create(t), t: t}
	b, err := broker.Start(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.Close() })
	s.brokers = b.Addr()
	s.exec(`CREATE TABLE a (id int PRIMARY KEY, v int); INSERT INTO a VALUES (1, 1), (2, 2);
		CREATE TABLE b (id int PRIMARY KEY, v int); INSERT INTO b VALUES (1, 1)`)
	return s
}

// onEachServer runs the tests side by side.
func onEachServer(t *testing.T, test func(*testing.T, *shop)) {
	t.Parallel()
	for name, create := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newShop(t, create))
		})
	}
}

func (s *shop) exec(format string, args ...any) {
	s.t.Helper()
	s.Exec(s.t, fmt.Sprintf(format, args...))
}

func (s *shop) args(command string, more ...string) []string {
	return slices.Concat([]string{command, "--connect", s.URL, "--brokers", s.brokers}, more)
}

func (s *shop) run(command string, more ...string) rig.Result {
	return rig.Run(s.t, s.args(command, more...)...)
}

// once publishes tables from the log, and stops.
func (s *shop) once(tables string, more ...string) rig.Result {
	return s.run("source", append([]string{"--incremental", "log", "--once", "--table", tables}, more...)...)
}

func (s *shop) follow(tables string, more ...string) *rig.Process {
	return rig.Start(s.t, s.args("source", append([]string{"--incremental", "log", "--table", tables}, more...)...)...)
}

func (s *shop) status(more ...string) rig.Result {
	return rig.Run(s.t, append([]string{"status", "--brokers", s.brokers}, more...)...)
}

// awaitStatus waits until the status has all those texts.
func (s *shop) awaitStatus(texts ...string) {
	s.t.Helper()
	rig.Await(s.t, func() error { return hasAll(s.status().String(), texts...) })
}

// made lists the slots and publications in the database.
func (s *shop) made() (names []string) {
	if s.Kind != "postgres" {
		return nil
	}
	return slices.Concat(s.Strings(s.t, `SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
		UNION ALL SELECT pubname FROM pg_publication`)...)
}

func hasAll(output string, texts ...string) error {
	for _, text := range texts {
		if !strings.Contains(output, text) {
			return fmt.Errorf("want %q in:\n%s", text, output)
		}
	}
	return nil
}

// expect wants each text somewhere in the output.
func expect(t *testing.T, result rig.Result, exit int, texts ...string) {
	t.Helper()
	if result.Exit != exit {
		t.Fatalf("want exit %d, got %v", exit, result)
	}
	if err := hasAll(result.String(), texts...); err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipeline.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
