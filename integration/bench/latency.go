package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// Each transaction inserts 100 rows and changes 100 older ones. The rows that it leaves have the
// number of its batch, and before it the older ones have that number's negative.
const (
	changesPerSecond = 10_000
	batchChanges     = 200
	batchInserts     = batchChanges / 2
	batchInterval    = time.Second * batchChanges / changesPerSecond
	watchInterval    = 5 * time.Millisecond
)

// load is a steady stream of transactions.
type load struct {
	batches int
	deletes int // of each batch's older rows; the others are updated
}

func (b *bench) latencyRoutes(int) (routes []route) {
	unread := spec{"postgres", benchmarkTable, 200}
	for _, kinds := range [][2]string{{"postgres", "postgres"}, {"postgres", "mysql"}, {"mysql", "postgres"}} {
		routes = append(routes, route{
			name: kinds[0] + " to " + kinds[1], on: unread, target: target{Kind: byDelay, Limit: 0.5},
			run: func(*dataset) cost { return b.latency(kinds[0], kinds[1], false) },
		})
	}
	for _, kind := range loggedKinds {
		routes = append(routes, route{
			name: kind + " log to postgres", on: unread, target: target{Kind: byDelay, Limit: 0.1},
			run: func(*dataset) cost { return b.latency(kind, "postgres", true) },
		})
	}
	return routes
}

// latency gives, as its seconds, the 99th percentile from a commit's answer until a query sees all its changes in the target.
func (b *bench) latency(fromKind, toKind string, fromLog bool) cost {
	timed := max(int(b.window/batchInterval), 1)
	warmUp := 1 + timed/8 // these show that both processes have started, and let the broker compile its code
	l := load{batches: warmUp + timed}
	from, to := b.newChanges(fromKind, "updated_at"), b.newChanges(toKind, "batch")
	writer, watcher, ctx := b.open(from), b.open(to), b.deadline(&b.round)
	for batch := 1; batch <= l.batches; batch++ {
		must(writer.ExecContext(ctx, insertChanges((batch-1)*batchInserts, -batch)))
	}
	prefix := b.newTopics(&dataset{Tables: []string{"changes"}}, &b.round)
	publish := append(pollArgs(from, prefix), "--poll-interval", "100ms")
	if fromLog {
		publish, l.deletes = logArgs(from, "changes", prefix), batchInserts/2
	}
	b.untimed(append(publish, "--once")...)
	consume := []string{"sink", "--brokers", setting("BROKERS"), "--topic", prefix + "changes", "--connect", to.URL}
	b.untimed(append(consume, "--once")...)
	if toKind == "postgres" { // so that the watcher's queries use the index
		must(to.Run("ANALYZE changes"))
	}
	source, sink := b.background(publish...), b.background(consume...)

	committed, visible := make([]time.Time, timed), make([]time.Time, timed)
	for batch := 1; batch <= warmUp; batch++ {
		check(l.change(ctx, writer, batch))
		check(l.watch(ctx, watcher, batch, make([]time.Time, 1)))
	}
	b.settle()
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return l.watch(ctx, watcher, warmUp+1, visible) })
	group.Go(func() error {
		for i := range committed {
			time.Sleep(time.Until(start.Add(time.Duration(i+1) * batchInterval)))
			if err := l.change(ctx, writer, warmUp+1+i); err != nil {
				return err
			}
			committed[i] = time.Now()
		}
		return nil
	})
	check(errors.Join(group.Wait(), source.stop(), sink.stop()))
	b.compare(func() {
		const all = "SELECT id, batch, note FROM changes ORDER BY id"
		if must(from.Run(all)) != must(to.Run(all)) {
			check(errors.New("the target differs from the source"))
		}
	})
	delays := make([]float64, len(committed))
	for i := range delays {
		delays[i] = max(visible[i].Sub(committed[i]).Seconds(), 0)
	}
	slices.Sort(delays)
	c := usage(delays[len(delays)*99/100], source.Cmd, sink.Cmd)
	c.Median, c.Rate = delays[len(delays)/2], float64(len(delays)*batchChanges)/committed[len(committed)-1].Sub(start).Seconds()
	return c
}

func (b *bench) newChanges(kind, indexed string) lineitem.Server {
	server, moment := b.newDatabase(kind, &b.round), "datetime(6)"
	if kind == "postgres" {
		moment = "timestamp(6)"
	}
	must(server.Run("CREATE TABLE changes (id bigint PRIMARY KEY, batch int NOT NULL, note varchar(32), updated_at "+moment+" NOT NULL)",
		"CREATE INDEX changes_order ON changes ("+indexed+")"))
	return server
}

func (b *bench) open(server lineitem.Server) *sql.DB {
	driver, address := "pgx", server.URL
	if server.Kind != "postgres" {
		u := must(url.Parse(server.URL))
		driver, address = "mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true", u.User, u.Host, u.Path)
	}
	pool := must(sql.Open(driver, address))
	b.round.add(func() { check(pool.Close()) })
	return pool
}

func insertChanges(firstID, batch int) string {
	rows := make([]string, batchInserts)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, md5('%[1]d'), LOCALTIMESTAMP(6))", firstID+i, batch)
	}
	return "INSERT INTO changes VALUES " + strings.Join(rows, ", ")
}

// change commits a batch. They count from 1, and each changes rows that no other does.
func (l load) change(ctx context.Context, source *sql.DB, batch int) error {
	older := (batch - 1) * batchInserts
	statements := fmt.Sprintf("BEGIN; %s; UPDATE changes SET batch = %d, note = md5(note), updated_at = LOCALTIMESTAMP(6) WHERE id >= %d AND id < %d; ",
		insertChanges(l.batches*batchInserts+older, batch), batch, older+l.deletes, older+batchInserts)
	if l.deletes > 0 {
		statements += fmt.Sprintf("DELETE FROM changes WHERE id >= %d AND id < %d; ", older, older+l.deletes)
	}
	_, err := source.ExecContext(ctx, statements+"COMMIT")
	return err
}

// watch notes when each batch from the first on is whole in the target, with all before it.
func (l load) watch(ctx context.Context, target *sql.DB, first int, visible []time.Time) error {
	const count = "SELECT (SELECT count(*) FROM changes WHERE batch = %d), (SELECT count(*) FROM changes WHERE batch = -%[1]d)"
	for seen, progress := 0, time.Now(); seen < len(visible); {
		var arrived, stale int
		if err := target.QueryRowContext(ctx, fmt.Sprintf(count, first+seen)).Scan(&arrived, &stale); err != nil {
			return err
		}
		switch {
		case arrived == batchChanges-l.deletes && stale == 0:
			progress = time.Now()
			visible[seen] = progress
			seen++
		case time.Since(progress) > 2*time.Minute:
			return fmt.Errorf("batch %d has not arrived in two minutes", first+seen)
		default:
			time.Sleep(watchInterval)
		}
	}
	return nil
}

// running is a process that the round's end kills.
type running struct {
	*exec.Cmd
	log bytes.Buffer
}

func (b *bench) background(args ...string) *running {
	r := &running{Cmd: b.command(args...)}
	r.Stderr = &r.log
	check(r.Start())
	b.round.add(func() { _, _ = r.Process.Kill(), r.Wait() }) // errors mean that it was stopped
	return r
}

func (r *running) stop() error {
	if err := errors.Join(r.Process.Signal(syscall.SIGTERM), r.Wait()); err != nil {
		return fmt.Errorf("%s: %w: %s", r.Args[1], err, &r.log)
	}
	return nil
}
