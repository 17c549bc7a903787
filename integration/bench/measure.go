package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/internal/clock"
)

// cost is what some processes took. CPU and memory are theirs alone, without the servers'.
type cost struct {
	Seconds    float64 `json:"seconds"`
	CPU        float64 `json:"cpuSeconds,omitempty"`
	PeakBytes  int64   `json:"peakBytes,omitempty"`
	RoundTrips int64   `json:"roundTrips,omitempty"` // over all connections
	Rate       float64 `json:"changesPerSecond,omitempty"`
	Median     float64 `json:"medianSeconds,omitempty"` // of the delays, where Seconds is their 99th percentile
	Statements int64   `json:"statements,omitempty"`    // that the database got
}

// then is the cost of two steps, one after the other.
func (c cost) then(next cost) cost {
	return cost{
		Seconds: c.Seconds + next.Seconds, CPU: c.CPU + next.CPU,
		PeakBytes: max(c.PeakBytes, next.PeakBytes), RoundTrips: c.RoundTrips + next.RoundTrips,
	}
}

// settle keeps a run from paying for the writes of the one before.
func (b *bench) settle() {
	if b.calm {
		syscall.Sync()
	}
}

// together runs commands at once. Output that has no other place is thrown away.
func together(commands ...*exec.Cmd) cost {
	null := must(os.OpenFile(os.DevNull, os.O_WRONLY, 0))
	defer null.Close()
	var group errgroup.Group
	start := time.Now()
	for _, cmd := range commands {
		if cmd.Stdout == nil {
			cmd.Stdout = null
		}
		group.Go(func() error { _, err := lineitem.Output(cmd); return err })
	}
	check(group.Wait())
	return usage(time.Since(start).Seconds(), commands...)
}

// usage adds what commands that have ended took.
func usage(seconds float64, commands ...*exec.Cmd) cost {
	c := cost{Seconds: seconds}
	for _, cmd := range commands {
		c.CPU += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
		if used, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
			c.PeakBytes = max(c.PeakBytes, used.Maxrss<<10)
		}
	}
	return c
}

// command is Ladle, with no Hadoop configuration and a limit on how long it may hang.
func (b *bench) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(b.deadline(&b.round), b.ladle, args...)
	cmd.Env = append(os.Environ(), "HADOOP_CONF_DIR=", "HADOOP_HOME=", "HIVE_CONF_DIR=", "HIVE_HOME=")
	return cmd
}

// untimed runs Ladle to set a route up, or to read its output.
func (b *bench) untimed(args ...string) string { return must(lineitem.Output(b.command(args...))) }

func (b *bench) time(args ...string) cost {
	b.settle()
	return b.timeCommand(b.command(args...))
}

func (b *bench) timeCommand(cmd *exec.Cmd) cost {
	for _, p := range b.proxies {
		for i, arg := range cmd.Args {
			cmd.Args[i] = strings.Replace(arg, p.server, p.address(), 1)
		}
	}
	c := together(cmd)
	for _, p := range b.proxies {
		c.RoundTrips += p.roundTrips.Swap(0)
	}
	return c
}

// cleanups are done in reverse order.
type cleanups []func()

func (c *cleanups) add(step func()) { *c = append(*c, step) }

func (c *cleanups) do() {
	for _, step := range slices.Backward(*c) {
		if err := attempt(step); err != nil {
			log.Print("cleaning up: ", err)
		}
	}
	*c = nil
}

// deadline ends a step that hangs, so that the other routes still run.
func (b *bench) deadline(until *cleanups) context.Context {
	ctx, cancel := context.WithCancel(b.limit)
	until.add(cancel)
	return ctx
}

// limited is a client's command, which ends with the round at the latest.
func (b *bench) limited(cmd *exec.Cmd) *exec.Cmd {
	limited := exec.CommandContext(b.deadline(&b.round), cmd.Args[0], cmd.Args[1:]...)
	limited.Env = cmd.Env
	return limited
}

// await asks at that interval until the answer is yes, or the route's time is up.
func (b *bench) await(what string, interval time.Duration, done func() bool) {
	for !done() {
		if err := clock.Sleep(b.limit, interval); err != nil {
			check(fmt.Errorf("waiting for %s: %w", what, err))
		}
	}
}

// cpuSoFar is the CPU time of a process that is still running, in seconds.
func cpuSoFar(process *os.Process) float64 {
	const ticksPerSecond, userField, systemField = 100, 11, 12 // counted from the end of the program's name
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", process.Pid))))
	fields := strings.Fields(stat[strings.LastIndex(stat, ")")+1:])
	return float64(must(strconv.Atoi(fields[userField]))+must(strconv.Atoi(fields[systemField]))) / ticksPerSecond
}

// stepFailed ends a route from anywhere, so that the routes read as plain lists of steps.
type stepFailed struct{ error }

func attempt(steps func()) (err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case stepFailed:
			err = failure.error
		default:
			panic(failure)
		}
	}()
	steps()
	return nil
}

func check(err error) {
	if err != nil {
		panic(stepFailed{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
