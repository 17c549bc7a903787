// Package log tests --incremental log through the commands that users type.
// kcat and goavro read the topics, and the databases' drivers read the tables.
package log

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the tests mostly wait; -parallel still overrides this
	rig.Main(m)
}

var must = kafkatest.Must

// servers makes a database on each kind of server.
type servers map[string]func(testing.TB) testenv.Database

var (
	postgres      = servers{"postgres": testenv.Postgres}
	binlogServers = servers{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB}
	allServers    = servers{"postgres": testenv.Postgres, "mysql": testenv.MySQL, "mariadb": testenv.MariaDB}
)

// each runs a test on each of the servers, in parallel.
func (s servers) each(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	s.eachAlone(t, test)
}

// eachAlone is each for a test that must not run beside the others.
func (s servers) eachAlone(t *testing.T, test func(*testing.T, *fixture)) {
	for name, newDatabase := range s {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, newDatabase(t)))
		})
	}
}

// fixture is a database, the source that follows it, and what the test has seen of its topics.
type fixture struct {
	t       *testing.T
	db      testenv.Database
	url     string // that Ladle is given
	brokers string
	prefix  string
	tables  string
	flags   []string
	process *rig.Process
	topics  map[string]*kafkatest.Topic // by table
	seen    map[string]map[string]bool  // by table, the places of the records that were expected so far
	schemas map[string]schema           // by topic and name
}

func newFixture(t *testing.T, db testenv.Database) *fixture {
	return &fixture{
		t: t, db: db, url: db.URL, brokers: testenv.Brokers(t), prefix: testenv.Name(t) + ".", tables: "t",
		topics: map[string]*kafkatest.Topic{}, seen: map[string]map[string]bool{}, schemas: map[string]schema{},
	}
}

func (f *fixture) exec(format string, args ...any) {
	f.t.Helper()
	if len(args) > 0 {
		format = fmt.Sprintf(format, args...)
	}
	f.db.Exec(f.t, format)
}

func (f *fixture) value(query string) string {
	f.t.Helper()
	return f.db.Strings(f.t, query)[0][0]
}

// topic is a table's topic, which is deleted after the test.
func (f *fixture) topic(table string) *kafkatest.Topic {
	if f.topics[table] == nil {
		f.topics[table] = kafkatest.On(f.t, testenv.Brokers(f.t))
		f.topics[table].Name = f.prefix + table
	}
	return f.topics[table]
}

// command is a source for the fixture's tables, with no --incremental.
func (f *fixture) command(flags ...string) []string {
	return append([]string{"source", "--connect", f.url, "--table", f.tables, "--brokers", f.brokers, "--topic-prefix", f.prefix}, flags...)
}

func (f *fixture) source(flags ...string) []string {
	return f.command(slices.Concat([]string{"--incremental", "log"}, f.flags, flags)...)
}

func (f *fixture) start(flags ...string) { f.launch(rig.Command{Args: f.source(flags...)}) }

func (f *fixture) launch(command rig.Command) {
	process := command.Start(f.t)
	f.process = process
	f.t.Cleanup(func() {
		if f.t.Failed() {
			f.t.Logf("ladle %s\n%s", strings.Join(command.Args, " "), process.Log())
		}
	})
}

// stop ends the running process cleanly, and returns its log.
func (f *fixture) stop() string {
	f.t.Helper()
	result := f.process.Stop(syscall.SIGTERM)
	f.process = nil
	if result.Exit != 0 {
		f.t.Fatalf("exit status %d after SIGTERM", result.Exit)
	}
	return result.Stderr
}

func (f *fixture) kill() {
	f.process.Stop(syscall.SIGKILL)
	f.process = nil
}

// once runs the source to its end, and returns its log.
func (f *fixture) once(flags ...string) string {
	f.t.Helper()
	f.start(append(flags, "--once")...)
	result := f.wait()
	if result.Exit != 0 {
		f.t.Fatalf("exit status %d under --once", result.Exit)
	}
	return result.Stderr
}

// wait returns when the process has ended by itself.
func (f *fixture) wait() rig.Result {
	f.t.Helper()
	process := f.process
	f.process = nil
	select {
	case <-process.Done():
	case <-time.After(5 * time.Minute):
		f.t.Fatal("the process does not end")
	}
	return process.Wait()
}

// refuses runs a command that must fail with all those words.
func (f *fixture) refuses(args []string, words ...string) {
	f.t.Helper()
	f.launch(rig.Command{Args: args})
	result := f.wait()
	if result.Exit <= 0 {
		f.t.Fatalf("want a failure with %q, got exit status %d", words, result.Exit)
	}
	mentions(f.t, result.String(), words...)
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("want %q in:\n%s", word, text)
		}
	}
}

// madeNoRound fails if a log shows that a table was compared with its topic, or read again.
func madeNoRound(t *testing.T, log string) {
	t.Helper()
	if strings.Contains(log, "reconciled") || strings.Contains(log, "snapshot read") {
		t.Fatalf("want no round and no snapshot in:\n%s", log)
	}
}

