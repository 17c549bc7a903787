package parquet

import "github.com/ladle-cdc/ladle/internal/typed"

// mostSpareBytes lets go of the readers that huge pages made large.
const mostSpareBytes = 4 * readAheadBytes

// spareReaders passes buffers from one row group to the next. As garbage they would double the memory of a long read.
var spareReaders = typed.Pool[*[]columnReader]{New: func() *[]columnReader { return new([]columnReader) }}

func borrowReaders(count int) (_ []columnReader, release func()) {
	spare := spareReaders.Get()
	if len(*spare) != count {
		*spare = make([]columnReader, count)
	}
	return *spare, func() {
		var bytes int
		for i := range *spare {
			bytes += (*spare)[i].empty()
		}
		if bytes <= mostSpareBytes {
			spareReaders.Put(spare)
		}
	}
}

// empty keeps only the buffers, and gives their size.
func (c *columnReader) empty() int {
	bytes := 4*(cap(c.levels)+cap(c.indexes)) + cap(c.input.data) + c.page.empty() + c.dictionary.empty()
	*c = columnReader{levels: c.levels[:0], indexes: c.indexes[:0], page: c.page, dictionary: c.dictionary, input: window{data: c.input.data[:0]}}
	return bytes
}

func (v *vector) empty() int {
	*v = vector{ints: v.ints[:0], offsets: v.offsets[:0], loaded: v.loaded[:0]}
	return 8*cap(v.ints) + 4*cap(v.offsets) + cap(v.loaded)
}
