package sqlserver

import (
	"errors"
	"math"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/microsoft/go-mssqldb/msdsn"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/flowtest"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/source/table"
)

// H2 has no type that counts in 1/300 s, so this test does the server's arithmetic.
func TestDatetimeBounds(t *testing.T) {
	second, column := time.Date(1960, 2, 1, 9, 0, 0, 0, time.UTC), newType("datetime", 0, 0, 0).column("c")
	for bound := range 1000 {
		sql := valueLiteral(column, schemas.Value{Int: second.UnixMicro() + int64(bound)*1000})
		sent, err := time.Parse("CAST('2006-01-02T15:04:05.000' AS datetime)", sql)
		dbtest.Check(t, err)
		boundTick := math.Round(float64(sent.Sub(second).Milliseconds()) * 0.3)
		for tick := range 300 {
			if shown := int(math.Round(float64(tick) / 0.3)); (float64(tick) > boundTick) != (shown > bound) {
				t.Fatalf("%s puts .%03d on the wrong side of .%03d", sql, shown, bound)
			}
		}
	}
}

func TestNewestRowIsSentOnce(t *testing.T) {
	for sqlType, fractions := range map[string][]string{"datetime": {"113", "117"}, "datetime2(7)": {"1000008", "1000009"}} {
		t.Run(sqlType, func(t *testing.T) {
			f, topic, want := newFlow(t), &flowtest.Topic{}, []string{"0|null"}
			f.SQL("CREATE TABLE t (id int PRIMARY KEY, changed " + sqlType + "); INSERT INTO t VALUES (0, NULL)")
			for _, fraction := range fractions {
				f.SQL("INSERT INTO t VALUES (" + fraction + ", '2024-02-01T09:00:00." + fraction + "')")
				want = append(want, fraction+"|2024-02-01 09:00:00."+fraction)
				for range 3 {
					dbtest.Check(t, f.Publish(topic, table.Config{Table: "t", Incremental: table.LastModified, CheckColumn: "changed"}))
				}
				f.WantSent(topic, 2, want...)
			}
		})
	}
}

func TestRowversionAsCheckColumn(t *testing.T) {
	f, topic := standInFlow(t), &flowtest.Topic{}
	poll := func(script string) {
		f.SQL(script)
		for range 2 {
			dbtest.Check(t, f.Publish(topic, table.Config{Table: "t", Incremental: table.LastModified, CheckColumn: "v"}))
			time.Sleep(120 * time.Millisecond) // more than the skew
		}
	}
	// Version 2000 is in use, by a transaction that no view shows.
	poll(`CREATE TABLE t (id int PRIMARY KEY, v rowversion); INSERT INTO t VALUES (1, 0x00000000000000ff), (2, 0x0000000100000000);
		UPDATE sys.facts SET min_active_rowversion = 0x00000000000007d0`)
	poll("UPDATE t SET v = 0x00000000000007d0 WHERE id = 1; UPDATE sys.facts SET min_active_rowversion = 0x0000000100000001")
	f.WantSent(topic, 2, "1|255", "2|4294967296", "1|2000")
}

func TestIdentityAsCheckColumn(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE TABLE up (id int IDENTITY(40,1), n int); INSERT INTO up (n) VALUES (1), (2); CREATE TABLE down (id int IDENTITY(-1,-1))")
	sequence, err := f.DB.Sequence(t.Context(), f.Describe(t, "up"), "id")
	dbtest.Check(t, err)
	last, err := sequence.Last(t.Context())
	dbtest.Check(t, err)
	dbtest.Equal(t, "last value", last.String()+sequence.Unordered, "41")
	dbtest.Mentions(t, f.Publish(&flowtest.Topic{}, table.Config{Table: "down", Incremental: table.Append, CheckColumn: "id"}), "counts down", "rowversion")
}

func TestIsolation(t *testing.T) {
	f := standInFlow(t)
	for settings, want := range map[string]string{"1, 1": "READ COMMITTED", "0, 1": "SNAPSHOT", "0, 0": "SERIALIZABLE", "0, 3": "SERIALIZABLE"} {
		f.SQL("UPDATE sys.databases SET (is_read_committed_snapshot_on, snapshot_isolation_state) = (" + settings + ")")
		d := dbtest.Connect(t, f.Server, openDatabase, nil)
		r, err := d.DB.DescribeQuery(t.Context(), "SELECT isolation_level FROM INFORMATION_SCHEMA.SESSIONS WHERE session_id = @@SPID")
		dbtest.Check(t, err)
		dbtest.Equal(t, "level at "+settings, dbtest.ReadText(t, d.DB, d.All(r)), [][]string{{want}})
	}
}

func TestWatchIsRefusedWhereItWouldMissWork(t *testing.T) {
	f := standInFlow(t)
	hinted := dbtest.Connect(t, f.Server, openDatabase, func(c *db.Config) { c.TableHints = "nolock" })
	dbtest.Mentions(t, hinted.DB.CheckWatch(t.Context()), "--table-hints nolock")
	f.SQL("UPDATE sys.facts SET may_view_state = 0")
	dbtest.Mentions(t, f.DB.CheckWatch(t.Context()), `GRANT VIEW SERVER STATE TO "LADLE"`, "--max-transaction")
	f.SQL("UPDATE sys.facts SET updateability = 'READ_ONLY'")
	dbtest.Mentions(t, f.DB.CheckWatch(t.Context()), "primary")
}

