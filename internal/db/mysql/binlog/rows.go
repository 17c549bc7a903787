package binlog

import (
	"math/bits"
	"slices"
)

// Operation is what was done to a row.
type Operation uint8

// The operations.
const (
	Insert Operation = iota + 1
	Update
	Delete
)

type rowsForm struct {
	operation              Operation
	hasExtra, isCompressed bool
}

var rowsForms = map[byte]rowsForm{
	writeRowsV1Event: {Insert, false, false}, updateRowsV1Event: {Update, false, false}, deleteRowsV1Event: {Delete, false, false},
	writeRowsEvent: {Insert, true, false}, updateRowsEvent: {Update, true, false}, deleteRowsEvent: {Delete, true, false},
	compressedWriteEvent: {Insert, false, true}, compressedUpdateEvent: {Update, false, true}, compressedDeleteEvent: {Delete, false, true},
	partialUpdateEvent: {Update, true, false},
}

// State is how much the log gives of a value.
type State uint8

// The states.
const (
	Absent State = iota // as under binlog_row_image=MINIMAL
	Null
	Present
	Partial // only the edits of a JSON document
)

// Value is where a row has a column's value.
type Value struct {
	start, end uint32
	State      State
}

// Rows is the rows of one event, which all had one operation in one table.
type Rows struct {
	Table     *Table
	Operation Operation
	// Unreadable means that the rows cannot be given, being too large or of a table without Columns.
	Unreadable bool
	// Before and After have a value for each column of the current row. An insert has no Before, and a delete no After.
	Before, After []Value

	data          []byte
	at            int
	before, after image
	hasOptions    bool
}

// image says which columns the event has on one side of a change.
type image struct {
	columns   []byte
	nullsSize int
}

func parseImage(c *cursor, width int) image {
	columns, count := c.bytes((width+7)/8), 0
	for i, b := range columns {
		if left := width - 8*i; left < 8 {
			b &= 1<<left - 1
		}
		count += bits.OnesCount8(b)
	}
	return image{columns, (count + 7) / 8}
}

// parse leaves Table nil for the event without rows that may end a statement.
func (r *Rows) parse(e *event, tables tableCache, inflater *inflater) (err error) {
	form, c := rowsForms[e.kind], cursor{rest: e.body}
	*r = Rows{Table: tables[c.fixed(6)], Operation: form.operation, Before: r.Before[:0], After: r.After[:0], hasOptions: e.kind == partialUpdateEvent}
	c.bytes(2) // flags
	if form.hasExtra {
		c.bytes(int(c.fixed(2)) - 2)
	}
	width := int(uint16(c.number()))
	r.before = parseImage(&c, width)
	if r.after = r.before; form.operation == Update {
		r.after = parseImage(&c, width)
	}
	switch {
	case c.short, r.Table == nil && len(c.rest) > 0:
		return ErrMalformed
	case r.Table == nil:
		return nil
	case e.cut || r.Table.Columns == nil:
		r.Unreadable = true
		return nil
	case width != len(r.Table.Columns):
		return ErrMalformed
	case form.isCompressed:
		if c.rest, r.Unreadable, err = inflater.inflate(c.rest); err != nil || r.Unreadable {
			return err
		}
	}
	// A minimal image of a row of defaults takes no bytes, so such rows cannot even be counted.
	r.data, r.Unreadable = c.rest, len(c.rest) == 0 && r.after.nullsSize == 0
	if form.operation != Insert {
		r.Before = slices.Grow(r.Before, width)[:width]
	}
	if form.operation != Delete {
		r.After = slices.Grow(r.After, width)[:width]
	}
	return nil
}

// More reports whether Next has a row to go to.
func (r *Rows) More() bool { return r.at < len(r.data) }

// Bytes is a value as the log stores it, without its count.
func (r *Rows) Bytes(v Value) []byte { return r.data[v.start:v.end] }

// Next goes to the next row.
func (r *Rows) Next() error {
	start := r.at
	ok := r.Operation == Insert || r.split(r.Before, r.before)
	var partial []byte
	if ok && r.hasOptions {
		c := cursor{rest: r.data[r.at:]}
		if c.number()&1 != 0 {
			partial = c.bytes((r.Table.jsonColumns + 7) / 8)
		}
		r.at, ok = len(r.data)-len(c.rest), !c.short
	}
	ok = ok && (r.Operation == Delete || r.split(r.After, r.after))
	if !ok || r.at == start {
		return ErrMalformed
	}
	for i, bit := 0, 0; len(partial) > 0 && i < len(r.After); i++ {
		if r.Table.Columns[i].Type != JSON {
			continue
		}
		if hasBit(partial, bit) && r.After[i].State == Present {
			r.After[i].State = Partial
		}
		bit++
	}
	return nil
}

func (r *Rows) split(values []Value, image image) bool {
	data, at, columns := r.data, r.at+image.nullsSize, r.Table.Columns
	if at > len(data) {
		return false
	}
	nulls, logged := data[r.at:at], 0
	for i := range values {
		if !hasBit(image.columns, i) {
			values[i] = Value{}
			continue
		}
		logged++
		if hasBit(nulls, logged-1) {
			values[i] = Value{State: Null}
			continue
		}
		size := columns[i].size
		if countSize := columns[i].countSize; countSize > 0 {
			if at+countSize > len(data) {
				return false
			}
			size = int(LittleEndian(data[at : at+countSize]))
			at += countSize
		}
		if at+size > len(data) {
			return false
		}
		values[i] = Value{uint32(at), uint32(at + size), Present}
		at += size
	}
	r.at = at
	return true
}
