package specfile

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

// forName is the override that a table or topic takes, or else the entry itself.
func (s section) forName(name string) section {
	e := plan.Entry[section]{Spec: &s}
	for i, o := range s.overrides {
		e.Overrides = append(e.Overrides, plan.Override[section]{Pattern: o.pattern, Spec: &s.overrides[i]})
	}
	return *e.SpecFor(name)
}

// database is the entry's URL, if it has a sound one.
func (s section) database() (db.Config, bool) {
	v := s.values.Find("connect")
	if v == nil || v.Broken {
		return db.Config{}, false
	}
	config, err := db.ParseURL(v.Values[0])
	return config, err == nil
}

// isUnclear reports whether a problem may hide the true value of one of those keys.
func (s section) isUnclear(keys ...string) bool {
	return s.doubtful || slices.ContainsFunc(s.values, func(v pipelinefile.Value) bool { return v.Broken && slices.Contains(keys, v.Key) })
}

// mayRead reports whether a sink reads a topic, or whether that is unclear.
func (s section) mayRead(name string) bool {
	reads := slices.ContainsFunc(s.values.List("topic"), func(pattern string) bool { return glob.Match(pattern, name) })
	return reads && !glob.MatchAny(s.values.List("exclude-topics"), name) || s.isUnclear("topic")
}

// destinations gives a topic's targets, and the values of each, with paths that hold in any directory.
func (f *File) destinations(env flags.Env, name string) (found []plan.Destination, values []pipelinefile.Values, err error) {
	for _, entry := range f.sinks {
		if !entry.mayRead(name) {
			continue
		}
		s := entry.forName(name)
		if s.doubtful || s.values.AnyBroken() {
			return nil, nil, f.Err()
		}
		own, spec := s.values.From(f.Directory(), env.Hadoop), new(plan.SinkSpec)
		if err := own.Fill(spec); err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", f.Path, s.line, err)
		}
		location, err := spec.Locate(env, name)
		if err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", f.Path, s.line, err)
		}
		found, values = append(found, plan.Destination{Name: location.Name, Spec: spec}), append(values, own)
	}
	return found, values, nil
}

// Destinations gives the targets of a topic.
func (f *File) Destinations(env flags.Env, name string) ([]plan.Destination, error) {
	found, _, err := f.destinations(env, name)
	return found, err
}

// ReplayValues are the settings of the sink that fills one target of a topic. Wanted
// names that target as status does, and may be empty if the topic has only one.
func (f *File) ReplayValues(env flags.Env, topics []string, wanted string) (pipelinefile.Values, error) {
	if len(topics) != 1 || glob.Is(topics[0]) {
		return nil, fault.Usagef("give one --topic, by its name, to rebuild its target in %s", f.Path)
	}
	all, values, err := f.destinations(env, topics[0])
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, fault.Usagef("no sink of %s has topic %s; check --topic, or name a target", f.Path, topics[0])
	}
	var names []string
	for i, d := range all {
		if d.Name == wanted || wanted == "" && len(all) == 1 {
			// To a replay, --adopt would be leave to delete files.
			return values[i].Keep(func(v pipelinefile.Value) bool { return v.Key != "adopt" }), nil
		}
		names = append(names, d.Name)
	}
	return nil, fault.Usagef("choose what to rebuild, with --target and one of these:\n%s", strings.Join(names, "\n"))
}

// VerifyValues are the settings with which the file publishes the table to verify. It also fills in spec.SourcesBeside.
func (f *File) VerifyValues(spec *plan.VerifySpec) (pipelinefile.Values, error) {
	source, err := f.sourceOf(spec.Table)
	if err != nil {
		return nil, err
	}
	spec.SourcesBeside = f.tablesBeside(source)
	return source.values.Keep(func(v pipelinefile.Value) bool {
		namesTopic := v.Key == "topic" || v.Key == "topic-prefix"
		return v.Key != "max-delete-percent" && (!namesTopic || !spec.IsChosen())
	}), nil
}

func (f *File) sourceOf(name string) (found section, err error) {
	if name == "" {
		return found, fault.Usagef("--table is missing; name one of the tables of %s", f.Path)
	}
	for _, s := range f.sources {
		if !glob.MatchAny(s.values.List("table"), name) || glob.MatchAny(s.values.List("exclude-tables"), name) {
			continue
		}
		if found.values != nil {
			return found, fault.Usagef("several sources of %s may have table %s; choose with --connect", f.Path, name)
		}
		found = s.forName(name)
		if found.doubtful {
			return found, f.Err()
		}
	}
	if found.values == nil {
		return found, fault.Usagef("no source of %s has table %s", f.Path, name)
	}
	return found, nil
}

// tablesBeside are the choices of the entries that read the same database as one of them.
func (f *File) tablesBeside(source section) (choices []plan.TableChoice) {
	schemaOf := func(s section) string { return strings.Join(s.values.List("schema"), "") }
	own, _ := source.database()
	for _, s := range f.sources {
		if config, ok := s.database(); !ok || config.Address() != own.Address() || config.Database != own.Database {
			continue
		}
		choice := plan.TableChoice{Patterns: s.values.List("table"), Excluded: s.values.List("exclude-tables")}
		if schemaOf(s) != schemaOf(source) {
			choice.Schema = cmp.Or(schemaOf(s), "public")
		}
		choices = append(choices, choice)
	}
	return choices
}

// MayHaveTopic asks no database, and so says yes where it cannot tell: a failed table must not be hidden.
func (f *File) MayHaveTopic(name string) bool {
	if kafka.CheckName(name) != nil { // a table that could not be given a topic reports under its own name
		return true
	}
	matches := func(pattern string) bool { return glob.Match(strings.ToLower(pattern), strings.ToLower(name)) }
	for _, entry := range f.sources {
		for _, s := range append([]section{entry}, entry.overrides...) {
			if slices.ContainsFunc(s.topicGlobs(), matches) {
				return true
			}
		}
	}
	return slices.ContainsFunc(f.sinks, func(s section) bool { return s.mayRead(name) })
}

// topicGlobs match at least the topics that a source writes.
func (s section) topicGlobs() (globs []string) {
	if s.isUnclear("topic", "topic-prefix", "table") {
		return []string{"*"}
	}
	if own := s.values.Find("topic"); own != nil {
		return own.Values
	}
	prefix := "*."
	if given := s.values.Find("topic-prefix"); given != nil {
		prefix = given.Values[0]
	} else if name := s.databaseName(); name != "" {
		prefix = plan.TopicPrefix(nil, name)
	}
	for _, pattern := range s.values.List("table") {
		if glob.Is(pattern) {
			globs = append(globs, plan.TopicName(prefix, glob.Prefix(pattern))+"*")
		} else {
			_, name := db.ParseName(pattern).Parts()
			globs = append(globs, plan.TopicName(prefix, name))
		}
	}
	return globs
}

// databaseName is empty if only the server can tell.
func (s section) databaseName() string {
	switch config, ok := s.database(); {
	case !ok || config.Kind == "oracle":
		return ""
	case config.Kind == "sqlite":
		return strings.TrimSuffix(filepath.Base(config.Database), filepath.Ext(config.Database))
	default:
		return config.Database
	}
}
