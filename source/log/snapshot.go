package log

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// heldBytes is about how much one read holds for its fence. One that meets far larger rows stops at twice that.
const heldBytes = 4 << 20

var errHeldEnough = errors.New("the read was ended early to bound its memory")

// takeSnapshot publishes the rows whose keys the log has not changed since the table joined.
// The join has waited for all earlier transactions to be visible, so each read needs only its fence.
func (m *member) takeSnapshot() error {
	from, turns := m.base.Snapshot, m.table.stream.snapshots
	if from == nil {
		return nil
	}
	stream.Enter(m.life, stream.Queued)
	if err := turns.Acquire(m.life, 1); err != nil {
		return context.Cause(m.life)
	}
	defer turns.Release(1)
	stream.Enter(m.life, stream.Snapshot)
	m.output.Expect(max(m.estimate-m.snapshotRows.Load(), 0))
	cutter, err := m.chunking().NewCutter(m.life)
	if err != nil {
		return err
	}
	queue := snapshot.NewQueue(cutter, from.Chunks)
	m.session.gate.Lock()
	m.chunks = queue
	m.session.gate.Unlock()

	workers, ctx := errgroup.WithContext(m.life)
	for lane := range m.workers() {
		workers.Go(func() error { return newChunkReader(m, cutter, queue, lane).run(ctx) })
	}
	if err := workers.Wait(); err != nil {
		return err
	}
	slog.Info("snapshot read", "table", m.shape.Out.Name, "rows", m.snapshotRows.Load())
	return m.session.exclusively(func() error {
		m.changed.close()
		m.base.Snapshot, m.chunks, m.changed = nil, nil, nil
		m.session.commits.note(m)
		m.session.commits.within(backlogCommitDelay)
		return nil
	})
}

// chunkReader is one worker of a snapshot.
type chunkReader struct {
	*member
	cutter  *snapshot.Cutter
	queue   *snapshot.Queue
	lane    int
	present func(*schemas.Batch) (*schemas.Batch, error)
	keys    *keyCoder
	bounds  *schemas.Projection // from a row as read to its key as the chunks have it
	limit   int64               // rows in the next read

	held []*schemas.Batch
	last []byte
}

func newChunkReader(m *member, cutter *snapshot.Cutter, queue *snapshot.Queue, lane int) *chunkReader {
	whole := m.shape.Relation.Table
	return &chunkReader{
		member: m, cutter: cutter, queue: queue, lane: lane, present: m.shape.Presenter(), keys: newKeyCoder(m.shape.Out),
		bounds: schemas.NewProjection(m.shape.Read, whole.Select(whole.Key)), limit: 2_000,
	}
}

func (r *chunkReader) run(ctx context.Context) error {
	for {
		chunk, err := r.queue.Take(ctx)
		if chunk == nil || err != nil {
			return err
		}
		for more := true; more; {
			if more, err = r.step(ctx, chunk); err != nil {
				return err
			}
		}
	}
}

// step publishes the first rows of a chunk, and reports whether it may have more.
func (r *chunkReader) step(ctx context.Context, chunk *offsets.Chunk) (more bool, err error) {
	turns := r.table.stream.chunkReads
	if err := turns.Acquire(ctx, 1); err != nil {
		return false, context.Cause(ctx)
	}
	defer turns.Release(1)
	defer r.releaseHeld()
	rows, more, err := r.read(ctx, *chunk)
	if err != nil {
		return false, err
	}
	// A row that the read did not meet has come or gone in the log, so a read with no rows needs no fence.
	if rows > 0 {
		if err := r.pace(ctx, rows); err != nil {
			return false, err
		}
		crash.Point("log-before-fence")
		if err := r.session.fence(ctx); err != nil {
			return false, err
		}
	}
	return more, r.publish(chunk, more)
}

func (r *chunkReader) read(ctx context.Context, chunk offsets.Chunk) (rows int, more bool, _ error) {
	condition, err := r.cutter.Condition(chunk)
	if err != nil {
		return 0, false, err
	}
	if most := cmp.Or(r.config.mostReadRows, int64(r.config.MaxRate)); most > 0 { // so that no read waits long for --max-rate
		r.limit = min(r.limit, most)
	}
	q := db.Query{Table: r.shape.Read, From: r.shape.Relation.From, Where: snapshot.And(r.filter(), condition), OrderBy: r.cutter.Order(), Limit: r.limit}
	bytes := 0
	err = r.config.Database.Read(ctx, q, func(b *schemas.Batch) (err error) {
		if bytes > 2*heldBytes {
			return errHeldEnough
		}
		rows, bytes = rows+b.Len(), bytes+len(b.Data)+8*b.Len()
		if r.last, err = r.bounds.AppendRow(nil, b.Row(b.Len()-1)); err != nil {
			return err
		}
		if b, err = r.present(b); err != nil {
			return err
		}
		held := schemas.NewBatch(b.Table)
		held.Data, held.Ends = append(held.Data, b.Data...), append(held.Ends, b.Ends...)
		held.Lossy, held.Fresh = b.Lossy, true
		r.held = append(r.held, held)
		return nil
	})
	cutShort := errors.Is(err, errHeldEnough)
	if err != nil && !cutShort {
		return 0, false, err
	}
	if rows > 0 {
		r.limit = max(int64(rows)*heldBytes/int64(bytes), 1)
	}
	return rows, cutShort || int64(rows) == q.Limit, nil
}

// publish shares the gate, so the log publishes no newer row between the look at a key and its write.
func (r *chunkReader) publish(chunk *offsets.Chunk, more bool) error {
	s := r.session
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.life.Err() != nil {
		return context.Cause(s.life)
	}
	for _, b := range r.held {
		if !r.changed.isEmpty() {
			if err := snapshot.KeepRows(b, r.isUnchanged); err != nil {
				return r.blame(err)
			}
		}
		r.markRead(b)
		if err := r.write(r.lane, b); err != nil {
			return err
		}
		r.snapshotRows.Add(int64(b.Len()))
	}
	if more {
		r.queue.Advance(chunk, r.last)
	} else {
		r.queue.Finish(chunk)
	}
	s.commits.note(r.member)
	s.commits.within(snapshotCommitDelay)
	return nil
}

func (r *chunkReader) isUnchanged(row []byte) (bool, error) {
	key, err := r.keys.key(row)
	if err != nil {
		return false, err
	}
	changed, err := r.changed.has(hashOf(key))
	return !changed, err
}

func (r *chunkReader) releaseHeld() {
	for _, b := range r.held {
		b.Release()
	}
	clear(r.held)
	r.held = r.held[:0]
}
