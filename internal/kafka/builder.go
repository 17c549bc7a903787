package kafka

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"time"

	"github.com/segmentio/kafka-go/compress"
)

// The places of the fields in a record batch's header.
const (
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atChecksum        = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atFirstTimestamp  = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atProducerEpoch   = 51
	atSequence        = 53
	atCount           = 57
	headerSize        = 61
)

// The bits of a record batch's attributes.
const (
	compressionBits  = 0x07
	transactionalBit = 0x10
	controlBit       = 0x20
)

// RecordOverhead is the most that a batch of one record adds to its key, value, mark and Headers.
const RecordOverhead = headerSize + 32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Builder makes one record batch in reused buffers. The zero Builder is empty.
type Builder struct {
	// Mark, unless empty, becomes the first header of the first record. Kafka never
	// joins batches, so it can speak for all of them: see Records.Marked.
	Mark string
	// Expected is a guess at the batch's size, which saves copying it as it grows.
	Expected int

	data  []byte // starts with room for the header
	count int
	codec Compression
}

// Len is the number of records.
func (b *Builder) Len() int { return b.count }

// Size is the number of bytes so far.
func (b *Builder) Size() int { return len(b.data) }

// Reset drops the records, and lets any Builder have their buffer. So memory
// follows the batches under way, and not the number of partitions or tables.
func (b *Builder) Reset() {
	giveBack(b.data)
	*b = Builder{Mark: b.Mark}
}

// Headers is the headers of one record, in a reused buffer. The zero Headers is empty.
type Headers struct {
	data  []byte
	count int
}

// Reset drops the headers.
func (h *Headers) Reset() { h.data, h.count = h.data[:0], 0 }

// Size is the number of bytes that they add to a record.
func (h *Headers) Size() int { return len(h.data) }

// Add appends a header.
func (h *Headers) Add(key string, value []byte) {
	h.data = append(binary.AppendVarint(h.data, int64(len(key))), key...)
	h.data = append(binary.AppendVarint(h.data, int64(len(value))), value...)
	h.count++
}

// Add appends a record whose value is prefix followed by body. A nil key is
// NULL, and so is the value when prefix is nil.
func (b *Builder) Add(key, prefix, body []byte) { b.AddWithHeaders(key, prefix, body, &Headers{}) }

// AddWithHeaders is Add for a record with headers.
func (b *Builder) AddWithHeaders(key, prefix, body []byte, headers *Headers) {
	keySize, valueSize, headerCount := len(key), len(prefix)+len(body), headers.count
	size := 2 + varintSize(b.count) + varintSize(keySize) + keySize + varintSize(valueSize) + valueSize + len(headers.data)
	if key == nil {
		keySize = -1
	}
	if prefix == nil {
		valueSize = -1
	}
	marked := b.count == 0 && b.Mark != ""
	if marked {
		size += varintSize(len(b.Mark)) + len(b.Mark) + 1
		headerCount++
	}
	size += varintSize(headerCount)
	if room := binary.MaxVarintLen32 + size; room > cap(b.data)-len(b.data) {
		b.grow(room)
	}
	data := append(binary.AppendVarint(b.data, int64(size)), 0, 0) // no attributes, and the batch's time
	data = binary.AppendVarint(data, int64(b.count))
	data = append(binary.AppendVarint(data, int64(keySize)), key...)
	data = append(append(binary.AppendVarint(data, int64(valueSize)), prefix...), body...)
	data = binary.AppendVarint(data, int64(headerCount))
	if marked {
		data = append(binary.AppendVarint(data, int64(len(b.Mark))), b.Mark...)
		data = append(data, 0) // its value is empty
	}
	if len(headers.data) > 0 {
		data = append(data, headers.data...)
	}
	b.data = data
	b.count++
}

// grow moves the batch to a buffer with room for that many more bytes.
func (b *Builder) grow(room int) {
	old := b.data
	if b.count == 0 {
		b.data = append(borrow(max(headerSize+room, min(b.Expected, keptBuffer))), make([]byte, headerSize)...)
		return
	}
	b.data = append(borrow(max(len(old)+room, 2*len(old))), old...)
	giveBack(old)
}

func varintSize(n int) int { return (bits.Len(uint(n)<<1|1) + 6) / 7 }

// Compress packs the records, if that makes them smaller. No Add may follow.
func (b *Builder) Compress(codec Compression) error {
	// A huge row stays as it is: a second copy would cost too much memory.
	if codec == compress.None || b.count == 0 || len(b.data) > keptBuffer {
		return nil
	}
	packed, err := appendCompressed(append(borrow(len(b.data)), b.data[:headerSize]...), b.data[headerSize:], codec)
	if err == nil && len(packed) < len(b.data) {
		b.data, packed, b.codec = packed, b.data, codec
	}
	giveBack(packed)
	return err
}

// identity is a producer as the brokers know it.
type identity struct {
	id    int64
	epoch int16
}

// anonymous writes outside any transaction.
var anonymous = identity{-1, -1}

// seal fills in the header.
func (b *Builder) seal(producer identity, sequence int32) {
	attributes, now, order := uint16(b.codec), uint64(time.Now().UnixMilli()), binary.BigEndian
	if producer != anonymous {
		attributes |= transactionalBit
	}
	order.PutUint32(b.data[atLength:], uint32(len(b.data)-atLeaderEpoch))
	order.PutUint32(b.data[atLeaderEpoch:], ^uint32(0))
	b.data[atMagic] = 2
	order.PutUint16(b.data[atAttributes:], attributes)
	order.PutUint32(b.data[atLastOffsetDelta:], uint32(b.count-1))
	order.PutUint64(b.data[atFirstTimestamp:], now)
	order.PutUint64(b.data[atMaxTimestamp:], now)
	order.PutUint64(b.data[atProducerID:], uint64(producer.id))
	order.PutUint16(b.data[atProducerEpoch:], uint16(producer.epoch))
	order.PutUint32(b.data[atSequence:], uint32(sequence))
	order.PutUint32(b.data[atCount:], uint32(b.count))
	order.PutUint32(b.data[atChecksum:], crc32.Checksum(b.data[atAttributes:], castagnoli))
}
