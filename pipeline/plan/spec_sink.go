package plan

import (
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/schemas"
)

// ConsumeFlags are what sink and replay share: topics, and where their rows go.
type ConsumeFlags struct {
	flags.Kafka
	flags.Topics
	ExcludeTopics flags.List `group:"Kafka" placeholder:"NAME,..." help:"Topics to leave out, by name or glob."`
	NumMappers    int        `group:"Kafka" short:"m" placeholder:"N" help:"Partitions read at once (up to 4, by the number of CPUs; 1 with over 16 topics)."`
	SkipLost      bool       `group:"Kafka" help:"Go on although the topic has deleted records that were never read."`
	MergeKey      flags.List `group:"Kafka" placeholder:"A,B" help:"Columns that identify a row of another producer's topic."`
	Targets
	flags.BadRowLog
	CommitInterval time.Duration `placeholder:"TIME" help:"Longest time between commits (files 1m; a table 5s, and whenever it has caught up)."`
	MaxRate        int           `placeholder:"ROWS" help:"Most rows a second, over all topics."`
	flags.Zone
}

// SinkSpec says which topics to follow, and into what. It is the flags of ladle sink,
// and the keys of a sink in a pipeline file.
type SinkSpec struct {
	ConsumeFlags
	Once bool `help:"Stop when all that the topics hold now is committed and merged."`
	flags.ConsumerGroup
}

// DeclareFlags is part of flags.Dynamic.
func (s *SinkSpec) DeclareFlags() { s.Declare(target.Sink) }

// ReplaySpec says which targets to rebuild from their topics.
type ReplaySpec struct {
	ConsumeFlags
	Until string `placeholder:"TIME" help:"Leave out what was published after this time, as in '2025-01-31 09:00:00Z'. Without a zone it is local."`
}

// DeclareFlags is part of flags.Dynamic.
func (s *ReplaySpec) DeclareFlags() { s.Declare(target.Replay) }

// until is zero without --until.
func (s *ReplaySpec) until() (time.Time, error) {
	if s.Until == "" {
		return time.Time{}, nil
	}
	moment, err := schemas.ParseMoment([]byte(s.Until))
	if err != nil {
		return time.Time{}, fault.Usagef("--until: %w", err)
	}
	return moment.In(time.Local), nil
}

// Check finds the mistakes that need no server.
func (c *ConsumeFlags) Check(env flags.Env) error {
	_, zoneErr := c.Choice(env)
	problems := []error{
		zoneErr, c.Require(), c.checkTarget(env), glob.Check("--topic", c.Topic...), glob.Check("--exclude-topics", c.ExcludeTopics...),
	}
	for _, name := range c.Topic {
		if !glob.Is(name) {
			problems = append(problems, kafka.CheckName(name))
		}
	}
	return errors.Join(problems...)
}

func (c *ConsumeFlags) checkTarget(env flags.Env) error {
	switch {
	case c.MaxRate < 0:
		return CheckRate(c.MaxRate)
	case c.CommitInterval < 0 || c.NumMappers < 0:
		return fault.Usagef("--commit-interval and --num-mappers cannot be negative")
	case !c.IsChosen():
		return c.errNoTarget()
	}
	return errors.Join(c.CheckForeign(env), c.Kind().Check(env, nil))
}

// Locate says where a topic's rows go, as far as the flags tell.
func (c *ConsumeFlags) Locate(env flags.Env, topic string) (target.Location, error) {
	return c.Kind().Locate(env, target.Table{Name: LastPart(topic)})
}
