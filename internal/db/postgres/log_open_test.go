package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
)

// stop closes the reader, and gives its position once the slot is free.
func (f *logFixture) stop() offsets.LogPosition {
	f.t.Helper()
	dbtest.Check(f.t, f.reader.Close())
	f.eventually("SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE active AND database = current_database())")
	return f.reader.Position()
}

func TestGapsAreReportedAndHealed(t *testing.T) {
	f := newLog(t, twoTables).start("t")
	names := strings.NewReplacer("SLOT", literal(f.log.slot), "NAME", f.log.publication)
	for i, c := range []struct {
		script string
		alter  func(*history, *offsets.LogPosition)
		want   string
	}{
		{script: "SELECT pg_drop_replication_slot(SLOT)", want: "no longer exists"},
		{script: "SELECT pg_drop_replication_slot(SLOT), pg_create_logical_replication_slot(SLOT, 'pgoutput')", want: "past the position"},
		{script: "SELECT pg_replication_slot_advance(SLOT, pg_current_wal_flush_lsn())", want: "past the position"},
		{script: "DROP PUBLICATION NAME", want: "was dropped or replaced"},
		{script: "DROP PUBLICATION NAME; CREATE PUBLICATION NAME FOR TABLE t", want: "was dropped or replaced"},
		{alter: func(h *history, _ *offsets.LogPosition) { h.system = "1" }, want: "not the one whose log"},
		{alter: func(h *history, _ *offsets.LogPosition) { h.timeline = "9" }, want: "from timeline 9"},
		{alter: func(_ *history, p *offsets.LogPosition) { p.After = "FFFFFF/0" }, want: "before the position"},
	} {
		position := f.stop()
		f.exec(fmt.Sprintf("INSERT INTO t VALUES (-1 - %d)", i))
		if c.alter != nil {
			h := parseHistory(position.History)
			c.alter(&h, &position)
			position.History = h.String()
		} else {
			f.exec(names.Replace(c.script))
		}
		position.Changes = 1 // of a transaction that will not come
		contains(t, f.open(position), c.want)
		f.stop() // before the new position was stored
		if gap := f.open(position); gap == "" {
			t.Errorf("the gap after %q was forgotten", c.want)
		}
		f.include("t")
		f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
		f.expect(fmt.Sprintf("t +%d,NULL", i))
	}
	dbtest.Equal(t, "gap", f.open(f.stop()), "")
}

func TestPublicationDroppedWhileReading(t *testing.T) {
	f := newLog(t, twoTables).start("t")
	f.exec("DROP PUBLICATION " + f.log.publication)
	f.exec("INSERT INTO t VALUES (1)")
	if _, err := f.reader.Watch(t.Context(), nil); !fault.IsTransient(err) {
		t.Errorf("Watch: %v", err)
	}
	if f.log.version < 18 {
		if err := untilError(f.reader); !fault.IsTransient(err) {
			t.Errorf("Next: %v", err)
		}
	}
	contains(t, f.open(f.stop()), "was dropped")
}

var advisedStatements = regexp.MustCompile(`(?:GRANT|ALTER|CREATE|SELECT) [^;]*;`)

// follow runs the statements that an error advises.
func (f *logFixture) follow(err error, want ...string) {
	f.t.Helper()
	if _, ok := errors.AsType[*db.NotReadyError](err); !ok {
		f.t.Fatalf("want a list of problems, got %v", err)
	}
	contains(f.t, err, want...)
	for _, statement := range advisedStatements.FindAllString(err.Error(), -1) {
		f.exec(statement)
	}
}

