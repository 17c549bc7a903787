package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/schemas"
)

// tableShape is a table map of a followed table, with what the catalog adds to it.
type tableShape struct {
	*binlog.Table
	charsets []string // of each column
	virtual  []string // the log need not have such a column's value
	rowEnd   int      // or -1
	layouts  []*rowLayout
}

func (r *logReader) newShape(t *binlog.Table) (*tableShape, error) {
	if err := r.AwaitVisible(r.life); err != nil {
		return nil, err
	}
	name := db.TableName{Schema: t.Schema, Name: t.Name}
	columns, err := r.log.loggedColumns(r.life, name)
	if err != nil {
		return nil, err
	}
	shape := &tableShape{Table: t, charsets: make([]string, len(t.Columns)), rowEnd: -1}
	if i := columnIndex(t, rowEndColumn); i >= 0 && r.log.mariaDB && t.Columns[i].Type == binlog.Timestamp {
		var storage string
		if err := r.log.queryRow(r.life, "SELECT "+storageSQL+" FROM information_schema.tables WHERE "+inCatalog(name), &storage); err != nil {
			return nil, err
		}
		if strings.HasSuffix(storage, "SYSTEM VERSIONED") {
			shape.rowEnd = i
		}
	}
	for _, c := range columns {
		if c.isVirtual {
			shape.virtual = append(shape.virtual, c.name)
		}
	}
	for i, c := range t.Columns {
		if shape.charsets[i], err = r.charsetOf(c.Collation); err != nil {
			return nil, err
		}
	}
	return shape, nil
}

// charsetOf also knows MariaDB's UCA 14 collations, which are numbered by their character set.
func (r *logReader) charsetOf(collation int) (string, error) {
	const firstUCA14, perCharset = 2048, 256
	unicode := []string{"utf8mb3", "utf8mb4", "ucs2", "utf16", "utf32"}
	switch set := (collation - firstUCA14) / perCharset; {
	case collation == 0:
		return "", nil
	case r.log.mariaDB && collation >= firstUCA14 && set < len(unicode):
		return unicode[set], nil
	}
	return r.log.charsetOf(r.life, collation)
}

// rowLayout says how to make the rows of one schemas.Table from those of one table map.
type rowLayout struct {
	table   *schemas.Table
	columns []columnSource
	hasKey  bool
}

type columnSource struct {
	place   int       // in the table map
	convert converter // nil if the log does not have the values that Read gives
	inKey   bool
}

func (r *logReader) layoutOf(t *schemas.Table) *rowLayout {
	shape := r.table.shape
	for _, layout := range shape.layouts {
		if layout.table == t {
			return layout
		}
	}
	const most = 64 // each attempt of a job brings a new one
	layout := newRowLayout(shape, t, r.log.options.zeroDates, r.padsChar)
	shape.layouts = append(shape.layouts[max(len(shape.layouts)-most, 0):], layout)
	return layout
}

func newRowLayout(shape *tableShape, t *schemas.Table, zeroDates zeroDateRule, padsChar bool) *rowLayout {
	layout := &rowLayout{table: t, hasKey: len(t.Key) > 0}
	values := &logValues{rowDecoder: rowDecoder{batch: new(schemas.Batch), zeroDates: zeroDates}, padsChar: padsChar}
	for i, c := range t.Columns {
		source := columnSource{place: columnIndex(shape.Table, c.Name), inKey: slices.Contains(t.Key, i)}
		if source.place >= 0 && !slices.Contains(shape.virtual, c.Name) {
			source.convert = values.converter(shape.Columns[source.place], shape.charsets[source.place], c, source.inKey)
		}
		layout.columns = append(layout.columns, source)
		layout.hasKey = layout.hasKey && (source.convert != nil || !source.inKey)
	}
	return layout
}

// AppendNew leaves a value that would stop Read to the reread, which stops with Read's own words.
func (r *logReader) AppendNew(dst []byte, t *schemas.Table) (row []byte, whole bool, err error) {
	return r.layoutOf(t).appendNew(dst, &r.events.Rows)
}

func (l *rowLayout) appendNew(dst []byte, rows *binlog.Rows) (row []byte, whole bool, err error) {
	row, whole = dst, true
	for i := range l.columns {
		source := &l.columns[i]
		var v binlog.Value
		if source.convert != nil {
			if v = rows.After[source.place]; v.State == binlog.Absent && len(rows.Before) > 0 {
				v = rows.Before[source.place]
			}
		}
		if v.State == binlog.Null {
			row = schemas.AppendNull(row)
			continue
		}
		if v.State == binlog.Present {
			if row, err = source.convert(row, rows.Bytes(v)); err == nil {
				continue
			}
		}
		if source.inKey {
			return dst, false, l.errNoKey()
		}
		row, whole = schemas.AppendNull(row), false
	}
	return row, whole && len(row)-len(dst) <= schemas.MaxRowBytes, nil
}

func (l *rowLayout) errNoKey() error {
	return fmt.Errorf("table %s: %w", l.table.Name, db.ErrNoKeyInLog)
}

// AppendOld implements db.LogReader.
func (r *logReader) AppendOld(dst []byte, t *schemas.Table) ([]byte, error) {
	return r.layoutOf(t).appendOld(dst, &r.events.Rows, r.deleted)
}

func (l *rowLayout) appendOld(dst []byte, rows *binlog.Rows, deleted bool) (row []byte, err error) {
	if !l.hasKey {
		return dst, l.errNoKey()
	}
	changed := func(k int) bool { return mayHaveChanged(rows, l.columns[k].place) }
	if len(rows.Before) == 0 || !deleted && !slices.ContainsFunc(l.table.Key, changed) {
		return dst, nil
	}
	row = dst
	for _, source := range l.columns {
		if !source.inKey || rows.Before[source.place].State == binlog.Null {
			row = schemas.AppendNull(row)
			continue
		}
		v := rows.Before[source.place]
		if v.State != binlog.Present {
			return dst, l.errNoKey()
		}
		if row, err = source.convert(row, rows.Bytes(v)); err != nil {
			return dst, l.errNoKey()
		}
	}
	return row, nil
}
