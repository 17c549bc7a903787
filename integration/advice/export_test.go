package advice

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/internal/format/parquet"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// exportCase is files that export refuses at first, and the rows that they stand for.
type exportCase struct {
	name    string
	columns string            // of the table; people by default
	data    string            // the one file
	files   map[string]string // or else several, by their paths
	flags   string
	env     []string
	steps   []step
	want    []string // each row as PostgreSQL prints it, in which NULL is nothing
	// final is a part of the last message, where no flag can help. It must advise none.
	final string
}

const (
	people = "id int, name text, age int"
	words  = "name text, city text"
	header = "id,name,age\n"
	rows   = "1,Al,30\n2,Bo,40\n"
)

var both = []string{"(1,Al,30)", "(2,Bo,40)"}

func says(words string) []step { return []step{{says: words}} }

func swap(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	wide, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return wide
}

// lateQuotes has its "" past the part of a file that is searched for one.
var lateQuotes = "1,,30\n" + strings.Repeat(strings.Repeat(" ", 1023)+"\n", 1100) + "2,\"\",40\n"

var nullCases = []exportCase{
	{name: "Hive's NULL in the first row", data: "\\N\x01Al\x01\\N\n2\x01\\N\x0140\n", flags: `--input-fields-terminated-by \001`,
		steps: says("NULL"), want: []string{"(,Al,)", "(2,,40)"}},
	{name: "Hive's NULL beside a column's name", columns: "id int, name text", data: "\\N,name\n", steps: says("NULL"), want: []string{"(,name)"}},
	{name: "Hive's NULL in a column named n", columns: "n int", data: "\\N\n1\n", steps: says("NULL"), want: []string{"()", "(1)"}},
	{name: "Hive's NULL in a uuid", columns: "u uuid, name text", data: "\\N,\\N\n", steps: says("NULL"), want: []string{"(,)"}},
	{name: "Hive's NULL only in text", data: "1\x01\\N\x0130\n", steps: says(`'\001'`), want: []string{"(1,,30)"}},
	{name: "SQL's NULL", data: "NULL,NULL,NULL\n" + rows, steps: says("NULL"), want: append([]string{"(,,)"}, both...)},
	{name: "another word in the first row", data: "n/a,Al,n/a\n", steps: says("NULL"), want: []string{"(,Al,)"}},
	{name: "NA in text too", data: "1,NA,NA\n", steps: says("in text columns too"), want: []string{"(1,,)"}},
	{name: "NA as Namibia", data: "1,NA,NA\n", steps: []step{{says: "where it is text", choice: 1}}, want: []string{"(1,NA,)"}},
	{name: "two words for NULL", data: "1,\\N,\\N\n2,Bo,NULL\n", steps: says("NULL"), final: "write it so here too"},
	{name: "Sqoop's backslashes", data: "1,C:\\temp,\\N\n", steps: says("as Sqoop"), want: []string{`(1,"C:\\temp",)`}},
	{name: "backslashes that are no escapes", data: "1,C:\\dir\\new,\\N\n", steps: says("NULL"), want: []string{`(1,"C:\\dir\\new",)`}},
	{name: "PostgreSQL's escapes", data: "1\ta\\nb\\\\c\t\\N\n2\t\\\\N\t40\n", steps: []step{{says: "as PostgreSQL", choice: 1}},
		want: []string{"(1,\"a\nb\\\\c\",)", `(2,"\\N",40)`}},
	{name: "only delimiters", data: rows + ",,\n", steps: says("nothing but delimiters"), want: append([]string{`(,"",)`}, both...)},
	{name: "psql's NULL shows late", data: lateQuotes, steps: says("seems to write NULL"), want: []string{"(1,,30)", `(2,"",40)`}},
	{name: "psql's NULL shows late, and is text", data: lateQuotes, steps: []step{{says: "seems to write NULL", choice: 1}},
		want: []string{`(1,"",30)`, `(2,"",40)`}},
	{name: "only delimiters below a header of text", columns: words, data: "name,city\n,\n", flags: "--input-header",
		steps: says("nothing but delimiters"), want: []string{`("","")`}},
	{name: "a blank line as NULL", columns: "name text", data: "\"a,b\"\n\n", steps: says("blank line"), want: []string{`("a,b")`, "()"}},
	{name: "a blank line as empty text", columns: "name text", data: "\"a,b\"\n\n", steps: []step{{says: "blank line", choice: 1}},
		want: []string{`("")`, `("a,b")`}},
}