// await is rig.Await, but gives up when the process has ended.
func (f *fixture) await(check func() error) {
	f.t.Helper()
	rig.Await(f.t, func() error {
		f.t.Helper()
		isRunning := f.process != nil && !hasEnded(f.process)
		err := check()
		if err != nil && !isRunning {
			f.t.Fatalf("no process is running, and %v", err)
		}
		if err != nil {
			time.Sleep(100 * time.Millisecond) // most checks start a program
		}
		return err
	})
}

func hasEnded(process *rig.Process) bool {
	select {
	case <-process.Done():
		return true
	default:
		return false
	}
}

func (f *fixture) awaitLog(words string) {
	f.t.Helper()
	f.await(func() error {
		if !strings.Contains(f.process.Log(), words) {
			return fmt.Errorf("the log lacks %q", words)
		}
		return nil
	})
}

func (f *fixture) awaitValue(query, want string) {
	f.t.Helper()
	rig.Await(f.t, func() error {
		if got := f.value(query); got != want {
			return fmt.Errorf("%s gives %s, want %s", query, got, want)
		}
		return nil
	})
}

// expect waits for a table's next records, which must be exactly those, in that order for each key.
func (f *fixture) expect(table string, want ...string) []record {
	f.t.Helper()
	var records []record
	f.await(func() (err error) {
		if records, err = f.read(table); err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(r record) bool { return f.seen[table][r.place] })
		if len(records) < len(want) {
			return fmt.Errorf("the new records of %s are %.20q, want %.20q", table, rig.Examples(spellAll(records)), rig.Examples(want))
		}
		return nil
	})
	f.markSeen(table, records)
	if got := spellAll(records); !slices.Equal(byFirstField(got), byFirstField(want)) {
		f.t.Fatalf("the new records of %s are\n%q, want\n%q", table, got[:min(len(got), 30)], want[:min(len(want), 30)])
	}
	return records
}

func (f *fixture) markSeen(table string, records []record) {
	if f.seen[table] == nil {
		f.seen[table] = map[string]bool{}
	}
	for _, r := range records {
		f.seen[table][r.place] = true
	}
}

func byFirstField(rows []string) []string {
	first := func(row string) string {
		field, _, _ := strings.Cut(row, "|")
		return field
	}
	return slices.SortedStableFunc(slices.Values(rows), func(a, b string) int { return strings.Compare(first(a), first(b)) })
}

// converge waits until the latest record of each key is the table's row, and returns all the records.
func (f *fixture) converge(table string) (records []record) {
	f.t.Helper()
	all := "SELECT /* " + testenv.Name(f.t) + " */ * FROM " + table // the driver's cache would keep older columns
	rows, err := f.db.Query(all + " WHERE 1 = 0")
	must(f.t, err)
	columns, err := rows.Columns()
	must(f.t, err)
	must(f.t, errors.Join(rows.Err(), rows.Close()))
	want := rig.Tally(tableRows(f.t, f.db, all))
	f.await(func() (err error) {
		if records, err = f.read(table); err != nil {
			return err
		}
		latest := map[string]string{}
		for _, r := range records {
			if r.isTombstone() {
				delete(latest, r.key)
			} else {
				latest[r.key] = r.spell(columns)
			}
		}
		got := rig.Tally(slices.Collect(maps.Values(latest)))
		if missing, extra := rig.Surplus(want, got), rig.Surplus(got, want); len(missing)+len(extra) > 0 {
			return fmt.Errorf("the topic of %s lacks %d rows, such as %q, and has %d others, such as %q",
				table, len(missing), rig.Examples(missing), len(extra), rig.Examples(extra))
		}
		return nil
	})
	f.markSeen(table, records)
	return records
}

func tableRows(t *testing.T, db testenv.Database, query string) (rows []string) {
	t.Helper()
	for _, fields := range db.Strings(t, query) {
		rows = append(rows, row(fields...))
	}
	return rows
}

// finish shows that no record is still to come: neither from the log, nor from a comparison with the table.
func (f *fixture) finish() {
	f.t.Helper()
	if f.process != nil {
		f.stop()
	}
	f.once("--reconcile-interval", "1ms")
	for table := range f.seen {
		f.expect(table)
	}
}

// scenario is the history of a table t, with the records that each step gives.
type scenario struct {
	name     string
	setup    string
	flags    []string
	snapshot []string
	steps    []step
}

type step struct {
	sql     string
	want    []string
	stopped bool // Ladle is down while the statements run
	// settles is for statements whose records depend on timing. The topic must come to equal the table.
	settles bool
	logs    string
}

func records(rows ...string) []string { return rows }

func (s servers) play(t *testing.T, scenarios []scenario) {
	t.Parallel()
	for _, c := range scenarios {
		t.Run(c.name, func(t *testing.T) { s.each(t, c.play) })
	}
}

func (c scenario) play(_ *testing.T, f *fixture) {
	f.exec(c.setup)
	f.flags = append([]string{"--partitions", "1"}, c.flags...)
	f.start()
	f.expect("t", c.snapshot...)
	for _, s := range c.steps {
		if s.stopped {
			f.stop()
		}
		f.exec(s.sql)
		if s.stopped {
			f.start()
		}
		if s.logs != "" {
			f.awaitLog(s.logs)
		}
		if s.settles {
			f.converge("t")
		} else {
			f.expect("t", s.want...)
		}
	}
	f.finish()
}
