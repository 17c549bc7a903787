package log

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// visibilityLimit is less than the time after which Kafka aborts a transaction.
const visibilityLimit = 20 * time.Second

// awaitVisible returns once a query would see every transaction that the stream has begun to read.
// A long wait ends the session, since a commit that waits holds up every table, and also their stop.
func (s *session) awaitVisible(ctx context.Context) error {
	limit := cmp.Or(s.stream.config.visibilityLimit, visibilityLimit)
	giveUp := time.AfterFunc(limit, func() {
		s.fail(fault.Transient(fmt.Errorf("a transaction is in the database's log, and has not become visible in %v; "+
			"if its commit waits for a synchronous replica, bring that replica back", limit)))
	})
	defer giveUp.Stop()
	return s.reader.AwaitVisible(ctx)
}
