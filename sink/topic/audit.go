package topic

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// Audit finds, for --dry-run, whether the cluster would create the topic as Open needs it.
func (s *Sink) Audit(ctx context.Context, plan stream.Plan) error {
	if !s.checked {
		return nil
	}
	table := plan.Table
	existing, err := s.client.Describe(ctx, s.config.Topic)
	switch {
	case err != nil:
		return err
	case existing == nil:
		settings, err := s.client.CheckCreate(ctx, s.specFor(table))
		if err != nil {
			return err
		}
		return s.checkSettings(settings, table)
	case s.reset.Voids(existing.ID()):
		return checkRecreate(ctx, s.client, existing, s.specFor(table))
	default:
		return nil
	}
}
