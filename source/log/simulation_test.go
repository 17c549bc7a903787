package log

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
)

var histories = flag.Int("histories", 200, "how many histories to simulate")

// The tables of a simulation. The log gives every row of the first whole, and
// some rows of the second in part. The third is followed under --where.
var fakeTables = []string{"whole", "partial", "filtered"}

const (
	writers       = 3
	keysPerWriter = 8
	writes        = 40 // by each writer
)

// history is one run of the real stream against a fake database and a fake Kafka. The seed
// decides the writes and the faults, and the scheduler how they interleave.
type history struct {
	database *fakeDatabase
	kafka    *fakeKafka
	version  atomic.Int64
	// exclusive is taken whole by a truncate or a rewrite, which locks out the writers.
	exclusive sync.RWMutex
	// lossless means that nothing happens that lets a version of the first table be skipped.
	lossless bool
	// configure, if set, gives each table its flags.
	configure func(*Config)
}

func newHistory(seed uint64) *history {
	d := &fakeDatabase{random: rand.New(rand.NewPCG(seed, 17)), rows: map[string]map[int64]int64{}, versions: map[string]int{}}
	h := &history{database: d, lossless: seed%2 == 0}
	h.kafka = &fakeKafka{positions: map[string][]byte{}, records: map[string][]fakeRecord{}, losesAnswer: func() bool { return d.intN(40) == 0 }}
	if seed%3 == 0 {
		h.configure = func(c *Config) { c.mostOwedKeys, c.ChangeHeaders = 3, true }
	}
	for _, table := range fakeTables {
		d.rows[table] = map[int64]int64{}
		for id := range int64(writers * keysPerWriter) {
			d.rows[table][id+1] = h.version.Add(1)
		}
	}
	return h
}

// write changes only its own keys, so it needs no row locks.
func (h *history) write(writer int) {
	d := h.database
	for range writes {
		h.exclusive.RLock()
		var changes []fakeChange
		for _, table := range fakeTables[d.intN(len(fakeTables)):] {
			key := func() int64 { return int64(d.intN(keysPerWriter)*writers + writer + 1) }
			id, otherID := key(), key()
			d.mu.Lock()
			exists, otherExists := d.rows[table][id] != 0, d.rows[table][otherID] != 0
			d.mu.Unlock()
			change := fakeChange{kind: db.Updated, table: table, oldID: id, id: id, version: h.version.Add(1), partial: table != "whole" && d.intN(2) == 0}
			switch choice := d.intN(6); {
			case !exists:
				change.kind = db.Inserted
			case choice == 0:
				change.kind = db.Deleted
			case choice == 1 && !otherExists:
				change.id = otherID
			}
			changes = append(changes, change)
		}
		d.commit(changes)
		h.exclusive.RUnlock()
	}
}

