package binlog

import (
	"bytes"
	"slices"
)

// Type is how the log stores a column.
type Type byte

// The types. The numbers are the protocol's.
const (
	Tiny              Type = 1
	Short             Type = 2
	Long              Type = 3
	Float             Type = 4
	Double            Type = 5
	LongLong          Type = 8
	Int24             Type = 9
	Date              Type = 10
	Year              Type = 13
	VarChar           Type = 15
	Bit               Type = 16
	Timestamp         Type = 17
	DateTime          Type = 18
	Time              Type = 19
	CompressedBlob    Type = 140
	CompressedVarChar Type = 141
	Vector            Type = 242
	JSON              Type = 245
	Decimal           Type = 246
	Enum              Type = 247
	Set               Type = 248
	Blob              Type = 252
	Char              Type = 254
	Geometry          Type = 255
)

// Column is a column as the log describes it.
type Column struct {
	Name string // empty unless binlog_row_metadata is FULL
	Type Type
	// Length is the digits of a Decimal, the bits of a Bit, and the bytes of a Char. Scale counts digits after the point.
	Length, Scale int
	Unsigned      bool
	Collation     int      // of text, binary strings and labels
	Labels        [][]byte // of an Enum or a Set

	size      int // of each value, unless it follows its count
	countSize int
}

// Table is a table as it was when some rows were logged.
type Table struct {
	Schema, Name string
	// Columns is nil if one has a type whose size the log does not give, such as a time from before MySQL 5.6.
	Columns []Column
	// Definition is equal for tables that are described alike.
	Definition []byte

	jsonColumns int
}

// tableCache has the tables by the numbers that events give them. Each transaction describes its tables again.
type tableCache map[uint64]*Table

func (cache tableCache) add(body []byte, mariaDB bool) error {
	c := cursor{rest: body}
	id := c.fixed(6)
	c.bytes(2) // flags
	if known := cache[id]; known != nil && bytes.Equal(known.Definition, c.rest) {
		return nil
	}
	t, err := parseTable(slices.Clone(c.rest), mariaDB)
	if err == nil {
		cache[id] = t
	}
	return err
}

// trim bounds the cache, since a table gets a new number whenever the server opens it again.
func (cache tableCache) trim() {
	if len(cache) > 4096 {
		clear(cache)
	}
}

func parseTable(definition []byte, mariaDB bool) (*Table, error) {
	const mostColumns = 8192
	t, c := &Table{Definition: definition}, cursor{rest: definition}
	t.Schema = string(c.text())
	c.bytes(1)
	t.Name = string(c.text())
	c.bytes(1)
	types, details := c.text(), cursor{rest: c.text()}
	c.bytes((len(types) + 7) / 8) // which can be NULL
	if c.short || len(types) == 0 || len(types) > mostColumns {
		return nil, ErrMalformed
	}
	columns := make([]Column, len(types))
	for i := range columns {
		if !columns[i].parse(Type(types[i]), &details) {
			return t, nil
		}
		if columns[i].Type == JSON {
			t.jsonColumns++
		}
	}
	t.Columns = columns
	for len(c.rest) > 0 && !details.short {
		kind := c.fixed(1)
		details = cursor{rest: c.text()}
		t.parseOptional(kind, &details, mariaDB)
	}
	if c.short {
		return nil, ErrMalformed
	}
	return t, details.err()
}

var fixedSizes = map[Type]int{Tiny: 1, Short: 2, Int24: 3, Long: 4, LongLong: 8, Year: 1, Date: 3, Float: 4, Double: 8, Timestamp: 4, DateTime: 5, Time: 3}

// parse reports whether the size of the column's values is known.
func (c *Column) parse(t Type, details *cursor) bool {
	c.Type, c.size = t, fixedSizes[t]
	switch t {
	case Float, Double:
		details.bytes(1)
	case Timestamp, DateTime, Time:
		c.Scale = int(details.fixed(1))
		c.size += (c.Scale + 1) / 2
		return c.Scale <= 6
	case Decimal:
		c.Length, c.Scale = int(details.fixed(1)), int(details.fixed(1))
		c.size = decimalSize(c.Length, c.Scale)
	case Bit:
		c.Length = int(details.fixed(1) + 8*details.fixed(1))
		c.size = (c.Length + 7) / 8
	case VarChar, CompressedVarChar:
		c.countSize = 1 + min(int(details.fixed(2)>>8), 1)
	case Blob, CompressedBlob, Geometry, JSON, Vector:
		c.countSize = int(details.fixed(1))
	case Char: // two bits of the real type are lent to the length
		real, length := int(details.fixed(1)), int(details.fixed(1))
		if c.Type = Type(real | 0x30); c.Type == Enum || c.Type == Set {
			c.size = length
			return 0 < length && length <= 8
		}
		c.Length = length | (real&0x30^0x30)<<4
		c.countSize = 1 + min(c.Length>>8, 1)
		return c.Type == Char
	default:
	}
	return c.size > 0 || 0 < c.countSize && c.countSize <= 4
}

func (t *Table) ofTypes(types ...Type) (columns []*Column) {
	for i := range t.Columns {
		if slices.Contains(types, t.Columns[i].Type) {
			columns = append(columns, &t.Columns[i])
		}
	}
	return columns
}

// parseOptional reads one list of binlog_row_metadata. Each has an entry only for the columns that it concerns.
func (t *Table) parseOptional(kind uint64, c *cursor, mariaDB bool) {
	const signs, usualCollation, collations, names, setLabels, enumLabels, usualLabelCollation, labelCollations = 1, 2, 3, 4, 5, 6, 10, 11
	switch kind {
	case signs:
		for i, column := range t.ofTypes(Tiny, Short, Int24, Long, LongLong, Year, Decimal, Float, Double) {
			column.Unsigned = i/8 < len(c.rest) && c.rest[i/8]&(0x80>>(i%8)) != 0
		}
	case usualCollation, collations:
		types := []Type{Char, VarChar, Blob, CompressedVarChar, CompressedBlob, Vector}
		if mariaDB {
			types = append(types, Geometry)
		}
		parseCollations(c, t.ofTypes(types...), kind == usualCollation)
	case usualLabelCollation, labelCollations:
		parseCollations(c, t.ofTypes(Enum, Set), kind == usualLabelCollation)
	case names:
		for i := range t.Columns {
			t.Columns[i].Name = string(c.text())
		}
	case setLabels:
		parseLabels(c, t.ofTypes(Set))
	case enumLabels:
		parseLabels(c, t.ofTypes(Enum))
	}
}

func parseCollations(c *cursor, columns []*Column, byExceptions bool) {
	if !byExceptions {
		for _, column := range columns {
			column.Collation = int(c.number())
		}
		c.short = c.short || len(c.rest) > 0
		return
	}
	usual := int(c.number())
	for _, column := range columns {
		column.Collation = usual
	}
	for len(c.rest) > 0 {
		i, collation := c.number(), int(c.number())
		if i >= uint64(len(columns)) {
			c.short = true
			return
		}
		columns[i].Collation = collation
	}
}

func parseLabels(c *cursor, columns []*Column) {
	for _, column := range columns {
		for left := c.number(); left > 0 && !c.short; left-- {
			column.Labels = append(column.Labels, c.text())
		}
	}
}