func TestSchemaAndHints(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE SCHEMA sales; CREATE TABLE sales.t (id int); INSERT INTO sales.t VALUES (7); CREATE TABLE t (id int); CREATE TABLE u (id int)")
	sales := dbtest.Connect(t, f.Server, openDatabase, func(c *db.Config) { c.Schema, c.TableHints = "sales", "NOLOCK" })
	tables, err := sales.DB.Tables(t.Context())
	dbtest.Check(t, err)
	dbtest.Equal(t, "tables", tables, []string{"t"})
	q := sales.All(sales.Describe(t, "t"))
	dbtest.Equal(t, "rows", dbtest.ReadText(t, sales.DB, q), [][]string{{"7"}})
	dbtest.Equal(t, "SQL", sales.DB.(*Database).spell(q, "id"), `SELECT id FROM "sales"."t" WITH (NOLOCK)`)

	config := sales.Config
	config.Schema = "absent"
	_, err = openDatabase(t.Context(), config)
	dbtest.Mentions(t, err, "absent", "--schema")
	config.TableHints = "NOLOCK); DROP TABLE t --"
	_, err = openDatabase(t.Context(), config)
	dbtest.Mentions(t, err, "--table-hints")
}

func TestDriverConfig(t *testing.T) {
	parse := func(text string) (msdsn.Config, error) {
		config, err := db.ParseURL(text)
		dbtest.Check(t, err)
		return driverConfig(config)
	}
	c, err := parse(`jdbc:sqlserver://db\prod;databaseName=my shop;domain=CORP;user=app;password={p@s/s;w%41}}d};selectMethod=cursor`)
	dbtest.Check(t, err)
	dbtest.Equal(t, "login", []string{c.Host, c.Instance, c.Database, c.User, c.Password}, []string{"db", "prod", "my shop", `CORP\app`, "p@s/s;w%41}d"})
	dbtest.Equal(t, "encrypted, verified", []bool{c.Encryption == msdsn.EncryptionRequired, !c.TLSConfig.InsecureSkipVerify}, []bool{true, true})
	for text, verifies := range map[string]bool{
		"jdbc:sqlserver://db;encrypt=true":                true,
		"jdbc:sqlserver://db;trustServerCertificate=true": false,
		"jdbc:jtds:sqlserver://db/shop;ssl=require":       false,
		"jdbc:jtds:sqlserver://db/shop;ssl=authenticate":  true,
	} {
		c, err = parse(text)
		dbtest.Check(t, err)
		dbtest.Equal(t, text, []bool{c.Encryption == msdsn.EncryptionRequired, !c.TLSConfig.InsecureSkipVerify}, []bool{true, verifies})
	}
	_, err = parse("jdbc:sqlserver://db;trustStore=absent.jks")
	dbtest.Mentions(t, err, "trustStore", "no such file")
	for _, text := range []string{"password=hun;hunter=2", "password=hunter;encrypt=hunter", "password=hunter;integratedSecurity=true"} {
		if _, err := parse("jdbc:sqlserver://db;" + text); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v, want an error without the password", text, err)
		}
	}
}

// This is the real driver, at a port that never answers and then at one that is closed.
func TestServerIsDown(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	dbtest.Check(t, err)
	config, err := db.ParseURL("jdbc:sqlserver://" + listener.Addr().String() + ";loginTimeout=1;user=app;password={p@s/s;word}")
	dbtest.Check(t, err)
	for range 2 {
		_, err := Open(t.Context(), config)
		if dbtest.Mentions(t, err, listener.Addr().String()); !fault.IsTransient(err) || strings.Contains(err.Error(), "s;word") {
			t.Errorf("got %v, want a transient error without the password", err)
		}
		_ = listener.Close()
	}
}

func TestWidenedVarcharIsNoticed(t *testing.T) {
	f := newFlow(t)
	const collation = " COLLATE SQL_Latin1_General_CP1_CI_AS"
	f.SQL("CREATE TABLE t (word varchar(2)" + collation + ")")
	q := f.All(f.Describe(t, "t"))
	f.SQL("ALTER TABLE t ALTER COLUMN word varchar(9)" + collation + "; INSERT INTO t VALUES ('longer')")
	if err := f.DB.Read(t.Context(), q, dbtest.Discard); !errors.Is(err, fault.ErrReopen) {
		t.Errorf("got %v, want the table to be described again", err)
	}
}

func TestEvalStopsAtTextThatTheDriverMayHaveMisread(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE TABLE t (id int, word varchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS); INSERT INTO t VALUES (1, N'plain'), (2, N'caf\u00e9')")
	eval := func(query string) error {
		_, err := f.DB.Eval(t.Context(), query, dbtest.Discard)
		return err
	}
	if realServer == "" { // the real server's test database is in UTF-8
		dbtest.Check(t, eval("SELECT word FROM t"))
	}
	f.SQL("CREATE TABLE u (in_cp850 varchar(9) COLLATE SQL_Latin1_General_CP850_BIN2)")
	dbtest.Mentions(t, eval("SELECT word FROM t"), "column word", "nvarchar(max)")
	dbtest.Check(t, eval("SELECT word FROM t WHERE id = 1"))
	dbtest.Check(t, eval("SELECT CAST(word AS nvarchar(max)) FROM t"))
}
