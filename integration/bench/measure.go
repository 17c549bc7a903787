package main

import (
	"context"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// cost is what some processes took. CPU and memory are theirs alone, without the servers'.
type cost struct {
	Seconds    float64 `json:"seconds"`
	CPU        float64 `json:"cpuSeconds,omitempty"`
	PeakBytes  int64   `json:"peakBytes,omitempty"`
	RoundTrips int64   `json:"roundTrips,omitempty"` // over all connections
	Rate       float64 `json:"changesPerSecond,omitempty"`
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
	cmd := exec.CommandContext(b.round.deadline(), b.ladle, args...)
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
func (c *cleanups) deadline() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	c.add(cancel)
	return ctx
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
