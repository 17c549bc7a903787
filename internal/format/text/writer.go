package text

import (
	"bytes"
	"io"
	"slices"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// flushBytes is how much text gathers before it is passed on.
const flushBytes = 256 << 10

// buffers are borrowed for one Write, so an idle file holds none.
var buffers = typed.Pool[*[]byte]{New: func() *[]byte { return new([]byte) }}

type writer struct {
	*Encoder
	out     *compress.Writer
	started bool
}

// NewWriter starts a file.
func (f *Format) NewWriter(w io.Writer, t *schemas.Table) (format.Writer, error) {
	if err := f.Check(t); err != nil {
		return nil, err
	}
	return &writer{Encoder: f.encoder(t, false), out: f.codec.NewWriter(w)}, nil
}

func (w *writer) Write(b *schemas.Batch) (err error) {
	borrowed := buffers.Get()
	text := (*borrowed)[:0]
	for i := range b.Len() {
		if text, err = w.AppendRow(text, b, i); err != nil {
			return err
		}
		text = append(text, w.line)
		if len(text) >= flushBytes || i == b.Len()-1 {
			if err := w.flush(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	if cap(text) <= 4*flushBytes { // do not keep what one huge row needed
		*borrowed = text
		buffers.Put(borrowed)
	} else {
		w.spare = nil
	}
	return nil
}

func (w *writer) flush(text []byte) error {
	if !w.started && bytes.HasPrefix(text, []byte(byteOrderMark)) {
		text = slices.Concat([]byte(byteOrderMark), text) // readers, Hadoop's too, drop the first one
	}
	w.started = true
	_, err := w.out.Write(text)
	return err
}

func (w *writer) Buffered() int { return w.out.Buffered() + cap(w.spare) }

func (w *writer) Close() error { return w.out.Close() }
