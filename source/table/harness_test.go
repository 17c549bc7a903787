package table

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/pipeline"
	"github.com/ladle-cdc/ladle/schemas"
)

var errKilled = errors.New("killed by the test")

// recorder is a sink in memory that dies on request. The real topic is tested
// with this source in package integration.
type recorder struct {
	mu                 sync.Mutex
	table              *schemas.Table
	committed, pending []record
	position           []byte
	killAt             int          // fail once this many rows are committed; 0 for never
	onWrite            func()       // runs once, at the next write
	afterRecall        func()       // runs after each reading of the whole history
	lanes              map[int]bool // the lanes that wrote
}

type record struct {
	table   *schemas.Table
	row     []byte
	deleted bool
}

func (r *recorder) StoredTopicID(context.Context, stream.Plan) (string, error) { return "", nil }
func (r *recorder) Audit(context.Context, stream.Plan) error                   { return nil }
func (r *recorder) CheckOwner(context.Context) error                           { return nil }
func (r *recorder) Lossy() int64                                               { return 0 }
func (r *recorder) History() stream.History                                    { return r }
func (r *recorder) WasReset() bool                                             { return false }
func (r *recorder) MarkWhole()                                                 {}

func (r *recorder) Check(context.Context, stream.Plan) (string, error) { return "", nil }
func (r *recorder) Finish(context.Context) error                       { return nil }
func (r *recorder) Close() error                                       { return nil }

func (r *recorder) Open(ctx context.Context, plan stream.Plan) (from offsets.Position, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.table != nil {
		if err := schemas.CheckChange(r.table, plan.Table); err != nil {
			return from, err
		}
	}
	r.table, r.pending, r.lanes = plan.Table, nil, map[int]bool{}
	if r.position != nil {
		err = json.Unmarshal(r.position, &from)
	}
	return from, cmp.Or(err, plan.Resume(ctx, from))
}

func (r *recorder) Write(_ context.Context, lane int, b *schemas.Batch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onWrite != nil {
		r.onWrite()
		r.onWrite = nil
	}
	if r.killAt > 0 && len(r.committed) >= r.killAt {
		r.killAt = 0
		return errKilled
	}
	r.lanes[lane] = true
	for i := range b.Len() {
		r.pending = append(r.pending, record{b.Table, slices.Clone(b.Row(i)), b.IsDeleted(i)})
	}
	return nil
}

func (r *recorder) Commit(_ context.Context, p offsets.Position) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.committed, r.pending = append(r.committed, r.pending...), nil
	r.position, err = json.Marshal(p)
	return err
}

func (r *recorder) Bookmark() offsets.Bookmark {
	r.mu.Lock()
	defer r.mu.Unlock()
	return offsets.Bookmark{int64(len(r.committed))}
}

func (r *recorder) Recall(_ context.Context, since offsets.Bookmark, each func(*schemas.Batch) error) (err error) {
	r.mu.Lock()
	records, b := r.committed[append(slices.Clone(since), 0)[0]:], schemas.NewBatch(r.table)
	r.mu.Unlock()
	projections := map[*schemas.Table]*schemas.Projection{}
	for _, old := range records {
		if projections[old.table] == nil {
			projections[old.table] = schemas.NewProjection(old.table, b.Table)
		}
		if b.Data, err = projections[old.table].AppendRow(b.Data, old.row); err != nil {
			return err
		}
		b.Deleted = append(b.Deleted, old.deleted)
		b.EndRow()
	}
	if since == nil && r.afterRecall != nil {
		defer r.afterRecall()
	}
	return each(b)
}

func (r *recorder) rows() []string { return slices.Sorted(slices.Values(r.inOrder())) }

// inOrder is the committed rows as text, with | between fields.
func (r *recorder) inOrder() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := make([]string, len(r.committed))
	for i, record := range r.committed {
		values := make([]schemas.Value, len(record.table.Columns))
		if err := record.table.Decode(record.row, values); err != nil {
			panic(err)
		}
		fields := make([]string, len(values))
		for j, v := range values {
			if fields[j] = testenv.Null; !v.Null {
				fields[j] = string(schemas.Formatter(record.table.Columns[j].Type)(nil, v))
			}
		}
		if record.deleted {
			fields[1] = "deleted"
		}
		rows[i] = strings.Join(fields, "|")
	}
	return rows
}

func (r *recorder) stored() offsets.Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	var p offsets.Position
	if json.Unmarshal(r.position, &p) != nil {
		return offsets.Table{}
	}
	return *p.Table
}

func (r *recorder) poll(t *testing.T) offsets.Poll {
	t.Helper()
	return *cmp.Or(r.stored().Poll, new(offsets.Poll))
}

const testSkew = 200 * time.Millisecond

// fixture is a real database with a source on its table t.
type fixture struct {
	*testing.T
	testenv.Database
	config Config
	sink   *recorder
	source *Source // of the last attempt
}