// disturb does, while no process runs, one of the things that call for a round.
func (h *history) disturb() {
	h.exclusive.Lock()
	defer h.exclusive.Unlock()
	d := h.database
	table, choice := fakeTables[d.intN(len(fakeTables))], d.intN(6)
	if choice == 0 {
		d.commit([]fakeChange{{kind: db.Truncated, table: table}})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch choice {
	case 1:
		d.slot = len(d.log)
	case 2:
		d.versions[table]++
		for id := range d.rows[table] {
			d.rows[table][id] = h.version.Add(1)
		}
	}
}

func (h *history) newStream(once bool) *Stream {
	return NewStream(StreamConfig{
		Name: "shop", Log: fakeLog{database: h.database}, Once: once,
		NewTransaction: func() stream.Transaction { return &fakeProducer{fakeKafka: h.kafka} },
	})
}

func (h *history) config(name string) Config {
	config := Config{Selection: snapshot.Selection{Database: h.database, Table: name}, Topic: name, Workers: 2, MaxDeletePercent: 100, mostReadRows: 4}
	if name == "filtered" {
		config.Where = fakeFilter
	}
	if h.configure != nil {
		h.configure(&config)
	}
	return config
}

// process runs the tables until ctx ends or, with once, until they have caught up.
func (h *history) process(ctx context.Context, once bool, names []string) error {
	s := h.newStream(once)
	var tables []*Table
	for _, name := range names {
		tables = append(tables, s.Add(h.config(name)))
	}
	failures := make([]error, len(tables))
	var jobs sync.WaitGroup
	for i, table := range tables {
		jobs.Go(func() {
			err := h.attempt(ctx, table)
			for ctx.Err() == nil && (fault.IsTransient(err) || errors.Is(err, fault.ErrReopen)) {
				err = h.attempt(ctx, table)
			}
			table.Ended(ctx.Err() != nil)
			if ctx.Err() == nil {
				failures[i] = err
			}
		})
	}
	jobs.Wait()
	return errors.Join(failures...)
}

func (h *history) attempt(ctx context.Context, table *Table) error {
	source := table.NewSource()
	defer source.Close()
	plan, err := source.Open(ctx)
	if err != nil {
		return err
	}
	transaction, err := plan.Join(ctx)
	if err != nil {
		return err
	}
	from, err := h.kafka.position(table.config.Topic)
	if err != nil {
		return err
	}
	if err := plan.Resume(ctx, from); err != nil {
		return err
	}
	return source.Run(ctx, from, fakeOutput{transaction.(*fakeProducer), table.config.Topic})
}

// run crashes or stops one process after another while the writers work, and lets the last catch up.
func (h *history) run(ctx context.Context) error {
	var writing sync.WaitGroup
	var running atomic.Int64
	running.Store(writers)
	for writer := range writers {
		writing.Go(func() {
			defer running.Add(-1)
			h.write(writer)
		})
	}
	defer writing.Wait()
	for running.Load() > 0 {
		names, crashes := fakeTables, h.database.intN(3) > 0
		if !h.lossless && h.database.intN(5) == 0 {
			names = names[1:]
		}
		life, end := context.WithCancel(ctx)
		lifetime := time.Duration(10+h.database.intN(150)) * time.Millisecond
		if h.database.intN(8) == 0 { // so that some get far even on a busy machine
			lifetime *= 4
		}
		timer := time.AfterFunc(lifetime, func() {
			end()
			if crashes {
				h.kafka.crash()
			}
		})
		err := h.process(life, false, names)
		timer.Stop()
		end()
		if err != nil {
			return err
		}
		if !h.lossless {
			h.disturb()
		}
	}
	if err := h.process(ctx, true, fakeTables); err != nil {
		return err
	}
	return errors.Join(h.checkTopic("whole"), h.checkTopic("partial"), h.checkTopic("filtered"), h.checkNoVersionIsSkipped())
}

func (h *history) checkTopic(table string) error {
	state, newest := map[int64]int64{}, map[int64]int64{}
	for _, record := range h.kafka.records[table] {
		_, isKnown := newest[record.id]
		switch {
		case record.fresh && isKnown:
			return fmt.Errorf("%s: key %d is called fresh, and is not", table, record.id)
		case record.version == 0 && table == "filtered" && state[record.id] == 0:
			return fmt.Errorf("%s: key %d has a tombstone, and no row before it", table, record.id)
		case record.version == 0:
			delete(state, record.id)
			newest[record.id] = max(newest[record.id], 1)
		case record.version <= newest[record.id]:
			return fmt.Errorf("%s: key %d has version %d after %d", table, record.id, record.version, newest[record.id])
		default:
			state[record.id], newest[record.id] = record.version, record.version
		}
	}
	wanted := maps.Clone(h.database.rows[table])
	maps.DeleteFunc(wanted, func(id, version int64) bool { return table == "filtered" && !meets(fakeFilter, id, version) })
	if !maps.Equal(state, wanted) {
		return fmt.Errorf("%s: the topic ends as %v, and the table as %v", table, state, wanted)
	}
	return nil
}

// checkNoVersionIsSkipped looks for every change after the first that the log brought.
func (h *history) checkNoVersionIsSkipped() error {
	if !h.lossless {
		return nil
	}
	fromLog := map[int64]bool{}
	for _, record := range h.kafka.records["whole"] {
		fromLog[record.version] = !record.fresh
	}
	hasJoined := false
	for _, transaction := range h.database.log {
		for _, change := range transaction.changes {
			if change.table != "whole" || change.kind == db.Deleted {
				continue
			}
			if hasJoined && !fromLog[change.version] {
				return fmt.Errorf("whole: key %d lacks version %d", change.id, change.version)
			}
			hasJoined = fromLog[change.version]
		}
	}
	return nil
}

// simulate gives the failures of that many histories. They mostly sleep, so many run at once.
func simulate(t *testing.T, count int, prepare func(*fakeDatabase)) (failures []error) {
	var mu sync.Mutex
	var next atomic.Int64
	var runners sync.WaitGroup
	for range 25 {
		runners.Go(func() {
			for seed := next.Add(1); seed <= int64(count); seed = next.Add(1) {
				h := newHistory(uint64(seed))
				prepare(h.database)
				if err := h.run(t.Context()); err != nil {
					mu.Lock()
					failures = append(failures, fmt.Errorf("seed %d: %w", seed, err))
					mu.Unlock()
				}
			}
		})
	}
	runners.Wait()
	return failures
}

func TestSimulation(t *testing.T) {
	if failures := simulate(t, *histories, func(*fakeDatabase) {}); len(failures) > 0 {
		t.Fatalf("%d of %d histories went wrong:\n%v", len(failures), *histories, errors.Join(failures[:min(len(failures), 5)]...))
	}
}

func TestSimulationNeedsEachWait(t *testing.T) {
	for name, takeOut := range map[string]func(*fakeDatabase){
		"for commits to be visible": func(d *fakeDatabase) { d.skipsWait = true },
		"for the fence":             func(d *fakeDatabase) { d.skipsFence = true },
	} {
		t.Run(name, func(t *testing.T) {
			var failures []error
			for try := 0; try < 5 && len(failures) == 0; try++ { // on a busy machine, a process may crash before it reads
				failures = simulate(t, *histories, takeOut)
			}
			if len(failures) == 0 {
				t.Fatal("no history went wrong without this wait, so the simulation does not test it")
			}
			t.Logf("%d of %d histories went wrong, such as %v", len(failures), *histories, failures[0])
		})
	}
}
