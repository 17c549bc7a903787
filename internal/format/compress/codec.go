// Package compress is the one set of compression codecs, in two forms. A Codec reads and
// writes the streams of Hadoop's codecs: a compressed text file is one such stream, and so is
// each block of a SequenceFile. A BlockEncoder and a BlockDecoder take whole blocks in
// memory, for Parquet's pages, Avro's blocks and Kafka's batches.
package compress

import (
	"path"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Codec is a codec's short name.
type Codec string

// Bzip2 can only be read.
const (
	None    Codec = ""
	Gzip    Codec = "gzip"
	Snappy  Codec = "snappy"
	Zstd    Codec = "zstd"
	Deflate Codec = "deflate"
	Bzip2   Codec = "bzip2"
)

var hadoopNames = map[Codec]struct{ class, extension string }{
	Gzip:    {"GzipCodec", ".gz"},
	Snappy:  {"SnappyCodec", ".snappy"},
	Zstd:    {"ZStandardCodec", ".zst"},
	Deflate: {"DefaultCodec", ".deflate"},
	Bzip2:   {"BZip2Codec", ".bz2"},
}

// Parse takes a short name or the name of a Hadoop class, in any case.
func Parse(name string) (Codec, error) {
	short := strings.ToLower(name[strings.LastIndexByte(name, '.')+1:])
	switch strings.TrimSuffix(short, "codec") {
	case "", "none", "uncompressed":
		return None, nil
	case "gzip", "gz":
		return Gzip, nil
	case "snappy":
		return Snappy, nil
	case "zstd", "zstandard":
		return Zstd, nil
	case "deflate", "default":
		return Deflate, nil
	case "bzip2":
		return Bzip2, nil
	}
	return None, fault.Usagef("the compression codec %q is not supported; use gzip, snappy, zstd or deflate", name)
}

// OfFile is the codec that a file's name ends with, which is how Hadoop tells.
func OfFile(name string) Codec {
	for codec, names := range hadoopNames {
		if strings.EqualFold(path.Ext(name), names.extension) {
			return codec
		}
	}
	return None
}

// Extension ends the name of a file that is one stream of the codec.
func (c Codec) Extension() string { return hadoopNames[c].extension }

// Class is the name of Hadoop's class for the codec.
func (c Codec) Class() string { return "org.apache.hadoop.io.compress." + hadoopNames[c].class }

// CheckWritable refuses a codec that can only be read.
func (c Codec) CheckWritable() error {
	if _, ok := encoders[c]; !ok && c != None {
		return fault.Usagef("%s can be read but not written; give --compression-codec gzip, snappy or zstd", c)
	}
	return nil
}
