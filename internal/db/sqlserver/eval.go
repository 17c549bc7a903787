package sqlserver

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/ladle-cdc/ladle/schemas"
)

var namesCollation = regexp.MustCompile(`(?i)\bcollate\b`)

// otherCodePages lists the collations of the database and its columns that store a varchar in another code page than 1252.
const otherCodePages = "SELECT collation_name FROM sys.columns WHERE CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int) NOT IN (0, 1252) " +
	"UNION SELECT collation_name FROM sys.databases WHERE name = DB_NAME() AND CAST(COLLATIONPROPERTY(collation_name, 'CodePage') AS int) NOT IN (0, 1252)"

var errUnclearText = errors.New("the driver may have read this varchar in the wrong code page; select it as CAST(... AS nvarchar(max))")

// Eval sends a batch unchanged, so the driver decodes each varchar. It takes a collation that it does not know for
// code page 1252, and does not say so. Text that it may have misread stops the batch's output.
func (d *Database) Eval(ctx context.Context, batch string, emit func(*schemas.Batch) error) (int64, error) {
	only1252 := sync.OnceValues(func() (bool, error) {
		others, err := d.Text(ctx, otherCodePages)
		return len(others) == 0 && !namesCollation.MatchString(batch), err
	})
	return d.Pool.Eval(ctx, batch, func(b *schemas.Batch) error {
		if err := checkNarrowText(b, only1252); err != nil {
			return err
		}
		return emit(b)
	})
}

func checkNarrowText(b *schemas.Batch, only1252 func() (bool, error)) error {
	var narrow []int
	for i, c := range b.Table.Columns {
		if parseType(c.SQLType).isNarrowText() {
			narrow = append(narrow, i)
		}
	}
	values := make([]schemas.Value, len(b.Table.Columns))
	for row := 0; row < b.Len() && len(narrow) > 0; row++ {
		if err := b.Table.Decode(b.Row(row), values); err != nil {
			return err
		}
		for _, i := range narrow {
			text := string(values[i].Bytes)
			exact := !strings.ContainsRune(text, utf8.RuneError)
			if exact && mayBe1252(text) {
				var err error
				if exact, err = only1252(); err != nil {
					return err
				}
			}
			if !exact {
				return &schemas.ValueError{Table: b.Table.Name, Column: b.Table.Columns[i].Name, Where: b.Where(row), Err: errUnclearText}
			}
		}
	}
	return nil
}

// mayBe1252 reports whether text goes beyond ASCII, but not beyond that code page. Any other was decoded by its own.
func mayBe1252(text string) bool {
	_, err := charmap.Windows1252.NewEncoder().String(text)
	return err == nil && len(text) > utf8.RuneCountInString(text)
}
