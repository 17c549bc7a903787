package plan

import (
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/table"
)

// SourceSpec says which tables to publish, and how. It is the flags of ladle source,
// and the keys of a source in a pipeline file.
type SourceSpec struct {
	flags.Database
	Table         flags.List `group:"Reading" placeholder:"NAME,..." help:"Tables, by name or glob."`
	ExcludeTables flags.List `group:"Reading" placeholder:"NAME,..." help:"Tables to leave out, by name or glob."`
	SelectionFlags
	ReadFlags
	PollInterval time.Duration `group:"Changes" default:"1s" placeholder:"TIME" help:"Time between polls (${default})."`
	Once         bool          `group:"Changes" help:"Stop when all that is visible is published."`
	reconcileFlags
	logFlags

	flags.Kafka
	Topic            string  `group:"Kafka" rival:"topic" placeholder:"NAME" help:"Whole name of the topic, for one table or a query."`
	TopicPrefix      *string `group:"Kafka" rival:"topic" text:"" placeholder:"TEXT" help:"What comes before a table's name in its topic's (the database's name and a dot)."`
	Partitions       int     `group:"Kafka" placeholder:"N" help:"Partitions of a new topic (4)."`
	TopicCompression string  `group:"Kafka" placeholder:"CODEC" help:"none, gzip, snappy, lz4 or zstd."`
	AllowRetention   bool    `group:"Kafka" help:"Accept an existing topic that deletes old records, though replay will then fail."`
	StartOver        bool    `group:"Kafka" help:"Fill a topic that was deleted again, from a new snapshot."`
	MovedFrom        string  `group:"Kafka" placeholder:"HOST:PORT" help:"Go on with the topics that were filled from this server, after a failover."`
	flags.ConsumerGroup
}

// Check finds the mistakes that need no server.
func (c *SourceSpec) Check(env flags.Env) error {
	_, err := c.readConfig(env)
	if c.Connect == "" {
		err = errors.Join(flags.ErrNoConnect, err)
	}
	return errors.Join(err, c.checkLogFlags(), c.checkTopicFlags(), c.topicConfig(kafka.Config{}, "").ValidateOptions(),
		glob.Check("--table", c.Table...), glob.Check("--exclude-tables", c.ExcludeTables...))
}

func (c *SourceSpec) checkTopicFlags() error {
	switch {
	case c.Query != "" && c.Topic == "":
		return fault.Usagef("--query needs --topic, since it has no table to name the topic after")
	case c.Topic != "" && c.TopicPrefix != nil:
		return fault.Usagef("--topic is the whole name, so leave out --topic-prefix")
	}
	return nil
}

// endless reports whether the tables are followed until a signal.
func (c *SourceSpec) endless() bool {
	read := table.Config{Incremental: c.Incremental}
	return !c.Once && c.apply(&read) == nil && read.Follows()
}

// readConfig is how tables are read, apart from which ones and from which database.
func (c *SourceSpec) readConfig(env flags.Env) (table.Config, error) {
	read, err := c.ReadFlags.Config(env, c.SelectionFlags)
	if err != nil {
		return read, err
	}
	read.PollInterval, read.Once, read.FromLog = c.PollInterval, c.Once, c.FromLog
	if len(c.Table) > 0 {
		read.Table = c.Table[0]
	}
	if err := c.apply(&read); err != nil {
		return read, err
	}
	if c.readsLog() { // these are then the settings for a table that the log cannot serve
		read.Incremental, read.CheckColumn, read.InsteadOfLog, read.Deletes = "", "", true, !c.NoDeletes
		return read, read.Validate()
	}
	if c.AllowRetention && read.ReconcileInterval == 0 && !read.Deletes { // a topic that forgets rows cannot be compared
		read.ReconcileInterval = table.Never
	}
	return read, read.Validate()
}

func (c *SourceSpec) topicConfig(cluster kafka.Config, name string) sinktopic.Config {
	return sinktopic.Config{
		Kafka: cluster, Topic: name, Partitions: c.Partitions, Compression: c.TopicCompression,
		AllowRetention: c.AllowRetention, StartOver: c.StartOver,
	}
}
