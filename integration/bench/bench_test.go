package main

import (
	"crypto/rand"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func newBench(t *testing.T) *bench {
	testenv.Brokers(t) // skips under -short
	b := &bench{
		ladle: rig.Program(), kept: t.TempDir(), results: filepath.Join(t.TempDir(), "results.jsonl"),
		prefix: "ladle_bench_" + strings.ToLower(rand.Text()[:8]), rows: 300, rounds: 1, window: time.Second, timeout: 5 * time.Minute,
	}
	t.Cleanup(func() {
		for s := range b.datasets {
			if err := attempt(func() { dropDatabase(s.kind, b.databaseName(s)) }); err != nil {
				t.Error(err)
			}
		}
	})
	return b
}

func TestRoutesReachThePage(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	routes := b.routes(regexp.MustCompile(`^(out/postgres import, text|in/mariadb upsert|delay/postgres sink, parquet)`))
	results, err := b.measure(t.Context(), routes)
	if err != nil || len(results) != 3 {
		t.Fatal(err, results)
	}
	// Only the first question to Kafka would go through a proxy that let the broker name itself.
	if delayed := results[2].Runs[0]; delayed.RoundTrips < 10 {
		t.Errorf("%d round trips went through the proxy", delayed.RoundTrips)
	}
	page := filepath.Join(t.TempDir(), "speed.md")
	if err := os.WriteFile(page, []byte("before\n"+figuresBegin+"stale\n"+figuresEnd+"after\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := writePage(b.results, page); err != nil {
		t.Fatal(err)
	}
	text := string(must(os.ReadFile(page)))
	for _, want := range []string{"before\n", "after\n", "(speed.svg)", "| PostgreSQL import, text on disk | 300 |", "| MariaDB upsert | 300 |", "Round trips"} {
		if !strings.Contains(text, want) || strings.Contains(text, "stale") {
			t.Fatalf("want %q, and the old figures gone, in:\n%s", want, text)
		}
	}
	var drawing struct {
		Rectangles []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(must(os.ReadFile(filepath.Join(filepath.Dir(page), "speed.svg"))), &drawing); err != nil || len(drawing.Rectangles) != 3 {
		t.Errorf("want a background and two bars, got %d: %v", len(drawing.Rectangles), err)
	}
}

func TestLogRoutesLeaveNoSlot(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.window = 100 * time.Millisecond
	results, err := b.measure(t.Context(), b.routes(regexp.MustCompile(`^log/postgres`)))
	if err != nil || len(results) != 3 {
		t.Fatal(err, results)
	}
	ours := fmt.Sprintf("SELECT slot_name FROM pg_replication_slots WHERE starts_with(database, '%s') OR starts_with(database, '%s_')",
		b.prefix, strings.ReplaceAll(filepath.Base(b.scratch), "-", "_"))
	if slots, err := admin("postgres").Run(ours); err != nil || slots != "" {
		t.Errorf("slots are left: %s %v", slots, err)
	}
}

func TestWrongOutputHasNoTimes(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	on := spec{"postgres", benchmarkTable, b.rows}
	oneValueWrong := func(d *dataset) cost {
		query := strings.Replace(strings.Join(d.columnNames(), ", "), "partkey", "partkey + (id = 7)::int AS partkey", 1)
		return b.intoFiles(d, textOnDisk, func(directory string) []string {
			return []string{"import", "--connect", d.server.URL, "-m", "1", "--target-dir", directory, "--query", "SELECT " + query + " FROM lineitem WHERE $CONDITIONS"}
		})
	}
	results, err := b.measure(t.Context(), []route{
		{name: "out/wrong", on: on, rounds: 1, run: oneValueWrong},
		{name: "out/unchecked", on: on, rounds: 1, run: func(*dataset) cost { return b.time("version") }},
	})
	if err == nil || len(results) != 2 {
		t.Fatal(err, results)
	}
	for i, want := range []string{"the output has the rows and digest 300 ", "compares nothing"} {
		if r := results[i]; r.Runs != nil || !strings.Contains(r.Error, want) {
			t.Errorf("want no times and %q, got %+v", want, r)
		}
	}
}

func TestTargetsAreJudged(t *testing.T) {
	base := result{Route: "base", Cores: 2, Bytes: 100, Runs: []cost{{Seconds: 3, CPU: 1, PeakBytes: 100e6}}, Floors: []cost{{Seconds: 2}}}
	for _, c := range []struct {
		target      target
		met, missed cost
	}{
		{timesFloor(1.5), cost{Seconds: 3}, cost{Seconds: 3.1}},
		{timesAsFast(2), cost{Seconds: 1}, cost{Seconds: 1.1}},
		{rowsPerCPUSecond(2), cost{CPU: 2}, cost{CPU: 2.1}},
		{target{Kind: byTime, Limit: 0.1}, cost{Seconds: 0.09}, cost{Seconds: 0.09, PeakBytes: 256e6}},
		{target{Kind: byDelay, Limit: 0.5}, cost{Seconds: 0.4, Rate: 9990}, cost{Seconds: 0.4, Rate: 5000}},
		{target{Kind: byMemory}, cost{PeakBytes: 255e6}, cost{PeakBytes: 256e6}},
		{target{Kind: byStatements, Limit: 10, CPUShare: 0.02}, cost{Seconds: 10, CPU: 0.2}, cost{Seconds: 10, CPU: 0.3}},
		{target{Kind: byByte, Limit: 3, Base: "base"}, cost{Seconds: 5, CPU: 3}, cost{Seconds: 5.1, CPU: 3}},
		{target{Kind: byByte, Limit: 3, Base: "base"}, cost{Seconds: 1, CPU: 3}, cost{Seconds: 1, CPU: 3.1}},
		{target{Kind: byGrowth, Limit: 11, Base: "base"}, cost{Seconds: 33, PeakBytes: 110e6}, cost{Seconds: 34, PeakBytes: 110e6}},
		{target{Kind: byGrowth, Limit: 11, Base: "base"}, cost{Seconds: 30, PeakBytes: 110e6}, cost{Seconds: 30, PeakBytes: 200e6}},
	} {
		for want, run := range map[string]cost{": met": c.met, ": **missed**": c.missed} {
			r := base
			r.Rows, r.Target, r.Runs = 1_000_000, c.target, []cost{run}
			if got := r.judge([]result{base}); !strings.HasSuffix(got, want) {
				t.Errorf("%+v with %+v: got %q, want %q", c.target, run, got, want)
			}
		}
	}
}

func TestABacklogIsJudgedThreeWays(t *testing.T) {
	r := result{
		Floor: "Debezium", Least: "the client", Target: target{Kind: byPeer, Limit: 3, CPUShare: 0.1, OfLeast: 1.25},
		Runs: []cost{{Seconds: 3, CPU: 1}}, Floors: []cost{{Seconds: 12, CPU: 20}}, Leasts: []cost{{Seconds: 2}},
	}
	const want = "4.00 × as fast, at least 3: met; CPU 1 s, 5.0% of Debezium's 20 s, at most 10%: met; " +
		"1.50 × the client, which took 2 s, at most 1.25: **missed**"
	if got := r.judge(nil); got != want {
		t.Errorf("got %q", got)
	}
}
