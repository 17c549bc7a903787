package kafka

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	kafkago "github.com/segmentio/kafka-go"
)

// Replicas is the number of copies that each of a topic's partitions has at least.
func (c *Client) Replicas(ctx context.Context, t *Topic) (replicas int, _ error) {
	err := c.retry(ctx, func() error {
		_, found, err := c.lookUp(ctx, t.Name)
		if err != nil {
			return err
		}
		for i, partition := range found.Partitions {
			if i == 0 || len(partition.Replicas) < replicas {
				replicas = len(partition.Replicas)
			}
		}
		return refused(found.ErrorCode, "")
	})
	return replicas, err
}

// CheckRecreate returns an error unless the cluster would now create the spec in the place
// of the old topic, with as many replicas, and able to hold the same rows. It changes nothing.
func (c *Client) CheckRecreate(ctx context.Context, old *Topic, spec TopicSpec) error {
	settings, err := c.Settings(ctx, old)
	if err != nil {
		return err
	}
	replicas, err := c.Replicas(ctx, old)
	if err != nil {
		return err
	}
	plan, err := c.planReplacement(ctx, spec)
	if err != nil {
		return err
	}
	changed := func(name string) bool { return plan.Settings[name] != spec.Settings[name] }
	switch {
	case plan.Replicas > 0 && plan.Replicas < replicas:
		return fmt.Errorf("it has %d replicas, and the cluster would now give it %d", replicas, plan.Replicas)
	case changed(maxMessageBytes) && plan.effective.Int(maxMessageBytes) < settings.Int(maxMessageBytes):
		return fmt.Errorf("it has %s=%s, and the cluster now allows %s, so its largest rows might not fit",
			maxMessageBytes, settings[maxMessageBytes], plan.shown(maxMessageBytes))
	case (changed(retentionMS) || changed(retentionBytes)) && plan.effective.Expires() && !settings.Expires():
		return errors.New("it keeps its records for ever, and the cluster no longer allows that")
	}
	return nil
}

// planReplacement plans under another name, since a broker checks the
// right to create a topic that exists, but does not look at its settings.
func (c *Client) planReplacement(ctx context.Context, spec TopicSpec) (topicPlan, error) {
	release, err := c.shared.reserveCreation(ctx, spec)
	if err != nil {
		return topicPlan{}, err
	}
	defer release()
	plan, err := c.planTopic(ctx, spec)
	if !errors.Is(err, kafkago.TopicAlreadyExists) {
		return plan, err
	}
	suffix := fmt.Sprintf("%06d", rand.IntN(1e6))
	spec.Name = fmt.Sprintf("%.240s%s", spec.Name, suffix)
	if plan, err = c.planTopic(ctx, spec); !IsForbidden(err) {
		return plan, err
	}
	spec.Name = "_ladle_check" + suffix // the ACLs may name each table's topic
	plan, err = c.planTopic(ctx, spec)
	if IsForbidden(err) {
		return plan, fmt.Errorf("to check that first, Ladle also needs Create on the topics that start with _ladle_: %w", err)
	}
	return plan, err
}
