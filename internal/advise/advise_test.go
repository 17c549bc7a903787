package advise

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// openSource makes a SQLite database. Its table "unreadable" cannot be described.
func openSource(t *testing.T, statements ...string) Source {
	config, err := db.ParseURL(testenv.SQLite(t).URL)
	must(t, err)
	database, err := connect.Open(t.Context(), config)
	must(t, err)
	t.Cleanup(func() { database.Close() })
	for _, statement := range statements {
		_, err := database.Eval(t.Context(), statement, nil)
		must(t, err)
	}
	all, err := database.Tables(t.Context())
	must(t, err)
	return Source{
		Database: database,
		Find:     func(pattern string) ([]string, error) { return glob.Expand(pattern, all), nil },
		Describe: func(ctx context.Context, name string, _ bool) (*db.Relation, error) {
			if name == "unreadable" {
				return nil, errors.New("permission denied")
			}
			return database.Describe(ctx, name)
		},
		IndexStatement: func(_ *db.Relation, column string) string { return "INDEX " + column },
		TopicPrefix:    "shop.",
		TopicOf:        func(table string) string { return "shop." + table },
		TargetOf:       func(topic string) string { return strings.TrimPrefix(topic, "shop.") },
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write gives the file's text, and checks that it parses.
func write(t *testing.T, source Source, request Request) (text string, variables []string, file *pipelinefile.File) {
	request.From.URL = cmp.Or(request.From.URL, "sqlite:shop.db")
	advice, err := Choose(t.Context(), source, request)
	must(t, err)
	text, variables = advice.File()
	file = pipelinefile.Parse(text, func(string) (string, bool) { return "set", true })
	must(t, file.Problems.Err("pipeline.yaml"))
	return text, variables, file
}

func overridesOf(entry pipelinefile.Entry) map[string]string {
	overrides := map[string]string{}
	for _, o := range entry.Overrides {
		var settings []string
		for _, s := range o.Settings {
			settings = append(settings, s.Key+"="+s.Values[0])
		}
		overrides[o.Pattern] = strings.Join(settings, " ")
	}
	return overrides
}

func TestEachKindOfTableGetsItsWayOfPolling(t *testing.T) {
	source := openSource(t,
		"CREATE TABLE stamped (id INTEGER PRIMARY KEY, modified_on DATE, updated_at TIMESTAMP)",
		"CREATE TABLE numbered (id INTEGER PRIMARY KEY, password_changed_at TIMESTAMP)",
		"CREATE TABLE events (what TEXT, created_at TIMESTAMP)",
		"CREATE TABLE codes (code TEXT NOT NULL PRIMARY KEY)",
		"CREATE INDEX by_time ON events (created_at)",
	)
	text, _, file := write(t, source, Request{Tables: []string{"*"}, Deletes: true})
	want := map[string]string{
		"stamped":  "incremental=lastmodified check-column=updated_at deletes=true",
		"numbered": "incremental=lastmodified check-column=id reconcile-interval=1m deletes=true",
		"events":   "incremental=append check-column=created_at",
		"codes":    "reconcile-interval=1m deletes=true",
		"*":        "reconcile-interval=1h",
	}
	if got := overridesOf(file.Sources[0]); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if !strings.Contains(text, "INDEX updated_at;") || strings.Contains(text, "INDEX created_at") {
		t.Errorf("only a check column without an index must be given one:\n%s", text)
	}
}

func TestAnUnreadableTableIsLeftOutUnlessItIsNamed(t *testing.T) {
	source := openSource(t, "CREATE TABLE a (x TEXT)", "CREATE TABLE b (x TEXT)", "CREATE TABLE unreadable (x TEXT)")
	text, _, file := write(t, source, Request{Tables: []string{"a", "*"}, ExcludeTables: []string{"b"}})
	if !strings.Contains(text, "exclude-tables: [b, unreadable]") || len(file.Sources[0].Overrides) != 2 {
		t.Errorf("got\n%s", text)
	}
	for _, request := range []Request{{Tables: []string{"a", "unreadable"}}, {Tables: []string{"a"}, ExcludeTables: []string{"*"}}} {
		if _, err := Choose(t.Context(), source, request); err == nil {
			t.Errorf("no error for %+v", request)
		}
	}
}

func TestHiveTablesGetValidNamesOfTheirOwn(t *testing.T) {
	source := openSource(t, `CREATE TABLE "a-b" (x TEXT)`, "CREATE TABLE a_b (x TEXT)")
	text, _, file := write(t, source, Request{Tables: []string{"a-b", "a_b"}, ToFiles: true, ToHive: true})
	if got := overridesOf(file.Sources[0]); !strings.HasSuffix(got["a-b"], "topic=shop.a_b_2") || strings.Contains(got["a_b"], "topic") {
		t.Errorf("got %q", got)
	}
	if got := file.Sinks[0].Settings[0].Values; !slices.Equal(got, []string{"shop.a_b_2", "shop.a_b"}) {
		t.Errorf("the sink reads %q:\n%s", got, text)
	}
}

func TestPasswordsBecomeVariables(t *testing.T) {
	text, variables, _ := write(t, openSource(t, "CREATE TABLE a (x TEXT)"), Request{
		Tables:   []string{"a"},
		From:     Connection{URL: "postgres://app:hunter@db.example/shop"},
		To:       Connection{URL: "mysql://app@copy.example/shop", HasPassword: true},
		Defaults: []Setting{{"schema-registry", "https://app:hunter@registry.example"}},
	})
	if want := []string{"LADLE_SCHEMA_REGISTRY", "LADLE_PASSWORD", "LADLE_TARGET_PASSWORD"}; !slices.Equal(variables, want) || strings.Contains(text, "hunter") {
		t.Errorf("got the variables %q, and\n%s", variables, text)
	}
}
