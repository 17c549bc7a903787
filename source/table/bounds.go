package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/schemas"
)

// boundaryCondition runs --boundary-query. As in Sqoop, rows outside its two
// values are left out.
func (s *Source) boundaryCondition(ctx context.Context) (string, error) {
	column := s.splitBy
	if whole := s.Relation.Table; column == nil && len(whole.Key) > 0 {
		column = &whole.Columns[whole.Key[0]]
	}
	if column == nil {
		return "", fmt.Errorf("--boundary-query needs --split-by, since %s has no key", s.Out.Name)
	}
	bounds := &schemas.Table{Name: "--boundary-query", Columns: []schemas.Column{*column, *column}}
	if column.Kind == schemas.Int {
		bounds.Columns[0].Kind, bounds.Columns[1].Kind = schemas.Long, schemas.Long
	}
	var row []byte
	_, err := s.Database.Eval(ctx, s.BoundaryQuery, func(b *schemas.Batch) (err error) {
		if row == nil && b.Len() > 0 && len(b.Table.Columns) >= 2 {
			row, err = schemas.NewProjectionOf(b.Table, bounds, []int{0, 1}).AppendRow(nil, b.Row(0))
		}
		return err
	})
	if err != nil {
		return "", fmt.Errorf("--boundary-query: %w", err)
	}
	values := make([]schemas.Value, 2)
	if bounds.Decode(row, values) != nil {
		return "", fmt.Errorf("--boundary-query must return one row with the least and the greatest %s", column.Name)
	}
	isNull := s.Database.Quote(column.Name) + " IS NULL"
	if slices.ContainsFunc(values, func(v schemas.Value) bool { return v.Null }) {
		return isNull, nil // MIN and MAX of no rows
	}
	return isNull + " OR " + snapshot.And(s.Database.Compare(bounds.Columns[:1], ">=", values[:1]),
		s.Database.Compare(bounds.Columns[:1], "<=", values[1:])), nil
}
