package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// history is an offsets.LogPosition.History. It has the publication's OID, since
// one that was made again cannot decode the log from before its making.
type history struct{ system, timeline, publication string }

func (h history) String() string { return h.system + "/" + h.timeline + "/" + h.publication }

func parseHistory(text string) (h history) {
	h.system, text, _ = strings.Cut(text, "/")
	h.timeline, h.publication, _ = strings.Cut(text, "/")
	return h
}

// Open makes the publication before the slot, which could not otherwise decode its first changes.
func (l *changeLog) Open(ctx context.Context, from offsets.LogPosition) (_ db.LogReader, gap string, err error) {
	state, err := l.prepare(ctx)
	if err != nil {
		return nil, "", err
	}
	sender, err := l.connectSender(ctx)
	if err != nil {
		return nil, "", err
	}
	defer func() {
		if err != nil {
			sender.close()
		}
	}()
	now := history{sender.system, sender.timeline, state.Publication.OID}
	var start lsn
	resumes := from != offsets.LogPosition{}
	if resumes {
		if start, err = parseLSN(from.After); err != nil {
			return nil, "", fmt.Errorf("the stored position: %w", err)
		}
		if gap, err = l.findGap(ctx, sender, state.Slot, now, from, start); err != nil {
			return nil, "", err
		}
	}
	if !resumes || gap != "" {
		from.Changes = 0
		if start, err = l.startAtPresent(ctx, sender, state); err != nil {
			return nil, "", err
		}
		l.undecodable.Store(nil)
	}
	reader, err := l.newReader(ctx, sender, now, start, from.Changes)
	if err != nil {
		return nil, "", err
	}
	return reader, gap, nil
}

// prepare gives the state once the publication exists and nobody reads the slot.
func (l *changeLog) prepare(ctx context.Context) (*logState, error) {
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	if err := notReady(l.problems(state)...); err != nil {
		return nil, err
	}
	if state.Publication == nil {
		if err := l.alter(ctx, l.bulk, nil, l.createPublication()); err != nil && !hasState(err, duplicateObject) {
			return nil, fmt.Errorf("making publication %s: %w", l.publication, err)
		}
	}
	if state.Slot != nil && state.Slot.ActivePID != 0 {
		if err := l.evict(ctx); err != nil {
			return nil, err
		}
	} else if state.Publication != nil {
		return state, nil
	}
	if state, err = l.state(ctx); err != nil {
		return nil, err
	}
	if state.Publication == nil || state.Slot == nil && !l.ownsSlot() {
		return nil, fault.Transient(fmt.Errorf("publication %s or replication slot %s was dropped just now", l.publication, l.slot))
	}
	return state, nil
}

// evict ends the sender of an earlier reader, which the server would keep until its timeout.
func (l *changeLog) evict(ctx context.Context) error {
	giveUp := time.Now().Add(catalogTimeout)
	return poll(ctx, func() (bool, error) {
		holders, err := l.query(ctx, "SELECT active_pid, pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active", l.slot)
		switch {
		case hasState(err, insufficientPrivilege):
			return false, fmt.Errorf("another user's process reads replication slot %s; stop it, or run as an administrator: "+
				"SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = %s;", l.slot, literal(l.slot))
		case len(holders) > 0 && time.Now().After(giveUp):
			return false, fault.Transient(fmt.Errorf("process %s still holds replication slot %s", holders[0][0], l.slot))
		}
		return len(holders) == 0, err
	})
}

// findGap says why the log no longer has every change after a position. The server would skip them in silence.
func (l *changeLog) findGap(ctx context.Context, sender *senderConn, slot *slotState, now history, from offsets.LogPosition, after lsn) (string, error) {
	then := parseHistory(from.History)
	if then.system != now.system {
		return "the server is not the one whose log was being read", nil
	}
	if then.timeline != now.timeline {
		// A failover slot goes on, if this server had all that was read before it was promoted.
		var fork lsn
		if slot != nil && slot.Synced {
			var err error
			if fork, err = sender.endOfTimeline(ctx, then.timeline); err != nil {
				return "", l.explain(ctx, err)
			}
		}
		if after > fork || from.Changes > 0 {
			return fmt.Sprintf("the server went from timeline %s to %s, as after a failover or a restore", then.timeline, now.timeline), nil
		}
	}
	switch undecodable := l.undecodable.Load(); {
	case after > sender.end:
		return fmt.Sprintf("the server's log ends at %s, before the position %s, as after a restore", sender.end, after), nil
	case slot == nil:
		return fmt.Sprintf("replication slot %s no longer exists", l.slot), nil
	case slot.lost() && (slot.Invalidation == "" || slot.Invalidation == "wal_removed"):
		return fmt.Sprintf("replication slot %s fell further behind than max_slot_wal_keep_size allows", l.slot), nil
	case slot.lost():
		return fmt.Sprintf("the server invalidated replication slot %s (%s)", l.slot, slot.Invalidation), nil
	case then.publication != now.publication:
		return fmt.Sprintf("publication %s was dropped or replaced", l.publication), nil
	case slot.Confirmed > after:
		return fmt.Sprintf("replication slot %s is at %s, past the position %s, so it was made again or read by another program", l.slot, slot.Confirmed, after), nil
	case undecodable != nil:
		return "the server could not send a change: " + *undecodable, nil
	}
	return "", nil
}

