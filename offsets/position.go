package offsets

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/formatversion"
)

// These number the stored form of a Position. Only one from a log has the later, so an
// older Ladle refuses to poll into such a topic, and still opens all others.
const (
	firstVersion = 1
	version      = 2
)

// Position is how far a source has been read. At most one part is set. The zero
// Position is the beginning, and also what a job that cannot resume commits.
type Position struct {
	Table *Table `json:"table,omitempty"`
	Topic *Topic `json:"topic,omitempty"`
}

// Topic is the position of a reader of a Kafka topic.
type Topic struct {
	Name string  `json:"name"`
	ID   string  `json:"id,omitempty"` // tells the topic from a later one of the same name
	Next []int64 `json:"next"`         // for each partition, the first offset not yet stored
	// Epochs has the leader epoch of each partition's last record batch, or -1. It shows when the
	// brokers have other records at those offsets. Positions of the first release have none.
	Epochs []int32 `json:"epochs,omitempty"`
	// CaughtUp is a time before which every record has been stored, or the start
	// of the first read. It moves in coarse steps, so an idle sink writes little.
	CaughtUp time.Time `json:"caughtUp,omitzero"`
}

// Bookmark is a place in a topic: an offset for each partition.
type Bookmark []int64

// IsZero reports whether p is the beginning.
func (p Position) IsZero() bool { return p == Position{} }

type plainPosition Position // without the JSON methods

type storedPosition struct {
	Version int `json:"version"`
	plainPosition
}

// MarshalJSON gives the stored form. Equal positions give equal bytes.
func (p Position) MarshalJSON() ([]byte, error) {
	if p.Table != nil && p.Table.Log != nil {
		return json.Marshal(storedPosition{version, plainPosition(p)})
	}
	return json.Marshal(storedPosition{firstVersion, plainPosition(p)})
}

// UnmarshalJSON reads the stored form.
func (p *Position) UnmarshalJSON(data []byte) error {
	var stored storedPosition
	err := json.Unmarshal(data, &stored)
	if newer := formatversion.Check("the stored position", stored.Version, version); newer != nil {
		return newer
	}
	if err != nil {
		return fmt.Errorf("the stored position is damaged: %w", err)
	}
	*p = Position(stored.plainPosition)
	return nil
}
