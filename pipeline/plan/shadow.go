package plan

import (
	"regexp"
	"slices"
)

// shadowName is how gh-ost and pt-online-schema-change name the tables that they make while they alter another.
var shadowName = regexp.MustCompile(`^_+(.+?)(?:_\d{14})?_(?:gho|ghc|del|new|old)$`)

// withoutShadows leaves out such tables, where the altered one is among the names.
func withoutShadows(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		match := shadowName.FindStringSubmatch(name)
		return match != nil && slices.Contains(names, match[1])
	})
}
