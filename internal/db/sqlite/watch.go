package sqlite

import (
	"context"
	"fmt"
	"sync"
	"time"

	lib "modernc.org/sqlite/lib"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/remedy"
)

// writerWatch numbers the write transactions that it sees holding the lock.
type writerWatch struct {
	mutex   sync.Mutex
	conn    *conn  // data_version means something only on one connection
	version string // the last data_version seen
	ended   int    // rises only when every transaction seen so far has ended
	// restarted means that the last change of version may have been an open
	// transaction starting the write-ahead log again, which it does only once.
	restarted bool
}

func (w *writerWatch) close() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.conn != nil {
		w.conn.close()
		w.conn = nil
	}
}

// CheckWatch fails for a file that Ladle may not write, whose lock it cannot try.
func (d *Database) CheckWatch(ctx context.Context) error {
	return d.withConn(ctx, d.checkWritable)
}

func (d *Database) checkWritable(c *conn) error {
	if c.readOnly() {
		return fmt.Errorf("without permission to write %s, Ladle cannot see whether a transaction is open; "+
			"grant it, or give "+remedy.MaxTransaction, d.path)
	}
	return nil
}

// OpenWork has one step, with the one writer if it holds the lock.
func (d *Database) OpenWork(ctx context.Context) ([][]db.Work, error) {
	w := &d.writer
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.conn == nil {
		c, err := openConn(d.path, 0)
		if err != nil {
			return nil, d.explain(ctx, err)
		}
		w.conn = c
	}
	if err := d.checkWritable(w.conn); err != nil {
		return nil, err
	}
	_, err := w.conn.query(ctx, "BEGIN IMMEDIATE")
	if err == nil {
		w.ended++
		_, err = w.conn.query(context.WithoutCancel(ctx), "ROLLBACK")
		return [][]db.Work{nil}, d.explain(ctx, err)
	}
	if errorCode(err) == lib.SQLITE_BUSY {
		err = w.noticeCommit(ctx)
	}
	if err != nil && errorCode(err) != lib.SQLITE_BUSY { // without a log, a writer shuts out readers too
		return nil, d.explain(ctx, err)
	}
	return [][]db.Work{{{ID: fmt.Sprint("writer ", w.ended), Description: "the transaction that holds the write lock on " + d.path}}}, nil
}

// noticeCommit sees the end of a transaction that another followed at once.
func (w *writerWatch) noticeCommit(ctx context.Context) error {
	version, err := w.conn.query(ctx, "PRAGMA data_version")
	if err != nil || version[0][0] == w.version {
		return err
	}
	log, err := w.conn.query(ctx, "PRAGMA wal_checkpoint(NOOP)")
	if err != nil {
		return err
	}
	busy, empty := log[0][0] != "0", log[0][1] == "0"
	if w.version != "" && (w.restarted || !busy && !empty) {
		w.ended++
	}
	w.version, w.restarted = version[0][0], empty && !busy
	return nil
}

// Clock is this machine's, in UTC as SQLite's CURRENT_TIMESTAMP is.
func (d *Database) Clock(context.Context) (db.Clock, error) {
	return db.Clock{Now: time.Now().UTC()}, nil
}

// Sequence is nil: SQLite numbers a new row above the greatest id in the table,
// so no counter can say more than the rows do.
func (d *Database) Sequence(context.Context, *db.Relation, string) (*db.Sequence, error) {
	return nil, nil
}
