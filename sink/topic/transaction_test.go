package topic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// openedStream is a Transaction with a test's conveniences.
type openedStream struct {
	*Transaction
	t    testing.TB
	from offsets.Stream
}

// openStream names the stream after k.
func openStream(t testing.TB, k *kafkatest.Topic) *openedStream {
	t.Helper()
	x := &openedStream{Transaction: NewTransaction(k.Config, k.Name), t: t}
	t.Cleanup(func() { must(t, x.Close()) })
	var err error
	x.from, err = x.Open(t.Context())
	must(t, err)
	return x
}

func (x *openedStream) try(k *kafkatest.Topic, table *schemas.Table) (*opened, error) {
	plan := stream.Plan{Table: table, Lanes: 3, Stream: x.stream}
	plan.Join = func(context.Context) (stream.Transaction, error) { return x.Transaction, nil }
	return tryPlan(x.t, k, Config{}, plan)
}

func (x *openedStream) open(k *kafkatest.Topic) *opened {
	x.t.Helper()
	s, err := x.try(k, keyed(x.t))
	must(x.t, err)
	return s
}

func logAt(n int64) offsets.LogPosition { return offsets.LogPosition{After: fmt.Sprint(n)} }

// commitAt commits the stream and each of the sinks at that number.
func (x *openedStream) commitAt(n int64, sinks ...*opened) error {
	positions := map[string]offsets.Position{}
	for _, s := range sinks {
		positions[s.topic.Name] = at(n)
	}
	return x.Commit(x.t.Context(), offsets.Stream{Log: logAt(n)}, positions)
}

func (x *openedStream) publish(n int64, row string, sinks ...*opened) error {
	for _, s := range sinks {
		if err := s.write(0, row); err != nil {
			return err
		}
	}
	return x.commitAt(n, sinks...)
}

func (x *openedStream) resumedAt(n int64) {
	x.t.Helper()
	if x.from.Log != logAt(n) {
		x.t.Fatalf("the stream resumed at %+v, want %d", x.from.Log, n)
	}
}

// beside is another topic on the same cluster.
func beside(t testing.TB, k *kafkatest.Topic) *kafkatest.Topic {
	return kafkatest.On(t, k.Config.Brokers...)
}

func blames(t *testing.T, err error, k *kafkatest.Topic) {
	t.Helper()
	if blamed, ok := errors.AsType[*stream.TopicError](err); !ok || blamed.Topic != k.Name {
		t.Fatalf("want a failure of topic %s, got: %v", k.Name, err)
	}
}

func isFenced(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, fault.ErrFenced) || fault.IsTransient(err) {
		t.Fatalf("want to be fenced, got: %v", err)
	}
}

func mayRetry(t *testing.T, err error) {
	t.Helper()
	if !fault.IsTransient(err) || errors.Is(err, fault.ErrFenced) {
		t.Fatalf("want a transient error, got: %v", err)
	}
}

// holds compares a keyed topic with the rows, through a client that Ladle did not write.
func holds(t *testing.T, k *kafkatest.Topic, s *opened, rows ...string) {
	t.Helper()
	must(t, s.Finish(t.Context()))
	kafkatest.Same(t, s.recall(nil), rows)
	if got := consume(t, k, k.Name, DefaultPartitions); len(got) != len(rows) {
		t.Fatalf("an independent reader finds %d records, want %d", len(got), len(rows))
	}
}

