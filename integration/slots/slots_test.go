// Package slots reads PostgreSQL's log on servers whose settings and role change.
package slots

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/postgres"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
)

// source is a database with the table t.
type source struct {
	testenv.Database
	t *testing.T
}

func newSource(t *testing.T) source {
	s := source{testenv.Postgres(t), t}
	s.SetMaxIdleConns(0) // each statement sees the present settings, and survives a restart
	s.run("CREATE TABLE t (id int PRIMARY KEY, v text)")
	return s
}

func (s source) run(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		s.Exec(s.t, statement)
	}
}

func (s source) value(query string) string { return s.Strings(s.t, query)[0][0] }

func (s source) await(condition string) {
	s.t.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); s.value("SELECT coalesce(("+condition+"), false)") != "true"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			s.t.Fatalf("never true: %s", condition)
		}
	}
}

// set changes a setting until the test ends.
func (s source) set(name, value string) {
	before := s.value("SHOW " + name)
	change := func(value string) {
		s.run(fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value), "SELECT pg_reload_conf()")
		s.await(fmt.Sprintf("current_setting('%s') = '%s'", name, value))
	}
	change(value)
	s.t.Cleanup(func() { change(before) })
}

// stream is a log on connections of its own.
type stream struct {
	db.Log
	db.LogReader
	t        *testing.T
	database db.Database
}

func (s source) stream(config db.LogConfig) *stream {
	f := dbtest.Connect(s.t, s.Database, func(ctx context.Context, c db.Config) (db.Database, error) { return postgres.Open(ctx, c) }, nil)
	config.Stream = strings.ToLower(s.Name[len(s.Name)-12:])
	return &stream{Log: f.DB.(db.Logged).Log(config), t: s.t, database: f.DB}
}

func (s *stream) open(from offsets.LogPosition) (gap string) {
	s.t.Helper()
	reader, gap, err := s.Open(s.t.Context(), from)
	dbtest.Check(s.t, err)
	s.t.Cleanup(func() { _ = reader.Close() })
	s.LogReader = reader
	table, err := s.database.Describe(s.t.Context(), "t")
	dbtest.Check(s.t, err)
	_, err = s.Include(s.t.Context(), table, []string{"id"}, nil)
	dbtest.Check(s.t, err)
	return gap
}

// inserts counts those up to the present.
func (s *stream) inserts() (n int) {
	s.t.Helper()
	number := uint64(time.Now().UnixNano())
	dbtest.Check(s.t, s.Fence(s.t.Context(), number))
	for {
		event, err := s.Next(time.Now().Add(2 * time.Minute))
		dbtest.Check(s.t, err)
		switch {
		case event.Kind == db.TimedOut:
			s.t.Fatal("the fence never came")
		case event.Kind == db.Inserted:
			n++
		case event.Fence == number:
			return n
		}
	}
}

func (s *stream) check() error {
	_, err := s.Check(s.t.Context())
	return err
}

func (s *stream) stop() offsets.LogPosition {
	s.Acknowledge(s.Position())
	dbtest.Check(s.t, s.Close())
	return s.Position()
}

func contains(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Fatalf("%q lacks %q", fmt.Sprint(got), part)
		}
	}
}

// follow runs the statements that an error advises.
func (s source) follow(err error, want ...string) {
	s.t.Helper()
	if _, ok := errors.AsType[*db.NotReadyError](err); !ok {
		s.t.Fatalf("want a list of problems, got %v", err)
	}
	contains(s.t, err, want...)
	s.run(regexp.MustCompile(`(?:ALTER|SELECT) [^;]*;`).FindAllString(err.Error(), -1)...)
}

func TestSettings(t *testing.T) {
	stack := rig.StartStack(t, "postgres")
	t.Run("unbounded WAL", testUnboundedWAL)
	t.Run("lost slot", testLostSlot)
	t.Run("synchronous standby", testSynchronousStandby)
	t.Run("not ready", func(t *testing.T) { testNotReady(t, stack) })
	t.Run("promotion", func(t *testing.T) { testPromotion(t, stack) })
}

func testUnboundedWAL(t *testing.T) {
	s := newSource(t)
	s.set("max_slot_wal_keep_size", "-1")
	careful := s.stream(db.LogConfig{})
	_, _, err := careful.Open(t.Context(), offsets.LogPosition{})
	contains(t, err, "--allow-unbounded-wal")
	dbtest.Equal(t, "made", s.value("SELECT (SELECT count(*) FROM pg_replication_slots) + (SELECT count(*) FROM pg_publication)"), "0")

	bold := s.stream(db.LogConfig{AllowUnboundedWAL: true})
	bold.open(offsets.LogPosition{})
	status, err := bold.Watch(t.Context(), nil)
	dbtest.Check(t, err)
	dbtest.Equal(t, "room", status.RoomBytes, -1)

	// A slot that exists is better read than left, but none is made in its place.
	position := bold.stop()
	dbtest.Equal(t, "gap", careful.open(position), "")
	careful.stop()
	position.History = "another"
	_, _, err = careful.Open(t.Context(), position)
	s.follow(err, "max_slot_wal_keep_size")
	s.await("current_setting('max_slot_wal_keep_size') = '10GB'")
	contains(t, s.stream(db.LogConfig{}).open(position), "not the one")
}

