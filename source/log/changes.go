package log

import (
	"cmp"
	"errors"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// mostOwedKeys bounds a table's owed keys in memory. Past it, a round finds them.
const mostOwedKeys = 200_000

const causeManyOwed = "too many changed rows were waiting to be read from the table"

// changes is what the log has given for one table since the last write. Only the dispatcher uses it.
type changes struct {
	config     *Config
	read       *schemas.Table // what the log is asked for
	projection *schemas.Projection
	flag       *snapshot.DeleteFlag
	keys       *keyCoder
	scratch    []byte

	batch    *schemas.Batch    // nil while there is nothing
	partial  []bool            // for each row: only its key is known
	partials int               // how many are
	round    offsets.OwedRound // has a Cause if the changes call for one
	err      error             // of a change that could not be added
}

func newChanges(config *Config, shape snapshot.Shape) changes {
	shape.Read = shape.Read.Clone()
	shape.Read.Key = shape.Out.Key // which --merge-key may have made wider than the table's own
	if config.Where != "" {
		// The row is reread anyway, and one outside the filter may have values that no topic can hold.
		shape.Read = shape.Read.Select(shape.Read.Key)
	}
	return changes{config: config, read: shape.Read, projection: shape.Projection(), flag: shape.NewDeleteFlag(), keys: newKeyCoder(shape.Out)}
}

func (c *changes) add(reader db.LogReader, kind db.LogEventKind, change schemas.Change) (err error) {
	switch {
	case c.config.NoDeletes && (kind == db.Deleted || kind == db.Truncated):
	case kind == db.Truncated:
		c.round = offsets.OwedRound{Cause: "the table was truncated", Unguarded: true}
	case kind == db.Cascaded:
		c.round = offsets.OwedRound{Cause: "a foreign key passed on a change of its parent", Unguarded: true}
	case kind == db.Altered:
		c.round.Cause = "a statement changed the table, and the log does not give its rows"
	case kind == db.Deleted:
		err = c.addOld(reader, change)
	case kind == db.Inserted:
		change.Operation = schemas.Insert
		err = c.addNew(reader, change)
	default:
		rows := c.batch.Len()
		if err = c.addOld(reader, change); err != nil {
			break
		}
		change.Operation = schemas.Update
		if c.batch.Len() > rows { // consumers have not seen the new key before
			change.Operation = schemas.Insert
		}
		err = c.addNew(reader, change)
	}
	if errors.Is(err, db.ErrNoKeyInLog) {
		c.round.Cause = "the log gave a change without its key"
		return nil
	}
	return err
}

func (c *changes) addOld(reader db.LogReader, change schemas.Change) (err error) {
	if c.scratch, err = reader.AppendOld(c.scratch[:0], c.read); err != nil || len(c.scratch) == 0 {
		return err
	}
	change.Operation = schemas.Delete
	return c.addRow(change, true)
}

func (c *changes) addNew(reader db.LogReader, change schemas.Change) (err error) {
	var whole bool
	if c.scratch, whole, err = reader.AppendNew(c.scratch[:0], c.read); err != nil {
		return err
	}
	return c.addRow(change, whole)
}

func (c *changes) addRow(change schemas.Change, whole bool) (err error) {
	b := c.batch
	start := len(b.Data)
	if b.Data, err = c.projection.AppendRow(b.Data, c.scratch); err != nil {
		return err
	}
	// Only the database can say whether a row meets --where.
	partial, deleted := !whole || c.config.Where != "", change.Operation == schemas.Delete
	if !partial && !deleted {
		deleted, err = c.flag.IsSet(b.Data[start:])
		if deleted {
			change.Operation = schemas.Delete
			err = c.keepOnlyKey(start)
		}
	}
	if err != nil {
		b.DropOpenRow()
		return err
	}
	b.EndRow()
	b.Deleted = append(b.Deleted, deleted)
	c.partial = append(c.partial, partial)
	if partial {
		c.partials++
	}
	if c.config.ChangeHeaders {
		b.Changes = append(b.Changes, change)
	}
	return nil
}

// keepOnlyKey turns the open row into a tombstone.
func (c *changes) keepOnlyKey(start int) error {
	key, err := c.keys.key(c.batch.Data[start:])
	if err == nil {
		c.batch.Data, err = c.keys.appendTombstone(c.batch.Data[:start], key)
	}
	return err
}

// wholeRows counts those that a write publishes. The others are paced when they are reread.
func (c *changes) wholeRows() int { return c.batch.Len() - c.partials }

// dropPartial leaves only the rows that can be published.
func (c *changes) dropPartial() {
	b := c.batch
	start, size, kept := 0, 0, 0
	for i, end := range b.Ends {
		if !c.partial[i] {
			size += copy(b.Data[size:], b.Data[start:end])
			b.Ends[kept], b.Deleted[kept] = size, b.Deleted[i]
			if len(b.Changes) > 0 {
				b.Changes[kept] = b.Changes[i]
			}
			kept++
		}
		start = end
	}
	b.Data, b.Ends, b.Deleted, b.Changes = b.Data[:size], b.Ends[:kept], b.Deleted[:kept], b.Changes[:min(kept, len(b.Changes))]
}

func (c *changes) reset() {
	c.batch.Release()
	c.batch, c.partial = nil, c.partial[:0]
	c.partials, c.round = 0, offsets.OwedRound{}
	if cap(c.scratch) > schemas.BatchBytes { // do not keep what one huge row needed
		c.scratch = nil
	}
}

// writeChanges publishes the whole rows, and notes what the others leave owed. It needs the gate.
func (m *member) writeChanges() error {
	c := &m.changes
	defer c.reset()
	if c.partials > 0 || m.changed != nil || m.owed.Len() > 0 {
		if err := m.noteKeys(); err != nil {
			return m.blame(err)
		}
	}
	if c.round.Cause != "" {
		m.oweRound(c.round)
	}
	if m.owed.Len() > cmp.Or(m.config.mostOwedKeys, mostOwedKeys) {
		m.owed.Clear()
		m.oweRound(offsets.OwedRound{Cause: causeManyOwed})
	}
	if c.partials > 0 {
		c.dropPartial()
		notify(m.keysOwed)
	}
	return m.write(0, c.batch)
}

func (m *member) noteKeys() error {
	c := &m.changes
	if m.owed.Len() == 0 {
		m.owedSince = time.Now()
	}
	for i, partial := range c.partial {
		key, err := c.keys.key(c.batch.Row(i))
		if err != nil {
			return err
		}
		if partial {
			m.owed.Add(key)
		} else {
			m.owed.Settle(key)
		}
		if err := m.changed.put(hashOf(key), true); err != nil {
			return err
		}
	}
	return nil
}
