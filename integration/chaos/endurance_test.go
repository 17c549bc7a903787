package chaos

import (
	"bufio"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

var (
	enduranceParts = flag.String("endurance", "", "parts of TestEndurance to run: held,update,snapshot")
	holdFor        = flag.Duration("hold", 10*time.Minute, "how long the held transaction stays open")
	changeRate     = flag.Int("rate", 5000, "changes a second meanwhile")
	largeRows      = flag.Int("rows", 3_000_000, "size of the large update, and of the snapshot")
)

// TestEndurance measures a source on PostgreSQL, with its default settings. It needs a quiet machine.
func TestEndurance(t *testing.T) {
	if *enduranceParts == "" {
		t.Skip("run by make endurance")
	}
	parts := map[string]func(*testing.T){"held": heldTransaction, "update": largeUpdate, "snapshot": killedSnapshot}
	for name := range strings.SplitSeq(*enduranceParts, ",") {
		if parts[name] == nil {
			t.Fatalf("-endurance has no part %q", name)
		}
		t.Run(name, parts[name])
	}
}

func startDefaultSource(t *testing.T, database testenv.Database, table, check, topic string, more ...string) *rig.Process {
	return rig.Start(t, append([]string{"source", "--verbose", "--brokers", testenv.Brokers(t), "--connect", database.URL,
		"--table", table, "--topic", topic, "--incremental", "lastmodified", "--check-column", check}, more...)...)
}

// watchKeys passes the integer key of each committed record, as kcat receives it,
// until stop is called. Without follow, stop first waits for the topic's end.
func watchKeys(t *testing.T, topic string, follow bool, each func(id int64)) (stop func()) {
	mode := map[bool]string{true: "-u", false: "-e"}[follow]
	kcat := exec.Command("kcat", "-b", testenv.Brokers(t), "-Cq", mode, "-t", topic, "-X", "isolation.level=read_committed", "-f", "%K\n%k")
	output, err := kcat.StdoutPipe()
	if err == nil {
		err = kcat.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for keys := bufio.NewReader(output); ; {
			line, _ := keys.ReadString('\n')
			size, _ := strconv.Atoi(strings.TrimSpace(line))
			key := make([]byte, size)
			if _, err := io.ReadFull(keys, key); err != nil || size == 0 {
				return
			}
			const header = 10 // the marker and the fingerprint; a union's branch may follow
			id, length := binary.Varint(key[header:])
			if header+length < size {
				id, _ = binary.Varint(key[header+length:])
			}
			each(id)
		}
	})
	stop = sync.OnceFunc(func() {
		if follow {
			_ = kcat.Process.Kill()
		}
		reading.Wait()
		_ = kcat.Wait() // what it failed to read is missed by the counts
	})
	t.Cleanup(stop)
	return stop
}

// requireEachKey fails unless the topic has each id from 1 to rows so many times, and no other.
func requireEachKey(t *testing.T, topic string, rows, times int) {
	t.Helper()
	counts, wrong := make([]int, rows), 0
	watchKeys(t, topic, false, func(id int64) {
		if id < 1 || id > int64(rows) {
			wrong++
		} else {
			counts[id-1]++
		}
	})()
	if wrong += len(slices.DeleteFunc(counts, func(n int) bool { return n == times })); wrong > 0 {
		t.Errorf("%d of %d keys are not in the topic %d times", wrong, rows, times)
	}
}

// rowsFetched is how many rows of a table PostgreSQL has read for anyone.
func rowsFetched(t *testing.T, database testenv.Database, table string) int {
	n, _ := strconv.Atoi(database.Strings(t, "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = $1", table)[0][0])
	return n
}

// settledRowsFetched waits for other sessions to end, which is when they report their last counts.
func settledRowsFetched(t *testing.T, database testenv.Database, table string) int {
	awaitValue(t, database, `SELECT count(*) FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()`, "0")
	return rowsFetched(t, database, table)
}

func cpuTime(t *testing.T, p *rig.Process) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
	if err != nil {
		t.Fatal(err)
	}
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[13])
	system, _ := strconv.Atoi(fields[14])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// steadyLoad inserts rows in batches, and times each row from its commit to its arrival.
type steadyLoad struct {
	batchRows int64
	written   atomic.Int64 // the greatest id
	heldCame  atomic.Pointer[time.Time]

	mu          sync.Mutex
	committedAt []time.Time // by batch
	delays      []time.Duration
}

const (
	heldID           = 1 // the load's ids follow it
	batchesPerSecond = 10
)

