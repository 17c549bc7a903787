// Package pipelinefile reads the YAML of 'ladle run' into settings with their
// lines. It knows the file's shape; which keys exist is up to the command's flags.
//
// Invariant: a value is the text that was typed, and a variable's content is
// never read as YAML. See TestValuesStayText and TestVariables.
//
// Invariant: no problem quotes a value, which may be a password. See TestProblems.
package pipelinefile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/formatversion"
)

// Version is the newest version of the file that this program reads.
const Version = 1

// The keys that give the file its shape. All others are flags.
const (
	keyVersion   = "version"
	keyDefaults  = "defaults"
	keySources   = "sources"
	keySinks     = "sinks"
	keyOverrides = "overrides"
)

// ShapeKeys are those keys, for suggesting one.
var ShapeKeys = []string{keyVersion, keyDefaults, keySources, keySinks, keyOverrides}

// File is a pipeline file.
type File struct {
	Process                      []Setting // the top level's
	Defaults                     []Setting
	SourceDefaults, SinkDefaults []Setting
	Sources, Sinks               []Entry
	Problems                     Problems
}

// Entry is one source or sink.
type Entry struct {
	Line      int
	Settings  []Setting
	Overrides []Override
}

// Override is what differs for the tables or topics that match a name or glob.
type Override struct {
	Line     int
	Pattern  string
	Settings []Setting
}

// Setting is a key with its value.
type Setting struct {
	Line int
	Key  string
	// Values has one text, a list's items, or nothing if the value was left blank.
	Values []string
	IsList bool
	// NullWord means a bare null or ~, which may be meant as text or as nothing.
	NullWord bool
	// FromVariable means that a value holds text from the environment.
	FromVariable bool
	// Problem is what is wrong with the value. It matters only where the key is used.
	Problem string
}

// Problem is one mistake. Its Line is zero if it has none.
type Problem struct {
	Line int
	Text string
}

// Problems are all of a file's mistakes.
type Problems []Problem

// Add notes a problem.
func (p *Problems) Add(line int, format string, args ...any) {
	*p = append(*p, Problem{line, fmt.Sprintf(format, args...)})
}

// Err has a line for each problem, in the file's order, or is nil.
func (p Problems) Err(path string) error {
	const mostShown = 100
	slices.SortFunc(p, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	var lines []error
	for i, problem := range slices.Compact(slices.Clone(p)) {
		if i == mostShown {
			return errors.Join(append(lines, fault.Usagef("%s: there are more problems after these", path))...)
		}
		place := path
		if problem.Line > 0 {
			place += ":" + strconv.Itoa(problem.Line)
		}
		lines = append(lines, fault.Usagef("%s: %s", place, problem.Text))
	}
	return errors.Join(lines...)
}

// Parse reads a file's text. It goes on past a problem wherever it can.
func Parse(text string, lookupEnv func(string) (string, bool)) *File {
	r := &reader{File: new(File), lookupEnv: lookupEnv}
	if root := r.load(text); root != nil {
		r.readTop(root)
	}
	if r.isOverLimit() {
		return &File{Problems: Problems{{Text: fmt.Sprintf("with its aliases and variables filled in, the file has more than %d MiB, "+
			"or more than %d entries and overrides; use globs and defaults, or several files", mostBytes>>20, mostSections)}}}
	}
	return r.File
}

func (r *reader) load(text string) (root *yaml.Node) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				r.Problems.Add(0, "the file is empty; 'ladle init' writes one")
			}
			return root
		case err != nil:
			r.Problems = append(r.Problems, syntaxProblem(err, text))
			return nil
		case len(document.Content) == 0 || isBlank(document.Content[0]):
		case root != nil:
			r.Problems.Add(document.Content[0].Line, "a second YAML document starts here; remove the --- before it, and join the two")
		default:
			root = document.Content[0]
		}
	}
}

// quotedName is an alias or tag in the library's message. It may be a password that lacks its quotes.
var quotedName = regexp.MustCompile(` ?'[^']{2,}'`)

