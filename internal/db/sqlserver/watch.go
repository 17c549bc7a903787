package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

var inexactHint = regexp.MustCompile(`(?i)\b(NOLOCK|READUNCOMMITTED|READPAST)\b`)

// CheckWatch matters because without the grant the views show only one's own session.
func (d *Database) CheckWatch(ctx context.Context) error {
	if hint := inexactHint.FindString(d.config.TableHints); hint != "" {
		return fault.Usagef("with --table-hints %s a read can miss rows or see uncommitted ones, and --incremental would never "+
			"correct that; leave the hint out", hint)
	}
	rows, err := d.Text(ctx, `SELECT SUSER_SNAME(), CAST(DATABASEPROPERTYEX(DB_NAME(), 'Updateability') AS nvarchar(20)),
		CAST(SERVERPROPERTY('EngineEdition') AS int), HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER STATE'),
		HAS_PERMS_BY_NAME(NULL, NULL, 'VIEW SERVER PERFORMANCE STATE'), HAS_PERMS_BY_NAME(NULL, 'DATABASE', 'VIEW DATABASE STATE')`)
	if err != nil {
		return err
	}
	const azureDatabase = "5"
	row, grant := rows[0], "USE master; GRANT VIEW SERVER STATE"
	granted := row[3] == "1" || row[4] == "1"
	if row[2] == azureDatabase {
		grant, granted = "GRANT VIEW DATABASE STATE", row[5] == "1"
	}
	switch {
	case row[1] == "READ_ONLY":
		return fmt.Errorf("database %s at %s is read-only, as a replica is, and cannot see the transactions that write it; "+
			"connect to the primary, or give "+remedy.MaxTransactionOnReplica, d.name, d.address())
	case !granted:
		return fmt.Errorf("polling must see the open transactions of %s; run %s TO %s, or give "+remedy.MaxTransaction,
			d.address(), grant, quote(row[0]))
	}
	return nil
}

// openWork covers the whole server, since a session in any database can write to this one.
var openWork = [...]string{
	// A request that sleeps on purpose may never end. If it has written, the next step has it.
	`SELECT CONCAT(r.session_id, '/', r.request_id, '/', CONVERT(varchar(23), r.start_time, 126)), 'statement', s.session_id, s.login_name, s.host_name
	FROM sys.dm_exec_requests r JOIN sys.dm_exec_sessions s ON s.session_id = r.session_id
	WHERE s.is_user_process = 1 AND COALESCE(s.program_name, '') <> '` + readerName + `' AND r.command NOT LIKE 'BACKUP%'
	AND COALESCE(r.wait_type, '') NOT IN ('WAITFOR', 'BROKER_RECEIVE_WAITFOR', 'SP_SERVER_DIAGNOSTICS_SLEEP', 'TRACEWRITE', 'XE_LIVE_TARGET_TVF')`,
	// A distributed transaction, of type 4, can outlive its session.
	`SELECT t.transaction_id, 'transaction', s.session_id, s.login_name, s.host_name FROM sys.dm_tran_active_transactions t
	LEFT JOIN sys.dm_tran_session_transactions x ON x.transaction_id = t.transaction_id
	LEFT JOIN sys.dm_exec_sessions s ON s.session_id = x.session_id
	WHERE t.transaction_type = 4 OR s.is_user_process = 1 AND COALESCE(s.program_name, '') <> '` + readerName + `'`,
}

// OpenWork lists requests, and then transactions.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	steps := make([][]db.Work, len(openWork))
	for i, query := range openWork {
		rows, err := d.Text(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			description := fmt.Sprintf("%s of session %s (%s on %s)", row[1], row[2], row[3], cmp.Or(row[4], "the server"))
			if row[2] == "" {
				description = "distributed transaction " + row[0]
			}
			steps[i] = append(steps[i], db.Work{ID: row[0], Description: description})
		}
	}
	return steps, nil
}

// Clock is the one that GETDATE reads.
func (d *Database) Clock(ctx context.Context) (db.Clock, error) {
	rows, err := d.Text(ctx, "SELECT SYSDATETIMEOFFSET()")
	if err != nil {
		return db.Clock{}, err
	}
	now, err := time.Parse(time.RFC3339Nano, rows[0][0])
	return sqldb.ClockAt(now), err
}

// Sequence knows identity and rowversion columns.
func (d *Database) Sequence(ctx context.Context, r *db.Relation, column string) (*db.Sequence, error) {
	if at := r.Table.Index(column); at >= 0 && r.Table.Columns[at].SQLType == "rowversion" {
		// Every version below the least that is in use has been committed or rolled back.
		return &db.Sequence{Last: d.number("SELECT CAST(MIN_ACTIVE_ROWVERSION() AS bigint) - 1")}, nil
	}
	if strings.HasPrefix(r.From, "(") {
		return nil, nil
	}
	rows, err := d.Text(ctx, `SELECT CAST(increment_value AS decimal(38,0)) FROM sys.identity_columns
		WHERE object_id = OBJECT_ID(@p1) AND name = @p2 AND IDENT_CURRENT(@p1) IS NOT NULL`, r.From, column)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	sequence := &db.Sequence{Last: d.number("SELECT IDENT_CURRENT(" + literal(r.From) + ")")}
	if strings.HasPrefix(rows[0][0], "-") {
		sequence.Unordered = "its identity counts down; run ALTER TABLE " + r.From + " ADD version rowversion, and use that as --check-column"
	}
	return sequence, nil
}

func (d *Database) number(query string) func(context.Context) (schemas.Int128, error) {
	return func(ctx context.Context) (schemas.Int128, error) {
		rows, err := d.Text(ctx, query)
		if err != nil {
			return schemas.Int128{}, err
		}
		return schemas.ParseDecimal([]byte(rows[0][0]), schemas.MaxPrecision, 0)
	}
}
