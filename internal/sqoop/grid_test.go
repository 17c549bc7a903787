package sqoop

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/schemas"
)

func flagsTable() *schemas.Table {
	return &schemas.Table{Name: "flags", Origin: "postgres", Columns: []schemas.Column{
		{Name: "b", Type: schemas.Type{Kind: schemas.Boolean}}, {Name: "note", Type: schemas.Type{Kind: schemas.String}},
	}}
}

func TestTheGridHasOneHeadingForAResult(t *testing.T) {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	grid := NewGrid(out)
	batch := &schemas.Batch{Table: flagsTable(), Data: []byte{2, 1, 0}} // true and NULL, in Avro
	batch.EndRow()
	if err := errors.Join(grid.Write(batch), grid.Write(batch)); err != nil {
		t.Fatal(err)
	}
	grid.End()
	if err := out.Flush(); err != nil {
		t.Fatal(err)
	}
	rule, row := strings.Repeat("-", 28)+"\n", "| t | (null)               | \n"
	if want := rule + "| b | note                 | \n" + rule + row + row + rule; text.String() != want {
		t.Errorf("got\n%swant\n%s", &text, want)
	}
}
