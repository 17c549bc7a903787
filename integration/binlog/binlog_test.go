// Package binlog tests the reading of a binlog on servers that it reconfigures, resets and promotes.
package binlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/mysql"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const table = "CREATE TABLE shop.t (id int PRIMARY KEY, v text)"

// server has a database called shop.
type server struct {
	testenv.Database
	t     *testing.T
	stack rig.Stack
	name  string // in the stack
}

func start(t *testing.T, name string) server {
	s := server{t: t, name: name, stack: rig.StartStack(t, name)}
	if s.isMariaDB() {
		s.Database = testenv.MariaDB(t)
	} else {
		s.Database = testenv.MySQL(t)
	}
	s.SetMaxIdleConns(0) // a session keeps the settings that it began with
	s.exec("CREATE DATABASE shop")
	return s
}

func onEachServer(t *testing.T, test func(t *testing.T, name string)) {
	rig.Slow(t)
	for _, name := range []string{"mysql", "mysql9", "mariadb"} {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

func (s server) isMariaDB() bool { return s.name == "mariadb" }

func (s server) spell(forMySQL, forMariaDB string) string {
	if s.isMariaDB() {
		return forMariaDB
	}
	return forMySQL
}

func (s server) exec(script string) {
	s.t.Helper()
	s.Exec(s.t, script)
}

func (s server) insert(id int) {
	s.t.Helper()
	s.exec(fmt.Sprintf("INSERT INTO shop.t VALUES (%d, 'v')", id))
}

func (s server) connect() dbtest.Fixture {
	open := func(ctx context.Context, config db.Config) (db.Database, error) { return mysql.Open(ctx, config) }
	return dbtest.Connect(s.t, s.Database, open, func(c *db.Config) { c.Database = "shop" })
}

func (s server) follow() *dbtest.LogStream { return dbtest.FollowLog(s.t, s.connect(), "t") }

func (s server) dropGTIDs() {
	s.exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
}

// purge leaves only a new file. The server keeps one that is being read, or that a recovery would need.
func (s server) purge() {
	s.exec("FLUSH BINARY LOGS")
	dbtest.Eventually(s.t, "the log is purged", func() bool {
		files := s.Strings(s.t, "SHOW BINARY LOGS")
		s.exec("PURGE BINARY LOGS TO '" + files[len(files)-1][0] + "'")
		return len(files) == 1
	})
}

func (s server) reset() { s.exec(s.spell("RESET BINARY LOGS AND GTIDS", "RESET MASTER")) }

func expectGap(t *testing.T, stream *dbtest.LogStream, from offsets.LogPosition, words string) {
	t.Helper()
	dbtest.Mentions(t, errors.New(stream.Open(from)), words)
	stream.Expect()
}

func expectNoGap(t *testing.T, stream *dbtest.LogStream, from offsets.LogPosition, want ...string) {
	t.Helper()
	dbtest.Equal(t, "gap", stream.Open(from), "")
	stream.Expect(want...)
}

// stop gives the position at the present.
func stop(t *testing.T, stream *dbtest.LogStream, want ...string) offsets.LogPosition {
	t.Helper()
	stream.Expect(want...)
	position := stream.Reader.Position()
	dbtest.Check(t, stream.Reader.Close())
	return position
}

func TestSlowBinlogOfOneServer(t *testing.T) {
	onEachServer(t, func(t *testing.T, name string) {
		s := start(t, name)
		s.exec(table)
		run := func(name string, test func(server)) {
			t.Run(name, func(t *testing.T) {
				own := s
				own.t = t
				own.exec("TRUNCATE shop.t")
				test(own)
			})
		}
		run("settings", testSettings)
		run("restart", testRestart)
		run("gaps", func(s server) { testGaps(s, true) })
		run("semi-sync", testWaitsForCommit)
		if s.isMariaDB() {
			run("compression", testCompressedEvents)
			return
		}
		s.dropGTIDs()
		run("gaps without GTIDs", func(s server) { testGaps(s, false) })
		run("semi-sync without GTIDs", testWaitsForCommit)
	})
}

func testSettings(s server) {
	t, stream := s.t, s.follow()
	s.exec("SET GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_row_metadata = MINIMAL")
	s.exec("SET binlog_format = ROW; INSERT INTO shop.t VALUES (1, 'v')")
	stream.Expect("table t: " + db.ErrNoKeyInLog.Error())
	_, err := stream.Log.Check(t.Context())
	notReady, ok := errors.AsType[*db.NotReadyError](err)
	if !ok || len(notReady.Problems) != 3 {
		t.Fatalf("got %v", err)
	}
	for _, problem := range notReady.Problems {
		_, statement, _ := strings.Cut(problem.Error(), "run: ")
		s.exec(statement)
	}
	_, err = stream.Log.Check(t.Context())
	dbtest.Check(t, err)
	for id, checksum := range []string{"NONE", "CRC32"} {
		s.exec("SET GLOBAL binlog_checksum = " + checksum)
		position := stop(t, stream)
		s.insert(id + 2)
		expectNoGap(t, stream, position, fmt.Sprintf("t +%d,v", id+2))
	}
}

func testRestart(s server) {
	t, stream := s.t, s.follow()
	position := stream.Reader.Position()
	s.insert(1)
	s.stack.Must(t, "restart", s.name)
	var err error
	for err == nil {
		_, err = stream.Reader.Next(time.Time{})
	}
	dbtest.Equal(t, fmt.Sprintf("whether %q is transient", err), fault.IsTransient(err), true)
	s.insert(2)
	stream.Fixture = s.connect()
	expectNoGap(t, stream, position, "t +1,v", "t +2,v")
}

func testGaps(s server, hasGTIDs bool) {
	t, stream := s.t, s.follow()
	s.exec("FLUSH BINARY LOGS")
	s.insert(1)
	s.exec("FLUSH BINARY LOGS")
	position := stop(t, stream, "t +1,v")
	s.purge()
	s.insert(2)
	if hasGTIDs {
		expectNoGap(t, stream, position, "t +2,v")
	} else {
		expectGap(t, stream, position, "purged")
	}

	position = stop(t, stream)
	s.insert(3)
	s.purge()
	expectGap(t, stream, position, "purged")
	s.insert(4)
	position = stop(t, stream, "t +4,v")
	s.reset()
	expectGap(t, stream, position, "reset")

	// The new log has the same events at the same places, and more.
	s.insert(5)
	position = stop(t, stream, "t +5,v")
	time.Sleep(1100 * time.Millisecond) // a file has its time in seconds
	s.reset()
	s.insert(6)
	s.insert(7)
	expectGap(t, stream, position, "reset")

	// So it does here, and the reader is running.
	position = stream.Reader.Position()
	time.Sleep(1100 * time.Millisecond)
	if _, err := s.DB.Exec(s.spell("RESET BINARY LOGS AND GTIDS", "RESET MASTER")); err != nil {
		return // newer MariaDB refuses it while the log is read
	}
	for id := 8; id < 12; id++ {
		s.insert(id)
	}
	dbtest.Eventually(t, "the reader notices the reset", func() bool {
		_, err := stream.Reader.Watch(t.Context(), nil)
		if err == nil {
			_, err = stream.Reader.Next(time.Now().Add(100 * time.Millisecond))
		}
		return fault.IsTransient(err)
	})
	expectGap(t, stream, position, "reset")
}

// testWaitsForCommit has the server log a transaction, and then wait some seconds for a replica that never comes.
func testWaitsForCommit(s server) {
	t, stream := s.t, s.follow()
	prefix := s.spell("SET GLOBAL rpl_semi_sync_source_", "SET GLOBAL rpl_semi_sync_master_")
	if !s.isMariaDB() {
		s.exec("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
		defer s.exec("UNINSTALL PLUGIN rpl_semi_sync_source")
	}
	s.exec(prefix + "wait_point = AFTER_SYNC;" + prefix + "timeout = 4000;" + prefix + "enabled = ON")
	defer s.exec(prefix + "enabled = OFF")
	committed := make(chan error, 1)
	go func() {
		_, err := s.DB.Exec("INSERT INTO shop.t VALUES (1, 'v')")
		committed <- err
	}()
	for event := (db.LogEvent{}); event.Kind != db.Inserted; {
		var err error
		event, err = stream.Reader.Next(time.Time{})
		dbtest.Check(t, err)
	}
	dbtest.Check(t, stream.Reader.AwaitVisible(t.Context()))
	dbtest.Equal(t, "rows", s.Strings(t, "SELECT COUNT(*) FROM shop.t")[0][0], "1")
	dbtest.Check(t, <-committed)
	timeouts := s.Strings(t, "SHOW STATUS LIKE '"+s.spell("Rpl_semi_sync_source_no_times", "Rpl_semi_sync_master_no_times")+"'")
	if timeouts[0][1] == "0" {
		t.Error("the commit did not wait")
	}
}

func testCompressedEvents(s server) {
	stream := s.follow()
	s.exec("SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10")
	long := strings.Repeat("x", 300)
	s.exec("INSERT INTO shop.t VALUES (1, '" + long + "'); UPDATE shop.t SET id = 2; DELETE FROM shop.t; TRUNCATE TABLE shop.t")
	stream.Expect("t +1,"+long, "t -1 +2,"+long, "t -2", "t truncated")
	events := fmt.Sprint(s.Strings(s.t, "SHOW BINLOG EVENTS"))
	dbtest.Mentions(s.t, errors.New(events), "Write_rows_compressed", "Update_rows_compressed", "Delete_rows_compressed", "Query_compressed")
}

// replicate starts at the primary's present, which the replica is told that it has.
func (s server) replicate(primary server) {
	location, err := url.Parse(primary.URL)
	dbtest.Check(s.t, err)
	password, _ := location.User.Password()
	executed := primary.Strings(s.t, s.spell("SELECT @@gtid_executed", "SELECT @@gtid_binlog_pos"))[0][0]
	s.reset()
	s.exec(fmt.Sprintf(s.spell(
		"SET GLOBAL gtid_purged = '%s'; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %s, "+
			"SOURCE_USER = '%s', SOURCE_PASSWORD = '%s', SOURCE_SSL = 1, SOURCE_AUTO_POSITION = 1; START REPLICA",
		"SET GLOBAL gtid_slave_pos = '%s'; CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %s, "+
			"MASTER_USER = '%s', MASTER_PASSWORD = '%s', MASTER_USE_GTID = slave_pos; START REPLICA",
	), executed, location.Port(), location.User.Username(), password))
}

func (s server) awaitRow(id int) {
	dbtest.Eventually(s.t, "the replica has the row", func() bool {
		return !errors.Is(s.QueryRow("SELECT id FROM shop.t WHERE id = ?", id).Scan(&id), sql.ErrNoRows)
	})
}

func TestSlowBinlogOfAPromotedReplica(t *testing.T) {
	onEachServer(t, func(t *testing.T, name string) {
		primary, replica := start(t, name), start(t, name)
		primary.exec(table)
		replica.exec(table)
		replica.replicate(primary)
		stream, onReplica := primary.follow(), replica.follow()
		primary.insert(1)
		stream.Expect("t +1,v")
		early := stream.Reader.Position()
		primary.exec("INSERT INTO shop.t VALUES (2, 'v'), (3, 'v')")
		stream.Each(func(db.LogEvent, *schemas.Table) bool { return false })
		inside := stream.Reader.Position()
		stream.Expect("t +3,v")
		replica.awaitRow(3)
		onReplica.Expect("t +1,v", "t +2,v", "t +3,v")

		replica.exec("STOP REPLICA; RESET REPLICA ALL")
		primary.insert(4)
		late := stop(t, stream, "t +4,v")
		stream.Fixture = replica.connect()
		expectGap(t, stream, late, "lacks transactions")
		replica.insert(5)
		replica.insert(6)
		expectGap(t, stream, late, "another server")
		expectGap(t, stream, inside, "part of a transaction")

		dbtest.Equal(t, "gap", stream.Open(early), "")
		stream.Each(func(db.LogEvent, *schemas.Table) bool { return false })
		expectNoGap(t, stream, stream.Reader.Position(), "t +3,v", "t +5,v", "t +6,v")
		position := stop(t, stream)
		replica.insert(7)
		expectNoGap(t, stream, position, "t +7,v")

		if !primary.isMariaDB() {
			primary.dropGTIDs()
			position = stop(t, primary.follow())
			expectGap(t, stream, position, "without GTIDs")
		}
	})
}

func TestSlowBinlogThatLacksChanges(t *testing.T) {
	onEachServer(t, func(t *testing.T, name string) {
		t.Setenv("LADLE_STACK_MYSQL_OPTIONS", "--binlog-ignore-db=shop --log-slave-updates=OFF")
		s := start(t, name)
		s.exec(table)
		f := s.connect()
		log := f.DB.(db.Logged).Log(db.LogConfig{})
		summary, err := log.Check(t.Context())
		dbtest.Check(t, err)
		logged, err := log.Inspect(t.Context(), f.Describe(t, "t"), []string{"id"})
		dbtest.Check(t, err)
		dbtest.Mentions(t, errors.New(summary), "binlog-ignore-db is set")
		dbtest.Mentions(t, errors.New(logged.Unserved), "binlog-ignore-db names database shop")

		s.exec(s.spell("CHANGE REPLICATION SOURCE TO SOURCE_HOST", "CHANGE MASTER TO MASTER_HOST") + " = '127.0.0.1'") // never started
		_, err = log.Check(t.Context())
		dbtest.Mentions(t, err, "is a replica", "_updates = ON")

		s.exec("RESET REPLICA ALL")
		t.Setenv("LADLE_STACK_MYSQL_OPTIONS", "--skip-log-bin")
		s.stack.Must(t, "restart", name)
		_, err = s.connect().DB.(db.Logged).Log(db.LogConfig{}).Check(t.Context())
		dbtest.Mentions(t, err, "the binlog is off", "log_bin = binlog")
	})
}
