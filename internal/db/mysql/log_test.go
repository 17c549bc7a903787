package mysql

import (
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const simpleTable = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20));"

// application is one connection that writes. It is not used again, so its settings end with it.
type application struct {
	t    testing.TB
	conn *sql.Conn
}

func newApplication(t testing.TB, server testenv.Database) application {
	server.SetMaxIdleConns(0)
	conn, err := server.Conn(t.Context())
	dbtest.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return application{t, conn}
}

func (s application) exec(script string) {
	s.t.Helper()
	_, err := s.conn.ExecContext(s.t.Context(), script)
	dbtest.Check(s.t, err)
}

func connectToLog(t testing.TB, server testenv.Database, parameters ...string) dbtest.Fixture {
	f := connect(t, server, parameters...)
	if !f.DB.(*Database).hasReadableLog() {
		t.Skip("the server is too old for its log to be read")
	}
	return f
}

// onBothLogs runs a script, and then follows some tables.
func onBothLogs(t *testing.T, script, tables string, test func(t *testing.T, server testenv.Database, app application, s *dbtest.LogStream)) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		f, app := connectToLog(t, server), newApplication(t, server)
		app.exec(script)
		test(t, server, app, dbtest.FollowLog(t, f, strings.Fields(tables)...))
	})
}

func TestLogGivesChangesOfFollowedTables(t *testing.T) {
	onBothLogs(t, simpleTable+"CREATE TABLE other LIKE t; INSERT INTO t VALUES (0, 'old')", "t", func(t *testing.T, _ testenv.Database, app application, s *dbtest.LogStream) {
		app.exec(`INSERT INTO t VALUES (1, 'a'), (2, NULL); INSERT INTO other VALUES (1, 'x'); UPDATE t SET v = 'b' WHERE id = 1;
			UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 0; TRUNCATE other; /* t */ TRUNCATE TABLE ` + "`t`")
		s.Expect("t +1,a", "t +2,NULL", "t +1,b", "t -2 +3,NULL", "t -0", "t truncated")
		if age := time.Since(s.Reader.CommitTime()); age < 0 || age > 5*time.Minute || s.Reader.CommitPlace() == "" {
			t.Errorf("committed %v ago at %q", age, s.Reader.CommitPlace())
		}
		name := s.Describe(t, "t").Name()
		status, err := s.Reader.Watch(t.Context(), []string{name, "`absent`.`t`"})
		dbtest.Check(t, err)
		dbtest.Equal(t, "tables", status.Tables, map[string]db.LogTable{name: {ID: name, Version: "InnoDB BASE TABLE"}})
		dbtest.Equal(t, "retention", status.Retention, 15*time.Minute)

		before := s.Reader.Position()
		app.exec("INSERT INTO other VALUES (2, 'y')")
		status, err = s.Reader.Watch(t.Context(), nil)
		dbtest.Check(t, err)
		s.Expect()
		dbtest.Equal(t, "reached", []bool{s.Reader.Reached(before, status.End), s.Reader.Reached(s.Reader.Position(), status.End)}, []bool{false, true})
	})
}

func TestLogResumesAfterEachEvent(t *testing.T) {
	script := simpleTable + `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		CREATE TABLE a (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE)`
	onBothLogs(t, script, "t a", func(t *testing.T, _ testenv.Database, app application, s *dbtest.LogStream) {
		start := s.Reader.Position()
		app.exec(`BEGIN; INSERT INTO t VALUES (1, 'a'), (2, 'b'); INSERT INTO parent VALUES (2); DELETE FROM parent WHERE id = 1;
			SAVEPOINT s; UPDATE t SET v = 'c'; COMMIT; DELETE FROM t WHERE id = 1`)
		all := []string{"t +1,a", "t +2,b", "a cascaded", "t +1,c", "t +2,c", "t -1"}
		var positions []offsets.LogPosition
		s.Each(func(db.LogEvent, *schemas.Table) bool {
			positions = append(positions, s.Reader.Position())
			return true
		})
		dbtest.Equal(t, "events", len(positions), len(all))
		dbtest.Equal(t, "gap", s.Open(start), "")
		s.Expect(all...)
		for i, position := range positions {
			rest := all[i+1:]
			if all[i] == "a cascaded" { // such an event comes again, so that none of several is lost
				rest = all[i:]
			}
			s.Open(position)
			dbtest.Equal(t, "count at the start", s.Reader.Position().Changes, position.Changes)
			s.Expect(rest...)
			position.Changes-- // as when the engine holds the event back
			s.Open(position)
			s.Expect(all[i:]...)
		}

		delete(s.Tables, s.Describe(t, "a").Name())
		s.Open(positions[3])
		s.Expect(all[4:]...)
	})
}

