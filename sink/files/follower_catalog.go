package files

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/dataset"
)

// reconcile compares the stored directories with the catalog's. The manifest
// says where a partition is; the catalog says whether a user added or dropped it.
func (f *follower) reconcile(ctx context.Context, next *dataset.Manifest) error {
	shown, err := f.dirs(ctx)
	if err != nil {
		return err
	}
	last := f.manifest
	pending := map[string]bool{}
	for _, partition := range last.Switched {
		pending[partition] = true
	}
	if last.Catalog == "" && (last.Table != nil || f.Adopt) {
		if err := f.addUnlisted(ctx, next, shown, pending); err != nil {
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
	next.Catalog = f.Catalog.Name()
	if next.Live.Dir == "" || f.layout.ChangeFormat == nil {
		f.layout.renewLiveDir(next)
	}
	return nil
}

// addUnlisted adds the partitions of a plain directory that is getting a catalog.
func (f *follower) addUnlisted(ctx context.Context, next *dataset.Manifest, shown map[string]string, pending map[string]bool) error {
	// After a switch, what the catalog does not list is replaced data.
	if switched, err := f.dir.Has(dataset.DataDir); switched || err != nil {
		return err
	}
	files, err := f.dir.Files(nil)
	if err != nil {
		return err
	}
	if err := f.layout.checkPartitions(f.dir, files); err != nil {
		return err
	}
	unlisted := slices.DeleteFunc(files, func(file dataset.File) bool {
		_, listed := shown[file.Partition]
		return listed
	})
	if len(unlisted) > 0 && f.manifest.Table == nil {
		repeats, err := f.wouldRepeat(ctx, unlisted)
		if err != nil {
			return err
		}
		if repeats {
			return f.errForeignFile(unlisted[0])
		}
		next.Adopted = true
	}
	for _, file := range unlisted {
		next.Dirs[file.Partition], pending[file.Partition] = file.Partition, true
	}
	return nil
}

// renewLiveDir gives the view of live rows an empty directory, if there is such a view.
func (l *layout) renewLiveDir(next *dataset.Manifest) {
	next.Live.Dir = ""
	if l.Live && l.ChangeFormat != nil {
		next.Live.Dir = path.Join(dataset.DataDir, "changes-"+dataset.NewID())
		next.Moves = append(next.Moves, dataset.Move{Dir: next.Live.Dir})
	}
}

// redirect points moves at the catalog's directories. Running queries must keep
// their files, so a partition that loses some gets a new directory, with copies of the rest.
func (f *follower) redirect(next *dataset.Manifest, moves map[string]dataset.Move) (err error) {
	version := dataset.NewVersion()
	retired := map[string]string{}
	for partition, move := range moves {
		dir, known := next.Dirs[partition]
		switch {
		case !known:
			if move.Dir, err = f.dirForNew(partition); err != nil {
				return err
			}
		case len(move.Remove) == 0:
			move.Dir = dir
		default:
			if move, err = f.stage.copyKept(dir, move); err != nil {
				return err
			}
			move.Dir, retired[partition] = path.Join(version, partition), dir
		}
		next.Dirs[partition], next.Switched = move.Dir, append(next.Switched, partition)
		moves[partition] = move
	}
	if err := f.charge(&next.RewriteAfter, rewriteCopies, retired); err != nil {
		return err
	}
	dirs := slices.Collect(maps.Values(retired))
	if last := f.manifest.Live.Dir; last != "" && last != next.Live.Dir {
		dirs = append(dirs, last)
	}
	return f.dir.Retire(dirs, f.RetainReplaced)
}

// copyKept turns a move within a directory into one that fills a new directory.
func (s *stage) copyKept(dir string, move dataset.Move) (dataset.Move, error) {
	files, err := s.dir.FilesIn(map[string]string{"": dir})
	if err != nil {
		return move, err
	}
	for _, file := range files {
		if slices.Contains(move.Remove, file.Name) {
			continue
		}
		name, err := s.copyOf(file)
		if err != nil {
			return move, err
		}
		move.Add = append(move.Add, dataset.Staged{From: name, Name: file.Name})
	}
	move.Remove = nil
	return move, nil
}

// tellCatalog does the catalog's part of the last commit, which followed one with those
// directories. The view is switched last: until then it overrides merged rows with the same values.
func (f *follower) tellCatalog(ctx context.Context, earlier map[string]string) error {
	m := f.manifest
	if len(m.Switched)+len(m.Dropped) == 0 && m.Live == f.shown {
		return nil
	}
	called := false
	tell := func() error {
		if err := f.owner.Check(); err != nil {
			return err
		}
		crash.Point("files-published")
		called = true
		return f.tell(ctx, m, m.Switched, m.Dropped)
	}
	moved := func(partition string) bool {
		was, listed := earlier[partition]
		return listed && was != m.Dirs[partition]
	}
	var err error
	if len(m.Dropped) > 0 || slices.ContainsFunc(m.Switched, moved) {
		err = f.whileLocked(ctx, tell)
	} else {
		err = tell()
	}
	if !called {
		return err
	}
	if lost := f.owner.Check(); lost != nil {
		return errors.Join(lost, f.repairCatalog(ctx, slices.Concat(m.Switched, m.Dropped)))
	}
	return err
}

// applyLayout evolves the table. One without partitions is written back with the location that was read.
func (f *follower) applyLayout(ctx context.Context) error {
	err := f.Catalog.Apply(ctx, f.layout.Layout)
	if len(f.layout.Keys) > 0 {
		return err
	}
	if lost := f.owner.Check(); lost != nil {
		return errors.Join(lost, f.repairCatalog(ctx, []string{""}))
	}
	return err
}

func (f *follower) tell(ctx context.Context, m *dataset.Manifest, switched, dropped []string) error {
	if err := f.point(ctx, m.Dirs, switched, dropped); err != nil || m.Live == f.shown || m.Live.Dir == "" {
		return err
	}
	crash.Point("files-switched")
	f.shown = m.Live
	return f.Catalog.SetChanges(ctx, f.layout.Layout, f.url(m.Live.Dir), m.Live.Commit)
}

// repairCatalog follows a fenced process's call on the catalog, which cannot
// refuse it. The call may have undone a successor's switch of the partitions that it named.
func (f *follower) repairCatalog(ctx context.Context, named []string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), repairTimeout)
	defer cancel()
	_ = f.Catalog.Close() // the connection may have timed out
	return f.followOwner(f.manifest, named, func(newer *dataset.Manifest) error {
		return f.tell(ctx, newer, named, named) // those that newer lists are switched, and the rest dropped
	})
}

