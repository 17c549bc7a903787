package typed

import (
	"io"
	"strings"
	"testing"
)

func TestAsNamesBothTypes(t *testing.T) {
	if text, err := As[string]("a"); text != "a" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	if _, err := As[io.Reader](1); err == nil || !strings.Contains(err.Error(), "expected io.Reader, got int") {
		t.Errorf("got %v", err)
	}
}

func TestMapKeepsTheFirstValue(t *testing.T) {
	var m Map[string, int]
	m.LoadOrStore("a", 1)
	if value, found := m.LoadOrStore("a", 2); value != 1 || !found {
		t.Errorf("got %d, %v", value, found)
	}
	m.Delete("a")
	if value, found := m.Load("a"); value != 0 || found {
		t.Errorf("after Delete, got %d, %v", value, found)
	}
}
