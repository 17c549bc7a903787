package broker_test

import (
	"fmt"
	"testing"

	"github.com/ladle-cdc/ladle/internal/kafka"
)

func TestKilledWithManyTopicsInATransaction(t *testing.T) {
	const topics = 30
	writeAll := func(s *session, value string) {
		var batches []*kafka.Batch
		for n := range topics {
			topic, err := s.client.Ensure(t.Context(), fmt.Sprintf("t%02d", n), 1, nil)
			must(t, err)
			batches = append(batches, &kafka.Batch{Topic: topic})
			batches[n].Add([]byte(value), []byte(value), nil)
		}
		must(t, s.producer.Send(t.Context(), batches...))
	}
	s := start(t, t.TempDir())
	writeAll(s, "a")
	must(t, s.producer.Commit(t.Context()))
	committed := s.files()
	writeAll(s, "b")
	written := s.files()
	must(t, s.producer.Commit(t.Context()))
	marked := s.files()

	const some = "/partitions/t1?-0/*"
	for name, kill := range map[string]struct {
		earlier, later files
		want           []string
	}{
		"amid the rows":    {committed, written, []string{"a", "c"}},
		"amid the markers": {written, marked, []string{"a", "b", "c"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startBetween(t, kill.earlier, kill.later, some, "/pids.log")
			writeAll(s, "c")
			must(t, s.producer.Commit(t.Context()))
			for n := range topics {
				s.expectIn(fmt.Sprintf("t%02d", n), kill.want...)
			}
		})
	}
}
