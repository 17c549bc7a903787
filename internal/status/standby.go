package status

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// NotFollowed is the phase of a table whose log stream runs in a process that does not name the table.
const NotFollowed stream.Phase = "not followed"

const (
	standbyCheckInterval = 5 * time.Second
	// notFollowedAfter gives the stream's process the time to find a new table by its glob.
	notFollowedAfter = 14 * time.Second
)

// standby is a table of a log stream. A group gives a whole stream to one process, so the
// table may wait here for a process that will never run it. Its status then says so.
type standby struct {
	job         interface{ Status() stream.Status }
	missedSince time.Time // only the publishing goroutine uses it
	notFollowed atomic.Pointer[stream.Failure]
}

func (s *standby) Status() stream.Status {
	status := s.job.Status()
	if why := s.notFollowed.Load(); why != nil && status.Phase == stream.Elsewhere {
		status.Phase, status.Warning, status.Began, status.Current = NotFollowed, why.Message, why.At, time.Time{}
	}
	return status
}

// checkStandbys asks Kafka only while a table of this process waits for its stream.
func (p *Publisher) checkStandbys(ctx context.Context) error {
	if time.Since(p.checked) < standbyCheckInterval {
		return nil
	}
	waiting := map[string][]Local{}
	for _, local := range p.Jobs() {
		s, ok := local.Job.(*standby)
		switch {
		case !ok:
		case s.job.Status().Phase == stream.Elsewhere:
			waiting[local.Stream] = append(waiting[local.Stream], local)
		default:
			s.clear()
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	p.checked = time.Now()
	if err := p.others.Refresh(ctx); err != nil {
		return err
	}
	for name, tables := range waiting {
		jobs, err := p.others.streamJobs(name)
		if err != nil {
			return err
		}
		owner := slices.IndexFunc(jobs, func(s sighting) bool { return s.Phase.Active() })
		for _, table := range tables {
			s, _ := table.Job.(*standby)
			if owner < 0 || slices.ContainsFunc(jobs, func(s sighting) bool { return s.Topic == table.Topic }) {
				s.clear()
			} else {
				s.noteMissing(table, jobs[owner].Process)
			}
		}
	}
	return nil
}

func (s *standby) clear() {
	s.missedSince = time.Time{}
	s.notFollowed.Store(nil)
}

func (s *standby) noteMissing(table Local, owner string) {
	if s.missedSince.IsZero() {
		s.missedSince = time.Now()
	}
	if time.Since(s.missedSince) < notFollowedAfter || s.notFollowed.Load() != nil {
		return
	}
	why := fmt.Sprintf("process %s runs log stream %s, and does not name this table; "+
		"restart it with one command for all the tables, or give this command a --stream of its own", owner, table.Stream)
	slog.Error("no process follows the table", "job", table.Topic, "cause", why)
	s.notFollowed.Store(&stream.Failure{Message: why, At: s.missedSince})
}
