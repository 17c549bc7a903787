// Package registry knows which schemas a topic has used, and how a record names
// its schema.
//
// Records use Avro's single-object encoding: two marker bytes and the schema's
// fingerprint come before the data. With a schema registry they use Confluent's
// framing: a zero byte and the schema's id. Either way the schemas are kept in a
// compacted topic, so Ladle reads its own topics without the registry. It needs
// one for the topics of other producers: see Foreign.
//
// Invariant: a schema is stored before any record that uses it, so a reader that
// meets an unknown fingerprint finds it by loading again. See TestSchemaChange
// in source/topic.
//
// Invariant: a topic keeps one framing and one id for its keys, and no id stands
// for two schemas. Otherwise a key's versions would not replace each other, or
// values would be misread. See TestFramingIsKept and TestRegistryFaults in
// integration/consumers.
package registry

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/linkedin/goavro/v2"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// LogName is the topic that holds the schemas.
const LogName = "_ladle_schemas"

// These number the stored forms of a schema's entry.
const (
	versionPlain  = 1
	versionFramed = 2 // has ids, without which the records cannot be read
)

// Schema is one shape of a topic's rows.
type Schema struct {
	Table *schemas.Table
	// ValuePrefix and KeyPrefix start each value and key. Without a key, KeyPrefix is nil.
	ValuePrefix, KeyPrefix []byte
	Avro, KeyAvro          string
	ID, KeyID              int // in a schema registry; zero without one

	fingerprint string
}

// NewSchema is a table's schema in single-object encoding.
func NewSchema(table *schemas.Table) (*Schema, error) {
	s := &Schema{Table: table, Avro: table.Avro()}
	if len(table.Key) > 0 {
		s.KeyAvro = table.KeyTable().Avro()
	}
	if err := s.setPrefixes(); err != nil {
		return nil, err
	}
	s.fingerprint = fmt.Sprintf("%x", s.ValuePrefix[len(marker):])
	return s, nil
}

func (s *Schema) setPrefixes() (err error) {
	if s.ValuePrefix, err = prefix(s.Avro, s.ID); err == nil && s.KeyAvro != "" {
		s.KeyPrefix, err = prefix(s.KeyAvro, s.KeyID)
	}
	return err
}

const marker = "\xc3\x01"

func prefix(avro string, id int) ([]byte, error) {
	if id != 0 {
		return Framing(id), nil
	}
	// goavro leaves a logical type's braces in the canonical form, where the
	// specification and Java have the bare type. So it gets the bare types.
	var record struct {
		Type      string `json:"type"`
		Name      string `json:"name"`
		Namespace string `json:"namespace,omitempty"`
		Fields    []struct {
			Name string `json:"name"`
			Type []any  `json:"type"`
		} `json:"fields"`
	}
	if err := json.Unmarshal([]byte(avro), &record); err != nil {
		return nil, err
	}
	for _, field := range record.Fields {
		for i, branch := range field.Type {
			if logical, ok := branch.(map[string]any); ok {
				field.Type[i] = logical["type"]
			}
		}
	}
	// Given a short name, goavro at random qualifies each word that equals it, such as a column's name.
	if record.Namespace != "" {
		record.Name, record.Namespace = record.Namespace+"."+record.Name, ""
	}
	bare, err := json.Marshal(record)
	if err != nil {
		return nil, err
	}
	codec, err := goavro.NewCodec(string(bare))
	if err != nil {
		return nil, fmt.Errorf("the Avro schema of %s: %w", record.Name, err)
	}
	return binary.LittleEndian.AppendUint64([]byte(marker), codec.Rabin), nil
}

// Fingerprint names a schema in either framing. It is the hexadecimal form of
// the eight bytes that single-object encoding puts before a value.
func (s *Schema) Fingerprint() string { return s.fingerprint }

// History is what is known of one incarnation of a topic.
type History struct {
	Topic   *kafka.Topic
	Schemas []*Schema // in the order of their first use
	// Partial means that the topic began from a --last-value, without a snapshot.
	Partial bool
	// Partitions is how many the topic had when Ladle first wrote to it.
	Partitions int
}

type entry struct {
	Version     int             `json:"version"`
	Fingerprint string          `json:"fingerprint"`
	Schema      json.RawMessage `json:"schema"`
	KeySchema   json.RawMessage `json:"keySchema,omitempty"`
	ID          int             `json:"id,omitempty"`
	KeyID       int             `json:"keyId,omitempty"`
	Partitions  int             `json:"partitions"`
	Partial     bool            `json:"partial,omitempty"`
}

