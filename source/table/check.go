package table

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// numberMargin is how far below the greatest number a new one may still be drawn.
const numberMargin = 100_000

const nanosPerSecond = uint64(time.Second)

// beyondAll stands for infinity, and for a stamp that is read as NULL though
// the database ranks it among the others, as it does MySQL's 2024-00-15.
var beyondAll = offsets.Value{Hi: 1 << 61}

// checkColumn turns the values of the check column into offsets.Value and back.
// Times count nanoseconds, and numbers their last digit.
type checkColumn struct{ schemas.Column }

func newCheckColumn(table string, c schemas.Column) (checkColumn, error) {
	switch c.Kind {
	case schemas.Int, schemas.Long, schemas.Decimal, schemas.Number, schemas.Date:
	default:
		if !c.Kind.IsTimestamp() {
			return checkColumn{}, fmt.Errorf("table %s: check column %s is %s; choose an integer or timestamp column with --check-column",
				table, c.Name, c.Type)
		}
	}
	return checkColumn{c}, nil
}

func (c checkColumn) isTime() bool { return c.Kind == schemas.Date || c.Kind.IsTimestamp() }

// unit is stored with the position, whose values mean nothing in another.
func (c checkColumn) unit() string {
	switch {
	case c.Kind.IsZoned():
		return "nanoseconds UTC"
	case c.isTime():
		return "nanoseconds"
	}
	return "1e" + strconv.Itoa(-c.Scale)
}

// tick is how long a time column keeps one value.
func (c checkColumn) tick() time.Duration {
	switch {
	case c.Kind == schemas.Date:
		return 24 * time.Hour
	case c.isTime():
		return time.Duration(math.Pow10(9 - c.Scale))
	}
	return 0
}

// step is the distance from one value to the next.
func (c checkColumn) step() offsets.Value { return schemas.Int128From(max(int64(c.tick()), 1)) }

// lowest is a value below all real ones, that every database can still compare with.
func (c checkColumn) lowest() *offsets.Value {
	if c.isTime() {
		return new(nanosOf(time.Time{}.Unix(), 0))
	}
	return new(schemas.Int128From(-math.MaxInt64))
}

func (c checkColumn) rules(skew time.Duration, keyless bool) offsets.Rules {
	margin := schemas.Int128From(int64(skew + c.tick()))
	if !c.isTime() {
		margin = schemas.Int128From(numberMargin)
		for range min(c.Scale, 30) {
			margin = margin.MulAdd(10, 0)
		}
	}
	return offsets.Rules{Skew: skew, Tick: c.tick(), Margin: margin, Clocked: c.isTime(), Keyless: keyless}
}

func nanosOf(seconds, nanos int64) offsets.Value {
	return schemas.Int128From(seconds).MulAdd(nanosPerSecond, uint64(nanos))
}

func (c checkColumn) valueOf(v schemas.Value) (offsets.Value, error) {
	switch infinite := !v.Null && schemas.IsInfinite(c.Kind, v); {
	case infinite && v.Int < 0:
		return beyondAll.Neg(), nil
	case infinite || v.Null:
		return beyondAll, nil
	}
	switch c.Kind {
	case schemas.Decimal:
		return v.Unscaled(), nil
	case schemas.Number:
		return schemas.ParseDecimal(v.Bytes, schemas.MaxPrecision, 0)
	case schemas.Date:
		return nanosOf(v.Int*schemas.SecondsPerDay, 0), nil
	case schemas.LocalTimestamp, schemas.Timestamp:
		return schemas.Int128From(v.Int).MulAdd(1000, 0), nil
	case schemas.FineLocalTimestamp, schemas.FineTimestamp:
		m, err := schemas.ParseMoment(v.Bytes)
		return nanosOf(m.Seconds-m.Offset, m.Nanos), err
	default:
		return schemas.Int128From(v.Int), nil
	}
}

// roundDown is the greatest value of the column's type that is not above v.
// Comparing with it gives the same rows as comparing with v.
func (c checkColumn) roundDown(v offsets.Value) offsets.Value {
	_, excess := v.DivMod(c.step().Lo)
	return v.Sub(offsets.Value{Lo: excess})
}

// text is a value as --last-value takes it.
func (c checkColumn) text(v offsets.Value) string {
	if !c.isTime() {
		return string(v.AppendText(nil, c.Scale))
	}
	seconds, nanos := v.DivMod(nanosPerSecond)
	text := string(schemas.AppendTimestampText(nil, int64(seconds.Lo), int64(nanos), c.Kind.IsZoned()))
	if c.Kind == schemas.Date {
		return strings.Replace(text, " 00:00:00", "", 1)
	}
	return text
}

// compare is the SQL for "column > v" or "column <= v".
func (c checkColumn) compare(dialect db.Dialect, operator string, v offsets.Value) (string, error) {
	column := c.Column
	switch _, fits := v.Int64(); { // a boundary may lie outside the column's own range
	case c.Kind == schemas.Decimal:
		column.Precision = schemas.MaxPrecision
	case (c.Kind == schemas.Int || c.Kind == schemas.Long) && fits:
		column.Kind = schemas.Long
	case !c.isTime():
		column.Kind = schemas.Number
	}
	row, err := schemas.Parser(column.Type)(nil, []byte(c.text(c.roundDown(v))))
	if err != nil {
		return "", fmt.Errorf("check column %s: %w", c.Name, err)
	}
	table, values := schemas.Table{Columns: []schemas.Column{column}}, make([]schemas.Value, 1)
	if err := table.Decode(row, values); err != nil {
		return "", err
	}
	return dialect.Compare(table.Columns, operator, values), nil
}

// within is the SQL for a range of values, which leaves out NULL.
func (c checkColumn) within(dialect db.Dialect, r offsets.Range) (string, error) {
	if r.Above == nil && r.UpTo == nil {
		return dialect.Quote(c.Name) + " IS NOT NULL", nil
	}
	var above, upTo string
	var err error
	if r.Above != nil {
		if above, err = c.compare(dialect, ">", *r.Above); err != nil {
			return "", err
		}
	}
	if r.UpTo != nil {
		upTo, err = c.compare(dialect, "<=", *r.UpTo)
	}
	return snapshot.And(above, upTo), err
}

// parseLastValue is the value that reading starts above. As in Sqoop,
// lastmodified takes the rows equal to --last-value too, and a time typed
// without a zone for a column with one is in this machine's zone.
func (c checkColumn) parseLastValue(text, mode string) (offsets.Value, error) {
	var v offsets.Value
	var err error
	if c.isTime() {
		var m schemas.Moment
		m, err = schemas.ParseMoment([]byte(text))
		v = nanosOf(m.Seconds, m.Nanos)
		if c.Kind.IsZoned() {
			v = nanosOf(m.In(time.Local).Unix(), m.Nanos)
		} else if m.Offset != 0 {
			err = fmt.Errorf("%q has a time zone and the column has none; leave the zone out", text)
		}
	} else {
		v, err = schemas.ParseDecimal([]byte(text), schemas.MaxPrecision, c.Scale)
	}
	if err != nil {
		return v, fault.Usagef("--last-value for %s: %w", c.Column, err)
	}
	if mode == LastModified {
		v = v.Sub(offsets.Value{Lo: 1})
	}
	return c.roundDown(v), nil
}

// lastValue is the --last-value that goes on above a value.
func (c checkColumn) lastValue(v offsets.Value, mode string) string {
	if mode == LastModified {
		v = v.Add(c.step())
	}
	return c.text(v)
}
