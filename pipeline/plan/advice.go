package plan

import (
	"cmp"
	"context"

	"github.com/ladle-cdc/ladle/internal/advise"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/source/log"
	"github.com/ladle-cdc/ladle/source/table"
)

// AdviceSource gives 'ladle init' the rules by which the tables of its file will be found, named and read.
func AdviceSource(ctx context.Context, chosen TableChoice, topicPrefix *string, stream StreamFlags) (advise.Source, error) {
	database, together := chosen.Database, ChosenTables(chosen)
	all, err := UserTables(ctx, database)
	prefix := TopicPrefix(topicPrefix, database.Name())
	asTyped := func(name string, listed bool) string {
		if listed {
			return db.ExactName(name)
		}
		return name
	}
	var changes db.Log
	if logged, ok := database.(db.Logged); ok {
		// The real name needs Kafka's cluster id. Any that is not in use has the same needs.
		changes = logged.Log(stream.logConfig(cmp.Or(stream.Stream, streamName("", database.Name(), prefix))))
	}
	return advise.Source{
		Database: database,
		Find: func(pattern string) ([]string, error) {
			if names := glob.Expand(pattern, all); len(names) > 0 {
				return names, nil
			}
			return nil, ErrNoTableMatches(database, pattern)
		},
		Describe: func(ctx context.Context, name string, listed bool) (*db.Relation, error) {
			relation, _, err := snapshot.DescribeTable(ctx, database, asTyped(name, listed), together)
			return relation, err
		},
		IndexStatement: func(r *db.Relation, column string) string { return table.IndexStatement(database, r, column) },
		Log:            changes,
		Unserved: func(ctx context.Context, name string, listed bool) (string, error) {
			return log.Unserved(ctx, changes, snapshot.Selection{Database: database, Table: asTyped(name, listed), Chosen: together})
		},
		TopicPrefix: prefix,
		TopicOf:     func(table string) string { return TopicName(prefix, table) },
		TargetOf:    LastPart,
	}, err
}
