package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
)

const (
	// restPerMerge is how many times its own length a sink waits after a merge,
	// which bounds the share of its time that merging takes. It also bounds the share in which guards wait.
	restPerMerge = 9
	// compactAt is how many small files a partition collects before they are joined.
	compactAt = 16
	// A file is small to ladle compact, small to a running sink, or tiny, below these parts of the full size.
	compactShare, sinkShare, tinyShare = 4, 16, 256
)

// ownName matches the names that place gives.
var ownName = regexp.MustCompile(`^part-[a-z2-7]{10}-\d+`)

// maintain does the work that follows a commit, which added some files.
func (f *follower) maintain(ctx context.Context, added map[string][]stagedFile, merge bool) error {
	grown, mayCompact := f.grown, merge || f.mayReplace()
	if merge && len(f.manifest.Changes) > 0 {
		began := time.Now()
		merged, err := f.merge(ctx)
		if err != nil {
			return err
		}
		if cost := time.Since(began) - f.manifest.Wait; cost > f.tuning.cheapMerge {
			f.mergeAfter = time.Now().Add(restPerMerge * cost)
		}
		for partition, files := range merged {
			grown[partition] += len(files)
		}
	}
	for partition, files := range added {
		// Joining would write the whole snapshot twice. Unless its files are tiny, that waits for later rows.
		if slices.ContainsFunc(files, func(file stagedFile) bool { return file.snapshot && file.Size >= f.FileSize/tinyShare }) {
			delete(f.smallFiles, partition)
			continue
		}
		grown[partition] += len(files)
	}
	if mayCompact {
		if err := f.compactGrown(ctx, grown); err != nil {
			return err
		}
		clear(grown)
	}
	return f.committer.cleanUp(ctx)
}

// merge applies the unmerged changes, and returns the files that it added.
func (f *follower) merge(ctx context.Context) (map[string][]stagedFile, error) {
	began := time.Now()
	files, err := f.dir.Files(f.manifest)
	if err != nil {
		return nil, err
	}
	listing := time.Since(began)
	changes, next := f.manifest.Changes, f.manifest.Next()
	next.Changes, f.tableBytes = nil, sizeOf(files)
	clear(next.Ranges)
	for _, file := range files {
		if known, ok := f.manifest.Ranges[file.ID()]; ok {
			next.Ranges[file.ID()] = known
		}
	}
	var moved *movedRows
	if f.committer.needsGuards() && len(f.layout.keys) > 0 {
		moved = newMovedRows(len(files))
	}
	replaced, err := f.rewrite(ctx, rewrite{files: files, changes: changes, ranges: next.Ranges, moved: moved})
	if err != nil {
		return nil, err
	}
	if next.Live.Dir != "" {
		f.layout.renewLiveDir(next)
	}
	if len(f.layout.keys) == 0 && f.stage.Len() == 0 && len(replaced[""]) == len(files) {
		if err := f.stage.addEmptyFile(); err != nil {
			return nil, err
		}
	}
	staged := f.stage.take()
	if err := f.place(next, staged, replaced); err != nil {
		return nil, err
	}
	if err := f.guard(next); err != nil {
		return nil, err
	}
	if moved != nil {
		if err := f.owner.GuardMovedRows(next, moved.mayGain, listing); err != nil {
			return nil, err
		}
	}
	crash.Point("files-merged")
	if err := f.apply(ctx, next); err != nil {
		return nil, err
	}
	if moved != nil && addsPartition(files, staged) {
		// A reader that is listing may not know the new partition, and would miss rows that the next merge moves there.
		if listed := time.Now().Add(dataset.ListingWait(listing)); listed.After(f.guardAfter) {
			f.guardAfter = listed
		}
	}
	return staged, f.removeChanges(changes)
}

func addsPartition(files []dataset.File, staged map[string][]stagedFile) bool {
	added := maps.Clone(staged)
	for _, file := range files {
		delete(added, file.Partition)
	}
	return len(added) > 0
}

func (f *follower) removeChanges(changes []dataset.Changes) error {
	for _, c := range changes {
		if err := f.dir.FS.Remove(f.owner.Path(c.Name)); err != nil {
			return err
		}
	}
	return nil
}

// rewrite gives up if a user moves one of the files away meanwhile, since its rows would come back.
func (f *follower) rewrite(ctx context.Context, r rewrite) (map[string][]dataset.File, error) {
	r.stage, r.from = f.stage, f.dir
	replaced, err := r.run(ctx)
	read := r.files
	if err == nil {
		read = slices.Concat(slices.Collect(maps.Values(replaced))...)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range read {
		if _, gone := f.dir.FS.Stat(file.Path); errors.Is(gone, fs.ErrNotExist) {
			return nil, fault.Transient(fmt.Errorf("%s went away while it was being rewritten", f.dir.FS.URL(file.Path)))
		}
	}
	return replaced, err
}

// compactGrown looks at the partitions that may have collected too many small files.
func (f *follower) compactGrown(ctx context.Context, grown map[string]int) error {
	var chosen []dataset.File
	for partition, added := range grown {
		count, listed := f.smallFiles[partition]
		f.smallFiles[partition] = count + added
		if listed && count+added < compactAt {
			continue
		}
		files, err := f.dir.FilesIn(map[string]string{partition: f.committer.dirOf(partition)})
		if err != nil {
			return err
		}
		small, rest := f.splitBySize(files)
		f.smallFiles[partition] = len(small)
		if len(small) >= f.committer.compactionThreshold(rest) {
			small = peers(small)
			f.smallFiles[partition] -= len(small) - 1
			chosen = append(chosen, small...)
		}
	}
	return f.compact(ctx, chosen)
}

// splitBySize picks the files worth joining, and adds up the sizes of the rest.
// A running sink leaves adopted files alone until a change needs them.
func (f *follower) splitBySize(files []dataset.File) (small []dataset.File, rest int64) {
	for _, file := range files {
		if f.role == dataset.Visitor && file.Size < f.FileSize/compactShare || file.Size < f.FileSize/sinkShare && ownName.MatchString(file.Name) {
			small = append(small, file)
		} else {
			rest += file.Size
		}
	}
	return small, rest
}

// peers leaves out files larger than the smaller ones together, so that a row
// is rewritten only when its file about doubles.
func peers(files []dataset.File) []dataset.File {
	slices.SortStableFunc(files, func(a, b dataset.File) int { return cmp.Compare(a.Size, b.Size) })
	var sum int64
	count := compactAt / 2
	for i, file := range files {
		if file.Size <= sum {
			count = max(count, i+1)
		}
		sum += file.Size
	}
	return files[:count]
}

// compact joins files, which are grouped by partition.
func (f *follower) compact(ctx context.Context, files []dataset.File) error {
	if len(files) == 0 {
		return nil
	}
	replaced, err := f.rewrite(ctx, rewrite{files: files, all: true})
	if err != nil {
		return err
	}
	next := f.manifest.Next()
	if err := f.place(next, f.stage.take(), replaced); err != nil {
		return err
	}
	if err := f.guard(next); err != nil {
		return err
	}
	return f.apply(ctx, next)
}

// mayReplace reports whether there is room for another copy of what a merge or compaction touches,
// and whether readers have had their turn.
func (f *follower) mayReplace() bool {
	now := time.Now()
	return !now.Before(f.manifest.RewriteAfter) && !now.Before(f.guardAfter)
}

func sizeOf(files []dataset.File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}
