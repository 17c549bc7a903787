package flowtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/source/table"
)

// Topic is a sink in memory that keeps its rows and its position, as a topic does.
type Topic struct {
	mu                 sync.Mutex
	table              *schemas.Table
	committed, pending [][]byte
	position           []byte
	batches            int
}

// Check implements stream.Sink.
func (*Topic) Check(context.Context, stream.Plan) (string, error) { return "", nil }

// StoredTopicID implements stream.Sink.
func (*Topic) StoredTopicID(context.Context, stream.Plan) (string, error) { return "", nil }

// Audit implements stream.Sink.
func (*Topic) Audit(context.Context, stream.Plan) error { return nil }

// CheckOwner implements stream.Sink.
func (*Topic) CheckOwner(context.Context) error { return nil }

// Lossy implements stream.Sink.
func (*Topic) Lossy() int64 { return 0 }

// History implements stream.Sink.
func (t *Topic) History() stream.History { return t }

// WasReset implements stream.History.
func (*Topic) WasReset() bool { return false }

// MarkWhole implements stream.History.
func (*Topic) MarkWhole() {}

// Finish implements stream.Sink.
func (*Topic) Finish(context.Context) error { return nil }

// Close implements stream.Sink.
func (*Topic) Close() error { return nil }

// Open implements stream.Sink.
func (t *Topic) Open(_ context.Context, plan stream.Plan) (from offsets.Position, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.table, t.pending = plan.Table, nil
	if t.position != nil {
		err = json.Unmarshal(t.position, &from)
	}
	return from, err
}

// Write implements stream.Sink.
func (t *Topic) Write(_ context.Context, _ int, b *schemas.Batch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batches++
	for i := range b.Len() {
		t.pending = append(t.pending, slices.Clone(b.Row(i)))
	}
	return nil
}

// Commit implements stream.Sink.
func (t *Topic) Commit(_ context.Context, p offsets.Position) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.committed, t.pending = append(t.committed, t.pending...), nil
	t.position, err = json.Marshal(p)
	return err
}

// Bookmark is the number of committed rows.
func (t *Topic) Bookmark() offsets.Bookmark {
	t.mu.Lock()
	defer t.mu.Unlock()
	return offsets.Bookmark{int64(len(t.committed))}
}

// Recall gives the rows from a bookmark on.
func (t *Topic) Recall(_ context.Context, since offsets.Bookmark, each func(*schemas.Batch) error) error {
	t.mu.Lock()
	b := &schemas.Batch{Table: t.table}
	for _, row := range t.committed[since[0]:] {
		b.Data = append(b.Data, row...)
		b.EndRow()
	}
	t.mu.Unlock()
	return each(b)
}

// Publish runs the source until it has sent all that is visible.
func (f *Flow) Publish(to *Topic, c table.Config) error {
	c.Database, c.Once, c.MaxSkew, c.PollInterval = f.DB, true, 100*time.Millisecond, 20*time.Millisecond
	job := &pipeline.Job{
		NewSource: func() stream.Source { return table.New(c) }, NewSink: func() stream.Sink { return to },
		Commits: pipeline.Commits{WhenCaughtUp: true},
	}
	return job.Run(f.Context())
}

// WantSent compares the first columns of a topic's rows with rows such as "1|a".
func (f *Flow) WantSent(t *Topic, columns int, rows ...string) {
	f.Helper()
	var got []string
	for _, row := range t.committed {
		values, fields := make([]schemas.Value, len(t.table.Columns)), make([]string, columns)
		dbtest.Check(f, t.table.Decode(row, values))
		for i, v := range values[:columns] {
			fields[i] = "null"
			if !v.Null {
				fields[i] = string(schemas.Formatter(t.table.Columns[i].Type)(nil, v))
			}
		}
		got = append(got, strings.Join(fields, "|"))
	}
	f.same("the topic", got, rows)
}

// double makes the ids of table t run from 1 to 2 to the power of doublings.
func (f *Flow) double(doublings int) {
	for i := range doublings {
		f.SQL(fmt.Sprintf("INSERT INTO t SELECT id + %d, word FROM t", 1<<i))
	}
	if f.driver.Analyze != "" {
		f.SQL(f.driver.Analyze)
	}
}

