package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/integration/kafkaproxy"
)

// network is the unreliable way between Ladle and Kafka.
type network struct {
	*kafkaproxy.Proxy
	faults map[string]int // read it only once the rule is gone
	down   atomic.Bool
}

var networkFaults = []string{"delayed", "repeated", "request dropped", "reply dropped", "delivered after the connection broke"}

// Faults in these can lose or repeat rows, so they get more.
var transactional = []kmsg.Key{kmsg.Produce, kmsg.AddPartitionsToTxn, kmsg.EndTxn, kmsg.InitProducerID}

// startNetwork gives a fault to one in that many of the transactional requests, and to a tenth as many others.
func (c *trial) startNetwork(rarity int) *network {
	n := &network{Proxy: kafkaproxy.Start(c.t, strings.Split(c.brokers, ",")...), faults: map[string]int{}}
	random := rand.New(rand.NewPCG(*seed, 1))
	var total int
	n.SetRule(func(request kafkaproxy.Request) kafkaproxy.Action {
		if n.down.Load() {
			return kafkaproxy.DropRequest
		}
		oneIn := 10 * rarity
		if slices.Contains(transactional, request.Key) {
			oneIn = rarity
		}
		if random.IntN(oneIn) > 0 {
			return kafkaproxy.Pass
		}
		kind := total % len(networkFaults)
		total++
		n.faults[networkFaults[kind]]++
		late := between(random, 50*time.Millisecond, 2*time.Second)
		return []kafkaproxy.Action{
			kafkaproxy.Delay(late), kafkaproxy.Repeat, kafkaproxy.DropRequest, kafkaproxy.DropReply, kafkaproxy.DeliverLater(late),
		}[kind]
	})
	return n
}

// cutKafka breaks each connection that is used within some seconds.
func (c *trial) cutKafka() {
	c.network.down.Store(true)
	time.Sleep(between(c.random, 500*time.Millisecond, 3*time.Second))
	c.network.down.Store(false)
	c.count("network: connections to Kafka cut", false)
	c.awaitAllCommit("cutting the connections to Kafka")
}

// calmNetwork ends the faults, and requires that each kind has happened.
func (c *trial) calmNetwork() {
	c.network.SetRule(nil)
	var report strings.Builder
	for _, fault := range networkFaults {
		fmt.Fprintf(&report, "\n%4d  %s", c.network.faults[fault], fault)
		if c.network.faults[fault] == 0 {
			c.t.Errorf("no Kafka request had the fault %q", fault)
		}
	}
	c.t.Logf("Kafka requests with a fault:%s", &report)
}
