package main

import (
	"encoding/json"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/source/table"
	"github.com/ladle-cdc/ladle/source/topic"
)

type schemaCommand struct {
	Key     bool `help:"Print the schema of the keys, and not of the values."`
	Version int  `xor:"versions" placeholder:"N" help:"Print that version, counted from 1, and not the latest."`
	All     bool `xor:"versions" help:"Print every version as a JSON line, with the bytes that start its records."`

	clusterFlags
	Topic string `group:"Kafka" placeholder:"NAME" help:"Topic whose schema to print."`

	flags.Database
	Table string `group:"Reading" placeholder:"NAME" help:"Print the schema that ladle source would give this table."`
	plan.SelectionFlags
	plan.ReadFlags
}

func (c *schemaCommand) Run(a *app) error {
	versions, err := c.versions(a)
	switch {
	case err != nil:
		return err
	case c.Version < 0 || c.Version > len(versions):
		return fmt.Errorf("there is no --version %d; the versions are 1 to %d", c.Version, len(versions))
	case c.Version > 0:
		versions = versions[c.Version-1 : c.Version]
	case !c.All:
		versions = versions[len(versions)-1:]
	}
	out := json.NewEncoder(a.stdout)
	out.SetEscapeHTML(false)
	if !c.All && !a.json { // as an .avsc file
		out.SetIndent("", "  ")
		return out.Encode(versions[0].Schema)
	}
	for i := 0; i < len(versions) && err == nil; i++ {
		err = out.Encode(versions[i])
	}
	return err
}

func (c *schemaCommand) versions(a *app) ([]topic.Version, error) {
	ofTopic := a.line.givenOf(&c.Brokers, &c.Registry, &c.pipelineFlag, &c.Topic)
	ofTable := a.line.givenOf(&c.Database, &c.Table, &c.SelectionFlags, &c.ReadFlags)
	switch {
	case ofTopic != "" && ofTable != "":
		return nil, fault.Usagef("--%s is for a topic's schema, and --%s for a table's; choose one", ofTopic, ofTable)
	case ofTable != "":
		return c.tableVersion(a)
	case c.Topic == "":
		return nil, fault.Usagef("give --brokers and --topic, or --connect and --table")
	}
	cluster, err := c.Cluster(a.ctx, a.env)
	if err != nil {
		return nil, err
	}
	return topic.Versions(a.ctx, cluster, c.Topic, c.Key)
}

func (c *schemaCommand) tableVersion(a *app) ([]topic.Version, error) {
	read, err := c.ReadFlags.Config(a.env, c.SelectionFlags)
	if err != nil {
		return nil, err
	}
	read.Table, read.Once = c.Table, true
	if err := read.Validate(); err != nil {
		return nil, err
	}
	database, err := c.Open(a.ctx, a.env, c.NumMappers)
	if err != nil {
		return nil, err
	}
	defer database.Close()
	source := table.New(c.Attach(read, database))
	defer source.Close()
	opened, err := source.Open(a.ctx)
	if err != nil {
		return nil, err
	}
	if c.Key && len(opened.Table.Key) == 0 {
		return nil, fmt.Errorf("table %s has no key; give --merge-key, or leave out --key", opened.Table.Name)
	}
	schema, err := registry.NewSchema(opened.Table)
	if err != nil {
		return nil, err
	}
	return topic.VersionsOf([]*registry.Schema{schema}, c.Key), nil
}
