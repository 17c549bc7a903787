package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/fuzztest"
	"github.com/ladle-cdc/ladle/schemas"
)

// output frames a message of pgoutput with its length, as the fuzz target takes it. A string gets no final zero.
func output(fields ...any) []byte {
	message := append([]byte{'w'}, make([]byte, 24)...)
	for _, field := range fields {
		if text, ok := field.(string); ok {
			field = []byte(text)
		}
		message, _ = binary.Append(message, binary.BigEndian, field)
	}
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(message))), message...)
}

func FuzzLogMessages(f *testing.F) {
	table := &schemas.Table{Name: "t", Key: []int{0}}
	columns := []struct {
		oid      uint32
		modifier int32
		text     string
	}{
		{pgtype.Int4OID, -1, "7"}, {pgtype.BoolOID, -1, "t"}, {pgtype.Float4OID, -1, "NaN"}, {pgtype.NumericOID, 5<<16 + 2 + 4, "-1.50"},
		{pgtype.DateOID, -1, "0001-01-01 BC"}, {pgtype.TimeOID, 3, "24:00:00"}, {pgtype.TimestamptzOID, -1, "2024-01-01 00:00:00.5+05:30"},
		{pgtype.ByteaOID, -1, `\x00ff`}, {pgtype.TextOID, -1, "é"}, {pgtype.TstzrangeOID, -1, `["2024-01-01 00:00:00+01",)`},
	}
	count := uint16(len(columns))
	relation, row := []any{"R", uint32(1), "public\x00t\x00d", count}, []any{count}
	for i, c := range columns {
		table.Columns = append(table.Columns, schemas.Column{Name: fmt.Sprint("c", i), Type: typeOf(c.oid, c.modifier)})
		relation = append(relation, uint8(1), table.Columns[i].Name+"\x00", c.oid, c.modifier)
		row = append(row, "t", uint32(len(c.text)), c.text)
	}
	begin := append(output("B", uint64(1), uint64(2), uint32(3)), output(relation...)...)
	commit := output("C\x00", uint64(1), uint64(2), uint64(3))
	for _, change := range [][]any{
		append([]any{"I", uint32(1), "N"}, row...),
		append(append([]any{"U", uint32(1), "O"}, row...), "N", count, "unununununun"),
		append([]any{"D", uint32(1), "K"}, row...),
		{"T", uint32(2), "\x00", uint32(1), uint32(2)},
		{"M\x01", uint64(1), "ladle\x00", uint32(5), "tag 1"},
		{"Y", uint32(20_000), "\x00int4\x00"},
	} {
		f.Add(bytes.Join([][]byte{begin, output(change...), commit}, nil))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		p, batch := newLogParser(new(Database)), schemas.NewBatch(table)
		defer batch.Release()
		p.rawText, p.fenceTag, p.builtIn["int4"] = true, "tag ", pgtype.Int4OID
		keep := func(rows []byte, err error) {
			if err == nil && len(rows) > len(batch.Data) {
				batch.Data = rows
				batch.EndRow()
			}
		}
		fuzztest.Bounded(t, 4<<20+1000*len(input), func() {
			for c := (cursor{rest: input}); ; {
				message := c.take(int(c.uint16()))
				event, _, err := p.parse(message)
				if c.short || err != nil {
					return
				}
				if event.Kind == db.Updated || event.Kind == db.Deleted {
					keep(p.AppendOld(batch.Data, table))
				}
				if event.Kind == db.Inserted || event.Kind == db.Updated {
					rows, _, err := p.AppendNew(batch.Data, table)
					keep(rows, err)
				}
				for len(p.queued) > 0 {
					p.dequeue()
				}
			}
		})
		fuzztest.ValidRows(t, batch)
	})
}

func TestVisibilityOfTransactions(t *testing.T) {
	visible := visibleIn("4294967290:4294967300:4294967290,4294967298") // across the wrap of 32 bits
	for id, want := range map[uint32]bool{4294967289: true, 4294967290: false, 4294967295: true, 2: false, 3: true, 4: false, 5: false} {
		dbtest.Equal(t, fmt.Sprint(id), visible(id), want)
	}
}

// loggedLineitems gives the messages of the server for a transaction that inserts rows, and a parser that has seen them.
func loggedLineitems(t testing.TB, rows int) (messages [][]byte, p *logParser, table *schemas.Table) {
	f := newLog(t, "")
	f.server.Exec(t, createLineitem, rows)
	f.exec("CREATE TABLE t (LIKE lineitem, PRIMARY KEY (id))")
	table = f.tables[f.start().include("t").ID]
	f.exec("INSERT INTO t TABLE lineitem")
	r := f.reader.(*logReader)
	for seen := 0; seen < rows || r.inTransaction; {
		data, err := r.stream.receive(time.Now().Add(2*time.Minute), 'd')
		dbtest.Check(t, err)
		event, _, err := r.parse(data)
		dbtest.Check(t, err)
		if event.Kind == db.Inserted {
			seen++
		}
		if event.Kind != db.Described {
			messages = append(messages, bytes.Clone(data))
		}
	}
	return messages, r.logParser, table
}

// decodeAll gives a function that turns the messages into rows.
func decodeAll(t testing.TB, messages [][]byte, p *logParser, table *schemas.Table) func() {
	var row []byte
	var begun []uint32
	return func() {
		for _, message := range messages {
			event, _, err := p.parse(message)
			if event.Kind == db.Inserted {
				var whole bool
				if row, whole, err = p.AppendNew(row[:0], table); !whole {
					err = errors.Join(err, errors.New("the row is not whole"))
				}
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		begun = p.begun.moveTo(begun[:0])
	}
}

func TestDecodingTheLogAllocatesNothing(t *testing.T) {
	messages, p, table := loggedLineitems(t, 100)
	dbtest.Equal(t, "allocations", testing.AllocsPerRun(100, decodeAll(t, messages, p, table)), 0)
}

func BenchmarkDecodeLog(b *testing.B) {
	const rows = 10_000
	messages, p, table := loggedLineitems(b, rows)
	decode := decodeAll(b, messages, p, table)
	b.ReportAllocs()
	for b.Loop() {
		decode()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
}

func TestReaderPausesOnlyWhileItIsBehind(t *testing.T) {
	p := newLogParser(new(Database))
	paced := pacedReader{lag: new(atomic.Int64)}
	pauseAfter := func(message []byte, sentMicros uint64) time.Duration {
		if message[0] == 'w' {
			binary.BigEndian.PutUint64(message[17:], sentMicros)
		}
		_, _, err := p.parse(message)
		dbtest.Check(t, err)
		paced.lag.Store(int64(p.sendingLag()))
		return paced.pause()
	}
	begin, commit := output("B", uint64(1), uint64(5e6), uint32(3))[2:], output("C\x00", uint64(1), uint64(2), uint64(5e6))[2:]
	dbtest.Equal(t, "live", pauseAfter(begin, 5.001e6), 0)
	dbtest.Equal(t, "still live", pauseAfter(commit, 5.001e6), 0)
	dbtest.Equal(t, "a message between transactions", pauseAfter(output("M\x00", uint64(1), "other\x00", uint32(0))[2:], 9e6), 0)
	dbtest.Equal(t, "behind", pauseAfter(begin, 9e6), time.Millisecond)
	dbtest.Equal(t, "still behind", pauseAfter(commit, 9e6), time.Millisecond)
	dbtest.Equal(t, "idle", pauseAfter(append([]byte{'k'}, make([]byte, 17)...), 0), 0)
}
