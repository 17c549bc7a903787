package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

const (
	// electionWatchInterval is how often an idle sink asks whether its topic has new leaders.
	electionWatchInterval = 10 * time.Second
	// electionWatchTimeout is short, since an idle commit must not wait for brokers that are away.
	electionWatchTimeout = 2 * time.Second
	// concurrentChecks bounds the topics that are read at once after an election.
	concurrentChecks = 16
)

// checkCommits refuses a topic that does not hold exactly the rows that the stored position covers.
// It follows the fence, when every earlier transaction has its markers.
func (s *Sink) checkCommits(ctx context.Context, fenced *kafka.Producer) error {
	s.leaderEpochs = s.client.LeaderEpochs(s.topic)
	if s.state.Topic == "" { // inspect has found it empty
		return nil
	}
	open, err := s.committer.producer.CheckCommits(ctx, s.topic, s.state.Ends)
	mismatch, ok := errors.AsType[*kafka.Mismatch](err)
	if !ok {
		if err != nil {
			return err
		}
		return s.abortUnfinished(ctx, open, fenced)
	}
	if err := s.CheckOwner(ctx); err != nil { // a successor's commits look the same
		return err
	}
	problem := fmt.Sprintf("the brokers have lost the rows that were committed last, before offset %d", mismatch.End)
	if mismatch.Surplus {
		problem = fmt.Sprintf("the position in %s does not cover the rows after offset %d, so they would be repeated; "+
			"either the brokers have lost the latest position, or another program writes to the topic", positionsLog, mismatch.End)
	}
	return fmt.Errorf("topic %s, partition %d: %s; run ladle reset --topic %[1]s, or give a new --topic"+remedy.ResetEffect, s.topic.Name, mismatch.Partition, problem)
}

// abortUnfinished writes the abort markers that the brokers have lost, for each producer that may have written the topic.
func (s *Sink) abortUnfinished(ctx context.Context, open kafka.OpenRecords, fenced *kafka.Producer) error {
	if len(open) == 0 {
		return nil
	}
	for _, producer := range []*kafka.Producer{s.committer.producer, fenced} {
		if producer == nil {
			continue
		}
		if err := producer.AbortIn(ctx, s.topic, producer.Unfinished(open)); err != nil {
			return err
		}
	}
	if s.shared == nil {
		return nil
	}
	return s.shared.committer.abortUnfinished(ctx, s.topic, open)
}

// abortUnfinished costs the other topics their open transaction, since a producer has only one.
func (c *committer) abortUnfinished(ctx context.Context, t *kafka.Topic, open kafka.OpenRecords) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.lend(ctx, func(ctx context.Context) error {
		unfinished, hadRows := c.producer.Unfinished(open), c.producer.InTransaction()
		if len(unfinished) == 0 {
			return nil
		}
		if err := c.producer.AbortIn(ctx, t, unfinished); err != nil || !hadRows {
			return err
		}
		return fault.Transient(fmt.Errorf("the transaction was aborted, because topic %s had lost an abort marker", t.Name))
	})
}

// checkAfterElections looks at the log again of each topic where a partition has had a new leader.
func (c *committer) checkAfterElections(ctx context.Context, sinks []*Sink) error {
	var checks errgroup.Group
	checks.SetLimit(concurrentChecks)
	for _, s := range sinks {
		if epochs := c.client.LeaderEpochs(s.topic); !slices.Equal(epochs, s.leaderEpochs) {
			checks.Go(func() error { return c.checkAfterElection(ctx, s, epochs) })
		}
	}
	return checks.Wait()
}

// checkAfterElection leaves the verdict to the next Open, since a marker may be on its way, or only uncommitted rows be lost.
func (c *committer) checkAfterElection(ctx context.Context, s *Sink, epochs []int32) error {
	open, err := c.producer.CheckCommits(ctx, s.topic, s.state.Ends)
	if unfinished := c.producer.Unfinished(open); len(unfinished) > 0 {
		return s.blame(fault.Transient(fmt.Errorf("topic %s has a new leader, and partition %d has lost an abort marker", s.topic.Name, unfinished[0])))
	}
	if _, ok := errors.AsType[*kafka.Mismatch](err); ok {
		return s.blame(fault.Transient(fmt.Errorf("topic %s has a new leader, and %w", s.topic.Name, err)))
	}
	if err == nil {
		s.leaderEpochs = epochs
	}
	return err
}

// watchElections lets topics with nothing to commit notice a loss, with one request for all.
func (c *committer) watchElections(ctx context.Context) error {
	if time.Since(c.watchedAt) < electionWatchInterval {
		return nil
	}
	c.watchedAt = time.Now()
	var sinks []*Sink
	var topics []*kafka.Topic
	for _, s := range c.sinks {
		if !s.left {
			sinks, topics = append(sinks, s), append(topics, s.topic)
		}
	}
	brief, cancel := context.WithTimeout(ctx, electionWatchTimeout)
	defer cancel()
	err := c.client.Unchanged(brief, topics...)
	if _, ofOneTopic := errors.AsType[*kafka.TopicError](err); err != nil && !ofOneTopic {
		return nil // the next write reports it
	}
	// That goes for a topic that is gone too, whose leaders are no longer known.
	return c.checkAfterElections(ctx, slices.DeleteFunc(sinks, func(s *Sink) bool { return c.client.LeaderEpochs(s.topic) == nil }))
}
