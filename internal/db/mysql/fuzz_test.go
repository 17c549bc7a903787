package mysql

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fuzztest"
	"github.com/ladle-cdc/ladle/schemas"
)

// replay is a server that says the same bytes whatever it is asked.
type replay struct {
	net.Conn
	replies *bytes.Reader
}

func (r replay) Read(p []byte) (int, error)  { return r.replies.Read(p) }
func (r replay) Write(p []byte) (int, error) { return len(p), nil }

// readReplies prepares and runs a statement, and reads its rows as Database.Read does.
func readReplies(t *testing.T, w *wire, sql string, asStrings bool, emit func(*schemas.Batch) error) error {
	prepared, err := w.prepare(sql)
	if err == nil {
		err = w.execute(prepared)
	}
	for err == nil && w.midReply {
		var fields []field
		if fields, _, err = w.result(prepared.fields); len(fields) == 0 {
			continue
		}
		d := new(Database)
		table := d.resultTable(fields)
		for i := range table.Columns {
			if c := &table.Columns[i]; asStrings {
				c.Type = plainString
			} else if c.Kind.IsTimestamp() {
				c.Scale = 6 // every digit that the server sends is kept
			}
		}
		decoder := d.newDecoder(table, fields)
		err = stream(t.Context(), w, decoder.batch, decoder.add, false, emit)
		decoder.batch.Release()
	}
	return err
}

func replayed(t *testing.T, replies []byte, sendsEOF, asStrings bool) (rows int, err error) {
	w := &wire{conn: replay{replies: bytes.NewReader(replies)}, sendsEOF: sendsEOF, buffer: readBuffers.Get()}
	defer w.release()
	// A packet that says it is continued gets room for the largest row at once.
	fuzztest.Bounded(t, schemas.MaxRowBytes+16<<20+1000*len(replies), func() {
		err = readReplies(t, w, "SELECT", asStrings, func(b *schemas.Batch) error {
			fuzztest.ValidRows(t, b)
			rows += b.Len()
			return nil
		})
	})
	return rows, err
}

// recordings are what MySQL 8.3 and MariaDB 10.11 answered to a SELECT of two rows, one of them all NULL.
func recordings(t testing.TB) map[string][]byte {
	paths, err := filepath.Glob("testdata/replies/*")
	if len(paths) == 0 {
		t.Fatal("no recordings", err)
	}
	replies := map[string][]byte{}
	for _, path := range paths {
		if replies[path], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	return replies
}

func TestRecordedRepliesAreRead(t *testing.T) {
	for path, replies := range recordings(t) {
		if rows, err := replayed(t, replies, false, strings.Contains(path, "times")); rows != 2 || err != nil {
			t.Errorf("%s: got %d rows and %v", path, rows, err)
		}
	}
}

func FuzzReplies(f *testing.F) {
	for _, replies := range recordings(f) {
		f.Add(replies, false, false)
		f.Add(replies, false, true)
	}
	const prepared = "\x0c\x00\x00\x01\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	for _, result := range []string{
		"\x07\x00\x00\x01\x00\x03\x00\x02\x00\x00\x00",         // three rows were affected
		"\x0d\x00\x00\x01\xff\x7a\x04#42S02gone",               // an error
		"\x09\x00\x00\x01\xfe\xff\xff\xff\xff\xff\xff\xff\xff", // more columns than an int can count
		"\x04\x00\x00\x01\xfd\xff\xff\xff",                     // 16 million columns
		"\xff\xff\xff\x01",                                     // the start of a huge packet
	} {
		f.Add([]byte(prepared+result), true, false)
	}
	f.Fuzz(func(t *testing.T, replies []byte, sendsEOF, asStrings bool) {
		_, _ = replayed(t, replies, sendsEOF, asStrings)
	})
}
