package table

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/compare"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// mender rereads the keys that differed, a group at a time, and publishes those that still do.
type mender struct {
	*round
	mayDelete bool
	byKey     bool // an index finds the keys; otherwise each group costs a scan
	form      *compare.Form
	flag      *snapshot.DeleteFlag
	keys      *schemas.Table
	tombstone *schemas.Projection
	rereading *schemas.Projection

	group   map[compare.Hash]suspect
	out     schemas.Batch
	scratch []byte
}

// suspect is a key that differed.
type suspect struct {
	key       []byte
	scanned   compare.State // what the table held then
	published compare.State
}

func (r *round) newMender(mayDelete bool) *mender {
	whole, keys := r.Relation.Table, r.comparison.KeyTable(compare.Left)
	return &mender{
		round: r, mayDelete: mayDelete, form: r.comparison.NewForm(compare.Left), flag: r.NewDeleteFlag(),
		byKey: r.Relation.Ordered && slices.Equal(r.Out.Pick(r.Out.Key), whole.Pick(whole.Key)),
		keys:  keys, tombstone: schemas.NewProjection(keys, r.Out), rereading: r.Projection(),
		group: map[compare.Hash]suspect{}, out: schemas.Batch{Table: r.Out},
	}
}

func (m *mender) mendAll(ctx context.Context, suspects *compare.List) error {
	const keysPerScan = 100_000
	groupSize := db.KeysPerQuery(m.keys.Columns)
	if !m.byKey {
		groupSize = keysPerScan
	}
	if !m.byKey && m.poll != nil && !m.Once { // the next poll may take all the suspects, and save the scan
		if err := clock.Sleep(ctx, 2*m.PollInterval); err != nil {
			return err
		}
	}
	step := func() error { return m.mendGroup(ctx) }
	err := suspects.Each(func(d *compare.Difference) error {
		m.group[d.ID] = suspect{slices.Clone(d.Key), d.Left, d.Right}
		if len(m.group) < groupSize {
			return nil
		}
		return m.betweenPolls(ctx, step)
	})
	if err == nil {
		err = m.betweenPolls(ctx, step)
	}
	if err != nil {
		return err
	}
	return m.betweenPolls(ctx, m.output.Commit)
}

// mendGroup runs between polls, so what it reads is no older than anything sent.
func (m *mender) mendGroup(ctx context.Context) error {
	defer clear(m.group)
	var keys [][]schemas.Value
	for id, s := range m.group {
		if m.touched.has(id) {
			delete(m.group, id)
		} else if m.byKey {
			keys = append(keys, make([]schemas.Value, len(m.keys.Columns)))
			if err := m.keys.Decode(s.key, keys[len(keys)-1]); err != nil {
				return err
			}
		}
	}
	if len(m.group) == 0 {
		return nil
	}
	q := db.Query{Table: m.Read, From: m.Relation.From, Where: m.filter}
	if m.byKey {
		whole := m.Relation.Table
		q.Where = snapshot.And(m.filter, db.AnyKey(m.Database, whole.Pick(whole.Key), keys))
	}
	if err := m.leaveZeroDates(ctx, q); err != nil {
		return err
	}
	if err := m.reread(ctx, q, m.takeReread); err != nil {
		return err
	}
	for _, s := range m.group {
		switch gone := s.scanned.Rows == 0 && m.Deletes; {
		case gone && m.mayDelete:
			if err := m.sendTombstone(s); err != nil {
				return err
			}
		case gone:
			m.withheld++
		}
	}
	return m.flush()
}

func (m *mender) reread(ctx context.Context, q db.Query, each func(row []byte) error) error {
	return m.spooled().Read(ctx, q, func(b *schemas.Batch) error {
		b, err := m.rereading.Apply(b)
		for i := 0; err == nil && i < b.Len(); i++ {
			err = each(b.Row(i))
		}
		return err
	})
}

// leaveZeroDates drops the keys that polling will read although their check
// values come as NULL. Only the database knows where such a value lies.
func (m *mender) leaveZeroDates(ctx context.Context, q db.Query) error {
	if !m.lossy || m.poll == nil {
		return nil
	}
	polled, err := m.check.within(m.Database, offsets.Range{Above: m.loop.position.Poll.Safe})
	if err != nil {
		return err
	}
	q.Where = snapshot.And(q.Where, polled)
	return m.reread(ctx, q, func(row []byte) error {
		id, _, err := m.form.Hash(row)
		delete(m.group, id)
		return err
	})
}

// takeReread takes a reread row. It is published only if the scan saw the same, so it
// does differ from the topic; a row that is still changing waits for the next round.
func (m *mender) takeReread(row []byte) error {
	id, hash, err := m.form.Hash(row)
	s, suspected := m.group[id]
	if err != nil || !suspected || s.scanned.Rows > 0 && s.scanned.Hash != hash {
		return err
	}
	delete(m.group, id)
	if m.poll != nil {
		polled, err := m.isPolled(m.loop.sighter, row, m.loop.position.Poll.Safe)
		wanted := !polled
		if err == nil && m.Incremental == Append && s.scanned.Rows > 0 {
			wanted, err = m.admitsAppended(row, s, polled)
		}
		if !wanted || err != nil {
			return err
		}
	}
	switch flagged, err := m.flag.IsSet(row); {
	case err != nil:
		return err
	case flagged:
		return m.sendTombstone(s)
	case s.scanned.Rows == 0:
		return nil
	}
	m.out.Data = append(m.out.Data, row...)
	return m.endRow(false)
}

func (m *mender) sendTombstone(s suspect) (err error) {
	if m.out.Data, err = m.tombstone.AppendRow(m.out.Data, s.key); err != nil {
		return err
	}
	return m.endRow(true)
}

func (m *mender) endRow(deleted bool) error {
	m.out.Deleted = append(m.out.Deleted, deleted)
	m.out.EndRow()
	if !m.out.Full() {
		return nil
	}
	return m.flush()
}

func (m *mender) flush() error {
	if m.out.Len() == 0 {
		return nil
	}
	defer m.out.Reset()
	return m.publish(&m.out)
}

// touchedKeys holds the keys that polling has sent during a round, one bit for
// each. A key that shares a bit with one waits a round, in which the salt differs.
type touchedKeys struct {
	form *compare.Form
	salt uint64
	bits []uint64 // made on first use, as most tables are idle
}

const touchedBitsLog2 = 24

func newTouchedKeys(form *compare.Form) *touchedKeys {
	return &touchedKeys{form: form, salt: rand.Uint64() | 1}
}

func (t *touchedKeys) bit(id compare.Hash) (word, mask uint64) {
	at := id.Lo * t.salt >> (64 - touchedBitsLog2)
	return at / 64, 1 << (at % 64)
}

func (t *touchedKeys) has(id compare.Hash) bool {
	word, mask := t.bit(id)
	return t.bits != nil && t.bits[word]&mask != 0
}

// add does nothing outside a round, when t is nil.
func (t *touchedKeys) add(b *schemas.Batch) error {
	if t == nil {
		return nil
	}
	if t.bits == nil {
		t.bits = make([]uint64, 1<<touchedBitsLog2/64)
	}
	for i := range b.Len() {
		id, _, err := t.form.Hash(b.Row(i))
		if err != nil {
			return err
		}
		word, mask := t.bit(id)
		t.bits[word] |= mask
	}
	return nil
}
