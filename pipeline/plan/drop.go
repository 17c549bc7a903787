package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/status"
	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
)

// DropSpec says which log stream to remove.
type DropSpec struct {
	flags.Database
	flags.Kafka
	Stream      string  `group:"The database's log" placeholder:"NAME" help:"The stream's name, as status shows it. With it, --brokers or --connect may be left out, if that server is gone."`
	TopicPrefix *string `group:"The database's log" text:"" placeholder:"TEXT" help:"The source's --topic-prefix, from which the name is otherwise made."`
}

// Override gives a pipeline file's spec the flags that were typed.
func (s *DropSpec) Override(typed *DropSpec) {
	s.Stream, s.TopicPrefix = cmp.Or(typed.Stream, s.Stream), cmp.Or(typed.TopicPrefix, s.TopicPrefix)
	s.Username = cmp.Or(typed.Username, s.Username)
	if typed.Password != "" || typed.AskPassword || typed.PasswordFile != "" {
		s.Password, s.AskPassword, s.PasswordFile = typed.Password, typed.AskPassword, typed.PasswordFile
	}
	if len(typed.Brokers) > 0 {
		s.Brokers = typed.Brokers
	}
}

// NamesSameStream compares two specs of one database and one cluster.
func (s *DropSpec) NamesSameStream(other *DropSpec) bool {
	return s.Stream == other.Stream && (s.Stream != "" || TopicPrefix(s.TopicPrefix, "") == TopicPrefix(other.TopicPrefix, ""))
}

// Dropped is what was removed of one stream, or in a dry run what would be.
type Dropped struct {
	Stream  string   `json:"stream"`
	Removed []string `json:"removed"`
	Topics  []string `json:"topics"` // which stay
	DryRun  bool     `json:"dryRun"`
}

// removal is one stream, with the servers that have parts of it. Either of those may be nil.
type removal struct {
	name     string
	database db.Database
	address  string
	cluster  kafka.Config
	client   *kafka.Client
	topics   []string
	inKafka  bool
}

// DropStreams removes the slots, publications and positions of streams. It removes nothing if one of them is running.
func DropStreams(ctx context.Context, env flags.Env, specs []*DropSpec, dryRun bool, show func(Dropped) error) error {
	var removals []*removal
	for _, spec := range specs {
		r := new(removal)
		defer r.close()
		if err := r.open(ctx, env, spec); err != nil {
			return err
		}
		if r.name != "" && !slices.ContainsFunc(removals, r.isSame) {
			removals = append(removals, r)
		}
	}
	if len(removals) == 0 {
		return fault.Usagef("Ladle reads no log of this kind of database, so it has no stream")
	}
	for _, r := range removals {
		if err := r.inspectKafka(ctx); err != nil {
			return err
		}
	}
	found := false
	for _, r := range removals {
		removed, err := r.remove(ctx, dryRun)
		if err == nil || len(removed) > 0 {
			err = cmp.Or(show(Dropped{r.name, append([]string{}, removed...), append([]string{}, r.topics...), dryRun}), err)
		}
		if err != nil {
			return err
		}
		found = found || len(removed) > 0
	}
	if found {
		return nil
	}
	// A mistyped name must not pass for success while the real slot holds the server's disk.
	others, err := removals[0].streamsInDatabase(ctx)
	if others != "" {
		return fmt.Errorf("there is no stream %s; %s", removals[0].name, others)
	}
	return err
}

func (r *removal) isSame(other *removal) bool {
	return r.name == other.name && r.address == other.address && r.cluster.String() == other.cluster.String()
}

