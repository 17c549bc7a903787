package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// copier is COPY FROM STDIN. The binary format saves the server from parsing,
// and is used when every column's type has a binary form here.
type copier struct {
	statement string
	columns   []db.TargetColumn
	parts     []*part // parallel to columns
	binary    bool
	// moneyDigits is how many follow the point in the server's currency.
	moneyDigits int
}

// Loader is COPY.
func (d *Database) Loader(ctx context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	c := &copier{columns: columns, statement: fmt.Sprintf("COPY %s (%s) FROM STDIN", into, strings.Join(db.QuoteColumns(d, columns), ", "))}
	c.binary = !slices.ContainsFunc(columns, func(c db.TargetColumn) bool { return binaryField(c.Column) == nil })
	if c.binary {
		c.statement += " (FORMAT binary)"
	}
	var err error
	if c.parts, err = d.describeParts(ctx, columns); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.parts, (*part).holdsMoney) {
		rows, err := d.query(ctx, "SELECT scale(1::money::numeric)")
		if err != nil {
			return nil, err
		}
		c.moneyDigits = int(integer(rows[0][0]))
	}
	return c, nil
}

func (c *copier) Load(ctx context.Context, session db.Session, data []byte, _ []int) error {
	s, err := typed.As[*writeSession](session)
	if err != nil {
		return err
	}
	body := io.Reader(bytes.NewReader(data))
	if err := c.checkIntervals(ctx, s, data); err != nil {
		return err
	}
	if c.binary {
		const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
		body = io.MultiReader(strings.NewReader(header), body, strings.NewReader(trailer))
	}
	_, err = s.conn.CopyFrom(ctx, body, strings.Join(s.afterDeferred(c.statement), "; "))
	return s.explain(ctx, err)
}

func (c *copier) NewEncoder() db.Encoder {
	layout := db.RowLayout{Between: "\t", End: "\n", Null: `\N`}
	if c.binary {
		count := binary.BigEndian.AppendUint16(nil, uint16(len(c.columns)))
		layout = db.RowLayout{Start: string(count), Null: "\xff\xff\xff\xff"}
	}
	fields := make([]db.AppendField, len(c.columns))
	for i, column := range c.columns {
		if c.binary {
			fields[i] = binaryField(column.Column)
		} else {
			fields[i] = textField(column.Column, c.parts[i].check(c.plainCheck))
		}
	}
	return layout.Encoder(c.columns, fields)
}

func refuseNUL(text []byte) error {
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return fmt.Errorf("%s has a NUL byte at offset %d, which PostgreSQL's text cannot hold, though bytea can", schemas.Quote(text), at)
	}
	return nil
}

