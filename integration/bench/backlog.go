package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
)

// warmUpChanges is how much of the backlog another connector publishes first, so that the JVM has compiled Debezium.
const warmUpChanges = 300_000

// backlog is changes that were made while their readers were stopped. Each reader has its
// own place in the log, so all read the same changes. Before them the table has one row.
type backlog struct {
	*bench
	changes workload
	peers   bool // Debezium and the server's own client read it too

	table         *dataset // nil until the first reader asks
	prefixes      []string // of Ladle's streams that have not read it yet
	client        logClient
	warmUp, timed *connector
}

func (b *bench) backlogRoutes(rows int) (routes []route) {
	for _, kind := range loggedKinds {
		goal, client := timesAsFast(8), "`mysqlbinlog --raw`"
		if kind == "postgres" {
			goal, client = target{Kind: byPeer, Limit: 3, CPUShare: 0.1, OfLeast: 1.25}, "`pg_recvlogical`"
		}
		// One-row transactions take the servers much longer to make.
		for _, changes := range []mixedChanges{newMixedChanges(rows, 1000), newMixedChanges(rows/5, 1)} {
			l := &backlog{bench: b, changes: changes, peers: true}
			routes = append(routes, route{
				name: fmt.Sprintf("%s, %s-row transactions", kind, humanize.Comma(int64(changes.size))),
				on:   spec{kind, benchmarkTable, min(stockRows, max(rows, 1000))}, rows: changes.count(), target: goal,
				floor: floor{"Debezium", l.byDebezium}, least: floor{client, l.byClient}, run: l.byLadle,
			})
		}
	}
	return routes
}

// make gives every reader its place, and then makes the changes.
func (l *backlog) make(stock *dataset) {
	if l.table != nil {
		return
	}
	l.table = l.changes.createTable(l.bench, stock)
	server := l.table.server
	if server.Kind != "postgres" {
		must(server.Run("FLUSH BINARY LOGS")) // the server looks for a GTID from the start of a file
		l.purgeAfter(server, l.changes.count())
	}
	for range l.routeRounds {
		l.prefixes = append(l.prefixes, l.newTopics(l.table, &l.route))
		l.untimed(l.ladleArgs(l.prefixes[len(l.prefixes)-1])...)
	}
	if l.peers {
		l.placeConnectors()
		l.client = l.newLogClient(server)
	}
	together(l.changes.writers(l.bench, server)...)
	if l.peers {
		l.client.noteEnd()
	}
	l.digestAsItIs(l.table)
	l.flush(server)
}

func (l *backlog) ladleArgs(prefix string) []string {
	return append(logArgs(l.table.server, l.table.Tables[0], prefix), "--once")
}

func (l *backlog) byLadle(stock *dataset) cost {
	l.make(stock)
	if len(l.prefixes) == 0 {
		check(errors.New("a backlog is made for one build, and cannot be timed with -against"))
	}
	prefix := l.prefixes[0]
	l.prefixes = l.prefixes[1:]
	c := l.time(l.ladleArgs(prefix)...)
	l.compare(func() { l.expectRecords(prefix+l.table.Tables[0], 1+l.changes.count()) })
	l.expectTopics(l.table, prefix)
	return c
}

func (l *backlog) byClient(stock *dataset) cost {
	l.make(stock)
	l.settle()
	return l.client.read()
}

// placeConnectors has each take its snapshot, and stop with its offset stored.
func (l *backlog) placeConnectors() {
	worker := l.startConnect()
	l.warmUp, l.timed = l.newConnector(worker, l.table, &l.route), l.newConnector(worker, l.table, &l.route)
	for _, c := range []*connector{l.warmUp, l.timed} {
		c.settings["snapshot.max.threads"] = "1"
		c.create()
		c.awaitRecords(1, 50*time.Millisecond)
		c.do(http.MethodPut, "/stop")
		l.await("Debezium to store its offset", 50*time.Millisecond, func() bool {
			return bytes.Contains(c.do(http.MethodGet, "/offsets"), []byte(`"offset":`))
		})
	}
}

// byDebezium leaves out all that comes before the connector's first record.
func (l *backlog) byDebezium(stock *dataset) cost {
	l.make(stock)
	records := 1 + l.changes.count()
	l.warmUp.do(http.MethodPut, "/resume")
	l.warmUp.awaitRecords(min(records, warmUpChanges), 50*time.Millisecond)
	l.warmUp.do(http.MethodDelete, "")
	l.settle()

	java := l.timed.worker.process
	l.timed.do(http.MethodPut, "/resume")
	l.timed.awaitRecords(2, 10*time.Millisecond)
	start, cpuBefore := time.Now(), cpuSoFar(java)
	l.timed.awaitRecords(records, 50*time.Millisecond)
	c := cost{Seconds: time.Since(start).Seconds(), CPU: cpuSoFar(java) - cpuBefore}
	check(java.Kill()) // so that it takes nothing from the other readers
	l.expectOfPeer("Debezium", func() {
		if got := l.topicEnd(l.timed.topic); got != int64(records) {
			check(fmt.Errorf("the topic has %d records, for %d changes", got, records))
		}
		l.table.expect("debezium-changes", l.outputOf(kcat(l.timed.topic, "-f", `%o\t%k\t%s\n`)))
	})
	return c
}
