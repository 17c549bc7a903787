package plan

import (
	"slices"
	"testing"
)

func TestTablesOfOnlineSchemaChangesAreLeftOut(t *testing.T) {
	kept := []string{"orders", "orders_old", "_archive_old"}
	shadows := []string{"_orders_gho", "_orders_ghc", "_orders_del", "_orders_20270104190000_del", "_orders_new", "__orders_old"}
	if got := withoutShadows(slices.Concat(shadows, kept)); !slices.Equal(got, kept) {
		t.Errorf("got %q", got)
	}
}
