package parquet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	// A row group ends at the first of these limits.
	rowGroupBytes             = 16 << 20
	rowGroupUncompressedBytes = 128 << 20
	rowGroupRows              = 1 << 20

	// leastRowGroupBytes keeps a Limit from making a file mostly footer.
	leastRowGroupBytes = 512 << 10

	// openPagesBytes is shared between the columns' open pages.
	openPagesBytes = 4 << 20

	// createdBy has no version on purpose. Old Hive then ignores the statistics of
	// strings and decimals, which it would compare wrongly.
	createdBy = "Ladle"
)

type writer struct {
	*layout
	out     output
	columns []columnWriter
	rows    int64 // in the open row group
	full    int64 // the size at which it ends
	groups  []pq.RowGroup
	indexes []pageIndex // one for each column of each group
	held    int         // about the memory that groups and indexes take
	err     error       // the first failure
}

type pageIndex struct {
	bounds  pq.ColumnIndex // empty if it cannot be given
	offsets pq.OffsetIndex
}

// NewWriter starts a file. Nothing is written until a row group is full or the file is closed.
func (f *Format) NewWriter(w io.Writer, t *schemas.Table) (format.Writer, error) {
	l, err := f.layoutOf(t)
	if err != nil {
		return nil, err
	}
	columns := make([]columnWriter, len(l.columns))
	for i := range columns {
		columns[i] = newColumnWriter(&l.columns[i], f.codec, pageShare(openPagesBytes, len(columns)))
	}
	return &writer{layout: l, out: output{file: w}, columns: columns, full: rowGroupBytes}, nil
}

func pageShare(bytes, columns int) int { return min(max(bytes/columns, 4<<10), 1<<20) }

// Limit makes row groups and pages smaller, so that the writer holds about that many bytes.
func (w *writer) Limit(bytes int) {
	w.full = int64(min(max(bytes/2, leastRowGroupBytes), rowGroupBytes))
	// Beside its open page, a column has room for it to grow in, and a dictionary with its lookup table.
	for i := range w.columns {
		w.columns[i].pageBytes = pageShare(min(bytes/8, openPagesBytes), len(w.columns))
	}
}

// Write fails for good after its first error, since the columns may then differ in length.
func (w *writer) Write(b *schemas.Batch) error {
	s := scratchPool.Get()
	defer s.release()
	for first := 0; first < b.Len() && w.err == nil; first += blockRows {
		w.err = w.addBlock(b, first, s)
	}
	return w.err
}

func (w *writer) addBlock(b *schemas.Batch, first int, s *scratch) error {
	s.block.load(b, first)
	w.rows += int64(len(s.block.places))
	var size, uncompressed int64
	for i := range w.columns {
		c := &w.columns[i]
		if !s.block.next(c.kind) {
			return schemas.ErrMalformedRow
		}
		if place, err := c.add(&s.block); err != nil {
			return &schemas.ValueError{Table: w.table.Name, Column: c.element.Name, Where: b.Where(first + s.block.rowOf(place)), Err: err}
		}
		if c.pageFull() {
			if err := c.finishPage(s); err != nil {
				return err
			}
		}
		size, uncompressed = size+int64(c.chunk.data.size), uncompressed+c.chunk.uncompressed
	}
	if !s.block.finished(b, first) {
		return schemas.ErrMalformedRow
	}
	if size >= w.full || uncompressed >= rowGroupUncompressedBytes || w.rows >= rowGroupRows {
		return w.out.with(s, func() error { return w.finishRowGroup(s) })
	}
	return nil
}

func (w *writer) finishRowGroup(s *scratch) error {
	if w.rows == 0 {
		return nil
	}
	group := pq.RowGroup{
		Columns: make([]pq.ColumnChunk, len(w.columns)), NumRows: w.rows, FileOffset: w.out.offset, Ordinal: int16(len(w.groups)),
	}
	indexes := make([]pageIndex, len(w.columns))
	for i := range w.columns {
		c := &w.columns[i]
		var err error
		if group.Columns[i], err = c.finishChunk(&w.out, s, &indexes[i]); err != nil {
			return err
		}
		group.TotalByteSize += group.Columns[i].MetaData.TotalUncompressedSize
		w.held += 800 + 128*len(indexes[i].offsets.PageLocations)
	}
	group.TotalCompressedSize = w.out.offset - group.FileOffset
	w.groups, w.indexes, w.rows = append(w.groups, group), append(w.indexes, indexes...), 0
	return nil
}

