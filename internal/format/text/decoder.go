package text

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/schemas"
)

// Decoder turns text into rows. Each goroutine needs its own.
type Decoder struct {
	splitter
	table        *schemas.Table
	columns      []columnDecoding
	options      Options
	shortRows    bool
	spacedHeader bool // a space follows each of its delimiters
	onlyText     bool // it has several columns, all of text
	hasIndex     bool // the file's header shows that its rows start with one
	// quotesKeepText means that a NULL word in quotes is text.
	quotesKeepText bool
	// emptyBytesAreNull means that the writer leaves every NULL empty.
	emptyBytesAreNull bool
	// watchesNulls means that rows may yet show that the file spells NULL as nothing.
	watchesNulls bool
	nullsSeen    nullSigns

	// sample gives the start of the file, for the wording of errors. It is nil where there is no file.
	sample func() (start []byte, spent bool)
}

type columnDecoding struct {
	kind       schemas.Kind
	parse      schemas.ParseFunc
	null       string
	neverEmpty bool // a string of which "" is no value
}

// NewDecoder decodes rows from a container that keeps them apart, such as a SequenceFile.
func (f *Format) NewDecoder(t *schemas.Table) *Decoder { return f.decoder(t, true) }

func (f *Format) decoder(t *schemas.Table, framed bool) *Decoder {
	d := &Decoder{table: t, options: f.options, shortRows: f.options.ShortRows, quotesKeepText: f.dialect.implied}
	// The fields past the table's serve only to describe a header, which is never this wide.
	d.splitter = splitter{dialect: f.dialect, framed: framed, most: len(t.Columns) + 1024, skipped: skippedPlaces(f.options)}
	if d.skipped != nil {
		d.most += d.skipped[len(d.skipped)-1]
	}
	for _, c := range t.Columns {
		parse := schemas.ParserIn(c.Type, f.options.Zone)
		if d.hive && c.Kind == schemas.Bytes {
			parse = hiveBytesParser(c.Type)
		} else if standsForBoolean(c) {
			parse = orBoolean(parse)
		}
		column := columnDecoding{kind: c.Kind, parse: parse, null: d.null(c.Kind).text}
		if f.options.Wary && !d.hive && neverEmpty(t, c) {
			column.neverEmpty, column.parse = true, refusingHiveNull(c, parse)
		}
		d.columns = append(d.columns, column)
	}
	d.onlyText = len(t.Columns) > 1 && !slices.ContainsFunc(t.Columns, func(c schemas.Column) bool { return c.Kind != schemas.String })
	return d
}

// standsForBoolean reports whether a column has a type that databases without booleans use for them.
func standsForBoolean(c schemas.Column) bool {
	return c.Kind == schemas.Int && strings.HasPrefix(c.SQLType, "tinyint") || c.Kind == schemas.Decimal && c.Precision == 1 && c.Scale == 0
}

// orBoolean reads true as 1 and false as 0. Sqoop writes TINYINT(1) so.
func orBoolean(parse schemas.ParseFunc) schemas.ParseFunc {
	zero, one := []byte("0"), []byte("1")
	return func(row, text []byte) ([]byte, error) {
		if bytes.EqualFold(text, []byte("true")) {
			text = one
		} else if bytes.EqualFold(text, []byte("false")) {
			text = zero
		}
		return parse(row, text)
	}
}

// hiveBytesParser decodes base64 and, like Hive, takes anything else as it is.
func hiveBytesParser(t schemas.Type) schemas.ParseFunc {
	store := schemas.Converter(schemas.Type{Kind: schemas.Bytes}, t)
	var decoded []byte
	return func(row, text []byte) (_ []byte, err error) {
		if decoded, err = base64.RawStdEncoding.AppendDecode(decoded[:0], bytes.TrimRight(text, "=")); err == nil {
			text = decoded
		}
		return store(row, schemas.Value{Bytes: text})
	}
}

// AppendRow adds the row that text spells. The caller fills in the BadRow's Where.
func (d *Decoder) AppendRow(dst, text []byte) ([]byte, *schemas.BadRow) {
	d.split(text, true)
	return d.appendFields(dst, text)
}

// appendFields adds the row that was last split, from text.
func (d *Decoder) appendFields(dst, text []byte) ([]byte, *schemas.BadRow) {
	switch {
	case d.err != nil:
		return dst, d.badRow(text, "", d.explainMarks(text))
	case d.count > len(d.columns) || d.count < len(d.columns) && !d.shortRows:
		return dst, d.badRow(text, "", d.explainCount(text))
	}
	row := dst
	for i := range d.fields {
		c, f := &d.columns[i], &d.fields[i]
		if (len(f.text) == 0 || f.escaped != nil || string(f.text) == c.null) && d.isNull(c, f) {
			row = schemas.AppendNull(row)
			continue
		}
		var err error
		if row, err = c.parse(row, f.text); err != nil {
			return dst, d.badRow(text, d.table.Columns[i].Name, d.explainValue(c, f, text, err))
		}
	}
	for range len(d.columns) - len(d.fields) {
		row = schemas.AppendNull(row)
	}
	if len(row)-len(dst) > schemas.MaxRowBytes {
		return dst, d.badRow(text, "", fmt.Errorf("the row passes the limit of %d MiB", schemas.MaxRowBytes>>20))
	}
	return row, nil
}

func (d *Decoder) badRow(text []byte, column string, err error) *schemas.BadRow {
	row := string(text)
	if !d.framed {
		if row = strings.TrimSuffix(row, string(d.line)); d.line == '\n' {
			row = strings.TrimSuffix(row, "\r")
		}
	}
	return &schemas.BadRow{Column: column, Text: row, Err: err}
}

func (d *Decoder) isNull(c *columnDecoding, f *field) bool {
	switch {
	case f.escaped != nil && d.hive:
		return string(f.escaped) == c.null
	case f.escaped != nil && c.null == `\N` && string(f.escaped) == c.null: // as MySQL and PostgreSQL write it
		return true
	case c.neverEmpty && len(f.text) == 0:
		return true
	case f.escaped != nil && d.escapeLetters: // there \\N is the text \N
		return false
	case f.quoted && d.quotesKeepText && (c.kind == schemas.String || c.kind == schemas.Bytes && len(f.text) == 0):
		return false
	case string(f.text) == c.null:
		return true
	case len(f.text) > 0 || c.kind == schemas.String:
		return false
	case c.kind == schemas.Bytes:
		return d.emptyBytesAreNull || !d.hive && d.leavesNullsEmpty()
	}
	return true
}

// leavesNullsEmpty reports whether the row has an empty field that can only be
// NULL. Sqoop writes no bytes as an empty field, and reads that back as NULL;
// this tells its rows from those of a program that leaves every NULL empty.
func (d *Decoder) leavesNullsEmpty() bool {
	for i, f := range d.fields {
		if c := &d.columns[i]; len(f.text) == 0 && (c.neverEmpty || c.kind != schemas.String && c.kind != schemas.Bytes) {
			return true
		}
	}
	return false
}
