package text

import (
	"errors"
	"io"
	"os"
	"strconv"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/schemas"
)

const null = formattest.Null

func mustNew(t testing.TB, o Options) *Format {
	t.Helper()
	f, err := New(o, compress.None)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestConformance(t *testing.T) {
	f := mustNew(t, Options{})
	f.partBytes = 100 << 10
	formattest.Run(t, f)
}

// The files in testdata/sqoop are the output of Sqoop 1.4.7.
func TestSqoopGoldens(t *testing.T) {
	notes := formattest.Table("id int", "s string", "n int")
	var awkward [][]string
	for i, s := range []string{"plain", "a,b", `say "hi"`, "it's", `back\slash`, "line1\nline2", "cr\rlf\r\nend", "tab\there", "soh\x01x", ""} {
		awkward = append(awkward, []string{strconv.Itoa(i + 1), s, strconv.Itoa(i + 1)})
	}
	awkward = append(awkward, []string{"11", null, null})

	for name, c := range map[string]struct {
		options Options
		table   *schemas.Table
		rows    [][]string // nil for those that the file reads as
		lossy   int64
	}{
		"pg-numbers": {table: formattest.Table("id int", "i2 int", "i4 int", "i8 long", "d2 decimal(10,2)", "d20 decimal(38,20)",
			"dn number", "f4 float", "f8 double", "b boolean")},
		"pg-dates": {table: formattest.Table("id int", "d date", "tm time(0)", "ts0 timestamp(0)", "ts3 timestamp(9)",
			"ts6 timestamp(6)", "tz timestamptz(6)")},
		"pg-text-binary": {table: formattest.Table("id int", "c string", "v string", "x string", "bin bytes", "e string", "b1 boolean")},
		"null-hive-style": {options: Options{Fields: "\x01", NullString: new(`\N`), NullNonString: new(`\N`)},
			table: formattest.Table("id int", "s string", "n int", "d decimal(6,2)", "dt date"),
			rows:  [][]string{{"1", "one", "1", "1.10", "2024-01-01"}, {"2", null, null, null, null}, {"3", "", "0", "0.00", "2024-01-03"}}},
		"enclosed-escaped":    {options: Options{Enclose: `"`, EncloseAll: true, Escape: `\`}, table: notes, rows: awkward},
		"optionally-enclosed": {options: Options{Enclose: `"`, Escape: `\`}, table: notes, rows: awkward},
		"escaped-only":        {options: Options{Escape: `\`}, table: notes, rows: awkward},
		"hive-drop-delims":    {options: Options{Fields: "\x01", HiveDelims: new("")}, table: notes, rows: awkward, lossy: 3},
	} {
		t.Run(name, func(t *testing.T) {
			golden, err := os.ReadFile("testdata/sqoop/" + name + ".txt")
			if err != nil {
				t.Fatal(err)
			}
			f := mustNew(t, c.options)
			read, err := formattest.Read(f, c.table, golden, nil)
			if err != nil {
				t.Fatal(err)
			}
			if c.rows == nil {
				c.rows = read
			} else if c.lossy == 0 {
				formattest.Equal(t, read, c.rows)
			}
			written, lossy, err := formattest.Encode(f, c.table, formattest.Batch(c.table, c.rows...))
			if err != nil || string(written) != string(golden) || lossy != c.lossy {
				t.Fatalf("wrote %q with %d changes and the error %v, want\n%q", written, lossy, err, golden)
			}
		})
	}
}

func TestValuesThatSqoopCouldNotReadBack(t *testing.T) {
	tab, hive := Options{Fields: "\t"}, HiveOptions()
	for _, c := range []struct {
		options       Options
		column, value string
		want, refusal string
		lossy         int64
	}{
		{value: "a,b", want: `"a,b"`},
		{value: "a\nb", want: "\"a\nb\""},
		{value: "null", want: `"null"`},
		{value: `"q" r`, want: `"""q"" r"`},
		{value: `r "q"`, want: `r "q"`},
		{options: Options{NullString: new("")}, value: "", want: `""`},
		{options: Options{NullString: new("NA")}, value: "NA", want: `"NA"`},
		{options: Options{Fields: "\t", NullString: new("")}, value: "", want: "", lossy: 1},
		{options: Options{NullNonString: new("0")}, column: "int", value: "0", want: "0", lossy: 1},
		{options: Options{NullNonString: new("")}, column: "bytes", value: "", want: `""`},
		{options: Options{Hive: true, NullString: new("")}, value: "", want: "", lossy: 1},
		{options: Options{NullString: new(`\N`)}, value: `\N`, want: `"\N"`},
		{options: Options{Fields: "\t", NullString: new(`\N`)}, value: `\N`, refusal: "--null-string"},
		{options: tab, value: `"q"`, want: `"q"`},
		{options: tab, value: "null", refusal: "--null-string"},
		{options: tab, value: "a\tb", refusal: "--escaped-by"},
		{options: tab, value: "a\rb", refusal: "--hive-drop-import-delims"},
		{options: Options{Fields: "\t", HiveDelims: new("--")}, value: "a\r\nb", want: "a----b", lossy: 1},
		{options: Options{Fields: " "}, column: "timestamp", value: "2024-01-01", refusal: "delimiter ' '"},
		{options: Options{Escape: `\`}, value: "a\r", want: "a\\\r"},
		{options: Options{MySQL: true}, value: "it's, so", want: `'it\'s, so'`},
		{column: "timestamp", value: "0044-03-15 12:00:00 BC", want: "0044-03-15 12:00:00.0 BC"},
		{column: "timestamptz(9)", value: "2024-01-01 08:00:00+08", want: "2024-01-01 00:00:00.0"},
		{options: hive, value: "a\r\n\x01\x02\\N", want: "a\\r\\n\\\x01\\\x02\\\\N"},
		{options: hive, value: null, want: `\N`},
		{options: hive, column: "bytes", value: "00ff", want: "AP8="},
		{options: hive, column: "date", value: "infinity", refusal: "years 1 to 9999"},
		{options: hive, column: "timestamp", value: "0044-03-15 12:00:00 BC", refusal: "years 1 to 9999"},
		{options: Options{Hive: true}, value: "a\nb", refusal: "escape.delim"},
		{options: Options{Hive: true}, value: `\N`, refusal: "serialization.null.format"},
	} {
		if c.column == "" {
			c.column = "string"
		}
		table, f := formattest.Table("id int", "v "+c.column), mustNew(t, c.options)
		got, lossy, err := formattest.Encode(f, table, formattest.Batch(table, []string{"7", c.value}))
		if c.refusal != "" {
			if _, ok := errors.AsType[*schemas.ValueError](err); !ok {
				t.Errorf("%q gave %q, %v", c.value, got, err)
			}
			formattest.Mentions(t, err, "column v", "id=7", c.refusal)
		} else if want := "7" + f.dialect.field + c.want + "\n"; err != nil || string(got) != want || lossy != c.lossy {
			t.Errorf("%q gave %q with %d changes and %v, want %q", c.value, got, lossy, err, want)
		}
	}
}

func TestFlagValues(t *testing.T) {
	for typed, want := range map[string]string{
		`\001`: "\x01", `\0x01`: "\x01", `\0X7C`: "|", `\t`: "\t", `\0`: None, `\\`: `\`, `\`: `\`, `\"`: `"`, "þ": "þ", "||": "|", "\t": "\t",
	} {
		if got, err := ParseChar("--flag", typed); got != want || err != nil {
			t.Errorf("ParseChar(%q) = %q, %v", typed, got, err)
		}
	}
	for _, typed := range []string{"", `\q`, `\r\n`, `\09`, `\0x`, `\u0001`} {
		if got, err := ParseChar("--flag", typed); !fault.IsUsage(err) {
			t.Errorf("ParseChar(%q) = %q, %v", typed, got, err)
		}
	}
	for typed, want := range map[string]string{`\\N`: `\N`, `\N`: `\N`, "": "", `\0`: "\x00", `a\tb\101`: "a\tbA", `\u00e9😀`: "é😀", `\`: `\`} {
		if got := ParseNull(typed); got != want {
			t.Errorf("ParseNull(%q) = %q", typed, got)
		}
	}
	for _, o := range []Options{
		{Fields: "t"}, {Fields: "\n"}, {Enclose: ","}, {Enclose: "þ"}, {NullString: new("a,b")}, {Hive: true, Enclose: `"`}, {Encoding: "klingon"},
	} {
		if _, err := New(o, compress.None); !fault.IsUsage(err) {
			t.Errorf("%+v gave %v", o, err)
		}
	}
}

// lineItems has the shape of the benchmark table.
func lineItems(count int) *schemas.Batch {
	table := formattest.Table("id long", "orderkey long", "partkey int", "suppkey int", "linenumber int", "quantity decimal(15,2)",
		"price decimal(15,2)", "discount decimal(15,2)", "tax double", "flag string", "status string", "shipdate date",
		"receiptdate date", "updated timestamp(6)", "instruct string", "mode string", "comment string")
	rows := make([][]string, count)
	for i := range rows {
		n := func(base, modulus int) string { return strconv.Itoa(base + i*7919%modulus) }
		rows[i] = []string{n(1e6, 2e6), n(1e5, 7e5), n(1, 2e5), n(1, 1e4), n(1, 7), n(1, 50), n(900, 1e5) + "." + n(10, 89), "0.0" + n(0, 9),
			"0.0" + n(100, 700), "N", "O", n(1992, 7) + "-03-" + n(10, 19), n(1992, 7) + "-11-" + n(10, 17), "2024-02-" + n(10, 17) + " 12:34:56." + n(1, 999999),
			"DELIVER IN PERSON", "TRUCK", "carefully final deposits detect slyly"[:10+i%27]}
	}
	return formattest.Batch(table, rows...)
}

func TestNoAllocationPerRow(t *testing.T) {
	table, rows := formattest.Edges()
	f, b := mustNew(t, Options{}), formattest.Batch(table, rows...)
	encoder, text := f.NewEncoder(table), make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() {
		for i := range b.Len() {
			text, _ = encoder.AppendRow(text[:0], b, i)
		}
	}); n > 0 {
		t.Errorf("encoding allocates %v times", n)
	}
	b = lineItems(1)
	text, _ = f.NewEncoder(b.Table).AppendRow(nil, b, 0)
	decoder, row := f.NewDecoder(b.Table), make([]byte, 0, 1024)
	if n := testing.AllocsPerRun(10, func() { row, _ = decoder.AppendRow(row[:0], text) }); n > 0 || string(row) != string(b.Data) {
		t.Errorf("decoding allocates %v times, and gives %x", n, row)
	}
}

func BenchmarkWrite(b *testing.B) {
	batch := lineItems(4000)
	w, err := mustNew(b, Options{}).NewWriter(io.Discard, batch.Table)
	for err == nil && b.Loop() {
		err = w.Write(batch)
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Len()), "ns/row")
}

func BenchmarkRead(b *testing.B) {
	batch, f := lineItems(40_000), mustNew(b, Options{})
	data, _, err := formattest.Encode(f, batch.Table, batch)
	if err != nil {
		b.Fatal(err)
	}
	r, err := f.NewReader(formattest.File(data), batch.Table)
	for err == nil && b.Loop() {
		err = r.Read(b.Context(), 0, func(*schemas.Batch) error { return nil }, nil)
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*batch.Len()), "ns/row")
}
