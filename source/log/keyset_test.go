package log

import (
	"encoding/binary"
	"math/rand/v2"
	"sync/atomic"
	"testing"
)

func TestKeySetAgreesWithAMapAlsoOnDisk(t *testing.T) {
	var inMemory atomic.Int64
	set, wanted := newKeySet(&inMemory), map[uint64]bool{}
	set.limit = 100
	random := rand.New(rand.NewPCG(1, 2))
	hash := func(n uint64) keyHash {
		h := hashOf(binary.AppendUvarint(nil, n))
		h.Hi = h.Hi % 50 * firstBuckets // few buckets, so that they overflow into later tables
		return h
	}
	for range 20_000 {
		n, present := random.Uint64N(3_000), random.IntN(3) > 0
		if got, err := set.has(hash(n)); err != nil || got != wanted[n] {
			t.Fatalf("key %d: got %v and %v, wanted %v", n, got, err, wanted[n])
		}
		if err := set.put(hash(n), present); err != nil {
			t.Fatal(err)
		}
		wanted[n] = present
	}
	if set.file == nil || inMemory.Load() != 100 {
		t.Fatalf("the set kept %d keys in memory, with the file %v", inMemory.Load(), set.file)
	}
	set.close()
	if inMemory.Load() != 0 {
		t.Fatalf("a closed set still counts %d keys", inMemory.Load())
	}
}
