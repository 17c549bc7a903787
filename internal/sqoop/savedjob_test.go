package sqoop

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
)

func TestFlippedBitChangesNoSavedJob(t *testing.T) {
	store := Store(t.TempDir())
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	saved, err := store.Job("orders")
	check(err)
	saved.Args, saved.LastValue = []string{"import", `--where="checksum" <> ''`, "checksum"}, "900"
	saved.Pending = &PendingImport{Receipt: "r", LastValue: "1000", Target: []string{"--target-dir=t"}}
	check(saved.Save())
	content, err := os.ReadFile(saved.path)
	check(err)
	load := func(content []byte) (*SavedJob, error) {
		check(os.WriteFile(saved.path, content, 0o600))
		job, err := store.Job(saved.Name)
		check(err)
		return job, job.Load()
	}

	intact, err := load(content)
	check(err)
	for bit := range 8 * len(content) {
		flipped := bytes.Clone(content)
		flipped[bit/8] ^= 1 << (bit % 8)
		job, err := load(flipped)
		job.Checksum = ""
		if err == nil && !reflect.DeepEqual(job, saved) {
			t.Fatalf("no error for %s", flipped)
		}
	}

	edited := bytes.Replace(content, []byte(`"900"`), []byte(`"500"`), 1)
	job, err := load(bytes.Replace(edited, []byte(intact.Checksum), nil, 1))
	if err != nil || job.LastValue != "500" {
		t.Fatalf("an edited job without a checksum gave %q, %v", job.LastValue, err)
	}
}

func TestAJobIsLockedListedAndDeletedEvenIfDamaged(t *testing.T) {
	store := Store(filepath.Join(t.TempDir(), "jobs"))
	if _, err := store.Job("../outside"); !fault.IsUsage(err) {
		t.Errorf("a path was taken for a name: %v", err)
	}
	job, err := store.Job("orders")
	if err != nil {
		t.Fatal(err)
	}
	unlock, err := job.Lock()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := job.Lock(); err == nil {
		t.Error("the job was locked twice")
	}
	if err := errors.Join(job.CheckNew(), os.WriteFile(job.path, []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	if names, err := store.Names(); !slices.Equal(names, []string{"orders"}) || err != nil || job.CheckNew() == nil || job.Load() == nil {
		t.Errorf("a damaged job must be listed, exist and fail to load; got %q, %v", names, err)
	}
	if err := errors.Join(job.Delete(), unlock()); err != nil {
		t.Fatal(err)
	}
	if err := job.Delete(); err == nil || !strings.Contains(err.Error(), "there is no job orders") {
		t.Errorf("deleting again gave %v", err)
	}
}
