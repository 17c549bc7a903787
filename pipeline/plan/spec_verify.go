package plan

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/target"
)

// VerifySpec says which table to compare with which copy.
type VerifySpec struct {
	flags.Database
	Table            string     `group:"Reading" placeholder:"NAME" help:"The original table."`
	Query            string     `group:"Reading" short:"e" placeholder:"SQL" help:"Take a SELECT as the original."`
	Columns          flags.List `group:"Reading" placeholder:"A,B" help:"Compare only these columns, and the key."`
	Where            string     `group:"Reading" placeholder:"SQL" help:"Compare only the rows that meet this condition."`
	MergeKey         flags.List `group:"Reading" placeholder:"A,B" help:"Columns that identify a row, instead of the primary key."`
	SoftDeleteColumn string     `group:"Reading" placeholder:"COLUMN" help:"Flag or time that, when set, means that the copy must lack the row."`
	ExcludeChildren  flags.List `group:"Reading" placeholder:"NAME,..." help:"INHERITS children, or globs, that have copies of their own."`
	NumMappers       int        `group:"Reading" short:"m" default:"4" placeholder:"N" help:"Connections or files read at once (${default})."`
	MapColumnJava    flags.List `group:"Reading" placeholder:"COLUMN=TYPE,..." help:"The types that columns were given for the copy."`
	MapType          flags.List `group:"Reading" placeholder:"SQLTYPE=TYPE,..." help:"The same for all columns of a SQL type."`

	flags.Kafka
	Topic       string  `group:"Kafka" rival:"topic" placeholder:"NAME" help:"The copy, if it is a topic (the one that source would choose)."`
	TopicPrefix *string `group:"Kafka" rival:"topic" text:"" placeholder:"TEXT" help:"What comes before the table's name in its topic's."`

	Targets
	flags.Zone

	Repair           bool          `group:"Checking" help:"Mend a target table, and then verify it again."`
	MaxDeletePercent float64       `group:"Checking" default:"10" placeholder:"N" help:"Greatest share of the target that --repair may delete (${default})."`
	Settle           time.Duration `group:"Checking" default:"5s" placeholder:"TIME" help:"Longest that the source takes to publish a change when it has nothing else to do (${default})."`
	Wait             time.Duration `group:"Checking" default:"5m" placeholder:"TIME" help:"How long to wait for changes that may be on their way (${default})."`
	Samples          int           `group:"Checking" default:"10" placeholder:"N" help:"Differences of each kind to name (${default})."`

	// SourcesBeside are the tables that a pipeline file publishes from the same database, if it names the original.
	SourcesBeside []TableChoice `kong:"-"`
}

// DeclareFlags is part of flags.Dynamic.
func (s *VerifySpec) DeclareFlags() { s.Declare(target.Verify) }

const mostSamples = 1000

// NamesTopic reports whether a flag says which topic to compare with.
func (s *VerifySpec) NamesTopic() bool { return s.Topic != "" || s.TopicPrefix != nil }

// usesKafka reports whether to read a topic, or to ask how far a target is behind one.
func usesKafka(env flags.Env) bool { return env.Has("brokers", "pipeline", "topic", "topic-prefix") }

func (s *VerifySpec) errNotOneCopy() error {
	var ways []string
	for _, d := range slices.Backward(s.declared) {
		ways = append(ways, d.CopyFlags)
	}
	return fault.Usagef("give one copy to compare with: %s", alternatives(append(ways, "--brokers and --topic")))
}

// checkCopy finds the mistakes in the flags that name the copy.
func (s *VerifySpec) checkCopy(env flags.Env) error {
	chosen, name := s.chosen(), s.Topic
	switch {
	case len(chosen) > 1, len(chosen) == 1 && s.NamesTopic(), len(chosen) == 0 && !usesKafka(env):
		return s.errNotOneCopy()
	case len(chosen) == 1:
		location, locateErr := chosen[0].kind.Locate(env, target.Table{})
		if err := cmp.Or(chosen[0].kind.Check(env, nil), locateErr); errors.Is(err, target.ErrAmbiguous) {
			return s.errNotOneCopy()
		} else if err != nil {
			return err
		}
		name = location.Fixed
	}
	switch {
	case s.Query != "" && name == "":
		return fault.Usagef("--query has no name to find its copy by; give --target-table, --hive-table or --topic")
	case s.Repair && (len(chosen) == 0 || !chosen[0].Repairs):
		return fault.Usagef("--repair mends only a table. A running source mends its topic, and so every target, by reconciling " +
			"(--reconcile-interval); ladle replay rebuilds files from a topic that is right")
	}
	return nil
}

func (s *VerifySpec) checkLimits() error {
	switch {
	case s.Settle <= 0 || s.Wait < 0:
		return fault.Usagef("--settle must be more than 0, and --wait cannot be negative")
	case s.Samples < 0 || s.Samples > mostSamples:
		return fault.Usagef("--samples must be from 0 to %d", mostSamples)
	case !(s.MaxDeletePercent >= 0 && s.MaxDeletePercent <= 100):
		return fault.Usagef("--max-delete-percent must be from 0 to 100")
	}
	return nil
}
