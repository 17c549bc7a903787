package main

import (
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/sink/topic"
	"github.com/ladle-cdc/ladle/source/table"
)

// These bound what a killed snapshot reads again.
const (
	topicCommitInterval = 2 * time.Second
	topicCommitBytes    = 8 << 20
)

type sourceCommand struct {
	databaseFlags
	Table         list `group:"Reading" placeholder:"NAME,..." help:"Tables, by name or glob."`
	ExcludeTables list `group:"Reading" placeholder:"NAME,..." help:"Tables to leave out, by name or glob."`
	selectionFlags
	readFlags
	PollInterval time.Duration `group:"Changes" default:"1s" placeholder:"TIME" help:"Time between polls (${default})."`
	Once         bool          `group:"Changes" help:"Stop when all that is visible is published."`
	reconcileFlags

	kafkaFlags
	Topic            string  `group:"Kafka" placeholder:"NAME" help:"Whole name of the topic, for one table or a query."`
	TopicPrefix      *string `group:"Kafka" placeholder:"TEXT" help:"What comes before a table's name in its topic's (the database's name and a dot)."`
	Partitions       int     `group:"Kafka" placeholder:"N" help:"Partitions of a new topic (4)."`
	TopicCompression string  `group:"Kafka" placeholder:"CODEC" help:"none, gzip, snappy, lz4 or zstd."`
	AllowRetention   bool    `group:"Kafka" help:"Accept an existing topic that deletes old records, though replay will then fail."`
	StartOver        bool    `group:"Kafka" help:"Fill a topic that was deleted again, from a new snapshot."`
	MovedFrom        string  `group:"Kafka" placeholder:"HOST:PORT" help:"Go on with the topics that were filled from this server, after a failover."`
	groupFlags
	dryRunFlag
	listenFlag
}

func (c *sourceCommand) Run(a *app) error {
	if err := c.check(a); err != nil {
		return err
	}
	p := newPlanner(a, c.DryRun)
	p.addSource(entry[sourceCommand]{app: a, flags: c})
	return p.run()
}

// check finds the mistakes that need no server.
func (c *sourceCommand) check(a *app) error {
	_, err := c.readConfig(a)
	if c.Connect == "" {
		err = errors.Join(errNoConnect, err)
	}
	return errors.Join(err, c.checkTopicFlags(), c.topicConfig(kafka.Config{}, "").ValidateOptions(),
		checkGlobs("--table", c.Table...), checkGlobs("--exclude-tables", c.ExcludeTables...))
}

// endless reports whether the tables are followed until a signal.
func (c *sourceCommand) endless() bool {
	read := table.Config{Incremental: c.Incremental}
	return !c.Once && c.apply(&read) == nil && read.Follows()
}

// readConfig is how tables are read, apart from which ones and from which database.
func (c *sourceCommand) readConfig(a *app) (table.Config, error) {
	read, err := c.readFlags.config(a, c.selectionFlags)
	if err != nil {
		return read, err
	}
	read.PollInterval, read.Once = c.PollInterval, c.Once
	if len(c.Table) > 0 {
		read.Table = c.Table[0]
	}
	if err := c.apply(&read); err != nil {
		return read, err
	}
	if c.AllowRetention && read.ReconcileInterval == 0 && !read.Deletes { // a topic that forgets rows cannot be compared
		read.ReconcileInterval = table.Never
	}
	return read, read.Validate()
}

func (c *sourceCommand) topicConfig(cluster kafka.Config, name string) topic.Config {
	return topic.Config{
		Kafka: cluster, Topic: name, Partitions: c.Partitions, Compression: c.TopicCompression,
		AllowRetention: c.AllowRetention, StartOver: c.StartOver,
	}
}

// task publishes one table.
func (c *sourceCommand) task(read table.Config, write topic.Config, pace *pipeline.Pace) task {
	t := task{shown: shownSource(write.Kafka, read.Table, write.Topic), Job: &pipeline.Job{
		Name: write.Topic, Resumes: true, Endless: c.endless(), Pace: pace, Rest: c.PollInterval + c.MaxSkew,
		NewSource: func() stream.Source { return table.New(read) },
		NewSink:   func() stream.Sink { return topic.New(write) },
		Commits:   pipeline.Commits{Interval: topicCommitInterval, Bytes: topicCommitBytes, Sparing: true, WhenCaughtUp: true},
	}}
	if !c.Once {
		t.group = c.sourceGroup(read.Database.Name(), read.Address)
	}
	return t
}

func (c *sourceCommand) checkTopicFlags() error {
	switch {
	case c.Query != "" && c.Topic == "":
		return fault.Usagef("--query needs --topic, since it has no table to name the topic after")
	case c.Topic != "" && c.TopicPrefix != nil:
		return fault.Usagef("--topic is the whole name, so leave out --topic-prefix")
	}
	return nil
}
