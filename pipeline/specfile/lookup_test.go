package specfile

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

func withoutVariables(content string) *File {
	return Parse("p.yaml", "version: 1\n"+content, flags.Of(new(processKeys)), func(string) (string, bool) { return "", false })
}

func TestTopicsThatAFileMayHave(t *testing.T) {
	for text, c := range map[string]struct{ own, foreign string }{
		"sources: [{connect: 'postgres://db/shop', table: '*'}]":                             {`shop.a "public"."x"`, "shopping.a a"},
		"sources: [{connect: 'sqlite:x/my.shop.db', table: [s.ORDERS, 'a b*']}]":             {"my.shop.orders my.shop.a_b_c", "my.shop.users"},
		"sources: [{connect: '${UNSET}', table: a}]":                                         {"any.a", "any.b"},
		"sources: [{connect: 'mysql://db/s', table: '${UNSET}'}]":                            {"s.a", ""},
		"sources: [{connect: 'mysql://db/s', table: '*', overrides: {a: {topic: special}}}]": {"special s.b", "other"},
		"sources: [{connect: 'mysql://db/s', table: a, topic-prefix: ''}]":                   {"a", "s.a"},
		"sinks: [{topic: 's.*', exclude-topics: s.b, warehouse-dir: lake}]":                  {"s.a", "s.b t.a"},
	} {
		for topics, want := range map[string]bool{c.own: true, c.foreign: false} {
			for topic := range strings.FieldsSeq(topics) {
				if withoutVariables(text).MayHaveTopic(topic) != want {
					t.Errorf("%s: want %v for %s", text, want, topic)
				}
			}
		}
	}
}

func TestPathsOnADefaultHDFSAreShownThere(t *testing.T) {
	conf := t.TempDir()
	site := "<configuration><property><name>fs.defaultFS</name><value>hdfs://nn:8020</value></property></configuration>"
	if err := os.WriteFile(filepath.Join(conf, "core-site.xml"), []byte(site), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HADOOP_CONF_DIR", conf)
	for typed, want := range map[string]string{
		"lake/a/": "hdfs://nn:8020/~/lake/a", "/dw/a": "hdfs://nn:8020/dw/a", "hdfs:///dw/a": "hdfs://nn:8020/dw/a", "file:///dw/a": "file:///dw/a",
	} {
		found, err := withoutVariables("sinks: [{topic: s.a, target-dir: '"+typed+"'}]").Destinations(newEnv(), "s.a")
		if err != nil || len(found) != 1 || found[0].Name != want {
			t.Errorf("%s is shown as %v (%v), want %s", typed, found, err, want)
		}
	}
}

func TestACommandOnOneSinkIsNotGivenTheSourcesPassword(t *testing.T) {
	t.Setenv("LADLE_PASSWORD", "first")
	env := newEnv()
	withoutVariables("sources: [{connect: 'postgres://app@a.example/shop', table: t}]").ReservePassword(env.Secrets)
	config, err := (&flags.Database{Connect: "mysql://app@b.example/shop"}).Config(t.Context(), env, 0)
	if err != nil || config.Password != "" {
		t.Errorf("got the password %q (%v)", config.Password, err)
	}
}

func TestTypedFlagsWinAndTheFilesPathsStartFromItsDirectory(t *testing.T) {
	dir, env := t.TempDir(), newEnv()
	name := filepath.Join(dir, "p.yaml")
	const content = "version: 1\nsinks: [{topic: a, brokers: 'k:1', connect: 'sqlite:b.db', bad-rows: bad.txt, table: t, password: x, max-rate: 5}]"
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := Read(name, nil)
	if err != nil {
		t.Fatal(err)
	}
	values, err := file.ReplayValues(env, []string{"a"}, "")
	if err != nil {
		t.Fatal(err)
	}
	spec := new(plan.ReplaySpec)
	command := flags.Of(spec)
	login := flags.Group[flags.Database](&spec.Groups)
	spec.MaxRate, login.AskPassword, env.Given = 9, true, []string{"max-rate", "ask-password"}
	if _, err := file.Complete(command, &env, values); err != nil {
		t.Fatal(err)
	}
	got := []any{spec.MaxRate, login.Password, login.Connect, spec.BadRows, spec.Brokers, env.Has("table")}
	want := []any{9, "", "sqlite:" + filepath.Join(dir, "b.db"), filepath.Join(dir, "bad.txt"), flags.List{"k:1"}, true}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
