package topic

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// resetsLog holds a Reset for each topic that has had one.
const resetsLog = "_ladle_resets"

const resetVersion = 1

// Reset says which incarnations of a topic are void. It is all that ladle reset
// writes. The next sink to open the topic deletes it if it is void, and a reader
// whose position is in a void one rebuilds its target. Both steps follow from
// what is stored, so a kill only repeats them. See TestReset in integration/cluster.
type Reset struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	Void    []string  `json:"void"` // topic ids
	// The new topic is made like the old.
	Partitions int            `json:"partitions,omitempty"`
	Replicas   int            `json:"replicas,omitempty"`
	Settings   kafka.Settings `json:"settings,omitempty"`
}

// Voids reports whether the topic with that id has been replaced, or is to be.
func (r Reset) Voids(id string) bool { return slices.Contains(r.Void, id) }

// Resets gives each topic's reset.
func Resets(ctx context.Context, client *kafka.Client) (map[string]Reset, error) {
	return readResets(ctx, client, func([]byte) bool { return true })
}

// ResetOf gives one topic's reset, which is zero if it has had none.
func ResetOf(ctx context.Context, client *kafka.Client, name string) (Reset, error) {
	resets, err := readResets(ctx, client, func(key []byte) bool { return string(key) == name })
	return resets[name], err
}

func readResets(ctx context.Context, client *kafka.Client, wanted func(topic []byte) bool) (map[string]Reset, error) {
	entries, err := client.Latest(ctx, resetsLog, wanted)
	if kafka.IsForbidden(err) { // a reader then stops at a new topic, as after any deletion
		return nil, nil
	}
	resets := map[string]Reset{}
	for _, entry := range entries {
		var reset Reset
		if err := kafka.DecodeVersioned(entry.Value, resetVersion, &reset); err != nil {
			return nil, fmt.Errorf("the entry %s of topic %s: %w", entry.Key, resetsLog, err)
		}
		resets[entry.Key] = reset
	}
	return resets, err
}

// PlanReset voids only an incarnation that Ladle has published a table to.
func PlanReset(ctx context.Context, client *kafka.Client, name string) (Reset, error) {
	stored, err := loadState(ctx, client, name)
	if err != nil {
		return Reset{}, err
	}
	if stored.Topic == "" {
		return Reset{}, fmt.Errorf("no ladle source has published to a topic named %s, so there is nothing to reset; check --topic", name)
	}
	reset, err := ResetOf(ctx, client, name)
	if err != nil {
		return Reset{}, err
	}
	reset.Version, reset.At, reset.Partitions = resetVersion, time.Now().UTC(), stored.Partitions
	if !reset.Voids(stored.Topic) {
		reset.Void = append(reset.Void, stored.Topic)
	}
	topic, err := client.Describe(ctx, name)
	if topic == nil || topic.ID() != stored.Topic {
		return reset, err
	}
	reset.Partitions = topic.Partitions
	if reset.Settings, err = client.OwnSettings(ctx, topic); err != nil {
		return Reset{}, err
	}
	if reset.Replicas, err = client.Replicas(ctx, topic); err != nil {
		return Reset{}, err
	}
	err = checkRecreate(ctx, client, topic, kafka.TopicSpec{Name: name, Partitions: reset.Partitions, Replicas: reset.Replicas, Settings: reset.Settings})
	if kafka.IsForbidden(err) || fault.IsTransient(err) { // the source checks again, with its own rights
		return reset, nil
	}
	return reset, err
}

func checkRecreate(ctx context.Context, client *kafka.Client, old *kafka.Topic, spec kafka.TopicSpec) error {
	if err := client.CheckRecreate(ctx, old, spec); err != nil {
		return fmt.Errorf("topic %s was not deleted for a reset, because it could not be created again as it is: %w. "+
			"To accept what the cluster allows now, delete the topic yourself, and run ladle reset --topic %[1]s", old.Name, err)
	}
	return nil
}

// Request stores the reset.
func (r Reset) Request(ctx context.Context, client *kafka.Client, name string) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	log, err := client.EnsureLog(ctx, resetsLog)
	if err != nil {
		return err
	}
	return client.Put(ctx, log, kafka.Entry{Key: name, Value: value})
}

// WholeAfterReset gives the topic once all of its new snapshot can be read, and nil before.
func WholeAfterReset(ctx context.Context, client *kafka.Client, name string) (*kafka.Topic, error) {
	stored, err := loadState(ctx, client, name)
	if err != nil || !stored.Whole {
		return nil, err
	}
	topic, err := client.Describe(ctx, name)
	if topic == nil || topic.ID() != stored.Topic {
		return nil, err
	}
	readable, err := client.StableEnds(ctx, topic, time.Second)
	if err != nil || kafka.Distance(readable, stored.Ends) > 0 {
		return nil, err
	}
	return topic, nil
}

func (s *Sink) loadReset(ctx context.Context) (err error) {
	s.reset, err = ResetOf(ctx, s.client, s.config.Topic)
	return err
}

// deleteIfVoid first fences the owner, and ends its transaction, since writes name a topic and not its id.
func (s *Sink) deleteIfVoid(ctx context.Context, table *schemas.Table) error {
	if err := s.loadReset(ctx); err != nil || !s.WasReset() {
		return err
	}
	old, err := s.client.Describe(ctx, s.config.Topic)
	if old == nil || !s.reset.Voids(old.ID()) {
		return err
	}
	if err := checkRecreate(ctx, s.client, old, s.specFor(table)); err != nil {
		return err
	}
	if _, err := s.fence(ctx); err != nil {
		return err
	}
	stored, err := loadState(ctx, s.client, old.Name)
	if err != nil {
		return err
	}
	if _, err := s.fenceStream(ctx, stored.Stream); err != nil {
		return err
	}
	crash.Point("reset-before-delete")
	if err := s.client.Delete(ctx, old); err != nil {
		return fmt.Errorf("%w; ladle reset needs that, so allow it, or delete the topic yourself", err)
	}
	crash.Point("reset-after-delete")
	slog.Info("deleted the topic for a new snapshot, as ladle reset asked", "topic", old.Name)
	return nil
}

func (s *Sink) specFor(table *schemas.Table) kafka.TopicSpec {
	return kafka.TopicSpec{Name: s.config.Topic, Partitions: s.newPartitions(), Replicas: s.reset.Replicas, Settings: s.settingsFor(table)}
}

// settingsFor keeps what was set on the topic before a reset, unless the table has gained or lost its key.
func (s *Sink) settingsFor(table *schemas.Table) kafka.Settings {
	settings := newSettings(table)
	if s.reset.Settings.Compacts() == settings.Compacts() {
		maps.Copy(settings, s.reset.Settings)
	}
	return settings
}

// WasReset implements stream.History.
func (s *Sink) WasReset() bool { return len(s.reset.Void) > 0 }

// MarkWhole implements stream.History.
func (s *Sink) MarkWhole() {
	if !s.caughtUp.Swap(true) && s.WasReset() && s.committer != nil {
		s.committer.markDue(s, false) // the table's position may stay as it is
	}
}

// isWhole reports whether a commit at p completes a reset. A snapshot leaves the latest rows to the first poll, or to the log.
func (s *Sink) isWhole(p offsets.Position) bool {
	return s.WasReset() && p.Table != nil && p.Table.Snapshot == nil && (p.Table.Poll == nil && s.shared == nil || s.caughtUp.Load())
}
