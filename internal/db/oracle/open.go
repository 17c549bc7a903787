// Package oracle reads and writes Oracle 12.1 and later, through go-ora.
//
// It has not been run against a real server. Its tests run on H2 in Oracle mode,
// and on a real server when LADLE_TEST_ORACLE is set.
//
// Invariant: numbers and times travel as text in a fixed format. The driver's own
// conversions pass through Go's calendar and time zones, which would shift old
// dates and the hour that summer time skips. See TestConformance.
//
// Invariant: no DDL runs in a transaction, since Oracle would commit the rows
// before it without their position. See TestDDLIsRefusedInATransaction.
package oracle

import (
	"cmp"
	"context"
	"database/sql/driver"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	goora "github.com/sijms/go-ora/v2"
	"github.com/sijms/go-ora/v2/configurations"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	// readerModule marks the sessions that only read, which OpenWork leaves out.
	readerModule = "ladle read"
	// emptyAsNull is the URL parameter that lets empty values be written as NULL.
	emptyAsNull = "emptystringasnull"
	// wideFetch is how many rows with LOBs are fetched at once. For other rows the
	// driver fills 128 KB, but it takes a LOB to be as small as its locator.
	wideFetch = 8
)

// Database implements db.Database.
type Database struct {
	*sqldb.Pool
	config       db.Config
	schema       string
	loginTimeout time.Duration
	opened       atomic.Bool
	emptied      atomic.Int64 // values written as NULL under emptyAsNull
}

var _ db.Database = (*Database)(nil)

// dialer logs in to the server that a URL of the driver's names.
type dialer func(ctx context.Context, driverURL string) (driver.Conn, error)

// Open connects once, so that a wrong address or password shows at once.
func Open(ctx context.Context, config db.Config) (*Database, error) {
	config, stores, err := takeTLS(config)
	if err != nil {
		return nil, err
	}
	return open(ctx, config, func(ctx context.Context, driverURL string) (driver.Conn, error) {
		connector, err := typed.As[*goora.OracleConnector](goora.NewConnector(driverURL))
		if err != nil {
			return nil, err
		}
		connector.WithTLSConfig(stores.Clone()) // the driver writes the host's name into it
		return connector.Connect(ctx)
	})
}

func open(ctx context.Context, config db.Config, dial dialer) (*Database, error) {
	if config.User == "" && config.Parameters["wallet"] == "" {
		return nil, fault.Usagef("the Oracle URL has no user; add --username")
	}
	parsed, err := configurations.ParseConfig(driverURL(config, sqldb.Plain))
	if err != nil {
		if strings.Contains(err.Error(), "oracle://") { // it quotes the URL
			return nil, fault.Usagef("the Oracle URL does not have a valid host")
		}
		return nil, fault.Usagef("the Oracle URL: %w", config.Redact(err))
	}
	// The driver tries a descriptor's hosts in turn, and a silent one must leave time for the next.
	d := &Database{config: config, loginTimeout: max(parsed.ConnectTimeout, db.ConnectTimeout) * time.Duration(max(len(parsed.Servers), 1))}
	d.Pool, err = sqldb.Open(ctx, config, sqldb.Vendor{
		Connect: func(ctx context.Context, role sqldb.Role) (driver.Conn, error) { return d.logIn(ctx, dial, role) },
		Explain: d.explain, Spelling: db.OffsetFetch, Quote: quote, Expression: expression,
		Column: resultColumn, Unchanged: unchanged, Wide: hasLOB, Decoder: decoder,
	})
	if err != nil {
		return nil, err
	}
	rows, err := d.Text(ctx, "SELECT SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA') FROM DUAL")
	if err != nil {
		_ = d.Close() // the first error says more
		return nil, err
	}
	d.schema = rows[0][0]
	d.opened.Store(true)
	return d, nil
}

// driverURL passes on parameters, in whose names an underscore may stand for the driver's space.
func driverURL(config db.Config, role sqldb.Role) string {
	query := url.Values{}
	for name, value := range config.Parameters {
		if decoded, err := url.QueryUnescape(name); err == nil {
			name = decoded
		}
		switch name {
		case emptyAsNull:
		case db.OracleDescriptor:
			query.Set("connStr", value)
		case "prefetch_rows", "defaultrowprefetch":
			query.Set("prefetch_rows", value)
		default:
			query.Set(strings.ReplaceAll(name, "_", " "), value)
		}
	}
	if !query.Has("connect timeout") && !query.Has("connection timeout") {
		query.Set("connect timeout", strconv.Itoa(int(db.ConnectTimeout.Seconds())))
	}
	if role == sqldb.ReadingWide {
		query.Set("prefetch_rows", strconv.Itoa(wideFetch))
	}
	location := url.URL{
		Scheme: "oracle", User: url.UserPassword(config.User, config.Password), Host: config.Address(),
		Path: "/" + config.Database, RawQuery: query.Encode(),
	}
	return location.String()
}

func (d *Database) logIn(ctx context.Context, dial dialer, role sqldb.Role) (driver.Conn, error) {
	conn, err := sqldb.LogIn(ctx, d.loginTimeout, func(ctx context.Context) (driver.Conn, error) {
		conn, err := dial(ctx, driverURL(d.config, role))
		if err != nil {
			return nil, err
		}
		return conn, sqldb.ExecAll(ctx, conn, d.settings(role)...)
	})
	if err != nil {
		return nil, loginError{err}
	}
	return conn, nil
}

// settings leave the date formats alone, on which a user's --where may rely.
func (d *Database) settings(role sqldb.Role) []string {
	statements := []string{
		"ALTER SESSION SET NLS_NUMERIC_CHARACTERS = '.,' NLS_SORT = BINARY NLS_COMP = BINARY NLS_CALENDAR = 'GREGORIAN'",
		"ALTER SESSION SET TIME_ZONE = " + literal(cmp.Or(d.config.TimeZone, "+00:00")),
	}
	if d.config.Schema != "" {
		schema, quoted := strings.CutPrefix(d.config.Schema, `"`)
		if schema = strings.TrimSuffix(schema, `"`); !quoted {
			schema = sqldb.FoldUpper(schema)
		}
		statements = append(statements, "ALTER SESSION SET CURRENT_SCHEMA = "+quote(schema))
	}
	if role == sqldb.Reading || role == sqldb.ReadingWide {
		statements = append(statements, "BEGIN DBMS_APPLICATION_INFO.SET_MODULE("+literal(readerModule)+", NULL); END;")
	}
	return statements
}

// Kind is "oracle".
func (d *Database) Kind() string { return "oracle" }

// Name is the current schema, which stays the same whichever service or SID leads to it.
func (d *Database) Name() string { return d.schema }

// Close closes the connections.
func (d *Database) Close() error {
	if count := d.emptied.Swap(0); count > 0 {
		slog.Warn("empty values were sent to Oracle as NULL, as emptyStringAsNull allows", "values", count)
	}
	return d.Pool.Close()
}
