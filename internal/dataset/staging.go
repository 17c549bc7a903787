package dataset

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fs"
)

const (
	newPrefix = "new-"
	oldPrefix = "old-"
	// heldPrefix names the old dataset until SwapIf has looked at it. A swap that stops there is undone.
	heldPrefix = "held-"
)

// StagingDir is a directory in which a dataset's replacement is built.
type StagingDir struct {
	Dir
	target Dir
	id     string
}

func (d Dir) stagingParent() string {
	return path.Join(path.Dir(d.Path), "."+path.Base(d.Path)+".ladle")
}

// BuildBeside starts a replacement for Swap or Place.
func (d Dir) BuildBeside() (*StagingDir, error) {
	if err := d.FinishSwap(); err != nil {
		return nil, err
	}
	return d.build(d.stagingParent())
}

// BuildWithin starts a replacement that a catalog will be switched to.
func (d Dir) BuildWithin() (*StagingDir, error) { return d.build(d.Abs(DataDir)) }

// build removes what earlier builds left. One that still runs then fails.
func (d Dir) build(parent string) (*StagingDir, error) {
	if err := d.discardAll(parent, newPrefix); err != nil {
		return nil, err
	}
	id := NewID()
	staging := &StagingDir{Dir{d.FS, path.Join(parent, newPrefix+id)}, d, id}
	return staging, d.FS.MkdirAll(staging.Path)
}

// NewVersion names a directory, relative to the dataset, for a catalog to be switched to.
func NewVersion() string { return path.Join(DataDir, "v-"+NewID()) }

// Arrange moves files that were staged in the replacement to their places in it.
func (s *StagingDir) Arrange(move Move) error {
	if move.Dir != "" {
		if err := s.makeBelow(s.Abs(move.Dir)); err != nil {
			return err
		}
	}
	for _, file := range move.Add {
		if err := s.FS.Rename(s.Abs(file.From), path.Join(s.Path, move.Dir, file.Name)); err != nil {
			return err
		}
	}
	return nil
}

// Disown removes the manifest of a replacement that is to join another dataset.
func (s *StagingDir) Disown() error { return s.FS.RemoveAll(s.Abs(stateDir)) }

// Place makes the replacement the dataset. It gives fs.ErrExist if there is one already.
func (s *StagingDir) Place() error {
	crash.Point("files-built")
	return s.FS.Rename(s.Path, s.target.Path)
}

// Swap puts the replacement in the place of the dataset, if there is one.
func (s *StagingDir) Swap() error { return s.SwapIf(nil) }

// SwapIf is Swap with a last look at the old dataset, once no other job can add to it. An error puts it back.
func (s *StagingDir) SwapIf(look func(old Dir) error) error {
	crash.Point("files-built")
	if _, err := s.FS.Stat(s.Path); err != nil {
		return fmt.Errorf("another job is replacing %s: %w", s.target, err)
	}
	old := path.Join(path.Dir(s.Path), oldPrefix+s.id)
	held := old
	if look != nil {
		held = path.Join(path.Dir(s.Path), heldPrefix+s.id)
	}
	if err := s.FS.Rename(s.target.Path, held); errors.Is(err, fs.ErrNotExist) {
		return s.Place()
	} else if err != nil {
		return errors.Join(err, s.restore(held))
	}
	if look != nil {
		err := look(Dir{s.FS, held})
		if err == nil {
			err = s.FS.Rename(held, old)
		}
		if err != nil {
			return errors.Join(err, s.restore(held), s.restore(old))
		}
	}
	crash.Point("files-swapping")
	s.awaitListers(old)
	if err := s.FS.Rename(s.Path, s.target.Path); err != nil && !s.finishedByAnother(old) {
		return errors.Join(err, s.restore(old))
	}
	crash.Point("files-swapped")
	if err := s.discard(old); err != nil {
		slog.Warn("the replaced files could not be removed; the next run will try again", "dir", s.FS.URL(old), "error", err)
	}
	return nil
}

// awaitListers keeps a partitioned dataset missing until the readers that were listing it are
// done. They skip a missing partition, so they must not find the later ones there again.
func (d Dir) awaitListers(old string) {
	entries, _ := d.list(old) // the next step reports what is wrong
	if slices.ContainsFunc(entries, func(entry fs.Info) bool { return entry.IsDir && !isHidden(entry) }) {
		time.Sleep(ListingTime)
	}
}

func (s *StagingDir) restore(old string) error { return unlessMissing(s.FS.Rename(old, s.target.Path)) }

// finishedByAnother reports whether a sink that reopened between the two renames made the second.
func (s *StagingDir) finishedByAnother(old string) bool {
	waiting, err := s.Has(s.Path)
	replaced, _ := s.Has(old)
	placed, _ := s.target.Has("")
	return err == nil && !waiting && replaced && placed
}

// Close removes the replacement unless it was used.
func (s *StagingDir) Close() error {
	// In the middle of a swap, the next run decides.
	if swapping, err := s.Has(path.Join(path.Dir(s.Path), oldPrefix+s.id)); swapping || err != nil {
		return err
	}
	err := s.discard(s.Path)
	_ = s.FS.Remove(path.Dir(s.Path)) // unless it holds more
	return err
}

// FinishSwap mends a directory whose Swap was killed between its renames.
func (d Dir) FinishSwap() error {
	entries, err := d.list(d.stagingParent())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if held := path.Join(d.stagingParent(), entry.Name); strings.HasPrefix(entry.Name, heldPrefix) {
			if err := unlessMissing(d.FS.Rename(held, d.Path)); err != nil {
				return fmt.Errorf("the files of %s are in %s, where a merge left them; move them back: %w", d, d.FS.URL(held), err)
			}
		}
		id, isOld := strings.CutPrefix(entry.Name, oldPrefix)
		if !isOld {
			continue
		}
		old, built := path.Join(d.stagingParent(), entry.Name), path.Join(d.stagingParent(), newPrefix+id)
		d.awaitListers(old) // the swap may be a running job's
		err := d.FS.Rename(built, d.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			if err = unlessMissing(d.FS.Rename(old, d.Path)); errors.Is(err, fs.ErrExist) {
				err = d.discard(old)
			}
		case errors.Is(err, fs.ErrExist):
			var waiting bool
			if waiting, err = d.Has(built); waiting {
				err = fmt.Errorf("%s was created again while Ladle was replacing it; remove it to get the new data, "+
					"or remove %s to keep it", d, d.FS.URL(d.stagingParent()))
			} else if err == nil {
				err = d.discard(old)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Swapping is the replacement that FinishSwap would put in place, or else the directory itself.
func (d Dir) Swapping() (Dir, error) {
	if exists, err := d.Has(""); exists || err != nil {
		return d, err
	}
	entries, err := d.list(d.stagingParent())
	found := d
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name, heldPrefix) {
			found.Path = path.Join(d.stagingParent(), entry.Name)
		} else if id, isOld := strings.CutPrefix(entry.Name, oldPrefix); isOld {
			found.Path = path.Join(d.stagingParent(), newPrefix+id)
			if built, _ := found.Has(""); !built {
				found.Path = path.Join(d.stagingParent(), entry.Name)
			}
		}
	}
	return found, err
}
