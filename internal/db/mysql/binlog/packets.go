package binlog

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
)

// Settings is the statement that prepares a session for a request. The
// heartbeat's period is in nanoseconds, and MariaDB sends GTIDs from capability 4.
const Settings = "SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', " +
	"@master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000, @mariadb_slave_capability = 4"

const (
	commandDump       = 0x12
	commandDumpByGTID = 0x1e
	firstOffset       = 4

	maxFrame = 1<<24 - 1 // a full frame is continued by the next
)

// Request is a command that has the server send its log.
type Request struct {
	Command  byte
	Argument []byte
}

// newServerID is random, since two readers with one id evict each other. People give their servers lower ones.
func newServerID() uint32 { return 1<<31 | rand.Uint32() }

// RequestFrom asks for the log from a place. MariaDB ignores the place if @slave_connect_state is set.
func RequestFrom(p Place) Request {
	if p.Offset > math.MaxUint32 || p.Offset < firstOffset { // the Reader skips to it
		p.Offset = firstOffset
	}
	argument := binary.LittleEndian.AppendUint32(nil, uint32(p.Offset))
	argument = binary.LittleEndian.AppendUint32(append(argument, 0, 0), newServerID())
	return Request{commandDump, append(argument, p.File...)}
}

// RequestAfter asks MySQL for the transactions that are not in a set.
func RequestAfter(set MySQLSet) Request {
	const throughGTID = 4
	argument := binary.LittleEndian.AppendUint32([]byte{throughGTID, 0}, newServerID())
	argument = binary.LittleEndian.AppendUint32(argument, 0) // the length of a file's name
	argument = binary.LittleEndian.AppendUint64(argument, firstOffset)
	encoded := set.encode()
	argument = binary.LittleEndian.AppendUint32(argument, uint32(len(encoded)))
	return Request{commandDumpByGTID, append(argument, encoded...)}
}

// ServerError is the packet with which the server refused a request, or broke it off.
type ServerError []byte

func (e ServerError) Error() string { return fmt.Sprintf("the server answered %q", []byte(e)) }

// packets reads one packet at a time, across its frames, without holding it.
type packets struct {
	in        *bufio.Reader
	left      int // of this frame
	continued bool
}

func (p *packets) nextFrame() error {
	header, err := p.in.Peek(4)
	if err != nil {
		return lost(err)
	}
	p.left = int(binary.LittleEndian.Uint32(header) & maxFrame)
	p.continued = p.left == maxFrame
	_, err = p.in.Discard(4)
	return err
}

// begin starts a packet, and returns when an event follows.
func (p *packets) begin() error {
	if err := p.nextFrame(); err != nil {
		return err
	}
	if p.left == 0 {
		return ErrMalformed
	}
	first, err := p.in.ReadByte()
	p.left--
	switch {
	case err != nil:
		return lost(err)
	case first == 0:
		return nil
	case first == 0xfe: // as when the server shuts down
		return lost(io.EOF)
	case first != 0xff:
		return ErrMalformed
	}
	rest, err := io.ReadAll(io.LimitReader(p, keptOfLarge))
	if err != nil {
		return err
	}
	return append(ServerError{first}, rest...)
}

// Read gives io.EOF at the end of the packet.
func (p *packets) Read(b []byte) (int, error) {
	for p.left == 0 {
		if !p.continued {
			return 0, io.EOF
		}
		if err := p.nextFrame(); err != nil {
			return 0, err
		}
	}
	n, err := p.in.Read(b[:min(len(b), p.left)])
	p.left -= n
	if err != nil {
		return n, lost(err)
	}
	return n, nil
}

// end fails unless the whole packet has been read.
func (p *packets) end() error {
	if p.left == 0 && p.continued {
		if err := p.nextFrame(); err != nil {
			return err
		}
	}
	if p.left > 0 {
		return ErrMalformed
	}
	return nil
}

// ConnectionError is a failure to read from the server.
type ConnectionError struct{ cause error }

func (e ConnectionError) Error() string { return "connection lost: " + e.cause.Error() }

func lost(err error) error { return ConnectionError{err} }