func (l *steadyLoad) write(ctx context.Context, database testenv.Database) error {
	l.written.Store(heldID)
	for next := time.Now(); pause(ctx, time.Until(next)); next = next.Add(time.Second / batchesPerSecond) {
		last := l.written.Load()
		_, err := database.DB.Exec("INSERT INTO t SELECT n, md5(n::text) FROM generate_series($1::bigint, $2) n", last+1, last+l.batchRows)
		if err != nil {
			return err
		}
		l.mu.Lock()
		l.committedAt = append(l.committedAt, time.Now())
		l.mu.Unlock()
		l.written.Add(l.batchRows)
	}
	return nil
}

func (l *steadyLoad) arrived(id int64) {
	if id == heldID {
		l.heldCame.Store(new(time.Now()))
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var delay time.Duration // stays zero for a row that overtook the answer to its commit
	if batch := int((id - heldID - 1) / l.batchRows); batch < len(l.committedAt) {
		delay = time.Since(l.committedAt[batch])
	}
	l.delays = append(l.delays, delay)
}

// period is the figures of one stretch of time.
type period struct {
	median, p99     time.Duration
	fetchedPerRow   float64
	cpuShare, ratio float64 // ratio is of the rows written to those planned
}

func (l *steadyLoad) measure(t *testing.T, name string, database testenv.Database, source *rig.Process) period {
	length := *holdFor / 10
	written, fetched, cpu := l.written.Load(), rowsFetched(t, database, "t"), cpuTime(t, source)
	time.Sleep(length)
	l.mu.Lock()
	delays := l.delays
	l.delays = nil
	l.mu.Unlock()
	if len(delays) == 0 {
		t.Fatalf("%s: no row arrived:\n%s", name, logTail(source))
	}
	slices.Sort(delays)
	rows := float64(l.written.Load() - written)
	p := period{
		median: delays[len(delays)/2], p99: delays[len(delays)*99/100], ratio: rows / length.Seconds() / float64(*changeRate),
		fetchedPerRow: float64(rowsFetched(t, database, "t")-fetched) / rows, cpuShare: float64(cpuTime(t, source)-cpu) / float64(length),
	}
	t.Logf("%-8s %5.0f rows/s; delay %.2f s, p99 %.2f s; %.2f rows fetched per new row; CPU %4.1f%%; peak %d MB",
		name, rows/length.Seconds(), p.median.Seconds(), p.p99.Seconds(), p.fetchedPerRow, 100*p.cpuShare, peakMemory(t, source)>>20)
	return p
}

func heldTransaction(t *testing.T) {
	database, topic := testenv.Postgres(t), newTopic(t)
	database.Exec(t, "CREATE TABLE t (id bigint PRIMARY KEY, note text, stamp timestamptz DEFAULT now()); CREATE INDEX ON t (stamp)")
	// The database would count the rows that reconciling reads with those of the polls.
	source := startDefaultSource(t, database, "t", "stamp", topic, "--reconcile-interval", "never")
	rig.Await(t, func() error {
		if !strings.Contains(source.Log(), "snapshot read") {
			return fmt.Errorf("the source has not begun:\n%s", source.Log())
		}
		return nil
	})
	load := &steadyLoad{batchRows: int64(*changeRate / batchesPerSecond)}
	stopWatching := watchKeys(t, topic, true, load.arrived)
	ctx, stopWriting := context.WithCancel(t.Context())
	defer stopWriting()
	writing := make(chan error, 1)
	go func() { writing <- load.write(ctx, database) }()

	usual := load.measure(t, "before", database, source)
	held, err := database.Begin()
	if err == nil {
		_, err = held.Exec("INSERT INTO t VALUES ($1, 'held')", heldID)
	}
	if err != nil {
		t.Fatal(err)
	}
	var halves [2]period // PostgreSQL reports its counts in lumps, so costs are judged over five periods
	for i := range 10 {
		p := load.measure(t, fmt.Sprint("held ", i+1), database, source)
		halves[i/5].fetchedPerRow += p.fetchedPerRow / 5
		halves[i/5].cpuShare += p.cpuShare / 5
		switch {
		case p.ratio < 0.95:
			t.Error("the writer fell behind its rate")
		case p.median > usual.median+time.Second/2 || p.p99 > usual.p99+time.Second:
			t.Error("rows took longer than usual")
		}
	}
	const mostFetchedPerRow = 4
	if early, late := halves[0], halves[1]; late.fetchedPerRow > min(1.25*early.fetchedPerRow, mostFetchedPerRow) || late.cpuShare > 1.5*early.cpuShare+0.01 {
		t.Error("the cost of a poll did not stay flat")
	}
	if err := held.Commit(); err != nil {
		t.Fatal(err)
	}
	committedAt := time.Now()
	load.measure(t, "after", database, source)
	const soon = 5 * time.Second
	if came := load.heldCame.Load(); came == nil {
		t.Error("the held row has not arrived")
	} else if t.Logf("the held row arrived %.2f s after its commit", came.Sub(committedAt).Seconds()); came.Sub(committedAt) > soon {
		t.Errorf("want at most %v", soon)
	}
	stopWriting()
	if err := <-writing; err != nil {
		t.Fatal(err)
	}
	rows := int(load.written.Load())
	awaitCommitted(t, source, rows)
	requireWithinMemory(t, source)
	stopCleanly(t, source)
	stopWatching()
	requireEachKey(t, topic, rows, 1)
}

func requireWithinMemory(t *testing.T, source *rig.Process) {
	t.Helper()
	peak := peakMemory(t, source)
	if t.Logf("the source's peak memory was %d MB", peak>>20); peak > memoryLimit {
		t.Errorf("want at most %d MB", memoryLimit>>20)
	}
}

func newLineitem(t *testing.T) testenv.Database {
	database := testenv.Postgres(t)
	database.SetMaxOpenConns(1)
	if err := (lineitem.Server{Kind: database.Kind, URL: database.URL}).Generate(*largeRows); err != nil {
		t.Fatal(err)
	}
	return database
}

// awaitRows is awaitCommitted for many rows. It returns soon after the commit.
func awaitRows(t *testing.T, source *rig.Process, rows int) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Minute); committed(source) < rows; time.Sleep(5 * time.Millisecond) {
		if requireRunning(t, source); time.Now().After(deadline) {
			t.Fatalf("%d of %d rows are committed:\n%s", committed(source), rows, logTail(source))
		}
	}
}

