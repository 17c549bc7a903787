package sqoop

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
)

// Saved jobs and record files are JSON objects whose last field, checksum, is the CRC-32 of
// all that comes before it. The first release wrote none, and a user who edits a file empties it.

func checksumOf(content []byte) string {
	end := max(bytes.LastIndex(content, []byte(`"checksum"`)), 0)
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(content[:end]))
}

// withChecksum fills in the empty checksum of a marshalled object.
func withChecksum(content []byte) []byte {
	closingQuote := bytes.LastIndexByte(content, '"')
	return slices.Concat(content[:closingQuote], []byte(checksumOf(content)), content[closingQuote:])
}

func failsChecksum(content []byte, stored string) bool {
	return stored != "" && stored != checksumOf(content)
}
