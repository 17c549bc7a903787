// Package tabletarget offers database tables to the planner as a kind of target.
package tabletarget

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/pool"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/sink/table"
)

// Registration is the kind.
var Registration = target.Registration{
	New: newKind, Repairs: true, Noun: "a database", Flag: "--connect",
	SinkFlags: "--connect for a database", CopyFlags: "--target-connect or --target-table",
}

func newKind(use target.Use, g *flags.Groups) target.Kind {
	switch use {
	case target.Import: // ladle export loads tables
		return nil
	case target.Verify:
		return &verifyKind{kind{login: new(flags.Database), own: new(Flags), shared: new(sharedFlag)}, flags.Group[copyFlags](g)}
	case target.Replay:
		return &kind{login: flags.Group[flags.Database](g), own: flags.Group[Flags](g), shared: new(sharedFlag), replay: true}
	}
	return &kind{login: flags.Group[flags.Database](g), own: flags.Group[Flags](g), shared: flags.Group[sharedFlag](g)}
}

type kind struct {
	login  *flags.Database
	own    *Flags
	shared *sharedFlag
	replay bool

	// From Prepare:
	config   table.Config
	database *database
}

func (k *kind) Chosen() bool { return k.login.Connect != "" }

func (k *kind) Check(flags.Env, *target.ImportRequest) error {
	return table.Config{UpdateKey: k.own.UpdateKey, UpdateMode: strings.ToLower(k.own.UpdateMode)}.Validate()
}

func (k *kind) Prepare(ctx context.Context, env flags.Env, process *target.Process) (_ target.Reading, err error) {
	if k.config, err = k.own.Config(env.Properties); err != nil {
		return target.Reading{}, err
	}
	k.database, err = target.Shared[databases](process).reserve(ctx, env, process, *k.login)
	return target.Reading{UpdateKey: k.own.UpdateKey}, err
}

func (k *kind) Locate(_ flags.Env, t target.Table) (target.Location, error) {
	config, err := db.ParseURL(k.login.Connect)
	if err != nil {
		return target.Location{}, err
	}
	config.Schema = cmp.Or(k.login.Schema, config.Schema)
	server := pool.DatabaseKey(config)
	location := target.Location{
		Name: server + "/" + cmp.Or(k.own.Table, t.Name), Server: server, Fixed: k.own.Table,
		Shared: k.shared.SharedTable, HowToShare: "set shared-table for both if no key is in both topics",
	}
	typed := k.own.Table
	if typed == "" && t.SourceName != "" {
		typed = db.ExactName(t.SourceName)
	}
	if typed != "" {
		_, name := db.ParseName(typed).Parts()
		location.Key, location.Label = pool.TableKey(config, typed), "table "+name
	}
	return location, nil
}

func (k *kind) Connect(ctx context.Context, load target.Load) error {
	return k.database.connect(ctx, load)
}

func (k *kind) Writer(_ context.Context, _ flags.Env, r target.Request) (target.Writer, error) {
	config := k.config
	config.Database, config.Connections, config.MaxConnections = k.database.Database, k.database.connections, k.database.forRows()
	config.Replay, config.Shared, config.BadRows, config.Zone = k.replay, k.shared.SharedTable, r.BadRows, r.Zone
	w, err := NewWriter(config)
	if err != nil {
		return w, err
	}
	w.CommitInterval, w.CommitWhenCaughtUp = 5*time.Second, true
	w.Identify = func(context.Context) (string, error) { return identify(k.database.Config, k.own.Table), nil }
	config.Replay = true
	rebuild, err := NewWriter(config)
	w.NewRebuildSink = rebuild.NewSink
	if err != nil {
		w.WhyNoRebuild = "an updateonly target cannot be rebuilt; " +
			"delete the topic's lines from ladle_offsets, and the new snapshot is applied as updates"
	}
	return w, nil
}

// NewWriter makes a table's sinks, and counts what they do there.
func NewWriter(config table.Config) (target.Writer, error) {
	if _, err := table.New(config); err != nil {
		return target.Writer{}, err
	}
	config.Retries = new(table.RetryState)
	var earlier table.Stats
	var current *table.Sink
	total := func() table.Stats {
		if current == nil {
			return earlier
		}
		return earlier.Add(current.Stats())
	}
	return target.Writer{
		NewSink: func() stream.Sink {
			if !config.Replay { // a replay starts again from nothing
				earlier = total()
			}
			current, _ = table.New(config) // the same settings passed above
			return current
		},
		Totals: func() target.Totals { return target.Totals{Rows: new(target.RowCounts(total()))} },
	}, nil
}

// placesTables matches the URL parameters that decide where a table of some name is.
var placesTables = regexp.MustCompile(`schema|search_?path|^options$|instance|service|socket$|^descriptor$`)

// identify tells a database from any other that a sink could write to.
func identify(connection db.Config, name string) string {
	if connection.Kind == "sqlite" {
		connection.Database = flags.Absolute(connection.Database)
	}
	words := []string{connection.String(), connection.Schema, name}
	for _, parameter := range slices.Sorted(maps.Keys(connection.Parameters)) {
		if placesTables.MatchString(parameter) {
			words = append(words, parameter+"="+connection.Parameters[parameter])
		}
	}
	return target.Identity(connection.Host, words...)
}
