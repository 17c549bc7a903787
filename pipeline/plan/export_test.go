package plan

import (
	"slices"
	"testing"

	"github.com/ladle-cdc/ladle/internal/target"
)

// RegisterKind adds a kind of target until the test ends.
func RegisterKind(t *testing.T, kind target.Registration) {
	before := kinds
	kinds = append(slices.Clone(kinds), kind)
	t.Cleanup(func() { kinds = before })
}
