package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/sink/files/filestarget"
)

type initCommand struct {
	Output string `short:"o" default:"pipeline.yaml" placeholder:"FILE" help:"File to write, or - for standard output (${default})."`
	Force  bool   `help:"Replace the file if it exists."`
	flags.Database
	Table          flags.List `group:"Reading" default:"*" placeholder:"NAME,..." help:"Tables, by name or glob (all)."`
	ExcludeTables  flags.List `group:"Reading" placeholder:"NAME,..." help:"Tables to leave out, by name or glob."`
	MaxTransaction string     `group:"Reading" placeholder:"TIME" help:"Assume that no transaction lasts longer, where open ones cannot be seen."`
	Deletes        bool       `group:"Reading" help:"Remove deleted rows from the targets too, for the tables with a key. With the log this is the default."`
	Poll           bool       `group:"Reading" help:"Poll the tables, even if the database's log can be read."`
	TopicPrefix    *string    `group:"Reading" placeholder:"TEXT" help:"What comes before a table's name in its topic's (the database's name and a dot)."`
	plan.StreamFlags
	flags.Kafka
	Files         filestarget.Flags `embed:""`
	TargetConnect string            `group:"Another database" placeholder:"URL" help:"Add a sink that writes to this database."`
}

func (c *initCommand) Run(a *app) error {
	if c.isStandardOutput(a) { // as after '> pipeline.yaml'
		c.Output = "-"
	}
	if _, err := os.Lstat(c.Output); err == nil && !c.Force && c.Output != "-" {
		return fault.Usagef("%s exists; give another --output, or --force to replace it", c.Output)
	}
	if err := c.CheckStreamFlags(c.Deletes); err != nil {
		return err
	}
	connection, err := c.Config(a.ctx, a.env, 1)
	if err != nil {
		return err
	}
	database, err := connect.Open(a.ctx, connection)
	if err != nil {
		return err
	}
	defer database.Close()
	advice, err := c.advise(a, database, connection.Password != "")
	if err != nil {
		return err
	}
	text, variables := advice.File()
	if err := c.checkFile(a, text); err != nil {
		return err
	}
	if err := c.save(a, text); err != nil || c.Output == "-" {
		return err
	}
	next := fmt.Sprintf("ladle run %s --dry-run", c.Output)
	if len(variables) > 0 {
		next = fmt.Sprintf("export %s, and then %s", strings.Join(variables, " and "), next)
	}
	method := "by polling"
	if advice.ReadsLog() {
		method = "through the database's log"
	}
	return a.print(map[string]any{"file": c.Output, "tables": advice.Tables(), "log": advice.ReadsLog(), "variables": append([]string{}, variables...)},
		"wrote %s with %d tables, followed %s; read its comments\nNext: %s", c.Output, advice.Tables(), method, next)
}

func (c *initCommand) isStandardOutput(a *app) bool {
	stdout, ok := a.stdout.(*os.File)
	if !ok {
		return false
	}
	open, openErr := stdout.Stat()
	named, namedErr := os.Stat(c.Output)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}

func (c *initCommand) save(a *app, text string) error {
	if c.Output == "-" {
		_, err := fmt.Fprint(a.stdout, text)
		return err
	}
	mode := os.O_EXCL
	if c.Force {
		mode = os.O_TRUNC
	}
	file, err := os.OpenFile(c.Output, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
