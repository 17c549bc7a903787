package binlog

import (
	"fmt"
	"math/bits"
	"time"
)

// Transaction is what the log says of a transaction at its start.
type Transaction struct {
	GTID GTID
	// Start is before its first event, and Within after it.
	Start, Within Place
	// Time is that of the commit. MariaDB gives whole seconds.
	Time time.Time
	// Server is the id of the server where it first ran, and Session that of its connection there, or zero.
	Server, Session uint32

	isGroup bool // it ends with a commit, and not with its first statement
}

func parseTransaction(e *event) (Transaction, error) {
	t, c := Transaction{Time: time.Unix(int64(e.time), 0), Server: e.server}, cursor{rest: e.body}
	switch e.kind {
	case mariaDBGTIDEvent:
		const standalone = 1
		t.GTID = GTID{number: c.fixed(8), domain: uint32(c.fixed(4)), server: e.server}
		t.isGroup = c.fixed(1)&standalone == 0
	case taggedGTIDEvent:
		t.parseTagged(&c)
	default:
		const logicalClock, timeSize = 17, 7
		c.bytes(1) // flags
		copy(t.GTID.origin.uuid[:], c.bytes(16))
		t.GTID.number = c.fixed(8)
		if len(c.rest) >= logicalClock+timeSize {
			c.bytes(logicalClock)
			t.Time = time.UnixMicro(int64(c.fixed(timeSize) &^ (1 << 55)))
		}
	}
	return t, c.err()
}

// parseTagged reads numbered fields, up to the last that it needs.
func (t *Transaction) parseTagged(c *cursor) {
	const uuidField, numberField, tagField, timeField = 1, 2, 3, 6
	for range 3 { // the version, the size, and the last field that a replica must know
		c.varint()
	}
	for field := uint64(0); field < timeField && !c.short; {
		switch field = c.varint(); field {
		case uuidField:
			for i := range t.GTID.origin.uuid {
				t.GTID.origin.uuid[i] = byte(c.varint())
			}
		case numberField:
			t.GTID.number = c.varint() >> 1 // the lowest bit is the sign
		case tagField:
			t.GTID.origin.tag = string(c.bytes(int(c.varint())))
		case timeField:
			t.Time = time.UnixMicro(int64(c.varint()))
		default:
			c.varint()
		}
	}
}

// varint reads an integer that starts with a set bit for each further byte.
func (c *cursor) varint() uint64 {
	first := c.fixed(1)
	further := bits.TrailingZeros8(^uint8(first))
	if further == 8 {
		return c.fixed(8)
	}
	return (first | c.fixed(further)<<8) >> (further + 1)
}

func parsePrepare(body []byte) (xid string, commits bool, err error) {
	c := cursor{rest: body}
	commits = c.fixed(1) != 0
	format, globalSize, branchSize := c.fixed(4), int(c.fixed(4)), int(c.fixed(4))
	xid = XID(c.bytes(globalSize), c.bytes(branchSize), format)
	return xid, commits, c.err()
}

// XID spells the id of an XA transaction as its logged XA COMMIT does, in lower case.
func XID(global, branch []byte, format uint64) string {
	return fmt.Sprintf("x'%x',x'%x',%d", global, branch, format)
}
