package status

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

const (
	// liveLag is the most by which a log stream may be behind, and count as keeping up.
	liveLag = time.Second
	// staleAfter is when a stream's last measure of its lag no longer holds. It takes one each second.
	staleAfter = 5 * time.Second
)

// Log is what the tables of one log stream have in common. A process publishes it with its
// heartbeat, so that the records of idle tables stay as they are.
type Log struct {
	Stream string `json:"stream"`
	// LagSeconds is the time from a commit in the database to its commit in Kafka.
	LagSeconds  float64   `json:"lagSeconds"`
	BehindSince time.Time `json:"behindSince,omitzero"` // zero while it keeps up
	// HeldBytes is the log that the server keeps for the stream, and RoomBytes how much more it will keep, if it has a limit.
	HeldBytes *int64 `json:"heldBytes,omitempty"`
	RoomBytes *int64 `json:"roomBytes,omitempty"`
	// RoomSeconds is how long Ladle can be down, where the server purges its log by age.
	RoomSeconds *float64 `json:"roomSeconds,omitempty"`
}

func newLog(state *stream.LogState, now time.Time) Log {
	log, lag := Log{Stream: state.Stream}, state.Lag
	if !state.Current.IsZero() && (lag > liveLag || now.Sub(state.Current) > staleAfter) {
		log.BehindSince, lag = state.Current.UTC(), now.Sub(state.Current)
	}
	log.LagSeconds = lag.Round(time.Millisecond).Seconds()
	switch {
	case state.Retention > 0:
		log.RoomSeconds = new(max(state.Retention-lag, 0).Round(time.Second).Seconds())
	case state.Retention < 0:
	case state.RoomBytes >= 0:
		log.HeldBytes, log.RoomBytes = &state.HeldBytes, &state.RoomBytes
	case state.HeldBytes > 0:
		log.HeldBytes = &state.HeldBytes
	}
	return log
}

// Logs describes the streams that this process is reading.
func (p *Publisher) Logs() (logs []Log) {
	states := map[string]*stream.LogState{}
	for _, local := range p.Jobs() {
		state := local.Job.Status().Log
		if state != nil && (states[state.Stream] == nil || state.Current.After(states[state.Stream].Current)) {
			states[state.Stream] = state
		}
	}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		logs = append(logs, newLog(states[name], time.Now()))
	}
	return logs
}

func findLog(logs []Log, name string) *Log {
	if i := slices.IndexFunc(logs, func(log Log) bool { return log.Stream == name }); i >= 0 {
		return &logs[i]
	}
	return nil
}

// logsOf gives each stream of the tables once.
func logsOf(tables []Table) (logs []Log) {
	for _, table := range tables {
		if source := table.Source; source != nil && source.Log != nil && findLog(logs, source.Log.Stream) == nil {
			logs = append(logs, *source.Log)
		}
	}
	slices.SortFunc(logs, func(a, b Log) int { return strings.Compare(a.Stream, b.Stream) })
	return logs
}

// ownBehindSince is behindSince for a table of a log stream, apart from the stream's own lag.
func ownBehindSince(s stream.Status, now time.Time) time.Time {
	switch {
	case s.Current.IsZero():
		return s.Began
	case s.OwedRound != nil:
		return s.OwedRound.At
	case s.Current.Before(s.Log.Current) && now.Sub(s.Current) > staleAfter: // rows wait to be read by key
		return s.Current
	}
	return time.Time{}
}

// earliest takes the zero time for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
