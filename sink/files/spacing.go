package files

import (
	"context"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/dataset"
)

// A catalog keeps what a rewrite replaces for RetainReplaced. So that those copies
// take bounded space, each puts off the next rewrite by its share of an allowance.
const (
	// rewriteCopies and foldCopies are the allowances, in sizes of the table, for
	// replaced data files and for replaced files of changes.
	rewriteCopies, foldCopies = 3, 1
)

// postpone moves the time of the next rewrite on, for one that replaces those bytes now.
func (t tuning) postpone(next, now time.Time, replaced, allowance int64, retain time.Duration) time.Time {
	share := func(bytes int64) time.Duration {
		return time.Duration(min(float64(bytes)/float64(allowance+t.spareBytes), 1) * float64(retain))
	}
	if earliest := now.Add(-share(t.spareBytes / 2)); next.Before(earliest) {
		next = earliest
	}
	return clock.Earlier(next.Add(share(replaced)), now.Add(retain)) // by when every copy has gone
}

// mayReplace reports whether there is room for another copy of what a merge or compaction touches,
// and whether readers have had their turn.
func (f *follower) mayReplace() bool {
	now := time.Now()
	return !now.Before(f.manifest.RewriteAfter) && !now.Before(f.guardAfter)
}

// charge postpones a kind of rewrite for the directories that it retires.
func (f *follower) charge(next *time.Time, copies int64, retired map[string]string) error {
	if len(retired) == 0 {
		return nil
	}
	replaced, err := f.dir.FilesIn(retired)
	if err != nil {
		return err
	}
	if f.tableBytes == 0 {
		files, err := f.dir.Files(f.manifest)
		if err != nil {
			return err
		}
		f.tableBytes = sizeOf(files)
	}
	*next = f.tuning.postpone(*next, time.Now(), sizeOf(replaced), copies*f.tableBytes, f.RetainReplaced)
	return nil
}

func sizeOf(files []dataset.File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}

func (f *follower) mayFold() bool {
	return f.Catalog != nil && len(f.manifest.Changes) >= f.tuning.foldAt && !time.Now().Before(f.manifest.FoldAfter)
}

// foldChanges keeps the files of changes few while a merge waits, by making them one.
func (f *follower) foldChanges(ctx context.Context) error {
	changes, last := f.manifest.Changes, f.manifest.Live.Dir
	writer := changeWriter{stage: f.stage}
	folded, err := writer.end(f.stage.readChanges(ctx, changes, f.layout.whole, writer.write))
	if err != nil {
		return err
	}
	next := f.manifest.Next()
	next.Changes = []dataset.Changes{folded}
	if last != "" {
		f.layout.renewLiveDir(next)
		// As commit 0, they show also in a query that was planned with an earlier view.
		if err := f.addLive(ctx, next, next.Changes, 0); err != nil {
			return err
		}
		if err := f.charge(&next.FoldAfter, foldCopies, map[string]string{"": last}); err != nil {
			return err
		}
		if err := f.dir.Retire([]string{last}, f.RetainReplaced); err != nil {
			return err
		}
	}
	if err := f.apply(ctx, next); err != nil {
		return err
	}
	return f.removeChanges(changes)
}
