package files

import (
	"context"
	"maps"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Compaction says what Compact did.
type Compaction struct {
	Merged      int64 // changes
	FilesBefore int
	FilesAfter  int
}

// Compact merges a sink's unmerged changes, and joins its or an import's small files. Of config
// it needs only where the table is. A running sink waits meanwhile, and then goes on.
func Compact(ctx context.Context, config Config) (Compaction, error) {
	if config.TargetDir == "" && config.Catalog == nil {
		return Compaction{}, fault.Usagef("say which files to compact, with --target-dir or --hive-table")
	}
	s := New(config)
	defer s.Close()
	return s.compact(ctx)
}

func (s *Sink) compact(ctx context.Context) (done Compaction, err error) {
	if err := s.locate(ctx); err != nil {
		return done, err
	}
	f := newFollower(s.target, stream.Plan{})
	f.role, s.job = dataset.Visitor, f
	if err := f.dir.FinishSwap(); err != nil {
		return done, err
	}
	stored, err := f.dir.Peek()
	if err != nil {
		return done, err
	}
	if stored == nil {
		return f.compactImported(ctx)
	}
	if f.plan, err = f.adoptSettings(stored); err != nil {
		return done, err
	}
	if _, err := f.fit(ctx, stored); err != nil {
		return done, err
	}
	if _, err := f.open(ctx); err != nil {
		return done, err
	}
	done, err = f.compactAll(ctx)
	return done, f.explain(err)
}

// adoptSettings sets the options of the sink that wrote a manifest, and gives its plan.
func (t *target) adoptSettings(stored *dataset.Manifest) (plan stream.Plan, err error) {
	plan.Table = stored.Table.Clone()
	if stored.History {
		var own []int
		for i, name := range stored.Table.Names() {
			if name != OffsetColumn && name != DeletedColumn {
				own = append(own, i)
			}
		}
		plan.Table = stored.Table.Select(own)
	}
	if stored.Position.Topic != nil {
		plan.Topic = stored.Position.Topic.Name
	}
	t.KeepHistory, t.PartitionBy = stored.History, terms(stored.Keys)
	t.Format, err = stored.Format.Format()
	return plan, err
}

func (f *follower) compactAll(ctx context.Context) (done Compaction, err error) {
	files, err := f.dir.Files(f.manifest)
	if err != nil {
		return done, err
	}
	done = Compaction{Merged: f.manifest.Unmerged(), FilesBefore: len(files)}
	if err := f.maintain(ctx, nil, true); err != nil {
		return done, err
	}
	if files, err = f.dir.Files(f.manifest); err != nil {
		return done, err
	}
	small, _ := f.splitBySize(files)
	byPartition := map[string][]dataset.File{}
	for _, file := range small {
		byPartition[file.Partition] = append(byPartition[file.Partition], file)
	}
	maps.DeleteFunc(byPartition, func(_ string, files []dataset.File) bool { return len(files) < 2 })
	if err := f.compact(ctx, slices.Concat(slices.Collect(maps.Values(byPartition))...)); err != nil {
		return done, err
	}
	files, err = f.dir.Files(f.manifest)
	done.FilesAfter = len(files)
	return done, err
}
