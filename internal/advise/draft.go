package advise

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
)

// draft is the text of a pipeline file.
type draft struct {
	strings.Builder
	*Advice
	variables []string
}

// File gives the pipeline file, and the environment variables that it refers to.
func (a *Advice) File() (text string, variables []string) {
	d := &draft{Advice: a}
	d.writeTop()
	d.writeSource()
	d.writeSinks()
	return d.String(), d.variables
}

func (d *draft) writeTop() {
	d.comment("", "The keys are the flags of 'ladle source' and 'ladle sink'. Check this file with 'ladle run FILE --dry-run'.")
	fmt.Fprintf(d, "version: %d\n", pipelinefile.Version)
	d.settings("", d.request.Process)
	d.WriteString("\n")
	if !d.request.HasBrokers {
		d.comment("", "Without brokers, 'ladle run' starts one of its own, for trials.")
	}
	d.WriteString("defaults:\n")
	if !d.request.HasBrokers {
		d.WriteString("  # brokers: HOST:PORT\n")
	}
	d.settings("  ", d.request.Defaults)
}

func (d *draft) writeSource() {
	const indent, inner = "    ", "        "
	d.WriteString("\nsources:\n")
	d.connect(d.request.From, "LADLE")
	d.settings(indent, d.request.Source)
	if d.cannotPoll != nil {
		d.comment(indent, "To do, before polling can start: %v", d.cannotPoll)
	}
	d.list(indent, "table", d.request.Tables)
	d.list(indent, "exclude-tables", d.request.ExcludeTables)
	d.writeMethod(indent)
	overridden := slices.DeleteFunc(slices.Clone(d.choices), func(c choice) bool { return c.logged && len(c.settings) == 0 })
	if len(overridden) > 0 {
		d.WriteString(indent + "overrides:\n")
	}
	for _, c := range overridden {
		d.WriteString("\n")
		for _, reason := range c.reasons {
			d.comment(indent+"  ", "%s", reason)
		}
		fmt.Fprintf(d, "%s  %s:\n", indent, pipelinefile.Quote(glob.Escape(c.name)))
		for _, s := range c.settings {
			d.key(inner, s.Key, s.Value)
		}
		switch {
		case d.readsLog && !c.isPolled(): // it has the source's settings
		case c.keyed && (d.request.Deletes || d.readsLog && !d.request.NoDeletes):
			d.key(inner, "deletes", "true")
		case d.readsLog && d.request.Deletes:
			d.key(inner, "deletes", "false")
		}
	}
	if !d.readsLog && slices.ContainsFunc(d.request.Tables, glob.Is) {
		d.WriteString("\n")
		d.comment(indent+"  ", "A table that is created later is kept in step by reconciling, until it has lines of its own.")
		d.WriteString(indent + "  '*':\n")
		d.key(inner, "reconcile-interval", "1h")
	}
}

// topics are what the sinks read: a glob, unless it would take in others' topics.
func (d *draft) topics() (topics []string) {
	if strings.HasSuffix(d.source.TopicPrefix, ".") && slices.ContainsFunc(d.request.Tables, glob.Is) {
		return []string{d.source.TopicPrefix + "*"}
	}
	for _, c := range d.choices {
		topics = append(topics, c.topic)
	}
	return topics
}

func (d *draft) writeSinks() {
	if !d.request.ToFiles && d.request.To.URL == "" {
		d.WriteString("\n# To fill a target as well, remove the # from these lines:\n#sinks:\n")
		d.list("#  - ", "topic", d.topics())
		d.WriteString("#    warehouse-dir: lake\n#    as-parquetfile: true\n")
		return
	}
	d.WriteString("\nsinks:\n")
	if d.request.ToFiles {
		d.list("  - ", "topic", d.topics())
		d.settings("    ", d.request.Files)
	}
	if d.request.To.URL != "" {
		d.writeDatabaseSink()
	}
}

// writeDatabaseSink gives a target of its own to a table whose name differs from another's only in case.
func (d *draft) writeDatabaseSink() {
	const indent = "    "
	d.connect(d.request.To, "LADLE_TARGET")
	d.list(indent, "topic", d.topics())
	header := indent + "overrides:\n"
	for i, c := range d.choices {
		if slices.ContainsFunc(d.choices[:i], func(other choice) bool { return strings.EqualFold(other.table, c.table) }) {
			fmt.Fprintf(d, "%s%s  %s:\n", header, indent, pipelinefile.Quote(c.topic))
			d.key(indent+"    ", "table", d.source.TargetOf(c.topic))
			header = ""
		}
	}
}
