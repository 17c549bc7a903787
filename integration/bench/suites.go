package main

import (
	"fmt"
	"time"
)

// route is one line of a table of results.
type route struct {
	name  string
	on    spec
	floor floor // may be empty
	// least is the server's own client, where floor is another tool. That tool is then timed only in the first round.
	least  floor
	run    step
	target target
	rounds int // zero leaves the suite's
	rows   int // where they are not the dataset's
}

type suite struct {
	name         string
	rows, rounds int
	routes       func(rows int) []route
}

func (b *bench) suites() []suite {
	suites := []suite{
		{"out", 3_000_000, 3, b.outRoutes},
		{"in", 1_000_000, 3, b.inRoutes},
		{"small", 200, 3, func(int) []route { return b.commandRoutes(200) }},
		{"commands", 300_000, 1, b.commandRoutes},
		{"shapes", 300_000, 1, b.shapeRoutes},
		{"scale", 1_000_000, 1, b.scaleRoutes},
		{"delay", 300_000, 1, b.delayRoutes},
		{"latency", 200, 1, b.latencyRoutes},
		{"log", 1_000_000, 3, b.logRoutes},
	}
	if b.peers != "" {
		suites = append(suites, suite{"peers", 1_000_000, 3, b.peerRoutes}, suite{"backlog", 1_200_000, 3, b.backlogRoutes})
	}
	return suites
}

// routeList collects routes over one dataset at a time.
type routeList struct {
	routes []route
	on     spec
}

func (l *routeList) add(name string, f floor, run step, t target) {
	l.routes = append(l.routes, route{name: l.on.kind + " " + name, on: l.on, floor: f, run: run, target: t})
}

func (b *bench) outRoutes(rows int) []route {
	l, read := routeList{on: spec{"postgres", benchmarkTable, rows}}, b.readFloor("postgres")
	l.add("source and sink, parquet on disk", read, b.throughKafka(parquetOnDisk), timesFloor(3))
	l.add("source and sink, parquet on hdfs", read, b.throughKafka(parquetOnHDFS), target{})
	l.add("import, text on disk", read, b.importTo(textOnDisk), timesFloor(1.5))
	l.add("import, parquet on disk", read, b.importTo(parquetOnDisk), timesFloor(2))
	l.add("replay, parquet on disk", floor{}, b.topicToFiles("replay", parquetOnDisk), rowsPerCPUSecond(1))
	l.add("verify, parquet on disk", floor{}, b.verifyFiles(parquetOnDisk), rowsPerCPUSecond(2))
	l.on.kind, read = "mysql", b.readFloor("mysql")
	l.add("source and sink, parquet on hdfs", read, b.throughKafka(parquetOnHDFS), target{})
	l.add("import, text on disk", read, b.importTo(textOnDisk), timesFloor(1))
	l.on.kind = "mariadb"
	l.add("import, text on disk", read, b.importTo(textOnDisk), timesFloor(1))
	return l.routes
}

// inRoutes leave out MySQL 8, which refuses LOAD DATA LOCAL by default. The suite commands has it.
func (b *bench) inRoutes(rows int) []route {
	var l routeList
	for _, kind := range []string{"postgres", "mariadb"} {
		l.on = spec{kind, benchmarkTable, rows}
		l.add("export", b.wholeLoad(kind), b.export(textOnDisk), timesFloor(1.1))
		l.add("export with checkpoints", b.parallelLoad(kind), b.export(textOnDisk, checkpoints...), timesFloor(1.25))
		l.add("sink into an empty table", b.parallelLoad(kind), b.topicToTable("sink"), timesFloor(1.25))
		l.add("upsert", b.upsertFloor(), b.upsert, timesFloor(1.25))
	}
	return l.routes
}

