package table

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Source reads one table or query.
type Source struct {
	Config
	snapshot.Shape
	filter   string // --where, --boundary-query, and which children are read
	estimate int64
	splitBy  *schemas.Column

	check        checkColumn
	rules        offsets.Rules
	sequence     *db.Sequence
	lastValue    *offsets.Value // from --last-value: rows above it are read
	imported     *offsets.Value // how far an incremental import has read
	importFilter string         // the rows that an import has read

	added        []offsets.AddedColumn
	output       stream.Output
	snapshotRows atomic.Int64
	unchecked    atomic.Bool // rows were sent since the columns were last compared

	mu       sync.Mutex
	position offsets.Table
	queue    *snapshot.Queue // while a snapshot that can resume by key runs
}

// New makes a source for one attempt.
func New(c Config) *Source { return &Source{Config: c.withDefaults()} }

func (s *Source) setPosition(position offsets.Table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position, s.queue = position, nil
}

func (s *Source) track(queue *snapshot.Queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = queue
}

// Position covers the rows written so far, once it is sure that they were read
// with all of the table's columns.
func (s *Source) Position(ctx context.Context) (offsets.Position, error) {
	if s.Import {
		return offsets.Position{}, nil
	}
	s.mu.Lock()
	position, queue := s.position, s.queue
	s.mu.Unlock()
	if position.Snapshot != nil {
		progress := *position.Snapshot
		progress.Rows = s.snapshotRows.Load()
		if queue != nil {
			progress.Chunks = queue.Remaining()
		}
		position.Snapshot = &progress
	}
	if s.unchecked.Swap(false) {
		if err := s.checkColumns(ctx); err != nil {
			return offsets.Position{}, err
		}
	}
	return offsets.Position{Table: &position}, nil
}

func (s *Source) checkColumns(ctx context.Context) error {
	current, err := describe(ctx, s.Config)
	if err != nil {
		return err
	}
	return s.CheckSame(current)
}

// spooled is the reader for rows that are written on, which may take any time.
func (s *Source) spooled() db.Reader { return spooledReader{Reader: s.Database} }

// Close leaves the database open for the other tables.
func (s *Source) Close() error { return nil }
