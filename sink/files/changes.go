package files

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/partfiles"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/schemas"
)

// A file of changes is a run of blocks, each after its length and checksum. The
// first holds the table's schema. Each other holds a batch: for every row its
// offset, its length doubled plus one for a tombstone, and its bytes. The
// manifest's version covers this layout.
const blockHeader = 8

// changeWriter writes one lane's changes of one commit.
type changeWriter struct {
	stage *stage
	out   *partfiles.Output
	rows  int64
	block []byte
}

func (w *changeWriter) write(b *schemas.Batch) (err error) {
	if w.out == nil {
		if w.out, err = w.stage.Create(); err != nil {
			return err
		}
		if err := w.writeBlock([]byte(b.Table.Avro())); err != nil {
			return err
		}
	}
	w.block = w.block[:0]
	for i := range b.Len() {
		row, offset := b.Row(i), int64(0)
		if len(b.Offsets) > 0 {
			offset = b.Offsets[i]
		}
		size := uint64(len(row)) << 1
		if b.IsDeleted(i) {
			size |= 1
		}
		w.block = append(binary.AppendUvarint(binary.AppendVarint(w.block, offset), size), row...)
	}
	w.rows += int64(b.Len())
	return w.writeBlock(w.block)
}

func (w *changeWriter) writeBlock(block []byte) error {
	var header [blockHeader]byte
	binary.LittleEndian.PutUint32(header[:], uint32(len(block)))
	binary.LittleEndian.PutUint32(header[4:], crc32.ChecksumIEEE(block))
	_, _ = w.out.Write(header[:]) // the next write repeats the error
	_, err := w.out.Write(block)
	return err
}

// end finishes the open file, if any. After an earlier error, it only closes it.
func (w *changeWriter) end(earlier error) (dataset.Changes, error) {
	out, rows := w.out, w.rows
	if out == nil {
		return dataset.Changes{}, earlier
	}
	w.out, w.rows, w.block = nil, 0, nil
	return dataset.Changes{Name: out.Name, Rows: rows}, out.End(earlier)
}

var errDamagedChanges = errors.New("a file of unmerged changes is damaged; rebuild the table with ladle replay" + remedy.ReplayEffect)

// readChanges passes on the changes in order, as rows of a table.
func (s *stage) readChanges(ctx context.Context, all []dataset.Changes, as *schemas.Table, emit func(*schemas.Batch) error) error {
	err := readChangeFiles(ctx, all, func(c dataset.Changes) (fs.File, error) { return s.open(c.Name) }, as, emit)
	if errors.Is(err, errDamagedChanges) {
		return fmt.Errorf("%s: %w", s.target, err)
	}
	return err
}

// ReadChanges passes on a directory's unmerged changes, with their offsets, as rows of Manifest.Table.
func ReadChanges(ctx context.Context, l *dataset.Listing, emit func(*schemas.Batch) error) error {
	open := func(c dataset.Changes) (fs.File, error) { return l.FS.Open(l.ChangesPath(c)) }
	return readChangeFiles(ctx, l.Manifest.Changes, open, l.Manifest.Table, emit)
}

func readChangeFiles(ctx context.Context, all []dataset.Changes, open func(dataset.Changes) (fs.File, error), as *schemas.Table,
	emit func(*schemas.Batch) error,
) error {
	reader := changeReader{in: bufio.NewReaderSize(nil, readBuffer(all))}
	for _, changes := range all {
		file, err := open(changes)
		if err != nil {
			return err
		}
		reader.in.Reset(io.NewSectionReader(file, 0, file.Size()))
		reader.left = file.Size()
		err = reader.read(ctx, changes.Rows, as, emit)
		_ = file.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

type changeReader struct {
	in    *bufio.Reader
	left  int64
	block []byte
	batch schemas.Batch
}

func (r *changeReader) read(ctx context.Context, rows int64, as *schemas.Table, emit func(*schemas.Batch) error) (err error) {
	if err := r.nextBlock(); err != nil {
		return err
	}
	b := &r.batch
	if b.Table, err = schemas.ParseAvro(string(r.block)); err != nil {
		return err
	}
	projection := schemas.NewProjection(b.Table, as)
	for ; rows > 0 && ctx.Err() == nil; rows -= int64(b.Len()) {
		if err := r.nextBlock(); err != nil {
			return err
		}
		b.Reset()
		for data := r.block; len(data) > 0; {
			offset, first := binary.Varint(data)
			size, second := binary.Uvarint(data[first:])
			end := first + second + int(size>>1)
			b.Data, b.Offsets, b.Deleted = append(b.Data, data[first+second:end]...), append(b.Offsets, offset), append(b.Deleted, size&1 == 1)
			b.EndRow()
			data = data[end:]
		}
		projected, err := projection.Apply(b)
		if err != nil {
			return err
		}
		if err := emit(projected); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (r *changeReader) nextBlock() error {
	var header [blockHeader]byte
	r.left -= blockHeader
	if r.left < 0 {
		return errDamagedChanges
	}
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return err
	}
	size := int(binary.LittleEndian.Uint32(header[:]))
	r.left -= int64(size)
	if r.left < 0 {
		return errDamagedChanges
	}
	r.block = slices.Grow(r.block[:0], size)[:size]
	if _, err := io.ReadFull(r.in, r.block); err != nil {
		return err
	}
	if size == 0 || crc32.ChecksumIEEE(r.block) != binary.LittleEndian.Uint32(header[4:]) {
		return errDamagedChanges
	}
	return nil
}

// readBuffer is small for a few changes, since a sink may merge after every commit.
func readBuffer(all []dataset.Changes) int {
	const usualRowBytes, most = 256, 128 << 10
	return int(min((&dataset.Manifest{Changes: all}).Unmerged()*usualRowBytes, most))
}
