package topic

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

var (
	must     = kafkatest.Must
	mentions = kafkatest.Mentions
	numbered = kafkatest.Numbered
)

// opened is a sink with a test's conveniences.
type opened struct {
	*Sink
	t    testing.TB
	plan stream.Plan
	from offsets.Position
}

func try(t testing.TB, k *kafkatest.Topic, config Config, table *schemas.Table) (*opened, error) {
	return tryPlan(t, k, config, stream.Plan{Table: table, Lanes: 3})
}

func tryPlan(t testing.TB, k *kafkatest.Topic, config Config, plan stream.Plan) (*opened, error) {
	config.Kafka, config.Topic = k.Config, k.Name
	s := &opened{Sink: New(config), t: t, plan: plan}
	t.Cleanup(func() { must(t, s.Close()) })
	_, err := s.Check(t.Context(), s.plan)
	if err == nil {
		s.from, err = s.Open(t.Context(), s.plan)
	}
	return s, err
}

func open(t testing.TB, k *kafkatest.Topic, config Config, table *schemas.Table) *opened {
	t.Helper()
	s, err := try(t, k, config, table)
	must(t, err)
	return s
}

func keyed(t testing.TB) *schemas.Table { return kafkatest.Table(t, "id int", "v string") }

func keyless(t testing.TB) *schemas.Table { return kafkatest.Table(t, "n int", "v string") }

func at(rows int64) offsets.Position {
	return offsets.Position{Table: &offsets.Table{Snapshot: &offsets.Snapshot{Rows: rows}}}
}

func (s *opened) write(lane int, rows ...string) error {
	return s.Write(s.t.Context(), lane, kafkatest.Batch(s.t, s.plan.Table, rows...))
}

func (s *opened) publish(position int64, rows ...string) error {
	if err := s.write(0, rows...); err != nil {
		return err
	}
	return s.Commit(s.t.Context(), at(position))
}

// leaveOpen gets rows to the brokers without a commit.
func (s *opened) leaveOpen(rows ...string) {
	s.t.Helper()
	must(s.t, s.write(0, rows...))
	must(s.t, s.committer.sender.flushed(s.t.Context(), func() error { return nil }))
}

func (s *opened) recall(since offsets.Bookmark) (all []string) {
	s.t.Helper()
	must(s.t, s.Recall(s.t.Context(), since, func(b *schemas.Batch) error {
		rows, err := kafkatest.Rows(b)
		all = append(all, rows...)
		return err
	}))
	return all
}

func (s *opened) resumedAt(rows int64) {
	s.t.Helper()
	if s.from.IsZero() || s.from.Table.Snapshot.Rows != rows {
		s.t.Fatalf("resumed at %+v, want %d", s.from.Table, rows)
	}
}

func TestUncommittedPositionIsIgnored(t *testing.T) {
	k := kafkatest.New(t)
	s := open(t, k, Config{}, keyed(t))
	must(t, s.publish(1, "1|a"))
	s.leaveOpen("2|lost")
	// As if killed between writing the position and committing it.
	entry, err := state{Position: at(2), Topic: s.topic.ID(), Ends: s.ends}.entry(k.Name)
	must(t, errors.Join(err, s.committer.producer.Put(t.Context(), s.positions, entry)))

	s = open(t, k, Config{}, keyed(t))
	s.resumedAt(1)
	kafkatest.Same(t, s.recall(nil), []string{"1|a"})
}

func TestRowsAreSpreadAndRecalledFromABookmark(t *testing.T) {
	for _, table := range []*schemas.Table{keyed(t), keyless(t)} {
		k := kafkatest.New(t)
		s := open(t, k, Config{}, table)
		for n := 0; n < 3000; n += 100 {
			must(t, s.write(n/1000, numbered(n, n+100)...))
		}
		must(t, s.Commit(t.Context(), at(3000)))

		s = open(t, k, Config{}, table)
		bookmark := s.Bookmark()
		if len(bookmark) != DefaultPartitions || slices.Min(bookmark) < 500 {
			t.Fatalf("the rows are spread as %v", bookmark)
		}
		must(t, s.publish(3010, numbered(3000, 3010)...))
		kafkatest.Same(t, s.recall(nil), numbered(0, 3010))
		kafkatest.Same(t, s.recall(bookmark), numbered(3000, 3010))
	}
}

func TestTimedOutTransactionIsTransient(t *testing.T) {
	t.Parallel() // Kafka looks for such transactions every ten seconds
	k := kafkatest.New(t)
	s := open(t, k, Config{TransactionTimeout: 3 * time.Second}, keyed(t))
	must(t, s.publish(1, "1|a"))
	s.leaveOpen("2|late")
	_, err := k.Client.StableEnds(t.Context(), s.topic, time.Minute)
	must(t, err)
	if err := s.Commit(t.Context(), at(2)); !fault.IsTransient(err) || errors.Is(err, fault.ErrFenced) {
		t.Fatalf("got %v", err)
	}
	s = open(t, k, Config{}, keyed(t))
	s.resumedAt(1)
	kafkatest.Same(t, s.recall(nil), []string{"1|a"})
}

