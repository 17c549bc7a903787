package fs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/colinmarc/hdfs/v2"
)

func (c *cluster) Open(name string) (File, error) {
	if err := c.refuseZoneWithin(name); err != nil {
		return nil, c.explain("open", name, err)
	}
	reader, err := c.client.Open(name)
	if err == nil && reader.Stat().IsDir() {
		err = syscall.EISDIR
	}
	if err != nil {
		return nil, c.explain("open", name, err)
	}
	file := &hdfsFile{cluster: c, name: name, id: fileID(reader), size: reader.Stat().Size(), idle: []*cursor{{FileReader: reader}}}
	if fileStatus(reader).GetEcPolicy() != nil && file.size > 0 {
		if file.stripes, err = c.stripesOf(name, file.size); err != nil {
			return nil, c.explain("open", name, err)
		}
	}
	return file, nil
}

// fileStatus is the NameNode's record of an open file.
func fileStatus(reader *hdfs.FileReader) *hdfs.FileStatus {
	status, _ := reader.Stat().Sys().(*hdfs.FileStatus) // its getters accept nil
	return status
}

func fileID(reader *hdfs.FileReader) uint64 { return fileStatus(reader).GetFileId() }

// hdfsFile keeps a stream from a DataNode open for each place that is being read,
// since the library's reader has one position and reconnects to change it.
type hdfsFile struct {
	cluster *cluster
	name    string
	id      uint64
	size    int64
	stripes *stripes // nil unless the file is erasure-coded

	mu     sync.Mutex
	idle   []*cursor // the least recently used first
	closed bool
}

type cursor struct {
	*hdfs.FileReader
	next int64 // where its last read ended
}

// maxIdleCursors is enough for one reader of the widest erasure-coded files, which has a cursor in each internal block.
const maxIdleCursors = 10

func (f *hdfsFile) Size() int64 { return f.size }

func (f *hdfsFile) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, f.cluster.explain("read", f.name, os.ErrInvalid)
	}
	n := int(min(int64(len(p)), max(f.size-offset, 0)))
	for rest := p[:n]; len(rest) > 0; {
		place, length := offset, int64(len(rest))
		if f.stripes != nil {
			place, length = f.stripes.locate(offset)
			length = min(length, int64(len(rest)))
		}
		if err := f.fill(rest[:length], place); err != nil {
			return 0, f.cluster.explain("read", f.name, err)
		}
		rest, offset = rest[length:], offset+length
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *hdfsFile) fill(p []byte, offset int64) error {
	c, err := f.take(offset)
	if err != nil {
		return err
	}
	if err = f.readWith(c, p, offset); err == nil {
		return nil
	}
	// DataNodes drop streams that have been idle, and blocks move when a DataNode dies.
	if c, err = f.newCursor(); err != nil {
		return err
	}
	err = f.readWith(c, p, offset)
	if _, remote := errors.AsType[exception](err); err == nil || remote {
		return err
	}
	// The NameNode has just answered.
	if f.stripes != nil {
		return dataNodeError{fmt.Errorf("a part of this erasure-coded file (%s) is on no DataNode that answers: %s; "+
			"Ladle does not rebuild it from parity, so run this again when HDFS has", f.stripes.policy, firstLine(err))}
	}
	return dataNodeError{fmt.Errorf("no DataNode can serve the block at byte %d: %s", c.next, firstLine(err))}
}

// readWith gives the cursor back when it has read.
func (f *hdfsFile) readWith(c *cursor, p []byte, offset int64) error {
	if c.next != offset {
		// The library's Seek mixes up offsets in the file and in a block, and may go
		// on in the wrong block. Seeking to the end first makes it drop its stream.
		_, _ = c.Seek(0, io.SeekEnd)
	}
	n, err := c.ReadAt(p, offset)
	c.next = offset + int64(n)

	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil || f.closed {
		_ = c.Close()
	} else {
		f.idle = append(f.idle, c)
	}
	return err
}

// take returns a cursor for the caller alone, if possible one that is at offset.
func (f *hdfsFile) take(offset int64) (*cursor, error) {
	if c := f.takeIdle(offset); c != nil {
		return c, nil
	}
	return f.newCursor()
}

func (f *hdfsFile) newCursor() (*cursor, error) {
	reader, err := f.cluster.client.Open(f.name)
	if err != nil {
		return nil, err
	}
	if fileID(reader) != f.id {
		return nil, fmt.Errorf("it was replaced while being read: %w", ErrNotExist)
	}
	return &cursor{FileReader: reader}, nil
}

func (f *hdfsFile) takeIdle(offset int64) *cursor {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.idle, func(c *cursor) bool { return c.next == offset })
	if i < 0 {
		i = slices.IndexFunc(f.idle, func(c *cursor) bool { return c.next == 0 || c.next == f.size })
	}
	if i < 0 && len(f.idle) < maxIdleCursors {
		return nil // the others may be wanted where they are
	}
	i = max(i, 0)
	c := f.idle[i]
	f.idle = slices.Delete(f.idle, i, i+1)
	return c
}

func (f *hdfsFile) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.idle {
		_ = c.Close()
	}
	f.idle, f.closed = nil, true
	return nil
}
