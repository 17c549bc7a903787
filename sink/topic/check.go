package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	historyKept    = 7 * 24 * time.Hour
	tombstonesKept = 90 * 24 * time.Hour
	// maxMessageBytes leaves room for a key beside the largest row.
	maxMessageBytes = schemas.MaxRowBytes + 1<<20
)

// newSettings are those of a topic that Ladle creates.
func newSettings(table *schemas.Table) kafka.Settings {
	settings := kafka.Settings{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1",
		"max.message.bytes": strconv.Itoa(maxMessageBytes),
	}
	if len(table.Key) > 0 {
		settings["cleanup.policy"] = "compact"
		settings["min.compaction.lag.ms"] = strconv.FormatInt(historyKept.Milliseconds(), 10)
		settings["delete.retention.ms"] = strconv.FormatInt(tombstonesKept.Milliseconds(), 10)
	}
	return settings
}

// Validate finds the mistakes that show without asking a server.
func (c Config) Validate() error {
	return cmp.Or(c.ValidateOptions(), c.Kafka.Validate(), kafka.CheckName(c.Topic))
}

// ValidateOptions is Validate for before the brokers and the topic are known.
func (c Config) ValidateOptions() error {
	if _, ok := kafka.ParseCompression(c.Compression); !ok && c.Compression != "" {
		return fault.Usagef("--topic-compression %q is unknown; use none, snappy, lz4, zstd or gzip", c.Compression)
	}
	if c.Partitions < 0 || c.Partitions > maxPartitions {
		return fault.Usagef("--partitions is %d; give a number from 1 to %d", c.Partitions, maxPartitions)
	}
	return nil
}

// Check finds what would make it wrong to go on writing to the topic.
func (s *Sink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	if err := s.config.Validate(); err != nil {
		return "", err
	}
	if err := s.loadReset(ctx); err != nil {
		return "", err
	}
	found, err := s.inspect(ctx, plan)
	if err != nil {
		return "", err
	}
	s.checked, s.owner.predecessor = true, found.claim
	verb, partitions, settings := "create", s.newPartitions(), s.settingsFor(plan.Table)
	if found.void {
		verb = "reset"
	}
	if found.topic != nil {
		verb, partitions, settings = "write to", found.topic.Partitions, found.settings
	}
	if s.config.Partitions != 0 && s.config.Partitions != partitions {
		slog.Warn("--partitions only sizes a new topic", "topic", s.config.Topic, "partitions", partitions)
	}
	return fmt.Sprintf("%s topic %s at %s (%d partitions, cleanup.policy=%s)",
		verb, s.config.Topic, s.config.Kafka, partitions, settings["cleanup.policy"]), nil
}

// findings is what Kafka holds under the topic's name. Without a topic, all is zero.
type findings struct {
	topic    *kafka.Topic
	settings kafka.Settings
	history  *registry.History
	state    state
	claim    claim  // of the latest owner
	stream   string // that the stored state names, even if it is an earlier topic's
	void     bool   // there is a topic, which a reset is to delete
}

