package partfiles

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const (
	writeBuffer = 128 << 10
	// smallFilesAtOnce is how many small files all lanes write at once. On HDFS each is mostly waiting.
	smallFilesAtOnce = 8
)

// Config says where a Stage's files go.
type Config struct {
	// Create starts a file, which need not be visible until it is closed. Lanes call it at once.
	Create func(name string) (io.WriteCloser, error)
	// FileSize is the size in bytes at which a new data file is begun.
	FileSize int64
	Memory   *Memory
	Counts   *Counts
}

// Counts is added to as data files are written.
type Counts struct {
	Bytes atomic.Int64 // of finished data files
	Lossy atomic.Int64 // values changed at the user's request, such as dropped delimiters
}

// Stage writes files, and lists the finished data files until a sink takes them. It is safe for concurrent use.
type Stage struct {
	config     Config
	limits     limits
	id         string
	last       atomic.Int64  // the number of the latest file
	smallFiles chan struct{} // a semaphore

	mu    sync.Mutex
	files []File
}

// File is a finished data file that is not committed yet.
type File struct {
	Name      string // as Config.Create was given it
	Partition string
	Size      int64
	lane      int
}

// NewStage does no I/O.
func NewStage(config Config) *Stage {
	return &Stage{config: config, limits: defaultLimits(), id: dataset.NewID(), smallFiles: make(chan struct{}, smallFilesAtOnce)}
}

// Len counts the finished data files that have not been taken.
func (s *Stage) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.files)
}

// Take hands over the finished data files, by partition, in the order of their lanes.
func (s *Stage) Take() map[string][]File {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.SortStableFunc(s.files, func(a, b File) int { return cmp.Compare(a.lane, b.lane) })
	byPartition := map[string][]File{}
	for _, file := range s.files {
		byPartition[file.Partition] = append(byPartition[file.Partition], file)
	}
	s.files = nil
	return byPartition
}

func (s *Stage) add(file File) {
	s.config.Counts.Bytes.Add(file.Size)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = append(s.files, file)
}

// Output is a file of bytes that is being written.
type Output struct {
	Name   string
	file   io.WriteCloser
	buffer *bufio.Writer
	size   int64
}

var buffers = typed.Pool[*bufio.Writer]{New: func() *bufio.Writer { return bufio.NewWriterSize(nil, writeBuffer) }}

// Create starts a file that Take will not list. No other file has had its name, and no glob for data files matches it.
func (s *Stage) Create() (*Output, error) {
	name := fmt.Sprintf("_%s-%06d", s.id, s.last.Add(1))
	file, err := s.config.Create(name)
	if err != nil {
		return nil, err
	}
	buffer := buffers.Get()
	buffer.Reset(file)
	return &Output{Name: name, file: file, buffer: buffer}, nil
}

func (o *Output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	return o.buffer.Write(p)
}

// End finishes the file. After an earlier error, it only closes it, and returns that error.
func (o *Output) End(earlier error) error {
	if earlier == nil {
		earlier = o.buffer.Flush()
	}
	o.buffer.Reset(nil)
	buffers.Put(o.buffer)
	return cmp.Or(earlier, o.file.Close())
}
