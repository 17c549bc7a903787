// Package advise makes the choices of 'ladle init': it reads a database's
// catalog, picks how to follow each table, and writes a pipeline file that says why.
//
// Invariant: the file holds no password, only the names of variables. See
// TestPasswordsBecomeVariables.
package advise

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/glob"
)

// Source is the database that is to be published, with the rules of the table
// source and the planner, which this package may not import.
type Source struct {
	Database db.Database
	// Find gives the tables that a glob matches, or a plain name itself. To match none is an error.
	Find func(pattern string) ([]string, error)
	// Describe looks up a table. Listed means that the name is the catalog's, and not as a user typed it.
	Describe func(ctx context.Context, name string, listed bool) (*db.Relation, error)
	// IndexStatement creates the index that polling on a column needs.
	IndexStatement func(r *db.Relation, column string) string
	// Log is nil if the database has none that Ladle reads, or the user wants polling.
	Log db.Log
	// Unserved says why the Log cannot serve a table, if it cannot.
	Unserved func(ctx context.Context, name string, listed bool) (string, error)

	TopicPrefix string
	TopicOf     func(table string) string
	TargetOf    func(topic string) string // the name of a topic's directory or table
}

// Request is what the user has asked for.
type Request struct {
	Tables, ExcludeTables []string // names or globs
	Deletes, NoDeletes    bool
	HasMaxTransaction     bool // so open transactions need not be seen
	HasBrokers            bool
	ToFiles, ToHive       bool
	From, To              Connection // To has no URL without a sink to a database

	// These go into the file as they are: at the top level, under defaults, in the source and in the sink to files.
	Process, Defaults, Source, Files []Setting
	// Log goes into the source too, if that reads the log.
	Log []Setting
}

// Connection is a database's URL, which must be valid.
type Connection struct {
	URL         string
	HasPassword bool // beside any in the URL
}

// Setting is a key of a pipeline file, with its value.
type Setting struct{ Key, Value string }

// Advice is how to keep each of the requested tables in step.
type Advice struct {
	source  Source
	request Request
	choices []choice
	// cannotPoll is why open transactions cannot be seen, if that matters.
	cannotPoll error
	readsLog   bool
	notReady   []error // what keeps the log from being read
}

// Tables is how many tables are published.
func (a *Advice) Tables() int { return len(a.choices) }

// Choose reads the catalog, and writes nothing.
func Choose(ctx context.Context, source Source, request Request) (*Advice, error) {
	a := &Advice{source: source, request: request}
	a.request.ExcludeTables = slices.Clone(request.ExcludeTables)
	for _, pattern := range request.Tables {
		if err := a.addTables(ctx, pattern); err != nil {
			return nil, err
		}
	}
	if len(a.choices) == 0 {
		return nil, errors.New("no table is left to publish; check --table and --exclude-tables")
	}
	if err := a.chooseLog(ctx); err != nil {
		return nil, err
	}
	a.separateTopics()
	if a.readsLog && !slices.ContainsFunc(a.choices, choice.isPolled) {
		return a, nil
	}
	if err := source.Database.CheckWatch(ctx); err != nil && !request.HasMaxTransaction {
		slog.Warn("polling cannot start yet", "cause", err)
		a.cannotPoll = err
	}
	return a, nil
}

// addTables excludes a table that a glob has matched and that cannot be read. One that was named is an error.
func (a *Advice) addTables(ctx context.Context, pattern string) error {
	names, err := a.source.Find(pattern)
	if err != nil {
		return err
	}
	for _, name := range names {
		isChosen := slices.ContainsFunc(a.choices, func(other choice) bool { return other.name == name })
		if isChosen || glob.MatchAny(a.request.ExcludeTables, name) {
			continue
		}
		s, err := surveyTable(ctx, a.source, name, glob.Is(pattern))
		switch {
		case err == nil:
			c := choosePolling(a.source, name, s)
			c.listed = glob.Is(pattern)
			a.choices = append(a.choices, c)
		case !glob.Is(pattern) || fault.IsTransient(err):
			return err
		default:
			slog.Warn("a table is left out", "table", name, "cause", err)
			a.request.ExcludeTables = append(a.request.ExcludeTables, glob.Escape(name))
		}
	}
	return nil
}

// separateTopics gives a topic of its own to a table whose usual one would
// share a target with another's, or could not name a Hive table.
func (a *Advice) separateTopics() {
	topicOf := a.source.TopicOf
	usual, taken := map[string]bool{}, map[string]bool{}
	for _, c := range a.choices {
		usual[strings.ToLower(topicOf(c.table))] = true
	}
	for i := range a.choices {
		c := &a.choices[i]
		stem := c.table
		if a.request.ToHive {
			stem = strings.ReplaceAll(stem, "-", "_")
		}
		own := topicOf(c.table)
		c.topic = topicOf(stem)
		for n := 2; taken[strings.ToLower(c.topic)] || c.topic != own && usual[strings.ToLower(c.topic)]; n++ {
			c.topic = topicOf(fmt.Sprintf("%s_%d", stem, n))
		}
		taken[strings.ToLower(c.topic)] = true
		if c.topic != own {
			c.set("topic", c.topic)
			c.explain("Its usual topic, %s, would not give it a target of its own with a valid name.", own)
		}
	}
}
