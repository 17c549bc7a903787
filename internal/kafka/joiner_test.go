package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// echo answers with its questions, after a second.
type echo struct {
	joiner[int, []int]
	mu       sync.Mutex
	requests [][]int
	given    int // up, by all askers
}

func (e *echo) send(ctx context.Context, questions []int) ([]int, error) {
	e.mu.Lock()
	e.requests = append(e.requests, questions)
	e.mu.Unlock()
	select {
	case <-time.After(time.Second):
		return questions, nil
	case <-ctx.Done():
		e.mu.Lock()
		defer e.mu.Unlock()
		e.given++
		return nil, ctx.Err()
	}
}

func TestJoinedAnswersAreFresh(t *testing.T) {
	for gap, want := range map[time.Duration][][]int{
		time.Hour:              {{0}, {1, 2, 3}, {4}},
		450 * time.Millisecond: {{0}, {1, 2}, {3, 4}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var e echo
			var askers sync.WaitGroup
			for question := range 5 {
				askers.Go(func() {
					asked := time.Now()
					answer, err := e.ask(t.Context(), question, gap, e.send)
					if err != nil || !slices.Contains(answer, question) || time.Since(asked) < time.Second {
						t.Errorf("question %d got %v, %v after %v", question, answer, err, time.Since(asked))
					}
				})
				time.Sleep(290 * time.Millisecond)
			}
			if askers.Wait(); !slices.EqualFunc(e.requests, want, slices.Equal) {
				t.Errorf("with a gap of %v the requests were %v", gap, e.requests)
			}
		})
	}
}

func TestJoinedRequestLastsWhileAnyAskerWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e echo
		var askers sync.WaitGroup
		ask := func(patience time.Duration, want error) {
			askers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if _, err := e.ask(ctx, 0, time.Hour, e.send); !errors.Is(err, want) {
					t.Errorf("with %v of patience: %v", patience, err)
				}
			})
			synctest.Wait()
		}
		ask(100*time.Millisecond, context.DeadlineExceeded) // alone in the first request
		ask(500*time.Millisecond, context.DeadlineExceeded)
		ask(time.Minute, nil)
		if askers.Wait(); e.given != 1 || len(e.requests) != 2 {
			t.Errorf("%d of %d requests were given up", e.given, len(e.requests))
		}
	})
}
