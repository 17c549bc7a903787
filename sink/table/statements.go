package table

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
)

// run returns when all the statements have run.
func run(ctx context.Context, session db.Session, statements ...string) error {
	for i, statement := range statements {
		if i == len(statements)-1 {
			_, err := session.Exec(ctx, statement)
			return err
		}
		if err := runSoon(ctx, session, statement); err != nil {
			return err
		}
	}
	return nil
}

// runSoon may leave a statement to go with the session's next one.
func runSoon(ctx context.Context, session db.Session, statement string) (err error) {
	if deferrer, ok := session.(db.Deferrer); ok {
		deferrer.Defer(statement)
	} else {
		_, err = session.Exec(ctx, statement)
	}
	return err
}
