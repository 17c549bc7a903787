package verify

import (
	"context"
	"encoding/binary"

	"github.com/ladle-cdc/ladle/internal/compare"
)

// dropOutside removes the extra rows that the source has too, but that --where
// leaves out. So the condition need never run on the target. Where the two rows of
// a key differ, stray may give a difference to keep.
func (v *verification) dropOutside(ctx context.Context, list **compare.List, stray func(*compare.Difference) *compare.Difference) error {
	if v.Source.Where == "" {
		return nil
	}
	keyed := len(v.report.Key) > 0
	all, extra, kept := *list, new(compare.List), new(compare.List)
	defer all.Close()
	defer extra.Close()
	*list = kept
	err := all.Each(func(d *compare.Difference) error {
		if d.Kind == compare.Extra || d.Kind == compare.Duplicated && !keyed {
			return extra.Append(d)
		}
		return kept.Append(d)
	})
	if err != nil || extra.Len() == 0 {
		return err
	}
	rest := v.source.where("CASE WHEN (" + v.Source.Where + "\n) THEN 0 ELSE 1 END = 1")
	_, err = v.run(ctx, pass{suspects: extra, source: rest.read, each: func(d *compare.Difference) error {
		if keyed && d.Left.Rows > 0 && d.Kind != compare.Same {
			if d := stray(d); d != nil {
				return kept.Append(d)
			}
		}
		outside := d.Earlier.Rows
		if d.Left.Rows == 0 || !keyed {
			outside = min(outside, d.Left.Rows)
		}
		v.report.Outside += outside
		d.Earlier.Rows -= outside
		if d.Earlier.Rows == 0 {
			return nil
		}
		return kept.Append(d.Earlier)
	}})
	return err
}

// markStray keeps a row as a suspect, if it is known to meet the condition in the target.
func (v *verification) markStray(d *compare.Difference) *compare.Difference {
	if !v.filters {
		return nil
	}
	d.Earlier.Note = binary.LittleEndian.AppendUint32(nil, strayBit)
	return d.Earlier
}

// confirmStray reports a marked row, which has not changed in all the rounds, against the source's.
func confirmStray(d *compare.Difference) *compare.Difference {
	if !isStray(d.Earlier.Note) {
		return nil
	}
	return d
}
