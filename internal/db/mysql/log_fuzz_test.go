package mysql

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/internal/fuzztest"
	"github.com/ladle-cdc/ladle/schemas"
)

// recordedLog is the events of a binlog file. "mysql" and "mariadb" are what MySQL 9.6 and MariaDB 10.11 made
// of every_event.sql, and "lineitem" is what MySQL made of lineitem.sql.
func recordedLog(t testing.TB, name string) []byte {
	const magicSize = 4
	file, err := os.ReadFile("testdata/binlogs/" + name)
	dbtest.Check(t, err)
	return file[magicSize:]
}

// asSent puts events into packets, as if they followed that offset, with right checksums so that any bytes get past those.
func asSent(events []byte, offset uint64) (sent []byte) {
	const headerSize, checksumSize = 19, 4
	for len(events) >= headerSize+checksumSize {
		size := min(max(int(binary.LittleEndian.Uint32(events[9:])), headerSize+checksumSize), len(events), maxFrame-2)
		sent = append(binary.LittleEndian.AppendUint32(sent, uint32(size+1)), replyOK)
		start := len(sent)
		sent, events, offset = append(sent, events[:size-checksumSize]...), events[size:], offset+uint64(size)
		binary.LittleEndian.PutUint32(sent[start+13:], uint32(offset))
		sent = binary.LittleEndian.AppendUint32(sent, crc32.ChecksumIEEE(sent[start:]))
	}
	return sent
}

func layoutOfMap(logged *binlog.Table) *rowLayout {
	shape, table := &tableShape{Table: logged}, &schemas.Table{Name: logged.Name}
	for _, c := range logged.Columns {
		charset := cmp.Or(map[int]string{binaryCharset: "binary", 8: "latin1", 54: "utf16"}[c.Collation], "utf8mb4")
		column := fieldOf(c, charset).column()
		column.Name = c.Name
		shape.charsets, table.Columns = append(shape.charsets, charset), append(table.Columns, column)
	}
	return newRowLayout(shape, table, zeroDateIsNull, false)
}

// replayLog decodes each new row that a server sends. It ends without an error when the server hangs up.
func replayLog(sent []byte, mariaDB bool, visit func(t *schemas.Table, row []byte, whole bool)) (binlog.Place, error) {
	stream, received := binlog.NewStream(), make(chan struct{})
	go func() {
		defer close(received)
		stream.Receive(bytes.NewReader(sent))
	}()
	reader := binlog.NewReader(stream, binlog.Place{}, mariaDB)
	defer func() {
		stream.Close()
		<-received
		reader.Release()
	}()
	var layout *rowLayout
	var logged *binlog.Table
	var row []byte
	for {
		step, err := reader.Next(time.Time{}, nil)
		if step == binlog.Ran {
			reader.Statement.Verb()
			reader.Statement.Truncated()
		}
		for rows := &reader.Rows; err == nil && rows.More(); {
			if err = rows.Next(); err != nil || rows.Operation == binlog.Delete {
				continue
			}
			if rows.Table != logged {
				logged, layout = rows.Table, layoutOfMap(rows.Table)
			}
			var whole bool
			row, whole, err = layout.appendNew(row[:0], rows)
			visit(layout.table, row, whole)
		}
		if _, hungUp := errors.AsType[binlog.ConnectionError](err); hungUp {
			return reader.Place, nil
		}
		if err != nil {
			return reader.Place, err
		}
	}
}

func countRows(sent []byte, mariaDB bool) (rows int, end binlog.Place, err error) {
	end, err = replayLog(sent, mariaDB, func(*schemas.Table, []byte, bool) { rows++ })
	return rows, end, err
}

func TestRecordedLogsAreReadAcrossFourGiB(t *testing.T) {
	const start = 1<<32 - 2000
	for name, want := range map[string]int{"mysql": 7, "mariadb": 7} {
		events := recordedLog(t, name)
		rows, end, err := countRows(asSent(events, start), name == "mariadb")
		dbtest.Check(t, err)
		dbtest.Equal(t, name+"'s rows and end", []uint64{uint64(rows), end.Offset}, []uint64{uint64(want), start + uint64(len(events))})
	}
}

func TestDamagedLogStops(t *testing.T) {
	events := recordedLog(t, "lineitem")
	sent := asSent(events, 4)
	sent[bytes.Index(sent, []byte("DELIVER"))]++
	rows, _, err := countRows(sent, false)
	dbtest.Mentions(t, err, "wrong checksum")
	dbtest.Equal(t, "rows", rows, 0)

	second := binary.LittleEndian.Uint32(events[9:])
	events[second+4] = 99
	_, _, err = countRows(asSent(events, 4), false)
	dbtest.Mentions(t, err, "event of type 99")
}

func FuzzBinlog(f *testing.F) {
	f.Add(recordedLog(f, "mysql"), false)
	f.Add(recordedLog(f, "mariadb"), true)
	f.Fuzz(func(t *testing.T, events []byte, mariaDB bool) {
		// An event gets the room that it states, and so does zstd's window.
		fuzztest.Bounded(t, 8*binlog.MaxEventBytes+10_000*len(events), func() { replayAnything(t, events, mariaDB) })
	})
}

func replayAnything(t *testing.T, events []byte, mariaDB bool) {
	_, _ = replayLog(asSent(events, 4), mariaDB, func(table *schemas.Table, row []byte, _ bool) {
		fuzztest.ValidRows(t, &schemas.Batch{Table: table, Data: row, Ends: []int{len(row)}})
	})
}

func TestChangedLogGivesOnlyValidRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"mysql", "mariadb"} {
		recorded := recordedLog(t, name)
		for range 1500 {
			events := slices.Clone(recorded)
			for range 1 + random.IntN(3) {
				events[random.IntN(len(events))] = []byte{0, 1, 255, 254, byte(random.IntN(256))}[random.IntN(5)]
			}
			replayAnything(t, events, name == "mariadb")
		}
	}
}

// lineitems is a log of that many transactions of 50 rows.
func lineitems(t testing.TB, transactions int) (sent []byte, rows int) {
	return asSent(slices.Repeat(recordedLog(t, "lineitem"), transactions), 4), 50 * transactions
}

func TestDecodingAllocatesNothingForARow(t *testing.T) {
	sent, want := lineitems(t, 1000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rows := 0
	_, err := replayLog(sent, false, func(_ *schemas.Table, _ []byte, whole bool) {
		if whole {
			rows++
		}
	})
	runtime.ReadMemStats(&after)
	dbtest.Check(t, err)
	if allocations := after.Mallocs - before.Mallocs; rows != want || allocations > 5000 {
		t.Errorf("%d of %d rows were whole, with %d allocations", rows, want, allocations)
	}
}

// BenchmarkBinlog goes from the packets to Avro.
func BenchmarkBinlog(b *testing.B) {
	sent, rows := lineitems(b, 2000)
	b.ReportAllocs()
	b.SetBytes(int64(len(sent)))
	for b.Loop() {
		_, _, err := countRows(sent, false)
		dbtest.Check(b, err)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}
