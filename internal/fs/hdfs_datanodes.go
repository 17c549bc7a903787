package fs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	probeAfter    = 2 * time.Second // of silence on a connection to a DataNode
	excludeFor    = 5 * time.Minute
	timeoutPerHop = 5 * time.Second // as in Hadoop, so that a DataNode reports on the next one before we give up
)

// dataNode is a place for a replica.
type dataNode struct {
	address string
	info    message // a DatanodeInfoProto
}

// dataNodeError blames DataNodes, and not the NameNode, for a failure that may pass.
type dataNodeError struct{ error }

// dataNodes connects to a cluster's DataNodes, and remembers those that failed.
type dataNodes struct {
	useHostname bool
	connect     dialFunc
	pipelines   typed.Map[string, []dataNode] // each writer's, by its alias

	mu       sync.Mutex
	excluded map[string]exclusion // from new blocks, by address
	stalled  map[string]bool      // a read was given up, and none has worked since
}

type exclusion struct {
	dataNode
	since time.Time
	down  bool // it did not answer a probe
}

func newDataNodes(useHostname bool) *dataNodes {
	return &dataNodes{
		useHostname: useHostname, connect: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		excluded: map[string]exclusion{}, stalled: map[string]bool{},
	}
}

// of lists a block's DataNodes in order.
func (d *dataNodes) of(block message) []dataNode {
	var nodes []dataNode
	for _, info := range block.children("locs") {
		id := info.child("id")
		host := id.get("ipAddr").String()
		if d.useHostname {
			host = id.get("hostName").String()
		}
		nodes = append(nodes, dataNode{net.JoinHostPort(host, strconv.FormatUint(id.get("xferPort").Uint(), 10)), info})
	}
	return nodes
}

func (d *dataNodes) exclude(down bool, nodes ...dataNode) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, node := range nodes {
		d.excluded[node.address] = exclusion{node, time.Now(), down}
	}
}

// readmit ends the exclusions that match, and reports whether there were any.
func (d *dataNodes) readmit(match func(exclusion) bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := len(d.excluded)
	maps.DeleteFunc(d.excluded, func(_ string, e exclusion) bool { return match(e) })
	return len(d.excluded) < before
}

func (d *dataNodes) exclusions() []exclusion {
	d.readmit(func(e exclusion) bool { return time.Since(e.since) > excludeFor })
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.excluded))
}

func (d *dataNodes) isDown(node dataNode) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.excluded[node.address].down
}

// findDown returns those of a pipeline's nodes that are known to be down, or else those that fail a probe.
func (d *dataNodes) findDown(pipeline []dataNode) []dataNode {
	known := slices.DeleteFunc(slices.Clone(pipeline), func(node dataNode) bool { return !d.isDown(node) })
	if len(known) > 0 {
		return known
	}
	answered := make([]bool, len(pipeline))
	var probes sync.WaitGroup
	for i, node := range pipeline {
		probes.Go(func() { answered[i] = answers(node.address) })
	}
	probes.Wait()
	var down []dataNode
	for i, node := range pipeline {
		if !answered[i] {
			down = append(down, node)
		}
	}
	return down
}

// readmitRestarted keeps a rolling restart from excluding one node after another, until blocks have one replica.
func (d *dataNodes) readmitRestarted(before time.Time) {
	var probes sync.WaitGroup
	for _, old := range d.exclusions() {
		if old.down && old.since.Before(before) {
			probes.Go(func() {
				if answers(old.address) {
					d.readmit(func(e exclusion) bool { return e.address == old.address })
				}
			})
		}
	}
	probes.Wait()
}

// answers probes a DataNode. One that runs hangs up on a client that has nothing
// to say, with or without SASL. For a frozen one, only its kernel accepts the connection.
func answers(address string) bool {
	conn, err := net.DialTimeout("tcp", address, connectTimeout)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(connectTimeout)) // each fails only if the read does
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
	_, err = io.Copy(io.Discard, conn)
	return err == nil
}

// dial connects to a DataNode for a read, or to the head of the pipeline whose writer's alias stands for the host.
func (d *dataNodes) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c := &dataNodeConn{nodes: d, address: address}
	host, _, _ := net.SplitHostPort(address) // a bad address fails below
	if pipeline, ok := d.pipelines.Load(host); ok {
		c.pipeline = pipeline
		c.address = c.pipeline[0].address
	} else {
		c.lastResort = d.isStalled(address)
	}
	var err error
	if c.Conn, err = d.connect(ctx, network, c.address); err != nil {
		return nil, c.blame(err)
	}
	return c, nil
}

func (d *dataNodes) isStalled(address string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stalled[address]
}

func (d *dataNodes) setStalled(address string, stalled bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stalled[address] = stalled
}

// dataNodeConn waits long for DataNodes that are only slow, and not for one that is frozen or cut off.
type dataNodeConn struct {
	net.Conn
	nodes      *dataNodes
	address    string
	pipeline   []dataNode // nil for a read
	lastResort bool       // the library returns to a node that failed a read only after the other replicas
}

func (c *dataNodeConn) Read(p []byte) (int, error) {
	for start := time.Now(); ; {
		_ = c.SetReadDeadline(time.Now().Add(probeAfter)) // fails only if Read does
		n, err := c.Conn.Read(p)
		if n > 0 && c.lastResort {
			c.lastResort = false
			c.nodes.setStalled(c.address, false)
		}
		if !c.keepWaiting(err, start) {
			return n, c.blame(err)
		}
	}
}

func (c *dataNodeConn) Write(p []byte) (written int, _ error) {
	for start := time.Now(); ; {
		_ = c.SetWriteDeadline(time.Now().Add(probeAfter))
		n, err := c.Conn.Write(p[written:])
		written += n
		if !c.keepWaiting(err, start) {
			return written, c.blame(err)
		}
	}
}

func (c *dataNodeConn) keepWaiting(err error, start time.Time) bool {
	if !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) > silenceTimeout+time.Duration(len(c.pipeline))*timeoutPerHop {
		return false
	}
	if c.pipeline == nil {
		if c.lastResort || answers(c.address) {
			return true
		}
		c.nodes.setStalled(c.address, true)
		return false
	}
	if len(c.pipeline) == 1 {
		return true // no other node has the block
	}
	down := c.nodes.findDown(c.pipeline)
	if len(down) == 0 || len(down) == len(c.pipeline) {
		return true
	}
	c.nodes.exclude(true, down...)
	_ = c.Close() // the other direction may be waiting too
	return false
}

// blame names the node in an error of a read. For a write, the fault may lie further down the pipeline.
func (c *dataNodeConn) blame(err error) error {
	if err == nil || c.pipeline != nil {
		return err
	}
	return fmt.Errorf("DataNode %s: %w", c.address, err)
}
