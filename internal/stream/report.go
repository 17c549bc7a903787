package stream

import (
	"context"
	"sync"
	"time"
)

// Phase is what a job is doing. The words are stored, and shown to users.
type Phase string

// The phases that sources report.
const (
	Starting    Phase = "starting"
	Waiting     Phase = "waiting for transactions"
	Queued      Phase = "queued" // for its snapshot, behind other tables
	Snapshot    Phase = "snapshot"
	Polling     Phase = "polling"
	Streaming   Phase = "streaming" // from the database's log
	Reconciling Phase = "reconciling"
	CatchingUp  Phase = "catching up"
	Following   Phase = "following"
)

// The phases that the pipeline adds.
const (
	Retrying  Phase = "retrying"
	Failed    Phase = "failed"
	Stopped   Phase = "stopped"
	Finished  Phase = "finished"
	Elsewhere Phase = "run elsewhere"
)

// Active reports whether a job in this phase is being worked on by its process.
func (p Phase) Active() bool { return p != Failed && p != Stopped && p != Finished && p != Elsewhere }

// Follows reports whether a source in this phase has taken its snapshot, and publishes changes.
func (p Phase) Follows() bool { return p == Polling || p == Streaming || p == Reconciling }

// State is what only a source knows of a job.
type State struct {
	Phase Phase
	Safe  string // the safe value, as users write it
	// HeldBy is the transaction that holds back the safe value or the first read.
	HeldBy    string
	HeldSince time.Time
	// Current is a time such that all rows visible then have been sent. A snapshot does not set it.
	Current time.Time
	// Due is when a source that only reconciles should begin its next round.
	Due     time.Time
	Mended  int64     // rows that reconciling has published
	Warning string    // stands until the source clears it
	Log     *LogState // nil unless the source reads a log
	// OwedRound is set while a table of a log stream must be compared with its topic. SettledRound is the last that was.
	OwedRound, SettledRound *Round
}

// Round is why a table of a log stream is compared with its topic, and when that became owed or was done.
type Round struct {
	Cause string    `json:"cause"`
	At    time.Time `json:"at"`
}

// LogState is what the tables of one log stream have in common. It is replaced, and never changed.
type LogState struct {
	Stream string `json:"stream"`
	// Current is a time such that all changes visible then are committed in Kafka, or zero. Lag is how long that took.
	Current time.Time     `json:"current"`
	Lag     time.Duration `json:"lag"`
	// HeldBytes is how much log the database keeps for the stream, and RoomBytes how much
	// more it will keep before the stream loses its place, or -1 without a limit.
	HeldBytes int64 `json:"heldBytes"`
	RoomBytes int64 `json:"roomBytes"`
	// Retention is as db.LogStatus.Retention. Where it is not zero, the bytes mean nothing.
	Retention time.Duration `json:"retention,omitempty"`
}

// Report holds a job's State, through all of its attempts.
type Report struct {
	mu    sync.Mutex
	state State
}

// Update changes the state. Any goroutine may call it.
func (r *Report) Update(change func(*State)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.state)
}

// State reads the state.
func (r *Report) State() State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

type reportKey struct{}

// WithReport makes Tell and Enter reach r.
func WithReport(ctx context.Context, r *Report) context.Context {
	return context.WithValue(ctx, reportKey{}, r)
}

// Tell changes the state of the job that ctx belongs to, if there is one.
func Tell(ctx context.Context, change func(*State)) {
	if r, ok := ctx.Value(reportKey{}).(*Report); ok {
		r.Update(change)
	}
}

// Enter is Tell for the phase alone.
func Enter(ctx context.Context, phase Phase) { Tell(ctx, func(s *State) { s.Phase = phase }) }