func TestLogLeavesOutWhatWasRolledBack(t *testing.T) {
	onBothLogs(t, simpleTable+"CREATE TABLE plain (id int) ENGINE MyISAM", "t", func(t *testing.T, server testenv.Database, app application, s *dbtest.LogStream) {
		app.exec(`BEGIN; INSERT INTO t VALUES (1, 'kept'); SAVEPOINT a; CREATE TEMPORARY TABLE scratch (id int);
			INSERT INTO t VALUES (2, 'undone'); SAVEPOINT b; DELETE FROM t WHERE id = 1; ROLLBACK TO A; INSERT INTO t VALUES (3, 'kept'); COMMIT`)
		s.Expect("t +1,kept", "t +3,kept")
		app.exec("BEGIN; DELETE FROM t; CREATE TEMPORARY TABLE scratch2 (id int); ROLLBACK")
		s.Expect()
		if server.Kind == "mariadb" { // MySQL refuses this with GTIDs
			app.exec("BEGIN; SAVEPOINT a; DELETE FROM t; INSERT INTO plain VALUES (1); ROLLBACK TO a; INSERT INTO t VALUES (4, 'kept'); COMMIT")
			s.Expect("t +4,kept")
		}

		// More than is held in memory.
		app.exec(`CREATE TABLE wide (v longtext); BEGIN; SAVEPOINT a; INSERT INTO t VALUES (5, 'kept'); INSERT INTO wide VALUES (REPEAT('x', 2000000));
			SAVEPOINT b; CREATE TEMPORARY TABLE scratch3 (id int); DELETE FROM t; INSERT INTO wide VALUES (REPEAT('x', 2000000)); ROLLBACK TO b;
			INSERT INTO t VALUES (6, 'kept'); COMMIT`)
		s.Expect("t +5,kept", "t +6,kept")
	})
}

func TestLogGivesXAOnlyAtItsCommit(t *testing.T) {
	onBothLogs(t, simpleTable, "t", func(t *testing.T, server testenv.Database, app application, s *dbtest.LogStream) {
		other, xid := newApplication(t, server), "'"+server.Name+"', 'B', 7"
		prepare := func(change string) {
			other.exec(fmt.Sprintf("XA START %[1]s; %s; XA END %[1]s; XA PREPARE %[1]s", xid, change))
		}
		prepare("INSERT INTO t VALUES (1, 'undone')")
		s.Expect()
		other.exec("XA ROLLBACK " + xid)
		prepare("INSERT INTO t VALUES (2, 'late')")
		app.exec("INSERT INTO t VALUES (3, 'early')")
		s.Expect("t +3,early")
		other.exec("XA COMMIT " + xid)
		other.exec(fmt.Sprintf("XA START %[1]s; DELETE FROM t WHERE id = 3; XA END %[1]s; XA COMMIT %[1]s ONE PHASE", xid))
		s.Expect("t +2,late", "t -3")

		for end, want := range map[string][]string{"ROLLBACK": nil, "COMMIT": {"t altered"}} {
			prepare("UPDATE t SET v = '" + end + "'")
			s.Expect()
			s.Open(s.Reader.Position())
			s.Expect()
			other.exec("XA " + end + " " + xid)
			s.Expect(want...)
		}
	})
}

