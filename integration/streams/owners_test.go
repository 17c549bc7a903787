package streams

import (
	"net"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestTableThatNoProcessFollowsIsReported(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres)
	old := s.follow("a")
	s.awaitStatus("streaming")

	for _, outsider := range []string{"--once", "--no-group"} {
		expect(t, s.run("source", "--incremental", "log", "--table", "b", outsider), 1, "would drop from the stream", "--stream of its own")
	}
	wider := s.follow("a,b")
	s.awaitStatus("not followed", "does not name this table", "--stream of its own")
	expect(t, s.status("--max-lag", "1h"), 3, ".b is run by no process")
	if err := hasAll(wider.Log(), "no process follows the table"); err != nil {
		t.Error(err)
	}

	expect(t, old.Stop(syscall.SIGTERM), 0) // as in a rolling restart
	s.awaitKeepingUp("a", "b")
	if a := s.source("a"); a.SettledRound != nil || a.OwedRound != nil {
		t.Errorf("table a has left the stream meanwhile: %+v", a)
	}
	expect(t, wider.Stop(syscall.SIGTERM), 0)

	s.exec("UPDATE a SET v = 9 WHERE id = 2")
	expect(t, s.once("b"), 0, "leave the stream")
	expect(t, s.once("a"), 0, ".a: 1 rows")
	expect(t, s.run("drop-stream"), 0)
}

func TestSlowOtherServerCannotTakeTheStream(t *testing.T) {
	rig.Slow(t)
	s := newShop(t, testenv.Postgres)
	production := s.follow("a")
	s.awaitKeepingUp("a")

	rig.StartStack(t, "postgres")
	other := newShop(t, testenv.Postgres)
	other.exec("CREATE DATABASE %s", s.Name)
	location := other.location()
	location.Path = s.Name
	other.URL, other.brokers = location.String(), s.brokers
	expect(t, rig.Run(t, "eval", "--connect", other.URL, "--query", "CREATE TABLE extra (id int PRIMARY KEY)"), 0)
	address := net.JoinHostPort(s.location().Hostname(), s.location().Port())
	for _, flag := range []string{"--once", "--dry-run", "--verbose"} {
		expect(t, other.run("source", "--incremental", "log", "--table", "extra", flag), 1, "log stream", "--moved-from "+address)
	}
	expect(t, other.run("drop-stream"), 1, "reads the server at "+address)

	s.exec("INSERT INTO a VALUES (3, 3)")
	s.await("a", func(a source) bool { return a.Rows == 3 })
	if a := s.source("a"); a.LastError != nil {
		t.Errorf("production was disturbed: %+v", a.LastError)
	}
	expect(t, production.Stop(syscall.SIGTERM), 0)
	expect(t, other.once("extra", "--moved-from", address), 0)
	expect(t, other.once("extra"), 0)
	expect(t, other.run("drop-stream"), 0, "its position in Kafka")
}
