package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// CheckWatch refuses a replica. Transactions show without any grant.
func (d *Database) CheckWatch(ctx context.Context) error {
	rows, err := d.query(ctx, "SELECT pg_is_in_recovery()")
	if err == nil && rows[0][0] == "t" {
		return fmt.Errorf("PostgreSQL at %s is a replica, which cannot see the transactions open on its primary; "+
			"connect to the primary, or give "+remedy.MaxTransactionOnReplica, d.config.Address())
	}
	return err
}

const sessionLabel = `format('process %s of user %s', pid, usename) || coalesce(' (' || nullif(application_name, '') || ')', '')`

// workSteps each give an id and a description. Each needs a transaction of its
// own, since pg_stat_activity is read once in a transaction.
var workSteps = []string{
	// Several transactions sent in one message share its now(). Other users'
	// statements show only with pg_read_all_stats; else --max-skew covers them.
	`SELECT pid || '@' || extract(epoch FROM query_start), 'a statement in ' || ` + sessionLabel + ` || ', since ' || query_start
	 FROM pg_stat_activity
	 WHERE state = 'active' AND datname = current_database() AND backend_type = 'client backend'
	   AND application_name <> '` + readerName + `'`,
	// Every transaction locks its virtual id, even before it writes. Autovacuum has no user.
	`SELECT virtualxid, 'a transaction in ' || ` + sessionLabel + ` || coalesce(', since ' || xact_start, '')
	 FROM pg_locks l LEFT JOIN pg_stat_activity a USING (pid)
	 WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock' AND granted AND l.pid IS NOT NULL
	   AND (a.pid IS NULL OR datname = current_database() AND usesysid IS NOT NULL AND application_name <> '` + readerName + `')`,
	// A server that has become a replica since CheckWatch shows nothing, so nothing may count as ended.
	`SELECT transaction::text, format('prepared transaction %L of user %s, since %s', gid, owner, prepared)
	 FROM pg_prepared_xacts WHERE database = current_database()
	 UNION ALL SELECT 'replica', 'any on the primary, since this server is now a replica' WHERE pg_is_in_recovery()`,
}

// OpenWork lists statements, transactions and prepared transactions.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	var questions []question
	for _, sql := range workSteps {
		questions = append(questions, question{sql: sql})
	}
	answers, err := d.queries(ctx, questions...)
	if err != nil {
		return nil, err
	}
	steps := make([][]db.Work, len(answers))
	for i, rows := range answers {
		for _, row := range rows {
			steps[i] = append(steps[i], db.Work{ID: row[0], Description: row[1]})
		}
	}
	return steps, nil
}

// Clock reports the zone of the session, which Ladle never sets.
func (d *Database) Clock(ctx context.Context) (db.Clock, error) { return d.clockAt(ctx, "now") }

func (d *Database) clockAt(ctx context.Context, moment string) (db.Clock, error) {
	rows, err := d.query(ctx, `SELECT (extract(epoch FROM t) * 1000000)::bigint,
		extract(timezone FROM t)::int, extract(timezone FROM t + interval '2 hours')::int FROM CAST($1 AS timestamptz) t`, moment)
	if err != nil {
		return db.Clock{}, err
	}
	offset, later := time.Duration(integer(rows[0][1]))*time.Second, time.Duration(integer(rows[0][2]))*time.Second
	return db.Clock{Now: time.UnixMicro(integer(rows[0][0])).UTC(), Offset: offset, LowestOffset: min(offset, later)}, nil
}

// sequenceOf finds the sequence of an identity column, or of a default that is just nextval.
const sequenceOf = `
WITH target AS (SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = $1::regclass AND attname = $2)
SELECT format('%I.%I', nspname, relname), seqcache > 1, seqcycle, seqincrement < 0,
  has_sequence_privilege(seqrelid, 'SELECT'), quote_ident(current_user)
FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE seqrelid IN (
  SELECT objid FROM target JOIN pg_depend ON refobjid = attrelid AND refobjsubid = attnum
  WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_class'::regclass AND deptype = 'i'
  UNION ALL
  SELECT refobjid FROM target JOIN pg_attrdef a ON adrelid = attrelid AND adnum = attnum JOIN pg_depend ON objid = a.oid
  WHERE classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
    AND CASE WHEN refobjid <> adrelid THEN pg_get_expr(adbin, 0) ~ $3 END)`

// Sequence finds what numbers a serial or identity column, also when a query or view passes it on.
func (d *Database) Sequence(ctx context.Context, r *db.Relation, column string) (*db.Sequence, error) {
	table, stored, err := d.origin(ctx, r, column)
	if err != nil || table == "" {
		return nil, err
	}
	rows, err := d.query(ctx, sequenceOf, table, stored, `^\(*nextval\(.*::regclass\)+(::\w+)?$`)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	name, cached, cycles, falls, readable, user := rows[0][0], rows[0][1] == "t", rows[0][2] == "t", rows[0][3] == "t", rows[0][4] == "t", rows[0][5]
	if !readable {
		return nil, fmt.Errorf("cannot read the sequence that numbers column %s; run: GRANT SELECT ON SEQUENCE %s TO %s", column, name, user)
	}
	sequence := &db.Sequence{Last: func(ctx context.Context) (schemas.Int128, error) { return d.lastValue(ctx, name) }}
	switch {
	case falls:
		sequence.Unordered = fmt.Sprintf("sequence %s counts down; if no row has a value above 0, "+
			"run: ALTER SEQUENCE %[1]s INCREMENT 1 NO MINVALUE NO MAXVALUE START 1 RESTART", name)
	case cycles:
		sequence.Unordered = fmt.Sprintf("sequence %s starts again at its end; run: ALTER SEQUENCE %[1]s NO CYCLE", name)
	case cached:
		sequence.Unordered = fmt.Sprintf("sequence %s gives each connection a block of values to use at any later time; "+
			"run: ALTER SEQUENCE %[1]s CACHE 1", name)
	}
	return sequence, nil
}

func (d *Database) lastValue(ctx context.Context, sequence string) (schemas.Int128, error) {
	// Until it is first called, a sequence shows the value that it will give next.
	rows, err := d.query(ctx, "SELECT last_value::numeric - (NOT is_called)::int FROM "+sequence)
	if err != nil {
		return schemas.Int128{}, err
	}
	return schemas.ParseDecimal([]byte(rows[0][0]), schemas.MaxPrecision, 0)
}
