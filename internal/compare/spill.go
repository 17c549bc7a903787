package compare

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
)

// spill is a temporary file, made when first needed. It has no name, so even a
// killed process leaves nothing behind.
type spill struct {
	file *os.File
	size int64
}

type extent struct{ at, size int64 }

func (s *spill) write(data []byte) (_ extent, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "ladle-compare-"); err == nil {
			_ = os.Remove(s.file.Name()) // Windows refuses until close
		}
	}
	if err == nil {
		_, err = s.file.Write(data)
	}
	if err != nil {
		return extent{}, fmt.Errorf("comparing needs temporary space: %w; set TMPDIR to a directory with room", err)
	}
	s.size += int64(len(data))
	return extent{s.size - int64(len(data)), int64(len(data))}, nil
}

func (s *spill) close() error {
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	err := file.Close()
	if removal := os.Remove(file.Name()); !errors.Is(removal, os.ErrNotExist) {
		err = errors.Join(err, removal)
	}
	return err
}

// chain is a run of chunks in a spill, and a last one in memory. Each holds whole records.
type chain struct {
	written []extent
	tail    []byte
	records int // counted only by buckets
}

func (c *chain) flush(to *spill) error {
	written, err := to.write(c.tail)
	c.written, c.tail = append(c.written, written), c.tail[:0]
	return err
}

func (c *chain) each(from *spill, buffer *[]byte, each func(chunk []byte) error) error {
	for _, e := range c.written {
		*buffer = slices.Grow((*buffer)[:0], int(e.size))[:e.size]
		if _, err := from.file.ReadAt(*buffer, e.at); err != nil {
			return err
		}
		if err := each(*buffer); err != nil {
			return err
		}
	}
	return each(c.tail)
}

// role says what a record is: a row of a side, or a recalled difference.
type role uint8

const (
	recalled role = iota + 2 // after the sides
	carried

	deletedBit = 0x80
)

// byArrival is the version of a record that has no offset. Below it is "none yet".
const byArrival = -2

type record struct {
	id, hash Hash
	role     role
	deleted  bool
	version  int64
	payload  []byte
}

func (r *record) append(dst []byte) []byte {
	flags := byte(r.role)
	if r.deleted {
		flags |= deletedBit
	}
	dst = append(appendHash(appendHash(dst, r.id), r.hash), flags)
	return appendSized(binary.AppendVarint(dst, r.version), r.payload)
}

func (r *record) read(c *cursor) {
	r.id, r.hash = c.hash(), c.hash()
	flags := c.take(1)[0]
	r.role, r.deleted = role(flags&^deletedBit), flags&deletedBit != 0
	r.version, r.payload = c.number(), c.sized()
}

const (
	fanOut = 256
	// maxDepth is the number of bytes in an id. Each level of buckets uses one.
	maxDepth = 16
)

// buckets shares out records by one byte of their ids, and keeps their order.
type buckets struct {
	depth, chunkBytes int
	file              spill
	chains            [fanOut]chain
}

func newBuckets(budget, depth int) *buckets {
	return &buckets{depth: depth, chunkBytes: budget / 4 / fanOut}
}

func (b *buckets) add(records []byte) error {
	var r record
	for c := cursor(records); len(c) > 0; {
		whole := c
		r.read(&c)
		whole = whole[:len(whole)-len(c)]
		chain := &b.chains[whole[b.depth]]
		chain.records++
		if len(chain.tail) > 0 && len(chain.tail)+len(whole) > b.chunkBytes {
			if err := chain.flush(&b.file); err != nil {
				return err
			}
		}
		if len(whole) <= b.chunkBytes {
			if chain.tail == nil && b.chunkBytes <= 1<<20 { // its pages cost nothing until they are used
				chain.tail = make([]byte, 0, b.chunkBytes)
			}
			chain.tail = append(chain.tail, whole...)
			continue
		}
		written, err := b.file.write(whole) // no bucket keeps a buffer that large
		if err != nil {
			return err
		}
		chain.written = append(chain.written, written)
	}
	return nil
}

func (b *buckets) close() error { return b.file.close() }
