package parquet

import (
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/ladle-cdc/ladle/internal/format/compress"
)

type codec struct {
	id       pq.CompressionCodec
	compress compress.BlockEncoder
}

var codecs = map[string]codec{
	"":       {pq.Snappy, compress.EncodeSnappy},
	"snappy": {pq.Snappy, compress.EncodeSnappy},
	"gzip":   {pq.Gzip, compress.EncodeGzip},
	"zstd":   {pq.Zstd, compress.EncodeZstdFast},
	"none":   {pq.Uncompressed, compress.EncodeNone},
}

var decompressors = map[pq.CompressionCodec]compress.BlockDecoder{
	pq.Uncompressed: compress.DecodeNone,
	pq.Snappy:       compress.DecodeSnappy,
	pq.Zstd:         compress.DecodeZstd,
	pq.Gzip:         compress.DecodeGzip,
	pq.Brotli:       compress.DecodeBrotli,
	pq.Lz4Raw:       compress.DecodeLZ4,
	pq.Lz4:          compress.DecodeHadoopLZ4,
}
