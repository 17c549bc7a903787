package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	pq "github.com/parquet-go/parquet-go/format"
	"github.com/parquet-go/parquet-go/hashprobe"
)

const (
	maxPageRows          = 20_000
	maxDictionaryEntries = 1 << 14
	minDictionaryValues  = 64 // with fewer, a dictionary costs more than it saves
)

// columnValues holds a column's open page, without its NULLs, and its dictionary.
type columnValues interface {
	// add takes the column that the block last read. An error comes with the place of its value.
	add(b *block) (int, error)
	count() int
	size() int
	memory() int

	// keys gives each value a number that equal values share, using spare if needed.
	keys(spare []int64) []int64
	// extendDictionary adds the values with new indexes, making that many entries
	// within limit bytes. It changes nothing if it returns false.
	extendDictionary(keys []int64, indexes []int32, entries, limit int) bool

	appendPage(dst []byte) []byte
	appendDictionary(dst []byte) []byte
	// bounds gives the least and greatest value of a page that has some, as statistics hold them.
	bounds(indexes []int32) (low, high []byte, ok bool)
	compare(a, b []byte) int

	clearPage()
	clearDictionary()
}

// columnWriter builds one column's chunk of each row group. Only the PLAIN and
// dictionary encodings are used, since old Hive and Spark read no others quickly.
type columnWriter struct {
	*storage
	codec     codec
	pageBytes int
	values    columnValues
	levels    []byte
	lookup    *hashprobe.Int64Table // made when first needed
	chunk     chunk
}

// chunk is a column's finished pages in the open row group.
type chunk struct {
	data         spool
	pages        []pq.PageLocation // with offsets into data
	rows         int64
	uncompressed int64
	entries      int // in the dictionary
	indexedPages int // those that use it, which come first
	plainPages   int
	summary
}

func newColumnWriter(s *storage, codec codec, pageBytes int) columnWriter {
	c := columnWriter{storage: s, codec: codec, pageBytes: pageBytes}
	if s.asInt {
		c.values = &intValues{storage: s}
	} else {
		c.values = &bytesValues{storage: s}
	}
	return c
}

func (c *columnWriter) add(b *block) (int, error) {
	c.levels = append(c.levels, b.levels...)
	return c.values.add(b)
}

func (c *columnWriter) pageFull() bool {
	return len(c.levels) >= maxPageRows || len(c.levels)+c.values.size() >= c.pageBytes
}

func (c *columnWriter) memory() int {
	size := cap(c.levels) + c.values.memory() + segmentBytes*len(c.chunk.data.segments)
	if c.lookup != nil {
		size += 20 * c.lookup.Cap()
	}
	return size
}

// finishPage encodes the open page as a version 1 data page.
func (c *columnWriter) finishPage(s *scratch) (err error) {
	if len(c.levels) == 0 {
		return nil
	}
	if s.encoded, err = (&rle.Encoding{BitWidth: 1}).EncodeLevels(s.encoded, c.levels); err != nil {
		return err
	}
	s.page = append(binary.LittleEndian.AppendUint32(s.page[:0], uint32(len(s.encoded))), s.encoded...)
	encoding, indexes := pq.Plain, c.index(s)
	if indexes == nil {
		s.page = c.values.appendPage(s.page)
		c.chunk.plainPages++
	} else {
		width := max(bits.Len(uint(c.chunk.entries-1)), 1)
		if s.encoded, err = (&rle.Encoding{BitWidth: width}).EncodeInt32(s.encoded, indexes); err != nil {
			return err
		}
		encoding, s.page = plainDictionary, append(append(s.page, byte(width)), s.encoded...)
		c.chunk.indexedPages++
	}
	nulls := len(c.levels) - c.values.count()
	c.chunk.addPage(c.values, indexes, nulls, c.element.ConvertedType.Valid)
	c.values.clearPage() // before the next copies are made, in case a value is huge

	start := c.chunk.data.size
	err = c.seal(c.chunk.data.write, s, pq.PageHeader{Type: pq.DataPage, DataPageHeader: thrift.New(pq.DataPageHeader{
		NumValues: int32(len(c.levels)), Encoding: encoding, DefinitionLevelEncoding: pq.RLE, RepetitionLevelEncoding: pq.RLE,
		Statistics: pq.Statistics{NullCount: int64(nulls)},
	})})
	c.chunk.pages = append(c.chunk.pages, pq.PageLocation{
		Offset: int64(start), CompressedPageSize: int32(c.chunk.data.size - start), FirstRowIndex: c.chunk.rows,
	})
	c.chunk.rows += int64(len(c.levels))
	c.levels = c.levels[:0]
	return err
}

