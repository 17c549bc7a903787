package sqoop

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

// A column of edge values, as SQL.
type edges struct {
	sqlType string
	values  []string
}

var awkwardText = []string{`''`, `'null'`, `'a,b'`, `'"quoted" ''and'' not'`, "'line\nfeed\r\nreturn\r'", "'\t\x01 '", `'数据 😀'`, `'\\N'`}

var postgresEdges = []edges{
	{"boolean", []string{"true", "false"}},
	{"smallint", []string{"-32768", "32767"}},
	{"int", []string{"-2147483648", "2147483647"}},
	{"bigint", []string{"-9223372036854775808", "9223372036854775807"}},
	{"real", []string{"'NaN'", "'Infinity'", "'-Infinity'", "'-0'", "1e-45", "3.4028235e38", "0.1"}},
	{"double precision", []string{"'NaN'", "'-Infinity'", "'-0'", "5e-324", "1.7976931348623157e308", "0.30000000000000004"}},
	{"numeric(38,10)", []string{"9999999999999999999999999999.9999999999", "-9999999999999999999999999999.9999999999", "-0.0000000001", "0"}},
	{"numeric(60,5)", []string{"-1234567890123456789012345678901234567890123456789012345.00001"}},
	{"numeric", []string{"'NaN'", "1.10", "1e100", "-1e-100", "'Infinity'"}},
	{"money", []string{"-92233720368547758.07", "1234.5"}},
	{"date", []string{"'infinity'", "'-infinity'", "'4713-01-01 BC'", "'1582-10-10'", "'9999-12-31'", "'5874897-12-31'", "'1969-12-31'"}},
	{"time", []string{"'00:00:00'", "'24:00:00'", "'23:59:59.999999'"}},
	{"timetz", []string{"'12:00:00.5+05:45'"}},
	{"timestamp", []string{"'infinity'", "'-infinity'", "'0044-03-15 12:00:00 BC'", "'1969-12-31 23:59:59.999999'", "'2024-03-10 02:30:00'", "'12345-01-01'"}},
	{"timestamptz", []string{"'infinity'", "'0001-01-01 00:00:00+00'", "'2024-11-03 01:30:00.000001-04'", "'2024-11-03 01:30:00-05'"}},
	{"interval", []string{"'-178000000 years'", "'1 mon -2 days 00:00:00.000001'"}},
	{"text", awkwardText},
	{"char(3)", []string{"''", "'a'", "' a'"}},
	{"bytea", []string{`'\x'`, `'\x000a0d2cff'`}},
	{"uuid", []string{"'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'"}},
	{"json", []string{`'{"b": 1,  "a": "\n"}'`, "'null'"}},
	{"jsonb", []string{`'[1.10, "é"]'`, "'null'"}},
	{"text[]", []string{`'{}'`, `'{{"a,b",NULL},{"NULL",""}}'`}},
	{"bit(1)", []string{"B'1'", "B'0'"}},
	{"varbit", []string{"B''", "B'00101'"}},
	{"inet", []string{"'::1'", "'192.0.2.1/24'"}},
	{"int4range", []string{"'empty'", "'[1,)'"}},
}

var mysqlEdges = []edges{
	{"tinyint(1)", []string{"-128", "127", "0", "1"}},
	{"tinyint unsigned", []string{"255"}},
	{"mediumint", []string{"-8388608", "8388607"}},
	{"int unsigned", []string{"4294967295"}},
	{"bigint", []string{"-9223372036854775808", "9223372036854775807"}},
	{"bigint unsigned", []string{"0", "18446744073709551615"}},
	{"float", []string{"16777216", "1234567", "1.17549435e-38", "-3.4028234e38", "0.1"}},
	{"double", []string{"2.2250738585072014e-308", "-1.7976931348623157e308", "0.30000000000000004"}},
	{"decimal(38,30)", []string{"99999999.999999999999999999999999999999", "-0.000000000000000000000000000001"}},
	{"decimal(65,0)", []string{"-" + strings.Repeat("9", 65)}},
	{"date", []string{"'0001-01-01'", "'1582-10-10'", "'9999-12-31'"}},
	{"time(6)", []string{"'-838:59:59'", "'838:59:59'", "'-00:00:00.000001'"}},
	{"datetime(6)", []string{"'1000-01-01 00:00:00'", "'9999-12-31 23:59:59.999999'", "'2024-03-10 02:30:00'"}},
	{"timestamp(6)", []string{"'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999999'", "'2024-11-03 05:30:00'", "'2024-11-03 06:30:00'"}},
	{"year", []string{"0", "1901", "2155"}},
	{"text", append([]string{`'nul\0byte'`}, awkwardText...)},
	{"varchar(9) CHARACTER SET latin1", []string{"'é€ '"}},
	{"binary(3)", []string{"X'00'", "X'ff0a2c'"}},
	{"longblob", []string{"X''", "X'000a0d5c4eff'"}},
	{"bit(1)", []string{"0", "1"}},
	{"bit(64)", []string{"0", "18446744073709551615"}},
	{"enum('','null','a,b')", []string{"''", "'null'", "'a,b'"}},
	{"set('a','b')", []string{"''", "'a,b'"}},
	{"json", []string{`'{"a": [1.5, "é"]}'`, "'null'"}},
	{"geometry", []string{"ST_GeomFromText('POINT(1 -2.5)')"}},
}

