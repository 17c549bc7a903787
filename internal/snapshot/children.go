package snapshot

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/offsets"
)

// DescribeTable looks up a table as it is read: without those of its children that are chosen too.
func DescribeTable(ctx context.Context, database db.Database, name string, chosen db.ChosenTables) (*db.Relation, db.Children, error) {
	if inheriting, ok := database.(db.Inheriting); ok {
		return inheriting.DescribeWithout(ctx, name, chosen)
	}
	relation, err := database.Describe(ctx, name)
	return relation, db.Children{}, err
}

// CheckChildren refuses a topic that holds rows which now go to a child's own topic.
func (s Shape) CheckChildren(from offsets.Position, topic string) error {
	if from.Table == nil {
		return nil
	}
	for _, child := range s.Children.Separate {
		if from.Table.Children == nil || slices.Contains(from.Table.Children, child) {
			return fmt.Errorf("table %s: its topic also holds the rows of its child %s, which is now published by itself; "+
				"take a new snapshot without them with 'ladle reset --topic %s'"+remedy.ResetEffect, s.Out.Name, child, topic)
		}
	}
	return nil
}

// NoteChildren records in a position whose rows the topic holds.
func (s Shape) NoteChildren(database db.Database, position *offsets.Table) {
	if _, ok := database.(db.Inheriting); ok {
		position.Children = append([]string{}, s.Children.Included...)
	}
}
