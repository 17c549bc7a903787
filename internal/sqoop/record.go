package sqoop

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/schemas"
)

// Text files do not say what their fields are. Sqoop's merge learns that from
// the jar that import left in --bindir. Ladle leaves a record file there instead.

const (
	recordVersion   = 1
	recordExtension = ".ladle.json"
)

// Record is the columns and the format of one import.
type Record struct {
	Version  int            `json:"version"`
	Table    *schemas.Table `json:"table"`
	Format   choose.Spec    `json:"format"`
	Checksum string         `json:"checksum"`
}

// WriteRecord leaves a record file where Sqoop would leave the jar of that name.
func WriteRecord(bindir, name string, table *schemas.Table, format choose.Spec) error {
	content, err := json.Marshal(Record{Version: recordVersion, Table: table, Format: format})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(bindir, 0o777); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(bindir, name+recordExtension), withChecksum(content), 0o666)
}

// ReadRecord is nil if there is no record file beside the jar's place.
func ReadRecord(jarFile string) (*Record, error) {
	path := strings.TrimSuffix(jarFile, ".jar") + recordExtension
	content, err := os.ReadFile(path)
	if jarFile == "" || os.IsNotExist(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var r Record
	err = json.Unmarshal(content, &r)
	if newer := formatversion.Check(path, r.Version, recordVersion); newer != nil {
		return nil, newer
	}
	if err != nil || r.Version != recordVersion || r.Table == nil || failsChecksum(content, r.Checksum) {
		return nil, fmt.Errorf("%s is damaged; import again", path)
	}
	return &r, nil
}
