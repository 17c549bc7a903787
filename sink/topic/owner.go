package topic

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

const claimVersion = 1

func ownerKey(name string) string { return name + "/owner" }

// claim says who was the latest to open a topic or a stream. It is zero if nobody has.
type claim struct {
	Version int    `json:"version"`
	Owner   string `json:"owner"`
	Stream  string `json:"stream,omitempty"` // for which a topic was opened
}

func parseClaim(value []byte) (c claim) {
	if json.Unmarshal(value, &c) != nil || c.Owner == "" { // what cannot be read is not this process's
		return claim{Owner: "?" + string(value)}
	}
	return c
}

// number is the owner's, if it is in that process. An owner's name is that of its process, a dot, and its number there.
func (c claim) number(process string) (_ int64, ours bool) {
	text, ours := strings.CutPrefix(c.Owner, process+".")
	number, _ := strconv.ParseInt(text, 10, 64)
	return number, ours
}

func readClaims(ctx context.Context, client *kafka.Client, keys ...string) (map[string]claim, error) {
	entries, err := client.Latest(ctx, positionsLog, func(key []byte) bool { return slices.Contains(keys, string(key)) })
	claims := map[string]claim{}
	for _, entry := range entries {
		claims[entry.Key] = parseClaim(entry.Value)
	}
	return claims, err
}

// owner is a sink's hold on its topic, or a Transaction's on its stream.
type owner struct {
	key         string
	stream      string // of a sink, if any
	process     string
	number      int64 // among the owners in that process
	predecessor claim // as found before its own
}

func newOwner(client *kafka.Client, name string) owner {
	return owner{key: ownerKey(name), process: client.ProcessName()}
}

// claim must be stored before the fence, so that the owner who is fenced always finds it.
func (o owner) claim() kafka.Entry {
	value, _ := json.Marshal(claim{claimVersion, fmt.Sprintf("%s.%d", o.process, o.number), o.stream}) // it cannot fail
	return kafka.Entry{Key: o.key, Value: value}
}

// isSuccessor tells a later owner's claim from this one's, and from an earlier one that the network delivered late.
func (o owner) isSuccessor(c claim) bool {
	if c == (claim{}) || o.stream != "" && c.Stream == o.stream { // within a stream, the stream's claim decides
		return false
	}
	if number, ours := c.number(o.process); ours {
		return number > o.number
	}
	return c != o.predecessor
}

// CheckOwner implements stream.Sink.
func (s *Sink) CheckOwner(ctx context.Context) error {
	keys := []string{s.owner.key}
	if s.shared != nil {
		keys = append(keys, s.shared.owner.key)
	}
	claims, err := readClaims(ctx, s.client, keys...)
	switch {
	case err != nil:
		return err
	case s.owner.isSuccessor(claims[s.owner.key]):
		return fmt.Errorf("topic %s: %w", s.config.Topic, fault.ErrFenced)
	case s.shared != nil:
		return s.shared.checkClaim(claims[s.shared.owner.key])
	default:
		return nil
	}
}

// fenceStream ends the transaction of the stream that wrote the topic, unless that is the sink's own, and then gives nil.
// It leaves the stream's claim alone, so the stream starts again, and only this topic's sink finds a successor.
func (s *Sink) fenceStream(ctx context.Context, stream string) (*kafka.Producer, error) {
	if stream == "" || stream == s.owner.stream {
		return nil, nil
	}
	producer, err := s.client.NewOwnedProducer(ctx, streamTransactionalID(stream), s.config.TransactionTimeout, s.CheckOwner)
	if err != nil {
		return nil, fmt.Errorf("take topic %s over from log stream %s: %w", s.config.Topic, stream, err)
	}
	return producer, nil
}

// checkStreamOwner keeps a sink of a stream that was replaced from disturbing the topic. Its fence
// would not stop the successor's shared transaction, and its opening commit would store an old state.
func (s *Sink) checkStreamOwner(ctx context.Context) error {
	if s.shared == nil {
		return nil
	}
	if err := s.shared.CheckOwner(ctx); err != nil {
		return err
	}
	return s.explain(ctx, context.Cause(s.shared.committer.sender.life))
}
