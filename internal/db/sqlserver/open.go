// Package sqlserver is Microsoft SQL Server 2016 and later, through go-mssqldb.
//
// Invariant: a read sees one moment. Under READ COMMITTED with locks, a scan
// misses or repeats a row that moves in its index. See TestIsolation.
//
// Invariant: a bound on a datetime cuts the rows as their milliseconds do,
// although the server counts in 1/300 s. See TestDatetimeBounds.
package sqlserver

import (
	"context"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"regexp"
	"sync"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

// readerName is the program name of Ladle's own reads, which OpenWork leaves out.
const readerName = "ladle-read"

// settings undo a server's "user options". Some guard against silent truncation,
// and XACT_ABORT would end a transaction at its first bad row.
const settings = "SET ANSI_NULLS, ANSI_NULL_DFLT_ON, ANSI_PADDING, ANSI_WARNINGS, ARITHABORT, CONCAT_NULL_YIELDS_NULL, QUOTED_IDENTIFIER ON; " +
	"SET IMPLICIT_TRANSACTIONS, NOCOUNT, NUMERIC_ROUNDABORT, XACT_ABORT OFF; SET TEXTSIZE -1"

// Database implements db.Database.
type Database struct {
	*sqldb.Pool
	config       db.Config
	name, schema string
	isolation    string
	warnOfLocks  sync.Once
	identities   typed.Map[string, string]   // the quoted identity column of each inspected table, by its From
	defaults     typed.Map[string, []string] // likewise, the names of the columns that have a default
}

// connectFunc logs in under a program name.
type connectFunc func(ctx context.Context, program string) (driver.Conn, error)

// Open connects once, so that a wrong address or password shows at once.
func Open(ctx context.Context, config db.Config) (*Database, error) {
	connect, err := newDriver(config)
	if err != nil {
		return nil, err
	}
	return open(ctx, config, connect)
}

var hintList = regexp.MustCompile(`^(?:[\w ,=]|\([\w ,]*\))*$`)

func open(ctx context.Context, config db.Config, connect connectFunc) (*Database, error) {
	if !hintList.MatchString(config.TableHints) {
		return nil, fault.Usagef("--table-hints is %q; give hints joined by commas, such as NOLOCK,INDEX(by_date)", config.TableHints)
	}
	d := &Database{config: config}
	if err := d.learnSettings(ctx, connect); err != nil {
		return nil, err
	}
	var err error
	d.Pool, err = sqldb.Open(ctx, config, d.vendor(connect))
	return d, err
}

func (d *Database) vendor(connect connectFunc) sqldb.Vendor {
	return sqldb.Vendor{
		Connect: func(ctx context.Context, role sqldb.Role) (driver.Conn, error) {
			program, statements := "ladle", []string{settings}
			if role == sqldb.Reading {
				program = readerName
				if d.isolation != "" { // in a deadlock, the application's transaction goes on
					statements = append(statements, "SET DEADLOCK_PRIORITY LOW; SET TRANSACTION ISOLATION LEVEL "+d.isolation)
				}
			}
			conn, err := connect(ctx, program)
			if err != nil {
				return nil, err
			}
			return conn, sqldb.ExecAll(ctx, conn, statements...)
		},
		Explain: d.explain, Spelling: d.spell, CountAll: "COUNT_BIG(*)", Quote: quote,
		Expression: expression, Column: resultColumn, Unchanged: unchanged, Decoder: decoder,
		MayGiveRows: mayGiveRows, LastCount: "SELECT ROWCOUNT_BIG()",
	}
}

// learnSettings has a connection of its own, since those of the pool depend on what it finds.
func (d *Database) learnSettings(ctx context.Context, connect connectFunc) error {
	first, err := sqldb.Open(ctx, d.config, d.vendor(connect))
	if err != nil {
		return err
	}
	defer first.Close()
	schema := "SCHEMA_NAME()"
	if d.config.Schema != "" {
		schema = "(SELECT name FROM sys.schemas WHERE name = " + literal(d.config.Schema) + ")"
	}
	rows, err := first.Text(ctx, "SELECT name, "+schema+", CAST(is_read_committed_snapshot_on AS int), snapshot_isolation_state "+
		"FROM sys.databases WHERE name = DB_NAME()")
	switch {
	case err != nil:
		return err
	case len(rows) == 0:
		return fmt.Errorf("SQL Server at %s does not show database %s in sys.databases; GRANT VIEW ANY DATABASE", d.address(), d.config.Database)
	case rows[0][1] == "":
		return fmt.Errorf("database %s has no schema %q; correct --schema", rows[0][0], d.config.Schema)
	}
	d.name, d.schema, d.isolation = rows[0][0], rows[0][1], isolation(rows[0][2] == "1", rows[0][3] == "1")
	return nil
}

const withLocks = "SERIALIZABLE"

// isolation is the gentlest level at which one statement sees one moment.
func isolation(readCommittedSnapshot, snapshotAllowed bool) string {
	switch {
	case readCommittedSnapshot:
		return "READ COMMITTED"
	case snapshotAllowed:
		return "SNAPSHOT"
	}
	return withLocks
}

func (d *Database) mentionLocks() {
	if d.isolation == withLocks && d.config.TableHints == "" {
		slog.Warn("each read locks its rows against writers until it ends, since the database keeps no row versions",
			"fix", "ALTER DATABASE "+quote(d.name)+" SET ALLOW_SNAPSHOT_ISOLATION ON")
	}
}

// Kind is "sqlserver".
func (d *Database) Kind() string { return "sqlserver" }

// Name is the database's own name.
func (d *Database) Name() string { return d.name }
