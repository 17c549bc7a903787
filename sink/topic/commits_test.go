package topic

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

// A broker cannot be told to lose records, so each case stores the position that such a loss would leave.
func TestOpenRefusesALogThatContradictsThePosition(t *testing.T) {
	// The log: two rows, a commit, two rows, an abort, two rows and a commit.
	for name, test := range map[string]struct {
		end   int64
		words string
	}{
		"all is there":                       {8, ""},
		"aborted rows fill the offsets":      {4, "have lost the rows"},
		"an abort is in the commit's place":  {5, "have lost the rows"},
		"the commit marker is gone":          {9, "have lost the rows"},
		"the position is that of an old one": {2, "would be repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.New(t)
			s := open(t, k, Config{Partitions: 1}, keyed(t))
			must(t, s.publish(2, numbered(0, 2)...))
			s.leaveOpen(numbered(2, 4)...)
			s = open(t, k, Config{}, keyed(t))
			must(t, s.publish(4, numbered(2, 4)...))
			must(t, s.Finish(t.Context()))
			s.storeEnds(test.end)

			_, err := try(t, k, Config{}, keyed(t))
			if test.words == "" {
				must(t, err)
				return
			}
			mentions(t, err, test.words, "ladle reset")
			if fault.IsTransient(err) {
				t.Error("it would be tried again")
			}
		})
	}
}

func TestCleanElectionsDoNotInterruptASink(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	s := open(t, k, Config{}, keyed(t))
	for n := range 3 {
		s.leaveOpen(numbered(n*20, n*20+20)...)
		cluster.ShufflePartitionLeaders()
		must(t, s.Commit(t.Context(), at(int64(n))))
		cluster.ShufflePartitionLeaders()
		s.committer.watchedAt = time.Time{}
		must(t, s.Commit(t.Context(), at(int64(n))))
	}
	kafkatest.Same(t, s.recall(nil), numbered(0, 60))
}

func TestEarlierClaimThatArrivesLateFencesNobody(t *testing.T) {
	k := kafkatest.New(t)
	claimOf := func(process string) kafka.Entry {
		return kafka.Entry{Key: ownerKey(k.Name), Value: fmt.Appendf(nil, `{"version":1,"owner":%q}`, process)}
	}
	earlier := open(t, k, Config{}, keyed(t))
	must(t, k.Client.Put(t.Context(), earlier.positions, claimOf("killed")))
	s := open(t, k, Config{}, keyed(t))
	for _, late := range []kafka.Entry{earlier.owner.claim(), claimOf("killed")} {
		must(t, k.Client.Put(t.Context(), s.positions, late))
		must(t, s.CheckOwner(t.Context()))
	}
	must(t, k.Client.Put(t.Context(), s.positions, claimOf("successor")))
	if err := s.CheckOwner(t.Context()); !errors.Is(err, fault.ErrFenced) {
		t.Fatalf("got %v", err)
	}
}

func TestOtherProgramsRecordsAreNotTakenForTheCommit(t *testing.T) {
	k := kafkatest.New(t)
	s := open(t, k, Config{Partitions: 1}, keyed(t))
	s.leaveOpen("1|a")
	k.Produce(kgo.NoCompression(), "before the marker")
	must(t, errors.Join(s.Commit(t.Context(), at(1)), s.Finish(t.Context())))
	k.Produce(kgo.NoCompression(), "after", "the marker")

	s = open(t, k, Config{}, keyed(t))
	s.storeEnds(4)
	_, err := try(t, k, Config{}, keyed(t))
	mentions(t, err, "have lost the rows")
}

// storeEnds commits a position that says that the rows end there.
func (s *opened) storeEnds(ends ...int64) {
	s.t.Helper()
	s.state.Ends = ends
	entry, err := s.state.entry(s.topic.Name)
	must(s.t, errors.Join(err, s.committer.producer.Put(s.t.Context(), s.positions, entry), s.committer.producer.Commit(s.t.Context())))
}
