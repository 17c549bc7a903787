package secrets

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ladle-cdc/ladle/internal/certs"
	"github.com/ladle-cdc/ladle/internal/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAVariableServesOneServer(t *testing.T) {
	t.Setenv("TEST_PASSWORD", "first")
	reader := NewReader(nil, nil)
	for _, c := range []struct{ server, written, want string }{
		{"", "", "first"}, {"c", "own", "own"}, {"a", "", "first"}, {"b", "", ""}, {"a", "", "first"}, {"b", "first", "first"},
	} {
		got, err := reader.Read(t.Context(), Source{Variable: "TEST_PASSWORD", Server: c.server, Written: c.written})
		if got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAPipeGivesOnePassword(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close() // the password is read while the pipe is open
	if _, err := w.WriteString("\ufeffpass word \r\n"); err != nil {
		t.Fatal(err)
	}
	reader := NewReader(r, io.Discard)
	if got, err := reader.Read(t.Context(), Source{Ask: true}); got != "pass word " || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := reader.Read(t.Context(), Source{Ask: true}); !fault.IsUsage(err) {
		t.Errorf("a second password gave %v", err)
	}
}

func TestAFileWinsOverTheURLAndTheVariable(t *testing.T) {
	t.Setenv("TEST_PASSWORD", "variable")
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte(" file \r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := NewReader(nil, nil).Read(t.Context(), Source{File: "file://" + path, Written: "url", Variable: "TEST_PASSWORD"})
	if got != " file " || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestALockedStoreNamesWhereItsPasswordGoes(t *testing.T) {
	source := Source{Written: "wrong", FileFlag: "--store-password-file", Variable: "TEST_PASSWORD"}
	err := NewReader(nil, nil).Unlock(t.Context(), source, func(string) error { return certs.ErrPassword })
	if !errors.Is(err, certs.ErrPassword) || !strings.Contains(err.Error(), "--store-password-file or TEST_PASSWORD") {
		t.Errorf("got %v", err)
	}
}