func (s *Sink) inspect(ctx context.Context, plan stream.Plan) (f findings, err error) {
	name := s.config.Topic
	// Another owner may be running. Each read comes after the one that it must
	// not lag behind: records imply a state, and a state implies its records.
	var written bool
	if f.topic, err = s.client.Describe(ctx, name); err != nil {
		return f, err
	}
	if f.topic != nil && s.reset.Voids(f.topic.ID()) {
		return findings{void: true}, registry.CheckCompatible(ctx, s.client.SchemaRegistry(), name, plan.Table)
	}
	if f.topic != nil {
		ends, err := s.client.Ends(ctx, f.topic)
		if err != nil {
			return f, err
		}
		written = slices.Max(ends) > 0
	}
	if f.state, f.claim, err = loadStateAndClaim(ctx, s.client, name); err != nil {
		return f, err
	}
	f.stream = f.state.Stream
	if f.topic == nil && f.state.Topic != "" {
		if f.topic, err = s.client.Describe(ctx, name); err != nil {
			return f, err
		}
	}
	if f.topic == nil && f.state.Topic != "" && !s.reset.Voids(f.state.Topic) {
		f.topic = s.client.Find(ctx, name, f.state.Topic)
	}
	if f.topic == nil || f.topic.ID() != f.state.Topic {
		// After a deletion, the records may be the last that were sent before it was noticed.
		if written && f.state.Topic != "" {
			return f, fmt.Errorf("topic %s was deleted and created again after Ladle wrote to it, and is not empty; "+
				"give a new --topic, or delete it and pass --start-over and then replay its targets"+remedy.ResetEffect, name)
		}
		if written {
			return f, fmt.Errorf("topic %s holds records that Ladle has no position for, so rows could be repeated; "+
				"give a new --topic", name)
		}
		if f.state.Topic != "" && !s.config.StartOver && !s.reset.Voids(f.state.Topic) {
			return f, fmt.Errorf("topic %s was deleted after Ladle wrote to it, so the rows published before are gone; "+
				"run ladle reset --topic %[1]s, or pass --start-over and then replay its targets"+remedy.ResetEffect, name)
		}
		f.state = state{}
	}
	if plan.Resume != nil {
		if err := plan.Resume(ctx, f.state.Position); err != nil {
			return f, err
		}
	}
	if f.topic == nil {
		return f, registry.CheckCompatible(ctx, s.client.SchemaRegistry(), name, plan.Table)
	}
	if f.settings, err = s.client.Settings(ctx, f.topic); err != nil {
		return f, err
	}
	if f.history, err = registry.Load(ctx, s.client, f.topic); err != nil {
		return f, err
	}
	return f, errors.Join(s.checkSettings(f.settings, plan.Table), f.history.CheckPartitions(),
		f.checkSchema(plan.Table), f.history.CheckFraming(ctx, s.client.SchemaRegistry(), plan.Table), s.checkEnds(ctx, f))
}

func (s *Sink) checkSettings(settings kafka.Settings, table *schemas.Table) error {
	keyed, fix := len(table.Key) > 0, "cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1"
	if keyed {
		fix = "cleanup.policy=compact"
	}
	switch {
	case settings.Compacts() && !keyed:
		return fmt.Errorf("topic %s is compacted, which needs a key, and table %s has none; give --merge-key, or set %s",
			s.config.Topic, table.Name, fix)
	case settings.Expires() && !s.config.AllowRetention:
		return fmt.Errorf("topic %s deletes old records (cleanup.policy=%s, retention.ms=%s, retention.bytes=%s), "+
			"so a replay would miss rows; set %s, or pass --allow-retention",
			s.config.Topic, settings["cleanup.policy"], settings["retention.ms"], settings["retention.bytes"], fix)
	}
	return nil
}

// checkSchema refuses a table that the topic's readers could not follow.
func (f findings) checkSchema(table *schemas.Table) error {
	known := f.history.Schemas
	if len(known) == 0 {
		if f.state.Topic == "" {
			return nil
		}
		return fmt.Errorf("the schemas of topic %s are gone from %s; run ladle reset --topic %[1]s, or give a new --topic"+remedy.ResetEffect, f.topic.Name, registry.LogName)
	}
	previous := known[len(known)-1]
	if i := slices.IndexFunc(known, func(s *registry.Schema) bool { return s.Fingerprint() == f.state.Schema }); i >= 0 {
		previous = known[i]
	}
	union, err := f.history.Union()
	if err == nil {
		err = schemas.CheckChange(previous.Table, table)
	}
	if err == nil { // a column may have been dropped, and come back as something else
		_, err = schemas.Union(union, table)
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w; or take a new snapshot with ladle reset --topic %[1]s, or give a new --topic"+remedy.ResetEffect, f.topic.Name, err)
	}
	return nil
}

// checkEnds refuses a topic that has lost committed rows from its end.
func (s *Sink) checkEnds(ctx context.Context, f findings) error {
	if len(f.state.Ends) == 0 {
		return nil
	}
	_, ends, err := s.client.BoundsReaching(ctx, f.topic, f.state.Ends)
	if err != nil {
		return err
	}
	if len(ends) < len(f.state.Ends) {
		return fault.Transient(fmt.Errorf("the brokers do not agree on the partitions of topic %s", f.topic.Name))
	}
	for p, committed := range f.state.Ends {
		if ends[p] < committed {
			return fmt.Errorf("topic %s, partition %d: the brokers have lost offsets %d to %d, which were committed; "+
				"run ladle reset --topic %[1]s, or give a new --topic"+remedy.ResetEffect, f.topic.Name, p, ends[p], committed-1)
		}
	}
	return nil
}
