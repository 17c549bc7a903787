package snapshot

import (
	"bytes"
	"context"
	"math"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Cutter finds where chunks end. By default it lets the database walk the
// columns in its own order, which balances keys of any type and skew.
type Cutter struct {
	database db.Database
	from     string
	columns  *schemas.Table // the columns to cut on
	filter   string
	rows     int64 // in a chunk

	// With a width, one integer column is cut by arithmetic, which costs no query.
	least, most, width int64
}

// Order is that in which the rows of a chunk are read, so that it can be resumed.
func (c *Cutter) Order() []string { return c.order("") }

func (c *Cutter) order(suffix string) []string {
	order := make([]string, len(c.columns.Columns))
	for i, column := range c.columns.Columns {
		order[i] = c.database.SortKey(column) + suffix
	}
	return order
}

// Condition is the SQL for the rows of a chunk.
func (c *Cutter) Condition(chunk offsets.Chunk) (string, error) {
	var parts [2]string
	values := make([]schemas.Value, len(c.columns.Columns))
	for i, bound := range [2][]byte{chunk.After, chunk.UpTo} {
		if bound == nil {
			continue
		}
		if err := c.columns.Decode(bound, values); err != nil {
			return "", err
		}
		parts[i] = c.database.Compare(c.columns.Columns, [2]string{">", "<="}[i], values)
	}
	return And(parts[:]...), nil
}

// measure turns to arithmetic if there is one integer column and evenly accepts its span.
func (c *Cutter) measure(ctx context.Context, evenly func(span float64) (chunks float64)) error {
	if kind := c.columns.Columns[0].Kind; len(c.columns.Columns) > 1 || kind != schemas.Int && kind != schemas.Long {
		return nil
	}
	var ends [2]int64
	for i, direction := range []string{"", " DESC"} {
		q := db.Query{Table: c.columns, From: c.from, Where: c.filter, OrderBy: c.order(direction)}
		row, values, err := FirstRow(ctx, c.database, q)
		if row == nil || err != nil {
			return err
		}
		ends[i] = values[0].Int
	}
	span := float64(ends[1]) - float64(ends[0]) + 1
	if chunks := evenly(span); chunks > 0 && span < math.MaxInt64/4 {
		c.least, c.most, c.width = ends[0], ends[1], int64(math.Ceil(span/chunks))
	}
	return nil
}

// cut takes the first chunk off a range that is open at the top.
func (c *Cutter) cut(ctx context.Context, after []byte) (offsets.Chunk, error) {
	chunk := offsets.Chunk{After: after}
	if c.width > 0 {
		start := []schemas.Value{{Int: c.least}}
		if after != nil {
			if err := c.columns.Decode(after, start); err != nil {
				return chunk, err
			}
		}
		if from := max(start[0].Int, c.least); from < c.most && c.most-from > c.width {
			chunk.UpTo = schemas.AppendLong(nil, from+c.width)
		}
		return chunk, nil
	}
	rest, err := c.Condition(chunk)
	if err != nil {
		return chunk, err
	}
	row, values, err := FirstRow(ctx, c.database,
		db.Query{Table: c.columns, From: c.from, Where: And(c.filter, rest), OrderBy: c.order(""), Offset: c.rows - 1})
	if row != nil && !values[0].Null && !bytes.Equal(row, after) {
		chunk.UpTo = row
	}
	return chunk, err
}
