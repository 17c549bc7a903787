package plan_test

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/broker"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

// site is a working directory with the database shop.db, and a broker.
type site struct {
	*testing.T
	brokers string
	env     flags.Env
}

func newSite(t *testing.T, tables ...string) *site {
	t.Setenv("HADOOP_CONF_DIR", "")
	t.Setenv("HADOOP_HOME", "")
	t.Chdir(t.TempDir())
	embedded, err := broker.Start(t.TempDir(), "")
	kafkatest.Must(t, err)
	t.Cleanup(func() { kafkatest.Must(t, embedded.Close()) })
	s := &site{t, embedded.Addr(), flags.Env{Process: flags.NewProcess(secrets.NewReader(nil, nil))}}
	for _, name := range tables {
		s.createTable(name)
	}
	return s
}

func (s *site) createTable(name string) {
	s.exec("CREATE TABLE "+db.ExactName(name)+" (id INTEGER PRIMARY KEY, note TEXT)", "INSERT INTO "+db.ExactName(name)+" VALUES (1, 'a'), (2, 'b')")
}

func (s *site) exec(statements ...string) {
	s.Helper()
	database, err := connect.Open(s.Context(), db.Config{Kind: "sqlite", Database: "shop.db", Create: true})
	kafkatest.Must(s, err)
	defer database.Close()
	for _, statement := range statements {
		_, err := database.Eval(s.Context(), statement, nil)
		kafkatest.Must(s, err)
	}
}

// parse reads a pipeline file, whose first three lines it supplies.
func (s *site) parse(content string) *specfile.File {
	head := "version: 1\ndefaults: {brokers: '" + s.brokers + "', sources: {connect: 'sqlite:shop.db'}}\n\n"
	return specfile.Parse("p.yaml", head+content, nil, os.LookupEnv)
}

func (s *site) plan(content string, dryRun bool, execute run.Executor) error {
	file := s.parse(content)
	sources, sinks := file.Entries(s.env)
	if err := file.Err(); err != nil {
		return err
	}
	planner := plan.New(s.Context(), s.env, dryRun)
	for _, e := range sources {
		planner.AddSource(e)
	}
	for _, e := range sinks {
		planner.AddSink(e)
	}
	return planner.Run(execute)
}

func (s *site) supervise(work run.Work) (err error) {
	for _, result := range run.Supervise(s.Context(), work, run.Options{}) {
		err = errors.Join(err, result.Err)
	}
	return err
}

// namesOf leaves the working directory out.
func namesOf(tasks []run.Task) (names []string) {
	for _, t := range tasks {
		names = append(names, strings.ReplaceAll(t.Name, flags.Absolute(".")+"/", ""))
	}
	return names
}

func TestGlobsExclusionsAndOverridesChooseTheJobs(t *testing.T) {
	s := newSite(t, "orders", "order lines", "secrets", "users")
	const file = `
sources:
  - table: ['*', orders]
    exclude-tables: s*
    overrides:
      USERS: {topic: people, incremental: append, check-column: id}
sinks:
  - {topic: [shop.*, people], exclude-topics: shop.order_lines, warehouse-dir: lake}
  - {topic: people, connect: 'sqlite:copy.db', no-group: true}
`
	var tasks []run.Task
	kafkatest.Must(t, s.plan(file, false, func(work run.Work) error {
		tasks = work.Tasks
		return nil
	}))
	want := []string{"shop.order_lines", "shop.orders", "people", "people -> lake/people", "shop.orders -> lake/orders", "people -> sqlite:copy.db/people"}
	if got := namesOf(tasks); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if tasks[1].Endless || !tasks[2].Endless || tasks[2].Shown.Table != "users" {
		t.Error("the override did not go to its table alone")
	}
	if lake := tasks[3].Group.Name; !strings.HasPrefix(lake, "ladle-sink-lake-") || tasks[4].Group.Name != lake || tasks[5].Group.Name != "" {
		t.Errorf("the sinks have the groups %q, %q and %q", lake, tasks[4].Group.Name, tasks[5].Group.Name)
	}
}

