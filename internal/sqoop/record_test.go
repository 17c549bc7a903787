package sqoop

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ladle-cdc/ladle/internal/format/choose"
)

func TestARecordIsFoundByItsJarsName(t *testing.T) {
	bindir := filepath.Join(t.TempDir(), "bin")
	jar, file := filepath.Join(bindir, "orders.jar"), filepath.Join(bindir, "orders"+recordExtension)
	if r, err := ReadRecord(jar); r != nil || err != nil {
		t.Fatalf("before any import: %v, %v", r, err)
	}
	if err := WriteRecord(bindir, "orders", flagsTable(), choose.Spec{Kind: choose.Parquet}); err != nil {
		t.Fatal(err)
	}
	r, err := ReadRecord(jar)
	if err != nil || r.Format.Kind != choose.Parquet || !slices.Equal(r.Table.Names(), flagsTable().Names()) {
		t.Fatalf("got %+v, %v", r, err)
	}
	content, err := os.ReadFile(file)
	if err = errors.Join(err, os.WriteFile(file, bytes.Replace(content, []byte("note"), []byte("nota"), 1), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadRecord(jar); err == nil {
		t.Error("a changed record was read")
	}
}
