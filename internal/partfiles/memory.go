package partfiles

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/schemas"
)

// Memory is the budget that all the writers of a process share, so that its memory does
// not grow with --num-mappers or the number of topics. Make one, and give it to every sink.
type Memory struct {
	writers  budget        // what open files have not yet written
	spools   budget        // rows that wait for their partition's file
	rewrites chan struct{} // a semaphore, since each merge or compaction holds keys and reads ahead
	// hugeBatch lets one writer at a time make the several copies that a page of huge rows takes.
	hugeBatch sync.Mutex
}

// NewMemory makes the budget of a process.
func NewMemory() *Memory {
	return &Memory{writers: budget{bytes: 64 << 20}, spools: budget{bytes: 32 << 20}, rewrites: make(chan struct{}, 2)}
}

// AcquireRewrite waits until there is memory for another merge or compaction.
func (m *Memory) AcquireRewrite(ctx context.Context) (release func(), err error) {
	select {
	case m.rewrites <- struct{}{}:
		return func() { <-m.rewrites }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const hugeBatchBytes = 16 << 20

// write first tells a writer that holds many rows, as Parquet's does, how many it may hold now.
func (m *Memory) write(w format.Writer, b *schemas.Batch) error {
	limited, holdsRows := w.(interface{ Limit(bytes int) })
	if !holdsRows {
		return w.Write(b)
	}
	if len(b.Data) > hugeBatchBytes {
		m.hugeBatch.Lock()
		defer m.hugeBatch.Unlock()
	}
	limited.Limit(m.writers.share())
	return w.Write(b)
}

// budget is memory that its users have equal shares of.
type budget struct {
	bytes int
	users atomic.Int64
}

func (b *budget) share() int { return b.bytes / int(max(b.users.Load(), 1)) }
