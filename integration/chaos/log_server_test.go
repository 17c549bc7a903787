package chaos

import (
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// sourceServer is a database server and its replica, which take turns behind the same addresses.
type sourceServer struct {
	kind              string
	primary, replica  node
	forLadle, forTest *rig.Relay
	hasGTIDs          bool
}

type node struct {
	stack   rig.Stack
	address string
}

// startSourceServer points testenv at the server. Only a long run gets a replica, and a Kafka of its own.
func startSourceServer(t *testing.T, kind string) *sourceServer {
	s, variable := &sourceServer{kind: kind, hasGTIDs: kind != "postgres"}, "LADLE_TEST_"+strings.ToUpper(kind)
	start := func(names ...string) node {
		stack := rig.StartStack(t, names...)
		return node{stack, hostOf(os.Getenv(variable))}
	}
	if *long {
		s.replica = start(kind)
		s.replica.stack.Must(t, "kill", kind)
		s.primary = start(kind, "kafka")
	} else {
		s.primary = start(kind)
	}
	s.forLadle, s.forTest = rig.StartRelay(t, s.primary.address), rig.StartRelay(t, s.primary.address)
	t.Setenv(variable, through(s.forTest, os.Getenv(variable)))
	return s
}

func hostOf(location string) string {
	parsed, _ := url.Parse(location) // testenv has made it
	return parsed.Host
}

func through(relay *rig.Relay, location string) string {
	return strings.Replace(location, hostOf(location), relay.Address, 1)
}

// endNewestReader has the server end the latest connection to its log, and reports whether there was one.
func (c *logTrial) endNewestReader() (bool, error) {
	var session sql.NullInt64
	err := c.shop.QueryRow(c.shop.choose(
		"SELECT max(active_pid) FROM pg_replication_slots",
		"SELECT max(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND user <> 'replica'")).Scan(&session)
	if err != nil || !session.Valid {
		return false, err
	}
	_, err = c.shop.DB.Exec(fmt.Sprintf(c.shop.choose("SELECT pg_terminate_backend(%d)", "KILL %d"), session.Int64))
	return true, err
}

func (c *logTrial) endLogConnection() error {
	return retry("ending the log's connection", c.endNewestReader)
}

// discardLog removes all of the log so far. A killed source's session may hold it for a while.
func (c *logTrial) discardLog() {
	s := c.shop
	rig.Await(c.t, func() error {
		if _, err := c.endNewestReader(); err != nil {
			return err
		}
		if s.Kind == "postgres" {
			_, err := s.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
			return err
		}
		s.Exec(c.t, "FLUSH BINARY LOGS")
		newest := c.newestBinlog()
		return retry("purging", func() (bool, error) {
			_, err := s.DB.Exec("PURGE BINARY LOGS TO '" + newest + "'")
			return s.Strings(c.t, "SHOW BINARY LOGS")[0][0] == newest, err
		})
	})
}

func (c *logTrial) newestBinlog() string {
	files := c.shop.Strings(c.t, "SHOW BINARY LOGS")
	return files[len(files)-1][0]
}

// onReplica connects to the shop's database there.
func (c *logTrial) onReplica() testenv.Database {
	location, _ := url.Parse(c.shop.URL) // testenv has made it
	location.Host = c.server.replica.address
	driver, name := "pgx", location.String()
	if c.shop.Kind != "postgres" {
		driver, name = "mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true", location.User, location.Host, location.Path)
	}
	pool, err := sql.Open(driver, name)
	c.must(err)
	c.t.Cleanup(func() { _ = pool.Close() })
	return testenv.Database{Kind: c.shop.Kind, DB: pool}
}

