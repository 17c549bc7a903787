package advice

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// route is a table t on its way through a topic to a table named target.
type route struct {
	db      testenv.Database
	brokers string
	topic   *kafkatest.Topic
}

func newRoute(t *testing.T, table string) route {
	r := route{db: testenv.Postgres(t), brokers: testenv.Brokers(t), topic: kafkatest.New(t)}
	r.db.Exec(t, table)
	return r
}

func (r route) command(name string, flags ...string) []string {
	return append([]string{name, "--brokers", r.brokers, "--topic", r.topic.Name}, flags...)
}

func (r route) source(flags string) []string {
	return append(r.command("source", "--once", "--connect", r.db.URL, "--table", "t"), strings.Fields(flags)...)
}

func (r route) target() []string { return []string{"--connect", r.db.URL, "--table", "target"} }

func (r route) sink() []string { return append(r.command("sink", r.target()...), "--once") }

func (r route) check(t *testing.T, want []string) {
	t.Helper()
	got := slices.Concat(r.db.Strings(t, "SELECT r::text FROM target r ORDER BY 1")...)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var commandName = regexp.MustCompile(`ladle (reset|replay)`)

// advisedCommand runs a command that must fail, and gives the name of the command that its message advises.
func advisedCommand(t *testing.T, args []string, words string) string {
	t.Helper()
	return advised(t, args, words, commandName)
}

const appends = "--incremental append --check-column id --max-skew 1ms"

// sourceCases are changes to a table that was published, which stop its source.
var sourceCases = []struct {
	name, table, change string
	steps               []step
	reset               string // a part of the message, if it advises a command
	want                []string
}{
	{name: "a narrower type", table: "CREATE TABLE t (id int PRIMARY KEY, v bigint); INSERT INTO t VALUES (1, 10)",
		change: "ALTER TABLE t ALTER v TYPE int; INSERT INTO t VALUES (2, 20)",
		steps:  says("not a widening"), want: []string{"(1,10)", "(2,20)"}},
	{name: "text that became a number", table: createTable + "INSERT INTO t VALUES (1, '10')",
		change: "ALTER TABLE t ALTER v TYPE int USING v::int; INSERT INTO t VALUES (2, 20)",
		steps:  says("not a widening"), want: []string{"(1,10)", "(2,20)"}},
	{name: "a renamed column", table: twoRows, change: "ALTER TABLE t RENAME v TO w; DELETE FROM t WHERE id = 1",
		reset: "keep only the rows that the table has now", want: []string{"(2,b)"}},
}

func TestSource(t *testing.T) {
	for _, c := range sourceCases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := newRoute(t, c.table)
			rig.Must(t, r.source(appends)...)
			r.db.Exec(t, c.change)
			if c.reset != "" {
				rig.Must(t, r.command(advisedCommand(t, r.source(appends), c.reset))...)
			}
			mustFollow(t, r.source(appends), c.steps...)
			rig.Must(t, r.sink()...)
			r.check(t, c.want)
		})
	}
}
