package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// logReader implements db.LogReader.
type logReader struct {
	*logParser
	log            *changeLog
	publicationOID string
	stream         *copyStream
	lag            *atomic.Int64
	failure        error // Next's, after which it gives nothing more

	// Each has one connection, so that no read or slow query of the catalog delays a commit.
	committing, watching *pgxpool.Pool
	life                 context.Context
	end                  context.CancelCauseFunc

	awaiting sync.Mutex
	unseen   []uint32 // transactions that AwaitVisible has taken from begun

	watched watchCache
}

func (l *changeLog) newReader(ctx context.Context, sender *senderConn, h history, start lsn, skip int64) (*logReader, error) {
	types, err := l.query(ctx, "SELECT typname, oid FROM pg_type WHERE oid < 10000")
	if err != nil {
		return nil, err
	}
	r := &logReader{log: l, publicationOID: h.publication, lag: &sender.lag, logParser: newLogParser(l.Database)}
	r.rawText, r.history, r.after, r.skip = isSQLASCII(sender.conn), h.String(), start, skip
	for _, row := range types {
		r.builtIn[row[0]] = uint32(integer(row[1]))
	}
	command, err := l.toServer(sender.conn, fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (proto_version '1', publication_names %s, messages 'true')",
		quote(l.slot), start, db.QuoteWith("'", quote(l.publication))))
	if err != nil {
		return nil, err
	}
	if r.committing, err = newPool(l.catalog.Config(), 1); err != nil {
		return nil, err
	}
	if r.watching, err = newPool(l.catalog.Config(), 1); err != nil {
		r.committing.Close()
		return nil, err
	}
	if r.stream, err = startStream(ctx, sender.conn, command); err != nil {
		r.committing.Close()
		r.watching.Close()
		return nil, r.explain(ctx, err)
	}
	r.life, r.end = context.WithCancelCause(context.Background())
	return r, nil
}

// Next looks at the deadline only when it has no whole message left.
func (r *logReader) Next(deadline time.Time) (db.LogEvent, error) {
	for r.failure == nil {
		if len(r.queued) > 0 {
			event := r.dequeue()
			if event.Kind != 0 {
				return event, nil
			}
			continue
		}
		data, err := r.stream.receive(deadline, 'd')
		if err != nil {
			if errors.Is(err, errDeadline) {
				return db.LogEvent{Kind: db.TimedOut}, nil
			}
			r.fail(err)
			break
		}
		event, wantsReply, err := r.parse(data)
		if err != nil {
			r.fail(err)
			break
		}
		if wantsReply {
			r.stream.reportSoon()
		}
		if lag := int64(r.sendingLag().Truncate(10 * time.Millisecond)); lag != r.lag.Load() {
			r.lag.Store(lag)
		}
		if event.Kind != 0 {
			return event, nil
		}
	}
	return db.LogEvent{}, r.failure
}

// undecodableStates are those of a change from a time without the publication, of
// text that has no form in UTF-8, and of a row whose message would pass 1 GiB.
var undecodableStates = []string{undefinedObject, "22P05", "22021", "54000"}

func (r *logReader) fail(err error) {
	r.failure = r.explain(context.Background(), err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains(undecodableStates, refusal.Code) {
		r.log.undecodable.Store(&refusal.Message)
		r.failure = fault.Transient(r.failure)
	}
}

func (r *logReader) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, errReaderClosed):
		return err
	case errors.Is(err, errSilent):
		err = fault.Transient(fmt.Errorf("PostgreSQL at %s has sent nothing for %v", r.d.config.Address(), r.stream.silent))
	default:
		err = r.log.explainSlot(ctx, r.d.explain(ctx, err))
	}
	return fmt.Errorf("reading replication slot %s: %w", r.log.slot, err)
}

// whileOpen gives a context that Close also ends.
func (r *logReader) whileOpen(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if r.life.Err() != nil {
		cancel(errReaderClosed)
	}
	stop := context.AfterFunc(r.life, func() { cancel(errReaderClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// oneRow runs a single statement whose answer depends on no setting.
func (r *logReader) oneRow(ctx context.Context, pool *pgxpool.Pool, sql string, args ...string) (row []string, err error) {
	err = r.d.onPool(ctx, pool, func(ctx context.Context, conn *pgconn.PgConn) error {
		results, err := r.d.exchange(ctx, conn, question{sql, args})
		if err == nil {
			row = results[0][0]
		}
		return err
	})
	return row, err
}

// AwaitVisible is needed because a commit is in the log before it ends, for as long as a synchronous standby takes.
func (r *logReader) AwaitVisible(ctx context.Context) error {
	r.awaiting.Lock()
	defer r.awaiting.Unlock()
	r.unseen = r.begun.moveTo(r.unseen)
	if len(r.unseen) == 0 {
		return nil
	}
	ctx, release := r.whileOpen(ctx)
	defer release()
	return poll(ctx, func() (bool, error) {
		row, err := r.oneRow(ctx, r.committing, "SELECT pg_current_snapshot()::text")
		if err != nil {
			return false, err
		}
		r.unseen = slices.DeleteFunc(r.unseen, visibleIn(row[0]))
		return len(r.unseen) == 0, nil
	})
}

// visibleIn takes a snapshot as xmin:xmax:running,running. The log has only the lower halves of those ids.
func visibleIn(snapshot string) func(id uint32) bool {
	_, snapshot, _ = strings.Cut(snapshot, ":")
	xmax, list, _ := strings.Cut(snapshot, ":")
	next := uint32(integer(xmax))
	var running []uint32
	for id := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		running = append(running, uint32(integer(id)))
	}
	return func(id uint32) bool { return int32(id-next) < 0 && !slices.Contains(running, id) }
}

// emitMessage commits with a flush, without which the log's sender would not see it yet, and waits for no standby.
const emitMessage = "SELECT pg_logical_emit_message(true, '" + fencePrefix + "', $1::text), set_config('synchronous_commit', 'local', true)"

// Fence commits a message, which the log has after every commit that is visible.
func (r *logReader) Fence(ctx context.Context, number uint64) error {
	ctx, release := r.whileOpen(ctx)
	defer release()
	_, err := r.oneRow(ctx, r.committing, emitMessage, r.fenceTag+strconv.FormatUint(number, 10))
	return err
}

// Acknowledge ignores a position from before a gap.
func (r *logReader) Acknowledge(stored offsets.LogPosition) {
	if place, err := parseLSN(stored.After); err == nil && stored.History == r.history {
		r.stream.acknowledge(place)
	}
}

// Reached implements db.LogReader.
func (r *logReader) Reached(position offsets.LogPosition, end string) bool {
	place, placeErr := parseLSN(position.After)
	goal, goalErr := parseLSN(end)
	return placeErr == nil && goalErr == nil && position.History == r.history && place >= goal
}

// Close does not wait long for a silent server.
func (r *logReader) Close() error {
	r.end(errReaderClosed)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		r.committing.Close()
		r.watching.Close()
	}()
	giveUp := time.After(2 * time.Second)
	r.stream.close()
	select {
	case <-closed:
	case <-giveUp:
	}
	return nil
}
