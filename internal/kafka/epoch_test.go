package kafka_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/integration/kafkaproxy"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

// proxiedReal is kafkatest.New behind a proxy.
func proxiedReal(t *testing.T) (*kafkatest.Topic, *kafkaproxy.Proxy) {
	proxy := kafkaproxy.Start(t, kafkatest.New(t).Config.Brokers...)
	return kafkatest.On(t, proxy.Brokers()...), proxy
}

func TestBatchThatArrivesAfterTheAbortMeetsANewEpoch(t *testing.T) {
	k, proxy := proxiedReal(t)
	topic, producer := k.Create(1, nil), newProducer(t, k, "")
	ctx, cancel := context.WithCancel(t.Context())
	release, delivered := make(chan struct{}), make(chan struct{})
	var plainAborts int
	proxy.SetRule(func(request kafkaproxy.Request) kafkaproxy.Action {
		if request.Key == kmsg.EndTxn {
			plainAborts++
		}
		if request.Key != kmsg.Produce {
			return kafkaproxy.Pass
		}
		cancel()
		return kafkaproxy.Action{Until: release, Done: func() { close(delivered) }}
	})
	if err := producer.Send(ctx, batchOf(topic, 0, "late")); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	must(t, producer.Abort(t.Context()))
	proxy.SetRule(nil)
	if plainAborts > 0 {
		t.Error("the abort kept the epoch, so Kafka before 3.6 would take the late batch")
	}
	producer = newProducer(t, k, "")
	close(release)
	<-delivered
	send(t, producer, topic, "next")
	must(t, producer.Commit(t.Context()))
	expect(t, k, topic, 0, "next")
}

func TestProducerGoesOnAfterEveryLostAnswer(t *testing.T) {
	k, proxy := proxiedReal(t)
	topic, producer := k.Create(2, nil), newProducer(t, k, "")
	var want []string
	for _, key := range []kmsg.Key{kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.EndTxn} {
		for _, action := range []kafkaproxy.Action{kafkaproxy.DropRequest, kafkaproxy.DropReply, kafkaproxy.Repeat} {
			proxy.SetRule(kafkaproxy.Once(key, action))
			want = append(want, strings.Repeat("x", len(want)+1))
			send(t, producer, topic, want[len(want)-1])
			must(t, producer.Commit(t.Context()))
		}
	}
	expect(t, k, topic, 0, want...)
}

func TestRepeatedRequestForAnEpochSparesASuccessor(t *testing.T) {
	k, proxy := proxiedReal(t)
	topic, successor := k.Create(1, nil), newProducer(t, k, "")
	send(t, successor, topic, "kept")
	proxy.SetRule(kafkaproxy.Once(kmsg.InitProducerID, kafkaproxy.DropRequest))
	_, err := k.Client.NewOwnedProducer(t.Context(), k.Name, time.Minute, func(context.Context) error { return fault.ErrFenced })
	if !errors.Is(err, fault.ErrFenced) {
		t.Fatalf("got %v", err)
	}
	must(t, successor.Commit(t.Context()))
	expect(t, k, topic, 0, "kept")
}

