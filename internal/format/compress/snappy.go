package compress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// Hadoop frames snappy in its own way. A block is its plain length and then
// chunks, each with its compressed length, until that much has been given.
const (
	// snappyBlock fits, even when it does not compress, in Hadoop's default buffer of 256 KiB.
	snappyBlock = 128 << 10
	// maxSnappyChunk is far above any io.compression.codec.snappy.buffersize in use.
	maxSnappyChunk = 64 << 20
)

type snappyWriter struct {
	out           io.Writer
	plain, packed []byte
	started       bool
}

func (w *snappyWriter) Reset(out io.Writer) { w.out, w.plain, w.started = out, w.plain[:0], false }

func (w *snappyWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), snappyBlock-len(w.plain))
		w.plain, rest = append(w.plain, rest[:n]...), rest[n:]
		if len(w.plain) == snappyBlock {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *snappyWriter) flush() error {
	var lengths [8]byte
	packed, err := EncodeSnappy(append(w.packed[:0], lengths[:]...), w.plain)
	if err != nil {
		return err
	}
	w.packed = packed
	binary.BigEndian.PutUint32(w.packed, uint32(len(w.plain)))
	binary.BigEndian.PutUint32(w.packed[4:], uint32(len(packed)-len(lengths)))
	w.plain, w.started = w.plain[:0], true
	_, err = w.out.Write(w.packed)
	return err
}

func (w *snappyWriter) Close() error {
	switch {
	case len(w.plain) > 0:
		return w.flush()
	case w.started:
		return nil
	}
	_, err := w.out.Write(make([]byte, 4)) // an empty stream is one empty block
	return err
}

var errSnappyFraming = errors.New("it is not framed as Hadoop's SnappyCodec does")

type snappyReader struct {
	in            io.Reader
	owed          int // plain bytes that the block's later chunks hold
	chunk         io.LimitedReader
	packed        bytes.Buffer
	plain, unread []byte
	number        [4]byte
}

func (r *snappyReader) Reset(in io.Reader) error {
	r.in, r.owed, r.unread = in, 0, nil
	return nil
}

func (r *snappyReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		var err error
		if r.owed == 0 {
			r.owed, err = r.length()
		} else if err = r.nextChunk(); errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *snappyReader) length() (int, error) {
	_, err := io.ReadFull(r.in, r.number[:])
	return int(binary.BigEndian.Uint32(r.number[:])), err
}

func (r *snappyReader) nextChunk() error {
	size, err := r.length()
	if err != nil {
		return err
	}
	if size > maxSnappyChunk {
		return errSnappyFraming
	}
	r.packed.Reset() // it grows only as bytes arrive, so a false size costs nothing
	r.chunk = io.LimitedReader{R: r.in, N: int64(size)}
	if _, err := r.packed.ReadFrom(&r.chunk); err != nil {
		return err
	}
	if r.chunk.N > 0 {
		return io.ErrUnexpectedEOF
	}
	if r.plain, err = DecodeSnappy(r.plain[:0], r.packed.Bytes(), min(r.owed, maxSnappyChunk)); err != nil {
		return errSnappyFraming
	}
	r.unread, r.owed = r.plain, r.owed-len(r.plain)
	return nil
}
