package postgres

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/internal/testenv/edges"
	"github.com/ladle-cdc/ladle/schemas"
)

func asText(t *schemas.Table) *schemas.Table {
	t = t.Clone()
	for i := range t.Columns {
		t.Columns[i].Type = plainText
	}
	return t
}

// sameAsRead runs a script that inserts every row of the tables, in the order of their
// keys, and compares the log's bytes with a read's: in the columns' types, and as text.
func (f *logFixture) sameAsRead(script string, names ...string) {
	f.t.Helper()
	shapes := map[string][]*schemas.Table{}
	for _, name := range names {
		t := f.tables[f.include(name).ID]
		shapes[name] = []*schemas.Table{t, asText(t)}
	}
	f.exec(script)
	logged := map[*schemas.Table][][]byte{}
	f.each(func(_ db.LogEvent, t *schemas.Table) {
		for _, shape := range shapes[t.Name] {
			row, whole, err := f.reader.AppendNew(nil, shape)
			if err != nil || !whole {
				f.t.Fatalf("row %d of %v: whole %v, error %v", len(logged[shape]), shape.Columns, whole, err)
			}
			logged[shape] = append(logged[shape], row)
		}
	})
	for name, both := range shapes {
		for _, shape := range both {
			q, n := f.All(f.Describe(f.t, name)), 0
			q.Table = shape
			dbtest.Check(f.t, f.DB.Read(f.t.Context(), q, func(b *schemas.Batch) error {
				for i := range b.Len() {
					if got := logged[shape][n]; !bytes.Equal(got, b.Row(i)) {
						return fmt.Errorf("%v:\n log %s\nread %s\n log %.200x\nread %.200x",
							shape.Columns, showRow(f.t, shape, got, false), showRow(f.t, shape, b.Row(i), false), got, b.Row(i))
					}
					n++
				}
				return nil
			}))
			if n == 0 || n != len(logged[shape]) {
				f.t.Errorf("%s has %d rows, and the log %d", name, n, len(logged[shape]))
			}
		}
	}
}

