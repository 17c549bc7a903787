package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	pq "github.com/parquet-go/parquet-go/format"

	"github.com/ladle-cdc/ladle/internal/format/compress"
)

var errShort = errors.New("it holds fewer values than it says")

// vector is the values of a page or dictionary: either ints, with floats as their
// bits, or byte strings.
type vector struct {
	ints    []int64
	data    []byte
	offsets []uint32 // into data, one more than there are values
	gap     uint32   // bytes between an offset and its value

	loaded, spare []byte // what data points into
	narrow        []int32

	memory reservation
	joined reservation // for spare, where values share their starts
}

func (v *vector) count() int { return max(len(v.ints), len(v.offsets)-1) }

// load decompresses a page into the vector's own buffer.
func (v *vector) load(decompress compress.BlockDecoder, body []byte, size int) (_ []byte, err error) {
	v.loaded, err = decompress(v.loaded[:0], body, size)
	if err == nil && len(v.loaded) != size {
		err = fmt.Errorf("it has %d bytes instead of %d", len(v.loaded), size)
	}
	return v.loaded, err
}

// widthOf is the size of a value in bytes, or 0 for booleans and where it varies.
func widthOf(e *pq.SchemaElement) int {
	switch e.Type.V {
	case pq.Int32, pq.Float:
		return 4
	case pq.Int64, pq.Double:
		return 8
	case pq.Int96:
		return 12
	case pq.FixedLenByteArray:
		return int(e.TypeLength.V)
	default:
		return 0
	}
}

// decode replaces the vector's values with count from data.
func (v *vector) decode(e *pq.SchemaElement, encoding pq.Encoding, data []byte, count int) (err error) {
	v.ints, v.offsets, v.gap = v.ints[:0], v.offsets[:0], 0
	physical, width := e.Type.V, widthOf(e)
	if count < 0 {
		return errShort
	}
	switch {
	case encoding == pq.Plain:
		err = v.decodePlain(physical, width, data, count)
	case encoding == pq.RLE && physical == pq.Boolean:
		if data, _, err = cutPrefixed(data); err == nil {
			v.narrow, err = decodeRuns(v.narrow, data, 1, count, 2)
			for _, n := range v.narrow {
				v.ints = append(v.ints, int64(n))
			}
		}
	case encoding == pq.ByteStreamSplit && width > 0 && len(data) == count*width:
		v.spare = slices.Grow(v.spare[:0], len(data))[:len(data)]
		for i, b := range data {
			v.spare[i%count*width+i/count] = b
		}
		err = v.decodePlain(physical, width, v.spare, count)
	case encoding == pq.DeltaBinaryPacked || encoding == pq.DeltaLengthByteArray || encoding == pq.DeltaByteArray:
		err = v.decodeDelta(physical, width, encoding, data, count)
	default:
		err = fmt.Errorf("%s is not an encoding of %s", encoding, physical)
	}
	if err == nil && v.count() < count {
		return errShort
	}
	return err
}

func (v *vector) decodePlain(physical pq.Type, width int, data []byte, count int) error {
	if count*width > len(data) || count > 8*len(data) {
		return errShort
	}
	v.data = data
	switch physical {
	case pq.Boolean:
		for i := range count {
			v.ints = append(v.ints, int64(data[i/8]>>(i%8)&1))
		}
	case pq.Int32, pq.Float, pq.Int64, pq.Double:
		v.ints = slices.Grow(v.ints, count)[:count]
		for i := range v.ints {
			v.ints[i] = plainInt(data[i*width:][:width])
		}
	case pq.ByteArray:
		v.offsets, v.gap = append(slices.Grow(v.offsets, count+1), 0), 4
		for range count {
			var err error
			if _, data, err = cutPrefixed(data); err != nil {
				return err
			}
			v.offsets = append(v.offsets, uint32(len(v.data)-len(data)))
		}
	default:
		v.offsets = slices.Grow(v.offsets, count+1)
		for i := range count + 1 {
			v.offsets = append(v.offsets, uint32(i*width))
		}
	}
	return nil
}

func (v *vector) decodeDelta(physical pq.Type, width int, encoding pq.Encoding, data []byte, count int) (err error) {
	rest, err := skipDeltas(data, count)
	switch isBytes := physical == pq.ByteArray || physical == pq.FixedLenByteArray; {
	case err != nil:
	case encoding == pq.DeltaBinaryPacked && (physical == pq.Int64 || physical == pq.Int32):
		// Some writers use all 64 bits on the way to a value of 32.
		v.ints, err = new(delta.BinaryPackedEncoding).DecodeInt64(v.ints, data)
		for i := 0; physical == pq.Int32 && i < len(v.ints); i++ {
			v.ints[i] = int64(int32(v.ints[i]))
		}
	case encoding == pq.DeltaLengthByteArray && physical == pq.ByteArray:
		err = v.joinDeltas(nil, data, count, width)
	case encoding == pq.DeltaByteArray && isBytes:
		var prefixes []int32
		if prefixes, err = new(delta.BinaryPackedEncoding).DecodeInt32(nil, data); err == nil {
			err = v.joinDeltas(prefixes, rest, count, width)
		}
	default:
		err = fmt.Errorf("%s is not an encoding of %s", encoding, physical)
	}
	return err
}

