package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ladle-cdc/ladle/internal/formatversion"
)

const resultVersion = 1

// result is one line of the results file.
type result struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Route    string    `json:"route"`
	Command  string    `json:"command"`
	Hardware string    `json:"hardware"`
	Cores    int       `json:"cores"`
	Rows     int       `json:"rows"`
	Bytes    int64     `json:"bytes"`
	Floor    string    `json:"floor,omitempty"`
	Least    string    `json:"least,omitempty"`
	Target   target    `json:"target,omitzero"`
	Runs     []cost    `json:"runs,omitempty"`
	Floors   []cost    `json:"floors,omitempty"`
	Leasts   []cost    `json:"leasts,omitempty"`
	Error    string    `json:"error,omitempty"`
	Absent   bool      `json:"absent,omitempty"` // the error is that another tool cannot run here
}

func newResult(r route) result {
	return result{
		Version: resultVersion, Time: time.Now().UTC().Truncate(time.Second), Route: r.name, Command: makeCommand(),
		Hardware: hardware(), Cores: runtime.NumCPU(), Floor: r.floor.name, Least: r.least.name, Target: r.target,
	}
}

// makeCommand repeats this run, without the flags that name this machine's paths.
func makeCommand() string {
	command, flags := "make bench", []string(nil)
	flag.Visit(func(f *flag.Flag) {
		switch f.Name {
		case "peers":
			command += "-peers"
		case "only":
			flags = append(flags, "-only '"+strings.ReplaceAll(f.Value.String(), "$", "$$")+"'")
		case "rows", "rounds", "window":
			flags = append(flags, fmt.Sprintf("-%s %s", f.Name, f.Value))
		}
	})
	if len(flags) > 0 {
		command += ` FLAGS="` + strings.Join(flags, " ") + `"`
	}
	return command
}

func hardware() string {
	processor := runtime.GOARCH
	cpus, _ := os.ReadFile("/proc/cpuinfo") // without it, the architecture is enough
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); match != nil {
		processor = string(match[1])
	}
	var system syscall.Sysinfo_t
	_ = syscall.Sysinfo(&system)
	return fmt.Sprintf("%d cores (%s) and %.0f GiB of memory", runtime.NumCPU(), processor, float64(system.Totalram)*float64(system.Unit)/(1<<30))
}

func (r result) appendTo(file string) error {
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(out).Encode(r), out.Close())
}

// readResults gives each route's latest result, in the order of their first.
func readResults(file string) (results []result, err error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for lines := json.NewDecoder(in); lines.More(); {
		var r result
		if err := lines.Decode(&r); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		if err := formatversion.Check(file, r.Version, resultVersion); err != nil {
			return nil, err
		}
		if i := indexOf(results, r.Route); i >= 0 {
			results[i] = r
		} else {
			results = append(results, r)
		}
	}
	return results, nil
}

func indexOf(results []result, route string) int {
	return slices.IndexFunc(results, func(r result) bool { return r.Route == route })
}

// spread is the least, the median and the greatest of a figure.
func spread(costs []cost, figure func(cost) float64) (least, median, greatest float64) {
	if len(costs) == 0 {
		return 0, 0, 0
	}
	sorted := slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(figure(a), figure(b)) })
	last := len(sorted) - 1
	return figure(sorted[0]), (figure(sorted[last/2]) + figure(sorted[(last+1)/2])) / 2, figure(sorted[last])
}

func median(costs []cost, figure func(cost) float64) float64 {
	_, middle, _ := spread(costs, figure)
	return middle
}

func seconds(c cost) float64 { return c.Seconds }

func (r result) seconds() float64 { return median(r.Runs, seconds) }

func (r result) floorSeconds() float64 { return median(r.Floors, seconds) }

func (r result) ratio() float64 { return r.seconds() / r.floorSeconds() }

func cpuSeconds(c cost) float64 { return c.CPU }

func (r result) cpu() float64 { return median(r.Runs, cpuSeconds) }

func (r result) peakMB() float64 {
	_, _, peak := spread(r.Runs, func(c cost) float64 { return float64(c.PeakBytes) / 1e6 })
	return peak
}

func (r result) suite() string {
	suite, _, _ := strings.Cut(r.Route, "/")
	return suite
}
