package db2

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// CheckWatch tries each function that OpenWork needs.
func (d *Database) CheckWatch(ctx context.Context) error {
	standby, err := d.catalog(ctx, "SELECT 1 FROM TABLE(SYSPROC.MON_GET_HADR(NULL)) h WHERE HADR_ROLE = 'STANDBY'")
	if err == nil {
		_, err = d.OpenWork(ctx)
	}
	switch {
	case hasCode(err, noPrivilege):
		grants := db.EachName([]string{"MON_GET_UNIT_OF_WORK", "MON_GET_TRANSACTION_LOG", "MON_GET_HADR"},
			"GRANT EXECUTE ON FUNCTION SYSPROC.# TO USER "+quote(strings.ToUpper(d.config.User)), "; ")
		return fmt.Errorf("polling must see the open transactions of %s; run %s, or give "+remedy.MaxTransaction, d.config.Address(), grants)
	case len(standby) > 0:
		return fmt.Errorf("database %s at %s is a standby, and cannot see the transactions that write it; "+
			"connect to the primary, or give "+remedy.MaxTransactionOnReplica, d.Name(), d.config.Address())
	}
	return err
}

// OpenWork lists units of work, which begin with their first statement, and then the transactions in doubt.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	rows, err := d.catalog(ctx, `SELECT APPLICATION_HANDLE, UOW_ID, SESSION_AUTH_ID FROM TABLE(SYSPROC.MON_GET_UNIT_OF_WORK(NULL, -2)) u
		WHERE UOW_START_TIME IS NOT NULL AND (UOW_STOP_TIME IS NULL OR UOW_STOP_TIME < UOW_START_TIME)
		AND COALESCE(CLIENT_APPLNAME, '') <> %s`, readerName)
	if err != nil {
		return nil, err
	}
	steps := make([][]db.Work, 2)
	for _, row := range rows {
		steps[0] = append(steps[0], db.Work{
			ID: row[0] + "/" + row[1], Description: fmt.Sprintf("unit of work %s of application %s (%s)", row[1], row[0], strings.TrimSpace(row[2])),
		})
	}
	rows, err = d.catalog(ctx, "SELECT MEMBER FROM TABLE(SYSPROC.MON_GET_TRANSACTION_LOG(-2)) l WHERE NUM_INDOUBT_TRANS > 0")
	for _, row := range rows {
		steps[1] = append(steps[1], db.Work{ID: row[0], Description: "a transaction in doubt on member " + row[0] + " (LIST INDOUBT TRANSACTIONS)"})
	}
	return steps, err
}

// Clock is the one that CURRENT TIMESTAMP reads.
func (d *Database) Clock(ctx context.Context) (db.Clock, error) {
	rows, err := d.catalog(ctx, "SELECT CURRENT TIMESTAMP, CAST(CURRENT TIMEZONE AS INTEGER) FROM SYSIBM.SYSDUMMY1")
	if err != nil {
		return db.Clock{}, err
	}
	hhmmss := sqldb.Integer(rows[0][1])
	zone := time.FixedZone("", hhmmss/10000*3600+hhmmss/100%100*60+hhmmss%100)
	now, err := time.ParseInLocation(time.DateTime, rows[0][0], zone)
	return sqldb.ClockAt(now), err
}

// Sequence knows identity columns. The catalog shows only where their cache of values ends.
func (d *Database) Sequence(ctx context.Context, r *db.Relation, column string) (*db.Sequence, error) {
	if strings.HasPrefix(r.From, "(") {
		return nil, nil
	}
	const from = " FROM SYSCAT.COLIDENTATTRIBUTES a WHERE TABSCHEMA = %s AND TABNAME = %s AND COLNAME = %s"
	schema, table := db.ParseName(r.From).Parts()
	rows, err := d.catalog(ctx, `SELECT a.INCREMENT, a.CYCLE, a.CACHE, a."ORDER", (SELECT COUNT(*) FROM TABLE(SYSPROC.DB_MEMBERS()) m)`+from,
		schema, table, column)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	sequence := &db.Sequence{Last: func(ctx context.Context) (schemas.Int128, error) {
		rows, err := d.catalog(ctx, "SELECT COALESCE(a.NEXTCACHEFIRSTVALUE - 1, a.MAXVALUE)"+from, schema, table, column)
		if err != nil {
			return schemas.Int128{}, err
		}
		if len(rows) == 0 {
			return schemas.Int128{}, db.ErrAltered(table)
		}
		return schemas.ParseDecimal([]byte(rows[0][0]), schemas.MaxPrecision, 0)
	}}
	alter := "; run ALTER TABLE " + r.From + " ALTER COLUMN " + quote(column) + " SET "
	switch row := rows[0]; {
	case sqldb.Integer(row[0]) <= 0:
		sequence.Unordered = "its identity does not count up" + alter + "INCREMENT BY 1"
	case row[1] == "Y":
		sequence.Unordered = "its identity cycles" + alter + "NO CYCLE"
	case sqldb.Integer(row[2]) > 1 && row[3] != "Y" && sqldb.Integer(row[4]) > 1:
		sequence.Unordered = "each member caches its own identity values" + alter + "NO CACHE"
	}
	return sequence, nil
}