func (f *Flow) publishAll(c table.Config, query string) *Topic {
	f.Helper()
	topic := &Topic{}
	dbtest.Check(f, f.Publish(topic, c))
	f.WantSent(topic, 2, f.query(query)...)
	return topic
}

func testSnapshotByKey(f *Flow) {
	f.SQL("CREATE TABLE t (id <long> NOT NULL, word <text> NOT NULL, PRIMARY KEY (word, id)); INSERT INTO t VALUES (1, 'ant')")
	f.double(12)
	f.SQL("INSERT INTO t SELECT id, 'Bee' FROM t; INSERT INTO t SELECT id, 'it''s' FROM t WHERE word = 'ant'")
	if topic := f.publishAll(table.Config{Table: "t"}, "SELECT id, word FROM t"); topic.batches < 2 {
		f.Error("the table was read in one chunk")
	}
}

func testSnapshotWithoutAKey(f *Flow) {
	f.SQL("CREATE TABLE t (id <long>, word <text>); INSERT INTO t VALUES (1, 'same')")
	f.double(10)
	f.SQL("INSERT INTO t SELECT id, word FROM t; INSERT INTO t VALUES (NULL, NULL)")
	f.publishAll(table.Config{Table: "t"}, "SELECT id, word FROM t")
	f.publishAll(table.Config{Table: "t", Where: "id < 10 -- a few", Import: true}, "SELECT id, word FROM t WHERE id < 10")
}

func testSplitQuery(f *Flow) {
	f.SQL("CREATE TABLE t (id <long>, word <text>); INSERT INTO t VALUES (1, 'a')")
	f.double(6)
	f.SQL("UPDATE t SET word = 'b' WHERE id > 20; UPDATE t SET word = NULL WHERE id > 50; INSERT INTO t VALUES (NULL, 'c')")
	for _, column := range []string{"id", "word"} {
		f.publishAll(table.Config{Query: "SELECT id, word FROM t WHERE $CONDITIONS;", SplitBy: column, Import: true}, "SELECT id, word FROM t")
	}
	f.publishAll(table.Config{Table: "t", SplitBy: "id", BoundaryQuery: "SELECT MIN(id) + 2, MAX(id) FROM t", Import: true},
		"SELECT id, word FROM t WHERE id > 2 OR id IS NULL")
}

// commitLate leaves one write open while a later one commits and is polled for.
func (f *Flow) commitLate(topic *Topic, c table.Config, early, late string) {
	f.Helper()
	dbtest.Check(f, f.Publish(topic, c))
	tx, err := f.Server.Begin()
	dbtest.Check(f, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec(f.spell(early))
	dbtest.Check(f, err)
	time.Sleep(150 * time.Millisecond) // more than the skew
	f.SQL(late)
	for range 3 {
		dbtest.Check(f, f.Publish(topic, c))
		time.Sleep(100 * time.Millisecond)
	}
	dbtest.Check(f, tx.Commit())
	for range 2 {
		dbtest.Check(f, f.Publish(topic, c))
	}
}

func testLateID(f *Flow) {
	f.SQL("CREATE TABLE t (id <long> NOT NULL PRIMARY KEY, word <text>); INSERT INTO t VALUES (1, 'old')")
	topic := &Topic{}
	f.commitLate(topic, table.Config{Table: "t", Incremental: table.Append, CheckColumn: "id"},
		"INSERT INTO t VALUES (2, 'early')", "INSERT INTO t VALUES (900000, 'late')")
	f.WantSent(topic, 2, "1|old", "2|early", "900000|late")
}

func testLateStamp(f *Flow) {
	f.SQL("CREATE TABLE t (id <long> NOT NULL PRIMARY KEY, word <text>, changed <stamp>);" +
		"INSERT INTO t VALUES (1, 'old', <now>); INSERT INTO t VALUES (2, 'old', <now>)")
	topic := &Topic{}
	f.commitLate(topic, table.Config{Table: "t", Incremental: table.LastModified, CheckColumn: "changed"},
		"UPDATE t SET word = 'early', changed = <now> WHERE id = 1", "UPDATE t SET word = 'late', changed = <now> WHERE id = 2")
	f.WantSent(topic, 2, "1|old", "2|old", "1|early", "2|late")
}
