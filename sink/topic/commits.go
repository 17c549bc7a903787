package topic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

const (
	// electionWatchInterval is how often an idle sink asks whether its topic has new leaders.
	electionWatchInterval = 10 * time.Second
	// electionWatchTimeout is short, since an idle commit must not wait for brokers that are away.
	electionWatchTimeout = 2 * time.Second
)

// checkCommits refuses a topic that does not hold exactly the rows that the stored position covers.
// It follows the fence, when every earlier transaction has its markers.
func (s *Sink) checkCommits(ctx context.Context) error {
	s.leaderEpochs, s.watchedAt = s.client.LeaderEpochs(s.topic), time.Now()
	if s.state.Topic == "" { // inspect has found it empty
		return nil
	}
	unfinished, err := s.producer.CheckCommits(ctx, s.topic, s.state.Ends)
	mismatch, ok := errors.AsType[*kafka.Mismatch](err)
	if !ok {
		if err != nil {
			return err
		}
		return s.producer.AbortUnfinished(ctx, s.topic, unfinished)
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

// checkAfterElection looks at the log again if a partition has had a new leader. A marker may be
// on its way, or only uncommitted rows be lost, so the verdict is left to the next Open.
func (s *Sink) checkAfterElection(ctx context.Context) error {
	epochs := s.client.LeaderEpochs(s.topic)
	s.watchedAt = time.Now()
	if slices.Equal(epochs, s.leaderEpochs) {
		return nil
	}
	unfinished, err := s.producer.CheckCommits(ctx, s.topic, s.state.Ends)
	if len(unfinished) > 0 {
		return fault.Transient(fmt.Errorf("topic %s has a new leader, and partition %d has lost an abort marker", s.topic.Name, unfinished[0]))
	}
	if _, ok := errors.AsType[*kafka.Mismatch](err); ok {
		return fault.Transient(fmt.Errorf("topic %s has a new leader, and %w", s.topic.Name, err))
	}
	if err == nil {
		s.leaderEpochs = epochs
	}
	return err
}

// watchElections lets a sink with nothing to commit notice a loss.
func (s *Sink) watchElections(ctx context.Context) error {
	if time.Since(s.watchedAt) < electionWatchInterval {
		return nil
	}
	s.watchedAt = time.Now()
	brief, cancel := context.WithTimeout(ctx, electionWatchTimeout)
	defer cancel()
	if s.client.Unchanged(brief, s.topic) != nil {
		return nil // the next write reports it
	}
	return s.checkAfterElection(ctx)
}
