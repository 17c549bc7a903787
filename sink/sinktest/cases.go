package sinktest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/fault"
)

var (
	keyed = []string{"id long", "v string"}
	// Without a key, a record that is stored twice shows twice.
	keyless = []string{"n long", "v string"}
)

func numbered(from, to int) (records []string) {
	for n := from; n < to; n++ {
		records = append(records, fmt.Sprintf("%d|v%[1]d", n))
	}
	return records
}

func testResume(s *source, columns []string) {
	s.add(numbered(0, 1000)...)
	a := s.open(columns, progress{})
	a.writeUncommitted()
	a.close()

	a = s.open(columns, progress{})
	s.must(a.commit())
	s.add(numbered(1000, 1500)...)
	s.must(a.commit())
	committed := s.end()
	s.add(numbered(1500, 2000)...)
	a.writeUncommitted()
	a.close()

	s.open(columns, committed).finish()
	s.wantRows(a.plan.Table.Columns[0].Name+"|v", s.log...)
}

// A source's position also moves over what it leaves out, such as a transaction's marker.
func testPositionWithoutRows(s *source) {
	a := s.open(keyed, progress{})
	s.add("1|a")
	s.must(a.commit())
	s.add("2|left out")
	a.next = s.end()
	a.finish()
	s.load(keyed)
	s.wantRows("id|v", "1|a")

	want := topicID
	if s.FromTable {
		want = ""
	}
	a = s.newAttempt(keyed)
	if got, err := a.sink.StoredTopicID(a.ctx, a.plan); got != want || err != nil {
		s.Fatalf("StoredTopicID gave %q and %v, want %q", got, err, want)
	}
}

func testUncommittedRows(s *source) {
	s.load(keyed, "1|a", "2|b")
	a := s.open(keyed, s.end())
	s.add("1|changed", "-2")
	s.add(numbered(3, 1000)...)
	a.writeUncommitted()
	s.wantRows("id|v", "1|a", "2|b")
	a.close()
	s.wantRows("id|v", "1|a", "2|b")
}

func (s *source) wantFenced(call string, err error) {
	s.Helper()
	if !errors.Is(err, fault.ErrFenced) || fault.IsTransient(err) {
		s.Fatalf("the old owner's %s gave %v, want fault.ErrFenced", call, err)
	}
}

// The old owner is paused with rows on their way, and wakes while its successor has some too.
func testFencedRows(s *source) {
	old := s.open(keyless, progress{})
	s.add(numbered(0, 6)...)
	s.must(old.commit())
	s.must(old.sink.CheckOwner(old.ctx))
	committed := s.end()
	s.add(numbered(6, 12)...)
	if s.SingleWriter {
		s.must(old.write())
	} else {
		old.writeUncommitted()
	}

	successor := s.open(keyless, committed)
	s.add(numbered(12, 18)...)
	s.must(successor.write())
	s.wantFenced("Commit", old.commit())
	s.wantFenced("CheckOwner", old.sink.CheckOwner(old.ctx))
	old.close()
	s.must(successor.sink.CheckOwner(successor.ctx))
	successor.finish()
	s.wantRows("n|v", s.log...)
}

// If the old owner could store a position, the next attempt would skip rows.
func testFencedPosition(s *source) {
	old := s.open(keyless, progress{})
	s.add("1|a")
	s.must(old.commit())
	committed := s.end()
	s.open(keyless, committed).close()

	s.add("2|b")
	old.next = s.end()
	s.wantFenced("Commit", old.commit())
	old.close()
	s.open(keyless, committed).finish()
	s.wantRows("n|v", "1|a", "2|b")
}

