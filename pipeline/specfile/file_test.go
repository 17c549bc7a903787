package specfile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

// processKeys stand for the flags of ladle run.
type processKeys struct {
	Once    bool
	Listen  string
	LogFile string `path:"local"`
}

func newEnv() flags.Env { return flags.Env{Process: flags.NewProcess(secrets.NewReader(nil, nil))} }

func formatOf(sink plan.Entry[plan.SinkSpec]) *flags.Format {
	return flags.Group[flags.Format](&sink.Spec.Groups)
}

func loadFile(t *testing.T, content string) ([]plan.Entry[plan.SourceSpec], []plan.Entry[plan.SinkSpec], error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Read(path, flags.Of(new(processKeys)))
	if err != nil {
		return nil, nil, err
	}
	sources, sinks := file.Entries(newEnv())
	return sources, sinks, file.Problems.Err("p.yaml")
}

const layeredFile = `version: 1
defaults:
  poll-interval: 5s
  as-parquetfile: true
  sources: {connect: 'sqlite:a.db', password: 007}
sources:
  - table: ['*', 'a,b']
    incremental: append
    check-column: no
    where: |
      city = 'Zürich'
    overrides:
      o*: {poll-interval: 1m}
      orders: {incremental: , check-column: , columns: 'a, b'}
      '*': {deletes: false, num-mappers: 2}
sinks:
  - {topic: a, target-dir: a, as-textfile: true, null-string: null, fields-terminated-by: '\001'}
  - {topic: a, target-dir: b}
  - {topic: a, connect: 'sqlite:b.db'}
`

func TestInnerSettingsWinHoweverTheFileIsSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(layeredFile)
	for _, text := range []string{layeredFile, "\ufeff" + layeredFile, strings.ReplaceAll(layeredFile, "\n", "\r\n"), utf16, "---\n" + layeredFile + "---\n"} {
		sources, sinks, err := loadFile(t, text)
		if err != nil {
			t.Fatal(err)
		}
		source := sources[0]
		for i, c := range [][2]any{
			{source.Spec.Table, flags.List{"*", "a,b"}}, {source.Spec.Password, "007"}, {source.Spec.CheckColumn, "no"},
			{source.Spec.Where, "city = 'Zürich'\n"}, {source.Spec.MaxSkew, time.Minute},
			{source.SpecFor("orders").PollInterval, 5 * time.Second}, {source.SpecFor("ORDERS").Incremental, ""},
			{source.SpecFor("orders").Columns, flags.List{"a", "b"}}, {source.SpecFor("other").PollInterval, time.Minute},
			{source.SpecFor("other").NumMappers, 4}, {source.SpecFor("x/y").NumMappers, 2},
			{formatOf(sinks[0]).AsParquetfile, false}, {*formatOf(sinks[0]).NullString, "null"}, {formatOf(sinks[0]).FieldsTerminatedBy, `\001`},
			{formatOf(sinks[1]).AsParquetfile, true}, {formatOf(sinks[2]).AsParquetfile, false},
		} {
			if !reflect.DeepEqual(c[0], c[1]) {
				t.Errorf("value %d: got %#v, want %#v", i, c[0], c[1])
			}
		}
	}
}

// Each line that ends in a comment has that problem, and no other line has one.
func TestAllProblemsAreReportedWithTheirLines(t *testing.T) {
	t.Setenv("LADLE_TEST_SECRET", "hunter2")
	t.Setenv("LADLE_TEST_EMPTY", "")
	const text = `version: 1
brokers: a:1                       # move it under defaults
defaults:
  password: hunter2                # one thing to a source and another to a sink
  poll_interval: 5s                # did you mean poll-interval?
  max-skew: 5                      # a time with its unit
  listen: a:1                      # top level
sources:
  - connect: sqlite:a.db
    table: a
    incremental: apend             # append or lastmodified
    check-colum: id                # did you mean check-column?
    -m: 2                          # did you mean num-mappers?
    partitions: many               # whole number
    password: ${LADLE_TEST_UNSET}  # no variable LADLE_TEST_UNSET
    schema: ${LADLE_TEST_EMPTY}    # is empty
    where:                         # has no value
    table: b                       # also on line 10
    orders: {check-column: id}     # under overrides
    overrides:
      a:
        connect: sqlite:b.db       # for a whole entry
        columns: null              # put it in quotes
        hive-import: true          # belongs to a sink
      '[':                         # not a valid glob
  - {connect: 'sqlite:a.db', table: a, password: abc,hunter2} # this key is unknown
sinks:
  - topic: a b                     # cannot name a Kafka topic
    target-dir: [a, b]             # one value
    compress: maybe                # true or false
    file-size: ${LADLE_TEST_SECRET} # does not suit it
    password-alias: a              # needs Java
  - topic: a
    connect: sqlite:b.db
    as-avrodatafile: true          # is for files
`
	_, _, err := loadFile(t, text)
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("want problems without the password, got %v", err)
	}
	got := strings.Split(err.Error(), "\n")
	for i, line := range strings.Split(text, "\n") {
		if _, want, has := strings.Cut(line, " # "); has {
			if len(got) == 0 || !strings.HasPrefix(got[0], fmt.Sprintf("p.yaml:%d: ", i+1)) || !strings.Contains(got[0], want) {
				t.Fatalf("line %d: want %q first in %q", i+1, want, got)
			}
			got = got[1:]
		}
	}
	if len(got) > 0 {
		t.Errorf("more problems: %q", got)
	}
}

func TestAnEntryThatLacksAKeyIsNamed(t *testing.T) {
	_, _, err := loadFile(t, "version: 1\nsources:\n- table: a\n  overrides: {a: , b: }\nsinks:\n- topic: a\n")
	if got := fmt.Sprint(err); strings.Count(got, "\n") != 1 || !strings.Contains(got, ":3: --connect is missing") || !strings.Contains(got, ":6: there is no target") {
		t.Error(got)
	}
}

func TestKeysThatExcludeEachOtherAreRefused(t *testing.T) {
	_, _, err := loadFile(t, "version: 1\nsinks:\n- topic: a\n  target-dir: a\n  as-textfile: true\n  as-parquetfile: true\n")
	if got, want := fmt.Sprint(err), "p.yaml:5: --as-textfile and --as-parquetfile can't be used together"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
