package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go/format"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/compress"
	"github.com/ladle-cdc/ladle/schemas"
)

// maxPageValues bounds the memory of a page that decodes to far more than its size.
const maxPageValues = 1 << 24

// columnReader reads one column chunk, a page at a time.
type columnReader struct {
	// The open page.
	row, rows int
	value     int
	hasNulls  bool
	indexed   bool
	ascii     bool // it is text, and has only such bytes
	levels    []int32
	indexes   []int32
	page      vector

	dictionary      vector
	isText          bool
	dictionaryASCII bool
	element         *pq.SchemaElement
	input           window
	decompress      compress.BlockDecoder
	pageLimit       int64 // in bytes
	unread          int64 // rows in later pages
}

// open prepares to read a chunk, that share of it at a time.
func (c *columnReader) open(file format.File, element *pq.SchemaElement, chunk *columnChunk, rows int64, share float64, memory *pageBudget) error {
	meta := &chunk.MetaData
	start, size := meta.DataPageOffset, meta.TotalCompressedSize
	if meta.DictionaryPageOffset > 0 && meta.DictionaryPageOffset < start {
		start = meta.DictionaryPageOffset
	}
	c.decompress = decompressors[meta.Codec]
	switch {
	case chunk.FilePath != "":
		return errors.New("its values are in another file; read that file instead")
	case c.decompress == nil:
		return fmt.Errorf("the codec %s cannot be read; write the file with snappy, gzip or zstd", meta.Codec)
	case start < 0 || size <= 0 || size > file.Size-start || meta.Type != element.Type.V:
		return damaged("the footer describes the column wrongly")
	}
	c.element, c.unread = element, rows
	c.page.memory, c.page.joined, c.dictionary.memory = reservation{budget: memory}, reservation{budget: memory}, reservation{budget: memory}
	c.pageLimit = max(meta.TotalUncompressedSize, 16<<20) // some writers count too little
	c.input = window{file: file, next: start, end: start + size, step: int(max(float64(size)*min(share, 1), 4<<10)), data: c.input.data}
	return nil
}

func (c *columnReader) nextValue() schemas.Value {
	from, i := &c.page, c.value
	c.value++
	if c.indexed {
		from, i = &c.dictionary, int(c.indexes[i])
	}
	if len(from.ints) > 0 {
		return schemas.Value{Int: from.ints[i]}
	}
	return schemas.Value{Bytes: from.data[from.offsets[i]+from.gap : from.offsets[i+1]]}
}

// nextPage opens the next data page that has rows.
func (c *columnReader) nextPage() error {
	for c.row, c.rows, c.value = 0, 0, 0; c.rows == 0; {
		header, body, err := c.readPage()
		if err != nil {
			return err
		}
		err = c.decodePage(header, body)
		if _, tooLarge := errors.AsType[budgetError](err); tooLarge {
			return err
		}
		if err != nil {
			return damaged("a page cannot be read (%v)", err)
		}
		if header.Type == pq.DictionaryPage {
			c.dictionaryASCII = c.isText && isASCII(c.dictionary.data)
		}
	}
	c.ascii = c.indexed && c.dictionaryASCII || !c.indexed && c.isText && isASCII(c.page.data)
	return nil
}

func (c *columnReader) readPage() (*pq.PageHeader, []byte, error) {
	for want := 1 << 10; ; want *= 16 { // a header is as long as the statistics in it
		data, err := c.input.peek(want)
		if err != nil {
			return nil, nil, err
		}
		header := new(pq.PageHeader)
		length, err := unmarshal(data, header)
		if (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)) && len(data) >= want && want < 16<<20 {
			continue
		}
		if err != nil {
			return nil, nil, damaged("a page header cannot be read (%v)", err)
		}
		size, whole := int(header.CompressedPageSize), int(header.UncompressedPageSize)
		if min(size, whole) < 0 || int64(whole) > c.pageLimit {
			return nil, nil, damaged("a page has an impossible size")
		}
		values := max(header.DataPageHeader.V.NumValues, header.DataPageHeaderV2.V.NumValues, header.DictionaryPageHeader.V.NumValues)
		if max(size, whole) > compress.MaxBlockBytes || values > maxPageValues {
			return nil, nil, fmt.Errorf("a page is over the limit of %d MiB or %d values; write the file with smaller pages",
				compress.MaxBlockBytes>>20, maxPageValues)
		}
		into := &c.page
		if header.Type == pq.DictionaryPage {
			into = &c.dictionary
		}
		if err := into.memory.grow(int64(whole) + bytesPerValue*int64(values)); err != nil {
			return nil, nil, err
		}
		if data, err = c.input.peek(length + size); err != nil {
			return nil, nil, err
		}
		if len(data) < length+size {
			return nil, nil, damaged("a page is cut short")
		}
		body := data[length : length+size]
		c.input.used += length + size
		if header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
			return nil, nil, damaged("a page does not match its checksum")
		}
		return header, body, nil
	}
}

