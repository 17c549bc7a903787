package log

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

const threeChanges = "UPDATE t SET v = 'missed' WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (101, 'missed')"

// fillHundred starts a source, and returns when it has published a snapshot and a change.
func (f *fixture) fillHundred() {
	f.t.Helper()
	f.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES " + valuesOf(99, "'a'"))
	f.start()
	f.expect("t", numbered(1, 99, "a")...)
	f.exec("INSERT INTO t VALUES (100, 'a')")
	f.expect("t", "100|a")
}

// expectHealing wants a gap reported, only threeChanges published, and the log read again.
func (f *fixture) expectHealing() {
	f.t.Helper()
	f.awaitLog("lost its place in the log")
	f.expectThreeChanges()
}

func (f *fixture) expectThreeChanges() {
	f.t.Helper()
	f.expect("t", "1|missed", "2|deleted", "101|missed")
	f.exec("UPDATE t SET v = 'b' WHERE id = 3; UPDATE t SET v = 'c' WHERE id = 3")
	f.expect("t", "3|b", "3|c")
	f.finish()
}

func valuesOf(rows int, second string) string {
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("(%d, %s)", i+1, second)
	}
	return strings.Join(values, ", ")
}

func (f *fixture) fillCounters(rows int) {
	f.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES " + valuesOf(rows, "0"))
}

// keepCounting raises random counters by one, and inserts and deletes rows, until the result is called.
func (f *fixture) keepCounting(rows int) (stop func()) {
	var writer sync.WaitGroup
	stopped := make(chan struct{})
	writer.Go(func() {
		random := rand.New(rand.NewPCG(1, 7))
		for added := rows + 1; ; added++ {
			select {
			case <-stopped:
				return
			case <-time.After(10 * time.Millisecond):
			}
			id := 1 + random.IntN(added)
			script := fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id BETWEEN %d AND %d; INSERT INTO t VALUES (%d, 0)", id, id+9, added)
			if added%10 == 0 {
				script += fmt.Sprint("; DELETE FROM t WHERE id = ", id)
			}
			if _, err := f.db.DB.Exec(script); err != nil {
				f.t.Error(err)
				return
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(stopped)
		writer.Wait()
	})
	f.t.Cleanup(stop)
	return stop
}

// checkCounters wants each key's versions to follow each other, with none repeated and none left out.
func checkCounters(t *testing.T, records []record) {
	t.Helper()
	latest := map[string]record{}
	for _, r := range records {
		before, isKnown := latest[r.key]
		latest[r.key] = r
		n, _ := strconv.Atoi(before.fields["n"])
		if isKnown && (before.isTombstone() || !r.isTombstone() && r.fields["n"] != strconv.Itoa(n+1)) {
			t.Fatalf("%s comes after %s", r.spell(r.columns), before.spell(before.columns))
		}
	}
}

// awaitRecords waits until a topic has that many, and returns how many it has.
func (f *fixture) awaitRecords(table string, least int) (count int) {
	f.t.Helper()
	f.await(func() error {
		records, err := consume(f.brokers, f.topic(table).Name)
		if count = len(records); err == nil && count < least {
			return fmt.Errorf("the topic of %s has %d records, want %d", table, count, least)
		}
		return err
	})
	return count
}

func TestSnapshotKilledHalfwayBesideWriters(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		const rows = 20_000
		f.fillCounters(rows)
		stopWriting := f.keepCounting(rows)
		f.start("--max-rate", "2000")
		f.awaitRecords("t", rows/4)
		process := f.process
		f.kill()
		if strings.Contains(process.Log(), "snapshot read") {
			t.Fatal("the snapshot ended before the kill")
		}
		for _, point := range []string{"log-before-fence:1", "log-before-commit:1", "log-after-commit:1"} {
			f.launch(rig.Command{Args: f.source("--max-rate", "2000"), Env: []string{"LADLE_CRASH=" + point}})
			mentions(t, f.wait().Stderr, "crashing at")
		}
		f.start()
		f.awaitLog("snapshot read")
		stopWriting()
		checkCounters(t, f.converge("t"))
		f.finish()
	})
}

func TestCleanStopUnderLoadOwesNoRound(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.fillCounters(100)
		f.exec("CREATE TABLE u (id int PRIMARY KEY)")
		f.tables = "t,u"
		f.once()
		f.expect("u")
		stopWriting := f.keepCounting(100)
		for range 3 {
			count := f.awaitRecords("t", 0)
			f.start()
			f.awaitRecords("t", count+500)
			madeNoRound(t, f.stop())
		}
		stopWriting()
		madeNoRound(t, f.once())
		checkCounters(t, f.converge("t"))
	})
}