// followOwner passes the owner's manifest to tell, until it says of those partitions what the catalog was last told.
func (t *target) followOwner(told *dataset.Manifest, named []string, tell func(*dataset.Manifest) error) error {
	for {
		newer, err := t.dir.Peek()
		if newer == nil || err != nil {
			return err
		}
		moved := func(partition string) bool {
			was, listed := told.Dirs[partition]
			is, kept := newer.Dirs[partition]
			return was != is || listed != kept
		}
		if !slices.ContainsFunc(named, moved) && newer.Live == told.Live {
			return nil
		}
		if err := tell(newer); err != nil {
			return err
		}
		told = newer
	}
}

// lastAudit is the longest interval between two audits. Until then each is twice the one before.
const lastAudit = 10 * time.Minute

// audit undoes the late call of an earlier job that was killed before it could do so itself.
func (f *follower) audit(ctx context.Context) error {
	if time.Since(f.audited) < f.auditRest {
		return nil
	}
	f.audited, f.auditRest = time.Now(), min(2*f.auditRest, lastAudit)
	shown, err := f.dirs(ctx)
	if err != nil {
		return err
	}
	next := f.manifest.Next()
	for partition, dir := range next.Dirs {
		if current, listed := shown[partition]; listed && current != dir {
			next.Switched = append(next.Switched, partition)
		}
	}
	if len(next.Switched) == 0 {
		return nil
	}
	f.shown = dataset.Live{}
	return f.apply(ctx, next)
}
