package sqlite

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// loader binds each row to one prepared INSERT. An encoded value is its storage
// class, eight bytes of number or length, and any text or blob.
type loader struct {
	statement string
	columns   []db.TargetColumn
}

// Loader is a prepared INSERT. OR ABORT overrides a table's own ON CONFLICT,
// which could drop rows in silence.
func (d *Database) Loader(_ context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	names := db.QuoteColumns(d, columns)
	return &loader{columns: columns, statement: fmt.Sprintf("INSERT OR ABORT INTO %s (%s) VALUES (%s)",
		into, strings.Join(names, ", "), db.EachName(names, "?", ", "))}, nil
}

func (l *loader) Load(ctx context.Context, session db.Session, data []byte, _ []int) error {
	s, err := typed.As[*writeSession](session)
	if err != nil {
		return err
	}
	return s.explain(ctx, l.insert(ctx, s.conn, data))
}

func (l *loader) insert(ctx context.Context, c *conn, data []byte) error {
	statement, _, err := c.compile(ctx, l.statement)
	if err != nil {
		return err
	}
	copied := libc.Xmalloc(c.tls, libc.Tsize_t(len(data)+1))
	defer libc.Xfree(c.tls, copied)
	defer lib.Xsqlite3_finalize(c.tls, statement)
	if copied == 0 {
		return errors.New("out of memory")
	}
	copy(libc.GoBytes(copied, len(data)), data)
	for at := 0; at < len(data); {
		for i := range int32(len(l.columns)) {
			class, n := data[at], binary.LittleEndian.Uint64(data[at+1:])
			at += 9
			switch class {
			case lib.SQLITE_INTEGER:
				lib.Xsqlite3_bind_int64(c.tls, statement, i+1, int64(n))
			case lib.SQLITE_FLOAT:
				lib.Xsqlite3_bind_double(c.tls, statement, i+1, math.Float64frombits(n))
			case lib.SQLITE_TEXT:
				lib.Xsqlite3_bind_text(c.tls, statement, i+1, copied+uintptr(at), int32(n), 0)
				at += int(n)
			case lib.SQLITE_BLOB:
				lib.Xsqlite3_bind_blob(c.tls, statement, i+1, copied+uintptr(at), int32(n), 0)
				at += int(n)
			default:
				lib.Xsqlite3_bind_null(c.tls, statement, i+1)
			}
		}
		if code := lib.Xsqlite3_step(c.tls, statement); code != lib.SQLITE_DONE {
			return c.failure(code)
		}
		lib.Xsqlite3_reset(c.tls, statement)
	}
	return nil
}

func (l *loader) NewEncoder() db.Encoder {
	fields := make([]db.AppendField, len(l.columns))
	for i, c := range l.columns {
		fields[i] = fieldFor(c.Column)
	}
	return db.RowLayout{Null: string(appendWord(nil, lib.SQLITE_NULL, 0))}.Encoder(l.columns, fields)
}

func appendWord(dst []byte, class byte, n uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, class), n)
}

func appendSized(dst []byte, class byte, value []byte) []byte {
	return append(appendWord(dst, class, uint64(len(value))), value...)
}

// fieldFor writes a value, and refuses what the column's affinity would change.
func fieldFor(c schemas.Column) db.AppendField {
	format := schemas.Formatter(c.Type)
	var text, first, second []byte
	switch {
	case c.Kind == schemas.Boolean || c.Kind == schemas.Long:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return appendWord(dst, lib.SQLITE_INTEGER, uint64(v.Int)), nil
		}
	case c.Kind == schemas.Double:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			if math.IsNaN(v.Float64()) {
				return dst, errors.New("SQLite would store NaN as NULL")
			}
			return appendWord(dst, lib.SQLITE_FLOAT, uint64(v.Int)), nil
		}
	case c.Kind == schemas.Bytes:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return appendSized(dst, lib.SQLITE_BLOB, v.Bytes), nil
		}
	case c.Kind == schemas.String && (c.SQLType == "" || storesText(c.SQLType)):
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return appendSized(dst, lib.SQLITE_TEXT, v.Bytes), nil
		}
	case c.Kind == schemas.Time || isMoment(c.Kind):
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			text = format(text[:0], v)
			if c.Kind != schemas.Time && !isMomentText(text) {
				return dst, fmt.Errorf("%s is outside SQLite's years, 1 to 9999", text)
			}
			return appendSized(dst, lib.SQLITE_TEXT, text), nil
		}
	}
	// Here SQLite makes a number of any text that looks like one.
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		text = format(text[:0], v)
		first = schemas.AppendCanonicalNumber(first[:0], text)
		if !bytes.ContainsAny(text, "0123456789") || len(bytes.Trim(text, "+-.0123456789eE \t\n\r")) > 0 {
			return appendSized(dst, lib.SQLITE_TEXT, text), nil
		}
		var word uint64
		class := byte(lib.SQLITE_FLOAT)
		if f, err := strconv.ParseFloat(string(bytes.TrimSpace(text)), 64); errors.Is(err, strconv.ErrSyntax) {
			return appendSized(dst, lib.SQLITE_TEXT, text), nil
		} else if n, whole := wholeNumber(text); whole {
			class, word, second = lib.SQLITE_INTEGER, uint64(n), strconv.AppendInt(second[:0], n, 10)
		} else {
			word = math.Float64bits(f)
			second = formatReal(second[:0], schemas.Value{Int: int64(word)})
		}
		same := bytes.Equal(text, second)
		if !same && c.Kind != schemas.String {
			same = bytes.Equal(first, schemas.AppendCanonicalNumber(dst, second)[len(dst):])
		}
		if !same {
			return dst, fmt.Errorf("%s would be stored as %s, unless the column were text", schemas.Quote(text), second)
		}
		return appendWord(dst, class, word), nil
	}
}

// wholeNumber reads digits that have no fraction but zeros.
func wholeNumber(text []byte) (int64, bool) {
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	if len(bytes.Trim(fraction, "0")) > 0 {
		return 0, false
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	return n, err == nil
}
