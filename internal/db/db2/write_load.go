package db2

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// statementArguments keeps a statement small enough for the default statement heap.
const statementArguments = 1000

// loader sends many rows in each INSERT. DB2's LOAD cannot be part of a transaction.
type loader struct {
	*sqldb.Binder
	insert, row string
	width       int
}

// Loader fills those columns.
func (d *Database) Loader(_ context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	names := db.QuoteColumns(d, columns)
	return &loader{
		Binder: sqldb.NewBinder(columns, bind), width: len(columns),
		insert: "INSERT INTO " + into + " (" + strings.Join(names, ", ") + ") VALUES ", row: "(" + db.EachName(names, "?", ", ") + ")",
	}, nil
}

func (l *loader) Load(ctx context.Context, to db.Session, data []byte, ends []int) error {
	var arguments []any
	left := len(ends)
	return l.EachRow(data, ends, func(row []any) error {
		arguments, left = append(arguments, row...), left-1
		if left > 0 && len(arguments)+l.width <= statementArguments {
			return nil
		}
		statement := l.insert + l.row + strings.Repeat(", "+l.row, len(arguments)/l.width-1)
		s, err := typed.As[session](to)
		if err != nil {
			return err
		}
		_, err = s.ExecWith(ctx, statement, arguments...)
		arguments = arguments[:0]
		return blameRow(err)
	})
}

// bind sends most values as text, which the server converts exactly once they have passed these checks.
func bind(c db.TargetColumn) sqldb.Binding {
	t, b := parseType(c.SQLType), sqldb.Binding{Argument: sqldb.AsText(c.Type)}
	switch {
	case c.Kind == schemas.Boolean || c.Kind == schemas.Int || c.Kind == schemas.Long:
		b.Argument = func(v schemas.Value) any { return v.Int }
		if t.name == "SMALLINT" {
			b.Check = sqldb.Between(math.MinInt16, math.MaxInt16, t.name)
		}
	case c.Kind == schemas.Float || c.Kind == schemas.Double:
		return sqldb.FiniteFloat(c)
	case c.Kind == schemas.Bytes:
		b.Argument, b.Null = func(v schemas.Value) any { return v.Bytes }, []byte(nil)
	case c.Kind == schemas.Date || c.Kind.IsTimestamp():
		b.Check = sqldb.CommonEra(c)
	case c.Kind == schemas.Number:
		b.Check = func(v schemas.Value) error {
			if significantDigits(v.Bytes) > t.size {
				return fmt.Errorf("would be rounded: %s holds %d digits", t, t.size)
			}
			return nil
		}
	case (t.name == "VARCHAR" || t.name == "CHARACTER") && t.units == "":
		b.Check = func(v schemas.Value) error { // the server would cut off final blanks
			if len(v.Bytes) > t.size {
				return fmt.Errorf("takes %d bytes, more than %s holds", len(v.Bytes), t)
			}
			return nil
		}
	}
	return b
}

func significantDigits(number []byte) int {
	if exponent := bytes.IndexAny(number, "eE"); exponent >= 0 {
		number = number[:exponent]
	}
	number = bytes.Trim(number, "+-0.")
	return len(number) - bytes.Count(number, []byte("."))
}
