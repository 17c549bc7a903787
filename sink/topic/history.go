package topic

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// History implements stream.Sink.
func (s *Sink) History() stream.History { return s }

// Bookmark is the offset after each partition's last committed row.
func (s *Sink) Bookmark() offsets.Bookmark { return slices.Clone(*s.committed.Load()) }

// Recall reads back the rows committed since a bookmark. An empty one is the beginning.
func (s *Sink) Recall(ctx context.Context, since offsets.Bookmark, each func(*schemas.Batch) error) error {
	from, to := make([]int64, s.topic.Partitions), s.Bookmark()
	copy(from, since)
	if kafka.Distance(from, to) == 0 {
		return nil
	}
	starts, err := s.client.Starts(ctx, s.topic)
	if err != nil {
		return err
	}
	for p, start := range starts {
		if from[p] > 0 && start == from[p]+1 {
			from[p] = start // only the marker of the bookmark's transaction is gone
		}
		if from[p] < min(start, to[p]) {
			return fmt.Errorf("topic %s, partition %d: offsets %d to %d are deleted, and Ladle needs them to know "+
				"which rows it has sent; run ladle reset --topic %[1]s, or give a new --topic"+remedy.ResetEffect, s.topic.Name, p, from[p], start-1)
		}
	}
	return registry.Rows{
		History: s.history, Table: s.schema.Table, Partitions: s.topic.All(), From: from, To: to,
		Each: func(b *schemas.Batch, _ int64, _ bool) error {
			if b.Len() == 0 {
				return nil
			}
			return each(b)
		},
	}.Read(ctx, s.client)
}
