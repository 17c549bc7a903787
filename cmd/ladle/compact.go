package main

import (
	"cmp"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/sink/files"
	"github.com/ladle-cdc/ladle/sink/files/filestarget"
)

type compactCommand struct {
	TargetDir      string        `placeholder:"PATH" help:"Directory that a sink or imports write to."`
	HiveImport     bool          `hidden:""` // so that a sink's own flags can be pasted
	FileSize       flags.Size    `placeholder:"SIZE" help:"Size to join files up to (256MiB)."`
	RetainReplaced time.Duration `placeholder:"TIME" help:"How long a Hive table's replaced files stay for running queries (6h)."`
	flags.Hive
	flags.Zone
}

func (c *compactCommand) Run(a *app) (err error) {
	table := c.TableName()
	if (c.TargetDir == "") == (table == "") {
		return fault.Usagef("give one of --target-dir and --hive-table")
	}
	config := files.Config{
		TargetDir: c.TargetDir, FileSize: int64(c.FileSize), RetainReplaced: c.RetainReplaced, Hadoop: a.env.Hadoop, Memory: a.env.FileMemory,
	}
	if config.Zone, err = c.Choice(a.env); err != nil {
		return err
	}
	if config.Partition, err = filestarget.Partition(c.Hive); err != nil {
		return err
	}
	if table != "" {
		config, err = files.WithHive(config,
			files.HiveConfig{Metastore: c.Metastore(a.env), Database: c.DatabaseName(), Table: table})
		if err != nil {
			return err
		}
	}
	done, err := files.Compact(a.ctx, config)
	if err != nil {
		return err
	}
	return a.print(map[string]int64{"merged": done.Merged, "filesBefore": int64(done.FilesBefore), "filesAfter": int64(done.FilesAfter)},
		"%s: merged %d changes; %d files are now %d", cmp.Or(c.TargetDir, table), done.Merged, done.FilesBefore, done.FilesAfter)
}