func (c *logTrial) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// startReplica stops the server to copy its files, and has the copy follow it.
func (c *logTrial) startReplica() {
	primary, replica, kind := c.server.primary, c.server.replica, c.server.kind
	host, port, _ := net.SplitHostPort(primary.address)
	files := replica.stack.DataDirectory(kind)
	if kind != "postgres" {
		c.shop.Exec(c.t, "CREATE USER IF NOT EXISTS 'replica' IDENTIFIED BY 'replica'; GRANT REPLICATION SLAVE ON *.* TO 'replica'")
	}
	primary.stack.Must(c.t, "stop", kind)
	replica.stack.CopyData(c.t, primary.stack, kind)
	if kind == "postgres" {
		slots, err := filepath.Glob(filepath.Join(files, "pg_replslot", "*"))
		c.must(err)
		for _, slot := range slots { // as pg_basebackup does
			c.must(os.RemoveAll(slot))
		}
		setting := fmt.Sprintf("primary_conninfo = '%s'\n", strings.Replace(c.shop.URL, c.server.forTest.Address, primary.address, 1))
		c.must(errors.Join(os.WriteFile(filepath.Join(files, "postgresql.auto.conf"), []byte(setting), 0o644), os.WriteFile(filepath.Join(files, "standby.signal"), nil, 0o644)))
		primary.stack.Must(c.t, "start", kind)
		replica.stack.Must(c.t, "start", kind)
	} else {
		c.must(os.RemoveAll(filepath.Join(files, "auto.cnf"))) // the server's identity
		index, err := os.ReadFile(filepath.Join(files, "binlog.index"))
		c.must(err)
		primary.stack.Must(c.t, "start", kind)
		replica.stack.Must(c.t, "start", kind)
		copied, present := strings.Fields(string(index)), c.shop.Strings(c.t, "SHOW BINARY LOGS")
		firstNewFile := present[slices.IndexFunc(present, func(file []string) bool { return file[0] > filepath.Base(copied[len(copied)-1]) })][0]
		follow := fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %s, SOURCE_USER = 'replica', SOURCE_PASSWORD = 'replica', "+
			"SOURCE_SSL = 1, SOURCE_LOG_FILE = '%s', SOURCE_LOG_POS = 4; START REPLICA", host, port, firstNewFile)
		if kind == "mariadb" {
			follow = strings.NewReplacer("REPLICATION SOURCE", "MASTER", "SOURCE_", "MASTER_").Replace(follow)
		}
		c.onReplica().Exec(c.t, follow)
	}
	c.count(fmt.Sprint("server: stop [", kind, "]"), false)
	c.awaitAllCommit("starting a replica")
}

// detachReplica lets it catch up, and makes it a server of its own. The writers must be held.
func (c *logTrial) detachReplica() {
	replica, marker := c.onReplica(), fmt.Sprint("marker_", c.random.Uint32())
	c.shop.Exec(c.t, "CREATE TABLE "+marker+" (id int)")
	rig.Await(c.t, func() error {
		_, err := replica.DB.Exec("SELECT id FROM " + marker)
		return err
	})
	replica.Exec(c.t, c.shop.choose("SELECT pg_promote()", "STOP REPLICA; RESET REPLICA ALL"))
}

// switchServers kills the primary, and turns the test to the replica. The caller turns Ladle to it.
func (c *logTrial) switchServers() {
	s := c.server
	s.primary.stack.Must(c.t, "kill", s.kind)
	s.primary, s.replica = s.replica, s.primary
	s.forTest.Redirect(s.primary.address)
	c.shop.SetMaxIdleConns(0) // they lead to the old one
	c.shop.SetMaxIdleConns(idleConnections)
}

// turnOffGTIDs does so under the running source, and for each later start of both servers.
func (c *logTrial) turnOffGTIDs() {
	const steps = "SET GLOBAL gtid_mode = ON_PERMISSIVE;\nSET GLOBAL gtid_mode = OFF_PERMISSIVE;\nSET GLOBAL gtid_mode = OFF;\n"
	for _, n := range []node{c.server.primary, c.server.replica} {
		name := filepath.Join(n.stack.DataDirectory("mysql"), "..", "init.sql")
		script, err := os.ReadFile(name)
		c.must(err)
		c.must(os.WriteFile(name, append([]byte(steps), script...), 0o644))
	}
	c.shop.held(func() { c.shop.Exec(c.t, steps) })
	c.server.hasGTIDs = false
	c.count("server: GTIDs turned off", false)
	c.awaitAllCommit("turning off GTIDs")
}
