package topic

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
)

// BenchmarkStreamCommit times a commit of 200 rows, 10 ms after the last, and one that follows at once.
func BenchmarkStreamCommit(b *testing.B) {
	for _, topics := range []int{1, 10, 200} {
		k := kafkatest.New(b)
		x := openStream(b, k)
		sinks := make([]*opened, topics)
		var openers errgroup.Group
		for i := range sinks {
			k := beside(b, k)
			openers.Go(func() (err error) {
				sinks[i], err = x.try(k, keyed(b))
				return err
			})
		}
		must(b, openers.Wait())
		batch := kafkatest.Batch(b, keyed(b), numbered(0, 200/topics)...)
		var n int64
		for _, pause := range []time.Duration{10 * time.Millisecond, 0} {
			b.Run(fmt.Sprintf("%d topics/pause %s", topics, pause), func(b *testing.B) {
				var took []time.Duration
				for b.Loop() {
					time.Sleep(pause)
					began := time.Now()
					for _, s := range sinks {
						must(b, s.Write(b.Context(), 0, batch))
					}
					n++
					must(b, x.commitAt(n, sinks...))
					took = append(took, time.Since(began))
				}
				slices.Sort(took)
				b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
				b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
			})
		}
	}
}
