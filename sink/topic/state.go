package topic

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/offsets"
)

// positionsLog holds each topic's state, each log stream's position, and the names of their latest owners.
const positionsLog = "_ladle_positions"

// These number the stored forms of a state. Only one that names a stream has the later, so that an
// older Ladle, which could not fence the stream, refuses to poll into that topic and no other.
const (
	firstStateVersion = 1
	stateVersion      = 2
)

// state is what each transaction commits beside its rows.
type state struct {
	Version    int              `json:"version"`
	Position   offsets.Position `json:"position"`
	Schema     string           `json:"schema"` // its fingerprint
	Topic      string           `json:"topicId"`
	Partitions int              `json:"partitions"`
	Ends       []int64          `json:"ends"` // the offset after each partition's last row
	Partial    bool             `json:"partial,omitempty"`
	Whole      bool             `json:"whole,omitempty"`  // the snapshot after a reset is complete
	Stream     string           `json:"stream,omitempty"` // the log stream whose transaction writes the topic
}

func stateKey(topic string) string { return topic + "/position" }

func (s state) entry(topic string) (kafka.Entry, error) {
	s.Version, s.Partitions = firstStateVersion, len(s.Ends)
	if s.Stream != "" {
		s.Version = stateVersion
	}
	value, err := json.Marshal(s)
	return kafka.Entry{Key: stateKey(topic), Value: value}, err
}

// loadState gives the zero state if none was ever committed under that name.
func loadState(ctx context.Context, client *kafka.Client, topic string) (state, error) {
	s, _, err := loadStateAndClaim(ctx, client, topic)
	return s, err
}

// loadStateAndClaim also gives the latest owner's claim, if there is one.
func loadStateAndClaim(ctx context.Context, client *kafka.Client, topic string) (s state, c claim, _ error) {
	position, owner := stateKey(topic), ownerKey(topic)
	entries, err := client.Latest(ctx, positionsLog, func(key []byte) bool { return string(key) == position || string(key) == owner })
	for _, entry := range entries {
		if entry.Key == owner {
			c = parseClaim(entry.Value)
		} else if err := kafka.DecodeVersioned(entry.Value, stateVersion, &s); err != nil {
			return s, c, fmt.Errorf("the entry %s of topic %s: %w", position, positionsLog, err)
		}
	}
	return s, c, err
}