func TestOrdinaryUserIsToldWhatToGrant(t *testing.T) {
	server := testenv.Postgres(t)
	owner := testenv.Name(t)
	server.Exec(t, twoTables+fmt.Sprintf(`CREATE ROLE %s; ALTER TABLE t OWNER TO %[1]s; ALTER TABLE u ENABLE ROW LEVEL SECURITY;
		DO $$ DECLARE f regprocedure; BEGIN FOR f IN SELECT oid FROM pg_proc WHERE proname = 'pg_logical_emit_message' LOOP
		EXECUTE format('REVOKE ALL ON FUNCTION %%s FROM PUBLIC', f); END LOOP; END $$`, owner))
	t.Cleanup(func() { server.Exec(t, fmt.Sprintf("DROP OWNED BY %s; DROP ROLE %[1]s", owner)) })
	f := logOn(t, server, asNewUser(t, server, map[string]string{"sslmode": "require", "readonly": "true", "options": "-c synchronous_commit=off"}), db.LogConfig{})
	_, _, openErr := f.log.Open(t.Context(), offsets.LogPosition{})
	_, err := f.log.Check(t.Context())
	contains(t, openErr, err.Error())
	f.follow(err, "REPLICATION;", "GRANT CREATE ON DATABASE", "GRANT EXECUTE")
	_, err = f.log.Inspect(t.Context(), f.Describe(t, "t"), []string{"id"})
	f.follow(err, "only its owner")
	_, err = f.log.Check(t.Context())
	dbtest.Check(t, err)

	f.start("t")
	f.exec("INSERT INTO t VALUES (1, 'a')")
	f.open(f.reader.Position()) // it may evict its own sender
	f.expect("t +1,a")
	dbtest.Check(t, f.reader.AwaitVisible(t.Context()))
	dbtest.Equal(t, "watched", len(f.watch(`"public"."t"`).Tables), 1)
	hidden, err := f.log.Inspect(t.Context(), f.Describe(t, "u"), []string{"id"})
	dbtest.Check(t, err)
	contains(t, hidden.Unserved, "row-level security")
	f.stop()
	_, err = f.log.Drop(t.Context(), false)
	dbtest.Check(t, err)
}

func TestAdministratorsSlotAndPublication(t *testing.T) {
	server, connected := prepared(t, twoTables+partitioned)
	f := logOn(t, server, connected, db.LogConfig{Slot: server.Name, Publication: `The "DBA's"`})
	check := func() error {
		_, err := f.log.Check(t.Context())
		return err
	}
	inspect := func(name string) error {
		_, err := f.log.Inspect(t.Context(), f.Describe(t, name), []string{"id"})
		return err
	}
	const alter = `ALTER PUBLICATION "The ""DBA's""" `
	f.follow(check(), "check --slot", "check --publication")
	f.exec(alter + "SET (publish = 'insert', publish_via_partition_root = false)")
	f.follow(check(), "leaves out some kinds of change")
	f.follow(inspect("p"), "lacks table public.p", "publish_via_partition_root")
	if f.log.version >= 15 {
		f.exec(alter + "ADD TABLE t WHERE (id > 5), u (id)")
		f.follow(inspect("u"), "only some rows or columns")
	}
	f.follow(inspect("t"), "ADD TABLE ONLY public.t")
	f.exec("INSERT INTO t VALUES (1)")
	f.start("t", "p")
	f.exec("INSERT INTO t VALUES (2); INSERT INTO p VALUES (11)")
	f.expect("t +2,NULL", "p +11,NULL")

	// After a gap, Ladle goes on with the slot as it is.
	position := f.stop()
	f.exec("INSERT INTO t VALUES (3)")
	f.exec("SELECT pg_replication_slot_advance('" + server.Name + "', pg_current_wal_flush_lsn())")
	contains(t, f.open(position), "past the position")
	f.exec("INSERT INTO t VALUES (4)")
	f.expect("t +4,NULL")

	members := f.members()
	f.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
	f.watch()
	dbtest.Check(t, f.log.Exclude(t.Context(), []string{f.include("p").ID}))
	f.stop()
	dropped, err := f.log.Drop(t.Context(), false)
	if err != nil || len(dropped) > 0 || f.members() != members || check() != nil {
		t.Errorf("dropped %q with %v; members %q", dropped, err, f.members())
	}
}

func TestPublicationsOfAllTablesAndOfASchema(t *testing.T) {
	server, connected := prepared(t, twoTables+"CREATE PUBLICATION everything FOR ALL TABLES")
	names := []string{"everything"}
	if connected.DB.(*Database).version >= 15 {
		server.Exec(t, "CREATE PUBLICATION some_schema FOR TABLES IN SCHEMA public")
		names = append(names, "some_schema")
	}
	for i, name := range names {
		f := logOn(t, server, connected, db.LogConfig{Publication: name}).start("t")
		f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d)", i))
		f.expect(fmt.Sprintf("t +%d,NULL", i))
	}
}