// Apache Kafka refuses the old epoch, but the embedded broker would give a new one for it.
func TestReplacedProducerCannotRenewItsEpoch(t *testing.T) {
	for _, start := range []func(*testing.T) (*kafkatest.Topic, *kafkaproxy.Proxy){proxied, proxiedReal} {
		k, proxy := start(t)
		topic, old := k.Create(1, nil), newProducer(t, k, "")
		proxy.SetRule(kafkaproxy.Once(kmsg.EndTxn, kafkaproxy.DropReply))
		send(t, old, topic, "first")
		must(t, old.Commit(t.Context()))
		newProducer(t, k, "")
		if err := old.Send(t.Context(), batchOf(topic, 0, "zombie")); !errors.Is(err, kafka.ErrLostTransaction) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestProducerNoticesThatOffsetsWentBack(t *testing.T) {
	k, proxy := proxied(t)
	topic, producer := k.Create(1, nil), newProducer(t, k, "")
	send(t, producer, topic, "a", "b")
	proxy.SetRule(kafkaproxy.Once(kmsg.Produce, kafkaproxy.Action{Edit: func(response kmsg.Response) {
		response.(*kmsg.ProduceResponse).Topics[0].Partitions[0].BaseOffset--
	}}))
	if err := producer.Send(t.Context(), batchOf(topic, 0, "c")); !errors.Is(err, kafka.ErrLostTransaction) {
		t.Fatalf("got %v", err)
	}
}

func throttleFor(wait time.Duration) kafkaproxy.Action {
	return kafkaproxy.Action{Edit: func(response kmsg.Response) {
		response.(kmsg.SetThrottleResponse).SetThrottle(int32(wait.Milliseconds()))
	}}
}

func TestThrottledProducerTakesALongerTimeout(t *testing.T) {
	k, proxy := proxied(t)
	topic, producer := k.Create(1, nil), newProducer(t, k, "")
	proxy.SetRule(kafkaproxy.Once(kmsg.Produce, throttleFor(time.Minute)))
	send(t, producer, topic, "dropped")
	if err := producer.Send(t.Context(), batchOf(topic, 0, "dropped")); !errors.Is(err, fault.ErrReopen) {
		t.Fatalf("a transaction that would time out got %v", err)
	}

	const brokersLimit = 5 * time.Minute
	var granted time.Duration
	proxy.SetRule(func(request kafkaproxy.Request) kafkaproxy.Action {
		asked, ok := request.Decode().(*kmsg.InitProducerIDRequest)
		if !ok {
			return kafkaproxy.Pass
		}
		granted = time.Duration(asked.TransactionTimeoutMillis) * time.Millisecond
		if granted <= brokersLimit {
			return kafkaproxy.Pass
		}
		return kafkaproxy.Action{Edit: func(response kmsg.Response) {
			response.(*kmsg.InitProducerIDResponse).ErrorCode = kerr.InvalidTransactionTimeout.Code
		}}
	})
	producer = newProducer(t, k, "")
	const wait = 200 * time.Millisecond
	proxy.SetRule(kafkaproxy.Once(kmsg.Produce, throttleFor(wait)))
	if granted <= brokersLimit/2 || granted > brokersLimit {
		t.Errorf("the timeout is %v, where brokers allow %v", granted, brokersLimit)
	}
	began := time.Now()
	send(t, producer, topic, "a")
	send(t, producer, topic, "b")
	if time.Since(began) < wait {
		t.Error("the producer did not wait")
	}
	must(t, producer.Commit(t.Context()))
	expect(t, k, topic, 0, "a", "b")
}

func TestReaderChecksANewLeader(t *testing.T) {
	_, cluster := kafkatest.Faulty(t)
	proxy := kafkaproxy.Start(t, cluster.ListenAddrs()...)
	k := kafkatest.On(t, proxy.Brokers()...)
	topic, producer := k.Create(1, nil), newProducer(t, k, "")
	for node, value := range []string{"a", "b"} { // at offsets 0 and 2, in leader epochs 1 and 2
		must(t, cluster.MoveTopicPartition(k.Name, 0, int32(node)))
		send(t, producer, topic, value)
		must(t, producer.Commit(t.Context()))
	}
	must(t, cluster.MoveTopicPartition(k.Name, 0, 2))
	must(t, k.Client.Unchanged(t.Context(), topic))
	for name, test := range map[string]struct {
		readerEpoch, leaderEpoch int32
		leaderEnd                int64
		lost                     bool
	}{
		"nothing is lost":               {1, 1, 2, false},
		"the epoch ends earlier":        {1, 1, 1, true},
		"another epoch has the offsets": {2, 1, 2, true},
		"the leader's list lacks it":    {1, 0, 2, false},
		"the position has no epoch":     {kafka.NoEpoch, 1, 1, false},
	} {
		proxy.SetRule(kafkaproxy.Once(kmsg.OffsetForLeaderEpoch, kafkaproxy.Action{Edit: func(response kmsg.Response) {
			end := &response.(*kmsg.OffsetForLeaderEpochResponse).Topics[0].Partitions[0]
			end.LeaderEpoch, end.EndOffset = test.leaderEpoch, test.leaderEnd
		}}))
		epochs := []int32{test.readerEpoch}
		err := k.Client.Read(t.Context(), kafka.Reading{
			Topic: topic, Partitions: topic.All(), From: []int64{2}, To: []int64{4}, Epochs: epochs,
			Each: func(*kafka.Records) error { return nil },
		})
		_, lost := errors.AsType[*kafka.Truncation](err)
		if lost != test.lost || !lost && (err != nil || !slices.Equal(epochs, []int32{2})) {
			t.Errorf("%s: got %v, at epochs %v", name, err, epochs)
		}
	}
}
