package status

import (
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

func TestStreamsLagIsKeptOutOfItsTablesRecords(t *testing.T) {
	now := time.Now()
	ago := func(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }
	for name, c := range map[string]struct {
		log         stream.LogState
		current     time.Time
		round       *stream.Round
		own, shared time.Time
	}{
		"keeping up":    {log: stream.LogState{Current: ago(1), Lag: 12 * time.Millisecond}, current: ago(1)},
		"a backlog":     {log: stream.LogState{Current: ago(3), Lag: 2 * time.Second}, current: ago(3), shared: ago(3)},
		"stuck":         {log: stream.LogState{Current: ago(60)}, current: ago(60), shared: ago(60)},
		"an owed round": {log: stream.LogState{Current: ago(1)}, current: ago(2), round: &stream.Round{At: ago(2)}, own: ago(2)},
		"owed keys":     {log: stream.LogState{Current: ago(1)}, current: ago(9), own: ago(9)},
		"a snapshot":    {log: stream.LogState{Current: ago(1)}, own: ago(100)},
	} {
		s := stream.Status{Began: ago(100), State: stream.State{Phase: stream.Streaming, Current: c.current, Log: &c.log, OwedRound: c.round}}
		if own, shared := behindSince(s, now), newLog(&c.log, now).BehindSince; !own.Equal(c.own) || !shared.Equal(c.shared) {
			t.Errorf("%s: the table is behind since %v, and the stream since %v", name, own, shared)
		}
		if lag := SourceLag(s); (lag.Seconds == 0) != (c.own.IsZero() && c.shared.IsZero()) {
			t.Errorf("%s: the lag is %v s", name, lag.Seconds)
		}
	}
}

func TestBacklogShortensTheTimeThatLadleCanBeDown(t *testing.T) {
	now := time.Now()
	log := newLog(&stream.LogState{Current: now.Add(-time.Hour), Lag: time.Hour, Retention: 3 * time.Hour}, now)
	if log.HeldBytes != nil || log.RoomSeconds == nil || *log.RoomSeconds != 7200 {
		t.Errorf("got %s", logInWords(log))
	}
}
