package kafka

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/segmentio/kafka-go/compress"

	"github.com/ladle-cdc/ladle/internal/formatversion"
)

// Entry is a key and value of one of Ladle's own topics.
type Entry struct {
	Key   string
	Value []byte
}

// Latest gives the last committed value of each wanted key of a topic made by
// EnsureLog, oldest first. A missing topic has none. It reads to the high
// watermark and follows the transactions itself, because a committed read would
// stop at any producer's open transaction. A process reads only what is new to it.
func (c *Client) Latest(ctx context.Context, name string, wanted func(key []byte) bool) ([]Entry, error) {
	topic, err := c.Describe(ctx, name)
	if topic == nil {
		return nil, err
	}
	entries, err := c.follower(name).latest(ctx, c, topic, wanted)
	if !errors.Is(err, errViewTooLarge) {
		return entries, err
	}
	own := logView{only: wanted}
	if err := own.catchUp(ctx, c, topic); err != nil {
		return nil, err
	}
	return own.entries(wanted), nil
}

// Put writes an entry to a topic made by EnsureLog, outside any transaction.
// It may be written twice.
func (c *Client) Put(ctx context.Context, log *Topic, entry Entry) error {
	batches := entry.batches()
	batches[0].seal(anonymous, -1)
	_, err := c.produce(ctx, nil, log, batches)
	return err
}

// PutAll is Put for many small entries, which go compressed and in few requests.
// A nil value removes its key.
func (c *Client) PutAll(ctx context.Context, log *Topic, entries []Entry) error {
	const batchBytes = 512 << 10
	batches := make([]Builder, 1)
	batch := &batches[0]
	defer batch.Reset()
	for i, entry := range entries {
		if batch.Add([]byte(entry.Key), entry.Value, nil); batch.Size() < batchBytes && i < len(entries)-1 {
			continue
		}
		if err := batch.Compress(compress.Snappy); err != nil {
			return err
		}
		batch.seal(anonymous, -1)
		if _, err := c.produce(ctx, nil, log, batches); err != nil {
			return err
		}
		batch.Reset()
	}
	return nil
}

func (e Entry) batches() []Builder {
	batches := make([]Builder, 1)
	batches[0].Add([]byte(e.Key), e.Value, nil)
	return batches
}

// DecodeVersioned reads an entry's JSON value, unless its version is past newest.
func DecodeVersioned(value []byte, newest int, into any) error {
	var head struct{ Version int }
	if json.Unmarshal(value, &head) != nil || head.Version < 1 {
		return errors.New("it is damaged, or was not written by Ladle")
	}
	if err := formatversion.Check("it", head.Version, newest); err != nil {
		return err
	}
	return json.Unmarshal(value, into)
}
