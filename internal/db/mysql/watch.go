package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// ageless is the MaxAge of work that cannot be seen, and so is never waited out.
const ageless = 100 * 365 * 24 * time.Hour

// CheckWatch needs PROCESS. Without it the process list hides other users in
// silence, so the status command, which fails, is the test.
func (d *Database) CheckWatch(ctx context.Context) error {
	if _, err := d.innodbStatus(ctx); err != nil {
		return err
	}
	var readOnly bool
	if err := d.queryRow(ctx, "SELECT CONCAT(@@read_only) NOT IN ('0', 'OFF') OR @@innodb_read_only", &readOnly); err != nil {
		return err
	}
	_, replicating, err := d.statements(ctx)
	if err == nil && (readOnly || replicating) {
		return fmt.Errorf("MySQL at %s is a replica, so it cannot show which transactions are open where the rows are written; "+
			"connect to the primary, or give %s", d.options.driver.Addr, remedy.MaxTransactionOnReplica)
	}
	return err
}

// OpenWork lists statements and then InnoDB's transactions, by age, since both
// a transaction's thread and its id can change. The third step has, by id, the
// XA transactions without a connection, whose age starts again with the server.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	statements, _, err := d.statements(ctx)
	if err != nil {
		return nil, err
	}
	status, err := d.innodbStatus(ctx)
	if err != nil {
		return nil, err
	}
	transactions, detached := parseTransactions(status)
	return [][]db.Work{statements, transactions, detached}, nil
}

func (d *Database) statements(ctx context.Context) (work []db.Work, replicating bool, err error) {
	var id uint64
	var user, host, seconds sql.NullString
	err = d.query(ctx, "SELECT id, user, host, time FROM information_schema.processlist "+
		"WHERE (command NOT IN ('Sleep', 'Daemon', 'Binlog Dump', 'Binlog Dump GTID') OR user = 'system user' AND command <> 'Daemon') "+
		"AND (info IS NULL OR info NOT LIKE '"+readMark+"%')", func() {
		w := db.Work{ID: fmt.Sprint("connection ", id), MaxAge: ageBound(seconds.String),
			Description: fmt.Sprintf("a statement on connection %d of %s from %s", id, user.String, host.String)}
		if user.String == "system user" {
			replicating = true
			w.MaxAge, w.Description = ageless, fmt.Sprintf("thread %d, which applies changes made on another server", id)
		}
		work = append(work, w)
	}, &id, &user, &host, &seconds)
	return work, replicating, err
}

// ageBound allows for ages being given in whole seconds. A negative one, from a
// session that has set its own clock, tells nothing.
func ageBound(seconds string) time.Duration {
	n, err := strconv.ParseUint(seconds, 10, 31)
	if err != nil {
		return ageless
	}
	return time.Duration(n+1) * time.Second
}

// innodbStatus is current, unlike information_schema.innodb_trx, which is a
// cache that any frequent reader keeps from being refreshed.
func (d *Database) innodbStatus(ctx context.Context) (string, error) {
	var engine, name, status string
	err := d.queryRow(ctx, "SHOW ENGINE INNODB STATUS", &engine, &name, &status)
	if errorNumber(err) != errNeedsPrivilege {
		return status, err
	}
	var account string
	if err := d.queryRow(ctx, "SELECT CURRENT_USER()", &account); err != nil {
		return "", err
	}
	at := max(strings.LastIndexByte(account, '@'), 0)
	d.side.SetMaxIdleConns(0) // the grant will reach new connections only
	d.side.SetMaxIdleConns(1)
	return "", fmt.Errorf("user %s cannot see which transactions are open; run GRANT PROCESS ON *.* TO %s@%s, or give %s",
		account[:at], db.QuoteWith("'", account[:at]), db.QuoteWith("'", strings.TrimPrefix(account[at:], "@")), remedy.MaxTransaction)
}

var (
	activeTransaction = regexp.MustCompile(`^(\S+), ACTIVE (\(PREPARED\) )?(\S+) sec`)
	// threadLine is followed by the statement that the thread is running, if any.
	threadLine = regexp.MustCompile(`(?m)^\w+ thread id (\d+), .*\n?`)
)

func parseTransactions(status string) (open, detached []db.Work) {
	entries := strings.Split(status, "\n---TRANSACTION ")
	for _, entry := range entries[1:] {
		match := activeTransaction.FindStringSubmatch(entry)
		if match == nil {
			continue
		}
		id, prepared := match[1], match[2] != ""
		w := db.Work{ID: "transaction " + id, MaxAge: ageBound(match[3]), Description: "transaction " + id}
		if thread := threadLine.FindStringSubmatchIndex(entry); thread != nil {
			if strings.HasPrefix(entry[thread[1]:], readMark) {
				continue
			}
			w.Description = "a transaction on connection " + entry[thread[2]:thread[3]]
		} else if prepared {
			w.Description = "prepared transaction " + id + ", which XA RECOVER lists"
			detached = append(detached, db.Work{ID: w.ID, Description: w.Description})
		}
		open = append(open, w)
	}
	if strings.Contains(status, "... truncated...\n") || !strings.Contains(status, "\nEND OF INNODB MONITOR OUTPUT\n") {
		open = append(open, db.Work{ID: "truncated", MaxAge: ageless, Description: "transactions that SHOW ENGINE INNODB STATUS had no room for"})
	}
	return open, detached
}

// Clock reads the zone of Ladle's own session, which is the server's default.
func (d *Database) Clock(ctx context.Context) (db.Clock, error) {
	var micros, offset, later int64
	err := d.queryRow(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)), TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW()), "+
		"TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), FROM_UNIXTIME(UNIX_TIMESTAMP() + 7200)) - 7200", &micros, &offset, &later)
	return db.Clock{
		Now:          time.UnixMicro(micros).UTC(),
		Offset:       time.Duration(offset) * time.Second,
		LowestOffset: time.Duration(min(offset, later)) * time.Second,
	}, err
}

// Sequence reports InnoDB's AUTO_INCREMENT counter, which an id that someone
// typed moves too. Other engines may hand an id out twice.
func (d *Database) Sequence(ctx context.Context, r *db.Relation, column string) (*db.Sequence, error) {
	name, ok := d.baseTable(r)
	if !ok {
		return nil, nil
	}
	numbered, err := d.names(ctx, "SELECT column_name FROM information_schema.columns WHERE "+inCatalog(name)+" AND extra LIKE '%auto_increment%'")
	if err != nil || !slices.Contains(numbered, column) {
		return nil, err
	}
	innodb, err := d.names(ctx, "SELECT table_name FROM information_schema.tables WHERE "+inCatalog(name)+" AND engine = 'InnoDB'")
	if err != nil || len(innodb) == 0 {
		return nil, err
	}
	return &db.Sequence{Last: func(ctx context.Context) (schemas.Int128, error) {
		var last sql.NullString
		err := d.queryRow(ctx, "SELECT GREATEST(auto_increment, 1) - 1 FROM information_schema.tables WHERE "+inCatalog(name), &last)
		if err == nil && (!last.Valid || last.String == "0") { // MySQL shows no counter before the first insert, and 5.7 none past 2^63
			err = d.queryRow(ctx, "SELECT COALESCE(MAX("+d.Quote(column)+"), 0) FROM "+r.From, &last)
		}
		if err != nil {
			return schemas.Int128{}, err
		}
		return schemas.ParseDecimal([]byte(last.String), schemas.MaxPrecision, 0)
	}}, nil
}
