package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ladle-cdc/ladle/internal/format/avro"
	"github.com/ladle-cdc/ladle/schemas"
)

// keyColumn names a key that is one value, and not a record.
const keyColumn = "_key"

// maxSchemas bounds what a Decoder remembers, as damaged records name ids at random.
const maxSchemas = 10_000

// Part is the schema of another producer's key or value.
type Part struct {
	ID    int // zero for a key that is plain text
	Avro  string
	Table *schemas.Table

	isScalar bool
	units    units
	append   func(row, data []byte) ([]byte, error)
	problem  error // why no record of this schema can be read
}

var (
	textKey = &Part{
		Table:    &schemas.Table{Name: "Key", Columns: []schemas.Column{{Name: keyColumn, Type: schemas.Type{Kind: schemas.String}}}},
		isScalar: true, append: schemas.Parser(schemas.Type{Kind: schemas.String}),
	}
	unframed = &Part{problem: errors.New("it does not start with a zero byte and a schema's id, as Avro in the Confluent framing does")}
)

// AppendRow adds a key or a value of this schema to dst, as a row of Table.
func (p *Part) AppendRow(dst, data []byte) ([]byte, error) {
	if p.problem != nil {
		return dst, p.problem
	}
	if p != textKey {
		data = data[framingBytes:]
	}
	return p.append(dst, data)
}

// Decoder finds the schemas of other producers' records. Each goroutine needs its own.
type Decoder struct {
	remote *sr.Client
	parts  map[partName]*Part
}

type partName struct {
	id    int
	isKey bool
}

// NewDecoder does no I/O.
func NewDecoder(remote *sr.Client) *Decoder { return &Decoder{remote, map[partName]*Part{}} }

// Value gives a value's schema. An error is the registry's: what is wrong with
// the record comes from AppendRow.
func (d *Decoder) Value(ctx context.Context, value []byte) (*Part, error) {
	if id, framed := framedID(value); framed {
		return d.part(ctx, partName{id, false})
	}
	return unframed, nil
}

// Key is Value for a key, which may also be plain text.
func (d *Decoder) Key(ctx context.Context, key []byte) (*Part, error) {
	if id, framed := framedID(key); framed {
		return d.part(ctx, partName{id, true})
	}
	return textKey, nil
}

func (d *Decoder) part(ctx context.Context, name partName) (*Part, error) {
	if p := d.parts[name]; p != nil {
		return p, nil
	}
	schema, found, err := fetch(ctx, d.remote, name.id)
	if err != nil {
		return nil, err
	}
	p := &Part{ID: name.id}
	switch {
	case !found:
		p.problem = fmt.Errorf("the schema registry has no schema %d; check --schema-registry", name.id)
	case schema.Type != sr.TypeAvro:
		p.problem = fmt.Errorf("schema %d is %s, and Ladle reads only Avro", name.id, schema.Type)
	default:
		p.Avro = schema.Schema
		p.compile(name.isKey)
	}
	if len(d.parts) == maxSchemas {
		clear(d.parts)
	}
	d.parts[name] = p
	return p, nil
}

func (p *Part) compile(isKey bool) {
	text := p.Avro
	var top struct{ Type string }
	if isKey && (json.Unmarshal([]byte(text), &top) != nil || top.Type != "record") {
		// A record of one field has the same bytes as that field.
		p.isScalar, text = true, fmt.Sprintf(`{"type":"record","name":"Key","fields":[{"name":%q,"type":%s}]}`, keyColumn, text)
	}
	transcoder, err := avro.NewTranscoder(text, nil)
	if err != nil {
		p.problem = fmt.Errorf("schema %d: %w", p.ID, err)
		return
	}
	p.Table, p.append = transcoder.Table().Clone(), transcoder.AppendRow
	p.Table.Key, p.Table.Mutable = nil, false
	p.units = unitsOf(text, p.Table)
}
