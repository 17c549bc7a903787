package log

import (
	"context"
	"errors"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/schemas"
)

// keysPerFence bounds the keys that are read before their rows are published.
const keysPerFence = 5_000

// lookup reads rows by their keys, and publishes those that its caller chooses.
type lookup struct {
	*member
	keys       *keyCoder
	flag       *snapshot.DeleteFlag
	projection *schemas.Projection
	// searched is the table's own key, and toSearched leads there from the topic's.
	searched   *schemas.Table
	toSearched *schemas.Projection
	perQuery   int

	found *schemas.Batch
	index map[keyHash]int // into found
}

// finding is what the table holds for a key.
type finding struct {
	row     []byte // nil if it has no such row, or one that is flagged
	flagged bool
}

// chooser says whether a finding is published. It is called under the gate, once the stream has passed the read's fence.
type chooser func(i int, found finding) (bool, error)

func newLookup(m *member) *lookup {
	whole := m.shape.Relation.Table
	searched := whole.Select(whole.Key)
	return &lookup{
		member: m, keys: newKeyCoder(m.shape.Out), flag: m.shape.NewDeleteFlag(), projection: m.shape.Projection(),
		searched: searched, toSearched: schemas.NewProjection(m.shape.Out.KeyTable(), searched), perQuery: 256,
	}
}

// run takes the keys a group at a time. The transactions that made them wanted must be visible.
func (l *lookup) run(keys [][]byte, choose chooser) error {
	for done := 0; done < len(keys); {
		count, err := l.runGroup(keys[done:], func(i int, found finding) (bool, error) { return choose(done+i, found) })
		if err != nil {
			return err
		}
		done += count
	}
	return nil
}

func (l *lookup) runGroup(keys [][]byte, choose chooser) (count int, err error) {
	turns := l.table.stream.keyReads
	if err := turns.Acquire(l.life, 1); err != nil {
		return 0, context.Cause(l.life)
	}
	defer turns.Release(1)
	l.found, l.index = schemas.NewBatch(l.shape.Out), map[keyHash]int{}
	defer func() {
		l.found.Release()
		l.found, l.index = nil, nil
	}()
	most := min(len(keys), keysPerFence)
	if l.config.MaxRate > 0 {
		most = min(most, l.config.MaxRate)
	}
	for count < most && len(l.found.Data) < heldBytes {
		read, err := l.query(keys[count:min(count+l.perQuery, most)])
		if err != nil {
			return 0, err
		}
		count += read
	}
	if err := l.pace(l.life, count); err != nil {
		return 0, err
	}
	crash.Point("log-before-fence")
	if err := l.session.fence(l.life); err != nil {
		return 0, err
	}
	return count, l.session.exclusively(func() error { return l.blame(l.publish(keys[:count], choose)) })
}

// query reads all the keys, or none if their rows are too large, and sizes the next query by them.
func (l *lookup) query(keys [][]byte) (read int, _ error) {
	condition, err := l.condition(keys)
	if err != nil {
		return 0, err
	}
	rows, bytes := l.found.Len(), len(l.found.Data)
	q := db.Query{Table: l.shape.Read, From: l.shape.Relation.From, Where: snapshot.And(l.filter(), condition)}
	err = l.config.Database.Read(l.life, q, func(b *schemas.Batch) (err error) {
		if len(keys) > 1 && len(l.found.Data)-bytes > 2*heldBytes {
			return errHeldEnough
		}
		for i := range b.Len() {
			if l.found.Data, err = l.projection.AppendRow(l.found.Data, b.Row(i)); err != nil {
				return err
			}
			l.found.EndRow()
		}
		return nil
	})
	if met := l.found.Len() - rows; met > 0 {
		l.perQuery = min(max(met*heldBytes/(len(l.found.Data)-bytes), 1), db.KeysPerQuery(l.searched.Columns))
	}
	if errors.Is(err, errHeldEnough) {
		l.found.Data, l.found.Ends = l.found.Data[:bytes], l.found.Ends[:rows]
		return 0, nil
	}
	for i := rows; err == nil && i < l.found.Len(); i++ {
		var key []byte
		if key, err = l.keys.key(l.found.Row(i)); err == nil {
			l.index[hashOf(key)] = i
		}
	}
	return len(keys), err
}

func (l *lookup) condition(keys [][]byte) (string, error) {
	width := len(l.searched.Columns)
	all, values := make([]schemas.Value, len(keys)*width), make([][]schemas.Value, 0, len(keys))
	for i, key := range keys {
		row, err := l.toSearched.AppendRow(nil, key)
		if _, cannotHold := errors.AsType[*schemas.ValueError](err); cannotHold { // so the table has no such row
			continue
		}
		one := all[i*width : (i+1)*width]
		if err == nil {
			err = l.searched.Decode(row, one)
		}
		if err != nil {
			return "", err
		}
		values = append(values, one)
	}
	return db.AnyKey(l.config.Database, l.searched.Columns, values), nil
}

func (l *lookup) publish(keys [][]byte, choose chooser) error {
	out := schemas.NewBatch(l.shape.Out)
	defer out.Release()
	flush := func() error {
		defer out.Reset()
		l.markRead(out)
		return l.write(0, out)
	}
	for i, key := range keys {
		found, err := l.findingOf(key)
		if err != nil {
			return err
		}
		chosen, err := choose(i, found)
		if err != nil {
			return err
		}
		if !chosen {
			continue
		}
		if found.row != nil {
			out.Data = append(out.Data, found.row...)
		} else if out.Data, err = l.keys.appendTombstone(out.Data, key); err != nil {
			return err
		}
		out.EndRow()
		out.Deleted = append(out.Deleted, found.row == nil)
		if out.Full() {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}

func (l *lookup) findingOf(key []byte) (finding, error) {
	at, exists := l.index[hashOf(key)]
	if !exists {
		return finding{}, nil
	}
	row := l.found.Row(at)
	flagged, err := l.flag.IsSet(row)
	if flagged {
		return finding{flagged: true}, err
	}
	return finding{row: row}, err
}
