package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

var long = flag.Bool("long", false, "run TestLogChaos on every server, with that many -faults, a Kafka of its own, and failovers")

const (
	cutDatabase = "connections to the database cut"
	cutLog      = "connection to the log ended"
	rowColumns  = "id,version,region,note,stamp"
)

var (
	streamCommitPoints = []string{"log-before-commit", "log-after-commit", "topic-after-rows", "topic-after-position", "topic-after-commit"}
	logPoints          = slices.Concat(streamCommitPoints, []string{"topic-after-fence", "topic-after-schema", "log-before-fence", "log-after-round", cutDatabase, cutLog})
)

// logTrial is one run of the chaos test on a stream.
type logTrial struct {
	*trial
	shop   *ledgerShop
	server *sourceServer
	source *actor
	resets int
}

func TestLogChaos(t *testing.T) {
	t.Run("postgres", func(t *testing.T) { testLogChaos(t, "postgres", testenv.Postgres, testenv.MariaDB) })
	t.Run("mariadb", func(t *testing.T) { testLogChaos(t, "mariadb", testenv.MariaDB, testenv.Postgres) })
	if *long {
		t.Run("mysql", func(t *testing.T) { testLogChaos(t, "mysql", testenv.MySQL, testenv.Postgres) })
	}
}

func testLogChaos(t *testing.T, kind string, source, target func(testing.TB) testenv.Database) {
	began := time.Now()
	server := startSourceServer(t, kind)
	c := newLogTrial(t, server, newLedgerShop(t, source(t), target(t)))
	t.Logf("seed %d; the servers were ready after %v", *seed, time.Since(began).Round(time.Second))
	stop := c.shop.work(*seed)
	c.crashSource("topic-after-fence", "log-before-commit", "log-after-commit") // while the stream is set up
	c.each(c.sources.actors, (*actor).ensureRunning)
	c.shop.held(func() { c.shop.takeLedger(logTables...) })

	var faults int // each kind happens once anyway
	if *long {
		faults = *faultCount
	}
	c.sufferAll(faults, c.plannedOutages())
	stop()
	c.calmNetwork()
	c.shop.mark()
	c.drain()
	c.shop.takeLedger()
	c.reportFaults(faults)
	c.compare()
}

func newLogTrial(t *testing.T, server *sourceServer, s *ledgerShop) *logTrial {
	c := &logTrial{trial: newTrial(t, server.primary.stack), shop: s, server: server}
	c.shops, c.root = []*shop{s.shop}, t.TempDir()
	rarity := 50
	if *long {
		rarity = 300
	}
	c.network = c.startNetwork(rarity)
	c.sources.points, c.sources.weight = logPoints, 2
	c.copies.points = append(c.copies.points, cutDatabase)

	var names, topics []string
	for _, table := range logTables {
		names, topics = append(names, table.name), append(topics, s.topic(table))
	}
	// The rate makes a snapshot of stock last through several faults.
	c.source = c.cast(&c.sources, s.shop, topics, "source", "--connect", through(server.forLadle, s.URL), "--table", strings.Join(names, ","),
		"--incremental", "log", "--reconcile-interval", "never", "--partitions", "2", "-m", "2", "--max-rate", "2500")
	c.source.snapshotEnd = "snapshot read table=stock"
	c.source.cuts = map[string]func() error{cutDatabase: cutter(server.forLadle), cutLog: c.endLogConnection}

	sink := func(topics []string, target ...string) []string {
		return append([]string{"sink", "--topic", strings.Join(topics, ",")}, target...)
	}
	files := []string{"--as-parquetfile", "--commit-interval", "1s", "--warehouse-dir"}
	neverReset := []string{s.topic(orders), s.topic(documents), s.topic(carts)} // a history cannot be rebuilt
	c.cast(&c.history, s.shop, neverReset, sink(neverReset, append(files, filepath.Join(c.root, "history"), "--keep-history")...)...)
	c.cast(&c.merged, s.shop, topics, sink(topics, append(files, filepath.Join(c.root, "merged"))...)...)
	relay := rig.StartRelay(t, hostOf(s.copies[0].URL))
	copier := c.cast(&c.copies, s.shop, topics, sink(topics, "--connect", through(relay, s.copies[0].URL))...)
	copier.cuts = map[string]func() error{cutDatabase: cutter(relay)}
	return c
}

