package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ladle-cdc/ladle/internal/db"
)

// oldestLogVersion is the first whose pgoutput passes on messages, which fences are.
const oldestLogVersion = 14

// The SQLSTATEs that the log's code tells apart.
const (
	syntaxError           = "42601"
	insufficientPrivilege = "42501"
	undefinedObject       = "42704"
	undefinedTable        = "42P01"
	duplicateObject       = "42710"
	objectInUse           = "55006"
	lockNotAvailable      = "55P03"
)

// changeLog implements db.Log by logical decoding, with the built-in plugin pgoutput.
//
// Invariant: the slot is confirmed only up to a position that is stored. Otherwise a restart
// would skip changes, and a slot past the position would prove no gap. See TestSlotMovesOnlyWhenAcknowledged.
//
// Invariant: Ladle publishes no table whose updates the server would then refuse, and takes out one
// that becomes so. See TestUnservedTablesStayOutOfThePublication and TestWatchRemovesTablesWhoseWritesWouldFail.
type changeLog struct {
	*Database
	options           db.LogConfig
	slot, publication string
	// undecodable is why the server could not send a change. It would fail there again, so the next Open has a gap.
	undecodable atomic.Pointer[string]
	// including has a *semaphore.Weighted for each table's name, so that one call at a time includes it.
	including sync.Map
}

var _ db.Logged = (*Database)(nil)

// Log implements db.Logged.
func (d *Database) Log(config db.LogConfig) db.Log {
	own := "ladle_" + config.Stream
	return &changeLog{Database: d, options: config, slot: cmp.Or(config.Slot, own), publication: cmp.Or(config.Publication, own)}
}

func (l *changeLog) ownsSlot() bool        { return l.options.Slot == "" }
func (l *changeLog) ownsPublication() bool { return l.options.Publication == "" }

// byIndex has the catalog's queries planned once, and cost the same for each
// table however many there are, even where the catalog's statistics are stale.
var byIndex = []string{"plan_cache_mode=force_generic_plan", "enable_seqscan=off", "enable_hashjoin=off", "enable_mergejoin=off"}

// ask answers questions in one read-only transaction and one round trip.
func (l *changeLog) ask(ctx context.Context, pool *pgxpool.Pool, questions ...question) (answers [][][]string, err error) {
	err = l.onPool(ctx, pool, func(ctx context.Context, conn *pgconn.PgConn) error {
		all := []question{{sql: beginRead}, {sql: l.readSettings(conn, append([]string{lockTimeout}, byIndex...)...)}}
		all = append(append(all, questions...), question{sql: "COMMIT"})
		results, err := l.exchangeRead(ctx, conn, all...)
		if err == nil {
			answers = results[2 : 2+len(questions)]
		}
		return err
	})
	return answers, err
}

// alter runs statements on a publication in one transaction, which commits unless confirm fails.
//
// The lock that they take on a table does not conflict with reading or writing
// it, so the application never queues behind them. They wait just long enough
// for the server to cancel an autovacuum that is in the way.
func (l *changeLog) alter(ctx context.Context, pool *pgxpool.Pool, confirm func(context.Context, *pgconn.PgConn) error, statements ...string) error {
	const shortWait = `SELECT set_config('lock_timeout', least(setting::int + 500, 5000)::text, true)
		FROM (SELECT extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000) AS s(setting)`
	return l.onPool(ctx, pool, func(ctx context.Context, conn *pgconn.PgConn) error {
		settings := append(append(rawText(conn), "synchronous_commit=local"), byIndex...)
		all := append([]string{"BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE", pinSettings(conn, settings...), shortWait}, statements...)
		if err := convertAll(conn, all, l.toServer); err != nil {
			return err
		}
		if err := conn.ExecBatch(ctx, batchOf(all...)).Close(); err != nil {
			return err
		}
		if confirm != nil {
			if err := confirm(ctx, conn); err != nil {
				return err
			}
		}
		return conn.Exec(ctx, "COMMIT").Close()
	})
}

// Drop removes the slot first, since it is what holds the server's disk.
func (l *changeLog) Drop(ctx context.Context, dryRun bool) (dropped []string, err error) {
	if l.version < oldestLogVersion {
		return nil, nil
	}
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	if l.ownsSlot() && state.Slot != nil && state.Slot.Database == l.name {
		if !dryRun {
			if err := l.dropIdleSlot(ctx); err != nil {
				return nil, err
			}
		}
		dropped = append(dropped, "replication slot "+l.slot)
	}
	if l.ownsPublication() && state.Publication != nil {
		if !dryRun {
			if err := l.alter(ctx, l.bulk, nil, "DROP PUBLICATION IF EXISTS "+quote(l.publication)); err != nil {
				return dropped, fmt.Errorf("dropping publication %s: %w", l.publication, err)
			}
		}
		dropped = append(dropped, "publication "+l.publication)
	}
	return dropped, nil
}

// dropIdleSlot gives the sender of a reader that has just stopped a moment to end.
func (l *changeLog) dropIdleSlot(ctx context.Context) error {
	giveUp := time.Now().Add(3 * time.Second)
	err := poll(ctx, func() (bool, error) {
		err := l.dropSlot(ctx)
		if hasState(err, objectInUse) && time.Now().Before(giveUp) {
			return false, nil
		}
		return true, err
	})
	if hasState(err, objectInUse) {
		return fmt.Errorf("%w; stop the Ladle that reads it, and try again", err)
	}
	return err
}

func (l *changeLog) dropSlot(ctx context.Context) error {
	_, err := l.query(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", l.slot)
	return err
}

// poll calls try, less and less often, until it is done or fails.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

func hasState(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

func notReady(problems ...error) error {
	if len(problems) == 0 {
		return nil
	}
	return &db.NotReadyError{Problems: problems}
}

// textArray is a value for a parameter of an array type.
func textArray(elements ...string) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoted := make([]string, len(elements))
	for i, element := range elements {
		quoted[i] = `"` + escape.Replace(element) + `"`
	}
	return "{" + strings.Join(quoted, ",") + "}"
}

// lsn is a place in the write-ahead log.
type lsn uint64

func (n lsn) String() string { return fmt.Sprintf("%X/%X", uint32(n>>32), uint32(n)) }

func parseLSN(text string) (lsn, error) {
	upper, lower, _ := strings.Cut(text, "/")
	high, highErr := strconv.ParseUint(upper, 16, 32)
	low, lowErr := strconv.ParseUint(lower, 16, 32)
	if highErr != nil || lowErr != nil {
		return 0, fmt.Errorf("%q is not a place in PostgreSQL's log", text)
	}
	return lsn(high<<32 | low), nil
}

// UnmarshalText reads a pg_lsn in JSON.
func (n *lsn) UnmarshalText(text []byte) (err error) {
	*n, err = parseLSN(string(text))
	return err
}