// open leaves the name empty for a database that has no log.
func (r *removal) open(ctx context.Context, env flags.Env, spec *DropSpec) error {
	hasKafka := len(spec.Brokers) > 0 || spec.KafkaConfig != ""
	switch {
	case spec.Stream != "" && !legalStream.MatchString(spec.Stream):
		return errIllegalStream
	case spec.Connect == "" && (spec.Stream == "" || !hasKafka):
		return flags.ErrNoConnect
	case spec.Connect != "":
		config, err := spec.Config(ctx, env, 1)
		if err != nil || config.Kind == "sqlite" {
			return err
		}
		if err := r.connect(ctx, config); err != nil {
			return err
		}
		if _, logged := r.database.(db.Logged); !logged {
			return nil
		}
	}
	r.name = spec.Stream
	if !hasKafka {
		return r.goWithoutKafka(ctx, fault.Usagef("--brokers is missing"))
	}
	var err error
	if r.cluster, err = spec.Cluster(ctx, env); err != nil {
		return err
	}
	r.client = kafka.NewClient(r.cluster)
	if r.name != "" {
		_, err = r.client.TopicNames(ctx)
	} else {
		r.name, err = r.usualName(ctx, spec.TopicPrefix)
	}
	if fault.IsTransient(err) && r.database != nil && ctx.Err() == nil {
		return r.goWithoutKafka(ctx, err)
	}
	return err
}

func (r *removal) usualName(ctx context.Context, prefix *string) (string, error) {
	id, err := r.client.ClusterID(ctx)
	if err != nil {
		return "", err
	}
	return streamName(id, r.database.Name(), TopicPrefix(prefix, r.database.Name())), nil
}

func (r *removal) goWithoutKafka(ctx context.Context, cause error) error {
	if r.name == "" {
		streams, err := r.streamsInDatabase(ctx)
		return errors.Join(fmt.Errorf("the stream's name is made from Kafka's cluster id, but %w; if Kafka is gone for good, %s",
			cause, cmp.Or(streams, "nothing is left to remove, since the database keeps nothing for any stream")), err)
	}
	slog.Warn("the stream's position stays in Kafka, where it does no harm", "cause", cause)
	if r.client != nil {
		r.client.Close()
		r.client = nil
	}
	return nil
}

// streamsInDatabase is a clause that names them, or is empty if there is none.
func (r *removal) streamsInDatabase(ctx context.Context) (string, error) {
	lister, ok := r.database.(db.StreamLister)
	if !ok {
		return "", nil
	}
	names, err := lister.Streams(ctx)
	if len(names) == 0 {
		return "", err
	}
	return fmt.Sprintf("give --stream with one of the streams of database %s: %s", r.database.Name(), strings.Join(names, ", ")), nil
}

func (r *removal) connect(ctx context.Context, config db.Config) error {
	database, err := connect.Open(ctx, config)
	if err == nil {
		r.database, r.address = database, config.Address()
	}
	return err
}

func (r *removal) inspectKafka(ctx context.Context) error {
	if r.client == nil {
		return nil
	}
	streams, err := sinktopic.Streams(ctx, r.client)
	if err != nil {
		return err
	}
	stored, inKafka := streams[r.name]
	server := snapshot.Server{Identity: snapshot.NewIdentity(r.database), Address: r.address}
	if server.CheckStream(ctx, r.name, stored) != nil && ctx.Err() == nil {
		return fmt.Errorf("stream %s reads the server at %s, and not the one at %s; give --stream %[1]s with only --connect "+
			"to remove what this server has of it, or with only --brokers to remove its position", r.name, stored.Server.Address, r.address)
	}
	r.topics, r.inKafka = slices.Sorted(maps.Keys(stored.Tables)), inKafka
	running, err := status.NewBoard(r.client).RunningIn(ctx, r.name, func(string) bool { return true })
	if running != nil {
		return fmt.Errorf("stream %s is running in process %s; stop that first", r.name, running.Process)
	}
	return err
}

// remove begins with the database, which refuses while a reader that Kafka does not know of has the slot.
func (r *removal) remove(ctx context.Context, dryRun bool) (removed []string, err error) {
	if logged, ok := r.database.(db.Logged); ok {
		if removed, err = logged.Log(db.LogConfig{Stream: r.name}).Drop(ctx, dryRun); err != nil {
			return removed, err
		}
	}
	if r.inKafka && !dryRun {
		err = sinktopic.RemoveStream(ctx, r.cluster, r.name)
	}
	if r.inKafka && err == nil {
		removed = append(removed, "its position in Kafka")
	}
	return removed, err
}

func (r *removal) close() {
	if r.client != nil {
		r.client.Close()
	}
	if r.database != nil {
		_ = r.database.Close() // all statements have been answered
	}
}
