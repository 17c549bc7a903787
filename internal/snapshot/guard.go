package snapshot

import (
	"fmt"

	"github.com/ladle-cdc/ladle/internal/compare"
)

// MayDelete is the delete guard, for a comparison of a table on the left with its topic.
// One row may always go from a table that has others, or a tiny table could never lose any.
func MayDelete(counts compare.Counts, maxPercent float64) bool {
	return float64(counts.Extra)*100 <= float64(counts.Right)*maxPercent || counts.Extra == 1 && counts.Left > 0
}

// ErrTooManyDeletes is the error of a round whose deletes the guard has held.
func ErrTooManyDeletes(table string, held int64, counts compare.Counts, maxPercent float64) error {
	return fmt.Errorf("table %s has lost %d of the topic's %d rows, more than --max-delete-percent %g, so none was deleted; "+
		"if it is being reloaded, wait, and if they are gone for good, raise that flag", table, held, counts.Right, maxPercent)
}
