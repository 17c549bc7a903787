package files

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

// copyPerFile is how many bytes a switch may copy for each small file that it saves.
const copyPerFile = 16 << 20

// catalogCommitter keeps a catalog in step with a follower's manifest.
type catalogCommitter struct {
	*follower
	table *catalogTable

	shown         dataset.Live // what the catalog's view was last pointed at
	sweepAfter    time.Time
	audited       time.Time
	auditInterval time.Duration
}

func (c *catalogTable) newCommitter(f *follower) committer {
	return &catalogCommitter{follower: f, table: c}
}

func (c *catalogCommitter) checkManifest(stored *dataset.Manifest) error {
	if stored.Catalog != "" && !c.table.tableExists {
		return fmt.Errorf("%s was dropped, but its directory remains; rebuild it with ladle replay"+remedy.ReplayEffect, c.table)
	}
	return nil
}

func (c *catalogCommitter) refresh(ctx context.Context) (err error) {
	if !c.table.tableExists { // the earlier owner may have made it since the check
		_, c.table.tableExists, err = c.Catalog.Locate(ctx)
	}
	return err
}

func (c *catalogCommitter) prepare(ctx context.Context, next *dataset.Manifest) error {
	if err := c.applyLayout(ctx); err != nil {
		return err
	}
	if err := c.reconcile(ctx, next); err != nil {
		return err
	}
	c.audited, c.auditInterval = time.Now(), c.tuning.firstAudit
	return nil
}

func (c *catalogCommitter) dirOf(partition string) string { return c.manifest.Dirs[partition] }

func (c *catalogCommitter) needsGuards() bool { return false }

func (c *catalogCommitter) compactionThreshold(otherBytes int64) int {
	return compactAt + int(otherBytes/copyPerFile)
}

// reconcile compares the stored directories with the catalog's. The manifest
// says where a partition is; the catalog says whether a user added or dropped it.
func (c *catalogCommitter) reconcile(ctx context.Context, next *dataset.Manifest) error {
	shown, err := c.table.dirs(ctx)
	if err != nil {
		return err
	}
	last := c.manifest
	pending := map[string]bool{}
	for _, partition := range last.Switched {
		pending[partition] = true
	}
	if last.Catalog == "" && (last.Table != nil || c.Adopt) {
		if err := c.addUnlisted(ctx, next, shown, pending); err != nil {
			return err
		}
	}
	for partition, dir := range next.Dirs {
		switch current, listed := shown[partition]; {
		case !listed && !pending[partition]:
			delete(next.Dirs, partition)
		case !listed || current != dir:
			next.Switched = append(next.Switched, partition)
		}
	}
	for partition, dir := range shown {
		switch _, known := next.Dirs[partition]; {
		case known:
		case slices.Contains(last.Dropped, partition):
			next.Dropped = append(next.Dropped, partition)
		default:
			next.Dirs[partition] = dir
			next.Adopted = next.Adopted || last.Catalog != ""
		}
	}
	next.Catalog = c.Catalog.Name()
	if next.Live.Dir == "" || c.layout.ChangeFormat == nil {
		c.layout.renewLiveDir(next)
	}
	return nil
}

// addUnlisted adds the partitions of a plain directory that is getting a catalog.
func (c *catalogCommitter) addUnlisted(ctx context.Context, next *dataset.Manifest, shown map[string]string, pending map[string]bool) error {
	// After a switch, what the catalog does not list is replaced data.
	if switched, err := c.dir.Has(dataset.DataDir); switched || err != nil {
		return err
	}
	files, err := c.dir.Files(nil)
	if err != nil {
		return err
	}
	if err := c.layout.checkPartitions(c.dir, files); err != nil {
		return err
	}
	unlisted := slices.DeleteFunc(files, func(file dataset.File) bool {
		_, listed := shown[file.Partition]
		return listed
	})
	if len(unlisted) > 0 && c.manifest.Table == nil {
		repeats, err := c.wouldRepeat(ctx, unlisted)
		if err != nil {
			return err
		}
		if repeats {
			return c.errForeignFile(unlisted[0])
		}
		next.Adopted = true
	}
	for _, file := range unlisted {
		next.Dirs[file.Partition], pending[file.Partition] = file.Partition, true
	}
	return nil
}

