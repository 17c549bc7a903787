package files

import (
	"context"
	"maps"
	"slices"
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

// charge postpones a kind of rewrite for the directories that it retires.
func (c *catalogCommitter) charge(next *time.Time, copies int64, retired map[string]string) error {
	if len(retired) == 0 {
		return nil
	}
	replaced, err := c.dir.FilesIn(retired)
	if err != nil {
		return err
	}
	if c.tableBytes == 0 {
		files, err := c.dir.Files(c.manifest)
		if err != nil {
			return err
		}
		c.tableBytes = sizeOf(files)
	}
	*next = c.tuning.postpone(*next, time.Now(), sizeOf(replaced), copies*c.tableBytes, c.RetainReplaced)
	return nil
}

func (c *catalogCommitter) cleanUp(ctx context.Context) error {
	if len(c.manifest.Changes) >= c.tuning.foldAt && !time.Now().Before(c.manifest.FoldAfter) {
		if err := c.foldChanges(ctx); err != nil {
			return err
		}
	}
	if time.Now().After(c.sweepAfter) {
		c.sweepAfter, c.tableBytes = time.Now().Add(min(c.RetainReplaced, 10*time.Minute)), 0
		c.table.sweep(ctx, append(slices.Collect(maps.Values(c.manifest.Dirs)), c.manifest.Live.Dir)...)
	}
	return nil
}

// foldChanges keeps the files of changes few while a merge waits, by making them one.
func (c *catalogCommitter) foldChanges(ctx context.Context) error {
	changes, last := c.manifest.Changes, c.manifest.Live.Dir
	writer := changeWriter{stage: c.stage}
	folded, err := writer.end(c.stage.readChanges(ctx, changes, c.layout.whole, writer.write))
	if err != nil {
		return err
	}
	next := c.manifest.Next()
	next.Changes = []dataset.Changes{folded}
	if last != "" {
		c.layout.renewLiveDir(next)
		// As commit 0, they show also in a query that was planned with an earlier view.
		if err := c.addLive(ctx, next, next.Changes, 0); err != nil {
			return err
		}
		if err := c.charge(&next.FoldAfter, foldCopies, map[string]string{"": last}); err != nil {
			return err
		}
		if err := c.dir.Retire([]string{last}, c.RetainReplaced); err != nil {
			return err
		}
	}
	if err := c.apply(ctx, next); err != nil {
		return err
	}
	return c.removeChanges(changes)
}
