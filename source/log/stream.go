package log

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/stream"
)

// These bound the memory of a stream, however many tables it has.
const (
	mostSnapshots  = 4 // tables at once
	mostChunkReads = 8 // that hold rows for a fence
	mostKeyReads   = 4 // the same, for rereads and rounds
	mostRounds     = 2 // so that a small table need not wait for a huge one
)

// stopGrace is how long after the latest stop of a job the stream waits for the stopped tables.
// After a signal the others stop too, and a table would need a round if they went on without it.
const stopGrace = 2 * time.Second

// Stream is one database's log, for all the tables that a process follows through it.
type Stream struct {
	config StreamConfig

	snapshots, chunkReads, keyReads, rounds *semaphore.Weighted
	keysInMemory                            atomic.Int64 // of all key sets

	// opening is held while a session starts or ends, or the server is checked.
	opening  *semaphore.Weighted
	session  *session
	failure  error // of the latest start or check
	failedAt time.Time
	summary  string
	checked  time.Time

	mu         sync.Mutex
	tables     map[string]*Table // by topic
	stoppedAt  time.Time         // of the latest job
	unfinished int
	finished   chan struct{} // closed while no table is unfinished
}

// NewStream does no I/O. The log is read while any of the stream's tables runs.
func NewStream(config StreamConfig) *Stream {
	return &Stream{
		config: config, tables: map[string]*Table{}, opening: semaphore.NewWeighted(1),
		snapshots: semaphore.NewWeighted(mostSnapshots), chunkReads: semaphore.NewWeighted(mostChunkReads),
		keyReads: semaphore.NewWeighted(mostKeyReads), rounds: semaphore.NewWeighted(mostRounds),
	}
}

// Table is a table's place in a stream, through all the attempts of its job.
type Table struct {
	stream *Stream
	config Config

	// Under the stream's lock:
	running    bool
	unfinished bool
	stopped    bool
	caughtUp   bool // under --once
}

// Add makes a table known. All that are known at the start must be added before any runs, since
// the stream drops the others from its list, and waits for these before it passes a change of theirs.
func (s *Stream) Add(config Config) *Table {
	t := &Table{stream: s, config: config}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[config.Topic] = t
	t.setRunning(true)
	return t
}

// NewSource makes the source for one attempt.
func (t *Table) NewSource() stream.Source {
	t.stream.mu.Lock()
	defer t.stream.mu.Unlock()
	t.setRunning(true)
	t.caughtUp = false
	return &Source{table: t, config: t.config}
}

// Preview makes a source that is only opened, to check the table or learn the shape of the topic's rows.
func (t *Table) Preview() stream.Source { return &Source{table: t, config: t.config, isPreview: true} }

// Ended says that the job makes no further attempt for now, so the stream need not wait for it.
// Stopped means that it was told to, and did not fail.
func (t *Table) Ended(stopped bool) {
	t.stream.mu.Lock()
	defer t.stream.mu.Unlock()
	t.setRunning(false)
	t.stopped = stopped
	if stopped {
		t.stream.stoppedAt = time.Now()
	}
}

func (t *Table) setRunning(running bool) {
	t.running = running
	t.setUnfinished(running)
}

func (t *Table) setUnfinished(unfinished bool) {
	s := t.stream
	if t.unfinished == unfinished {
		return
	}
	t.unfinished = unfinished
	if !unfinished {
		s.unfinished--
		if s.unfinished == 0 {
			close(s.finished)
		}
		return
	}
	if s.unfinished == 0 {
		s.finished = make(chan struct{})
	}
	s.unfinished++
}

// finish says that the table has all that --once asks for. The result is closed when every table has.
func (t *Table) finish() <-chan struct{} {
	t.stream.mu.Lock()
	defer t.stream.mu.Unlock()
	t.setUnfinished(false)
	t.caughtUp = true
	return t.stream.finished
}

// Has reports whether a table with that topic was added.
func (s *Stream) Has(topic string) bool {
	known, _ := s.lookUp(topic)
	return known
}

// lookUp reports whether the process has a job for a topic, and whether that job is on its way to the stream.
func (s *Stream) lookUp(topic string) (known, expected bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[topic]
	if t == nil {
		return false, false
	}
	return true, t.running || t.caughtUp && s.unfinished == 0 || t.stopped && time.Since(s.stoppedAt) < stopGrace
}

// exclusively runs a step that asks the servers. Tables that were waiting meanwhile get its
// failure too, so that a thousand of them do not each wait out a silent server in turn.
func (s *Stream) exclusively(ctx context.Context, step func() error) error {
	asked := time.Now()
	if err := s.opening.Acquire(ctx, 1); err != nil {
		return context.Cause(ctx)
	}
	defer s.opening.Release(1)
	if s.failedAt.After(asked) {
		return s.failure
	}
	err := step()
	if err != nil && ctx.Err() == nil {
		s.failure, s.failedAt = err, time.Now()
	}
	return err
}

// check asks whether the server is ready, once for the tables that open together.
func (s *Stream) check(ctx context.Context) (summary string, err error) {
	const maxAge = 5 * time.Second
	err = s.exclusively(ctx, func() (err error) {
		isReading := s.session != nil && s.session.life.Err() == nil
		if !isReading && time.Since(s.checked) > maxAge {
			if s.summary, err = s.config.Log.Check(ctx); err != nil {
				return err
			}
			s.checked = time.Now()
		}
		summary = s.summary
		return nil
	})
	return summary, err
}

// join gives the session that is running, or starts one. The caller must release it.
func (s *Stream) join(ctx context.Context) (joined *session, err error) {
	err = s.exclusively(ctx, func() (err error) {
		if s.session != nil && s.session.life.Err() != nil {
			s.session.close()
			s.session = nil
		}
		if s.session == nil {
			if s.session, err = startSession(ctx, s); err != nil {
				return err
			}
		}
		joined = s.session
		joined.users++
		return nil
	})
	return joined, err
}

// release ends a session with its last user.
func (s *Stream) release(joined *session) {
	if joined.life.Err() != nil { // a later session may be starting, which must not hold up a job that stops
		joined.close()
		return
	}
	_ = s.opening.Acquire(context.Background(), 1) // it fails only when the context ends
	defer s.opening.Release(1)
	joined.users--
	if joined.users == 0 {
		joined.close()
	}
}
