package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	streamBufferBytes = 1 << 20
	// statusInterval is how often the server hears from an idle reader, and is asked to answer.
	statusInterval = 5 * time.Second
	// statusPause is the least time between two status updates.
	statusPause = 50 * time.Millisecond
	// longestSilence allows for a sender that is busy with changes that it leaves
	// out. It then speaks only at half of wal_sender_timeout.
	longestSilence = 75 * time.Second
)

var (
	errDeadline     = errors.New("the deadline passed")
	errReaderClosed = errors.New("the reader of the log is closed")
	errStreamEnded  = fmt.Errorf("the server ended the stream of its log: %w", io.EOF)
	errSilent       = errors.New("the stream of the log has gone silent")
)

// copyStream is a replication connection in COPY BOTH mode. It splits messages
// itself, since the driver's reader has a small buffer, and cannot read while another goroutine writes.
type copyStream struct {
	socket net.Conn

	// Only the goroutine that receives uses these.
	buffer        []byte
	unread        []byte // the part of buffer that is filled and not yet given
	armed         time.Time
	expired       bool          // errDeadline was given since the last read
	quiet, silent time.Duration // how long reads have waited in vain, and may

	reading      sync.Mutex // held while the socket is read
	closed       atomic.Bool
	acknowledged atomic.Uint64
	report       chan struct{}
	stop, done   chan struct{}
}

// startStream takes over the connection, and returns once the server has accepted the command.
func startStream(ctx context.Context, conn *pgconn.PgConn, command string) (*copyStream, error) {
	if err := conn.SyncConn(ctx); err != nil {
		return nil, err
	}
	query, err := (&pgproto3.Query{String: command}).Encode(nil)
	if err != nil {
		return nil, err
	}
	hijacked, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	s := &copyStream{
		socket: hijacked.Conn, buffer: make([]byte, streamBufferBytes), silent: longestSilence,
		report: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
	s.unread = s.buffer[:0]
	stop := context.AfterFunc(ctx, func() { _ = s.socket.Close() })
	defer stop()
	if _, err = s.socket.Write(query); err == nil {
		_, err = s.receive(time.Time{}, 'W')
	}
	if err != nil {
		_ = s.socket.Close()
		return nil, err
	}
	go s.reportStatus()
	return s, nil
}

// receive gives the body of the next message of a kind, which lasts until the next call.
func (s *copyStream) receive(deadline time.Time, wanted byte) ([]byte, error) {
	const header = 5
	for {
		size := header
		if len(s.unread) >= header {
			size = 1 + int(binary.BigEndian.Uint32(s.unread[1:]))
			if size < header || size > 1<<30+header { // the server builds no message over 1 GiB
				return nil, errMalformed
			}
		}
		if len(s.unread) < size {
			if err := s.fill(deadline, size); err != nil {
				return nil, err
			}
			continue
		}
		kind, body := s.unread[0], s.unread[header:size:size]
		s.unread = s.unread[size:]
		switch kind {
		case wanted:
			return body, nil
		case 'E':
			var response pgproto3.ErrorResponse
			if err := response.Decode(body); err != nil {
				return nil, err
			}
			return nil, pgconn.ErrorResponseToPgError(&response)
		case 'c', 'C': // as when the server shuts down
			return nil, errStreamEnded
		}
	}
}

// makeRoom lets unread grow to a size, and gives back the memory that a huge message took.
func (s *copyStream) makeRoom(size int) {
	switch {
	case size > len(s.buffer) || size <= streamBufferBytes && len(s.buffer) > 8*streamBufferBytes && len(s.unread) < streamBufferBytes:
		s.buffer = make([]byte, max(size, streamBufferBytes))
	case len(s.unread) > 0 && cap(s.unread) >= size && (cap(s.unread)-len(s.unread) >= 4*smallRead || cap(s.unread) == len(s.buffer)):
		return
	}
	s.unread = s.buffer[:copy(s.buffer, s.unread)]
}

// fill reads once, towards a message of that size.
func (s *copyStream) fill(deadline time.Time, size int) error {
	s.makeRoom(size)
	s.reading.Lock()
	defer s.reading.Unlock()
	now := time.Now()
	limit := now.Add(s.silent - s.quiet)
	switch {
	case s.closed.Load():
		return errReaderClosed
	case s.quiet >= s.silent:
		return errSilent
	case deadline.IsZero():
	case !deadline.After(now) && !s.expired:
		s.expired = true
		return errDeadline
	case !deadline.After(now): // a caller that keeps a past deadline must still get on
		limit = now.Add(time.Millisecond)
	case deadline.Before(limit):
		limit = deadline
	}
	s.expired = false
	// A deadline that is too early costs only one more turn, so it is left as it is.
	if !s.armed.After(now) || s.armed.After(limit) {
		s.armed = limit
		if err := s.socket.SetReadDeadline(limit); err != nil {
			return err
		}
	}
	n, err := s.socket.Read(s.unread[len(s.unread):cap(s.unread)])
	s.unread = s.unread[:len(s.unread)+n]
	switch {
	case s.closed.Load():
		return errReaderClosed
	case n > 0:
		s.quiet = 0
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.quiet += time.Since(now)
		return nil
	}
	return err
}

// acknowledge never moves back.
func (s *copyStream) acknowledge(place lsn) {
	for {
		before := s.acknowledged.Load()
		if uint64(place) <= before {
			return
		}
		if s.acknowledged.CompareAndSwap(before, uint64(place)) {
			s.reportSoon()
			return
		}
	}
}

func (s *copyStream) reportSoon() {
	select {
	case s.report <- struct{}{}:
	default:
	}
}

// reportStatus keeps the server from timing out, whatever the receiver does.
func (s *copyStream) reportStatus() {
	defer close(s.done)
	ticker := time.NewTicker(statusInterval)
	defer ticker.Stop()
	for {
		var wantAnswer bool
		select {
		case <-s.stop:
			return
		case <-s.report:
		case <-ticker.C:
			wantAnswer = true
		}
		if _, err := s.socket.Write(s.status(wantAnswer)); err != nil {
			return // the receiver meets the same fault, after the server's last words
		}
		select {
		case <-s.stop:
			return
		case <-time.After(statusPause):
		}
	}
}

// status is a standby status update. The server ignores a place of zero.
func (s *copyStream) status(wantAnswer bool) []byte {
	message := []byte{'d', 0, 0, 0, 38, 'r'}
	place := s.acknowledged.Load()
	for range 3 { // written, flushed and applied
		message = binary.BigEndian.AppendUint64(message, place)
	}
	message = binary.BigEndian.AppendUint64(message, uint64(time.Now().UnixMicro()-epochMicros))
	if wantAnswer {
		return append(message, 1)
	}
	return append(message, 0)
}

// close waits a moment for the server to hang up, which shows that it has the
// last acknowledgement and has let go of the slot.
func (s *copyStream) close() {
	if s.closed.Swap(true) {
		return
	}
	giveUp := time.AfterFunc(2*time.Second, func() { _ = s.socket.Close() })
	defer giveUp.Stop()
	close(s.stop)
	<-s.done
	terminate := []byte{'X', 0, 0, 0, 4}
	_, _ = s.socket.Write(append(s.status(false), terminate...))
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.socket.SetReadDeadline(time.Time{}) == nil {
		_, _ = io.Copy(io.Discard, s.socket)
	}
	_ = s.socket.Close()
}
