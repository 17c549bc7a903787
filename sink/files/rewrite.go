package files

import (
	"context"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/schemas"
)

// rewrite stages new data files for old ones, with changes applied. It serves
// merges and compaction, and changes nothing that a reader sees.
type rewrite struct {
	*stage
	from    dataset.Dir
	files   []dataset.File // all that a change could be in
	changes []dataset.Changes
	// ranges has what earlier merges learned of the files' keys, and is added to.
	// A range is learned when a file is first read, which keeps it off the path of new rows.
	ranges map[string]dataset.Range
	// all makes every file be rewritten, and not only those that hold a changed key.
	all bool
	// moved, if set, learns which partitions gain rows from others.
	moved *movedRows
}

// run returns the files that the staged ones replace, by partition.
func (r rewrite) run(ctx context.Context) (map[string][]dataset.File, error) {
	release, err := r.Memory.AcquireRewrite(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	replacedRows := make([]rowSet, 1+len(r.files))
	if len(r.changes) > 0 {
		if replacedRows, err = r.match(ctx); err != nil {
			return nil, err
		}
	}
	router := r.NewRouter(r.layout.files)
	defer router.Close()
	write := survivors(replacedRows[0], router.Write)
	if r.moved != nil {
		for i, file := range r.files {
			r.moved.balance[file.Partition] += r.moved.bySource[1+i]
		}
		write = r.moved.watch(r.layout.partitioning.NewPartitioner(), write)
	}
	if err := r.readChanges(ctx, r.changes, r.layout.whole, write); err != nil {
		return nil, err
	}
	replaced := map[string][]dataset.File{}
	for i, file := range r.files {
		if !r.all && replacedRows[1+i] == nil {
			continue
		}
		replaced[file.Partition] = append(replaced[file.Partition], file)
		if err := router.SwitchTo(file.Partition); err != nil {
			return nil, err
		}
		if err := r.from.Read(ctx, file, r.layout.reading, r.layout.fileTable, survivors(replacedRows[1+i], router.WriteStored)); err != nil {
			return nil, err
		}
	}
	return replaced, router.Flush()
}

// survivors passes on the rows of one source that are neither replaced nor tombstones.
func survivors(replaced rowSet, emit func(*schemas.Batch) error) func(*schemas.Batch) error {
	var kept schemas.Batch
	var row uint64
	return func(b *schemas.Batch) error {
		if replaced == nil && !slices.Contains(b.Deleted, true) {
			return emit(b)
		}
		kept.Reset()
		kept.Table = b.Table
		for i := range b.Len() {
			if !replaced.has(row) && !b.IsDeleted(i) {
				kept.Data = append(kept.Data, b.Row(i)...)
				kept.EndRow()
			}
			row++
		}
		return emit(&kept)
	}
}

func (r rewrite) match(ctx context.Context) ([]rowSet, error) {
	stored := r.layout.describe(&dataset.Manifest{Changes: r.changes})
	keyTable, count := stored.Table.KeyTable(), stored.Unmerged()
	stored.FileTable = r.layout.storedKey()
	matcher := r.newMatcher(count, len(r.files))
	matcher.moved = r.moved
	defer matcher.spool.Close()
	addKeys := func(source int, summary *keySummary) func(*schemas.Batch) error {
		var row uint64
		return func(keys *schemas.Batch) error {
			for i := range keys.Len() {
				if err := summary.add(keys.Row(i)); err != nil {
					return err
				}
				if err := matcher.add(keys.Row(i), source, row); err != nil {
					return err
				}
				row++
			}
			return nil
		}
	}
	if count > r.tuning.mergeKeys {
		count = 0
	}
	changed := newKeySummary(keyTable, count)
	if err := r.readChanges(ctx, r.changes, keyTable, addKeys(0, changed)); err != nil {
		return nil, err
	}
	for i, file := range r.files {
		if known, ok := r.ranges[file.ID()]; ok && !changed.overlaps(known) {
			continue
		}
		keysOf, err := stored.Restorer(file.Partition, keyTable)
		if err != nil {
			return nil, err
		}
		summary := newKeySummary(keyTable, 0)
		add := addKeys(1+i, summary)
		err = r.from.ReadColumns(ctx, file, r.layout.reading, r.layout.fileTable, stored.FileTable, func(b *schemas.Batch) error {
			keys, err := keysOf(b)
			if err != nil {
				return err
			}
			return add(keys)
		})
		if err != nil {
			return nil, err
		}
		r.ranges[file.ID()] = summary.bounds
	}
	return matcher.replaced, matcher.finish()
}
