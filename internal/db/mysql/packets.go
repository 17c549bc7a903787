package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// maxFrame is the most bytes after one header. A full frame is continued by the next.
	maxFrame   = 1<<24 - 1
	headerSize = 4

	capabilityDeprecateEOF = 1 << 24
)

// The first byte of a reply.
const (
	replyOK        = 0x00
	replyLocalFile = 0xfb
	replyEnd       = 0xfe
	replyError     = 0xff
)

var errMalformed = errors.New("the server sent a malformed packet")

var readBuffers = typed.Pool[*[256 << 10]byte]{New: func() *[256 << 10]byte { return new([256 << 10]byte) }}

// wire sends commands and reads packets on a connection borrowed from the
// driver. The protocol carries no state from one whole reply to the next
// command, so the driver can go on afterwards.
type wire struct {
	conn     net.Conn
	timeout  time.Duration // of each read; zero for none
	sendsEOF bool          // an older server or a proxy ends each list of fields with a packet
	midReply bool          // the connection is of no use until the rest has been read

	buffer *[256 << 10]byte
	unread []byte
	large  []byte // holds a packet that the buffer cannot
	// dropped counts the bytes by which the last packet was cut short, being
	// larger than any row may be.
	dropped int
	// warnings counts those of the last statement that ended.
	warnings int
}

// borrowWire reaches into the driver for its connection, after TLS, which it
// does not export. Every test of Read fails if a new version moves the fields.
func borrowWire(driverConn any, timeout time.Duration) (*wire, error) {
	inner := reflect.ValueOf(driverConn).Elem()
	conn, capabilities := inner.FieldByName("netConn"), inner.FieldByName("capabilities")
	if !conn.IsValid() || conn.Type() != reflect.TypeFor[net.Conn]() || !capabilities.CanUint() {
		return nil, errors.New("this build has a version of go-sql-driver/mysql that Ladle cannot read rows from")
	}
	w := &wire{
		conn:     *(*net.Conn)(conn.Addr().UnsafePointer()),
		timeout:  timeout,
		sendsEOF: capabilities.Uint()&capabilityDeprecateEOF == 0,
		buffer:   readBuffers.Get(),
	}
	return w, w.conn.SetDeadline(time.Time{})
}

func (w *wire) release() { readBuffers.Put(w.buffer) }

func (w *wire) send(command byte, argument []byte) error {
	rest := append([]byte{command}, argument...)
	var frames []byte
	for sequence, size := 0, maxFrame; size == maxFrame; sequence++ {
		size = min(len(rest), maxFrame)
		frames = append(binary.LittleEndian.AppendUint32(frames, uint32(size|sequence<<24)), rest[:size]...)
		rest = rest[size:]
	}
	w.midReply = true
	_, err := w.conn.Write(frames)
	return err
}

// take is the next n bytes, which must fit the buffer. They last until the next call.
func (w *wire) take(n int) ([]byte, error) {
	if len(w.unread) < n {
		if w.timeout > 0 {
			if err := w.conn.SetReadDeadline(time.Now().Add(w.timeout)); err != nil {
				return nil, err
			}
		}
		kept := copy(w.buffer[:], w.unread)
		added, err := io.ReadAtLeast(w.conn, w.buffer[kept:], n-kept)
		if err != nil {
			return nil, fmt.Errorf("connection lost: %w", err)
		}
		w.unread = w.buffer[:kept+added]
	}
	taken := w.unread[:n:n]
	w.unread = w.unread[n:]
	return taken, nil
}

func (w *wire) frameSize() (int, error) {
	header, err := w.take(headerSize)
	if err != nil {
		return 0, err
	}
	return int(binary.LittleEndian.Uint32(header) & maxFrame), nil
}

// packet is the next packet, never empty, until the next call. One that
// reports an error becomes that error.
func (w *wire) packet() ([]byte, error) {
	size, err := w.frameSize()
	if err != nil {
		return nil, err
	}
	var packet []byte
	if size <= len(w.buffer) {
		packet, err = w.take(size)
	} else {
		packet, err = w.largePacket(size)
	}
	switch {
	case err != nil:
		return nil, err
	case len(packet) == 0:
		return nil, errMalformed
	case packet[0] == replyError:
		w.midReply = false
		return nil, serverError(packet)
	}
	return packet, nil
}

func (w *wire) largePacket(size int) ([]byte, error) {
	w.large, w.dropped = w.large[:0], 0
	for {
		room := size
		if size == maxFrame { // more follows: growing step by step would hold several copies
			room = schemas.MaxRowBytes
		}
		w.large = slices.Grow(w.large, min(room, schemas.MaxRowBytes-len(w.large)))
		for left := size; left > 0; {
			piece, err := w.take(min(left, len(w.buffer)))
			if err != nil {
				return nil, err
			}
			kept := min(len(piece), schemas.MaxRowBytes-len(w.large))
			w.large = append(w.large, piece[:kept]...)
			w.dropped += len(piece) - kept
			left -= len(piece)
		}
		if size < maxFrame {
			return w.large, nil
		}
		var err error
		if size, err = w.frameSize(); err != nil {
			return nil, err
		}
	}
}

func serverError(packet []byte) error {
	s := scanner{rest: packet[1:]}
	err := &mysql.MySQLError{Number: uint16(s.fixed(2))}
	if len(s.rest) >= 6 && s.rest[0] == '#' {
		copy(err.SQLState[:], s.bytes(6)[1:])
	}
	err.Message = string(s.rest)
	return err
}

// scanner takes the pieces of a packet from its front. After one is missing,
// short stays set and the rest are empty.
type scanner struct {
	rest  []byte
	short bool
}

func (s *scanner) bytes(n int) []byte {
	if uint(n) > uint(len(s.rest)) {
		s.rest, s.short = nil, true
		return nil
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) fixed(size int) (n uint64) {
	for i, b := range s.bytes(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

// number reads an integer whose first byte is the value or gives its size.
func (s *scanner) number() uint64 {
	switch first := s.fixed(1); first {
	case 0xfc:
		return s.fixed(2)
	case 0xfd:
		return s.fixed(3)
	case 0xfe:
		return s.fixed(8)
	default:
		return first
	}
}

// text reads bytes that follow their count.
func (s *scanner) text() []byte { return s.bytes(int(s.number())) }

func (s *scanner) err() error {
	if s.short {
		return errMalformed
	}
	return nil
}
