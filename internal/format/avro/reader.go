package avro

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/internal/format/stored"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	partBytes      = 16 << 20
	maxHeaderBytes = 16 << 20
)

type reader struct {
	*Transcoder
	file      format.File
	codec     codec
	marker    []byte
	start     int64 // of the first block
	partBytes int64
	metadata  map[string]string
}

// NewReader reads the header. The table is ignored.
func (f *Format) NewReader(file format.File, _ *schemas.Table) (format.Reader, error) {
	r := &reader{file: file, partBytes: partBytes}
	if err := r.open(); err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	return r, nil
}

func (r *reader) open() (err error) {
	in := &input{file: r.file, step: 16 << 10}
	if start := in.take(min(int64(len(magic)), r.file.Size)); in.err == nil && string(start) != magic {
		return errors.New("it is not an Avro container file: it does not start with Obj")
	}
	text := func() string {
		length := in.long()
		if length > maxHeaderBytes-in.position {
			in.fail("its header is too long")
		}
		return string(in.take(length))
	}
	metadata := map[string]string{}
	for count := in.long(); count != 0; count = in.long() {
		if count < 0 { // then a size in bytes follows
			count = -count
			in.long()
		}
		for ; count > 0 && in.err == nil; count-- {
			key := text()
			metadata[key] = text()
		}
	}
	r.marker = bytes.Clone(in.take(markerSize))
	if in.err != nil {
		return in.err
	}
	r.start, r.metadata = in.position, metadata
	var ok bool
	if r.codec, ok = codecs[cmp.Or(metadata[codecKey], "null")]; !ok {
		return fmt.Errorf("the codec %.40q cannot be read; write the file with deflate, snappy or zstandard", metadata[codecKey])
	}
	if r.start == r.file.Size {
		if err := r.checkWhole(); err != nil {
			return err
		}
	}
	r.Transcoder, err = newTranscoder(metadata[schemaKey], metadata, r.file)
	return err
}

// Twin is the format that writes files just like this one, or nil if another program wrote it.
func (r *reader) Twin() format.Format {
	for _, name := range []string{"none", "gzip", "snappy", "zstd"} {
		if t := r.Table(); codecNames[name] == r.metadata[codecKey] && r.metadata[schemaKey] == t.AvroNamed(fieldNames(t)) {
			return &Format{options: Options{Compression: name}, codec: codecNames[name]}
		}
	}
	return nil
}

func (r *reader) Parts() int { return int(max((r.file.Size-r.start+r.partBytes-1)/r.partBytes, 1)) }

// Read reads the blocks that start in the part's range. Offsets count its rows from 1.
func (r *reader) Read(ctx context.Context, part int, emit func(*schemas.Batch) error, reject func(*schemas.BadRow) error) error {
	from := r.start + int64(part)*r.partBytes
	limit := min(from+r.partBytes, r.file.Size)
	in := &input{file: r.file, position: from - markerSize, step: 512 << 10}
	found := in.skipPast(r.marker, limit)

	name, suffix := r.file.Name, ""
	if part > 0 { // how many rows came before is not known
		suffix = fmt.Sprintf(" after byte %d", in.position)
	}
	rows := format.NewRows(ctx, r.table, func(row int64) string { return fmt.Sprintf("%s row %d%s", name, row, suffix) }, emit, reject)
	defer rows.Release()

	var block []byte
	var count, row int64
	for found && in.position < limit {
		block, count = r.readBlock(in, block)
		if in.err != nil {
			break
		}
		rest := block
		for ; count > 0; count-- {
			start := len(rows.Data)
			var bad *schemas.BadRow
			var ok bool
			if rows.Data, rest, bad, ok = r.transcode(rows.Data, rest); !ok {
				break
			}
			row++
			if err := stored.EndRow(rows, start, row, bad); err != nil {
				return err
			}
		}
		if count > 0 || len(rest) > 0 {
			in.fail("the records do not match the schema in the block that ends")
		}
		found = in.err == nil
	}
	if in.err != nil {
		return fmt.Errorf("%s: %w", name, in.err)
	}
	return rows.Flush()
}

// readBlock replaces buffer with the next block's records, and counts them.
func (r *reader) readBlock(in *input, buffer []byte) ([]byte, int64) {
	count, last := in.count()
	size := in.long()
	switch {
	case count < 0 || size < 0 || size > in.file.Size:
		in.fail("it is cut short, or a block has a wrong size,")
	case size > compress.MaxBlockBytes:
		in.err = fmt.Errorf("a block is over the limit of %d MiB; write the file with smaller blocks", compress.MaxBlockBytes>>20)
	}
	data := in.take(size + markerSize)
	if in.err != nil {
		return buffer, 0
	}
	if !bytes.Equal(data[size:], r.marker) {
		in.fail("a block does not end with the file's marker")
		return buffer, 0
	}
	if in.position == r.file.Size && !last {
		in.err = r.checkWhole()
	}
	buffer, err := r.codec.decompress(buffer[:0], data[:size], compress.MaxBlockBytes)
	if err != nil {
		in.fail(fmt.Sprintf("a block cannot be decompressed (%v)", err))
	}
	return buffer, count
}
