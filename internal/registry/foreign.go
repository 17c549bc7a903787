package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/schemas"
)

// Foreign is what is known of a topic that another program writes, in the Confluent framing.
type Foreign struct {
	Topic *kafka.Topic
	// Values are the versions of the topic's subject, and then any other schema that was met.
	Values []*Part
	Key    *Part // of the first record that has a key, or nil

	failure error // why the first value that was met cannot be read
}

// sampleSize is how many of a partition's first records show what a topic holds.
const sampleSize = 100

// sample passes on the first committed records of each partition.
func sample(ctx context.Context, client *kafka.Client, topic *kafka.Topic, each func(partition int, record *kafka.Record) error) error {
	starts, err := client.Starts(ctx, topic)
	if err != nil {
		return err
	}
	ends, err := client.StableEnds(ctx, topic, 0)
	errEnough := errors.New("the sample is complete")
	for p := 0; p < topic.Partitions && err == nil; p++ {
		left := sampleSize
		err = client.Read(ctx, kafka.Reading{Topic: topic, Partitions: []int{p}, From: starts, To: ends, Each: func(records *kafka.Records) error {
			for record := new(kafka.Record); records.Next(record); {
				if err := each(p, record); err != nil {
					return err
				}
				left--
				if left == 0 {
					return errEnough
				}
			}
			return nil
		}})
		if errors.Is(err, errEnough) {
			err = nil
		}
	}
	return err
}

// LoadForeign finds the schemas of a topic that has none in LogName. It gives nil
// while no record is committed there.
func LoadForeign(ctx context.Context, client *kafka.Client, topic *kafka.Topic) (*Foreign, error) {
	remote := client.SchemaRegistry()
	f, decoder := &Foreign{Topic: topic}, NewDecoder(remote)
	empty := true
	err := sample(ctx, client, topic, func(partition int, record *kafka.Record) (err error) {
		empty = false
		if remote == nil {
			return needsRegistry(topic.Name, record)
		}
		if f.Key == nil && record.Key != nil {
			if f.Key, err = decoder.Key(ctx, record.Key); err != nil {
				return err
			}
		}
		if record.Value == nil {
			return nil
		}
		value, err := decoder.Value(ctx, record.Value)
		if err == nil && value.problem == nil {
			client.NoteSchemaIDs(topic, value.ID)
		} else if err == nil && f.failure == nil {
			f.failure = fmt.Errorf("%s: the value cannot be read: %w", Where(topic.Name, partition, record.Offset), value.problem)
		}
		return err
	})
	if err != nil || empty {
		return nil, err
	}
	ids, err := subjectIDs(ctx, remote, topic.Name+"-value")
	for _, id := range append(ids, client.NoteSchemaIDs(topic)...) {
		value, err := decoder.part(ctx, partName{id: id})
		if err != nil {
			return nil, err
		}
		if !slices.Contains(f.Values, value) {
			f.Values = append(f.Values, value)
		}
	}
	return f, err
}

func needsRegistry(topic string, record *kafka.Record) error {
	if _, framed := framedID(record.Value); framed || record.Value == nil {
		return fmt.Errorf("topic %s holds another producer's records, whose schemas are in a registry; add --schema-registry URL", topic)
	}
	return fmt.Errorf("topic %s holds records that have no schema in %s, and are not in the Confluent framing; "+
		"check --topic, or publish a table to a new one with ladle source", topic, LogName)
}

// KeyVersions gives the versions of the subject of the topic's keys, and the schema of its first key.
func (f *Foreign) KeyVersions(ctx context.Context, client *kafka.Client) (keys []*Part, err error) {
	ids, err := subjectIDs(ctx, client.SchemaRegistry(), f.Topic.Name+"-key")
	if f.Key != nil && f.Key.Avro != "" && !slices.Contains(ids, f.Key.ID) {
		ids = append(ids, f.Key.ID)
	}
	decoder := NewDecoder(client.SchemaRegistry())
	for i := 0; i < len(ids) && err == nil; i++ {
		var key *Part
		key, err = decoder.part(ctx, partName{ids[i], true})
		keys = append(keys, key)
	}
	return keys, err
}

// Keying says which records replace each other.
type Keying struct {
	Columns []string // --merge-key
	// ByRecordKey applies without Columns. Otherwise every record is a row of its
	// own: events often share a key only to share a partition.
	ByRecordKey bool
}

// Shape is the table that holds the topic's rows.
type Shape struct {
	Table *schemas.Table

	keying Keying
	byKey  bool          // the records' keys tell rows apart, and no chosen columns do
	fits   map[int]error // by id: nil, or why the table cannot hold that schema's rows
}

// Shape leaves out a schema that does not fit, since no record may use it. One that does is refused.
func (f *Foreign) Shape(keying Keying) (*Shape, error) {
	name := f.Topic.Name
	s := &Shape{keying: keying, byKey: keying.ByRecordKey && len(keying.Columns) == 0, fits: map[int]error{}}
	table := &schemas.Table{Name: cmp.Or(name[strings.LastIndexByte(name, '.')+1:], name)}
	earlier := units{}
	for _, value := range f.Values {
		s.fits[value.ID] = value.problem
		if value.problem != nil {
			continue
		}
		union, err := schemas.Union(table, value.Table)
		if err = cmp.Or(err, earlier.check(value)); err != nil {
			s.fits[value.ID] = fmt.Errorf("schema %d: %w; have the producer write the new type to a new field or topic", value.ID, err)
			continue
		}
		table = union
		maps.Copy(earlier, value.units)
	}
	if len(table.Columns) == 0 {
		return nil, cmp.Or(f.failure, fmt.Errorf("the schema registry has no flat Avro schema under subject %s-value; check --schema-registry", name))
	}
	s.Table = table
	if err := f.addKey(table, keying); err != nil {
		return nil, fmt.Errorf("topic %s: %w", name, err)
	}
	return s, nil
}

// addKey chooses the table's key, and adds the columns that only the records' keys have.
func (f *Foreign) addKey(table *schemas.Table, keying Keying) (err error) {
	names, all := keying.Columns, table.Clone()
	if f.Key != nil && f.Key.problem == nil {
		for _, c := range f.Key.Table.Columns {
			if all.Index(c.Name) < 0 {
				all.Columns = append(all.Columns, c)
			}
		}
	}
	if len(names) == 0 && keying.ByRecordKey && f.Key != nil {
		if f.Key.problem != nil {
			return fmt.Errorf("its keys are neither text nor flat Avro (%w); name the key's columns with --merge-key", f.Key.problem)
		}
		names = f.Key.Table.Names()
	}
	key, err := all.FindAll(names)
	if err != nil {
		return fmt.Errorf("--merge-key: %w", err)
	}
	for _, c := range all.Pick(key) {
		if table.Index(c.Name) < 0 {
			table.Columns = append(table.Columns, c)
		}
		table.Key, table.Mutable = append(table.Key, table.Index(c.Name)), true
	}
	return nil
}
