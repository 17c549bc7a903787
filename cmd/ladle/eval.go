package main

import (
	"bufio"
	"bytes"
	"cmp"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/schemas"
)

type evalCommand struct {
	flags.Database
	Query string `short:"e" placeholder:"SQL" help:"The statement to run and commit."`
}

func (c *evalCommand) Run(a *app) error {
	if c.Query == "" {
		return fault.Usagef("--query is missing; give the statement to run")
	}
	database, err := c.Open(a.ctx, a.env, 1)
	if err != nil {
		return err
	}
	defer database.Close()
	out := bufio.NewWriter(a.stdout)
	grid, hasResult := sqoop.NewGrid(out), false
	affected, err := database.Eval(a.ctx, c.Query, func(b *schemas.Batch) error {
		hasResult = true
		if a.json {
			return writeJSONRows(out, b)
		}
		return grid.Write(b)
	})
	if err == nil && !hasResult {
		return a.print(map[string]int64{"rows": affected}, "%d row(s) updated.", affected)
	}
	grid.End()
	return cmp.Or(err, out.Flush())
}

func writeJSONRows(out *bufio.Writer, b *schemas.Batch) error {
	var lines bytes.Buffer
	printer := schemas.NewJSONPrinter(&lines, b.Table)
	for i := range b.Len() {
		if err := printer.Print(b.Row(i)); err != nil {
			return err
		}
		lines.WriteByte('\n')
	}
	_, err := lines.WriteTo(out)
	return err
}
