package compress

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// Reader reads streams of one codec, one after another, with the same buffers.
// It starts no goroutine, and needs no closing.
type Reader struct {
	codec   Codec
	source  watchedReader
	decoder io.Reader
}

// watchedReader tells a failure to read from a failure to decode.
type watchedReader struct {
	io.Reader
	err error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.err = err
	}
	return n, err
}

// NewReader is a reader that needs a Reset before its first Read.
func (c Codec) NewReader() *Reader { return &Reader{codec: c} }

// Reset starts on a stream.
func (r *Reader) Reset(in io.Reader) error {
	r.source = watchedReader{Reader: in}
	var err error
	switch d := r.decoder.(type) {
	case interface{ Reset(io.Reader) error }:
		err = d.Reset(&r.source)
	case zlib.Resetter:
		err = d.Reset(&r.source, nil)
	default:
		r.decoder, err = r.codec.newDecoder(&r.source)
	}
	if err != nil {
		r.decoder = nil
		return r.explain(err)
	}
	return nil
}

func (c Codec) newDecoder(in io.Reader) (io.Reader, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(in)
	case Deflate:
		return zlib.NewReader(in)
	case Zstd:
		return newZstdReader(in)
	case Snappy:
		return &snappyReader{in: in}, nil
	case Bzip2:
		return bzip2.NewReader(in), nil
	}
	return in, nil
}

func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.decoder.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare value is a clean end
		err = r.explain(err)
	}
	return n, err
}

// explain does not wrap a decoder's error, whose unexpected EOF would pass for
// a lost connection.
func (r *Reader) explain(err error) error {
	if r.source.err != nil {
		return r.source.err
	}
	if r.codec == Bzip2 { // Hadoop still writes the randomised blocks that Go's decoder has dropped
		return fmt.Errorf("the bzip2 data cannot be read (%s); unpack it with hadoop fs -text, and read the result", err.Error())
	}
	return fmt.Errorf("the %s data is damaged or cut short (%s); copy or write the file again", r.codec, err.Error())
}

// ErrTooLarge is Expand's answer to data that passes its limit.
var ErrTooLarge = errors.New("a compressed block is too large")

// Expand puts the content of one whole stream in the memory of buffer.
func (r *Reader) Expand(buffer, stream []byte, limit int) ([]byte, error) {
	if err := r.Reset(bytes.NewReader(stream)); err != nil {
		return nil, err
	}
	plain, err := ReadBlock(buffer[:0], r, limit)
	if errors.Is(err, ErrBlockTooLarge) {
		return nil, fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, limit>>20)
	}
	return plain, err
}
