package text

import (
	"context"
	"errors"
	"math"
	"path"
	"regexp"

	"github.com/ladle-cdc/ladle/schemas"
)

// This file decides how a file of unknown origin spells NULL, when no flag says so. Sqoop
// writes NULL as null, and empty text as nothing. psql and Spark write NULL as nothing, and
// empty text as "". A file is searched only when a row has a field on which the two differ.

// nullStyle is what a file shows of its NULLs.
type nullStyle int

const (
	nullUnknown nullStyle = iota
	nullAsWord
	nullAsNothing
)

// hadoopName matches the names of the files that Sqoop, MapReduce and Hive write.
var hadoopName = regexp.MustCompile(`^(part-[mr]-\d+|\d{6}_\d+)`)

var (
	errEmptyInDoubt = errors.New("the empty field could be NULL or an empty value; " +
		"give --input-null-string '' if it is NULL, as in the CSV of psql and Spark, " +
		"or --input-null-string null if it is an empty value, as Sqoop reads it")
	errWordInDoubt = errors.New("the field null could be NULL or text; " +
		"give --input-null-string '' if it is text, as in the CSV of psql and Spark, " +
		"or --input-null-string null if it is NULL, as Sqoop reads it")
)

// mayBeSqoops reports whether the file's name or delimiters are reason enough to read it as Sqoop does.
func (r *reader) mayBeSqoops() bool {
	d := r.format.dialect
	return d.field == "\x01" || d.escapeLetters || hadoopName.MatchString(path.Base(r.file.Name))
}

// watchNulls prepares a decoder for settleNulls.
func (r *reader) watchNulls(d *Decoder) {
	if !d.options.Wary || d.hive {
		return
	}
	if d.nullString.chosen {
		if d.nullString.text == "" && !r.mayBeSqoops() {
			d.quotesKeepText, d.emptyBytesAreNull = !d.quoteAll, true
		}
		return
	}
	if d.nullOther.chosen && d.nullOther.text != "" {
		return
	}
	unreadableBySqoop := false
	for i, c := range d.columns {
		unreadableBySqoop = unreadableBySqoop || c.neverEmpty
		if c.kind == schemas.String || c.kind == schemas.Bytes {
			d.mayBeEmpty = append(d.mayBeEmpty, i)
		}
	}
	if r.mayBeSqoops() && !unreadableBySqoop {
		d.mayBeEmpty = nil
	}
}

// nullDoubt says why the row last split depends on how its file spells NULL, or is nil.
func (d *Decoder) nullDoubt() (doubt error) {
	if d.err != nil || d.count != len(d.columns) {
		return nil
	}
	for _, i := range d.mayBeEmpty {
		switch c, f := &d.columns[i], &d.fields[i]; {
		case f.quoted:
		case len(f.text) == 0 && !c.neverEmpty && (c.kind == schemas.String || !d.leavesNullsEmpty()):
			return errEmptyInDoubt
		case c.kind == schemas.String && string(f.text) == c.null:
			doubt = errWordInDoubt
		}
	}
	return doubt
}

// settleNulls fits a decoder to its file's NULLs if the row last split needs that, or refuses the row.
func (r *reader) settleNulls(ctx context.Context, d *Decoder) error {
	doubt := d.nullDoubt()
	if doubt == nil {
		return nil
	}
	found := &r.nulls
	found.once.Do(func() { found.evidence, found.err = r.findNullEvidence(ctx) })
	if found.err != nil {
		return found.err
	}
	switch style := found.evidence.style(); {
	case style == nullAsNothing:
		d.takeEmptyForNull()
	case style == nullAsWord || r.mayBeSqoops():
	case errors.Is(doubt, errEmptyInDoubt) && r.table.Origin != "oracle": // there empty text is NULL
		return doubt
	case errors.Is(doubt, errWordInDoubt) && (found.evidence.header || found.evidence.quotedEmpty):
		return doubt
	default:
		return nil // a later row may have the other kind of field
	}
	d.mayBeEmpty = nil
	return nil
}

// takeEmptyForNull makes an empty field NULL in every column, unless it is in quotes.
func (d *Decoder) takeEmptyForNull() {
	d.quotesKeepText = true
	for _, i := range d.mayBeEmpty {
		d.columns[i].null = ""
	}
}

// nullEvidence is what some rows show of how their writer spells NULL.
type nullEvidence struct {
	header      bool // which Sqoop can neither write nor read
	word        bool // null stands where it cannot be text
	quotedEmpty bool // there is a "" in text
	emptyText   bool // text or binary is left empty
	emptyTyped  bool // a number, date or boolean is left empty, which Sqoop also reads as NULL
	emptyUUID   bool // a column such as a uuid is left empty, which Sqoop cannot load
}

func (e nullEvidence) style() nullStyle {
	switch {
	case e.emptyUUID:
		return nullAsNothing
	case e.word:
		return nullAsWord
	case e.quotedEmpty && (e.emptyText || e.emptyTyped), e.header && e.emptyTyped:
		return nullAsNothing
	}
	return nullUnknown
}

// add takes in the row last split.
func (e *nullEvidence) add(d *Decoder) {
	if d.err != nil || d.count != len(d.columns) || d.checkNotEmpty() != nil {
		return
	}
	for i := range d.fields {
		c, f := &d.columns[i], &d.fields[i]
		switch {
		case len(f.text) > 0:
			e.word = e.word || !f.quoted && c.kind != schemas.String && string(f.text) == c.null
		case f.quoted:
			e.quotedEmpty = e.quotedEmpty || c.kind == schemas.String
		case c.neverEmpty:
			e.emptyUUID = true
		case c.kind == schemas.String || c.kind == schemas.Bytes:
			e.emptyText = true
		default:
			e.emptyTyped = true
		}
	}
}

// findNullEvidence reads the file up to the first row that settles how it spells NULL.
func (r *reader) findNullEvidence(ctx context.Context) (e nullEvidence, err error) {
	d := r.format.decoder(r.table, false)
	rows, err := r.open(place{line: 1}, &d.splitter)
	if err != nil {
		return e, err
	}
	for first := true; e.style() == nullUnknown && ctx.Err() == nil; {
		text, err := rows.scan(math.MaxInt64)
		if text == nil {
			return e, err
		}
		if d.isBlank() {
			continue
		}
		if first {
			first = false
			d.skipIndex()
			named, _ := d.isHeader(text, d.options.Header, r.file.Keys) // the first part reports what is wrong with it
			e.header = named || d.hasIndex
			if e.header {
				continue
			}
		}
		e.add(d)
	}
	return e, ctx.Err()
}
