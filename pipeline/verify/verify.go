// Package verify compares a table or query with a copy of it, while both may change.
//
// One whole comparison gives suspects. Each later round reads the target and then
// the source again, for those keys. A suspect is cleared once the target holds a
// version that the source was seen to have.
//
// Invariant: a difference is reported only when the source's row has stayed the
// same from before the horizon (see lag) until after the target was read. See
// TestChangesOnTheirWay.
//
// Invariant: a suspect that is neither cleared nor reported makes the result
// unsettled, and never equal. See TestRowThatNeverSettles.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/timezone"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/source/table"
)

// Config describes a verification.
type Config struct {
	Source table.Config
	Target Target
	// Zone is for a copy that does not record its own.
	Zone timezone.Choice
	// Kafka, if set, tells how far a table or directory is behind its topic.
	Kafka *kafka.Config
	// Settle is how long a change may take to show in a pipeline that is at rest.
	Settle time.Duration
	// Wait is how long suspects are checked again before they count as unsettled.
	Wait time.Duration
	// Samples is how many differences of each kind the report names.
	Samples int
}

// Target is a copy: see Table, Topic and Scanned.
type Target interface {
	// open finds the copy's shape. Where that is not stored, it is one of the candidates.
	open(ctx context.Context, source table.Config, candidates []*schemas.Table) (shape, error)
	// progress says how far the copy has come. It is cheap.
	progress(ctx context.Context) (progress, error)
	// read passes on the copy's rows, or at least those of some keys.
	read(ctx context.Context, r request) (carry bool, err error)
	Close() error
}

// shape is what a target holds.
type shape struct {
	compare.Input
	name   string
	others []string // columns that Table leaves out
	notes  []string
	zone   *schemas.Zone // that the files record
	// filters means that a whole reading gives only the rows that meet --where.
	filters bool
}

// request is one reading of a side.
type request struct {
	// keys, if set, are the only ones whose rows matter.
	keys *keys
	// changes allows giving only what came since the last reading, which read says with carry.
	changes bool
	newLane func() func(*schemas.Batch) error
}

type verification struct {
	Config
	source  *database
	compare compare.Config
	filters bool // see shape
	started time.Time
	report  Report
	// confirmed is the differences that are not on their way.
	confirmed *compare.List
	// lossy counts, for each side, the values that the first reading changed.
	lossy [2]atomic.Int64
}

// Run compares. An error means that there is no answer.
func Run(ctx context.Context, config Config) (*Report, error) {
	v := &verification{Config: config, started: time.Now(), confirmed: new(compare.List)}
	defer func() { _ = v.confirmed.Close() }()
	if err := v.open(ctx); err != nil {
		return nil, err
	}
	if err := v.find(ctx); err != nil {
		return nil, err
	}
	return &v.report, v.conclude(ctx)
}

func (v *verification) open(ctx context.Context) (err error) {
	config := v.Source
	config.Columns = nil
	whole, err := openDatabase(ctx, config, compare.Left)
	if err != nil {
		return err
	}
	v.source = whole
	candidates := []*schemas.Table{whole.table}
	var chosen []int
	if len(v.Source.Columns) > 0 {
		if chosen, err = whole.table.FindAll(v.Source.Columns); err != nil {
			return fmt.Errorf("--columns: %w", err)
		}
		if len(chosen) == len(whole.table.Columns) { // they can only be named for their order
			candidates = nil
		}
		candidates = append(candidates, whole.table.Select(chosen))
	}
	target, err := v.Target.open(ctx, config, candidates)
	if err != nil {
		return err
	}
	v.report = Report{Source: whole.table.Name, Target: target.name, Notes: target.notes}
	v.filters = target.filters
	pairs := schemas.MatchColumns(whole.table, target.Table)
	key := v.chooseKey(whole.table, target, pairs)
	unnamed := "" // a column that is read only as the flag, so the target may lack it
	if len(chosen) > 0 {
		if flag, err := whole.table.Find(config.SoftDeleteColumn); err == nil && !slices.Contains(chosen, flag) {
			chosen, unnamed = append(chosen, flag), whole.table.Columns[flag].Name
		}
		config.Columns = whole.table.Select(slices.Compact(slices.Sorted(slices.Values(slices.Concat(chosen, key))))).Names()
		config.MapColumn = maps.Clone(config.MapColumn)
		maps.DeleteFunc(config.MapColumn, func(name, _ string) bool {
			at, err := whole.table.Find(name)
			return err == nil && !slices.Contains(config.Columns, whole.table.Columns[at].Name)
		})
		if v.source, err = openDatabase(ctx, config, compare.Left); err != nil {
			return err
		}
	}
	left := v.source.table.Clone()
	if left.Key, err = left.FindAll(whole.table.Select(key).Names()); err != nil {
		return err
	}
	v.compare = compare.Config{Left: compare.Input{Table: left}, Right: target.Input}
	if v.compare.Zone, err = v.chooseZone(ctx, whole.table, target, pairs); err != nil {
		return err
	}
	if _, imported := v.Target.(Scanned); imported { // only an import maps columns in a zone
		v.source.zone = v.compare.Zone
	}
	for _, column := range left.Columns {
		at := pairs[whole.table.Index(column.Name)]
		v.compare.Pairs = append(v.compare.Pairs, at)
		if at < 0 && column.Name != unnamed {
			v.report.SourceOnly = append(v.report.SourceOnly, column.Name)
		}
	}
	for i, column := range target.Table.Columns {
		if !slices.Contains(pairs, i) && !isHistoryColumn(column.Name) {
			v.report.TargetOnly = append(v.report.TargetOnly, column.Name)
		}
	}
	v.report.TargetOnly, v.report.Key = append(v.report.TargetOnly, target.others...), whole.table.Select(key).Names()
	v.report.partial = slices.ContainsFunc(pairs, func(at int) bool { return at >= 0 && !slices.Contains(v.compare.Pairs, at) })
	return nil
}

