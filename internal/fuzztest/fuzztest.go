// Package fuzztest has the checks that fuzz targets share: a parser stays within
// bounds of memory and time on any input, and gives only valid rows.
package fuzztest

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/ladle-cdc/ladle/schemas"
)

// hang is far longer than any input needs, also on a busy machine. While it
// searches, Go's fuzzer has its own limit of 10 seconds.
const hang = time.Minute

// Bounded fails the test if parse allocates more than that many bytes in all. It
// ends the process, with every goroutine's stack, if parse does not return.
func Bounded(t testing.TB, limit int, parse func()) {
	t.Helper()
	watchdog := time.AfterFunc(hang, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("%s did not finish in %s", t.Name(), hang))
	})
	defer watchdog.Stop()
	if detectsRaces() { // slices.Grow then allocates its room twice
		limit *= 2
	}
	before := allocated()
	parse()
	if used := allocated() - before; used > int64(limit) {
		t.Fatalf("parsing allocated %d bytes, and the limit is %d", used, limit)
	}
}

var detectsRaces = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
})

// allocated counts stacks too, which deep recursion makes large.
func allocated() int64 {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

// ValidRows fails the test unless each row is one of the batch's table, with
// values that their types can have.
func ValidRows(t testing.TB, b *schemas.Batch) {
	t.Helper()
	values := make([]schemas.Value, len(b.Table.Columns))
	for i := range b.Len() {
		if len(b.Row(i)) > schemas.MaxRowBytes {
			t.Fatalf("row %d has %d bytes", i, len(b.Row(i)))
		}
		if err := b.Table.Decode(b.Row(i), values); err != nil {
			t.Fatalf("row %d, %.200x, of %v: %v", i, b.Row(i), b.Table.Columns, err)
		}
		for n, v := range values {
			if c := b.Table.Columns[n]; !v.Null && !isValid(c.Type, v) {
				t.Fatalf("row %d: the column %v cannot hold %d, %.200q", i, c, v.Int, v.Bytes)
			}
		}
	}
}

func isValid(t schemas.Type, v schemas.Value) bool {
	switch t.Kind {
	case schemas.Int, schemas.Date:
		return v.Int == int64(int32(v.Int))
	case schemas.Time:
		return v.Int >= 0 && v.Int <= schemas.MicrosPerDay && fitsScale(t, v)
	case schemas.LocalTimestamp, schemas.Timestamp:
		return schemas.IsInfinite(t.Kind, v) || fitsScale(t, v)
	case schemas.String: // a declared length is checked by whoever stores the row
		return utf8.Valid(v.Bytes)
	case schemas.Decimal:
		digits := bytes.TrimPrefix(v.Unscaled().AppendText(nil, 0), []byte("-"))
		return len(digits) <= t.Precision
	case schemas.Number, schemas.FineLocalTimestamp, schemas.FineTimestamp:
		_, err := schemas.Parser(t)(nil, v.Bytes)
		return err == nil
	default:
		return true
	}
}

func fitsScale(t schemas.Type, v schemas.Value) bool {
	unit := int64(1)
	for range 6 - t.Scale {
		unit *= 10
	}
	return v.Int%unit == 0
}
