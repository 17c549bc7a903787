package dataset

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fs"
)

const (
	appendLock  = "_ladle-append"
	stagePrefix = "_ladle-stage-"
	// While journalName exists the commit is undone. Once it is gone, the files and guards in removalsName are removed.
	journalName  = "journal"
	removalsName = "removals"
	// innerName, in a table's lock, names the fixed partition whose lock the same job takes next.
	innerName = "inner"
	// abandoned is the age at which another job's staged files count as those of a dead job.
	abandoned = 7 * 24 * time.Hour
)

// Appender adds files to a directory that other imports may be adding to.
//
// It stages them in a directory of its own, and renames that directory's parent
// to a fixed name as a lock. Whoever finds the lock abandoned renames the inner
// directory, which fences its job, and takes back the files that it had moved.
type Appender struct {
	dir   Dir
	stage string
	id    string

	// Within, if set, is a directory above whose lock is taken first, as the jobs on a whole table take that one.
	Within string
	// Unseen says that no reader knows the directories that it fills, so they need no guards.
	Unseen bool
	// InCatalog says that queries must not be kept waiting for longer than the renames take.
	InCatalog bool

	outer *Appender
	leave func() // set while it holds the lock
}

type journal struct {
	Version int    `json:"version"`
	Moves   []Move `json:"moves"`
}

type innerLock struct {
	Version int    `json:"version"`
	Dir     string `json:"dir"`
}

// NewAppender makes the staging directory. It is beside a dataset that does not exist yet.
func (d Dir) NewAppender() (*Appender, error) {
	exists, err := d.Has("")
	if err != nil {
		return nil, err
	}
	parent := d.Path
	if !exists {
		parent = path.Dir(d.Path)
	}
	entries, err := d.list(parent)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, stagePrefix) && time.Since(entry.ModTime) > abandoned {
			_ = d.discard(path.Join(parent, entry.Name)) // it may be another user's
		}
	}
	id := NewID()
	a := &Appender{dir: d, stage: path.Join(parent, stagePrefix+id), id: id}
	if exists {
		return a, a.explain(d.makeBelow(a.Path("")))
	}
	return a, d.FS.MkdirAll(a.Path(""))
}

// Path is where a staged file goes.
func (a *Appender) Path(name string) string { return path.Join(a.stage, a.id, name) }

// Commit moves in all the files that plan lists, or none. It then removes the
// files that they replace. No other Appender commits until Close.
func (a *Appender) Commit(ctx context.Context, plan func() ([]Move, error)) error {
	if err := a.Lock(ctx); err != nil {
		return err
	}
	moves, err := plan()
	if err != nil {
		return err
	}
	wait, err := a.guardWait(moves)
	if err != nil {
		return err
	}
	if err := a.prepare(moves); err != nil {
		return err
	}
	err = eachGuard(moves, func(dir string, guard Staged) error {
		return a.dir.FS.Rename(a.Path(guard.From), path.Join(a.dir.Abs(dir), guard.Name))
	})
	if err != nil {
		return err
	}
	if err := clock.Sleep(ctx, wait); err != nil {
		return err
	}
	var renames errgroup.Group
	renames.SetLimit(Parallelism)
	for _, move := range moves {
		for _, file := range move.Add {
			renames.Go(func() error {
				defer crash.Point("files-appending")
				return a.dir.FS.Rename(a.Path(file.From), path.Join(a.dir.Abs(move.Dir), file.Name))
			})
		}
	}
	if err := renames.Wait(); err != nil {
		return err
	}
	if err := a.dir.FS.Remove(a.Path(journalName)); err != nil {
		// Not wrapped: it must not count as transient, since trying again could add the rows twice.
		return errors.New("the new files may or may not stay in " + a.dir.String() + "; check before running again: " + err.Error())
	}
	_ = a.dir.finishMoves(moves) // Close tries again, and reports a failure
	return nil
}

