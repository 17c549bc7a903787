// Package glob matches the names of tables, topics and files against patterns
// with *, ? and [a-z].
package glob

import (
	"path"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Is reports whether a pattern has a wildcard.
func Is(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match gives a slash no meaning of its own. A pattern always matches its own
// text, and a malformed one matches nothing else.
func Match(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched || pattern == name
}

// Expand picks the names that a glob matches. Any other pattern stands for itself.
func Expand(pattern string, names []string) []string {
	if !Is(pattern) {
		return []string{pattern}
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Match(pattern, name) })
}

// MatchAny reports whether one of the patterns matches the name, or spells it in another case.
func MatchAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return strings.EqualFold(pattern, name) || Match(pattern, name) })
}

// Valid reports whether a pattern is a plain name or a well-formed glob.
func Valid(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil || !Is(pattern)
}

// Check refuses the first malformed glob among a flag's values.
func Check(flag string, patterns ...string) error {
	for _, pattern := range patterns {
		if !Valid(pattern) {
			return fault.Usagef(`%s %q is not a valid glob; use *, ? and [a-z], and \ before one that is part of a name`, flag, pattern)
		}
	}
	return nil
}

// Escape gives the pattern that matches just that name.
func Escape(name string) string {
	if !Is(name) {
		return name
	}
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(name)
}

// Prefix is the text before a glob's first wildcard or escape.
func Prefix(pattern string) string {
	if at := strings.IndexAny(pattern, `*?[\`); at >= 0 {
		return pattern[:at]
	}
	return pattern
}
