package sqoop

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"

	"github.com/ladle-cdc/ladle/schemas"
)

// Grid prints results as Sqoop's eval does, to the byte, since scripts cut values out of them.
type Grid struct {
	out   *bufio.Writer  // its errors stay until Flush
	table *schemas.Table // of the result being printed
}

// NewGrid prints to out, which the caller flushes after End.
func NewGrid(out *bufio.Writer) *Grid { return &Grid{out: out} }

// Write prints rows, under a new heading if they begin another result.
func (g *Grid) Write(b *schemas.Batch) error {
	if b.Table != g.table {
		g.End()
		g.table = b.Table
		g.writeRule()
		g.writeCells(g.table.Names())
		g.writeRule()
	}
	values, cells := make([]schemas.Value, len(b.Table.Columns)), make([]string, len(b.Table.Columns))
	for i := range b.Len() {
		if err := b.Table.Decode(b.Row(i), values); err != nil {
			return err
		}
		for j, v := range values {
			cells[j] = g.cell(b.Table.Columns[j].Type, v)
		}
		g.writeCells(cells)
	}
	return nil
}

// End draws the line under the last result, if there was one.
func (g *Grid) End() {
	if g.table != nil {
		g.writeRule()
	}
}

func (g *Grid) cell(t schemas.Type, v schemas.Value) string {
	if v.Null {
		return "(null)"
	}
	text := string(schemas.Formatter(t)(nil, v))
	if t.Kind == schemas.Boolean && g.table.Origin == "postgres" {
		return text[:1] // t or f, as the server spells it
	}
	return text
}

func (g *Grid) writeCells(cells []string) {
	for i, cell := range cells {
		fmt.Fprintf(g.out, "| %-*s ", displayWidth(g.table.Columns[i].Type), cell)
	}
	fmt.Fprintln(g.out, "| ")
}

func (g *Grid) writeRule() {
	width := 1
	for _, c := range g.table.Columns {
		width += displayWidth(c.Type) + 3
	}
	fmt.Fprintln(g.out, strings.Repeat("-", width))
}

// displayWidth is JDBC's display size, up to Sqoop's limit.
func displayWidth(t schemas.Type) int {
	const widest = 20
	return min(cmp.Or(t.DisplaySize(), widest), widest)
}
