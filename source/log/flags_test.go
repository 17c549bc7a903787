package log

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// scenario is a history without faults, whose tables have their snapshots, and which goes on by runs with --once.
type scenario struct {
	*history
	t    *testing.T
	seen map[string]int // records of each topic
}

func newScenario(t *testing.T, configure func(*Config)) *scenario {
	s := &scenario{history: newHistory(1), t: t, seen: map[string]int{}}
	s.configure, s.kafka.losesAnswer = configure, func() bool { return false }
	s.catchUp()
	for topic, records := range s.kafka.records {
		s.seen[topic] = len(records)
	}
	return s
}

func (s *scenario) once() error { return s.process(s.t.Context(), true, fakeTables) }

func (s *scenario) catchUp() {
	s.t.Helper()
	if err := s.once(); err != nil {
		s.t.Fatal(err)
	}
}

// expect compares a topic's new records with lines such as "update 1=100". A tombstone has version zero.
func (s *scenario) expect(topic string, want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range s.kafka.records[topic][s.seen[topic]:] {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d=%d", r.operation, r.id, r.version)))
	}
	s.seen[topic] = len(s.kafka.records[topic])
	if !slices.Equal(got, want) {
		s.t.Errorf("topic %s got %q, want %q", topic, got, want)
	}
}

func update(table string, id, version int64) fakeChange {
	return fakeChange{kind: db.Updated, table: table, oldID: id, id: id, version: version}
}

func deletion(table string, id int64) fakeChange {
	return fakeChange{kind: db.Deleted, table: table, oldID: id}
}

func TestChangeHeadersNameEachOperation(t *testing.T) {
	s := newScenario(t, func(c *Config) { c.ChangeHeaders = true })
	s.database.commit([]fakeChange{
		{kind: db.Inserted, table: "whole", id: 50, version: 100},
		{kind: db.Updated, table: "whole", oldID: 4, id: 4, version: 101, partial: true},
		update("whole", 1, 102),
		{kind: db.Updated, table: "whole", oldID: 2, id: 51, version: 103},
		deletion("whole", 3),
	})
	s.catchUp()
	s.expect("whole", "insert 50=100", "update 1=102", "delete 2=0", "insert 51=103", "delete 3=0", "read 4=101")
}

func TestNoDeletesKeepsRowsUntilDeletesAreTurnedOn(t *testing.T) {
	s := newScenario(t, func(c *Config) { c.NoDeletes = true })
	s.database.commit([]fakeChange{deletion("whole", 1), deletion("filtered", 1), {kind: db.Truncated, table: "partial"}})
	s.database.versions["whole"]++
	s.catchUp()
	for _, topic := range fakeTables {
		s.expect(topic)
	}
	s.configure = nil
	if err := s.once(); err == nil || !strings.Contains(err.Error(), "give --deletes") {
		t.Fatalf("without either flag: %v", err)
	}
	s.configure = func(c *Config) { c.Deletes = true }
	s.catchUp()
	s.expect("whole", "1=0")
	s.expect("filtered", "1=0")
}

func TestFlaggedRowsAreDeleted(t *testing.T) {
	s := newScenario(t, func(c *Config) { c.NoDeletes = true })
	s.configure = func(c *Config) { c.NoDeletes, c.SoftDeleteColumn = true, "version" }
	s.database.commit([]fakeChange{deletion("whole", 1), update("whole", 2, 100), {kind: db.Updated, table: "whole", oldID: 3, id: 3, version: 101, partial: true}})
	s.catchUp()
	records := s.kafka.records["whole"][s.seen["whole"]:]
	// Every version is a flag that is set, so each row that is left gets one tombstone.
	if len(records) != len(s.database.rows["whole"]) || slices.ContainsFunc(records, func(r fakeRecord) bool { return r.version != 0 || r.id == 1 }) {
		t.Errorf("records: %v", records)
	}
}

func TestGuardHoldsOnlyDeletesThatTheLogDidNotShow(t *testing.T) {
	s := newScenario(t, func(c *Config) { c.MaxDeletePercent = 10 })
	clear(s.database.rows["whole"])
	s.database.versions["whole"]++
	for range 2 { // the round stays owed
		if err := s.once(); err == nil || !strings.Contains(err.Error(), "--max-delete-percent") {
			t.Fatalf("the round gave %v", err)
		}
		s.expect("whole")
	}
	s.database.commit([]fakeChange{{kind: db.Truncated, table: "whole"}})
	s.catchUp()
	if err := s.checkTopic("whole"); err != nil {
		t.Error(err)
	}
}

func TestBadValueStopsOnlyItsTable(t *testing.T) {
	s := newScenario(t, nil)
	bad := update("whole", 1, 100)
	bad.unreadable = true
	s.database.commit([]fakeChange{bad, update("partial", 1, 101), update("whole", 2, 102)})
	if _, isBadValue := errors.AsType[*schemas.ValueError](s.once()); !isBadValue {
		t.Fatal("the bad value was not reported")
	}
	s.expect("partial", "1=101")
	s.expect("whole")
	s.catchUp()
	if err := s.checkTopic("whole"); err != nil {
		t.Error(err)
	}
}

