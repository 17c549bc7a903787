package sqoop

import (
	"fmt"
	"strings"
	"testing"
)

func TestPasswordsAreNotSaved(t *testing.T) {
	for arg, asks := range map[string]bool{
		"--password=hunter": true,
		"--connect=postgres://app:hunter@db.example/shop":                 true,
		"--connect=jdbc:mysql://db.example/shop?user=app&password=hunter": true,
		"--connect=postgres://app@db.example/shop?sslpassword=hunter":     false,
	} {
		var job SavedJob
		line := Line{Args: []string{"import", arg, "--last-value=7"}, Properties: Properties{"fs.secret": "hunter", PropertyScale: "2"}}
		if err := job.SetCommand(line); err != nil {
			t.Fatal(err)
		}
		if shown := job.Describe(); strings.Contains(shown, "hunter") || !strings.Contains(shown, PropertyScale+"=2") {
			t.Errorf("%s is saved as %s", arg, shown)
		}
		if job.AsksPassword != asks || job.LastValue != "7" {
			t.Errorf("%s: got %+v", arg, job)
		}
	}
}

func TestFlagsOfOneRunReplaceTheSavedOnes(t *testing.T) {
	t.Setenv("LADLE_PASSWORD", "")
	for extras, want := range map[string]string{
		"":                               "{[source --table=a --target-dir=d] true 7}",
		"--table=b":                      "{[source --target-dir=d --table=b] true 7}",
		"--warehouse-dir=w --password=p": "{[source --table=a --warehouse-dir=w --password=p] false 7}",
		"--last-value=1":                 "{[source --table=a --target-dir=d --last-value=1] true }",
	} {
		job := SavedJob{Args: []string{"source", "--table=a", "--target-dir=d"}, AsksPassword: true, LastValue: "7", Pending: new(PendingImport)}
		words := strings.Fields(extras)
		got := fmt.Sprint(job.Resume(words, Line{Command: "source", Args: append([]string{"source"}, words...)}))
		if got != want || (job.Pending == nil) != (extras == "--last-value=1") {
			t.Errorf("with %q: got %q and the pending import %v, want %q", extras, got, job.Pending, want)
		}
	}
}