// guardWait is how long the guards stand for the readers that were listing. One that has
// passed a partition would otherwise find an append's rows only in the partitions that follow.
func (a *Appender) guardWait(moves []Move) (time.Duration, error) {
	if a.InCatalog || a.Unseen {
		return 0, nil
	}
	gaining := 0
	for _, move := range moves {
		if len(move.visibleNames()) > 0 && len(move.Remove) == 0 {
			gaining++
		}
	}
	if gaining < 2 {
		return a.dir.removalWait(moves), nil
	}
	entries, err := a.dir.list("")
	if !slices.ContainsFunc(entries, func(entry fs.Info) bool { return !isHidden(entry) }) {
		return 0, err // no reader is on its way through partitions
	}
	return ListingTime, err
}

// finishMoves removes what committed moves replace, and then their guards.
func (d Dir) finishMoves(moves []Move) error {
	for _, move := range moves {
		if err := d.removeFiles(move.Dir, move.Remove); err != nil {
			return err
		}
	}
	return d.removeGuards(moves)
}

// prepare does all that readers cannot see, so that only renames are left.
func (a *Appender) prepare(moves []Move) error {
	for _, move := range moves {
		if err := a.dir.makeBelow(a.dir.Abs(move.Dir)); err != nil {
			return a.explain(err)
		}
	}
	if !a.Unseen {
		if err := a.dir.stageGuards(a.Path(""), moves); err != nil {
			return a.explain(err)
		}
	}
	err := a.dir.writeState(a.Path(journalName), journal{version, moves})
	if err != nil || !slices.ContainsFunc(moves, func(move Move) bool { return len(move.Remove)+len(move.Guards) > 0 }) {
		return err
	}
	return a.dir.writeState(a.Path(removalsName), journal{version, moves})
}

// readJournal gives no moves for a journal that is missing, or was cut short.
func (d Dir) readJournal(name string) ([]Move, error) {
	var begun journal
	switch err := d.readState(name, &begun); {
	case errors.Is(err, errCutShort):
		return nil, nil
	case errors.Is(err, errChecksum):
		return nil, fmt.Errorf("a job on %s was killed, and the list of its files is damaged (%w); remove %s, and import "+
			"the whole table again with --delete-target-dir or --hive-overwrite", d, err, d.FS.URL(d.Abs(appendLock)))
	default:
		return begun.Moves, unlessMissing(err)
	}
}

// unfinished gives an Appender's moves, either as begun or as committed with files still to remove.
func (d Dir) unfinished(stage string) (begun, committed []Move, err error) {
	if begun, err = d.readJournal(path.Join(stage, journalName)); begun == nil && err == nil {
		committed, err = d.readJournal(path.Join(stage, removalsName))
	}
	return begun, committed, err
}

// unfinishedPaths names the files that an Appender has moved in but not committed, or replaced but not removed, and its guards.
func (d Dir) unfinishedPaths() (map[string]bool, error) {
	holders, err := d.list(appendLock)
	if len(holders) == 0 {
		return nil, err
	}
	begun, committed, err := d.unfinished(path.Join(d.Path, appendLock, holders[0].Name))
	hidden := d.guardPaths(slices.Concat(begun, committed))
	for _, move := range begun {
		for _, file := range move.Add {
			hidden[path.Join(d.Abs(move.Dir), file.Name)] = true
		}
	}
	for _, move := range committed {
		for _, name := range move.Remove {
			hidden[path.Join(d.Abs(move.Dir), name)] = true
		}
	}
	return hidden, err
}

