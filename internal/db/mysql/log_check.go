package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
)

const (
	errReadingLog    = 1236
	oldestMySQLLog   = 80001 // the first with binlog_row_metadata
	oldestMariaDBLog = 100500
)

func (d *Database) hasReadableLog() bool {
	return d.version >= oldestMariaDBLog || !d.mariaDB && d.version >= oldestMySQLLog
}

// logSettings are the server's global variables that concern its log.
type logSettings map[string]string

func readLogSettings(ctx context.Context, source rowSource) (logSettings, error) {
	names := strings.Fields(`basedir binlog_expire_logs_auto_purge binlog_expire_logs_seconds binlog_format binlog_order_commits
		binlog_row_image binlog_row_metadata binlog_storage_engine expire_logs_days gtid_mode log_bin log_replica_updates
		log_slave_updates lower_case_table_names server_id wsrep_on`)
	return source.named(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
}

func (s logSettings) isRDS() bool { return strings.HasPrefix(s["basedir"], "/rdsdbbin/") }

func (d *Database) hasGTIDs(s logSettings) bool { return d.mariaDB || s["gtid_mode"] == "ON" }

// binlogStatus is zero while the log is off.
type binlogStatus struct {
	end            binlog.Place
	doDB, ignoreDB string
}

func (d *Database) binlogStatus(ctx context.Context, source rowSource) (status binlogStatus, err error) {
	statement := "SHOW MASTER STATUS"
	if !d.mariaDB && d.version >= 80200 {
		statement = "SHOW BINARY LOG STATUS"
	}
	rows, err := source(ctx, statement)
	if err != nil || len(rows) == 0 || len(rows[0]) < 4 {
		return status, err
	}
	status.doDB, status.ignoreDB = rows[0][2], rows[0][3]
	status.end, err = binlog.ParsePlace(rows[0][0] + ":" + rows[0][1])
	return status, err
}

// errNoRetention is for RDS, which by default purges each file as soon as it can.
var errNoRetention = errors.New("RDS purges the binlog within minutes, so every stop of Ladle would lose its place; " +
	"run: CALL mysql.rds_set_configuration('binlog retention hours', 72);")

// retention is as db.LogStatus.Retention.
func retention(ctx context.Context, source rowSource, s logSettings) (time.Duration, error) {
	if s.isRDS() {
		rows, err := source(ctx, "SELECT value FROM mysql.rds_configuration WHERE name = 'binlog retention hours'")
		if isRefusal(err) || err == nil && len(rows) == 0 {
			return 0, nil
		}
		if err != nil {
			return 0, err
		}
		hours, _ := strconv.Atoi(rows[0][0]) // NULL is zero
		if hours == 0 {
			return 0, errNoRetention
		}
		return time.Duration(hours) * time.Hour, nil
	}
	seconds, _ := strconv.ParseFloat(s["binlog_expire_logs_seconds"], 64) // each server lacks one of the two
	days, _ := strconv.ParseFloat(s["expire_logs_days"], 64)
	if seconds = cmp.Or(seconds, days*24*3600); seconds == 0 || s["binlog_expire_logs_auto_purge"] == "OFF" {
		return -1, nil
	}
	return time.Duration(seconds) * time.Second, nil
}

// Check also asks for the log, which alone shows whether the user may have it.
func (l *changeLog) Check(ctx context.Context) (string, error) {
	if !l.hasReadableLog() {
		return "", &db.NotReadyError{Problems: []error{fmt.Errorf(
			"the server at %s is version %d.%d, and Ladle reads the binlog of MySQL 8.0 and MariaDB 10.5 and later; upgrade it, or keep polling",
			l.options.driver.Addr, l.version/10000, l.version/100%100)}}
	}
	settings, err := readLogSettings(ctx, l.sideRows)
	if err != nil {
		return "", err
	}
	problems, err := l.settingProblems(ctx, l.sideRows, settings)
	if err != nil {
		return "", err
	}
	kept, err := retention(ctx, l.sideRows, settings)
	if errors.Is(err, errNoRetention) {
		problems = append(problems, err)
	} else if err != nil {
		return "", err
	}
	status, lacking, err := l.lackingPrivileges(ctx, settings)
	if err != nil {
		return "", err
	}
	if len(lacking) > 0 {
		account, err := l.account(ctx)
		if err != nil {
			return "", err
		}
		problems = append(problems, fmt.Errorf("user %s may not read the binlog; run: GRANT %s ON *.* TO %[1]s;", account, strings.Join(lacking, ", ")))
	}
	if l.config.Slot != "" || l.config.Publication != "" {
		problems = append(problems, errors.New("--slot and --publication are for PostgreSQL; leave them out"))
	}
	summary := l.summary(settings, status, kept)
	if len(problems) > 0 {
		return summary, &db.NotReadyError{Problems: problems}
	}
	return summary, nil
}

func (l *changeLog) summary(s logSettings, status binlogStatus, kept time.Duration) string {
	summary := "the binlog is read by GTID"
	if !l.hasGTIDs(s) {
		summary = "the binlog is read by file and offset, so a failover has each table compared with its topic"
	}
	switch {
	case kept > 0:
		summary += "; the server keeps it for " + showRetention(kept) + ", which is how long Ladle can be down without losing its place"
	case kept < 0:
		summary += "; the server does not purge it by age"
	default:
		summary += "; CALL mysql.rds_show_configuration shows how long the server keeps it"
	}
	if status.doDB+status.ignoreDB != "" {
		summary += "; binlog-do-db or binlog-ignore-db is set, so the log lacks a TRUNCATE or ALTER from a session whose default database it leaves out"
	}
	return summary
}

func showRetention(kept time.Duration) string {
	var start time.Time
	return strings.TrimSpace(humanize.RelTime(start, start.Add(kept), "", ""))
}

// change says how to change a variable, which a restart or a new session may be needed for.
func (l *changeLog) change(s logSettings, name, value string, restart bool) string {
	option := name + " = " + value
	switch {
	case s.isRDS() && name == "log_bin":
		return "turn on automated backups in RDS, or set binlog_format = ROW in Aurora's cluster parameter group and restart it"
	case s.isRDS():
		return "set " + option + " in the parameter group of RDS or Aurora"
	case restart:
		return "put " + option + " under [mysqld] in the server's option file, and restart it"
	case l.mariaDB:
		return "put " + option + " under [mysqld] in the server's option file, and run: SET GLOBAL " + option + ";"
	}
	return "run: SET PERSIST " + option + ";"
}

func (l *changeLog) settingProblems(ctx context.Context, source rowSource, s logSettings) (problems []error, err error) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if s["log_bin"] != "ON" {
		add("the binlog is off; %s", l.change(s, "log_bin", "binlog", true))
	}
	if s["binlog_storage_engine"] != "" {
		add("binlog_storage_engine is set, and Ladle reads only a binlog that is kept in files of its own; remove that option and restart the server, or poll")
	}
	for _, want := range []struct{ name, value, harm string }{
		{"binlog_format", "ROW", "the log lacks the rows of sessions that begin under it"},
		{"binlog_row_image", "FULL", "the log lacks some values of sessions that begin under it"},
		{"binlog_row_metadata", "FULL", "the log does not name its columns"},
	} {
		if s[want.name] != want.value {
			add("%s is %s, so %s; %s", want.name, s[want.name], want.harm, l.change(s, want.name, want.value, false))
		}
	}
	unlogged, err := l.replicaProblem(ctx, source, s)
	if unlogged != nil {
		problems = append(problems, unlogged)
	}
	return problems, err
}