func TestLogDecodesEachRowByItsOwnMap(t *testing.T) {
	onBothLogs(t, "CREATE TABLE t (id int PRIMARY KEY, a int, b text, n int)", "t", func(t *testing.T, _ testenv.Database, app application, s *dbtest.LogStream) {
		app.exec(`INSERT INTO t VALUES (1, 2, 'x', 3); ALTER TABLE t MODIFY b text FIRST, ADD extra int AFTER id; INSERT INTO t VALUES ('y', 2, 9, 3, 4);
			CREATE TABLE odd (` + "`a``b` int" + `) COMMENT 'nothing'; ALTER TABLE t MODIFY n bigint; INSERT INTO t VALUES ('z', 3, 9, 4, 5);
			CREATE TABLE _t_gho (id int PRIMARY KEY, a int, b text, n int, more int); INSERT INTO _t_gho VALUES (7, 7, '7', 7, 7);
			RENAME TABLE t TO _t_del, _t_gho TO t; UPDATE t SET a = 8; DELETE FROM _t_del`)
		s.Expect("t +1,2,x,3", "t altered", "t +2,3,y,4", "t altered", "t ?3", "t altered", "t +7,8,7,7")
	})
}

func TestLogTellsOfCascades(t *testing.T) {
	script := `CREATE TABLE p (id int PRIMARY KEY, v int); INSERT INTO p VALUES (1, 1), (2, 2), (3, 3), (4, 4);
		CREATE TABLE c (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE g (id int PRIMARY KEY, c int, FOREIGN KEY (c) REFERENCES c (id) ON DELETE SET NULL ON UPDATE CASCADE);
		CREATE TABLE n (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id) ON UPDATE SET NULL);
		CREATE TABLE r (id int PRIMARY KEY, p int, FOREIGN KEY (p) REFERENCES p (id))`
	onBothLogs(t, script, "g n r", func(t *testing.T, server testenv.Database, app application, _ *dbtest.LogStream) {
		s := dbtest.FollowLog(t, asReader(t, server, "REPLICATION SLAVE, REPLICATION CLIENT"), "g", "n", "r")
		app.exec("UPDATE p SET v = 0; INSERT INTO p VALUES (5, 5)")
		s.Expect()
		app.exec("DELETE FROM p WHERE id < 3")
		s.Expect("g cascaded")
		app.exec("UPDATE p SET id = 9 WHERE id = 3")
		s.Expect("n cascaded")
		app.exec("ALTER TABLE r ADD FOREIGN KEY (id) REFERENCES p (id) ON UPDATE CASCADE")
		s.Expect("r altered")
		app.exec("DROP TABLE n; UPDATE p SET id = 8 WHERE id = 4")
		s.Expect("n altered", "r cascaded")
		app.exec("DELETE FROM p WHERE id = 8; RENAME TABLE p TO renamed")
		s.Open(s.Reader.Position()) // which knows only the new name
		s.Expect("g altered", "r altered")
	})
}

// asReader connects as a new user who may read the database, and has those other privileges.
func asReader(t *testing.T, server testenv.Database, privileges string) dbtest.Fixture {
	user := server.Name[len(server.Name)-min(len(server.Name), 30):]
	server.Exec(t, fmt.Sprintf("CREATE USER %s IDENTIFIED BY 'secret'; GRANT SELECT ON %s.* TO %[1]s; GRANT %[3]s ON *.* TO %[1]s", user, server.Name, privileges))
	t.Cleanup(func() { _, _ = server.DB.Exec("DROP USER " + user) })
	return dbtest.Connect(t, server, openDatabase, func(c *db.Config) { *c = c.WithLogin(user, "secret") })
}

