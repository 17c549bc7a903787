package snapshot

import (
	"context"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// And joins the conditions that are not empty.
func And(conditions ...string) string {
	var kept []string
	for _, condition := range conditions {
		if condition != "" {
			// The line break ends any -- comment in a user's condition.
			kept = append(kept, "("+condition+"\n)")
		}
	}
	return strings.Join(kept, " AND ")
}

// FirstRow is the first row of a query, with its values, and nil if there is none.
func FirstRow(ctx context.Context, reader db.Reader, q db.Query) (row []byte, values []schemas.Value, err error) {
	q.Limit = 1
	err = reader.Read(ctx, q, func(b *schemas.Batch) error {
		row, values = slices.Clone(b.Row(0)), make([]schemas.Value, len(q.Table.Columns))
		return q.Table.Decode(row, values)
	})
	return row, values, err
}

// KeepRows drops the unwanted rows from a batch without tombstones.
func KeepRows(b *schemas.Batch, wanted func(row []byte) (bool, error)) error {
	start, size, kept := 0, 0, 0
	for _, end := range b.Ends {
		row := b.Data[start:end]
		keep, err := wanted(row)
		if err != nil {
			return err
		}
		if keep {
			if size != start {
				copy(b.Data[size:], row)
			}
			size += len(row)
			b.Ends[kept] = size
			kept++
		}
		start = end
	}
	// The count is for the batch as read; it cannot be more than the values that remain.
	b.Data, b.Ends, b.Lossy = b.Data[:size], b.Ends[:kept], min(b.Lossy, kept*len(b.Table.Columns))
	return nil
}
