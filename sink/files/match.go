package files

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/schemas"
)

// rowSet is a set of row numbers.
type rowSet []uint64

func (s *rowSet) add(row uint64) {
	if missing := int(row/64) + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]uint64, missing)...)
	}
	(*s)[row/64] |= 1 << (row % 64)
}

func (s rowSet) has(row uint64) bool { return row/64 < uint64(len(s)) && s[row/64]>>(row%64)&1 == 1 }

// keyHash stands for a key. At 128 bits with fresh seeds, a collision among a
// trillion keys is far less likely than an unnoticed fault in the hardware.
type keyHash [2]uint64

// place is a row's number, with its source above rowBits: 0 for the changes, and then each file.
type place uint64

const rowBits = 40

// matcher finds the rows that a later change replaces. It is given all the
// changes in order, and then the files. When the changed keys do not fit in
// memory, both go to buckets in a spool, which are matched one at a time.
type matcher struct {
	seeds    [2]maphash.Seed
	latest   map[keyHash]place
	buckets  []partfiles.Run
	spool    *partfiles.Spool
	replaced []rowSet   // by source
	moved    *movedRows // may be nil
}

func (t *target) newMatcher(changes int64, files int) *matcher {
	m := &matcher{
		seeds:  [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		latest: make(map[keyHash]place, min(changes, t.tuning.mergeKeys)),
		spool:  t.Memory.NewSpool(t.tuning.mergeSpool), replaced: make([]rowSet, 1+files),
	}
	if changes > t.tuning.mergeKeys {
		m.buckets = make([]partfiles.Run, changes/t.tuning.mergeKeys+1)
	}
	return m
}

func (m *matcher) add(key []byte, source int, row uint64) error {
	hash := keyHash{maphash.Bytes(m.seeds[0], key), maphash.Bytes(m.seeds[1], key)}
	at := place(uint64(source)<<rowBits | row)
	if m.buckets == nil {
		m.match(hash, at)
		return nil
	}
	var record [24]byte
	binary.LittleEndian.PutUint64(record[:], hash[0])
	binary.LittleEndian.PutUint64(record[8:], hash[1])
	binary.LittleEndian.PutUint64(record[16:], uint64(at))
	return m.spool.Add(&m.buckets[hash[0]%uint64(len(m.buckets))], record[:])
}

func (m *matcher) match(hash keyHash, at place) {
	loser, found := m.latest[hash]
	if at>>rowBits == 0 {
		m.latest[hash] = at
	} else {
		if found && m.moved != nil {
			m.moved.replaces(uint64(loser), int(at>>rowBits))
		}
		loser = at
	}
	if found {
		m.replaced[loser>>rowBits].add(uint64(loser) & (1<<rowBits - 1))
	}
}

// finish completes replaced.
func (m *matcher) finish() error {
	for i := range m.buckets {
		clear(m.latest)
		err := m.spool.Drain(&m.buckets[i], func(record []byte) error {
			number := binary.LittleEndian.Uint64
			m.match(keyHash{number(record), number(record[8:])}, place(number(record[16:])))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// keySummary condenses keys into numbers that lie close together when the keys
// were issued close together, as ids mostly are. Any number would be correct; a
// good one lets a merge skip files. Manifests store ranges of them, so the
// formula cannot change within a version.
type keySummary struct {
	table  *schemas.Table
	values []schemas.Value
	bounds dataset.Range
	each   []int64 // every number, if its capacity allows
	sorted bool
}

func newKeySummary(keyTable *schemas.Table, room int64) *keySummary {
	return &keySummary{
		table: keyTable, values: make([]schemas.Value, len(keyTable.Columns)),
		bounds: dataset.Range{math.MaxInt64, math.MinInt64}, each: make([]int64, 0, room),
	}
}

func (s *keySummary) add(key []byte) error {
	if err := s.table.Decode(key, s.values); err != nil {
		return err
	}
	var number int64
	for i, v := range s.values {
		switch kind := s.table.Columns[i].Kind; {
		case v.Null:
		case kind == schemas.Decimal || kind >= schemas.Bytes:
			var tail int64
			for _, c := range v.Bytes[max(len(v.Bytes)-8, 0):] {
				tail = tail<<8 | int64(c)
			}
			number += tail
		default:
			number += v.Int
		}
	}
	s.bounds = dataset.Range{min(s.bounds[0], number), max(s.bounds[1], number)}
	if cap(s.each) > 0 {
		s.each = append(s.each, number)
	}
	return nil
}

// overlaps reports whether a file with that range may hold one of the keys.
func (s *keySummary) overlaps(r dataset.Range) bool {
	if len(s.each) == 0 {
		return s.bounds[0] <= r[1] && r[0] <= s.bounds[1]
	}
	if !s.sorted {
		slices.Sort(s.each)
		s.sorted = true
	}
	i, _ := slices.BinarySearch(s.each, r[0])
	return i < len(s.each) && s.each[i] <= r[1]
}
