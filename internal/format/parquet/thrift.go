package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"

	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	maxListItems = 200_000    // of row groups, columns or keys
	maxStructs   = 10_000_000 // in all the lists of a footer
	maxDepth     = 16         // Parquet's own structures reach 7
)

var errNested = errors.New("its structures are nested more deeply than Parquet's")

// unmarshal reads a structure from the start of data, which it may point into,
// and returns its length.
func unmarshal(data []byte, structure any) (_ int, err error) {
	defer recoverInto(&err)
	in, err := typed.As[thriftBytes](new(thrift.CompactProtocol).NewReaderFromBytes(data))
	if err != nil {
		return 0, err
	}
	reader := &boundedReader{thriftBytes: in, size: len(data), depth: 1}
	reader.unfinished[0] = 1
	err = thrift.NewDecoder(reader).Decode(structure)
	return reader.BytesRead(), err
}

// recoverInto turns a panic of the library's decoders on damaged bytes into an error.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
}

type thriftBytes interface {
	thrift.BytesReader
	Discard(n int) (int, error)
}

// boundedReader refuses a list that cannot fit in its input, before the library allocates
// room for it, and nesting that would overflow the stack as the library skips it.
type boundedReader struct {
	thriftBytes
	size, structs int
	// unfinished counts the structures that have yet to end, at each depth.
	unfinished [maxDepth]int32
	depth      int
}

func (r *boundedReader) ReadField() (thrift.Field, error) {
	field, err := r.thriftBytes.ReadField()
	switch {
	case err != nil:
	case field.Type == thrift.STRUCT:
		err = r.enter(field.Type, 1)
	case field.Type == thrift.STOP:
		r.unfinished[r.depth-1]--
		if r.unfinished[r.depth-1] == 0 {
			r.depth--
		}
	}
	return field, err
}

func (r *boundedReader) ReadList() (thrift.List, error) {
	list, err := r.thriftBytes.ReadList()
	if err != nil {
		return list, err
	}
	if list.Type == thrift.STRUCT {
		r.structs += int(list.Size)
	}
	if int(list.Size) > min(r.size-r.BytesRead(), maxListItems) || r.structs > maxStructs {
		return list, fmt.Errorf("a list of %d items is too long", list.Size)
	}
	return list, r.enter(list.Type, list.Size)
}

func (r *boundedReader) ReadSet() (thrift.Set, error) {
	list, err := r.ReadList()
	return thrift.Set(list), err
}

func (r *boundedReader) ReadMap() (thrift.Map, error) {
	pairs, err := r.thriftBytes.ReadMap()
	if err != nil {
		return pairs, err
	}
	return pairs, errors.Join(r.enter(pairs.Key, pairs.Size), r.enter(pairs.Value, pairs.Size))
}

// enter notes that count values of a type follow.
func (r *boundedReader) enter(t thrift.Type, count int32) error {
	switch {
	case count == 0:
	case t == thrift.LIST || t == thrift.SET || t == thrift.MAP || t == thrift.STRUCT && r.depth == maxDepth:
		return errNested
	case t == thrift.STRUCT:
		r.unfinished[r.depth] = count
		r.depth++
	}
	return nil
}
