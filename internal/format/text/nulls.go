package text

import (
	"bytes"
	"context"
	"errors"
	"math"
	"path"
	"regexp"
	"slices"
	"sync"

	"github.com/ladle-cdc/ladle/schemas"
)

// This file decides how a file of unknown origin spells NULL, when no flag says so. Sqoop
// writes NULL as null, and empty text as nothing. psql and Spark write NULL as nothing, and
// empty text as "". A file is read as Sqoop reads it unless it shows the other way.

// nullSigns is a set of what rows show of how their writer spells NULL.
type nullSigns uint8

const (
	emptyText      nullSigns = 1 << iota // text or binary is left empty
	emptyTyped                           // a number, date or boolean is left empty, which Sqoop also reads as NULL
	emptyUUID                            // a column such as a uuid is left empty, which Sqoop cannot load
	quotedEmpty                          // there is a "" in text
	wordInText                           // null stands where it could be text
	wordInTyped                          // null stands where it cannot be text
	bareText                             // some text has no quotes
	needlessQuotes                       // some text has quotes that it does not need

	inDoubt   = emptyText | wordInText // the two ways read these differently
	leftEmpty = emptyText | emptyTyped | emptyUUID
)

func (s nullSigns) any(of nullSigns) bool { return s&of != 0 }

// showNullAsNothing reports whether the writer follows psql.
func (s nullSigns) showNullAsNothing() bool {
	// A script that always quotes some of its columns writes their empty text as "", and that of the others as nothing.
	quotesByColumn := s.any(bareText) && s.any(needlessQuotes)
	return s.any(emptyUUID) || s.any(quotedEmpty) && s.any(leftEmpty) && !s.any(wordInTyped) && !quotesByColumn
}

// fileNulls is what the parts of a file have found, so that all read it in one way.
type fileNulls struct {
	mu        sync.Mutex
	signs     nullSigns
	decided   bool
	asNothing bool
}

// hadoopName matches the names of the files that Sqoop, MapReduce and Hive write.
var hadoopName = regexp.MustCompile(`^(part-[mr]-\d+|\d{6}_\d+)`)

var errNullInDoubt = errors.New("the file seems to write NULL as an empty field, but some of its rows could be read otherwise; " +
	"give --input-null-string '' if an empty field is NULL, as in the CSV of psql and Spark, " +
	"or --input-null-string null if it is empty text, as Sqoop reads it")

// mayBeSqoops reports whether the file's name or delimiters are reason enough to read it as Sqoop does.
func (r *reader) mayBeSqoops() bool {
	d := r.format.dialect
	return d.field == "\x01" || d.escapeLetters || hadoopName.MatchString(path.Base(r.file.Name))
}

// watchNulls prepares a decoder for settleNulls.
func (r *reader) watchNulls(ctx context.Context, d *Decoder) error {
	switch {
	case !d.options.Wary || d.hive:
	case d.nullString.chosen && d.nullString.text == "" && !r.mayBeSqoops():
		d.emptyBytesAreNull = true
		if d.quotesKeepText || d.quoteAll {
			return nil
		}
		// A writer that quotes all text and leaves nothing empty means NULL by "", which is how Sqoop reads it.
		signs, err := r.searchNulls(ctx, sampleBytes)
		d.quotesKeepText = !signs.any(needlessQuotes) || signs.any(leftEmpty)
		return err
	case d.nullString.chosen || d.nullOther.chosen && d.nullOther.text != "":
	case r.mayBeSqoops():
		d.watchesNulls = slices.ContainsFunc(d.columns, func(c columnDecoding) bool { return c.neverEmpty })
	default:
		d.watchesNulls = true
	}
	return nil
}

