package table

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// encoder turns records into a loader's rows, for one goroutine.
type encoder struct {
	sink           *Sink
	direct, staged db.Encoder
	in, out        []schemas.Value // out is the route's columns, and then the stage's own
	converters     []*converter    // nil where a value needs no change
	variant        int64           // of the last record's key
}

type converter struct {
	convert schemas.ConvertFunc
	result  schemas.Table
	buffer  []byte
}

func newEncoder(s *Sink) *encoder {
	r, plan := s.route, s.plan.Table
	e := &encoder{
		sink: s, direct: s.direct.NewEncoder(), staged: s.staged.NewEncoder(), converters: make([]*converter, len(r.columns)),
		in: make([]schemas.Value, len(plan.Columns)), out: make([]schemas.Value, len(s.stageColumns())),
	}
	for i, from := range r.sources {
		if from < 0 {
			continue
		}
		to := r.columns[i].Column
		convert := schemas.NativeConverter(plan.Columns[from], to)
		if convert == nil && !s.zone.SameBytes(plan.Columns[from].Type, to.Type) {
			convert = schemas.ConverterIn(plan.Columns[from].Type, to.Type, s.zone)
		}
		if convert != nil {
			e.converters[i] = &converter{convert: convert, result: schemas.Table{Columns: []schemas.Column{to}}}
		}
	}
	return e
}

// add appends a record to a chunk, or rejects it.
func (e *encoder) add(c *chunk, r record) error {
	b, row := c.batches[r.batch], int(r.row)
	data, err := e.encode(c.data, b, row, c.staged)
	if err == nil {
		c.data, c.ends, c.records = data, append(c.ends, len(data)), append(c.records, r)
		c.variant = c.variant || e.variant != 0
		return nil
	}
	bad := describe(b.Batch, row)
	if refusal, ok := errors.AsType[*db.RowError](err); ok {
		bad.Column = refusal.Column
		err = fmt.Errorf("%w; correct the value or change the column", err)
	}
	bad.Err = err
	return e.sink.config.BadRows.Reject(bad)
}

var (
	errNull      = errors.New("the value is NULL, and the column is NOT NULL")
	errTombstone = errors.New("the record is a delete, which --update-mode insert cannot apply; use allowinsert")
	errNullKey   = errors.New("the record has no value for a column of --update-key, so it can match no row; use the topic's own key")
)

func (e *encoder) encode(dst []byte, b *source, row int, staged bool) ([]byte, error) {
	s, r, deleted := e.sink, e.sink.route, b.IsDeleted(row)
	if err := s.plan.Table.Decode(b.Row(row), e.in); err != nil {
		return dst, err
	}
	for i, from := range r.sources {
		switch c := e.converters[i]; {
		case from < 0 || e.in[from].Null:
			e.out[i].Null = true
			if r.columns[i].NotNull && !deleted {
				return dst, &db.RowError{Column: r.columns[i].Name, Err: errNull}
			}
		case c == nil:
			e.out[i] = e.in[from]
		default:
			var err error
			if c.buffer, err = c.convert(c.buffer[:0], e.in[from]); err == nil {
				err = c.result.Decode(c.buffer, e.out[i:])
			} else if errors.Is(err, schemas.ErrRounded) {
				err = fmt.Errorf("%s %w", schemas.Show(s.plan.Table.Columns[from].Type, e.in[from]), err)
			}
			if err != nil {
				return dst, &db.RowError{Column: r.columns[i].Name, Err: err}
			}
		}
	}
	if deleted && r.mode == Insert {
		return dst, errTombstone
	}
	for _, k := range r.key {
		if e.out[k].Null && s.streams() {
			return dst, errNullKey
		}
	}
	if s.spellings.rewrites() {
		e.variant = s.spellings.variant(e.in)
		e.out[len(e.out)-1].Int = e.variant
		if !deleted {
			s.spellings.noteWritten(e.variant)
		}
	}
	if !staged {
		return e.direct(dst, e.out)
	}
	own := e.out[len(r.columns):]
	own[0].Int, own[1].Int, own[2].Int = b.sequence+int64(row), 0, 0
	own[1].Null = len(b.Offsets) == 0
	if !own[1].Null {
		own[1].Int = b.Offsets[row]
	}
	if deleted {
		own[2].Int = 1
	}
	return e.staged(dst, e.out)
}

// describe names a record, and spells it out for the file of bad rows.
func describe(b *schemas.Batch, row int) *schemas.BadRow {
	bad := &schemas.BadRow{Where: b.Where(row)}
	values := make([]schemas.Value, len(b.Table.Columns))
	if b.Table.Decode(b.Row(row), values) != nil {
		bad.Text = string(b.Row(row))
		return bad
	}
	fields := make([]string, len(values))
	for i, v := range values {
		fields[i] = field(string(formatValue(b.Table.Columns[i].Type, v)), v.Null)
	}
	bad.Text = strings.Join(fields, ",")
	return bad
}

func formatValue(t schemas.Type, v schemas.Value) []byte {
	if v.Null {
		return nil
	}
	return schemas.Formatter(t)(nil, v)
}

// field spells a value as export reads it by default.
func field(text string, null bool) string {
	switch {
	case null:
		return "null"
	case text == "null" || strings.ContainsAny(text, ",\"\r\n"):
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}
