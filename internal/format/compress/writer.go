package compress

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/ladle-cdc/ladle/internal/typed"
)

type encoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

// encoderPool reuses encoders, whose tables cost far more than a small file.
type encoderPool struct {
	typed.Pool[encoder]
	size int // about how much memory one holds
}

var encoders = map[Codec]*encoderPool{
	Gzip:    {typed.Pool[encoder]{New: func() encoder { return gzip.NewWriter(nil) }}, 1200 << 10},
	Deflate: {typed.Pool[encoder]{New: func() encoder { return zlib.NewWriter(nil) }}, 1200 << 10},
	Snappy:  {typed.Pool[encoder]{New: func() encoder { return new(snappyWriter) }}, 2 * snappyBlock},
	Zstd: {typed.Pool[encoder]{New: func() encoder {
		e, _ := zstd.NewWriter(nil, // only invalid options fail
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		return e
	}}, 4 << 20},
}

// holdBack is how much a Writer takes before it needs an encoder, so that
// thousands of small open files share a few.
const holdBack = 128 << 10

// Writer writes one stream.
type Writer struct {
	out     io.Writer
	pool    *encoderPool // nil for None
	held    []byte
	encoder encoder
}

// NewWriter starts a stream of a codec that CheckWritable accepts.
func (c Codec) NewWriter(out io.Writer) *Writer { return &Writer{out: out, pool: encoders[c]} }

func (w *Writer) Write(p []byte) (int, error) {
	switch {
	case w.pool == nil:
		return w.out.Write(p)
	case w.encoder == nil && len(w.held)+len(p) <= holdBack:
		w.held = append(w.held, p...)
		return len(p), nil
	}
	if err := w.start(); err != nil {
		return 0, err
	}
	return w.encoder.Write(p)
}

func (w *Writer) start() error {
	if w.encoder != nil {
		return nil
	}
	w.encoder = w.pool.Get()
	w.encoder.Reset(w.out)
	_, err := w.encoder.Write(w.held)
	w.held = nil
	return err
}

// Buffered is about how much memory the writer holds.
func (w *Writer) Buffered() int {
	if w.encoder != nil {
		return w.pool.size
	}
	return cap(w.held)
}

// Close ends the stream, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if w.pool == nil {
		return nil
	}
	if err := w.start(); err != nil {
		return err
	}
	err := w.encoder.Close()
	w.pool.Put(w.encoder)
	w.pool, w.encoder = nil, nil
	return err
}

// Append adds plain to dst as one whole stream.
func (c Codec) Append(dst, plain []byte) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := c.NewWriter(out)
	if _, err := w.Write(plain); err != nil {
		return dst, err
	}
	err := w.Close()
	return out.Bytes(), err
}
