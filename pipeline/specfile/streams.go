package specfile

import (
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
	"github.com/ladle-cdc/ladle/pipeline/plan"
)

// DropSpecs name the log streams that the file's sources may have. A source that
// polls counts too, since it may have read the log before. The typed flags win.
func (f *File) DropSpecs(env flags.Env, typed *plan.DropSpec) (specs []*plan.DropSpec, err error) {
	known := flags.Of(new(plan.DropSpec))
	for _, entry := range f.sources {
		var ofEntry []*plan.DropSpec
		for _, s := range append([]section{entry}, entry.overrides...) {
			values := s.values.Keep(func(v pipelinefile.Value) bool { return known.Has(v.Key) })
			if s.doubtful || values.AnyBroken() {
				return nil, f.Err()
			}
			spec := new(plan.DropSpec)
			if err := values.From(f.Directory(), env.Hadoop).Fill(spec); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", f.Path, s.line, err)
			}
			if len(ofEntry) > 0 && spec.TopicPrefix == nil { // a table with a topic of its own stays in its entry's stream
				spec.TopicPrefix = ofEntry[0].TopicPrefix
			}
			spec.Override(typed)
			if !slices.ContainsFunc(ofEntry, spec.NamesSameStream) {
				ofEntry = append(ofEntry, spec)
			}
		}
		specs = append(specs, ofEntry...)
	}
	if len(specs) == 0 {
		return nil, fault.Usagef("%s has no source, and so no stream", f.Path)
	}
	return specs, nil
}
