package dataset

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// Role ends the name of an owner's directory, and tells the one it fenced what to do.
type Role string

const (
	// Sink stays for good, so the earlier owner stops.
	Sink Role = ""
	// Visitor is a replay or a compaction. The earlier owner waits for it, and then goes on.
	Visitor Role = "-visiting"
	// Absent is what a visitor leaves behind. Anyone may take over at once.
	Absent Role = "-left"
)

const (
	ownerPrefix = "owner-"
	claimPrefix = "_ladle-claim-"
)

// Owner is the one process that may commit to a dataset.
type Owner struct {
	Dir      Dir
	id       string
	path     string
	claim    string // holds path until the first commit, in a directory that had no owner
	sequence int64
	current  string // the manifest's file
	leave    func()
}

func (d Dir) findOwner() (string, error) {
	for range 20 { // a local listing can miss an entry that is being renamed
		entries, err := d.FS.List(d.Abs(stateDir))
		if err != nil {
			return "", unlessMissing(err)
		}
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name, ownerPrefix) {
				return path.Join(d.Path, stateDir, entry.Name), nil
			}
		}
	}
	return "", fmt.Errorf("%s: %w", d, ErrDamaged)
}

// Take fences the directory's owner and finishes its last commit. Without an
// earlier owner the manifest is nil, and the first Commit claims the directory.
// With ErrDamaged there may still be an Owner, which can commit a new beginning.
func (d Dir) Take(ctx context.Context, role Role) (*Owner, *Manifest, error) {
	o := &Owner{Dir: d, id: NewID()}
	name := ownerPrefix + o.id + string(role)
	o.path = path.Join(d.Path, stateDir, name)
	for {
		earlier, err := d.findOwner()
		if errors.Is(err, ErrDamaged) && role == Visitor {
			err = d.discard(d.Abs(stateDir))
		}
		if err != nil {
			return nil, nil, err
		}
		if earlier == "" {
			o.claim = d.Abs(claimPrefix + o.id)
			o.path = path.Join(o.claim, name)
			if err := d.discardAll("", claimPrefix); err != nil {
				return nil, nil, err
			}
			return o, nil, d.FS.MkdirAll(o.path)
		}
		if strings.HasSuffix(earlier, string(Visitor)) {
			if _, err := d.awaitGone(ctx, earlier); err != nil {
				return nil, nil, err
			}
		}
		if err := d.FS.Rename(earlier, o.path); err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
	}
	crash.Point("files-taken")
	if role == Visitor {
		o.leave = d.showLife(o.path)
	}
	m, err := o.recover()
	return o, m, err
}

func (o *Owner) recover() (m *Manifest, err error) {
	if m, o.sequence, err = o.Dir.readManifest(o.path); err != nil {
		return nil, err
	}
	// Writing it again leaves one manifest, before any move depends on that.
	if err := o.record(m); err != nil {
		return nil, err
	}
	if err := o.removeEntries(func(name string) bool { return strings.HasPrefix(name, manifestPrefix) }); err != nil {
		return nil, err
	}
	if err := o.publish(m); err != nil {
		return nil, err
	}
	return m, o.removeEntries(func(name string) bool {
		return !slices.ContainsFunc(m.Changes, func(c Changes) bool { return c.Name == name })
	})
}

func (o *Owner) removeEntries(unwanted func(name string) bool) error {
	entries, err := o.Dir.FS.List(o.path)
	for _, entry := range entries {
		if err == nil && entry.Name != o.current && unwanted(entry.Name) {
			err = o.Dir.FS.RemoveAll(o.Path(entry.Name))
		}
	}
	return err
}

// ID tells this owner's files from those of all others.
func (o *Owner) ID() string { return o.id }

// Path is where a staged file goes. Its name must have no extension, or a reader's glob would match it.
func (o *Owner) Path(name string) string { return path.Join(o.path, name) }

// Commit stores a manifest and makes its moves. After an error, the next owner
// finds either the earlier manifest or this one, which it finishes.
func (o *Owner) Commit(m *Manifest) error {
	crash.Point("files-staged")
	earlier := o.current
	if err := o.record(m); err != nil {
		return err
	}
	if o.claim != "" {
		if err := o.Dir.FS.Rename(o.claim, o.Dir.Abs(stateDir)); err != nil {
			return err
		}
		o.claim, o.path = "", path.Join(o.Dir.Path, stateDir, path.Base(o.path))
	}
	crash.Point("files-manifest")
	if earlier != "" {
		if err := o.Dir.FS.Remove(o.Path(earlier)); err != nil {
			return err
		}
	}
	return o.publish(m)
}

