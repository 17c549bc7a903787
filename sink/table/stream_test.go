package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

var pairs = shape("*id long", "v string")

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got the error %v, want %v", err, target)
	}
}

func TestOffsetsTableKeepsTheWholePosition(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		j := s.sink(Config{}, pairs, 2)
		j.wantFrom()
		must(t, j.write(1, "2|b"))
		must(t, j.send("1|a", "3|c"))
		caughtUp := time.Date(2024, 2, 1, 9, 0, 0, 5, time.UTC)
		p := offsets.Position{Topic: &offsets.Topic{Name: "shop.t", ID: "id-1", Next: []int64{2, 4}, Epochs: []int32{7, -1}, CaughtUp: caughtUp}}
		must(t, j.Commit(t.Context(), p))
		must(t, j.Close())

		j = s.sink(Config{}, pairs, 3)
		j.wantFrom(2, 4)
		if got := j.from.Topic; got.ID != "id-1" || !slices.Equal(got.Epochs, p.Topic.Epochs) || !got.CaughtUp.Equal(caughtUp) {
			t.Fatalf("resumes at %+v", got)
		}
		must(t, j.Close())
		must(t, j.Commit(t.Context(), p)) // with nothing new it needs no connection

		s.run("UPDATE ladle_offsets SET version = 3")
		_, err := s.start(Config{}, topic(pairs, 2))
		wantError(t, err, "version 3", "upgrade Ladle")
	})
}

func TestLastRecordWins(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		j := s.sink(Config{}, pairs, 1)
		must(t, j.send("7|a", "8|b", "7|c", "9|d"))
		s.want(all, "7|c", "8|b", "9|d")
		must(t, j.send("!7", "7|back", "8|gone", "!8", "10|brief", "!10", "!11"))
		s.want(all, "7|back", "9|d")
		j.wantStats(Stats{Inserted: 3, Updated: 1, Deleted: 1, Superseded: 4})

		j = s.sink(Config{UpdateMode: UpdateOnly}, pairs, 1)
		must(t, j.send("!7", "7|cannot come back", "9|e", "12|unmatched"))
		s.want(all, "9|e")

		caseless := map[string]string{"postgres": "citext", "sqlite": "text COLLATE NOCASE", "mysql": "varchar(9) COLLATE utf8mb4_general_ci"}
		if s.Kind == "postgres" {
			s.run("CREATE EXTENSION citext")
		}
		s.run("CREATE TABLE words (k " + caseless[s.ladle.Kind()] + " PRIMARY KEY, v int)")
		j = s.sink(Config{Table: "words"}, shape("*k string", "v int"), 1)
		j.fresh = true
		must(t, j.send("x|1", "y|2", "X|3"))
		must(t, j.send("Y|4"))
		s.want("SELECT * FROM words ORDER BY v", "X|3", "Y|4")
	})
}

func TestCreatedTableKeepsNamesAndKeysDistinct(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		odd := shape("*k string", "3rd int", "a-b int", "a.b int", "a_b int", "it's #? int")
		odd.Name = "Odd.Name"
		must(t, s.sink(Config{}, odd, 1).send("x|1|2|3|4|5", "X|6", "x |7", "é|8", "e|9"))
		s.want(`SELECT k, "a-b", "a.b", "a_b" FROM "Odd.Name" ORDER BY "3rd"`,
			"x|2|3|4", "X|null|null|null", "x |null|null|null", "é|null|null|null", "e|null|null|null")

		j, err := s.start(Config{}, topic(shape("code int", "Code int"), 1))
		if s.Kind == "postgres" {
			must(t, err)
			must(t, j.send("1|2"))
			s.want(`SELECT "Code", code FROM t`, "2|1")
			return
		}
		wantError(t, err, "differ only by case", "--columns")
	})
}

func TestFenceHoldsWithoutEviction(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		j := s.sink(Config{}, pairs, 1)
		s.run("UPDATE ladle_offsets SET owner = 'someone else'")
		wantIs(t, j.send("1|a"), fault.ErrFenced)
		must(t, j.Close())
		s.want(all)
	})
}

