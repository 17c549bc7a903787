package topic

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
)

// Open creates the topics, takes over from any earlier owner and stores the schema.
func (s *Sink) Open(ctx context.Context, plan stream.Plan) (offsets.Position, error) {
	if err := s.join(ctx, plan); err != nil {
		return offsets.Position{}, err
	}
	found, fenced, err := s.takeOver(ctx, plan)
	if err != nil {
		return offsets.Position{}, err
	}
	s.history, s.state = found.history, found.state
	s.state.Ends = append(s.state.Ends, make([]int64, s.topic.Partitions-len(s.state.Ends))...)
	s.ends = slices.Clone(s.state.Ends)
	if err := s.checkCommits(ctx, fenced); err != nil {
		return offsets.Position{}, s.explain(ctx, err)
	}
	position, empty := s.state.Position, slices.Max(s.state.Ends) == 0
	if empty && position.IsZero() {
		s.state.Partial = plan.Partial && !s.WasReset()
	}
	if s.schema, err = s.history.Register(ctx, s.client, plan.Table, s.state.Partial); err != nil {
		return offsets.Position{}, err
	}
	s.state.Topic, s.state.Schema, s.state.Stream = s.topic.ID(), s.schema.Fingerprint(), plan.Stream
	crash.Point("topic-after-schema")

	codec, _ := kafka.ParseCompression(s.config.Compression)
	partitions := s.topic.All()
	for lane := range max(plan.Lanes, 1) {
		s.lanes = append(s.lanes, &encoder{
			sink: s, codec: codec, limit: int(found.settings.Int("max.message.bytes")), partitions: partitions, turn: lane,
			// A poller that starts afresh knows nothing of the keys that are here already. A stream looks.
			trustFresh: empty || !position.IsZero() || s.shared != nil,
		})
	}
	// The opening commit is always the topic's own, so that a rival either fences it or finds the stream's name.
	if err := s.committer.add(s); err != nil {
		return offsets.Position{}, err
	}
	if err := s.commit(ctx, position); err != nil || s.shared == nil {
		return position, err
	}
	s.committer.close()
	return position, s.explain(ctx, s.shared.committer.add(s))
}

// join finds the stream's transaction, if the plan has a stream.
func (s *Sink) join(ctx context.Context, plan stream.Plan) (err error) {
	if plan.Stream == "" {
		return nil
	}
	if s.shared, err = join(ctx, plan); err != nil {
		return err
	}
	s.owner.stream = plan.Stream
	if err := s.checkStreamOwner(ctx); err != nil {
		return err
	}
	return s.explain(ctx, s.shared.committer.forget(ctx, s.config.Topic))
}

// takeOver gives what Kafka holds once no other process can move the position or add a schema.
// It also gives the producer with which it fenced another stream, or nil.
func (s *Sink) takeOver(ctx context.Context, plan stream.Plan) (found findings, fenced *kafka.Producer, err error) {
	if err := s.claimTopic(ctx, plan); err != nil {
		return found, nil, err
	}
	if found, err = s.inspect(ctx, plan); err != nil {
		return found, nil, err
	}
	if fenced, err = s.fenceStream(ctx, found.stream); err != nil {
		return found, nil, err
	}
	if fenced != nil {
		if found, err = s.inspect(ctx, plan); err != nil {
			return found, nil, err
		}
	}
	if found.topic == nil || *found.topic != *s.topic {
		return found, nil, fault.Transient(fmt.Errorf("topic %s changed while it was being opened", s.topic.Name))
	}
	return found, fenced, nil
}

// claimTopic creates the topic if need be, and gives the sink a committer of its own.
func (s *Sink) claimTopic(ctx context.Context, plan stream.Plan) (err error) {
	s.owner.number = s.client.NextOwnerNumber()
	if s.shared != nil {
		s.positions = s.shared.committer.positions
	} else if s.positions, err = s.client.EnsureLog(ctx, positionsLog); err != nil {
		return err
	}
	if err := s.deleteIfVoid(ctx, plan.Table); err != nil {
		return err
	}
	if s.topic, err = s.client.EnsureSpec(ctx, s.specFor(plan.Table)); err != nil {
		return err
	}
	producer, err := s.fence(ctx)
	crash.Point("topic-after-fence")
	if err != nil {
		return err
	}
	// A set for each lane to fill, those on their way, and one waiting.
	s.committer = newCommitter(ctx, s.client, s.positions, producer, queueing{mostSets: plan.Lanes + kafka.MostRounds + 1})
	return nil
}

// fence takes the topic's own transactional id.
func (s *Sink) fence(ctx context.Context) (*kafka.Producer, error) {
	if err := s.client.Put(ctx, s.positions, s.owner.claim()); err != nil {
		return nil, err
	}
	producer, err := s.client.NewOwnedProducer(ctx, "ladle-"+s.config.Topic, s.config.TransactionTimeout, s.CheckOwner)
	if err != nil {
		return nil, err
	}
	return producer, s.checkStreamOwner(ctx)
}
