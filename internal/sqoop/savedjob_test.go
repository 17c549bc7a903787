package sqoop

import (
	"bytes"
	"os"
	"reflect"
	"testing"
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
