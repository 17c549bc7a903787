package topic

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

// An owner's name is that of its process, a dot, and its number there.
var (
	processName = rand.Text()
	ownerCount  atomic.Int64
)

func ownerKey(topic string) string { return topic + "/owner" }

// claim says that this sink is the latest to have opened the topic.
func (s *Sink) claim() kafka.Entry {
	return kafka.Entry{
		Key:   ownerKey(s.config.Topic),
		Value: fmt.Appendf(nil, `{"version":%d,"owner":"%s.%d"}`, stateVersion, processName, s.number),
	}
}

// CheckOwner implements stream.Sink.
func (s *Sink) CheckOwner(ctx context.Context) error {
	ours := ownerKey(s.config.Topic)
	claims, err := s.client.Latest(ctx, positionsLog, func(key []byte) bool { return string(key) == ours })
	if err == nil && len(claims) > 0 && s.isSuccessor(claims[0].Value) {
		return fmt.Errorf("topic %s: %w", s.topic.Name, fault.ErrFenced)
	}
	return err
}

// isSuccessor tells a later owner's claim from this sink's, and from an earlier one that the network delivered late.
func (s *Sink) isSuccessor(claim []byte) bool {
	var stored struct{ Owner string }
	_ = json.Unmarshal(claim, &stored) // what cannot be read is not this process's
	if text, sameProcess := strings.CutPrefix(stored.Owner, processName+"."); sameProcess {
		number, _ := strconv.ParseInt(text, 10, 64)
		return number > s.number
	}
	return string(claim) != s.predecessor
}
