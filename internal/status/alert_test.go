package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

func TestWhichJobsRaiseTheAlert(t *testing.T) {
	for _, c := range []struct {
		phase stream.Phase
		lag   *Lag
		want  string
	}{
		{stream.Polling, &Lag{Seconds: 60}, ""},
		{stream.Starting, nil, ""},
		{stream.Polling, &Lag{Seconds: 61}, "the source of t is 1m1s behind"},
		{stream.Failed, new(Lag), "the source of t has failed"},
		{NotRunning, nil, "the source of t is not running, and its lag is not known"},
	} {
		source := &Job{State: State{Name: Name{Topic: "t"}, Phase: c.phase}, Lag: c.lag}
		err := Alert([]Table{{Topic: "t", Source: source}}, time.Minute)
		if c.want == "" && err != nil || c.want != "" && (!errors.Is(err, ErrAlert) || !strings.HasSuffix(err.Error(), c.want)) {
			t.Errorf("%s with the lag %v: got %v, want %q", c.phase, c.lag, err, c.want)
		}
	}
}
