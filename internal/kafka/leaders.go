package kafka

import (
	"context"
	"fmt"
	"slices"

	kafkago "github.com/segmentio/kafka-go"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// leader is a partition's leader. Kafka raises the epoch at each election.
type leader struct {
	address string // empty during an election
	epoch   int32
}

// noteLeaders stores what a broker says of a topic's leaders, except where it is behind what
// another has said. A deposed leader may still answer, with an end that is out of date.
func (c *Client) noteLeaders(t *Topic, leaders []leader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	epochs := c.epochs[t.id]
	for p := range leaders {
		if p == len(epochs) {
			epochs = append(epochs, NoEpoch)
		}
		if leaders[p].epoch < epochs[p] {
			leaders[p].address = ""
		}
		epochs[p] = max(epochs[p], leaders[p].epoch)
	}
	c.leaders[t.id], c.epochs[t.id] = leaders, epochs
}

// LeaderEpochs gives the latest epoch that the client has heard of for each partition. It does no I/O.
func (c *Client) LeaderEpochs(t *Topic) []int32 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.epochs[t.id])
}

// knownLeaders gives nil unless the client has the leader of each of the topic's partitions.
func (c *Client) knownLeaders(t *Topic) []leader {
	c.mu.Lock()
	defer c.mu.Unlock()
	if leaders := c.leaders[t.id]; len(leaders) >= t.Partitions {
		return leaders
	}
	return nil
}

func (c *Client) leadersOf(ctx context.Context, t *Topic) ([]leader, error) {
	if leaders := c.knownLeaders(t); leaders != nil {
		return leaders, nil
	}
	now, leaders, err := c.describe(ctx, t.Name)
	if err == nil && (now.id != t.id || now.Partitions < t.Partitions) {
		return nil, changed(t)
	}
	return leaders, err
}

func noLeader(t *Topic, partition int) error {
	return fmt.Errorf("topic %s, partition %d: %w", t.Name, partition, refusal{code: kafkago.LeaderNotAvailable})
}

// byLeader groups partitions by their leader's address. It also gives the leader of each of the topic's partitions.
func (c *Client) byLeader(ctx context.Context, t *Topic, partitions []int) (map[string][]int, []leader, error) {
	leaders, err := c.leadersOf(ctx, t)
	if err != nil {
		return nil, nil, err
	}
	groups := map[string][]int{}
	for _, p := range partitions {
		address := leaders[p].address
		if address == "" {
			return nil, nil, noLeader(t, p)
		}
		groups[address] = append(groups[address], p)
	}
	return groups, leaders, nil
}
