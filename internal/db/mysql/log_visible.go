package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/clock"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// visibleLimit is how long a logged transaction may stay invisible before the stream starts again, and says why.
const visibleLimit = time.Minute

// begun is the latest transaction that Next has come to. The server logs a
// transaction before it commits it, and may wait for a replica in between.
type begun struct {
	count   int64
	gtid    binlog.GTID
	within  binlog.Place
	session uint32   // if known, and if no earlier transaction can commit after it
	xids    []string // of XA transactions that MariaDB may still be committing
}

// visibility is what AwaitVisible has found out.
type visibility struct {
	mu           sync.Mutex
	count        int64        // as begun.count
	place        binlog.Place // MariaDB has committed all before it
	seesSessions bool
}

// noteEnd needs r.mu.
func (r *logReader) noteEnd() {
	t := &r.events.Transaction
	if xid := r.events.CommittedXA; xid != "" && r.log.mariaDB {
		const most = 1000 // earlier ones are long done
		r.begun.xids = append(r.begun.xids[max(len(r.begun.xids)-most, 0):], xid)
		r.begun.count++
	}
	if r.position.gtids == nil && r.ordersCommits && t.Server == r.serverID {
		r.begun.session = t.Session
	}
}

// AwaitVisible implements db.LogReader.
func (r *logReader) AwaitVisible(ctx context.Context) error {
	r.mu.Lock()
	target, gtids := r.begun, noGTIDs
	if r.position.gtids != nil && !r.log.mariaDB {
		gtids = r.position.gtids.String()
	}
	r.mu.Unlock()
	v := &r.visible
	v.mu.Lock()
	defer v.mu.Unlock()
	if target.count <= v.count {
		return nil
	}
	var err error
	switch {
	case r.log.mariaDB:
		err = r.awaitCommitPlace(ctx, target)
	case gtids == noGTIDs || target.gtid.IsZero() && target.count > 1:
		err = r.awaitSessions(ctx, target.session)
	default:
		err = r.awaitGTIDs(ctx, gtids, target.gtid)
	}
	if err == nil {
		v.count = target.count
	}
	return err
}

// await asks, less and less often, until the answer is yes.
func (r *logReader) await(ctx context.Context, isDone func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < visibleLimit; {
		if done, err := isDone(); done || err != nil {
			return err
		}
		if err := clock.Sleep(ctx, min(200*time.Microsecond+time.Since(began)/8, 100*time.Millisecond)); err != nil {
			return err
		}
	}
	return fault.Transient(fmt.Errorf("MySQL at %s has not committed a transaction that it logged %s ago; it may be waiting for a semi-synchronous replica",
		r.log.options.driver.Addr, visibleLimit))
}

func (r *logReader) awaitGTIDs(ctx context.Context, gtids string, latest binlog.GTID) error {
	if !latest.IsZero() {
		gtids = strings.TrimPrefix(gtids+","+latest.String(), ",")
	}
	return r.await(ctx, func() (bool, error) {
		row, err := r.ask.oneRow(r.life, "SELECT GTID_SUBSET("+textLiteral(gtids)+", @@global.gtid_executed)")
		return err == nil && row[0] == "1", err
	})
}

// awaitSessions is for MySQL without GTIDs. It waits until each session that could be
// committing has been seen doing something else. Older servers have no state for that alone.
func (r *logReader) awaitSessions(ctx context.Context, only uint32) error {
	if !r.visible.seesSessions {
		if err := checkSeesSessions(r.life, r.ask); err != nil {
			return err
		}
		r.visible.seesSessions = true
	}
	among := "id <> CONNECTION_ID() AND command NOT IN ('Sleep', 'Binlog Dump', 'Binlog Dump GTID')"
	if only != 0 {
		among += fmt.Sprintf(" AND id = %d", only)
	}
	return r.await(ctx, func() (bool, error) {
		rows, err := r.ask(r.life, "SELECT id FROM information_schema.processlist WHERE "+among+
			" AND (state IN ('waiting for handler commit', 'query end', 'starting') OR state LIKE 'Waiting for semi-sync ACK%')")
		among = "id IN (" + strings.Join(slices.Concat(rows...), ", ") + ")"
		return len(rows) == 0, err
	})
}

// awaitCommitPlace goes by MariaDB's own note of how far it has committed.
func (r *logReader) awaitCommitPlace(ctx context.Context, target begun) error {
	// The commit that fills a file notes the next file before it is done.
	const settling = 20 * time.Millisecond
	var first binlog.Place
	var firstAt time.Time
	err := r.await(ctx, func() (bool, error) {
		if target.within.File == "" || r.visible.place.Reaches(target.within) {
			return true, nil
		}
		status, err := r.ask.named(r.life, "SHOW STATUS LIKE 'Binlog_snapshot%'")
		if err != nil {
			return false, err
		}
		place, err := binlog.ParsePlace(status["binlog_snapshot_file"] + ":" + status["binlog_snapshot_position"])
		if err != nil || !place.Reaches(target.within) {
			return false, err
		}
		if first.File == "" {
			first, firstAt = place, time.Now()
		}
		if place.File != target.within.File && place == first {
			waits, err := r.ask.named(r.life, "SHOW STATUS LIKE 'Rpl_semi_sync_master_wait_sessions'")
			if err != nil || waits["rpl_semi_sync_master_wait_sessions"] > "0" {
				firstAt = time.Now()
			}
			if time.Since(firstAt) < settling {
				return false, err
			}
		}
		r.visible.place = first
		return true, nil
	})
	if err != nil || len(target.xids) == 0 {
		return err
	}
	return r.awaitXA(ctx, target.xids)
}

// awaitXA is needed since MariaDB commits a prepared transaction after it has noted its place.
// One that stays listed is a later one with the same id.
func (r *logReader) awaitXA(ctx context.Context, xids []string) error {
	giveUp := time.Now().Add(5 * time.Second)
	err := r.await(ctx, func() (bool, error) {
		prepared, err := r.ask(r.life, "XA RECOVER")
		return time.Now().After(giveUp) || !slices.ContainsFunc(prepared, func(row []string) bool {
			format, _ := strconv.ParseUint(row[0], 10, 64)
			size, _ := strconv.Atoi(row[1])
			size = min(size, len(row[3]))
			return slices.Contains(xids, binlog.XID([]byte(row[3][:size]), []byte(row[3][size:]), format))
		}), err
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && slices.Equal(r.begun.xids, xids) {
		r.begun.xids = nil
	}
	return err
}