func (c *columnReader) decodePage(header *pq.PageHeader, body []byte) (err error) {
	defer recoverInto(&err)
	size := int(header.UncompressedPageSize)
	switch {
	case header.Type == pq.DictionaryPage && header.DictionaryPageHeader.Valid:
		if body, err = c.dictionary.load(c.decompress, body, size); err != nil {
			return err
		}
		return c.dictionary.decode(c.element, pq.Plain, body, int(header.DictionaryPageHeader.V.NumValues))

	case header.Type == pq.DataPage && header.DataPageHeader.Valid:
		h := &header.DataPageHeader.V
		if body, err = c.page.load(c.decompress, body, size); err != nil {
			return err
		}
		var levels []byte
		if c.element.RepetitionType.V == pq.Optional {
			if h.DefinitionLevelEncoding != pq.RLE {
				return fmt.Errorf("its NULLs have the obsolete encoding %s", h.DefinitionLevelEncoding)
			}
			if levels, body, err = cutPrefixed(body); err != nil {
				return err
			}
		}
		return c.decodeRows(int(h.NumValues), levels, h.Encoding, body)

	case header.Type == pq.DataPageV2 && header.DataPageHeaderV2.Valid:
		h := &header.DataPageHeaderV2.V
		start, length := int(h.RepetitionLevelsByteLength), int(h.DefinitionLevelsByteLength)
		if start < 0 || length < 0 || start+length > min(len(body), size) {
			return errShort
		}
		levels, decompress := body[start:start+length], c.decompress
		if h.IsCompressed.Valid && !h.IsCompressed.V || len(body) == start+length {
			decompress = decompressors[pq.Uncompressed]
		}
		if body, err = c.page.load(decompress, body[start+length:], size-start-length); err != nil {
			return err
		}
		return c.decodeRows(int(h.NumValues), levels, h.Encoding, body)

	case header.Type == pq.IndexPage:
		return nil
	}
	return errors.New("it is of no known kind")
}

func (c *columnReader) decodeRows(rows int, levels []byte, encoding pq.Encoding, data []byte) (err error) {
	if rows < 0 || int64(rows) > c.unread {
		return errors.New("it has more rows than its row group")
	}
	count := rows
	if c.element.RepetitionType.V == pq.Optional {
		if c.levels, err = decodeRuns(c.levels, levels, 1, rows, 2); err != nil {
			return err
		}
		for _, level := range c.levels {
			count -= int(1 - level)
		}
	}
	c.rows, c.unread, c.hasNulls = rows, c.unread-int64(rows), count < rows
	c.indexed = encoding == plainDictionary || encoding == pq.RLEDictionary
	switch {
	case count == 0:
		return nil
	case !c.indexed:
		return c.page.decode(c.element, encoding, data, count)
	case len(data) == 0:
		return errShort
	}
	c.indexes, err = decodeRuns(c.indexes, data[1:], int(data[0]), count, c.dictionary.count())
	return err
}

func isASCII(data []byte) bool {
	var bits uint64
	for ; len(data) >= 8 && bits&0x8080808080808080 == 0; data = data[8:] {
		bits |= binary.LittleEndian.Uint64(data)
	}
	for _, b := range data[:min(len(data), 8)] {
		bits |= uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

// cutPrefixed splits off bytes that follow their 32-bit length.
func cutPrefixed(data []byte) (value, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

// window reads a stretch of a file in large steps.
type window struct {
	file      format.File
	next, end int64 // of what has not been fetched
	step      int
	data      []byte
	used      int // of data
}

// peek returns at least n unused bytes, or all that are left.
func (w *window) peek(n int) ([]byte, error) {
	if have := len(w.data) - w.used; have < n && w.next < w.end {
		more := int(min(int64(max(n, w.step)-have), w.end-w.next))
		w.data, w.used = slices.Grow(append(w.data[:0], w.data[w.used:]...), more)[:have+more], 0
		if err := readAt(w.file, w.data[have:], w.next); err != nil {
			return nil, err
		}
		w.next += int64(more)
	}
	return w.data[w.used:], nil
}
