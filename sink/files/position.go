package files

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// StoredTopicID implements stream.Sink.
func (s *Sink) StoredTopicID(ctx context.Context, _ stream.Plan) (string, error) {
	if err := s.locate(ctx); err != nil {
		return "", err
	}
	current, err := s.target.dir.Swapping()
	if err != nil {
		return "", err
	}
	stored, err := current.Peek()
	if stored == nil || stored.Position.Topic == nil {
		return "", err
	}
	return stored.Position.Topic.ID, err
}
