package table

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// resumeKey names the key by which a snapshot can go on after a restart, if
// the rows as read hold one.
func (s *Source) resumeKey() []string {
	if !s.Relation.Ordered || len(s.Read.Key) == 0 {
		return nil
	}
	key := s.Read.Select(s.Read.Key)
	if !slices.Equal(key.Columns, s.Relation.Table.Pick(s.Relation.Table.Key)) { // read as text instead
		return nil
	}
	if s.hasVersions() && !slices.Equal(key.Names(), []string{s.check.Name}) { // not oldest first
		return nil
	}
	return key.Names()
}

// readSnapshot sends the rows that pass a filter and are not yet sent.
func (s *Source) readSnapshot(ctx context.Context, from offsets.Snapshot, filter string) error {
	stream.Enter(ctx, stream.Snapshot)
	s.output.Expect(max(s.estimate-from.Rows, 0))
	switch {
	case from.Key != nil:
		if !slices.Equal(from.Key, s.resumeKey()) {
			return fmt.Errorf("table %s: its key or --columns changed during the snapshot, which was cut on %v; "+
				"change it back, take a new snapshot with ladle reset, or start a new topic with --topic"+remedy.ResetEffect, s.Out.Name, from.Key)
		}
		return s.readChunks(ctx, filter, from.Chunks, true)
	case from.Rows == 0:
		return s.readWhole(ctx, filter, nil)
	}
	slog.Info("reading the table again, leaving out the rows already sent, as it has no key to resume by", "table", s.Out.Name)
	return offsets.Resume{
		Keyless: len(s.identity()) == 0, Budget: s.Budget,
		Recall: func(each func(offsets.Sighting)) error { return s.recall(ctx, from.Since, s.snapshotSighter(), each) },
		Read:   func(admit func(offsets.Sighting) bool) error { return s.readWhole(ctx, filter, admit) },
	}.Run()
}

