package sqlserver

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// Read streams a query's rows.
func (d *Database) Read(ctx context.Context, q db.Query, emit func(*schemas.Batch) error) error {
	d.warnOfLocks.Do(d.mentionLocks)
	return d.Pool.Read(ctx, q, emit)
}

// Snapshot is unsupported: sessions cannot share one.
func (d *Database) Snapshot(context.Context) (db.Snapshot, error) { return nil, errors.ErrUnsupported }

func expression(c schemas.Column) string {
	switch t := parseType(c.SQLType); {
	case t.name == "rowversion":
		return "CAST(" + quote(c.Name) + " AS bigint)"
	case t.isCLR():
		return "CAST(" + quote(c.Name) + " AS varbinary(max))"
	case t.isNarrowText(): // the driver takes a collation that it does not know for code page 1252, and lacks five bytes of that
		return "CAST(" + quote(c.Name) + " AS nvarchar(max))"
	case t.name == "sql_variant":
		return strings.ReplaceAll(clearVariant, "#", quote(c.Name))
	}
	return quote(c.Name)
}

var textLayouts = map[string]string{
	"DATE": time.DateOnly, "TIME": "15:04:05.9999999", "DATETIMEOFFSET": "2006-01-02 15:04:05.9999999-07:00",
}

// decoder covers the values that sqldb.NewDecoder would mistake.
func decoder(c schemas.Column, t *sql.ColumnType) sqldb.Decoder {
	switch name := t.DatabaseTypeName(); {
	case name == "UNIQUEIDENTIFIER":
		return decodeGUID
	case name == "SQL_VARIANT":
		return variantDecoder(c, t.Name() != c.Name) // clearVariant gives its column no name
	case name == "NVARCHAR" && c.Length > 0 && parseType(c.SQLType).isNarrowText():
		return narrowDecoder(c)
	case c.Kind == schemas.String && textLayouts[name] != "":
		var text []byte
		layout := textLayouts[name]
		return func(row []byte, value any) ([]byte, error) {
			at, err := typed.As[time.Time](value)
			if err != nil {
				return row, err
			}
			text = at.AppendFormat(text[:0], layout)
			return schemas.AppendBytes(row, text), nil
		}
	case c.Kind == schemas.String && name == "REAL":
		var text []byte
		return func(row []byte, value any) ([]byte, error) {
			number, err := typed.As[float64](value)
			if err != nil {
				return row, err
			}
			text = strconv.AppendFloat(text[:0], number, 'g', -1, 32)
			return schemas.AppendBytes(row, text), nil
		}
	}
	return nil
}

// decodeGUID undoes the byte order of the wire, where the first three groups are little-endian.
func decodeGUID(row []byte, value any) ([]byte, error) {
	var id mssql.UniqueIdentifier
	if err := id.Scan(value); err != nil {
		return row, err
	}
	return schemas.AppendBytes(row, id.String()), nil
}

// narrowDecoder notices a column that was widened, which the CAST to nvarchar hides.
func narrowDecoder(c schemas.Column) sqldb.Decoder {
	plain := sqldb.NewDecoder(c.Type)
	return func(row []byte, value any) ([]byte, error) {
		if text, _ := value.(string); len(text) > c.Length && utf8.RuneCountInString(text) > c.Length {
			return row, errors.New("the text is longer than " + c.SQLType)
		}
		return plain(row, value)
	}
}

var (
	startsChange = regexp.MustCompile(`(?i)^\s*(?:insert|update|delete|merge|begin|kill)\b`)
	asksForRows  = regexp.MustCompile(`(?i)\b(?:select|output|exec|execute|fetch|dbcc|receive|restore|readtext|statistics)\b`)
)

// mayGiveRows is false only for a batch that plainly just changes rows, whose counts the driver then adds up.
func mayGiveRows(batch string) bool {
	return !startsChange.MatchString(batch) || asksForRows.MatchString(batch)
}
