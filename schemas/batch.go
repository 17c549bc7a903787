package schemas

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	// BatchBytes is the size at which a batch is full. One larger row still fits.
	BatchBytes = 512 << 10
	// MaxRowBytes is the largest row that Ladle carries.
	MaxRowBytes = 64 << 20
)

// Batch is a run of rows in one reused buffer. To add a row, append its fields
// to Data and call EndRow.
type Batch struct {
	Table *Table
	Data  []byte
	Ends  []int // where each row ends in Data

	// Deleted is empty, or says for each row whether it is a tombstone: a row
	// with its key set and NULL elsewhere.
	Deleted []bool
	// Changes is empty, or says for each row how it came about. Only a topic stores it.
	Changes []Change
	// Offsets is empty, or gives each row's place in its topic partition or file.
	Offsets   []int64
	Partition int // of the topic that the rows came from
	// Locate, when set, turns one of Offsets into words, such as "a.csv line 7".
	// It may be slow, and stays usable after the batch is reused.
	Locate func(offset int64) string
	// Lossy counts the values changed by a rule that the user chose, such as a
	// zero date made NULL.
	Lossy int
	// Fresh promises that no row here has the key of an earlier row of the
	// stream, as in a snapshot, so a sink need not look for a version to replace.
	Fresh bool
}

var batchPool = typed.Pool[*Batch]{New: func() *Batch { return new(Batch) }}

// NewBatch is an empty batch, with the buffers of a released one if possible.
func NewBatch(t *Table) *Batch {
	b := batchPool.Get()
	b.Reset()
	b.Table, b.Partition, b.Locate, b.Fresh = t, 0, nil, false
	return b
}

// Release hands the buffers to a later NewBatch.
func (b *Batch) Release() {
	if cap(b.Data) <= 4*BatchBytes { // do not keep what one huge row needed
		batchPool.Put(b)
	}
}

// Reset drops the rows and keeps the buffers.
func (b *Batch) Reset() {
	b.Data, b.Ends, b.Deleted, b.Offsets, b.Lossy = b.Data[:0], b.Ends[:0], b.Deleted[:0], b.Offsets[:0], 0
	b.Changes = b.Changes[:0]
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Ends) }

// Full reports whether the batch should be passed on.
func (b *Batch) Full() bool { return len(b.Data)+8*len(b.Ends) >= BatchBytes }

// EndRow closes the row that was appended to Data.
func (b *Batch) EndRow() { b.Ends = append(b.Ends, len(b.Data)) }

// DropOpenRow removes what was appended since the last EndRow.
func (b *Batch) DropOpenRow() { b.Data = b.Data[:b.start(len(b.Ends))] }

// Row is the bytes of row i.
func (b *Batch) Row(i int) []byte { return b.Data[b.start(i):b.Ends[i]] }

func (b *Batch) start(i int) int {
	if i == 0 {
		return 0
	}
	return b.Ends[i-1]
}

// IsDeleted reports whether row i is a tombstone.
func (b *Batch) IsDeleted(i int) bool { return len(b.Deleted) > 0 && b.Deleted[i] }

// Where names row i for a message, by its key and its place as far as known.
func (b *Batch) Where(i int) string {
	var parts []string
	if b.Locate != nil && len(b.Offsets) > 0 {
		parts = append(parts, b.Locate(b.Offsets[i]))
	}
	values := make([]Value, len(b.Table.Columns))
	if b.Table.Decode(b.Row(i), values) == nil && (len(b.Table.Key) > 0 || len(parts) == 0) {
		parts = append(parts, b.Table.DescribeKey(values))
	}
	return strings.Join(parts, ", ")
}

// DescribeKey names a decoded row for a message, as in "key id=7". Without a
// key it shows the first column.
func (t *Table) DescribeKey(values []Value) string {
	lead, key := "key ", t.Key
	if len(key) == 0 {
		lead, key = "the row with ", []int{0}
	}
	parts := make([]string, len(key))
	for i, k := range key {
		parts[i] = t.Columns[k].Name + "=" + Show(t.Columns[k].Type, values[k])
	}
	return lead + strings.Join(parts, ", ")
}

// Show is a value as it appears in a message: on one line, and cut short.
func Show(t Type, v Value) string {
	switch {
	case v.Null:
		return "NULL"
	case t.Kind == String:
		return Quote(v.Bytes)
	}
	return fmt.Sprintf("%.80s", Formatter(t)(nil, v))
}

// Quote is text as it appears in a message: quoted, and cut short.
func Quote(text []byte) string {
	const most = 60
	if utf8.RuneCount(text) > most {
		return fmt.Sprintf("%.*q...", most, text)
	}
	return fmt.Sprintf("%q", text)
}

// ValueError says which value could not be carried exactly.
type ValueError struct {
	Table, Column string
	Where         string // from Batch.Where or Table.DescribeKey
	Err           error  // the cause and the way out
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("table %s, column %s, %s: %v", e.Table, e.Column, e.Where, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }
