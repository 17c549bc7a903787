package kafka_test

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

func TestMarkerRetentionIsShortenedUnlessSet(t *testing.T) {
	for want, settings := range map[time.Duration]kafka.Settings{20 * time.Minute: nil, time.Hour: {"delete.retention.ms": "3600000"}} {
		k := kafkatest.New(t)
		log := k.Create(1, settings)
		must(t, k.Client.ShortenMarkerRetention(t.Context(), log))
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) { // a broker hears of it a moment later
			now, err := k.Client.Settings(t.Context(), log)
			if must(t, err); now.Duration("delete.retention.ms") == want {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("got %s, want %s", now.Duration("delete.retention.ms"), want)
			}
		}
	}
}

func TestRefusedMarkerRetentionNamesTheSetting(t *testing.T) {
	k, cluster := kafkatest.Faulty(t)
	cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.IncrementalAlterConfigs}, Err: kerr.TopicAuthorizationFailed})
	kafkatest.Mentions(t, k.Client.ShortenMarkerRetention(t.Context(), k.Create(1, nil)), "delete.retention.ms=1200000", "AlterConfigs")
}

func TestLatestGoesByOffsetsAndNotByMarkers(t *testing.T) {
	k, ctx := kafkatest.New(t), t.Context()
	log, first, second := k.Create(1, nil), newProducer(t, k, "1"), newProducer(t, k, "2")
	first.Log, second.Log = log, log
	must(t, first.Put(ctx, log, kafka.Entry{Key: "a", Value: []byte("earlier")}))
	must(t, second.Put(ctx, log, kafka.Entry{Key: "a", Value: []byte("later")}))
	must(t, errors.Join(second.Commit(ctx), second.AwaitMarkers(ctx), first.Commit(ctx), first.AwaitMarkers(ctx)))
	entries, err := k.Client.Latest(ctx, k.Name, func([]byte) bool { return true })
	if must(t, err); len(entries) != 1 || string(entries[0].Value) != "later" {
		t.Fatalf("got %q", entries)
	}
}
