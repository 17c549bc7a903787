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
	// Cluster holds the task's topics and its group, if it has any.
	Cluster kafka.Config
	// Topics has an entry for each topic that the job writes or reads. Each is shown
	// by ladle status, and a reset of any restarts the job.
	Topics []status.Local
	// Group is zero if the task is in none.
	Group kafka.Group
	// GroupKey is the name by which the group's members know the task. In a group
	// that consumes, it is the topic whose offsets are committed.
	GroupKey string
	// Complete, if set, is called once the job has succeeded, and may add to its summary.
	Complete func(*Summary) error
}

// Work is the tasks of a process.
type Work struct {
	Tasks []Task
	// Discover, if set, is called at intervals, and gives the tasks of the tables and
	// topics that are new. A task whose Job was given before only adds its Topics to that job.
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
