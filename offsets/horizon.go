package offsets

import (
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
)

// Work is a statement or transaction as a database lists it.
type Work struct {
	ID          string
	MaxAge      time.Duration // set where ids can change
	Description string
}

// OpenWork is Work with what repeated listing has shown.
type OpenWork struct {
	Work
	Step  int
	Began time.Time // it was not open before this; zero if it was at the first listing
}

// Observation is what one round of listing shows.
type Observation struct {
	At time.Time // when the round began
	// Cleared is a time such that all work open then has ended.
	Cleared time.Time
	Open    []OpenWork
}

// Horizon follows open work through its steps. Work moves from one step to the
// next, as a transaction does when it is prepared, and may be missed by both
// lists of one round. So a step clears a time only through a list taken after
// the step before it had cleared that time.
type Horizon struct {
	steps    []horizonStep
	previous round
}

// round is when one set of lists was taken.
type round struct{ began, ended time.Time }

type horizonStep struct {
	// absentIn holds, for each piece of open work, the last round that did not list it.
	absentIn map[string]round
	// handedOn holds, for each round by its end, the time that the earlier steps had cleared.
	handedOn []clearing
	cleared  time.Time
}

type clearing struct{ round, cleared time.Time }

// Observe takes the lists of one round, with the times before and after taking them.
func (h *Horizon) Observe(began, ended time.Time, lists [][]Work) Observation {
	if h.steps == nil {
		h.steps = make([]horizonStep, len(lists))
	}
	seen := Observation{At: began, Cleared: began}
	for i, list := range lists {
		step := &h.steps[i]
		step.handedOn = thinned(append(step.handedOn, clearing{ended, seen.Cleared}))
		oldest, absentIn := ended, make(map[string]round, len(list))
		for _, work := range list {
			absent, known := step.absentIn[work.ID]
			switch {
			case work.MaxAge > 0:
				absent = round{began.Add(-work.MaxAge), began.Add(-work.MaxAge)}
			case !known:
				absent = h.previous
			}
			absentIn[work.ID] = absent
			oldest = clock.Earlier(oldest, absent.ended)
			seen.Open = append(seen.Open, OpenWork{Work: work, Step: i, Began: absent.began})
		}
		step.absentIn = absentIn
		seen.Cleared = step.clearUpTo(oldest)
	}
	h.previous = round{began, ended}
	return seen
}

// clearUpTo passes on what had been cleared by the last round that none of the
// work still open can have been part of.
func (s *horizonStep) clearUpTo(oldest time.Time) time.Time {
	later := slices.IndexFunc(s.handedOn, func(c clearing) bool { return c.round.After(oldest) })
	if later < 0 {
		later = len(s.handedOn)
	}
	if later > 0 {
		s.cleared, s.handedOn = s.handedOn[later-1].cleared, s.handedOn[later:]
	}
	return s.cleared
}

// Oldest is the open work that began first.
func (o Observation) Oldest() (OpenWork, bool) {
	if len(o.Open) == 0 {
		return OpenWork{}, false
	}
	return slices.MinFunc(o.Open, func(a, b OpenWork) int { return a.Began.Compare(b.Began) }), true
}

// thinned bounds a history that grows while a transaction stays open for days,
// by dropping every second entry of its older half. Every user of it stays
// correct with entries missing, and only waits or rereads a little more.
func thinned[T any](history []T) []T {
	const most = 2048
	if len(history) < most {
		return history
	}
	kept := history[:0]
	for i, entry := range history {
		if i%2 == 0 || i >= most/2 {
			kept = append(kept, entry)
		}
	}
	return kept
}
