package text

import (
	"bytes"
	"cmp"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/schemas"
)

var people = formattest.Table("id int", "full_name string", "seen timestamptz(6)")

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "1,Zoë,2024-02-29 12:00:00.0\n2,Al,null\n"
	var utf16 strings.Builder
	for _, r := range byteOrderMark + clean {
		utf16.Write([]byte{byte(r >> 8), byte(r)})
	}
	for name, c := range map[string]struct {
		options Options
		data    string
	}{
		"clean":            {data: clean},
		"byte-order mark":  {data: byteOrderMark + clean},
		"CRLF":             {data: strings.ReplaceAll(clean, "\n", "\r\n")},
		"no final newline": {data: strings.TrimSpace(clean)},
		"blank lines":      {data: "\n" + strings.ReplaceAll(clean, "\n", "\n\r\n  \n")},
		"quotes":           {data: "\"1\",\"Zoë\",\"2024-02-29 12:00:00\"\r\n\"2\",\"Al\",\"\""},
		"ISO time":         {data: "1,Zoë,2024-02-29T13:00:00+01:00\n2,Al,\n"},
		"header":           {data: byteOrderMark + "\r\n\"ID\",Full Name,seen\r\n" + clean},
		"declared header":  {Options{Header: new(true)}, "No.,Person,When\n" + clean},
		"semicolons":       {Options{Fields: ";"}, strings.ReplaceAll(clean, ",", ";")},
		"lone CR":          {Options{Lines: "\r"}, strings.ReplaceAll(clean, "\n", "\r")},
		"Windows-1252":     {Options{Encoding: "cp1252"}, strings.ReplaceAll(clean, "ë", "\xeb")},
		"UTF-16":           {Options{Encoding: "UTF-16"}, utf16.String()},
		"spaces":           {Options{SkipSpace: new(true)}, "id, full_name, seen\n1, \"Zoë\",  2024-02-29 12:00:00\n2, Al, null\n"},
		"final delimiters": {Options{FinalDelimiter: true}, "id,full_name,seen,\n1,\"Zoë\",2024-02-29 12:00:00,\r\n2,Al,,\n"},
		"short rows":       {Options{ShortRows: true}, strings.ReplaceAll(clean, ",null", "")},
		"MySQL's NULL":     {Options{Escape: `\`, NullNonString: new(`\N`)}, strings.ReplaceAll(clean, "null", `\N`)},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := formattest.Read(mustNew(t, c.options), people, []byte(c.data), nil)
			if err != nil {
				t.Fatal(err)
			}
			formattest.Equal(t, got, [][]string{{"1", "Zoë", "2024-02-29 12:00:00+00:00"}, {"2", "Al", null}})
		})
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	words := formattest.Table("name string", "city string")
	for name, c := range map[string]struct {
		options Options
		table   *schemas.Table
		data    string
		want    []string
	}{
		"bad value":             {data: "1,\"a\nb\nc\",\n\nabc,d,\n", want: []string{"data line 5", "column id", `"abc"`}},
		"short row":             {data: "1,a,\n2,b\n", want: []string{"line 2", "2 fields", "complete the row"}},
		"long row":              {data: "1,a,,x,y\n", want: []string{"line 1", "5 fields"}},
		"final delimiter":       {data: "1,a,null,\n", want: []string{"--input-final-delimiter"}},
		"semicolons":            {data: "1;a,b;\n", want: []string{"--input-fields-terminated-by ';'"}},
		"tabs and a header":     {data: "id\tfull_name\tseen\n", want: []string{`--input-fields-terminated-by '\t'`}},
		"Hive's delimiter":      {data: "1\x01a\x01\n", want: []string{`'\001'`}},
		"quotes, not declared":  {options: Options{Fields: ";"}, data: "1;\"a;b\";\n", want: []string{"--input-optionally-enclosed-by"}},
		"quotes in doubt":       {options: Options{Fields: "\t", Wary: true}, data: "1\t\"a,b\"\t\n", want: []string{"line 1", `"a,b"`, `'"'`, `'\0'`}},
		"spaces in doubt":       {options: Options{Wary: true}, data: "1,a,\n2, b, 2024-01-01\n", want: []string{"line 2", `" b"`, "--no-input-skip-space"}},
		"typed by hand":         {options: Options{Wary: true}, table: words, data: "Al, Rome\n", want: []string{"line 1", "--input-skip-space"}},
		"space before a quote":  {data: "1, \"a,b\", null\n", want: []string{"--input-skip-space"}},
		"line break in quotes":  {options: Options{Fields: ";"}, data: "1;\"a\nb\";\n", want: []string{"--input-optionally-enclosed-by"}},
		"delimiter after names": {data: "id,full_name,seen,\n", want: []string{"--input-final-delimiter"}},
		"lone CR":               {data: "1,a,\r2,b,\r", want: []string{"--input-lines-terminated-by"}},
		"another NULL":          {data: "1,a,\\N\n", want: []string{`--input-null-non-string '\\N'`}},
		"another encoding":      {data: "1,Zo\xeb,\n", want: []string{"column full_name", "--input-encoding"}},
		"UTF-16":                {data: "\xff\xfe1\x00,\x00a\x00,\x00\n\x00", want: []string{"--input-encoding"}},
		"open quote":            {data: "1,a,\n2,\"b,\n3,c,\n", want: []string{"line 2", "never closed"}},
		"text after a quote":    {data: "1,\"a\"b,\n", want: []string{"follows a closing quote"}},
		"header of text":        {table: words, data: "name,city\nAl,Rome\n", want: []string{"--input-header", "--no-input-header"}},
		"half a header":         {table: words, data: "Name,Town\nAl,Rome\n", want: []string{"--input-header"}},
		"unknown header":        {data: "No.,Person,When\n", want: []string{"--input-header"}},
		"header out of order":   {options: Options{Header: new(true)}, table: words, data: "city,name\n", want: []string{"--columns city,name"}},
		"narrower header":       {data: "seen,id\n", want: []string{"--columns seen,id"}},
		"only delimiters":       {data: "1,a,\n,,\n", want: []string{"line 2", "--input-null-non-string ''"}},
		"blank in one column":   {table: formattest.Table("s string"), data: "a\n\nb\n", want: []string{"line 2", "blank line"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := formattest.Read(mustNew(t, c.options), cmp.Or(c.table, people), []byte(c.data), nil)
			formattest.Mentions(t, err, c.want...)
		})
	}
}

func TestNullsAsSqoopReadsThem(t *testing.T) {
	table := formattest.Table("s string", "n int", "raw bytes")
	for _, c := range []struct {
		options Options
		line    string
		want    []string
	}{
		{line: "null,null,null", want: []string{null, null, null}},
		{line: `"null","null",""`, want: []string{"null", null, ""}},
		{Options{Enclose: None, Wary: true}, `"a",,`, []string{`"a"`, null, null}},
		{Options{Wary: true}, " a,1,", []string{" a", "1", ""}},
		{Options{Fields: ","}, `"a",,`, []string{`"a"`, null, null}},
		{line: "a,,", want: []string{"a", null, null}},
		{Options{NullNonString: new("")}, ",,", []string{"", null, null}},
		{line: ",1,", want: []string{"", "1", ""}},
		{Options{NullString: new(`\N`), NullNonString: new(`\N`)}, `null,\N,00 ff`, []string{"null", null, "00ff"}},
		{Options{Enclose: `"`, Escape: `\`}, `"null","null","null"`, []string{null, null, null}},
		{Options{Enclose: `"`, Escape: `\`}, `"not\newline","6","41"`, []string{"notnewline", "6", "41"}},
	} {
		got, err := formattest.Read(mustNew(t, c.options), table, []byte(c.line), nil)
		if err != nil {
			t.Fatal(err)
		}
		formattest.Equal(t, got, [][]string{c.want})
	}
}

func TestBadRowsAreSetAside(t *testing.T) {
	var bad [][]string
	reject := func(row *schemas.BadRow) error {
		bad = append(bad, []string{row.Where, row.Column, row.Text})
		return nil
	}
	f := mustNew(t, Options{})
	got, err := formattest.Read(f, people, []byte("1,a,\r\n2,\"b\nb\",soon\r\n3\r\n4,\"d\"d,\r\n5,e,\r\n"), reject)
	if err != nil {
		t.Fatal(err)
	}
	formattest.Equal(t, got, [][]string{{"1", "a", null}, {"5", "e", null}})
	formattest.Equal(t, bad, [][]string{{"data line 2", "seen", "2,\"b\nb\",soon"}, {"data line 4", "", "3"}, {"data line 5", "", `4,"d"d,`}})

	// A stray quote must not take the good rows after it along as one bad row.
	_, err = formattest.Read(f, people, []byte("1,\"a,\n2,b,\n3,\"c\",\n"), reject)
	formattest.Mentions(t, err, "line 1", "quote")
}

func TestAnOpenQuoteEndsAtTheRowLimit(t *testing.T) {
	data := append([]byte("1,a,\n2,\"b,\n"), bytes.Repeat([]byte("3,cdefghijklm,\n"), schemas.MaxRowBytes/14)...)
	f := mustNew(t, Options{})
	f.partBytes = 1 << 30
	_, err := formattest.Read(f, people, data, nil)
	formattest.Mentions(t, err, "line 2", "64 MiB", "never closed")
}

func TestCompressedFileCutShort(t *testing.T) {
	table, rows := formattest.Numbered(1000)
	for _, codec := range []compress.Codec{compress.Gzip, compress.Deflate, compress.Snappy, compress.Zstd} {
		f, err := New(Options{}, codec)
		if err != nil {
			t.Fatal(err)
		}
		data := formattest.Write(t, f, table, rows...)
		for _, size := range []int{2, 4, len(data) / 2, len(data) - 1} {
			_, err = formattest.Read(f, table, data[:size], nil)
			if formattest.Mentions(t, err, "data", "cut short"); fault.IsNetwork(err) {
				t.Errorf("%v passes for a lost connection", err)
			}
		}
	}
}

// What the start or the end of a file shows holds for all its parts.
func TestEveryPartKnowsTheIndexAndTheEmptyNull(t *testing.T) {
	table := formattest.Table("id string", "note string")
	table.Columns[0].SQLType = "uuid"
	f := mustNew(t, Options{Wary: true})
	f.partBytes = 10
	got, err := formattest.Read(f, table, []byte(",id,note\n0,aaaa,\n1,bbbb,\"\"\n2,cccc,null\n3,,x\n"), nil)
	if err != nil {
		t.Fatal(err)
	}
	formattest.Equal(t, got, [][]string{{"aaaa", null}, {"bbbb", ""}, {"cccc", "null"}, {null, "x"}})
}