func TestBadValueOutsideTheFilterStopsNothing(t *testing.T) {
	s := newScenario(t, nil)
	bad := update("filtered", 1, 300)
	bad.unreadable = true
	s.database.commit([]fakeChange{bad})
	s.catchUp()
	s.expect("filtered", "1=0")
}

func TestFilteredTopicThatForgetsRecordsStartsAgain(t *testing.T) {
	s := newScenario(t, func(c *Config) { c.AllowRetention = true })
	s.kafka.forgets = true
	s.database.commit([]fakeChange{update("filtered", 1, 300)})
	s.catchUp()
	s.expect("filtered", "1=0")
}

func TestTombstoneHasEveryColumnOfAMergeKey(t *testing.T) {
	config := newHistory(1).config("whole")
	config.MergeKey = []string{"id", "version"}
	shape, err := snapshot.Describe(t.Context(), config.Selection)
	if err != nil {
		t.Fatal(err)
	}
	c := newChanges(&config, shape)
	c.batch = schemas.NewBatch(shape.Out)
	reader := &fakeReader{latest: fakeChange{kind: db.Updated, oldID: 1, oldVersion: 7, id: 1, version: 8}}
	if err := c.add(reader, db.Updated, schemas.Change{}); err != nil {
		t.Fatal(err)
	}
	if want := schemas.AppendLong(schemas.AppendLong(nil, 1), 7); !c.batch.IsDeleted(0) || !slices.Equal(c.batch.Row(0), want) {
		t.Errorf("the first record is %v, and not a tombstone for %v", c.batch.Row(0), want)
	}
}

func TestPositionHasNoRoomForManyLongKeys(t *testing.T) {
	var owed offsets.Owed
	for i := range 1000 {
		if _, fit := storedKeys(&owed); i == 10 && !fit || i == 999 && fit {
			t.Errorf("%d keys fit: %v", i, fit)
		}
		owed.Add(fmt.Appendf(nil, "%2000d", i))
	}
}

func TestTableThatHasLostItsKeyIsNoLongerLogged(t *testing.T) {
	for _, dryRun := range []bool{true, false} {
		h := newHistory(1)
		h.database.keyless = "whole"
		s, config := h.newStream(true), h.config("whole")
		config.Fallback = func() stream.Source { return &Source{table: s.Add(h.config("partial")), config: h.config("partial")} }
		table := s.Add(config)
		source := table.NewSource()
		if dryRun {
			source = table.Preview()
		}
		if _, err := source.Open(t.Context()); err != nil {
			t.Fatal(err)
		}
		if slices.Equal(h.database.excluded, []string{"whole"}) == dryRun {
			t.Errorf("dry run %v: excluded %v", dryRun, h.database.excluded)
		}
	}
}

func TestCommitThatStaysInvisibleIsReported(t *testing.T) {
	s := newScenario(t, nil)
	s.database.log = append(s.database.log, &fakeTransaction{changes: []fakeChange{update("whole", 1, 100)}})
	waiting := s.newStream(true)
	waiting.config.visibilityLimit = 50 * time.Millisecond
	if err := s.attempt(t.Context(), waiting.Add(s.config("whole"))); !fault.IsTransient(err) || !strings.Contains(err.Error(), "synchronous replica") {
		t.Errorf("the attempt gave %v", err)
	}
	s.expect("whole")
}

func TestEmptyPartitionStartsNoRound(t *testing.T) {
	s := newScenario(t, nil)
	s.database.rows["whole"][1] = 100 // only a round would find it
	s.database.versions["whole"], s.database.beforeEmpty = 1, []string{"0"}
	s.catchUp()
	s.database.beforeEmpty = nil
	s.catchUp()
	s.expect("whole")
	s.database.versions["whole"], s.database.beforeEmpty = 2, []string{"0"}
	s.catchUp()
	s.expect("whole", "1=100")
}

func TestMaxRateCountsEachRowOnceAndASecondAtATime(t *testing.T) {
	const rate = 5
	s := newScenario(t, nil)
	var paced atomic.Int64
	s.configure = func(c *Config) {
		c.MaxRate, c.Pace = rate, func(_ context.Context, rows int) error {
			if rows > rate {
				t.Errorf("a write waited for %d rows", rows)
			}
			paced.Add(int64(rows))
			return nil
		}
	}
	var changes []fakeChange
	for id := range int64(20) {
		changes = append(changes, update("whole", id+1, 100+id))
	}
	s.database.commit(append(changes, update("filtered", 1, 200)))
	s.catchUp()
	if paced.Load() != 21 {
		t.Errorf("%d rows were paced", paced.Load())
	}
}
