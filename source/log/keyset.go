package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
)

// mostKeysInMemory is shared by all sets of a stream, and takes about 50 MB.
const mostKeysInMemory = 1 << 20

// keySet is an exact set of keys, by their hashes. Those that do not fit into memory
// go to a temporary file. A nil set holds nothing, and ignores what it is given.
type keySet struct {
	inMemory *atomic.Int64
	limit    int64

	mu     sync.Mutex
	memory map[keyHash]bool
	file   *keyFile
}

func newKeySet(inMemory *atomic.Int64) *keySet {
	return &keySet{inMemory: inMemory, limit: mostKeysInMemory, memory: map[keyHash]bool{}}
}

func (s *keySet) isEmpty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.memory) == 0 && s.file == nil
}

func (s *keySet) has(key keyHash) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if present, known := s.memory[key]; known || s.file == nil {
		return present, nil
	}
	_, present, err := s.file.find(key)
	return present, err
}

// put adds a key, or removes it.
func (s *keySet) put(key keyHash, present bool) (err error) {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.memory[key]; known {
		s.memory[key] = present
		return nil
	}
	if s.file == nil && s.inMemory.Load() < s.limit {
		s.inMemory.Add(1)
		s.memory[key] = present
		return nil
	}
	if s.file == nil {
		s.file, err = newKeyFile()
	}
	if err == nil {
		err = s.file.put(key, present)
	}
	if err != nil {
		return fmt.Errorf("keeping a table's keys in a temporary file: %w; set TMPDIR to a directory with room", err)
	}
	return nil
}

func (s *keySet) close() {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inMemory.Add(-int64(len(s.memory)))
	clear(s.memory)
	if s.file != nil {
		_ = s.file.Close() // nothing in it is kept
		_ = os.Remove(s.file.Name())
		s.file = nil
	}
}

// A key file is a series of hash tables, each four times the size of the one before.
// A key goes to the first whose bucket for it has room, so nothing is ever moved.
const (
	slotBytes    = 16
	bucketBytes  = 32 * slotBytes
	firstBuckets = 1 << 12
	// The lowest bits of a slot replace those of the hash.
	usedBit, presentBit = 2, 1
)

type keyFile struct {
	*os.File
	bucket [bucketBytes]byte
}

func newKeyFile() (*keyFile, error) {
	file, err := os.CreateTemp("", "ladle-keys-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // Windows refuses until close
	return &keyFile{File: file}, nil
}

// find gives the offset of the key's slot, or of the free one that it would take.
func (f *keyFile) find(key keyHash) (offset int64, present bool, _ error) {
	for first, buckets := uint64(0), uint64(firstBuckets); ; first, buckets = first+buckets, 4*buckets {
		start := int64(first+key.Hi%buckets) * bucketBytes
		n, err := f.ReadAt(f.bucket[:], start)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, false, err
		}
		clear(f.bucket[n:])
		for at := 0; at < bucketBytes; at += slotBytes {
			hi, lo := binary.LittleEndian.Uint64(f.bucket[at:]), binary.LittleEndian.Uint64(f.bucket[at+8:])
			if lo&usedBit == 0 || hi == key.Hi && lo|presentBit == key.Lo|usedBit|presentBit {
				return start + int64(at), lo&presentBit != 0, nil
			}
		}
	}
}

func (f *keyFile) put(key keyHash, present bool) error {
	offset, wasPresent, err := f.find(key)
	if err != nil || wasPresent == present {
		return err
	}
	lo := key.Lo&^presentBit | usedBit
	if present {
		lo |= presentBit
	}
	slot := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(f.bucket[:0], key.Hi), lo)
	_, err = f.WriteAt(slot, offset)
	return err
}
