package mysql

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// logPosition is what offsets.LogPosition.After spells, as in "binlog.000007:4711;1799999999;0-1-42".
type logPosition struct {
	// place is zero until a reader that began by GTID has passed all that it had to skip.
	place   binlog.Place
	created uint32         // as binlog.Reader.Created, and zero until the file has been seen
	gtids   binlog.GTIDSet // nil if a transaction had none
}

const noGTIDs = "-"

func (p logPosition) String() string {
	gtids := noGTIDs
	if p.gtids != nil {
		gtids = p.gtids.String()
	}
	return fmt.Sprintf("%s;%d;%s", p.place, p.created, gtids)
}

func parseLogPosition(text string, mariaDB bool) (p logPosition, err error) {
	parts := strings.Split(text, ";")
	if len(parts) < 3 {
		return p, fmt.Errorf("%q is not a position in a binlog", text)
	}
	last := len(parts) - 1
	created, createdErr := strconv.ParseUint(parts[last-1], 10, 32)
	place, placeErr := binlog.ParsePlace(strings.Join(parts[:last-1], ";"))
	p.place, p.created = place, uint32(created)
	if parts[last] != noGTIDs {
		p.gtids, err = binlog.ParseGTIDSet(parts[last], mariaDB)
	}
	return p, errors.Join(createdErr, placeErr, err)
}

// logPresent is the log's end at about one moment.
type logPresent struct {
	end   binlog.Place
	gtids string // or noGTIDs
	// exact means that the GTIDs are those before the end, and no others.
	exact bool
}

func (r *logReader) readPresent(ctx context.Context) (logPresent, error) {
	before, err := r.log.binlogStatus(ctx, r.ask)
	if err != nil || !r.log.hasGTIDs(r.settings) {
		return logPresent{before.end, noGTIDs, true}, err
	}
	statement := "SELECT @@global.gtid_owned, @@global.gtid_executed" // the first are logged, and not yet committed
	if r.log.mariaDB {
		statement = "SELECT '', @@global.gtid_binlog_pos"
	}
	row, err := r.ask.oneRow(ctx, statement)
	if err != nil {
		return logPresent{}, err
	}
	after, err := r.log.binlogStatus(ctx, r.ask)
	return logPresent{after.end, row[1], row[0] == "" && before.end == after.end}, err
}

func (r *logReader) presentPosition() (logPosition, error) {
	place := r.opened.end
	if !r.opened.exact {
		place = binlog.Place{}
	}
	return parseLogPosition(fmt.Sprintf("%s;0;%s", place, r.opened.gtids), r.log.mariaDB)
}

// Open evicts nobody, since readers of a binlog do not hinder each other.
func (l *changeLog) Open(ctx context.Context, from offsets.LogPosition) (_ db.LogReader, gap string, err error) {
	conn, err := l.connectForLog(ctx)
	if err != nil {
		return nil, "", err
	}
	r := newLogReader(l, conn)
	r.from = from
	defer func() {
		if err != nil {
			_ = r.Close() // never fails
		}
	}()
	if err := r.readServer(ctx); err != nil {
		return nil, "", err
	}
	if from.After != "" {
		if gap, err = r.resume(ctx, from); err != nil {
			return nil, "", err
		}
		if gap == "" {
			r.changes, r.covered = from.Changes, from.Changes/stepsPerChange
			return r, "", nil
		}
	}
	present, err := r.presentPosition()
	if err == nil {
		err = r.start(ctx, present)
	}
	if err != nil {
		return nil, "", err
	}
	if !r.begun.within.Reaches(r.opened.end) {
		r.begun.within = r.opened.end
	}
	return r, gap, nil
}

func (r *logReader) readServer(ctx context.Context) (err error) {
	if r.settings, err = readLogSettings(ctx, r.ask); err != nil {
		return err
	}
	problems, err := r.log.settingProblems(ctx, r.ask, r.settings)
	if err != nil {
		return err
	}
	if len(problems) > 0 {
		return &db.NotReadyError{Problems: problems}
	}
	mode, err := r.ask.oneRow(ctx, "SELECT @@sql_mode")
	if err != nil {
		return err
	}
	id, _ := strconv.ParseUint(r.settings["server_id"], 10, 32)
	r.serverID, r.ordersCommits = uint32(id), r.settings["binlog_order_commits"] == "ON"
	r.padsChar = strings.Contains(mode[0], "PAD_CHAR_TO_FULL_LENGTH")
	r.opened, err = r.readPresent(ctx)
	r.watched.end = r.opened.end
	return err
}

