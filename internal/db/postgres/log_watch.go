package postgres

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
)

// watchCache is the catalog's last answer, which holds until a transaction ends.
type watchCache struct {
	mu       sync.Mutex
	snapshot string
	names    []string
	tables   map[string]db.LogTable
}

// logStatusSQL gives as the end what is flushed, since no more than that is sent.
const logStatusSQL = `
SELECT pg_current_wal_flush_lsn(), (pg_current_wal_lsn() - restart_lsn)::bigint, coalesce(greatest(safe_wal_size, 0 * safe_wal_size), -1),
  (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, pg_current_snapshot()::text,
  EXISTS (SELECT FROM pg_publication WHERE oid = $2 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate),
  current_setting('synchronous_standby_names')
FROM (SELECT) one LEFT JOIN pg_replication_slots ON slot_name = $1`

// Watch takes one statement while no transaction ends.
func (r *logReader) Watch(ctx context.Context, names []string) (db.LogStatus, error) {
	ctx, release := r.whileOpen(ctx)
	defer release()
	r.watched.mu.Lock()
	defer r.watched.mu.Unlock()
	row, err := r.oneRow(ctx, r.watching, logStatusSQL, r.log.slot, r.publicationOID)
	if err != nil {
		return db.LogStatus{}, r.log.explainSlot(ctx, err)
	}
	status := db.LogStatus{End: row[0], HeldBytes: integer(row[1]), RoomBytes: integer(row[2]), ClockAhead: time.Until(time.UnixMicro(integer(row[3])))}
	snapshot, published, synchronousNames := row[4], row[5] == "t", row[6]
	if row[1] == "" {
		return db.LogStatus{}, fault.Transient(fmt.Errorf("the server has given up replication slot %s", r.log.slot))
	}
	if !published { // from version 18, the stream would go on without its changes
		return db.LogStatus{}, fault.Transient(fmt.Errorf("publication %s was dropped, or no longer has every kind of change", r.log.publication))
	}
	if err := r.log.checkNotSynchronous(synchronousNames); err != nil {
		return db.LogStatus{}, notReady(err)
	}
	if snapshot != r.watched.snapshot || !slices.Equal(names, r.watched.names) {
		tables, settled, err := r.watchTables(ctx, names)
		if err != nil {
			return db.LogStatus{}, err
		}
		if !settled {
			snapshot = ""
		}
		r.watched.snapshot, r.watched.names, r.watched.tables = snapshot, slices.Clone(names), tables
	}
	status.Tables = maps.Clone(r.watched.tables)
	return status, nil
}

// watchTables is not settled while a table that must leave the publication is still in it.
func (r *logReader) watchTables(ctx context.Context, names []string) (tables map[string]db.LogTable, settled bool, err error) {
	l := r.log
	versions := question{l.versionsSQL(), []string{textArray(names...), l.publication}}
	questions := []question{versions}
	if l.ownsPublication() {
		questions = append(questions, question{l.endangeredSQL(), []string{l.publication}})
	}
	answers, err := l.ask(ctx, r.watching, questions...)
	if err != nil {
		return nil, false, err
	}
	settled = true
	if l.ownsPublication() && len(answers[1]) > 0 {
		for _, member := range answers[1] {
			err := l.removeMember(ctx, r.watching, member[0])
			if hasState(err, lockNotAvailable) {
				settled = false
			} else if err != nil {
				return nil, false, err
			}
		}
		if answers, err = l.ask(ctx, r.watching, versions); err != nil {
			return nil, false, err
		}
	}
	tables = make(map[string]db.LogTable, len(names))
	for _, row := range answers[0] {
		tables[row[0]] = db.LogTable{ID: row[1], Version: row[2]}
	}
	return tables, settled, nil
}