// startAtPresent gives a place after which every transaction is younger than the publication.
func (l *changeLog) startAtPresent(ctx context.Context, sender *senderConn, state *logState) (lsn, error) {
	if l.ownsSlot() {
		if err := notReady(l.newSlotProblems(state)...); err != nil {
			return 0, err
		}
	}
	// A new slot should wait for these by itself, but on old minor releases it may not if the server has another.
	if _, err := outlast(ctx, l.options.Waiting, func() ([][]string, error) { return l.openWriters(ctx, false) }); err != nil {
		return 0, err
	}
	if !l.ownsSlot() {
		return l.markEnd(ctx)
	}
	if state.Slot != nil {
		if err := l.dropSlot(ctx); err != nil {
			return 0, l.explainSlot(ctx, err)
		}
	}
	return l.createSlot(ctx, sender)
}

// explainSlot marks as transient what a rival reader, or the loss of the slot or
// publication, causes. The next Open evicts the one, and reports the other as a gap.
func (l *changeLog) explainSlot(ctx context.Context, err error) error {
	const notInPrerequisiteState, undefinedFile = "55000", "58P01"
	for _, code := range []string{objectInUse, duplicateObject, undefinedObject, notInPrerequisiteState, undefinedFile} {
		if ctx.Err() == nil && hasState(err, code) {
			return fault.Transient(err)
		}
	}
	return err
}

// openWriters gives the id and a description of each transaction that has written, in this database or in any.
func (l *changeLog) openWriters(ctx context.Context, anyDatabase bool) ([][]string, error) {
	everywhere := []string{strconv.FormatBool(anyDatabase)}
	answers, err := l.queries(ctx,
		question{`SELECT backend_xid, 'a transaction in ' || ` + sessionLabel + ` || coalesce(', since ' || xact_start, '')
			FROM pg_stat_activity WHERE ($1 OR datname = current_database()) AND backend_xid IS NOT NULL ORDER BY age(backend_xid) DESC`, everywhere},
		question{`SELECT transaction, format('prepared transaction %L of user %s, since %s', gid, owner, prepared)
			FROM pg_prepared_xacts WHERE $1 OR database = current_database()`, everywhere})
	return slices.Concat(answers...), err
}

// createSlot tells what the server waits for, which is every transaction that has written, in any database.
func (l *changeLog) createSlot(ctx context.Context, sender *senderConn) (lsn, error) {
	var reporter sync.WaitGroup
	created := make(chan struct{})
	defer reporter.Wait()
	defer close(created)
	reporter.Go(func() {
		for l.options.Waiting != nil {
			select {
			case <-created:
				return
			case <-time.After(time.Second):
			}
			if writers, _ := l.openWriters(ctx, true); len(writers) > 0 {
				l.options.Waiting(writers[0][1])
			}
		}
	})
	options := "NOEXPORT_SNAPSHOT"
	if l.version >= 17 {
		options = "(SNAPSHOT 'nothing', FAILOVER true)"
	}
	row, err := sender.command(ctx, "CREATE_REPLICATION_SLOT "+quote(l.slot)+" LOGICAL pgoutput "+options)
	if err != nil {
		return 0, fmt.Errorf("making replication slot %s: %w", l.slot, l.explainSlot(ctx, l.explain(ctx, err)))
	}
	return parseLSN(row[1])
}

// markEnd gives the place of a new message, which is after every commit so far, and flushed.
func (l *changeLog) markEnd(ctx context.Context) (lsn, error) {
	rows, err := l.query(ctx, emitMessage, "")
	if err != nil {
		return 0, err
	}
	return parseLSN(rows[0][0])
}
