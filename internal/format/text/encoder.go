package text

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/schemas"
)

// Encoder turns rows into text. Each goroutine needs its own.
type Encoder struct {
	*encoding
	values []schemas.Value
	spare  []byte
	lossy  int64
}

// encoding is what all the encoders of one table share.
type encoding struct {
	*dialect
	table      *schemas.Table
	columns    []columnEncoding
	hiveDelims *string
	// framed means that a container marks where rows end, so line breaks are harmless.
	framed bool
	// special marks the bytes that keep a value from being copied as it is.
	special [256]uint8
	maxText int
}

type columnEncoding struct {
	schemas.Type
	spell schemas.FormatFunc
	null  string // as it is written
	word  nullWord
	// careful is set when a value that is not a string may need more than spelling.
	careful bool
}

// spelledWith has every character in the text of a value that is not a string,
// apart from the letters and digits, which are never delimiters.
const spelledWith = " +-./:="

func newEncoding(f *Format, t *schemas.Table, framed bool) *encoding {
	e := &encoding{dialect: f.dialect, table: t, hiveDelims: f.options.HiveDelims, framed: framed, maxText: MaxRowText(t)}
	marks := []byte{e.field[0], e.line, '\r'}
	if e.quote != 0 {
		marks = append(marks, e.quote)
	}
	if e.escape != 0 {
		marks = append(marks, e.escape)
	}
	clashes := bytes.ContainsAny(marks, spelledWith)
	if e.hiveDelims != nil {
		marks = append(marks, '\n', 1)
	}
	if e.hive && e.escape != 0 {
		marks = append(marks, hiveNestingSeparators...)
	}
	for _, mark := range marks {
		e.special[mark] = 1
	}
	for _, c := range t.Columns {
		word := e.null(c.Kind)
		column := columnEncoding{Type: c.Type, spell: speller(c.Type, e.hive), word: word, null: word.text}
		if !e.hive { // Sqoop encloses and escapes the NULL word like any value
			column.null = string(e.appendSqoop(nil, []byte(word.text), e.quoteAll))
		}
		column.careful = clashes || e.quoteAll || c.Kind == schemas.Bytes || spells(c.Type, word.text) ||
			e.hive && (c.Kind == schemas.Date || c.Kind.IsTimestamp())
		if zone := f.options.Zone; c.Kind.IsZoned() && !zone.IsUTC() {
			column.spell, column.careful = zonedSpeller(c.Type, zone), true
		}
		e.columns = append(e.columns, column)
	}
	return e
}

func spells(t schemas.Type, word string) bool {
	_, err := schemas.Parser(t)(nil, []byte(word))
	return err == nil
}

func (e *encoding) newEncoder() *Encoder {
	return &Encoder{encoding: e, values: make([]schemas.Value, len(e.columns))}
}

// Lossy counts the values changed at the user's request.
func (e *Encoder) Lossy() int64 { return e.lossy }

// AppendRow adds the text of row i, without the line's end.
func (e *Encoder) AppendRow(dst []byte, b *schemas.Batch, i int) ([]byte, error) {
	if err := e.table.Decode(b.Row(i), e.values); err != nil {
		return dst, err
	}
	rowStart, values, delimiter, wide := len(dst), e.values[:len(e.columns)], e.field[0], len(e.field) > 1
	for n := range values {
		c, v := &e.columns[n], &values[n]
		switch {
		case v.Null:
			dst = append(dst, c.null...)
		case c.Kind == schemas.String && e.isPlain(v.Bytes, c):
			dst = append(dst, v.Bytes...)
		case c.Kind == schemas.String || c.careful:
			var err error
			if dst, err = e.appendField(dst, e.textOf(c, v), n); err != nil {
				return dst[:rowStart], e.refuse(b, i, n, err)
			}
		default:
			var done bool
			if dst, done = appendQuickly(dst, &c.Type, v); !done {
				dst = c.spell(dst, *v)
			}
		}
		if len(dst)-rowStart > e.maxText {
			return dst[:rowStart], e.refuse(b, i, n,
				fmt.Errorf("the row's text passes the limit of %d MiB; use --as-parquetfile or --as-avrodatafile", e.maxText>>20))
		}
		if dst = append(dst, delimiter); wide {
			dst = append(dst, e.field[1:]...)
		}
	}
	return dst[:len(dst)-len(e.field)], nil
}

