package binlog

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
)

// The types of a value in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15

	jsonMaxDepth = 100 // as in the server
)

var jsonLiterals = [...]string{"null", "true", "false"}

// AppendJSON spells a document as MySQL does. It fails for one that holds a
// value of an SQL type other than DECIMAL, such as a date.
func AppendJSON(dst, raw []byte) (_ []byte, ok bool) {
	if len(raw) == 0 {
		return dst, false
	}
	// No byte takes more than six to spell, unless values overlap.
	w := jsonWriter{text: dst, limit: len(dst) + 8*len(raw) + 64}
	ok = w.value(raw[0], raw[1:], 0)
	return w.text, ok
}

type jsonWriter struct {
	text  []byte
	limit int
}

func (w *jsonWriter) value(kind byte, data []byte, depth int) bool {
	c := cursor{rest: data}
	switch kind {
	case jsonSmallObject, jsonLargeObject, jsonSmallArray, jsonLargeArray:
		return depth < jsonMaxDepth && w.container(data, kind <= jsonLargeObject, 2+2*int(kind&1), depth)
	case jsonLiteral:
		which := c.fixed(1)
		if which >= uint64(len(jsonLiterals)) {
			return false
		}
		w.text = append(w.text, jsonLiterals[which]...)
	case jsonInt16, jsonInt32, jsonInt64:
		size := 2 << ((kind - jsonInt16) / 2)
		unused := 64 - 8*size
		w.text = strconv.AppendInt(w.text, int64(c.fixed(size)<<unused)>>unused, 10)
	case jsonUint16, jsonUint32, jsonUint64:
		w.text = strconv.AppendUint(w.text, c.fixed(2<<((kind-jsonUint16)/2)), 10)
	case jsonDouble:
		return w.double(math.Float64frombits(c.fixed(8))) && !c.short
	case jsonString:
		w.quote(c.counted())
	case jsonOpaque:
		sqlType, value := Type(c.fixed(1)), c.counted()
		if sqlType != Decimal || len(value) < 3 || decimalSize(int(value[0]), int(value[1])) != len(value)-2 {
			return false
		}
		var ok bool
		w.text, ok = AppendDecimal(w.text, value[2:], int(value[0]), int(value[1]))
		return ok
	default:
		return false
	}
	return !c.short
}

// counted reads bytes that follow their count, which has seven bits to a byte.
func (c *cursor) counted() []byte {
	count, size := binary.Uvarint(c.rest)
	c.short = c.short || size <= 0
	c.bytes(size)
	return c.bytes(int(count))
}

// container reads an object or an array, whose counts and offsets have width bytes.
func (w *jsonWriter) container(data []byte, isObject bool, width, depth int) bool {
	c, brackets := cursor{rest: data}, "[]"
	count := int(c.fixed(width))
	c.bytes(width) // its size
	var keys cursor
	if isObject {
		keys.rest, brackets = c.bytes(count*(width+2)), "{}"
	}
	w.text = append(w.text, brackets[0])
	for i := range count {
		if i > 0 {
			w.text = append(w.text, ", "...)
		}
		if isObject {
			start, size := keys.fixed(width), keys.fixed(2)
			if start+size > uint64(len(data)) {
				return false
			}
			w.quote(data[start : start+size])
			w.text = append(w.text, ": "...)
		}
		kind, value := byte(c.fixed(1)), c.bytes(width)
		if inline := jsonLiteral <= kind && (kind <= jsonUint16 || width == 4 && kind <= jsonUint32); !inline {
			value = data[min(LittleEndian(value), uint64(len(data))):]
		}
		if c.short || len(w.text) > w.limit || !w.value(kind, value, depth+1) {
			return false
		}
	}
	w.text = append(w.text, brackets[1])
	return !c.short
}

func (w *jsonWriter) quote(text []byte) {
	const hexDigits, shortEscapes = "0123456789abcdef", "btn fr" // from \b to \r
	out, copied := append(w.text, '"'), 0
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			continue
		}
		out, copied = append(append(out, text[copied:i]...), '\\'), i+1
		switch {
		case b >= ' ':
			out = append(out, b)
		case '\b' <= b && b <= '\r' && b != '\v':
			out = append(out, shortEscapes[b-'\b'])
		default:
			out = append(out, 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		}
	}
	w.text = append(append(out, text[copied:]...), '"')
}

// double uses the fewest digits, and an exponent only if that saves 15 zeros or so.
func (w *jsonWriter) double(f float64) bool {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return false
	}
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], f, 'e', -1, 64), []byte{'e'})
	exponent, _ := strconv.Atoi(string(power))
	if size := math.Abs(f); exponent < -15 || exponent >= 15 && (exponent > 15 || size == math.Trunc(size)) {
		w.text = strconv.AppendInt(append(append(w.text, mantissa...), 'e'), int64(exponent), 10)
		return true
	}
	if w.text = strconv.AppendFloat(w.text, f, 'f', -1, 64); f == math.Trunc(f) {
		w.text = append(w.text, ".0"...)
	}
	return true
}
