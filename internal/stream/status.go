package stream

import (
	"time"

	"github.com/ladle-cdc/ladle/offsets"
)

// Status is a job's progress at one moment.
type Status struct {
	State                   // its Phase is empty before the job first runs
	Name      string        // the job, as logs name it
	Rest      time.Duration // how long its source may rightly pause between polls
	Rows      int64         // committed
	Bytes     int64         // of those rows as Avro
	Lossy     int64         // values changed at the user's request
	Written   int64         // rows, committed or not
	Expected  int64         // an estimate of Written at the end; 0 without one
	CaughtUp  bool          // the backlog is done, and only new rows follow
	Began     time.Time
	Elapsed   time.Duration
	Retries   int64
	LastError *Failure // stays after the job has recovered
	// Position is what the target holds of a topic, or nil until it is open. The lag
	// is measured from it to the topic's end, so it also grows while the job stands still.
	Position *offsets.Topic
}

// Failure is an error, and when it came.
type Failure struct {
	Message string    `json:"message"`
	At      time.Time `json:"at"`
}
