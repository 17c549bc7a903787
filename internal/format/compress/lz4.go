package compress

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// DecodeLZ4 reads a bare LZ4 block. It does not state its length, so limit should be the one expected.
func DecodeLZ4(dst, src []byte, limit int) ([]byte, error) {
	const bestRatio = 255
	start, size := len(dst), min(limit, bestRatio*len(src))
	dst = slices.Grow(dst, size)
	n, err := lz4.UncompressBlock(src, dst[start:start+size])
	return dst[:start+n], err
}

// DecodeHadoopLZ4 reads blocks that each follow their two sizes. Some writers of Parquet put a
// bare block or an LZ4 frame under the same codec number, so it reads those too.
func DecodeHadoopLZ4(dst, src []byte, limit int) ([]byte, error) {
	if isFrame, _ := lz4.ValidFrameHeader(src); isFrame {
		return ReadBlock(dst, lz4.NewReader(bytes.NewReader(src)), limit)
	}
	start, rest := len(dst), src
	for len(rest) >= 8 {
		want, length := int(binary.BigEndian.Uint32(rest)), int(binary.BigEndian.Uint32(rest[4:]))
		if length > len(rest)-8 || want > limit-(len(dst)-start) {
			break
		}
		longer, err := DecodeLZ4(dst, rest[8:8+length], want)
		if err != nil || len(longer)-len(dst) != want {
			break
		}
		dst, rest = longer, rest[8+length:]
	}
	if len(rest) > 0 {
		return DecodeLZ4(dst[:start], src, limit)
	}
	return dst, nil
}