// chooseKey is the source's key, unless the target replaces rows by another or lacks part of it.
func (v *verification) chooseKey(source *schemas.Table, target shape, pairs []int) []int {
	if len(v.Source.MergeKey) > 0 {
		return source.Key
	}
	var own []int
	for _, k := range target.Table.Key {
		own = append(own, slices.Index(pairs, k))
	}
	if target.Log && len(own) > 0 && !slices.Contains(own, -1) {
		return own
	}
	if !target.Log && slices.ContainsFunc(source.Key, func(k int) bool { return pairs[k] < 0 }) {
		v.report.Notes = append(v.report.Notes, "the target lacks the key "+strings.Join(source.Select(source.Key).Names(), ", ")+
			", so whole rows were compared")
		return nil
	}
	return source.Key
}

// side is how a pass reads one side. Nil reads nothing.
type side func(ctx context.Context, r request) (carry bool, err error)

// pass is one comparison: of all rows, or of some suspects.
type pass struct {
	suspects       *compare.List
	target, source side
	each           func(*compare.Difference) error
}

// mostAttempts bounds the readings of a target that keeps moving under them.
const mostAttempts = 30

// run reads the target and then the source.
func (v *verification) run(ctx context.Context, p pass) (compare.Counts, error) {
	for attempt := 1; ; attempt++ {
		counts, err := v.attempt(ctx, p)
		if !errors.Is(err, errMoved) || attempt == mostAttempts {
			return counts, err
		}
		if err := clock.Sleep(ctx, time.Duration(attempt)*20*time.Millisecond); err != nil {
			return counts, err
		}
	}
}

func (v *verification) attempt(ctx context.Context, p pass) (counts compare.Counts, err error) {
	config := v.compare
	config.Recheck = p.suspects != nil
	c, err := compare.New(config)
	if err != nil {
		return counts, err
	}
	defer c.Close()
	ask := func(s compare.Side) request {
		if p.suspects != nil {
			return request{keys: &keys{p.suspects, c}, changes: true, newLane: func() func(*schemas.Batch) error { return c.NewLane(s).Add }}
		}
		v.lossy[s].Store(0)
		return request{newLane: func() func(*schemas.Batch) error {
			lane := c.NewLane(s)
			return func(b *schemas.Batch) error {
				v.lossy[s].Add(int64(b.Lossy))
				return lane.Add(b)
			}
		}}
	}
	carry := true
	if p.target != nil {
		if carry, err = p.target(ctx, ask(compare.Right)); err != nil {
			return counts, fmt.Errorf("reading %s: %w", v.report.Target, err)
		}
	}
	if _, err := p.source(ctx, ask(compare.Left)); err != nil {
		return counts, fmt.Errorf("reading %s: %w", v.report.Source, err)
	}
	if p.suspects != nil {
		if err := p.suspects.Each(func(d *compare.Difference) error { return c.Recall(d, carry) }); err != nil {
			return counts, err
		}
	}
	return c.Finish(ctx, p.each)
}

// output hands a source's batches to one function for each lane.
type output []func(*schemas.Batch) error

func newOutput(plan stream.Plan, newLane func() func(*schemas.Batch) error) output {
	out := make(output, cmp.Or(plan.Lanes, 1))
	for i := range out {
		out[i] = newLane()
	}
	return out
}

func (o output) Write(lane int, b *schemas.Batch, advance func()) error {
	if b != nil {
		if err := o[lane](b); err != nil {
			return err
		}
	}
	if advance != nil {
		advance()
	}
	return nil
}

func (output) CaughtUp() error         { return nil }
func (output) Commit() error           { return nil }
func (output) Expect(int64)            {}
func (output) History() stream.History { return nil }
