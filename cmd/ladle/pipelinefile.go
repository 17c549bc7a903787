package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/pipelinefile"
)

// pipelineFile is a file whose keys have been matched with flags.
type pipelineFile struct {
	path           string
	process        settings
	sources, sinks []section
	problems       pipelinefile.Problems
}

// section is an entry or an override, with all that it inherits.
type section struct {
	line      int
	pattern   string // of an override
	settings  settings
	overrides []section
	// doubtful means that a key was not understood, so what seems missing may not be.
	doubtful bool
}

// fileReader knows which keys go where.
type fileReader struct {
	*pipelineFile
	process, source, sink, kafka keys
	unknown                      int // keys, so far
}

func readPipelineFile(path string) (*pipelineFile, error) {
	text, err := readSettingsFile("the pipeline file", path)
	if err != nil {
		return nil, err
	}
	return parsePipelineFile(path, text, os.LookupEnv), nil
}

func parsePipelineFile(path, text string, lookupEnv func(string) (string, bool)) *pipelineFile {
	typed := pipelinefile.Parse(text, lookupEnv)
	r := &fileReader{pipelineFile: &pipelineFile{path: path, problems: typed.Problems}, kafka: keysOf(new(kafkaFlags))}
	r.process = slices.Concat(keysOf(new(runCommand)), keysOf(new(globalFlags)))
	r.source, r.sink = keysOf(new(sourceCommand)).without(r.process), keysOf(new(sinkCommand)).without(r.process)
	r.pipelineFile.process = settings{}.with(r.match(typed.Process, r.process, nil))

	forSources, forSinks := r.splitDefaults(typed.Defaults)
	sourceDefaults := r.match(forSources, r.source, nil)
	sourceDefaults = settings{}.with(sourceDefaults).with(r.match(typed.SourceDefaults, r.source, sourceDefaults))
	sinkDefaults := r.match(forSinks, r.sink, nil)
	sinkDefaults = settings{}.with(sinkDefaults).with(r.match(typed.SinkDefaults, r.sink, sinkDefaults))
	doubtful := r.unknown > 0 || len(typed.Problems) > 0
	for _, e := range typed.Sources {
		r.sources = append(r.sources, r.entry(e, r.source, sourceDefaults, doubtful, "table", "exclude-tables", "query", "max-rate"))
	}
	for _, e := range typed.Sinks {
		r.sinks = append(r.sinks, r.entry(e, r.sink, forTargetOf(e, sinkDefaults), doubtful, "topic", "exclude-topics", "max-rate"))
	}
	return r.pipelineFile
}

