package dataset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"path"

	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// A state file is a JSON object that begins with its version and ends with the
// CRC-32 of all that comes before. Every later version must keep that ending, so
// that a damaged version number is not taken for a newer Ladle's.
const (
	version = 2
	// versionWithoutChecksum differs from version in two bits, so one flipped bit cannot turn the check off.
	versionWithoutChecksum = 1

	checksumName   = `,"checksum":"`
	checksumLength = len(checksumName + `01234567"}`)
)

var (
	errChecksum = errors.New("fails its checksum")
	// errCutShort is a file of version 1 whose writer was killed. Later ones get their names only when they are whole.
	errCutShort = fmt.Errorf("is cut short, and %w", errChecksum)
)

func appendChecksum(body []byte) []byte {
	return fmt.Appendf(body, `%s%08x"}`, checksumName, crc32.ChecksumIEEE(body))
}

// encodeState takes a struct whose first field is the version.
func encodeState(value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return appendChecksum(bytes.TrimSuffix(data, []byte("}"))), nil
}

// decodeState gives an error that reads on from the file's name. It is errChecksum for a damaged file.
func decodeState(data []byte, into any) error {
	body := data[:max(len(data)-checksumLength, 0)]
	intact := bytes.Equal(appendChecksum(bytes.Clone(body)), data)
	var stamp struct {
		Version  int
		Checksum *string
	}
	isJSON := json.Unmarshal(data, &stamp) == nil
	unchecked := isJSON && stamp.Checksum == nil
	oldStart := fmt.Appendf(nil, `{"version":%d,`, versionWithoutChecksum)
	newer := formatversion.Check("it", stamp.Version, version)
	switch {
	case newer != nil && (intact || unchecked):
		return fmt.Errorf("cannot be read: %w", newer)
	case !isJSON && (bytes.HasPrefix(data, oldStart) || bytes.HasPrefix(oldStart, data)):
		return errCutShort
	case !intact && (!unchecked || stamp.Version != versionWithoutChecksum):
		return errChecksum
	}
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	}
	return nil
}

// readState reads a state file. The error names the file, and is errChecksum if it is damaged.
func (d Dir) readState(name string, into any) error {
	data, err := fs.ReadFile(d.FS, name)
	if err != nil {
		return err
	}
	if err := decodeState(data, into); err != nil {
		return fmt.Errorf("%s %w", d.FS.URL(name), err)
	}
	return nil
}

// draftState writes a state file under a passing name in a directory, for the caller to rename.
func (d Dir) draftState(dir string, value any) (draft string, err error) {
	data, err := encodeState(value)
	if err != nil {
		return "", err
	}
	draft = path.Join(dir, draftPrefix+NewID())
	return draft, fs.WriteFile(d.FS, draft, data)
}

const draftPrefix = "_draft-"

// writeState makes a new state file, which appears whole or not at all.
func (d Dir) writeState(name string, value any) error {
	draft, err := d.draftState(path.Dir(name), value)
	if err != nil {
		return err
	}
	return d.FS.Rename(draft, name)
}
