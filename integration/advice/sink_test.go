package advice

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

func TestSinkAdvisesReplay(t *testing.T) {
	for _, c := range []struct{ name, change, says string }{
		{"a dropped table", "DROP TABLE target", "was dropped"},
		{"a table created again", "DROP TABLE target; CREATE TABLE target (id int PRIMARY KEY, v text)", "created again"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, twoRows)
			rig.Must(t, r.source("")...)
			rig.Must(t, r.sink()...)
			r.db.Exec(t, c.change)
			rig.Must(t, r.command(advisedCommand(t, r.sink(), c.says), r.target()...)...)
			rig.Must(t, r.sink()...)
			r.check(t, []string{"(1,a)", "(2,b)"})
		})
	}
}

func TestSinkAdvisesAdopt(t *testing.T) {
	const keyless = "CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
	const changing = twoRows + "ALTER TABLE t ADD at timestamp DEFAULT '2024-01-02'"
	for _, c := range []struct {
		name, table, flags, files, says string
		replays                         bool
		want                            []string
	}{
		{name: "a topic of changes", table: changing, flags: "--incremental lastmodified --check-column at --max-skew 1ms",
			files: "1,old,2024-01-01 00:00:00.0\n9,z,2024-01-01 00:00:00.0\n", says: "one with its key",
			want: []string{"1,a,2024-01-02 00:00:00.0", "2,b,2024-01-02 00:00:00.0", "9,z,2024-01-01 00:00:00.0"}},
		{name: "a topic from a last value", table: twoRows, flags: appends + " --last-value 1", files: "1,a\n",
			says: "take them over", want: []string{"1,a", "2,b"}},
		{name: "a snapshot", table: twoRows, files: "1,a\n", says: "would repeat", replays: true, want: []string{"1,a", "2,b"}},
		{name: "a snapshot and appends", table: twoRows, flags: appends, files: "1,a\n", says: "would repeat", replays: true, want: []string{"1,a", "2,b"}},
		{name: "a table without a key", table: keyless, files: "1,a\n", says: "would repeat", replays: true, want: []string{"1,a", "2,b"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r, dir := newRoute(t, c.table), t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "part-m-00000"), []byte(c.files), 0o600); err != nil {
				t.Fatal(err)
			}
			rig.Must(t, r.source(c.flags)...)
			sink := r.command("sink", "--once", "--target-dir", dir, "--as-textfile")
			if c.replays {
				advisedCommand(t, r.command("sink", "--once", "--target-dir", dir, "--as-textfile", "--adopt"), c.says)
				replay := r.command(advisedCommand(t, sink, c.says), "--target-dir", dir, "--as-textfile")
				mustFollow(t, replay, says("to replace them")...)
				rig.Must(t, sink...)
			} else {
				mustFollow(t, sink, says(c.says)...)
			}
			checkLines(t, dir, c.want)
		})
	}
}

func TestReplayOfAdoptedRowsSaysWhatItRemoves(t *testing.T) {
	t.Parallel()
	r, dir := newRoute(t, twoRows), exportCase{files: map[string]string{"part-m-00000": "9,z\n"}}.write(t)
	rig.Must(t, r.source("--reconcile-interval 1h")...)
	rig.Must(t, r.command("sink", "--once", "--target-dir", dir, "--as-textfile", "--adopt")...)
	checkLines(t, dir, []string{"1,a", "2,b", "9,z"})
	changed := []string{"--target-dir", dir, "--as-textfile", "--fields-terminated-by", "|"}
	rig.Must(t, r.command(advisedCommand(t, append(r.command("sink", changed...), "--once"), remedy.ReplayEffect), changed...)...)
	checkLines(t, dir, []string{"1|a", "2|b"})
}
