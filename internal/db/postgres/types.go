package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ladle-cdc/ladle/schemas"
)

// PostgreSQL counts from 2000, and Avro from 1970.
const (
	epochDays   = 10_957
	epochMicros = epochDays * schemas.MicrosPerDay
)

// plainText is the type of every column that is read in the server's text form.
var plainText = schemas.Type{Kind: schemas.String}

// typeOf maps a type that is not a domain. The modifier is -1 without limits.
func typeOf(oid uint32, modifier int32) schemas.Type {
	const header = 4 // added to the modifiers of types of varying length
	digits := 6
	if modifier >= 0 {
		digits = int(modifier)
	}
	switch oid {
	case pgtype.BoolOID:
		return schemas.Type{Kind: schemas.Boolean}
	case pgtype.BitOID:
		if modifier == 1 { // as in JDBC, and in MySQL
			return schemas.Type{Kind: schemas.Boolean}
		}
	case pgtype.Int2OID, pgtype.Int4OID:
		return schemas.Type{Kind: schemas.Int}
	case pgtype.Int8OID, pgtype.OIDOID:
		return schemas.Type{Kind: schemas.Long}
	case pgtype.Float4OID:
		return schemas.Type{Kind: schemas.Float}
	case pgtype.Float8OID:
		return schemas.Type{Kind: schemas.Double}
	case pgtype.NumericOID:
		modifier -= header
		if modifier < 0 {
			return schemas.Type{Kind: schemas.Number}
		}
		return schemas.DecimalType(int(modifier>>16), int(modifier<<21>>21)) // the scale is 11 bits, signed
	case pgtype.DateOID:
		return schemas.Type{Kind: schemas.Date}
	case pgtype.TimeOID:
		return schemas.Type{Kind: schemas.Time, Scale: digits}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return schemas.TimestampType(digits, oid == pgtype.TimestamptzOID)
	case pgtype.ByteaOID:
		return schemas.Type{Kind: schemas.Bytes}
	case pgtype.VarcharOID, pgtype.BPCharOID:
		return schemas.Type{Kind: schemas.String, Length: int(max(modifier-header, 0))}
	}
	return plainText
}

// isBit reports whether a boolean is a bit(1), which is written 1 or 0.
func isBit(c schemas.Column) bool { return c.Kind == schemas.Boolean && c.SQLType == "bit(1)" }

// wireFormat asks for text only where text is what the row will hold.
func wireFormat(t schemas.Type) int16 {
	if t.Kind.IsText() {
		return pgtype.TextFormatCode
	}
	return pgtype.BinaryFormatCode
}

// decoder adds to a row a field that is not NULL, from its bytes in wireFormat.
type decoder func(row, field []byte) ([]byte, error)

func decoderOf(oid uint32, t schemas.Type) decoder {
	switch {
	case t.Kind.IsText() && holdsInstants(oid):
		return instantsInUTC()
	case t.Kind.IsText(), oid == pgtype.ByteaOID:
		return decodeBytes
	case oid == pgtype.NumericOID:
		return numericDecoder(t.Scale)
	}
	return fixedDecoders[oid]
}

var fixedDecoders = map[uint32]decoder{
	pgtype.BoolOID: func(row, field []byte) ([]byte, error) {
		return schemas.AppendBoolean(row, field[0] != 0), nil
	},
	pgtype.BitOID: func(row, field []byte) ([]byte, error) { // a count of bits, then the bits
		return schemas.AppendBoolean(row, field[4] != 0), nil
	},
	pgtype.Int2OID: func(row, field []byte) ([]byte, error) {
		return schemas.AppendLong(row, int64(int16(binary.BigEndian.Uint16(field)))), nil
	},
	pgtype.Int4OID: func(row, field []byte) ([]byte, error) {
		return schemas.AppendLong(row, int64(int32(binary.BigEndian.Uint32(field)))), nil
	},
	pgtype.OIDOID: func(row, field []byte) ([]byte, error) {
		return schemas.AppendLong(row, int64(binary.BigEndian.Uint32(field))), nil
	},
	pgtype.Float4OID: func(row, field []byte) ([]byte, error) {
		return appendFloat(row, math.Float32frombits(binary.BigEndian.Uint32(field))), nil
	},
	pgtype.Float8OID: func(row, field []byte) ([]byte, error) {
		return appendDouble(row, math.Float64frombits(binary.BigEndian.Uint64(field))), nil
	},
	pgtype.Int8OID:        decodeInt8,
	pgtype.TimeOID:        decodeInt8,
	pgtype.DateOID:        decodeDate,
	pgtype.TimestampOID:   decodeTimestamp,
	pgtype.TimestamptzOID: decodeTimestamp,
}

