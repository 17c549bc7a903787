package stored

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/ladle-cdc/ladle/internal/typed"
)

// MaxBlockBytes is the largest Parquet page or Avro block that is read, before
// and after decompression.
const MaxBlockBytes = 256 << 20

// Decompress replaces the contents of dst with what src holds, unless that is
// more than limit bytes.
type Decompress func(dst, src []byte, limit int) ([]byte, error)

var errTooLarge = errors.New("it decompresses to more bytes than it may")

// Snappy replaces the contents of dst with a raw Snappy block.
func Snappy(dst, src []byte) []byte { return s2.EncodeSnappy(dst[:cap(dst)], src) }

// Unsnappy reads a raw Snappy block.
func Unsnappy(dst, src []byte, limit int) ([]byte, error) {
	const bestRatio = 22 // a copy of 64 bytes takes 3
	size, err := s2.DecodedLen(src)
	if err != nil {
		return dst, err
	}
	if size > limit || size/bestRatio > len(src) {
		return dst, errTooLarge
	}
	return s2.Decode(slices.Grow(dst[:0], size), src)
}

var zstdReaders = typed.Pool[*zstd.Decoder]{New: func() *zstd.Decoder {
	// Without concurrency it starts no goroutines, so it needs no Close.
	reader, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	return reader
}}

// Unzstd reads Zstandard frames.
func Unzstd(dst, src []byte, limit int) ([]byte, error) {
	reader := zstdReaders.Get()
	defer zstdReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return dst, err
	}
	return readUpTo(dst, reader, limit)
}

// Streaming makes a Decompress from a decompressing reader.
func Streaming(open func(io.Reader) (io.Reader, error)) Decompress {
	return func(dst, src []byte, limit int) ([]byte, error) {
		reader, err := open(bytes.NewReader(src))
		if err != nil {
			return dst, err
		}
		return readUpTo(dst, reader, limit)
	}
}

// readUpTo grows dst only as data arrives, so a false size costs nothing.
func readUpTo(dst []byte, reader io.Reader, limit int) ([]byte, error) {
	out := bytes.NewBuffer(dst[:0])
	n, err := out.ReadFrom(io.LimitReader(reader, int64(limit)+1))
	if err == nil && n > int64(limit) {
		err = errTooLarge
	}
	return out.Bytes(), err
}
