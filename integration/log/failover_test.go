package log

import (
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/kafkaproxy"
	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// replicated is a private server, and a replica of it.
type replicated struct {
	kind             string
	primary, replica rig.Stack
	from, to         testenv.Database // the same database on each
}

// startReplicated makes the replica from a copy of the primary's files.
func startReplicated(t *testing.T, kind string, withGTIDs bool) *replicated {
	r := &replicated{kind: kind, replica: rig.StartStack(t, kind)}
	admin := allServers[kind](t)
	admin.SetMaxIdleConns(0)
	r.replica.Must(t, "stop", kind)
	r.primary = rig.StartStack(t, kind)
	r.from = allServers[kind](t)
	r.from.SetMaxIdleConns(0) // the server restarts
	r.primary.Must(t, "stop", kind)
	files := func(stack rig.Stack) string {
		return fmt.Sprintf("/tmp/ladle-stack-%d-%d/%s/db", os.Geteuid(), stack.PortBase, kind)
	}
	must(t, os.RemoveAll(files(r.replica)))
	testenv.Output(t, "cp", "-a", files(r.primary), files(r.replica))
	location, err := url.Parse(r.from.URL)
	must(t, err)
	password, _ := location.User.Password()
	if kind == "postgres" {
		must(t, os.WriteFile(files(r.replica)+"/standby.signal", nil, 0o644))
		must(t, os.WriteFile(files(r.replica)+"/postgresql.auto.conf", fmt.Appendf(nil, "primary_conninfo = '%s'\n", r.from.URL), 0o644))
	} else {
		must(t, os.RemoveAll(files(r.replica)+"/auto.cnf")) // MySQL's own id
	}
	r.primary.Must(t, "start", kind)
	r.replica.Must(t, "start", kind)
	r.to = testenv.Database{Kind: kind, Name: r.from.Name, URL: strings.Replace(admin.URL, admin.Name, r.from.Name, 1)}
	r.to.DB = connect(t, r.to)
	t.Cleanup(func() { r.primary.Must(t, "start", kind) }) // so that its database can be dropped

	const login = "%[1]s_HOST = '127.0.0.1', %[1]s_PORT = %[2]s, %[1]s_USER = '%[3]s', %[1]s_PASSWORD = '%[4]s', %[1]s_SSL = 1, "
	follow := func(statement, word, start string) {
		r.to.Exec(t, statement+fmt.Sprintf(login, word, location.Port(), location.User.Username(), password)+start+"; START REPLICA")
	}
	switch {
	case kind == "mariadb":
		end := r.from.Strings(t, "SHOW MASTER STATUS")[0]
		follow("CHANGE MASTER TO ", "MASTER", fmt.Sprintf("MASTER_LOG_FILE = '%s', MASTER_LOG_POS = %s", end[0], end[1]))
	case kind == "mysql" && withGTIDs:
		follow("CHANGE REPLICATION SOURCE TO ", "SOURCE", "SOURCE_AUTO_POSITION = 1")
	case kind == "mysql":
		const turnOff = "SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF"
		r.from.Exec(t, turnOff)
		r.to.Exec(t, turnOff)
		end := r.from.Strings(t, "SHOW BINARY LOG STATUS")[0]
		follow("CHANGE REPLICATION SOURCE TO ", "SOURCE", fmt.Sprintf("SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = %s", end[0], end[1]))
	}
	return r
}

func connect(t *testing.T, database testenv.Database) *sql.DB {
	driver, name := "pgx", database.URL
	if database.Kind != "postgres" {
		location, err := url.Parse(database.URL)
		must(t, err)
		driver, name = "mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true", location.User, location.Host, location.Path)
	}
	db, err := sql.Open(driver, name)
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// awaitReplica returns when the replica has all that the primary has now.
func (r *replicated) awaitReplica(t *testing.T) {
	marker := testenv.Name(t)
	r.from.Exec(t, "CREATE TABLE "+marker+" (id int)")
	rig.Await(t, func() error {
		_, err := r.to.DB.Exec("SELECT * FROM " + marker)
		return err
	})
}

// promote kills the primary, and moves the fixture's own statements to the replica.
func (r *replicated) promote(f *fixture) {
	r.awaitReplica(f.t)
	r.primary.Must(f.t, "kill", r.kind)
	f.db = r.to
	if r.kind == "postgres" {
		f.exec("SELECT pg_promote()")
	} else {
		f.exec("STOP REPLICA; RESET REPLICA ALL")
	}
}

func addressOf(t *testing.T, database testenv.Database) string {
	location, err := url.Parse(database.URL)
	must(t, err)
	return location.Host
}

// forward gives an address that leads to whichever server the pointer names at the time.
func forward(t *testing.T, server *atomic.Pointer[string]) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := net.Dial("tcp", *server.Load())
			if err != nil {
				_ = client.Close()
				continue
			}
			go pass(client, upstream)
			go pass(upstream, client)
		}
	}()
	return listener.Addr().String()
}

