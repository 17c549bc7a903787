package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// logFixture is a stream on a database of its own, whose slots go with it.
type logFixture struct {
	dbtest.Fixture
	t      testing.TB
	server testenv.Database
	log    *changeLog
	reader db.LogReader
	tables map[string]*schemas.Table // by id
	fence  uint64
}

func newLog(t testing.TB, script string) *logFixture {
	server, f := prepared(t, script)
	return logOn(t, server, f, db.LogConfig{})
}

func logOn(t testing.TB, server testenv.Database, f dbtest.Fixture, config db.LogConfig) *logFixture {
	if config.Stream == "" {
		config.Stream = server.Name[max(len(server.Name)-50, 0):]
	}
	log := f.DB.(db.Logged).Log(config).(*changeLog)
	if log.version < oldestLogVersion {
		t.Skip("the server is too old for its log to be read")
	}
	return &logFixture{Fixture: f, t: t, server: server, log: log, tables: map[string]*schemas.Table{}}
}

func (f *logFixture) exec(script string) {
	f.t.Helper()
	f.server.Exec(f.t, script)
}

func (f *logFixture) value(query string) string {
	f.t.Helper()
	return f.server.Strings(f.t, query)[0][0]
}

func (f *logFixture) open(from offsets.LogPosition) (gap string) {
	f.t.Helper()
	reader, gap, err := f.log.Open(f.t.Context(), from)
	dbtest.Check(f.t, err)
	f.t.Cleanup(func() { _ = reader.Close() })
	f.reader = reader
	return gap
}

// start opens the stream at the present, with those tables.
func (f *logFixture) start(names ...string) *logFixture {
	f.t.Helper()
	f.open(offsets.LogPosition{})
	for _, name := range names {
		f.include(name)
	}
	return f
}

func keyNames(t *schemas.Table) []string { return t.Select(t.Key).Names() }

func (f *logFixture) include(name string) db.LogTable {
	f.t.Helper()
	r := f.Describe(f.t, name)
	table, err := f.log.Include(f.t.Context(), r, keyNames(r.Table), nil)
	dbtest.Check(f.t, err)
	if table.Unserved != "" {
		f.t.Fatalf("%s is not served: %s", name, table.Unserved)
	}
	f.tables[table.ID] = r.Table
	return table
}

func (f *logFixture) watch(names ...string) db.LogStatus {
	f.t.Helper()
	status, err := f.reader.Watch(f.t.Context(), names)
	dbtest.Check(f.t, err)
	return status
}

func (f *logFixture) next() db.LogEvent {
	f.t.Helper()
	event, err := f.reader.Next(time.Now().Add(2 * time.Minute))
	dbtest.Check(f.t, err)
	if event.Kind == db.TimedOut {
		f.t.Fatal("no event came")
	}
	return event
}

// each visits the changes up to the present.
func (f *logFixture) each(visit func(db.LogEvent, *schemas.Table)) {
	f.t.Helper()
	f.fence++
	dbtest.Check(f.t, f.reader.Fence(f.t.Context(), f.fence))
	for event := f.next(); event.Kind != db.Fenced || event.Fence != f.fence; event = f.next() {
		if event.Kind <= db.Truncated {
			visit(event, f.tables[event.Table])
		}
	}
}

// expect compares the changes up to the present with lines such as "t -1 +2,b".
func (f *logFixture) expect(want ...string) {
	f.t.Helper()
	var got []string
	f.each(func(event db.LogEvent, t *schemas.Table) { got = append(got, f.show(event, t)) })
	if !slices.Equal(got, want) {
		f.t.Errorf("changes:\n got %q\nwant %q", got, want)
	}
}

// show writes the old key after a minus, and the new row after a plus, or only its key after a question mark.
func (f *logFixture) show(event db.LogEvent, t *schemas.Table) string {
	f.t.Helper()
	line := t.Name
	if event.Kind == db.Truncated {
		return line + " truncated"
	}
	if event.Kind != db.Inserted {
		old, err := f.reader.AppendOld(nil, t)
		if err != nil {
			return err.Error()
		}
		if len(old) > 0 {
			line += " -" + showRow(f.t, t, old, true)
		}
	}
	if event.Kind == db.Deleted {
		return line
	}
	row, whole, err := f.reader.AppendNew(nil, t)
	switch {
	case err != nil:
		return err.Error()
	case whole:
		return line + " +" + showRow(f.t, t, row, false)
	}
	return line + " ?" + showRow(f.t, t, row, true)
}

func showRow(t testing.TB, table *schemas.Table, row []byte, onlyKey bool) string {
	t.Helper()
	values := make([]schemas.Value, len(table.Columns))
	dbtest.Check(t, table.Decode(row, values))
	var texts []string
	for i, v := range values {
		text := "NULL"
		if !v.Null {
			text = string(schemas.Formatter(table.Columns[i].Type)(nil, v))
		}
		if len(text) > 100 {
			text = fmt.Sprintf("(%d bytes)", len(text))
		}
		texts = append(texts, text)
	}
	if onlyKey {
		var key []string
		for _, k := range table.Key {
			key = append(key, texts[k])
		}
		texts = key
	}
	return strings.Join(texts, ",")
}

// eventually waits for a query to give true.
func (f *logFixture) eventually(query string) {
	f.t.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); f.value(query) != "true"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(giveUp) {
			f.t.Fatalf("never true: %s", query)
		}
	}
}

func (f *logFixture) members() string {
	f.t.Helper()
	return f.value("SELECT coalesce(string_agg(prrelid::regclass::text, ' ' ORDER BY prrelid::regclass::text), '') FROM pg_publication_rel")
}

func contains(t testing.TB, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(got), part) {
			t.Errorf("%q lacks %q", fmt.Sprint(got), part)
		}
	}
}

// incompressible is SQL for text of 32 bytes times n, which is stored out of line when long.
func incompressible(n int) string {
	return fmt.Sprintf("(SELECT string_agg(md5(g::text), '') FROM generate_series(1, %d) g)", n)
}