var headerCases = []exportCase{
	{name: "unknown names", data: "No.,Person,Years\n" + rows, steps: says("if the row is a header"), want: both},
	{name: "some unknown names", data: "id,name,years\n" + rows, steps: says("not all its names"), want: both},
	{name: "names above text", columns: words, data: "name,city\nAl,Rome\n", steps: says("could be data"), want: []string{"(Al,Rome)"}},
	{name: "text like names", columns: words, data: "name,Rome\n", steps: []step{{says: "could be data", choice: 1}}, want: []string{"(name,Rome)"}},
	{name: "a bad word that recurs", columns: "name text, age int", data: "Al,secret\nBo,secret\n", final: `"secret"`},
	{name: "a first row that is too long", columns: words, data: "Al,Rome,Italy\nBo,Oslo\n", final: "3 fields"},
	{name: "a first row with other delimiters", columns: words, data: "Al;Rome\nBo;Oslo\n", steps: says("';'"), want: []string{"(Al,Rome)", "(Bo,Oslo)"}},
	{name: "a title", data: "Report,,\n" + header + rows, final: "above the header"},
	{name: "a title above text", columns: words, data: "Report,\nname,city\nAl,Rome\n", flags: "--input-header", final: "one header"},
	{name: "text like names in a later row", columns: words, data: "Al,Rome\nname,city\n", steps: says("one header"), want: []string{"(Al,Rome)", "(name,city)"}},
	{name: "another order", data: "age,id,name\n30,1,Al\n40,2,Bo\n", steps: says("in order"), want: both},
	{name: "a name with a space", columns: `id int, "full name" text`, data: "full name,id\nAl,1\n", steps: says("in order"), want: []string{"(1,Al)"}},
	{name: "fewer names", data: "name,id\nAl,1\n", steps: says("in order"), want: []string{"(1,Al,)"}},
	{name: "another order in a partition", files: map[string]string{"age=30/a": "name,id\nAl,1\n"}, steps: says("in order"), want: both[:1]},
	{name: "more names", data: "index,id,name,note,age\n7,1,Al,x,30\n8,2,Bo,y,40\n", steps: says(`"index", "note"`), want: both},
	{name: "more names in another order", data: ",age,id,name\n0,30,1,Al\n1,40,2,Bo\n", steps: says("to leave out"), want: both},
	{name: "a header in only one file", files: map[string]string{"a": "No.,Person,Years\n1,Al,30\n", "b": "2,Bo,40\n"},
		steps: says("if the row is a header"), final: "only one of them"},
}

var lineCases = []exportCase{
	{name: "CR", data: swap(rows, "\n", "\r"), steps: says(`'\r'`), want: both},
	{name: "CR and a header flag", data: swap(header+rows, "\n", "\r"), flags: "--input-header", steps: says(`'\r'`), want: both},
	{name: "CR, quotes and a header flag", data: "\"id\",\"name\",\"age\"\r\"1\",\"A,l\",\"30\"\r", flags: "--input-header",
		steps: says(`'\r'`), want: []string{`(1,"A,l",30)`}},
	{name: "CR in one column", columns: "name text", data: "Al\rBo\r", steps: says(`'\r'`), want: []string{"(Al)", "(Bo)"}},
	{name: "LF where CR was named", data: header + rows, flags: `--input-header --input-lines-terminated-by \r`, steps: says(`'\n'`), want: both},
	{name: "CRLF where CR was named", columns: words, data: "Al,Rome\r\nBo,Oslo\r\n", flags: `--input-lines-terminated-by \r`,
		steps: says(`'\n'`), want: []string{"(Al,Rome)", "(Bo,Oslo)"}},
	{name: "another line end and a header flag", data: swap(header+rows, "\n", "~"), flags: "--input-header",
		steps: []step{{says: "no line that ends", fill: map[string]string{"--input-lines-terminated-by": "~"}}}, want: both},
	{name: "CR only after the header", data: "id,name,age\r" + rows + "3,Cy,50\n", flags: "--input-header", final: "line feed after every row"},
	{name: "Unicode's line end", data: swap(header+rows, "\n", "\u2028"), flags: "--input-header", final: "line feed after every row"},
	{name: "an open quote in the header", data: "id,\"name,age\n" + rows, flags: "--input-header", final: "correct its quotes"},
	{name: "UTF-16", data: utf16(unicode.LittleEndian, unicode.UseBOM, header+rows), steps: says("mark of UTF-16"), want: both},
	{name: "UTF-16 and tolerance", data: utf16(unicode.BigEndian, unicode.UseBOM, header+rows), flags: "--input-header --max-bad-rows 9",
		steps: says("mark of UTF-16"), want: both},
	{name: "Excel's Unicode text", data: utf16(unicode.LittleEndian, unicode.UseBOM, swap(header+rows, ",", "\t", "\n", "\r\n")),
		steps: []step{{says: "mark of UTF-16"}, {says: `'\t'`}}, want: both},
	{name: "UTF-16LE without a mark", data: utf16(unicode.LittleEndian, unicode.IgnoreBOM, rows), steps: says("UTF-16"), want: both},
	{name: "UTF-16BE without a mark", data: utf16(unicode.BigEndian, unicode.IgnoreBOM, rows), steps: says("UTF-16"), want: both},
	{name: "UTF-32", data: "\xff\xfe\x00\x001\x00\x00\x00", final: "UTF-32"},
	{name: "Windows-1252", data: "1,Zo\xeb,30\n", steps: says("encoding"), want: []string{"(1,Zoë,30)"}},
	{name: "one bad byte in UTF-8", data: "1,Zoë,30\n2,Zo\xeb,40\n", final: "UTF-8 in other places"},
	{name: "bytes that the encoding lacks", data: "1,a\x81,30\n", flags: "--input-encoding gbk", final: "gbk"},
}

