package sqoop

import (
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
		"":                               "source --last-value=7 --table=a --target-dir=d -P",
		"--table=b":                      "source --last-value=7 --target-dir=d -P --table=b",
		"--warehouse-dir=w --password=p": "source --last-value=7 --table=a --warehouse-dir=w --password=p",
		"--last-value=1":                 "source --table=a --target-dir=d -P --last-value=1",
	} {
		job := SavedJob{Args: []string{"source", "--table=a", "--target-dir=d"}, AsksPassword: true, LastValue: "7", Pending: new(PendingImport)}
		exec := Line{Extras: strings.Fields(extras)}
		got := strings.Join(job.Resume(exec, Line{Command: "source", Args: append([]string{"source"}, exec.Extras...)}), " ")
		if got != want || (job.Pending == nil) != (extras == "--last-value=1") {
			t.Errorf("with %q: got %q and the pending import %v, want %q", extras, got, job.Pending, want)
		}
	}
}
