package dataset

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const manifestPrefix = "manifest-"

// ErrDamaged means that a directory's manifest cannot be read.
var ErrDamaged = errors.New("its manifest is damaged, so its position is unknown; rebuild it with ladle replay" + remedy.ReplayEffect)

// Manifest is a dataset's state after a commit. It does not list the data
// files: they are whatever the directories hold, so users may move them away.
type Manifest struct {
	Version  int              `json:"version"`
	Position offsets.Position `json:"position"`

	Table     *schemas.Table `json:"table"`     // the whole row
	FileTable *schemas.Table `json:"fileTable"` // the columns in the files
	Keys      []Key          `json:"keys,omitempty"`
	Format    FormatSpec     `json:"format"`
	History   bool           `json:"history,omitempty"`
	Adopted   bool           `json:"adopted,omitempty"` // it holds rows that did not come from the topic

	Changes []Changes        `json:"changes,omitempty"` // oldest first
	Ranges  map[string]Range `json:"ranges,omitempty"`  // by File.ID

	// The rest of the state is set only with a catalog. Paths are as Dir.Rel gives them.
	Catalog string            `json:"catalog,omitempty"`
	Dirs    map[string]string `json:"dirs,omitempty"` // by partition
	Live    Live              `json:"live,omitzero"`
	// RewriteAfter and FoldAfter are when there is room again for replaced data files, and for replaced changes.
	RewriteAfter time.Time `json:"rewriteAfter,omitzero"`
	FoldAfter    time.Time `json:"foldAfter,omitzero"`
	// Renamed has the catalog's names for the columns of Table that it spells otherwise.
	Renamed map[string]string `json:"renamed,omitempty"`

	// What this commit does. Recovery does it again.
	Moves    []Move        `json:"moves,omitempty"`
	Wait     time.Duration `json:"wait,omitempty"`     // how long the guards stand before the moves
	Switched []string      `json:"switched,omitempty"` // partitions that the catalog must add or switch
	Dropped  []string      `json:"dropped,omitempty"`  // partitions that it must forget
	Replaces bool          `json:"replaces,omitempty"` // the catalog must take the schema and format as they are
}

// Key is a partition key whose value comes from the row.
type Key struct {
	Name   string `json:"name"`
	Column string `json:"column"`
	Unit   string `json:"unit,omitempty"` // year, month, day or hour; empty for the column's own value
}

// String is the key as --partition-by takes it.
func (k Key) String() string {
	if k.Unit == "" {
		return k.Column
	}
	return fmt.Sprintf("%s=%s(%s)", k.Name, k.Unit, k.Column)
}

// Live is where a catalog's view finds the unmerged changes, and how far it shows them.
type Live struct {
	Dir    string `json:"dir"`
	Commit int64  `json:"commit"`
}

// Changes is a file of unmerged changes, in the owner's directory.
type Changes struct {
	Name string `json:"name"`
	Rows int64  `json:"rows"`
}

// Range bounds a number computed from each key in a data file, so that a merge can skip the file.
type Range [2]int64

// Move puts staged files into a directory, in place of others.
type Move struct {
	Dir    string   `json:"dir"`
	Add    []Staged `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
	// Guards stand in the directory from before a commit's first move until after its last.
	Guards []Staged `json:"guards,omitempty"`
	Rename *Rename  `json:"rename,omitempty"`
}

// Rename gives a file that stays in its directory a new name.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// overwritten is the old files whose places the first new ones take by one rename each. Under
// guards there are none, so that no name stands for two contents. Version 1 had no guards.
func (m Move) overwritten() []string {
	if len(m.Guards) > 0 {
		return nil
	}
	return m.Remove[:min(len(m.Add), len(m.Remove))]
}

// Staged is a file in the owner's directory, and the name that it will get.
type Staged struct {
	From string `json:"from"`
	Name string `json:"name"`
}

// Next is a copy to change for the next commit.
func (m *Manifest) Next() *Manifest {
	next := *m
	next.Moves, next.Switched, next.Dropped = nil, nil, nil
	next.Replaces, next.Wait = false, 0
	next.Changes, next.Ranges, next.Dirs = slices.Clone(m.Changes), map[string]Range{}, map[string]string{}
	maps.Copy(next.Ranges, m.Ranges)
	maps.Copy(next.Dirs, m.Dirs)
	return &next
}

// Unmerged counts the changes that the data files do not show yet.
func (m *Manifest) Unmerged() (rows int64) {
	for _, c := range m.Changes {
		rows += c.Rows
	}
	return rows
}

// Peek reads the manifest without taking the directory over. It is nil if no sink owns it.
func (d Dir) Peek() (*Manifest, error) {
	m, _, err := d.peek()
	return m, err
}

func (d Dir) peek() (m *Manifest, owner string, err error) {
	// A commit or a takeover between the listing and the reading makes a file vanish.
	for range 20 {
		if owner, err = d.findOwner(); owner == "" {
			return nil, "", err
		}
		if m, _, err = d.readManifest(owner); !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
			break
		}
	}
	return m, owner, err
}

// readManifest gives the newest manifest that is whole, and the greatest number
// in use. The one before is removed ahead of a commit's first move, so falling
// back to it never repeats a row.
func (d Dir) readManifest(owner string) (m *Manifest, greatest int64, err error) {
	entries, err := d.FS.List(owner)
	if err != nil {
		return nil, 0, err
	}
	damage := fmt.Errorf("%s: %w", d, ErrDamaged)
	for _, entry := range slices.Backward(entries) {
		number, isManifest := strings.CutPrefix(entry.Name, manifestPrefix)
		if !isManifest {
			continue
		}
		sequence, _ := strconv.ParseInt(number, 10, 64)
		greatest = max(greatest, sequence)
		m = new(Manifest)
		err := d.readState(path.Join(owner, entry.Name), m)
		switch {
		case errors.Is(err, errChecksum):
			damage = fmt.Errorf("%w (%w)", damage, err)
		case err != nil:
			return nil, greatest, err
		case m.Table != nil && m.FileTable != nil:
			return m, greatest, nil
		}
	}
	return nil, greatest, damage
}
