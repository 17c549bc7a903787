// Package clone tests that a copy of a database server cannot write into the original's topics.
package clone

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestPostgresCloneIsRefused(t *testing.T) { testClone(t, "postgres", testenv.Postgres) }

func TestSlowMySQLCloneIsRefused(t *testing.T) {
	rig.Slow(t)
	testClone(t, "mysql", testenv.MySQL)
}

func TestSlowMariaDBCloneIsRefused(t *testing.T) {
	rig.Slow(t)
	testClone(t, "mariadb", testenv.MariaDB)
}

func testClone(t *testing.T, server string, create func(testing.TB) testenv.Database) {
	staging := rig.StartStack(t, server)
	cloneAddress := parse(t, os.Getenv("LADLE_TEST_"+strings.ToUpper(server))).Host
	staging.Must(t, "stop")
	production := rig.StartStack(t, server)
	db := create(t)
	db.SetMaxIdleConns(0) // the server restarts
	db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	address := parse(t, db.URL).Host
	source := func(at string, flags ...string) []string {
		return append([]string{"source", "--connect", strings.Replace(db.URL, address, at, 1), "--table", "t", "--brokers", testenv.Brokers(t),
			"--incremental", "append", "--check-column", "id", "--no-group"}, flags...)
	}
	awaitRecords := func(want int) {
		t.Helper()
		rig.Await(t, func() error {
			keys := testenv.Output(t, "kcat", "-b", testenv.Brokers(t), "-C", "-t", db.Name+".t", "-e", "-q", "-f", "%o\n")
			if got := len(strings.Fields(keys)); got != want {
				return fmt.Errorf("the topic has %d records, want %d", got, want)
			}
			return nil
		})
	}
	rig.Must(t, source(address, "--once")...)

	production.Must(t, "stop")
	staging.CopyData(t, production, server)
	production.Must(t, "start", server)
	staging.Must(t, "start", server)
	rig.Must(t, "eval", "--connect", strings.Replace(db.URL, address, cloneAddress, 1), "--query", "INSERT INTO t VALUES (100)")

	running := rig.Start(t, source(address)...)
	db.Exec(t, "INSERT INTO t VALUES (2)")
	awaitRecords(2)
	for _, flag := range []string{"--dry-run", "--once"} {
		result := rig.Run(t, source(cloneAddress, flag)...)
		if result.Exit == 0 || !strings.Contains(result.String(), "--moved-from "+address) {
			t.Errorf("the clone with %s: %v", flag, result)
		}
	}
	db.Exec(t, "INSERT INTO t VALUES (3)")
	if t.Failed() {
		return
	}
	awaitRecords(3) // so the clone has neither written, nor fenced the running source
	if result := running.Stop(syscall.SIGTERM); result.Exit != 0 {
		t.Fatal(result)
	}

	for _, alias := range []string{rig.StartRelay(t, address).Address, strings.Replace(address, "127.0.0.1", "localhost", 1), address} {
		rig.Must(t, source(alias, "--once")...)
	}
	awaitRecords(3)
	rig.Must(t, source(cloneAddress, "--once", "--moved-from", address)...)
	awaitRecords(4)
}

func parse(t *testing.T, location string) *url.URL {
	parsed, err := url.Parse(location)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}
