package schemas

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/ladle-cdc/ladle/internal/formatversion"
)

// avroVersion numbers the "ladle" properties of a stored schema.
const avroVersion = 1

type avroRecord struct {
	Type      string      `json:"type"`
	Name      string      `json:"name"`
	Namespace string      `json:"namespace"`
	Fields    []avroField `json:"fields"`
	Ladle     tableFacts  `json:"ladle"`
}

type tableFacts struct {
	Version int      `json:"version"`
	Table   string   `json:"table"`
	Origin  string   `json:"origin,omitempty"`
	Key     []string `json:"key,omitempty"`
	Mutable bool     `json:"mutable"`
}

type avroField struct {
	Name       string          `json:"name"`
	Type       json.RawMessage `json:"type"`
	Default    *struct{}       `json:"default"`
	ColumnName string          `json:"columnName"`
	SQLType    string          `json:"sqlType,omitempty"`
	LadleType  string          `json:"ladleType"`
}

// Avro is the table as an Avro schema, which ParseAvro turns back into it.
func (t *Table) Avro() string { return t.AvroNamed(t.AvroNames()) }

// AvroNamed is Avro with other names for the fields, which must be legal and distinct.
func (t *Table) AvroNamed(names []string) string {
	// An Avro fingerprint ignores logical types and properties, so a changed
	// scale would keep its fingerprint. The namespace counts, so it carries a
	// digest of everything. Readers match records by name, without the namespace.
	digest := sha256.Sum256([]byte(t.avro("", names)))
	return t.avro(fmt.Sprintf("ladle.s%x", digest[:8]), names)
}

// AvroIn is Avro in a namespace that stays the same when the table changes, for
// schemas that are told apart by an id and not by a fingerprint.
func (t *Table) AvroIn(namespace string) string { return t.avro(namespace, t.AvroNames()) }

func (t *Table) avro(namespace string, names []string) string {
	record := avroRecord{
		Type: "record", Name: recordName(t.Name), Namespace: namespace,
		Ladle: tableFacts{Version: avroVersion, Table: t.Name, Origin: t.Origin, Mutable: t.Mutable},
	}
	for _, c := range t.Pick(t.Key) {
		record.Ladle.Key = append(record.Ladle.Key, c.Name)
	}
	for i, name := range names {
		c := t.Columns[i]
		record.Fields = append(record.Fields, avroField{
			Name: name, Type: json.RawMessage(`["null",` + avroType(c.Type) + `]`),
			ColumnName: c.Name, SQLType: c.SQLType, LadleType: c.Type.String(),
		})
	}
	whole, _ := json.Marshal(record) // plain strings and numbers cannot fail
	return string(whole)
}

func avroType(t Type) string {
	switch t.Kind {
	case Boolean, Int, Long, Float, Double, Bytes:
		return strconv.Quote(t.Kind.String())
	case Decimal:
		return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, t.Precision, t.Scale)
	case Date:
		return `{"type":"int","logicalType":"date"}`
	case Time:
		return `{"type":"long","logicalType":"time-micros"}`
	case LocalTimestamp:
		return `{"type":"long","logicalType":"local-timestamp-micros"}`
	case Timestamp:
		return `{"type":"long","logicalType":"timestamp-micros"}`
	default:
		return `"string"`
	}
}

// ErrForeignSchema means that an Avro schema was not made by Table.Avro, so
// its rows may have another layout.
var ErrForeignSchema = errors.New("the Avro schema was not written by Ladle")

// ParseAvro reads a schema made by Table.Avro.
func ParseAvro(schema string) (*Table, error) {
	var record avroRecord
	if err := json.Unmarshal([]byte(schema), &record); err != nil || record.Ladle.Version == 0 {
		return nil, ErrForeignSchema
	}
	if err := formatversion.Check("the schema of "+record.Ladle.Table, record.Ladle.Version, avroVersion); err != nil {
		return nil, err
	}
	t := &Table{Name: record.Ladle.Table, Origin: record.Ladle.Origin, Mutable: record.Ladle.Mutable}
	for _, field := range record.Fields {
		columnType, err := ParseType(field.LadleType)
		if err != nil {
			return nil, fmt.Errorf("field %s of the schema of %s: %w", field.Name, t.Name, err)
		}
		t.Columns = append(t.Columns, Column{Name: field.ColumnName, Type: columnType, SQLType: field.SQLType})
	}
	var err error
	t.Key, err = t.FindAll(record.Ladle.Key)
	return t, err
}

// MarshalJSON stores a table as its Avro schema, the one versioned form.
func (t *Table) MarshalJSON() ([]byte, error) { return []byte(t.Avro()), nil }

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Table) UnmarshalJSON(schema []byte) error {
	parsed, err := ParseAvro(string(schema))
	if err == nil {
		*t = *parsed
	}
	return err
}

var illegalInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// recordName avoids the names of Avro's own types, which no record may have.
func recordName(table string) string {
	switch table {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return table + "_"
	}
	return LegalName(table)
}

// LegalName is a name with an underscore for each character that Avro does not allow.
func LegalName(name string) string {
	name = cmp.Or(illegalInName.ReplaceAllString(name, "_"), "_")
	if name[0] <= '9' {
		return "_" + name
	}
	return name
}

// AvroNames gives each column a distinct name that Avro allows. A legal name
// stays. In another, each illegal character becomes an underscore, and a digest
// of the original follows if that would collide with any other column.
func (t *Table) AvroNames() []string {
	names, uses := make([]string, len(t.Columns)), map[string]int{}
	for i, c := range t.Columns {
		names[i] = LegalName(c.Name)
		uses[names[i]]++
	}
	for i, c := range t.Columns {
		if names[i] != c.Name && uses[names[i]] > 1 {
			digest := sha256.Sum256([]byte(c.Name))
			names[i] = fmt.Sprintf("%s_%x", names[i], digest[:4])
		}
	}
	return names
}