var delimiterCases = []exportCase{
	{name: "semicolons and quotes", data: "1;\"A;l\";30\n2;\"Bo\";40\n", steps: says("';'"), want: []string{"(1,A;l,30)", "(2,Bo,40)"}},
	{name: "tabs and a header", data: swap(header+rows, ",", "\t"), steps: says(`'\t'`), want: both},
	{name: "bars and a final one", data: "1|Al|30|\n2|Bo|40|\n", steps: says("'|'"), want: both},
	{name: "a final delimiter after names", data: swap(header+rows, "\n", ",\n"), steps: says("final"), want: both},
	{name: "a comma in a value, and an empty last field", columns: "id int, name text, note text", data: "1,Smith, J,\n2,Bo,x\n", final: "4 fields"},
	{name: "Hive's delimiter and too many fields", data: "1\x01a,b,c\x0130\x01x\n", flags: `--input-fields-terminated-by \001`,
		steps: []step{{says: "4 fields", fill: map[string]string{"--input-skip-fields": "4"}}}, want: []string{`(1,"a,b,c",30)`}},
	{name: "Hive's delimiter, not named, and too many fields", data: "1\x01a,b\x0130\x01x\n",
		steps: []step{{says: `'\001'`}, {says: "4 fields", fill: map[string]string{"--input-skip-fields": "4"}}}, want: []string{`(1,"a,b",30)`}},
	{name: "too few fields", data: "1,Al\n", steps: []step{{says: "2 fields", fill: map[string]string{"--columns": "id,name"}}}, want: []string{"(1,Al,)"}},
	{name: "one row that has other delimiters", data: rows + "3;Cy;50\n", final: "1 field"},
	{name: "quotes that enclose", data: "1\t\"Al\"\t30\n", flags: `--input-fields-terminated-by \t`, steps: says("in quotes"), want: both[:1]},
	{name: "quotes that are text", data: "1\t\"Al\"\t30\n", flags: `--input-fields-terminated-by \t`,
		steps: []step{{says: "in quotes", choice: 1}}, want: []string{`(1,"""Al""",30)`}},
	{name: "quotes around a line break", data: "1;\"A\nl\";30\n", flags: "--input-fields-terminated-by ;", steps: says("enclosed"), want: []string{"(1,\"A\nl\",30)"}},
	{name: "a quote that starts a value", data: "1,\"Big\" Al,30\n", steps: says("ordinary text"), want: []string{`(1,"""Big"" Al",30)`}},
	{name: "a stray quote among good ones", data: "1,\"Big\" Al,30\n2,\"Bo\",40\n", final: "closing quote"},
	{name: "a file cut short in quotes", data: "1,\"Al\",30\n2,\"Bo", final: "never closed"},
	{name: "Spark's escaped quotes", data: "1,\"a\\\"b,c\",30\n", steps: says("escaped"), want: []string{`(1,"a""b,c",30)`}},
	{name: "escaped quotes beside plain backslashes", data: "1,\"a\\\"b\",30\n2,C:\\temp,40\n", final: "closing quote"},
	{name: "escaped delimiters", data: "1,a\\,b,30\n", steps: says("escaped"), want: []string{`(1,"a,b",30)`}},
	{name: "escaped delimiters and line breaks", data: "1,a\\,b\\nc,30\n", steps: says("escaped"), want: []string{"(1,\"a,b\nc\",30)"}},
	{name: "Hive's escapes", data: "1\x01a\\nb\x01\\N\n", flags: `--input-fields-terminated-by \001`,
		steps: says("Hive table"), want: []string{"(1,\"a\nb\",)"}},
	{name: "Sqoop's backslash with Hive's delimiter", data: "1\x01C:\\new\x01\\N\n", flags: `--input-fields-terminated-by \001`,
		steps: []step{{says: "Hive table", choice: 1}, {says: "NULL"}}, want: []string{`(1,"C:\\new",)`}},
	{name: "spaces to drop", data: "1, Al, 30\n2, Bo, 40\n", steps: says("space"), want: both},
	{name: "spaces in a header of text", columns: words, data: "name, city\nAl, Rome\n", flags: "--input-header", steps: says("space"), want: []string{"(Al,Rome)"}},
	{name: "spaces to keep", data: "1, Al, 30\n", steps: []step{{says: "space", choice: 1}}, want: []string{`(1," Al",30)`}},
	{name: "a space before a quote", data: "1, \"A,l\", 30\n", steps: says("space"), want: []string{`(1,"A,l",30)`}},
}

