package verify

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/pipeline/verify"
)

var (
	runs = flag.Int("runs", 1, "verifications of each target during the changes")
	rate = flag.Int("rate", 200, "changes a second")
	// The default outlasts any pause of a slow machine.
	settle = flag.String("settle", "1m", "--settle of the runs during changes")
	commit = flag.String("commit", "500ms", "--commit-interval of the sinks that write files")
)

// change updates and inserts rows until stop, which gives the changes made in a second.
func change(t *testing.T, db testenv.Database, rate int) (stop func() float64) {
	t.Helper()
	const ticksPerSecond = 10
	ctx, cancel := context.WithCancel(t.Context())
	done, began, total := make(chan struct{}), time.Now(), int64(0)
	go func() {
		defer close(done)
		random, each, tick := rand.New(rand.NewPCG(1, 2)), rate/ticksPerSecond, time.Tick(time.Second/ticksPerSecond)
		for next := int64(*rows); ctx.Err() == nil; <-tick {
			ids := make([]int64, each)
			for i := range ids {
				if ids[i] = 1 + random.Int64N(int64(*rows)); i%10 == 0 {
					next++
					ids[i] = next
				}
			}
			result, err := db.DB.Exec(`INSERT INTO orders (id, amount, day) SELECT DISTINCT unnest($1::bigint[]), 1, date '2024-01-01'
				ON CONFLICT (id) DO UPDATE SET amount = orders.amount + 1, updated_at = clock_timestamp()`, ids)
			if err != nil {
				t.Error(err)
				return
			}
			changed, _ := result.RowsAffected()
			total += changed
		}
	}()
	stop = func() float64 {
		cancel()
		<-done
		return float64(total) / time.Since(began).Seconds()
	}
	t.Cleanup(func() { stop() })
	return stop
}

// follow starts a source that never mends anything itself.
func follow(t *testing.T, db testenv.Database, topic []string) {
	t.Helper()
	db.Exec(t, "CREATE INDEX ON orders (updated_at)")
	source := slices.Concat(flags("source", "--connect", db.URL, "--table", "orders", "--incremental", "lastmodified", "--check-column", "updated_at",
		"--max-skew", "1s", "--reconcile-interval", "never"), topic)
	must(t, source, flags("--once"))
	rig.Start(t, source...)
}

func TestNoFalseReportDuringChanges(t *testing.T) {
	t.Parallel()
	db, mysql, dir, topic := newOrders(t, *rows), testenv.MySQL(t), t.TempDir(), newTopic(t)
	follow(t, db, topic)
	files := flags("--commit-interval", *commit, "--as-parquetfile", "--partition-by", "day")
	for _, target := range [][]string{
		flags("--connect", mysql.URL),
		append(flags("--target-dir", dir+"/rows"), files...),
		append(flags("--target-dir", dir+"/history", "--keep-history"), files...),
	} {
		must(t, flags("sink", "--once"), topic, target)
		rig.Start(t, slices.Concat(flags("sink"), topic, target)...)
	}
	stop, orders := change(t, db, *rate), flags("--connect", db.URL, "--table", "orders", "--settle", *settle)
	var arrived int64
	// A run that met no change on its way shows nothing, so there is one more.
	for i := 0; i < *runs || arrived == 0 && !t.Failed(); i++ {
		for kind, target := range map[string][]string{
			"topic": topic, "table": flags("--target-connect", mysql.URL), "files": flags("--target-dir", dir+"/rows"),
			"history, with brokers": append(flags("--target-dir", dir+"/history"), topic[:2]...),
		} {
			report := expect(t, nothing, orders, target)
			arrived += report.Arrived
			t.Logf("%s: %d rows were on their way; %.1f s", kind, report.Arrived, report.Seconds)
		}
	}
	t.Logf("%.0f changes a second", stop())
}

func TestSnapshotInProgressIsNotReported(t *testing.T) {
	t.Parallel()
	db, topic := newOrders(t, 10), newTopic(t)
	source := rig.Start(t, slices.Concat(flags("source", "--connect", db.URL, "--table", "orders", "--incremental", "lastmodified",
		"--check-column", "updated_at", "--max-transaction", "1h"), topic)...) // it waits that long before it reads
	rig.Await(t, func() error {
		result := rig.Run(t, slices.Concat(flags("verify", "--connect", db.URL, "--table", "orders", "--wait", "1s"), topic, atRest)...)
		if result.Exit != 1 || !strings.Contains(result.Stdout, "10 unsettled") { // until the source has said what it does
			return fmt.Errorf("%v\n%s", result, source.Log())
		}
		return nil
	})
}

