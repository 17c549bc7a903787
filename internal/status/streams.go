package status

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// streamJobs gives each living process's last word on the tables of a log stream that it has taken on.
func (b *Board) streamJobs(name string) (jobs []sighting, err error) {
	for key, values := range b.values {
		if !strings.HasPrefix(key, jobPrefix) {
			continue
		}
		spoken := map[string]bool{}
		for _, value := range slices.Backward(values) {
			var s sighting
			if err := decode(key, value, &s.record); err != nil {
				return nil, err
			}
			if s.lastBeat, err = b.lastBeat(s.Process); err != nil {
				return nil, err
			}
			waits := s.Phase == stream.Elsewhere || s.Phase == NotFollowed
			if s.Stream == name && !spoken[s.Process] && !waits && b.readAt.Sub(s.lastBeat) < silenceLimit {
				jobs = append(jobs, s)
			}
			spoken[s.Process] = true
		}
	}
	slices.SortFunc(jobs, func(a, b sighting) int { return strings.Compare(a.Topic, b.Topic) })
	return jobs, nil
}

// RunningIn gives a job of a log stream that a process runs now, among the wanted topics, or nil.
// It waits for that process's next heartbeat, so that one which was just killed does not count.
func (b *Board) RunningIn(ctx context.Context, name string, wanted func(topic string) bool) (*State, error) {
	const overdue = beatInterval + 2*publishInterval
	firstBeats := map[string]time.Time{}
	for {
		if err := b.Refresh(ctx); err != nil {
			return nil, err
		}
		jobs, err := b.streamJobs(name)
		if err != nil {
			return nil, err
		}
		mayRun := false
		for _, job := range jobs {
			if !job.Phase.Active() || !wanted(job.Topic) {
				continue
			}
			first, seen := firstBeats[job.Process]
			if !seen {
				firstBeats[job.Process] = job.lastBeat
			} else if job.lastBeat.After(first) {
				return &job.State, nil
			}
			mayRun = mayRun || b.readAt.Sub(job.lastBeat) < overdue
		}
		if !mayRun {
			return nil, nil
		}
		if err := clock.Sleep(ctx, publishInterval/8); err != nil {
			return nil, err
		}
	}
}