var copyEscapes = db.Escapes{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// textField applies the check, which may be nil, only to a string.
func textField(c schemas.Column, check func([]byte) error) db.AppendField {
	format := schemas.Formatter(c.Type)
	size, scale, sized := db.TypeSize(c.SQLType)
	switch {
	case isBit(c):
		return func(dst []byte, v schemas.Value) ([]byte, error) { return append(dst, '0'+byte(v.Int)), nil }
	case c.Kind == schemas.Bytes:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\\x`...), v.Bytes), nil
		}
	case sized && (c.Kind == schemas.Number || c.Kind == schemas.Decimal && scale < 0): // the server would round
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			longer := format(dst, v)
			if text := longer[len(dst):]; string(text) != "NaN" {
				_, err := schemas.ParseDecimal(text, size, scale)
				return longer, err
			}
			return longer, nil
		}
	case c.Kind != schemas.String:
		return db.Infallible(format)
	}
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		if check != nil {
			if err := check(v.Bytes); err != nil {
				return dst, err
			}
		}
		return copyEscapes.Append(dst, v.Bytes), refuseNUL(v.Bytes)
	}
}

// textCheck refuses text that the server would round or cut short without a word.
// It is nil for the types that do neither.
func textCheck(sqlType string, moneyDigits int) func([]byte) error {
	digits, _, sized := db.TypeSize(sqlType)
	switch {
	case strings.HasPrefix(sqlType, "time") || strings.HasPrefix(sqlType, "interval"):
		if !sized {
			digits = 6
		}
		return func(text []byte) error { return db.CheckSeconds(text, digits) }
	case sqlType == "money": // in some locales a point before the comma separates thousands
		return func(text []byte) error { return db.CheckSeconds(text[bytes.LastIndexByte(text, ',')+1:], moneyDigits) }
	case sqlType == "name":
		return func(text []byte) error { return checkBytes(text, longestName) }
	case sqlType == `"char"`:
		return func(text []byte) error {
			if len(text) == len(`\377`) && text[0] == '\\' && len(bytes.Trim(text[1:], "01234567")) == 0 {
				return nil
			}
			return checkBytes(text, 1)
		}
	}
	return nil
}

func checkBytes(text []byte, most int) error {
	if len(text) > most {
		return fmt.Errorf("%s has %d bytes, more than the %d that fit", schemas.Quote(text), len(text), most)
	}
	return nil
}

func append32(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, 4<<32|uint64(uint32(n)))
}

func append64(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 0, 0, 0, 8), uint64(n))
}

func appendSized(dst, field []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(field))), field...)
}

// binaryField is nil for a type that is sent only as text.
func binaryField(c schemas.Column) db.AppendField {
	name, _, _ := strings.Cut(c.SQLType, "(")
	_, scale, _ := db.TypeSize(c.SQLType)
	switch {
	case isBit(c):
		return nil
	case c.Kind == schemas.Boolean:
		return func(dst []byte, v schemas.Value) ([]byte, error) { return append(dst, 0, 0, 0, 1, byte(v.Int)), nil }
	case name == "smallint":
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			if v.Int != int64(int16(v.Int)) {
				return dst, fmt.Errorf("%d is outside the range of smallint", v.Int)
			}
			return append(dst, 0, 0, 0, 2, byte(v.Int>>8), byte(v.Int)), nil
		}
	case c.Kind == schemas.Int || c.Kind == schemas.Float:
		return func(dst []byte, v schemas.Value) ([]byte, error) { return append32(dst, v.Int), nil }
	case c.SQLType == "bigint" || c.Kind == schemas.Double || c.Kind == schemas.Time:
		return func(dst []byte, v schemas.Value) ([]byte, error) { return append64(dst, v.Int), nil }
	case c.Kind == schemas.Decimal && scale >= 0:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return appendNumeric(dst, v.Unscaled(), c.Scale), nil
		}
	case c.Kind == schemas.Date:
		return momentField(c.Type, epochDays, math.MaxInt32, append32)
	case c.Kind.IsTimestamp():
		return momentField(c.Type, epochMicros, math.MaxInt64, append64)
	case c.Kind == schemas.Bytes:
		return func(dst []byte, v schemas.Value) ([]byte, error) { return appendSized(dst, v.Bytes), nil }
	case c.SQLType == "text" || c.SQLType == "json" || strings.HasPrefix(name, "character") && !strings.HasSuffix(c.SQLType, "]"):
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return appendSized(dst, v.Bytes), refuseNUL(v.Bytes)
		}
	}
	return nil
}

// momentField moves a date or timestamp to the server's epoch, where the ends of the range are infinite.
func momentField(t schemas.Type, epoch, greatest int64, add func([]byte, int64) []byte) db.AppendField {
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		switch {
		case v.Int == greatest:
			return add(dst, greatest), nil
		case v.Int == -greatest:
			return add(dst, -greatest-1), nil
		case v.Int < epoch-greatest:
			return dst, fmt.Errorf("%s is before PostgreSQL's first year", schemas.Show(t, v))
		}
		return add(dst, v.Int-epoch), nil
	}
}

// appendNumeric writes the form that numericDecoder reads.
func appendNumeric(dst []byte, unscaled schemas.Int128, scale int) []byte {
	var groups [12]uint16 // least first
	count, rest, sign := 0, unscaled.Abs(), uint16(0)
	if unscaled.Hi < 0 {
		sign = 0x4000
	}
	var group uint64
	if odd := scale % 4; odd > 0 {
		powers := [...]uint64{1, 10, 100, 1000}
		rest, group = rest.DivMod(powers[odd])
		groups[0], count = uint16(group*powers[4-odd]), 1
	}
	for ; rest.Hi != 0; count++ {
		rest, group = rest.DivMod(10000)
		groups[count] = uint16(group)
	}
	for n := rest.Lo; n > 0; n, count = n/10000, count+1 {
		groups[count] = uint16(n % 10000)
	}
	dst = binary.BigEndian.AppendUint32(dst, uint32(8+2*count))
	weight := uint16(count - 1 - (scale+3)/4)
	dst = binary.BigEndian.AppendUint64(dst, uint64(count)<<48|uint64(weight)<<32|uint64(sign)<<16|uint64(scale))
	for _, group := range slices.Backward(groups[:count]) {
		dst = binary.BigEndian.AppendUint16(dst, group)
	}
	return dst
}
