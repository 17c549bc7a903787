package avro

import (
	"encoding/binary"
	"encoding/hex"
)

// Avro has no trailer, so a file that is cut between two blocks is a valid shorter one. Ladle
// therefore marks its last block, by spelling the count of rows with one more byte than it needs.
// Other readers take that for the same number. An empty block would not do: goavro refuses it, and
// Java stops at one, which would lose rows after avro-tools concat.

// endKey says in the header that the file has a marked block.
const endKey = "ladle.end"

// endValue is a version and the file's marker. A program that copies the metadata to a file of its own has another marker.
func endValue(marker []byte) string { return "1:" + hex.EncodeToString(marker) }

func appendCount(dst []byte, rows int64, last bool) []byte {
	dst = binary.AppendVarint(dst, rows)
	if last {
		dst[len(dst)-1] |= 0x80
		dst = append(dst, 0)
	}
	return dst
}

// count reads a block's count of rows.
func (in *input) count() (rows int64, last bool) {
	start := in.position
	rows = in.long()
	var shortest [binary.MaxVarintLen64]byte
	return rows, in.position-start > int64(binary.PutVarint(shortest[:], rows))
}

// checkWhole is for a file whose final block is not marked. Another program may have appended to it, so any marked block will do.
func (r *reader) checkWhole() error {
	if r.metadata[endKey] != endValue(r.marker) {
		return nil
	}
	for position := r.start; position < r.file.Size; {
		in := &input{file: r.file, position: position, step: 2 * binary.MaxVarintLen64}
		_, last := in.count()
		size := in.long()
		if last || in.err != nil {
			return in.err
		}
		if size < 0 || size > r.file.Size {
			break
		}
		position = in.position + size + markerSize
	}
	return damaged("it is cut short, and lacks the last rows that Ladle wrote")
}
