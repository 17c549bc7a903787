package avro

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/ladle-cdc/ladle/internal/fault"
	st "github.com/ladle-cdc/ladle/internal/format/stored/storedtest"
	"github.com/ladle-cdc/ladle/schemas"
)

var compressions = []string{"none", "gzip", "snappy", "zstd"}

func mustNew(t testing.TB, compression string) *Format {
	t.Helper()
	f, err := New(Options{Compression: compression})
	st.Must(t, err)
	return f
}

func TestRoundTrip(t *testing.T) {
	for _, rows := range []int{0, 1, 5000} {
		want := st.Edges(t, rows)
		for _, compression := range compressions {
			f := mustNew(t, compression)
			got, err := st.Read(f, st.Write(t, f, want))
			st.Must(t, err)
			if !got.Table.Equal(want.Table) || !bytes.Equal(got.Data, want.Data) {
				t.Errorf("%s: %d rows came back as %d of %v", compression, rows, got.Len(), got.Table)
			}
		}
	}
}

// goavroFile has a block for each value of the field "v".
func goavroFile(t *testing.T, fieldType string, values ...any) []byte {
	var file bytes.Buffer
	w, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, CompressionName: "snappy", Schema: schemaOf(fieldType)})
	st.Must(t, err)
	for _, v := range values {
		st.Must(t, w.Append([]any{map[string]any{"v": v}}))
	}
	return file.Bytes()
}

func schemaOf(fieldType string) string {
	return `{"type":"record","name":"r","fields":[{"name":"v","type":` + fieldType + `}]}`
}

// TestParts puts the ends of parts at every place in a block and its marker.
func TestParts(t *testing.T) {
	data := goavroFile(t, `"long"`, 1, 2000, 3, 4_000_000, 5)
	for size := int64(1); size < 140; size++ {
		r, err := mustNew(t, "").NewReader(st.File(data), nil)
		st.Must(t, err)
		r.(*reader).partBytes = size
		got, err := st.ReadParts(r, nil)
		st.Must(t, err)
		st.WantColumns(t, got, "v long: 1 | 2000 | 3 | 4000000 | 5")
	}
}

func TestBadRows(t *testing.T) {
	r, err := mustNew(t, "").NewReader(st.File(goavroFile(t, `"string"`, "a", "\xff", "c")), nil)
	st.Must(t, err)
	if _, err := st.ReadParts(r, nil); err == nil || !strings.HasPrefix(err.Error(), "a row 2, column v: ") {
		t.Errorf("got %v, want the row and column", err)
	}
	rejected := 0
	got, err := st.ReadParts(r, func(*schemas.BadRow) error { rejected++; return nil })
	st.Must(t, err)
	if st.WantColumns(t, got, "v string: a | c"); rejected != 1 {
		t.Errorf("%d rows were rejected", rejected)
	}
}