func TestZombiePausedInItsCommit(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		old := s.sink(Config{}, pairs, 1)
		must(t, old.send("1|a"))
		l := old.links[0]
		must(t, l.begin(t.Context()))
		must(t, old.ledger.advance(t.Context(), l.session, &offsets.Topic{}, map[int]int64{0: 99}))
		s.sink(Config{}, pairs, 1).wantFrom(1)
		wantIs(t, old.send("2|b"), fault.ErrFenced)
	}, networked...)
}

func TestParallelLanes(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		wide := shape("*id long", "s string", "n int")
		j := s.sink(Config{}, wide, 2)
		j.fresh, j.next = true, []int64{50, 70}
		must(t, j.writeInParallel(8000))
		j.flush()
		must(t, j.links[1].session.Close()) // as if the process died between the two commits
		if j.commit() == nil {
			t.Fatal("committed without a connection")
		}
		must(t, j.Close())
		s.want("SELECT count(*), max(id) FROM t", "8000|8099")

		j = s.sink(Config{}, wide, 2)
		j.wantFrom(8050, 70)
		must(t, j.writeInParallel(8000))
		must(t, j.commit())
		j.wantStats(Stats{Updated: 8000, Inserted: 8000})
		s.sink(Config{}, wide, 2).wantFrom(16050, 8070)
	}, networked...)
}

// persist does what the pipeline does about transient errors, and counts the attempts.
func (s server) persist(c Config, t *schemas.Table, partitions int, work func(*job) error) (attempts int, err error) {
	c.Retries = new(RetryState)
	for {
		attempts++
		j, err := s.start(c, topic(t, partitions))
		if err == nil {
			err = work(j)
			_ = j.Close()
		}
		if !fault.IsTransient(err) || attempts == 200 {
			return attempts, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func TestLanesThatWaitForEachOther(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run("CREATE TABLE t (id bigint PRIMARY KEY, v text)")
		attempts, err := s.persist(Config{}, pairs, 2, func(j *job) error {
			for lane := range 2 { // the same key in two partitions
				must(t, j.write(lane, "1|same"))
				must(t, j.lanes[lane].send(t.Context(), true))
			}
			return j.commit()
		})
		if must(t, err); attempts != 2 {
			t.Errorf("took %d attempts, want one with two connections and one with one", attempts)
		}
		s.want(all, "1|same")
	}, networked...)
}

func TestDeadlockVictimGoesOn(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run("CREATE TABLE t (id bigint PRIMARY KEY, v text)")
		var writers errgroup.Group
		for writer := range 2 {
			writers.Go(func() error {
				rows, plan := numbered(1, 501, fmt.Sprintf("#|writer %d", writer)), topic(pairs, 1)
				if plan.Topic += fmt.Sprint(writer); writer == 1 {
					slices.Reverse(rows)
				}
				for failures := 0; ; failures++ {
					j, err := s.start(Config{Shared: true}, plan)
					for err == nil && j.next[0] < 5000 {
						err = j.send(rows...)
					}
					if j != nil {
						_ = j.Close()
					}
					if !fault.IsTransient(err) || failures == 50 {
						return err
					}
				}
			})
		}
		must(t, writers.Wait())
		s.want("SELECT count(*), count(DISTINCT v) FROM t", "500|1")
		s.want("SELECT next_offset FROM ladle_offsets", "5000", "5000")
	})
}

func TestIdentityAndGeneratedColumns(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		identity := map[string]string{"postgres": "GENERATED ALWAYS AS IDENTITY", "mysql": "AUTO_INCREMENT"}[s.ladle.Kind()]
		s.run("CREATE TABLE t (id integer " + identity + " PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)")
		j := s.sink(Config{}, shape("*id long", "n int", "twice int"), 1)
		must(t, j.send("40|1|2"))
		must(t, j.send("40|2|4", "0|3|6"))
		s.want(all, "0|3|6", "40|2|4")
	})
}

