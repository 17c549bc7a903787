package kafka_test

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

// latest asks a new client, as each table has its own.
func latest(t *testing.T, k *kafkatest.Topic, prefix string) (string, error) {
	client := kafka.NewClient(k.Config)
	defer client.Close()
	entries, err := client.Latest(t.Context(), k.Name, func(key []byte) bool { return strings.HasPrefix(string(key), prefix) })
	return fmt.Sprintf("%s", entries), err
}

func expectLatest(t *testing.T, k *kafkatest.Topic, prefix, want string) {
	t.Helper()
	if got, err := latest(t, k, prefix); err != nil || got != want {
		t.Fatalf("got %.200s, %v; want %s", got, err, want)
	}
}

func newLog(t *testing.T, k *kafkatest.Topic) (log *kafka.Topic, put func(key, value string)) {
	t.Helper()
	log, err := k.Client.EnsureLog(t.Context(), k.Name)
	must(t, err)
	return log, func(key, value string) {
		must(t, k.Client.Put(t.Context(), log, kafka.Entry{Key: key, Value: []byte(value)}))
	}
}

func TestLatestFollows(t *testing.T) {
	k, ctx := kafkatest.New(t), t.Context()
	log, put := newLog(t, k)
	expectLatest(t, k, "", "[]")
	put("a", "1")
	put("b", "1")
	must(t, newProducer(t, k, "").Put(ctx, log, kafka.Entry{Key: "a", Value: []byte("aborted")}))
	expectLatest(t, k, "", "[{a 1} {b 1}]")
	producer := newProducer(t, k, "")
	must(t, producer.Put(ctx, log, kafka.Entry{Key: "a", Value: []byte("2")}))
	expectLatest(t, k, "", "[{a 1} {b 1}]")
	must(t, producer.Commit(ctx))
	newProducer(t, k, "") // waits for the marker
	expectLatest(t, k, "", "[{b 1} {a 2}]")
	must(t, k.Client.PutAll(ctx, log, []kafka.Entry{{Key: "b"}}))
	expectLatest(t, k, "", "[{a 2}]")

	var writers errgroup.Group
	for writer := range 8 {
		writers.Go(func() error {
			for round := range 10 {
				entry := kafka.Entry{Key: fmt.Sprint("w", writer), Value: fmt.Append(nil, round)}
				if err := k.Client.Put(ctx, log, entry); err != nil {
					return err
				}
				if got, err := latest(t, k, entry.Key); err != nil || got != fmt.Sprintf("[%s]", entry) {
					return fmt.Errorf("wrote %s and read %s: %w", entry, got, err)
				}
			}
			return nil
		})
	}
	must(t, writers.Wait())
}

func TestLatestOfALogCreatedAgain(t *testing.T) {
	k, _ := kafkatest.Faulty(t)
	_, put := newLog(t, k)
	put("old", "1")
	expectLatest(t, k, "", "[{old 1}]")
	k.Delete()
	_, put = newLog(t, k)
	put("new", "1")
	put("newer", "1")
	expectLatest(t, k, "", "[{new 1} {newer 1}]")
}

// watchFetches notes the lowest offset fetched from. It can have one fetch start elsewhere.
func watchFetches(cluster *kfake.Cluster) (lowest, instead *atomic.Int64) {
	lowest, instead = new(atomic.Int64), new(atomic.Int64)
	lowest.Store(math.MaxInt64)
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		offset := &request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset
		lowest.Store(min(lowest.Load(), *offset))
		if other := instead.Swap(0); other != 0 {
			*offset = other
		}
		return nil, nil, false
	})
	return lowest, instead
}

func TestLatestAfterLostRecords(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	_, put := newLog(t, k)
	put("a", "1")
	put("b", "1")
	expectLatest(t, k, "", "[{a 1} {b 1}]")
	put("c", "1")
	fetchedFrom, instead := watchFetches(cluster)
	if expectLatest(t, k, "", "[{a 1} {b 1} {c 1}]"); fetchedFrom.Load() != 1 {
		t.Fatalf("read again from offset %d", fetchedFrom.Load())
	}
	put("d", "1")
	instead.Store(3) // another batch comes in place of the one that was read last
	if expectLatest(t, k, "", "[{a 1} {b 1} {c 1} {d 1}]"); fetchedFrom.Load() != 0 {
		t.Fatalf("went on from offset %d", fetchedFrom.Load())
	}
}

func TestLatestOfALogTooLargeToKeep(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	log, put := newLog(t, k)
	put("ours", "1")
	var others []kafka.Entry
	for i := range 140 {
		others = append(others, kafka.Entry{Key: fmt.Sprint(i), Value: make([]byte, 512<<10)})
	}
	must(t, k.Client.PutAll(t.Context(), log, others))
	expectLatest(t, k, "ours", "[{ours 1}]")
	put("ours", "2")
	fetchedFrom, _ := watchFetches(cluster)
	if expectLatest(t, k, "ours", "[{ours 2}]"); fetchedFrom.Load() != 0 {
		t.Fatal("the whole log was kept")
	}
}