// A dry run may go beside the running job.
func testCheckFencesNobody(s *source) {
	owner := s.open(keyed, progress{})
	s.add("1|a")
	s.must(owner.commit())

	dryRun := s.newAttempt(keyed)
	_, err := dryRun.sink.StoredTopicID(dryRun.ctx, dryRun.plan)
	s.must(errors.Join(err, dryRun.check(), dryRun.sink.Audit(dryRun.ctx, dryRun.plan)))
	dryRun.close()

	s.must(owner.sink.CheckOwner(owner.ctx))
	s.add("2|b")
	owner.finish()
	s.wantRows("id|v", "1|a", "2|b")
}

func testRepeatedCommit(s *source) {
	a := s.open(keyless, progress{})
	for round := range 2 {
		s.add(numbered(10*round, 10*round+10)...)
		s.must(a.commit())
		s.must(a.commit())
	}
	a.close()
	s.load(keyless) // it commits the position that it was given
	s.load(keyless, "20|v20")
	s.wantRows("n|v", numbered(0, 21)...)
}

func testTombstones(s *source) {
	a := s.open(keyed, progress{})
	s.add("1|a", "2|b", "3|c", "4|d", "5|brief", "-5")
	s.must(a.commit())
	s.add("-1", "-2", "2|back", "3|changed", "-3", "-99")
	a.finish()
	s.wantRows("id|v", "2|back", "4|d")

	s.load(keyed, "1|back", "-4", "-4", "2")
	s.wantRows("id|v", "1|back", "2|"+Null)

	s.load(keyed, "-1", "-2")
	s.wantRows("id|v")
}

func testSchemaChanges(s *source) {
	s.load([]string{"id long", "v string", "qty int"}, "1|a|1", "2|b|2", "3|c|3")

	// A column is added before another, which is widened.
	s.load([]string{"id long", "v string", "note string", "qty long"}, "2|b|new|5000000000", "4|d|new|4")
	s.wantRows("id|v|note|qty", "1|a|NULL|1", "2|b|new|5000000000", "3|c|NULL|3", "4|d|new|4")

	// A dropped column stays for the rows that have it.
	s.load([]string{"id long", "note string", "qty long"}, "3|newer|30", "5|newer|5")
	s.wantRows("id|v|note|qty", "1|a|NULL|1", "2|b|new|5000000000", "3|NULL|newer|30", "4|d|new|4", "5|NULL|newer|5")
}

// The context ends before each call in turn. A call may still do its work, and
// whatever it does, the next attempt must find rows and a position that agree.
func testCancellation(s *source) {
	s.load(keyless, "0|v0")
	for cancelAt := range 5 {
		a := s.newAttempt(keyless)
		ctx, cancel := context.WithCancel(a.ctx)
		a.ctx = ctx
		s.add(numbered(len(s.log), len(s.log)+400)...)
		calls := []func() error{a.check, a.open, a.write, a.commit, func() error { return a.sink.Finish(ctx) }}
		err := untilError(slices.Insert(calls, cancelAt, func() error { cancel(); return nil }))
		cancel()
		// The pipeline takes any other error for a failure of the job, and not for the signal's doing.
		if err != nil && !errors.Is(err, context.Canceled) && !fault.IsTransient(err) {
			s.Fatalf("cancelled before call %d, the sink gave: %v", cancelAt, err)
		}
		a.close()

		next := s.newAttempt(keyless)
		s.must(untilError([]func() error{next.check, next.open}))
		next.finish()
		s.wantRows("n|v", s.log...)
	}
}

func untilError(calls []func() error) error {
	for _, call := range calls {
		if err := call(); err != nil {
			return err
		}
	}
	return nil
}

func testClose(s *source) {
	s.add("1|a")
	for stage := range 4 {
		a := s.newAttempt(keyless)
		s.must(untilError([]func() error{a.check, a.open, a.write}[:stage]))
		a.closed = true
		s.must(a.sink.Close())
		if lossy := a.sink.Lossy(); lossy != 0 {
			s.Fatalf("the sink says that it changed %d values", lossy)
		}
	}
	s.open(keyless, progress{}).finish()
	s.wantRows("n|v", "1|a")
}
