package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

// spoolMemory is how much a spool keeps in memory.
const spoolMemory = 1 << 20

// spool keeps bytes that must wait: the latest in memory, and the others in a temporary file that has no name.
type spool struct {
	file   *os.File
	inFile int64
	tail   []byte
}

func (s *spool) size() int64 { return s.inFile + int64(len(s.tail)) }

func (s *spool) Write(b []byte) (int, error) {
	if len(s.tail)+len(b) <= spoolMemory {
		s.tail = append(s.tail, b...)
		return len(b), nil
	}
	for _, piece := range [][]byte{s.tail, b} {
		if err := s.spill(piece); err != nil {
			return 0, fmt.Errorf("keeping a large transaction until its end: %w; set TMPDIR to a directory with room", err)
		}
	}
	s.tail = s.tail[:0]
	return len(b), nil
}

func (s *spool) spill(b []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "ladle-binlog-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	n, err := s.file.WriteAt(b, s.inFile)
	s.inFile += int64(n)
	return err
}

func (s *spool) truncate(size int64) {
	s.inFile = min(s.inFile, size)
	s.tail = s.tail[:size-s.inFile]
}

func (s *spool) reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.tail)
	}
	return io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.inFile), chunkBytes), bytes.NewReader(s.tail))
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
}

// held is the events of a transaction that may yet be rolled back, in whole or in part.
type held struct {
	spool
	savepoints map[string]int64
	prefix     [6]byte // of each event: its type, whether it is cut, and its size

	read   int64
	replay io.Reader // of one that has a file
	buffer []byte
	event  event
}

func (h *held) add(e *event) error {
	h.prefix[0], h.prefix[1] = e.kind, 0
	if e.cut {
		h.prefix[1] = 1
	}
	binary.LittleEndian.PutUint32(h.prefix[2:], uint32(len(e.body)))
	if _, err := h.Write(h.prefix[:]); err != nil {
		return err
	}
	_, err := h.Write(e.body)
	return err
}

func (h *held) setSavepoint(name string) {
	const most = 100_000 // a rollback to one that is forgotten is found out
	if h.savepoints == nil || len(h.savepoints) == most {
		h.savepoints = map[string]int64{}
	}
	h.savepoints[name] = h.size()
}

// rollBackTo reports whether it knows the savepoint.
func (h *held) rollBackTo(name string) bool {
	size, known := h.savepoints[name]
	if known = known && size <= h.size(); known {
		h.truncate(size)
	}
	return known
}

// next is nil after the last event.
func (h *held) next() (*event, error) {
	if h.read == h.size() {
		return nil, nil
	}
	prefix, err := h.take(len(h.prefix))
	if err != nil {
		return nil, err
	}
	h.event = event{kind: prefix[0], cut: prefix[1] == 1}
	h.event.body, err = h.take(int(binary.LittleEndian.Uint32(prefix[2:])))
	return &h.event, err
}

func (h *held) take(n int) ([]byte, error) {
	h.read += int64(n)
	if h.file == nil {
		return h.tail[h.read-int64(n) : h.read], nil
	}
	if h.replay == nil {
		h.replay = h.reader()
	}
	h.buffer = slices.Grow(h.buffer[:0], n)[:n]
	_, err := io.ReadFull(h.replay, h.buffer)
	return h.buffer, err
}

// release leaves it empty.
func (h *held) release() {
	if h != nil {
		h.close()
		*h = held{spool: spool{tail: h.tail[:0]}}
	}
}
