package partfiles

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"
)

// Spool collects records in many runs at once. What exceeds its memory goes to
// one temporary file on the local disk.
type Spool struct {
	limit  int
	shared *budget
	held   int
	dirty  []*Run // those with records in memory
	shares bool   // it counts among the users of shared
	file   *os.File
	size   int64 // of file
}

// NewSpool makes a spool that holds at most that many bytes in memory, and fewer when many others are in use.
func (m *Memory) NewSpool(bytes int) *Spool { return &Spool{limit: bytes, shared: &m.spools} }

// Run is a sequence of records, each after its length. The zero value is empty.
type Run struct {
	extents []extent // the earlier records
	data    []byte   // the later ones
	size    int64
}

type extent struct{ at, length int64 }

// Add appends a record to a run.
func (s *Spool) Add(r *Run, record []byte) error {
	if !s.shares {
		s.shares = true
		s.shared.users.Add(1)
	}
	if r.data == nil {
		s.dirty = append(s.dirty, r)
	}
	before := cap(r.data)
	r.data = append(binary.AppendUvarint(r.data, uint64(len(record))), record...)
	r.size += int64(len(record))
	s.held += cap(r.data) - before
	if cap(r.data) > before && s.held > min(s.limit, s.shared.share()) {
		if err := s.spill(); err != nil {
			return fmt.Errorf("set rows aside on the local disk (TMPDIR chooses where): %w", err)
		}
	}
	return nil
}

func (s *Spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "ladle-spool-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // so that a kill leaves nothing; where an open file cannot go, Close removes it
	}
	out := bufio.NewWriterSize(s.file, writeBuffer)
	for _, r := range s.dirty {
		if len(r.data) > 0 {
			r.extents = append(r.extents, extent{s.size, int64(len(r.data))})
			_, _ = out.Write(r.data) // Flush repeats the error
			s.size += int64(len(r.data))
		}
		r.data = nil
	}
	s.dirty, s.held = s.dirty[:0], 0
	return out.Flush()
}

// Drain passes on a run's records in order, and empties it. Different runs may be drained at once.
func (s *Spool) Drain(r *Run, each func(record []byte) error) error {
	var chunk []byte
	for _, e := range r.extents {
		if int64(cap(chunk)) < e.length {
			chunk = make([]byte, e.length)
		}
		if _, err := s.file.ReadAt(chunk[:e.length], e.at); err != nil {
			return err
		}
		if err := eachRecord(chunk[:e.length], each); err != nil {
			return err
		}
	}
	data := r.data
	*r = Run{}
	return eachRecord(data, each)
}

func eachRecord(data []byte, each func(record []byte) error) error {
	for len(data) > 0 {
		length, start := binary.Uvarint(data)
		end := start + int(length)
		if err := each(data[start:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

// Close forgets all runs. The spool may be used again.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	if s.shares {
		s.shared.users.Add(-1)
	}
	*s = Spool{limit: s.limit, shared: s.shared}
}
