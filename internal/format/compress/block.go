package compress

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"slices"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/ladle-cdc/ladle/internal/typed"
)

// MaxBlockBytes is the largest Parquet page or Avro block that is read, before
// and after decompression.
const MaxBlockBytes = 256 << 20

// BlockEncoder appends src to dst, compressed as one block.
type BlockEncoder func(dst, src []byte) ([]byte, error)

// BlockDecoder appends what the block src holds to dst, unless that is more than limit bytes.
type BlockDecoder func(dst, src []byte, limit int) ([]byte, error)

// ErrBlockTooLarge is a BlockDecoder's answer to a block that passes its limit.
var ErrBlockTooLarge = errors.New("it decompresses to more bytes than it may")

// EncodeNone copies.
func EncodeNone(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }

// DecodeNone copies.
func DecodeNone(dst, src []byte, _ int) ([]byte, error) { return append(dst, src...), nil }

// EncodeSnappy writes a raw Snappy block. Other libraries search harder for matches, at twice the CPU.
func EncodeSnappy(dst, src []byte) ([]byte, error) {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	block := s2.EncodeSnappy(dst[len(dst):cap(dst)], src)
	return dst[:len(dst)+len(block)], nil
}

// DecodeSnappy reads a raw Snappy block. It checks the stated length before it allocates.
func DecodeSnappy(dst, src []byte, limit int) ([]byte, error) {
	const bestRatio = 22 // a copy of 64 bytes takes 3
	size, err := s2.DecodedLen(src)
	if err != nil {
		return dst, err
	}
	if size > limit || size/bestRatio > len(src) {
		return dst, ErrBlockTooLarge
	}
	dst = slices.Grow(dst, size)
	plain, err := s2.Decode(dst[len(dst):cap(dst)], src)
	return dst[:len(dst)+len(plain)], err
}

// EncodeGzip writes one gzip member.
func EncodeGzip(dst, src []byte) ([]byte, error) { return encodeWith(&encoders[Gzip].Pool, dst, src) }

// DecodeGzip reads gzip members.
func DecodeGzip(dst, src []byte, limit int) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(src))
	if err != nil {
		return dst, err
	}
	return ReadBlock(dst, reader, limit)
}

var deflaters = typed.Pool[encoder]{New: func() encoder {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // fails only for a wrong level
	return w
}}

// EncodeDeflate writes bare DEFLATE, without the zlib wrapper of Hadoop's codec.
func EncodeDeflate(dst, src []byte) ([]byte, error) { return encodeWith(&deflaters, dst, src) }

// DecodeDeflate reads bare DEFLATE.
func DecodeDeflate(dst, src []byte, limit int) ([]byte, error) {
	return ReadBlock(dst, flate.NewReader(bytes.NewReader(src)), limit)
}

func encodeWith(pool *typed.Pool[encoder], dst, src []byte) ([]byte, error) {
	w, out := pool.Get(), bytes.NewBuffer(dst)
	defer pool.Put(w)
	w.Reset(out)
	_, _ = w.Write(src) // Close repeats the error
	err := w.Close()
	return out.Bytes(), err
}

// EncodeZstd and EncodeZstdFast write one Zstandard frame, at the default and the fastest level.
var (
	EncodeZstd     = zstdEncoder(zstd.SpeedDefault)
	EncodeZstdFast = zstdEncoder(zstd.SpeedFastest)
)

func zstdEncoder(level zstd.EncoderLevel) BlockEncoder {
	pool := &typed.Pool[*zstd.Encoder]{New: func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, // only invalid options fail
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(level), zstd.WithZeroFrames(true), zstd.WithEncoderCRC(false))
		return e
	}}
	return func(dst, src []byte) ([]byte, error) {
		e := pool.Get()
		defer pool.Put(e)
		return e.EncodeAll(src, dst), nil
	}
}

// newZstdReader starts no goroutine, so its result needs no Close.
func newZstdReader(in io.Reader) (*zstd.Decoder, error) {
	const maxWindow = 128 << 20 // the largest that the zstd program reads by default
	return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}

var zstdReaders = typed.Pool[*zstd.Decoder]{New: func() *zstd.Decoder {
	reader, _ := newZstdReader(nil) // without input, only invalid options fail
	return reader
}}

// DecodeZstd reads Zstandard frames.
func DecodeZstd(dst, src []byte, limit int) ([]byte, error) {
	reader := zstdReaders.Get()
	defer zstdReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(src)); err != nil {
		return dst, err
	}
	return ReadBlock(dst, reader, limit)
}

// DecodeBzip2 reads a bzip2 stream.
func DecodeBzip2(dst, src []byte, limit int) ([]byte, error) {
	return ReadBlock(dst, bzip2.NewReader(bytes.NewReader(src)), limit)
}

// DecodeBrotli reads a Brotli stream.
func DecodeBrotli(dst, src []byte, limit int) ([]byte, error) {
	return ReadBlock(dst, brotli.NewReader(bytes.NewReader(src)), limit)
}

// ReadBlock is a BlockDecoder's work for a decompressing reader. It grows dst only as data arrives, so a false size costs nothing.
func ReadBlock(dst []byte, reader io.Reader, limit int) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	n, err := out.ReadFrom(io.LimitReader(reader, int64(limit)+1))
	if err == nil && n > int64(limit) {
		err = ErrBlockTooLarge
	}
	return out.Bytes(), err
}
