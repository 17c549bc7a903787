// Package status lets any machine see the jobs of all Ladle processes. Each
// process publishes its jobs' states and a heartbeat to one compacted topic.
//
// Invariant: nothing here can stop a job. See TestJobsGoOnWithoutTheStatusTopic
// in integration/monitor.
//
// Invariant: a job never looks better for having stopped reporting. Without a
// heartbeat it is not running, and a sink's lag is measured by the reader, up to
// the topic's real end. See TestKilledProcesses in integration/monitor.
package status

import (
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// LogName is the topic that holds the states.
const LogName = "_ladle_status"

// version numbers the stored form of a record and of a heartbeat.
const version = 1

const (
	publishInterval = 2 * time.Second
	beatInterval    = 5 * time.Second
	// silenceLimit is how long a process may go without a heartbeat, and still count as running.
	silenceLimit = 20 * time.Second
)

// NotRunning is the phase of a job whose process has gone without a word.
const NotRunning stream.Phase = "not running"

// Name tells a job from all others on a cluster.
type Name struct {
	Topic  string `json:"topic"`
	Table  string `json:"table,omitempty"`  // what a source reads
	Target string `json:"target,omitempty"` // what a sink writes; empty for a source
	// Group tells apart sinks whose targets read alike, such as one path on two machines.
	Group string `json:"group,omitempty"`
}

// IsSink reports whether the job reads its topic, and does not write it.
func (n Name) IsSink() bool { return n.Target != "" }

const (
	jobPrefix     = "job/"
	processPrefix = "process/"
)

// Key is the same for every run of the job.
func (n Name) Key() string { return jobPrefix + n.Topic + "/" + n.Group + "/" + n.Target }

func topicOfKey(key string) string {
	topic, _, _ := strings.Cut(strings.TrimPrefix(key, jobPrefix), "/")
	return topic
}

// State is a job as its process last described it. Counts are of that process's run.
type State struct {
	Name
	Process      string          `json:"process"`
	Phase        stream.Phase    `json:"phase"`
	Stream       string          `json:"stream,omitempty"`   // of a source that reads a log
	Rows         int64           `json:"rows"`               // committed
	Written      int64           `json:"written"`            // committed or not
	Expected     int64           `json:"expected,omitempty"` // an estimate of Written once the backlog is done
	Safe         string          `json:"safeValue,omitempty"`
	HeldBy       string          `json:"heldBy,omitempty"`
	HeldSince    time.Time       `json:"heldSince,omitzero"`
	Mended       int64           `json:"mended,omitempty"`
	Warning      string          `json:"warning,omitempty"`
	OwedRound    *stream.Round   `json:"owedRound,omitempty"`
	SettledRound *stream.Round   `json:"settledRound,omitempty"`
	LastError    *stream.Failure `json:"lastError,omitempty"`
	Ended        time.Time       `json:"ended,omitzero"`
}

// record is the stored form of a job. It holds nothing that changes while the job is idle.
type record struct {
	Version int `json:"version"`
	State
	BehindSince time.Time      `json:"behindSince,omitzero"` // of a source
	InLog       bool           `json:"inLog,omitempty"`      // so it is also as far behind as its stream
	Position    *offsets.Topic `json:"position,omitempty"`   // of a sink
}

type heartbeat struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	Logs    []Log     `json:"logs,omitempty"`
}

func newRecord(name Name, process string, s stream.Status, now time.Time) record {
	r := record{Version: version, State: State{
		Name: name, Process: process, Phase: s.Phase, Rows: s.Rows, Written: s.Written,
		Safe: s.Safe, HeldBy: clip(s.HeldBy), HeldSince: s.HeldSince.UTC(), Mended: s.Mended, Warning: clip(s.Warning),
		OwedRound: s.OwedRound, SettledRound: s.SettledRound,
	}, InLog: s.Log != nil}
	if s.Phase == stream.Snapshot || s.Phase == stream.CatchingUp {
		r.Expected = s.Expected
	}
	if s.LastError != nil {
		r.LastError = &stream.Failure{Message: clip(s.LastError.Message), At: s.LastError.At.UTC()}
	}
	if !s.Phase.Active() && !s.Began.IsZero() {
		r.Ended = s.Began.Add(s.Elapsed).UTC()
	}
	if name.IsSink() {
		r.Position = s.Position
	} else {
		r.BehindSince = behindSince(s, now).UTC()
	}
	return r
}

// behindSince is when a source last had all of its table, or zero while it keeps up.
func behindSince(s stream.Status, now time.Time) time.Time {
	const slowPoll = 5 * time.Second
	if s.Log != nil {
		return ownBehindSince(s, now)
	}
	polls := s.Phase == stream.Polling || s.Phase == stream.Reconciling
	if polls && !s.Due.IsZero() { // the wait for a round is what was asked for
		s.Current = s.Due
	}
	switch {
	case s.Current.IsZero() && s.Phase == stream.Finished: // a snapshot was all that it was asked for
		return time.Time{}
	case s.Current.IsZero():
		return s.Began
	case polls && now.Sub(s.Current) < s.Rest+slowPoll:
		return time.Time{}
	}
	return s.Current
}

// clip bounds a text, which may quote a whole row.
func clip(text string) string {
	const most = 2000
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}
