package chaos

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

var (
	faultCount = flag.Int("faults", 64, "least number of faults; each kind happens at least once")
	onClusters = flag.Bool("clusters", false, "run on three brokers and three DataNodes, with Hive and MariaDB among the targets")
	seed       = flag.Uint64("seed", 1, "chooses the faults and the writes; their timing is the machine's")
)

func TestMain(m *testing.M) { rig.Main(m) }

// The crash points of source and sink. Those of replay and import are tested with their sinks.
var (
	anyFaults     = []string{kill, kill, zombie, terminate, "pipeline-before-commit", "pipeline-after-commit"}
	sourcePoints  = []string{"topic-after-fence", "topic-after-schema", "topic-after-rows", "topic-after-position", "topic-after-commit"}
	filesPoints   = []string{"files-taken", "files-staged", "files-manifest", "files-moved"}
	mergePoints   = append([]string{"files-merged"}, filesPoints...)
	hivePoints    = []string{"files-taken", "files-staged", "files-manifest", "files-merged", "files-published", "files-switched"}
	tablePoints   = []string{"table-claimed", evolved, "table-before-commit", "table-after-commit"}
	openingPoints = []string{"topic-after-fence", "topic-after-schema", "files-taken", "table-claimed"} // once for each job
)

// role is the actors that run the same kind of command, and share out its faults.
type role struct {
	name   string
	points []string
	actors []*actor
}

// trial is one run of the chaos test.
type trial struct {
	t       *testing.T
	stack   rig.Stack
	brokers string
	network *network
	root    string // on HDFS
	shops   []*shop
	random  *rand.Rand

	sources, history, merged, hive, copies role
	shares                                 int // how many more times the processes go through a part of their faults

	mu          sync.Mutex
	happened    map[string]int
	inSnapshots int
}

func TestChaos(t *testing.T) {
	began := time.Now()
	if !*onClusters { // two cores cannot carry both
		rig.DetectRaces(t)
	}
	c := newTrial(t)
	var stops []func()
	for i, shop := range c.shops {
		stops = append(stops, shop.work(t, *seed+uint64(i)<<32))
	}
	outages := c.plannedOutages()
	c.shares = len(outages) + 1 // one before each outage, and one after the last
	for _, outage := range outages {
		c.shares += outage.shares
	}
	c.deal(*faultCount - len(outages))
	t.Logf("seed %d; the servers were ready after %v", *seed, time.Since(began).Round(time.Second))
	for _, outage := range outages {
		c.sufferShare()
		outage.run()
	}
	if c.shares != 1 {
		t.Fatalf("%d shares of faults are left after the outages, in place of one", c.shares)
	}
	c.sufferShare()
	c.each(c.actors(), (*actor).ensureRunning)
	for _, stop := range stops {
		stop()
	}
	c.calmNetwork()
	c.drain()
	c.reportFaults()
	c.compare()
	if *onClusters {
		c.compareHive()
	}
}

func newTrial(t *testing.T) *trial {
	c := &trial{
		t: t, stack: rig.StartStack(t, append(servers(), "readers")...), brokers: testenv.Brokers(t), root: testenv.HDFS(t),
		random: rand.New(rand.NewPCG(*seed, 0)), happened: map[string]int{},
		sources: role{name: "source", points: sourcePoints},
		history: role{name: "history sink", points: filesPoints},
		merged:  role{name: "merging sink", points: mergePoints},
		hive:    role{name: "Hive sink", points: hivePoints},
		copies:  role{name: "table sink", points: tablePoints},
	}
	c.shops = []*shop{newShop(t, testenv.Postgres(t), testenv.MySQL(t)), newShop(t, testenv.MySQL(t), testenv.Postgres(t))}
	c.network = c.startNetwork()
	for _, s := range c.shops {
		var all []string
		for _, table := range tables {
			all = append(all, s.topic(table))
			rate := "5000" // makes a snapshot last through several faults
			if table == stock {
				rate = "100000" // and leaves time for many rounds of reconciling
			}
			c.cast(&c.sources, s, []string{s.topic(table)}, append([]string{"source", "--connect", s.URL, "--table", table.name,
				"--incremental", table.incremental, "--check-column", table.check, "--max-skew", maxSkew.String(),
				"--poll-interval", "250ms", "--partitions", "2", "-m", "2", "--max-rate", rate}, table.reconciling()...)...)
		}
		sink := []string{"sink", "--topic", strings.Join(all, ",")}
		files := []string{"--as-parquetfile", "--commit-interval", "1s"}
		c.cast(&c.history, s, all, slices.Concat(sink, files, []string{"--keep-history", "--warehouse-dir", c.root + "/" + s.Kind + "/history"})...)
		c.cast(&c.merged, s, all[:2], slices.Concat([]string{"sink", "--topic", strings.Join(all[:2], ",")}, files,
			[]string{"--partition-by", "region", "--warehouse-dir", c.root + "/" + s.Kind + "/merged"})...)
		if *onClusters {
			s.copies = append(s.copies, testenv.MariaDB(t))
			c.cast(&c.hive, s, []string{s.topic(stock)}, slices.Concat([]string{"sink", "--topic", s.topic(stock)}, files, []string{"--partition-by", "region",
				"--hive-import", "--hive-metastore", testenv.Metastore(t), "--hive-table", s.hiveTable(), "--external-table-dir", testenv.HDFS(t)})...)
		}
		for _, target := range s.copies {
			c.cast(&c.copies, s, all, slices.Concat(sink, []string{"--connect", target.URL})...)
		}
	}
	return c
}

