package kafka_test

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

var must = kafkatest.Must

func newProducer(t *testing.T, k *kafkatest.Topic, suffix string) *kafka.Producer {
	t.Helper()
	producer, err := k.Client.NewProducer(t.Context(), k.Name+suffix, time.Minute)
	must(t, err)
	return producer
}

// send writes the values to every partition.
func send(t *testing.T, producer *kafka.Producer, topic *kafka.Topic, values ...string) {
	t.Helper()
	var batches []*kafka.Batch
	for p := range topic.Partitions {
		batches = append(batches, batchOf(topic, p, values...))
	}
	must(t, producer.Send(t.Context(), batches...))
}

func batchOf(topic *kafka.Topic, partition int, values ...string) *kafka.Batch {
	batch := &kafka.Batch{Topic: topic, Partition: partition}
	for _, value := range values {
		batch.Add([]byte(value), []byte(value), nil)
	}
	return batch
}

// read gives each partition's values from an offset to the stable end.
func read(t *testing.T, k *kafkatest.Topic, topic *kafka.Topic, from int64, wait time.Duration) ([][]string, error) {
	t.Helper()
	ends, err := k.Client.StableEnds(t.Context(), topic, wait)
	must(t, err)
	values := make([][]string, topic.Partitions)
	return values, k.Client.Read(t.Context(), kafka.Reading{
		Topic: topic, Partitions: topic.All(), From: slices.Repeat([]int64{from}, topic.Partitions), To: ends,
		Each: func(records *kafka.Records) error {
			for record := new(kafka.Record); records.Next(record); {
				values[records.Partition] = append(values[records.Partition], string(record.Value))
			}
			return nil
		},
	})
}

func expect(t *testing.T, k *kafkatest.Topic, topic *kafka.Topic, from int64, want ...string) {
	t.Helper()
	values, err := read(t, k, topic, from, 20*time.Second)
	must(t, err)
	for p, got := range values {
		if !slices.Equal(got, want) {
			t.Fatalf("partition %d from offset %d: got %.20q, want %.20q", p, from, got, want)
		}
	}
}

func TestReadDropsAbortedRecords(t *testing.T) {
	k := kafkatest.New(t)
	topic, ctx := k.Create(2, nil), t.Context()
	one, other := newProducer(t, k, "1"), newProducer(t, k, "2")
	send(t, one, topic, "a", "b")
	send(t, other, topic, "aborted", "aborted")
	send(t, one, topic, "c")
	must(t, one.Commit(ctx))
	must(t, other.Abort(ctx))
	send(t, other, topic, "d")
	must(t, other.Commit(ctx))
	expect(t, k, topic, 0, "a", "b", "c", "d")
	expect(t, k, topic, 1, "b", "c", "d") // from inside a batch
	expect(t, k, topic, 3, "c", "d")      // from inside the aborted transaction

	send(t, one, topic, "open")
	values, err := read(t, k, topic, 3, 0)
	must(t, err)
	kafkatest.Same(t, values[0], []string{"c", "d"})
}

func TestReadReportsDeletedOffsets(t *testing.T) {
	k := kafkatest.New(t)
	topic := k.Create(1, nil)
	k.Produce(kgo.NoCompression(), "a", "b", "c")
	k.Trim(2)
	if _, err := read(t, k, topic, 1, 0); !errors.Is(err, kafka.ErrOutOfRange) {
		t.Fatalf("got %v", err)
	}
	expect(t, k, topic, 2, "c")
}

func TestReadTakesEveryCodec(t *testing.T) {
	k := kafkatest.New(t)
	topic := k.Create(1, nil)
	var want []string
	for i, codec := range []kgo.CompressionCodec{
		kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	} {
		values := []string{strings.Repeat(fmt.Sprint(i), 70_000), "short"}
		k.Produce(codec, values...)
		want = append(want, values...)
	}
	expect(t, k, topic, 0, want...)
}

// Apache Kafka packs these again itself, Snappy in Java's framing.
func TestReadTakesWhatTheBrokerCompressed(t *testing.T) {
	k := kafkatest.New(t)
	topic, value := k.Create(1, kafka.Settings{"compression.type": "snappy"}), strings.Repeat("ab", 70_000)
	k.Produce(kgo.NoCompression(), value, "short")
	expect(t, k, topic, 0, value, "short")
}

func TestReadCrossesCompactedBatches(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	topic := k.Create(1, kafka.Settings{"cleanup.policy": "compact"})
	producer := newProducer(t, k, "")
	for _, values := range [][]string{{"a", "b", "c"}, {"x"}, {"a", "c", "x"}, {"z"}} {
		send(t, producer, topic, values...)
		must(t, producer.Commit(t.Context()))
	}
	cluster.Compact()
	expect(t, k, topic, 0, "b", "a", "c", "x", "z")
	expect(t, k, topic, 2, "a", "c", "x", "z")
}

