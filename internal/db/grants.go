package db

import (
	"context"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/schemas"
)

// The privileges that a GrantChecker knows.
const (
	Select = "SELECT"
	Insert = "INSERT"
	Update = "UPDATE"
)

// Need is what a sink will do to one table.
type Need struct {
	From       string
	Existing   *schemas.Table // nil if it must be created
	Privileges []string
	Temporary  bool // rows pass through a temporary table
}

// GrantChecker is a Target that can tell, without writing, whether its user may write.
type GrantChecker interface {
	// CheckGrants fails, with the GRANT to run, if a privilege on the table is lacking.
	CheckGrants(ctx context.Context, s Session, need Need) error
}

// ReadChecker is a Database that can name the grant for a table that its user sees and may not read.
type ReadChecker interface {
	// CheckRead fails, with the GRANT to run, if the user may not read the whole table.
	CheckRead(ctx context.Context, r *Relation) error
}

// Cure is the statement that a problem ends with, or else all of its text. Many tables may need the same one.
func Cure(problem error) string {
	if _, statement, found := strings.Cut(problem.Error(), " run: "); found {
		return statement
	}
	return problem.Error()
}

// ErrNeedsGrant is the error of a GrantChecker.
func ErrNeedsGrant(statement string) error {
	return fmt.Errorf("the target's user may not write there; run: %s", statement)
}