func cutter(relay *rig.Relay) func() error {
	return func() error {
		return retry("cutting a connection", func() (bool, error) { return relay.Cut() > 0, nil })
	}
}

// retry repeats a step until it reports success. Unlike rig.Await, any goroutine may call it.
func retry(what string, step func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		done, err := step()
		if done && err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return errors.Join(fmt.Errorf("%s never succeeded", what), err)
		}
	}
}

// withSource runs a step of the source's actor.
func (c *logTrial) withSource(step func(context.Context) error) {
	c.t.Helper()
	if err := step(c.t.Context()); err != nil {
		c.t.Fatal(err)
	}
}

// crashSource kills the source, and then has it crash the first time that it reaches each point.
func (c *logTrial) crashSource(points ...string) {
	c.withSource(c.source.kill)
	for _, point := range points {
		c.withSource(func(ctx context.Context) error { return c.source.crashAfter(ctx, point, 0) })
		c.count("source: "+point, !c.source.snapshotted)
	}
}

// settle waits until all changes have arrived, and adds them to the histories. The writers must be held.
func (c *logTrial) settle(skipping ...table) {
	c.shop.mark()
	c.awaitCopies()
	c.shop.takeLedger(skipping...)
}

// checkTopic compares a topic's records with all that its table has held. The trial must have settled.
func (c *logTrial) checkTopic(table table, published []string) {
	versions := c.shop.histories[table]
	if table == carts {
		versions = versions.withTruncates()
	}
	if problems := versions.check(published); len(problems) > 0 {
		c.t.Errorf("%s: %d keys have wrong records, such as:\n%s", table.name, len(problems), strings.Join(rig.Examples(problems), "\n"))
	}
	rig.SameRows(c.t, table.name+": the topic and the source", latestRows(published), readRows(c.t, c.shop.Database, table))
	required, tombstones := versions.required()
	c.t.Logf("%-9s %6d records, for %d versions that may not be skipped, %d of them deletes", table.name, len(published), required, tombstones)
	if table == orders && (tombstones == 0 || required == tombstones) {
		c.t.Error("the writers did too little")
	}
}

func (c *logTrial) compare() {
	t, s := c.t, c.shop
	history := func(table table) string { return filepath.Join(c.root, "history", table.name) }
	merged := func(table table) string { return filepath.Join(c.root, "merged", table.name) }
	var places []string
	for _, table := range logTables {
		places = append(places, s.topic(table), merged(table))
		if table != stock {
			places = append(places, history(table))
		}
	}
	read := rig.ReadRows(t, c.brokers, rowColumns, places...)
	for _, table := range logTables {
		source, published := readRows(t, s.Database, table), read[s.topic(table)]
		c.checkTopic(table, published)
		if table != stock {
			rig.SameRows(t, table.name+": the history files and the topic", read[history(table)], published)
		}
		rig.SameRows(t, table.name+": the merged files and the source", read[merged(table)], source)
		rig.SameRows(t, table.name+": the target table and the source", readRows(t, s.copies[0], table), source)
	}
	t.Logf("%d commits, %d rollbacks, %d truncates, %d changes of schema", s.commits.Load(), s.rollbacks.Load(), s.truncates.Load(), s.alters.Load()+s.addedColumns.Load())
	if s.rollbacks.Load() == 0 || s.truncates.Load() == 0 || s.alters.Load() == 0 {
		t.Error("the writers made no rollback, no truncate or no change of schema")
	}
}
