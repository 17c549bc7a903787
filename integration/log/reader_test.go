package log

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/linkedin/goavro/v2"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

// record is one record of a topic.
type record struct {
	place            string // the partition and the offset
	rawKey, rawValue []byte
	headers          map[string]string

	key     string
	columns []string
	fields  map[string]string
}

func (r record) isTombstone() bool { return len(r.rawValue) == 0 }

func (r record) spell(columns []string) string {
	if r.isTombstone() {
		return r.key + "|deleted"
	}
	return r.join(columns)
}

// join gives NULL for the columns that are younger than the record.
func (r record) join(columns []string) string {
	fields := make([]string, len(columns))
	for i, column := range columns {
		field, ok := r.fields[column]
		if !ok {
			field = testenv.Null
		}
		fields[i] = field
	}
	return row(fields...)
}

func spellAll(records []record) (rows []string) {
	for _, r := range records {
		rows = append(rows, r.spell(r.columns))
	}
	return rows
}

// row joins fields with "|", with a digest in the place of each long one.
func row(fields ...string) string {
	short := make([]string, len(fields))
	for i, field := range fields {
		short[i] = field
		if len(field) > 40 {
			short[i] = fmt.Sprintf("#%.4x", sha256.Sum256([]byte(field)))
		}
	}
	return strings.Join(short, "|")
}

// consume gives a topic's committed records, in order within each partition.
func consume(brokers, topic string) (records []record, _ error) {
	var complaints bytes.Buffer
	kcat := exec.Command("kcat", "-b", brokers, "-C", "-eq", "-t", topic, "-X", "isolation.level=read_committed",
		"-X", "fetch.wait.max.ms=10", "-X", "topic.metadata.propagation.max.ms=0", "-f", `%K %S %p:%o %h\n%k%s`)
	kcat.Stderr = &complaints
	output, err := kcat.Output()
	if err != nil {
		return nil, fmt.Errorf("kcat: %w: %s", err, &complaints)
	}
	for len(output) > 0 {
		line, rest, _ := bytes.Cut(output, []byte("\n"))
		parts := strings.SplitN(string(line), " ", 4)
		keySize, _ := strconv.Atoi(parts[0])
		valueSize, _ := strconv.Atoi(parts[1])
		keySize, valueSize = max(keySize, 0), max(valueSize, 0)
		r := record{place: parts[2], rawKey: rest[:keySize], rawValue: rest[keySize : keySize+valueSize]}
		if parts[3] != "" {
			r.headers = map[string]string{}
			for header := range strings.SplitSeq(parts[3], ",") {
				name, value, _ := strings.Cut(header, "=")
				r.headers[name] = value
			}
		}
		records, output = append(records, r), rest[keySize+valueSize:]
	}
	return records, nil
}

// read gives all the records of a table's topic, decoded.
func (f *fixture) read(table string) ([]record, error) {
	topic := f.topic(table).Name
	records, err := consume(testenv.Brokers(f.t), topic)
	for i := range records {
		r := &records[i]
		if len(r.rawKey) > 0 {
			var key record
			key.columns, key.fields = f.decode(f.schemaOf(topic, "key"), r.rawKey)
			r.key = key.join(key.columns)
		}
		if !r.isTombstone() {
			fingerprint := hex.EncodeToString(r.rawValue[2:10])
			r.columns, r.fields = f.decode(f.schemaOf(topic, fingerprint), r.rawValue)
		}
	}
	return records, err
}

func (f *fixture) decode(s schema, data []byte) (columns []string, fields map[string]string) {
	native, _, err := s.codec.NativeFromBinary(data[10:])
	must(f.t, err)
	unions, _ := native.(map[string]any)
	fields = map[string]string{}
	for name, union := range unions {
		fields[name] = testenv.Null
		branches, _ := union.(map[string]any)
		for _, value := range branches {
			fields[name] = fmt.Sprint(value)
		}
	}
	return s.columns, fields
}

type schema struct {
	codec   *goavro.Codec
	columns []string
}

// schemaOf gives the schema that a record's value names. A key has the name "key", since a topic has only one.
func (f *fixture) schemaOf(topic, name string) schema {
	if known, ok := f.schemas[topic+name]; ok {
		return known
	}
	entries, err := consume(testenv.Brokers(f.t), "_ladle_schemas")
	must(f.t, err)
	for _, r := range entries {
		if !bytes.HasPrefix(r.rawKey, []byte(topic+"/")) || r.isTombstone() {
			continue
		}
		var entry struct {
			Fingerprint       string
			Schema, KeySchema json.RawMessage
		}
		must(f.t, json.Unmarshal(r.rawValue, &entry))
		f.schemas[topic+entry.Fingerprint] = f.parseSchema(entry.Schema)
		if entry.KeySchema != nil {
			f.schemas[topic+"key"] = f.parseSchema(entry.KeySchema)
		}
	}
	known, ok := f.schemas[topic+name]
	if !ok {
		f.t.Fatalf("topic %s has no schema %s", topic, name)
	}
	return known
}

func (f *fixture) parseSchema(text []byte) (s schema) {
	var avro struct{ Fields []struct{ Name string } }
	must(f.t, json.Unmarshal(text, &avro))
	for _, field := range avro.Fields {
		s.columns = append(s.columns, field.Name)
	}
	codec, err := goavro.NewCodec(string(text))
	must(f.t, err)
	s.codec = codec
	return s
}
