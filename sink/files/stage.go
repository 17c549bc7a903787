package files

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

const writeBuffer = 128 << 10

// stage is where files are written before they are committed. It is safe for concurrent use.
type stage struct {
	*target
	layout *layout
	id     string
	pathOf func(name string) (string, error)
	slots  chan struct{} // bounds the small files that all lanes write at once
	last   atomic.Int64
	fresh  atomic.Bool // rows of a snapshot came since the last take

	mu    sync.Mutex
	files []stagedFile
}

// stagedFile is a whole data file that has no place in the dataset yet.
type stagedFile struct {
	name      string
	partition string
	lane      int
	size      int64
	snapshot  bool // more files like it are likely to follow at once
}

func newStage(t *target, l *layout, pathOf func(name string) (string, error)) *stage {
	return &stage{target: t, layout: l, id: dataset.NewID(), pathOf: pathOf, slots: make(chan struct{}, dataset.Parallelism)}
}

// output is a staged file that is being written.
type output struct {
	name   string
	file   io.WriteCloser
	buffer *bufio.Writer
	size   int64
}

var buffers = typed.Pool[*bufio.Writer]{New: func() *bufio.Writer { return bufio.NewWriterSize(nil, writeBuffer) }}

// create starts a file with a name that no other has had, and that no glob for data files matches.
func (s *stage) create() (*output, error) {
	name := fmt.Sprintf("_%s-%06d", s.id, s.last.Add(1))
	path, err := s.pathOf(name)
	if err != nil {
		return nil, err
	}
	file, err := s.dir.FS.Create(path)
	if err != nil {
		return nil, err
	}
	buffer := buffers.Get()
	buffer.Reset(file)
	return &output{name: name, file: file, buffer: buffer}, nil
}

func (s *stage) open(name string) (fs.File, error) {
	path, err := s.pathOf(name)
	if err != nil {
		return nil, err
	}
	return s.dir.FS.Open(path)
}

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	return o.buffer.Write(p)
}

// close ends the file. After an earlier error, it only lets go of it, and returns that error.
func (o *output) close(earlier error) error {
	if earlier == nil {
		earlier = o.buffer.Flush()
	}
	o.buffer.Reset(nil)
	buffers.Put(o.buffer)
	return cmp.Or(earlier, o.file.Close())
}

// copyOf stages a file's bytes as they are.
func (s *stage) copyOf(file dataset.File) (name string, err error) {
	in, err := s.dir.FS.Open(file.Path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	out, err := s.create()
	if err != nil {
		return "", err
	}
	_, err = io.CopyBuffer(out, io.NewSectionReader(in, 0, in.Size()), make([]byte, min(in.Size()+1, 1<<20)))
	return out.name, out.close(err)
}

// take hands over the finished data files, by partition, in the order of their lanes.
func (s *stage) take() map[string][]stagedFile {
	slices.SortStableFunc(s.files, func(a, b stagedFile) int { return cmp.Compare(a.lane, b.lane) })
	byPartition := map[string][]stagedFile{}
	snapshot := s.fresh.Swap(false)
	for _, file := range s.files {
		file.snapshot = snapshot
		byPartition[file.partition] = append(byPartition[file.partition], file)
	}
	s.files = nil
	return byPartition
}

// series writes one partition's rows into data files, beginning a new one when one is full.
type series struct {
	*stage
	partition string
	lane      int
	out       *output
	writer    format.Writer
}

func (s *series) begin() (err error) {
	if s.out, err = s.create(); err != nil {
		return err
	}
	writerMemory.users.Add(1)
	if s.writer, err = s.layout.Format.NewWriter(s.out, s.layout.fileTable); err != nil {
		return s.end(err)
	}
	return nil
}

func (s *series) write(b *schemas.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	if s.out == nil {
		if err := s.begin(); err != nil {
			return err
		}
	}
	if err := writeWithinShare(s.writer, b); err != nil || s.out.size >= s.FileSize {
		return s.end(err)
	}
	return nil
}

// end finishes the open file, if any. After an earlier error, it only lets go of it.
func (s *series) end(err error) error {
	out := s.out
	if out == nil {
		return err
	}
	if err == nil {
		err = s.writer.Close()
		s.counts.lossy.Add(s.writer.Lossy())
	}
	s.out, s.writer = nil, nil
	writerMemory.users.Add(-1)
	if err = out.close(err); err != nil {
		return err
	}
	s.counts.bytes.Add(out.size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, stagedFile{name: out.name, partition: s.partition, lane: s.lane, size: out.size})
	return nil
}

// addEmptyFile stages a file with no rows, so that readers of an empty table find its schema.
func (s *stage) addEmptyFile() error {
	empty := &series{stage: s}
	return empty.end(empty.begin())
}
