package advice

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

const (
	createTable = "CREATE TABLE t (id int PRIMARY KEY, v text);"
	twoRows     = createTable + "INSERT INTO t VALUES (1, 'a'), (2, 'b');"
)

// importCases are tables that import refuses at first.
var importCases = []struct {
	name     string
	database func(testing.TB) testenv.Database
	table    string
	again    bool // the table was imported before
	flags    string
	steps    []step
	want     []string // the lines of the files
}{
	{name: "a directory to add to", database: testenv.SQLite, table: twoRows, again: true,
		steps: says("repeats any row"), want: []string{"1,a", "1,a", "2,b", "2,b"}},
	{name: "a directory to replace", database: testenv.SQLite, table: twoRows, again: true,
		steps: []step{{says: "replace it", choice: 1}}, want: []string{"1,a", "2,b"}},
	{name: "a delimiter to enclose", database: testenv.SQLite, table: createTable + "INSERT INTO t VALUES (1, 'a,b')", flags: "--fields-terminated-by ,",
		steps: says("holds the delimiter"), want: []string{`1,"a,b"`}},
	{name: "a delimiter to escape", database: testenv.SQLite, table: createTable + "INSERT INTO t VALUES (1, 'a,b')", flags: "--fields-terminated-by ,",
		steps: []step{{says: "holds the delimiter", choice: 1}}, want: []string{`1,a\,b`}},
	{name: "a line break to remove", database: testenv.SQLite, table: createTable + "INSERT INTO t VALUES (1, 'a\nb')", flags: "--fields-terminated-by ,",
		steps: []step{{says: "remove it", choice: 2}}, want: []string{"1,ab"}},
	{name: "the word for NULL", database: testenv.SQLite, table: createTable + "INSERT INTO t VALUES (1, 'null'), (2, NULL)", flags: "--fields-terminated-by ,",
		steps: says("read back as NULL"), want: []string{"1,null", `2,\N`}},
	{name: "text in SQLite's integer", database: testenv.SQLite, table: "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 'x'), (2, 9007199254740993)",
		steps: says("read it as text"), want: []string{"1,x", "2,9007199254740993"}},
	{name: "a decimal that is no number", database: testenv.Postgres, table: "CREATE TABLE t (id int PRIMARY KEY, v numeric(5,2)); INSERT INTO t VALUES (1, 'NaN'), (2, 1.5)",
		steps: says("as text"), want: []string{"1,NaN", "2,1.50"}},
	{name: "a zero date", database: testenv.MySQL,
		table: "SET sql_mode = ''; CREATE TABLE t (id int PRIMARY KEY, v date); INSERT INTO t VALUES (1, '2024-00-00'), (2, '2024-01-02')",
		steps: says("keep its text"), want: []string{"1,2024-00-00", "2,2024-01-02"}},
}

func TestImport(t *testing.T) {
	for _, c := range importCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			db, dir := c.database(t), filepath.Join(t.TempDir(), "t")
			db.Exec(t, c.table)
			args := append([]string{"import", "--connect", db.URL, "--table", "t", "--target-dir", dir}, strings.Fields(c.flags)...)
			if c.again {
				rig.Must(t, args...)
			}
			mustFollow(t, args, c.steps...)
			checkLines(t, dir, c.want)
		})
	}
}

func mustFollow(t *testing.T, args []string, steps ...step) {
	t.Helper()
	if result := follow(t, rig.Command{Args: args}, steps...); result.Exit != 0 {
		t.Fatalf("after the advice: %v", result)
	}
}

func checkLines(t *testing.T, dir string, want []string) {
	t.Helper()
	if got := readLines(t, dir); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// readLines reads the text files of a directory, without those that Hadoop hides.
func readLines(t *testing.T, dir string) (got []string) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "[^_.]*"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			got = append(got, strings.TrimSuffix(line, "\n"))
		}
	}
	slices.Sort(got)
	return got
}
