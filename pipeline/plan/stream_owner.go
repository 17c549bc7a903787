package plan

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
)

func (s *sharedStream) newTransaction() stream.Transaction {
	transaction := sinktopic.NewTransaction(s.kafka, s.name)
	transaction.Admit = s.admit
	return transaction
}

// admit refuses to take a stream from another server, or from a living process whose
// tables this one would drop. Within a group, the assignment settles the second.
func (s *sharedStream) admit(ctx context.Context, stored offsets.Stream) error {
	if err := s.server.CheckStream(ctx, s.name, stored); err != nil {
		return err
	}
	isUnnamed := func(topic string) bool { return !s.Has(topic) }
	if s.inGroup || !slices.ContainsFunc(slices.Collect(maps.Keys(stored.Tables)), isUnnamed) {
		return nil
	}
	running, err := status.NewBoard(s.client).RunningIn(ctx, s.name, isUnnamed)
	if err != nil { // the status must stop no job
		slog.Debug("could not look for the stream's other tables", "cause", err)
	}
	if running == nil {
		return ctx.Err()
	}
	return fmt.Errorf("process %s runs log stream %s with topic %s, which this command would drop from the stream; "+
		"name all the tables in one command, or give this one a --stream of its own", running.Process, s.name, running.Topic)
}

// checkStreams tells a dry run what admit would say.
func (p *Planner) checkStreams() {
	for key, shared := range p.streams {
		if key.cluster.down {
			continue
		}
		stored, err := sinktopic.Streams(p.ctx, shared.client)
		if err == nil {
			err = shared.admit(p.ctx, stored[shared.name])
		}
		p.report(shared.place, err)
	}
}
