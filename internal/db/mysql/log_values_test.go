package mysql

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/schemas"
)

// valueMaker writes random SQL literals, many of them at an edge.
type valueMaker struct{ *rand.Rand }

func (m valueMaker) of(choices ...string) string { return choices[m.IntN(len(choices))] }

func (m valueMaker) digits(most int) string {
	var text strings.Builder
	for range m.IntN(most + 1) {
		text.WriteString(m.of("0", "0", "9", strconv.Itoa(m.IntN(10))))
	}
	return text.String()
}

func (m valueMaker) bytes(most int) []byte {
	raw := make([]byte, m.IntN(most+1))
	for i := range raw {
		raw[i] = []byte{0, ' ', byte(m.IntN(128)), byte(m.IntN(256))}[m.IntN(4)]
	}
	return raw
}

func (m valueMaker) text(most int) string {
	var text strings.Builder
	for range m.IntN(most + 1) {
		text.WriteString(m.of(" ", "é", "€", "中", "😀", `\`, `"`, "\u2028", string(rune(m.IntN(128))), string(rune(m.IntN(32)))))
	}
	return text.String()
}

func (m valueMaker) double() string {
	f := []float64{m.NormFloat64() * math.Pow10(m.IntN(40)-20), float64(m.IntN(99)) * math.Pow10(m.IntN(40)-20), math.Float64frombits(m.Uint64() >> 2)}[m.IntN(3)]
	return strconv.FormatFloat(f, 'e', -1, 64)
}

func (m valueMaker) clock(hours int) string {
	return fmt.Sprintf("%02d:%02d:%02d.%s0", m.IntN(hours)*m.IntN(2), m.IntN(60)*m.IntN(2), m.IntN(60)*m.IntN(2), m.digits(6))
}

func (m valueMaker) date() string {
	return m.of("0000-00-00", fmt.Sprintf("%04d-%02d-%02d", m.IntN(10000), m.IntN(13), m.IntN(32)), fmt.Sprintf("%d-10-%d", 1969+m.IntN(70), 24+m.IntN(8)))
}

func (m valueMaker) json(depth int) string {
	quote := func() string { quoted, _ := json.Marshal(m.text(6)); return string(quoted) }
	kind := m.IntN(4)
	if depth == 0 || kind < 2 {
		return m.of("null", "true", "false", quote(), m.double(), m.double(), "-0.0", fmt.Sprint(m.Uint64()>>m.IntN(64)), fmt.Sprint(-m.Int64()>>m.IntN(64)))
	}
	items := make([]string, m.IntN(5))
	for i := range items {
		if items[i] = m.json(depth - 1); kind == 2 {
			items[i] = quote() + ":" + items[i]
		}
	}
	if kind == 2 {
		return "{" + strings.Join(items, ",") + "}"
	}
	return "[" + strings.Join(items, ",") + "]"
}

// columnCase is a type whose values the log must give whole, unless it says otherwise.
type columnCase struct {
	sqlType string
	value   func() string
	partial bool
}

func (m valueMaker) columnCases(t *testing.T, server testenv.Database, d *Database) (cases []columnCase) {
	add := func(partial bool, value func() string, types ...string) {
		for _, sqlType := range types {
			cases = append(cases, columnCase{sqlType, value, partial})
		}
	}
	integer := func() string { return m.of("", "-") + fmt.Sprint(m.Uint64()>>m.IntN(64)) }
	add(false, func() string { return m.of("0", "1901", "2155", "2024") }, "year")
	for _, name := range []string{"tinyint", "smallint", "mediumint", "int", "bigint"} {
		add(false, integer, name, name+" unsigned")
	}
	add(false, integer, "int(5) zerofill", "bit(1)", "bit(8)", "bit(9)", "bit(64)")
	add(false, m.double, "float", "double", "float(7,3)", "double unsigned")
	for _, size := range [][2]int{{1, 0}, {9, 0}, {9, 9}, {15, 2}, {18, 9}, {18, 18}, {19, 1}, {30, 30}, {38, 0}, {38, 10}, {65, 0}, {65, 30}} {
		add(false, func() string { return m.of("0", "-0") + m.digits(size[0]-size[1]) + "." + m.digits(size[1]) }, fmt.Sprintf("decimal(%d,%d)", size[0], size[1]))
	}
	add(true, integer, "decimal(6,2) zerofill", "decimal(50,2) zerofill")
	add(false, func() string { return "'" + m.date() + "'" }, "date")
	for digits := range 7 {
		add(false, func() string { return "'" + m.date() + " " + m.clock(24) + "'" }, fmt.Sprintf("datetime(%d)", digits), fmt.Sprintf("timestamp(%d) NULL", digits))
		add(false, func() string { return m.of("'", "'-") + m.clock(839) + "'" }, fmt.Sprintf("time(%d)", digits))
	}
	add(false, func() string { return fmt.Sprintf("POINT(%s, 1)", m.double()) }, "point", "geometry")
	add(false, func() string { return fmt.Sprintf("X'%x'", m.bytes(5)) }, "binary(4)", "varbinary(300)", "tinyblob", "blob", "mediumblob", "longblob", "char(5) CHARSET latin1", "text CHARSET latin1")
	text := func() string { return textLiteral(m.text(6)) }
	add(false, text, "char(4)", "char(255)", "varchar(5)", "varchar(300)", "tinytext", "longtext", "varchar(9) COLLATE utf8mb4_bin")
	for _, charset := range []string{"utf8mb3", "ascii", "latin1", "ucs2", "utf16", "utf16le", "utf32"} {
		add(charset == "ascii", text, "char(6) CHARSET "+charset, "varchar(6) CHARSET "+charset)
		add(false, func() string { return fmt.Sprint(m.IntN(8)) }, "enum('a','é','b c') CHARSET "+charset, "set('a','é','b c') CHARSET "+charset)
	}
	add(false, func() string { return m.of("'plain'", "''", "'a b '") }, "char(6) CHARSET ascii")
	for _, row := range server.Strings(t, "SELECT character_set_name FROM information_schema.character_sets WHERE maxlen < 4 OR character_set_name = 'gb18030' ORDER BY 1") {
		add(true, func() string { return textLiteral(string(rune(m.IntN(126))) + m.of("", "", "é", `\`, "~")) }, "varchar(3) CHARSET "+row[0])
	}
	var labels []string
	for i := range 300 {
		labels = append(labels, fmt.Sprintf("'l%d'", i))
	}
	add(false, func() string { return fmt.Sprint(m.IntN(301)) }, "enum("+strings.Join(labels, ",")+")")
	add(false, func() string { return fmt.Sprint(m.Uint64() >> m.IntN(64)) }, "set("+strings.Join(labels[:64], ",")+")")
	add(true, integer, "set('','a')")
	document := func() string { return textLiteral(m.json(3)) }
	add(false, document, "json", "json", "json")
	add(false, func() string {
		return fmt.Sprintf("JSON_ARRAY(-0%s.%s, 70000, -70000, TRUE, REPEAT('x', %s), JSON_OBJECT('k', 1.50))", m.digits(20), m.digits(12), m.of("1", "1", "200", "70000"))
	}, "json")
	add(true, func() string { return "JSON_ARRAY(DATE '2024-01-02', TIME '01:02:03')" }, "json")
	if d.version >= 90000 && !d.mariaDB {
		add(false, func() string { return fmt.Sprintf("TO_VECTOR('[%d, 0.5]')", m.IntN(9)) }, "vector(2)")
	}
	if d.version >= 101000 {
		words := func() (text string) {
			for range 8 {
				text += m.of("0000", "0000", "0000", "ffff", fmt.Sprintf("%04x", m.IntN(1<<16)))
			}
			return text
		}
		add(false, func() string { return "X'" + m.of(words(), "00000000000000000000"+words()[20:]) + "'" }, "inet6")
		add(false, func() string { return "X'" + words()[:8] + "'" }, "inet4")
		add(false, func() string { w := words(); return "'" + w[:12] + m.of("1", "4", "7") + w[13:16] + "8" + w[17:] + "'" }, "uuid")
		add(true, text, "varchar(20) COMPRESSED", "text COMPRESSED")
		add(false, text, "varchar(9) COLLATE utf8mb4_uca1400_ai_ci", "varchar(9) COLLATE utf16_uca1400_ai_ci")
	}
	m.Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
	return cases
}

// Each column is compared alone, in its own type and as a string, so that one that is not whole hides no other.
func TestLogAndReadGiveTheSameBytes(t *testing.T) {
	const rows, width = 150, 60
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		f := connectToLog(t, server, "zeroDateTimeBehavior", "convertToNull", "sessionVariables", berlin)
		app, m := newApplication(t, server), valueMaker{rand.New(rand.NewPCG(1, 2))}
		app.exec("SET sql_mode = 'ALLOW_INVALID_DATES', innodb_strict_mode = OFF, " + berlin)
		for cases := range slices.Chunk(m.columnCases(t, server, f.DB.(*Database)), width) {
			columns, values := []string{"id int PRIMARY KEY"}, make([]string, rows)
			for i, c := range cases {
				columns = append(columns, fmt.Sprintf("c%d %s", i, c.sqlType))
				for row := range values {
					values[row] += ", " + m.of(append(slices.Repeat([]string{c.value()}, 9), "NULL")...)
				}
			}
			for row := range values {
				values[row] = fmt.Sprintf("(%d%s)", row, values[row])
			}
			app.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
			s := dbtest.FollowLog(t, f, "t")
			app.exec("INSERT INTO t VALUES " + strings.Join(values, ", "))
			compareColumns(t, s, cases, rows)
		}
	})
}

// comparison is one column, with the rows that the log gave whole, by their ids.
type comparison struct {
	columnCase
	table  *schemas.Table
	ids    []string
	logged [][]byte
}

func compareColumns(t *testing.T, s *dbtest.LogStream, cases []columnCase, rows int) {
	r := s.Describe(t, "t")
	var comparisons []*comparison
	for i, c := range cases {
		own, text := r.Table.Select([]int{0, i + 1}), r.Table.Select([]int{0, i + 1})
		text.Columns[1].Type = plainString
		kind := own.Columns[1].Kind
		asText := columnCase{c.sqlType + " as a string", nil, c.partial || kind == schemas.Timestamp || kind == schemas.Bytes}
		comparisons = append(comparisons, &comparison{columnCase: c, table: own}, &comparison{columnCase: asText, table: text})
	}
	id := 0
	s.Each(func(db.LogEvent, *schemas.Table) bool {
		for _, c := range comparisons {
			row, whole, err := s.Reader.AppendNew(nil, c.table)
			dbtest.Check(t, err)
			if whole {
				c.ids, c.logged = append(c.ids, strconv.Itoa(id)), append(c.logged, row)
			}
		}
		id++
		return true
	})
	dbtest.Equal(t, "rows", id, rows)
	for _, c := range comparisons {
		if !c.partial && len(c.ids) < rows {
			t.Errorf("%.50s: only these rows are whole: %v", c.sqlType, c.ids)
		}
		q := db.Query{Table: c.table, From: r.From, Where: "id IN (" + strings.Join(append(c.ids, "-1"), ", ") + ")", OrderBy: []string{"id"}}
		err := s.DB.Read(t.Context(), q, func(b *schemas.Batch) error {
			for i := range b.Len() {
				if !bytes.Equal(c.logged[0], b.Row(i)) {
					return fmt.Errorf("the log gives %q, and Read %q", dbtest.ShowRow(t, c.table, c.logged[0]), dbtest.ShowRow(t, c.table, b.Row(i)))
				}
				c.logged = c.logged[1:]
			}
			return nil
		})
		if err != nil || len(c.logged) > 0 {
			t.Errorf("%.50s: %d rows were not matched: %v", c.sqlType, len(c.logged), err)
		}
	}
}

func TestLogFollowsTheRuleForZeroDates(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		app := newApplication(t, server)
		app.exec("SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date, ts timestamp NULL, c char(2))")
		for behavior, want := range map[string][]string{
			"":          {"t +1,NULL,NULL,a ", "t ?2"},
			"exception": {"t ?1", "t ?2"},
			"round":     {"t +1,0001-01-01,0001-01-01 00:00:00+00:00,a ", "t +2,2024-01-15,NULL,NULL"},
		} {
			app.exec("TRUNCATE t")
			s := dbtest.FollowLog(t, connectToLog(t, server, "zeroDateTimeBehavior", behavior, "sessionVariables", "sql_mode='PAD_CHAR_TO_FULL_LENGTH'"), "t")
			app.exec("INSERT INTO t VALUES (1, 0, 0, 'a'), (2, '2024-00-15', NULL, NULL)")
			s.Expect(want...)
		}
	})
}
