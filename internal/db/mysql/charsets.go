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

// replacesWithFFFD reports whether U+FFFD from a set means a code without a character, as in big5 and tis620.
func replacesWithFFFD(charset string) bool {
	return needsCheck(charset) && charset != "gb18030" && charset != "ucs2"
}

// charsetCheck requires a value to come back from Unicode as the same bytes. So
// none becomes a question mark, and no two values become one.
//
// The server turns both 5C and 815F of sjis into a backslash, and that into 815F. But 815F is
// the full-width backslash unless a Unicode client wrote it, so it is 5C that passes.
func charsetCheck(column int, name, charset string) valueCheck {
	quoted := db.QuoteWith("`", name)
	unicode := "CONVERT(" + quoted + " USING utf8mb4)"
	if replacesWithFFFD(charset) {
		unicode = fmt.Sprintf("REPLACE(%s, %s, '?')", unicode, textLiteral("\uFFFD"))
	}
	back := fmt.Sprintf("CONVERT(%s USING %s)", unicode, charset)
	if charset == "sjis" { // sjis_bin would match across characters
		back = fmt.Sprintf("REPLACE(%s COLLATE sjis_japanese_ci, _sjis X'815F', _sjis X'5C')", back)
	}
	return valueCheck{
		column: column,
		fails:  fmt.Sprintf("%[1]s IS NOT NULL AND (CAST(%[1]s AS BINARY) = CAST(%s AS BINARY)) IS NOT TRUE", quoted, back),
		detail: "HEX(LEFT(" + quoted + ", 40))",
		explain: func(start []byte) error {
			err := adviseHex(fmt.Errorf("the %s text that starts with the bytes %s has a character that the server "+
				"cannot turn into Unicode, or turns into the same one as another", charset, start), name)
			if charset == "sjis" {
				return fmt.Errorf("%w; to take 815F for a plain backslash, as the server does, select CONVERT(%[2]s USING utf8mb4) AS %[2]s", err, quoted)
			}
			return err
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
	if !slices.ContainsFunc(t.Columns, isText) {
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
func conversionWarning(w *wire, comment, sql string, t *schemas.Table) error {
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
		if code == "1977" && onlySorted(sql, message) {
			continue
		}
		// 1366 is also about numbers. 1977 is MariaDB's "Cannot convert", and 3854 is MySQL's. 1300 is about bytes that are no text.
		if found == nil && (code == "1366" && strings.Contains(message, `\x`) || code == "1300" || code == "1977" || code == "3854") {
			found = finished{fmt.Errorf("table %s: the server replaced a character while it converted text in the view or query (%s); "+
				"correct the row, or select the column without converting it", t.Name, message)}
		}
	}
}