func largeUpdate(t *testing.T) {
	database, topic := newLineitem(t), newTopic(t)
	source := startDefaultSource(t, database, "lineitem", "updated_at", topic)
	awaitRows(t, source, *largeRows)
	database.Exec(t, "UPDATE lineitem SET quantity = quantity + 1, updated_at = localtimestamp")
	began := time.Now()
	awaitRows(t, source, 2**largeRows)
	t.Logf("%d rows with one timestamp arrived %.1f s after their commit", *largeRows, time.Since(began).Seconds())
	// They are read once more when --max-skew has passed, which must neither repeat them nor need more memory.
	cpu := cpuTime(t, source)
	time.Sleep(90 * time.Second)
	t.Logf("the source used %.1f s of CPU in the next 90 s", (cpuTime(t, source) - cpu).Seconds())
	requireWithinMemory(t, source)
	stopCleanly(t, source)
	requireEachKey(t, topic, *largeRows, 2)
}

func killedSnapshot(t *testing.T) {
	database, topic := newLineitem(t), newTopic(t)
	before := settledRowsFetched(t, database, "lineitem")
	first := startDefaultSource(t, database, "lineitem", "updated_at", topic)
	awaitRows(t, first, *largeRows/2)
	half, commitsByHalf := time.Now(), len(committedRows.FindAllString(first.Log(), -1))
	awaitRows(t, first, *largeRows*88/100)
	// A kill costs most just before the next commit.
	between := time.Since(half) / time.Duration(max(len(committedRows.FindAllString(first.Log(), -1))-commitsByHalf, 1))
	time.Sleep(between * 3 / 4)
	first.Stop(syscall.SIGKILL)
	if committed(first) > *largeRows*95/100 {
		t.Fatal("the kill came too late; give more -rows")
	}
	rig.Must(t, "source", "--once", "--brokers", testenv.Brokers(t), "--connect", database.URL,
		"--table", "lineitem", "--topic", topic, "--incremental", "lastmodified", "--check-column", "updated_at")
	percent := func(rows int) float64 { return 100 * float64(rows) / float64(*largeRows) }
	again := percent(settledRowsFetched(t, database, "lineitem") - before - *largeRows)
	t.Logf("killed with %.1f%% of %d rows committed; the database read %.2f%% of them again", percent(committed(first)), *largeRows, again)
	if again < 0 || again >= 5 {
		t.Error("want from 0 to 5%")
	}
	requireEachKey(t, topic, *largeRows, 1)
}