func TestIdleCommitAndLostBrokers(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	s := open(t, k, Config{}, keyed(t))
	must(t, s.publish(1, "1|a"))
	cluster.Close()
	must(t, s.Commit(t.Context(), at(1))) // needs no broker
	if err := s.publish(2, "2|b"); !fault.IsTransient(err) {
		t.Fatalf("got %v", err)
	}
}

func TestRefusedWriteFailsTheCommit(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	s := open(t, k, Config{}, keyed(t))
	must(t, s.publish(1, "1|a"))
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: k.Name, Err: kerr.TopicAuthorizationFailed})
	mentions(t, s.publish(2, numbered(2, 50)...), k.Name, "Authorization")
	mentions(t, s.Commit(t.Context(), at(2)), "Authorization")
	s = open(t, k, Config{}, keyed(t))
	s.resumedAt(1)
	kafkatest.Same(t, s.recall(nil), []string{"1|a"})
}

func TestRowOverTheTopicsLimit(t *testing.T) {
	k := kafkatest.New(t)
	k.Create(1, kafka.Settings{"cleanup.policy": "compact", "max.message.bytes": "20000"})
	s := open(t, k, Config{}, keyed(t))
	must(t, s.publish(1, numbered(0, 5000)...)) // takes several record batches
	mentions(t, s.write(0, "1|a", "7|"+strings.Repeat("x", 30_000)), "table items", "id=7", "takes 301", "max.message.bytes=20000")
	mentions(t, s.Commit(t.Context(), at(2)), "id=7")
	kafkatest.Same(t, s.recall(nil), numbered(0, 5000))
}

func TestLargestRow(t *testing.T) {
	s := open(t, kafkatest.New(t), Config{Partitions: 1}, keyed(t))
	large := "2|" + strings.Repeat("x", schemas.MaxRowBytes-8)
	must(t, s.publish(1, "1|a", large, "3|c"))
	if !slices.Equal(s.recall(nil), []string{"1|a", large, "3|c"}) {
		t.Fatal("the rows differ")
	}
}

func TestNewTopicsKeepTheirRows(t *testing.T) {
	for _, table := range []*schemas.Table{keyed(t), keyless(t)} {
		k := kafkatest.New(t)
		s := open(t, k, Config{Partitions: 2}, table)
		settings, err := k.Client.Settings(t.Context(), s.topic)
		must(t, err)
		if settings.Expires() || settings.Compacts() != table.Mutable || s.topic.Partitions != 2 ||
			settings.Int("max.message.bytes") <= schemas.MaxRowBytes ||
			table.Mutable && settings.Duration("min.compaction.lag.ms") != historyKept {
			t.Fatalf("%d partitions, %v", s.topic.Partitions, settings)
		}
	}
}

