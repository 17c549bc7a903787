package table

import (
	"github.com/zeebo/xxh3"

	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// deletedVersion is the version of every tombstone. Its bits are arbitrary.
const deletedVersion = 0xde1e7ed0ff5e7

// sighter hashes rows, as they are sent, into what memory keeps of them.
// Positions store some of these hashes, so they must not change between releases.
type sighter struct {
	table    *schemas.Table
	identity []int // none where a row is known by all its values
	changing bool  // a row whose values change is sent again
	sharing  bool  // rows may share the table's key
	added    []offsets.AddedColumn
	flag     *snapshot.DeleteFlag
	check    checkColumn
	checkAt  int // -1 to leave out the check value
	values   []schemas.Value
	scratch  []byte
}

func (s *Source) snapshotSighter() *sighter {
	return &sighter{
		table: s.Out, identity: s.identity(), changing: s.Incremental == LastModified, sharing: s.hasVersions(),
		added: s.added, flag: s.NewDeleteFlag(), checkAt: -1, values: make([]schemas.Value, len(s.Out.Columns)),
	}
}

func (s *Source) pollSighter() *sighter {
	polled := s.snapshotSighter()
	polled.checkAt = s.Out.Index(s.check.Name)
	polled.check = checkColumn{s.Out.Columns[polled.checkAt]}
	return polled
}

func (s *sighter) sight(row []byte) (offsets.Sighting, error) {
	var seen offsets.Sighting
	if err := s.table.Decode(row, s.values); err != nil {
		return seen, err
	}
	if s.checkAt >= 0 {
		var err error
		if seen.Value, err = s.check.valueOf(s.values[s.checkAt]); err != nil {
			return seen, &schemas.ValueError{Table: s.table.Name, Column: s.check.Name, Where: s.table.DescribeKey(s.values), Err: err}
		}
	}
	var hash xxh3.Uint128
	if len(s.identity) == 0 {
		hash = xxh3.Hash128(s.content(s.withoutAdded(row, seen.Value)))
	} else {
		hash = xxh3.Hash128(s.encode(s.identity))
		seen.Version = seen.Value.Lo // an appended row is sent once, whatever happens to it later
		if s.changing {
			seen.Version = xxh3.Hash(s.content(row))
		}
	}
	if s.sharing { // so that a Resume takes the rows of one key in one share, in order
		hash.Hi = xxh3.Hash(s.encode(s.table.Key))
	}
	seen.Identity = [2]uint64{hash.Lo, hash.Hi}
	return seen, nil
}

func (s *sighter) encode(columns []int) []byte {
	s.scratch = s.scratch[:0]
	for _, i := range columns {
		s.scratch = schemas.AppendValue(s.scratch, s.table.Columns[i].Kind, s.values[i])
	}
	return s.scratch
}

// withoutAdded is a row with NULL in the columns that it may have been sent without.
func (s *sighter) withoutAdded(row []byte, v offsets.Value) []byte {
	changed := false
	for _, added := range s.added {
		if s.checkAt < 0 || added.UpTo != nil && v.Cmp(*added.UpTo) <= 0 {
			s.values[s.table.Index(added.Name)], changed = schemas.Value{Null: true}, true
		}
	}
	if !changed {
		return row
	}
	s.scratch = s.scratch[:0]
	for i, column := range s.table.Columns {
		s.scratch = schemas.AppendValue(s.scratch, column.Kind, s.values[i])
	}
	return s.scratch
}

// content is a row without its final NULLs, so that adding a column changes no hash.
func (s *sighter) content(row []byte) []byte {
	for i := len(s.values) - 1; i >= 0 && s.values[i].Null; i-- {
		row = row[:len(row)-1]
	}
	return row
}

// sightSent is for a row that goes to the topic or comes from it. A tombstone, and
// a row without a check value, get one that no poll reads.
func (s *sighter) sightSent(b *schemas.Batch, i int) (offsets.Sighting, error) {
	seen, err := s.sight(b.Row(i))
	if b.IsDeleted(i) {
		seen.Version, seen.Deleted = deletedVersion, true
	}
	if s.checkAt >= 0 && (seen.Deleted || s.values[s.checkAt].Null) {
		seen.Value = beyondAll.Neg()
	}
	return seen, err
}

// keep drops from a batch the rows that admit refuses.
func (s *sighter) keep(b *schemas.Batch, admit func(offsets.Sighting) bool) error {
	return snapshot.KeepRows(b, func(row []byte) (bool, error) {
		seen, err := s.sight(row)
		if err != nil {
			return false, err
		}
		if seen.Deleted, err = s.flag.IsSet(row); seen.Deleted {
			seen.Version = deletedVersion
		}
		return err == nil && admit(seen), err
	})
}