func syntaxProblem(err error, text string) Problem {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Problem{Text: "this is not YAML"}
	}
	line, message := failure.Mark.Line, failure.Message
	if strings.Contains(message, "anchor") || strings.Contains(message, "alias") {
		message = quotedName.ReplaceAllString(message, "")
	}
	if strings.Contains(failure.ContextMsg, "quoted") || strings.Contains(failure.ContextMsg, "simple key") ||
		strings.Contains(failure.ContextMsg, "flow") { // it is noticed lines later
		line = failure.ContextMark.Line
	}
	hint := "check the indentation, and put a value in single quotes if it starts with a sign such as * or holds ': '"
	if lines := strings.SplitN(text, "\n", line+1); line > 0 && line <= len(lines) {
		if at := slices.IndexFunc(lines[:line], func(l string) bool { return strings.Contains(l, ":\u00a0") }); at >= 0 {
			line = at + 1
		}
		switch typed := strings.TrimLeft(lines[line-1], " -"); {
		case strings.HasPrefix(typed, "\t"):
			hint = "indent with spaces, not tabs"
		case strings.Contains(typed, "\u00a0"):
			hint = noBreakSpace
		case strings.HasPrefix(typed, "```"):
			hint = "remove the lines of ``` that came along from a page"
		case strings.Contains(message, "escape"):
			hint = "put a value with backslashes in single quotes"
		case strings.Contains(failure.ContextMsg, "flow") && strings.Contains(typed, "${"):
			hint = "between brackets, put ${NAME} in quotes"
		}
	}
	if strings.Contains(message, "UTF") || strings.Contains(message, "control characters") {
		hint = "save the file as UTF-8"
	}
	return Problem{line, fmt.Sprintf("this is not valid YAML (%s); %s", message, hint)}
}

const noBreakSpace = "the line has a no-break space, as from a web page; type plain spaces"

func (r *reader) readTop(root *yaml.Node) {
	pairs := r.pairs(root, "the file")
	if root.Kind != yaml.MappingNode || !r.checkVersion(pairs) {
		return
	}
	for _, p := range pairs {
		switch p.key {
		case keyVersion:
		case keyDefaults:
			r.readDefaults(p.value)
		case keySources:
			r.Sources = r.entries(p)
		case keySinks:
			r.Sinks = r.entries(p)
		default:
			r.Process = append(r.Process, r.setting(p))
		}
	}
	if len(r.Sources)+len(r.Sinks) == 0 && len(r.Problems) == 0 {
		r.Problems.Add(0, "there is nothing to run; add a list under sources: or sinks:")
	}
}

// checkVersion reports whether the rest is worth reading.
func (r *reader) checkVersion(pairs []pair) bool {
	at := slices.IndexFunc(pairs, func(p pair) bool { return p.key == keyVersion })
	if at < 0 {
		r.Problems.Add(1, "the version is missing; begin the file with 'version: %d'", Version)
		return true
	}
	version, _ := strconv.ParseFloat(pairs[at].value.Value, 64)
	if err := formatversion.Check("the file", int(version), Version); err != nil {
		r.Problems.Add(pairs[at].line, "%v", err)
		return false
	}
	if version != Version {
		r.Problems.Add(pairs[at].line, "the version must be %d", Version)
	}
	return true
}

func (r *reader) readDefaults(node *yaml.Node) {
	for _, p := range r.pairs(node, keyDefaults) {
		switch p.key {
		case keySources:
			r.SourceDefaults = r.settings(p.value, "the defaults of sources")
		case keySinks:
			r.SinkDefaults = r.settings(p.value, "the defaults of sinks")
		default:
			r.Defaults = append(r.Defaults, r.setting(p))
		}
	}
}

func (r *reader) entries(list pair) (entries []Entry) {
	if list.value.Kind != yaml.SequenceNode && !isBlank(list.value) {
		r.Problems.Add(list.line, "%s must be a list; begin each entry with '- '", list.key)
		return nil
	}
	for _, node := range list.value.Content {
		entry := Entry{Line: node.Line}
		r.sections++
		for _, p := range r.pairs(node, "an entry of "+list.key) {
			if p.key != keyOverrides {
				entry.Settings = append(entry.Settings, r.setting(p))
				continue
			}
			for _, o := range r.pairs(p.value, keyOverrides) {
				r.sections++
				pattern, problem := r.expand(o.key)
				if problem != "" {
					r.Problems.Add(o.line, "%s", problem)
				}
				entry.Overrides = append(entry.Overrides, Override{o.line, pattern, r.settings(o.value, "an override")})
			}
		}
		if resolve(node).Kind == yaml.MappingNode {
			entries = append(entries, entry)
		}
	}
	return entries
}
