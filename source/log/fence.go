package log

import (
	"context"
	"sync"
)

// fenceQueue lets the reads that end together share one fence.
type fenceQueue struct {
	wanted chan struct{}

	mu      sync.Mutex
	next    chan struct{}   // for the fence that has not been put into the log yet, if one is wanted
	emitted []chan struct{} // oldest first
	passed  uint64          // fences are numbered from one
}

func newFenceQueue() fenceQueue { return fenceQueue{wanted: make(chan struct{}, 1)} }

// fence returns when the stream has written every transaction that is visible now.
func (s *session) fence(ctx context.Context) error {
	q := &s.fences
	q.mu.Lock()
	if q.next == nil {
		q.next = make(chan struct{})
		notify(q.wanted)
	}
	passed := q.next
	q.mu.Unlock()
	select {
	case <-passed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) emitFences() error {
	q := &s.fences
	for number := uint64(1); ; number++ {
		select {
		case <-q.wanted:
		case <-s.life.Done():
			return context.Cause(s.life)
		}
		q.mu.Lock()
		q.emitted, q.next = append(q.emitted, q.next), nil
		q.mu.Unlock()
		if err := s.reader.Fence(s.life, number); err != nil {
			return err
		}
	}
}

// pass wakes the reads that wait for a fence, or for an earlier one.
func (q *fenceQueue) pass(number uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for ; q.passed < number && len(q.emitted) > 0; q.passed++ {
		close(q.emitted[0])
		q.emitted = q.emitted[1:]
	}
}