// eachWorker runs one goroutine for each lane, until all end or one fails.
func (s *Source) eachWorker(ctx context.Context, work func(ctx context.Context, lane int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for lane := range s.lanes() {
		group.Go(func() error { return work(ctx, lane) })
	}
	return group.Wait()
}

// readChunks reads ranges of the table's key, each in a statement of its own,
// so no transaction stays open for the whole snapshot.
func (s *Source) readChunks(ctx context.Context, filter string, remaining []offsets.Chunk, resumable bool) error {
	cutter, err := s.chunking(filter).NewCutter(ctx)
	if err != nil {
		return err
	}
	queue := snapshot.NewQueue(cutter, remaining)
	if resumable {
		s.track(queue)
	}
	return s.eachWorker(ctx, func(ctx context.Context, lane int) error {
		present, values := s.Presenter(), make([]schemas.Value, len(s.Read.Columns))
		for {
			chunk, err := queue.Take(ctx)
			if chunk == nil || err != nil {
				return err
			}
			err = s.readChunk(ctx, cutter, filter, chunk, resumable, func(b *schemas.Batch) error {
				if err := s.Read.Decode(b.Row(b.Len()-1), values); err != nil {
					return err
				}
				last := s.Read.AppendKey(nil, values)
				b, err := present(b)
				if err != nil {
					return err
				}
				b.Fresh = s.keysAreNew()
				return s.sendSnapshotRows(lane, b, func() { queue.Advance(chunk, last) })
			})
			if err != nil {
				return err
			}
			queue.Finish(chunk)
		}
	})
}

// readChunk reads a resumable chunk in the key's order, and emit must advance it.
// If emit is slow, that takes several statements, so that little is spooled.
func (s *Source) readChunk(ctx context.Context, cutter *snapshot.Cutter, filter string, chunk *offsets.Chunk, resumable bool, emit func(*schemas.Batch) error) error {
	reader, q := spooledReader{Reader: s.Database}, db.Query{Table: s.Read, From: s.Relation.From}
	if resumable {
		reader.resumeAfter, q.OrderBy = s.chunkSpoolBytes, cutter.Order()
	}
	for {
		condition, err := cutter.Condition(*chunk)
		if err != nil {
			return err
		}
		q.Where = snapshot.And(filter, condition)
		if err := reader.Read(ctx, q, emit); !errors.Is(err, errCutShort) {
			return err
		}
	}
}

func (s *Source) keysAreNew() bool { return s.KeyIsUnique() && s.lastValue == nil }

func (s *Source) sendSnapshotRows(lane int, b *schemas.Batch, advance func()) error {
	return s.output.Write(lane, b, func() {
		s.snapshotRows.Add(int64(b.Len()))
		s.unchecked.Store(true)
		advance()
	})
}

// readWhole reads the rows with no record of how far it has come, in the
// fastest way that meets each once. With admit it sends only some.
func (s *Source) readWhole(ctx context.Context, filter string, admit func(offsets.Sighting) bool) error {
	reader := spooledReader{Reader: s.Database, bulk: s.MaxRate == 0}
	conditions := []string{""}
	if s.lanes() > 1 && !s.isSmall(ctx) {
		shared, release, err := s.pinSnapshot(ctx)
		switch {
		case err == nil:
			defer release()
			reader.Reader = shared
		case !errors.Is(err, errors.ErrUnsupported):
			return err
		case s.Relation.Ordered && admit == nil:
			return s.readChunks(ctx, filter, []offsets.Chunk{{}}, false)
		}
		if conditions, err = s.shareOut(ctx, shared, filter); err != nil {
			return err
		}
	}
	parts := make(chan string, len(conditions))
	for _, condition := range conditions {
		parts <- condition
	}
	close(parts)
	var admitting sync.Mutex
	return s.eachWorker(ctx, func(ctx context.Context, lane int) error {
		projection, sighter := s.Projection(), s.snapshotSighter()
		for condition := range parts {
			q := db.Query{Table: s.Read, From: s.Relation.From, Where: snapshot.And(filter, condition), OrderBy: s.oldestFirst()}
			err := reader.Read(ctx, q, func(b *schemas.Batch) error {
				b, err := projection.Apply(b)
				if err == nil {
					err = sighter.flag.Drop(b)
				}
				if err == nil && admit != nil {
					admitting.Lock()
					err = sighter.keep(b, admit)
					admitting.Unlock()
				}
				if err != nil {
					return err
				}
				b.Fresh = s.keysAreNew() && (admit == nil || !s.Out.Mutable) // a row that changed is admitted again
				return s.sendSnapshotRows(lane, b, func() {})
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// isSmall reports whether a table takes longer to share out than to read. Its
// statistics may be old, so it looks for a row past the limit, too.
func (s *Source) isSmall(ctx context.Context) bool {
	if s.estimate == 0 || s.estimate > s.smallRows {
		return false
	}
	row, _, err := snapshot.FirstRow(ctx, s.Database, db.Query{Table: s.Read.Select([]int{0}), From: s.Relation.From, Offset: s.smallRows})
	return row == nil && err == nil // the reading will meet the error again
}

func (s *Source) pinSnapshot(ctx context.Context) (_ db.Snapshot, release func(), _ error) {
	if err := s.Observer.pinning.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	shared, err := s.Database.Snapshot(ctx)
	if err != nil {
		s.Observer.pinning.Release(1)
		return nil, nil, err
	}
	return shared, func() {
		_ = shared.Close() // it only read
		s.Observer.pinning.Release(1)
	}, nil
}

// shareOut gives conditions that split the rows among the workers. Separate
// statements see separate moments, so without a shared snapshot it splits only
// on a column that cannot change under it.
func (s *Source) shareOut(ctx context.Context, shared db.Snapshot, filter string) ([]string, error) {
	const rangesPerWorker = 8
	// After --last-value an index usually finds the few rows, which each range would do again.
	if shared != nil && s.lastValue == nil {
		count := max(s.Workers*rangesPerWorker, int(s.estimate/s.chunking(filter).MostRows()))
		if ranges, err := shared.PhysicalRanges(ctx, s.Relation, count); len(ranges) > 0 || err != nil {
			return ranges, err
		}
	}
	if s.splitBy == nil {
		return []string{""}, nil
	}
	if shared == nil && !s.splitsByKey() && s.Incremental != LastModified {
		slog.Info("reading on one connection: this database cannot share a snapshot, "+
			"and a row whose --split-by value changed meanwhile would be missed or repeated", "table", s.Out.Name)
		return []string{""}, nil
	}
	conditions, err := s.chunking(filter).SplitBy(ctx, *s.splitBy)
	if err != nil && !fault.IsTransient(err) && ctx.Err() == nil {
		slog.Warn("reading on one connection, since --split-by cannot be used", "table", s.Out.Name, "cause", err)
		return []string{""}, nil
	}
	return conditions, err
}
