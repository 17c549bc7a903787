package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
	"golang.org/x/sync/semaphore"
)

// creations bounds what the process is creating at once. Asked for hundreds of topics, a busy broker
// shows the last only after patience has run out, and it refuses a request of over 10,000 partitions.
var creations = semaphore.NewWeighted(mostNewPartitions)

const mostNewTopics, mostNewPartitions = 64, 4096

// Ensure creates a topic unless it exists, with up to three replicas.
func (c *Client) Ensure(ctx context.Context, name string, partitions int, settings Settings) (*Topic, error) {
	topic, err := c.Describe(ctx, name)
	if topic != nil || err != nil {
		return topic, err
	}
	weight := int64(min(max(partitions, mostNewPartitions/mostNewTopics), mostNewPartitions))
	if err := creations.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer creations.Release(weight)
	if err := c.retry(ctx, func() error { return c.create(ctx, name, partitions, settings) }); err != nil {
		return nil, fmt.Errorf("create topic %s: %w", name, err)
	}
	return topic, c.retry(ctx, func() error { // until the brokers have heard of it
		topic, _, err = c.describe(ctx, name)
		return err
	})
}

func (c *Client) create(ctx context.Context, name string, partitions int, settings Settings) error {
	topic := createtopics.RequestTopic{Name: name, NumPartitions: int32(partitions)}
	for name, value := range settings {
		topic.Configs = append(topic.Configs, createtopics.RequestConfig{Name: name, Value: value})
	}
	response, err := c.creating.ask(ctx, topic, time.Second, c.createAll)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(response.Topics, func(t createtopics.ResponseTopic) bool { return t.Name == name })
	if i < 0 {
		return errIncomplete
	}
	err = refused(response.Topics[i].ErrorCode, response.Topics[i].ErrorMessage)
	if errors.Is(err, kafkago.TopicAlreadyExists) {
		return nil
	}
	return err
}

// createAll takes the first of the topics that have the same name, since a broker would refuse them all.
func (c *Client) createAll(ctx context.Context, topics []createtopics.RequestTopic) (response *createtopics.Response, _ error) {
	cluster, err := c.metadata(ctx, []string{})
	if err != nil {
		return nil, err
	}
	request := &createtopics.Request{TimeoutMs: int32(brokerTimeout.Milliseconds())}
	for _, topic := range topics {
		if topic.ReplicationFactor = int16(min(len(cluster.Brokers), 3)); topic.ReplicationFactor == 3 {
			topic.Configs = slices.Concat([]createtopics.RequestConfig{{Name: "min.insync.replicas", Value: "2"}}, topic.Configs)
		}
		if !slices.ContainsFunc(request.Topics, func(t createtopics.RequestTopic) bool { return t.Name == topic.Name }) {
			request.Topics = append(request.Topics, topic)
		}
	}
	controller := addressOf(cluster, cluster.ControllerID)
	if controller == "" {
		return nil, refusal{code: kafkago.NotController}
	}
	err = c.with(ctx, controller, call(request, &response))
	return response, err
}

// EnsureLog is Ensure for one of Ladle's own topics, which keeps the last value
// of each key in partition 0. Small segments let the broker compact it early,
// which keeps Latest quick.
func (c *Client) EnsureLog(ctx context.Context, name string) (*Topic, error) {
	topic, err := c.Ensure(ctx, name, 1, Settings{
		"cleanup.policy": "compact", "max.message.bytes": strconv.Itoa(8 << 20), "segment.bytes": strconv.Itoa(16 << 20),
	})
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx, topic)
	if err == nil && settings.Expires() {
		err = fmt.Errorf("topic %s has cleanup.policy=%s, so Kafka would delete what Ladle keeps there; set cleanup.policy=compact",
			name, settings["cleanup.policy"])
	}
	return topic, err
}