func TestLogTellsOfStatements(t *testing.T) {
	script := simpleTable + `CREATE TABLE u LIKE t; CREATE TABLE front (id int); CREATE TABLE idle (id int); CREATE VIEW seen AS SELECT * FROM u;
		CREATE TRIGGER copies AFTER INSERT ON front FOR EACH ROW INSERT INTO t VALUES (NEW.id, 'copy');
		CREATE FUNCTION adds(n int) RETURNS int DETERMINISTIC BEGIN INSERT INTO seen VALUES (n, 'f'); RETURN n; END;
		CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE);
		CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 2`
	onBothLogs(t, script, "t u c parts", func(t *testing.T, server testenv.Database, app application, s *dbtest.LogStream) {
		app.exec("SET binlog_format = STATEMENT")
		for _, c := range [][]string{
			{"INSERT INTO idle VALUES (1)"},
			{"ANALYZE TABLE t"},
			{"SET @n = 3; INSERT INTO idle VALUES (@n + RAND())"},
			{"SET binlog_format = ROW; CREATE TABLE made SELECT * FROM idle; SET binlog_format = STATEMENT"},
			{"INSERT INTO t VALUES (1, 'a')", "t altered"},
			{"INSERT INTO front VALUES (2)", "t altered"},
			{"INSERT INTO seen VALUES (1, 'a')", "u altered"},
			{"DO adds(2)", "u altered"},
			{"INSERT INTO p VALUES (1); DELETE FROM p", "c altered", "c altered"},
			{"ALTER TABLE parts TRUNCATE PARTITION p0", "parts truncated", "parts altered"},
			{"USE mysql; UPDATE " + server.Name + ".u SET v = 'b'; TRUNCATE " + server.Name + " . t", "u altered", "t truncated"},
		} {
			app.exec(c[0])
			s.Expect(c[1:]...)
		}
		blind := dbtest.FollowLog(t, asReader(t, server, "REPLICATION SLAVE, REPLICATION CLIENT"), "u")
		app.exec("DO " + server.Name + ".adds(3)")
		blind.Expect("u altered")
	})
}

func TestLogHasPartialRowsReread(t *testing.T) {
	script := `CREATE TABLE t (id int PRIMARY KEY, j json, v int); INSERT INTO t VALUES (1, JSON_OBJECT('a', 1, 'long', REPEAT('x', 200)), 1);
		CREATE TABLE computed (id int PRIMARY KEY, twice int AS (2 * id) STORED); CREATE TABLE virt (id int PRIMARY KEY, n int, twice int AS (2 * n) VIRTUAL);
		CREATE TABLE big (id int PRIMARY KEY, v longblob, w longblob, x longblob)`
	onBothLogs(t, script, "t computed virt big", func(t *testing.T, server testenv.Database, app application, s *dbtest.LogStream) {
		app.exec("INSERT INTO computed (id) VALUES (1); INSERT INTO virt (id, n) VALUES (1, 1)")
		s.Expect("computed +1,2", "virt ?1")
		if server.Kind == "mysql" {
			app.exec(`SET binlog_row_value_options = PARTIAL_JSON; UPDATE t SET j = JSON_SET(j, '$.a', 2); UPDATE t SET j = '[]'`)
			s.Expect("t ?1", "t +1,[],1")
		}
		app.exec("INSERT INTO big VALUES (1, REPEAT('x', 9000000), REPEAT('x', 9000000), NULL); UPDATE big SET x = ''")
		s.Expect("big +1,(18000000 bytes),(18000000 bytes),NULL", "big altered")
		app.exec("SET binlog_row_image = MINIMAL; UPDATE t SET v = 2; UPDATE t SET id = 2; INSERT INTO t (id) VALUES (3); DELETE FROM t WHERE id = 2")
		s.Expect("t ?1", "t -1 ?2", "t ?3", "t -2")
	})
}

func TestLogMatchesHiddenColumnsByName(t *testing.T) {
	server := testenv.MariaDB(t)
	server.Exec(t, `CREATE TABLE hashed (id int PRIMARY KEY, v text, UNIQUE (v)); CREATE TABLE kept (id int PRIMARY KEY, v int) WITH SYSTEM VERSIONING`)
	s := dbtest.FollowLog(t, connectToLog(t, server), "hashed", "kept")
	server.Exec(t, `INSERT INTO hashed VALUES (1, 'a'); INSERT INTO kept VALUES (1, 1), (2, 2); UPDATE kept SET v = 3 WHERE id = 1;
		DELETE FROM kept WHERE id = 2; DELETE HISTORY FROM kept`)
	s.Expect("hashed +1,a", "kept +1,1", "kept +2,2", "kept +1,3", "kept -2")
}

