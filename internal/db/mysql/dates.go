package mysql

import (
	"encoding/binary"
	"fmt"

	"github.com/ladle-cdc/ladle/schemas"
)

// zeroDateRule says what becomes of a date that no calendar has, such as
// 0000-00-00, 2024-00-15 or 2024-02-31.
type zeroDateRule uint8

const (
	onlyAllZerosIsNull zeroDateRule = iota // the others fail, since NULL would lose what they hold
	zeroDateIsNull
	zeroDateFails
	zeroDateRounds
)

// dateTime is a date and time as MySQL stores it, valid or not.
type dateTime struct {
	year, month, day, hour, minute, second, micros int
}

// readDateTime reads the binary form, which leaves out the trailing parts that are zero.
func readDateTime(raw []byte) (t dateTime) {
	if len(raw) >= 4 {
		t.year, t.month, t.day = int(binary.LittleEndian.Uint16(raw)), int(raw[2]), int(raw[3])
	}
	if len(raw) >= 7 {
		t.hour, t.minute, t.second = int(raw[4]), int(raw[5]), int(raw[6])
	}
	if len(raw) >= 11 {
		t.micros = int(binary.LittleEndian.Uint32(raw[7:]))
	}
	return t
}

func dateTimeFromMicros(micros int64) dateTime {
	days, rest := schemas.FloorDiv(micros, schemas.MicrosPerDay)
	seconds := int(rest / schemas.MicrosPerSecond)
	t := dateTime{hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, micros: int(rest % schemas.MicrosPerSecond)}
	t.year, t.month, t.day = schemas.DateFromDays(days)
	return t
}

func (r *rowDecoder) dateConverter(c schemas.Column, inKey bool) converter {
	return func(row, raw []byte) ([]byte, error) { return r.appendDateTime(row, &c, readDateTime(raw), inKey) }
}

func (r *rowDecoder) appendDateTime(row []byte, c *schemas.Column, t dateTime, inKey bool) ([]byte, error) {
	if days, exists := schemas.DaysFromDate(t.year, t.month, t.day); exists {
		return t.appendField(row, c.Kind, days), nil
	}
	return r.appendZeroDate(row, *c, t, inKey)
}

func (t dateTime) appendField(row []byte, kind schemas.Kind, days int64) []byte {
	if kind == schemas.Date {
		return schemas.AppendLong(row, days)
	}
	seconds := days*schemas.SecondsPerDay + int64(t.hour*3600+t.minute*60+t.second)
	return schemas.AppendLong(row, seconds*schemas.MicrosPerSecond+int64(t.micros))
}

// instantConverter reads the seconds since 1970 that a TIMESTAMP is selected as.
func (r *rowDecoder) instantConverter(f field, c schemas.Column) converter {
	return throughText(f, func(row, text []byte) ([]byte, error) {
		micros, err := schemas.ParseDecimal(text, 18, 6)
		switch {
		case err != nil:
			return row, err
		case micros.Lo == 0:
			return r.appendZeroDate(row, c, dateTime{}, false)
		}
		return schemas.AppendLong(row, int64(micros.Lo)), nil
	})
}

func (r *rowDecoder) appendZeroDate(row []byte, c schemas.Column, t dateTime, inKey bool) ([]byte, error) {
	const keepText = "correct the row, or keep its text with --map-column-java '%s=String'"
	switch allZeros := t == (dateTime{}); {
	case inKey && !allZeros: // two such keys would become one
		return row, fmt.Errorf("%s is not a day of the calendar, and a key cannot be changed; "+keepText, t.appendDate(nil), c.Name)
	case r.zeroDates == zeroDateFails, r.zeroDates == onlyAllZerosIsNull && !allZeros:
		return row, fmt.Errorf("%s is not a day of the calendar; "+keepText+
			", or make such dates NULL with zeroDateTimeBehavior=convertToNull in the URL", t.appendDate(nil), c.Name)
	}
	r.batch.Lossy++
	if r.zeroDates != zeroDateRounds {
		return schemas.AppendNull(row), nil
	}
	for day := max(t.day, 1); day > 0; day-- {
		if days, exists := schemas.DaysFromDate(max(t.year, 1), max(t.month, 1), day); exists {
			return t.appendField(row, c.Kind, days), nil
		}
	}
	return row, errMalformed
}

func (t dateTime) appendDate(dst []byte) []byte {
	dst = appendDigits(dst, t.year, 4)
	dst = appendDigits(append(dst, '-'), t.month, 2)
	return appendDigits(append(dst, '-'), t.day, 2)
}

func (t dateTime) appendText(dst []byte, digits int) []byte {
	return t.appendClock(append(t.appendDate(dst), ' '), digits)
}

func (t dateTime) appendClock(dst []byte, digits int) []byte {
	dst = appendDigits(dst, t.hour, 2)
	dst = appendDigits(append(dst, ':'), t.minute, 2)
	dst = appendDigits(append(dst, ':'), t.second, 2)
	if digits == 0 {
		return dst
	}
	dst = appendDigits(append(dst, '.'), t.micros, 6)
	return dst[:len(dst)-6+digits]
}

// appendDuration writes a TIME, which runs from -838:59:59 to 838:59:59.
func appendDuration(dst, raw []byte, digits int) []byte {
	var t dateTime
	if len(raw) >= 8 {
		if raw[0] != 0 {
			dst = append(dst, '-')
		}
		t.hour, t.minute, t.second = int(binary.LittleEndian.Uint32(raw[1:]))*24+int(raw[5]), int(raw[6]), int(raw[7])
	}
	if len(raw) >= 12 {
		t.micros = int(binary.LittleEndian.Uint32(raw[8:]))
	}
	return t.appendClock(dst, digits)
}

// appendDigits pads n with zeros to at least the width.
func appendDigits(dst []byte, n, width int) []byte {
	if n >= 100 || width > 2 {
		dst = appendDigits(dst, n/100, width-2)
	} else if n < 10 && width < 2 {
		return append(dst, byte('0'+n))
	}
	return append(dst, byte('0'+uint(n)%100/10), byte('0'+uint(n)%10))
}
