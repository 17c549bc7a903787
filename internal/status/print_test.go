package status

import (
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/stream"
)

func TestPrintGivesALineForEachJobAndThenItsNotes(t *testing.T) {
	source := Job{State: State{Name: Name{Topic: "t", Table: "a\nb"}, Phase: stream.Snapshot, Written: 1500, Expected: 6000}}
	sink := Job{State: State{Name: Name{Topic: "t", Target: "/d"}, Phase: stream.Following, Rows: 9, Warning: "late"}}
	sink.Lag = &Lag{Seconds: 2.54, Records: new(int64(1200)), Estimated: true}
	var got strings.Builder
	must(t, Print(&got, []Table{{Topic: "t", Source: &source, Sinks: []Job{sink}}}))
	want := `TOPIC  JOB        PHASE      ROWS         LAG                        SAFE VALUE
t      from a\nb  snapshot   1,500 (25%)  unknown                    -
t      to /d      following  9            2.5s, about 1,200 records  -

t, to /d:
  warning: late
`
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}
