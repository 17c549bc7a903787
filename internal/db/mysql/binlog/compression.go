package binlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is what MySQL's highest level of compression uses.
const maxWindow = 128 << 20

// receivePayload passes on the events of a transaction that MySQL has compressed. It
// may have a gigabyte, and its checksum comes last, so it waits in a spool.
func (r *receiver) receivePayload(outer event, size int64) error {
	var payload spool
	defer payload.close()
	if _, err := io.CopyN(&payload, r, size); err != nil {
		return endedEarly(err)
	}
	if err := r.verify(r.checksums); err != nil {
		return err
	}
	unpacked, err := r.unpack(payload.reader())
	if err != nil {
		return err
	}
	for {
		if _, err := unpacked.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		e, size, err := r.readHeader(unpacked)
		if err != nil {
			return err
		}
		if err := r.readBody(unpacked, &e, size); err != nil {
			return err
		}
		e.end = outer.end
		r.filling.events = append(r.filling.events, e)
	}
}

func (r *receiver) unpack(packed io.Reader) (*bufio.Reader, error) {
	const endField, methodField, byZstd, notAtAll = 0, 2, 0, 255
	in := bufio.NewReader(packed)
	start, _ := in.Peek(128) // a short one is found below
	c, method := cursor{rest: start}, uint64(byZstd)
	for field := c.number(); field != endField; field = c.number() {
		if value := (cursor{rest: c.text()}); field == methodField {
			method = value.number()
		}
	}
	if _, err := in.Discard(len(start) - len(c.rest)); err != nil || c.short {
		return nil, ErrMalformed
	}
	switch {
	case method == notAtAll:
		return in, nil
	case method != byZstd:
		return nil, fmt.Errorf("the binlog has a transaction that is compressed by method %d, which Ladle does not know; upgrade Ladle", method)
	case r.zstd == nil:
		var err error
		if r.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err != nil {
			return nil, err
		}
	}
	err := r.zstd.Reset(in)
	return bufio.NewReader(r.zstd), err
}

// inflater unpacks the part of an event that MariaDB has compressed.
type inflater struct {
	packed bytes.Reader
	zlib   io.ReadCloser
	buffer []byte
}

// inflate gives only the start of a result that is too large. It lasts until the next call.
func (f *inflater) inflate(packed []byte) (unpacked []byte, cut bool, err error) {
	c := cursor{rest: packed}
	form := c.fixed(1)
	size := BigEndian(c.bytes(int(form & 7)))
	if c.short || form&0xf0 != 0x80 {
		return nil, false, ErrMalformed
	}
	if cut = size > MaxEventBytes; cut {
		size = keptOfLarge
	}
	f.packed.Reset(c.rest)
	if used, ok := f.zlib.(zlib.Resetter); ok {
		err = used.Reset(&f.packed, nil)
	} else {
		f.zlib, err = zlib.NewReader(&f.packed)
	}
	if err == nil {
		f.buffer = slices.Grow(f.buffer[:0], int(size))[:size]
		_, err = io.ReadFull(f.zlib, f.buffer)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return f.buffer, cut, nil
}
