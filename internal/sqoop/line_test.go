package sqoop

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
)

type testFlags struct {
	Table, Where, Password, LastValue, FieldsTerminatedBy string

	Columns     []string
	NumMappers  int  `short:"m"`
	AskPassword bool `short:"P"`
	Deletes     bool `negatable:""`
	OtherStoreFlags
}

func testParser() *kong.Kong {
	return kong.Must(new(struct {
		Import testFlags             `cmd:""`
		Source testFlags             `cmd:""`
		Job    struct{ Exec string } `cmd:""`
		Run    struct {
			File string `arg:""`
		} `cmd:""`
	}))
}

// translate takes arguments that are joined by "|".
func translate(typed string) (Line, error) {
	return Translate(testParser().Model, strings.Split(typed, "|"))
}

func TestSqoopsSpellingsAreTranslated(t *testing.T) {
	for typed, want := range map[string]string{
		"import|-table|t|-m4|-P":             "import|--table=t|--num-mappers=4|--ask-password",
		"import|--|--table|t":                "import|--table=t",
		`import|--where|"a > 1"|--table|"T"`: `import|--where=a > 1|--table="T"`,
		`source|--where|"a"`:                 `source|--where="a"`,
		"import|--where|a|--where|b":         "import|--where=a",
		"import|--columns|a|--columns|b":     "import|--columns=a|--columns=b",
		"import|--last-value|-5":             "import|--last-value=-5",
		"import|--fields-terminated-by| ":    "import|--fields-terminated-by= ",
		"source|--no-deletes":                "source|--deletes=false",
		"run|p.yaml":                         "run|p.yaml",
		"help|import":                        "import|--help",
		"job|--exec|j|--|--table|t":          "job|--exec=j",
	} {
		line, err := translate(typed)
		if got := strings.Join(line.Args, "|"); got != want || err != nil {
			t.Errorf("%s became %s (%v), want %s", typed, got, err, want)
		}
	}
}

func TestMistakesAreUsageErrors(t *testing.T) {
	for typed, want := range map[string]string{
		"codegen":                        "no generated class",
		"imprt":                          `no command "imprt"`,
		"import|--table":                 "--table needs a value",
		"import|--where|--table|t":       "--where needs a value",
		"import|--last-value| ":          "is empty",
		"import|--fields-terminated-by=": "is empty",
		"import|--where|'a > 1'":         "single quotes",
		"source|--where|a|--where|b":     "given twice",
		"run|a.yaml|b.yaml":              "stray argument",
		"import|-Dname":                  "NAME=VALUE",
		"import|-Dsqoop.unheard.of=1":    "could change the result",
	} {
		if _, err := translate(typed); !fault.IsUsage(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", typed, err, want)
		}
	}
}

func TestErrorsRepeatNoPassword(t *testing.T) {
	for _, typed := range []string{"hunter2!", "import|-P|hunter", "import|-Phunter", "import|-phunter", "import|--password|my|hunter", "import|--hunter2"} {
		if _, err := translate(typed); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: got %v", typed, err)
		}
	}
}

func TestHadoopsOptionsBecomeProperties(t *testing.T) {
	conf := filepath.Join(t.TempDir(), "site.xml")
	site := "<configuration><property><name> mapred.output.compress </name><value>true</value></property></configuration>"
	if err := os.WriteFile(conf, []byte(site), 0o600); err != nil {
		t.Fatal(err)
	}
	line, err := translate("import|-fs|file:///|-conf|" + conf + "|-Dyarn.x=a=b|-D|" + PropertyCheckpointSleep + "=5|-libjars|x.jar")
	want := Properties{PropertyDefaultFS: "file:///", PropertyCompress: "true", "yarn.x": "a=b", PropertyCheckpointSleep: "5"}
	if !maps.Equal(line.Properties, want) || len(line.Args) != 1 || err != nil {
		t.Errorf("got %v, %v", line, err)
	}
	if n, err := line.Properties.Number(PropertyCheckpointSleep); n != 5 || err != nil {
		t.Errorf("got the number %d, %v", n, err)
	}
	if _, err := line.Properties.Number("yarn.x"); !fault.IsUsage(err) {
		t.Errorf("a text was taken for a number: %v", err)
	}
}

func TestUnsupportedFlagsAreRefusedWithTheirReason(t *testing.T) {
	for arg, refused := range map[string]bool{"--hbase-table=t": true, "--table=t": false} {
		parsed, err := testParser().Parse([]string{"import", arg})
		if err != nil {
			t.Fatal(err)
		}
		if err := RefuseFlags(parsed); (err != nil) != refused || refused && !strings.Contains(err.Error(), "HBase") {
			t.Errorf("%s: got %v", arg, err)
		}
	}
}