func (e *encoding) refuse(b *schemas.Batch, row, column int, err error) error {
	return &schemas.ValueError{Table: e.table.Name, Column: e.table.Columns[column].Name, Where: b.Where(row), Err: err}
}

func (e *Encoder) textOf(c *columnEncoding, v *schemas.Value) []byte {
	if c.Kind == schemas.String {
		return e.replaceHiveDelims(v.Bytes)
	}
	e.spare = c.spell(e.spare[:0], *v)
	return e.spare
}

// isPlain reports whether text can be copied as it is.
func (e *encoding) isPlain(text []byte, c *columnEncoding) bool {
	if e.quoteAll || string(text) == c.word.text || len(text) == 0 && len(e.columns) == 1 {
		return false
	}
	var found uint8
	special := &e.special
	for ; len(text) >= 4; text = text[4:] {
		found |= special[text[0]] | special[text[1]] | special[text[2]] | special[text[3]]
	}
	for _, b := range text {
		found |= special[b]
	}
	return found == 0
}

func (e *Encoder) replaceHiveDelims(text []byte) []byte {
	if e.hiveDelims == nil || !bytes.ContainsAny(text, "\n\r\x01") {
		return text
	}
	e.lossy++
	e.spare = e.spare[:0]
	for _, b := range text {
		if b == '\n' || b == '\r' || b == 1 {
			e.spare = append(e.spare, *e.hiveDelims...)
		} else {
			e.spare = append(e.spare, b)
		}
	}
	return e.spare
}

// appendField adds the text of column n so that it can be read back, or says why it cannot.
func (e *Encoder) appendField(dst, text []byte, n int) ([]byte, error) {
	c := &e.columns[n]
	if e.hive {
		return e.appendHive(dst, text, c)
	}
	enclose := e.quoteAll || e.implied && len(text) == 0 && len(e.columns) == 1
	if string(text) == c.word.text {
		quotesHelp := e.implied && (c.Kind == schemas.String || len(text) == 0)
		switch {
		case !quotesHelp && c.word.chosen && c.word.text != hiveNull: // a word such as '' or 0 is a filler, chosen to look like a value
			e.lossy++
			return append(dst, c.null...), nil
		case !quotesHelp && c.Kind != schemas.String:
			return dst, fmt.Errorf(`the value %s would be read back as NULL; choose another word, as in --null-non-string '\\N'`, schemas.Quote(text))
		case !quotesHelp && c.word.text == hiveNull:
			return dst, fmt.Errorf("the value %s would be read back as NULL; give --null-string a word that no row holds", schemas.Quote(text))
		case !quotesHelp:
			return dst, fmt.Errorf(`the value %s would be read back as NULL; choose another word, as in --null-string '\\N'`, schemas.Quote(text))
		}
		enclose = true
	}
	switch delimiter := e.delimiterIn(text); {
	case e.quote != 0:
		enclose = enclose || delimiter != "" || e.escape == 0 && len(text) > 0 && text[0] == e.quote
	case e.escape == 0 && delimiter != "":
		return dst, fmt.Errorf(`the value %s holds the delimiter %s, so the row could not be read back; add %s`,
			schemas.Quote(text), spell(delimiter), waysAround(delimiter, `--optionally-enclosed-by '"' or --escaped-by '\\'`))
	}
	dst = e.appendSqoop(dst, text, enclose)
	if !enclose && n == len(e.columns)-1 && e.line == '\n' && e.escape != 0 && bytes.HasSuffix(text, []byte{'\r'}) {
		dst = append(dst[:len(dst)-1], e.escape, '\r') // or it would pass for half of a CRLF
	}
	return dst, nil
}

