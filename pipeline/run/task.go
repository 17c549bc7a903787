// Package run supervises the jobs of a process. It starts them side by side,
// shares them with other processes through consumer groups, and restarts those
// whose topics are reset.
//
// Invariant: a task that fails stops no other. See TestFailedTaskStopsAlone.
package run

import (
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline"
)

// Task is a job, with what the supervisor must know about it.
type Task struct {
	*pipeline.Job
	// Shown has the topic that the job writes or reads, if any. A reset of it restarts the job.
	Shown   status.Name
	Cluster kafka.Config
	// Group is zero if the task is in none.
	Group kafka.Group
	// Stream names the log stream that the job is part of, if any. The group assigns all its jobs to one member.
	Stream string
	// Complete, if set, is called once the job has succeeded, and may add to its summary.
	Complete func(*Summary) error
}

// groupKey is the name by which the group's members know the task. No topic's name has a colon.
func (t Task) groupKey() string {
	if t.Stream != "" {
		return "stream:" + t.Stream
	}
	return t.Shown.Topic
}

// Work is the tasks of a process.
type Work struct {
	Tasks []Task
	// Discover, if set, is called at intervals, and gives the tasks of the tables and topics that are new.
	Discover func() []Task
}

// Executor runs work and reports its results, or in a dry run prints its plans.
type Executor func(Work) error

// Result is how one task ended. Summary is nil if it failed, or never ran in this process.
type Result struct {
	Job     string
	Summary *Summary
	Err     error
}

// Summary is what a job did.
type Summary struct {
	Job           string  `json:"job"`
	Rows          int64   `json:"rows"`
	Bytes         int64   `json:"bytes"`
	Seconds       float64 `json:"seconds"`
	RowsPerSecond int64   `json:"rowsPerSecond"`
	ChangedValues int64   `json:"changedValues"`
	BadRows       int64   `json:"badRows,omitempty"`
	LastValue     string  `json:"lastValue,omitempty"`
	*target.RowCounts
}

// AddTotals takes in what a job's sinks have counted.
func (s *Summary) AddTotals(writer target.Writer) {
	if writer.Totals == nil {
		return
	}
	totals := writer.Totals()
	s.RowCounts = totals.Rows
	if totals.FileBytes != nil {
		s.Bytes = *totals.FileBytes
	}
}

// result follows the end of the job, with its error.
func (t Task) result(err error) Result {
	status := t.Status()
	if err != nil || status.Began.IsZero() {
		return Result{Job: t.Name, Err: err}
	}
	summary := &Summary{
		Job: t.Name, Rows: status.Rows, Bytes: status.Bytes, ChangedValues: status.Lossy,
		Seconds: status.Elapsed.Round(time.Millisecond).Seconds(), RowsPerSecond: int64(float64(status.Rows) / status.Elapsed.Seconds()),
	}
	if t.Complete != nil {
		if err := t.Complete(summary); err != nil {
			return Result{Job: t.Name, Err: err}
		}
	}
	return Result{Job: t.Name, Summary: summary}
}
