// Package binlog reads the binary log that MySQL and MariaDB send to a replica.
// It knows the protocol and the forms of values, and nothing of the catalog.
//
// Invariant: a Reader gives only what was committed, and nothing whose checksum
// is wrong. See TestLogLeavesOutWhatWasRolledBack and TestDamagedLogStops.
//
// Invariant: memory does not grow with a transaction. See TestLogStreamsCompressedTransactions.
package binlog

import "errors"

// The types of event. Those from 160 are MariaDB's.
const (
	queryEvent              = 2
	stopEvent               = 3
	rotateEvent             = 4
	intvarEvent             = 5
	appendBlockEvent        = 9
	deleteFileEvent         = 11
	randEvent               = 13
	userVarEvent            = 14
	formatEvent             = 15
	xidEvent                = 16
	beginLoadEvent          = 17
	executeLoadEvent        = 18
	tableMapEvent           = 19
	writeRowsV1Event        = 23
	updateRowsV1Event       = 24
	deleteRowsV1Event       = 25
	incidentEvent           = 26
	heartbeatEvent          = 27
	ignorableEvent          = 28
	rowsQueryEvent          = 29
	writeRowsEvent          = 30
	updateRowsEvent         = 31
	deleteRowsEvent         = 32
	gtidEvent               = 33
	anonymousGTIDEvent      = 34
	previousGTIDsEvent      = 35
	transactionContextEvent = 36
	viewChangeEvent         = 37
	xaPrepareEvent          = 38
	partialUpdateEvent      = 39
	payloadEvent            = 40
	taggedGTIDEvent         = 42
	annotateRowsEvent       = 160
	checkpointEvent         = 161
	mariaDBGTIDEvent        = 162
	gtidListEvent           = 163
	startEncryptionEvent    = 164
	compressedQueryEvent    = 165
	compressedWriteEvent    = 166
	compressedUpdateEvent   = 167
	compressedDeleteEvent   = 168
)

const (
	headerSize   = 19
	checksumSize = 4
	// MaxEventBytes is the largest event that is kept whole. Of a larger one, only the start is.
	MaxEventBytes = 32 << 20
	keptOfLarge   = 4 << 10
)

// ErrMalformed means that an event does not have the form of its type.
var ErrMalformed = errors.New("the binlog has a malformed event")

type event struct {
	kind         byte
	cut          bool // the body is only the start
	time, server uint32
	end          uint64 // in its file
	body         []byte
}

// cursor takes the pieces of an event from its front. After one is missing,
// short stays set and the rest are empty.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n int) []byte {
	if uint(n) > uint(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) fixed(size int) uint64 { return LittleEndian(c.bytes(size)) }

// number reads an integer whose first byte is the value or gives its size.
func (c *cursor) number() uint64 {
	switch first := c.fixed(1); first {
	case 0xfc:
		return c.fixed(2)
	case 0xfd:
		return c.fixed(3)
	case 0xfe:
		return c.fixed(8)
	default:
		return first
	}
}

// text reads bytes that follow their count.
func (c *cursor) text() []byte { return c.bytes(int(c.number())) }

func (c *cursor) err() error {
	if c.short {
		return ErrMalformed
	}
	return nil
}

// LittleEndian reads up to 8 bytes.
func LittleEndian(raw []byte) (n uint64) {
	for i, b := range raw {
		n |= uint64(b) << (8 * i & 63)
	}
	return n
}

// BigEndian reads up to 8 bytes.
func BigEndian(raw []byte) (n uint64) {
	for _, b := range raw {
		n = n<<8 | uint64(b)
	}
	return n
}

func hasBit(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
