// Package specfile turns a pipeline file into the specs of package plan. A file's
// keys are the specs' flags, so this package lists none but those with a rule of their own.
//
// Invariant: reading a file changes no state of the process and opens no other file,
// and every problem is reported with its line. See TestAllProblemsAreReportedWithTheirLines.
package specfile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

// File is a pipeline file whose keys have been matched with flags.
type File struct {
	Path string
	// Process is the top level's settings.
	Process  pipelinefile.Values
	Problems pipelinefile.Problems

	sources, sinks []section
}

// section is an entry or an override, with all that it inherits.
type section struct {
	line      int
	pattern   string // of an override
	values    pipelinefile.Values
	overrides []section
	// doubtful means that a key was not understood, so what seems missing may not be.
	doubtful bool
}

// Read reads a file. Process is the flags that its top level may have.
func Read(path string, process flags.Set) (*File, error) {
	content, err := settingsfile.ReadFile("the pipeline file", path)
	if err != nil {
		return nil, err
	}
	return Parse(path, content, process, os.LookupEnv), nil
}

// Err has a line for each problem that has been found, or is nil.
func (f *File) Err() error { return f.Problems.Err(f.Path) }

// Directory is where the file's relative paths start: the present one if the file is a pipe.
func (f *File) Directory() string {
	if info, err := os.Stat(f.Path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(f.Path, "/dev/") {
		return flags.Absolute(".")
	}
	return flags.Absolute(filepath.Dir(f.Path))
}

func (f *File) sections() []section { return slices.Concat(f.sources, f.sinks) }

// Entries gives the file's sources and sinks, and adds their mistakes to its problems.
// Their paths are as they were typed, relative to Directory.
func (f *File) Entries(env flags.Env) ([]plan.Entry[plan.SourceSpec], []plan.Entry[plan.SinkSpec]) {
	return entriesOf[plan.SourceSpec](f, env, f.sources), entriesOf[plan.SinkSpec](f, env, f.sinks)
}

// checked is a spec, which can find its own mistakes.
type checked[Spec any] interface {
	*Spec
	Check(flags.Env) error
}

func entriesOf[Spec any, Checked checked[Spec]](f *File, env flags.Env, sections []section) (entries []plan.Entry[Spec]) {
	place := func(s section) string { return fmt.Sprintf("%s:%d", f.Path, s.line) }
	for _, s := range sections {
		spec, ofEntry := specOf[Spec, Checked](s, env)
		e := plan.Entry[Spec]{Place: place(s), Spec: spec}
		f.Problems = append(f.Problems, ofEntry...)
		for _, o := range s.overrides {
			spec, problems := specOf[Spec, Checked](o, env)
			e.Overrides = append(e.Overrides, plan.Override[Spec]{Place: place(o), Pattern: o.pattern, Spec: spec})
			f.Problems = append(f.Problems, slices.DeleteFunc(problems, func(p pipelinefile.Problem) bool {
				return slices.ContainsFunc(ofEntry, func(inherited pipelinefile.Problem) bool { return p.Text == inherited.Text })
			})...)
		}
		entries = append(entries, e)
	}
	return entries
}

func specOf[Spec any, Checked checked[Spec]](s section, env flags.Env) (spec *Spec, problems pipelinefile.Problems) {
	spec, sound := new(Spec), s.values.Sound()
	env.Given = sound.Keys()
	err := sound.Fill(spec)
	if err == nil {
		err = Checked(spec).Check(env)
	}
	for _, problem := range plan.Causes(err) {
		if !s.followsFromAnother(problem) {
			problems.Add(s.lineOf(problem), "%v", problem)
		}
	}
	return spec, problems
}

var flagInMessage = regexp.MustCompile(`--([a-z][a-z-]*)`)

// lineOf is that of the first flag in a message that the file gives, or else the section's.
func (s section) lineOf(err error) int {
	for _, match := range flagInMessage.FindAllStringSubmatch(err.Error(), -1) {
		if v := s.values.Find(match[1]); v != nil {
			return v.Line
		}
	}
	return s.line
}

// followsFromAnother reports whether a mistake may only follow from a key or value that has been reported.
func (s section) followsFromAnother(err error) bool {
	return slices.ContainsFunc(flagInMessage.FindAllStringSubmatch(err.Error(), -1), func(match []string) bool {
		v := s.values.Find(match[1])
		return v == nil && s.doubtful || v != nil && v.Broken
	})
}
