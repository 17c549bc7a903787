package table

import (
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/offsets"
)

// checkFromLog keeps a process with an old command from taking a topic away from its log stream.
func (s *Source) checkFromLog(from offsets.Position) error {
	if from.Table == nil || from.Table.Log == nil || s.FromLog || s.InsteadOfLog {
		return nil
	}
	return fmt.Errorf("table %s: its topic is filled from the database's log, by stream %s; "+
		"give --incremental log to go on that way, or add --from-log once to move the topic to polling", s.Out.Name, from.Table.Log.Stream)
}

// takesOver reports whether the topic was filled in another way, which the flags allow.
func (s *Source) takesOver(from offsets.Position) bool {
	return from.Table != nil && (from.Table.Log != nil || s.InsteadOfLog && from.Table.Job.Incremental != "")
}

// takeOver makes the first position for such a topic. There is no snapshot: a
// round publishes the older rows that differ, and polling starts near the present.
func (s *Source) takeOver(ctx context.Context, stored offsets.Table) (position offsets.Table, err error) {
	position = offsets.Table{Job: s.job(), RoundOwed: true}
	stored.Job.Incremental, stored.Job.CheckColumn = position.Job.Incremental, position.Job.CheckColumn
	if err := position.Job.CheckSame(stored.Job); err != nil {
		return position, fmt.Errorf("table %s: %w", s.Out.Name, err)
	}
	if s.Incremental != "" {
		// A row above the safe value may have been published at any time, so the whole topic is read back.
		position.Poll = &offsets.Poll{Unit: s.check.unit(), Since: offsets.Bookmark{0}}
		position.Poll.Safe, err = s.snapshotBoundary(ctx)
	}
	return position, err
}
