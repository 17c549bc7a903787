package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline/run"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/table"
)

// checksAtOnce keeps a server that does not answer from costing each table its own wait.
const checksAtOnce = 8

// verdict is what a dry run found for one task.
type verdict struct {
	plan     string
	warnings []string
	problems []error
}

// DryRun checks every task, shows the plans of the sound ones, and returns all problems.
func DryRun(ctx context.Context, tasks []run.Task, show func(job, plan string) error) error {
	verdicts := make([]verdict, len(tasks))
	var checks errgroup.Group
	checks.SetLimit(checksAtOnce)
	for i, t := range tasks {
		checks.Go(func() error {
			verdicts[i] = check(ctx, t)
			return nil
		})
	}
	_ = checks.Wait() // the verdicts have the errors
	var findings findings
	for i, v := range verdicts {
		name := tasks[i].Name
		for _, warning := range v.warnings {
			slog.Warn(warning, "job", name)
		}
		for _, problem := range v.problems {
			findings.add(name, problem)
		}
		if len(v.problems) > 0 {
			continue
		}
		if err := show(name, v.plan); err != nil {
			return err
		}
	}
	return findings.err(len(tasks) > 1)
}

func check(ctx context.Context, t run.Task) (v verdict) {
	newSource, newSink := t.NewSource, t.NewSink
	t.NewSink = func() stream.Sink { return auditedSink{newSink()} }
	t.NewSource = func() stream.Source {
		source := newSource()
		if auditor, ok := source.(stream.Auditor); ok {
			return auditedSource{source, auditor, &v}
		}
		return source
	}
	plan, err := t.Check(ctx)
	v.plan = plan
	if errors.Is(err, errNoPlan) {
		v.plan = err.Error()
	} else {
		v.problems = slices.Concat(Causes(err), v.problems)
	}
	return v
}

// auditedSource adds to a verdict what would only show later in a real run.
type auditedSource struct {
	stream.Source
	stream.Auditor
	verdict *verdict
}

func (s auditedSource) Open(ctx context.Context) (stream.Plan, error) {
	plan, err := s.Source.Open(ctx)
	warnings, more := s.Audit(ctx)
	s.verdict.warnings, s.verdict.problems = warnings, Causes(more)
	return plan, err
}

type auditedSink struct{ stream.Sink }

func (s auditedSink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	summary, err := s.Sink.Check(ctx, plan)
	return summary, errors.Join(err, s.Audit(ctx, plan))
}

// Causes takes apart what errors.Join put together.
func Causes(err error) (all []error) {
	if notReady, ok := err.(*db.NotReadyError); ok { //nolint:errorlint // a wrapped one has more to say
		return notReady.Problems
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if err == nil {
		return nil
	} else if !ok || !strings.Contains(err.Error(), "\n") {
		return []error{err}
	}
	for _, part := range joined.Unwrap() {
		all = append(all, Causes(part)...)
	}
	return all
}

// findings are problems, each with the jobs that have it.
type findings []*finding

type finding struct {
	key     string
	problem error
	jobs    []string
}

// add counts all failures to reach one address as one problem, and so all that one statement cures.
func (f *findings) add(job string, problem error) {
	key := db.Cure(problem)
	if failure, ok := errors.AsType[*net.OpError](problem); ok && failure.Addr != nil {
		key = failure.Addr.String()
	}
	at := slices.IndexFunc(*f, func(other *finding) bool { return other.key == key })
	if at < 0 {
		*f = append(*f, &finding{key, problem, []string{job}})
	} else if known := (*f)[at]; !slices.Contains(known.jobs, job) {
		known.jobs = append(known.jobs, job)
	}
}

func (f findings) err(named bool) error {
	problems := make([]error, len(f))
	for i, found := range f {
		switch others := len(found.jobs) - 1; {
		case !named:
			problems[i] = found.problem
		case others == 0:
			problems[i] = fmt.Errorf("%s: %w", found.jobs[0], found.problem)
		default:
			problems[i] = fmt.Errorf("%s and %d more: %w", found.jobs[0], others, found.problem)
		}
	}
	return errors.Join(problems...)
}

var errNoPlan = errors.New("not checked, since its source has a problem")

// plannedTopic stands in for a topic that does not exist yet, so that a sink is
// checked against what the source would publish.
type plannedTopic struct {
	stream.Source
	name       string
	partitions int
}

func newPlannedTopic(t *sourceTable) plannedTopic {
	var source stream.Source = table.New(t.read)
	if t.logged != nil {
		source = t.logged.Preview()
	}
	return plannedTopic{source, t.topic, cmp.Or(t.spec.Partitions, sinktopic.DefaultPartitions)}
}

func (t plannedTopic) Open(ctx context.Context) (stream.Plan, error) {
	plan, err := t.Source.Open(ctx)
	if err != nil {
		return plan, errNoPlan
	}
	plan.Topic, plan.Partitions, plan.Lanes = t.name, t.partitions, 1
	plan.Stream, plan.Join = "", nil
	plan.Summary = fmt.Sprintf("read topic %s, once its source has created it (%d columns)", t.name, len(plan.Table.Columns))
	return plan, nil
}

// uncheckedSink stands in for a topic whose brokers are down, so that its table is still checked.
type uncheckedSink struct{ stream.Sink }

func (uncheckedSink) Check(context.Context, stream.Plan) (string, error) {
	return "the topic is not checked, since its brokers cannot be reached", nil
}

func (uncheckedSink) Audit(context.Context, stream.Plan) error { return nil }

func (uncheckedSink) Close() error { return nil }

func (uncheckedSink) Lossy() int64 { return 0 }