// Three pipelines meet one failover: one runs through it at an address that stays, one is given
// the new address, and on MySQL and MariaDB one has read the replica all along.
func TestSlowPromotedReplica(t *testing.T) {
	rig.Slow(t)
	for name, c := range map[string]struct {
		kind      string
		withGTIDs bool
	}{"postgres": {"postgres", false}, "mysql": {"mysql", true}, "mysql without GTIDs": {"mysql", false}, "mariadb": {"mariadb", true}} {
		t.Run(name, func(t *testing.T) {
			r := startReplicated(t, c.kind, c.withGTIDs)
			var server atomic.Pointer[string]
			server.Store(new(addressOf(t, r.from)))
			staying, moving, onReplica := newFixture(t, r.from), newFixture(t, r.from), newFixture(t, r.to)
			staying.editURL(func(location *url.URL) { location.Host = forward(t, &server) })
			staying.fillHundred()
			moving.once()
			moving.expect("t", numbered(1, 100, "a")...)
			r.awaitReplica(t)
			if c.kind == "postgres" {
				onReplica.refuses(onReplica.source("--once"), "standby", "primary")
			} else {
				onReplica.start()
				onReplica.expect("t", numbered(1, 100, "a")...)
			}
			staying.exec("UPDATE t SET v = 'replicated' WHERE id = 50")
			staying.expect("t", "50|replicated")

			r.promote(staying)
			staying.exec(threeChanges)
			server.Store(new(addressOf(t, r.to)))
			moving.db, moving.url = r.to, r.to.URL
			moving.refuses(moving.source("--once"), "--moved-from "+addressOf(t, r.from))
			movingLog := moving.once("--moved-from", addressOf(t, r.from))
			missed := records("50|replicated", "1|missed", "2|deleted", "101|missed")
			moving.expect("t", missed...)
			if c.withGTIDs {
				madeNoRound(t, movingLog)
			} else {
				mentions(t, movingLog, "lost its place in the log")
				staying.awaitLog("lost its place in the log")
			}
			staying.expectThreeChanges()
			madeNoRound(t, moving.once())
			moving.expect("t", "3|b", "3|c")
			if c.kind != "postgres" {
				onReplica.expect("t", append(missed, "3|b", "3|c")...)
				if log := onReplica.stop(); strings.Contains(log, "reconciled") {
					t.Error("the reader of the replica made a round")
				}
				onReplica.finish()
			}
		})
	}
}

