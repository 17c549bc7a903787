// Package kafkatest gives tests a cluster, and a client for it that Ladle did not write.
package kafkatest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// Topic is a name of the test's own on a cluster. The topic is not yet created,
// and is deleted after the test.
type Topic struct {
	Name   string
	Config kafka.Config
	Client *kafka.Client

	t     testing.TB
	admin *kgo.Client
}

// New uses Apache Kafka, or the embedded broker under -short.
func New(t testing.TB) *Topic {
	t.Helper()
	if !testing.Short() {
		return On(t, strings.Split(testenv.Brokers(t), ",")...)
	}
	embedded, err := broker.Start(t.TempDir(), "")
	Must(t, err)
	t.Cleanup(func() { Must(t, embedded.Close()) })
	return On(t, embedded.Addr())
}

// Faulty uses three fake brokers, which the test can make fail.
func Faulty(t testing.TB) (*Topic, *kfake.Cluster) {
	t.Helper()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3))
	Must(t, err)
	t.Cleanup(cluster.Close)
	return On(t, cluster.ListenAddrs()[0]), cluster
}

// On uses the cluster at those addresses.
func On(t testing.TB, brokers ...string) *Topic {
	t.Helper()
	admin, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.RequestRetries(0))
	Must(t, err)
	topic := &Topic{Name: testenv.Name(t), Config: kafka.Config{Brokers: brokers, Shared: kafka.NewShared()}, t: t, admin: admin}
	topic.Client = kafka.NewClient(topic.Config)
	t.Cleanup(func() {
		_ = topic.delete() // it may never have been created
		topic.Client.Close()
		admin.Close()
	})
	return topic
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Mentions fails the test unless there is an error with all those words.
func Mentions(t testing.TB, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("want an error with %q, got: %v", word, err)
		}
	}
}

// Create makes the topic.
func (k *Topic) Create(partitions int, settings kafka.Settings) *kafka.Topic {
	k.t.Helper()
	topic, err := k.Client.Ensure(k.t.Context(), k.Name, partitions, settings)
	Must(k.t, err)
	return topic
}

func (k *Topic) delete() error {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{k.Name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &k.Name}}
	response, err := request.RequestWith(ctx, k.admin)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

// Delete removes the topic.
func (k *Topic) Delete() {
	k.t.Helper()
	Must(k.t, k.delete())
	k.await(func(topic *kafka.Topic) bool { return topic == nil })
}

// Grow raises the number of partitions.
func (k *Topic) Grow(partitions int) {
	k.t.Helper()
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: k.Name, Count: int32(partitions)}}
	response, err := request.RequestWith(k.t.Context(), k.admin)
	Must(k.t, err)
	Must(k.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	k.await(func(topic *kafka.Topic) bool { return topic.Partitions == partitions })
}

func (k *Topic) await(done func(*kafka.Topic) bool) {
	k.t.Helper()
	for {
		topic, err := k.Client.Describe(k.t.Context(), k.Name)
		Must(k.t, err)
		if done(topic) {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Trim deletes the records of partition 0 that come before an offset.
func (k *Topic) Trim(offset int64) {
	k.t.Helper()
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{
		{Topic: k.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}
	response, err := request.RequestWith(k.t.Context(), k.admin)
	Must(k.t, err)
	Must(k.t, kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
}

// Produce writes values to partition 0, outside any transaction.
func (k *Topic) Produce(codec kgo.CompressionCodec, values ...string) {
	k.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Config.Brokers...), kgo.DefaultProduceTopic(k.Name),
		kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	Must(k.t, err)
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, kgo.KeyStringRecord(value, value))
	}
	Must(k.t, client.ProduceSync(k.t.Context(), records...).FirstErr())
}
