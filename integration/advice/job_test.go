package advice

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestSavedJobThatExists(t *testing.T) {
	t.Parallel()
	db, dir, home := testenv.SQLite(t), filepath.Join(t.TempDir(), "t"), t.TempDir()
	db.Exec(t, twoRows)
	run := func(exit int, args ...string) string {
		result := rig.Command{Args: args, Env: []string{"HOME=" + home}}.Run(t)
		if result.Exit != exit {
			t.Fatalf("ladle %q: %v", args, result)
		}
		return result.Stderr
	}
	create := []string{"job", "--create", "nightly", "--", "import", "--connect", db.URL, "--table", "t", "--target-dir", dir, "--incremental", "append", "--check-column", "id"}
	run(0, create...)
	run(0, "job", "--exec", "nightly")
	db.Exec(t, "INSERT INTO t VALUES (3, 'c')")
	message := run(1, create...)
	advice := regexp.MustCompile(`'ladle (job --delete \w+)'.* give the new job --last-value '(.*)'`).FindStringSubmatch(message)
	if advice == nil {
		t.Fatalf("want advice that keeps the last value, got %s", message)
	}
	run(0, strings.Fields(advice[1])...)
	run(0, append(create, "--last-value", advice[2])...)
	run(0, "job", "--exec", "nightly")
	checkLines(t, dir, []string{"1,a", "2,b", "3,c"})
}

// The first file is larger than a checkpoint, and the second has a row that the table refuses until it is mended.
func TestExportThatFailsAfterACheckpoint(t *testing.T) {
	const rows = 60_000
	var data strings.Builder
	for id := range rows {
		fmt.Fprintf(&data, "%d,new value of this row\n", id)
	}
	for _, c := range []struct {
		name, before, flags, want string
	}{
		{name: "inserts", want: "60001|60001"},
		{name: "updates", before: "INSERT INTO t SELECT n, 'old' FROM generate_series(-2, 59999, 2) n; INSERT INTO t VALUES (-1, 'old')", flags: "--update-key id", want: "30002|30001"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			db := testenv.Postgres(t)
			db.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v text CONSTRAINT good CHECK (v <> 'new but bad'));"+c.before)
			dir := exportCase{files: map[string]string{"a": data.String(), "b": "-1,new but bad\n"}}.write(t)
			args := append([]string{"export", "-D", "sqoop.mysql.export.checkpoint.bytes=1000", "--connect", db.URL, "--table", "t", "--export-dir", dir, "-m", "1"},
				strings.Fields(c.flags)...)
			advice := advised(t, args, "checkpoints", regexp.MustCompile(`checkpoints(.*)`))
			db.Exec(t, "ALTER TABLE t DROP CONSTRAINT good")
			for _, run := range advisedFlags(t, "export", strings.ReplaceAll(advice, "COLUMNS", "id")) {
				for _, f := range run {
					args = withFlag(args, f)
				}
			}
			rig.Must(t, args...)
			if got := db.Strings(t, "SELECT count(*) || '|' || count(*) FILTER (WHERE v LIKE 'new%') FROM t")[0][0]; got != c.want {
				t.Errorf("all rows and the new ones are %s, want %s", got, c.want)
			}
		})
	}
}
