package plan

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/glob"
)

// Entry is one source or sink: a command line, or an item of a pipeline file.
type Entry[Spec any] struct {
	Spec *Spec
	// Place is its file and line. It is empty for a command line.
	Place     string
	Overrides []Override[Spec]
}

// Override is all of an entry's settings, as they are for the tables or topics that match a name or glob.
type Override[Spec any] struct {
	Place, Pattern string
	Spec           *Spec
}

func (e *Entry[Spec]) inFile() bool { return e.Place != "" }

// withPlace puts a place in a file before an error.
func withPlace(place string, err error) error {
	if err == nil || place == "" {
		return err
	}
	return fmt.Errorf("%s: %w", place, err)
}

// SpecFor takes the override with exactly one of those spellings, else with one
// in another case, else the first whose glob matches, else the entry's own settings.
func (e *Entry[Spec]) SpecFor(spellings ...string) *Spec {
	isExact := func(pattern, name string) bool { return pattern == name || pattern == glob.Escape(name) }
	for _, matches := range []func(pattern, name string) bool{isExact, strings.EqualFold, glob.Match} {
		for _, o := range e.Overrides {
			if slices.ContainsFunc(spellings, func(name string) bool { return matches(o.Pattern, name) }) {
				return o.Spec
			}
		}
	}
	return e.Spec
}

// Specs are the entry's own settings, and those of each override.
func (e *Entry[Spec]) Specs() []*Spec {
	all := []*Spec{e.Spec}
	for _, o := range e.Overrides {
		all = append(all, o.Spec)
	}
	return all
}

// checkSpelling looks at the overrides and exclusions that match none of the
// names. One that is nearly a name is refused, as it may be all that keeps a
// column or a table private. Any other may be for one that comes and goes.
func (e *Entry[Spec]) checkSpelling(noun string, exclusions, names []string) (problems []error) {
	patterns := slices.Clone(e.Overrides)
	for _, pattern := range exclusions {
		patterns = append(patterns, Override[Spec]{Place: e.Place, Pattern: pattern})
	}
	unnamed := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(patterns, func(o Override[Spec]) bool { return strings.EqualFold(o.Pattern, name) })
	})
	for _, o := range patterns {
		if glob.Is(o.Pattern) || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(o.Pattern, name) }) {
			continue
		}
		if near := flags.Nearest(o.Pattern, unnamed); near != "" {
			problems = append(problems, withPlace(o.Place, fault.Usagef("no %s is named %q; write %q if that is meant, or else remove it", noun, o.Pattern, near)))
		} else if o.Spec != nil {
			slog.Warn("an override matches no "+noun+" of its entry", "at", o.Place, "name", o.Pattern)
		}
	}
	return problems
}