// appendFloat gives every NaN the bits of 'NaN'. PostgreSQL holds all NaNs equal,
// and their text, which is all that the log gives, does not tell them apart.
func appendFloat(row []byte, f float32) []byte {
	if math.IsNaN(float64(f)) {
		f = math.Float32frombits(0x7fc00000)
	}
	return schemas.AppendFloat(row, f)
}

// appendDouble is like appendFloat.
func appendDouble(row []byte, f float64) []byte {
	if math.IsNaN(f) {
		f = math.Float64frombits(0x7ff8000000000000)
	}
	return schemas.AppendDouble(row, f)
}

func decodeBytes(row, field []byte) ([]byte, error) { return schemas.AppendBytes(row, field), nil }

func decodeInt8(row, field []byte) ([]byte, error) {
	return schemas.AppendLong(row, int64(binary.BigEndian.Uint64(field))), nil
}

func decodeDate(row, field []byte) ([]byte, error) {
	switch days := int32(binary.BigEndian.Uint32(field)); days {
	case math.MaxInt32:
		return schemas.AppendLong(row, schemas.InfiniteDate), nil
	case math.MinInt32:
		return schemas.AppendLong(row, -schemas.InfiniteDate), nil
	default:
		return schemas.AppendLong(row, int64(days)+epochDays), nil
	}
}

var (
	errFarFuture = errors.New("a timestamp ends in the year 294247")
	errNaN       = errors.New("a decimal cannot hold NaN or infinity")
)

func decodeTimestamp(row, field []byte) ([]byte, error) {
	switch micros := int64(binary.BigEndian.Uint64(field)); {
	case micros == math.MaxInt64:
		return schemas.AppendLong(row, schemas.InfiniteTimestamp), nil
	case micros == math.MinInt64:
		return schemas.AppendLong(row, -schemas.InfiniteTimestamp), nil
	case micros >= schemas.InfiniteTimestamp-epochMicros:
		return row, errFarFuture
	default:
		return schemas.AppendLong(row, micros+epochMicros), nil
	}
}

// numericDecoder reads a count, a weight, a sign, a display scale, and then
// that many groups of four digits. The first group counts 10000 to the weight.
// The column's type vouches that the number fits the precision and scale.
func numericDecoder(scale int) decoder {
	const negative = 0x4000
	powers := [...]uint64{1, 10, 100, 1000, 10000}
	return func(row, field []byte) ([]byte, error) {
		sign := binary.BigEndian.Uint16(field[4:])
		if sign&^negative != 0 {
			return row, errNaN
		}
		var unscaled schemas.Int128
		wanted := 4*(int(int16(binary.BigEndian.Uint16(field[2:])))+1) + scale // digits down to the last place
		for groups := field[8:]; wanted > 0; wanted -= 4 {
			var group uint64
			if len(groups) >= 2 { // zeros at the end are not sent
				group, groups = uint64(binary.BigEndian.Uint16(groups)), groups[2:]
			}
			if wanted >= 4 {
				unscaled = unscaled.MulAdd(10000, group)
			} else {
				unscaled = unscaled.MulAdd(powers[wanted], uint64(uint32(group)/uint32(powers[4-wanted])))
			}
		}
		if sign == negative {
			unscaled = unscaled.Neg()
		}
		return schemas.AppendDecimal(row, unscaled), nil
	}
}

func holdsInstants(oid uint32) bool {
	switch oid {
	case pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, pgtype.TstzrangeOID, pgtype.TstzrangeArrayOID,
		pgtype.TstzmultirangeOID, pgtype.TstzmultirangeArrayOID:
		return true
	}
	return false
}

// instantsInUTC gives the text that a session in UTC would, so that a value
// reads the same from every server. Arrays and ranges quote each instant.
func instantsInUTC() decoder {
	var text []byte
	return func(row, field []byte) ([]byte, error) {
		text = text[:0]
		for piece := range bytes.SplitAfterSeq(field, []byte{'"'}) {
			instant := bytes.TrimRight(piece, `\"`)
			if len(instant) > 0 && instant[0]-'0' <= 9 {
				m, err := schemas.ParseMoment(instant)
				if err != nil {
					return row, err
				}
				text = schemas.AppendTimestampText(text, m.Seconds-m.Offset, m.Nanos, true)
				zone := bytes.LastIndexByte(text, ':')
				text = append(text[:zone], text[zone+len(":00"):]...) // PostgreSQL writes +00
				piece = piece[len(instant):]
			}
			text = append(text, piece...)
		}
		return schemas.AppendBytes(row, text), nil
	}
}
