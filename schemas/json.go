package schemas

import (
	"bytes"
	"encoding/json"
	"math"
	"unsafe"
)

// JSONPrinter prints rows as JSON objects, with every value exact.
type JSONPrinter struct {
	out     *bytes.Buffer
	quoter  *json.Encoder
	table   *Table
	names   []string // quoted, with their colons
	formats []FormatFunc
	values  []Value
	text    []byte
	quoted  string
}

// NewJSONPrinter prints rows of a table into a buffer.
func NewJSONPrinter(out *bytes.Buffer, table *Table) *JSONPrinter {
	p := &JSONPrinter{out: out, quoter: json.NewEncoder(out), table: table, values: make([]Value, len(table.Columns))}
	p.quoter.SetEscapeHTML(false)
	for _, c := range table.Columns {
		start := out.Len()
		p.quote([]byte(c.Name))
		p.names, p.formats = append(p.names, string(out.Bytes()[start:])+":"), append(p.formats, Formatter(c.Type))
		out.Truncate(start)
	}
	return p
}

// Print adds one row, or null for a nil one.
func (p *JSONPrinter) Print(data []byte) error {
	if data == nil {
		p.out.WriteString("null")
		return nil
	}
	if err := p.table.Decode(data, p.values); err != nil {
		return err
	}
	p.out.WriteByte('{')
	for i, c := range p.table.Columns {
		if i > 0 {
			p.out.WriteByte(',')
		}
		p.out.WriteString(p.names[i])
		v := p.values[i]
		if v.Null {
			p.out.WriteString("null")
		} else if p.text = p.formats[i](p.text[:0], v); isBare(c.Kind, v) {
			p.out.Write(p.text)
		} else if needsNoEscapes(c.Kind) {
			p.out.Write(append(append(append(p.out.AvailableBuffer(), '"'), p.text...), '"'))
		} else {
			p.quote(p.text)
		}
	}
	p.out.WriteByte('}')
	return nil
}

// quote passes a pointer to a field, and no copy of the text, so that nothing is allocated.
func (p *JSONPrinter) quote(text []byte) {
	p.quoted = unsafe.String(unsafe.SliceData(text), len(text))
	_ = p.quoter.Encode(&p.quoted)  // a string into a buffer cannot fail
	p.out.Truncate(p.out.Len() - 1) // the encoder's newline
}

// needsNoEscapes reports whether Formatter makes a kind's text out of numbers.
func needsNoEscapes(kind Kind) bool {
	return kind == Decimal || kind == Date || kind == Time || kind == LocalTimestamp || kind == Timestamp || kind == Bytes
}

// isBare reports whether a value's text is a JSON number or boolean. A decimal
// is quoted, as many JSON readers would round it.
func isBare(kind Kind, v Value) bool {
	switch kind {
	case Float:
		return math.Abs(float64(v.Float32())) <= math.MaxFloat32
	case Double:
		return math.Abs(v.Float64()) <= math.MaxFloat64
	default:
		return kind == Boolean || kind == Int || kind == Long
	}
}
