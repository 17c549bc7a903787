package files

import (
	"io"
	"slices"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/partfiles"
)

// stage is the hidden directory where files are written before they are committed. It is safe for concurrent use.
type stage struct {
	*partfiles.Stage
	*target
	layout *layout
	pathOf func(name string) (string, error)
	fresh  atomic.Bool // rows of a snapshot came since the last take
}

// stagedFile is a whole data file that has no place in the dataset yet.
type stagedFile struct {
	partfiles.File
	snapshot bool // more files like it are likely to follow at once
}

func newStage(t *target, l *layout, pathOf func(name string) (string, error)) *stage {
	create := func(name string) (io.WriteCloser, error) {
		path, err := pathOf(name)
		if err != nil {
			return nil, err
		}
		return t.dir.FS.Create(path)
	}
	files := partfiles.NewStage(partfiles.Config{Create: create, FileSize: t.FileSize, Memory: t.Memory, Counts: t.counts})
	return &stage{Stage: files, target: t, layout: l, pathOf: pathOf}
}

func (s *stage) open(name string) (fs.File, error) {
	path, err := s.pathOf(name)
	if err != nil {
		return nil, err
	}
	return s.dir.FS.Open(path)
}

// copyOf stages a file's bytes as they are.
func (s *stage) copyOf(file dataset.File) (name string, err error) {
	in, err := s.dir.FS.Open(file.Path)
	if err != nil {
		return "", err
	}
	defer in.Close()
	out, err := s.Create()
	if err != nil {
		return "", err
	}
	_, err = io.CopyBuffer(out, io.NewSectionReader(in, 0, in.Size()), make([]byte, min(in.Size()+1, 1<<20)))
	return out.Name, out.End(err)
}

// take hands over the finished data files, by partition.
func (s *stage) take() map[string][]stagedFile {
	byPartition, snapshot := map[string][]stagedFile{}, s.fresh.Swap(false)
	for partition, files := range s.Take() {
		for _, file := range files {
			byPartition[partition] = append(byPartition[partition], stagedFile{File: file, snapshot: snapshot})
		}
	}
	return byPartition
}

// addEmptyFile stages a file with no rows, so that readers of an empty table find its schema.
func (s *stage) addEmptyFile() error {
	empty := s.NewRollingWriter(s.layout.Format, s.layout.fileTable, "")
	return empty.End(empty.Begin())
}

// copyKept turns a move within a directory into one that fills a new directory.
func (s *stage) copyKept(dir string, move dataset.Move) (dataset.Move, error) {
	files, err := s.dir.FilesIn(map[string]string{"": dir})
	if err != nil {
		return move, err
	}
	for _, file := range files {
		if slices.Contains(move.Remove, file.Name) {
			continue
		}
		name, err := s.copyOf(file)
		if err != nil {
			return move, err
		}
		move.Add = append(move.Add, dataset.Staged{From: name, Name: file.Name})
	}
	move.Remove = nil
	return move, nil
}