func (o *Owner) record(m *Manifest) error {
	m.Version = version
	o.sequence++
	o.current = fmt.Sprintf("%s%012d", manifestPrefix, o.sequence)
	return o.Dir.writeState(o.Path(o.current), m)
}

func (o *Owner) publish(m *Manifest) error {
	if err := o.placeGuards(m); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(Parallelism)
	for _, move := range m.Moves {
		group.Go(func() error { return o.move(move) })
	}
	err := group.Wait()
	if err == nil {
		err = o.Dir.removeGuards(m.Moves)
	}
	for _, move := range m.Moves {
		if err == nil && len(move.Add) == 0 && len(move.Remove) > 0 {
			o.Dir.removeEmpty(o.Dir.Abs(move.Dir))
		}
	}
	return err
}

func (o *Owner) move(move Move) error {
	fsys, dir := o.Dir.FS, o.Dir.Abs(move.Dir)
	if len(move.Add)+len(move.Remove) == 0 {
		return o.makeDir(dir)
	}
	if move.Rename != nil {
		if err := unlessMissing(fsys.Rename(path.Join(dir, move.Rename.From), path.Join(dir, move.Rename.To))); err != nil {
			return err
		}
	}
	overwritten := move.overwritten()
	for i, file := range move.Add {
		to, rename := path.Join(dir, file.Name), fsys.Rename
		if i < len(overwritten) {
			to, rename = path.Join(dir, overwritten[i]), fsys.Replace
		}
		if err := o.moveOut(file.From, to, rename); err != nil {
			return err
		}
		crash.Point("files-moved")
		if i < len(overwritten) {
			if err := unlessMissing(fsys.Rename(to, path.Join(dir, file.Name))); err != nil {
				return err
			}
		}
	}
	return o.Dir.removeFiles(dir, move.Remove[len(overwritten):])
}

// moveOut publishes a staged file, unless that was done before a crash.
func (o *Owner) moveOut(staged, to string, rename func(from, to string) error) error {
	err := rename(o.Path(staged), to)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if waiting, err := o.Dir.Has(o.Path(staged)); err != nil {
		return err
	} else if !waiting {
		return o.Check()
	}
	if err := o.makeDir(path.Dir(to)); err != nil {
		return err
	}
	return rename(o.Path(staged), to)
}

func (o *Owner) makeDir(dir string) error {
	if dir == o.Dir.Path {
		return nil
	}
	return o.Dir.makeBelow(dir)
}

// Check fails if the directory has been taken over, replaced or removed.
func (o *Owner) Check() error {
	if held, err := o.Dir.Has(o.path); held || err != nil {
		return err
	}
	successor, err := o.Dir.findOwner()
	if err != nil {
		return err
	}
	if successor == "" {
		swapping, err := o.Dir.Has(o.Dir.stagingParent())
		if err != nil {
			return err
		}
		if swapping {
			return fmt.Errorf("%s is being replaced: %w", o.Dir, fault.ErrReopen)
		}
		if successor, err = o.Dir.findOwner(); err != nil { // the swap may have ended meanwhile
			return err
		}
	}
	switch {
	case successor == "":
		return fmt.Errorf("%s was removed while the job ran; rebuild it with ladle replay", o.Dir)
	case strings.HasSuffix(successor, string(Visitor)) || strings.HasSuffix(successor, string(Absent)):
		return fmt.Errorf("%s was replayed or compacted: %w", o.Dir, fault.ErrReopen)
	}
	return fmt.Errorf("%s: %w", o.Dir, fault.ErrFenced)
}

// Explain replaces an error by the loss of the directory, if that is what caused it.
func (o *Owner) Explain(err error) error {
	if err == nil {
		return nil
	}
	if o.claim != "" {
		if owned, _ := o.Dir.Owned(); owned {
			return fmt.Errorf("%s: %w", o.Dir, fault.ErrFenced)
		}
		return err
	}
	if lost := o.Check(); lost != nil && !fault.IsTransient(lost) {
		return lost
	}
	return err
}

// Leave lets a waiting sink go on after a visit, and removes a claim that came to nothing.
func (o *Owner) Leave() {
	if o.leave != nil {
		o.leave()
		o.leave = nil
	}
	// Whatever fails here, the next owner waits for TakeoverTimeout or removes the claim.
	if o.claim != "" {
		_ = o.Dir.FS.RemoveAll(o.claim)
	} else if name, visiting := strings.CutSuffix(o.path, string(Visitor)); visiting {
		_ = o.Dir.FS.Rename(o.path, name+string(Absent))
	}
}
