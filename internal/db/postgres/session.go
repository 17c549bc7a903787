package postgres

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ladle-cdc/ladle/internal/fault"
)

const (
	// readerName is the application_name of a transaction that only reads.
	readerName = "ladle-read"
	// catalogTimeout bounds a Catalog or Watcher call on a server that has gone silent.
	catalogTimeout = 30 * time.Second
)

// pinSettings is a statement that lifts the timeouts that would end a long
// copy, and fixes the text forms of values. It lasts for one transaction, so
// nothing leaks through a connection pooler. The time zone, the order of day
// and month in input, and the currency stay, since the user's SQL depends on them.
func pinSettings(conn *pgconn.PgConn, more ...string) string { return setConfig(conn, true, more) }

// setConfig is pinSettings for the transaction if local, and otherwise for the session.
func setConfig(conn *pgconn.PgConn, local bool, more []string) string {
	settings := append([]string{
		"statement_timeout=0", "idle_in_transaction_session_timeout=0",
		"DateStyle=ISO", "IntervalStyle=postgres", "extra_float_digits=3", "bytea_output=hex", "jit=off",
	}, more...)
	if majorVersion(conn) >= 17 {
		settings = append(settings, "transaction_timeout=0")
	}
	for i, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		settings[i] = "set_config('" + name + "', '" + value + "', " + strconv.FormatBool(local) + ")"
	}
	return "SELECT " + strings.Join(settings, ", ")
}

func majorVersion(conn *pgconn.PgConn) int {
	version := conn.ParameterStatus("server_version")
	major, _ := strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	return major
}

// readSettings add to pinSettings what only a read wants. Ladle's workers are
// parallel already, and the server's would pass every row through a queue.
func (d *Database) readSettings(conn *pgconn.PgConn, more ...string) string {
	more = append(more, "application_name="+readerName, "max_parallel_workers_per_gather=0")
	more = append(more, rawText(conn)...)
	if d.config.Parameters["row_security"] != "on" {
		more = append(more, "row_security=off") // fail where a policy would hide rows
	}
	return pinSettings(conn, more...)
}

const beginRead = "BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY"

func batchOf(statements ...string) *pgconn.Batch {
	batch := new(pgconn.Batch)
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	return batch
}

// onCatalog lends the connection that is kept for short calls.
func (d *Database) onCatalog(ctx context.Context, use func(context.Context, *pgconn.PgConn) error) error {
	return d.onPool(ctx, d.catalog, use)
}

// onPool lends a connection for a short call.
func (d *Database) onPool(ctx context.Context, pool *pgxpool.Pool, use func(context.Context, *pgconn.PgConn) error) error {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return d.explain(ctx, err)
	}
	defer conn.Release()
	bounded, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	err = use(bounded, conn.Conn().PgConn())
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return fault.Transient(fmt.Errorf("PostgreSQL at %s gave no answer in %v", d.config.Address(), catalogTimeout))
	}
	rollBack(bounded, conn.Conn().PgConn())
	return d.explain(ctx, err)
}

// rollBack saves a connection whose transaction failed. If it cannot, the pool drops it.
func rollBack(ctx context.Context, conn *pgconn.PgConn) {
	if !conn.IsClosed() && conn.TxStatus() != 'I' {
		_ = conn.Exec(ctx, "ROLLBACK").Close()
	}
}

// integer reads a number that the server wrote; NULL is zero.
func integer(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