func keyPrefix(topic *kafka.Topic) string { return topic.Name + "/" + topic.ID() + "/" }

// Load reads a topic's history, which has no schemas if Ladle never wrote to it.
func Load(ctx context.Context, client *kafka.Client, topic *kafka.Topic) (*History, error) {
	ours := []byte(keyPrefix(topic))
	entries, err := client.Latest(ctx, LogName, func(key []byte) bool { return bytes.HasPrefix(key, ours) })
	if err != nil {
		return nil, err
	}
	h := &History{Topic: topic, Partitions: topic.Partitions}
	for _, stored := range entries {
		if err := h.add(stored.Value); err != nil {
			return nil, fmt.Errorf("the entry %s of topic %s: %w", stored.Key, LogName, err)
		}
	}
	return h, nil
}

func (h *History) add(stored []byte) error {
	var e entry
	if err := kafka.DecodeVersioned(stored, versionFramed, &e); err != nil {
		return err
	}
	table, err := schemas.ParseAvro(string(e.Schema))
	if err != nil {
		return err
	}
	// The prefixes come from the stored text, which a later Ladle might word differently.
	s := &Schema{Table: table, Avro: string(e.Schema), KeyAvro: string(e.KeySchema), ID: e.ID, KeyID: e.KeyID, fingerprint: e.Fingerprint}
	h.Schemas, h.Partial, h.Partitions = append(h.Schemas, s), e.Partial, e.Partitions
	return s.setPrefixes()
}

// of gives the schema of exactly that table, or nil.
func (h *History) of(table *schemas.Table) *Schema {
	if i := slices.IndexFunc(h.Schemas, func(s *Schema) bool { return s.Table.Equal(table) }); i >= 0 {
		return h.Schemas[i]
	}
	return nil
}

// Register gives the schema to write a table with. It stores it, unless the
// history already says the same. CheckFraming comes first.
func (h *History) Register(ctx context.Context, client *kafka.Client, table *schemas.Table, partial bool) (s *Schema, err error) {
	s = h.of(table)
	if s != nil && h.Partial == partial {
		return s, nil
	}
	if s == nil {
		if s, err = NewSchema(table); err == nil && client.SchemaRegistry() != nil {
			err = h.register(ctx, client.SchemaRegistry(), s)
		}
		if err != nil {
			return nil, err
		}
	}
	e := entry{
		Version: versionPlain, Fingerprint: s.fingerprint, Schema: json.RawMessage(s.Avro), KeySchema: json.RawMessage(s.KeyAvro),
		ID: s.ID, KeyID: s.KeyID, Partitions: h.Partitions, Partial: partial,
	}
	if s.ID != 0 {
		e.Version = versionFramed
	}
	value, err := json.Marshal(e)
	if err != nil {
		return nil, err
	}
	log, err := client.EnsureLog(ctx, LogName)
	if err != nil {
		return nil, err
	}
	if err := client.Put(ctx, log, kafka.Entry{Key: keyPrefix(h.Topic) + e.Fingerprint, Value: value}); err != nil {
		return nil, err
	}
	if err := h.add(value); err != nil {
		return nil, err
	}
	return h.Schemas[len(h.Schemas)-1], nil
}

// Find gives the schema of a record's value, or nil.
func (h *History) Find(value []byte) *Schema {
	if i := slices.IndexFunc(h.Schemas, func(s *Schema) bool { return bytes.HasPrefix(value, s.ValuePrefix) }); i >= 0 {
		return h.Schemas[i]
	}
	return nil
}

// Union is the shape that holds the rows of every schema. There must be one.
func (h *History) Union() (*schemas.Table, error) {
	union := h.Schemas[0].Table
	for _, s := range h.Schemas[1:] {
		var err error
		if union, err = schemas.Union(union, s.Table); err != nil {
			return nil, err
		}
	}
	return union, nil
}

// CheckPartitions refuses a keyed topic whose number of partitions has changed.
func (h *History) CheckPartitions() error {
	if len(h.Schemas) == 0 || h.Schemas[0].KeyPrefix == nil || h.Partitions == h.Topic.Partitions {
		return nil
	}
	return fmt.Errorf("topic %s went from %d to %d partitions, so the versions of a key would no longer stay in order; "+
		"take a new snapshot with ladle reset --topic %[1]s, or publish the table to a new --topic and replay from there"+remedy.ResetEffect,
		h.Topic.Name, h.Partitions, h.Topic.Partitions)
}
