package topic

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/schemas"
)

var changeTime = time.Date(2026, 3, 1, 1, 2, 3, 400_000_999, time.FixedZone("", 2*60*60))

func TestChangeHeaders(t *testing.T) {
	k := kafkatest.New(t)
	k.Create(1, kafka.Settings{"cleanup.policy": "compact", "max.message.bytes": "20000"})
	x := openStream(t, k)
	s := x.open(k)
	write := func(fresh bool, rows []string, changes ...schemas.Change) error {
		b := kafkatest.Batch(t, s.plan.Table, rows...)
		b.Fresh, b.Changes = fresh, changes
		return s.Write(t.Context(), 0, b)
	}
	read := schemas.Change{Operation: schemas.Read, Time: changeTime, Position: "0/1"}
	must(t, write(true, []string{"1|a", "2|b"}, read, read))
	must(t, write(false, []string{"1|c", "2|NULL deleted"},
		schemas.Change{Operation: schemas.Update, Time: changeTime.Truncate(time.Second), Position: "0/2"},
		schemas.Change{Operation: schemas.Delete, Time: changeTime, Position: "0/3"}))
	must(t, write(false, []string{"3|" + strings.Repeat("x", 19_840)}))
	must(t, x.commitAt(1, s))
	must(t, s.Finish(t.Context()))

	var got []string
	for _, record := range consume(t, k, k.Name, 1) {
		line := fmt.Sprint(record.Value != nil)
		for _, header := range record.Headers {
			line += fmt.Sprintf(" %s=%s", header.Key, header.Value)
		}
		got = append(got, line)
	}
	want := []string{
		"true ladle.fresh= ladle.op=read ladle.time=2026-02-28T23:02:03.400000Z ladle.position=0/1",
		"true ladle.op=read ladle.time=2026-02-28T23:02:03.400000Z ladle.position=0/1",
		"true ladle.op=update ladle.time=2026-02-28T23:02:03.000000Z ladle.position=0/2",
		"false ladle.op=delete ladle.time=2026-02-28T23:02:03.400000Z ladle.position=0/3",
		"true",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	var fresh []bool
	must(t, s.Recall(t.Context(), nil, func(b *schemas.Batch) error {
		fresh = append(fresh, slices.Repeat([]bool{b.Fresh}, b.Len())...)
		return nil
	}))
	if !slices.Equal(fresh, []bool{true, true, false, false, false}) {
		t.Fatalf("the marks are %v", fresh)
	}
	// The row that fitted without headers no longer does.
	mentions(t, write(false, []string{"3|" + strings.Repeat("x", 19_840)}, read), "id=3", "max.message.bytes=20000")
}

func TestChangeHeadersAllocateNothing(t *testing.T) {
	var headers changeHeaders
	change := schemas.Change{Operation: schemas.Insert, Time: changeTime, Position: "16/B374D848"}
	allocations := testing.AllocsPerRun(100, func() {
		change.Time = change.Time.Add(time.Microsecond)
		headers.of(change)
	})
	if allocations > 0 {
		t.Fatalf("%v allocations for a row", allocations)
	}
}
