package chaos

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
)

func (c *logTrial) plannedOutages() (outages []outage) {
	restartDatabase := func() { c.restartIn(c.server.primary.stack, "kill", c.server.kind) }
	steps := []func(){restartDatabase, c.loseLog, c.reset}
	if *long {
		steps = []func(){
			c.startReplica, c.promoteReplica, c.reset, c.cutKafka, c.startReplica, c.promoteLaggingReplica, c.reset,
			restartDatabase, c.loseLog, c.writeLargeTransaction, func() { c.restart("kill", "kafka") }, c.reset, c.loseLogUnderLoad,
		}
		if c.server.kind == "mysql" { // MariaDB always has GTIDs
			steps = append(steps, c.turnOffGTIDs, c.loseLog, restartDatabase, c.startReplica, c.promoteReplica)
		} else {
			steps = append(steps, c.cutKafka, c.reset, restartDatabase)
		}
	}
	for _, step := range steps {
		outages = append(outages, outage{run: step})
	}
	return outages
}

// reset checks the topic of stock, and has it replaced. Every other time the source is down, and crashes over it.
func (c *logTrial) reset() {
	topic := c.shop.topic(stock)
	c.shop.held(func() {
		c.settle()
		c.checkTopic(stock, rig.ReadRows(c.t, c.brokers, rowColumns, topic)[topic])
		c.shop.beginHistory(stock)
	})
	c.resets++
	if c.resets%2 == 0 {
		c.withSource(c.source.kill)
	}
	logged := len(c.source.latest.Log())
	rig.Must(c.t, "reset", "--brokers", c.brokers, "--topic", topic)
	c.source.snapshotted = false
	c.count("reset", false)
	if c.source.process == nil {
		c.crashSource("reset-before-delete", "reset-after-delete")
		c.withSource(c.source.ensureRunning)
	} else {
		c.withSource(func(ctx context.Context) error {
			p := c.source.process
			if err := c.source.awaitLog(ctx, p, logged, topicDeleted); err != nil {
				return err
			}
			return c.source.awaitCommits(ctx, p, strings.LastIndex(p.Log(), topicDeleted))
		})
	}
	c.shop.held(func() { c.shop.takeLedger(stock) }) // it has joined the stream again
}

func (c *logTrial) writeLargeTransaction() {
	c.shop.writeLargeTransaction()
	c.count("a large transaction", false)
}

// loseLog drops the slot, or purges the binlog, with changes in it that Ladle has not read.
func (c *logTrial) loseLog() {
	c.shop.held(func() {
		c.settle()
		c.requireOnlyDifferences("lost log", func() {
			c.withSource(c.source.kill)
			c.shop.writeSome(c.random)
			c.discardLog()
			c.crashSource("log-after-commit", "log-before-fence", "log-after-round")
			c.source.process = c.source.start()
		})
	})
}

// loseLogUnderLoad has the writers go on through the gap, and through a healing that is killed.
func (c *logTrial) loseLogUnderLoad() {
	c.shop.inGap.Store(true)
	defer c.shop.inGap.Store(false)
	c.shop.held(func() { c.settle() })
	c.withSource(c.source.kill)
	time.Sleep(time.Second)
	c.discardLog()
	c.count("server: lost log, under load", false)
	c.crashSource("log-before-commit", "log-before-fence", "log-after-round")
	c.withSource(c.source.ensureRunning)
	c.shop.held(func() { c.settle(logTables...) })
}

// requireOnlyDifferences runs a step that makes a gap, and requires one record for each key that then differs, and no other.
// The trial must have settled, and the writers be held.
func (c *logTrial) requireOnlyDifferences(fault string, makeGap func()) {
	before, recordsBefore := c.shop.readAll(), c.countRecords()
	makeGap()
	c.count("server: "+fault, false)
	c.awaitCopies()
	c.shop.takeLedger(logTables...)
	after, recordsAfter := c.shop.readAll(), c.countRecords()
	var report strings.Builder
	for _, table := range logTables {
		published, differing := recordsAfter[table]-recordsBefore[table], len(differences(before[table], after[table]))
		fmt.Fprintf(&report, "\n%-9s %4d records for %4d differences in %5d rows", table.name, published, differing, len(after[table]))
		if published != differing || differing == 0 {
			c.t.Errorf("%s: %s got %d records for %d differences", fault, table.name, published, differing)
		}
	}
	c.t.Logf("%s:%s", fault, &report)
}

func (c *logTrial) countRecords() map[table]int {
	var topics []string
	for _, table := range logTables {
		topics = append(topics, c.shop.topic(table))
	}
	read, counts := rig.ReadRows(c.t, c.brokers, "id", topics...), map[table]int{}
	for _, table := range logTables {
		counts[table] = len(read[c.shop.topic(table)])
	}
	return counts
}

// promoteReplica fails over to a replica that has changes which Ladle has not read. With GTIDs, no version may be lost.
func (c *logTrial) promoteReplica() {
	failOver := func() {
		c.withSource(c.source.kill)
		c.shop.writeSome(c.random)
		c.detachReplica()
		c.switchServers()
		c.server.forLadle.Redirect(c.server.primary.address)
		c.source.process = c.source.start()
	}
	c.shop.held(func() {
		c.settle()
		if !c.server.hasGTIDs {
			c.requireOnlyDifferences("promoted replica", failOver)
			return
		}
		failOver()
		c.count("server: promoted replica, with GTIDs", false)
		c.settle()
	})
}

// promoteLaggingReplica fails over, under the running source, to a replica that lacks changes which Ladle has published.
func (c *logTrial) promoteLaggingReplica() {
	c.shop.held(func() {
		c.settle()
		c.detachReplica()
		c.shop.writeSome(c.random)
		c.settle()
		c.requireOnlyDifferences("promoted replica that lagged", func() {
			lost := c.shop.readAll()
			c.switchServers()
			for table, rows := range c.shop.readAll() {
				c.shop.histories[table].add(true, differences(lost[table], rows)...)
			}
			c.shop.writeSome(c.random)
			c.shop.writeSome(c.random) // so that its log is longer than the lost one
			c.server.forLadle.Redirect(c.server.primary.address)
		})
	})
}
