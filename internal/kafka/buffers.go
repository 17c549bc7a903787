package kafka

import (
	"math/bits"
	"sync"
)

const (
	// keptBuffer is the largest buffer that is reused, so that one huge row does
	// not hold its memory for good.
	keptBuffer     = 1 << keptBufferBits
	keptBufferBits = 23
	leastBuffer    = 256
)

// buffers has a pool for each power of two. With one pool, thousands of small
// batches would each come to hold a buffer that a large one had grown.
var buffers [keptBufferBits + 1]sync.Pool

// borrow gives an empty buffer with room for size bytes.
func borrow(size int) []byte {
	if size > keptBuffer {
		return make([]byte, 0, size)
	}
	class := bits.Len(uint(max(size, leastBuffer) - 1))
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return *buffer
	}
	return make([]byte, 0, 1<<class)
}

func giveBack(buffer []byte) {
	if kept := reuse(buffer); cap(kept) >= leastBuffer {
		buffers[bits.Len(uint(cap(kept)))-1].Put(new(kept))
	}
}

func reuse(buffer []byte) []byte {
	if cap(buffer) > keptBuffer {
		return nil
	}
	return buffer[:0]
}
