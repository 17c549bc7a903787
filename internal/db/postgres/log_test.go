package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const twoTables = "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE u (id int PRIMARY KEY);"

func TestLogGivesEachKindOfChange(t *testing.T) {
	f := newLog(t, twoTables+"CREATE TABLE other (id int)")
	summary, err := f.log.Check(t.Context())
	dbtest.Check(t, err)
	contains(t, summary, "will be made", "slots", "senders")
	f.start("t", "u")
	f.exec(`INSERT INTO t VALUES (1, 'a'), (2, NULL); INSERT INTO other VALUES (1); UPDATE other SET id = 2;
		UPDATE t SET v = 'b' WHERE id = 1; UPDATE t SET id = 3 WHERE id = 2; DELETE FROM t WHERE id = 1; TRUNCATE t, u, other`)
	f.exec("BEGIN; INSERT INTO u VALUES (1); SAVEPOINT s; INSERT INTO u VALUES (2); ROLLBACK TO s; COMMIT; BEGIN; INSERT INTO u VALUES (3); ROLLBACK")
	f.expect("t +1,a", "t +2,NULL", "t +1,b", "t -2 +3,NULL", "t -1", "t truncated", "u truncated", "u +1")
	dbtest.Check(t, f.reader.AwaitVisible(t.Context()))
	if age := time.Since(f.reader.CommitTime()); age < -time.Hour || age > time.Hour || !strings.Contains(f.reader.CommitPlace(), "/") {
		t.Errorf("the commit is %v old, at %s", age, f.reader.CommitPlace())
	}
	if status := f.watch(`"public"."t"`, `"public"."missing"`); len(status.Tables) != 1 || status.HeldBytes <= 0 || status.RoomBytes <= 0 {
		t.Errorf("status %+v", status)
	}

	_, err = f.log.Drop(t.Context(), false)
	contains(t, err, "stop the Ladle that reads it")
	dbtest.Check(t, f.reader.Close())
	both := []string{"replication slot " + f.log.slot, "publication " + f.log.publication}
	for i, want := range [][]string{both, both, nil} {
		dropped, err := f.log.Drop(t.Context(), i == 0)
		dbtest.Check(t, err)
		dbtest.Equal(t, "dropped", dropped, want)
	}
}

func TestLogResumesAfterEveryEvent(t *testing.T) {
	f := newLog(t, twoTables).start("t", "u")
	f.exec("INSERT INTO t VALUES (1, 'a'), (2, 'b'); TRUNCATE t, u; ALTER TABLE u ADD n int; INSERT INTO u VALUES (1)")
	f.exec("SELECT pg_logical_emit_message(true, 'other', 'x'), pg_logical_emit_message(false, 'ladle', 'y')")
	f.exec("INSERT INTO u VALUES (2); DELETE FROM u WHERE id = 1")
	var changes []string
	passed := map[offsets.LogPosition]int{f.reader.Position(): 0}
	f.each(func(event db.LogEvent, table *schemas.Table) {
		changes = append(changes, f.show(event, table))
		passed[f.reader.Position()] = len(changes)
	})
	passed[f.reader.Position()] = len(changes)
	if len(changes) != 7 || len(passed) != 9 {
		t.Fatalf("%d positions for %q", len(passed), changes)
	}
	for position, n := range passed {
		earlier := f.reader
		if gap := f.open(position); gap != "" || f.reader.Position() != position {
			t.Fatalf("from %+v: at %+v, gap %q", position, f.reader.Position(), gap)
		}
		f.expect(changes[n:]...)
		if err := untilError(earlier); !fault.IsTransient(err) {
			t.Fatalf("the evicted reader: %v", err)
		}
	}
}

func untilError(reader db.LogReader) error {
	for giveUp := time.Now().Add(2 * time.Minute); ; {
		if event, err := reader.Next(giveUp); err != nil || event.Kind == db.TimedOut {
			return err
		}
	}
}

func TestSlotMovesOnlyWhenAcknowledged(t *testing.T) {
	f := newLog(t, twoTables).start("t")
	confirmed := fmt.Sprintf("(SELECT confirmed_flush_lsn::text FROM pg_replication_slots WHERE slot_name = '%s')", f.log.slot)
	start := f.reader.Position()
	f.exec("INSERT INTO t VALUES (1, 'a')")
	f.expect("t +1,a")
	f.reader.Acknowledge(offsets.LogPosition{History: "another", After: f.reader.Position().After})
	dbtest.Check(t, f.reader.Close())
	if got := f.value("SELECT " + confirmed); got != start.After {
		t.Fatalf("the slot moved from %s to %s", start.After, got)
	}

	// Changes of other tables move the position, so that an idle slot holds nothing.
	f.open(start)
	f.expect("t +1,a")
	f.exec("INSERT INTO u VALUES (1)")
	end := f.watch().End
	if f.reader.Reached(f.reader.Position(), end) {
		t.Fatal("the end is reached before it is read")
	}
	for !f.reader.Reached(f.reader.Position(), end) {
		if event := f.next(); event.Kind != db.Committed {
			t.Fatalf("event %+v", event)
		}
	}
	f.reader.Acknowledge(f.reader.Position())
	f.eventually(fmt.Sprintf("SELECT %s = '%s'", confirmed, f.reader.Position().After))

	f.expect()
	f.reader.Acknowledge(f.reader.Position())
	dbtest.Check(t, f.reader.Close())
	f.eventually(fmt.Sprintf("SELECT %s = '%s'", confirmed, f.reader.Position().After))
}

func TestNextEndsAtItsDeadlineAndOnClose(t *testing.T) {
	f := newLog(t, twoTables).start("t")
	for deadline, kind := time.Now().Add(20*time.Millisecond), db.Committed; kind != db.TimedOut; {
		event, err := f.reader.Next(deadline)
		dbtest.Check(t, err)
		kind = event.Kind
	}
	f.exec("INSERT INTO t VALUES (1, 'a')")
	for past, kind := time.Now(), db.TimedOut; kind != db.Inserted; {
		event, err := f.reader.Next(past)
		dbtest.Check(t, err)
		kind = event.Kind
	}
	ended := make(chan error)
	go func() { ended <- untilError(f.reader) }()
	dbtest.Check(t, f.reader.Close())
	if err := <-ended; !errors.Is(err, errReaderClosed) {
		t.Errorf("Next: %v", err)
	}
	if err := f.reader.Fence(t.Context(), 1); !errors.Is(err, errReaderClosed) {
		t.Errorf("Fence: %v", err)
	}
}
