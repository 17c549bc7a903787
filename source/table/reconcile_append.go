package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/schemas"
)

// mirrors reports whether the job's flags make a later record of a key replace the earlier.
func (s *Source) mirrors() bool {
	return s.Incremental != Append || s.sendsTombstones() || !s.KeyIsUnique()
}

// recallKeys passes the topic's rows to the comparison.
func (r *round) recallKeys(ctx context.Context) error {
	lane, tombstones := r.comparison.NewLane(compare.Right), false
	err := r.output.History().Recall(ctx, nil, func(b *schemas.Batch) error {
		tombstones = tombstones || slices.Contains(b.Deleted, true)
		return lane.Add(b)
	})
	if err != nil || !tombstones || !r.keepsEveryRecord() {
		return err
	}
	return r.betweenPolls(ctx, func() error { return r.loop.makeMutable("its topic holds deletes from an earlier run") })
}

func (r *round) describeKey(key []byte) string {
	keys := r.comparison.KeyTable(compare.Left)
	values := make([]schemas.Value, len(keys.Columns))
	_ = keys.Decode(key, values) // the comparison encoded it
	return keys.DescribeKey(values)
}

func (r *round) publishedTwice(d *compare.Difference) error {
	return stepError{r.notAppendOnly(fmt.Sprintf("the row with %s was published twice, since its %s changed",
		r.describeKey(d.Key), r.check.Name))}
}

// admitsAppended decides on a differing row under append. A NULL may be filled in,
// as by the default of an added column. Any other change would replace a row that the
// targets were promised to keep, so only a mirror publishes it.
func (m *mender) admitsAppended(row []byte, s suspect, polled bool) (bool, error) {
	if s.published.Rows == 0 {
		if !polled && m.loop.sighter.values[m.loop.sighter.checkAt].Null && m.keepsEveryRecord() {
			return false, m.loop.makeMutable(mayGetCheckValue)
		}
		return !polled, nil
	}
	// Polling sends a row again only if its check value has changed.
	mayBePolled := polled && !m.checkIsInKey()
	if m.mirrors() {
		return !mayBePolled, nil
	}
	filled, checkFilled, err := m.fillsNulls(row, s.published.Hash)
	switch {
	case err != nil:
		return false, err
	case filled && m.keepsEveryRecord():
		return false, m.loop.makeMutable("published rows have got values where they had NULL")
	case filled:
		return !polled || !checkFilled, nil
	case mayBePolled && m.out.Table.Mutable:
		return false, nil
	}
	return false, m.notAppendOnly("the row with " + m.describeKey(s.key) + " differs from the published one, so it was changed or its key was used again")
}

// fillsNulls reports whether a row was published as it is, but for NULL in its newest columns or its check column.
func (m *mender) fillsNulls(row []byte, published compare.Hash) (filled, checkFilled bool, err error) {
	table, values, checkAt := m.out.Table, m.loop.sighter.values, m.loop.sighter.checkAt
	for _, checkFilled := range []bool{false, true} {
		if err := table.Decode(row, values); err != nil {
			return false, false, err
		}
		values[checkAt].Null = values[checkAt].Null || checkFilled
		columns := m.loop.position.Columns
		for kept := len(columns); kept >= 0; kept-- {
			if kept < len(columns) {
				at := table.Index(columns[kept])
				values[at].Null = values[at].Null || at != checkAt && !slices.Contains(table.Key, at)
			}
			m.scratch = m.scratch[:0]
			for i, column := range table.Columns {
				m.scratch = schemas.AppendValue(m.scratch, column.Kind, values[i])
			}
			if _, hash, err := m.form.Hash(m.scratch); hash == published || err != nil {
				return true, checkFilled, err
			}
		}
	}
	return false, false, nil
}
