package table

import (
	"sync"
	"time"
)

// serialFor is how long a table keeps to one connection after a lock timeout.
const serialFor = 10 * time.Minute

// RetryState is what one attempt of a job tells the next. A sink does not wait
// inside its transaction, whose locks may be what the other side needs. It ends
// the attempt, so its timers have to outlive it. The zero value is ready for use.
type RetryState struct {
	mu              sync.Mutex
	lockTimeoutAt   time.Time
	parentWaitBegan time.Time
}

func (r *RetryState) noteLockTimeout() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lockTimeoutAt = time.Now()
}

func (r *RetryState) needsOneConnection() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.lockTimeoutAt) < serialFor
}

// noteMissingParent gives how long foreign keys have kept any rows from being committed.
func (r *RetryState) noteMissingParent() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parentWaitBegan.IsZero() {
		r.parentWaitBegan = time.Now()
	}
	return time.Since(r.parentWaitBegan)
}

func (r *RetryState) noteCommit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.parentWaitBegan = time.Time{}
}
