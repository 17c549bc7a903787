package table

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	ledgerName    = "ladle_offsets"
	ledgerVersion = 2  // in version 1, topic_id has no leader epoch
	unread        = -1 // the next offset of a partition before its first commit
)

func textColumn(name string, length int) schemas.Column {
	return schemas.Column{Name: name, Type: schemas.Type{Kind: schemas.String, Length: length}}
}

func longColumn(name string) schemas.Column {
	return schemas.Column{Name: name, Type: schemas.Type{Kind: schemas.Long}}
}

// ledgerShape is ladle_offsets, which has a line for each table, topic and
// partition, and lies in the same schema as the table.
var ledgerShape = &schemas.Table{Name: ledgerName, Key: []int{0, 1, 2}, Columns: []schemas.Column{
	textColumn("table_name", 255), textColumn("topic", 255), longColumn("part"), longColumn("next_offset"),
	longColumn("version"), textColumn("owner", 64), longColumn("replays"), textColumn("topic_id", 255),
	textColumn("caught_up", 64), textColumn("table_id", 255),
	textColumn("shape", 0), // only on partition 0: the columns that have been sent
}}

// ledger is one table's and topic's lines of ladle_offsets.
type ledger struct {
	schema       string // quoted, with a final dot; may be empty
	from         string // the quoted name of ladle_offsets
	exists       bool   // it was there when the target was looked up
	table, topic string
	literal      func(string) string
	lockBriefly  string
	owner        string
	entry        // as of the claim, or the last commit
}

// entry is what the lines hold.
type entry struct {
	next             []int64
	epochs           []int32 // as read; see offsets.Topic
	topicID, tableID string
	caughtUp         time.Time
	storedOwner      string
	replays          int64
	shape            []schemas.Column
	zone             *schemas.Zone // nil for UTC
	allSpellings     bool          // see spellings.complete
	untrackedKeys    bool          // see spellings.untracked
}

// storedColumn spells types in words, which stay the same in every release.
type storedColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	SQLType string `json:"sqlType,omitempty"`
	// Zone relates an instant to a column without a zone. All columns have the same, and UTC is left out.
	Zone *schemas.Zone `json:"zone,omitempty"`
	// These are set only on the first column.
	AllSpellings  bool `json:"allSpellings,omitempty"`
	UntrackedKeys bool `json:"untrackedKeys,omitempty"`
}

func newLedger(database db.Database, schema, table, topic string) *ledger {
	syntax := database.Syntax().WithDefaults()
	return &ledger{
		schema: schema, from: schema + database.Quote(syntax.Fold(ledgerName)), table: table, topic: topic,
		literal: syntax.Literal, lockBriefly: syntax.LockBriefly, owner: rand.Text(),
	}
}

func (l *ledger) where() string {
	return fmt.Sprintf("table_name = %s AND topic = %s", l.literal(l.table), l.literal(l.topic))
}

// group names the sessions that write under these lines.
func (l *ledger) group() string { return l.from + "\n" + l.table + "\n" + l.topic }

func (l *ledger) read(ctx context.Context, session db.Session) (entry, error) {
	var e entry
	versions, err := session.Query(ctx, fmt.Sprintf("SELECT coalesce(max(version), 0) FROM %s WHERE %s", l.from, l.where()))
	if err != nil {
		return e, err
	}
	version, _ := strconv.Atoi(versions[0][0])
	if err := formatversion.Check("the position in "+l.from, version, ledgerVersion); err != nil {
		return e, err
	}
	lines, err := session.Query(ctx, fmt.Sprintf(
		"SELECT part, next_offset, replays, owner, topic_id, table_id, caught_up, shape FROM %s WHERE %s ORDER BY part", l.from, l.where()))
	if err != nil {
		return e, err
	}
	for i, line := range lines {
		if err := e.add(i, line); err != nil {
			return e, fmt.Errorf("the position in %s is damaged (%w); run DELETE FROM %[1]s WHERE %[3]s, and then ladle replay"+remedy.ReplayEffect,
				l.from, err, l.where())
		}
	}
	return e, nil
}

