package text

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/schemas"
)

// reader gives part n the rows that start in the nth stretch of partBytes.
type reader struct {
	format *Format
	file   format.File
	table  *schemas.Table
	parts  int
	// isNotHive is set for a file that may be a Hive table's.
	isNotHive func() (bool, error)
	binary    []int // its columns of bytes

	sample  func() []byte
	sampled atomic.Int64 // in bytes
	// What a file of unknown origin shows of itself, on which every part must agree.
	index func() ([]int, error)
	nulls fileNulls

	mu     sync.Mutex
	starts []place // of the first parts, as far as known
}

// NewReader opens a file as rows of t.
func (f *Format) NewReader(file format.File, t *schemas.Table) (format.Reader, error) {
	if t == nil || len(t.Columns) == 0 {
		return nil, fmt.Errorf("%s is text, which does not say what its columns are; a table must describe them", file.Name)
	}
	r := &reader{format: f, file: file, table: t, parts: 1, starts: []place{{line: 1}}}
	r.sample, r.index = sync.OnceValue(r.readSample), sync.OnceValues(r.findIndex)
	if f.codec == compress.None && f.charset == nil {
		r.parts = int(max(file.Size/f.partBytes, 1))
	}
	if f.mayBeHive() {
		r.watchForHive()
	}
	return r, nil
}

func (r *reader) Table() *schemas.Table { return r.table }

func (r *reader) Parts() int { return r.parts }

func (r *reader) end(part int) int64 {
	if part == r.parts-1 {
		return math.MaxInt64
	}
	return int64(part+1) * r.format.partBytes
}

func (r *reader) open(from place, s *splitter) (*scanner, error) {
	size := r.file.Size - from.offset
	chunk := int(min(size+16, r.format.partBytes+16, readBytes))
	var in io.Reader = io.NewSectionReader(r.file, from.offset, size)
	if r.format.codec != compress.None && size > 0 {
		plain := r.format.codec.NewReader()
		if err := plain.Reset(bufio.NewReaderSize(in, chunk)); err != nil {
			return nil, format.ReadError(r.file.Name, err)
		}
		in = plain
	}
	if r.format.charset != nil {
		in = transform.NewReader(bufio.NewReaderSize(in, chunk), unicode.BOMOverride(r.format.charset.NewDecoder()))
	}
	rows := &scanner{splitter: s, name: r.file.Name, in: in, maxText: MaxRowText(r.table), next: from, buffer: make([]byte, chunk)}
	if err := rows.start(); err != nil {
		return nil, err
	}
	if from.offset == 0 && r.format.options.Encoding == "" {
		if err := s.checkNotWide(rows.unread, r.format.options.Wary); err != nil {
			return nil, fmt.Errorf("%s: %w", r.file.Name, err)
		}
	}
	return rows, nil
}

// start finds a part's first row, by passing over the earlier parts that have not been read to their end.
func (r *reader) start(ctx context.Context, part int) (place, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if part < len(r.starts) {
		return r.starts[part], nil
	}
	rows, err := r.open(r.starts[len(r.starts)-1], &splitter{dialect: r.format.dialect})
	if err != nil {
		return place{}, err
	}
	for part >= len(r.starts) {
		if err := errors.Join(ctx.Err(), rows.skip(r.end(len(r.starts)-1))); err != nil {
			return place{}, err
		}
		r.starts = append(r.starts, rows.next)
	}
	return r.starts[part], nil
}

func (r *reader) finished(part int, next place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.starts) == part+1 {
		r.starts = append(r.starts, next)
	}
}

func (r *reader) Read(ctx context.Context, part int, emit func(*schemas.Batch) error, reject func(*schemas.BadRow) error) error {
	from, err := r.start(ctx, part)
	if err != nil {
		return err
	}
	decoder, err := r.decoder(ctx, part)
	if err != nil {
		return err
	}
	rows, err := r.open(from, &decoder.splitter)
	if err != nil {
		return err
	}
	name := r.file.Name
	out := format.NewRows(ctx, r.table, func(line int64) string { return locate(name, line) }, emit, reject)
	defer out.Release()
	for first, end := part == 0, r.end(part); ; {
		line := rows.next.line
		text, err := rows.scan(end)
		if err != nil {
			return err
		}
		if text == nil {
			r.finished(part, rows.next)
			return out.Flush()
		}
		if decoder.isBlank() {
			continue
		}
		if err := r.readRow(ctx, decoder, out, text, line, first); err != nil {
			return err
		}
		first = false
	}
}

func (r *reader) readRow(ctx context.Context, d *Decoder, out *format.Rows, text []byte, line int64, first bool) error {
	if first {
		header, err := r.skipsFirstRow(d, text)
		if err != nil { // not a bad row to set aside: the file's other rows may be misread
			return fmt.Errorf("%s: %w", out.Locate(line), err)
		}
		if header {
			slog.Debug("skipped a header row", "file", r.file.Name)
			return nil
		}
	}
	if err := d.checkDoubts(text, line, first); err != nil { // nor is this one
		return fmt.Errorf("%s: %w", out.Locate(line), err)
	}
	if r.isNotHive != nil {
		if err := r.checkNotHive(d, text); err != nil {
			return fmt.Errorf("%s: %w", out.Locate(line), err)
		}
	}
	if r.format.charset != nil && bytes.Contains(text, []byte(string(utf8.RuneError))) {
		return out.Reject(line, d.badRow(text, "", fmt.Errorf("the row has bytes that are no character in %s, or the mark for such; "+
			"correct them, or name the file's true encoding", d.options.Encoding)))
	}
	if err := d.checkNotEmpty(); err != nil {
		return out.Reject(line, d.badRow(text, "", err))
	}
	if err := r.settleNulls(ctx, d); err != nil {
		return fmt.Errorf("%s: %w", out.Locate(line), err)
	}
	var bad *schemas.BadRow
	out.Data, bad = d.appendFields(out.Data, text)
	if bad == nil {
		return out.EndRowAt(line)
	}
	if d.err != nil && d.breaks > 0 && !errors.Is(d.err, errNoSkippedField) { // where the next row starts is anyone's guess
		return fmt.Errorf("%s: %w", out.Locate(line), bad.Err)
	}
	if first && d.hasLaterHeader(text) {
		return fmt.Errorf("%s: the row stands above the header, as a title does; remove the lines above the header", out.Locate(line))
	}
	if first && r.format.options.Header == nil && !d.hive && d.hasOnlyLabels(text) {
		bad.Err = fmt.Errorf("%w; if the row is a header, give --input-header", bad.Err)
	}
	return out.Reject(line, bad)
}

// skipsFirstRow reports whether the row, which was last split from text, is a header.
func (r *reader) skipsFirstRow(d *Decoder, text []byte) (bool, error) {
	d.skipIndex()
	declared := d.options.Header != nil && *d.options.Header
	if err := d.checkFirstLine(text, declared); err != nil || d.hasIndex {
		return true, err
	}
	header, err := d.isHeader(text, d.options.Header, r.file.Keys)
	d.spacedHeader = header && d.count == len(d.columns) && d.count > 1 &&
		!slices.ContainsFunc(d.fields[1:], func(f field) bool { return !bytes.HasPrefix(f.text, []byte{' '}) })
	if header && declared && r.file.CheckHeader != nil {
		err = r.file.CheckHeader(format.Header{Names: d.labels(), MayBeData: d.parses(text)})
	}
	return header, err
}
