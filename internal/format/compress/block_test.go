package compress

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/pierrec/lz4/v4"
)

func encodeLZ4(dst, src []byte) ([]byte, error) {
	block := make([]byte, lz4.CompressBlockBound(len(src)))
	n, err := lz4.CompressBlock(src, block, nil)
	return append(dst, block[:n]...), err
}

func encodeHadoopLZ4(dst, src []byte) ([]byte, error) {
	for _, half := range [][]byte{src[:len(src)/2], src[len(src)/2:]} {
		block, err := encodeLZ4(nil, half)
		if err != nil {
			return nil, err
		}
		dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(len(half))), uint32(len(block)))
		dst = append(dst, block...)
	}
	return dst, nil
}

func TestBlocksAreAppendedWithinTheirLimit(t *testing.T) {
	const before = "kept"
	plain := []byte(strings.Repeat("a row of some length\n", 5000))
	for name, c := range map[string]struct {
		encode BlockEncoder
		decode BlockDecoder
	}{
		"snappy": {EncodeSnappy, DecodeSnappy}, "gzip": {EncodeGzip, DecodeGzip}, "deflate": {EncodeDeflate, DecodeDeflate},
		"zstd": {EncodeZstd, DecodeZstd}, "fast zstd": {EncodeZstdFast, DecodeZstd},
		"lz4": {encodeLZ4, DecodeLZ4}, "Hadoop's lz4": {encodeHadoopLZ4, DecodeHadoopLZ4},
	} {
		encoded, err := c.encode([]byte(before), plain)
		block, kept := bytes.CutPrefix(encoded, []byte(before))
		if err != nil || !kept || len(block) > len(plain)/4 {
			t.Fatalf("%s: encoding gave %d bytes and %v", name, len(encoded), err)
		}
		if got, err := c.decode([]byte(before), block, len(plain)); err != nil || string(got) != before+string(plain) {
			t.Errorf("%s: decoding gave %d bytes and %v", name, len(got), err)
		}
		if _, err := c.decode(nil, block, len(plain)-1); err == nil {
			t.Errorf("%s: a block passed its limit", name)
		}
	}
}
