package kafka_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

// sendRounds sends more rounds than share a round trip, each with the next number, after each of some mishaps.
func sendRounds(t *testing.T, k *kafkatest.Topic, mishaps ...func()) {
	topic, producer := k.Create(3, nil), newProducer(t, k, "")
	var want []string
	for _, mishap := range mishaps {
		var batches []*kafka.Batch
		for range kafka.MostRounds + 2 {
			want = append(want, fmt.Sprint(len(want)))
			for p := range topic.Partitions {
				batches = append(batches, batchOf(topic, p, want[len(want)-1]))
			}
		}
		mishap()
		must(t, producer.Send(t.Context(), batches...))
		for _, last := range batches[len(batches)-topic.Partitions:] {
			if last.End != int64(len(want)) {
				t.Fatalf("partition %d ends at %d after %d records", last.Partition, last.End, len(want))
			}
		}
	}
	must(t, producer.Commit(t.Context()))
	expect(t, k, topic, 0, want...)
}

func TestRoundsKeepTheirOrder(t *testing.T) { sendRounds(t, kafkatest.New(t), func() {}, func() {}) }

func TestRoundsSurviveFaults(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	answer := func(err *kerr.Error) func() {
		return func() { cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: err, Count: 1}) }
	}
	dropSecondRequest := func() {
		requests := 0
		cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			requests++
			return nil, errors.New("drop the connection"), requests == 2
		})
	}
	sendRounds(t, k, answer(kerr.NotLeaderForPartition), answer(kerr.NotLeaderForPartition), answer(kerr.RequestTimedOut),
		dropSecondRequest, cluster.ShufflePartitionLeaders)
}