func (c *trial) cast(r *role, s *shop, topics []string, args ...string) {
	r.actors = append(r.actors, &actor{
		t: c.t, role: r.name, name: fmt.Sprintf("the %s of %s %v", r.name, s.Kind, topics), args: args,
		brokers: c.brokers, proxied: strings.Join(c.network.Brokers(), ","),
		topics: topics, shop: s, random: rand.New(rand.NewPCG(c.random.Uint64(), 0)),
	})
}

func (c *trial) roles() []*role {
	return slices.DeleteFunc([]*role{&c.sources, &c.history, &c.merged, &c.hive, &c.copies}, func(r *role) bool { return len(r.actors) == 0 })
}

func (c *trial) actors() (all []*actor) {
	for _, r := range c.roles() {
		all = append(all, r.actors...)
	}
	return all
}

// deal hands out faults from a shuffled deck for each role, so that none is left out.
func (c *trial) deal(count int) {
	decks := map[*role][]string{}
	const fewestActors = 2
	var longestDeck int
	for _, r := range c.roles() {
		longestDeck = max(longestDeck, len(anyFaults)+len(r.points))
	}
	for round := 0; count > 0 || round*fewestActors < longestDeck; round++ {
		for _, r := range c.roles() {
			for _, a := range r.actors {
				if len(decks[r]) == 0 {
					deck := slices.Concat(anyFaults, r.points)
					c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
					decks[r] = deck
				}
				a.faults, decks[r] = append(a.faults, decks[r][0]), decks[r][1:]
				count--
			}
		}
	}
}

func (c *trial) each(actors []*actor, do func(*actor, context.Context) error) {
	c.t.Helper()
	group, ctx := errgroup.WithContext(c.t.Context())
	for _, a := range actors {
		group.Go(func() error { return do(a, ctx) })
	}
	if err := group.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

// sufferShare has all actors at once go through the next part of their faults.
func (c *trial) sufferShare() {
	began, parts := time.Now(), c.shares
	c.shares--
	c.each(c.actors(), func(a *actor, ctx context.Context) error {
		share := a.faults[:(len(a.faults)+parts-1)/parts]
		a.faults = a.faults[len(share):]
		for _, fault := range share {
			began := time.Now()
			if err := a.suffer(ctx, fault); err != nil {
				return fmt.Errorf("%s: %w", fault, err)
			}
			if took := time.Since(began); took > 20*time.Second {
				c.t.Logf("%s took %v over %s:\n%s", a.name, took.Round(time.Second), fault, logTail(a.latest))
			}
			c.count(a.role+": "+fault, a.args[0] == "source" && !a.snapshotted)
		}
		return a.ensureRunning(ctx) // others may be waiting for its rows
	})
	c.t.Logf("%d faults, the last ones in %v", c.total(), time.Since(began).Round(time.Second))
}

func (c *trial) count(fault string, inSnapshot bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.happened[fault]++
	if inSnapshot {
		c.inSnapshots++
	}
}

func (c *trial) total() (faults int) {
	for _, times := range c.happened {
		faults += times
	}
	return faults
}

// drain lets the running processes deliver the last rows, and ends them.
func (c *trial) drain() {
	deadline := time.Now().Add(3 * time.Minute)
	for _, s := range c.shops {
		for _, table := range tables {
			want := rig.Tally(readRows(c.t, s.Database, table))
			for _, target := range s.copies {
				for time.Now().Before(deadline) && !maps.Equal(want, rig.Tally(readRows(c.t, target, table))) {
					time.Sleep(500 * time.Millisecond)
				}
			}
		}
	}
	time.Sleep(2 * maxSkew) // for the last reading of each row, which could repeat it
	end := func(a *actor, ctx context.Context) error { return a.signal(ctx, syscall.SIGTERM) }
	c.each(c.actors(), end)
	c.each(slices.Concat(c.history.actors, c.merged.actors, c.hive.actors), func(a *actor, ctx context.Context) error {
		p := rig.Start(c.t, slices.Concat(a.args, []string{"--brokers", c.brokers, "--once"})...)
		result, err := a.awaitEnd(ctx, p, "--once")
		if err == nil && result.Exit != 0 {
			return a.failure(p, "failed with --once")
		}
		return err
	})
}

func (c *trial) reportFaults() {
	var report strings.Builder
	for _, fault := range slices.Sorted(maps.Keys(c.happened)) {
		fmt.Fprintf(&report, "\n%4d  %s", c.happened[fault], fault)
	}
	c.t.Logf("%d faults, %d of them in a source's snapshot:%s", c.total(), c.inSnapshots, &report)
	for _, r := range c.roles() {
		for _, fault := range slices.Concat(anyFaults, r.points) {
			if c.happened[r.name+": "+fault] == 0 {
				c.t.Errorf("no %s suffered %s", r.name, fault)
			}
		}
	}
	if c.total() < *faultCount || c.inSnapshots == 0 {
		c.t.Errorf("want at least %d faults, and some in snapshots", *faultCount)
	}
}
