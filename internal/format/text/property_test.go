package text

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/schemas"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomFormat(r *rand.Rand) *Format {
	for {
		var o Options
		if r.IntN(4) > 0 {
			o = Options{
				Fields: oneOf(r, "", "", ",", "\t", " ", "-", "þ", None), Lines: oneOf(r, "", "", "", "\r", ";"),
				Enclose: oneOf(r, "", "", `"`, "'", None), Escape: oneOf(r, "", "", `\`, `"`, "/"),
				EncloseAll: r.IntN(3) == 0, MySQL: r.IntN(10) == 0, Hive: r.IntN(3) == 0,
			}
		}
		o.NullString = oneOf(r, nil, nil, new(`\N`), new(""), new("null"))
		o.NullNonString = oneOf(r, nil, nil, new(`\N`), new(""), new("0"))
		if f, err := New(o, compress.None); err == nil {
			f.partBytes = oneOf[int64](r, 1, 7, 30, 1<<20)
			return f
		}
	}
}

func randomText(r *rand.Rand, most int) string {
	var s strings.Builder
	for range r.IntN(most + 1) {
		s.WriteString(oneOf(r, "c0", "c1", "null", `\N`, `\`, "n", ",", `"`, "'", "\n", "\r", "\t", " ", ";", "/", "\x01", "\x02", "\x00", "þ", "é", byteOrderMark))
	}
	return s.String()
}

func randomRows(r *rand.Rand) (*schemas.Table, [][]string) {
	edgeTable, edges := formattest.Edges()
	table, rows := &schemas.Table{Name: "t"}, make([][]string, 1+r.IntN(4))
	for n := range 1 + r.IntN(3) {
		column, edge := schemas.Column{Name: fmt.Sprint("c", n), Type: schemas.Type{Kind: schemas.String}}, -1
		if r.IntN(3) == 0 {
			edge = r.IntN(len(edgeTable.Columns))
			column.Type = edgeTable.Columns[edge].Type
		}
		table.Columns = append(table.Columns, column)
		for i := range rows {
			value := oneOf(r, null, column.Name, randomText(r, 1), randomText(r, 2), randomText(r, 4))
			if edge >= 0 {
				value = oneOf(r, edges...)[edge]
			}
			rows[i] = append(rows[i], value)
		}
	}
	return table, rows
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	const cases = 12_000
	checked := 0
	for seed := range uint64(cases) {
		r := rand.New(rand.NewPCG(seed, 1))
		f := randomFormat(r)
		table, rows := randomRows(r)
		data, lossy, err := formattest.Encode(f, table, formattest.Batch(table, rows...))
		if _, refused := errors.AsType[*schemas.ValueError](err); refused && !f.dialect.implied {
			continue
		}
		var got [][]string
		if err == nil {
			if got, err = formattest.Read(f, table, data, nil); err != nil && strings.Contains(err.Error(), "header") {
				f.options.Header = new(false) // as the message says
				got, err = formattest.Read(f, table, data, nil)
			}
		}
		changed := int64(0)
		for i := range min(len(got), len(rows)) {
			for n, value := range got[i] {
				if value != rows[i][n] {
					if changed++; value != null {
						changed = -1 << 20
					}
				}
			}
		}
		if err != nil || len(got) != len(rows) || changed != lossy {
			t.Fatalf("seed %d, %+v, %v:\n%q became\n%q and then\n%q, with %d changes and the error %v",
				seed, *f.dialect, table.Columns, rows, data, got, lossy, err)
		}
		checked++
	}
	if checked < cases*2/3 {
		t.Fatalf("only %d of %d cases could be written", checked, cases)
	}
}

// Any bytes at all give the same rows and the same lines for bad rows, however they are cut.
func TestPartsAgree(t *testing.T) {
	table := formattest.Table("a string", "b string")
	for seed := range uint64(4_000) {
		r := rand.New(rand.NewPCG(seed, 2))
		f := randomFormat(r)
		f.options.Header = new(false)
		var data string
		for range 6 {
			data += randomText(r, 3) + f.dialect.field + randomText(r, 3) + string(f.dialect.line)
		}
		read := func() (string, bool) {
			var bad []string
			rows, err := formattest.Read(f, table, []byte(data), func(row *schemas.BadRow) error {
				bad = append(bad, row.Error())
				return nil
			})
			slices.Sort(bad)
			return fmt.Sprintf("%q %q", rows, bad), err != nil
		}
		cut, cutFailed := read()
		f.partBytes = 1 << 20
		if whole, failed := read(); failed != cutFailed || !failed && whole != cut {
			t.Fatalf("seed %d, %+v: %q is\n%s whole, and in parts\n%s", seed, *f.dialect, data, whole, cut)
		}
	}
}
