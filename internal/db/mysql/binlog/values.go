package binlog

import "strconv"

// A decimal is stored in groups of nine digits that count outwards from the point.
const groupDigits = 9

var (
	groupSizes  = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	powersOfTen = [groupDigits + 1]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

// decimalSize is zero for a type that cannot be.
func decimalSize(precision, scale int) int {
	if scale > precision {
		return 0
	}
	whole := precision - scale
	return (whole/groupDigits+scale/groupDigits)*4 + groupSizes[whole%groupDigits] + groupSizes[scale%groupDigits]
}

// decimalGroups reads a decimal's groups from the left. The first bit is set
// in a number that is not negative, and a negative one has all bits inverted.
type decimalGroups struct {
	rest            []byte
	whole, fraction int // digits that are left
	flip, sign      byte
}

func groupsOf(raw []byte, precision, scale int) decimalGroups {
	return decimalGroups{rest: raw, whole: precision - scale, fraction: scale, flip: raw[0]>>7 - 1, sign: 0x80}
}

func (g *decimalGroups) next() (value uint64, digits int) {
	if g.whole > 0 {
		digits = (g.whole-1)%groupDigits + 1
		g.whole -= digits
	} else {
		digits = min(g.fraction, groupDigits)
		g.fraction -= digits
	}
	size := groupSizes[digits]
	for _, b := range g.rest[:size] {
		value, g.sign = value<<8|uint64(b^g.flip^g.sign), 0
	}
	g.rest = g.rest[size:]
	return value, digits
}

// SmallDecimal is the unscaled value of a decimal of up to 18 digits.
func SmallDecimal(raw []byte, precision, scale int) (unscaled int64, ok bool) {
	g := groupsOf(raw, precision, scale)
	for len(g.rest) > 0 {
		value, digits := g.next()
		if value >= powersOfTen[digits] {
			return 0, false
		}
		unscaled = unscaled*int64(powersOfTen[digits]) + int64(value)
	}
	if g.flip != 0 {
		return -unscaled, true
	}
	return unscaled, true
}

// AppendDecimal spells a decimal as the server does.
func AppendDecimal(dst, raw []byte, precision, scale int) (_ []byte, ok bool) {
	g, isZero := groupsOf(raw, precision, scale), true
	if g.flip != 0 {
		dst = append(dst, '-')
	}
	for len(g.rest) > 0 {
		if g.whole == 0 && g.fraction == scale && isZero {
			dst = append(dst, "0."...)
		} else if g.whole == 0 && g.fraction == scale {
			dst = append(dst, '.')
		}
		inFraction := g.whole == 0
		switch value, digits := g.next(); {
		case value >= powersOfTen[digits]:
			return dst, false
		case inFraction || !isZero: // the added 1 keeps the leading zeros
			start := len(dst)
			dst = strconv.AppendUint(dst, powersOfTen[digits]+value, 10)
			dst, isZero = append(dst[:start], dst[start+1:]...), isZero && value == 0
		case value > 0:
			dst, isZero = strconv.AppendUint(dst, value, 10), false
		}
	}
	if isZero && scale == 0 {
		dst = append(dst, '0')
	}
	return dst, !isZero || g.flip == 0 // servers differ on a negative zero
}

// Clock is a date, a time or both, valid or not.
type Clock struct {
	Year, Month, Day, Hour, Minute, Second, Micros int
}

// microsPerUnit is by the bytes of a fraction of a second.
var microsPerUnit = [...]int{0, 10_000, 100, 1}

// DateOf reads a Date.
func DateOf(raw []byte) Clock {
	n := int(raw[0]) | int(raw[1])<<8 | int(raw[2])<<16
	return Clock{Year: n >> 9, Month: n >> 5 & 15, Day: n & 31}
}

// DateTimeOf reads a DateTime.
func DateTimeOf(raw []byte) Clock {
	n := int(BigEndian(raw[:5]) &^ (1 << 39))
	months := n >> 22
	return Clock{months / 13, months % 13, n >> 17 & 31, n >> 12 & 31, n >> 6 & 63, n & 63, int(BigEndian(raw[5:])) * microsPerUnit[len(raw)-5]}
}

// TimeOf reads a Time, whose hours go beyond a day.
func TimeOf(raw []byte) (c Clock, negative bool) {
	n := int(BigEndian(raw)) - 1<<(8*len(raw)-1)
	if negative = n < 0; negative {
		n = -n
	}
	fractionSize := len(raw) - 3
	whole := n >> (8 * fractionSize)
	return Clock{Hour: whole >> 12, Minute: whole >> 6 & 63, Second: whole & 63, Micros: (n - whole<<(8*fractionSize)) * microsPerUnit[fractionSize]}, negative
}

// TimestampOf reads a Timestamp as microseconds since 1970, which are zero for the zero date.
func TimestampOf(raw []byte) int64 {
	return int64(BigEndian(raw[:4]))*1e6 + int64(BigEndian(raw[4:]))*int64(microsPerUnit[len(raw)-4])
}
