package topic

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	// unsentBytes bounds the rows between Write and the brokers. A larger row goes alone.
	unsentBytes = 16 << 20
	// batchOverhead is about what a record batch costs in memory beside its records.
	batchOverhead = 256
)

// batchSet is a record batch for each partition of a topic.
type batchSet struct {
	sink    *Sink
	batches []kafka.Batch
	weight  int64
}

var batchSets = typed.Pool[*batchSet]{New: func() *batchSet { return new(batchSet) }}

// queueing says how much a sender's queue holds.
type queueing struct {
	mostSets int   // zero leaves only the bound on bytes
	linger   int64 // fewer bytes wait for the commit, so that small writes share its requests
}

// sender has the producer between commits. It sends each topic's batches in the order of their arrival.
type sender struct {
	queueing
	producer *kafka.Producer
	unsent   *semaphore.Weighted // whoever holds all of it may use the producer

	mu      sync.Mutex
	queue   []*batchSet
	queued  int64 // their weight
	waiting int   // for unsent
	running bool  // a goroutine is sending

	life    context.Context // ends with the first failure as its cause
	cancel  context.CancelCauseFunc
	sending sync.WaitGroup
}

func newSender(ctx context.Context, producer *kafka.Producer, q queueing) *sender {
	s := &sender{queueing: q, producer: producer, unsent: semaphore.NewWeighted(unsentBytes)}
	// A last commit may follow the end of ctx, as after a signal.
	s.life, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return s
}

// take waits for room for about size bytes, and gives an empty set, which the caller must push or release.
func (s *sender) take(ctx context.Context, sink *Sink, size int) (*batchSet, error) {
	if err := context.Cause(s.life); err != nil {
		return nil, err
	}
	partitions := sink.topic.Partitions
	weight := min(size+partitions*batchOverhead, unsentBytes)
	if s.mostSets > 0 {
		weight = max(weight, unsentBytes/s.mostSets)
	}
	if s.producer.Throttled() { // a commit waits for all that is queued, so under a quota only one set is
		weight = unsentBytes
	}
	if err := s.acquire(ctx, int64(weight)); err != nil {
		return nil, err
	}
	set := batchSets.Get()
	set.sink, set.weight, set.batches = sink, int64(weight), slices.Grow(set.batches[:0], partitions)[:partitions]
	for p := range set.batches {
		set.batches[p] = kafka.Batch{Topic: sink.topic, Partition: p}
	}
	return set, nil
}

// acquire lets nothing linger while it waits.
func (s *sender) acquire(ctx context.Context, weight int64) error {
	if s.unsent.TryAcquire(weight) {
		return nil
	}
	s.update(func() { s.waiting++ })
	defer s.update(func() { s.waiting-- })
	return s.unsent.Acquire(ctx, weight)
}

func (s *sender) push(set *batchSet) {
	s.update(func() { s.queue, s.queued = append(s.queue, set), s.queued+set.weight })
}

// update makes a change, and starts sending if that is then due.
func (s *sender) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	switch {
	case s.life.Err() != nil:
		s.release(s.queue...)
		s.queue, s.queued = nil, 0
	case !s.running && s.isDue():
		s.running = true
		s.sending.Go(s.run)
	}
}

func (s *sender) isDue() bool { return len(s.queue) > 0 && (s.waiting > 0 || s.queued >= s.linger) }

func (s *sender) run() {
	for sets := s.next(); len(sets) > 0; sets = s.next() {
		if s.life.Err() == nil {
			if err := s.send(sets); err != nil {
				s.fail(err)
			}
		}
		s.release(sets...)
	}
}

// next takes all the sets that can share a round trip, which counts where the brokers are far away.
func (s *sender) next() (sets []*batchSet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = s.isDue()
	if !s.running {
		return nil
	}
	var later []*batchSet
	taken := map[*Sink]int{}
	for _, set := range s.queue {
		if taken[set.sink] == kafka.MostRounds {
			later = append(later, set)
			continue
		}
		taken[set.sink]++
		sets, s.queued = append(sets, set), s.queued-set.weight
	}
	s.queue = later
	return sets
}

func (s *sender) send(sets []*batchSet) error {
	var batches []*kafka.Batch
	for _, set := range sets {
		for p := range set.batches {
			if set.batches[p].Len() > 0 {
				batches = append(batches, &set.batches[p])
			}
		}
	}
	if err := s.producer.Send(s.life, batches...); err != nil {
		return err
	}
	for _, set := range sets {
		for p := range set.batches {
			set.sink.ends[p] = max(set.sink.ends[p], set.batches[p].End)
		}
	}
	return nil
}

func (s *sender) release(sets ...*batchSet) {
	for _, set := range sets {
		for p := range set.batches {
			set.batches[p].Reset()
		}
		s.unsent.Release(set.weight)
		set.sink = nil
		batchSets.Put(set)
	}
}

// flushed waits until all that was queued is acknowledged, and lends the producer to use.
// A failure of use is the sender's too, since the producer is then of no use.
func (s *sender) flushed(ctx context.Context, use func() error) error {
	if err := s.acquire(ctx, unsentBytes); err != nil {
		return err
	}
	defer s.unsent.Release(unsentBytes)
	if err := context.Cause(s.life); err != nil {
		return err
	}
	err := use()
	if err != nil {
		s.fail(err)
	}
	return err
}

// fail drops what is queued, and makes every later call give the first such error.
func (s *sender) fail(err error) { s.update(func() { s.cancel(err) }) }

// stop is fail, and waits until the producer is idle.
func (s *sender) stop(err error) {
	s.fail(err)
	s.sending.Wait()
}
