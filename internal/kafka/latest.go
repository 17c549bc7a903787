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
	return c.PutAll(ctx, log, []Entry{entry})
}

// PutAll is Put for many entries, which go in few requests. A nil value removes its key.
func (c *Client) PutAll(ctx context.Context, log *Topic, entries []Entry) error {
	batches, err := entryBatches(log, entries)
	if err != nil {
		return err
	}
	defer resetAll(batches)
	for _, batch := range batches {
		batch.seal(anonymous, -1)
		if err := c.produce(ctx, nil, round{batch}); err != nil {
			return err
		}
	}
	return nil
}

// entryBatches compresses the entries if there are several, as they are much alike.
func entryBatches(log *Topic, entries []Entry) (batches []*Batch, _ error) {
	const batchBytes = 512 << 10
	for i, entry := range entries {
		if i == 0 || batches[len(batches)-1].Size() >= batchBytes {
			batches = append(batches, &Batch{Topic: log})
		}
		batches[len(batches)-1].Add([]byte(entry.Key), entry.Value, nil)
	}
	if len(entries) == 1 {
		return batches, nil
	}
	for _, batch := range batches {
		if err := batch.Compress(compress.Snappy); err != nil {
			return nil, err
		}
	}
	return batches, nil
}

func resetAll(batches []*Batch) {
	for _, batch := range batches {
		batch.Reset()
	}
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
