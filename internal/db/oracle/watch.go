package oracle

import (
	"context"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// CheckWatch refuses a standby, and a user who cannot see the sessions.
func (d *Database) CheckWatch(ctx context.Context) error {
	rows, err := d.Text(ctx, "SELECT SYS_CONTEXT('USERENV', 'DATABASE_ROLE') FROM DUAL")
	if err != nil {
		return err
	}
	if rows[0][0] != "PRIMARY" {
		return fmt.Errorf("%s is a standby, which does not show the primary's open transactions; "+
			"connect to the primary, or give "+remedy.MaxTransactionOnReplica, d.config.Address())
	}
	if _, err = d.OpenWork(ctx); code(err) == noSuchTable || code(err) == noPrivilege {
		return fmt.Errorf("polling must see open transactions; as SYS run GRANT SELECT ON GV_$SESSION TO %s and "+
			"GRANT SELECT ON GV_$TRANSACTION TO %[1]s, or give "+remedy.MaxTransaction, d.config.User)
	}
	return err
}

// OpenWork lists calls, and then transactions, which begin only at a call's first write.
// One that is in doubt needs no step: a read that meets its rows fails with lockedInDoubt.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	// A call goes by its age, since a PL/SQL block runs statements with ids of their
	// own. The server brings that age up to date every three seconds. A session that
	// waits for a message or a job is active, and has taken no value yet.
	const staleness = 4 * time.Second
	rows, err := d.Text(ctx, `SELECT inst_id, sid, serial#, username, last_call_et FROM gv$session
		WHERE status = 'ACTIVE' AND type = 'USER' AND NVL(module, ' ') <> :1
		  AND NOT (state = 'WAITING' AND (event LIKE 'Streams AQ: waiting for messages%' OR event IN ('jobq slave wait', 'class slave wait')))`,
		readerModule)
	if err != nil {
		return nil, err
	}
	steps := make([][]db.Work, 2)
	for _, row := range rows {
		steps[0] = append(steps[0], db.Work{
			ID: sessionID(row), MaxAge: time.Duration(integer(row[4]))*time.Second + staleness, Description: "a call in " + describeSession(row),
		})
	}
	rows, err = d.Text(ctx, `SELECT t.inst_id, s.sid, s.serial#, s.username, t.xidusn, t.xidslot, t.xidsqn
		FROM gv$transaction t LEFT JOIN gv$session s ON s.inst_id = t.inst_id AND s.saddr = t.ses_addr`)
	for _, row := range rows {
		work := db.Work{ID: row[4] + "." + row[5] + "." + row[6]}
		work.Description = "transaction " + work.ID
		if row[1] != "" {
			work.Description += " of " + describeSession(row)
		}
		steps[1] = append(steps[1], work)
	}
	return steps, err
}

// sessionID is a session as ALTER SYSTEM KILL SESSION takes it, from its instance, id and serial number.
func sessionID(row []string) string { return row[1] + "," + row[2] + ",@" + row[0] }

func describeSession(row []string) string {
	return "session " + sessionID(row) + " (user " + row[3] + ")"
}

// Clock takes rows to be stamped by SYSDATE, unless oracle.sessionTimeZone names their zone.
func (d *Database) Clock(ctx context.Context) (db.Clock, error) {
	now := "SYSTIMESTAMP"
	if d.config.TimeZone != "" {
		now = "CURRENT_TIMESTAMP"
	}
	rows, err := d.Text(ctx, "SELECT TO_CHAR("+now+", 'YYYY-MM-DD HH24:MI:SS.FF6 TZH:TZM') FROM DUAL")
	if err != nil {
		return db.Clock{}, err
	}
	moment, err := schemas.ParseMoment([]byte(rows[0][0]))
	if err != nil {
		return db.Clock{}, err
	}
	return sqldb.ClockAt(moment.In(time.UTC).In(time.FixedZone("", int(moment.Offset)))), nil
}
