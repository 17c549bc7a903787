package flags

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

// Kafka says how to reach a cluster.
type Kafka struct {
	Brokers List `group:"Kafka" placeholder:"HOST:PORT,..." help:"Some of the cluster's brokers."`
	KafkaSecurity
	Registry
}

// Cluster reads the passwords and key stores. It does not connect.
func (f Kafka) Cluster(ctx context.Context, env Env) (kafka.Config, error) {
	cluster, err := f.connection(ctx, env, strings.Join(f.Brokers, ","))
	if err == nil {
		cluster.SchemaRegistry, err = f.schemaRegistry(ctx, env)
	}
	return cluster, err
}

// Topics choose the topics to read.
type Topics struct {
	Topic List `group:"Kafka" placeholder:"NAME,..." help:"Topics, by name or glob."`
}

// Require refuses an empty choice.
func (f Topics) Require() error {
	if len(f.Topic) == 0 {
		return fault.Usagef("--topic is missing; give a topic's name, or a glob such as 'shop.*'")
	}
	return nil
}

const defaultSessionTimeout = 10 * time.Second

// ConsumerGroup says how the processes that run one command share its work.
type ConsumerGroup struct {
	Group          string        `group:"Several machines" xor:"group" placeholder:"NAME" help:"Consumer group whose members share the work (named after the database, or a sink's target)."`
	NoGroup        bool          `group:"Several machines" xor:"group" help:"Join no group: take all the work at once, and stop any process that has it."`
	SessionTimeout time.Duration `group:"Several machines" placeholder:"TIME" help:"How long a silent process keeps its work (10s)."`
}

// Config takes the group's default name. It is the zero Group under --no-group.
func (f ConsumerGroup) Config(name string, consumes bool) kafka.Group {
	if f.NoGroup {
		return kafka.Group{}
	}
	return kafka.Group{Name: cmp.Or(f.Group, name), Consumes: consumes, SessionTimeout: cmp.Or(f.SessionTimeout, defaultSessionTimeout)}
}