func TestMembersOfAGroupHandTheStreamOver(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.fillCounters(100)
		f.exec("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
		f.tables, f.flags = "t,u", []string{"--session-timeout", "6s"}
		f.start()
		f.expect("u", "1")
		f.awaitRecords("t", 100)
		stopWriting := f.keepCounting(100)
		for round, end := range []func(){func() { f.stop() }, f.kill} {
			older := f.process
			f.start()
			f.awaitLog("shared out the work")
			newer := f.process
			f.awaitRecords("t", f.awaitRecords("t", 0)+200)
			f.process = older
			end()
			f.process = newer
			f.exec("INSERT INTO u VALUES (%d)", round+2)
			f.expect("u", strconv.Itoa(round+2))
			madeNoRound(t, newer.Log())
		}
		stopWriting()
		checkCounters(t, f.converge("t"))
		f.finish()
	})
}

func TestResetOfOneTableWhileOthersFlow(t *testing.T) {
	allServers.each(t, func(t *testing.T, f *fixture) {
		f.fillCounters(100)
		f.exec("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1), (2)")
		f.tables = "t,u"
		f.start()
		f.expect("u", "1", "2")
		f.awaitRecords("t", 100)
		stopWriting := f.keepCounting(100)
		f.exec("DELETE FROM u WHERE id = 1")
		f.expect("u", "1|deleted")
		rig.Must(t, "reset", "--brokers", f.brokers, "--topic", f.topic("u").Name)
		f.await(func() error {
			records, err := f.read("u")
			if err == nil && len(records) != 1 {
				return fmt.Errorf("the topic has %q, want a new snapshot", spellAll(records))
			}
			return err
		})
		delete(f.seen, "u")
		f.exec("INSERT INTO u VALUES (3)")
		f.expect("u", "2", "3")
		stopWriting()
		checkCounters(t, f.converge("t"))
		f.finish()
	})
}

func TestTableFailsAloneAndComesBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags   []string
		prepare func(*fixture)
		fail    func(*fixture)
		says    string
		cure    []string // flags for the next start
		want    []string
	}{
		"a bad value": {
			flags: []string{"--map-type", "text=Integer"}, says: "seven", want: records("2|7", "3|3"),
			fail: func(f *fixture) { f.exec("INSERT INTO u VALUES (2, 'seven')") },
		},
		"a row too large for its topic": {
			says: "max.message.bytes", want: records("2|7", "3|3"),
			prepare: func(f *fixture) {
				f.topic("u").Create(1, kafka.Settings{"cleanup.policy": "compact", "max.message.bytes": "20000"})
			},
			fail: func(f *fixture) { f.exec("INSERT INTO u VALUES (2, '%s')", noise(60_000)) },
		},
		"a deleted topic": {
			says: "--start-over", cure: []string{"--start-over"}, want: records("1|1", "2|7", "3|3"),
			fail: func(f *fixture) {
				f.topic("u").Delete()
				delete(f.seen, "u")
				f.exec("INSERT INTO u VALUES (2, '6')")
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			allServers.each(t, func(t *testing.T, f *fixture) {
				f.fillCounters(100)
				f.exec("CREATE TABLE u (id int PRIMARY KEY, v text); INSERT INTO u VALUES (1, '1')")
				f.tables, f.flags = "t,u", c.flags
				if c.prepare != nil {
					c.prepare(f)
				}
				f.start()
				f.expect("u", "1|1")
				f.awaitRecords("t", 100)
				stopWriting := f.keepCounting(100)
				c.fail(f)
				f.awaitLog("stopped; the others go on")
				mentions(t, f.process.Log(), c.says)
				f.exec("INSERT INTO u VALUES (3, '3')")
				f.awaitRecords("t", f.awaitRecords("t", 0)+200)
				stopWriting()
				checkCounters(t, f.converge("t"))
				f.kill()

				f.exec("UPDATE u SET v = '7' WHERE id = 2")
				f.start(c.cure...)
				f.expect("u", c.want...)
				f.exec("DELETE FROM u WHERE id = 1")
				f.expect("u", "1|deleted")
				f.finish()
			})
		})
	}
}
