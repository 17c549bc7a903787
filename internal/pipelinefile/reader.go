package pipelinefile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The limits count each use of an alias, so that a small file cannot grow without end.
const (
	mostBytes    = 32 << 20
	mostSections = 10_000
	mostMerges   = 16 // a << within a <<
	nodeBytes    = 32 // what a key or value counts as, beside its text
)

// reader walks the YAML's nodes.
type reader struct {
	*File
	lookupEnv       func(string) (string, bool)
	bytes, sections int
}

func (r *reader) isOverLimit() bool { return r.bytes > mostBytes || r.sections > mostSections }

// spend reports whether there was room for that text.
func (r *reader) spend(text string) bool {
	r.bytes += nodeBytes + len(text)
	return !r.isOverLimit()
}

type pair struct {
	line  int
	key   string
	value *yaml.Node
}

func resolve(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func isBlank(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style == 0 && node.Anchor == ""
}

// pairs lists a mapping's own keys, and then the others that << brings in.
func (r *reader) pairs(node *yaml.Node, what string) []pair { return r.merge(node, what, 0) }

func (r *reader) merge(node *yaml.Node, what string, depth int) (pairs []pair) {
	switch node = resolve(node); {
	case !r.spend("") || isBlank(node):
		return nil
	case node.Kind != yaml.MappingNode:
		r.Problems.Add(node.Line, "%s must be lines of 'key: value', with a space after each colon", what)
		return nil
	case depth > mostMerges:
		r.Problems.Add(node.Line, "<< is nested more than %d deep, or refers to itself", mostMerges)
		return nil
	}
	lines := map[string]int{}
	var merged []pair
	for i := 0; i < len(node.Content) && r.spend(resolve(node.Content[i]).Value); i += 2 {
		line, key, value := node.Content[i].Line, resolve(node.Content[i]), resolve(node.Content[i+1])
		switch {
		case key.Kind != yaml.ScalarNode:
			r.Problems.Add(line, "a key must be one name; put a name with brackets in single quotes")
		case strings.HasPrefix(key.Value, "\u00a0") && key.Style == 0:
			r.Problems.Add(line, noBreakSpace)
		case key.Value == "<<" && key.Style&^yaml.TaggedStyle == 0:
			for _, from := range itemsOf(value) {
				merged = append(merged, r.merge(from, "what << brings in", depth+1)...)
			}
		case lines[key.Value] != 0:
			r.Problems.Add(line, "%s is also on line %d; give it once", Shown(key.Value), lines[key.Value])
		default:
			lines[key.Value], pairs = line, append(pairs, pair{line, key.Value, value})
		}
	}
	for _, p := range merged {
		if lines[p.key] == 0 {
			lines[p.key], pairs = p.line, append(pairs, p)
		}
	}
	return pairs
}

func itemsOf(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

var plainKey = regexp.MustCompile(`^[\w*. -]+$`)

// Shown names a key, unless it may hold a value, as password:secret does.
func Shown(key string) string {
	if len(key) <= 64 && plainKey.MatchString(key) && !strings.Contains(strings.ToLower(key), "password ") {
		return fmt.Sprintf("the key %q", key)
	}
	return "this key"
}

func (r *reader) settings(node *yaml.Node, what string) (settings []Setting) {
	for _, p := range r.pairs(node, what) {
		settings = append(settings, r.setting(p))
	}
	return settings
}

var curlyQuoted = regexp.MustCompile(`^[‘’“”„].*[‘’“”]$`)

func (r *reader) setting(p pair) Setting {
	s := Setting{Line: p.line, Key: p.key, IsList: p.value.Kind == yaml.SequenceNode}
	if isBlank(p.value) {
		return s
	}
	for _, item := range itemsOf(p.value) {
		item = resolve(item)
		text, problem := r.expand(item.Value)
		switch bare := item.Style == 0; {
		case r.isOverLimit():
			return s
		case item.Kind != yaml.ScalarNode:
			problem = "it takes a value, not keys or lists within; check the indentation, or put the value in single quotes"
		case item.Style&yaml.TaggedStyle != 0 && item.Tag != "!!str", bare && item.Anchor != "" && item.Value == "":
			problem = "YAML does not take a value that starts with ! or & as text; put it in single quotes"
		case bare && curlyQuoted.MatchString(item.Value):
			problem = "the value is in curly quotes, as from a word processor; type straight ones"
		case bare && !s.IsList:
			s.NullWord = item.Value == "~" || strings.EqualFold(item.Value, "null")
		}
		s.Values, s.Problem = append(s.Values, text), cmp.Or(s.Problem, problem)
		s.FromVariable = s.FromVariable || text != item.Value
	}
	return s
}

// reference is $${, or ${NAME} with or without a fallback, or else a ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}|\$\{`)

// expand fills in the variables. What they hold is not looked at again.
func (r *reader) expand(typed string) (text, problem string) {
	if !r.spend(typed) {
		return "", ""
	}
	var unset []string
	text = reference.ReplaceAllStringFunc(typed, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		name, fallback := parts[1], parts[2]
		if name == "" {
			if match == "${" {
				problem = "a ${ starts no ${NAME}; write $${ for those two characters"
			}
			return "${"
		}
		value, set := r.lookupEnv(name)
		switch {
		case value == "" && fallback != "":
			return fallback[len(":-"):]
		case !set:
			unset = append(unset, name)
		case !r.spend(value):
			return ""
		}
		return value
	})
	if len(unset) > 0 {
		problem = fmt.Sprintf("the environment has no variable %s; export it", strings.Join(unset, " or "))
	}
	return text, problem
}