var zoneCases = []exportCase{
	{name: "local times", columns: "at timestamptz", data: "2024-01-01 08:00:00\n", env: []string{"TZ=Asia/Shanghai"},
		steps: says("no time zone"), want: []string{`("2024-01-01 00:00:00+00")`}},
	{name: "times in UTC", columns: "at timestamptz", data: "2024-01-01 08:00:00\n", env: []string{"TZ=Asia/Shanghai"},
		steps: []step{{says: "no time zone", choice: 1}}, want: []string{`("2024-01-01 08:00:00+00")`}},
}

func parquetCases(t *testing.T) []exportCase {
	format, err := parquet.New(parquet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	file := func(values []string, columns ...string) string {
		return string(formattest.Write(t, format, formattest.Table(columns...), values))
	}
	older := file([]string{"1", "Al", "x"}, "id int", "name string", "extra string")
	newer := file([]string{"2", "Bo", "40"}, "id int", "name string", "age int")
	return []exportCase{
		{name: "a column that the table lacks", files: map[string]string{"a": older, "b": newer}, steps: says("extra"), want: []string{"(1,Al,)", "(2,Bo,40)"}},
		{name: "the same in a partition", files: map[string]string{"age=30/a": older}, steps: says("extra"), want: both[:1]},
	}
}

func TestExport(t *testing.T) {
	db := testenv.Postgres(t)
	for i, c := range slices.Concat(nullCases, headerCases, lineCases, delimiterCases, zoneCases, parquetCases(t)) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			table := fmt.Sprint("t", i)
			db.Exec(t, "CREATE TABLE "+table+" ("+cmp.Or(c.columns, people)+")")
			args := append([]string{"export", "--connect", db.URL, "--table", table, "--export-dir", c.write(t)}, strings.Fields(c.flags)...)
			if strings.Contains(c.flags, "--max-bad-rows") {
				args = append(args, "--bad-rows", filepath.Join(t.TempDir(), "bad"))
			}
			result := follow(t, rig.Command{Args: args, Env: c.env}, c.steps...)
			switch message := lastLine(result.Stderr); {
			case c.final == "" && result.Exit != 0:
				t.Fatalf("after the advice: %v", result)
			case c.final != "" && (result.Exit != 1 || !strings.Contains(message, c.final) || len(advisedFlags(t, "export", message)) > 0):
				t.Fatalf("%v\nwant a failure that says %q, and advises no flag", result, c.final)
			}
			got := slices.Concat(db.Strings(t, `SELECT t::text COLLATE "C" FROM `+table+" t ORDER BY 1")...)
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// write gives the directory of the case's files.
func (c exportCase) write(t *testing.T) string {
	dir, files := t.TempDir(), c.files
	if files == nil {
		files = map[string]string{"data": c.data}
	}
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(data), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
