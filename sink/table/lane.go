package table

import (
	"context"
	"slices"

	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// chunkBytes makes a statement's round trips small beside the server's work.
	chunkBytes = 2 << 20
	// allChunkBytes bounds the chunks being filled. As many again are loading,
	// and each keeps its records too.
	allChunkBytes = 8 << 20
	// partBits leaves room in a sequence number for a file part's rank above the count of records.
	partBits = 40
)

// chunk is encoded rows on their way to the database.
type chunk struct {
	staged  bool // encoded for the stage, not for the target
	variant bool // some key is spelled in a way that only the stage keeps
	data    []byte
	ends    []int
	records []record  // parallel to ends
	batches []*source // what the records came from, to name a bad one

	// The buffers that the batches share.
	raw     []byte
	rawEnds []int
	offsets []int64
}

type record struct{ batch, row int32 }

type source struct {
	*schemas.Batch
	sequence int64 // of its first row
}

func (c *chunk) reset() {
	if cap(c.data) > 4*chunkBytes || cap(c.raw) > 4*chunkBytes { // do not keep what one huge row needed
		*c = chunk{}
	}
	clear(c.batches)
	c.variant = false
	c.raw, c.rawEnds, c.offsets = c.raw[:0], c.rawEnds[:0], c.offsets[:0]
	c.data, c.ends, c.records = c.data[:0], c.ends[:0], c.records[:0]
	c.batches = c.batches[:0]
}

// lane fills one chunk while its other one loads.
type lane struct {
	sink         *Sink
	number       int
	limit        int
	encoder      *encoder
	filling, out *chunk
	done         chan error // of the chunk that is out; nil when none is

	// Since the last commit:
	link    int           // where its rows go
	sent    bool          // whether link is settled
	staging bool          // later rows must not overtake staged ones
	first   map[int]int64 // each partition's first offset
}

func newLane(s *Sink, number, limit int) *lane {
	return &lane{sink: s, number: number, limit: limit, encoder: newEncoder(s), filling: new(chunk), out: new(chunk), first: map[int]int64{}}
}

func (l *lane) reset() {
	l.link, l.sent, l.staging = 0, false, false
	clear(l.first)
}

// mayInsertAll reports whether the job has no use for a stage. Rows that refer to
// each other are staged so that one statement sees them all.
func (s *Sink) mayInsertAll() bool {
	r := s.route
	return r.mode == Insert && !s.config.Replay && r.call == "" && !r.target.SelfReferencing
}

// mayInsert reports whether a batch can go straight into the target. For an
// upsert that is a guess, which the unique index checks: see insertOrStage.
func (s *Sink) mayInsert(b *schemas.Batch) bool {
	r := s.route
	return s.mayInsertAll() || r.mode == AllowInsert && s.claimed && r.unique && !r.target.SelfReferencing &&
		(b.Fresh || s.beganEmpty) && !s.collided.Load() && !s.mayRoute() && !slices.Contains(b.Deleted, true)
}

func (l *lane) write(ctx context.Context, b *schemas.Batch) error {
	s := l.sink
	if b.Len() == 0 {
		return nil
	}
	l.staging = l.staging || !s.mayInsert(b)
	if l.staging != l.filling.staged {
		if err := l.send(ctx, false); err != nil {
			return err
		}
	}
	if err := l.backUp(ctx, len(b.Data)); err != nil {
		return err
	}
	c := l.filling
	kept := &source{Batch: c.keep(b), sequence: s.sequence.Add(int64(b.Len())) - int64(b.Len())}
	if !s.streams() { // files are read side by side, and a later part's record must win
		kept.sequence += int64(b.Partition) << partBits
	} else if _, seen := l.first[b.Partition]; !seen {
		l.first[b.Partition] = b.Offsets[0]
	}
	c.staged, c.batches = l.staging, append(c.batches, kept)
	// Growing row by row would copy each buffer five times over.
	c.data, c.ends, c.records = slices.Grow(c.data, 2*min(len(b.Data), schemas.BatchBytes)), slices.Grow(c.ends, b.Len()), slices.Grow(c.records, b.Len())
	for row := range b.Len() {
		if err := l.encoder.add(c, record{int32(len(c.batches) - 1), int32(row)}); err != nil {
			return err
		}
	}
	if max(len(c.data), len(c.raw)+24*len(c.rawEnds)) >= l.limit {
		return l.send(ctx, true)
	}
	return nil
}

// keep copies a batch, which its source will reuse.
func (c *chunk) keep(b *schemas.Batch) *schemas.Batch {
	return &schemas.Batch{
		Table: b.Table, Locate: b.Locate, Deleted: slices.Clone(b.Deleted),
		Data: stash(&c.raw, b.Data), Ends: stash(&c.rawEnds, b.Ends), Offsets: stash(&c.offsets, b.Offsets),
	}
}

func stash[T any](buffer *[]T, items []T) []T {
	*buffer = append(*buffer, items...)
	return (*buffer)[len(*buffer)-len(items):]
}

// send starts loading the chunk that was being filled. Only a lane that fills a
// whole chunk takes a connection of its own, so a small commit is one transaction.
func (l *lane) send(ctx context.Context, full bool) error {
	if len(l.filling.ends) == 0 {
		l.filling.reset()
		return nil
	}
	if err := l.wait(ctx); err != nil {
		return err
	}
	s := l.sink
	if !l.sent && full {
		if err := s.links[0].borrow(ctx); err != nil {
			return err
		}
		if own := l.number % len(s.links); s.links[own].borrow(ctx) == nil {
			l.link = own
		}
	}
	c, done, to := l.filling, make(chan error, 1), s.links[l.link]
	l.filling, l.out, l.done, l.sent = l.out, c, done, true
	s.loading.Go(func() {
		err := to.load(s.life, c)
		c.reset()
		done <- err
	})
	return nil
}

func (l *lane) wait(ctx context.Context) error {
	if l.done == nil {
		return nil
	}
	select {
	case err := <-l.done:
		l.done = nil
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
