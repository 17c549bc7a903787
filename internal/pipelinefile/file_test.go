package pipelinefile

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed. Flags such as -rapid.seed still win.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

const awkward = `a: b #c 'd' "e" ${F} $$ [g`

func parse(text string) *File {
	return Parse(text, func(name string) (string, bool) {
		value, set := map[string]string{"PASSWORD": awkward, "EMPTY": "", "HOST": "db"}[name]
		return value, set
	})
}

func valueOf(t *testing.T, typed string) Setting {
	t.Helper()
	file := parse("version: 1\nsources:\n  - key: " + typed + "\n")
	if err := file.Problems.Err("p.yaml"); err != nil {
		t.Fatal(err)
	}
	return file.Sources[0].Settings[0]
}

func TestValuesStayText(t *testing.T) {
	for _, typed := range []string{"007", "no", "1e3", "0x1F", "1_000", "1.10", "12:30", "2025-01-31", "2025-01-31 02:00:00", `\001`, "a#b", "null", ".inf"} {
		if got := valueOf(t, typed); got.Values[0] != typed || got.Problem != "" {
			t.Errorf("%s became %+v", typed, got)
		}
	}
}

func TestVariables(t *testing.T) {
	for typed, want := range map[string]string{
		"${PASSWORD}": awkward, `"x${HOST}y${HOST}"`: "xdbydb", "${EMPTY}": "", "${EMPTY:-a}": "a", "${UNSET:-}": "", "${HOST:-a}": "db",
		"$${HOST}": "${HOST}", "WHERE $CONDITIONS AND $HOST = $$a$$": "WHERE $CONDITIONS AND $HOST = $$a$$",
	} {
		if got := valueOf(t, typed); got.Values[0] != want || got.Problem != "" {
			t.Errorf("%s became %+v, want %q", typed, got, want)
		}
	}
}

func TestProblemsOfAValue(t *testing.T) {
	for typed, want := range map[string]string{
		"${A}${B}": "no variable A or B", "hunter2${": "$${", "${hunter2!}": "$${", "!hunter2": "single quotes", "&hunter2": "single quotes",
		"{hunter2}": "single quotes", "[[hunter2]]": "not keys or lists", "“hunter2”": "curly",
	} {
		if got := valueOf(t, typed).Problem; !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}

func TestProblems(t *testing.T) {
	const start = "version: 1\nsources:\n"
	for text, want := range map[string]string{
		"":                                 "p.yaml: the file is empty",
		"# nothing\n":                      "p.yaml: the file is empty",
		"hunter2":                          ":1: the file must be lines of",
		"sources:\n- a: b":                 ":1: the version is missing",
		"version: 2\nsources: 7":           ":1: the file has format version 2",
		"version: one\nsinks: [a: b]":      ":1: the version must be 1",
		"version:\u00a01\n# a\nsinks: []":  ":1: this is not valid YAML",
		"```yaml\nversion: 1\n```":         "remove the lines of ```",
		"version: 1":                       "nothing to run",
		start + "  a: b":                   ":2: sources must be a list",
		start + "- a: b\n  c: d\n  a: e":   `:5: the key "a" is also on line 3`,
		start + "- a: b\n---\nsinks: []":   ":5: a second YAML document",
		start + "- a: b\n\tc: hunter2":     "not tabs",
		start + "- a: *hunter2":            ":3: this is not valid YAML",
		start + "- a: 'hunter2\n  b: c\n":  ":3: this is not valid YAML",
		start + "- a: hunter2: x":          ":3: this is not valid YAML",
		start + `- a: "\hunter2"`:          "backslashes in single quotes",
		start + "- a: [${HOST}]":           "put ${NAME} in quotes",
		start + "- a: hunter2\xe9\n":       "save the file as UTF-8",
		start + "- password:hunter2":       ":3: an entry of sources must be lines of",
		start + "- a: b\n\u00a0\u00a0c: d": ":4: the line has a no-break space",
		start + "- &a {<<: *a}":            ":3:",
	} {
		err := parse(text).Problems.Err("p.yaml")
		if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n") || strings.Contains(err.Error(), "unter2") {
			t.Errorf("%q: got %v, want one line with %q", text, err, want)
		}
	}
}

func TestOwnKeysWinOverMergedOnes(t *testing.T) {
	file := parse("version: 1\nsources:\n- &first {a: 1, b: [x, y]}\n- <<: *first\n  a: 2\n")
	if got := fmt.Sprint(file.Sources[1].Settings[0].Values, file.Sources[1].Settings[1].Values); got != "[2] [x y]" {
		t.Errorf("got %s", got)
	}
}

func TestLimits(t *testing.T) {
	merges := "version: 1\nsources:\n- &a0 {k: v}\n"
	for i := range 15 {
		merges += fmt.Sprintf("- &a%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for name, text := range map[string]string{
		"merges":  merges,
		"aliases": "version: 1\nsources:\n- a: &a " + strings.Repeat("x", 1<<20) + "\n  b: [" + strings.Repeat("*a, ", 100) + "]",
		"entries": "version: 1\nsources:\n" + strings.Repeat("- a: b\n", mostSections+1),
		"nesting": "version: 1\nsources: " + strings.Repeat("[", 1<<20),
	} {
		if file := parse(text); len(file.Problems) != 1 || len(file.Sources) > 0 {
			t.Errorf("%s: got %d problems and %d sources, want it refused", name, len(file.Problems), len(file.Sources))
		}
	}
}

func TestQuotedTextComesBack(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"$", "{", "}", "${", "null", "~", "<<", ": ", ":", " #", "'", `"`, `\`, "\n", " ", "a", "-", "\u0085", "“", "”", "*"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.OneOf(pieces, rapid.StringN(0, 3, -1)), 0, 6).Draw(t, "pieces"), "")
		file := parse(fmt.Sprintf("version: 1\nsources:\n%s- a: %s\n  b: [%[2]s]\n  overrides:\n    %[2]s:\n", Comment("", text), Quote(text)))
		if err := file.Problems.Err("p.yaml"); err != nil {
			t.Fatal(err)
		}
		for _, s := range file.Sources[0].Settings {
			if !slices.Equal(s.Values, []string{text}) || s.Problem != "" || s.NullWord || file.Sources[0].Overrides[0].Pattern != text {
				t.Fatalf("%q became %+v", text, file.Sources[0])
			}
		}
	})
}

func TestKeyThatMayHoldAPasswordIsNotShown(t *testing.T) {
	for key, shown := range map[string]bool{"check column": true, "pasword": true, "Password hunter2": false, "password:hunter2": false} {
		if got := Shown(key); strings.Contains(got, key) != shown {
			t.Errorf("%q is shown as %s", key, got)
		}
	}
}
