package main

import (
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/flags"
)

// globalFlags are those of every command.
type globalFlags struct {
	JSON bool `help:"Print results as JSON lines."`
	logFlags

	Kerberos kerberosFlags `embed:"" group:"Kerberos"`
}

// The groups of commands in the help.
const (
	replication = "Replication"
	sqoopsTools = "Sqoop's tools"
)

var commands = []struct {
	name, group string
	flags       reflect.Type
	help        string
}{
	{"init", replication, reflect.TypeFor[initCommand](), "Write a pipeline file from a database's catalog."},
	{"run", replication, reflect.TypeFor[runCommand](), "Run the sources and sinks of a pipeline file."},
	{"source", replication, reflect.TypeFor[sourceCommand](), "Publish tables to Kafka: a snapshot, then their changes."},
	{"sink", replication, reflect.TypeFor[sinkCommand](), "Keep files, a Hive table or a database table in step with topics."},
	{"status", replication, reflect.TypeFor[statusCommand](), "Show the phase, lag and last error of every table, from any machine."},
	{"verify", replication, reflect.TypeFor[verifyCommand](), "Compare a table with a copy of it, value by value, and mend a copy in a database."},
	{"replay", replication, reflect.TypeFor[replayCommand](), "Rebuild a target from the beginning of its topic, and switch to it."},
	{"reset", replication, reflect.TypeFor[resetCommand](), "Publish a table again from a new snapshot, and have its targets rebuilt."},
	{"drop-stream", replication, reflect.TypeFor[dropStreamCommand](), "Remove a log stream: its slot, its publication and its position."},
	{"compact", replication, reflect.TypeFor[compactCommand](), "Merge a directory's changes, and join its small files."},
	{"tail", replication, reflect.TypeFor[tailCommand](), "Print a topic's records as JSON lines."},
	{"schema", replication, reflect.TypeFor[schemaCommand](), "Print the Avro schema of a topic or a table."},
	{"broker", replication, reflect.TypeFor[brokerCommand](), "Run a one-node Kafka-protocol broker, for trials."},

	{"import", sqoopsTools, reflect.TypeFor[importCommand](), "Copy a table or query into files or Hive."},
	{"import-all-tables", sqoopsTools, reflect.TypeFor[importAllCommand](), "Copy every table into files or Hive."},
	{"export", sqoopsTools, reflect.TypeFor[exportCommand](), "Load files or a Hive table into a database, all or nothing."},
	{"create-hive-table", sqoopsTools, reflect.TypeFor[createHiveTableCommand](), "Create a Hive table shaped like a database table."},
	{"merge", sqoopsTools, reflect.TypeFor[mergeCommand](), "Combine two directories into one row per key."},
	{"job", sqoopsTools, reflect.TypeFor[jobCommand](), "Save a command, and run it again from its last value."},
	{"eval", sqoopsTools, reflect.TypeFor[evalCommand](), "Run one SQL statement."},
	{"list-databases", sqoopsTools, reflect.TypeFor[listDatabasesCommand](), "List a server's databases."},
	{"list-tables", sqoopsTools, reflect.TypeFor[listTablesCommand](), "List a database's tables."},

	{"completion", "", reflect.TypeFor[completionCommand](), "Print a script that completes commands and flags in a shell."},
	{"version", "", reflect.TypeFor[versionCommand](), "Print the version."},
}

// newParser lists every command, but has the flags of only those that are among
// the arguments, since reading all flags would double a small job's start.
// Completion needs them all.
func (a *app) newParser(global *globalFlags, args []string) *kong.Kong {
	options := []kong.Option{
		kong.Name("ladle"), kong.Writers(a.stdout, a.stderr),
		kong.Description("Keeps Hive tables, HDFS directories and other databases in step with a relational database."),
		kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true, Compact: true, FlagsLast: true}),
	}
	for _, c := range commands {
		var spec any = new(struct{})
		if slices.Contains(args, c.name) || slices.Contains(args, "completion") {
			spec = flags.Declare(reflect.New(c.flags).Interface())
		}
		options = append(options, kong.DynamicCommand(c.name, c.help, c.group, spec))
	}
	return kong.Must(global, options...)
}