var servers = map[string]func(testing.TB) testenv.Database{
	"postgres": testenv.Postgres, "mysql": testenv.MySQL, "mariadb": testenv.MariaDB, "sqlite": testenv.SQLite,
}

// on runs a test on the named databases, or on all.
func on(t *testing.T, test func(*fixture), kinds ...string) {
	t.Parallel()
	for kind, server := range servers {
		if len(kinds) == 0 || slices.Contains(kinds, kind) {
			t.Run(kind, func(t *testing.T) {
				t.Parallel()
				f := &fixture{T: t, Database: server(t), sink: &recorder{}}
				f.config = Config{Table: "t", MaxSkew: testSkew, PollInterval: 20 * time.Millisecond, Once: true, smallRows: -1}
				test(f)
			})
		}
	}
}

// sql runs a script, spelling STAMP and SERIAL as the database does.
func (f *fixture) sql(script string) {
	f.Helper()
	spelling := map[string][]string{
		"postgres": {"STAMP", "timestamp(6)", "SERIAL", "bigserial PRIMARY KEY"},
		"sqlite":   {"STAMP", "DATETIME", "SERIAL", "INTEGER PRIMARY KEY"},
	}[f.Kind]
	if spelling == nil {
		spelling = []string{"STAMP", "datetime(6)", "SERIAL", "bigint AUTO_INCREMENT PRIMARY KEY"}
	}
	f.Exec(f.T, strings.NewReplacer(spelling...).Replace(script))
}

// fill inserts rows numbered from 1, each spelled by a format with one operand.
func (f *fixture) fill(rows int, format string) {
	f.Helper()
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf(format, i+1)
	}
	for some := range slices.Chunk(values, 5000) {
		f.sql("INSERT INTO t VALUES " + strings.Join(some, ","))
	}
	if f.Kind == "postgres" {
		f.sql("ANALYZE t")
	}
}

func (f *fixture) begin(statement string) *sql.Tx {
	f.Helper()
	tx, err := f.Begin()
	if err == nil {
		f.Cleanup(func() { _ = tx.Rollback() })
		_, err = tx.Exec(statement)
	}
	f.must(err)
	return tx
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) job() *pipeline.Job {
	f.Helper()
	if f.config.Database == nil {
		config, err := db.ParseURL(f.URL)
		f.must(err)
		f.config.Database, err = connect.Open(f.Context(), config)
		f.must(err)
		f.Cleanup(func() { _ = f.config.Database.Close() })
	}
	config := f.config
	return &pipeline.Job{
		NewSource: func() stream.Source { f.source = New(config); return f.source },
		NewSink:   func() stream.Sink { return f.sink },
		Commits:   pipeline.Commits{WhenCaughtUp: true, Bytes: 1}, Resumes: !config.Import, Endless: !config.Once,
	}
}

// run is one process's life.
func (f *fixture) run() error { return f.job().Run(f.Context()) }

// follow polls in the background until the returned function or the test's end.
func (f *fixture) follow() (stop func() error) {
	f.config.Once = false
	job, done := f.job(), make(chan error, 1)
	f.config.Once = true
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- job.Run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-done })
	f.Cleanup(func() { _ = stop() })
	return stop
}

func (f *fixture) await(what string, done func() bool) {
	f.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s; the sink has %.500q", what, f.sink.rows())
		}
	}
}

func (f *fixture) awaitRows(n int) {
	f.Helper()
	f.await(fmt.Sprint(n, " rows"), func() bool { return f.sink.Bookmark()[0] >= int64(n) })
}

// awaitSettled returns when every mark has become safe.
func (f *fixture) awaitSettled() {
	f.Helper()
	f.await("the marks to be safe", func() bool { p := f.sink.poll(f.T); return p.Safe != nil && len(p.Marks) == 0 })
}

func (f *fixture) expect(rows ...string) {
	f.Helper()
	slices.Sort(rows)
	if got := f.sink.rows(); !slices.Equal(got, rows) {
		f.Fatalf("got %d rows, want %d:\n got %.600s\nwant %.600s", len(got), len(rows), fmt.Sprint(got), fmt.Sprint(rows))
	}
}

// expectQuery compares the sink with what the database's own driver reads.
func (f *fixture) expectQuery(query string) {
	f.Helper()
	var rows []string
	for _, row := range f.Strings(f.T, query) {
		rows = append(rows, strings.Join(row, "|"))
	}
	f.expect(rows...)
}

// expectFirstColumn compares only the first fields.
func (f *fixture) expectFirstColumn(want ...string) {
	f.Helper()
	var got []string
	for _, row := range f.sink.rows() {
		first, _, _ := strings.Cut(row, "|")
		got = append(got, first)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Fatalf("got %v, want %v", got, want)
	}
}

func (f *fixture) refuses(parts ...string) {
	f.Helper()
	err := f.run()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			f.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}
