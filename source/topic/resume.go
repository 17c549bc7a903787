package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/offsets"
)

// resume gives the place to read from, or the reason why it would be false to go on.
func (s *Source) resume(ctx context.Context, from offsets.Position) (offsets.Topic, error) {
	name := s.topic.Name
	position := offsets.Topic{Name: name, ID: s.topic.ID(), Next: make([]int64, s.topic.Partitions), CaughtUp: stamp(time.Now())}
	position.Epochs = slices.Repeat([]int32{kafka.NoEpoch}, s.topic.Partitions)
	switch stored := from.Topic; {
	case from.IsZero():
	case stored == nil:
		return position, fmt.Errorf("the target was filled straight from a table, and not from topic %s; "+
			"choose another target, or rebuild this one with ladle replay"+remedy.ReplayEffect, name)
	case stored.Name != name:
		return position, fmt.Errorf("the target was filled from topic %s, and not from %s; "+
			"choose another target, or rebuild this one with ladle replay"+remedy.ReplayEffect, stored.Name, name)
	case stored.ID != position.ID || len(stored.Next) > len(position.Next):
		return position, fmt.Errorf("topic %s was deleted and created again, or is on another cluster, so the target's "+
			"offsets mean nothing in it; rebuild the target with ladle replay"+remedy.ReplayEffect, name)
	default:
		copy(position.Next, stored.Next) // a topic without a key may have gained partitions
		copy(position.Epochs, stored.Epochs)
		position.CaughtUp = cmp.Or(stored.CaughtUp, position.CaughtUp)
	}
	starts, ends, err := s.client.BoundsReaching(ctx, s.topic, position.Next)
	if err != nil {
		return position, err
	}
	var gone []string
	for p, next := range position.Next {
		if next > ends[p] {
			return position, s.truncated(&kafka.Truncation{Partition: p, From: ends[p], To: next})
		}
		if next < starts[p] {
			gone = append(gone, fmt.Sprintf("offsets %d to %d of partition %d", next, starts[p]-1, p))
			position.Next[p], position.Epochs[p] = starts[p], kafka.NoEpoch
		}
	}
	if err := s.client.CheckEpochs(ctx, s.topic, position.Next, position.Epochs); err != nil {
		return position, s.truncated(err)
	}
	if len(gone) > 0 && s.shape != nil && from.IsZero() && !s.config.Whole {
		slog.Info("starting at the oldest records that the topic still holds", "topic", name)
	} else if len(gone) > 0 {
		problem := fmt.Sprintf("topic %s: %s were deleted before they were read", name, strings.Join(gone, ", "))
		if err := s.lost(problem, "run ladle reset, or publish the table to a new --topic and replay from there"+remedy.ResetEffect); err != nil {
			return position, err
		}
	}
	if !s.config.EveryVersion && time.Since(position.CaughtUp) > s.tombstonesKept() && kafka.Distance(position.Next, ends) > 0 {
		problem := fmt.Sprintf("topic %s: the target was last up to date at %s, and tombstones are kept for %s, "+
			"so it may have missed deletes", name, position.CaughtUp.Format(time.RFC3339), s.tombstonesKept())
		if err := s.lost(problem, "rebuild it with ladle replay"+remedy.ReplayEffect); err != nil {
			return position, err
		}
		position.CaughtUp = stamp(time.Now())
	}
	return position, nil
}

// truncated adds the way out to a kafka.Truncation.
func (s *Source) truncated(err error) error {
	if _, ok := errors.AsType[*kafka.Truncation](err); ok {
		return fmt.Errorf("topic %s, %w, which the target holds; rebuild the target with ladle replay"+remedy.ReplayEffect, s.topic.Name, err)
	}
	return err
}

// lost stops for a loss, or warns of it under --skip-lost.
func (s *Source) lost(problem, wayOut string) error {
	if !s.config.SkipLost {
		return fmt.Errorf("%s; %s, or pass --skip-lost to go on without them, "+
			"which leaves the rows that they added, changed or deleted wrong in the target", problem, wayOut)
	}
	slog.Warn(problem + "; going on because of --skip-lost")
	return nil
}

// forgets reports whether compaction can remove versions of a row, and tombstones.
func (s *Source) forgets() bool { return s.settings.Compacts() && s.plan.Table.Mutable }

// tombstonesKept is the least time for which a tombstone can be read.
func (s *Source) tombstonesKept() time.Duration {
	if !s.forgets() {
		return math.MaxInt64
	}
	return s.settings.Duration("min.compaction.lag.ms") + s.settings.Duration("delete.retention.ms")
}

// checkUntil refuses a time whose rows compaction may have replaced with later ones.
func (s *Source) checkUntil(ctx context.Context) error {
	if s.config.Until.IsZero() || !s.forgets() {
		return nil
	}
	later, err := s.client.After(ctx, s.topic, s.config.Until)
	if err != nil {
		return err
	}
	kept := s.settings.Duration("min.compaction.lag.ms")
	young, err := s.client.After(ctx, s.topic, time.Now().Add(-kept))
	if err != nil {
		return err
	}
	// Only a record that is itself old enough for compaction can replace another.
	for p, first := range later {
		if first >= 0 && (young[p] < 0 || first < young[p]) {
			return s.lost(fmt.Sprintf("topic %s keeps every version of a row for only %s, so rows as of --until %s may be gone",
				s.topic.Name, kept, s.config.Until.Format(time.RFC3339)), "give a later time")
		}
	}
	return nil
}