func TestUnmergedChangesAndTombstones(t *testing.T) {
	t.Parallel()
	db, dir, topic := newOrders(t, 3000), t.TempDir(), newTopic(t)
	hive := newHiveTable(t)
	source := slices.Concat(flags("source", "--once", "--connect", db.URL, "--table", "orders", "--incremental", "lastmodified",
		"--check-column", "updated_at", "--max-skew", "0s", "--soft-delete-column", "paid"), topic)
	targets := [][]string{flags("--target-dir", dir+"/rows"), flags("--target-dir", dir+"/history"), hive}
	sinks := [][]string{
		append(flags("--partition-by", "day"), targets[0]...), append(flags("--keep-history"), targets[1]...),
		append(flags("--external-table-dir", testenv.HDFS(t), "--partition-by", "day"), hive...),
	}
	must(t, source)
	for _, sink := range sinks {
		must(t, flags("sink", "--once"), topic, sink)
	}
	db.Exec(t, `UPDATE orders SET day = day + 1, paid = id < 20, updated_at = now() WHERE id < 100`)
	must(t, source)
	db.Exec(t, `UPDATE orders SET note = 'unstamped' WHERE id = 51`)
	for _, sink := range sinks { // the sink dies between its commit and its merge
		rig.Command{Args: slices.Concat(flags("sink", "--once"), topic, sink), Env: flags("LADLE_CRASH=files-merged")}.Run(t)
	}
	if listing, err := dataset.List(t.Context(), fs.Hadoop{}, dir+"/rows"); err != nil || listing.Manifest.Unmerged() == 0 {
		t.Fatalf("there are no unmerged changes: %v", err)
	}
	for _, target := range append(targets, topic) {
		expect(t, "different: 0 missing, 0 extra, 0 duplicated, 1 different\ndifferent id=51 note:\"unstamped\":\"note 51\"",
			flags("--connect", db.URL, "--table", "orders", "--soft-delete-column", "paid"), target, atRest)
	}
}

func TestRepair(t *testing.T) {
	t.Parallel()
	db := newOrders(t, 12_000)
	addFaultyCopy(t, db)
	db.Exec(t, "UPDATE faulty SET weight = 0 WHERE id > 3000") // more than one transaction takes
	repair := slices.Concat(flags("--connect", db.URL, "--table", "orders", "--target-table", "faulty", "--repair"), atRest)
	if report := expect(t, nothing, repair); *report.Repaired != (verify.Repaired{Inserted: 2, Updated: 9002, Deleted: 3}) {
		t.Errorf("repaired %+v", *report.Repaired)
	}
	if left := db.Strings(t, "(TABLE orders EXCEPT ALL TABLE faulty) UNION ALL (TABLE faulty EXCEPT ALL TABLE orders)"); len(left) > 0 {
		t.Errorf("after the repair, these differ: %v", left)
	}

	db.Exec(t, "TRUNCATE orders")
	result := rig.Run(t, append(flags("verify"), repair...)...)
	if kept := db.Strings(t, "SELECT count(*) FROM faulty")[0][0]; result.Exit != 1 || kept != "12000" || !strings.Contains(result.Stderr, "--max-delete-percent") {
		t.Errorf("with an empty source, %s rows were kept: %v", kept, result)
	}
	expect(t, nothing, repair, flags("--max-delete-percent", "100"))
}

func TestRepairBesideARunningSink(t *testing.T) {
	t.Parallel()
	db, replica, topic := newOrders(t, *rows), testenv.Postgres(t), newTopic(t)
	follow(t, db, topic)
	must(t, flags("sink", "--once", "--connect", replica.URL), topic)
	replica.Exec(t, `UPDATE orders SET note = 'wrong'; CREATE TABLE steps (back boolean);
		CREATE FUNCTION note_step() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO steps VALUES (NEW.updated_at < OLD.updated_at); RETURN NEW; END';
		CREATE TRIGGER step BEFORE UPDATE ON orders FOR EACH ROW WHEN (current_setting('ladle.repairing', true) = 'on') EXECUTE FUNCTION note_step()`)
	owner := replica.Strings(t, "SELECT DISTINCT owner FROM ladle_offsets")
	sink := rig.Start(t, slices.Concat(flags("sink", "--connect", replica.URL), topic)...)
	rig.Await(t, func() error {
		if now := replica.Strings(t, "SELECT DISTINCT owner FROM ladle_offsets"); now[0][0] == owner[0][0] {
			return fmt.Errorf("the sink has not started: %s", sink.Log())
		}
		return nil
	})
	stop, both := change(t, db, *rate), flags("--connect", db.URL, "--table", "orders", "--target-connect")
	separator := map[bool]string{false: "?", true: "&"}[strings.Contains(replica.URL, "?")]
	// With next to no settling, even changes on their way are taken for faults and written.
	report, _ := run(t, both, flags(replica.URL+separator+"options=-c%20ladle.repairing%3Don", "--repair"), atRest)
	if stop(); report.Repaired == nil || report.Repaired.Updated == 0 {
		t.Fatalf("nothing was repaired: %+v", report)
	}
	if back := replica.Strings(t, "SELECT bool_or(back) FROM steps")[0][0]; back != "false" {
		t.Errorf("whether the repair wrote an older version is %s", back)
	}
	db.Exec(t, "INSERT INTO orders (id) VALUES (0)")
	expect(t, nothing, both, flags(replica.URL, "--settle", "1m"))
	if result := sink.Stop(syscall.SIGTERM); result.Exit != 0 {
		t.Errorf("the sink: %v", result)
	}
}