const edgeRows = 10 // the last is all NULL

// edgeTable creates t, and returns a query that shows a table like it with nothing rounded.
func edgeTable(s *shell, columns []edges) (show string) {
	definitions, shown := []string{"id int PRIMARY KEY"}, []string{"id"}
	rows := make([]string, edgeRows)
	for i, column := range columns {
		name := fmt.Sprint("c", i)
		definitions = append(definitions, name+" "+column.sqlType+" NULL")
		switch {
		case s.db.Kind == "postgres":
			name += "::text"
		case column.sqlType == "float":
			name = "CAST(" + name + " AS DOUBLE)"
		}
		shown = append(shown, name)
		for row := range rows {
			value := "NULL"
			if row < len(column.values) {
				value = column.values[row]
			}
			rows[row] += ", " + value
		}
	}
	s.db.Exec(s, "CREATE TABLE t ("+strings.Join(definitions, ", ")+"); CREATE TABLE back ("+strings.Join(definitions, ", ")+")")
	for id, row := range rows {
		s.db.Exec(s, fmt.Sprintf("INSERT INTO t VALUES (%d%s)", id, row))
	}
	return "SELECT " + strings.Join(shown, ", ") + " FROM %s ORDER BY id"
}

var (
	formats = []string{"textfile", "sequencefile", "avrodatafile", "parquetfile"}
	codecs  = []string{"none", "gzip", "snappy", "zstd"}
)

func TestEdgeValuesSurviveEachFormatAndCodec(t *testing.T) {
	t.Parallel()
	for kind, columns := range map[string][]edges{"postgres": postgresEdges, "mysql": mysqlEdges, "mariadb": mysqlEdges} {
		t.Run(kind, func(t *testing.T) {
			s := newShell(t, servers[kind], "")
			s.env = append(s.env, "TZ=America/New_York", "LADLE_TIME_ZONE=UTC")
			show := edgeTable(s, columns)
			want := s.db.Strings(t, fmt.Sprintf(show, "t"))
			equal(t, "rows", len(want), edgeRows)
			roundTrip := func(out, in string) {
				s.run("import $DB --table t --target-dir out --delete-target-dir " + out)
				s.db.Exec(t, "DELETE FROM back")
				s.run("export $DB --table back --export-dir out "+in, fmt.Sprint(edgeRows, " inserted"))
				for i, row := range s.db.Strings(t, fmt.Sprintf(show, "back")) {
					for j, value := range row[1:] {
						equal(t, out+": "+columns[j].sqlType, value, want[i][j+1])
					}
				}
			}
			for _, format := range formats {
				for _, codec := range codecs {
					roundTrip("--as-"+format+" --compression-codec "+codec, "")
				}
			}
			const escaped = `--fields-terminated-by '\t' --escaped-by '\\' --null-string '\\0' --null-non-string '\\N'`
			roundTrip(escaped, escaped)
		})
	}
}

