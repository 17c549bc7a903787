// Package topic reads the rows that Ladle has published to a Kafka topic, or the
// flat Avro records of another producer.
//
// Invariant: the position never passes a record that was not passed on, unless
// the user gave --skip-lost or --max-bad-rows. Where going on would hide a loss, reading stops
// instead. See TestResume and the TestStops tests.
//
// Invariant: no column is dropped on the way. A row whose schema does not fit
// the plan ends the run before that row. See TestSchemaChange.
package topic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/registry"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Config is the flags of a topic as a source.
type Config struct {
	Kafka kafka.Config
	Topic string
	Lanes int       // by default the least of the partitions, the CPUs and 4
	Once  bool      // stop at what was committed at the start
	Until time.Time // stop at the records written after this time; implies Once
	// SkipLost goes on after records or tombstones were deleted unread.
	SkipLost bool
	// EveryVersion stops at versions of a row that compaction has removed.
	EveryVersion bool

	// The rest is for other producers' topics.
	MergeKey  []string
	UpdateKey []string // stands in for MergeKey
	// Whole refuses to start on a topic whose oldest records have expired.
	Whole   bool
	BadRows *badrows.Log // takes the records that cannot be read
}

const (
	// commitDelay is how long Once waits for a commit that may be on its way.
	commitDelay = time.Second
	// watchInterval is how often a running source looks for new partitions.
	watchInterval = 10 * time.Second
	// partitionSkew is about how far apart the partitions of one Kafka transaction reach a reader.
	partitionSkew = 2 * time.Millisecond
)

// Source is a stream.Source.
type Source struct {
	config Config
	client *kafka.Client

	topic    *kafka.Topic
	settings kafka.Settings
	history  *registry.History
	shape    *registry.Shape // set if another program writes the topic
	plan     stream.Plan
	progress progress
}

var _ stream.Source = (*Source)(nil)

// New does no I/O.
func New(config Config) *Source {
	config.Once = config.Once || !config.Until.IsZero()
	return &Source{config: config, client: kafka.NewClient(config.Kafka)}
}

// Open finds the topic's schemas. Unless Once is set, it waits for the first.
func (s *Source) Open(ctx context.Context) (stream.Plan, error) {
	if s.config.Lanes < 0 {
		return stream.Plan{}, fault.Usagef("--num-mappers is %d; give 1 or more", s.config.Lanes)
	}
	history, foreign, err := findHistory(ctx, s.client, s.config.Topic, !s.config.Once)
	if err != nil {
		return stream.Plan{}, err
	}
	s.history, s.topic = history, history.Topic
	if s.settings, err = s.client.Settings(ctx, s.topic); err != nil {
		return stream.Plan{}, err
	}
	table, err := s.table(foreign)
	if err != nil {
		return stream.Plan{}, err
	}
	extent := "and follow it"
	if !s.config.Until.IsZero() {
		extent = "up to " + s.config.Until.Format(time.RFC3339)
	} else if s.config.Once {
		extent = "to its present end"
	}
	s.plan = stream.Plan{
		Table: table, Topic: s.topic.Name, TopicID: s.topic.ID(), Partitions: s.topic.Partitions, Partial: s.history.Partial,
		Lanes: min(s.topic.Partitions, cmp.Or(s.config.Lanes, min(runtime.GOMAXPROCS(0), 4))),
		Summary: fmt.Sprintf("read topic %s at %s (%d partitions, %d columns) %s",
			s.topic.Name, s.config.Kafka, s.topic.Partitions, len(table.Columns), extent),
	}
	return s.plan, errors.Join(s.history.CheckPartitions(), s.checkUntil(ctx))
}

// table is the shape of the topic's rows.
func (s *Source) table(foreign *registry.Foreign) (_ *schemas.Table, err error) {
	if foreign != nil {
		keying := registry.Keying{Columns: s.config.MergeKey, ByRecordKey: s.settings.Compacts()}
		if len(keying.Columns) == 0 {
			keying.Columns = s.config.UpdateKey
		}
		if len(keying.Columns) > 0 { // the producer may have spread such a key over partitions
			s.config.Lanes = 1
		}
		if s.shape, err = foreign.Shape(keying); err != nil {
			return nil, err
		}
		return s.shape.Table, nil
	}
	table, err := s.history.Union()
	if err != nil {
		return nil, fmt.Errorf("topic %s: %w", s.topic.Name, err)
	}
	if key, err := table.FindAll(s.config.MergeKey); err != nil || len(key) > 0 && !slices.Equal(key, table.Key) {
		return nil, fmt.Errorf("topic %s was written by ladle source, which chose its key; give --merge-key to the source, and not here", s.topic.Name)
	}
	return table, nil
}