func testLostSlot(t *testing.T) {
	for _, slot := range []string{"", "administered"} {
		s := newSource(t)
		if slot != "" {
			s.run("SELECT pg_create_logical_replication_slot('administered', 'pgoutput')")
		}
		r := s.stream(db.LogConfig{Slot: slot})
		r.open(offsets.LogPosition{})
		s.set("max_slot_wal_keep_size", "1MB")
		for i := range 3 {
			s.run(fmt.Sprintf("INSERT INTO t VALUES (%d)", i), "SELECT pg_switch_wal()")
		}
		status, err := r.Watch(t.Context(), nil)
		if err != nil || status.HeldBytes < 32<<20 || status.RoomBytes != 0 {
			t.Errorf("status %+v, %v", status, err)
		}
		s.run("CHECKPOINT")
		if _, err := r.Watch(t.Context(), nil); !fault.IsTransient(err) {
			t.Errorf("Watch: %v", err)
		}
		s.set("max_slot_wal_keep_size", "1GB")
		position, want := r.stop(), "fell further behind"
		if slot != "" {
			_, _, err := r.Open(t.Context(), position)
			s.follow(err, "has given up")
			want = "past the position"
		}
		contains(t, r.open(position), want)
		s.run("INSERT INTO t VALUES (3)")
		dbtest.Equal(t, "inserts", r.inserts(), 1)
		r.stop()
	}
}