func TestCheckRefuses(t *testing.T) {
	used := func(t *testing.T, k *kafkatest.Topic) { must(t, open(t, k, Config{}, keyed(t)).publish(1, "1|a")) }
	compact := kafka.Settings{"cleanup.policy": "compact"}
	for name, c := range map[string]struct {
		prepare func(*testing.T, *kafkatest.Topic)
		table   *schemas.Table
		words   []string
		wayOn   Config
	}{
		"retention": {
			func(_ *testing.T, k *kafkatest.Topic) { k.Create(1, nil) },
			keyed(t), []string{"retention.ms=604800000", "cleanup.policy=compact", "--allow-retention"}, Config{AllowRetention: true},
		},
		"compaction without a key": {
			prepare: func(_ *testing.T, k *kafkatest.Topic) { k.Create(1, compact) },
			table:   keyless(t), words: []string{"needs a key"},
		},
		"foreign records": {
			prepare: func(_ *testing.T, k *kafkatest.Topic) { k.Create(1, compact); k.Produce(kgo.NoCompression(), "x") },
			table:   keyed(t), words: []string{"no position", "--topic"},
		},
		"deleted": {
			func(t *testing.T, k *kafkatest.Topic) { used(t, k); k.Delete() },
			keyed(t), []string{"was deleted", "--start-over"}, Config{StartOver: true},
		},
		"created again": {
			func(t *testing.T, k *kafkatest.Topic) { used(t, k); k.Delete(); k.Create(4, compact) },
			keyed(t), []string{"was deleted", "--start-over"}, Config{StartOver: true},
		},
		"more partitions": {
			prepare: func(t *testing.T, k *kafkatest.Topic) { used(t, k); k.Grow(5) },
			table:   keyed(t), words: []string{"from 4 to 5 partitions", "--topic"},
		},
		"a changed type": {
			prepare: used, table: kafkatest.Table(t, "id int", "v long"), words: []string{"column v", "new --topic"},
		},
		"a column back as another type": {
			prepare: func(t *testing.T, k *kafkatest.Topic) { used(t, k); open(t, k, Config{}, kafkatest.Table(t, "id int")) },
			table:   kafkatest.Table(t, "id int", "v long"), words: []string{"column v", "new --topic"},
		},
		"a newer format": {
			prepare: func(t *testing.T, k *kafkatest.Topic) {
				log, err := k.Client.EnsureLog(t.Context(), positionsLog)
				must(t, err)
				must(t, k.Client.Put(t.Context(), log, kafka.Entry{Key: stateKey(k.Name), Value: []byte(`{"version":3,"ends":"other"}`)}))
			},
			table: keyed(t), words: []string{"version 3", "upgrade"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			k := kafkatest.New(t)
			c.prepare(t, k)
			_, err := New(Config{Kafka: k.Config, Topic: k.Name}).Check(t.Context(), stream.Plan{Table: c.table})
			if mentions(t, err, append(c.words, k.Name)...); fault.IsTransient(err) {
				t.Fatal("marked transient")
			}
			if c.wayOn.AllowRetention || c.wayOn.StartOver {
				s := open(t, k, c.wayOn, c.table)
				must(t, s.publish(1, "2|b"))
				if kafkatest.Same(t, s.recall(nil), []string{"2|b"}); !s.from.IsZero() {
					t.Fatal("resumed from an old position")
				}
			}
		})
	}
}

func TestUsageMistakes(t *testing.T) {
	for _, config := range []Config{
		{Topic: "shop.net weight"}, {Topic: ""}, {Topic: ".."}, {Topic: positionsLog}, {Topic: strings.Repeat("x", 250)},
		{Topic: "x", Partitions: -1}, {Topic: "x", Compression: "brotli"},
	} {
		config.Kafka.Brokers = []string{"127.0.0.1:0"}
		if err := config.Validate(); !fault.IsUsage(err) {
			t.Errorf("%+v: %v", config, err)
		}
	}
}

func TestTopicReplacedWhileWriting(t *testing.T) {
	k := kafkatest.New(t)
	s := open(t, k, Config{}, keyed(t))
	must(t, s.publish(1, "1|a"))
	k.Delete()
	k.Create(4, newSettings(keyed(t)))
	if err := s.publish(2, "2|b"); !errors.Is(err, fault.ErrReopen) && !fault.IsTransient(err) {
		t.Fatalf("got %v", err)
	}
	must(t, s.Close())
	_, err := try(t, k, Config{}, keyed(t))
	mentions(t, err, "was deleted")
}

func TestKeylessTopicMayGrow(t *testing.T) {
	k := kafkatest.New(t)
	s := open(t, k, Config{Partitions: 1}, keyless(t))
	must(t, s.publish(1, "0|v0"))
	bookmark := s.Bookmark()
	k.Grow(2)
	s = open(t, k, Config{}, keyless(t))
	for n := 1; n < 3; n++ {
		must(t, s.publish(int64(n+1), fmt.Sprintf("%d|v%[1]d", n)))
	}
	if kafkatest.Same(t, s.recall(bookmark), numbered(1, 3)); s.Bookmark()[1] == 0 {
		t.Fatal("the new partition is not used")
	}
}

func TestRecallProjectsOldRows(t *testing.T) {
	k := kafkatest.New(t)
	must(t, open(t, k, Config{Partitions: 1}, keyed(t)).publish(1, "1|a", "1|b", "1|NULL deleted"))
	s := open(t, k, Config{}, kafkatest.Table(t, "added int", "id long", "v string"))
	must(t, s.publish(2, "5|1|c"))
	if got, want := s.recall(nil), []string{"NULL|1|a", "NULL|1|b", "NULL|1|NULL deleted", "5|1|c"}; !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
}

func TestRecallReportsDeletedRows(t *testing.T) {
	k := kafkatest.New(t)
	s := open(t, k, Config{Partitions: 1}, keyless(t))
	must(t, s.publish(1, numbered(0, 10)...))
	bookmark := s.Bookmark()
	must(t, s.publish(2, numbered(10, 20)...))
	k.Trim(11) // the first rows and their marker
	kafkatest.Same(t, s.recall(bookmark), numbered(10, 20))
	mentions(t, s.Recall(t.Context(), nil, nil), "offsets 0 to 10", "--topic")
}
