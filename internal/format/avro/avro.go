// Package avro writes and reads Avro container files of flat records, and turns
// other programs' records into Ladle's rows.
//
// Invariant: every block is read by exactly one part, the one in whose range the
// marker before it ends. Otherwise rows would be lost or repeated. See TestParts.
//
// Invariant: a damaged file gives an error, never a panic or an allocation that
// its size cannot justify. See TestDamagedFiles and FuzzAvro.
package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	magic      = "Obj\x01"
	markerSize = 16

	schemaKey        = "avro.schema"
	codecKey         = "avro.codec"
	hiveProlepticKey = "writer.proleptic"
)

// Options choose how files are written. They do not affect reading.
type Options struct {
	// Compression is "none" (the default), "gzip" or "deflate", "snappy" or "zstd".
	Compression string `json:"compression,omitempty"`
}

// Format is Avro with its options fixed.
type Format struct {
	options Options
	codec   string // Avro's name for it
}

var _ format.Format = (*Format)(nil)

var codecNames = map[string]string{
	"": "null", "none": "null", "gzip": "deflate", "deflate": "deflate", "snappy": "snappy", "zstd": "zstandard",
}

// New checks the options.
func New(options Options) (*Format, error) {
	codec, ok := codecNames[strings.ToLower(options.Compression)]
	if !ok {
		return nil, fault.Usagef("Avro files cannot be compressed with %q; give --compression-codec gzip, snappy, zstd or none",
			options.Compression)
	}
	return &Format{options: options, codec: codec}, nil
}

// Options returns what New was given.
func (f *Format) Options() Options { return f.options }

// Extension is the same for every codec.
func (f *Format) Extension() string { return ".avro" }

// Check refuses a table without columns. Names that Avro forbids are replaced.
func (f *Format) Check(t *schemas.Table) error {
	if len(t.Columns) == 0 {
		return fmt.Errorf("%s has no column to store, and an Avro file needs one", t.Name)
	}
	return nil
}

type codec struct {
	compress   compress.BlockEncoder
	decompress compress.BlockDecoder
}

var codecs = map[string]codec{
	"null":      {compress.EncodeNone, compress.DecodeNone},
	"deflate":   {compress.EncodeDeflate, compress.DecodeDeflate},
	"snappy":    {encodeSnappy, decodeSnappy},
	"zstandard": {compress.EncodeZstd, compress.DecodeZstd},
	"bzip2":     {nil, compress.DecodeBzip2},
}

// encodeSnappy adds the checksum that Avro puts after a Snappy block.
func encodeSnappy(dst, src []byte) ([]byte, error) {
	dst, err := compress.EncodeSnappy(dst, src)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(src)), err
}

func decodeSnappy(dst, src []byte, limit int) ([]byte, error) {
	start, end := len(dst), max(len(src)-4, 0)
	dst, err := compress.DecodeSnappy(dst, src[:end], limit)
	if err == nil && binary.BigEndian.Uint32(src[end:]) != crc32.ChecksumIEEE(dst[start:]) {
		err = errors.New("it does not match its checksum")
	}
	return dst, err
}
