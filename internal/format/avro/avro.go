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
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/parquet-go/parquet-go/compress/zstd"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/stored"
	"github.com/ladle-cdc/ladle/internal/typed"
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
	compress   func(dst, src []byte) ([]byte, error) // replaces the contents of dst
	decompress stored.Decompress
}

var codecs = map[string]codec{
	"null": {
		func(dst, src []byte) ([]byte, error) { return append(dst[:0], src...), nil },
		func(dst, src []byte, _ int) ([]byte, error) { return append(dst[:0], src...), nil },
	},
	"deflate":   {deflate, stored.Streaming(func(r io.Reader) (io.Reader, error) { return flate.NewReader(r), nil })},
	"snappy":    {snappy, unsnappy},
	"zstandard": {new(zstd.Codec).Encode, stored.Unzstd},
	"bzip2":     {nil, stored.Streaming(func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil })},
}

var deflaters = typed.Pool[*flate.Writer]{New: func() *flate.Writer {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression) // fails only for a wrong level
	return w
}}

func deflate(dst, src []byte) ([]byte, error) {
	w, out := deflaters.Get(), bytes.NewBuffer(dst[:0])
	defer deflaters.Put(w)
	w.Reset(out)
	_, _ = w.Write(src) // Close repeats the error
	err := w.Close()
	return out.Bytes(), err
}

func snappy(dst, src []byte) ([]byte, error) {
	return binary.BigEndian.AppendUint32(stored.Snappy(dst, src), crc32.ChecksumIEEE(src)), nil
}

func unsnappy(dst, src []byte, limit int) ([]byte, error) {
	end := max(len(src)-4, 0)
	dst, err := stored.Unsnappy(dst, src[:end], limit)
	if err == nil && binary.BigEndian.Uint32(src[end:]) != crc32.ChecksumIEEE(dst) {
		err = errors.New("it does not match its checksum")
	}
	return dst, err
}
