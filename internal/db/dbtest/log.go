package dbtest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// LogStream reads a database's log as the engine does, and shows its events as text.
type LogStream struct {
	Fixture
	Log    db.Log
	Reader db.LogReader
	Tables map[string]*schemas.Table // by id
	t      testing.TB
	fence  uint64
}

// FollowLog opens a stream at the present, with those tables.
func FollowLog(t testing.TB, f Fixture, names ...string) *LogStream {
	t.Helper()
	s := &LogStream{Fixture: f, Tables: map[string]*schemas.Table{}, t: t}
	s.Open(offsets.LogPosition{})
	for _, name := range names {
		r := f.Describe(t, name)
		table, err := s.Log.Include(t.Context(), r, r.Table.Select(r.Table.Key).Names(), nil)
		Check(t, err)
		Equal(t, "why "+name+" is not served", table.Unserved, "")
		s.Tables[table.ID] = r.Table
	}
	return s
}

// Open starts again from a position, as a new process would.
func (s *LogStream) Open(from offsets.LogPosition) (gap string) {
	s.t.Helper()
	if s.Reader != nil {
		Check(s.t, s.Reader.Close())
	}
	logged, ok := s.DB.(db.Logged)
	if !ok {
		s.t.Fatal("the database has no log")
	}
	s.Log = logged.Log(db.LogConfig{Stream: "test"})
	reader, gap, err := s.Log.Open(s.t.Context(), from)
	Check(s.t, err)
	s.t.Cleanup(func() { _ = reader.Close() })
	s.Reader = reader
	if follower, ok := s.Log.(db.LogFollower); ok {
		for id := range s.Tables {
			follower.Follow([]string{id})
		}
	}
	return gap
}

// Each visits the changes up to the present, until visit returns false.
func (s *LogStream) Each(visit func(db.LogEvent, *schemas.Table) bool) {
	s.t.Helper()
	s.fence++
	Check(s.t, s.Reader.Fence(s.t.Context(), s.fence))
	for giveUp := time.Now().Add(2 * time.Minute); ; {
		event, err := s.Reader.Next(giveUp)
		Check(s.t, err)
		switch {
		case event.Kind == db.TimedOut:
			s.t.Fatal("the fence did not come")
		case event.Kind == db.Fenced && event.Fence == s.fence:
			Check(s.t, s.Reader.AwaitVisible(s.t.Context()))
			return
		case event.Kind <= db.Cascaded && !visit(event, s.Tables[event.Table]):
			return
		}
	}
}

// Expect compares the changes up to the present with lines as from Show.
func (s *LogStream) Expect(want ...string) {
	s.t.Helper()
	var got []string
	s.Each(func(event db.LogEvent, t *schemas.Table) bool {
		got = append(got, s.Show(event, t))
		return true
	})
	if !slices.Equal(got, want) {
		s.t.Errorf("changes:\n got %q\nwant %q", got, want)
	}
}

// Show gives a line such as "t -1 +2,b": the old key after a minus, and the
// new row after a plus, or only its key after a question mark if it is not whole.
func (s *LogStream) Show(event db.LogEvent, t *schemas.Table) string {
	s.t.Helper()
	line := t.Name
	if word := map[db.LogEventKind]string{db.Truncated: "truncated", db.Altered: "altered", db.Cascaded: "cascaded"}[event.Kind]; word != "" {
		return line + " " + word
	}
	if event.Kind != db.Inserted {
		old, err := s.Reader.AppendOld(nil, t)
		if err != nil {
			return err.Error()
		}
		if len(old) > 0 {
			line += " -" + ShowRow(s.t, t, old, t.Key...)
		}
	}
	if event.Kind == db.Deleted {
		return line
	}
	row, whole, err := s.Reader.AppendNew(nil, t)
	switch {
	case err != nil:
		return err.Error()
	case whole:
		return line + " +" + ShowRow(s.t, t, row)
	}
	return line + " ?" + ShowRow(s.t, t, row, t.Key...)
}

// ShowRow spells those columns of a row, or else all.
func ShowRow(t testing.TB, table *schemas.Table, row []byte, columns ...int) string {
	t.Helper()
	values := make([]schemas.Value, len(table.Columns))
	Check(t, table.Decode(row, values))
	var texts []string
	for i, v := range values {
		text := "NULL"
		if !v.Null {
			text = string(schemas.Formatter(table.Columns[i].Type)(nil, v))
		}
		if len(text) > 1000 {
			text = fmt.Sprintf("(%d bytes)", len(text))
		}
		if len(columns) == 0 || slices.Contains(columns, i) {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, ",")
}