func TestStreamCommitsItsTopicsTogether(t *testing.T) {
	ka := kafkatest.New(t)
	kb := beside(t, ka)
	x := openStream(t, ka)
	if x.from.Log != (offsets.LogPosition{}) || x.from.Tables != nil {
		t.Fatalf("a new stream starts at %+v", x.from)
	}
	tables := map[string]string{ka.Name: "1", kb.Name: "2"}
	a, b := x.open(ka), x.open(kb)
	must(t, x.Commit(t.Context(), offsets.Stream{Tables: tables}, nil))
	must(t, x.publish(1, "1|a", a, b))
	must(t, x.publish(2, "2|only a", a))
	a.leaveOpen("3|lost")
	b.leaveOpen("3|lost")
	// As if killed between writing the positions and committing them.
	entries, err := streamEntries(x.stream, offsets.Stream{Log: logAt(3), Tables: map[string]string{}})
	must(t, errors.Join(err, x.committer.producer.Put(t.Context(), a.positions, entries...)))

	x = openStream(t, ka)
	a, b = x.open(ka), x.open(kb)
	x.resumedAt(2)
	a.resumedAt(2)
	b.resumedAt(1)
	if !maps.Equal(x.from.Tables, tables) {
		t.Fatalf("the tables are %v", x.from.Tables)
	}
	must(t, x.publish(3, "3|c", a, b))
	holds(t, ka, a, "1|a", "2|only a", "3|c")
	holds(t, kb, b, "1|a", "3|c")
}

func TestSinksReopenWhileOthersCommit(t *testing.T) {
	k := kafkatest.New(t)
	busy := beside(t, k)
	x := openStream(t, k)
	other, s := x.open(busy), x.open(k)
	var n int64
	var want []string
	columns := []string{"id int", "v string"}
	for round := range 4 {
		n++
		must(t, x.publish(n, fmt.Sprint(round, "|v", strings.Repeat("|NULL", round)), s))
		must(t, s.Close())
		committed, columns := n, append(slices.Clone(columns), []string{"c1 int", "c2 int", "c3 int", "c4 int"}[:round+1]...)
		var opener errgroup.Group
		var done atomic.Bool
		opener.Go(func() (err error) {
			defer done.Store(true)
			s, err = x.try(k, kafkatest.Table(t, columns...))
			return err
		})
		for !done.Load() {
			n++
			want = append(want, fmt.Sprint(n, "|x"))
			must(t, x.publish(n, want[len(want)-1], other))
		}
		must(t, opener.Wait())
		s.resumedAt(committed)
	}
	holds(t, busy, other, want...)
	if rows := s.recall(nil); len(rows) != 4 {
		t.Fatalf("got %q", rows)
	}
}

func TestRowsWithoutTheirPositionFailTheStream(t *testing.T) {
	for name, mishap := range map[string]func(*testing.T, *opened){
		"the sink closes": func(t *testing.T, s *opened) { must(t, errors.Join(s.write(0, "2|b"), s.Close())) },
		"it is not named": func(t *testing.T, s *opened) { must(t, s.write(0, "2|b")) },
		"a row is too large": func(t *testing.T, s *opened) {
			mentions(t, s.write(0, "2|b", "7|"+strings.Repeat("x", 30_000)), "id=7", "max.message.bytes=20000")
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.New(t)
			kept := beside(t, k)
			k.Create(DefaultPartitions, kafka.Settings{"cleanup.policy": "compact", "max.message.bytes": "20000"})
			x := openStream(t, k)
			s, other := x.open(k), x.open(kept)
			must(t, x.publish(1, "1|a", s, other))
			other.leaveOpen("2|lost")
			mishap(t, s)
			blames(t, x.commitAt(2, other), k)
			err := other.write(0, "3|c")
			blames(t, err, k)
			mayRetry(t, err)
			must(t, x.Close())

			x = openStream(t, k)
			x.resumedAt(1)
			holds(t, k, x.open(k), "1|a")
			holds(t, kept, x.open(kept), "1|a")
		})
	}
}

func TestTopicDeletedUnderAStream(t *testing.T) {
	for name, rowsAreOut := range map[string]bool{"before its rows": false, "after its rows": true} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.New(t)
			kept := beside(t, k)
			x := openStream(t, k)
			s, other := x.open(k), x.open(kept)
			must(t, x.publish(1, "1|a", s, other))
			if rowsAreOut {
				s.leaveOpen("2|lost")
			}
			k.Delete()
			if !rowsAreOut { // an idle topic stops nobody
				x.committer.watchedAt = time.Time{}
				must(t, x.commitAt(1, other))
				must(t, s.write(0, "2|lost"))
			}
			must(t, other.write(0, "2|lost"))
			err := x.commitAt(2, s, other)
			if blames(t, err, k); !errors.Is(err, fault.ErrReopen) {
				t.Fatalf("got %v", err)
			}
			must(t, x.Close())

			x = openStream(t, k)
			x.resumedAt(1)
			_, err = x.try(k, keyed(t))
			mentions(t, err, "was deleted")
			other = x.open(kept)
			must(t, x.publish(2, "2|b", other))
			holds(t, kept, other, "1|a", "2|b")
		})
	}
}

