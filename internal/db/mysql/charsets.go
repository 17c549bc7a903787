package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// charsets are the character sets of text columns, by the column's name.
type charsets map[string]string

// needsCheck reports whether a set can hold bytes that have no Unicode character
// of their own. MySQL's latin1 has one for each of its 256 bytes.
func needsCheck(charset string) bool {
	return charset != "" && charset != "latin1" && charset != "binary" && !strings.HasPrefix(charset, "utf")
}

// charsetCheck requires a value to come back from Unicode as the same bytes. So
// none becomes a question mark, and no two values become one.
//
// The exception is sjis's backslash, which an sjis client stores as 5C and a UTF-8
// client as 815F. Both pass, except in what may be a key, where only 5C does.
func charsetCheck(column int, name, charset string, mayBeKey bool) valueCheck {
	quoted := db.QuoteWith("`", name)
	unicode := "CONVERT(" + quoted + " USING utf8mb4)"
	if charset != "gb18030" && charset != "ucs2" { // big5 and tis620 give U+FFFD for what they cannot convert
		unicode = fmt.Sprintf("REPLACE(%s, %s, '?')", unicode, textLiteral("\uFFFD"))
	}
	stored, back := quoted, fmt.Sprintf("CONVERT(%s USING %s)", unicode, charset)
	if charset == "sjis" {
		const oneBackslash = "REPLACE(%s COLLATE sjis_japanese_ci, _sjis X'815F', _sjis X'5C')" // sjis_bin would match across characters
		back = fmt.Sprintf(oneBackslash, back)
		if !mayBeKey {
			stored = fmt.Sprintf(oneBackslash, stored)
		}
	}
	return valueCheck{
		column: column,
		fails:  fmt.Sprintf("%s IS NOT NULL AND (CAST(%s AS BINARY) = CAST(%s AS BINARY)) IS NOT TRUE", quoted, stored, back),
		detail: "HEX(LEFT(" + quoted + ", 40))",
		explain: func(start []byte) error {
			return adviseHex(fmt.Errorf("the %s text that starts with the bytes %s has a character that the server "+
				"cannot turn into Unicode, or turns into the same one as another", charset, start), name)
		},
	}
}

// adviseHex adds the way out to an error about bytes that are not text.
func adviseHex(err error, column string) error {
	return fmt.Errorf("%w; correct the row, or keep its bytes by selecting HEX(%[2]s) AS %[2]s in a --query", err, db.QuoteWith("`", column))
}

// assert adds to a query a condition that is always true and costs nothing, but
// that the server refuses to prepare if a column now has another character set.
func (sets charsets) assert(q db.Query) db.Query {
	var terms []string
	for _, c := range q.Table.Columns {
		if charset := sets[c.Name]; charset != "" && charset != "binary" {
			terms = append(terms, fmt.Sprintf("%s COLLATE %s_bin IS NULL", db.QuoteWith("`", c.Name), charset))
		}
	}
	if len(terms) == 0 {
		return q
	}
	if q.Where != "" {
		q.Where = "(" + q.Where + "\n) AND "
	}
	q.Where += "(TRUE OR " + strings.Join(terms, " OR ") + ")"
	return q
}

// resultCharsets finds the character sets of a SELECT's fields, which the server
// names only while it is told to convert nothing.
func (d *Database) resultCharsets(ctx context.Context, w *wire, comment, sql string, t *schemas.Table) (charsets, error) {
	if !slices.ContainsFunc(t.Columns, func(c schemas.Column) bool { return c.Kind == schemas.String }) {
		return charsets{}, nil
	}
	if err := w.query(comment + "SET character_set_results = NULL"); err != nil {
		return nil, err
	}
	fields, err := w.describe(comment + sql)
	if err != nil {
		return nil, err
	}
	if err := w.query(comment + "SET character_set_results = utf8mb4"); err != nil {
		return nil, err
	}
	if len(fields) != len(t.Columns) {
		return nil, errMalformed
	}
	sets := charsets{}
	for i, f := range fields {
		if f.binary {
			continue
		}
		if sets[t.Columns[i].Name], err = d.charsetOf(ctx, f.collation); err != nil {
			return nil, finished{err}
		}
	}
	return sets, nil
}

// charsetOf is empty for MariaDB's UCA 14 collations, which all belong to Unicode sets.
func (d *Database) charsetOf(ctx context.Context, collation int) (charset string, err error) {
	if known, ok := d.collations.Load(collation); ok {
		return known, nil
	}
	err = d.queryRow(ctx, fmt.Sprintf("SELECT character_set_name FROM information_schema.collations WHERE id = %d", collation), &charset)
	if err == nil {
		d.collations.Store(collation, charset)
	}
	return charset, err
}

// conversionWarning fails if the last statement warned that it replaced a character.
// A view or a query can do so before any check sees the value, as in a UNION of two sets.
func conversionWarning(w *wire, comment string, t *schemas.Table) error {
	if w.warnings == 0 {
		return nil
	}
	if err := w.query(comment + "SHOW WARNINGS"); err != nil {
		return err
	}
	var found error
	for {
		packet, err := w.row()
		if err != nil {
			return err
		}
		if packet == nil {
			return found
		}
		s := scanner{rest: packet}
		s.text() // the level
		code, message := string(s.text()), string(s.text())
		// 1366 is also about numbers. 1977 is MariaDB's "Cannot convert", and 3854 is MySQL's.
		if found == nil && (code == "1366" && strings.Contains(message, `\x`) || code == "1977" || code == "3854") {
			found = finished{fmt.Errorf("table %s: the server replaced a character while it converted text in the view or query (%s); "+
				"correct the row, or select the column without converting it", t.Name, message)}
		}
	}
}
