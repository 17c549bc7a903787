package files

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// follower keeps a dataset in step with a topic.
type follower struct {
	*target
	plan      stream.Plan
	role      dataset.Role
	committer committer

	owner    *dataset.Owner
	manifest *dataset.Manifest // as last committed
	layout   *layout
	stage    *stage
	lanes    lanes
	pending  atomic.Bool

	smallFiles map[string]int // by partition; a missing one has not been listed yet
	grown      map[string]int // files added to each partition since the last look for small ones
	tableBytes int64          // as last measured, or 0
	mergeAfter time.Time
	guardAfter time.Time // when readers have had their share of the time since guards last stood
}

func newFollower(t *target, plan stream.Plan) *follower {
	f := &follower{target: t, plan: plan}
	f.committer = t.publisher.newCommitter(f)
	return f
}

func (f *follower) check(ctx context.Context) (string, error) {
	if _, err := f.checkPlace(); err != nil {
		return "", err
	}
	current, err := f.dir.Swapping()
	if err != nil {
		return "", err
	}
	stored, err := current.Peek()
	if err != nil {
		return "", err
	}
	if _, err := f.fit(ctx, stored); err != nil {
		return "", err
	}
	return fmt.Sprintf("keep %s in step: %s", f.target, f.layout.summary()), nil
}

// fit sets the layout, and refuses a target that cannot go on with it. It
// reports whether the target holds rows from elsewhere.
func (f *follower) fit(ctx context.Context, stored *dataset.Manifest) (adopted bool, err error) {
	if stored != nil {
		if err := f.checkStored(stored); err != nil {
			return false, err
		}
	}
	if f.layout, err = f.newLayout(ctx, f.plan.Table, stored, Layout{Live: true, Replace: stored != nil && stored.Replaces}); err != nil {
		return false, err
	}
	if stored != nil {
		if difference := f.layout.differenceFrom(stored); difference != "" {
			return false, fmt.Errorf("%s %s; give the same flags as before, or rebuild it with ladle replay and the new ones"+remedy.ReplayEffect, f.target, difference)
		}
		return stored.Adopted, nil
	}
	files, err := f.publisher.existingFiles(ctx)
	if err != nil || len(files) == 0 {
		return false, err
	}
	repeats, err := f.wouldRepeat(ctx, files)
	switch {
	case err != nil:
		return false, err
	case !f.Adopt || repeats:
		// Another sink may have begun since the manifest was looked for.
		if stored, _ := f.dir.Peek(); stored != nil {
			return f.fit(ctx, stored)
		}
		return false, f.errForeignFile(files[0])
	}
	for _, file := range slices.CompactFunc(slices.Clone(files), func(a, b dataset.File) bool { return a.Partition == b.Partition }) {
		if file.Partition != "" {
			if err := f.checkUnowned(dataset.Dir{FS: f.dir.FS, Path: path.Dir(file.Path)}); err != nil {
				return false, err
			}
		}
	}
	return true, f.layout.checkFiles(ctx, f.dir, files)
}

// wouldRepeat reports whether adopting some files could give a row twice: the topic has
// the whole table, and its rows are added to those of the files without matching their keys.
func (f *follower) wouldRepeat(ctx context.Context, files []dataset.File) (bool, error) {
	if !f.Adopt || f.layout.merges || f.plan.Partial {
		return false, nil
	}
	return f.layout.hasRows(ctx, f.dir, files)
}

func (f *follower) errForeignFile(file dataset.File) error {
	return fmt.Errorf("%s holds files that this sink did not write, such as %s; %s, or choose another directory",
		f.target, path.Join(file.Partition, file.Name), f.adoptAdvice())
}

// adoptAdvice says what to do with files from elsewhere. Only a sink that merges matches their rows with the topic's.
func (f *follower) adoptAdvice() string {
	switch {
	case f.layout.merges:
		return "take them over with --adopt, which keeps each of their rows until the topic has one with its key"
	case f.plan.Partial:
		return "take them over with --adopt, which repeats any of their rows that the topic has too"
	}
	return "taking them over would repeat each row that the topic has too, so replace them by the topic's rows with ladle replay --adopt, " +
		"or keep them and follow a topic that was published from the last value in them"
}

// checkStored refuses a manifest that this sink cannot go on from.
func (f *follower) checkStored(stored *dataset.Manifest) error {
	if topic := stored.Position.Topic; topic != nil && topic.Name != f.plan.Topic {
		return fmt.Errorf("%s follows topic %s, not %s; choose another directory, or rebuild this one with ladle replay"+remedy.ReplayEffect,
			f.target, topic.Name, f.plan.Topic)
	}
	return f.committer.checkManifest(stored)
}

func (f *follower) open(ctx context.Context) (offsets.Position, error) {
	err := f.dir.FinishSwap()
	if err != nil {
		return offsets.Position{}, err
	}
	f.owner, f.manifest, err = f.dir.Take(ctx, f.role)
	if err == nil && f.manifest == nil {
		err = f.dir.AwaitAppend(ctx) // or a killed one's files and guards would stay for good
	}
	if err == nil {
		err = f.resume(ctx)
	}
	if err != nil {
		return offsets.Position{}, f.explain(err)
	}
	return f.manifest.Position, nil
}

func (f *follower) resume(ctx context.Context) error {
	if err := f.committer.refresh(ctx); err != nil {
		return err
	}
	adopted, err := f.fit(ctx, f.manifest)
	if err != nil {
		return err
	}
	return f.begin(ctx, adopted)
}