func TestLatestSeesPastOpenTransactions(t *testing.T) {
	k, ctx := kafkatest.New(t), t.Context()
	log, err := k.Client.EnsureLog(ctx, k.Name)
	must(t, err)
	put := func(producer *kafka.Producer, key, value string) {
		must(t, producer.Put(ctx, log, kafka.Entry{Key: key, Value: []byte(value)}))
	}
	put(newProducer(t, k, "other"), "theirs", "open")
	ours := newProducer(t, k, "")
	for _, value := range []string{"first", "second"} {
		put(ours, "ours", value)
		must(t, ours.Commit(ctx))
	}
	put(ours, "ours", "aborted")
	put(newProducer(t, k, ""), "ours", "open")
	must(t, k.Client.Put(ctx, log, kafka.Entry{Key: "plain", Value: []byte("yes")}))

	entries, err := k.Client.Latest(ctx, k.Name, func([]byte) bool { return true })
	must(t, err)
	if got := fmt.Sprintf("%s", entries); got != "[{ours second} {plain yes}]" {
		t.Fatal(got)
	}
}

func TestResendAfterLostAcknowledgement(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	topic, producer := k.Create(6, nil), newProducer(t, k, "")
	// The fake stores these batches, and then answers that it timed out.
	lost := cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.RequestTimedOut, Count: 4})
	send(t, producer, topic, "a", "b")
	send(t, producer, topic, "c")
	must(t, producer.Commit(t.Context()))
	expect(t, k, topic, 0, "a", "b", "c")
	if lost.Hits() != 4 {
		t.Fatalf("%d acknowledgements were lost", lost.Hits())
	}
}

func TestFollowsLeadersAndCoordinators(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	topic, producer := k.Create(6, nil), newProducer(t, k, "")
	var want []string
	for round, key := range []kmsg.Key{kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.EndTxn, kmsg.Fetch, kmsg.ListOffsets, kmsg.Metadata} {
		cluster.ControlKey(key.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			return nil, errors.New("drop the connection"), true
		})
		want = append(want, fmt.Sprint(round), "moved")
		send(t, producer, topic, fmt.Sprint(round))
		cluster.ShufflePartitionLeaders()
		cluster.RehashCoordinators()
		send(t, producer, topic, "moved")
		must(t, producer.Commit(t.Context()))
		expect(t, k, topic, 0, want...)
	}
	must(t, cluster.RemoveNode(0)) // the only one that the client was told of
	send(t, producer, topic, "last")
	must(t, producer.Commit(t.Context()))
	expect(t, k, topic, 0, append(want, "last")...)
}

func TestUnreachableBroker(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 100))
			fmt.Fprint(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			conn.Close()
		}
	}()
	address := listener.Addr().String()
	client := kafka.NewClient(kafka.Config{Brokers: []string{address}})
	_, err = client.Describe(t.Context(), "x")
	kafkatest.Mentions(t, err, address, "not in Kafka's protocol")

	listener.Close()
	_, err = client.Describe(t.Context(), "x")
	if kafkatest.Mentions(t, err, address, "refused", "--brokers"); !fault.IsTransient(err) {
		t.Fatal("not transient")
	}
}

func TestBadBrokerLists(t *testing.T) {
	for _, brokers := range [][]string{nil, {"kafka"}, {"kafka:x"}, {"a:1", ""}, {"kafka://me:hunter2@kafka:9092"}} {
		if err := (kafka.Config{Brokers: brokers}).Validate(); !fault.IsUsage(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", brokers, err)
		}
	}
}

func TestTopicsCreatedTogetherFailAlone(t *testing.T) {
	first, ctx := kafkatest.New(t), t.Context()
	var creators sync.WaitGroup
	for i := range 12 {
		k, partitions := first, 1 // so that some have the same name
		if i >= 4 {
			k, partitions = kafkatest.On(t, first.Config.Brokers...), i
		}
		creators.Go(func() {
			settings := kafka.Settings{}
			if i%5 == 4 {
				settings["cleanup.policy"] = "sometimes"
			}
			topic, err := k.Client.Ensure(ctx, k.Name, partitions, settings)
			if len(settings) > 0 && (err == nil || !strings.Contains(err.Error(), "sometimes")) ||
				len(settings) == 0 && (err != nil || topic.Name != k.Name || topic.Partitions != partitions) {
				t.Errorf("topic %d: got %v, %v", i, topic, err)
			}
		})
	}
	creators.Wait()
}

func TestClientOutlivesAnotherThatSharesItsConnections(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	topic := k.Create(1, nil)
	var logins atomic.Int32
	cluster.ControlKey(kmsg.ApiVersions.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		logins.Add(1)
		return nil, nil, false
	})
	for range 5 {
		client := kafka.NewClient(k.Config)
		must(t, client.Unchanged(t.Context(), topic))
		client.Close()
		client.Close()
	}
	if must(t, k.Client.Unchanged(t.Context(), topic)); logins.Load() > 0 {
		t.Errorf("%d more connections were made", logins.Load())
	}
}