func (b *bench) commandRoutes(rows int) []route {
	var l routeList
	none, large := floor{}, rows > 200
	for _, kind := range []string{"postgres", "mysql"} {
		l.on = spec{kind, benchmarkTable, rows}
		read, start := b.readFloor(kind), target{}
		if !large {
			start = target{Kind: byTime, Limit: 0.1}
		}
		l.add("source", read, b.source, target{})
		l.add("import, text on disk", read, b.importTo(textOnDisk), start)
		l.add("import, parquet on hdfs", read, b.importTo(parquetOnHDFS), target{})
		l.add("sink into an empty table", b.parallelLoad(kind), b.topicToTable("sink"), target{})
		l.add("replay into a table", b.wholeLoad(kind), b.topicToTable("replay"), target{})
		l.add("export, text on disk", b.wholeLoad(kind), b.export(textOnDisk), target{})
		l.add("upsert", b.upsertFloor(), b.upsert, target{})
		l.add("verify, topic", read, b.verifyTopic(), target{})
		l.add("verify, mariadb", read, b.verifyTable("mariadb"), target{})
	}
	// The rest do the same work whichever database the rows came from.
	l.on.kind = "postgres"
	stores := []storage{parquetOnDisk}
	if large {
		stores = append(stores, parquetOnHDFS, storage{"text", true}, storage{"avro", false}, storage{"sequence", false})
	}
	for _, s := range stores {
		if s != parquetOnHDFS {
			l.add(fmt.Sprint("import, ", s), b.readFloor("postgres"), b.importTo(s), target{})
		}
		l.add(fmt.Sprint("sink, ", s), none, b.topicToFiles("sink", s), target{})
		l.add(fmt.Sprint("export, ", s), b.wholeLoad("postgres"), b.export(s), target{})
		l.add(fmt.Sprint("verify, ", s), none, b.verifyFiles(s), target{})
		if s.format != "sequence" {
			l.add(fmt.Sprint("merge, ", s), none, b.merge(s), target{})
		}
		if s.format == "parquet" || s.format == "avro" {
			l.add(fmt.Sprint("compact, ", s), none, b.compact(s), target{})
		}
	}
	l.add("replay, parquet on hdfs", none, b.topicToFiles("replay", parquetOnHDFS), target{})
	l.add("tail", b.topicFloor(), b.tail, target{})
	l.add("status", none, b.status, target{})
	return l.routes
}

// fiveWays are the routes that each shape, and the delay, are tried on.
func (b *bench) fiveWays(on spec) []route {
	l := routeList{on: on}
	l.add("source", b.readFloor(on.kind), b.source, target{})
	l.add("sink, parquet on disk", floor{}, b.topicToFiles("sink", parquetOnDisk), target{})
	l.add("sink into an empty table", b.parallelLoad(on.kind), b.topicToTable("sink"), target{})
	l.add("import, text on disk", b.readFloor(on.kind), b.importTo(textOnDisk), target{})
	l.add("export", b.wholeLoad(on.kind), b.export(textOnDisk), target{})
	return l.routes
}

func (b *bench) shapeRoutes(rows int) (routes []route) {
	for _, kind := range []string{"postgres", "mariadb"} {
		for _, s := range shapes {
			for _, r := range b.fiveWays(spec{kind, s.name, rows}) {
				if s.name != benchmarkTable {
					r.target = target{Kind: byByte, Limit: 3, Base: "shapes/" + r.name + ": " + benchmarkTable}
				}
				r.name += ": " + s.name
				routes = append(routes, r)
			}
		}
	}
	return routes
}

func (b *bench) scaleRoutes(rows int) (routes []route) {
	for _, r := range []route{
		{name: "postgres source and sink, parquet on hdfs", run: b.throughKafka(parquetOnHDFS)},
		{name: "postgres import, text on disk", run: b.importTo(textOnDisk)},
		{name: "postgres verify, parquet on disk", run: b.verifyFiles(parquetOnDisk)},
		{name: "postgres export with checkpoints", run: b.export(parquetOnDisk, checkpoints...)},
	} {
		r.on = spec{"postgres", benchmarkTable, rows}
		larger := r
		larger.name, larger.on.rows = r.name+", ten times the rows", 10*rows
		larger.target = target{Kind: byGrowth, Limit: 11, Base: "scale/" + r.name}
		routes = append(routes, r, larger)
	}
	return routes
}

const roundTripDelay = 20 * time.Millisecond

// delayRoutes have the same command through the same proxies, without the delay, as their floor.
func (b *bench) delayRoutes(rows int) (routes []route) {
	for _, kind := range []string{"postgres", "mariadb"} {
		for _, r := range b.fiveWays(spec{kind, benchmarkTable, rows}) {
			r.floor, r.run = floor{"no delay", b.delayed(0, r.run)}, b.delayed(roundTripDelay, r.run)
			routes = append(routes, r)
		}
	}
	return routes
}