func TestForbiddenTopicIsNamed(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce} {
		k, cluster := kafkatest.Faulty(t)
		x := openStream(t, k)
		other, s := x.open(beside(t, k)), x.open(k)
		cluster.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: k.Name, Partitions: []int32{0, 1, 2, 3}, Err: kerr.TopicAuthorizationFailed})
		err := x.publish(1, "1|a", other, s)
		blames(t, err, k)
		mentions(t, err, "an ACL is missing")
	}
}

func TestOneRequestCarriesManyTopics(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	x := openStream(t, k)
	var sinks []*opened
	for range 20 {
		sinks = append(sinks, x.open(beside(t, k)))
	}
	var counts [kmsg.MaxKey + 1]atomic.Int64
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.Key() != kmsg.ApiVersions.Int16() {
			counts[request.Key()].Add(1)
		}
		return nil, nil, false
	})
	expect := func(most map[kmsg.Key]int64) {
		t.Helper()
		for key := range counts {
			if n := counts[key].Swap(0); n > most[kmsg.Key(key)] || n == 0 && most[kmsg.Key(key)] > 0 {
				t.Errorf("%d requests of %s", n, kmsg.Key(key).Name())
			}
		}
	}
	x.committer.watchedAt = time.Now().Add(time.Hour)
	// Each of three brokers has one Produce for the rows, and one of them another for the states.
	must(t, x.publish(1, "1|a", sinks[1:]...))
	expect(map[kmsg.Key]int64{kmsg.AddPartitionsToTxn: 1, kmsg.Produce: 4, kmsg.Metadata: 2, kmsg.EndTxn: 1})
	must(t, x.publish(2, "1|b", sinks[1:]...))
	expect(map[kmsg.Key]int64{kmsg.AddPartitionsToTxn: 1, kmsg.Produce: 4, kmsg.Metadata: 1, kmsg.EndTxn: 1})
	must(t, x.commitAt(2, sinks[1:]...))
	expect(nil)
	x.committer.watchedAt = time.Time{}
	must(t, x.commitAt(2))
	expect(map[kmsg.Key]int64{kmsg.Metadata: 1})
}

func TestStreamSurvivesCleanElections(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	x := openStream(t, k)
	a, b, idle := x.open(k), x.open(beside(t, k)), x.open(beside(t, k))
	must(t, x.publish(1, "1|a", idle))
	for n := range 3 {
		a.leaveOpen(numbered(n*20, n*20+20)...)
		cluster.ShufflePartitionLeaders()
		must(t, b.write(0, numbered(n*20, n*20+20)...))
		x.committer.watchedAt = time.Time{}
		must(t, x.commitAt(int64(n+2), a, b))
	}
	kafkatest.Same(t, a.recall(nil), numbered(0, 60))
	kafkatest.Same(t, b.recall(nil), numbered(0, 60))

	// As if the new leaders lacked the idle topic's last commit.
	idle.state.Ends = []int64{9, 9, 9, 9}
	cluster.ShufflePartitionLeaders()
	x.committer.watchedAt = time.Time{}
	err := x.publish(9, "1|a", a)
	mayRetry(t, err)
	mentions(t, err, idle.topic.Name, "has lost the commit")
}

