package settingsfile

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
)

func TestTextIsReadAsAnyEditorSavesIt(t *testing.T) {
	for _, saved := range []string{"é", "\ufeffé", "\xff\xfe\xe9\x00", "\xfe\xff\x00\xe9"} {
		if got, err := Read(strings.NewReader(saved)); got != "é" || err != nil {
			t.Errorf("%q is read as %q, %v", saved, got, err)
		}
	}
}

func TestALargeFileIsRefused(t *testing.T) {
	largest := strings.Repeat("x", maxBytes)
	if got, err := Read(strings.NewReader(largest)); got != largest || err != nil {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	if _, err := Read(strings.NewReader(largest + "x")); err == nil {
		t.Error("a file past the limit was read")
	}
}

func TestProperties(t *testing.T) {
	path := filepath.Join(t.TempDir(), "client.properties")
	read := func(text string) (map[string]string, error) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadProperties("--kafka-config", path)
	}
	got, err := read("a=one \\\r\n  two\r\nb=${a}\r\n")
	if want := map[string]string{"a": "one two", "b": "${a}"}; !maps.Equal(got, want) || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = read(`password=hunter2\uZZ`)
	if !fault.IsUsage(err) || !strings.Contains(err.Error(), "--kafka-config") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("want a usage error with the flag and without the text, got %v", err)
	}
}