// redirect points moves at the catalog's directories. Running queries must keep
// their files, so a partition that loses some gets a new directory, with copies of the rest.
func (c *catalogCommitter) redirect(next *dataset.Manifest, moves map[string]dataset.Move) (err error) {
	version := dataset.NewVersion()
	retired := map[string]string{}
	for partition, move := range moves {
		dir, known := next.Dirs[partition]
		switch {
		case !known:
			if move.Dir, err = c.table.dirForNew(partition); err != nil {
				return err
			}
		case len(move.Remove) == 0:
			move.Dir = dir
		default:
			if move, err = c.stage.copyKept(dir, move); err != nil {
				return err
			}
			move.Dir, retired[partition] = path.Join(version, partition), dir
		}
		next.Dirs[partition], next.Switched = move.Dir, append(next.Switched, partition)
		moves[partition] = move
	}
	if err := c.charge(&next.RewriteAfter, rewriteCopies, retired); err != nil {
		return err
	}
	dirs := slices.Collect(maps.Values(retired))
	if last := c.manifest.Live.Dir; last != "" && last != next.Live.Dir {
		dirs = append(dirs, last)
	}
	return c.dir.Retire(dirs, c.RetainReplaced)
}

// announce does the catalog's part of the last commit, which followed one with those
// directories. The view is switched last: until then it overrides merged rows with the same values.
func (c *catalogCommitter) announce(ctx context.Context, earlier map[string]string) error {
	m := c.manifest
	if len(m.Switched)+len(m.Dropped) == 0 && m.Live == c.shown {
		return nil
	}
	called := false
	tell := func() error {
		if err := c.owner.Check(); err != nil {
			return err
		}
		crash.Point("files-published")
		called = true
		return c.tell(ctx, m, m.Switched, m.Dropped)
	}
	moved := func(partition string) bool {
		was, listed := earlier[partition]
		return listed && was != m.Dirs[partition]
	}
	var err error
	if len(m.Dropped) > 0 || slices.ContainsFunc(m.Switched, moved) {
		err = c.table.whileLocked(ctx, tell)
	} else {
		err = tell()
	}
	if !called {
		return err
	}
	if lost := c.owner.Check(); lost != nil {
		return errors.Join(lost, c.repairCatalog(ctx, slices.Concat(m.Switched, m.Dropped)))
	}
	return err
}

// applyLayout evolves the table. One without partitions is written back with the location that was read.
func (c *catalogCommitter) applyLayout(ctx context.Context) error {
	err := c.Catalog.Apply(ctx, c.layout.Layout)
	if len(c.layout.Keys) > 0 {
		return err
	}
	if lost := c.owner.Check(); lost != nil {
		return errors.Join(lost, c.repairCatalog(ctx, []string{""}))
	}
	return err
}

func (c *catalogCommitter) tell(ctx context.Context, m *dataset.Manifest, switched, dropped []string) error {
	if err := c.table.point(ctx, m.Dirs, switched, dropped); err != nil || m.Live == c.shown || m.Live.Dir == "" {
		return err
	}
	crash.Point("files-switched")
	c.shown = m.Live
	return c.Catalog.SetChanges(ctx, c.layout.Layout, c.table.url(m.Live.Dir), m.Live.Commit)
}

// repairCatalog follows a fenced process's call on the catalog, which cannot
// refuse it. The call may have undone a successor's switch of the partitions that it named.
func (c *catalogCommitter) repairCatalog(ctx context.Context, named []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), repairTimeout)
	defer cancel()
	_ = c.Catalog.Close() // the connection may have timed out
	return c.table.followOwner(c.manifest, named, func(newer *dataset.Manifest) error {
		return c.tell(ctx, newer, named, named) // those that newer lists are switched, and the rest dropped
	})
}

// lastAudit is the longest interval between two audits. Until then each is twice the one before.
const lastAudit = 10 * time.Minute

// audit undoes the late call of an earlier job that was killed before it could do so itself.
func (c *catalogCommitter) audit(ctx context.Context) error {
	if time.Since(c.audited) < c.auditInterval {
		return nil
	}
	c.audited, c.auditInterval = time.Now(), min(2*c.auditInterval, lastAudit)
	shown, err := c.table.dirs(ctx)
	if err != nil {
		return err
	}
	next := c.manifest.Next()
	for partition, dir := range next.Dirs {
		if current, listed := shown[partition]; listed && current != dir {
			next.Switched = append(next.Switched, partition)
		}
	}
	if len(next.Switched) == 0 {
		return nil
	}
	c.shown = dataset.Live{}
	return c.apply(ctx, next)
}
