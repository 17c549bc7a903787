package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/glob"
	sinktable "github.com/ladle-cdc/ladle/sink/table"
)

// UserTables leaves out the tables in which Ladle keeps its own state, and those of an online schema change.
func UserTables(ctx context.Context, database db.Database) ([]string, error) {
	tables, err := database.Tables(ctx)
	if database.Kind() == "mysql" {
		tables = withoutShadows(tables)
	}
	return slices.DeleteFunc(tables, sinktable.IsOwn), err
}

// TableChoice is one entry's --table and --exclude-tables.
type TableChoice struct {
	Database           db.Database
	Schema             string // for a name without one, if that is not the reader's own
	Patterns, Excluded []string
}

// ChosenTables tells a parent which of its INHERITS children are copied by themselves.
// It looks each time, so a new child that a glob matches is never read through its parent.
func ChosenTables(choices ...TableChoice) db.ChosenTables {
	return func(ctx context.Context) (chosen []string, err error) {
		for _, c := range choices {
			names, err := c.tables(ctx)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, names...)
		}
		return chosen, nil
	}
}

func (c TableChoice) tables(ctx context.Context) (chosen []string, err error) {
	var all []string
	if slices.ContainsFunc(c.Patterns, glob.Is) {
		if all, err = UserTables(ctx, c.Database); err != nil {
			return nil, err
		}
	}
	for _, pattern := range c.Patterns {
		for _, name := range glob.Expand(pattern, all) {
			if glob.MatchAny(c.Excluded, name) {
				continue
			}
			if glob.Is(pattern) {
				name = db.ExactName(name)
			}
			if schema, _ := db.ParseName(name).Parts(); schema == "" && c.Schema != "" {
				name = db.ExactName(c.Schema) + "." + name
			}
			chosen = append(chosen, name)
		}
	}
	return chosen, nil
}

// chosenTables are those of all entries that read this source's database.
func (s *sourcePlan) chosenTables() db.ChosenTables {
	var choices []TableChoice
	own := s.database.Config
	for _, other := range s.planner.sources {
		config := other.database.Config
		if config.Address() != own.Address() || config.Database != own.Database {
			continue
		}
		choice := TableChoice{Database: other.database.Database, Patterns: other.Spec.Table, Excluded: other.Spec.ExcludeTables}
		if config.Schema != own.Schema {
			choice.Schema = cmp.Or(config.Schema, "public")
		}
		choices = append(choices, choice)
	}
	return ChosenTables(choices...)
}
