package binlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"
)

const (
	chunkBytes = 256 << 10
	chunks     = 3
)

// ErrClosed is what a closed Stream gives.
var ErrClosed = errors.New("the binlog's reader was closed")

// chunk is the events that arrived together.
type chunk struct {
	data   []byte
	events []event
	err    error // follows the events
}

// Stream carries events from the goroutine that receives them, verifies them
// and unpacks them, to a Reader, which can then wait with a deadline.
type Stream struct {
	full, free chan *chunk
	closed     chan struct{}

	reading *chunk
	next    int
	timer   *time.Timer
}

// NewStream makes one for a single call of Receive.
func NewStream() *Stream {
	s := &Stream{full: make(chan *chunk, chunks), free: make(chan *chunk, chunks), closed: make(chan struct{}), timer: time.NewTimer(0)}
	for range chunks {
		s.free <- &chunk{data: make([]byte, 0, chunkBytes)}
	}
	return s
}

// Close ends a wait at either end. Receive also needs its connection to be closed.
func (s *Stream) Close() { close(s.closed) }

// take is nil if the deadline or the wake comes first. The event lasts until the next call.
func (s *Stream) take(deadline time.Time, wake <-chan struct{}) (*event, error) {
	for s.reading == nil || s.next == len(s.reading.events) {
		if done := s.reading; done != nil {
			if done.err != nil {
				return nil, done.err
			}
			clear(done.events)
			done.data, done.events, s.reading = done.data[:0], done.events[:0], nil
			s.free <- done
		}
		var expired <-chan time.Time
		if !deadline.IsZero() {
			wait := time.Until(deadline)
			if wait <= 0 {
				return nil, nil
			}
			s.timer.Reset(wait)
			expired = s.timer.C
		}
		select {
		case s.reading = <-s.full:
			s.next = 0
		case <-expired:
			return nil, nil
		case <-wake:
			return nil, nil
		case <-s.closed:
			return nil, ErrClosed
		}
	}
	s.next++
	return &s.reading.events[s.next-1], nil
}

// receiver is the receiving goroutine's part of a Stream.
type receiver struct {
	stream  *Stream
	packets packets
	filling *chunk
	header  [headerSize]byte
	trailer [checksumSize]byte

	checksums bool
	sum       uint32
	offset    uint64
	zstd      *zstd.Decoder
}

// Receive reads the answer to a Request until that fails, which the Reader then reports.
func (s *Stream) Receive(from io.Reader) {
	r := &receiver{stream: s, packets: packets{in: bufio.NewReaderSize(from, chunkBytes)}, filling: <-s.free, checksums: true}
	var err error
	for err == nil {
		if err = r.receive(); err == nil && r.packets.in.Buffered() == 0 {
			err = r.flush()
		}
	}
	if r.zstd != nil {
		r.zstd.Close()
	}
	if r.filling != nil {
		r.filling.err = err
		s.full <- r.filling
	}
}

func (r *receiver) flush() error {
	r.stream.full <- r.filling
	select {
	case r.filling = <-r.stream.free:
		return nil
	case <-r.stream.closed:
		r.filling = nil
		return ErrClosed
	}
}

// Read adds what it reads to the checksum.
func (r *receiver) Read(b []byte) (int, error) {
	n, err := r.packets.Read(b)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, b[:n])
	return n, err
}

func (r *receiver) receive() error {
	if err := r.packets.begin(); err != nil {
		return err
	}
	r.sum = 0
	e, size, err := r.readHeader(r)
	if err != nil {
		return err
	}
	r.locate(&e, size+headerSize)
	hasTrailer := r.checksums || e.kind == formatEvent
	if hasTrailer {
		size -= checksumSize
	}
	if e.kind == payloadEvent {
		return r.receivePayload(e, size)
	}
	if err := r.readBody(r, &e, size); err != nil {
		return err
	}
	if e.kind == formatEvent {
		if len(e.body) == 0 || e.body[len(e.body)-1] > 1 {
			return ErrMalformed
		}
		r.checksums = e.body[len(e.body)-1] == 1
	}
	if err := r.verify(hasTrailer); err != nil {
		return err
	}
	if e.kind == rotateEvent {
		c := cursor{rest: e.body}
		r.offset = c.fixed(8)
	}
	r.filling.events = append(r.filling.events, e)
	return nil
}

func (r *receiver) readHeader(from io.Reader) (e event, bodySize int64, err error) {
	if _, err := io.ReadFull(from, r.header[:]); err != nil {
		return e, 0, endedEarly(err)
	}
	e = event{kind: r.header[4], time: binary.LittleEndian.Uint32(r.header[:]), server: binary.LittleEndian.Uint32(r.header[5:])}
	return e, int64(binary.LittleEndian.Uint32(r.header[9:])) - headerSize, nil
}

// locate widens the header's offset, which wraps at 4 GiB. MariaDB from 11.4 gives none inside a transaction.
func (r *receiver) locate(e *event, size int64) {
	const artificial = 0x20
	stated := binary.LittleEndian.Uint32(r.header[13:])
	isInFile := r.header[17]&artificial == 0 && e.kind != heartbeatEvent && e.kind != formatEvent &&
		e.kind != rotateEvent && e.kind != startEncryptionEvent
	switch ahead := stated - uint32(r.offset); {
	case stated == 0 && isInFile:
		r.offset += uint64(size)
	case stated > uint32(r.offset), isInFile && ahead < 1<<31:
		r.offset += uint64(ahead)
	}
	e.end = r.offset
}

func (r *receiver) readBody(from io.Reader, e *event, size int64) error {
	if size < 0 {
		return ErrMalformed
	}
	kept := int(size)
	if e.cut = size > MaxEventBytes; e.cut {
		kept = keptOfLarge
	}
	if len(r.filling.events) > 0 && len(r.filling.data)+kept+headerSize > chunkBytes {
		if err := r.flush(); err != nil {
			return err
		}
	}
	// The header's room is taken too, so that empty events fill a chunk.
	data := r.filling.data
	if end := len(data) + kept + headerSize; end <= chunkBytes {
		e.body, r.filling.data = data[len(data):len(data)+kept], data[:end]
	} else {
		e.body, r.filling.data = make([]byte, kept), data[:chunkBytes]
	}
	_, err := io.ReadFull(from, e.body)
	if err == nil && e.cut {
		_, err = io.CopyN(io.Discard, from, size-keptOfLarge)
	}
	return endedEarly(err)
}

func (r *receiver) verify(hasTrailer bool) error {
	if hasTrailer {
		if _, err := io.ReadFull(&r.packets, r.trailer[:]); err != nil {
			return endedEarly(err)
		}
	}
	if r.checksums && binary.LittleEndian.Uint32(r.trailer[:]) != r.sum {
		return fmt.Errorf("the binlog is damaged: the event that ends at offset %d has a wrong checksum", r.offset)
	}
	return r.packets.end()
}

func endedEarly(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrMalformed
	}
	return err
}
