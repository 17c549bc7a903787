package snapshot

import (
	"context"
	"slices"
	"sync"

	"github.com/ladle-cdc/ladle/offsets"
)

// Queue hands out ranges of keys, cutting them as they are needed, and
// knows at any moment which keys remain.
type Queue struct {
	cutter  *Cutter
	cutting sync.Mutex // held while one worker asks the database

	mu      sync.Mutex
	waiting []*offsets.Chunk // the last may be open at the top, and then is still to be cut
	running []*offsets.Chunk
}

// NewQueue starts with the chunks of a position. One that is open at both ends is the whole table.
func NewQueue(c *Cutter, remaining []offsets.Chunk) *Queue {
	q := &Queue{cutter: c}
	for _, chunk := range remaining {
		q.waiting = append(q.waiting, &chunk)
	}
	return q
}

// Take is the next chunk, or nil when none waits.
func (q *Queue) Take(ctx context.Context) (*offsets.Chunk, error) {
	q.cutting.Lock()
	defer q.cutting.Unlock()
	if len(q.waiting) == 0 {
		return nil, nil
	}
	next := *q.waiting[0]
	var rest []*offsets.Chunk
	if next.UpTo == nil {
		var err error
		if next, err = q.cutter.cut(ctx, next.After); err != nil {
			return nil, err
		}
		if next.UpTo != nil {
			rest = append(rest, &offsets.Chunk{After: next.UpTo})
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting, q.running = append(q.waiting[1:], rest...), append(q.running, &next)
	return &next, nil
}

// Advance records that a chunk's rows have been written up to a key.
func (q *Queue) Advance(chunk *offsets.Chunk, key []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	chunk.After = key
}

// Finish records that all of a chunk's rows have been written.
func (q *Queue) Finish(chunk *offsets.Chunk) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running = slices.DeleteFunc(q.running, func(c *offsets.Chunk) bool { return c == chunk })
}

// Remaining is what a position stores.
func (q *Queue) Remaining() []offsets.Chunk {
	q.mu.Lock()
	defer q.mu.Unlock()
	var chunks []offsets.Chunk
	for _, chunk := range slices.Concat(q.running, q.waiting) {
		chunks = append(chunks, *chunk)
	}
	return chunks
}