// tableOfLiterals gives the statements that make and fill a table with a column for each list.
func tableOfLiterals(name string, types []string, literals [][]string) (create, insert string) {
	columns, rows := []string{"id int PRIMARY KEY"}, []string{}
	for i, sqlType := range types {
		columns = append(columns, fmt.Sprintf("c%d %s", i, sqlType))
	}
	longest := slices.MaxFunc(literals, func(a, b []string) int { return len(a) - len(b) })
	for id := range len(longest) + 1 {
		row := []string{fmt.Sprint(id)}
		for _, list := range literals {
			if id < len(list) {
				row = append(row, list[id])
			} else {
				row = append(row, "NULL")
			}
		}
		rows = append(rows, "("+strings.Join(row, ", ")+")")
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", name, strings.Join(columns, ", ")), fmt.Sprintf("INSERT INTO %s VALUES %s;", name, strings.Join(rows, ", "))
}

func TestLogAndReadAgreeOnEdgeValues(t *testing.T) {
	server := testenv.Postgres(t)
	server.SetMaxOpenConns(1) // the session that keeps the usual settings
	server.Exec(t, oddDefaults+`CREATE TYPE mood AS ENUM ('sad', 'fine', 'happy'); CREATE TYPE pair AS (a int, b text);
		CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN fee AS price CHECK (VALUE > 0); CREATE EXTENSION citext;
		CREATE TYPE stamped AS (at timestamptz, f float8, b bytea)`)
	f := logOn(t, server, dbtest.Connect(t, server, openDatabase, nil), db.LogConfig{}).start()
	cases := append(slices.Clone(typeCases),
		dbtest.TypeCase{SQL: "float8", Values: []string{"'infinity'::float8 - 'infinity'", "", "-('NaN'::float8)", ""}},
		dbtest.TypeCase{SQL: "float4", Values: []string{"'infinity'::float4 - 'infinity'", "", "7.038531e-26", ""}},
		same("bit(1)", "", "0", "1"), same("stamped", "", `("2024-01-01 00:00+00",0.1,\\x00)`), same("regclass", "", "pg_class"),
		same("timestamp", "", "294247-01-10 04:00:54.775806", "294247-01-10 04:00:54", "4714-11-24 BC"),
		same("timestamptz", "", "294247-01-10 04:00:54.775806+00", "1800-01-01 00:00+00", "4714-11-24 00:00+00 BC"),
		same("tstzmultirange", "", `{["2024-01-01 00:00+00",)}`), same("information_schema.cardinal_number", "", "3"))
	var types []string
	var literals [][]string
	for i, c := range cases {
		if f.log.version < 15 && (c.SQL == "numeric(3,-2)" || c.SQL == "numeric(2,5)") {
			continue
		}
		var list []string
		for n := 0; n < len(c.Values); n += 2 {
			list = append(list, c.Values[n])
		}
		server.Exec(t, fmt.Sprintf("CREATE DOMAIN d%d AS %s", i, c.SQL))
		types, literals = append(types, c.SQL, fmt.Sprint("d", i)), append(literals, list, list)
	}
	create, insert := tableOfLiterals("t", types, literals)
	f.exec(create)
	edges.Fill(t, server, "edges", slices.DeleteFunc(slices.Clone(edges.Postgres), func(c edges.Column) bool {
		return f.log.version < 15 && c.SQLType == "numeric(5,-2)"
	}), true)
	f.sameAsRead(insert+"INSERT INTO edges_back SELECT * FROM edges ORDER BY id", "t", "edges_back")
}

func TestLogAndReadAgreeOnRandomValues(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	digits := func(most int) string {
		text := []byte{'0'}
		for range random.IntN(most + 1) {
			text = append(text, "00123456789"[random.IntN(11)])
		}
		return string(text)
	}
	decimal := func(whole, scale int) func() string {
		return func() string { return "-"[:random.IntN(2)] + digits(whole) + "." + digits(scale)[1:] }
	}
	moment := func() string {
		year := 1 + random.IntN([]int{2100, 4700, 290_000}[random.IntN(3)])
		text := fmt.Sprintf("%04d-%d-%d %d:%d:%d.%s+00", year, 1+random.IntN(12), 1+random.IntN(28), random.IntN(24), random.IntN(60), random.IntN(60), digits(5))
		if year < 4700 && random.IntN(4) == 0 {
			text += " BC"
		}
		return text
	}
	generators := []struct {
		sql  string
		next func() string
	}{
		{"bigint", func() string { return fmt.Sprint(int64(random.Uint64()) >> random.IntN(64)) }},
		{"real", func() string { return fmt.Sprint(math.Float32frombits(random.Uint32())) }},
		{"float8", func() string { return fmt.Sprint(math.Float64frombits(random.Uint64())) }},
		{"real", decimal(7, 7)}, {"float8", decimal(9, 9)}, {"numeric", decimal(50, 50)},
		{"numeric(12,2)", decimal(10, 2)}, {"numeric(38,19)", decimal(19, 19)}, {"numeric(38,0)", decimal(38, 0)},
		{"date", moment}, {"time", moment}, {"timestamp", moment}, {"timestamptz", moment}, {"timestamptz(2)", moment},
		{"timestamptz[]", func() string { return `{"` + moment() + `"}` }},
		{"bytea", func() string { return fmt.Sprintf(`\x%x`, digits(40)) }},
	}
	var types []string
	literals := make([][]string, len(generators))
	for i, g := range generators {
		types = append(types, g.sql)
		for range 1000 {
			literals[i] = append(literals[i], literal(g.next()))
		}
	}
	create, insert := tableOfLiterals("t", types, literals)
	server := testenv.Postgres(t)
	server.Exec(t, create)
	for _, zone := range []string{"UTC", "America/St_Johns"} {
		server.Exec(t, "TRUNCATE t")
		connected := dbtest.Connect(t, server, openDatabase, func(c *db.Config) { c.Parameters = map[string]string{"timezone": zone} })
		logOn(t, server, connected, db.LogConfig{}).start().sameAsRead(insert, "t")
	}
}

func TestLogConvertsTextAsReadDoes(t *testing.T) {
	for encoding, parameter := range map[string]string{"SQL_ASCII": "windows-1252", "WIN1252": ""} {
		admin := testenv.Postgres(t)
		name := testenv.Name(t)
		admin.Exec(t, fmt.Sprintf("CREATE DATABASE %s TEMPLATE template0 ENCODING %s LOCALE 'C'", name, encoding))
		t.Cleanup(func() { admin.Exec(t, "DROP DATABASE "+name+" WITH (FORCE)") })
		server := testenv.Database{Kind: "postgres", Name: name, URL: strings.Replace(admin.URL, admin.Name, name, 1)}
		var err error
		server.DB, err = sql.Open("pgx", server.URL+"?client_encoding=WIN1252")
		dbtest.Check(t, err)
		t.Cleanup(func() { _ = server.Close() })
		server.Exec(t, "CREATE TABLE caf\xe9 (id int PRIMARY KEY, \x80uro text)")
		connected := dbtest.Connect(t, server, openDatabase, func(c *db.Config) { c.Parameters = map[string]string{encodingParameter: parameter} })
		f := logOn(t, server, connected, db.LogConfig{}).start()
		f.sameAsRead("INSERT INTO caf\xe9 VALUES (1, 'na\xefve \x80')", "café")
		dbtest.Equal(t, "watched", len(f.watch(`"public"."café"`).Tables), 1)
		f.exec("INSERT INTO caf\xe9 VALUES (2, '\x81')")
		if parameter != "" {
			f.expect(f.readError("café").Error())
			continue
		}
		// The server itself fails on the byte, which must not block the stream for ever.
		if err := untilError(f.reader); !fault.IsTransient(err) {
			t.Errorf("Next: %v", err)
		}
		contains(t, f.open(f.stop()), "could not send a change", "0x81")
		f.expect()
		dbtest.Equal(t, "gap", f.open(f.stop()), "")
	}
}

func (f *logFixture) readError(name string) error {
	f.t.Helper()
	err := f.DB.Read(f.t.Context(), f.All(f.Describe(f.t, name)), dbtest.Discard)
	if _, ok := errors.AsType[*schemas.ValueError](err); !ok {
		f.t.Fatalf("want an error about a value, got %v", err)
	}
	return err
}

func TestLogRefusesTheValuesThatReadDoes(t *testing.T) {
	f := newLog(t, "CREATE TABLE t (price numeric(5,2), due timestamptz, id int PRIMARY KEY, body text)").start("t")
	for _, values := range []string{"'NaN', NULL, 1", "1, '294247-01-10 04:00:54.775807+00', 2", "1, '294276-01-01', 3"} {
		f.exec("INSERT INTO t VALUES (" + values + ")")
		f.expect(f.readError("t").Error())
		f.exec("TRUNCATE t")
		f.expect("t truncated")
	}

	// A value that is too large harms no other row, and no table that leaves its column out.
	f.exec("INSERT INTO t (id, body) VALUES (4, repeat('x', 65 << 20)), (5, 'small')")
	var got []string
	f.each(func(event db.LogEvent, table *schemas.Table) {
		got = append(got, f.show(event, table.Select([]int{2, 3})), f.show(event, table.Select([]int{2})))
	})
	contains(t, got[0], "column body", "id", "4", "at most 64 MiB fit")
	dbtest.Equal(t, "the rest", got[1:], []string{"t +4", "t +5,small", "t +5"})
}

func TestUnchangedLargeValues(t *testing.T) {
	f := newLog(t, `CREATE TABLE t (id int PRIMARY KEY, n int, body text); CREATE TABLE whole (LIKE t INCLUDING ALL);
		ALTER TABLE whole REPLICA IDENTITY FULL; CREATE TABLE k (id text PRIMARY KEY, n int);
		CREATE TABLE p (LIKE t INCLUDING ALL) PARTITION BY RANGE (id); ALTER TABLE p REPLICA IDENTITY FULL;
		CREATE TABLE p1 PARTITION OF p DEFAULT`).start("t", "whole", "k", "p")
	for _, name := range []string{"t", "whole", "p"} {
		f.exec(fmt.Sprintf("INSERT INTO %s VALUES (1, 1, %s); UPDATE %[1]s SET n = 2; UPDATE %[1]s SET id = 3; DELETE FROM %[1]s", name, incompressible(320)))
	}
	f.exec("INSERT INTO k VALUES (" + incompressible(80) + ", 1); UPDATE k SET n = 2; DELETE FROM k")
	f.expect("t +1,1,(10240 bytes)", "t ?1", "t -1 ?3", "t -3",
		"whole +1,1,(10240 bytes)", "whole +1,2,(10240 bytes)", "whole -1 +3,2,(10240 bytes)", "whole -3",
		"p +1,1,(10240 bytes)", "p ?1", "p -1 ?3", "p -3", // the partition's own identity decides what is logged
		"k +(2560 bytes),1", "k +(2560 bytes),2", "k -(2560 bytes)")
}

func TestRowsOfAnotherShape(t *testing.T) {
	f := newLog(t, `CREATE TABLE t (id int PRIMARY KEY, a numeric(5,2), b text);
		CREATE TABLE g (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id) STORED)`).start("t", "g")
	f.exec("INSERT INTO g VALUES (1)")
	if f.log.version < 18 {
		f.expect("g ?1")
	} else {
		f.expect("g +1,2")
	}
	noKey := "table t, column id: " + db.ErrNoKeyInLog.Error()
	for _, step := range [][2]string{
		{"ALTER TABLE t ADD c int; INSERT INTO t VALUES (1, 1, 'x', 1)", "t +1,1.00,x"},
		{"ALTER TABLE t DROP a; INSERT INTO t VALUES (2)", "t ?2"},
		{"ALTER TABLE t ADD a numeric(5,2); INSERT INTO t (id, a) VALUES (3, 3)", "t +3,3.00,NULL"},
		{"ALTER TABLE t ALTER a TYPE numeric(6,3); INSERT INTO t (id, a) VALUES (4, 4)", "t ?4"},
		{"ALTER TABLE t ALTER a TYPE numeric(5,2), ALTER id TYPE text; UPDATE t SET id = '5' WHERE id = '4'", "t -4 ?5"},
		{"INSERT INTO t VALUES ('six')", noKey},
		{"DELETE FROM t WHERE id = 'six'", noKey},
		{"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD n serial PRIMARY KEY; UPDATE t SET id = '7' WHERE id = '5'", "table t: " + db.ErrNoKeyInLog.Error()},
		{"ALTER TABLE t DROP id; INSERT INTO t DEFAULT VALUES", noKey},
	} {
		f.exec(step[0])
		f.expect(step[1])
	}
}
