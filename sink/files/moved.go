package files

import (
	"hash/maphash"

	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/schemas"
)

// movedRows finds the partitions to which a merge moves rows from others. For each change that
// replaces a row, a hash of its number is added to the old row's partition, and taken from its
// own. Where rows only change in place, nothing is left.
type movedRows struct {
	seed      maphash.Seed
	replacing rowSet   // the changes that replace a row of a file
	bySource  []uint64 // the sums, as the matcher numbers the files
	balance   map[string]uint64
	updated   map[string]bool // partitions that get such a change
	deletes   bool
}

func newMovedRows(files int) *movedRows {
	return &movedRows{seed: maphash.MakeSeed(), bySource: make([]uint64, 1+files), balance: map[string]uint64{}, updated: map[string]bool{}}
}

func (m *movedRows) replaces(change uint64, source int) {
	m.replacing.add(change)
	m.bySource[source] += maphash.Comparable(m.seed, change)
}

// watch must be given all the changes in order. It passes them on.
func (m *movedRows) watch(partitioner partfiles.Partitioner, emit func(*schemas.Batch) error) func(*schemas.Batch) error {
	var change uint64
	return func(b *schemas.Batch) error {
		for i := range b.Len() {
			switch {
			case !m.replacing.has(change):
			case b.IsDeleted(i):
				m.deletes = true
			default:
				partition, err := partitioner.Partition(b, i)
				if err != nil {
					return err
				}
				m.balance[partition] -= maphash.Comparable(m.seed, change)
				m.updated[partition] = true
			}
			change++
		}
		return emit(b)
	}
}

// mayGain reports whether a partition may get rows that others lose. A row whose key
// changes with its partition looks like a delete and an insert.
func (m *movedRows) mayGain(partition string) bool {
	return m.deletes || m.updated[partition] && m.balance[partition] != 0
}
