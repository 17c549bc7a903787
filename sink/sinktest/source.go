package sinktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	lanes     = 3 // and as many partitions
	batchRows = 100
	topicName = "shop.items"
	topicID   = "first-incarnation"
)

// source is a log of records, which each attempt reads from its sink's position.
// A record is its fields joined by "|", the first of them a number that chooses
// the lane. A leading "-" makes it a tombstone, and missing fields are NULL.
type source struct {
	*testing.T
	Target
	log []string
}

// progress is how many of each lane's records have been read.
type progress [lanes]int64

func laneOf(record string) int {
	id, _, _ := strings.Cut(strings.TrimPrefix(record, "-"), "|")
	number, _ := strconv.Atoi(id) // the suite's own records have one
	return number % lanes
}

func progressOver(records []string) (p progress) {
	for _, record := range records {
		p[laneOf(record)]++
	}
	return p
}

func (s *source) add(records ...string) { s.log = append(s.log, records...) }

func (s *source) end() progress { return progressOver(s.log) }

func (s *source) position(p progress) offsets.Position {
	if !s.FromTable {
		return offsets.Position{Topic: &offsets.Topic{Name: topicName, ID: topicID, Next: p[:]}}
	}
	var rows int64
	for _, count := range p {
		rows += count
	}
	return offsets.Position{Table: &offsets.Table{Snapshot: &offsets.Snapshot{Rows: rows}}}
}

// progressAt is the reverse of position.
func (s *source) progressAt(position offsets.Position) (p progress) {
	s.Helper()
	switch {
	case position.IsZero():
	case s.FromTable && position.Table != nil && position.Table.Snapshot != nil:
		p = progressOver(s.log[:position.Table.Snapshot.Rows])
	case !s.FromTable && position.Topic != nil && position.Topic.Name == topicName && position.Topic.ID == topicID:
		copy(p[:], position.Topic.Next)
	default:
		s.Fatalf("the sink gave a position that it was never given: %+v", position)
	}
	return p
}

func (s *source) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// wantRows compares what a reader sees with rows such as "1|a".
func (s *source) wantRows(columns string, want ...string) {
	s.Helper()
	var got []string
	for _, row := range s.Read(strings.Split(columns, "|")) {
		got = append(got, strings.Join(row, "|"))
	}
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if !slices.Equal(got, want) {
		s.Fatalf("a reader sees %d rows %.300s\nwant %d rows %.300s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// attempt is the life of one sink.
type attempt struct {
	*source
	sink stream.Sink
	// ctx outlives the test, so that its end cannot stop a goroutine that Close should have.
	ctx    context.Context
	plan   stream.Plan
	next   progress
	closed bool
}

// newAttempt takes columns such as "id long". A column named id is the key.
func (s *source) newAttempt(columns []string) *attempt {
	s.Helper()
	table := &schemas.Table{Name: "items"}
	for i, column := range columns {
		name, typeName, _ := strings.Cut(column, " ")
		columnType, err := schemas.ParseType(typeName)
		s.must(err)
		table.Columns = append(table.Columns, schemas.Column{Name: name, Type: columnType})
		if name == "id" {
			table.Key, table.Mutable = []int{i}, true
		}
	}
	a := &attempt{source: s, sink: s.NewSink(), ctx: context.Background(), plan: stream.Plan{Table: table, Lanes: lanes}}
	if !s.FromTable {
		a.plan.Topic, a.plan.TopicID, a.plan.Partitions = topicName, topicID, lanes
	}
	s.Cleanup(a.close)
	return a
}

// open starts an attempt, which must resume at that point.
func (s *source) open(columns []string, want progress) *attempt {
	s.Helper()
	a := s.newAttempt(columns)
	s.must(a.check())
	s.must(a.open())
	if a.next != want {
		s.Fatalf("the sink resumes at %v, and its last commit was at %v", a.next, want)
	}
	return a
}

// load is a whole attempt, which stores more records.
func (s *source) load(columns []string, records ...string) {
	s.Helper()
	a := s.open(columns, s.end())
	s.add(records...)
	a.finish()
}

func (a *attempt) check() error {
	_, err := a.sink.Check(a.ctx, a.plan)
	return err
}

func (a *attempt) open() error {
	a.Helper()
	position, err := a.sink.Open(a.ctx, a.plan)
	if err == nil {
		a.next = a.progressAt(position)
	}
	return err
}

// write sends the rest of the log, on all lanes at once.
func (a *attempt) write() error {
	var partitions [lanes][]string
	for _, record := range a.log {
		partitions[laneOf(record)] = append(partitions[laneOf(record)], record)
	}
	var writers errgroup.Group
	for lane, records := range partitions {
		writers.Go(func() error {
			for some := range slices.Chunk(records[a.next[lane]:], batchRows) {
				if err := a.writeBatch(lane, some); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return writers.Wait()
}

func (a *attempt) writeBatch(lane int, records []string) error {
	b := &schemas.Batch{Table: a.plan.Table, Partition: lane}
	for i, record := range records {
		if err := appendRecord(b, record); err != nil {
			return err
		}
		if !a.FromTable {
			b.Offsets = append(b.Offsets, a.next[lane]+int64(i))
		}
	}
	before := bytes.Clone(b.Data)
	if err := a.sink.Write(a.ctx, lane, b); err != nil {
		return err
	}
	if !bytes.Equal(b.Data, before) {
		return errors.New("the sink changed a batch")
	}
	// A source reuses its batch, so a sink that kept this one would store the wrong rows.
	clear(b.Data)
	clear(b.Ends)
	clear(b.Deleted)
	clear(b.Offsets)
	a.next[lane] += int64(len(records))
	return nil
}

func appendRecord(b *schemas.Batch, record string) (err error) {
	record, deleted := strings.CutPrefix(record, "-")
	fields := strings.Split(record, "|")
	for i, c := range b.Table.Columns {
		if i >= len(fields) {
			b.Data = schemas.AppendNull(b.Data)
			continue
		}
		b.Data, err = schemas.Parser(c.Type)(b.Data, []byte(fields[i]))
		if err != nil {
			return err
		}
	}
	b.Deleted = append(b.Deleted, deleted)
	b.EndRow()
	return nil
}

// writeUncommitted is write, and then gets the rows as near to the target as they go without a commit.
func (a *attempt) writeUncommitted() {
	a.Helper()
	a.must(a.write())
	if a.Flush != nil {
		a.must(a.Flush(a.sink))
	}
}

// commit stores the rest of the log.
func (a *attempt) commit() error {
	if err := a.write(); err != nil {
		return err
	}
	return a.sink.Commit(a.ctx, a.position(a.next))
}

// finish stores the rest of the log and ends the attempt. Readers must then see all of it.
func (a *attempt) finish() {
	a.Helper()
	a.must(a.commit())
	a.must(a.sink.Finish(a.ctx))
	a.closed = true
	a.must(a.sink.Close())
}

// close ends an attempt that has not finished. The pipeline only logs an error of that.
func (a *attempt) close() {
	if !a.closed {
		a.closed = true
		_ = a.sink.Close()
	}
}
