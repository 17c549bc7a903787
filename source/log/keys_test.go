package log

import (
	"testing"

	"github.com/ladle-cdc/ladle/schemas"
)

func TestRowIsNoNewVersionAfterAChangeOfSchema(t *testing.T) {
	hash := func(names []string, values ...schemas.Value) uint64 {
		table := &schemas.Table{Name: "t", Key: []int{0}}
		var row []byte
		for i, name := range names {
			table.Columns = append(table.Columns, schemas.Column{Name: name, Type: schemas.Type{Kind: schemas.Long}})
			row = schemas.AppendValue(row, schemas.Long, values[i])
		}
		sum, err := newKeyCoder(table).hashValues(row)
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	one, two, three, null := schemas.Value{Int: 1}, schemas.Value{Int: 2}, schemas.Value{Int: 3}, schemas.Value{Null: true}
	before := hash([]string{"id", "a", "b"}, one, two, three)
	if hash([]string{"id", "added", "b", "a"}, one, null, three, two) != before {
		t.Error("moved columns and an empty one changed the hash")
	}
	if hash([]string{"id", "a", "b"}, one, three, two) == before || hash([]string{"id", "a", "b", "added"}, one, two, three, one) == before {
		t.Error("other values gave the same hash")
	}
}
