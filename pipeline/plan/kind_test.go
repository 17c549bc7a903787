package plan_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline/batch"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/run"
	"github.com/ladle-cdc/ladle/pipeline/verify"
	"github.com/ladle-cdc/ladle/schemas"
)

// memoryKind keeps tables in a map. It is all that a new kind of target needs, beside its registration.
type memoryKind struct {
	*memoryFlags
	use    target.Use
	tables map[string]*memoryTable
}

type memoryFlags struct {
	MemoryTable string `target:"chooses"`
}

type memoryTable struct {
	columns  *schemas.Table
	batches  []*schemas.Batch
	position offsets.Position
}

func (k memoryKind) Chosen() bool                                 { return k.MemoryTable != "" }
func (k memoryKind) Check(flags.Env, *target.ImportRequest) error { return nil }
func (k memoryKind) Connect(context.Context, target.Load) error   { return nil }

func (k memoryKind) Prepare(context.Context, flags.Env, *target.Process) (target.Reading, error) {
	return target.Reading{}, nil
}

func (k memoryKind) Locate(flags.Env, target.Table) (target.Location, error) {
	name := "memory:" + k.MemoryTable
	return target.Location{Name: name, Key: name, Label: name, Fixed: k.MemoryTable}, nil
}

func (k memoryKind) Writer(context.Context, flags.Env, target.Request) (target.Writer, error) {
	return target.Writer{
		Name:           k.MemoryTable,
		NewSink:        func() stream.Sink { return &memorySink{kind: k, staged: k.use != target.Sink} },
		NewRebuildSink: func() stream.Sink { return &memorySink{kind: k, staged: true} },
		Identify:       func(context.Context) (string, error) { return target.Identity("", k.MemoryTable), nil },
	}, nil
}

func (k memoryKind) Copy(context.Context, flags.Env, target.CopyRequest) (target.Copy, error) {
	return target.Copy{Reader: k.tables[k.MemoryTable]}, nil
}

type memorySink struct {
	stream.Sink
	kind   memoryKind
	staged bool
	mu     sync.Mutex
	next   memoryTable
}

func (s *memorySink) StoredTopicID(context.Context, stream.Plan) (string, error) {
	if stored := s.kind.tables[s.kind.MemoryTable]; stored != nil {
		return stored.position.Topic.ID, nil
	}
	return "", nil
}

func (s *memorySink) Open(_ context.Context, opened stream.Plan) (offsets.Position, error) {
	if stored := s.kind.tables[s.kind.MemoryTable]; stored != nil && !s.staged {
		s.next = *stored
	}
	s.next.columns = opened.Table
	return s.next.position, nil
}

func (s *memorySink) Write(_ context.Context, _ int, b *schemas.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.batches = append(s.next.batches, &schemas.Batch{Table: b.Table, Data: slices.Clone(b.Data), Ends: slices.Clone(b.Ends)})
	return nil
}

func (s *memorySink) Commit(_ context.Context, p offsets.Position) error {
	s.next.position = p
	return nil
}

func (s *memorySink) Finish(context.Context) error {
	s.kind.tables[s.kind.MemoryTable] = &s.next
	return nil
}

func (*memorySink) Check(context.Context, stream.Plan) (string, error) { return "", nil }
func (*memorySink) History() stream.History                            { return nil }
func (*memorySink) Lossy() int64                                       { return 0 }
func (*memorySink) Close() error                                       { return nil }

func (m *memoryTable) Open(context.Context, []*schemas.Table) (target.Shape, error) {
	return target.Shape{Input: compare.Input{Table: m.columns}, Name: "memory"}, nil
}

func (m *memoryTable) Progress(context.Context) (target.Progress, error) {
	return target.Progress{Fixed: true}, nil
}
func (m *memoryTable) Close() error { return nil }

func (m *memoryTable) Read(_ context.Context, _ bool, newLane func() func(*schemas.Batch) error) (partial bool, err error) {
	lane := newLane()
	for _, b := range m.batches {
		err = cmp.Or(err, lane(b))
	}
	return false, err
}

// parseFlags fills a spec as a command line does.
func parseFlags[Spec any](s *site, args string) (*Spec, flags.Env) {
	s.Helper()
	spec, env := new(Spec), s.env
	parsed, err := kong.Must(flags.Declare(spec)).Parse(strings.Fields(args))
	kafkatest.Must(s, err)
	for _, step := range parsed.Path {
		if step.Flag != nil {
			env.Given = append(env.Given, step.Flag.Name)
		}
	}
	return spec, env
}

func TestNewKindOfTarget(t *testing.T) {
	s, tables := newSite(t, "orders"), map[string]*memoryTable{}
	plan.RegisterKind(t, target.Registration{
		Noun: "memory", Flag: "--memory-table", SinkFlags: "--memory-table", CopyFlags: "--memory-table",
		New: func(use target.Use, g *flags.Groups) target.Kind {
			if use != target.Verify {
				flags.Group[flags.Partitioning](g) // as files have too
			}
			return memoryKind{flags.Group[memoryFlags](g), use, tables}
		},
	})
	compared := func(name string) error {
		spec, env := parseFlags[plan.VerifySpec](s, "--connect sqlite:shop.db --table orders --memory-table "+name)
		return plan.Verification{Spec: spec, Env: env, Show: func(*verify.Report) error { return nil }}.Run(t.Context())
	}

	const file = "sources: [{table: orders, once: true}]\nsinks: [{topic: shop.orders, memory-table: sunk, partition-by: id, once: true}]"
	kafkatest.Must(t, s.plan(file, false, s.supervise))
	kafkatest.Must(t, compared("sunk"))

	s.exec("DELETE FROM orders WHERE id = 2")
	if err := compared("sunk"); !errors.Is(err, verify.ErrDiffers) {
		t.Errorf("after a delete, verify gives %v", err)
	}
	kafkatest.Must(t, run.RequestReset(t.Context(), kafka.Config{Brokers: []string{s.brokers}}, "shop.orders", false))
	kafkatest.Must(t, s.plan(file, false, s.supervise))
	kafkatest.Must(t, compared("sunk"))

	replay, env := parseFlags[plan.ReplaySpec](s, "--topic shop.orders --memory-table replayed --brokers "+s.brokers)
	planner := plan.New(t.Context(), env, false)
	kafkatest.Must(t, planner.AddReplay(replay))
	kafkatest.Must(t, planner.Run(s.supervise))
	kafkatest.Must(t, compared("replayed"))

	imported, env := parseFlags[batch.ImportSpec](s, "--connect sqlite:shop.db --table orders --memory-table imported")
	kafkatest.Must(t, batch.Session{Env: env, Execute: s.supervise}.Import(t.Context(), imported, batch.SavedImport{}))
	kafkatest.Must(t, compared("imported"))

	found, err := s.parse(file).Destinations(s.env, "shop.orders")
	if err != nil || len(found) != 1 || found[0].Name != "memory:sunk" {
		t.Errorf("the file's targets are %v (%v)", found, err)
	}
	kafkatest.Mentions(t, s.plan("sinks: [{topic: a, memory-table: a, as-parquetfile: true}]", false, s.supervise),
		"--as-parquetfile is for files, and --memory-table writes to memory")
	kafkatest.Mentions(t, s.plan("sinks: [{topic: a}]", false, s.supervise), "--connect for a database, or --memory-table")
}
