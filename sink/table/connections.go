package table

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// unbackedBytes is how much a lane gathers before it waits for a connection. So
// only as many sinks as there are connections hold large buffers.
const unbackedBytes = 16 << 10

// Connections lets any number of sinks share a few connections. A sink borrows
// one from its first large write to its commit. It stays open for that sink
// until another needs its place.
//
// Invariant: a sink waits only for its first connection, while it has none.
// Otherwise sinks could wait for each other. See TestManyTopicsShareFewConnections
// in integration/cluster.
type Connections struct {
	places *semaphore.Weighted

	mu      sync.Mutex
	resting []*resting // the oldest first; each has a place
	waiting int
}

// resting is a sink's connection between two commits.
type resting struct {
	owner   *Sink
	session db.Session
	stage   stage
}

// NewConnections allows so many at once.
func NewConnections(most int) *Connections {
	return &Connections{places: semaphore.NewWeighted(int64(most))}
}

// take gives a place, with the owner's connection if that is still open. It
// fails without wait if all are busy.
func (c *Connections) take(ctx context.Context, owner *Sink, wait bool) (*resting, error) {
	if own := c.reclaim(owner); own != nil {
		return own, nil
	}
	c.mu.Lock()
	switch {
	case c.places.TryAcquire(1):
		c.mu.Unlock()
		return new(resting), nil
	case len(c.resting) > 0:
		oldest := c.resting[0]
		c.resting = slices.Delete(c.resting, 0, 1)
		c.mu.Unlock()
		_ = oldest.session.Close() // it has no transaction
		return new(resting), nil
	case !wait:
		c.mu.Unlock()
		return nil, errAllBusy
	}
	c.waiting++
	c.mu.Unlock()
	err := c.places.Acquire(ctx, 1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting--
	return new(resting), err
}

var (
	errAllBusy = errors.New("all connections are busy")
	errGivenUp = fault.Transient(errors.New("its connection was closed after an error"))
)

func (c *Connections) reclaim(owner *Sink) *resting {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.resting, func(r *resting) bool { return r.owner == owner })
	if i < 0 {
		return nil
	}
	own := c.resting[i]
	c.resting = slices.Delete(c.resting, i, i+1)
	return own
}

// giveBack frees a place, or lets its connection rest there while nobody waits.
func (c *Connections) giveBack(r *resting) {
	c.mu.Lock()
	rests := r.session != nil && c.waiting == 0
	if rests {
		c.resting = append(c.resting, r)
	}
	c.mu.Unlock()
	if rests {
		return
	}
	if r.session != nil {
		_ = r.session.Close() // it has no transaction
	}
	c.places.Release(1)
}

// borrow gets a link its place. Only the first link waits for one.
func (l *link) borrow(ctx context.Context) error {
	s := l.sink
	if s.config.Connections == nil {
		return nil
	}
	s.borrowing.Lock()
	defer s.borrowing.Unlock()
	if l.placed {
		return nil
	}
	r, err := s.config.Connections.take(ctx, s, l == s.links[0])
	if err == nil {
		l.placed, l.session, l.stage = true, r.session, r.stage
	}
	return err
}

// giveBack follows a commit, or the closing of the links.
func (s *Sink) giveBack() {
	for i, l := range s.links {
		if !l.placed {
			continue
		}
		if i > 0 {
			_ = l.close() // it has no transaction
		}
		s.config.Connections.giveBack(&resting{s, l.session, l.stage})
		l.placed, l.session, l.stage = false, nil, stage{}
		for _, lane := range s.lanes {
			lane.filling.recycle()
			lane.out.recycle()
		}
	}
}

// closeResting ends the connection that a sink left open.
func (s *Sink) closeResting() {
	if c := s.config.Connections; c != nil {
		if own := c.reclaim(s); own != nil {
			_ = own.session.Close() // it has no transaction
			c.giveBack(new(resting))
		}
	}
}

// makeRoom finds a place for one more session. An open sink asks only when its
// attempt is over, so it gives up its own connection for it.
func (s *Sink) makeRoom(ctx context.Context) (done func(), err error) {
	c := s.config.Connections
	switch {
	case c == nil:
		return func() {}, nil
	case len(s.links) == 0:
		_, err := c.take(ctx, s, true)
		return func() { c.giveBack(new(resting)) }, err
	}
	l := s.links[0]
	if err := l.borrow(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	_ = l.close() // whatever it had is dropped
	if l.failed == nil {
		l.failed = errGivenUp
	}
	return l.mu.Unlock, nil
}

// spareChunks passes large buffers from sinks that have committed to those that write.
var spareChunks sync.Pool

func (c *chunk) recycle() {
	if cap(c.raw) > unbackedBytes {
		c.reset()
		spareChunks.Put(new(*c))
		*c = chunk{}
	}
}

// backUp waits for a connection before a lane's chunk grows large.
func (l *lane) backUp(ctx context.Context, more int) error {
	s, c := l.sink, l.filling
	if s.config.Connections == nil || len(c.raw)+more <= unbackedBytes {
		return nil
	}
	if err := s.links[0].borrow(ctx); err != nil {
		return err
	}
	if len(c.ends) == 0 && cap(c.raw) <= unbackedBytes {
		if spare, ok := spareChunks.Get().(*chunk); ok {
			*c = *spare
		}
	}
	return nil
}