func TestConflictsAreRefused(t *testing.T) {
	s := newSite(t, "a b", "a_b", "orders", "users")
	const both = "sources: [{table: [orders, users]}]\n"
	for file, want := range map[string]string{
		"sources: [{table: 'a*'}]":                                                                         "would both go to topic shop.a_b",
		"sources:\n- table: users\n- table: 'u*'":                                                          "would go to topic shop.users, which the source at p.yaml:5 writes too",
		"sources: [{table: '*', exclude-tables: [a*, user]}]":                                              `no table is named "user"; write "users"`,
		both + "sinks: [{topic: 'shop.*', target-dir: lake}]":                                              "2 topics cannot share one target",
		both + "sinks: [{topic: shop.users, connect: 'sqlite:./shop.db'}]":                                 "would be written back into",
		both + "sinks:\n- {topic: shop.users, target-dir: L/users}\n- {topic: 'shop.*', warehouse-dir: l}": "which the sink at p.yaml:6 writes too",
		both + "sinks:\n- {topic: shop.users, connect: 'sqlite:c.db', table: t, shared-table: true}\n" +
			"- {topic: shop.orders, connect: 'sqlite:c.db', table: t}": "or set shared-table for both",
	} {
		err := s.plan(file, false, func(run.Work) error { return errors.New("it was executed") })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", file, err, want)
		}
	}
	if _, err := os.Stat("c.db"); err == nil {
		t.Error("a refused sink made its file")
	}
	shared := both + "sinks: [{topic: 'shop.*', connect: 'sqlite:c.db', table: t, shared-table: true}]"
	kafkatest.Must(t, s.plan(shared, false, func(run.Work) error { return nil }))
}

func TestFlagsWithoutEffectSuitAnyKindOfTarget(t *testing.T) {
	s := newSite(t)
	for _, keys := range []string{
		"connect: 'sqlite:c.db', input-null-string: x, input-header: true",
		"target-dir: lake, driver: org.postgresql.Driver, identity-insert: true",
	} {
		file := s.parse("sinks: [{topic: a, " + keys + "}]")
		file.Entries(s.env)
		if err := file.Err(); err != nil {
			t.Errorf("%s: %v", keys, err)
		}
	}
}

func TestDryRunCreatesNothing(t *testing.T) {
	s := newSite(t, "orders")
	const file = "sources: [{table: [orders, missing]}]\nsinks: [{topic: shop.orders, warehouse-dir: lake}, {topic: shop.orders, connect: 'sqlite:copy.db'}]"
	var plans []string
	err := s.plan(file, true, func(work run.Work) error {
		return plan.DryRun(t.Context(), work.Tasks, func(_, steps string) error {
			plans = append(plans, steps)
			return nil
		})
	})
	kafkatest.Mentions(t, err, "shop.missing: ")
	if len(plans) != 3 || !strings.Contains(plans[2], "once its source has created it (2 columns)") {
		t.Errorf("got the plans %q", plans)
	}
	client := kafka.NewClient(kafka.Config{Brokers: []string{s.brokers}})
	defer client.Close()
	topics, err := client.TopicNames(t.Context())
	kafkatest.Must(t, err)
	if made, _ := filepath.Glob("[^s]*"); len(topics) > 0 || len(made) > 0 {
		t.Errorf("it made the topics %v and the files %v", topics, made)
	}
}

func TestLaterTablesAreDiscoveredAndOneThatClashesFailsAlone(t *testing.T) {
	s := newSite(t, "a_b")
	kafkatest.Must(t, s.plan("sources: [{table: '*'}]\nsinks: [{topic: 'shop.*', warehouse-dir: lake}]", false, func(work run.Work) error {
		if found := work.Discover(); len(found) > 0 {
			t.Errorf("found %q, where nothing is new", namesOf(found))
		}
		s.createTable("a b")
		s.createTable("users")
		found := work.Discover()
		if got := namesOf(found); len(got) != 3 || !slices.Equal(got[1:], []string{"shop.users", "shop.users -> lake/users"}) {
			t.Fatalf("found %q", got)
		}
		kafkatest.Mentions(t, found[0].Run(t.Context()), "would both go to topic shop.a_b")
		if again := work.Discover(); len(again) > 0 {
			t.Errorf("found %q again", namesOf(again))
		}
		return nil
	}))
}

func TestSharedDatabaseThatIsDownIsReportedOnce(t *testing.T) {
	s := newSite(t)
	err := s.plan("sources: [{table: a, connect: 'sqlite:gone.db'}, {table: b, connect: 'sqlite:gone.db'}]", false, s.supervise)
	if problems := plan.Causes(err); len(problems) != 1 || !strings.Contains(err.Error(), "gone.db") {
		t.Errorf("got %q", problems)
	}
}

func TestOnceRunsTheSourcesBeforeTheSinks(t *testing.T) {
	s := newSite(t, "orders")
	var stages [][]string
	var inserted int64
	err := s.plan("sources: [{table: '*', once: true}]\nsinks: [{topic: 'shop.*', connect: 'sqlite:copy.db', once: true}]", false, func(work run.Work) error {
		stages = append(stages, namesOf(work.Tasks))
		result := run.Supervise(t.Context(), work, run.Options{})[0]
		if result.Summary != nil && result.Summary.RowCounts != nil {
			inserted = result.Summary.Inserted
		}
		return result.Err
	})
	kafkatest.Must(t, err)
	if want := [][]string{{"shop.orders"}, {"shop.orders -> sqlite:copy.db/orders"}}; !reflect.DeepEqual(stages, want) || inserted != 2 {
		t.Errorf("ran %q, and inserted %d rows", stages, inserted)
	}
}
