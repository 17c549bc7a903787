package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/integration/rig"
)

// servers are those of the trial's own stack.
func servers() []string {
	if !*onClusters {
		return []string{"postgres", "mysql", "kafka", "hdfs"}
	}
	return slices.Concat([]string{"postgres", "mysql", "mariadb", "controller", "namenode", "hive"}, rig.Brokers, rig.DataNodes)
}

// These stand for the server that has the role when an outage begins.
const (
	leader      = "a partition's leader"
	coordinator = "a transaction coordinator"
	dataNode    = "a DataNode"
)

// outage is a fault of servers.
type outage struct {
	run    func()
	shares int // of the processes' faults, that they go through while it lasts
}

// plannedOutages kills all servers at once. On the clusters each kind of server also fails alone.
func (c *trial) plannedOutages() []outage {
	outages := []outage{{run: func() { c.restart("kill", servers()...) }}}
	if !*onClusters {
		return outages
	}
	for _, how := range []string{"kill", "pause"} {
		for _, role := range []string{leader, coordinator, dataNode} {
			outages = append(outages, c.nodeLoss(how, role))
		}
	}
	for _, name := range []string{"postgres", "mysql", "mariadb", "controller", "namenode", "hive"} {
		outages = append(outages, outage{run: func() { c.restart("kill", name) }})
	}
	// A table sink has nothing to write while the sources' servers are silent.
	waitForDatabasesOrFiles := slices.Concat(c.sources.actors, c.history.actors, c.merged.actors)
	return append(outages,
		c.nodeLoss("stop", leader),
		outage{run: func() { c.restart("stop", "postgres", "mysql", "mariadb") }},
		outage{run: func() { c.freeze(c.hive.actors, "hive") }},
		outage{run: func() { c.freeze(waitForDatabasesOrFiles, "postgres", "mysql", "namenode") }},
		outage{run: func() { c.freeze(c.actors(), rig.Brokers...) }},
	)
}

func (c *trial) nodeLoss(how, role string) outage {
	loss := outage{run: func() { c.loseNode(how, role) }}
	if how != "pause" {
		loss.shares = 1
	}
	return loss
}

// restart ends servers with "kill" or "stop", and starts them again.
func (c *trial) restart(how string, names ...string) { c.restartIn(c.stack, how, names...) }

func (c *trial) restartIn(stack rig.Stack, how string, names ...string) {
	stack.Must(c.t, how, names...)
	started := stack.Must(c.t, "start", names...)
	for _, name := range names {
		// The script says this only of a server that it had to start.
		if !strings.Contains(started, name+" answers on") {
			c.t.Fatalf("%s was still running after %s", name, how)
		}
	}
	c.count(fmt.Sprint("server: ", how, " ", names), false)
	c.awaitAllCommit(fmt.Sprint(how, " ", names))
}

// freeze pauses servers until each actor that waits for one has logged a warning.
func (c *trial) freeze(waiting []*actor, names ...string) {
	logged := map[*actor]int{}
	for _, a := range waiting {
		logged[a] = len(a.process.Log())
	}
	c.stack.Must(c.t, "pause", names...)
	c.t.Cleanup(func() { _, _ = c.stack.Run("resume", names...) }) // or a failed test could not clean up
	c.each(waiting, func(a *actor, ctx context.Context) error { return a.awaitLog(ctx, a.process, logged[a], " WARN ") })
	c.stack.Must(c.t, "resume", names...)
	c.count(fmt.Sprint("server: pause ", names), false)
	c.awaitAllCommit(fmt.Sprint("pause ", names))
}

// loseNode takes one node of three away, and requires all jobs to go on without it.
// While a node is dead, the processes also go through a share of their own faults.
func (c *trial) loseNode(how, role string) {
	name := c.nodeWithRole(role)
	c.stack.Must(c.t, how, name)
	time.Sleep(2 * time.Second) // for the commits that had already passed the node
	c.count("server: "+how+" "+role, false)
	c.awaitAllCommit(fmt.Sprintf("%s %s, %s", how, name, role))
	if how == "pause" {
		c.stack.Must(c.t, "resume", name)
	} else {
		c.sufferShare()
		c.stack.Must(c.t, "start", name)
	}
	c.awaitAllCommit("the return of " + name)
}

func (c *trial) nodeWithRole(role string) string {
	if role == dataNode {
		return rig.DataNodes[c.random.IntN(len(rig.DataNodes))]
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(c.brokers, ",")...))
	if err != nil {
		c.t.Fatal(err)
	}
	defer client.Close()
	topic := c.shops[c.random.IntN(len(c.shops))].topic(orders)
	id := int32(-1)
	rig.Await(c.t, func() (err error) {
		if role == leader {
			id, _, err = leaderOf(c.t.Context(), client, topic)
		} else {
			id, err = coordinatorOf(c.t.Context(), client, "ladle-"+topic)
		}
		if err == nil && id < 1 {
			err = fmt.Errorf("no broker is %s", role)
		}
		return err
	})
	// Losing a broker before the last one has caught up would be the loss of two.
	rig.Await(c.t, func() error {
		_, inSync, err := leaderOf(c.t.Context(), client, topic)
		if err == nil && inSync < len(rig.Brokers) {
			err = fmt.Errorf("topic %s has %d replicas in sync", topic, inSync)
		}
		return err
	})
	return fmt.Sprint("broker", id)
}

// leaderOf describes a topic's first partition.
func leaderOf(ctx context.Context, client *kgo.Client, topic string) (id int32, inSync int, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil || len(response.Topics[0].Partitions) == 0 {
		return -1, 0, err
	}
	first := response.Topics[0].Partitions[0]
	return first.Leader, len(first.ISR), nil
}

func coordinatorOf(ctx context.Context, client *kgo.Client, transactionalID string) (int32, error) {
	request := kmsg.NewPtrFindCoordinatorRequest()
	request.CoordinatorType, request.CoordinatorKey = 1, transactionalID
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return -1, err
	}
	return response.NodeID, nil
}

// awaitAllCommit requires each process to commit again by itself.
func (c *trial) awaitAllCommit(after string) {
	began := time.Now()
	c.each(c.actors(), func(a *actor, ctx context.Context) error {
		if err := a.awaitCommits(ctx, a.process, len(a.process.Log())); err != nil {
			return fmt.Errorf("after %s: %w", after, err)
		}
		return nil
	})
	c.t.Logf("after %s, all jobs went on within %v", after, time.Since(began).Round(time.Second))
}
