package oracle

import (
	"context"
	"encoding/binary"
	"fmt"
	"strings"

	goora "github.com/sijms/go-ora/v2"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// The driver gives a whole array the type of its last value, and a long value
// another type than a short one. So a row with a value over these sizes goes alone.
const (
	longestBoundText = 4000
	longestBoundRaw  = 2000 // national text too, which doubles on its way
	mostBoundRows    = 10_000
)

// loader inserts with one array bound for each column. An encoded field is its
// length in four bytes and its text or bytes, and an empty one is NULL, as in Oracle.
type loader struct {
	d       *Database
	insert  string
	columns []db.TargetColumn
	charset charset
}

// Loader prepares an INSERT with array binds.
func (d *Database) Loader(ctx context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	values := make([]string, len(columns))
	for i, c := range columns {
		if _, known := typeOf(c.SQLType); !known || strings.HasPrefix(c.SQLType, "LONG") {
			return nil, fmt.Errorf("column %s has the type %s, which Ladle cannot write; leave it out with --columns", c.Name, c.SQLType)
		}
		values[i] = fromText(c.Column, fmt.Sprint(":", i+1))
	}
	set, err := d.charset(ctx)
	return &loader{d: d, columns: columns, charset: set, insert: fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
		into, strings.Join(db.QuoteColumns(d, columns), ", "), strings.Join(values, ", "))}, err
}

func (l *loader) NewEncoder() db.Encoder {
	const noLength = "\x00\x00\x00\x00"
	fields := make([]db.AppendField, len(l.columns))
	for i, c := range l.columns {
		write := l.checkedField(c.Column)
		fields[i] = func(dst []byte, v schemas.Value) ([]byte, error) {
			row, err := write(append(dst, noLength...), v)
			if err != nil {
				return dst, err
			}
			binary.LittleEndian.PutUint32(row[len(dst):], uint32(len(row)-len(dst)-len(noLength)))
			return row, nil
		}
	}
	return db.RowLayout{Null: noLength}.Encoder(l.columns, fields)
}

func (l *loader) Load(ctx context.Context, session db.Session, data []byte, ends []int) error {
	s, err := typed.As[writeSession](session)
	if err != nil {
		return err
	}
	execute := func(args []any) error {
		_, err := s.ExecWith(ctx, l.insert, args...)
		return blameRow(err)
	}
	waiting, row := make([][]string, len(l.columns)), make([]string, len(l.columns))
	flush := func() error {
		if len(waiting[0]) == 0 {
			return nil
		}
		args := make([]any, len(waiting))
		for i, values := range waiting {
			args[i], waiting[i] = array(l.columns[i].Column, values), values[:0]
		}
		return execute(args)
	}
	rest := string(data) // one copy, which the fields share
	for range ends {
		long := false
		for i, c := range l.columns {
			size := int(binary.LittleEndian.Uint32(data[len(data)-len(rest):]))
			row[i], rest = rest[4:4+size], rest[4+size:]
			long = long || size > longestBoundText || size > longestBoundRaw && (c.Kind == schemas.Bytes || isNational(c.SQLType))
		}
		if long || len(waiting[0]) == mostBoundRows {
			if err := flush(); err != nil {
				return err
			}
		}
		if !long {
			for i, value := range row {
				waiting[i] = append(waiting[i], value)
			}
			continue
		}
		args := make([]any, len(row))
		for i, value := range row {
			args[i] = single(l.columns[i].Column, value)
		}
		if err := execute(args); err != nil {
			return err
		}
	}
	return flush()
}

// array holds no nil, which would cost the whole array its character set in the driver.
func array(c schemas.Column, values []string) any {
	switch {
	case c.Kind == schemas.Bytes:
		return convertAll(values, func(v string) []byte { return []byte(v) })
	case isNational(c.SQLType):
		return convertAll(values, func(v string) goora.NVarChar { return goora.NVarChar(v) })
	}
	return values
}

func convertAll[T any](values []string, convert func(string) T) []T {
	converted := make([]T, len(values))
	for i, v := range values {
		converted[i] = convert(v)
	}
	return converted
}

func single(c schemas.Column, value string) any {
	switch lob := isLOB(c.SQLType) && value != ""; {
	case lob && c.Kind == schemas.Bytes:
		return goora.Blob{Data: []byte(value)}
	case lob && isNational(c.SQLType):
		return goora.NClob{String: value, Valid: true}
	case lob:
		return goora.Clob{String: value, Valid: true}
	case c.Kind == schemas.Bytes:
		return []byte(value)
	case isNational(c.SQLType):
		return goora.NVarChar(value)
	}
	return value
}
