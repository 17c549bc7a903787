package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// rowLayout tells how a logged relation's values become a table's row.
type rowLayout struct {
	table    *schemas.Table
	columns  []columnSource
	decoders []decoder
	// complete means that the log has every column, in its type.
	complete bool
	// identified means that the replica identity has every column of the key.
	identified bool
}

type columnSource struct {
	place int // among the logged columns, or -1 if the log's value is of no use
	inKey bool
}

func (p *logParser) layoutOf(t *schemas.Table) *rowLayout {
	r := p.relation
	for _, layout := range r.layouts {
		if layout.table == t {
			return layout
		}
	}
	const mostLayouts = 4
	layout := p.newLayout(t)
	r.layouts = slices.Insert(r.layouts[:min(len(r.layouts), mostLayouts-1)], 0, layout)
	return layout
}

func (p *logParser) newLayout(t *schemas.Table) *rowLayout {
	layout := &rowLayout{table: t, complete: true, identified: true}
	for i, c := range t.Columns {
		source := columnSource{inKey: slices.Contains(t.Key, i)}
		source.place = slices.IndexFunc(p.relation.columns, func(logged loggedColumn) bool { return logged.name == c.Name })
		var logged loggedColumn
		if source.place >= 0 {
			logged = p.relation.columns[source.place]
		}
		if source.place < 0 || !p.d.fits(logged, c) {
			layout.complete = false
			if !source.inKey {
				source.place = -1
			}
		}
		if source.inKey && !logged.inIdentity {
			layout.identified = false
		}
		layout.columns = append(layout.columns, source)
		layout.decoders = append(layout.decoders, textDecoderOf(logged.oid, c.Type))
	}
	if p.rawText {
		layout.decoders = p.d.decodingText(t, layout.decoders)
	}
	return layout
}

// fits reports whether Read would take a column of the logged type for c.
func (d *Database) fits(logged loggedColumn, c schemas.Column) bool {
	const firstUserType = 10_000
	if described, known := d.typeIDs.Load(c.SQLType); known && described != logged.oid {
		// The log does not give the OID beneath a domain over a user's type. All such types are read as text.
		oid, _ := described.(uint32)
		return oid >= firstUserType && logged.oid >= firstUserType
	}
	if logged.domain {
		// The decoder refuses a value that the column's own limits do not allow.
		return c.Type == plainText || isBit(c) || typeOf(logged.oid, -1).Kind == c.Kind || c.Kind == schemas.Decimal
	}
	return c.Type == plainText || c.Type == typeOf(logged.oid, logged.modifier)
}

func (p *logParser) textOf(v loggedValue) []byte { return p.message[v.start:v.end] }

// newValue takes an unchanged value from the old row, if that has it.
func (p *logParser) newValue(place int) loggedValue {
	if place < 0 {
		return loggedValue{kind: unchangedValue}
	}
	v := p.newRow[place]
	if v.kind == unchangedValue && p.oldKind != 0 && p.oldRow[place].kind == textValue {
		return p.oldRow[place]
	}
	return v
}

// AppendNew implements db.LogReader.
func (p *logParser) AppendNew(dst []byte, t *schemas.Table) (row []byte, whole bool, err error) {
	layout := p.layoutOf(t)
	row, whole = dst, layout.complete
	for i, source := range layout.columns {
		switch v := p.newValue(source.place); {
		case v.kind == nullValue:
			row = schemas.AppendNull(row)
			continue
		case v.kind == unchangedValue:
		case v.end-v.start > 2*schemas.MaxRowBytes+2: // even as the hex of a bytea
			return dst, false, rowTooLarge(t, layout.decoders, p.newFields(layout))
		default:
			longer, err := layout.decoders[i](row, p.textOf(v))
			if err == nil {
				row = longer
				continue
			}
			if err := p.valueError(layout, i, err); err != nil {
				return dst, false, err
			}
		}
		if source.inKey {
			return dst, false, errNoKey(t, i)
		}
		row, whole = schemas.AppendNull(row), false
	}
	if len(row)-len(dst) > schemas.MaxRowBytes {
		return dst, false, rowTooLarge(t, layout.decoders, p.newFields(layout))
	}
	return row, whole, nil
}

// valueError is the error that Read would give, and nil for text that is of another type than the column.
func (p *logParser) valueError(layout *rowLayout, column int, cause error) error {
	_, isText := errors.AsType[encodingError](cause)
	switch {
	case isText:
	case errors.Is(cause, errNaN), errors.Is(cause, errFarFuture):
		cause = fmt.Errorf("%w; read the column as text with --map-column-java %s=String", cause, layout.table.Columns[column].Name)
	default:
		return nil
	}
	return valueError(layout.table, layout.decoders, p.newFields(layout), column, cause)
}

// newFields are the new row's texts in the table's order, for an error's message.
func (p *logParser) newFields(layout *rowLayout) [][]byte {
	fields := make([][]byte, len(layout.columns))
	for i, source := range layout.columns {
		if v := p.newValue(source.place); v.kind == textValue {
			fields[i] = p.textOf(v)
		}
	}
	return fields
}

func errNoKey(t *schemas.Table, column int) error {
	return fmt.Errorf("table %s, column %s: %w", t.Name, t.Columns[column].Name, db.ErrNoKeyInLog)
}

// AppendOld implements db.LogReader.
func (p *logParser) AppendOld(dst []byte, t *schemas.Table) ([]byte, error) {
	layout := p.layoutOf(t)
	if !layout.identified {
		return dst, fmt.Errorf("table %s: %w", t.Name, db.ErrNoKeyInLog)
	}
	if p.oldKind == 0 || len(p.newRow) > 0 && p.keptKey(layout) {
		return dst, nil
	}
	row := dst
	for i, source := range layout.columns {
		if !source.inKey {
			row = schemas.AppendNull(row)
			continue
		}
		switch v := p.oldRow[source.place]; {
		case v.kind == nullValue && p.oldKind == 'O':
			row = schemas.AppendNull(row)
		case v.kind != textValue:
			return dst, errNoKey(t, i)
		default:
			var err error
			if row, err = layout.decoders[i](row, p.textOf(v)); err != nil {
				return dst, errNoKey(t, i)
			}
		}
	}
	return row, nil
}

// keptKey is for an update that logged an old row, as it does for any change under REPLICA IDENTITY FULL.
func (p *logParser) keptKey(layout *rowLayout) bool {
	for _, k := range layout.table.Key {
		place := layout.columns[k].place
		before, after := p.oldRow[place], p.newRow[place]
		if after.kind != unchangedValue && (before.kind != after.kind || !bytes.Equal(p.textOf(before), p.textOf(after))) {
			return false
		}
	}
	return true
}
