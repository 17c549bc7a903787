// Package text writes and reads delimited text, as Sqoop and Hive do.
//
// Invariant: the bytes are Sqoop's wherever Sqoop's can be read back. See TestSqoopGoldens.
//
// Invariant: the writer refuses a value, or counts it as lossy, or the reader
// gives it back exactly, under any options. See TestWhatIsWrittenReadsBack.
//
// Invariant: a part starts where a scan from the start of the file puts a row,
// never at a guess, so line breaks inside values do no harm. See TestPartsAgree.
package text

import (
	"fmt"
	"slices"
	"sync/atomic"

	charset "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/schemas"
)

const maxSkippedField = 100_000

// Format is delimited text with its options fixed.
type Format struct {
	options   Options
	dialect   *dialect
	codec     compress.Codec
	charset   charset.Encoding // nil for UTF-8
	partBytes int64
	// latest lets the many files of one table share an encoding.
	latest atomic.Pointer[encoding]
}

// New checks the options. Files are written with the codec, and must have it to be read.
func New(o Options, codec compress.Codec) (*Format, error) {
	d, err := newDialect(o)
	if err != nil {
		return nil, err
	}
	f := &Format{options: o, dialect: d, codec: codec, partBytes: 16 << 20}
	if slices.ContainsFunc(o.SkipFields, func(place int) bool { return place < 1 || place > maxSkippedField }) {
		return nil, fault.Usagef("--input-skip-fields takes the places of fields, from 1 to %d", maxSkippedField)
	}
	if o.Encoding != "" {
		if f.charset, err = htmlindex.Get(o.Encoding); err != nil {
			return nil, fault.Usagef("--input-encoding %q is not known; give a name such as windows-1252, utf-16 or gbk", o.Encoding)
		}
		if f.charset == unicode.UTF8 { // its decoder would hide invalid bytes
			f.charset = nil
		}
	}
	return f, nil
}

// Extension is that of the codec.
func (f *Format) Extension() string { return f.codec.Extension() }

// Check refuses what cannot be written.
func (f *Format) Check(t *schemas.Table) error {
	if f.charset != nil {
		return fault.Usagef("text is written as UTF-8 only, not as %s", f.options.Encoding)
	}
	if len(t.Columns) == 0 {
		return fmt.Errorf("table %s has no column to write", t.Name)
	}
	return f.codec.CheckWritable()
}

// NewEncoder encodes rows for a container that keeps them apart, such as a SequenceFile.
func (f *Format) NewEncoder(t *schemas.Table) *Encoder { return f.encoder(t, true) }

func (f *Format) encoder(t *schemas.Table, framed bool) *Encoder {
	e := f.latest.Load()
	if e == nil || e.table != t || e.framed != framed {
		e = newEncoding(f, t, framed)
		f.latest.Store(e)
	}
	return e.newEncoder()
}

// Settings gives back what New was given.
func (f *Format) Settings() (Options, compress.Codec) { return f.options, f.codec }