func TestTranscoder(t *testing.T) {
	transcoder, err := NewTranscoder(schemaOf(`["int","null"]`), nil)
	st.Must(t, err)
	for record, want := range map[string][]byte{"\x00\x0e": schemas.AppendLong(nil, 7), "\x02": schemas.AppendNull(nil)} {
		if got, err := transcoder.AppendRow(nil, []byte(record)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%q: got %q, %v", record, got, err)
		}
	}
	for _, record := range []string{"", "\x00", "\x04", "\x01", "\x02\x00", "\x00\x80\x80\x80\x80\x10"} {
		if got, err := transcoder.AppendRow(nil, []byte(record)); !errors.Is(err, schemas.ErrMalformedRow) || len(got) > 0 {
			t.Errorf("%q: got %q, %v", record, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for schema, want := range map[string]string{
		schemaOf(`{"type":"array","items":"int"}`):                    `column "v": it is an array`,
		schemaOf(`["null",{"type":"record","name":"a","fields":[]}]`): `column "v": it is an array, map, record`,
		schemaOf(`["int","string"]`):                                  `column "v": only a union of null`,
		schemaOf(`"null"`):                                            "holds no data",
		`"string"`:                                                    "not a record",
		`{"type":`:                                                    "not valid",
		strings.Replace(st.Edges(t, 0).Table.Avro(), `"version":1`, `"version":9`, 1): "upgrade",
	} {
		if _, err := NewTranscoder(schema, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", schema, err, want)
		}
	}
	if _, err := New(Options{Compression: "lzo"}); !fault.IsUsage(err) {
		t.Errorf("got %v, want a usage error", err)
	}
	for _, data := range []string{"", "id,name\n"} {
		if _, err := st.Read(mustNew(t, ""), []byte(data)); !strings.Contains(fmt.Sprint(err), "not an Avro container file") {
			t.Errorf("%q: got %v", data, err)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	for _, compression := range compressions {
		f := mustNew(t, compression)
		data := st.Write(t, f, st.Edges(t, 100))
		st.Damage(t, f, data, func([]byte) bool { return false })
	}
}

func TestFileCutBetweenBlocks(t *testing.T) {
	f, want := mustNew(t, ""), st.Edges(t, 10_000)
	data := st.Write(t, f, want)
	pieces := bytes.SplitAfter(data, data[len(data)-markerSize:]) // the header, the blocks, and nothing
	blocks := len(pieces) - 2
	if blocks < 3 {
		t.Fatalf("the file has %d blocks", blocks)
	}
	for kept := range blocks {
		if _, err := st.Read(f, bytes.Join(pieces[:1+kept], nil)); !strings.Contains(fmt.Sprint(err), "cut short") {
			t.Errorf("%d of %d blocks gave %v", kept, blocks, err)
		}
	}
	if got, err := st.Read(f, append(bytes.Clone(data), pieces[1]...)); err != nil || got.Len() <= want.Len() {
		t.Errorf("a file that was appended to gave %v", err)
	}
}

func TestSqoopFiles(t *testing.T) {
	for name, want := range map[string][]string{
		"postgres": {
			"id int: 1 | 2 | 3", "i2 int: -5 | 0 | <NULL>", "i8 long: 9223372036854775807 | -1 | 0", "d number: 12.50 | -0.05 | <NULL>",
			"f4 float: 1.5 | -2.25 | <NULL>", "f8 double: 0.1 | 1e+21 | <NULL>", "b boolean: true | false | <NULL>",
			"s string: 数据 😀 | a,b\nc | <NULL>", "c string: ab   |      | <NULL>", "bin bytes: 00ff |  | <NULL>",
			"dt date: 2024-02-29 | 1969-12-31 | <NULL>", "tm time(3): 12:34:56 | 00:00:00 | <NULL>",
			"ts timestamptz(3): 2024-02-29 12:34:56.789+00:00 | 1969-12-31 23:59:59.5+00:00 | <NULL>",
			"tz timestamptz(3): 2024-02-29 04:34:56+00:00 | 1970-01-01 00:00:00+00:00 | <NULL>",
			"Odd Name int: 1 | 4 | <NULL>", "2nd int: 2 | 5 | <NULL>", "class int: 3 | 6 | <NULL>",
		},
		"mysql": {
			"id int: 1 | 2 | 3", "i1 int: -5 | 0 | <NULL>", "u4 long: 4294967295 | 0 | <NULL>", "d decimal(10,2): 12.50 | -0.05 | <NULL>",
			"f4 float: 1.5 | -2.25 | <NULL>", "f8 double: 0.1 | 1e+21 | <NULL>", "b boolean: true | false | <NULL>",
			"s string: 数据 😀 |  | <NULL>", "bl bytes: 00ff |  | <NULL>", "dt date: 2024-02-29 | 1969-12-31 | <NULL>",
			"ts timestamptz(3): 2024-02-29 12:34:56+00:00 | 1969-12-31 23:59:59+00:00 | <NULL>", "y int: 2024 | 1999 | <NULL>",
		},
	} {
		got, err := st.Load(t, mustNew(t, ""), "testdata/sqoop-"+name+".avro")
		st.Must(t, err)
		st.WantColumns(t, got, want...)
	}
}
