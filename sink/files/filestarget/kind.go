// Package filestarget offers directories and Hive tables to the planner as a kind of target.
package filestarget

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/target"
	"github.com/ladle-cdc/ladle/sink/files"
)

// Registration is the kind.
var Registration = target.Registration{
	New: newKind, Noun: "files",
	SinkFlags: "--target-dir, --warehouse-dir, --hive-import", CopyFlags: "--target-dir, --hive-table",
}

type historyFlag struct {
	KeepHistory bool `group:"Files" help:"Keep every version of a row, with _offset and _deleted."`
}

type sinkAdoptFlag struct {
	Adopt bool `group:"Files" help:"Take over files that are already there, such as Sqoop's."`
}

type replayAdoptFlag struct {
	Adopt bool `group:"Files" help:"Replace files that no sink wrote, such as an import's."`
}

func newKind(use target.Use, g *flags.Groups) target.Kind {
	switch use {
	case target.Import:
		values, overwrite, mode := declare(g), flags.Group[ImportFlags](g), flags.Group[flags.ImportMode](g)
		return &importKind{kind: kind{values: values}, own: overwrite, mode: mode}
	case target.Verify:
		return newVerifyKind(g)
	}
	k := &kind{values: declare(g), keepHistory: &flags.Group[historyFlag](g).KeepHistory, replay: use == target.Replay}
	if k.replay {
		k.adopt = &flags.Group[replayAdoptFlag](g).Adopt
	} else {
		k.adopt = &flags.Group[sinkAdoptFlag](g).Adopt
	}
	return k
}

// kind serves sink and replay. The other uses replace some of its methods.
type kind struct {
	values             func() Flags
	keepHistory, adopt *bool // nil for the other uses
	replay             bool
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func (k *kind) Chosen() bool {
	f := k.values()
	return f.TargetDir != "" || f.WarehouseDir != "" || f.ToHive()
}

func (k *kind) Check(env flags.Env, _ *target.ImportRequest) error {
	f := k.values()
	err := f.check()
	if f.ToHive() && cmp.Or(f.TargetDir, f.WarehouseDir) != "" {
		err = fault.Usagef("a Hive table has its own directory, so leave out --target-dir and --warehouse-dir; --external-table-dir places a new table")
	}
	_, formatErr := f.Spec(env.Properties)
	return errors.Join(err, formatErr)
}

func (k *kind) Prepare(context.Context, flags.Env, *target.Process) (target.Reading, error) {
	return target.Reading{EveryVersion: isSet(k.keepHistory)}, nil
}

var userInURL = regexp.MustCompile(`://[^/]*@`)

func (k *kind) Locate(env flags.Env, t target.Table) (target.Location, error) {
	f := k.values()
	if f.ToHive() {
		name := cmp.Or(f.TableName(), t.Name)
		if !strings.Contains(name, ".") {
			name = cmp.Or(f.DatabaseName(), "default") + "." + name
		}
		name = "hive:" + strings.ToLower(name)
		return target.Location{Name: name, Label: name, Key: f.Metastore(env).URIs + " " + name, Fixed: f.FixedName()}, nil
	}
	name := f.directory(t.Name)
	if onHDFS, ok := env.Hadoop.OnHDFS(name); ok {
		name = onHDFS
	}
	if strings.Contains(name, ":/") {
		name = strings.TrimSuffix(userInURL.ReplaceAllString(name, "://"), "/")
	} else {
		name = flags.Absolute(name)
	}
	return target.Location{Name: name, Label: name, Key: path.Clean(strings.TrimPrefix(name, "file:")), Fixed: f.FixedName()}, nil
}

// Connect has nothing to do, since each sink opens its own file system.
func (k *kind) Connect(context.Context, target.Load) error { return nil }

func (k *kind) Writer(_ context.Context, env flags.Env, r target.Request) (target.Writer, error) {
	f := k.values()
	base := files.Config{Replay: k.replay, Adopt: isSet(k.adopt), KeepHistory: isSet(k.keepHistory), Incomplete: r.Incomplete, Zone: r.Zone}
	config, err := f.sinkConfig(env, base, r.Name)
	if err != nil {
		return target.Writer{}, err
	}
	w := target.Writer{
		NewSink: func() stream.Sink { return files.New(config) }, CommitInterval: time.Minute,
		Identify: func(ctx context.Context) (string, error) { return f.identify(ctx, env) },
	}
	base.Replay = true
	rebuild, err := f.sinkConfig(env, base, r.Name)
	switch {
	case base.KeepHistory:
		w.WhyNoRebuild = "a rebuild would drop the history that its target keeps; move the target away, or name a new one"
	case err != nil:
		w.WhyNoRebuild = "its target cannot be rebuilt: " + err.Error()
	default:
		w.NewRebuildSink = func() stream.Sink { return files.New(rebuild) }
	}
	return w, nil
}

// identify names a directory or a Hive database.
func (f Flags) identify(ctx context.Context, env flags.Env) (string, error) {
	fixed, err := Partition(f.Hive)
	if err != nil {
		return "", err
	}
	var partition []string
	for _, key := range fixed {
		partition = append(partition, key.Key+"="+key.Value)
	}
	if f.ToHive() {
		addresses, err := f.Metastore(env).Addresses()
		if err != nil {
			return "", err
		}
		first := slices.Min(addresses)
		host, _, _ := net.SplitHostPort(first)
		place := "hive://" + first + "/" + cmp.Or(f.DatabaseName(), "default")
		return target.Identity(host, append([]string{place, f.TableName()}, partition...)...), nil
	}
	system, directory, err := env.Hadoop.Open(ctx, cmp.Or(f.WarehouseDir, f.TargetDir))
	if err != nil {
		return "", err
	}
	defer system.Close()
	if f.WarehouseDir != "" {
		partition = append([]string{"(a directory for each table)"}, partition...)
	}
	host := ""
	if root, err := url.Parse(system.URL("/")); err == nil {
		host = root.Hostname()
	}
	return target.Identity(host, append([]string{system.URL(directory)}, partition...)...), nil
}