func TestChildWaitsForItsParent(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run("CREATE TABLE shelf (id int PRIMARY KEY); CREATE TABLE t (id int PRIMARY KEY, shelf int, FOREIGN KEY (shelf) REFERENCES shelf (id))")
		boxes := shape("*id int", "shelf int")
		j := s.sink(Config{}, boxes, 1)
		if err := j.send("1|5"); !fault.IsTransient(err) {
			t.Fatalf("before the parent came, got %v", err)
		}
		must(t, j.Close())
		s.run("INSERT INTO shelf VALUES (5)")
		must(t, s.sink(Config{}, boxes, 1).send("1|5"))

		c, orphan := Config{ParentWait: 300 * time.Millisecond}, func(j *job) error { return j.send("2|5", "3|6") }
		attempts, err := s.persist(c, boxes, 1, orphan)
		if wantError(t, err, "line 3, key id=3", "foreign key"); attempts < 2 || fault.IsTransient(err) {
			t.Fatalf("gave %v after %d attempts", err, attempts)
		}
		c.BadRows, _ = newLog(t, badrows.Config{Max: 1})
		_, err = s.persist(c, boxes, 1, orphan)
		must(t, err)
		s.want(all, "1|5", "2|5")
	})
}

func TestNULByte(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		rows := append(numbered(1, 500, "#|fine"), "500|ab\x00cd")
		wantError(t, s.sink(Config{}, pairs, 1).send(rows...), "table t", "column v", "line 500, key id=500", "NUL byte at offset 2")
		log, _ := newLog(t, badrows.Config{Max: 1})
		must(t, s.sink(Config{BadRows: log}, pairs, 1).send(rows...))
		s.want("SELECT count(*) FROM t", "499")
	}, "postgres")
}

func TestTargetFollowsTheSource(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		must(t, s.sink(Config{}, shape("*id int", "s string(3)", "d decimal(4,1)", "gone int"), 1).send("1|abc|1.5|1", "2|b|2.5|2"))
		s.run("ALTER TABLE t ADD COLUMN note varchar(20)")
		wider := shape("*id long", "s string(9)", "d decimal(30,2)", "note string", "grade int")
		must(t, s.sink(Config{}, wider, 1).send("2|b|2.51|n|3", "5000000000|abcdefghi|1234567890123456789.25|n|4"))
		s.want("SELECT id, s, gone, note, grade FROM t ORDER BY 1", "1|abc|1|null|null", "2|b|null|n|3", "5000000000|abcdefghi|null|n|4")
		s.want("SELECT d FROM t WHERE id > 1 ORDER BY id", "2.51", "1234567890123456789.25")
	})
}

func TestWideningKeepsTheRestOfAColumn(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		s.run("CREATE TABLE t (id int PRIMARY KEY, s varchar(3) NOT NULL DEFAULT 'abc', narrow varchar(2))")
		must(t, s.sink(Config{}, shape("*id int", "s string(3)", "narrow string"), 1).send("1|a|a"))
		j := s.sink(Config{}, shape("*id int", "s string(9)", "narrow string"), 1)
		must(t, j.send("2|abcdefghi|b"))
		s.run("INSERT INTO t (id) VALUES (3)")
		s.want("SELECT s FROM t ORDER BY id", "a", "abcdefghi", "abc")
		wantError(t, j.send("4|a|too long"), "column narrow")
	}, networked...)
}

func TestDroppedTargetStopsTheSink(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		j := s.sink(Config{}, pairs, 1)
		must(t, j.send("1|a"))
		s.run("DROP TABLE t")
		_, err := s.start(Config{}, topic(pairs, 1))
		wantError(t, err, "was dropped", "ladle replay")
		s.run("CREATE TABLE t (id bigint PRIMARY KEY, v text)")
		wantIs(t, j.send("2|b"), fault.ErrReopen)
		must(t, j.Close())
		_, err = s.start(Config{}, topic(pairs, 1))
		wantError(t, err, "created again", "ladle replay")

		replay := s.sink(Config{Replay: true}, pairs, 1)
		must(t, replay.send("1|a", "2|b"))
		must(t, replay.Finish(t.Context()))
		s.run("ALTER TABLE t ADD COLUMN mine int; CREATE INDEX by_mine ON t (mine)")
		s.sink(Config{}, pairs, 1).wantFrom(2)
	})
}