func testSynchronousStandby(t *testing.T) {
	s := newSource(t)
	for _, names := range []string{"*", `ANY 1 (a, "Ladle")`} {
		s.set("synchronous_standby_names", names)
		s.follow(s.stream(db.LogConfig{}).check(), "synchronous standby")
	}

	// With a standby that is away, a commit is in the log long before it is visible. Ladle's own do not wait.
	s.set("synchronous_standby_names", "ladle_standby")
	r := s.stream(db.LogConfig{})
	r.open(offsets.LogPosition{})
	committed := make(chan error)
	go func() {
		_, err := s.DB.Exec("INSERT INTO t VALUES (1)")
		committed <- err
	}()
	s.await("SELECT true FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	dbtest.Equal(t, "inserts", r.inserts(), 1)
	briefly, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	for range 2 {
		if err := r.AwaitVisible(briefly); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("AwaitVisible with %s rows visible: %v", s.value("SELECT count(*) FROM t"), err)
		}
	}
	s.run("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	dbtest.Check(t, r.AwaitVisible(t.Context()))
	dbtest.Equal(t, "rows", s.value("SELECT count(*) FROM t"), "1")
	dbtest.Check(t, <-committed)

	s.set("synchronous_standby_names", "*")
	var err error
	for giveUp := time.Now().Add(time.Minute); err == nil && time.Now().Before(giveUp); {
		_, err = r.Watch(t.Context(), nil)
	}
	contains(t, err, "synchronous standby")
}

func testNotReady(t *testing.T, stack rig.Stack) {
	s := newSource(t)
	s.run("ALTER SYSTEM SET wal_level = replica", "ALTER SYSTEM SET max_wal_senders = 0", "ALTER SYSTEM SET max_replication_slots = 0",
		"ALTER SYSTEM SET max_slot_wal_keep_size = -1")
	stack.Must(t, "restart", "postgres")
	s.run("CREATE ROLE cloudsqlsuperuser")
	contains(t, s.stream(db.LogConfig{}).check(), "set cloudsql.logical_decoding = on in the flags")
	s.run("ALTER ROLE cloudsqlsuperuser RENAME TO rds_replication")
	contains(t, s.stream(db.LogConfig{}).check(), "set rds.logical_replication = 1 in the parameter group", "max_slot_wal_keep_size = 10240")
	s.run("DROP ROLE rds_replication")
	s.follow(s.stream(db.LogConfig{}).check(), "wal_level", "max_wal_senders", "max_replication_slots", "max_slot_wal_keep_size")
	stack.Must(t, "restart", "postgres")
	dbtest.Check(t, s.stream(db.LogConfig{}).check())
}

func testPromotion(t *testing.T, stack rig.Stack) {
	s := newSource(t)
	r := s.stream(db.LogConfig{})
	r.open(offsets.LogPosition{})
	s.run("INSERT INTO t VALUES (1)")
	dbtest.Equal(t, "inserts", r.inserts(), 1)
	position := r.Position()
	r.Acknowledge(position)
	s.run("INSERT INTO t VALUES (2)")

	// A crash takes the slot back, and is no gap.
	stack.Must(t, "kill", "postgres")
	var err error
	for err == nil {
		_, err = r.Next(time.Time{})
	}
	if !fault.IsTransient(err) {
		t.Errorf("Next: %v", err)
	}
	stack.Must(t, "start", "postgres")
	r = s.stream(db.LogConfig{})
	dbtest.Equal(t, "gap", r.open(position), "")
	dbtest.Equal(t, "inserts", r.inserts(), 1)
	position = r.stop()

	dbtest.Check(t, os.WriteFile(filepath.Join(s.value("SHOW data_directory"), "standby.signal"), nil, 0o666))
	stack.Must(t, "restart", "postgres")
	r = s.stream(db.LogConfig{})
	_, _, err = r.Open(t.Context(), position)
	contains(t, err, "is a standby")
	s.run("SELECT pg_promote()")
	contains(t, r.open(position), "from timeline 1 to 2")
}

func TestSlowFailoverSlot(t *testing.T) {
	rig.Slow(t)
	standbyStack := rig.StartStack(t, "postgres18")
	standbyURL := os.Getenv("LADLE_TEST_POSTGRES")
	primaryStack := rig.StartStack(t, "postgres18")
	primary := newSource(t)
	directory := primary.value("SHOW data_directory")
	standby := primary
	standby.URL = strings.TrimSuffix(standbyURL, "postgres") + primary.Name
	standbyDirectory := strings.TrimSpace(testenv.Output(t, "psql", standbyURL, "-Atc", "SHOW data_directory"))
	onStandby := func(sql string) string { return strings.TrimSpace(testenv.Output(t, "psql", standby.URL, "-Atc", sql)) }

	standbyStack.Must(t, "stop", "postgres18")
	primaryStack.Must(t, "stop", "postgres18")
	dbtest.Check(t, os.RemoveAll(standbyDirectory))
	testenv.Output(t, "cp", "-a", directory, standbyDirectory)
	settings := fmt.Sprintf("primary_conninfo = '%s'\nprimary_slot_name = standby\nhot_standby_feedback = on\nsync_replication_slots = on\n", primary.URL)
	dbtest.Check(t, os.WriteFile(filepath.Join(standbyDirectory, "postgresql.auto.conf"), []byte(settings), 0o666))
	dbtest.Check(t, os.WriteFile(filepath.Join(standbyDirectory, "standby.signal"), nil, 0o666))
	primaryStack.Must(t, "start", "postgres18")
	primary.run("SELECT pg_create_physical_replication_slot('standby', true)")
	standbyStack.Must(t, "start", "postgres18")

	r := primary.stream(db.LogConfig{})
	r.open(offsets.LogPosition{})
	replayed := "SELECT bool_or(replay_lsn = pg_current_wal_flush_lsn()) FROM pg_stat_replication WHERE application_name = 'walreceiver'"
	for giveUp := time.Now().Add(2 * time.Minute); onStandby("SELECT count(*) FROM pg_replication_slots WHERE synced AND NOT temporary") != "1"; {
		if time.Now().After(giveUp) {
			t.Fatal("the slot was not copied to the standby")
		}
		primary.run("SELECT pg_log_standby_snapshot()")
		r.inserts()
		r.Acknowledge(r.Position())
		primary.await(replayed)
		time.Sleep(100 * time.Millisecond)
	}
	shared := r.Position()
	primary.run("INSERT INTO t VALUES (1), (2)")
	primary.await(replayed)
	onStandby("SELECT pg_promote()")
	primary.run("INSERT INTO t VALUES (3)")
	dbtest.Equal(t, "inserts on the old primary", r.inserts(), 3)
	ahead := r.stop()

	r = standby.stream(db.LogConfig{})
	dbtest.Equal(t, "gap", r.open(shared), "")
	dbtest.Equal(t, "inserts on the new primary", r.inserts(), 2)
	onStandby("INSERT INTO t SELECT generate_series(10, 1000)")
	contains(t, r.open(ahead), "from timeline 1 to 2")
}

func TestSlowPausedReader(t *testing.T) {
	rig.Slow(t)
	s := newSource(t)
	r := s.stream(db.LogConfig{})
	r.open(offsets.LogPosition{})
	s.run("INSERT INTO t SELECT g, repeat('x', 200) FROM generate_series(1, 200000) g") // more than the socket holds
	time.Sleep(80 * time.Second)                                                        // past the server's timeout and the reader's
	dbtest.Equal(t, "inserts", r.inserts(), 200_000)
}
