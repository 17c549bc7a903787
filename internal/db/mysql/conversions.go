package mysql

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// SQL that converts text puts a ? for each character that it cannot convert, mostly without a warning.
// The result does not show which ? is real. So a computed ? passes only if no column
// that the SQL names holds such a character.

const namePattern = "`(?:[^`]|``)+`|" + `"(?:[^"]|"")+"|[\w$[:^ascii:]]+`

var (
	sqlName     = regexp.MustCompile(namePattern)
	hexCall     = regexp.MustCompile(`(?i)\bhex\([^()]*\)(?:\s+as\s+(?:` + namePattern + `))?`)
	sortKey     = regexp.MustCompile(`(?i)\border\s+by\s+convert\s*\([^()]*\)`) // the usual way to sort by pinyin; no result has its text
	setOperator = regexp.MustCompile(`(?i)\b(?:union|except|intersect)\b`)
	unicodeCall = regexp.MustCompile(`(?i)\b(?:regexp|json)_`) // MariaDB's work in Unicode, and answer in their argument's set
	namedSet    = regexp.MustCompile(`(?i)\b(?:using|charset|character\s+set)\s+['"]?(\w+)`)
)

// conversion is a stored column, and a character set that SQL may turn it into.
type conversion struct {
	table            db.TableName
	column, from, to string
	mayReturn        bool // the SQL may convert the text again, into a set that is not Unicode
}

// lossyRow selects the start of a value that the conversion changes, if there is one.
func (c conversion) lossyRow() string {
	name := db.QuoteWith("`", c.column)
	converted := fmt.Sprintf("REPLACE(CONVERT(CONVERT(%s USING %s) USING utf8mb4), '?', '')", name, c.to)
	if replacesWithFFFD(c.from) {
		converted = fmt.Sprintf("REPLACE(%s, %s, '')", converted, textLiteral("\uFFFD"))
	}
	found := textLiteral(fmt.Sprintf("column %s of table %s has %s text that the server cannot turn into %s, starting with the bytes ", c.column, c.table.Name, c.from, c.to))
	return fmt.Sprintf("(SELECT CONCAT(%s, HEX(LEFT(%s, 40))) FROM %s.%s WHERE CHAR_LENGTH(%s) < CHAR_LENGTH(REPLACE(%[2]s, '?', '')) LIMIT 1)",
		found, name, db.QuoteWith("`", c.table.Schema), db.QuoteWith("`", c.table.Name), converted)
}

func firstLossyRow(conversions []conversion) string {
	var queries []string
	for _, c := range conversions {
		queries = append(queries, c.lossyRow())
	}
	return "COALESCE(" + strings.Join(queries, ", ") + ")"
}

func errReplaced(lossyRow []byte) error {
	return fmt.Errorf("the server may have replaced a character with ?, since %s; correct that row, or select that column's bytes with HEX", lossyRow)
}

// conversionCheck costs a scan of the stored columns only in a statement whose result has a ?.
func conversionCheck(column int, name string, conversions []conversion) valueCheck {
	text, lossyRow := "CAST(CONVERT("+db.QuoteWith("`", name)+" USING utf8mb4) AS BINARY)", firstLossyRow(conversions)
	return valueCheck{
		column:  column,
		fails:   fmt.Sprintf("(LOCATE(X'3F', %[1]s) > 0 OR LOCATE(X'EFBFBD', %[1]s) > 0) AND %s IS NOT NULL", text, lossyRow),
		detail:  lossyRow,
		explain: errReplaced,
	}
}

// onlySorted reports whether a warning is about a character set that SQL names only to sort by.
func onlySorted(sql, warning string) bool {
	namesIt := func(sql string) bool {
		return slices.ContainsFunc(namedSet.FindAllStringSubmatch(sql, -1), func(match []string) bool {
			return strings.HasSuffix(warning, "'"+strings.ToLower(match[1])+"'")
		})
	}
	return namesIt(sql) && !namesIt(sortKey.ReplaceAllString(sql, ""))
}

// namesIn lists the words and quoted names of SQL, less what it only passes to HEX.
func namesIn(sql string) []string {
	names := sqlName.FindAllString(hexCall.ReplaceAllString(sql, ""), -1)
	for i, name := range names {
		if quote := name[:1]; quote == "`" || quote == `"` {
			names[i] = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// namedTables is the condition that picks from information_schema the tables that SQL may name.
func namedTables(sql string) string {
	literals := []string{"''"}
	for _, name := range namesIn(sql) {
		// The catalog's names are utf8mb3, and cannot be compared with other text.
		if !strings.ContainsFunc(name, func(r rune) bool { return r > 0xFFFF }) {
			literals = append(literals, textLiteral(name))
		}
	}
	return fmt.Sprintf("table_name IN (%[1]s) AND (table_schema = DATABASE() OR table_schema IN (%[1]s))", strings.Join(literals, ", "))
}

// withViews adds to SQL the definitions of the views that it reads, where the user may see them.
func (d *Database) withViews(ctx context.Context, sql string) (string, error) {
	for {
		var definition string
		longer := sql
		err := d.query(ctx, "SELECT view_definition FROM information_schema.views WHERE "+namedTables(sql), func() {
			if !strings.Contains(longer, definition) {
				longer += "\n" + definition
			}
		}, &definition)
		if err != nil || longer == sql {
			return sql, err
		}
		sql = longer
	}
}

// findConversions lists the conversions that SQL may make and that can lose a character.
// With allColumns, a * counts as naming every column.
func (d *Database) findConversions(ctx context.Context, sql string, allColumns bool) ([]conversion, error) {
	sql, err := d.withViews(ctx, sql)
	if err != nil {
		return nil, err
	}
	sql = sortKey.ReplaceAllString(sql, "")
	allColumns = strings.Contains(sql, "*") && (allColumns || setOperator.MatchString(sql))
	names, targets := namesIn(sql), []string{"utf8mb4"}
	for _, match := range namedSet.FindAllStringSubmatch(sql, -1) {
		set := strings.ToLower(match[1])
		if !slices.Contains(targets, set) && !slices.Contains([]string{"binary", "utf16", "utf16le", "utf32", "gb18030"}, set) {
			targets = append(targets, set)
		}
	}
	var possible, conversions []conversion
	c := conversion{mayReturn: namedSet.MatchString(sql) || unicodeCall.MatchString(sql)}
	err = d.query(ctx, "SELECT table_schema, table_name, column_name, character_set_name FROM information_schema.columns "+
		"WHERE character_set_name <> 'binary' AND "+namedTables(sql), func() {
		used := allColumns || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.column) })
		for _, c.to = range targets {
			if used && c.to != c.from && (c.to != "utf8mb4" || needsCheck(c.from)) {
				possible = append(possible, c)
			}
		}
	}, &c.table.Schema, &c.table.Name, &c.column, &c.from)
	if err != nil {
		return nil, err
	}
	for _, c := range possible {
		// The server refuses a word that was no character set, and a column that the user may not read.
		_, err := d.describeFields(ctx, "SELECT "+c.lossyRow())
		if err == nil {
			conversions = append(conversions, c)
		} else if !isRefusal(err) {
			return nil, err
		}
	}
	return conversions, nil
}

func isText(c schemas.Column) bool { return c.Kind == schemas.String }
