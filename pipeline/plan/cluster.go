package plan

import (
	"context"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/kafka"
)

// cluster is what the entries with the same brokers share.
type cluster struct {
	client    *kafka.Client // while it is open, the jobs' clients find its connections
	asked     bool
	down      bool
	id        string                  // once a log stream has asked for it
	topics    []string                // sorted
	published map[string]*sourceTable // what this process's sources write, by topic
}

func (p *Planner) clusterOf(config kafka.Config) *cluster {
	key := strings.Join(slices.Sorted(slices.Values(config.Brokers)), ",")
	if p.clusters[key] == nil {
		client := kafka.NewClient(config)
		p.clusters[key] = &cluster{client: client, published: map[string]*sourceTable{}}
		p.process.OnClose(func() error {
			client.Close()
			return nil
		})
	}
	return p.clusters[key]
}

// connect gives one error for a cluster that is down, where each job would give its own.
func (c *cluster) connect(ctx context.Context) (err error) {
	if !c.asked {
		err = c.refresh(ctx)
		c.asked, c.down = true, err != nil
	}
	return err
}

func (c *cluster) refresh(ctx context.Context) error {
	topics, err := c.client.TopicNames(ctx)
	if err == nil {
		c.topics = topics
	}
	return err
}

func (c *cluster) has(topic string) bool {
	_, found := slices.BinarySearch(c.topics, topic)
	return found
}