func TestBatchesKeepTheirOrderAcrossLanes(t *testing.T) {
	k := kafkatest.New(t)
	x := openStream(t, k)
	s := x.open(k)
	var want []string
	var wantFresh, gotFresh []bool
	for n := range 40 {
		want, wantFresh = append(want, fmt.Sprint("1|", strings.Repeat("x", n%5*40_000), n)), append(wantFresh, n%4 == 0)
		b := kafkatest.Batch(t, s.plan.Table, want[n])
		b.Fresh = wantFresh[n]
		must(t, s.Write(t.Context(), n%3, b))
		if n == 20 { // a poller would no longer trust Fresh after this
			must(t, x.Commit(t.Context(), offsets.Stream{}, map[string]offsets.Position{k.Name: {}}))
			must(t, s.Close())
			s = x.open(k)
		}
	}
	must(t, x.commitAt(1, s))
	must(t, s.Recall(t.Context(), nil, func(b *schemas.Batch) error {
		gotFresh = append(gotFresh, slices.Repeat([]bool{b.Fresh}, b.Len())...)
		return nil
	}))
	if !slices.Equal(s.recall(nil), want) || !slices.Equal(gotFresh, wantFresh) {
		t.Fatalf("the order or the marks differ; the marks are %v", gotFresh)
	}
}

func TestListAndRemoveStreams(t *testing.T) {
	k := kafkatest.New(t)
	x, neighbour := openStream(t, k), openStream(t, &kafkatest.Topic{Name: k.Name + "/position", Config: k.Config})
	tables := map[string]string{}
	for n := range MaxStreamTables {
		tables[fmt.Sprintf("%0249d", n)] = fmt.Sprint(n)
	}
	must(t, x.Commit(t.Context(), offsets.Stream{Log: logAt(1), Tables: tables}, nil))
	must(t, neighbour.commitAt(2))
	x.awaitMarkers()
	neighbour.awaitMarkers()
	streams, err := Streams(t.Context(), k.Client)
	if must(t, err); streams[x.stream].Log != logAt(1) || !maps.Equal(streams[x.stream].Tables, tables) {
		t.Fatalf("the stream is at %v, with %d tables", streams[x.stream].Log, len(streams[x.stream].Tables))
	}

	must(t, RemoveStream(t.Context(), k.Config, x.stream))
	isFenced(t, x.commitAt(2))
	streams, err = Streams(t.Context(), k.Client)
	_, isLeft := streams[x.stream]
	if must(t, err); isLeft || streams[neighbour.stream].Log != logAt(2) {
		t.Fatalf("left: %v; its neighbour is at %v", isLeft, streams[neighbour.stream].Log)
	}

	tables["one more"] = "0"
	mentions(t, neighbour.Commit(t.Context(), offsets.Stream{Tables: tables}, nil), "10001 tables", "up to 10000", "--stream")
	must(t, RemoveStream(t.Context(), k.Config, neighbour.stream))
}

func TestListOfTablesThatDoesNotFit(t *testing.T) {
	k, _ := kafkatest.Faulty(t)
	_, err := k.Client.Ensure(t.Context(), positionsLog, 1, kafka.Settings{"cleanup.policy": "compact", "max.message.bytes": "2000"})
	must(t, err)
	tables := map[string]string{}
	for n := range 2000 {
		tables[fmt.Sprint("shop.t", n)] = fmt.Sprint(n)
	}
	err = openStream(t, k).Commit(t.Context(), offsets.Stream{Tables: tables}, nil)
	mentions(t, err, "list of tables", "max.message.bytes", positionsLog)
}

func TestDryRunDoesNotJoin(t *testing.T) {
	k := kafkatest.New(t)
	s := New(Config{Kafka: k.Config, Topic: k.Name})
	defer s.Close()
	plan := stream.Plan{Table: keyed(t), Stream: k.Name, Join: func(context.Context) (stream.Transaction, error) {
		return nil, errors.New("joined")
	}}
	_, err := s.Check(t.Context(), plan)
	must(t, errors.Join(err, s.Audit(t.Context(), plan)))
	_, err = s.Open(t.Context(), plan)
	mentions(t, err, "joined")
	if topic, err := k.Client.Describe(t.Context(), k.Name); topic != nil || err != nil {
		t.Fatalf("got %v, %v", topic, err)
	}
}
