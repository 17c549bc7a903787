package topic

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/sink/sinktest"
)

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		k := kafkatest.New(t)
		return sinktest.Target{
			FromTable: true,
			NewSink:   func() stream.Sink { return New(Config{Kafka: k.Config, Topic: k.Name}) },
			Flush: func(sink stream.Sink) error {
				return sink.(*Sink).committer.sender.flushed(t.Context(), func() error { return nil })
			},
			Read: func(columns []string) [][]string { return readCompacted(t, k, columns) },
		}
	})
}

// readCompacted decodes a topic with goavro, and keeps what compaction would: the last value of each key.
func readCompacted(t *testing.T, k *kafkatest.Topic, columns []string) (rows [][]string) {
	codecs := map[uint64]*goavro.Codec{}
	for _, record := range consume(t, k, "_ladle_schemas", 1) {
		if strings.HasPrefix(string(record.Key), k.Name+"/") {
			var entry struct{ Schema json.RawMessage }
			must(t, json.Unmarshal(record.Value, &entry))
			codec, err := goavro.NewCodec(string(entry.Schema))
			must(t, err)
			codecs[codec.Rabin] = codec
		}
	}
	records, last := consume(t, k, k.Name, DefaultPartitions), map[string]*kgo.Record{}
	for _, record := range records {
		last[string(record.Key)] = record
	}
	for _, record := range records {
		if record.Value == nil || record.Key != nil && last[string(record.Key)] != record {
			continue
		}
		fingerprint, body, err := goavro.FingerprintFromSOE(record.Value)
		must(t, err)
		if codecs[fingerprint] == nil {
			t.Fatalf("no stored schema has the fingerprint %x", fingerprint)
		}
		decoded, _, err := codecs[fingerprint].NativeFromBinary(body)
		must(t, err)
		rows = append(rows, sinktest.AvroRow(decoded, columns))
	}
	return rows
}

// consume reads a topic's committed records with franz-go.
func consume(t *testing.T, k *kafkatest.Topic, topic string, partitions int32) (records []*kgo.Record) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Config.Brokers...), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxWait(100*time.Millisecond))
	must(t, err)
	defer client.Close()
	ends := stableEnds(ctx, t, client, topic, partitions)
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		must(t, fetches.Err())
		for _, record := range fetches.Records() {
			if !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
		}
	}
	return records
}

// stableEnds gives the last stable offset of each partition that has any records before it.
func stableEnds(ctx context.Context, t *testing.T, client *kgo.Client, topic string, partitions int32) map[int32]int64 {
	const latest, readCommitted = -1, 1
	asked := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for partition := range partitions {
		asked.Partitions = append(asked.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: partition, CurrentLeaderEpoch: -1, Timestamp: latest})
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = readCommitted, []kmsg.ListOffsetsRequestTopic{asked}
	response, err := request.RequestWith(ctx, client)
	must(t, err)
	ends := map[int32]int64{}
	for _, p := range response.Topics[0].Partitions {
		err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		if p.Offset > 0 {
			ends[p.Partition] = p.Offset
		}
	}
	must(t, err)
	return ends
}
