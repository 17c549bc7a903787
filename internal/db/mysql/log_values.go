package mysql

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/schemas"
)

// errNotInLog is for a value whose exact bytes only the server can give.
var errNotInLog = errors.New("the value must be read from the table")

// logValues makes converters for the log's values. Where it is not slow, it puts a
// value into the form of the binary protocol, and leaves the rest to Read's converter.
type logValues struct {
	rowDecoder
	padsChar bool
	scratch  []byte
}

// protocolForm adds a value of the log as the binary protocol has it.
type protocolForm func(dst, raw []byte) (_ []byte, ok bool)

var logTimeCodes = map[binlog.Type]byte{binlog.Date: codeDate, binlog.DateTime: codeDateTime, binlog.Timestamp: codeTimestamp, binlog.Time: codeTime}

// fieldOf is how a result would describe a column, apart from the length of a string.
func fieldOf(logged binlog.Column, charset string) field {
	f := field{code: byte(logged.Type), length: logged.Length, decimals: logged.Scale, binary: charset == "binary"}
	if logged.Unsigned || logged.Type == binlog.Year {
		f.flags = flagUnsigned
	}
	switch logged.Type {
	case binlog.Date, binlog.DateTime, binlog.Timestamp, binlog.Time:
		f.code = logTimeCodes[logged.Type]
	case binlog.Decimal:
		if f.length += min(logged.Scale, 1); !logged.Unsigned {
			f.length++
		}
	case binlog.Char, binlog.VarChar, binlog.Blob, binlog.Enum, binlog.Set:
		f.code, f.length = codeVarString, 0
	default:
	}
	return f
}

// converter is nil unless the log has the column in the type that c was described with.
func (v *logValues) converter(logged binlog.Column, charset string, c schemas.Column, inKey bool) converter {
	f, declared := fieldOf(logged, charset), parseDeclaration(c.SQLType)
	if spell := binaryTypes[declared.name]; spell.size > 0 && f.binary && logged.Type == binlog.Char && logged.Length == spell.size {
		return v.through(spell.form, schemas.Parser(c.Type))
	}
	isFilled := logged.Type == binlog.Decimal && c.Kind != schemas.Decimal && strings.Contains(c.SQLType, "zerofill")
	if !f.matches(c) || isFilled || c.SQLType == "year(2)" {
		return nil
	}
	read := v.converterFor(f, c, inKey)
	switch logged.Type {
	case binlog.Tiny, binlog.Short, binlog.Long, binlog.LongLong, binlog.Float, binlog.Double, binlog.Bit, binlog.Geometry, binlog.Vector:
		return read
	case binlog.Int24:
		return v.through(func(dst, raw []byte) ([]byte, bool) {
			if logged.Unsigned {
				return append(append(dst, raw...), 0), true
			}
			return append(append(dst, raw...), byte(int8(raw[2])>>7)), true
		}, read)
	case binlog.Year:
		return v.through(func(dst, raw []byte) ([]byte, bool) {
			return binary.LittleEndian.AppendUint16(dst, uint16(raw[0])+1900*uint16(min(raw[0], 1))), true
		}, read)
	case binlog.Decimal:
		return v.decimalConverter(logged, c, read)
	case binlog.Date, binlog.DateTime, binlog.Timestamp, binlog.Time:
		return v.timeConverter(logged, c, inKey)
	case binlog.JSON:
		return v.through(binlog.AppendJSON, read)
	case binlog.Enum, binlog.Set:
		return v.through(labelsForm(logged, charset), read)
	case binlog.Char, binlog.VarChar, binlog.Blob:
		if f.binary {
			return v.bytesConverter(logged, c, read)
		}
		return v.textConverter(logged, charset, declared.size, read)
	default:
		return nil
	}
}

func (v *logValues) through(form protocolForm, read converter) converter {
	if form == nil {
		return nil
	}
	return func(row, raw []byte) ([]byte, error) {
		value, ok := form(v.scratch[:0], raw)
		if cap(value) <= schemas.BatchBytes { // do not keep what one huge value needed
			v.scratch = value
		}
		if !ok {
			return row, errNotInLog
		}
		return read(row, value)
	}
}

func (v *logValues) decimalConverter(logged binlog.Column, c schemas.Column, read converter) converter {
	precision, scale := logged.Length, logged.Scale
	if precision > 18 || c.Type != schemas.DecimalType(precision, scale) {
		return v.through(func(dst, raw []byte) ([]byte, bool) { return binlog.AppendDecimal(dst, raw, precision, scale) }, read)
	}
	return func(row, raw []byte) ([]byte, error) {
		unscaled, ok := binlog.SmallDecimal(raw, precision, scale)
		if !ok {
			return row, errNotInLog
		}
		return schemas.AppendDecimal(row, schemas.Int128From(unscaled)), nil
	}
}