func (e *entry) add(part int, line []string) error {
	if line[0] != strconv.Itoa(part) {
		return fmt.Errorf("partition %d is missing", part)
	}
	next, nextErr := strconv.ParseInt(line[1], 10, 64)
	caughtUp, timeErr := time.Parse(time.RFC3339Nano, line[6])
	topicID, epoch, epochErr := splitTopicID(line[4])
	if err := errors.Join(nextErr, timeErr, epochErr); err != nil {
		return err
	}
	e.next, e.epochs = append(e.next, next), append(e.epochs, epoch)
	if part > 0 {
		if next != unread && caughtUp.Before(e.caughtUp) {
			e.caughtUp = caughtUp
		}
		return nil
	}
	e.storedOwner, e.topicID, e.tableID, e.caughtUp = line[3], topicID, line[5], caughtUp
	var columns []storedColumn
	var err error
	if e.replays, err = strconv.ParseInt(line[2], 10, 64); err != nil || line[7] == "" {
		return err
	}
	if err := json.Unmarshal([]byte(line[7]), &columns); err != nil {
		return err
	}
	for _, c := range columns {
		t, err := schemas.ParseType(c.Type)
		if err != nil {
			return err
		}
		e.zone = c.Zone
		e.shape = append(e.shape, schemas.Column{Name: c.Name, Type: t, SQLType: c.SQLType})
		e.allSpellings = e.allSpellings || c.AllSpellings
		e.untrackedKeys = e.untrackedKeys || c.UntrackedKeys
	}
	return nil
}

// position is the zero Position until the first commit.
func (l *ledger) position() offsets.Position {
	topic := &offsets.Topic{Name: l.topic, ID: l.topicID, CaughtUp: l.caughtUp}
	for _, next := range l.next {
		if next == unread {
			break
		}
		topic.Next = append(topic.Next, next)
	}
	if len(topic.Next) == 0 {
		return offsets.Position{}
	}
	topic.Epochs = knownEpochs(l.epochs[:len(topic.Next)])
	return offsets.Position{Topic: topic}
}

// hasRows reports whether any record has been stored.
func (e *entry) hasRows() bool {
	for _, next := range e.next {
		if next > 0 {
			return true
		}
	}
	return false
}

// lock begins a transaction, changes all the lines in it, and reads them. A
// session that holds them for longer than a commit takes has been paused, and is ended.
func (l *ledger) lock(ctx context.Context, session db.Session, begin, set string) error {
	update := fmt.Sprintf("UPDATE %s SET %s WHERE %s", l.from, set, l.where())
	take := func() error {
		err := runSoon(ctx, session, begin)
		if err == nil && l.lockBriefly != "" {
			_, err = session.Query(ctx, fmt.Sprintf("SELECT part FROM %s WHERE %s%s", l.from, l.where(), l.lockBriefly))
		}
		if err != nil {
			return err
		}
		return run(ctx, session, update)
	}
	err := take()
	if errors.Is(err, db.ErrLocked) {
		_, _ = session.Exec(ctx, "ROLLBACK") // fails if it was Begin that waited
		if err = session.Evict(ctx, l.group()); err == nil {
			err = take()
		}
	}
	if err != nil {
		return err
	}
	l.entry, err = l.read(ctx, session)
	return err
}

// addLines follows lock, and gives each partition a line.
func (l *ledger) addLines(ctx context.Context, session db.Session, partitions int) error {
	if len(l.next) == 0 {
		l.storedOwner = l.owner
	}
	var inserts []string // one a line, since Oracle takes no list of rows
	for part := len(l.next); part < max(partitions, 1); part++ {
		inserts, l.next = append(inserts, l.insertLine(part)), append(l.next, unread)
	}
	return l.explainDuplicate(run(ctx, session, inserts...))
}