// findHistory gives a history with at least one schema, or else what is known of another producer's records.
func findHistory(ctx context.Context, client *kafka.Client, name string, wait bool) (*registry.History, *registry.Foreign, error) {
	if err := kafka.CheckName(name); err != nil {
		return nil, nil, err
	}
	for attempt := 0; ; attempt++ {
		topic, err := client.Describe(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		if topic == nil && !wait {
			topic = client.Find(ctx, name, "")
		}
		problem := "does not exist"
		if topic != nil {
			// The ends come first: by the time of Ladle's first record, its schema is stored.
			ends, err := client.Ends(ctx, topic)
			if err != nil {
				return nil, nil, err
			}
			history, err := registry.Load(ctx, client, topic)
			if err != nil || len(history.Schemas) > 0 {
				return history, nil, err
			}
			if problem = "has no schema yet"; slices.Max(ends) > 0 {
				if foreign, err := registry.LoadForeign(ctx, client, topic); err != nil || foreign != nil {
					return history, foreign, err
				}
				problem = "holds no committed record"
			}
		}
		if !wait {
			return nil, nil, fmt.Errorf("topic %s %s; check --topic, or publish a table to it with ladle source", name, problem)
		}
		if attempt == 0 {
			slog.Info("waiting for ladle source, as the topic "+problem, "topic", name)
		}
		if err := clock.Sleep(ctx, min(time.Duration(attempt+1)*20*time.Millisecond, time.Second)); err != nil {
			return nil, nil, err
		}
	}
}

// Run reads each lane's share of the partitions.
func (s *Source) Run(ctx context.Context, from offsets.Position, out stream.Output) error {
	position, err := s.resume(ctx, from)
	started := time.Now()
	var ends []int64
	if err == nil {
		ends, err = s.ends(ctx)
	}
	// Offsets are listed by name, so after a reset they may be those of a later topic.
	if err = cmp.Or(s.client.Unchanged(ctx, s.topic), err); err != nil {
		return err
	}
	s.progress.start(position, s.tombstonesKept())
	stream.Enter(ctx, stream.CatchingUp)
	out.Expect(kafka.Distance(position.Next, ends))
	if !s.config.Once {
		ends = nil
	}

	missing := s.onCompacted(from)
	epochs := slices.Clone(position.Epochs) // each lane keeps those of its partitions
	caughtUp := make(chan struct{}, 1)
	lanes, laneCtx := errgroup.WithContext(ctx)
	for lane := range s.plan.Lanes {
		rows := registry.Rows{
			History: s.history, Table: s.plan.Table, From: position.Next, To: ends, Epochs: epochs, Changed: s.checkShape,
			Topic: s.topic, Shape: s.shape, Reject: s.config.BadRows.Reject, Missing: missing,
			Each: func(b *schemas.Batch, next int64, atEnd bool) error {
				return s.write(out, lane, b, next, epochs[b.Partition], atEnd, caughtUp)
			},
		}
		for p := lane; p < s.topic.Partitions; p += s.plan.Lanes {
			rows.Partitions = append(rows.Partitions, p)
		}
		lanes.Go(func() error { return rows.Read(laneCtx, s.client) })
	}
	if !s.config.Once {
		lanes.Go(func() error { return s.watch(laneCtx) })
		lanes.Go(func() error { return announce(laneCtx, caughtUp, out) })
	}
	switch err := lanes.Wait(); {
	case errors.Is(err, registry.ErrNewShape):
		return cmp.Or(out.Commit(), fmt.Errorf("topic %s: %w: %w", s.topic.Name, err, fault.ErrReopen))
	case errors.Is(err, kafka.ErrOutOfRange):
		now, _ := s.Position(ctx)
		_, cause := s.resume(ctx, now)
		return cmp.Or(s.client.Unchanged(ctx, s.topic), cause, fault.Transient(err))
	case err != nil:
		return err
	}
	if until := s.config.Until; !until.IsZero() && until.Before(started) {
		started = until
	}
	return out.Write(0, nil, func() { s.progress.finish(started) })
}

// ends is where a reading that stops will stop.
func (s *Source) ends(ctx context.Context) ([]int64, error) {
	if !s.config.Once {
		return s.client.Ends(ctx, s.topic)
	}
	ends, err := s.client.StableEnds(ctx, s.topic, commitDelay)
	if err != nil || s.config.Until.IsZero() {
		return ends, err
	}
	later, err := s.client.After(ctx, s.topic, s.config.Until)
	for p, offset := range later {
		if offset >= 0 {
			ends[p] = min(ends[p], offset)
		}
	}
	return ends, err
}

func (s *Source) write(out stream.Output, lane int, b *schemas.Batch, next int64, epoch int32, atEnd bool, caughtUp chan<- struct{}) error {
	partition := b.Partition
	if b.Len() == 0 {
		b = nil
	}
	// Under Once, the end of a fetch is not where the reading ends.
	atEnd = atEnd && !s.config.Once
	return out.Write(lane, b, func() {
		if s.progress.advance(partition, next, epoch, atEnd) {
			select {
			case caughtUp <- struct{}{}:
			default:
			}
		}
	})
}

// announce tells the pipeline when the lanes have caught up. It lets the other partitions
// of a transaction arrive first, since a table would otherwise commit once for each.
func announce(ctx context.Context, caughtUp <-chan struct{}, out stream.Output) error {
	for {
		select {
		case <-ctx.Done():
			return nil // a lane has the cause
		case <-caughtUp:
		}
		if err := clock.Sleep(ctx, partitionSkew); err != nil {
			return err
		}
		select {
		case <-caughtUp: // this announcement covers it
		default:
		}
		if err := out.CaughtUp(); err != nil {
			return err
		}
	}
}

func (s *Source) checkShape(history *registry.History) error {
	union, err := history.Union()
	if err == nil && !union.Equal(s.plan.Table) {
		return registry.ErrNewShape
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", s.topic.Name, err)
	}
	return nil
}

func (s *Source) watch(ctx context.Context) error {
	for {
		if err := clock.Sleep(ctx, watchInterval); err != nil {
			return err
		}
		if err := s.client.Unchanged(ctx, s.topic); err != nil {
			return err
		}
	}
}

// Position is the first offset of each partition that was not yet written.
func (s *Source) Position(context.Context) (offsets.Position, error) {
	return offsets.Position{Topic: s.progress.position()}, s.config.BadRows.Sync()
}

// Close ends the connections.
func (s *Source) Close() error {
	s.client.Close()
	return nil
}
