package avro

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"

	"github.com/ladle-cdc/ladle/internal/format"
	"github.com/ladle-cdc/ladle/internal/format/stored"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

const blockBytes = 256 << 10

type writer struct {
	file   io.Writer
	codec  codec
	marker [markerSize]byte
	header []byte // until it is written
	block  []byte
	rows   int
	err    error // the first failure
}

// NewWriter starts a file. Nothing is written until a block is full or the file is closed.
func (f *Format) NewWriter(file io.Writer, t *schemas.Table) (format.Writer, error) {
	if err := f.Check(t); err != nil {
		return nil, err
	}
	w := &writer{file: file, codec: codecs[f.codec]}
	_, _ = rand.Read(w.marker[:]) // it cannot fail
	metadata := []string{
		schemaKey, t.AvroNamed(fieldNames(t)), codecKey, f.codec,
		stored.SparkVersion, stored.ModernSpark, hiveProlepticKey, "true", stored.HiveTimeZone, "UTC",
	}
	w.header = binary.AppendVarint([]byte(magic), int64(len(metadata)/2))
	for _, text := range metadata {
		w.header = append(binary.AppendVarint(w.header, int64(len(text))), text...)
	}
	w.header = append(append(w.header, 0), w.marker[:]...)
	return w, nil
}

func (w *writer) Write(b *schemas.Batch) error {
	for i := 0; i < b.Len() && w.err == nil; i++ {
		w.block = append(w.block, b.Row(i)...)
		if w.rows++; len(w.block) >= blockBytes {
			w.err = w.flush()
		}
	}
	return w.err
}

// scratch is shared, so that an open file holds only its block.
type scratch struct{ compressed, framed []byte }

var scratchPool = typed.Pool[*scratch]{New: func() *scratch { return new(scratch) }}

func (w *writer) flush() (err error) {
	s := scratchPool.Get()
	s.framed, w.header = append(s.framed[:0], w.header...), nil
	if w.rows > 0 {
		if s.compressed, err = w.codec.compress(s.compressed, w.block); err != nil {
			return err
		}
		s.framed = binary.AppendVarint(binary.AppendVarint(s.framed, int64(w.rows)), int64(len(s.compressed)))
		s.framed = append(append(s.framed, s.compressed...), w.marker[:]...)
	}
	_, err = w.file.Write(s.framed)
	if w.block, w.rows = w.block[:0], 0; cap(w.block) > 4*blockBytes {
		w.block = nil // do not keep what one huge row needed
	} else {
		scratchPool.Put(s)
	}
	return err
}

func (w *writer) Buffered() int { return cap(w.header) + cap(w.block) }
func (w *writer) Lossy() int64  { return 0 }

func (w *writer) Close() error {
	if w.err == nil {
		if w.err = w.flush(); w.err == nil {
			w.block, w.err = nil, errors.New("the Avro file is already closed")
			return nil
		}
	}
	return w.err
}
