package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/schemas"
)

// The values of Report.Result.
const (
	Equal     = "equal"
	Different = "different"
	Unsettled = "unsettled" // no difference is certain, but some rows could not be checked
)

// Report is the outcome of a verification.
type Report struct {
	Result string   `json:"result"`
	Source string   `json:"source"`
	Target string   `json:"target"`
	Key    []string `json:"key"`
	// SourceRows and TargetRows are as first read.
	SourceRows int64 `json:"sourceRows"`
	TargetRows int64 `json:"targetRows"`
	Missing    int64 `json:"missing"`
	Extra      int64 `json:"extra"`
	Duplicated int64 `json:"duplicated"`
	Different  int64 `json:"different"`
	Unsettled  int64 `json:"unsettled"`
	// Arrived counts the rows that differed at first, and were on their way.
	Arrived int64 `json:"arrived"`
	// Outside counts the target's rows that --where leaves out.
	Outside    int64    `json:"outside,omitempty"`
	SourceOnly []string `json:"sourceOnlyColumns,omitempty"`
	TargetOnly []string `json:"targetOnlyColumns,omitempty"`
	Samples    []Sample `json:"samples,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	Seconds    float64  `json:"seconds"`
	// Repaired is set on the report of the verification that follows a repair.
	Repaired *Repaired `json:"repaired,omitempty"`

	partial bool // --columns leaves out a column that both sides have
}

// Sample is one difference. Values are spelled as in messages: text is quoted, and NULL is not.
type Sample struct {
	Kind string `json:"kind"`
	// Key is as in id=7, or else the whole row.
	Key        string       `json:"key"`
	SourceRows int64        `json:"sourceRows"`
	TargetRows int64        `json:"targetRows"`
	Columns    []Difference `json:"columns,omitempty"`
}

// Difference is a column of a sample, with both values.
type Difference struct {
	Column string `json:"column"`
	Source string `json:"source"`
	Target string `json:"target"`
}

func newSample(c *compare.Comparison, d *compare.Difference, kind string) Sample {
	side := compare.Left
	if len(d.Key) == 0 || d.Left.Rows == 0 && len(d.RightKey) > 0 {
		side = compare.Right
	}
	table := c.KeyTable(side)
	values, fields := make([]schemas.Value, len(table.Columns)), make([]string, len(table.Columns))
	_ = table.Decode(keyOf(d, side), values) // the comparison has decoded it
	for i, column := range table.Columns {
		fields[i] = column.Name + "=" + schemas.Show(column.Type, values[i])
	}
	return Sample{Kind: kind, Key: strings.Join(fields, ", "), SourceRows: d.Left.Rows, TargetRows: d.Right.Rows}
}

var errEnough = errors.New("no more is needed")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (v *verification) nameUnsettled(suspects *compare.List) error {
	c, err := compare.New(v.compare)
	if err != nil {
		return err
	}
	return unlessEnough(suspects.Each(func(d *compare.Difference) error {
		if len(v.report.Samples) >= v.Samples {
			return errEnough
		}
		v.report.Samples = append(v.report.Samples, newSample(c, d, Unsettled))
		return nil
	}))
}

// conclude counts the confirmed differences, and names some.
func (v *verification) conclude(ctx context.Context) error {
	c, err := compare.New(v.compare)
	if err != nil {
		return err
	}
	r := &v.report
	var counts compare.Counts
	named, changed, places := map[compare.Kind]int{}, new(compare.List), map[compare.Hash]int{}
	defer changed.Close()
	err = v.confirmed.Each(func(d *compare.Difference) error {
		counts.Add(d)
		if named[d.Kind] >= v.Samples {
			return nil
		}
		named[d.Kind]++
		r.Samples = append(r.Samples, newSample(c, d, d.Kind.String()))
		if d.Kind != compare.Different {
			return nil
		}
		places[d.ID] = len(r.Samples) - 1
		return changed.Append(d)
	})
	if err == nil && changed.Len() > 0 {
		err = v.explain(ctx, &keys{changed, c}, places)
	}
	slices.SortFunc(r.Samples, func(a, b Sample) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	if source, target := v.lossy[compare.Left].Load(), v.lossy[compare.Right].Load(); source+target > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d values of the source and %d of the target were compared after a lossy conversion, "+
			"as of a zero date to NULL", source, target))
	}
	r.Missing, r.Extra, r.Duplicated, r.Different = counts.Missing, counts.Extra, counts.Duplicated, counts.Different
	r.Seconds = time.Since(v.started).Round(time.Millisecond).Seconds()
	switch {
	case counts.Differences() > 0 || len(r.SourceOnly) > 0:
		r.Result = Different
	case r.Unsettled > 0:
		r.Result = Unsettled
	default:
		r.Result = Equal
	}
	return err
}

// explain reads the samples' rows again, to say in which columns they differ.
func (v *verification) explain(ctx context.Context, changed *keys, places map[compare.Hash]int) error {
	targets, err := fetch(ctx, v.Target.read, changed, compare.Right)
	if err != nil {
		return err
	}
	sources, err := fetch(ctx, v.source.where("").read, changed, compare.Left)
	if err != nil {
		return err
	}
	for id, at := range places {
		if sources[id] == nil || targets[id] == nil { // it has changed since
			continue
		}
		columns, err := changed.comparison.Explain(sources[id], targets[id])
		if err != nil {
			return err
		}
		for _, column := range columns {
			v.report.Samples[at].Columns = append(v.report.Samples[at].Columns, showDifference(column))
		}
	}
	return nil
}

// showDifference leaves out the start of long texts, if it would hide where they differ.
func showDifference(u compare.Unequal) Difference {
	const context = 20
	source, target, cut := u.Values[compare.Left], u.Values[compare.Right], ""
	if !source.Null && !target.Null && u.Columns[0].Kind >= schemas.Bytes && u.Columns[1].Kind >= schemas.Bytes {
		same := 0
		for same < min(len(source.Bytes), len(target.Bytes)) && source.Bytes[same] == target.Bytes[same] {
			same++
		}
		if same > 3*context/2 {
			for same -= context; same > 0 && source.Bytes[same]&0xc0 == 0x80; { // not within a character
				same--
			}
			source.Bytes, target.Bytes, cut = source.Bytes[same:], target.Bytes[same:], "..."
		}
	}
	return Difference{u.Columns[0].Name, cut + schemas.Show(u.Columns[0].Type, source), cut + schemas.Show(u.Columns[1].Type, target)}
}

// fetch finds the very rows that were compared, as far as a side still has them.
func fetch(ctx context.Context, read side, k *keys, of compare.Side) (map[compare.Hash][]byte, error) {
	wanted, rows := map[compare.Hash]compare.Hash{}, map[compare.Hash][]byte{}
	err := k.list.Each(func(d *compare.Difference) error {
		wanted[d.ID] = [...]compare.State{d.Left, d.Right}[of].Hash
		return nil
	})
	var mu sync.Mutex
	newLane := func() func(*schemas.Batch) error {
		form := k.comparison.NewForm(of)
		return func(b *schemas.Batch) error {
			for i := range b.Len() {
				id, hash, err := form.Hash(b.Row(i))
				if err != nil {
					return err
				}
				if wanted[id] != hash {
					continue
				}
				mu.Lock()
				rows[id] = slices.Clone(b.Row(i))
				done := len(rows) == len(wanted)
				mu.Unlock()
				if done {
					return errEnough
				}
			}
			return nil
		}
	}
	for attempt := 0; attempt < mostAttempts && (attempt == 0 && err == nil || errors.Is(err, errMoved)); attempt++ {
		if _, err = read(ctx, request{keys: k, newLane: newLane}); errors.Is(err, errEnough) {
			return rows, nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading the rows that differ: %w", err)
	}
	return rows, nil
}

// ErrDiffers tells a copy that is wrong from a failure to check it.
var ErrDiffers = errors.New("the copy differs from the original")

// Err is nil only if the copy is equal.
func (r *Report) Err() error {
	switch r.Result {
	case Different:
		return ErrDiffers
	case Unsettled:
		return errors.New("some rows could not be settled, as they kept changing or the target stayed behind; " +
			"run again with a longer --wait, or leave them out with --where")
	}
	return nil
}