// splitDefaults gives each default to the side that has such a flag.
func (r *fileReader) splitDefaults(defaults []pipelinefile.Setting) (sources, sinks []pipelinefile.Setting) {
	for _, s := range defaults {
		source, sink := r.source.find(s.Key), r.sink.find(s.Key)
		switch {
		case source == nil && sink == nil:
			r.unknownKey(s, slices.Concat(r.source, r.sink))
		case source != nil && sink != nil && differsBySide(sink):
			r.unknown++
			r.problems.Add(s.Line, "%s means one thing to a source and another to a sink; put it under sources: or sinks: within defaults", s.Key)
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

// differsBySide reports whether one value of a flag that both sides have would be wrong for one of them.
func differsBySide(ofSink *kong.Flag) bool {
	return slices.Contains([]string{"Database", "Table"}, groupOf(ofSink)) || slices.Contains([]string{"topic", "merge-key", "group"}, ofSink.Name)
}

// forTargetOf leaves out the defaults for files if a sink writes to a database, and the other way round.
func forTargetOf(sink pipelinefile.Entry, defaults settings) settings {
	toDatabase := defaults.find("connect") != nil
	for _, s := range sink.Settings {
		if slices.Contains([]string{"connect", "target-dir", "warehouse-dir", "hive-import", "hcatalog-table"}, s.Key) && len(s.Values) > 0 {
			toDatabase = s.Key == "connect"
		}
	}
	return defaults.keep(func(s setting) bool { return !slices.Contains(unusedGroups(toDatabase), groupOf(s.flag)) })
}

// entry reads one source or sink. Whole names the keys, beside those of connections, that no override may have.
func (r *fileReader) entry(typed pipelinefile.Entry, known keys, defaults settings, doubtful bool, whole ...string) section {
	before := r.unknown
	e := section{line: typed.Line, settings: defaults.with(r.match(typed.Settings, known, defaults))}
	e.doubtful = doubtful || r.unknown > before
	for _, o := range typed.Overrides {
		before := r.unknown
		own := r.match(o.Settings, known, e.settings).keep(func(s setting) bool {
			isWhole := groupOf(s.flag) == "Database" || r.kafka.find(s.Key) != nil || slices.Contains(whole, s.Key)
			if isWhole {
				r.problems.Add(s.Line, "%s is for a whole entry, so an override cannot have it; add another entry", s.Key)
			}
			return !isWhole
		})
		if err := checkGlobs("the override", o.Pattern); err != nil {
			r.problems.Add(o.Line, "%v", err)
		}
		e.overrides = append(e.overrides, section{
			line: o.Line, pattern: o.Pattern, settings: e.settings.with(own), doubtful: e.doubtful || r.unknown > before,
		})
	}
	return e
}

// match finds each key's flag and checks its value.
func (r *fileReader) match(typed []pipelinefile.Setting, known keys, inherited settings) (matched settings) {
	for _, one := range typed {
		flag := known.find(one.Key)
		if flag == nil {
			r.unknownKey(one, known)
			continue
		}
		s, err := newSetting(one, flag)
		switch {
		case err != nil:
			r.problems.Add(s.Line, "%s: %v", s.Key, err)
		case len(s.Values) == 0 && inherited.find(s.Key) == nil:
			s.off, s.broken = false, true
			r.problems.Add(s.Line, "%s has no value; give %s, or remove the line", s.Key, exampleOf(flag))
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

func (r *fileReader) unknownKey(s pipelinefile.Setting, known keys) {
	r.unknown++
	key, advice := pipelinefile.Shown(s.Key), "the keys are the flags that 'ladle help source' and 'ladle help sink' list"
	isSources, isSinks, near := r.source.find(s.Key) != nil, r.sink.find(s.Key) != nil, known.suggest(s.Key)
	switch {
	case r.process.find(s.Key) != nil:
		advice = "it is for the whole process, so move it to the top level"
	case (isSources || isSinks) && known.find("brokers") == nil:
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
	case len(s.Values) == 1 && s.Problem != "" && known.find("brokers") != nil:
		advice = "the settings of one table or topic go under overrides:"
	}
	r.problems.Add(s.Line, "%s is unknown here; %s", key, advice)
}

// checked is a command's flags, which can find their own mistakes.
type checked[Flags any] interface {
	*Flags
	check(a *app) error
}

// entriesOf parses sections through a command's own flags, and notes their mistakes in the file.
func entriesOf[Flags any, Command checked[Flags]](a *app, file *pipelineFile, sections []section) (entries []entry[Flags]) {
	parse := func(s section) (*Flags, *app) {
		flags, own := new(Flags), *a
		sound := s.settings.keep(func(one setting) bool { return !one.broken })
		var err error
		if own.line, err = sound.parseInto(flags, a.line.properties); err == nil {
			err = Command(flags).check(&own)
		}
		for _, problem := range causes(err) {
			if !s.settings.echoes(problem, s.doubtful) {
				file.problems.Add(s.settings.lineOf(problem, s.line), "%v", problem)
			}
		}
		return flags, &own
	}
	for _, s := range sections {
		before := len(file.problems)
		e := entry[Flags]{place: fmt.Sprintf("%s:%d", file.path, s.line)}
		e.flags, e.app = parse(s)
		ofEntry := slices.Clone(file.problems[before:])
		for _, o := range s.overrides {
			before := len(file.problems)
			flags, _ := parse(o)
			e.overrides = append(e.overrides, override[Flags]{fmt.Sprintf("%s:%d", file.path, o.line), o.pattern, flags})
			own := slices.DeleteFunc(file.problems[before:], func(p pipelinefile.Problem) bool {
				return slices.ContainsFunc(ofEntry, func(q pipelinefile.Problem) bool { return p.Text == q.Text })
			})
			file.problems = file.problems[:before+len(own)]
		}
		entries = append(entries, e)
	}
	return entries
}
