package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Without a key, an update that raises the check value looks like a delete and an insert.
// Deletes are allowed under append, since old rows are purged. What tells the two apart is a
// column whose values never repeat in the table: purged values of it do not come back.

const (
	// updateSampleRows bounds the gone rows that are looked for, and the table's rows that are remembered.
	updateSampleRows = 1000
	// convincingRows is the size from which a table's values do not all differ by chance.
	convincingRows = 20
)

// goneRows keeps the newest of the published rows that the table has lost.
type goneRows []offsets.Sighting

func (g *goneRows) add(row offsets.Sighting) {
	*g = append(*g, row)
	if len(*g) >= 2*updateSampleRows {
		*g = g.newest()
	}
}

func (g goneRows) newest() goneRows {
	slices.SortFunc(g, func(a, b offsets.Sighting) int { return b.Value.Cmp(a.Value) })
	return g[:min(len(g), updateSampleRows)]
}

// candidateKey is a set of columns that may identify the rows of a table without a key.
type candidateKey struct {
	columns  []int
	gone     map[xxh3.Uint128]offsets.Value // the check value of each gone row
	present  map[xxh3.Uint128][2]uint64     // the identity of some of the table's rows
	returned map[xxh3.Uint128]bool          // the gone values that a later row has
	example  string
}

// candidateKeys are each column, and each run of leading columns, without the check column.
func candidateKeys(table *schemas.Table, checkAt int) []*candidateKey {
	var keys []*candidateKey
	add := func(columns ...int) {
		keys = append(keys, &candidateKey{
			columns: columns, gone: map[xxh3.Uint128]offsets.Value{}, present: map[xxh3.Uint128][2]uint64{}, returned: map[xxh3.Uint128]bool{},
		})
	}
	var others []int
	for i := range table.Columns {
		if i != checkAt {
			others = append(others, i)
			add(i)
		}
	}
	for n := 2; n <= len(others); n++ {
		add(others[:n]...)
	}
	return keys
}

// repeatsIn notes the row that the sighter has just seen, and reports whether another row shares the key.
func (k *candidateKey) repeatsIn(s *sighter, row offsets.Sighting) bool {
	value := xxh3.Hash128(s.encode(k.columns))
	if other, ok := k.present[value]; ok {
		return other != row.Identity
	}
	before, wasGone := k.gone[value]
	if wasGone || len(k.present) < updateSampleRows {
		k.present[value] = row.Identity
	}
	if wasGone && row.Value.Cmp(before) > 0 {
		k.returned[value] = true
		described := schemas.Table{Columns: s.table.Columns, Key: k.columns}
		k.example = strings.TrimPrefix(described.DescribeKey(s.values), "key ")
	}
	return false
}

// checkNotUpdated stops if most gone rows are back in the table with a later check value.
// oldest is the table's least check value.
func (r *round) checkNotUpdated(ctx context.Context, gone goneRows, oldest *offsets.Value, filter string) error {
	if len(gone) == 0 || oldest == nil {
		return nil
	}
	gone = gone.newest()
	// Rows that are older than all that remain were most likely purged, and would outvote the others.
	amongRemaining := gone[0].Value.Cmp(*oldest) >= 0
	wanted := map[[2]uint64]bool{}
	for _, row := range gone {
		if !amongRemaining || row.Value.Cmp(*oldest) >= 0 {
			wanted[row.Identity] = true
		}
	}
	sighter := r.digestSighter()
	keys, rows := candidateKeys(r.Out, sighter.checkAt), 0
	err := r.output.History().Recall(ctx, nil, sighter.each(func(row offsets.Sighting) {
		if wanted[row.Identity] {
			for _, key := range keys {
				key.gone[xxh3.Hash128(sighter.encode(key.columns))] = row.Value
			}
		}
	}))
	if err != nil {
		return err
	}
	err = r.scan(ctx, filter, sighter.each(func(row offsets.Sighting) {
		rows++
		keys = slices.DeleteFunc(keys, func(key *candidateKey) bool { return key.repeatsIn(sighter, row) })
	}))
	if err != nil || !amongRemaining && rows < min(len(wanted), convincingRows) {
		return err
	}
	for _, key := range keys {
		if 2*len(key.returned) > len(key.gone) {
			return stepError{r.notAppendOnly(fmt.Sprintf("the row with %s was published again after its %s changed, and has no key to replace the earlier one by "+
				"(if rows are replaced on purpose and the targets are to keep every version, give --reconcile-interval never)",
				key.example, r.check.Name))}
		}
	}
	return nil
}

// each passes every row of a batch, while the sighter holds its values.
func (s *sighter) each(visit func(offsets.Sighting)) func(*schemas.Batch) error {
	return func(b *schemas.Batch) error {
		for i := range b.Len() {
			row, err := s.sight(b.Row(i))
			if err != nil {
				return err
			}
			visit(row)
		}
		return nil
	}
}