var errOtherFile = errors.New("the file is another of the same name")

const (
	gapPurged  = "the server has purged a part of the binlog that Ladle had not read"
	gapReset   = "the server's binlog was reset, or has lost its end"
	gapDamaged = "a part of the binlog cannot be read, as after a crash of the server"
)

func (l *changeLog) noteUnreadable(from offsets.LogPosition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unreadableFrom != from {
		l.unreadable, l.unreadableFrom = 0, from
	}
	l.unreadable++
}

// isUnreadable needs two failures, since the server gives the same error for causes that pass.
func (l *changeLog) isUnreadable(from offsets.LogPosition) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unreadableFrom == from && l.unreadable >= 2
}

// resume starts after a stored position, unless there is a gap.
func (r *logReader) resume(ctx context.Context, from offsets.LogPosition) (gap string, err error) {
	if r.log.isUnreadable(from) {
		return gapDamaged, nil
	}
	at, err := parseLogPosition(from.After, r.log.mariaDB)
	if err != nil {
		return "the stored position is of another kind of server", nil //nolint:nilerr // a gap heals
	}
	present, err := r.presentPosition()
	if err != nil {
		return "", err
	}
	if present.gtids == nil {
		at.gtids = nil
	}
	isSame, isCovered := from.History == r.conn.server, at.gtids != nil && present.gtids.Covers(at.gtids)
	switch {
	case isSame && at.gtids != nil && !isCovered:
		return gapReset, nil
	case isSame && at.place.File != "":
		if err = r.start(ctx, at); errorNumber(err) != errReadingLog && !errors.Is(err, errOtherFile) {
			return "", err
		}
		if gap, err = r.whyMissing(ctx, at.place); err != nil || gap != gapPurged || at.gtids == nil {
			return gap, err
		}
	case at.gtids == nil:
		return "another server answers at the address, and without GTIDs Ladle cannot find its place in that server's binlog", nil
	case !isCovered:
		return "another server answers at the address, and it lacks transactions that Ladle has read", nil
	case !isSame && from.Changes >= stepsPerChange: // it may have logged them in another order, or left some out
		return "another server answers at the address, and Ladle had read only a part of a transaction", nil
	}
	err = r.start(ctx, logPosition{gtids: at.gtids})
	switch {
	case errorNumber(err) != errReadingLog:
		return "", err
	case isSame:
		return gapPurged, nil
	}
	return "another server answers at the address, and its binlog does not go on from where Ladle was", nil
}

// whyMissing tells a file that was purged from one that was lost.
func (r *logReader) whyMissing(ctx context.Context, place binlog.Place) (string, error) {
	files, err := r.ask(ctx, "SHOW BINARY LOGS")
	if len(files) > 0 && (binlog.Place{File: files[0][0]}).Reaches(place) {
		return gapPurged, err
	}
	return gapReset, err
}

// start asks for the log, and returns when the server has shown that it can give it.
func (r *logReader) start(ctx context.Context, at logPosition) error {
	r.stopDump()
	r.begun = begun{count: 1}
	conn, err := r.log.connectForLog(ctx)
	if err != nil {
		return err
	}
	if conn.server != r.conn.server {
		conn.close()
		return fault.Transient(fmt.Errorf("two connections to MySQL at %s reached different servers; connect to one server, and not to a load balancer", r.log.options.driver.Addr))
	}
	request, settings := binlog.RequestFrom(at.place), ""
	r.byGTID = at.place.File == ""
	if set, isMySQL := at.gtids.(binlog.MySQLSet); r.byGTID && isMySQL {
		request = binlog.RequestAfter(set)
	} else if r.byGTID {
		settings = fmt.Sprintf(", @slave_connect_state = '%s'", at.gtids) // only digits, hyphens and commas
	}
	if r.dump, err = conn.startDump(ctx, settings, request); err != nil {
		return err
	}
	r.events, r.position = binlog.NewReader(r.dump.Stream, at.place, r.log.mariaDB), at
	for isFirst := true; isFirst || !r.events.InTransaction && !r.events.Place.Reaches(r.opened.end); isFirst = false {
		step, err := r.events.Next(time.Time{}, ctx.Done())
		if err != nil || step == binlog.Waited {
			return r.log.explainLog(ctx, errors.Join(err, ctx.Err()))
		}
		if isFirst && at.created != 0 && at.created != r.events.Created {
			return errOtherFile
		}
		if err := r.handle(step); err != nil {
			return err
		}
	}
	return nil
}
