package topic

import (
	"errors"
	"testing"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/offsets"
)

func TestStreamFencesItsEarlierOwner(t *testing.T) {
	k := kafkatest.New(t)
	old := openStream(t, k)
	zombie := old.open(k)
	must(t, old.publish(1, "1|a", zombie))
	zombie.leaveOpen("2|zombie")

	x := openStream(t, k)
	s := x.open(k)
	must(t, s.write(0, "2|b"))
	_, err := old.try(k, keyed(t))
	isFenced(t, err)
	isFenced(t, old.commitAt(2, zombie))
	isFenced(t, zombie.CheckOwner(t.Context()))
	must(t, errors.Join(s.CheckOwner(t.Context()), x.commitAt(2, s)))
	holds(t, k, s, "1|a", "2|b")

	// The stream's next attempt in the same process is no rival.
	must(t, x.Close())
	openStream(t, k)
	must(t, s.CheckOwner(t.Context()))
}

func TestTakeoverFromAStream(t *testing.T) {
	for name, takeOver := range map[string]func(*testing.T, *kafkatest.Topic) (*opened, func() error){
		"by a poller": func(t *testing.T, k *kafkatest.Topic) (*opened, func() error) {
			s := open(t, k, Config{}, keyed(t))
			return s, func() error { return s.publish(2, "2|b") }
		},
		"by another stream": func(t *testing.T, k *kafkatest.Topic) (*opened, func() error) {
			x := openStream(t, beside(t, k))
			s := x.open(k)
			return s, func() error { return x.publish(2, "2|b", s) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.New(t)
			kept := beside(t, k)
			old := openStream(t, k)
			zombie, other := old.open(k), old.open(kept)
			must(t, old.publish(1, "1|a", zombie, other))
			zombie.leaveOpen("2|zombie")

			s, publish := takeOver(t, k)
			s.resumedAt(1)
			mayRetry(t, old.commitAt(2, zombie))
			isFenced(t, zombie.CheckOwner(t.Context()))
			must(t, errors.Join(other.CheckOwner(t.Context()), old.Close()))

			// The stream goes on without that topic, and the two leave each other alone.
			x := openStream(t, k)
			x.resumedAt(1)
			other = x.open(kept)
			must(t, publish())
			s, _ = takeOver(t, k)
			must(t, x.publish(2, "2|c", other))
			holds(t, k, s, "1|a", "2|b")
			holds(t, kept, other, "1|a", "2|c")
		})
	}
}

func TestStreamFencesAPoller(t *testing.T) {
	k := kafkatest.New(t)
	poller := open(t, k, Config{}, keyed(t))
	must(t, poller.publish(1, "1|a"))
	poller.leaveOpen("2|zombie")
	x := openStream(t, k)
	s := x.open(k)
	s.resumedAt(1)
	isFenced(t, poller.Commit(t.Context(), at(2)))
	must(t, x.publish(2, "2|b", s))
	holds(t, k, s, "1|a", "2|b")
}

func TestOnlyAStreamsTopicHasTheLaterVersion(t *testing.T) {
	k := kafkatest.New(t)
	readAsFirstRelease := func() error {
		entries, err := k.Client.Latest(t.Context(), positionsLog, func(key []byte) bool { return string(key) == stateKey(k.Name) })
		must(t, err)
		return kafka.DecodeVersioned(entries[0].Value, firstStateVersion, new(state))
	}
	x := openStream(t, k)
	must(t, x.commitAt(1, x.open(k)))
	x.awaitMarkers()
	mentions(t, readAsFirstRelease(), "version 2", "upgrade")
	s := open(t, k, Config{}, keyed(t))
	must(t, s.committer.lend(t.Context(), s.committer.producer.AwaitMarkers))
	must(t, readAsFirstRelease())
}

func TestResetFencesTheStreamOfTheOldTopic(t *testing.T) {
	k := kafkatest.New(t)
	old := openStream(t, k)
	zombie := old.open(k)
	must(t, old.publish(1, "1|a", zombie))
	requestReset(t, k, old)
	zombie.leaveOpen("2|zombie")
	s := open(t, k, Config{}, keyed(t))
	if err := old.committer.producer.Commit(t.Context()); !errors.Is(err, kafka.ErrLostTransaction) {
		t.Fatalf("the stream's producer got %v", err)
	}
	must(t, s.publish(1, "3|c"))
	holds(t, k, s, "3|c")
}

func (x *openedStream) awaitMarkers() {
	x.t.Helper()
	must(x.t, x.committer.lend(x.t.Context(), x.committer.producer.AwaitMarkers))
}

func requestReset(t *testing.T, k *kafkatest.Topic, x *openedStream) {
	t.Helper()
	x.awaitMarkers()
	reset, err := PlanReset(t.Context(), k.Client, k.Name)
	must(t, err)
	must(t, reset.Request(t.Context(), k.Client, k.Name))
}

func TestResetWithinAStream(t *testing.T) {
	k := kafkatest.New(t)
	kept := beside(t, k)
	x := openStream(t, k)
	s, other := x.open(k), x.open(kept)
	must(t, s.write(0, numbered(0, 20)...))
	must(t, x.commitAt(1, s))
	requestReset(t, k, x)
	must(t, s.Close())
	other.leaveOpen("1|a")

	s = x.open(k)
	if !s.from.IsZero() || !s.WasReset() {
		t.Fatalf("resumed at %+v", s.from.Table)
	}
	must(t, s.write(0, "1|new"))
	done := offsets.Position{Table: &offsets.Table{Log: &offsets.LogTable{Stream: x.stream}}}
	must(t, x.Commit(t.Context(), offsets.Stream{Log: logAt(2)}, map[string]offsets.Position{k.Name: done, kept.Name: done}))
	for _, want := range []bool{false, true} {
		x.awaitMarkers()
		whole, err := WholeAfterReset(t.Context(), k.Client, k.Name)
		if must(t, err); (whole != nil) != want {
			t.Fatalf("whole is %v, want %v", whole, want)
		}
		s.MarkWhole()
		must(t, x.commitAt(2))
	}
	holds(t, k, s, "1|new")
	holds(t, kept, other, "1|a")
}
