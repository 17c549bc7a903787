package topic

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/glob"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

// List turns names and globs into topic names, each once. A name stands for
// itself even before its topic exists. A glob must match, and never matches an
// internal topic.
func List(ctx context.Context, cluster kafka.Config, patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		return nil, fault.Usagef("no topic is named; give --topic")
	}
	client := kafka.NewClient(cluster)
	defer client.Close()
	var names, existing []string
	for _, pattern := range patterns {
		if !glob.Is(pattern) {
			if err := kafka.CheckName(pattern); err != nil {
				return nil, err
			}
			names = append(names, pattern)
			continue
		}
		if !glob.Valid(pattern) {
			return nil, fault.Usagef("--topic %q is not a valid glob; use *, ? and [a-z]", pattern)
		}
		if existing == nil {
			var err error
			if existing, err = client.TopicNames(ctx); err != nil {
				return nil, err
			}
		}
		matches := glob.Expand(pattern, existing)
		if len(matches) == 0 {
			return nil, fmt.Errorf("no topic at %s matches --topic %q; check it, or start ladle source first", cluster, pattern)
		}
		names = append(names, matches...)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
