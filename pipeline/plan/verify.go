package plan

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/pipeline/verify"
)

// Verification compares one table with its copies.
type Verification struct {
	Spec *VerifySpec
	Env  flags.Env
	// Show is given each report.
	Show func(*verify.Report) error
}

// copyChoice is one copy to compare with. Without a kind it is a topic.
type copyChoice struct {
	kind target.Kind
	// topic is the copy, or the one that feeds it. It is empty if the spec's flags or the table's name tell.
	topic string
}

// Run compares the table with the copy that the spec names.
func (v Verification) Run(ctx context.Context) error {
	var choice copyChoice
	if v.Spec.IsChosen() {
		choice.kind = v.Spec.Kind()
	}
	return v.compare(ctx, choice, v.Spec.checkCopy(v.Env))
}

// RunAll compares the table with its topic, and then with the target of each sink that reads that topic.
func (v Verification) RunAll(ctx context.Context, sinksOf func(topic string) ([]Destination, error)) error {
	name, err := v.findTopic(ctx)
	if err != nil {
		return err
	}
	sinks, err := sinksOf(name)
	if err != nil {
		return err
	}
	problems := []error{withPlace("topic "+name, v.compare(ctx, copyChoice{topic: name}, nil))}
	if fault.IsUsage(problems[0]) { // each target would repeat it
		return problems[0]
	}
	for _, sink := range sinks {
		if ctx.Err() == nil {
			problems = append(problems, withPlace(sink.Name, v.compare(ctx, copyChoice{sink.Spec.Kind(), name}, nil)))
		}
	}
	return cmp.Or(errors.Join(problems...), ctx.Err())
}

// Destination is where one sink puts one topic.
type Destination struct {
	Name string // as status shows it
	Spec *SinkSpec
}

func (v Verification) findTopic(ctx context.Context) (string, error) {
	s := v.Spec
	connection, err := s.Config(ctx, v.Env, 1)
	if err != nil {
		return "", err
	}
	s.Password, s.AskPassword, s.PasswordFile = connection.Password, false, "" // it is asked for once
	database, err := connect.Open(ctx, connection)
	if err != nil {
		return "", err
	}
	defer database.Close()
	return s.topicOf(ctx, database)
}

// tableName is the original's name as the catalog spells it, or empty for a query.
func (s *VerifySpec) tableName(ctx context.Context, database db.Database) (string, error) {
	if s.Table == "" {
		return "", nil
	}
	relation, err := database.Describe(ctx, s.Table)
	if err != nil {
		return "", err
	}
	return relation.Table.Name, nil
}

func (s *VerifySpec) topicOf(ctx context.Context, database db.Database) (string, error) {
	name, err := s.tableName(ctx, database)
	return cmp.Or(s.Topic, TopicName(TopicPrefix(s.TopicPrefix, database.Name()), name)), err
}

// config is the comparison's settings, apart from its two sides' connections. It puts
// copyErr, a mistake in naming the copy, after those in naming the original.
func (v Verification) config(ctx context.Context, copyErr error) (config verify.Config, err error) {
	s := v.Spec
	config = verify.Config{Settle: s.Settle, Wait: s.Wait, Samples: s.Samples}
	reading := ReadFlags{NumMappers: s.NumMappers, MapColumnJava: s.MapColumnJava, MapType: s.MapType}
	config.Source, err = reading.Config(v.Env, SelectionFlags{Query: s.Query, Columns: s.Columns, Where: s.Where, MergeKey: s.MergeKey})
	config.Source.Table, config.Source.SoftDeleteColumn, config.Source.Import = s.Table, s.SoftDeleteColumn, true
	if err := cmp.Or(err, config.Source.Validate(), copyErr, s.checkLimits()); err != nil {
		return config, err
	}
	if config.Zone, err = s.Choice(v.Env); err != nil || !usesKafka(v.Env) {
		return config, err
	}
	brokers, err := s.Cluster(ctx, v.Env)
	config.Kafka = &brokers
	return config, err
}

func (v Verification) compare(ctx context.Context, choice copyChoice, copyErr error) error {
	config, err := v.config(ctx, copyErr)
	if err != nil {
		return err
	}
	database, err := v.Spec.Open(ctx, v.Env, v.Spec.NumMappers)
	if err != nil {
		return err
	}
	defer database.Close()
	config.Source.Database, config.Source.Chosen = database, v.Spec.chosenTables(database)
	v.Spec.warnOfChildren(ctx, database)
	if choice.kind == nil {
		name := choice.topic
		if name == "" {
			if name, err = v.Spec.topicOf(ctx, database); err != nil {
				return err
			}
		}
		config.Target = &verify.Topic{Kafka: *config.Kafka, Name: name}
		return v.check(ctx, config)
	}
	found, err := choice.kind.Copy(ctx, v.Env, v.copyRequest(ctx, config, choice))
	if err != nil {
		return err
	}
	if found.Table != nil && found.Table.Database != database {
		defer found.Table.Database.Close()
	}
	if len(found.Columns) > 0 {
		config.Source.Columns = found.Columns
	}
	config.Target = verify.NewTarget(found, v.Spec.NumMappers, config.Zone)
	return v.check(ctx, config)
}

func (v Verification) copyRequest(ctx context.Context, config verify.Config, choice copyChoice) target.CopyRequest {
	s, database := v.Spec, config.Source.Database
	return target.CopyRequest{
		Workers: s.NumMappers, Source: database, SourceFlags: s.Database, Typed: &s.Groups,
		Name: func() (string, error) {
			if choice.topic != "" {
				return LastPart(choice.topic), nil
			}
			return s.tableName(ctx, database)
		},
	}
}

// check shows the report, or with --repair those before and after. It closes the target.
func (v Verification) check(ctx context.Context, config verify.Config) error {
	defer config.Target.Close()
	if !v.Spec.Repair {
		report, err := verify.Run(ctx, config)
		if err != nil {
			return err
		}
		return cmp.Or(v.Show(report), report.Err())
	}
	before, after, err := verify.Repair(ctx, config, v.Spec.MaxDeletePercent)
	for _, report := range []*verify.Report{before, after} {
		if report != nil {
			err = cmp.Or(v.Show(report), err)
		}
	}
	if err != nil {
		return err
	}
	return cmp.Or(after, before).Err()
}

func (s *VerifySpec) chosenTables(database db.Database) db.ChosenTables {
	choices := append(slices.Clone(s.SourcesBeside), TableChoice{Patterns: s.ExcludeChildren})
	for i := range choices {
		choices[i].Database = database
	}
	return ChosenTables(choices...)
}

// warnOfChildren explains beforehand why the copy of a parent may seem to lack rows.
func (s *VerifySpec) warnOfChildren(ctx context.Context, database db.Database) {
	if _, inheriting := database.(db.Inheriting); !inheriting || s.Table == "" || s.SourcesBeside != nil || len(s.ExcludeChildren) > 0 {
		return
	}
	_, children, _ := snapshot.DescribeTable(ctx, database, s.Table, nil) // the comparison reports a failure
	if len(children.Included) > 0 {
		slog.Warn("the table is read with its children; name those that were copied by themselves with --exclude-children",
			"children", strings.Join(children.Included, ","))
	}
}
