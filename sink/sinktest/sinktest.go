// Package sinktest is the conformance suite of stream.Sink. It plays the source
// and the pipeline, and judges a sink by its positions and by what an
// independent reader finds in the target.
package sinktest

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// Null is how Target.Read spells NULL.
const Null = "NULL"

// Target is one table, topic or directory, which does not exist yet.
type Target struct {
	// NewSink makes a sink for the target, as a new process would.
	NewSink func() stream.Sink
	// Read gives those columns of each row that a reader sees now, in any order,
	// without using the sink's code. A row that is older than a column has Null in it.
	Read func(columns []string) [][]string
	// Flush, if set, returns when a sink's uncommitted rows have reached the server.
	Flush func(stream.Sink) error
	// FromTable means that the sink is fed by a table source. The others follow a topic.
	FromTable bool
	// SingleWriter means that no sink can open the target while another has flushed rows, as in SQLite.
	SingleWriter bool
}

var cases = []struct {
	name string
	run  func(*source)
}{
	{"ResumesWithKey", func(s *source) { testResume(s, keyed) }},
	{"ResumesWithoutKey", func(s *source) { testResume(s, keyless) }},
	{"StoresAPositionWithoutRows", testPositionWithoutRows},
	{"HidesUncommittedRows", testUncommittedRows},
	{"FencesAnOldOwnersRows", testFencedRows},
	{"FencesAnOldOwnersPosition", testFencedPosition},
	{"FencesNobodyInCheck", testCheckFencesNobody},
	{"IgnoresARepeatedCommit", testRepeatedCommit},
	{"AppliesTombstones", testTombstones},
	{"FollowsSchemaChanges", testSchemaChanges},
	{"SurvivesCancellation", testCancellation},
	{"ClosesAtAnyStage", testClose},
}

// Run runs each case on a new target, and fails a case that leaves a goroutine
// behind. So the calling test must not be parallel.
func Run(t *testing.T, newTarget func(*testing.T) Target) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			earlier := goleak.IgnoreCurrent()
			t.Cleanup(func() { goleak.VerifyNone(t, earlier) })
			c.run(&source{T: t, Target: newTarget(t)})
		})
	}
}
