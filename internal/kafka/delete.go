package kafka

import (
	"context"
	"errors"
	"fmt"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Delete removes one incarnation of a topic, and never a later one of its name.
// It returns when a broker no longer shows it.
func (c *Client) Delete(ctx context.Context, t *Topic) error {
	err := c.retry(ctx, func() error {
		cluster, found, err := c.lookUp(ctx, t.Name)
		if err != nil {
			return err
		}
		if found.ErrorCode == int16(kafkago.UnknownTopicOrPartition) {
			return nil
		}
		if err := refused(found.ErrorCode, ""); err != nil || found.TopicID != t.id {
			return err
		}
		controller := addressOf(cluster, cluster.ControllerID)
		if controller == "" {
			return refusal{code: kafkago.NotController}
		}
		request, response := &kmsg.DeleteTopicsRequest{
			Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}, TimeoutMillis: int32(brokerTimeout.Milliseconds()),
		}, kmsg.NewPtrDeleteTopicsResponse()
		if err := c.with(ctx, controller, callInPlace(request, response, new([]byte))); err != nil {
			return err
		}
		if len(response.Topics) == 1 && response.Topics[0].ErrorCode != 0 {
			return refused(response.Topics[0].ErrorCode, "")
		}
		return refusal{kafkago.RequestTimedOut, "the topic is still listed"} // so look again
	})
	if err != nil {
		return fmt.Errorf("delete topic %s: %w", t.Name, err)
	}
	return nil
}

// OwnSettings are those that were set on the topic itself, and not for the cluster.
func (c *Client) OwnSettings(ctx context.Context, t *Topic) (Settings, error) {
	return c.settings(ctx, t, true)
}

// IsForbidden reports whether the brokers' access rules refuse a topic.
func IsForbidden(err error) bool { return errors.Is(err, kafkago.TopicAuthorizationFailed) }
