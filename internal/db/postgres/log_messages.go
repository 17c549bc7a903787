package postgres

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
)

var errMalformed = errors.New("the server sent a malformed message of its log")

// cursor takes fields from the front of a message. After one is missing, short stays set.
type cursor struct {
	rest  []byte
	short bool
}

var zeros [8]byte

// take gives zeros for what is missing, enough for any number.
func (c *cursor) take(n int) []byte {
	if uint(n) > uint(len(c.rest)) {
		c.rest, c.short = nil, true
		return zeros[:]
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint8() uint8   { return c.take(1)[0] }
func (c *cursor) uint16() uint16 { return binary.BigEndian.Uint16(c.take(2)) }
func (c *cursor) uint32() uint32 { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) uint64() uint64 { return binary.BigEndian.Uint64(c.take(8)) }

// text takes a string that ends with a zero byte.
func (c *cursor) text() []byte {
	text := c.take(bytes.IndexByte(c.rest, 0))
	c.take(1)
	return text
}

// The kinds of loggedValue.
const (
	nullValue      = 'n'
	unchangedValue = 'u' // stored out of line, and left out since an update kept it
	textValue      = 't'
)

// loggedValue points into a message by offsets, so that noting one writes no pointer.
type loggedValue struct {
	kind       byte
	start, end uint32
}

// loggedRelation is a table's shape at one place in the log.
type loggedRelation struct {
	oid     uint32
	id      string
	columns []loggedColumn
	layouts []*rowLayout
}

type loggedColumn struct {
	name       string
	inIdentity bool
	// oid is that of the base type. A domain's modifier is not logged.
	oid      uint32
	modifier int32
	domain   bool
}

// fencePrefix marks Ladle's messages in the log.
const fencePrefix = "ladle"

// logParser turns the messages of pgoutput's protocol version 1 into events.
type logParser struct {
	d        *Database
	rawText  bool              // of a SQL_ASCII database
	builtIn  map[string]uint32 // types, by name
	history  string
	fenceTag string // starts the content of this reader's fences

	relations map[uint32]*loggedRelation
	bases     map[uint32]uint32 // the built-in type beneath each domain

	after         lsn
	changes, skip int64 // of the transaction after that: those parsed, and those that the starting position covers
	inTransaction bool
	commitPlace   lsn
	commitMicros  int64
	sentMicros    int64
	// queued are the events that the last message has yet to give.
	queued []db.LogEvent
	fences []db.LogEvent // of the open transaction

	// The latest change.
	message        []byte
	relation       *loggedRelation
	oldKind        byte // K for the identity's columns, O for all, or zero without an old row
	oldRow, newRow []loggedValue

	begun transactionSet
}

func newLogParser(d *Database) *logParser {
	return &logParser{d: d, fenceTag: rand.Text() + " ", builtIn: map[string]uint32{}, relations: map[uint32]*loggedRelation{}, bases: map[uint32]uint32{}}
}

// transactionSet has the ids of transactions that are not yet known to be visible.
type transactionSet struct {
	mu  sync.Mutex
	ids []uint32
}

func (s *transactionSet) add(ids ...uint32) {
	s.mu.Lock()
	s.ids = append(s.ids, ids...)
	s.mu.Unlock()
}

// moveTo empties the set.
func (s *transactionSet) moveTo(dst []uint32) []uint32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	dst = append(dst, s.ids...)
	s.ids = s.ids[:0]
	return dst
}

// parse takes the content of one CopyData. An event of kind zero is none.
func (p *logParser) parse(data []byte) (event db.LogEvent, wantsReply bool, err error) {
	c := cursor{rest: data}
	switch c.uint8() {
	case 'w':
		c.take(16) // two places that pgoutput's own messages give better
		sent := int64(c.uint64())
		p.message = data
		event, err = p.parseOutput(&c)
		if p.inTransaction { // a message outside one has no commit to be late for
			p.sentMicros = sent
		}
	case 'k':
		sent := lsn(c.uint64())
		c.take(8)
		wantsReply = c.uint8() != 0
		if !p.inTransaction {
			p.sentMicros = p.commitMicros // the server has nothing to send
		}
		if !c.short && !p.inTransaction && p.skip == 0 && sent > p.after {
			p.after, event.Kind = sent, db.Committed
		}
	default:
		err = errMalformed
	}
	if c.short {
		err = errMalformed
	}
	return event, wantsReply, err
}

func (p *logParser) parseOutput(c *cursor) (event db.LogEvent, err error) {
	switch kind := c.uint8(); kind {
	case 'B':
		p.commitPlace, p.commitMicros, p.inTransaction = lsn(c.uint64()), int64(c.uint64()), true
		p.begun.add(c.uint32())
	case 'C':
		c.take(9) // flags, and the place that Begin gave
		p.after, p.changes, p.skip, p.inTransaction = max(p.after, lsn(c.uint64())), 0, 0, false
		if len(p.fences) > 0 {
			p.queued, p.fences = p.fences, nil
		}
		event.Kind = db.Committed
	case 'I', 'U', 'D':
		return p.parseChange(c, kind)
	case 'T':
		count := c.uint32()
		c.take(1) // CASCADE and RESTART IDENTITY
		for ; count > 0 && !c.short; count-- {
			p.queued = append(p.queued, db.LogEvent{Kind: db.Truncated, Table: tableID(c.uint32())})
		}
	case 'R':
		return p.parseRelation(c), nil
	case 'Y': // of a domain, it names the base type
		oid, schema, name := c.uint32(), c.text(), c.text()
		if base, ok := p.builtIn[string(name)]; ok && len(schema) == 0 {
			p.bases[oid] = base
		}
	case 'M':
		p.parseMessage(c)
	case 'O': // the origin of a transaction that a subscription applied
	default:
		err = fmt.Errorf("the server sent a message of its log of the unknown kind %q", kind)
	}
	return event, err
}

// dequeue gives the first of the queued events.
func (p *logParser) dequeue() db.LogEvent {
	event := p.queued[0]
	p.queued = p.queued[1:]
	if event.Kind == db.Truncated && !p.count() {
		return db.LogEvent{}
	}
	return event
}

// count adds a change to the position, and reports whether it is past the starting one.
func (p *logParser) count() bool {
	p.changes++
	return p.changes > p.skip
}

func tableID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

func (p *logParser) parseChange(c *cursor, kind byte) (db.LogEvent, error) {
	if oid := c.uint32(); p.relation == nil || p.relation.oid != oid {
		p.relation = p.relations[oid]
	}
	if p.relation == nil || !p.inTransaction {
		return db.LogEvent{}, errMalformed
	}
	if !p.count() {
		return db.LogEvent{}, nil
	}
	p.oldKind, p.oldRow, p.newRow = 0, p.oldRow[:0], p.newRow[:0]
	event := db.LogEvent{Kind: db.Inserted, Table: p.relation.id}
	part := c.uint8()
	if kind != 'I' && (part == 'K' || part == 'O') {
		p.oldKind, p.oldRow = part, p.parseRow(c, p.oldRow)
		if kind == 'D' {
			event.Kind = db.Deleted
			return event, nil
		}
		part = c.uint8()
	}
	if kind == 'D' || part != 'N' {
		return db.LogEvent{}, errMalformed
	}
	if kind == 'U' {
		event.Kind = db.Updated
	}
	p.newRow = p.parseRow(c, p.newRow)
	return event, nil
}

func (p *logParser) parseRow(c *cursor, values []loggedValue) []loggedValue {
	count := int(c.uint16())
	if c.short || count != len(p.relation.columns) {
		c.short = true
		return values
	}
	message := p.message
	at := len(message) - len(c.rest)
	for range count {
		if at >= len(message) {
			c.short = true
			return values
		}
		value := loggedValue{kind: message[at]}
		at++
		if value.kind == textValue && at+4 <= len(message) {
			value.start = uint32(at + 4)
			at += 4 + int(binary.BigEndian.Uint32(message[at:]))
			value.end = uint32(at)
		} else if value.kind != nullValue && value.kind != unchangedValue {
			c.short = true
			return values
		}
		values = append(values, value)
	}
	c.take(at - (len(message) - len(c.rest)))
	return values
}

func (p *logParser) parseRelation(c *cursor) db.LogEvent {
	r := &loggedRelation{oid: c.uint32()}
	r.id = tableID(r.oid)
	c.text()  // the schema
	c.text()  // the name
	c.take(1) // the kind of identity
	for count := c.uint16(); count > 0 && !c.short; count-- {
		column := loggedColumn{inIdentity: c.uint8()&1 != 0, name: p.columnName(c.text()), oid: c.uint32(), modifier: int32(c.uint32())}
		if base, ok := p.bases[column.oid]; ok {
			column.oid, column.domain = base, true
		}
		r.columns = append(r.columns, column)
	}
	p.relations[r.oid], p.relation = r, nil
	return db.LogEvent{Kind: db.Described, Table: r.id}
}

// columnName is empty for bytes that are no text, which no column that is read can have as its name.
func (p *logParser) columnName(name []byte) string {
	if !p.rawText {
		return string(name)
	}
	decoded, err := appendUTF8(nil, name, p.d.charset)
	if err != nil {
		return ""
	}
	return string(decoded)
}

// parseMessage notes this reader's fences. Every reader of a database gets every message.
func (p *logParser) parseMessage(c *cursor) {
	c.take(9) // flags and a place
	prefix := c.text()
	content := c.take(int(c.uint32()))
	digits, own := bytes.CutPrefix(content, []byte(p.fenceTag))
	if !own || !p.inTransaction || string(prefix) != fencePrefix {
		return
	}
	if number, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
		p.fences = append(p.fences, db.LogEvent{Kind: db.Fenced, Fence: number})
	}
}

// sendingLag is how long after its commit the server sent the latest message.
func (p *logParser) sendingLag() time.Duration {
	return time.Duration(p.sentMicros-p.commitMicros) * time.Microsecond
}

// Position implements db.LogReader.
func (p *logParser) Position() offsets.LogPosition {
	return offsets.LogPosition{History: p.history, After: p.after.String(), Changes: max(p.changes, p.skip)}
}

// CommitTime is zero before the first transaction.
func (p *logParser) CommitTime() time.Time {
	if p.commitPlace == 0 {
		return time.Time{}
	}
	return time.UnixMicro(p.commitMicros + epochMicros)
}

// CommitPlace is the LSN of the commit's record.
func (p *logParser) CommitPlace() string { return p.commitPlace.String() }