// begin commits the layout.
func (f *follower) begin(ctx context.Context, adopted bool) error {
	if f.manifest == nil {
		f.manifest = &dataset.Manifest{}
	}
	next := f.layout.describe(f.manifest.Next())
	next.Adopted = adopted
	latest := time.Now().Add(f.RetainReplaced) // which may have been shortened
	next.RewriteAfter, next.FoldAfter = clock.Earlier(next.RewriteAfter, latest), clock.Earlier(next.FoldAfter, latest)
	if err := f.committer.prepare(ctx, next); err != nil {
		return err
	}
	f.stage = newStage(f.target, f.layout, func(name string) (string, error) { return f.owner.Path(name), nil })
	f.lanes, f.smallFiles, f.grown = newLanes(f.stage, f.plan.Lanes, !next.Adopted), map[string]int{}, map[string]int{}
	return f.apply(ctx, next)
}

func (f *follower) explain(err error) error {
	if f.owner == nil {
		return err
	}
	return f.owner.Explain(err)
}

// pendingName is an empty file that tells verify of rows on their way, since those
// of a partitioned table may wait for the commit without any file of their own.
const pendingName = "pending"

func (f *follower) write(lane int, b *schemas.Batch) error {
	if err := f.markPending(); err != nil {
		return f.explain(err)
	}
	return f.explain(f.lanes.write(lane, b))
}

func (f *follower) markPending() error {
	if f.owner == nil || len(f.layout.keys) == 0 {
		return nil
	}
	marked := f.pending.Swap(true)
	if marked {
		return nil
	}
	return fs.WriteFile(f.dir.FS, f.owner.Path(pendingName), nil)
}

func (f *follower) clearPending() error {
	marked := f.pending.Swap(false)
	if !marked {
		return nil
	}
	return f.dir.FS.Remove(f.owner.Path(pendingName))
}

func (f *follower) commit(ctx context.Context, p offsets.Position) error {
	grown, err := f.store(ctx, p)
	if err == nil {
		err = f.clearPending()
	}
	if err == nil {
		err = f.committer.audit(ctx)
	}
	if err == nil {
		err = f.maintain(ctx, grown, !time.Now().Before(f.mergeAfter) && f.mayReplace())
	}
	return f.explain(err)
}

// store commits the rows and the position. It returns the new data files, by partition.
func (f *follower) store(ctx context.Context, p offsets.Position) (map[string][]stagedFile, error) {
	changes, err := f.lanes.flush()
	if err != nil {
		return nil, err
	}
	staged := f.stage.take()
	if len(staged) == 0 && len(changes) == 0 && samePosition(p, f.manifest.Position) {
		return nil, f.owner.Check()
	}
	next := f.manifest.Next()
	next.Position, next.Changes = p, append(next.Changes, changes...)
	if err := f.place(next, staged, nil); err != nil {
		return nil, err
	}
	if err := f.guard(next); err != nil {
		return nil, err
	}
	if len(changes) > 0 && next.Live.Dir != "" {
		next.Live.Commit++
		if err := f.addLive(ctx, next, changes, next.Live.Commit); err != nil {
			return nil, err
		}
	}
	return staged, f.apply(ctx, next)
}

// addLive adds to a manifest the file that shows some changes in the catalog's view.
func (f *follower) addLive(ctx context.Context, next *dataset.Manifest, changes []dataset.Changes, commit int64) error {
	name, err := f.stage.stageLive(ctx, changes, commit)
	if err == nil {
		next.Moves = append(next.Moves, dataset.Move{Dir: next.Live.Dir, Add: []dataset.Staged{{From: name, Name: "changes-" + name[1:]}}})
	}
	return err
}

func samePosition(a, b offsets.Position) bool {
	first, err := json.Marshal(a)
	second, _ := json.Marshal(b)
	return err == nil && slices.Equal(first, second)
}

// place adds to a manifest the moves that put staged files in the place of others.
func (f *follower) place(next *dataset.Manifest, staged map[string][]stagedFile, replaced map[string][]dataset.File) error {
	moves := map[string]dataset.Move{}
	for partition, files := range staged {
		move := dataset.Move{Dir: partition}
		for _, file := range files {
			move.Add = append(move.Add, dataset.Staged{From: file.Name, Name: "part-" + file.Name[1:] + f.layout.extension()})
		}
		moves[partition] = move
	}
	for partition, files := range replaced {
		move := dataset.Move{Dir: partition, Add: moves[partition].Add}
		for _, file := range files {
			move.Remove = append(move.Remove, file.Name)
			delete(next.Ranges, file.ID())
		}
		moves[partition] = move
	}
	if err := f.committer.redirect(next, moves); err != nil {
		return err
	}
	for _, move := range moves {
		next.Moves = append(next.Moves, move)
	}
	return nil
}

func (f *follower) guard(next *dataset.Manifest) error {
	if !f.committer.needsGuards() {
		return nil
	}
	return f.owner.Guard(next)
}

// apply commits a manifest, and does all that it says.
func (f *follower) apply(ctx context.Context, next *dataset.Manifest) error {
	if err := f.owner.Commit(next); err != nil {
		return err
	}
	earlier := f.manifest.Dirs
	f.manifest = next
	if next.Wait > 0 {
		f.guardAfter = time.Now().Add(restPerMerge * next.Wait)
	}
	return f.committer.announce(ctx, earlier)
}

func (f *follower) finish(ctx context.Context) error { return f.explain(f.maintain(ctx, nil, true)) }

// close leaves uncommitted files for the next owner to remove, since only the manifest says which they are.
func (f *follower) close() error {
	f.lanes.close()
	if f.owner != nil {
		f.owner.Leave()
	}
	return nil
}