func (l *ledger) explainDuplicate(err error) error {
	if causeIs(err, db.Duplicate) {
		return fault.Transient(fmt.Errorf("another process is starting on topic %s: %w", l.topic, err))
	}
	return err
}

func (l *ledger) insertLine(part int) string {
	return fmt.Sprintf("INSERT INTO %s (table_name, topic, part, next_offset, version, owner, replays, caught_up) "+
		"VALUES (%s, %s, %d, %d, %d, %s, %d, %s)", l.from, l.literal(l.table), l.literal(l.topic),
		part, unread, ledgerVersion, l.literal(l.storedOwner), l.replays, l.timeLiteral(time.Time{}))
}

func (l *ledger) timeLiteral(t time.Time) string { return l.literal(t.UTC().Format(time.RFC3339Nano)) }

// describe stores which table the position belongs to, and the columns sent to it.
func (l *ledger) describe(ctx context.Context, session db.Session, tableID string, shape []schemas.Column, zone *schemas.Zone, sp *spellings) error {
	columns := make([]storedColumn, len(shape))
	for i, c := range shape {
		columns[i] = storedColumn{Name: c.Name, Type: c.Type.String(), SQLType: c.SQLType, Zone: zone.OrNil()}
	}
	columns[0].AllSpellings = sp != nil && sp.complete
	columns[0].UntrackedKeys = sp.hasUntrackedKeys()
	text, err := json.Marshal(columns)
	if err != nil {
		return err
	}
	return l.update(ctx, session, fmt.Sprintf("table_id = %s, shape = %s", l.literal(tableID), l.literal(string(text))), []string{"0"})
}

// advance moves some partitions' lines, in the session's transaction.
func (l *ledger) advance(ctx context.Context, session db.Session, p *offsets.Topic, next map[int]int64) error {
	if len(next) == 0 {
		return nil
	}
	var parts, cases, ids []string
	for part, offset := range next {
		parts, cases = append(parts, strconv.Itoa(part)), append(cases, fmt.Sprintf("WHEN %d THEN %d", part, offset))
		ids = append(ids, fmt.Sprintf("WHEN %d THEN %s", part, l.literal(topicIDAt(p, part, offset))))
	}
	return l.update(ctx, session, fmt.Sprintf("next_offset = CASE part %s END, topic_id = CASE part %s END, caught_up = %s, version = %d",
		strings.Join(cases, " "), strings.Join(ids, " "), l.timeLiteral(p.CaughtUp), ledgerVersion), parts)
}

// update is the fence: it changes nothing once another sink or a replay has had the lines.
func (l *ledger) update(ctx context.Context, session db.Session, set string, parts []string) error {
	matched, err := session.Exec(ctx, fmt.Sprintf("UPDATE %s SET %s WHERE %s AND part IN (%s) AND owner = %s AND replays = %d",
		l.from, set, l.where(), strings.Join(parts, ", "), l.literal(l.storedOwner), l.replays))
	if err != nil || matched == int64(len(parts)) {
		return err
	}
	if err := l.checkHeld(ctx, session); err != nil {
		return err
	}
	return fmt.Errorf("its lines in %s were changed: %w", l.from, fault.ErrReopen)
}

// checkHeld says who has had the lines since the claim, if anyone has.
func (l *ledger) checkHeld(ctx context.Context, session db.Session) error {
	now, err := l.read(ctx, session)
	switch {
	case err != nil || len(now.next) == 0:
		return err
	case now.storedOwner != l.storedOwner:
		return fmt.Errorf("topic %s: %w", l.topic, fault.ErrFenced)
	case now.replays != l.replays:
		return fmt.Errorf("a replay has replaced the rows: %w", fault.ErrReopen)
	}
	return nil
}

func causeIs(err error, cause db.Cause) bool {
	refusal, ok := errors.AsType[*db.RowError](err)
	return ok && refusal.Cause == cause
}
