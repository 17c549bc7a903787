package oracle

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/flowtest"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/table"
)

func TestCreatedTableKeepsEveryValue(t *testing.T) {
	f := newFlow(t)
	shape := f.Shape("*id long", "ok boolean", "f float", "d double", "price decimal(38,9)", "n decimal", "day date", "clock time",
		"local timestamp(9)", "instant timestamptz", "data bytes(2)", "größe string(3)")
	f.Follow(table.Config{}, shape).MustSend("1").MustSend("-9223372036854775808|true|0.1|-Infinity|-0.000000001|0." + nines +
		"|1400-07-01|23:59:59.5|2300-01-01 00:00:00.000000001|2024-02-01 09:00:00+05:30|00ff|東京都")
	r := f.Describe(t, "T")
	dbtest.Equal(t, "names", r.Table.Names()[10:], []string{"DATA", "größe"})
	dbtest.Equal(t, "row", strings.Join(dbtest.ReadText(t, f.DB, f.All(r))[0], "|"), "-9223372036854775808|1|0.1|-Infinity|-0.000000001|0."+nines+
		"|1400-07-01 00:00:00|23:59:59.5|2300-01-01 00:00:00.000000001|2024-02-01 03:30:00+00:00|00ff|東京都")
}

func TestLongValues(t *testing.T) {
	f := newFlow(t)
	text, data := strings.Repeat("é", 40_000), strings.Repeat("00ff", 20_000)
	f.Follow(table.Config{}, f.Shape("*id long", "body string", "data bytes")).MustSend("1|a|00", "2|"+text+"|01", "3|c|"+data, "4|d|02")
	dbtest.Equal(t, "rows", dbtest.ReadText(t, f.DB, f.All(f.Describe(t, "t"))),
		[][]string{{"1", "a", "00"}, {"2", text, "01"}, {"3", "c", data}, {"4", "d", "02"}})
	f.Want("SELECT LENGTH("+literal(text[:9000])+") FROM DUAL", "4500")
}

func TestValuesThatOracleWouldChangeAreRefused(t *testing.T) {
	f := standInFlow(t)
	f.SQL("CREATE TABLE t (word VARCHAR2(9), n NUMBER, at TIMESTAMP(6)); UPDATE nls_database_parameters SET value = 'WE8ISO8859P1'")
	for row, word := range map[string]string{
		"": "emptyStringAsNull", "東": "WE8ISO8859P1", "a|1." + nines: "rounded", "a|1e-131": "rounded", "a|1e126": "store", "a|NaN": "store",
		"a|1|1582-10-10": "skips", "a|1|10000-01-01": "9999", "a|1|infinity": "9999", "a|1|4713-01-01 BC": "4712 BC",
	} {
		w := f.Export(table.Config{})
		dbtest.Mentions(t, w.Send(row), "line 1", word)
		dbtest.Check(t, w.Close())
	}
	f.Fixture = dbtest.Connect(t, f.Server, openDatabase, func(c *db.Config) { c.Parameters[emptyAsNull] = "true" })
	f.Export(table.Config{}).MustSend("|1", "é|2|1582-10-15")
	f.Want("SELECT word, n FROM t", "null|1", "é|2")
	dbtest.Equal(t, "values counted", f.DB.(*Database).emptied.Load(), 1)
}

func session(f *flowtest.Flow, statements ...string) db.Session {
	s, err := f.DB.Connect(f.Context(), time.Second)
	dbtest.Check(f, err)
	f.Cleanup(func() { _ = s.Close() })
	for _, statement := range statements {
		_, err := s.Exec(f.Context(), statement)
		dbtest.Check(f, err)
	}
	return s
}

func TestDDLIsRefusedInATransaction(t *testing.T) {
	f := newFlow(t)
	s := session(f, "CREATE TABLE t (id NUMBER)", "BEGIN", "INSERT INTO t VALUES (1)")
	_, err := s.Exec(t.Context(), "CREATE TABLE other (id NUMBER)")
	dbtest.Mentions(t, err, "would commit")
	dbtest.Check(t, s.Close())
	f.Want("SELECT COUNT(*) FROM t", "0")
}

func TestHeldPositionGivesErrLockedAndItsHolderIsEvicted(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE TABLE t (id NUMBER); INSERT INTO t VALUES (1)")
	paused := session(f)
	dbtest.Check(t, paused.Enlist(t.Context(), "group"))
	for _, statement := range []string{"BEGIN", "UPDATE t SET id = 2"} {
		_, err := paused.Exec(t.Context(), statement)
		dbtest.Check(t, err)
	}
	successor, lock := session(f, "BEGIN"), "SELECT id FROM t"+f.DB.Syntax().LockBriefly
	if _, err := successor.Query(t.Context(), lock); !errors.Is(err, db.ErrLocked) {
		t.Fatalf("got %v, want ErrLocked", err)
	}
	dbtest.Check(t, successor.Evict(t.Context(), "group"))
	rows, err := successor.Query(t.Context(), lock)
	dbtest.Check(t, err)
	dbtest.Equal(t, "rows", rows, [][]string{{"1"}})
}

func TestTableOfOnlyATextKey(t *testing.T) {
	f := newFlow(t)
	w := f.Follow(table.Config{}, f.Shape("*code string")).MustSend("x", "X").MustSend("x", "y")
	f.Want("SELECT code FROM t", "X", "x", "y")
	dbtest.Equal(t, "counts", w.Stats(), table.Stats{Inserted: 3, Updated: 1})
}

func TestOldUTF8RefusesFourByteCharacters(t *testing.T) {
	f := standInFlow(t)
	f.SQL("CREATE TABLE t (word VARCHAR2(9)); UPDATE nls_database_parameters SET value = 'UTF8'")
	w := f.Export(table.Config{})
	dbtest.Mentions(t, w.Send("🥄"), "U+FFFF")
	dbtest.Check(t, w.Close())
	f.Export(table.Config{}).MustSend("東")
	f.Want("SELECT word FROM t", "東")
}

func TestExtendedMaxColumnsAllowsAWiderTable(t *testing.T) {
	f := standInFlow(t)
	check := func(columns int) error {
		return f.DB.(db.TableChecker).CheckTable(t.Context(), &schemas.Table{Name: "t", Columns: make([]schemas.Column, columns)}, nil)
	}
	dbtest.Check(t, check(1000))
	dbtest.Mentions(t, check(1001), "can write 1000")
	f.SQL("CREATE VIEW v$parameter AS SELECT 'max_columns' name, 'EXTENDED' \"VALUE\"")
	dbtest.Check(t, check(4096))
	dbtest.Mentions(t, check(4097), "can write 4096")
}

func TestDeleteStopsUnderACollationThatIgnoresCase(t *testing.T) {
	f := standInFlow(t)
	f.SQL("CREATE TABLE t (k VARCHAR2(9) PRIMARY KEY, v NUMBER(9)); INSERT INTO column_collations VALUES ('K', 'BINARY_CI')")
	shape := f.Shape("*k string(9)", "v int")
	w := f.Follow(table.Config{}, shape).MustSend("abc|1")
	dbtest.Mentions(t, w.Send("!abc"), "column K", "BINARY_CI", "COLLATE BINARY")
	dbtest.Check(t, w.Close())
	f.Want("SELECT k FROM t", "abc")

	f.SQL("UPDATE column_collations SET collation = 'BINARY'")
	f.Follow(table.Config{}, shape).MustSend("!abc")
	f.Want("SELECT k FROM t")
}
