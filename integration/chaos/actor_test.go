package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
)

// The faults of a process. Any other name is a crash point.
const (
	kill      = "SIGKILL"
	terminate = "SIGTERM"
	zombie    = "SIGSTOP, takeover, SIGCONT"
	// evolved is reached only after the source has gained a column.
	evolved = "table-evolved"
)

const (
	fenced       = "another process has taken over"
	topicDeleted = "deleted the topic for a new snapshot"
	// patience is generous, since it is spent only by a test that fails.
	patience = 3 * time.Minute
)

// actor is one ladle command, started again after each fault.
type actor struct {
	t      *testing.T
	role   string
	name   string
	args   []string
	topics []string
	shop   *shop
	random *rand.Rand
	faults []string // still to come
	// cuts are the faults that break some of its connections, by name.
	cuts map[string]func() error

	brokers, proxied string // Kafka itself, and behind the unreliable network

	process     *rig.Process // nil between runs
	latest      *rig.Process
	hasTarget   bool
	snapshotEnd string // what a source logs then
	snapshotted bool
	ungrouped   bool // so that only fencing stops a zombie
}

func (a *actor) start(env ...string) *rig.Process {
	args := append(slices.Clone(a.args), "--verbose")
	if a.ungrouped {
		// A job whose request failed opens its target again, and so a zombie would rightly take it back.
		args = append(args, "--no-group", "--brokers", a.brokers)
	} else {
		args = append(args, "--brokers", a.proxied)
		if a.shop.logged && a.random.IntN(5) > 0 { // joining a group takes most of a start, and these processes start often
			args = append(args, "--no-group")
		}
	}
	a.latest = rig.Command{Args: args, Env: env}.Start(a.t)
	return a.latest
}

// ensureRunning returns when a process owns all of the actor's targets.
func (a *actor) ensureRunning(ctx context.Context) error {
	if a.process == nil {
		a.process = a.start()
	}
	a.hasTarget = true
	return a.awaitCommits(ctx, a.process, 0)
}

// checkRunning fails if the process has ended, or has logged an error.
func (a *actor) checkRunning(ctx context.Context) error { return a.awaitLog(ctx, a.process, 0) }

// awaitCommits waits until each job has committed, after some length of the log.
func (a *actor) awaitCommits(ctx context.Context, p *rig.Process, after int) error {
	var lines []string
	for _, topic := range a.topics {
		lines = append(lines, "committed job="+topic+" ")
	}
	return a.awaitLog(ctx, p, after, lines...)
}

func (a *actor) awaitLog(ctx context.Context, p *rig.Process, after int, wanted ...string) error {
	for deadline := time.Now().Add(patience); ; {
		log := p.Log()
		switch {
		case ended(p) || strings.Contains(log, " ERROR "):
			return a.failure(p, "stopped by itself")
		case !slices.ContainsFunc(wanted, func(text string) bool { return !strings.Contains(log[after:], text) }):
			return nil
		case time.Now().After(deadline):
			return a.failure(p, fmt.Sprintf("never logged %q", wanted))
		case !pause(ctx, 50*time.Millisecond):
			return ctx.Err()
		}
	}
}

func ended(p *rig.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func (a *actor) awaitEnd(ctx context.Context, p *rig.Process, why string) (rig.Result, error) {
	select {
	case <-p.Done():
		result := p.Wait()
		a.noteSnapshot(result.Stderr)
		return result, nil
	case <-time.After(patience):
		return rig.Result{}, a.failure(p, "did not end after "+why)
	case <-ctx.Done():
		return rig.Result{}, ctx.Err()
	}
}

// noteSnapshot learns from a source's log whether its latest snapshot has ended.
func (a *actor) noteSnapshot(log string) {
	if begin, end := strings.LastIndex(log, topicDeleted), strings.LastIndex(log, a.snapshotEnd); begin != end {
		a.snapshotted = end > begin
	}
}

var commitLine = regexp.MustCompile(`.*DEBUG (committed|stored the group's offsets) .*\n`)

func logTail(p *rig.Process) string {
	log := commitLine.ReplaceAllString(p.Log(), "")
	return log[max(len(log)-4000, 0):]
}

// failure shows the end of the log. A process that still runs adds where it is stuck.
func (a *actor) failure(p *rig.Process, what string) error {
	log := logTail(p)
	if before := len(p.Log()); !ended(p) && !strings.Contains(log, " ERROR ") {
		p.Signal(syscall.SIGCONT)
		p.Stop(syscall.SIGQUIT)
		what += "\n" + p.Log()[before:]
	}
	return fmt.Errorf("%s %s\n%s", a.name, what, log)
}

// suffer returns nil only if the fault really happened, and the process ended as it should.
func (a *actor) suffer(ctx context.Context, fault string) error {
	if a.ungrouped = fault == zombie; a.ungrouped && a.process != nil {
		if err := a.signal(ctx, syscall.SIGTERM); err != nil {
			return err
		}
	}
	if fault != kill && fault != terminate && fault != zombie && a.cuts[fault] == nil {
		return a.crash(ctx, fault)
	}
	if fault == kill && a.process == nil && a.random.IntN(3) == 0 { // while it starts or recovers
		a.process = a.start()
		pause(ctx, between(a.random, 0, 400*time.Millisecond))
		return a.signal(ctx, syscall.SIGKILL)
	}
	if err := a.ensureRunning(ctx); err != nil {
		return err
	}
	pause(ctx, between(a.random, 0, 1500*time.Millisecond))
	switch fault {
	case kill:
		return a.signal(ctx, syscall.SIGKILL)
	case terminate:
		return a.signal(ctx, syscall.SIGTERM)
	case zombie:
		return a.supersede(ctx)
	}
	if err := a.cuts[fault](); err != nil {
		return err
	}
	a.noteSnapshot(a.process.Log())
	return a.awaitCommits(ctx, a.process, len(a.process.Log()))
}

func (a *actor) signal(ctx context.Context, signal syscall.Signal) error {
	p := a.process
	a.process = nil
	if ended(p) {
		return a.failure(p, "stopped by itself")
	}
	p.Signal(signal)
	result, err := a.awaitEnd(ctx, p, signal.String())
	want := map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0}[signal]
	if err == nil && (result.Exit != want || strings.Contains(result.Stderr, " ERROR ")) {
		return a.failure(p, fmt.Sprintf("gave exit %d when %v", result.Exit, signal))
	}
	return err
}