func (w *writer) Buffered() int {
	size := w.held
	for i := range w.columns {
		size += 500 + w.columns[i].memory()
	}
	return size
}

func (w *writer) Lossy() int64 { return 0 }

func (w *writer) Close() error {
	if w.err != nil {
		return w.err
	}
	s := scratchPool.Get()
	defer s.release()
	err := w.out.with(s, func() error {
		if err := w.finishRowGroup(s); err != nil {
			return err
		}
		return w.writeFooter(s)
	})
	*w = writer{err: err}
	if err == nil {
		w.err = errors.New("the Parquet file is already closed")
	}
	return err
}

func (w *writer) writeFooter(s *scratch) (err error) {
	put := func(structure any) (offset int64, length int32) {
		data, marshalErr := s.marshal(structure)
		offset, err = w.out.offset, errors.Join(err, marshalErr)
		w.out.write(data)
		return offset, int32(len(data))
	}
	width := len(w.columns)
	for i := range w.indexes {
		if chunk := &w.groups[i/width].Columns[i%width]; len(w.indexes[i].bounds.NullPages) > 0 {
			chunk.ColumnIndexOffset, chunk.ColumnIndexLength = put(&w.indexes[i].bounds)
		}
	}
	for i := range w.indexes {
		chunk := &w.groups[i/width].Columns[i%width]
		chunk.OffsetIndexOffset, chunk.OffsetIndexLength = put(&w.indexes[i].offsets)
	}
	footer := pq.FileMetaData{
		Version: 1, Schema: w.schema, RowGroups: w.groups, KeyValueMetadata: w.metadata, CreatedBy: createdBy,
		ColumnOrders: slices.Repeat([]pq.ColumnOrder{{Value: &pq.TypeDefinedOrder{}}}, width),
	}
	for _, group := range w.groups {
		footer.NumRows += group.NumRows
	}
	_, length := put(&footer)
	w.out.write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), magic...))
	return err
}

// output counts the bytes of the file, and joins small writes.
type output struct {
	file   io.Writer
	buffer *bufio.Writer // only during with
	offset int64
}

// with lends the output a buffer for the writes that do makes, and reports their first error.
func (o *output) with(s *scratch, do func() error) error {
	o.buffer = s.buffer
	o.buffer.Reset(o.file)
	defer o.buffer.Reset(nil)
	if o.offset == 0 {
		o.write([]byte(magic))
	}
	if err := do(); err != nil {
		return err
	}
	return o.buffer.Flush()
}

func (o *output) write(data []byte) {
	_, _ = o.buffer.Write(data) // Flush repeats the error
	o.offset += int64(len(data))
}

// scratch is memory that a writer needs only during a call, so that thousands
// of open files can share a few.
type scratch struct {
	block         block
	keys          []int64
	indexes       []int32
	page, encoded []byte
	buffer        *bufio.Writer
	thrift        bytes.Buffer
	encoder       *thrift.Encoder
}

var scratchPool = typed.Pool[*scratch]{New: func() *scratch {
	s := &scratch{buffer: bufio.NewWriterSize(nil, 64<<10)}
	s.encoder = thrift.NewEncoder(new(thrift.CompactProtocol).NewWriter(&s.thrift))
	return s
}}

// marshal returns bytes that last until its next call.
func (s *scratch) marshal(structure any) ([]byte, error) {
	s.thrift.Reset()
	err := s.encoder.Encode(structure)
	return s.thrift.Bytes(), err
}

func (s *scratch) release() {
	s.block.data, s.page, s.encoded = reusable(s.block.data), reusable(s.page), reusable(s.encoded)
	scratchPool.Put(s)
}

// reusable empties a buffer, and lets go of one that a huge value made large.
func reusable(buffer []byte) []byte {
	if cap(buffer) > 4<<20 {
		return nil
	}
	return buffer[:0]
}
