// Package rig runs the ladle program as users do, for the tests under integration.
package rig

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var program string

// Main builds ladle, with its crash points, and runs a package's tests. Call it from TestMain.
// LADLE_TEST_PROGRAM names a program to test instead, such as a release.
func Main(m *testing.M) {
	program = os.Getenv("LADLE_TEST_PROGRAM")
	if program != "" {
		os.Exit(m.Run())
	}
	directory, err := os.MkdirTemp("", "ladle-rig-")
	if err == nil {
		program = filepath.Join(directory, "ladle")
		err = build(program)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "building ladle:", err)
		os.Exit(1)
	}
	status := m.Run()
	_ = os.RemoveAll(directory)
	os.Exit(status)
}

func build(output string, flags ...string) error {
	args := slices.Concat([]string{"build", "-tags", "crashpoints", "-ldflags", "-s -w", "-o", output}, flags)
	cmd := exec.Command("go", append(args, "github.com/ladle-cdc/ladle/cmd/ladle")...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// DetectRaces has a test, which cannot be parallel, run a ladle that exits with status 66 at its first data race.
func DetectRaces(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short skips the build with the race detector")
	}
	t.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	usual := program
	t.Cleanup(func() { program = usual })
	program = filepath.Join(t.TempDir(), "ladle")
	if err := build(program, "-race"); err != nil {
		t.Fatalf("building ladle with the race detector: %v", err)
	}
}

// Slow skips a test that is too slow for "make test". Its name starts with TestSlow, and "make slow" runs it.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("LADLE_TEST_SLOW") == "" {
		t.Skip("make slow runs this test")
	}
}

// Program is the path of the built program.
func Program() string { return program }

// Command is one run of ladle.
type Command struct {
	Args  []string
	Env   []string // added to the test's own, as NAME=VALUE
	Dir   string
	Stdin string
}

// Result is how a run ended.
type Result struct {
	Stdout, Stderr string
	Exit           int // -1 when a signal killed it
	PeakBytes      int64
	CPU            time.Duration
}

func (r Result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.Exit, r.Stdout, r.Stderr) }

// Process is a run that has started. The test's end kills it.
type Process struct {
	cmd            *exec.Cmd
	stdout, stderr lockedBuffer
	done           chan struct{}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// Start starts the command, with no Hadoop configuration unless Env gives one.
func (c Command) Start(t testing.TB) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(program, c.Args...), done: make(chan struct{})}
	p.cmd.Env = append(append(os.Environ(), "HADOOP_CONF_DIR=", "HADOOP_HOME=", "HIVE_CONF_DIR=", "HIVE_HOME="), c.Env...)
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = c.Dir, strings.NewReader(c.Stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Result has the status
	}()
	t.Cleanup(func() { p.Stop(syscall.SIGKILL) })
	return p
}

// Run runs the command to its end.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// Start starts ladle in the background.
func Start(t testing.TB, args ...string) *Process {
	t.Helper()
	return Command{Args: args}.Start(t)
}

// Run runs ladle to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Command{Args: args}.Run(t)
}

// Must runs ladle, fails the test unless it succeeds, and returns its standard output.
func Must(t testing.TB, args ...string) string {
	t.Helper()
	result := Run(t, args...)
	if result.Exit != 0 {
		t.Fatalf("ladle %s: %v", strings.Join(args, " "), result)
	}
	return result.Stdout
}

// Log is what the process has written so far.
func (p *Process) Log() string { return p.stdout.String() + p.stderr.String() }

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		panic(err)
	}
}

// Stop sends a signal, and waits for the end.
func (p *Process) Stop(signal syscall.Signal) Result {
	p.Signal(signal)
	return p.Wait()
}

// Wait waits for the end.
func (p *Process) Wait() Result {
	<-p.done
	state := p.cmd.ProcessState
	var peakBytes int64
	if used, ok := state.SysUsage().(*syscall.Rusage); ok {
		peakBytes = used.Maxrss << 10
	}
	return Result{p.stdout.String(), p.stderr.String(), state.ExitCode(), peakBytes, state.UserTime() + state.SystemTime()}
}

// Await repeats a check until it passes, and fails the test with its last error after two minutes.
func Await(t testing.TB, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