func TestLogStreamsCompressedTransactions(t *testing.T) {
	server := testenv.MySQL(t)
	f, app := connectToLog(t, server), newApplication(t, server)
	app.exec("CREATE TABLE t (id int PRIMARY KEY, v longtext); CREATE TABLE n (id int); INSERT INTO n VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	s := dbtest.FollowLog(t, f, "t")
	app.exec("SET binlog_transaction_compression = ON; INSERT INTO t VALUES (-1, REPEAT('a', 9))")
	s.Expect("t +-1,aaaaaaaaa")
	app.exec("INSERT INTO t SELECT a.id * 100 + b.id * 10 + c.id, REPEAT('x', 50000) FROM n a, n b, n c")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows, row := 0, []byte(nil)
	var halfway offsets.LogPosition
	count := func(_ db.LogEvent, table *schemas.Table) bool {
		row, _, _ = s.Reader.AppendNew(row[:0], table)
		if rows++; rows == 400 {
			halfway = s.Reader.Position()
		}
		return len(row) > 50000
	}
	s.Each(count)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; rows != 1000 || allocated > 25<<20 {
		t.Errorf("got %d rows of 50 MB with %d bytes allocated", rows, allocated)
	}
	s.Open(halfway)
	s.Each(count)
	dbtest.Equal(t, "rows with those after the 400th", rows, 1600)
}

func TestLogKnowsTaggedGTIDs(t *testing.T) {
	server := testenv.MySQL(t)
	f, app := connectToLog(t, server), newApplication(t, server)
	if f.DB.(*Database).version < 80300 {
		t.Skip("the server has no tags")
	}
	app.exec(simpleTable)
	s := dbtest.FollowLog(t, f, "t")
	app.exec("SET gtid_next = 'AUTOMATIC:ladle'; INSERT INTO t VALUES (1, 'a')")
	s.Each(func(db.LogEvent, *schemas.Table) bool { return false })
	if place, age := s.Reader.CommitPlace(), time.Since(s.Reader.CommitTime()); !strings.Contains(place, ":ladle:") || age.Abs() > 5*time.Minute {
		t.Errorf("committed %v ago at %s", age, place)
	}
	s.Expect()
	position := s.Reader.Position()
	position.History = "another"
	app.exec("INSERT INTO t VALUES (2, 'b')")
	dbtest.Equal(t, "gap", s.Open(position), "")
	s.Expect("t +2,b")
}

func TestLogSaysWhatItCannotServe(t *testing.T) {
	script := simpleTable + "CREATE TABLE plain (id int PRIMARY KEY) ENGINE MyISAM; CREATE VIEW seen AS SELECT * FROM t"
	onBothLogs(t, script, "", func(t *testing.T, server testenv.Database, _ application, s *dbtest.LogStream) {
		for name, want := range map[string]string{"plain": "ENGINE = InnoDB", "seen": "view"} {
			table, err := s.Log.Inspect(t.Context(), s.Describe(t, name), []string{"id"})
			dbtest.Check(t, err)
			dbtest.Mentions(t, errors.New(table.Unserved), want)
		}
		summary, err := s.Log.Check(t.Context())
		dbtest.Check(t, err)
		dbtest.Mentions(t, errors.New(summary), "by GTID", "15 minutes")

		log := asReader(t, server, "USAGE").DB.(db.Logged).Log(db.LogConfig{})
		_, err = log.Check(t.Context())
		dbtest.Mentions(t, err, "GRANT REPLICATION CLIENT, REPLICATION SLAVE ON *.*")
		_, grant, _ := strings.Cut(err.Error(), "run: ")
		server.Exec(t, grant)
	})
}

func TestLogWaitEndsWithFenceOrClose(t *testing.T) {
	onBothLogs(t, simpleTable, "t", func(t *testing.T, _ testenv.Database, _ application, s *dbtest.LogStream) {
		fenced, ended := make(chan struct{}), make(chan error)
		go func() {
			for {
				if event, err := s.Reader.Next(time.Time{}); err != nil {
					ended <- err
					return
				} else if event.Kind == db.Fenced {
					close(fenced)
				}
			}
		}()
		dbtest.Check(t, s.Reader.Fence(t.Context(), 1))
		<-fenced
		dbtest.Check(t, s.Reader.Close())
		dbtest.Mentions(t, <-ended, "")
	})
}
