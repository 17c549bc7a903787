package specfile

import (
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

// parser knows which keys go where.
type parser struct {
	*File
	process, source, sink, kafka, database flags.Set
	sinkSpec                               *plan.SinkSpec
	foreign                                map[string]flags.Set // by the key that chooses a kind of target
	unknown                                int                  // keys, so far
}

// Parse is Read for a file's text. It goes on past a problem wherever it can.
func Parse(path, content string, process flags.Set, lookupEnv func(string) (string, bool)) *File {
	typed := pipelinefile.Parse(content, lookupEnv)
	r := &parser{
		File: &File{Path: path, Problems: typed.Problems}, process: process, sinkSpec: new(plan.SinkSpec),
		kafka: flags.Of(new(flags.Kafka)), database: flags.Of(new(flags.Database)).Effective(), foreign: map[string]flags.Set{},
	}
	r.source, r.sink = flags.Of(new(plan.SourceSpec)).Without(process), flags.Of(r.sinkSpec).Without(process)
	r.Process = pipelinefile.Values{}.With(r.match(typed.Process, process, nil))

	forSources, forSinks := r.splitDefaults(typed.Defaults)
	sourceDefaults := r.defaults(r.source, forSources, typed.SourceDefaults)
	sinkDefaults := r.defaults(r.sink, forSinks, typed.SinkDefaults)
	doubtful := r.unknown > 0 || len(typed.Problems) > 0
	for _, e := range typed.Sources {
		r.sources = append(r.sources, r.entry(e, r.source, sourceDefaults, doubtful, "table", "exclude-tables", "query", "max-rate"))
	}
	for _, e := range typed.Sinks {
		r.sinks = append(r.sinks, r.entry(e, r.sink, r.forTargetOf(e, sinkDefaults), doubtful, "topic", "exclude-topics", "max-rate"))
	}
	return r.File
}

// defaults lays one side's own defaults over those of both.
func (r *parser) defaults(known flags.Set, ofBoth, own []pipelinefile.Setting) pipelinefile.Values {
	shared := r.match(ofBoth, known, nil)
	return pipelinefile.Values{}.With(shared).With(r.match(own, known, shared))
}

// splitDefaults gives each default to the side that has such a flag.
func (r *parser) splitDefaults(defaults []pipelinefile.Setting) (sources, sinks []pipelinefile.Setting) {
	for _, s := range defaults {
		source, sink := r.source.Find(s.Key), r.sink.Find(s.Key)
		switch {
		case source == nil && sink == nil:
			r.unknownKey(s, slices.Concat(r.source, r.sink))
		case source != nil && sink != nil && r.differsBySide(s.Key):
			r.unknown++
			r.Problems.Add(s.Line, "%s means one thing to a source and another to a sink; put it under sources: or sinks: within defaults", s.Key)
		default:
			if source != nil {
				sources = append(sources, s)
			}
			if sink != nil {
				sinks = append(sinks, s)
			}
		}
	}
	return sources, sinks
}

// differsBySide reports whether one value of a key that both sides have would be wrong for one of them.
func (r *parser) differsBySide(key string) bool {
	return r.database.Has(key) || slices.Contains([]string{"table", "columns", "topic", "merge-key", "group"}, key)
}

// forTargetOf leaves out the defaults that are for another kind of target than the sink's.
func (r *parser) forTargetOf(sink pipelinefile.Entry, defaults pipelinefile.Values) pipelinefile.Values {
	chooses := func(flag *kong.Flag) bool { return flag != nil && flag.Tag.Get("target") == "chooses" }
	var choice string
	for _, flag := range r.sink { // in the order of the kinds, of which the later wins
		if chooses(flag) && defaults.Find(flag.Name) != nil {
			choice = flag.Name
		}
	}
	for _, s := range sink.Settings {
		if chooses(r.sink.Find(s.Key)) && len(s.Values) > 0 {
			choice = s.Key
		}
	}
	if r.foreign[choice] == nil {
		r.foreign[choice] = r.sinkSpec.ForeignFlags(choice)
	}
	return defaults.Keep(func(v pipelinefile.Value) bool { return !r.foreign[choice].Has(v.Key) })
}

// entry reads one source or sink. Whole names the keys, beside those of connections, that no override may have.
func (r *parser) entry(typed pipelinefile.Entry, known flags.Set, defaults pipelinefile.Values, doubtful bool, whole ...string) section {
	before := r.unknown
	e := section{line: typed.Line, values: defaults.With(r.match(typed.Settings, known, defaults))}
	e.doubtful = doubtful || r.unknown > before
	for _, o := range typed.Overrides {
		before := r.unknown
		own := r.match(o.Settings, known, e.values).Keep(func(s pipelinefile.Value) bool {
			isWhole := r.database.Has(s.Key) || r.kafka.Has(s.Key) || slices.Contains(whole, s.Key)
			if isWhole {
				r.Problems.Add(s.Line, "%s is for a whole entry, so an override cannot have it; add another entry", s.Key)
			}
			return !isWhole
		})
		if err := glob.Check("the override", o.Pattern); err != nil {
			r.Problems.Add(o.Line, "%v", err)
		}
		e.overrides = append(e.overrides, section{
			line: o.Line, pattern: o.Pattern, values: e.values.With(own), doubtful: e.doubtful || r.unknown > before,
		})
	}
	return e
}

// match finds each key's flag and checks its value.
func (r *parser) match(typed []pipelinefile.Setting, known flags.Set, inherited pipelinefile.Values) (matched pipelinefile.Values) {
	for _, one := range typed {
		flag := known.Find(one.Key)
		if flag == nil {
			r.unknownKey(one, known)
			continue
		}
		s, err := pipelinefile.NewValue(one, flag)
		switch {
		case err != nil:
			r.Problems.Add(s.Line, "%s: %v", s.Key, err)
		case len(s.Values) == 0 && inherited.Find(s.Key) == nil:
			s.Off, s.Broken = false, true
			r.Problems.Add(s.Line, "%s has no value; give %s, or remove the line", s.Key, exampleOf(flag))
		}
		matched = append(matched, s)
	}
	return matched
}

func exampleOf(flag *kong.Flag) string {
	if flag.IsBool() {
		return "true or false"
	}
	return "one, in quotes if it starts with #"
}

func (r *parser) unknownKey(s pipelinefile.Setting, known flags.Set) {
	r.unknown++
	key, advice := pipelinefile.Shown(s.Key), "the keys are the flags that 'ladle help source' and 'ladle help sink' list"
	isSources, isSinks, near := r.source.Find(s.Key) != nil, r.sink.Find(s.Key) != nil, pipelinefile.Suggest(known, s.Key)
	switch {
	case r.process.Find(s.Key) != nil:
		advice = "it is for the whole process, so move it to the top level"
	case (isSources || isSinks) && known.Find("brokers") == nil:
		advice = "move it under defaults:, or into an entry"
	case isSources:
		advice = "it belongs to a source"
	case isSinks:
		advice = "it belongs to a sink"
	case near == s.Key:
		advice = "check its indentation"
	case near != "":
		advice = fmt.Sprintf("did you mean %s?", near)
	case len(s.Values) == 0 && s.Problem == "": // perhaps the rest of a password, after a comma
		key = "this key"
	case len(s.Values) == 1 && s.Problem != "" && known.Find("brokers") != nil:
		advice = "the settings of one table or topic go under overrides:"
	}
	r.Problems.Add(s.Line, "%s is unknown here; %s", key, advice)
}
