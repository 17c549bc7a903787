package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// TopicError is a failure that is due to one topic, and not to the cluster or the producer.
type TopicError struct {
	Topic *Topic
	Err   error
}

func (e *TopicError) Error() string { return e.Err.Error() }

func (e *TopicError) Unwrap() error { return e.Err }

// blame makes a TopicError of the refusals that other topics would not get.
func blame(t *Topic, err error) error {
	switch code, _ := errors.AsType[kafkago.Error](err); code {
	case kafkago.UnknownTopicOrPartition, kafkago.UnknownTopicID, kafkago.TopicAuthorizationFailed, kafkago.InvalidTopic,
		kafkago.MessageSizeTooLarge, kafkago.RecordListTooLarge, kafkago.InvalidRecord, kafkago.InvalidTimestamp,
		kafkago.UnsupportedCompressionType, kafkago.PolicyViolation:
		return &TopicError{t, err}
	default:
		return err
	}
}

// IsTooLarge reports whether that topic has refused a record batch for its size.
func IsTooLarge(err error, topic string) bool {
	blamed, ok := errors.AsType[*TopicError](err)
	return ok && blamed.Topic.Name == topic && errors.Is(err, kafkago.MessageSizeTooLarge)
}

func changed(t *Topic) error {
	return &TopicError{t, fmt.Errorf("topic %s was deleted or has new partitions: %w", t.Name, fault.ErrReopen)}
}

// Unchanged returns fault.ErrReopen if one of the topics has been deleted, created again or given
// more partitions. Opening then finds out what that means. One request serves them all.
func (c *Client) Unchanged(ctx context.Context, topics ...*Topic) error {
	if len(topics) == 0 {
		return nil
	}
	return c.retry(ctx, func() error { return c.refresh(ctx, topics) })
}

// refresh is one attempt of Unchanged. It notes the leaders of all the topics, whichever have changed.
func (c *Client) refresh(ctx context.Context, topics []*Topic) error {
	cluster, err := c.metadataOf(ctx, topics)
	if err != nil {
		return err
	}
	answers := make(map[string]*kmsg.MetadataResponseTopic, len(cluster.Topics))
	for i := range cluster.Topics {
		if found := &cluster.Topics[i]; found.Topic != nil {
			answers[*found.Topic] = found
		}
	}
	var failure error
	for _, t := range topics {
		if answers[t.Name] == nil {
			return errIncomplete
		}
		now, _, err := c.noteTopic(t.Name, cluster, answers[t.Name])
		if errors.Is(err, kafkago.UnknownTopicOrPartition) || err == nil && *now != *t {
			failure = cmp.Or(failure, changed(t))
		} else if err != nil {
			failure = cmp.Or(failure, blame(t, err))
		}
	}
	return failure
}

// metadataOf shares a request only for a single topic, as hundreds of jobs may each ask about their own.
func (c *Client) metadataOf(ctx context.Context, topics []*Topic) (*kmsg.MetadataResponse, error) {
	if len(topics) == 1 {
		cluster, _, err := c.lookUp(ctx, topics[0].Name)
		return cluster, err
	}
	names := make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.Name
	}
	return c.metadata(ctx, names)
}

// unlessDeleted ends the retries for a topic that is gone, which would hold up the transaction's other topics.
func (c *Client) unlessDeleted(ctx context.Context, err error) error {
	blamed, ok := errors.AsType[*TopicError](err)
	if !ok || !errors.Is(err, kafkago.UnknownTopicOrPartition) {
		return err
	}
	if verdict := c.refresh(ctx, []*Topic{blamed.Topic}); errors.Is(verdict, fault.ErrReopen) {
		return verdict
	}
	return err
}
