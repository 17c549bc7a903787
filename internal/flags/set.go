package flags

import (
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/alecthomas/kong"
)

// Set is the flags of a struct. Each one's Target is its field in that struct.
type Set []*kong.Flag

// Dynamic is a struct whose flags are not all fields, since kinds of target add their own.
type Dynamic interface {
	// DeclareFlags comes before the struct is parsed into. A second call does nothing.
	DeclareFlags()
}

// Declare completes a pointer to a struct of flags, if it is Dynamic.
func Declare(spec any) any {
	if dynamic, ok := spec.(Dynamic); ok {
		dynamic.DeclareFlags()
	}
	return spec
}

// Of lists the flags of a pointer to a struct.
func Of(spec any) Set { return kong.Must(Declare(spec), kong.NoDefaultHelp()).Model.Flags }

// Find is nil if there is no such flag.
func (s Set) Find(name string) *kong.Flag {
	if at := slices.IndexFunc(s, func(flag *kong.Flag) bool { return flag.Name == name }); at >= 0 {
		return s[at]
	}
	return nil
}

// Has reports whether there is such a flag.
func (s Set) Has(name string) bool { return s.Find(name) != nil }

// Without leaves out the flags that the others have too.
func (s Set) Without(others Set) Set {
	return slices.DeleteFunc(slices.Clone(s), func(flag *kong.Flag) bool { return others.Has(flag.Name) })
}

// Effective leaves out the flags that are accepted only so that Sqoop's commands run.
func (s Set) Effective() Set {
	return slices.DeleteFunc(slices.Clone(s), func(flag *kong.Flag) bool { return flag.Tag.Vars["effect"] == "none" })
}

// IsList reports whether a flag takes several values.
func IsList(flag *kong.Flag) bool { return flag.Target.Kind() == reflect.Slice }

// AreRivals reports whether two flags exclude each other.
func AreRivals(a, b *kong.Flag) bool {
	sets := func(flag *kong.Flag) []string { return slices.Concat(flag.Xor, flag.Tag.GetAll("rival")) }
	return slices.ContainsFunc(sets(a), func(set string) bool { return slices.Contains(sets(b), set) })
}

// Groups are the structs of flags that the kinds of target add to a command.
type Groups struct {
	kong.Plugins
	asked []any
}

// Collect gives the groups that declare asks for, whether they are new or not.
func (g *Groups) Collect(declare func()) []any {
	g.asked = nil
	declare()
	return g.asked
}

// Group gives the one struct of a type, and adds it if it is new. So two kinds of
// target that read the same flags share their one definition.
func Group[T any](g *Groups) *T {
	var group *T
	for _, known := range g.Plugins {
		if same, ok := known.(*T); ok {
			group = same
		}
	}
	if group == nil {
		group = new(T)
		g.Plugins = append(g.Plugins, group)
	}
	g.asked = append(g.asked, group)
	return group
}

// Nearest is the name that a word is a slip for, if any.
func Nearest(word string, names []string) (best string) {
	const longestName = 256
	if len(word) > longestName {
		return ""
	}
	least := min(len(word)/3, 2) + 1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); distance < least {
			best, least = name, distance
		}
	}
	return best
}
