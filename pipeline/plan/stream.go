package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/source/log"
	"github.com/ladle-cdc/ladle/source/table"
)

type streamKey struct {
	cluster *cluster
	name    string
}

// sharedStream is the log stream of all tables that come to one name.
type sharedStream struct {
	*log.Stream
	name     string
	place    string // of the entry that made it
	kafka    kafka.Config
	client   *kafka.Client
	server   snapshot.Server
	inGroup  bool
	settings streamSettings
}

// streamSettings is what the tables of a stream must agree on.
type streamSettings struct {
	address, database, slot, publication string
	allowUnboundedWAL, once              bool
}

var illegalInStream = regexp.MustCompile(`[^a-z0-9_]`)

// streamName differs between pipelines that read one database, so that they do not take each other's slot.
func streamName(clusterID, database, topicPrefix string) string {
	word := illegalInStream.ReplaceAllString(strings.ToLower(database), "_")
	return fmt.Sprintf("%.36s_%.5x", word, sha256.Sum256([]byte(clusterID+"\x00"+database+"\x00"+topicPrefix)))
}

func (s *sourcePlan) streamName(spec *SourceSpec) (_ string, err error) {
	if spec.Stream != "" {
		return spec.Stream, nil
	}
	if s.cluster.id == "" && !s.cluster.down {
		if s.cluster.id, err = s.cluster.client.ClusterID(s.planner.ctx); err != nil {
			return "", err
		}
	}
	// A table with a --topic of its own stays in the stream of its entry.
	prefix := cmp.Or(spec.TopicPrefix, s.Spec.TopicPrefix)
	return streamName(s.cluster.id, s.database.Name(), TopicPrefix(prefix, s.database.Name())), nil
}

// addToStream gives a table that is configured its place in a log stream.
func (s *sourcePlan) addToStream(t *sourceTable) (err error) {
	if t.stream, err = s.streamName(t.spec); err != nil {
		return err
	}
	shared, err := s.shareStream(t)
	if err != nil {
		return err
	}
	read := t.read
	config := log.Config{
		Selection: read.Selection(), Topic: t.topic, Where: read.Where, SoftDeleteColumn: read.SoftDeleteColumn,
		Workers: read.Workers, MaxRate: read.MaxRate, Pace: s.pace.Wait,
		NoDeletes: t.spec.NoDeletes, Deletes: t.spec.Deletes, MaxDeletePercent: read.MaxDeletePercent,
		ReconcileInterval: read.ReconcileInterval, ChangeHeaders: t.spec.ChangeHeaders, AllowRetention: t.spec.AllowRetention,
		Fallback: func() stream.Source { return table.New(read) },
	}
	if t.spec.AllowRetention && config.ReconcileInterval == 0 { // a topic that forgets rows cannot be compared
		config.ReconcileInterval = table.Never
	}
	t.logged = shared.Add(config)
	return nil
}

func (s *sourcePlan) shareStream(t *sourceTable) (*sharedStream, error) {
	spec, name, key := t.spec, t.stream, streamKey{s.cluster, t.stream}
	settings := streamSettings{t.read.Address, s.database.Name(), spec.Slot, spec.Publication, spec.AllowUnboundedWAL, spec.Once}
	if shared := s.planner.streams[key]; shared != nil {
		if shared.settings != settings {
			return nil, fault.Usagef("%s would share log stream %s with the source at %s, which has another server, --slot, --publication, "+
				"--allow-unbounded-wal or --once; give one of them a --stream of its own", t.from, name, shared.place)
		}
		return shared, nil
	}
	logged, ok := s.database.Database.(db.Logged)
	if !ok {
		return nil, fault.Usagef("Ladle cannot read the log of this kind of database; " +
			"follow its tables with --incremental lastmodified or append, and a --check-column")
	}
	notices := rate.Sometimes{Interval: time.Minute}
	config := spec.logConfig(name)
	config.Waiting = func(description string) {
		notices.Do(func() {
			slog.Info("the stream starts when an open transaction has ended", "stream", name, "transaction", description)
		})
	}
	shared := &sharedStream{
		name: name, place: s.Place, settings: settings, kafka: s.kafka, client: s.cluster.client, inGroup: !spec.Once && !spec.NoGroup,
		server: snapshot.Server{Identity: snapshot.NewIdentity(s.database.Database), Address: t.read.Address, MovedFrom: t.read.MovedFrom},
	}
	shared.Stream = log.NewStream(log.StreamConfig{
		Name: name, Once: spec.Once, Log: logged.Log(config), NewTransaction: shared.newTransaction, Server: shared.server,
	})
	s.planner.streams[key] = shared
	return shared, nil
}
