package registry

import (
	"encoding/json"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/format/stored"
	"github.com/ladle-cdc/ladle/schemas"
)

// units are those of the fields that stay plain numbers, although their producer says what they count.
type units map[string]stored.Unit

// unitsOf reads a record schema that has compiled to the table.
func unitsOf(schema string, table *schemas.Table) units {
	var record struct {
		Fields []struct{ Type json.RawMessage }
	}
	if json.Unmarshal([]byte(schema), &record) != nil || len(record.Fields) != len(table.Columns) {
		return nil
	}
	found := units{}
	for i, field := range record.Fields {
		c := table.Columns[i]
		if c.Kind != schemas.Int && c.Kind != schemas.Long {
			continue
		}
		var branches []json.RawMessage
		if json.Unmarshal(field.Type, &branches) != nil { // it is no union
			branches = []json.RawMessage{field.Type}
		}
		for _, branch := range branches {
			var properties stored.AvroProperties
			if json.Unmarshal(branch, &properties) == nil && properties.Unit().Measure != 0 {
				found[c.Name] = properties.Unit()
			}
		}
	}
	return found
}

// check refuses a later schema in which a number counts something else. Avro takes that for a compatible
// change, and Debezium makes it when a column gets more digits of a second.
func (u units) check(later *Part) error {
	for _, c := range later.Table.Columns {
		before, known := u[c.Name]
		if now, ok := later.units[c.Name]; known && ok && now != before {
			return fmt.Errorf("the numbers of column %s have another unit than in an earlier schema", c.Name)
		}
	}
	return nil
}
