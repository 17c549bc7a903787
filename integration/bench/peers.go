package main

import (
	"bufio"
	"bytes"
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
)

//go:embed peers/to_parquet.py
var toParquetScript string

// absent is the error for another tool that cannot run here. It does not fail the run.
type absent struct{ error }

func (b *bench) peerRoutes(rows int) []route {
	l := routeList{on: spec{"postgres", benchmarkTable, rows}}
	l.add("source, beside Debezium", b.debezium(), b.source, timesAsFast(5))
	for _, kind := range []string{"postgres", "mysql"} {
		l.on = spec{kind, benchmarkTable, rows}
		for _, peer := range []struct {
			floor
			lead float64
		}{{b.pythonPeer("Spark", 2), 2}, {b.pythonPeer("DuckDB", 0), 1}, {b.pythonPeer("ConnectorX", 0), 1}} {
			l.add("import to parquet, beside "+peer.name, peer.floor, b.importTo(parquetOnDisk), timesAsFast(peer.lead))
		}
		l.on.rows = min(rows, 300_000) // of a million rows, Sling's file held only a third
		l.add("import to parquet, beside Sling", b.sling(), b.importTo(parquetOnDisk), timesAsFast(1))
	}
	return l.routes
}

// needs ends the route unless peers/install finished these parts.
func (b *bench) needs(tool string, parts ...string) {
	for _, part := range parts {
		if _, err := os.Stat(filepath.Join(b.peers, part+".installed")); err != nil {
			check(absent{fmt.Errorf("%s, which did not install", tool)})
		}
	}
}

// startPeer starts a process that the route's end kills, with its children. It gives what the process has logged.
func (b *bench) startPeer(cmd *exec.Cmd) (logged func() []byte) {
	log := must(os.Create(b.newPath(&b.route)))
	defer log.Close()
	cmd.Stderr, cmd.Dir, cmd.SysProcAttr = log, b.scratch, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	check(cmd.Start())
	b.route.add(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() }) // Wait reports the kill
	return func() []byte {
		text := bytes.TrimSpace(must(os.ReadFile(log.Name())))
		return text[max(len(text)-3000, 0):]
	}
}

// pythonPeer keeps a tool running through a route's rounds, after some jobs to warm it.
func (b *bench) pythonPeer(tool string, warmUps int) floor {
	var job func(directory string) cost
	return floor{tool, func(d *dataset) cost {
		if job == nil {
			job = b.startPython(tool, d)
			for range warmUps {
				job(b.newPath(&b.round))
			}
		}
		directory := b.newPath(&b.round)
		b.settle()
		c := job(directory)
		b.expectOfPeer(tool, func() { d.expect("parquet", directory+"/*.parquet") })
		return c
	}}
}

func (b *bench) expectOfPeer(tool string, checks func()) {
	if err := attempt(func() { b.compare(checks) }); err != nil {
		check(fmt.Errorf("from %s, %w", tool, err))
	}
}

func (b *bench) startPython(tool string, d *dataset) (job func(directory string) cost) {
	python, part := filepath.Join(b.peers, "python/bin/python"), "python"
	if tool == "Spark" { // the tests' own, with the peers' JDBC drivers
		python, part = setting("PYTHON"), "jars"
	}
	b.needs(tool, part)
	cmd := exec.CommandContext(b.deadline(&b.route), python, "-c", toParquetScript, tool, d.server.URL, strconv.Itoa(d.Rows), filepath.Join(b.peers, "jars"))
	requests, answers := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	logged := b.startPeer(cmd)
	return func(directory string) (c cost) {
		_, err := fmt.Fprintln(requests, directory)
		if err == nil {
			_, err = fmt.Fscanln(answers, &c.Seconds)
		}
		if err != nil {
			check(fmt.Errorf("%s stopped: %w\n%s", tool, err, logged()))
		}
		return c
	}
}

// sling writes Parquet through DuckDB's program, which it would otherwise download.
func (b *bench) sling() floor {
	return floor{"Sling", func(d *dataset) cost {
		b.needs("Sling", "python", "sling")
		// It also asks the web for newer releases, and has no setting against that.
		noWeb := httptest.NewServer(http.NotFoundHandler())
		defer noWeb.Close()
		directory, source := b.newPath(&b.round), d.server.URL
		if d.kind == "postgres" {
			source += "?sslmode=disable"
		}
		cmd := exec.CommandContext(b.deadline(&b.round), filepath.Join(b.peers, "sling/sling_linux_amd64/bin/sling-linux-amd64"), "run",
			"--src-conn", source, "--src-stream", "SELECT * FROM lineitem", "--tgt-object", "file://"+directory+"/rows.parquet")
		cmd.Env = append(os.Environ(), "SLING_DISABLE_TELEMETRY=true", "HOME="+filepath.Join(b.peers, "sling"), "SLING_LOADED_AT_COLUMN=false",
			"DUCKDB_PATH="+must(filepath.Glob(filepath.Join(b.peers, "python/lib/*/site-packages/duckdb_cli/duckdb")))[0],
			"HTTPS_PROXY="+noWeb.URL, "NO_PROXY=", "no_proxy=")
		b.settle()
		c := together(cmd)
		b.expectOfPeer("Sling", func() { d.expect("parquet", directory+"/*.parquet") })
		return c
	}}
}
