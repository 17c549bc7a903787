package table

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// StoredTopicID implements stream.Sink.
func (s *Sink) StoredTopicID(ctx context.Context, plan stream.Plan) (string, error) {
	if err := s.takePlan(plan); err != nil {
		return "", err
	}
	err := s.withSession(ctx, func(session db.Session) error {
		_, err := s.lookUp(ctx, session)
		return err
	})
	if s.ledger != nil && s.ledger.topicID != "" { // even if the table was dropped
		return s.ledger.topicID, nil
	}
	return "", err
}