func dateTimeOf(c binlog.Clock) dateTime {
	return dateTime{c.Year, c.Month, c.Day, c.Hour, c.Minute, c.Second, c.Micros}
}

func (v *logValues) timeConverter(logged binlog.Column, c schemas.Column, inKey bool) converter {
	clockOf, digits := binlog.DateTimeOf, logged.Scale
	if logged.Type == binlog.Date {
		clockOf = binlog.DateOf
	}
	unit := int64(math.Pow10(6 - digits)) // an odd count of digits leaves room for one that the type lacks
	switch {
	case logged.Type == binlog.Timestamp && c.Kind == schemas.Timestamp:
		return func(row, raw []byte) ([]byte, error) {
			switch micros := binlog.TimestampOf(raw); {
			case micros%unit != 0:
				return row, errNotInLog
			case micros == 0:
				return v.appendZeroDate(row, c, dateTime{}, false)
			default:
				return schemas.AppendLong(row, micros), nil
			}
		}
	case logged.Type == binlog.Timestamp: // as text it is in the session's zone, by the server's own rules
		return nil
	case c.Kind == schemas.Date || c.Kind == schemas.LocalTimestamp:
		return func(row, raw []byte) ([]byte, error) {
			t := dateTimeOf(clockOf(raw))
			if t.micros != 0 && int64(t.micros)%unit != 0 {
				return row, errNotInLog
			}
			return v.appendDateTime(row, &c, t, inKey)
		}
	}
	return v.through(func(dst, raw []byte) ([]byte, bool) {
		switch logged.Type {
		case binlog.Date:
			return dateTimeOf(clockOf(raw)).appendDate(dst), true
		case binlog.DateTime:
			return dateTimeOf(clockOf(raw)).appendText(dst, digits), true
		default:
			clock, negative := binlog.TimeOf(raw)
			if negative {
				dst = append(dst, '-')
			}
			return dateTimeOf(clock).appendClock(dst, digits), clock.Micros < schemas.MicrosPerSecond
		}
	}, schemas.Parser(c.Type))
}

// bytesConverter gives a BINARY back the final zeros that the log leaves out.
func (v *logValues) bytesConverter(logged binlog.Column, c schemas.Column, read converter) converter {
	fitting := func(row, raw []byte) ([]byte, error) {
		if c.Length > 0 && len(raw) > c.Length { // the column has been narrowed since
			return row, errNotInLog
		}
		return read(row, raw)
	}
	if logged.Type != binlog.Char {
		return fitting
	}
	return v.through(func(dst, raw []byte) ([]byte, bool) {
		return append(append(dst, raw...), make([]byte, max(logged.Length-len(raw), 0))...), true
	}, fitting)
}

// binaryTypes are MariaDB's types that the log has as BINARY, and a SELECT as text.
var binaryTypes = map[string]struct {
	size int
	form protocolForm
}{
	"uuid":  {16, padded(appendUUID)},
	"inet4": {4, padded(func(dst []byte, value [16]byte) []byte { return appendInet4(dst, [4]byte(value[:])) })},
	"inet6": {16, padded(appendInet6)},
}

func padded(spell func(dst []byte, value [16]byte) []byte) protocolForm {
	return func(dst, raw []byte) ([]byte, bool) {
		var value [16]byte
		copy(value[:], raw)
		return spell(dst, value), true
	}
}

func appendUUID(dst []byte, u [16]byte) []byte {
	dst = hex.AppendEncode(dst, u[:4])
	for _, part := range [...][]byte{u[4:6], u[6:8], u[8:10], u[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

func appendInet4(dst []byte, address [4]byte) []byte { return netip.AddrFrom4(address).AppendTo(dst) }

// appendInet6 differs from netip: the server shortens a single zero too, and ends more addresses in IPv4's form.
func appendInet6(dst []byte, address [16]byte) []byte {
	const words = 8
	word := func(i int) uint64 { return uint64(binary.BigEndian.Uint16(address[2*i:])) }
	gap, gapSize := -1, 0
	for i, run := 0, 0; i < words; i++ {
		if run++; word(i) != 0 {
			run = 0
		} else if run > gapSize {
			gap, gapSize = i+1-run, run
		}
	}
	for i := 0; i < words; i++ {
		switch {
		case i == gap && i == 0:
			dst, i = append(dst, "::"...), i+gapSize-1
		case i == gap:
			dst, i = append(dst, ':'), i+gapSize-1
		case i == 6 && gap == 0 && (gapSize == 6 || gapSize == 5 && word(5) == 0xffff):
			return appendInet4(dst, [4]byte(address[12:]))
		case i < words-1:
			dst = append(strconv.AppendUint(dst, word(i), 16), ':')
		default:
			dst = strconv.AppendUint(dst, word(i), 16)
		}
	}
	return dst
}