// The server cannot decode a transaction that wrote before the publication was made.
func TestOpenWaitsForOlderWriters(t *testing.T) {
	for _, administered := range []bool{true, false} {
		f := newLog(t, twoTables)
		if administered {
			f = logOn(t, f.server, f.Fixture, db.LogConfig{Slot: f.server.Name})
			f.exec("SELECT pg_create_logical_replication_slot('" + f.server.Name + "', 'pgoutput')")
		}
		f.exec("INSERT INTO t VALUES (1)")
		writer := begin(t, f.server, "INSERT INTO t VALUES (2)")
		var once sync.Once
		f.log.options.Waiting = func(description string) {
			contains(t, description, "transaction", "since")
			once.Do(func() { writer.run("COMMIT") })
		}
		f.start("t")
		f.exec("INSERT INTO t VALUES (3)")
		f.expect("t +3,NULL")
		dbtest.Equal(t, "rows", f.value("SELECT count(*) FROM t"), "3")
	}
}

func TestOpenTellsOfAWriterInAnotherDatabase(t *testing.T) {
	f := newLog(t, "")
	writer := begin(t, testenv.Postgres(t), "SELECT pg_current_xact_id()")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.log.options.Waiting = func(string) { cancel() }
	if _, _, err := f.log.Open(ctx, offsets.LogPosition{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("Open: %v", err)
	}
	writer.run("COMMIT")
	f.log.options.Waiting = nil
	f.start().expect() // whatever the cancelled attempt left
}

func TestStreamsDoNotMeet(t *testing.T) {
	first := newLog(t, twoTables).start("t")
	second := logOn(t, first.server, first.Fixture, db.LogConfig{Stream: "b" + first.log.options.Stream[1:]}).start("u")
	dbtest.Check(t, first.reader.Fence(t.Context(), 1))
	first.exec("INSERT INTO t VALUES (1); INSERT INTO u VALUES (2)")
	second.expect("u +2") // whose fence has the same number

	elsewhere, connected := prepared(t, "")
	third := logOn(t, elsewhere, connected, first.log.options)
	_, _, err := third.log.Open(t.Context(), offsets.LogPosition{})
	contains(t, err, "name another with --slot or --stream")
	dropped, err := third.log.Drop(t.Context(), false)
	dbtest.Check(t, err)
	dbtest.Equal(t, "dropped", dropped, nil)
}

// proxyTo passes connections on, after edit has seen their first message. While frozen, it drops what the server says.
func proxyTo(t *testing.T, address string, frozen *atomic.Bool, edit func(*pgproto3.StartupMessage)) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	dbtest.Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		first, _ := pgproto3.NewBackend(client, client).ReceiveStartupMessage()
		startup, ok := first.(*pgproto3.StartupMessage)
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		if !ok {
			return
		}
		edit(startup)
		encoded, _ := startup.Encode(nil)
		_, _ = server.Write(encoded)
		go func() {
			defer client.Close()
			buffer := make([]byte, 4096)
			for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
				if !frozen.Load() {
					_, _ = client.Write(buffer[:n])
				}
			}
		}()
		_, _ = io.Copy(server, client)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func logThroughProxy(t *testing.T, frozen *atomic.Bool, edit func(*pgproto3.StartupMessage)) *logFixture {
	server := testenv.Postgres(t)
	return logOn(t, server, dbtest.Connect(t, server, openDatabase, func(c *db.Config) {
		c.Port, c.Parameters = proxyTo(t, c.Address(), frozen, edit), map[string]string{"sslmode": "disable"}
	}), db.LogConfig{})
}

func TestPoolerThatDropsReplication(t *testing.T) {
	f := logThroughProxy(t, new(atomic.Bool), func(startup *pgproto3.StartupMessage) { delete(startup.Parameters, "replication") })
	_, err := f.log.Check(t.Context())
	f.follow(err, "does not pass on replication connections")
}

func TestSilentServerIsNoticed(t *testing.T) {
	frozen := new(atomic.Bool)
	f := logThroughProxy(t, frozen, func(*pgproto3.StartupMessage) {}).start()
	f.reader.(*logReader).stream.silent = 200 * time.Millisecond
	frozen.Store(true)
	var err error
	for err == nil { // short waits add up
		_, err = f.reader.Next(time.Now().Add(10 * time.Millisecond))
	}
	if !fault.IsTransient(err) {
		t.Errorf("not transient: %v", err)
	}
	contains(t, err, "has sent nothing")
}