// index returns the page's values as dictionary indexes, or nil once the chunk
// has proved too varied for a dictionary.
func (c *columnWriter) index(s *scratch) []int32 {
	count := c.values.count()
	if c.chunk.plainPages > 0 || c.physical() == pq.Boolean || c.chunk.entries == 0 && count < minDictionaryValues {
		return nil
	}
	if c.lookup == nil {
		c.lookup = hashprobe.NewInt64Table(min(count, 256), 0.75)
	}
	s.keys, s.indexes = slices.Grow(s.keys[:0], count), slices.Grow(s.indexes[:0], count+1)[:count]
	keys := c.values.keys(s.keys[:count])
	limit := min(maxDictionaryEntries, c.pageBytes/16, c.chunk.entries+count/2)
	for start := 0; start < count && c.lookup.Len() <= limit; start += 256 {
		end := min(start+256, count)
		c.lookup.Probe(keys[start:end], s.indexes[start:end])
	}
	if c.lookup.Len() > limit || !c.values.extendDictionary(keys, s.indexes, c.lookup.Len(), c.pageBytes) {
		c.lookup = nil
		return nil
	}
	c.chunk.entries = c.lookup.Len()
	return s.indexes
}

// seal writes the page in s.page, compressed and after its header.
func (c *columnWriter) seal(write func([]byte), s *scratch, header pq.PageHeader) (err error) {
	if s.encoded, err = c.codec.compress(s.encoded[:0], s.page); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(s.page)), int32(len(s.encoded))
	header.CRC = int32(crc32.ChecksumIEEE(s.encoded))
	head, err := s.marshal(&header)
	c.chunk.uncompressed += int64(len(head) + len(s.page))
	write(head)
	write(s.encoded)
	return err
}

// finishChunk writes the chunk, describes it, and starts the next one. It puts
// the chunk's page index into the given one.
func (c *columnWriter) finishChunk(out *output, s *scratch, index *pageIndex) (pq.ColumnChunk, error) {
	if err := c.finishPage(s); err != nil {
		return pq.ColumnChunk{}, err
	}
	start := out.offset
	meta := pq.ColumnMetaData{
		Type: c.physical(), Encoding: []pq.Encoding{pq.RLE}, PathInSchema: []string{c.element.Name}, Codec: c.codec.id,
		NumValues: c.chunk.rows, Statistics: c.chunk.statistics(c.physical()),
	}
	if c.chunk.indexedPages > 0 {
		s.page = c.values.appendDictionary(s.page[:0])
		err := c.seal(out.write, s, pq.PageHeader{Type: pq.DictionaryPage, DictionaryPageHeader: thrift.New(
			pq.DictionaryPageHeader{NumValues: int32(c.chunk.entries), Encoding: plainDictionary})})
		if err != nil {
			return pq.ColumnChunk{}, err
		}
		meta.DictionaryPageOffset, meta.Encoding = start, append(meta.Encoding, plainDictionary)
	}
	// Readers skip a row group by its dictionary unless this list shows other pages.
	if c.chunk.plainPages > 0 {
		meta.Encoding = append(meta.Encoding, pq.Plain)
	}
	meta.DataPageOffset = out.offset
	c.chunk.data.drain(out)
	meta.TotalCompressedSize, meta.TotalUncompressedSize = out.offset-start, c.chunk.uncompressed

	for i := range c.chunk.pages {
		c.chunk.pages[i].Offset += meta.DataPageOffset
	}
	index.offsets.PageLocations = c.chunk.pages
	if !c.chunk.noIndex {
		index.bounds = c.chunk.index
	}
	c.chunk = chunk{}
	c.values.clearDictionary()
	if c.lookup != nil {
		c.lookup.Reset()
	}
	return pq.ColumnChunk{FileOffset: start, MetaData: meta}, nil
}
