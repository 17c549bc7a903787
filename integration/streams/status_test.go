package streams

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

type source = status.Job

// source is zero until the table has reported.
func (s *shop) source(table string) source {
	var shown status.Table
	if json.Unmarshal([]byte(s.status("--json", "--topic", s.Name+"."+table).Stdout), &shown) != nil || shown.Source == nil {
		return source{}
	}
	return *shown.Source
}

func (s *shop) await(table string, wanted func(source) bool) (found source) {
	s.t.Helper()
	rig.Await(s.t, func() error {
		if found = s.source(table); !wanted(found) {
			time.Sleep(400 * time.Millisecond)
			return fmt.Errorf("table %s is not as wanted:\n%v", table, s.status())
		}
		return nil
	})
	return found
}

func keepsUp(j source) bool {
	return j.Phase == "streaming" && j.Log != nil && j.Lag != nil && j.Lag.Seconds == 0 && j.Warning == ""
}

func (s *shop) awaitKeepingUp(tables ...string) {
	s.t.Helper()
	for _, table := range tables {
		s.await(table, keepsUp)
	}
}

func (s *shop) awaitMetrics(process *rig.Process, texts ...string) {
	s.t.Helper()
	rig.Await(s.t, func() error {
		response, err := http.Get(regexp.MustCompile(`http://[\d.:]+`).FindString(process.Log()) + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // a part lacks the texts
		return hasAll(string(body), texts...)
	})
}

// statusOffset is that of the latest status record of a table's source.
func (s *shop) statusOffset(table string) (offset int64) {
	client := kafka.NewClient(kafka.Config{Brokers: []string{s.brokers}})
	defer client.Close()
	ctx, key := s.t.Context(), status.Name{Topic: s.Name + "." + table}.Key()
	topic, err := client.Describe(ctx, status.LogName)
	if err != nil {
		s.t.Fatal(err)
	}
	ends, err := client.Ends(ctx, topic)
	if err == nil {
		err = client.Read(ctx, kafka.Reading{Topic: topic, Partitions: []int{0}, From: []int64{0}, To: ends, Each: func(records *kafka.Records) error {
			for r := new(kafka.Record); records.Next(r); {
				if string(r.Key) == key {
					offset = r.Offset
				}
			}
			return nil
		}})
	}
	if err != nil || offset == 0 {
		s.t.Fatalf("no record of %s: %v", key, err)
	}
	return offset
}

func TestStatusShowsTheStreamAndItsOwedRounds(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *shop) {
		room, metric := "of WAL for it, with room for", "ladle_log_room_bytes{stream="
		if s.Kind != "postgres" {
			room, metric = "Ladle can be down for", "ladle_log_room_seconds{stream="
		}
		process := s.follow("a,b", "--listen", "127.0.0.1:0")
		s.awaitKeepingUp("a", "b")
		s.awaitStatus("log stream", "from commit to Kafka", room)
		s.awaitMetrics(process, "ladle_log_lag_seconds{stream=", metric)
		s.await("b", func(b source) bool { return b.Rows == 1 })
		idle := s.statusOffset("b")
		for rows := int64(3); rows <= 4; rows++ {
			s.exec("INSERT INTO a VALUES (%d, 0)", rows)
			s.await("a", func(a source) bool { return a.Rows == rows })
		}
		if s.statusOffset("b") != idle {
			t.Error("an idle table has rewritten its status")
		}
		var many []string
		for id := range 2000 {
			many = append(many, fmt.Sprintf("(%d, 0)", 10+id))
		}
		s.exec("INSERT INTO a VALUES %s", strings.Join(many, ", "))
		s.await("a", func(a source) bool { return a.Rows == int64(4+len(many)) })
		expect(t, process.Stop(syscall.SIGTERM), 0)

		// Both tables lose their place, and the delete guard holds the round of one.
		expect(t, s.run("drop-stream"), 0)
		s.exec("DELETE FROM a WHERE id > 1; UPDATE b SET v = 2")
		process = s.follow("a,b", "--listen", "127.0.0.1:0")
		s.await("b", func(b source) bool { return keepsUp(b) && b.SettledRound != nil && b.Mended == 1 })
		s.await("a", func(a source) bool { return a.OwedRound != nil && a.Warning != "" && a.Lag.Seconds > 1 })
		expect(t, s.status("--max-lag", "1s"), 3, "until it has been compared with its topic, because", "was compared with its topic at")
		s.awaitMetrics(process, `ladle_round_owed{group="",role="source",table="a",target="",topic="`+s.Name+`.a"} 1`)
		expect(t, process.Stop(syscall.SIGTERM), 0)
		expect(t, s.run("drop-stream"), 0)
	})
}

func TestVerifyRepairAndResetBesideAStream(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *shop) {
		replica := testenv.SQLite(t)
		file := writeFile(t, "version: 1\ndefaults:\n  brokers: %s\nsources:\n  - connect: %s\n    table: [a, b]\n    incremental: log\n"+
			"sinks:\n  - topic: %s.*\n    connect: %s\n", s.brokers, s.URL, s.Name, replica.URL)
		process := rig.Start(t, "run", file)
		s.awaitKeepingUp("a")
		rig.Await(t, func() error { return s.differs(replica, "a") })

		verifying := rig.Start(t, "verify", "--pipeline", file, "--table", "a", "--wait", "1m")
		for id, verified := 100, false; !verified; id++ {
			s.exec("INSERT INTO a VALUES (%d, 0); DELETE FROM a WHERE id = %[1]d - 5", id)
			select {
			case <-verifying.Done():
				verified = true
			case <-time.After(20 * time.Millisecond):
			}
		}
		expect(t, verifying.Wait(), 0)

		rig.Await(t, func() error { return s.differs(replica, "a") })
		replica.Exec(t, "UPDATE a SET v = -1 WHERE id = 1")
		verify := s.args("verify", "--table", "a", "--target-connect", replica.URL, "--settle", "300ms")
		expect(t, rig.Run(t, verify...), 3)
		expect(t, rig.Run(t, append(verify, "--repair")...), 0)
		if err := s.differs(replica, "a"); err != nil {
			t.Fatal(err)
		}

		replica.Exec(t, "INSERT INTO a VALUES (50, 0)")
		expect(t, rig.Run(t, "reset", "--pipeline", file, "--topic", s.Name+".a"), 0)
		rig.Await(t, func() error { return s.differs(replica, "a") })
		s.exec("DELETE FROM a WHERE id = 2; UPDATE b SET v = 4")
		for _, table := range []string{"a", "b"} {
			rig.Await(t, func() error { return s.differs(replica, table) })
		}
		expect(t, process.Stop(syscall.SIGTERM), 0)
		expect(t, rig.Run(t, "drop-stream", "--pipeline", file), 0, "removed")
	})
}
