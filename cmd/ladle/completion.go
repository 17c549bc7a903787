package main

import (
	"io"

	"github.com/ladle-cdc/ladle/internal/completion"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(a *app) error {
	_, err := io.WriteString(a.stdout, completion.Script(c.Shell, a.line.parser.Model.Node))
	return err
}