// settleNulls fits a decoder to its file's NULLs if the row last split needs that. It refuses
// a row that shows psql's way after other rows were read in Sqoop's.
func (r *reader) settleNulls(ctx context.Context, d *Decoder) error {
	if !d.watchesNulls {
		return nil
	}
	signs := d.nullSigns()
	if !signs.any(^d.nullsSeen) {
		return nil
	}
	d.nullsSeen |= signs
	file := &r.nulls
	file.mu.Lock()
	defer file.mu.Unlock()
	file.signs |= signs
	deciding := !file.decided && signs.any(inDoubt)
	if deciding {
		found, err := r.searchNulls(ctx, r.nullSearchEnd(d))
		if err != nil {
			return err
		}
		file.signs |= found
	}
	shown := file.signs.showNullAsNothing()
	if r.mayBeSqoops() {
		shown = file.signs.any(emptyUUID)
	}
	if deciding {
		file.decided, file.asNothing = true, shown && (!r.mayBeSqoops() || !file.signs.any(wordInText))
	}
	switch {
	case file.asNothing:
		d.takeEmptyForNull()
	case file.decided && shown:
		return errNullInDoubt
	}
	return nil
}

// nullSearchEnd spares most files a second pass: only a NULL in a column such as a uuid is sought past their start.
func (r *reader) nullSearchEnd(d *Decoder) int64 {
	for i, c := range d.columns {
		if c.neverEmpty && !slices.Contains(r.table.Key, i) && !r.mayBeSqoops() {
			return math.MaxInt64
		}
	}
	return sampleBytes
}

// takeEmptyForNull makes an empty field NULL in every column, unless it is in quotes.
func (d *Decoder) takeEmptyForNull() {
	d.quotesKeepText, d.watchesNulls = true, false
	for i := range d.columns {
		if c := &d.columns[i]; c.kind == schemas.String || c.kind == schemas.Bytes {
			c.null = ""
		}
	}
}

// nullSigns gives the signs in the row last split, except those of its quoting.
func (d *Decoder) nullSigns() (signs nullSigns) {
	if d.err != nil || d.count != len(d.columns) {
		return 0
	}
	for i := range d.fields {
		switch c, f := &d.columns[i], &d.fields[i]; {
		case len(f.text) > 0 && (f.quoted || string(f.text) != c.null):
		case len(f.text) > 0 && c.kind == schemas.String:
			signs |= wordInText
		case len(f.text) > 0:
			signs |= wordInTyped
		case f.quoted && c.kind == schemas.String:
			signs |= quotedEmpty
		case f.quoted:
		case c.neverEmpty:
			signs |= emptyUUID
		case c.kind == schemas.String || c.kind == schemas.Bytes:
			signs |= emptyText
		default:
			signs |= emptyTyped
		}
	}
	return signs
}

// quotingSigns tells how the text in the row last split is quoted.
func (d *Decoder) quotingSigns() (signs nullSigns) {
	special := d.field + "\"'\\\r\n"
	for i := range d.fields {
		switch f := &d.fields[i]; {
		case d.columns[i].kind != schemas.String || len(f.text) == 0:
		case !f.quoted:
			signs |= bareText
		case !bytes.ContainsAny(f.text, special) && len(bytes.TrimSpace(f.text)) == len(f.text):
			signs |= needlessQuotes
		}
	}
	return signs
}

// searchNulls reads the rows that start before the offset end, up to the first that settles how the file spells NULL.
func (r *reader) searchNulls(ctx context.Context, end int64) (signs nullSigns, err error) {
	d := r.format.decoder(r.table, false)
	rows, err := r.open(place{line: 1}, &d.splitter)
	if err != nil {
		return 0, err
	}
	for first := true; !signs.any(emptyUUID|wordInTyped) && ctx.Err() == nil; {
		text, err := rows.scan(end)
		if text == nil {
			return signs, err
		}
		if d.isBlank() {
			continue
		}
		if first {
			first = false
			d.skipIndex()
			named, _ := d.isHeader(text, d.options.Header, r.file.Keys) // the first part reports what is wrong with it
			if named || d.hasIndex {
				continue
			}
		}
		if d.err != nil || d.count != len(d.columns) || d.checkNotEmpty() != nil {
			continue
		}
		signs |= d.nullSigns()
		if start := rows.next.offset - int64(len(text)); start < sampleBytes {
			signs |= d.quotingSigns()
		} else if signs.showNullAsNothing() {
			break
		}
	}
	return signs, ctx.Err()
}
