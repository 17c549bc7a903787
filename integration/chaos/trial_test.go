package chaos

import (
	"context"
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

// The crash points of source and sink. Those of replay and import are tested with their sinks.
var (
	anyFaults     = []string{kill, kill, zombie, terminate}
	jobPoints     = []string{"pipeline-before-commit", "pipeline-after-commit"} // a log stream has its own
	sourcePoints  = []string{"topic-after-fence", "topic-after-schema", "topic-after-rows", "topic-after-position", "topic-after-commit"}
	filesPoints   = []string{"files-taken", "files-staged", "files-manifest", "files-moved"}
	mergePoints   = append([]string{"files-merged"}, filesPoints...)
	hivePoints    = []string{"files-taken", "files-staged", "files-manifest", "files-merged", "files-published", "files-switched"}
	tablePoints   = []string{"table-claimed", evolved, "table-before-commit", "table-after-commit"}
	openingPoints = []string{"topic-after-fence", "topic-after-schema", "files-taken", "table-claimed"} // once for each job
	// After one of these, the next may be long in coming.
	rarePoints = []string{evolved, "files-merged", "files-moved", "files-switched", "log-after-round"}
)

// role is the actors that run the same kind of command, and share out its faults.
type role struct {
	name   string
	points []string // and cuts
	weight int      // if above one, each actor gets that many times the faults of other roles' actors
	actors []*actor
}

// trial is one run of the chaos test.
type trial struct {
	t       *testing.T
	stack   rig.Stack
	brokers string
	network *network
	root    string // of the file sinks' directories
	shops   []*shop
	random  *rand.Rand

	sources, history, merged, hive, copies role
	shares                                 int // how many more times the processes go through a part of their faults

	mu          sync.Mutex
	happened    map[string]int
	inSnapshots int
}

// sufferAll spreads the processes' faults around the outages, and leaves all processes running.
func (c *trial) sufferAll(faults int, outages []outage) {
	c.shares = len(outages) + 1 // one before each outage, and one after the last
	for _, outage := range outages {
		c.shares += outage.shares
	}
	c.deal(faults - len(outages))
	for _, outage := range outages {
		c.sufferShare()
		outage.run()
	}
	if c.shares != 1 {
		c.t.Fatalf("%d shares of faults are left after the outages, in place of one", c.shares)
	}
	c.sufferShare()
	c.each(c.actors(), (*actor).ensureRunning)
}

func newTrial(t *testing.T, stack rig.Stack) *trial {
	return &trial{
		t: t, stack: stack, brokers: testenv.Brokers(t),
		random: rand.New(rand.NewPCG(*seed, 0)), happened: map[string]int{},
		sources: role{name: "source", points: slices.Concat(jobPoints, sourcePoints)},
		history: role{name: "history sink", points: slices.Concat(jobPoints, filesPoints)},
		merged:  role{name: "merging sink", points: slices.Concat(jobPoints, mergePoints)},
		hive:    role{name: "Hive sink", points: slices.Concat(jobPoints, hivePoints)},
		copies:  role{name: "table sink", points: slices.Concat(jobPoints, tablePoints)},
	}
}

func (c *trial) cast(r *role, s *shop, topics []string, args ...string) *actor {
	a := &actor{
		t: c.t, role: r.name, name: fmt.Sprintf("the %s of %s %v", r.name, s.Kind, topics), args: args,
		brokers: c.brokers, proxied: strings.Join(c.network.Brokers(), ","),
		topics: topics, shop: s, random: rand.New(rand.NewPCG(c.random.Uint64(), 0)), snapshotEnd: "snapshot read",
	}
	r.actors = append(r.actors, a)
	return a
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
	decks, dealt := map[*role][]string{}, map[*role]int{}
	hasUnusedFaults := func(r *role) bool { return dealt[r] < len(anyFaults)+len(r.points) }
	for count > 0 || slices.ContainsFunc(c.roles(), hasUnusedFaults) {
		for _, r := range c.roles() {
			if count <= 0 && !hasUnusedFaults(r) {
				continue
			}
			for _, a := range slices.Repeat(r.actors, max(r.weight, 1)) {
				if len(decks[r]) == 0 {
					deck := slices.Concat(anyFaults, r.points)
					c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
					decks[r] = deck
				}
				a.faults, decks[r] = append(a.faults, decks[r][0]), decks[r][1:]
				dealt[r]++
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

// awaitCopies waits until the table sinks' targets equal their sources, whose writers must be still.
func (c *trial) awaitCopies() {
	deadline := time.Now().Add(patience)
	for _, s := range c.shops {
		for _, table := range s.tables {
			want := readRows(c.t, s.Database, table)
			for _, target := range s.copies {
				for !maps.Equal(rig.Tally(want), rig.Tally(readRows(c.t, target, table))) {
					c.each(c.actors(), (*actor).checkRunning)
					if time.Now().After(deadline) {
						rig.SameRows(c.t, s.Kind+" "+table.name+": the table in "+target.Kind+" and the source", readRows(c.t, target, table), want)
						for _, a := range slices.Concat(c.sources.actors, c.copies.actors) {
							c.t.Logf("%s logged:\n%s", a.name, logTail(a.latest))
						}
						c.t.FailNow()
					}
					time.Sleep(300 * time.Millisecond)
				}
			}
		}
	}
}

// drain lets the running processes deliver the last rows, and ends them.
func (c *trial) drain() {
	c.awaitCopies()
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

func (c *trial) reportFaults(least int) {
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
	if c.total() < least || c.inSnapshots == 0 {
		c.t.Errorf("want at least %d faults, and some in snapshots", least)
	}
}
