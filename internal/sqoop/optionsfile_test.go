package sqoop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAnOptionsFileTakesThePlaceOfItsFlag(t *testing.T) {
	path := filepath.Join(t.TempDir(), "options")
	if err := os.WriteFile(path, []byte("# why\r\n\r\n--query\r\nSELECT a \\\r\n  FROM t\r\n--null-string\r\n' '\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	want := []string{"import", "--query", "SELECT a FROM t", "--null-string", " ", "-m1"}
	for _, typed := range [][]string{{"import", "--options-file", path, "-m1"}, {"import", "--options-file=" + path, "-m1"}} {
		if got, err := ExpandOptionsFiles(typed); !slices.Equal(got, want) || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestAMistakeInAnOptionsFileIsNamedByItsLineAlone(t *testing.T) {
	for _, line := range []string{"--password hunter", "'hunter", `hunter\`, `"hunter\`, "--options-file"} {
		_, err := parseOptions("import\n" + line + "\n")
		if err == nil || !strings.HasPrefix(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
