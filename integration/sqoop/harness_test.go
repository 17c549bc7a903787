// Package sqoop tests Sqoop's tools through the real program.
package sqoop

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

var servers = map[string]func(testing.TB) testenv.Database{"postgres": testenv.Postgres, "mysql": testenv.MySQL, "mariadb": testenv.MariaDB}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// shell runs command lines as a script would, in a working directory of its own.
type shell struct {
	*testing.T
	db    testenv.Database
	dir   string
	env   []string
	stdin string
}

// newShell starts a parallel test in which $DB stands for the flags that reach a database.
func newShell(t *testing.T, server func(testing.TB) testenv.Database, setup string) *shell {
	t.Helper()
	t.Parallel()
	s := &shell{T: t, db: server(t), dir: t.TempDir()}
	s.env = []string{"TZ=UTC", "DB=--connect " + s.db.URL, "LADLE_JOBS=" + s.path("jobs")}
	if setup != "" {
		s.db.Exec(t, setup)
	}
	return s
}

func (s *shell) path(name string) string {
	if filepath.IsAbs(name) || strings.HasPrefix(name, "hdfs://") {
		return name
	}
	return filepath.Join(s.dir, name)
}

// command has sh split the line, and expand its variables.
func (s *shell) command(line string, env ...string) rig.Command {
	s.Helper()
	env = slices.Concat(s.env, env)
	words := testenv.Output(s, "env", slices.Concat(env, []string{"sh", "-fc", `printf '%s\0' ` + line})...)
	return rig.Command{Args: strings.Split(strings.TrimSuffix(words, "\x00"), "\x00"), Env: env, Dir: s.dir, Stdin: s.stdin}
}

// exits runs a line, and checks its status and that its output has some phrases.
func (s *shell) exits(status int, line string, phrases ...string) rig.Result {
	s.Helper()
	result := s.command(line).Run(s)
	if result.Exit != status {
		s.Fatalf("ladle %s: want exit %d, got %v", line, status, result)
	}
	for _, phrase := range phrases {
		if !strings.Contains(result.Stdout+result.Stderr, phrase) {
			s.Errorf("ladle %s: want %q in %v", line, phrase, result)
		}
	}
	return result
}

func (s *shell) run(line string, phrases ...string) string {
	s.Helper()
	return s.exits(0, line, phrases...).Stdout
}

func (s *shell) write(name, content string) {
	s.Helper()
	system, at := s.open(name)
	check(s.T, system.MkdirAll(path.Dir(at)))
	check(s.T, system.RemoveAll(at))
	check(s.T, fs.WriteFile(system, at, []byte(content)))
}

func (s *shell) open(name string) (fs.FS, string) {
	s.Helper()
	location := s.path(name)
	if filepath.IsAbs(location) {
		location = "file://" + location
	}
	system, at, err := fs.Hadoop{}.Open(s.Context(), location)
	check(s.T, err)
	s.Cleanup(func() { _ = system.Close() })
	return system, at
}

// names leaves out the record of the files' format. It is nil only if the directory does not exist.
func (s *shell) names(dir string) []string {
	s.Helper()
	system, at := s.open(dir)
	entries, err := system.List(at)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	check(s.T, err)
	names := []string{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name, "_ladle1~") {
			names = append(names, entry.Name)
		}
	}
	return names
}

func (s *shell) parts(dir string) []string {
	s.Helper()
	return slices.DeleteFunc(s.names(dir), func(name string) bool { return !strings.HasPrefix(name, "part-") })
}

// text joins a directory's parts.
func (s *shell) text(dir string) string {
	s.Helper()
	system, at := s.open(dir)
	var text strings.Builder
	for _, name := range s.parts(dir) {
		content, err := fs.ReadFile(system, path.Join(at, name))
		check(s.T, err)
		if path.Ext(name) == ".gz" {
			unpacked, err := gzip.NewReader(bytes.NewReader(content))
			check(s.T, err)
			content, err = io.ReadAll(unpacked)
			check(s.T, err)
		}
		text.Write(content)
	}
	return text.String()
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// holds checks a directory's rows, in any order.
func (s *shell) holds(dir string, rows ...string) {
	s.Helper()
	equal(s.T, "the rows in "+dir, sortLines(s.text(dir)), sortLines(strings.Join(append(rows, ""), "\n")))
}

func (s *shell) lacks(dir string) {
	s.Helper()
	if names := s.names(dir); names != nil {
		s.Errorf("%s exists, with %q", dir, names)
	}
}

// configure gives the commands a Hadoop or Hive configuration with one property.
func (s *shell) configure(variable, file, name, value string) {
	s.write(variable+"/"+file, fmt.Sprintf("<configuration><property><name>%s</name><value>%s</value></property></configuration>", name, value))
	s.env = append(s.env, variable+"="+s.path(variable))
}

// tsv is a table in the server's own text, as COPY spells it.
func (s *shell) tsv(table string) string {
	s.Helper()
	columns := "*"
	if s.db.Kind == "postgres" {
		columns = s.db.Strings(s, `SELECT string_agg(format('CASE WHEN %1$I IS NOT NULL THEN format(''%%s'', %1$I) END', attname), ', ' ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0`, table)[0][0]
	}
	escape := strings.NewReplacer(testenv.Null, `\N`, `\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)
	var text strings.Builder
	for _, row := range s.db.Strings(s, "SELECT "+columns+" FROM "+table+" ORDER BY id") {
		for i := range row {
			row[i] = escape.Replace(row[i])
		}
		text.WriteString(strings.Join(row, "\t") + "\n")
	}
	return text.String()
}

type avroFile struct{ Codec, Rows string }

// readAvro reads local files with fastavro.
func readAvro(t *testing.T, paths ...string) []avroFile {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(testenv.Output(t, testenv.Python(t), append([]string{"testdata/read_avro.py"}, paths...)...)))
	files := make([]avroFile, len(paths))
	for i := range files {
		check(t, decoder.Decode(&files[i]))
	}
	return files
}

// readWithHadoop gives the lines of local text files, and the values of SequenceFiles.
func readWithHadoop(t *testing.T, paths ...string) []string {
	t.Helper()
	testenv.Java(t, testenv.HadoopClasspath(t), "testdata/ReadLines.java", paths...)
	var texts []string
	for _, path := range paths {
		text, err := os.ReadFile(path + ".lines")
		check(t, err)
		texts = append(texts, string(text))
	}
	return texts
}
