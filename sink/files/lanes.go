package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/schemas"
)

// lane takes one goroutine's rows, and sends them to data files or to a file of changes.
type lane struct {
	stage   *stage
	router  *partfiles.Router
	changes changeWriter
	// trustFresh says that all rows in the target came from this stream, so a
	// key that is new to the stream is new to the target.
	trustFresh bool
	widen      *schemas.Projection
	versioned  schemas.Batch
	values     []schemas.Value
}

type lanes struct {
	each    []*lane
	routers partfiles.Lanes
}

func newLanes(s *stage, count int, trustFresh bool) lanes {
	all := lanes{routers: s.NewLanes(s.layout.files, count)}
	for _, router := range all.routers {
		all.each = append(all.each, &lane{
			stage: s, router: router, changes: changeWriter{stage: s}, trustFresh: trustFresh,
			widen: schemas.NewProjection(s.layout.incoming, s.layout.whole), values: make([]schemas.Value, len(s.layout.whole.Columns)),
		})
	}
	return all
}

func (all lanes) write(lane int, b *schemas.Batch) error { return all.each[lane].write(b) }

func (l *lane) write(b *schemas.Batch) error {
	layout, tombstone := l.stage.layout, slices.Index(b.Deleted, true)
	if layout.history {
		b = l.withVersions(b)
	}
	b, err := l.widen.Apply(b)
	if err == nil {
		err = l.checkKeys(b)
	}
	switch {
	case err != nil:
		return err
	case layout.merges && (!b.Fresh || !l.trustFresh || tombstone >= 0):
		return l.changes.write(b)
	case tombstone >= 0 && !layout.history:
		return fmt.Errorf("table %s, %s: the row is deleted, but the topic's schema says that its rows never change; "+
			"keep every record with --keep-history", b.Table.Name, b.Where(tombstone))
	}
	if b.Fresh {
		l.stage.fresh.Store(true)
	}
	return l.router.Write(b)
}

// checkKeys refuses the keys by which a merge could not find the right row.
func (l *lane) checkKeys(b *schemas.Batch) error {
	layout := l.stage.layout
	dropsDelims := layout.spec.Text.HiveDelims != nil
	if !layout.merges || !dropsDelims && !layout.refusesNullKeys {
		return nil
	}
	for i := range b.Len() {
		if err := b.Table.Decode(b.Row(i), l.values); err != nil {
			return err
		}
		for _, k := range b.Table.Key {
			var err error
			switch v, column := l.values[k], b.Table.Columns[k]; {
			case v.Null && layout.refusesNullKeys:
				err = errors.New("NULL cannot be matched with an existing row; choose a --merge-key that is never NULL")
			case !v.Null && dropsDelims && column.Kind == schemas.String && bytes.ContainsAny(v.Bytes, "\n\r\x01"):
				err = errors.New("--hive-drop-import-delims and --hive-delims-replacement would change part of the key; leave them out")
			}
			if err != nil {
				return &schemas.ValueError{Table: b.Table.Name, Column: b.Table.Columns[k].Name, Where: b.Where(i), Err: err}
			}
		}
	}
	return nil
}

// withVersions adds the history columns.
func (l *lane) withVersions(b *schemas.Batch) *schemas.Batch {
	data, ends := l.versioned.Data[:0], l.versioned.Ends[:0]
	l.versioned = *b
	l.versioned.Table, l.versioned.Data, l.versioned.Ends = l.stage.layout.incoming, data, ends
	for i := range b.Len() {
		l.versioned.Data = appendVersion(append(l.versioned.Data, b.Row(i)...), b, i)
		l.versioned.EndRow()
	}
	return &l.versioned
}

func appendVersion(row []byte, b *schemas.Batch, i int) []byte {
	return schemas.AppendBoolean(schemas.AppendLong(row, b.Offsets[i]), b.IsDeleted(i))
}

// flush finishes every lane's files. The data files are then in the stage.
func (all lanes) flush() ([]dataset.Changes, error) {
	var group errgroup.Group
	changes := make([]dataset.Changes, len(all.each))
	for i, l := range all.each {
		group.Go(func() (err error) {
			changes[i], err = l.changes.end(nil)
			return err
		})
	}
	group.Go(all.routers.Flush)
	err := group.Wait()
	return slices.DeleteFunc(changes, func(c dataset.Changes) bool { return c.Rows == 0 }), err
}

func (all lanes) close() {
	for _, l := range all.each {
		_, _ = l.changes.end(context.Canceled)
	}
	all.routers.Close()
}
