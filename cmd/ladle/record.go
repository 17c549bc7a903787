package main

import (
	"cmp"

	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/schemas"
)

func (c *importCommand) describeRecord(a *app, t *schemas.Table) error {
	if c.Bindir == "" || c.toHive() {
		return nil
	}
	spec, err := c.spec(a.line.properties)
	if err != nil {
		return err
	}
	return sqoop.WriteRecord(c.Bindir, directoryName(cmp.Or(c.ClassName, c.name())), t, spec)
}