func TestOtherProgramsReadWhatImportWrote(t *testing.T) {
	s := newShell(t, testenv.Postgres, `CREATE TABLE t AS
		SELECT id, md5(id::text) || ' 数据' AS s, (id / 100.0)::numeric(9,2) AS d FROM generate_series(1, 20000) id`)
	var lines, records strings.Builder
	for _, row := range s.db.Strings(t, "SELECT * FROM t ORDER BY id") {
		lines.WriteString(strings.Join(row, ",") + "\n")
		fmt.Fprintf(&records, `{"id": %s, "s": "%s", "d": "Decimal %s"}`+"\n", row[0], row[1], row[2])
	}
	write := func(format string, codecs ...string) (paths []string) {
		for _, codec := range codecs {
			dir := format + "-" + codec
			s.run("import $DB --table t -m 1 --target-dir " + dir + " --as-" + format + " --compression-codec " + codec)
			paths = append(paths, filepath.Join(s.path(dir), s.parts(dir)[0]))
		}
		return paths
	}
	// Hadoop reads zstd only with its native library.
	paths := append(write("textfile", "gzip", "org.apache.hadoop.io.compress.SnappyCodec"), write("sequencefile", "none", "gzip", "snappy")...)
	for i, text := range readWithHadoop(t, paths...) {
		if text != lines.String() {
			t.Errorf("Hadoop read %d bytes from %s, want %d: %.200q", len(text), paths[i], lines.Len(), text)
		}
	}
	for i, file := range readAvro(t, write("avrodatafile", codecs...)...) {
		equal(t, "codec", file.Codec, []string{"null", "deflate", "snappy", "zstandard"}[i])
		if file.Rows != records.String() {
			t.Errorf("fastavro read %.200q with %s", file.Rows, file.Codec)
		}
	}
}

func TestValueEqualToAChosenNullWordStaysOrIsCounted(t *testing.T) {
	s := newShell(t, testenv.SQLite, fruit+"; CREATE TABLE back (id integer PRIMARY KEY, name text, at timestamp)")
	s.run("import $DB --table t --target-dir bars --null-string fig --fields-terminated-by '|'", "1 values changed")
	s.run("import $DB --table t --target-dir twos --null-non-string 2", "1 values changed")
	s.run("import $DB --table t --null-string fig")
	s.run("export $DB --table back --export-dir t")
	equal(t, "rows", s.tsv("back"), s.tsv("t"))
}

func TestExportTakesTheImportsMapColumnJava(t *testing.T) {
	s := newShell(t, testenv.Postgres, `CREATE TABLE t (id int, n int, day date); INSERT INTO t VALUES (1, 7, '2024-02-29'), (2, 8, NULL);
		CREATE TABLE back (LIKE t)`)
	const flags = " --map-column-java n=Double,day=String --null-string none "
	s.run("import $DB --table t" + flags)
	s.holds("t", "1,7.0,2024-02-29", "2,8.0,none")
	s.run("export $DB --table back --export-dir t" + flags)
	equal(t, "rows", s.tsv("back"), s.tsv("t"))
	s.exits(2, "export $DB --table back --export-dir t --map-column-java nope=String", `no column "nope"`)
}

func TestDirectReadsViewsAndLargeObjects(t *testing.T) {
	t.Parallel()
	const size = 17 << 20 // above Sqoop's --inline-lob-limit
	for kind, setup := range map[string]string{
		"postgres": `CREATE TABLE t (id int, s text, b bytea); INSERT INTO t VALUES (1, repeat('x', %d), '\x00ff')`,
		"mysql":    `CREATE TABLE t (id int, s longtext, b blob); INSERT INTO t VALUES (1, repeat('x', %d), X'00ff')`,
	} {
		t.Run(kind, func(t *testing.T) {
			s := newShell(t, servers[kind], fmt.Sprintf(setup, size)+"; CREATE VIEW v AS SELECT * FROM t")
			s.run("import $DB --table v --direct --inline-lob-limit 100 -- --default-character-set=utf8mb4 --single-transaction")
			if got := s.text("v"); got != "1,"+strings.Repeat("x", size)+",00 ff\n" {
				t.Errorf("got %d bytes: %.50q", len(got), got)
			}
		})
	}
}

func TestZeroDateTimeBehavior(t *testing.T) {
	s := newShell(t, testenv.MySQL, "SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, d date); INSERT INTO t VALUES (7, '0000-00-00')")
	line := "import --table t --delete-target-dir --connect " + s.db.URL + "?zeroDateTimeBehavior="
	s.run(line+"CONVERT_TO_NULL", "1 values changed")
	s.holds("t", "7,null")
	s.run(line + "round")
	s.holds("t", "7,0001-01-01")
	s.exits(1, line+"exception", "0000-00-00", "7")
	s.holds("t", "7,0001-01-01")
}