func TestSlowSlotThatFellTooFarBehind(t *testing.T) {
	rig.Slow(t)
	rig.StartStack(t, "postgres")
	f := newFixture(t, testenv.Postgres(t))
	limit := func(size string) {
		f.exec("ALTER SYSTEM SET max_slot_wal_keep_size = '%s'", size)
		f.exec("SELECT pg_reload_conf()")
		f.awaitValue("SHOW max_slot_wal_keep_size", size)
	}
	limit("-1")
	f.exec(twoColumns)
	f.refuses(f.source("--once"), "ALTER SYSTEM SET max_slot_wal_keep_size")
	f.awaitValue("SELECT count(*) FROM pg_replication_slots", "0")
	f.exec("DROP TABLE t")

	limit("32MB")
	f.fillHundred()
	f.stop()
	f.exec(threeChanges)
	for range 5 {
		f.exec("SELECT pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()")
	}
	f.exec("CHECKPOINT")
	f.awaitValue("SELECT wal_status"+ofOwnSlot, "lost")
	f.start()
	f.awaitLog("max_slot_wal_keep_size")
	f.expectHealing()
}

func TestSlowHugeTransactionWithKafkaPausedAndAKill(t *testing.T) {
	rig.Slow(t)
	const rows = 2_000_000
	for kind, newDatabase := range allServers {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t, newDatabase(t))
			proxy := kafkaproxy.Start(t, f.brokers)
			f.brokers, f.flags = proxy.Brokers()[0], []string{"--no-group", "--partitions", "1"}
			f.fillCounters(1000)
			f.exec("INSERT INTO t SELECT a.id * 1000 + b.id, 0 FROM t a, t b")
			f.exec("INSERT INTO t SELECT id + 1001000, 0 FROM t WHERE id <= %d", rows-1_001_000)
			if kind == "postgres" { // far shorter than the pause
				f.exec("ALTER DATABASE %s SET wal_sender_timeout = '10s'", f.db.Name)
			}
			f.once()

			f.start("--max-rate", "100000")
			f.exec("UPDATE t SET n = n + 1")
			f.awaitOffset(rows + 1000)
			resumed := make(chan struct{})
			proxy.SetRule(func(kafkaproxy.Request) kafkaproxy.Action { return kafkaproxy.Action{Until: resumed} })
			time.Sleep(20 * time.Second)
			close(resumed)
			f.awaitOffset(rows + rows/2)
			process := f.process
			if peak := peakKilobytes(t, process); peak > 256<<10 {
				t.Errorf("the source took %d kB", peak)
			}
			f.kill()
			if strings.Contains(process.Log(), "try again") {
				t.Error("the pause ended an attempt")
			}
			if count := f.awaitRecords("t", 0); count >= 2*rows {
				t.Fatal("the transaction ended before the kill")
			}
			madeNoRound(t, f.once())
			f.checkEachKeyHasTwoVersions(rows)
		})
	}
}

// awaitOffset asks only for the end of the topic, since reading millions of records would take longer than writing them.
func (f *fixture) awaitOffset(least int) {
	f.await(func() error {
		answer := strings.Fields(testenv.Output(f.t, "kcat", "-b", testenv.Brokers(f.t), "-Q", "-t", f.topic("t").Name+":0:-1"))
		end, err := strconv.Atoi(answer[len(answer)-1])
		if err == nil && end < least {
			return fmt.Errorf("the topic ends at %d, want %d", end, least)
		}
		return err
	})
}

// peakKilobytes asks while the process runs, since the figure at its end includes the test's own memory.
func peakKilobytes(t *testing.T, process *rig.Process) (peak int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.PID()))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &peak)
	must(t, err)
	return peak
}

func (f *fixture) checkEachKeyHasTwoVersions(keys int) {
	all, err := consume(testenv.Brokers(f.t), f.topic("t").Name)
	must(f.t, err)
	versions := make(map[string]byte, keys)
	for _, r := range all {
		// The record ends with the counter, which Avro spells as twice its value.
		if n := r.rawValue[len(r.rawValue)-1] / 2; n != versions[string(r.rawKey)] {
			f.t.Fatalf("key %x has version %d after %d others", r.rawKey, n, versions[string(r.rawKey)])
		}
		versions[string(r.rawKey)]++
	}
	if len(all) != 2*keys || len(versions) != keys {
		f.t.Errorf("%d records of %d keys, want two for each of %d", len(all), len(versions), keys)
	}
}
