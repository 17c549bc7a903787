// Bench times Ladle's commands beside the databases' own bulk speed, and beside
// other tools, on the servers of integration/stack. Each round runs a route's
// floor and then the route, so that both meet the same noise.
//
// Invariant: a route has times only if its output was compared with the source,
// value by value, and was equal. See TestWrongOutputHasNoTimes.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/ladle-cdc/ladle/internal/kafka"
)

// bench holds the settings, and what the routes share.
type bench struct {
	ladle, peers    string
	against         string
	kept, prefix    string // of the generated files and databases, which stay for the next run
	results         string
	rows, rounds    int // zero leaves each suite its own
	window, timeout time.Duration
	prepare, calm   bool

	limit       context.Context // ends when the route's time is up, or at an interrupt
	routeRounds int
	scratch     string
	names       int
	datasets    map[spec]*dataset
	inputs      map[string]string // topics and directories that several routes read
	run         cleanups          // after the last route
	route       cleanups
	round       cleanups

	watcher             *kafka.Client // it asks for a topic's ends in one request, and so takes little from what is timed
	comparing, compared bool
	proxies             []*proxy // that timed commands go through
}

func main() {
	b := bench{prefix: "ladle_bench", calm: true}
	flag.StringVar(&b.ladle, "ladle", "bin/ladle", "the program to time")
	flag.StringVar(&b.against, "against", "", "another build of Ladle, such as a release, to time in place of each floor")
	flag.StringVar(&b.peers, "peers", "", "directory that peers/install printed; it adds the suites peers and backlog")
	flag.StringVar(&b.kept, "data", "bin/bench-data", "directory for generated rows, which are kept")
	flag.StringVar(&b.results, "results", "bin/bench.jsonl", "file that each route's result is appended to")
	flag.IntVar(&b.rows, "rows", 0, "rows in the table, instead of each suite's own number")
	flag.IntVar(&b.rounds, "rounds", 0, "times to run each route and its floor, instead of each suite's own number")
	flag.DurationVar(&b.window, "window", 20*time.Second, "how long the suite latency makes changes, and idle tables are watched")
	flag.DurationVar(&b.timeout, "timeout", 15*time.Minute, "how long a route may take, with all its rounds")
	flag.BoolVar(&b.prepare, "prepare", false, "only generate the rows that the routes need")
	only := flag.String("only", "", "regular expression for the routes to run, whose names start with their suite's")
	list := flag.Bool("list", false, "only name the routes")
	page := flag.String("page", "", "only put the latest result of each route in this Markdown file, with a chart beside it")
	flag.Parse()
	log.SetFlags(0)
	chosen, err := regexp.Compile(*only)
	switch {
	case err != nil:
	case *page != "":
		err = writePage(b.results, *page)
	case *list:
		for _, r := range b.routes(chosen) {
			fmt.Printf("%s (%d rows, %d rounds)\n", r.name, cmp.Or(r.rows, r.on.rows), r.rounds)
		}
	default:
		var results []result
		// An interrupted route still cleans up, since a slot that is left holds the server's log.
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		context.AfterFunc(ctx, stop) // so that a second interrupt ends the program at once
		results, err = b.measure(ctx, b.routes(chosen))
		fmt.Print(tables(results))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// measure goes on after a route that fails, and then fails itself.
func (b *bench) measure(ctx context.Context, routes []route) (results []result, err error) {
	if len(routes) == 0 {
		return nil, errors.New("-only matches no route; -list names them")
	}
	if b.scratch, err = os.MkdirTemp("", "ladle-bench-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.scratch)
	defer b.run.do()
	b.datasets, b.inputs = map[spec]*dataset{}, map[string]string{}
	var failed []string
	for _, r := range routes {
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		result := newResult(r)
		if err := attempt(func() { b.measureRoute(ctx, r, &result) }); err != nil {
			log.Printf("%s: %v", r.name, err)
			result.Runs, result.Floors, result.Leasts, result.Error = nil, nil, nil, err.Error()
			if _, result.Absent = errors.AsType[absent](err); !result.Absent {
				failed = append(failed, r.name)
			}
		}
		if b.prepare {
			continue
		}
		if err := result.appendTo(b.results); err != nil {
			return results, err
		}
		results = append(results, result)
	}
	if len(failed) > 0 {
		err = fmt.Errorf("these routes failed: %s", strings.Join(failed, "; "))
	}
	return results, err
}

// measureRoute compares the first round's output, since every round does the same.
func (b *bench) measureRoute(ctx context.Context, r route, result *result) {
	began := time.Now()
	defer func() { log.Printf("%s took %.0f s in all", r.name, time.Since(began).Seconds()) }()
	defer b.route.do()
	defer b.round.do()
	d := b.dataset(r.on)
	result.Rows, result.Bytes = cmp.Or(r.rows, d.Rows), d.Bytes
	if b.prepare {
		return
	}
	limit, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	b.limit, b.routeRounds = limit, r.rounds
	for round := range r.rounds {
		b.comparing = round == 0
		if r.floor.run != nil && (round == 0 || r.least.run == nil) {
			result.Floors = append(result.Floors, r.floor.run(d))
		}
		if r.least.run != nil {
			result.Leasts = append(result.Leasts, r.least.run(d))
		}
		b.compared = false
		run := r.run(d)
		if !b.compared {
			check(errors.New("the route compares nothing"))
		}
		result.Runs = append(result.Runs, run)
		log.Printf("%s: %.2f s, CPU %.2f s, %d MB; floor %.2f s", r.name, run.Seconds, run.CPU, run.PeakBytes/1e6, result.floorSeconds())
		b.round.do()
	}
}

// routes lists the chosen routes of every suite.
func (b *bench) routes(only *regexp.Regexp) (routes []route) {
	for _, s := range b.suites() {
		for _, r := range s.routes(cmp.Or(b.rows, s.rows)) {
			r.name, r.rounds = s.name+"/"+r.name, cmp.Or(b.rounds, r.rounds, s.rounds)
			if b.against != "" {
				r.floor, r.least, r.target = b.otherBuild(r.run), floor{}, timesFloor(1.05)
			}
			if only.MatchString(r.name) {
				routes = append(routes, r)
			}
		}
	}
	return routes
}

// otherBuild is a route as the program of -against runs it.
func (b *bench) otherBuild(run step) floor {
	return floor{filepath.Base(b.against), func(d *dataset) cost {
		own := b.ladle
		b.ladle = b.against
		defer func() { b.ladle = own }()
		defer b.round.do()
		return run(d)
	}}
}

// newName is for a topic, directory or database that no other run uses.
func (b *bench) newName() string {
	b.names++
	return fmt.Sprintf("%s_%d", strings.ReplaceAll(filepath.Base(b.scratch), "-", "_"), b.names)
}

func setting(name string) string {
	value := os.Getenv("LADLE_TEST_" + name)
	if value == "" {
		check(fmt.Errorf("LADLE_TEST_%s is not set; run 'make bench', which starts the servers", name))
	}
	return value
}
