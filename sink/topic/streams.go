package topic

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/offsets"
)

const (
	// streamPrefix begins the keys of a stream's entries in positionsLog. No topic's name has a colon.
	streamPrefix  = "log:"
	streamVersion = 1
	// MaxStreamTables is the most tables that one stream has. Their list is one record.
	MaxStreamTables = 10_000
)

func streamName(stream string) string { return streamPrefix + stream }

func tablesKey(name string) string { return name + "/tables" }

func serverKey(name string) string { return name + "/server" }

// storedLog is written in each commit, so it is kept apart from the tables.
type storedLog struct {
	Version int                 `json:"version"`
	Log     offsets.LogPosition `json:"log"`
}

type storedTables struct {
	Version int               `json:"version"`
	Tables  map[string]string `json:"tables"`
}

type storedServer struct {
	Version int             `json:"version"`
	Server  *offsets.Server `json:"server"`
}

// streamEntries leaves out the tables and the server if they are nil.
func streamEntries(stream string, position offsets.Stream) ([]kafka.Entry, error) {
	if len(position.Tables) > MaxStreamTables {
		return nil, fmt.Errorf("log stream %s has %d tables, and one stream takes up to %d; "+
			"divide them among several, each with its own --stream", stream, len(position.Tables), MaxStreamTables)
	}
	log, err := json.Marshal(storedLog{streamVersion, position.Log})
	entries := []kafka.Entry{{Key: stateKey(streamName(stream)), Value: log}}
	if position.Server != nil {
		server, _ := json.Marshal(storedServer{streamVersion, position.Server}) // it cannot fail
		entries = append(entries, kafka.Entry{Key: serverKey(streamName(stream)), Value: server})
	}
	if err != nil || position.Tables == nil {
		return entries, err
	}
	tables, err := json.Marshal(storedTables{streamVersion, position.Tables})
	return append(entries, kafka.Entry{Key: tablesKey(streamName(stream)), Value: tables}), err
}

// storedStream is what positionsLog has of one stream.
type storedStream struct {
	position  offsets.Stream
	committed bool
	claim     claim
}

func loadStream(ctx context.Context, client *kafka.Client, stream string) (storedStream, error) {
	streams, err := loadStreams(ctx, client, streamName(stream)+"/")
	return streams[stream], err
}

// loadStreams reads the entries whose keys have that prefix.
func loadStreams(ctx context.Context, client *kafka.Client, prefix string) (map[string]storedStream, error) {
	entries, err := client.Latest(ctx, positionsLog, func(key []byte) bool { return bytes.HasPrefix(key, []byte(prefix)) })
	if err != nil {
		return nil, err
	}
	streams := map[string]storedStream{}
	for _, entry := range entries {
		name := entry.Key[:max(strings.LastIndexByte(entry.Key, '/'), len(streamPrefix))]
		stream := name[len(streamPrefix):]
		found := streams[stream]
		switch entry.Key {
		case ownerKey(name):
			found.claim = parseClaim(entry.Value)
		case stateKey(name):
			var stored storedLog
			err = kafka.DecodeVersioned(entry.Value, streamVersion, &stored)
			found.position.Log, found.committed = stored.Log, true
		case serverKey(name):
			var stored storedServer
			err = kafka.DecodeVersioned(entry.Value, streamVersion, &stored)
			found.position.Server = stored.Server
		case tablesKey(name):
			var stored storedTables
			err = kafka.DecodeVersioned(entry.Value, streamVersion, &stored)
			found.position.Tables = stored.Tables
		}
		if err != nil {
			return nil, fmt.Errorf("the entry %s of topic %s: %w", entry.Key, positionsLog, err)
		}
		streams[stream] = found
	}
	return streams, nil
}

// Streams gives the position and the tables of each log stream that has committed on the cluster, by name.
func Streams(ctx context.Context, client *kafka.Client) (map[string]offsets.Stream, error) {
	stored, err := loadStreams(ctx, client, streamPrefix)
	streams := map[string]offsets.Stream{}
	for name, found := range stored {
		if found.committed {
			streams[name] = found.position
		}
	}
	return streams, err
}

// RemoveStream removes a stream's position and its list of tables. Its topics stay as they are.
// It first takes the stream over, and leaves its claim, so that a process that still runs the stream stops for good.
func RemoveStream(ctx context.Context, cluster kafka.Config, stream string) error {
	t := NewTransaction(cluster, stream)
	defer t.Close()
	if found, err := loadStream(ctx, t.client, stream); err != nil || !found.committed && found.claim == (claim{}) {
		return err
	}
	if _, err := t.Open(ctx); err != nil {
		return err
	}
	name := streamName(stream)
	err := t.committer.commit(ctx, nil, []kafka.Entry{{Key: stateKey(name)}, {Key: tablesKey(name)}, {Key: serverKey(name)}}, true)
	if err == nil {
		err = t.committer.lend(ctx, t.committer.producer.AwaitMarkers)
	}
	return explain(ctx, err, t.CheckOwner)
}