// supersede pauses the process until another has taken over. Whatever the zombie
// stores after that shows as a repeat at the end, or stops its successor.
func (a *actor) supersede(ctx context.Context) error {
	old := a.process
	if err := a.pauseAsOwner(ctx); err != nil {
		return err
	}
	a.process = nil
	if err := a.ensureRunning(ctx); err != nil {
		return err
	}
	old.Signal(syscall.SIGCONT)
	select {
	case <-a.process.Done():
		return errors.Join(a.failure(a.process, "lost to a zombie"), a.failure(old, "was the zombie"))
	case <-old.Done():
	case <-ctx.Done():
	case <-time.After(patience):
		return errors.Join(a.failure(old, "was not fenced"), a.failure(a.process, "was its successor"))
	}
	result, err := a.awaitEnd(ctx, old, "SIGCONT")
	if err != nil {
		return err
	}
	var causes int
	for line := range strings.Lines(result.Stderr) {
		if strings.HasPrefix(line, "ladle: ") && strings.Contains(line, fenced) {
			causes++
		}
	}
	if result.Exit != 1 || causes != len(a.topics) {
		return a.failure(old, fmt.Sprintf("gave exit %d as a zombie, with %d of %d jobs fenced", result.Exit, causes, len(a.topics)))
	}
	return a.awaitCommits(ctx, a.process, len(a.process.Log()))
}

// pauseAsOwner does not leave a process paused while a job is opening its target
// again, or rebuilding it after a reset. That job would wake as a newcomer, and rightly take the target.
func (a *actor) pauseAsOwner(ctx context.Context) error {
	for {
		a.process.Signal(syscall.SIGSTOP)
		time.Sleep(100 * time.Millisecond) // for the last of its log
		log := a.process.Log()
		reopening := func(topic string) bool {
			since := log[max(strings.LastIndex(log, "committed job="+topic+" "), 0):]
			isRebuilding := strings.LastIndex(log, "can be replaced job="+topic) > strings.LastIndex(log, "opening again job="+topic)
			return isRebuilding || strings.Contains(since, "opening again job="+topic) || strings.Contains(since, "last commit job="+topic)
		}
		if !slices.ContainsFunc(a.topics, reopening) {
			return nil
		}
		a.process.Signal(syscall.SIGCONT)
		if err := a.awaitCommits(ctx, a.process, len(log)); err != nil {
			return err
		}
	}
}

func (a *actor) crash(ctx context.Context, point string) error {
	if !a.hasTarget && (point == evolved || point == "files-taken") { // these need an earlier owner
		if err := a.ensureRunning(ctx); err != nil {
			return err
		}
	}
	if err := a.kill(ctx); err != nil {
		return err
	}
	passes := a.random.IntN(4)
	if slices.Contains(streamCommitPoints, point) && a.shop.logged { // the first ones only open the tables
		passes = a.random.IntN(20)
	}
	if slices.Contains(openingPoints, point) {
		passes = a.random.IntN(len(a.topics))
	}
	if slices.Contains(rarePoints, point) {
		passes = 0
	}
	if point == evolved {
		if err := a.shop.addColumn(a.shop.alterable[a.random.IntN(len(a.shop.alterable))]); err != nil {
			return err
		}
	}
	return a.crashAfter(ctx, point, passes)
}

// kill ends the process, if there is one.
func (a *actor) kill(ctx context.Context) error {
	if a.process == nil {
		return nil
	}
	return a.signal(ctx, syscall.SIGKILL)
}

// crashAfter runs a process until it has passed a crash point that many times, and reaches it again.
func (a *actor) crashAfter(ctx context.Context, point string, passes int) error {
	p := a.start(fmt.Sprintf("LADLE_CRASH=%s:%d", point, passes))
	result, err := a.awaitEnd(ctx, p, "being set to crash at "+point)
	if err == nil && (result.Exit != -1 || !strings.Contains(result.Stderr, "crashing at "+point) || strings.Contains(result.Stderr, " ERROR ")) {
		return a.failure(p, "stopped before "+point)
	}
	return err
}
