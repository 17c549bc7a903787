package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol/createtopics"
)

const mostNewTopics, mostNewPartitions = 64, 4096

// TopicSpec describes a topic to create. The cluster may allow less: see planTopic.
type TopicSpec struct {
	Name       string
	Partitions int
	Replicas   int // wanted, if more than usual
	Settings   Settings
}

// Ensure creates a topic unless it exists.
func (c *Client) Ensure(ctx context.Context, name string, partitions int, settings Settings) (*Topic, error) {
	return c.EnsureSpec(ctx, TopicSpec{Name: name, Partitions: partitions, Settings: settings})
}

// EnsureSpec is Ensure for a TopicSpec.
func (c *Client) EnsureSpec(ctx context.Context, spec TopicSpec) (*Topic, error) {
	topic, err := c.Describe(ctx, spec.Name)
	if topic != nil || err != nil {
		return topic, err
	}
	release, err := c.shared.reserveCreation(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer release()
	created := false
	err = c.retry(ctx, func() error { // until the brokers have heard of it
		if !created { // under ZooKeeper, a topic that is being deleted is not shown, and yet exists
			if created, err = c.createPlanned(ctx, spec); err != nil {
				return fmt.Errorf("create topic %s: %w", spec.Name, err)
			}
		}
		topic, _, err = c.describe(ctx, spec.Name)
		return err
	})
	return topic, err
}

// createPlanned gives false, and no error, if the topic exists.
func (c *Client) createPlanned(ctx context.Context, spec TopicSpec) (bool, error) {
	plan, err := c.planTopic(ctx, spec)
	if err == nil {
		_, err = c.create(ctx, plan.TopicSpec, false)
	}
	if errors.Is(err, kafkago.TopicAlreadyExists) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	plan.report(spec)
	return true, nil
}

// CheckCreate gives the settings that EnsureSpec would leave a new topic with. It creates nothing.
func (c *Client) CheckCreate(ctx context.Context, spec TopicSpec) (Settings, error) {
	plan, err := c.planTopic(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("create topic %s: %w", spec.Name, err)
	}
	plan.report(spec)
	return plan.effective, nil
}

func (s *Shared) reserveCreation(ctx context.Context, spec TopicSpec) (release func(), _ error) {
	weight := int64(min(max(spec.Partitions, mostNewPartitions/mostNewTopics), mostNewPartitions))
	return func() { s.creations.Release(weight) }, s.creations.Acquire(ctx, weight)
}

// creation is one topic's part of a request.
type creation struct {
	spec         TopicSpec
	validateOnly bool
}

// creationResult is the answer to a creation.
type creationResult struct {
	creation
	response createtopics.ResponseTopic
}

// create asks for exactly that topic, or only whether it could be had.
func (c *Client) create(ctx context.Context, spec TopicSpec, validateOnly bool) (response createtopics.ResponseTopic, _ error) {
	wanted := creation{spec, validateOnly}
	wanted.spec.Settings = maps.Clone(spec.Settings) // the request may outlive this call
	err := c.retry(ctx, func() error {
		for {
			results, err := c.creating.ask(ctx, wanted, time.Second, c.createAll)
			if err != nil {
				return err
			}
			// Another goroutine's different request for the same name may have been sent instead.
			if i := slices.IndexFunc(results, func(r creationResult) bool { return reflect.DeepEqual(r.creation, wanted) }); i >= 0 {
				response = results[i].response
				return refused(response.ErrorCode, response.ErrorMessage)
			}
		}
	})
	return response, err
}

// createAll takes the first of the topics that have the same name, since a broker would refuse them all.
func (c *Client) createAll(ctx context.Context, creations []creation) (results []creationResult, _ error) {
	cluster, err := c.metadata(ctx, []string{})
	if err != nil {
		return nil, err
	}
	controller := addressOf(cluster, cluster.ControllerID)
	if controller == "" {
		return nil, refusal{code: kafkago.NotController}
	}
	for _, validateOnly := range []bool{false, true} {
		request := &createtopics.Request{TimeoutMs: int32(brokerTimeout.Milliseconds()), ValidateOnly: validateOnly}
		sent := map[string]creation{}
		for _, one := range creations {
			if _, taken := sent[one.spec.Name]; !taken && one.validateOnly == validateOnly {
				sent[one.spec.Name] = one
				request.Topics = append(request.Topics, one.spec.request())
			}
		}
		if len(sent) == 0 {
			continue
		}
		var response *createtopics.Response
		if err := c.with(ctx, controller, call(request, &response)); err != nil {
			return nil, err
		}
		for name, one := range sent {
			i := slices.IndexFunc(response.Topics, func(t createtopics.ResponseTopic) bool { return t.Name == name })
			if i < 0 {
				return nil, errIncomplete
			}
			results = append(results, creationResult{one, response.Topics[i]})
		}
	}
	return results, nil
}

func (s TopicSpec) request() createtopics.RequestTopic {
	topic := createtopics.RequestTopic{Name: s.Name, NumPartitions: int32(s.Partitions), ReplicationFactor: int16(s.Replicas)}
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		topic.Configs = append(topic.Configs, createtopics.RequestConfig{Name: name, Value: s.Settings[name]})
	}
	return topic
}

// EnsureLog is Ensure for one of Ladle's own topics, which keeps the last value
// of each key in partition 0. Small segments let the broker compact it early,
// which keeps Latest quick.
func (c *Client) EnsureLog(ctx context.Context, name string) (*Topic, error) {
	topic, err := c.Ensure(ctx, name, 1, Settings{
		cleanupPolicy: "compact", maxMessageBytes: strconv.Itoa(8 << 20), segmentBytes: strconv.Itoa(16 << 20),
	})
	if err != nil {
		return nil, err
	}
	settings, err := c.Settings(ctx, topic)
	if err == nil && settings.Expires() {
		err = fmt.Errorf("topic %s has cleanup.policy=%s, so Kafka would delete what Ladle keeps there; set cleanup.policy=compact",
			name, settings[cleanupPolicy])
	}
	return topic, err
}