func TestTargetAlteredWhileRunning(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		j := s.sink(Config{}, shape("n int"), 1)
		must(t, j.send("1"))
		s.run("ALTER TABLE t ALTER COLUMN n TYPE real") // as long as an int, in binary COPY
		wantIs(t, j.send("2"), fault.ErrReopen)
	}, "postgres")
}

// alteringDatabase changes the table once, just after its columns have been read to open a sink.
type alteringDatabase struct {
	db.Database
	alter func()
}

func (d *alteringDatabase) Inspect(ctx context.Context, name string) (*db.TargetTable, error) {
	target, err := d.Database.Inspect(ctx, name)
	if err == nil && target.Table.Name == "t" && d.alter != nil {
		d.alter()
		d.alter = nil
	}
	return target, err
}

func TestTargetAlteredWhileOpening(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		for _, plan := range []stream.Plan{{Table: shape("n int")}, topic(shape("n int"), 1)} {
			s.run("DROP TABLE IF EXISTS t; CREATE TABLE t (n int)")
			alter := func() { s.run("ALTER TABLE t ALTER COLUMN n TYPE real") }
			sink, err := New(Config{Database: &alteringDatabase{s.ladle, alter}, Table: "t"})
			must(t, err)
			_, err = sink.Open(t.Context(), plan)
			wantError(t, err, "altered just now")
			must(t, sink.Close())
		}
	}, "postgres")
}

func TestReplay(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		running := s.sink(Config{}, pairs, 1)
		must(t, running.send("1|a", "2|b"))
		s.run(`UPDATE t SET v = 'damaged'; INSERT INTO t VALUES (99, 'stray');
			CREATE TABLE child (id bigint, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE); INSERT INTO child VALUES (1)`)
		records := []string{"1|a", "2|b", "3|c", "!2"}

		killed := s.sink(Config{Replay: true}, pairs, 1)
		killed.wantFrom()
		must(t, killed.send(records...))
		must(t, killed.Close())

		replay := s.sink(Config{Replay: true}, pairs, 1)
		must(t, replay.send(records...))
		must(t, running.send("3|meanwhile"))
		s.want(all, "1|damaged", "2|damaged", "3|meanwhile", "99|stray")
		must(t, replay.Finish(t.Context()))
		s.want(all, "1|a", "3|c")
		s.want("SELECT * FROM child", "1")

		wantIs(t, running.send("!2"), fault.ErrReopen)
		must(t, running.Close())
		s.sink(Config{}, pairs, 1).wantFrom(4)

		partial := topic(pairs, 1)
		partial.Partial = true
		_, err := s.start(Config{Replay: true}, partial)
		wantError(t, err, "--last-value")
	})
}

func TestTopicWithoutAKey(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		events := shape("v string")
		must(t, s.sink(Config{}, events, 1).send("a", "a"))
		replay := s.sink(Config{Replay: true}, events, 1)
		must(t, replay.send("a", "a", "b"))
		must(t, replay.Finish(t.Context()))
		s.want("SELECT v FROM t ORDER BY v", "a", "a", "b")
	})
}

func TestCheckWritesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, s server) {
		sink, err := New(Config{Database: s.ladle})
		must(t, err)
		summary, err := sink.Check(t.Context(), topic(pairs, 1))
		must(t, err)
		tables, err := s.ladle.Tables(t.Context())
		if must(t, err); len(tables) > 0 || !strings.Contains(summary, "CREATE TABLE") {
			t.Fatalf("left %v, and said %q", tables, summary)
		}
	})
}
