package glob

import (
	"slices"
	"testing"
)

func TestPatternsPickTheirNames(t *testing.T) {
	names := []string{"orders", "Orders", "a/b", "a[1]", "a1", "["}
	for pattern, want := range map[string][]string{
		"*": names, "o*": {"orders"}, "?rders": {"orders", "Orders"}, "a*": {"a/b", "a[1]", "a1"},
		"a[1]": {"a[1]", "a1"}, Escape("a[1]"): {"a[1]"}, "[": {"["}, "z*": {}, "missing": {"missing"},
	} {
		if got := Expand(pattern, names); !slices.Equal(got, want) {
			t.Errorf("%s gives %q, want %q", pattern, got, want)
		}
	}
}

func TestOnlyPlainNamesIgnoreCase(t *testing.T) {
	if !MatchAny([]string{"x", "ORDERS"}, "orders") || MatchAny([]string{"ORD*"}, "orders") {
		t.Error("a name must match in any case, and a glob only in its own")
	}
}

func TestMalformedGlobIsRefused(t *testing.T) {
	if err := Check("--table", "a*", `ends\`); err != nil {
		t.Error(err)
	}
	if Check("--table", "a*", "a[") == nil {
		t.Error("a[ was accepted")
	}
}
