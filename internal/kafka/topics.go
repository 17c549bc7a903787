package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/fault"
)

const firstMetadataWithIDs = 10

// Topic is one incarnation of a topic, as it was when described.
type Topic struct {
	Name       string
	Partitions int
	id         [16]byte
}

// ID tells the topic from any other of the same name. Kafka's tools show it as TopicId.
func (t *Topic) ID() string { return base64.RawURLEncoding.EncodeToString(t.id[:]) }

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

// CheckName refuses a name that a table's topic cannot have.
func CheckName(name string) error {
	if !legalName.MatchString(name) || len(name) > 249 || name == "." || name == ".." {
		return fault.Usagef("%q cannot name a Kafka topic, which takes up to 249 of A-Z, a-z, 0-9, '.', '_' and '-'; "+
			"give another name with --topic", name)
	}
	if isInternal(name) {
		return fault.Usagef("the topic name %s is kept for internal use; give another name with --topic", name)
	}
	return nil
}

func isInternal(name string) bool {
	return strings.HasPrefix(name, "__") || strings.HasPrefix(name, "_ladle") ||
		strings.HasPrefix(name, "_confluent") || name == "_schemas"
}

// errStarting is the answer of a broker that has not yet heard from its controller. It calls every topic unknown.
var errStarting = errors.New("the Kafka broker is still starting, and does not know its cluster yet")

// metadata asks about the named topics, or about all when names is nil.
func (c *Client) metadata(ctx context.Context, names []string) (*kmsg.MetadataResponse, error) {
	response := kmsg.NewPtrMetadataResponse()
	if err := c.withAny(ctx, callMetadata(names, response)); err != nil {
		return nil, err
	}
	c.learn(response.Brokers)
	return response, nil
}

func callMetadata(names []string, response *kmsg.MetadataResponse) func(*conn) error {
	request := &kmsg.MetadataRequest{Version: 12}
	if names != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return func(conn *conn) error {
		err := callInPlace(request, response, new([]byte))(conn)
		if err == nil && len(response.Brokers) == 0 {
			return errStarting
		}
		return err
	}
}

// lookUp is metadata for one topic, in a request that other goroutines may share.
func (c *Client) lookUp(ctx context.Context, name string) (*kmsg.MetadataResponse, *kmsg.MetadataResponseTopic, error) {
	const gap = 10 * time.Millisecond
	cluster, err := c.describing.ask(ctx, name, gap, c.metadata)
	if err != nil {
		return nil, nil, err
	}
	for i := range cluster.Topics {
		if found := &cluster.Topics[i]; found.Topic != nil && *found.Topic == name {
			return cluster, found, nil
		}
	}
	return nil, nil, errIncomplete
}

// errIncomplete stands for a response that leaves out what was asked.
var errIncomplete = refusal{kafkago.BrokerNotAvailable, "its response is incomplete"}

func addressOf(cluster *kmsg.MetadataResponse, node int32) string {
	for _, broker := range cluster.Brokers {
		if broker.NodeID == node {
			return hostPort(broker.Host, broker.Port)
		}
	}
	return ""
}

// describe also gives each partition's leader.
func (c *Client) describe(ctx context.Context, name string) (*Topic, []leader, error) {
	cluster, found, err := c.lookUp(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	return c.noteTopic(name, cluster, found)
}

// noteTopic reads a broker's answer, and stores the leaders that it names.
func (c *Client) noteTopic(name string, cluster *kmsg.MetadataResponse, found *kmsg.MetadataResponseTopic) (*Topic, []leader, error) {
	if err := refused(found.ErrorCode, ""); err != nil {
		return nil, nil, fmt.Errorf("topic %s: %w", name, err)
	}
	if found.TopicID == [16]byte{} {
		return nil, nil, fmt.Errorf("topic %s has no id; Ladle needs inter.broker.protocol.version 2.8 or later", name)
	}
	leaders := make([]leader, len(found.Partitions))
	for _, p := range found.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(leaders) {
			return nil, nil, errIncomplete
		}
		leaders[p.Partition] = leader{addressOf(cluster, p.Leader), p.LeaderEpoch}
	}
	topic := &Topic{Name: name, Partitions: len(leaders), id: found.TopicID}
	c.noteLeaders(topic, leaders)
	return topic, leaders, nil
}

// Describe returns nil if there is no such topic.
func (c *Client) Describe(ctx context.Context, name string) (topic *Topic, err error) {
	err = c.retry(ctx, func() error {
		if topic, _, err = c.describe(ctx, name); errors.Is(err, kafkago.UnknownTopicOrPartition) {
			return nil
		}
		return err
	})
	return topic, err
}

// TopicNames lists the topics in order, without Kafka's and Ladle's own.
func (c *Client) TopicNames(ctx context.Context) (names []string, err error) {
	err = c.retry(ctx, func() error {
		cluster, err := c.metadata(ctx, nil)
		if err != nil {
			return err
		}
		for _, t := range cluster.Topics {
			if t.Topic != nil && !t.IsInternal && !isInternal(*t.Topic) {
				names = append(names, *t.Topic)
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// All lists the partitions.
func (t *Topic) All() []int {
	all := make([]int, t.Partitions)
	for p := range all {
		all[p] = p
	}
	return all
}