// Lock keeps other Appenders from committing until Close, unless this process stands still for TakeoverTimeout.
func (a *Appender) Lock(ctx context.Context) (err error) {
	fsys, lock := a.dir.FS, a.dir.Abs(appendLock)
	if a.Within != "" {
		if a.outer, err = (Dir{fsys, a.Within}).NewAppender(); err != nil {
			return err
		}
		if err := a.dir.writeState(a.outer.Path(innerName), innerLock{version, a.outer.dir.Rel(a.dir.Path)}); err != nil {
			return err
		}
		if err := a.outer.Lock(ctx); err != nil {
			return err
		}
	}
	if path.Dir(a.stage) != a.dir.Path {
		// It may have been missing only between the renames of a swap.
		if err := a.dir.FinishSwap(); err != nil {
			return err
		}
		if err := fsys.MkdirAll(a.dir.Path); err != nil {
			return err
		}
	}
	for ctx.Err() == nil {
		if err := fsys.Rename(a.stage, lock); err == nil {
			a.stage = lock
			a.leave = a.dir.showLife(a.Path(""))
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return a.explain(err)
		}
		if err := a.dir.AwaitAppend(ctx); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (a *Appender) explain(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("another job replaced %s while this one ran; run this one again: %w", a.dir, err)
	}
	return err
}

// AwaitAppend waits for an Appender that is committing, and undoes one that has died.
func (d Dir) AwaitAppend(ctx context.Context) error {
	lock := d.Abs(appendLock)
	holders, err := d.list(lock)
	if err != nil {
		return err
	}
	if len(holders) > 0 {
		holder := path.Join(lock, holders[0].Name)
		if gone, err := d.awaitGone(ctx, holder); gone || err != nil {
			return err
		}
		undoer := &Appender{dir: d, stage: lock, id: NewID()}
		if err := d.FS.Rename(holder, undoer.Path("")); err != nil {
			return unlessMissing(err)
		}
		if err := undoer.awaitInner(ctx); err != nil {
			return err
		}
		return undoer.Close()
	}
	if err := unlessMissing(d.FS.Remove(lock)); err != nil {
		if holders, _ := d.list(lock); len(holders) == 0 {
			return unlessMissing(d.FS.Remove(lock))
		}
	}
	return nil
}

// awaitInner undoes what the dead holder of a table's lock left in its fixed partition.
func (a *Appender) awaitInner(ctx context.Context) error {
	var inner innerLock
	err := a.dir.readState(a.Path(innerName), &inner)
	if errors.Is(err, errChecksum) {
		return fmt.Errorf("%w; remove that file, and run the job that was killed again", err)
	}
	if err != nil {
		return unlessMissing(err)
	}
	return Dir{a.dir.FS, a.dir.Abs(inner.Dir)}.AwaitAppend(ctx)
}

// Close takes back the files of a commit that did not finish, and removes the staged ones.
func (a *Appender) Close() error {
	if a.leave != nil {
		a.leave()
	}
	if a.outer != nil {
		defer a.outer.Close()
	}
	fsys := a.dir.FS
	begun, committed, err := a.dir.unfinished(a.Path(""))
	if err != nil {
		return err
	}
	if err := a.dir.finishMoves(committed); err != nil {
		return err
	}
	for _, move := range begun {
		for _, file := range move.Add {
			// The rename does nothing for a file that is still staged, and fails once this job is fenced.
			err := fsys.Rename(path.Join(a.dir.Abs(move.Dir), file.Name), a.Path(file.From))
			if unlessMissing(err) != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	// Renamed and not removed: a job that was fenced has taken nothing back, and must leave its guards.
	err = eachGuard(begun, func(dir string, guard Staged) error {
		err := fsys.Rename(path.Join(a.dir.Abs(dir), guard.Name), a.Path(guard.From))
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		return unlessMissing(err)
	})
	if err != nil {
		return err
	}
	// In this order: without the journal the removals would be due, and with it a missing staged file would count as moved.
	for _, name := range []string{removalsName, journalName} {
		if err := unlessMissing(fsys.Remove(a.Path(name))); err != nil {
			return err
		}
	}
	err = fsys.RemoveAll(a.Path(""))
	_ = fsys.Remove(a.stage) // unless another job holds it by now
	return err
}
