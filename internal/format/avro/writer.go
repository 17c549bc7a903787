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
	// metadata has the header's keys and values, until it is written.
	metadata []string
	block    []byte
	rows     int
	err      error // the first failure
}

// NewWriter starts a file. Nothing is written until a block is full or the file is closed.
func (f *Format) NewWriter(file io.Writer, t *schemas.Table) (format.Writer, error) {
	if err := f.Check(t); err != nil {
		return nil, err
	}
	w := &writer{file: file, codec: codecs[f.codec]}
	_, _ = rand.Read(w.marker[:]) // it cannot fail
	w.metadata = []string{
		schemaKey, t.AvroNamed(fieldNames(t)), codecKey, f.codec,
		stored.SparkVersion, stored.ModernSpark, hiveProlepticKey, "true", stored.HiveTimeZone, "UTC",
	}
	return w, nil
}

func (w *writer) appendHeader(dst []byte) []byte {
	if w.rows > 0 {
		w.metadata = append(w.metadata, endKey, endValue(w.marker[:]))
	}
	dst = binary.AppendVarint(append(dst, magic...), int64(len(w.metadata)/2))
	for _, text := range w.metadata {
		dst = append(binary.AppendVarint(dst, int64(len(text))), text...)
	}
	return append(append(dst, 0), w.marker[:]...)
}

func (w *writer) Write(b *schemas.Batch) error {
	for i := 0; i < b.Len() && w.err == nil; i++ {
		if len(w.block) >= blockBytes { // only now is it known not to be the last
			w.err = w.flush(false)
		}
		w.block = append(w.block, b.Row(i)...)
		w.rows++
	}
	return w.err
}

// scratch is shared, so that an open file holds only its block.
type scratch struct{ compressed, framed []byte }

var scratchPool = typed.Pool[*scratch]{New: func() *scratch { return new(scratch) }}

func (w *writer) flush(last bool) (err error) {
	s := scratchPool.Get()
	s.framed = s.framed[:0]
	if w.metadata != nil {
		s.framed, w.metadata = w.appendHeader(s.framed), nil
	}
	if w.rows > 0 {
		if s.compressed, err = w.codec.compress(s.compressed[:0], w.block); err != nil {
			return err
		}
		s.framed = binary.AppendVarint(appendCount(s.framed, int64(w.rows), last), int64(len(s.compressed)))
		s.framed = append(append(s.framed, s.compressed...), w.marker[:]...)
	}
	_, err = w.file.Write(s.framed)
	w.block, w.rows = w.block[:0], 0
	if cap(w.block) > 4*blockBytes {
		w.block = nil // do not keep what one huge row needed
	} else {
		scratchPool.Put(s)
	}
	return err
}

func (w *writer) Buffered() int { return cap(w.block) }
func (w *writer) Lossy() int64  { return 0 }

func (w *writer) Close() error {
	if w.err == nil {
		w.err = w.flush(true)
	}
	if w.err != nil {
		return w.err
	}
	w.block, w.err = nil, errors.New("the Avro file is already closed")
	return nil
}