// replicaProblem is not nil for a server that applies another's changes and does not log them.
func (l *changeLog) replicaProblem(ctx context.Context, source rowSource, s logSettings) (problem, err error) {
	name, statement := "log_slave_updates", "SHOW SLAVE STATUS"
	if s["log_replica_updates"] != "" {
		name, statement = "log_replica_updates", "SHOW REPLICA STATUS"
	} else if l.mariaDB {
		statement = "SHOW ALL SLAVES STATUS"
	}
	if s[name] == "ON" {
		return nil, nil
	}
	sources, err := source(ctx, statement)
	isReplica := len(sources) > 0 || s["wsrep_on"] == "ON"
	if isRefusal(err) { // MariaDB has a privilege for that alone, but anyone may see whether it replicates now
		var running map[string]string
		running, err = source.named(ctx, "SHOW GLOBAL STATUS LIKE 'Slaves\\_running'")
		isReplica = isReplica || cmp.Or(running["slaves_running"], "0") != "0"
	}
	if err != nil || !isReplica {
		return nil, err
	}
	return fmt.Errorf("the server is a replica that does not log the changes it applies; connect to the primary, or %s", l.change(s, name, "ON", true)), nil
}

func (l *changeLog) lackingPrivileges(ctx context.Context, s logSettings) (status binlogStatus, lacking []string, err error) {
	note := func(privilege string, err error) error {
		if number := errorNumber(err); number == errNeedsPrivilege || number == errAccessDenied {
			lacking = append(lacking, privilege)
			return nil
		}
		return err
	}
	status, err = l.binlogStatus(ctx, l.sideRows)
	if err := note("REPLICATION CLIENT", err); err != nil {
		return status, nil, err
	}
	if err := note("REPLICATION SLAVE", l.tryDump(ctx)); err != nil {
		return status, nil, err
	}
	if !l.hasGTIDs(s) {
		err = note("PROCESS", checkSeesSessions(ctx, l.sideRows))
		return status, lacking, err
	}
	return status, lacking, nil
}

// checkSeesSessions fails without PROCESS, where the process list would hide other users in silence.
func checkSeesSessions(ctx context.Context, source rowSource) error {
	_, err := source(ctx, "SELECT COUNT(*) FROM information_schema.innodb_trx")
	return err
}

func (l *changeLog) account(ctx context.Context) (string, error) {
	var account string
	err := l.queryRow(ctx, "SELECT CURRENT_USER()", &account)
	at := max(strings.LastIndexByte(account, '@'), 0)
	return l.Quote(account[:at]) + "@" + l.Quote(strings.TrimPrefix(account[at:], "@")), err
}
