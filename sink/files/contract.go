package files

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/stream"
)

var _ stream.Sink = (*Sink)(nil)

// Audit implements stream.Sink. Check leaves nothing for it to find.
func (*Sink) Audit(context.Context, stream.Plan) error { return nil }

// History implements stream.Sink. Files keep none.
func (*Sink) History() stream.History { return nil }
