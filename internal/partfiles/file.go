package partfiles

import (
	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/schemas"
)

// FileWriter writes rows into one file, within its share of the Memory.
type FileWriter struct {
	memory *Memory
	out    *Output
	rows   format.Writer
}

// NewFileWriter starts a file that Take will not list.
func (s *Stage) NewFileWriter(f format.Format, table *schemas.Table) (*FileWriter, error) {
	out, err := s.Create()
	if err != nil {
		return nil, err
	}
	rows, err := f.NewWriter(out, table)
	if err != nil {
		return nil, out.End(err)
	}
	s.config.Memory.writers.users.Add(1)
	return &FileWriter{memory: s.config.Memory, out: out, rows: rows}, nil
}

// Name is the file's name, as Config.Create was given it.
func (w *FileWriter) Name() string { return w.out.Name }

// Write adds rows.
func (w *FileWriter) Write(b *schemas.Batch) error { return w.memory.write(w.rows, b) }

// End finishes the file. After an earlier error, it only closes it, and returns that error.
func (w *FileWriter) End(earlier error) error {
	if earlier == nil {
		earlier = w.rows.Close()
	}
	w.memory.writers.users.Add(-1)
	return w.out.End(earlier)
}

// RollingWriter writes one partition's rows into data files, and begins a new file when one is full.
type RollingWriter struct {
	stage     *Stage
	format    format.Format
	table     *schemas.Table
	partition string
	lane      int
	file      *FileWriter // nil between files
}

// NewRollingWriter creates no file until Begin or the first row.
func (s *Stage) NewRollingWriter(f format.Format, table *schemas.Table, partition string) *RollingWriter {
	return &RollingWriter{stage: s, format: f, table: table, partition: partition}
}

// Begin opens a file if none is open. A file without rows lets readers of an empty table find its schema.
func (w *RollingWriter) Begin() (err error) {
	if w.file == nil {
		w.file, err = w.stage.NewFileWriter(w.format, w.table)
	}
	return err
}

// Write adds rows.
func (w *RollingWriter) Write(b *schemas.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	if err := w.Begin(); err != nil {
		return err
	}
	err := w.file.Write(b)
	if err != nil || w.file.out.size >= w.stage.config.FileSize {
		return w.End(err)
	}
	return nil
}

// End finishes the open file, if any, and adds it to the stage. After an earlier error, it only closes it, and returns that error.
func (w *RollingWriter) End(earlier error) error {
	file := w.file
	if file == nil {
		return earlier
	}
	w.file = nil
	if err := file.End(earlier); err != nil {
		return err
	}
	w.stage.config.Counts.Lossy.Add(file.rows.Lossy())
	w.stage.add(File{Name: file.Name(), Partition: w.partition, Size: file.out.size, lane: w.lane})
	return nil
}