func waysAround(delimiter, exact string) string {
	if strings.Contains("\n\r\x01", delimiter) {
		return exact + ", or remove it with --hive-drop-import-delims"
	}
	return exact + ", or choose another delimiter"
}

// delimiterIn is a delimiter that text holds, if any. Hadoop also ends a line at a lone CR.
func (e *encoding) delimiterIn(text []byte) string {
	switch {
	case bytes.Contains(text, []byte(e.field)):
		return e.field
	case e.framed:
	case bytes.IndexByte(text, e.line) >= 0:
		return string(e.line)
	case e.line == '\n' && bytes.IndexByte(text, '\r') >= 0:
		return "\r"
	}
	return ""
}

// appendSqoop escapes the escape and the quote, or the delimiters when there is no
// quote. Without an escape it doubles an enclosed quote, which Sqoop left unreadable.
func (e *encoding) appendSqoop(dst, text []byte, enclose bool) []byte {
	dst = slices.Grow(dst, len(text)+2)
	if enclose {
		dst = append(dst, e.quote)
	}
	for i, b := range text {
		switch isQuote := b == e.quote && e.quote != 0; {
		case e.special[b] == 0:
		case e.escape == 0:
			if isQuote && enclose {
				dst = append(dst, b)
			}
		case b == e.escape || isQuote || e.quote == 0 && (b == e.line || e.startsWithField(text[i:])):
			dst = append(dst, e.escape)
		}
		dst = append(dst, b)
	}
	if enclose {
		dst = append(dst, e.quote)
	}
	return dst
}

// hiveNestingSeparators divide arrays and maps. Hive escapes them in every string.
const hiveNestingSeparators = "\x02\x03\x04\x05\x06\x07\x08"

var errHiveYear = errors.New("is outside the years 1 to 9999 that Hive reads; keep it as text with --map-column-hive")

func (e *Encoder) appendHive(dst, text []byte, c *columnEncoding) ([]byte, error) {
	if (c.Kind == schemas.Date || c.Kind.IsTimestamp()) && (len(text) < 10 || text[4] != '-' || text[len(text)-1] == 'C') {
		return dst, fmt.Errorf("%s %w", text, errHiveYear)
	}
	start := len(dst)
	canEscape := e.escape != 0 && c.Kind == schemas.String // Hive unescapes nothing else
	if canEscape {
		dst = e.appendHiveEscaped(dst, text)
	} else if delimiter := e.delimiterIn(text); delimiter != "" {
		return dst, fmt.Errorf("the value %s holds the delimiter %s, which this Hive table cannot keep; %s", schemas.Quote(text),
			spell(delimiter), waysAround(delimiter, `for a string, set its SERDEPROPERTIES ('escape.delim'='\\', 'serialization.escape.crlf'='true')`))
	} else if e.escape != 0 && bytes.IndexByte(text, e.escape) >= 0 {
		return dst, fmt.Errorf("the value %s holds this Hive table's escape.delim; choose another", schemas.Quote(text))
	} else {
		dst = append(dst, text...)
	}
	if string(dst[start:]) != c.null {
		return dst, nil
	}
	if len(text) == 0 { // the table declares that empty text is NULL
		e.lossy++
		return dst, nil
	}
	// Hive looks for NULL before it unescapes, so a needless escape tells the two apart.
	if at := bytes.IndexFunc(text, func(r rune) bool { return r != 'n' && r != 'r' }); canEscape && at >= 0 && len(text) == len(c.null) {
		return slices.Insert(dst, start+at, e.escape), nil
	}
	return dst, fmt.Errorf("the value %s would be NULL to Hive; change the table's serialization.null.format, "+
		"which for a new table is the word of --null-string", schemas.Quote(text))
}

func (e *encoding) appendHiveEscaped(dst, text []byte) []byte {
	for _, b := range text {
		switch {
		case e.special[b] == 0:
			dst = append(dst, b)
		case b == '\n':
			dst = append(dst, e.escape, 'n')
		case b == '\r':
			dst = append(dst, e.escape, 'r')
		default:
			dst = append(dst, e.escape, b)
		}
	}
	return dst
}
