package main

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/flags"
)

type listDatabasesCommand struct{ flags.Database }

func (c *listDatabasesCommand) Run(a *app) error {
	return printNames(a, &c.Database, "database", db.Database.Databases)
}

type listTablesCommand struct{ flags.Database }

func (c *listTablesCommand) Run(a *app) error {
	return printNames(a, &c.Database, "table", db.Database.Tables)
}

func printNames(a *app, login *flags.Database, kind string, list func(db.Database, context.Context) ([]string, error)) error {
	database, err := login.Open(a.ctx, a.env, 1)
	if err != nil {
		return err
	}
	defer database.Close()
	names, err := list(database, a.ctx)
	for i := 0; err == nil && i < len(names); i++ {
		err = a.print(map[string]string{kind: names[i]}, "%s", names[i])
	}
	return err
}
