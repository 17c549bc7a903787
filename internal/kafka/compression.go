package kafka

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kbin"

	blocks "github.com/ladle-cdc/ladle/internal/format/compress"
)

// Compression is one of Kafka's codecs.
type Compression = compress.Compression

// ParseCompression reads none, gzip, snappy, lz4 or zstd.
func ParseCompression(name string) (Compression, bool) {
	i := slices.Index([]string{"none", "gzip", "snappy", "lz4", "zstd"}, name)
	return Compression(i), i >= 0
}

// zstdEncoder has a smaller window than that of files, and is shared by all producers, to save memory.
var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil, // the options are valid
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20))
	return encoder
})

// appendCompressed takes whole blocks where it can, which saves the copies of a stream.
func appendCompressed(dst, plain []byte, codec Compression) ([]byte, error) {
	switch codec {
	case compress.Snappy:
		return blocks.EncodeSnappy(dst, plain)
	case compress.Zstd:
		return zstdEncoder().EncodeAll(plain, dst), nil
	default:
		buffer := bytes.NewBuffer(dst)
		writer := codec.Codec().NewWriter(buffer)
		_, err := writer.Write(plain)
		err = errors.Join(err, writer.Close())
		return buffer.Bytes(), err
	}
}

var (
	errTooLarge = fmt.Errorf("it unpacks to more than %d MiB", maxResponse>>20)
	// javaSnappy starts the framing that Java clients put around Snappy blocks.
	javaSnappy = []byte("\x82SNAPPY\x00")
)

// decompress reuses the space of scratch.
func decompress(scratch, packed []byte, codec Compression) ([]byte, error) {
	plain, err := decodeBatch(scratch, packed, codec)
	if errors.Is(err, blocks.ErrBlockTooLarge) {
		return nil, errTooLarge
	}
	return plain, err
}

func decodeBatch(scratch, packed []byte, codec Compression) ([]byte, error) {
	if codec == compress.Snappy && bytes.HasPrefix(packed, javaSnappy) {
		return appendSnappyFrames(scratch[:0], packed)
	}
	if codec == compress.Snappy {
		return blocks.DecodeSnappy(scratch[:0], packed, maxResponse)
	}
	if codec.Codec() == nil {
		return nil, fmt.Errorf("compression %d is unknown", codec)
	}
	reader := codec.Codec().NewReader(bytes.NewReader(packed))
	defer reader.Close()
	return blocks.ReadBlock(scratch[:0], reader, maxResponse)
}

// appendSnappyFrames checks each length before it allocates, which kafka-go's reader does not.
func appendSnappyFrames(dst, packed []byte) (_ []byte, err error) {
	frames := kbin.Reader{Src: packed}
	frames.Span(len(javaSnappy) + 8) // and two version numbers
	for len(frames.Src) > 0 && err == nil {
		dst, err = blocks.DecodeSnappy(dst, frames.Bytes(), maxResponse-len(dst))
	}
	return dst, cmp.Or(frames.Complete(), err)
}
