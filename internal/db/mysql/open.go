// Package mysql is Ladle's side of MySQL and MariaDB.
//
// The driver logs in, sets up TLS and runs the small queries. Rows are taken
// from its connection as packets of the binary protocol, because the driver
// allocates for every value and the text protocol rounds FLOAT.
//
// Invariant: sessions stay in the server's time zone, so that a user's SQL means
// what it does in the mysql client, yet a TIMESTAMP is read and compared as an
// instant. Its wall-clock text would merge the two hours that repeat in autumn.
// See TestRepeatedHour.
//
// Invariant: a value that the server would change on its way out stops the read.
// See TestEveryCharacterArrivesOrStops and TestComputedTimestampIsExactOrStops.
//
// Invariant: no literal depends on sql_mode. See TestLiteralsUnderAnySQLMode.
//
// Invariant: every statement that cannot write starts with readMark, and no
// other does. The Watcher leaves those out. See TestOwnReadsAreNotWork.
package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	// catalogTimeout is how long a silent server may hold up a small query.
	catalogTimeout = 30 * time.Second
	// connectionLifetime lets a change of the server's defaults, such as its
	// time zone, reach a job that runs for months.
	connectionLifetime = 10 * time.Minute
)

// Database is a MySQL or MariaDB database.
type Database struct {
	config  db.Config
	options options
	pool    *sql.DB // for rows, in either direction
	side    *sql.DB // the one connection of Catalog and Watcher calls
	mariaDB bool
	version int  // 80014 for 8.0.14
	lateral bool // a subquery's FROM may refer to the outer row: MySQL from 8.0.14
	// pageSize is InnoDB's, which limits a row and a key.
	pageSize int

	baseTables sync.Map               // by Relation.From: false for a view
	charsets   sync.Map               // by Relation.From: a base table's charsets
	computed   sync.Map               // by Relation.From: its computedColumns
	collations typed.Map[int, string] // by a collation's id: its character set
}

var _ db.Database = (*Database)(nil)

// Open connects once. Further connections are made as they are needed.
func Open(ctx context.Context, config db.Config) (*Database, error) {
	options, err := parseOptions(config)
	if err != nil {
		return nil, err
	}
	d := &Database{config: config, options: options}
	if d.pool, err = openPool(options, config.Connections()-1, options.socketTimeout); err != nil {
		return nil, d.explain(ctx, err)
	}
	if d.side, err = openPool(options, 1, catalogTimeout, "lock_wait_timeout = 3"); err != nil {
		return nil, errors.Join(d.explain(ctx, err), d.pool.Close())
	}
	var version string
	if err := d.queryRow(ctx, "SELECT VERSION(), /*!50604 @@innodb_page_size + */ 0", &version, &d.pageSize); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if err := d.setVersion(version); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func openPool(o options, size int, readTimeout time.Duration, settings ...string) (*sql.DB, error) {
	config := o.driver.Clone()
	config.ReadTimeout = readTimeout
	base, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector{Connector: base, timeout: config.Timeout, setUp: sessionSQL(append(settings, o.sessionVariables...))})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxLifetime(connectionLifetime)
	return pool, nil
}

// sessionSQL undoes the server defaults that would cut a result short or show
// uncommitted rows. The chosen settings may override the timeouts only.
func sessionSQL(chosen []string) []string {
	// The server must wait for as long as a sink holds the reader back.
	patient := []string{"net_write_timeout = 31536000", "net_read_timeout = 31536000",
		"/*!50708 max_execution_time = 0, */ /*M!100102 max_statement_time = 0, */ max_sort_length = 8192"}
	exact := "NAMES utf8mb4, autocommit = 1, sql_auto_is_null = 0, sql_big_selects = 1, " +
		"/*!80003 information_schema_stats_expiry = 0, */ sql_select_limit = 18446744073709551615"
	return []string{
		"SET " + strings.Join(append(append(patient, chosen...), exact), ", "),
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		// Under these modes MySQL copies a TIMESTAMP into a temporary table by its wall clock.
		"SET @ladle_sql_mode = @@sql_mode /*!80014 , sql_mode = " +
			"REGEXP_REPLACE(@@sql_mode, 'NO_ZERO_IN_DATE|NO_ZERO_DATE|TRADITIONAL', '') */",
	}
}

// restoreSQLMode gives a session back the checks on dates that sessionSQL took away.
const restoreSQLMode = "SET sql_mode = @ladle_sql_mode"

// connector bounds the whole login, where the driver bounds only the dial.
type connector struct {
	driver.Connector
	timeout time.Duration
	setUp   []string
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, connectError{err}
	}
	execer, err := typed.As[driver.ExecerContext](conn)
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	for _, statement := range c.setUp {
		if _, err := execer.ExecContext(ctx, statement, nil); err != nil {
			_ = conn.Close()
			return nil, connectError{err}
		}
	}
	return conn, nil
}

// Kind is "mysql", for MariaDB too.
func (d *Database) Kind() string { return "mysql" }

// Name is the database in the URL.
func (d *Database) Name() string { return d.config.Database }

// Snapshot is unsupported: connections can share a moment only by locking out all writers.
func (d *Database) Snapshot(context.Context) (db.Snapshot, error) { return nil, errors.ErrUnsupported }

// Close closes the connections.
func (d *Database) Close() error { return errors.Join(d.pool.Close(), d.side.Close()) }

// query runs a small SELECT or SHOW on the side connection. It scans each row
// into the targets and then calls each.
func (d *Database) query(ctx context.Context, statement string, each func(), targets ...any) error {
	rows, err := d.side.QueryContext(ctx, readMark+"*/ "+statement)
	if err != nil {
		return d.explain(ctx, err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return d.explain(ctx, err)
		}
		each()
	}
	return d.explain(ctx, rows.Err())
}

// queryRow leaves the targets as they are if there is no row.
func (d *Database) queryRow(ctx context.Context, statement string, targets ...any) error {
	return d.query(ctx, statement, func() {}, targets...)
}
