package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/internal/clock"
)

var loggedKinds = []string{"postgres", "mysql", "mariadb"}

// pollInterval is for the waits that are not timed.
const pollInterval = 200 * time.Millisecond

func (b *bench) logRoutes(rows int) (routes []route) {
	for _, kind := range loggedKinds {
		huge := oneTransaction(10 * rows)
		routes = append(routes,
			route{name: kind + " snapshot", on: spec{kind, benchmarkTable, rows}, floor: floor{"the snapshot under polling", b.source}, run: b.logSnapshot},
			route{
				name: kind + " one transaction", on: spec{kind, benchmarkTable, 200}, rows: huge.count(), rounds: 1,
				run: (&backlog{bench: b, changes: huge}).byLadle, target: target{Kind: byMemory},
			})
	}
	// These come last, since the broker is busy for a while after so many topics are deleted.
	for _, kind := range loggedKinds {
		tables := max(rows/1000, 2)
		routes = append(routes, route{
			name: fmt.Sprintf("%s idle, %d tables", kind, tables), on: spec{"postgres", benchmarkTable, 200}, rows: tables, rounds: 1,
			run: func(*dataset) cost { return b.idle(kind, tables) }, target: target{Kind: byStatements, Limit: 10, CPUShare: 0.02},
		})
	}
	return routes
}

func logArgs(server lineitem.Server, table, prefix string) []string {
	return []string{"source", "--connect", server.URL, "--table", table, "--brokers", setting("BROKERS"), "--topic-prefix", prefix, "--incremental", "log"}
}

func (b *bench) logSnapshot(d *dataset) cost {
	prefix := b.newTopics(d, &b.round)
	if d.kind == "postgres" { // the dataset is kept, so its slot does not go with it
		b.round.add(func() {
			const slots = " FROM pg_replication_slots WHERE database = current_database()"
			must(d.server.Run("SELECT pg_terminate_backend(active_pid, 10000)"+slots, "SELECT pg_drop_replication_slot(slot_name)"+slots))
			for publication := range strings.FieldsSeq(must(d.server.Run("SELECT pubname FROM pg_publication"))) {
				must(d.server.Run("DROP PUBLICATION " + publication))
			}
		})
	}
	c := b.time(append(logArgs(d.server, "*", prefix), "--once")...)
	b.expectTopics(d, prefix)
	return c
}

// idle watches a source whose tables do not change. Then it changes each, to show that the source was following them all.
func (b *bench) idle(kind string, tables int) cost {
	d := &dataset{server: b.newDatabase(kind, &b.round), Columns: narrowColumns, Keyed: true}
	for i := range tables {
		d.Tables = append(d.Tables, fmt.Sprint("t", i))
	}
	d.create(d.server)
	prefix := b.newTopics(d, &b.round)
	ends := make([]int64, tables)
	insertEverywhere := func(id int) {
		statements := []string{"BEGIN"}
		for i, table := range d.Tables {
			statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%d, %d)", table, id, i))
		}
		must(d.server.Run(append(statements, "COMMIT")...))
	}
	awaitRecords := func() {
		for i, table := range d.Tables {
			b.await("a row of table "+table, pollInterval, func() bool { return b.topicEnd(prefix+table) > ends[i] })
		}
	}
	insertEverywhere(1)
	server, statements := b.countStatements(d.server)
	source := b.background(logArgs(server, "*", prefix)...)
	awaitRecords()
	check(clock.Sleep(b.limit, b.window/4)) // for the last commits of the start

	start, cpuBefore, statementsBefore := time.Now(), cpuSoFar(source.Process), statements()
	check(clock.Sleep(b.limit, b.window))
	c := cost{Seconds: time.Since(start).Seconds(), CPU: cpuSoFar(source.Process) - cpuBefore, Statements: statements() - statementsBefore}
	if statementsBefore == 0 {
		check(errors.New("the statements are not being counted"))
	}

	for i, table := range d.Tables {
		ends[i] = b.topicEnd(prefix + table)
	}
	insertEverywhere(2)
	awaitRecords()
	check(source.stop())
	c.PeakBytes = usage(0, source.Cmd).PeakBytes
	b.digestAsItIs(d)
	b.expectTopics(d, prefix)
	return c
}

// countStatements gives the server as Ladle should reach it. MySQL and MariaDB count every client's
// statements themselves. PostgreSQL counts only transactions, so a proxy reads what it is sent.
func (b *bench) countStatements(server lineitem.Server) (_ lineitem.Server, soFar func() int64) {
	if server.Kind != "postgres" {
		return server, func() (count int64) {
			must(fmt.Sscanf(must(server.Run("SHOW GLOBAL STATUS LIKE 'Questions'")), "Questions %d", &count))
			return count
		}
	}
	var count atomic.Int64
	p := &proxy{server: must(url.Parse(server.URL)).Host, listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	p.observe = func(requests io.Reader) { countExecutions(requests, &count) }
	b.round.add(func() { check(p.listener.Close()) })
	go p.serve()
	server.URL = strings.Replace(server.URL, p.server, p.address(), 1)
	return server, count.Load
}

// countExecutions counts the Query and Execute messages of PostgreSQL's protocol, until the connection ends.
func countExecutions(requests io.Reader, count *atomic.Int64) {
	var header [5]byte
	for next := header[1:]; ; next = header[:] { // the first message has a length and no type
		if _, err := io.ReadFull(requests, next); err != nil {
			return
		}
		if header[0] == 'Q' || header[0] == 'E' {
			count.Add(1)
		}
		if _, err := io.CopyN(io.Discard, requests, int64(binary.BigEndian.Uint32(header[1:]))-4); err != nil {
			return
		}
	}
}