// joinDeltas reads lengths and then bytes. With prefixes, each value starts with
// that many bytes of the one before.
func (v *vector) joinDeltas(prefixes []int32, data []byte, count, width int) error {
	rest, err := skipDeltas(data, count)
	if err == nil {
		v.narrow, err = new(delta.BinaryPackedEncoding).DecodeInt32(v.narrow, data)
	}
	if err != nil {
		return err
	}
	size := int64(len(rest))
	for _, shared := range prefixes {
		size += int64(max(shared, 0))
	}
	if size > compress.MaxBlockBytes {
		return errors.New("its values are longer than a page may be")
	}
	if err := v.joined.grow(size); err != nil {
		return err
	}
	v.spare, v.offsets = slices.Grow(v.spare[:0], int(size)), append(v.offsets, 0)
	previous := 0
	for i, length := range v.narrow {
		start, shared := len(v.spare), 0
		if prefixes != nil {
			shared = int(prefixes[i])
		}
		if length < 0 || int(length) > len(rest) || shared < 0 || shared > start-previous ||
			width > 0 && shared+int(length) != width {
			return errors.New("a value has an impossible length")
		}
		v.spare = append(append(v.spare, v.spare[previous:previous+shared]...), rest[:length]...)
		v.offsets, previous, rest = append(v.offsets, uint32(len(v.spare))), start, rest[length:]
	}
	v.data = v.spare
	return nil
}

// skipDeltas returns what follows count integers in the DELTA_BINARY_PACKED
// encoding. It checks the sizes that the library would take on trust.
func skipDeltas(data []byte, count int) ([]byte, error) {
	failed := false
	number := func() uint64 {
		n, size := binary.Uvarint(data)
		data, failed = data[max(size, 0):], failed || size <= 0
		return n
	}
	blockSize, groups, total, _ := number(), number(), number(), number()
	if failed || total != uint64(count) || groups == 0 || groups > blockSize || blockSize > 1<<16 {
		return nil, errShort
	}
	groupSize := int(blockSize / groups)
	for left := count - 1; left > 0; {
		number()
		if failed || len(data) < int(groups) {
			return nil, errShort
		}
		size := int(groups)
		for _, width := range data[:groups] {
			if left <= 0 {
				break
			}
			// The last group need not be padded.
			if width > 64 || size+(min(left, groupSize)*int(width)+7)/8 > len(data) {
				return nil, errShort
			}
			size, left = size+groupSize*int(width)/8, left-groupSize
		}
		data = data[min(size, len(data)):]
	}
	return data, nil
}

// decodeRuns replaces dst with count numbers below limit, from Parquet's mix of
// repeated and bit-packed runs. The library's decoder would make room for a run
// of any length that a damaged page claims.
func decodeRuns(dst []int32, data []byte, width, count, limit int) ([]int32, error) {
	dst = slices.Grow(dst[:0], count)[:count]
	var largest uint64
	for rest := dst; len(rest) > 0; {
		header, size := binary.Uvarint(data)
		if size <= 0 || width > 32 {
			return dst[:0], errShort
		}
		data = data[size:]
		length := int(min(header>>1, maxPageValues))
		if header&1 == 0 {
			size = (width + 7) / 8
			if size > len(data) {
				return dst[:0], errShort
			}
			n, run := loadBits(data, 0, 8*size), rest[:min(length, len(rest))]
			for i := range run {
				run[i] = int32(n)
			}
			largest, rest, data = max(largest, n), rest[len(run):], data[size:]
			continue
		}
		run := rest[:min(8*length, len(rest))]
		if len(run)*width > 8*len(data) {
			return dst[:0], errShort
		}
		for i := range run {
			n := loadBits(data, uint(i*width), width)
			run[i], largest = int32(n), max(largest, n)
		}
		rest, data = rest[len(run):], data[min(length*width, len(data)):]
	}
	if count > 0 && largest >= uint64(limit) {
		return dst[:0], errors.New("an index is out of range")
	}
	return dst, nil
}

func loadBits(data []byte, bit uint, width int) uint64 {
	data = data[bit/8:]
	if len(data) < 8 {
		var padded [8]byte
		copy(padded[:], data)
		data = padded[:]
	}
	return binary.LittleEndian.Uint64(data) >> (bit % 8) & (1<<width - 1)
}
