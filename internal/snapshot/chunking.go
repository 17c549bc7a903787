package snapshot

import (
	"cmp"
	"context"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Chunking is what decides how a table is cut.
type Chunking struct {
	Database db.Database
	Relation *db.Relation
	Filter   string
	// Selective means that the filter may leave few rows of a huge table.
	Selective        bool
	Estimate         int64 // of the rows
	Workers, MaxRate int
	FewestRows       int64 // in a chunk; tests lower it to cut tiny tables
}

func (s Chunking) fewestRows() int64 { return cmp.Or(s.FewestRows, 10_000) }

// MostRows bounds one statement, which the database answers at full speed whatever --max-rate is.
func (s Chunking) MostRows() int64 {
	const most = 250_000
	if s.MaxRate > 0 {
		return min(max(int64(s.MaxRate), s.fewestRows()), most)
	}
	return most
}

// NewCutter cuts on the table's own key, into many more chunks than workers.
func (s Chunking) NewCutter(ctx context.Context) (*Cutter, error) {
	const chunksPerWorker = 8
	whole := s.Relation.Table
	c := &Cutter{
		database: s.Database, from: s.Relation.From, columns: whole.Select(whole.Key),
		rows: min(max(s.Estimate/int64(s.Workers*chunksPerWorker), s.fewestRows()), s.MostRows()),
	}
	if s.Selective {
		c.filter = s.Filter
		return c, nil
	}
	if s.Estimate <= c.rows {
		return c, nil
	}
	return c, c.measure(ctx, func(span float64) float64 {
		if span > 2*float64(s.Estimate) {
			return 0 // sparse, and so perhaps skewed
		}
		return float64(s.Estimate) / float64(c.rows)
	})
}

// SplitBy shares out all rows by the --split-by column, one part for
// each worker, since each part may run the whole query again.
func (s Chunking) SplitBy(ctx context.Context, by schemas.Column) ([]string, error) {
	column := s.Database.Quote(by.Name)
	c := &Cutter{
		database: s.Database, from: s.Relation.From, filter: And(s.Filter, column+" IS NOT NULL"),
		columns: &schemas.Table{Name: s.Relation.Table.Name, Columns: []schemas.Column{by}},
	}
	if err := c.measure(ctx, func(float64) float64 { return float64(s.Workers) }); err != nil {
		return nil, err
	}
	if c.width == 0 {
		count, err := s.Database.Count(ctx, db.Query{Table: c.columns, From: c.from, Where: c.filter})
		if err != nil {
			return nil, err
		}
		c.rows = count/int64(s.Workers) + 1
	}
	var conditions []string
	for chunk := (offsets.Chunk{}); len(conditions) == 0 || chunk.UpTo != nil; {
		var err error
		chunk = offsets.Chunk{After: chunk.UpTo}
		if len(conditions) < s.Workers-1 {
			if chunk, err = c.cut(ctx, chunk.After); err != nil {
				return nil, err
			}
		}
		condition, err := c.Condition(chunk)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, condition)
	}
	if len(conditions) > 1 {
		// MySQL's IS NULL also takes zero dates, which the first range has already.
		conditions = append(conditions, "CASE WHEN "+column+" IS NOT NULL THEN 0 ELSE 1 END = 1")
	}
	return conditions, nil
}

// Scan passes the rows that meet the filter, with those columns, and in an order if one is given. It takes one
// connection, and where it can it gives that back often. It keeps to MaxRate by resting between statements, when it holds no table.
func (s Chunking) Scan(ctx context.Context, columns *schemas.Table, order []string, each func(*schemas.Batch) error) error {
	began, rows := time.Now(), 0
	read := func(condition string) error {
		q := db.Query{Table: columns, From: s.Relation.From, Where: And(s.Filter, condition), OrderBy: order}
		err := s.Database.Read(ctx, q, func(b *schemas.Batch) error {
			rows += b.Len()
			return each(b)
		})
		if err != nil || s.MaxRate == 0 {
			return err
		}
		due := began.Add(time.Duration(float64(rows) / float64(s.MaxRate) * float64(time.Second)))
		return clock.Sleep(ctx, time.Until(due))
	}
	if !s.Relation.Ordered || order != nil {
		return read("")
	}
	cutter, err := s.NewCutter(ctx)
	if err != nil {
		return err
	}
	for chunk := (offsets.Chunk{}); ; {
		if chunk, err = cutter.cut(ctx, chunk.UpTo); err != nil {
			return err
		}
		condition, err := cutter.Condition(chunk)
		if err != nil {
			return err
		}
		if err := read(condition); err != nil || chunk.UpTo == nil {
			return err
		}
	}
}
