package text

import (
	"bytes"
	"context"
	"math"
)

// decoder prepares for a part.
func (r *reader) decoder(ctx context.Context, part int) (*Decoder, error) {
	d := r.format.decoder(r.table, false)
	d.sample = r.lendSample
	if err := r.watchNulls(ctx, d); err != nil {
		return nil, err
	}
	if !d.options.Wary || part == 0 { // the first part meets the header itself
		return d, nil
	}
	index, err := r.index()
	if index != nil {
		d.skipped, d.hasIndex = index, true
	}
	return d, err
}

// findIndex gives the places of the fields that the file's header gives no name.
func (r *reader) findIndex() ([]int, error) {
	d := r.format.decoder(r.table, false)
	rows, err := r.open(place{line: 1}, &d.splitter)
	if err != nil {
		return nil, err
	}
	for {
		text, err := rows.scan(math.MaxInt64)
		if text == nil {
			return nil, err
		}
		if !d.isBlank() {
			break
		}
	}
	d.skipIndex()
	if !d.hasIndex {
		return nil, nil
	}
	return d.skipped, nil
}

func (r *reader) lendSample() (start []byte, spent bool) {
	if r.sampled.Add(int64(len(r.sample()))) > mostSampledBytes {
		return nil, true
	}
	return r.sample(), false
}

// readSample gives the file's first lines, for the wording of an error, or nil if they cannot be read.
func (r *reader) readSample() []byte {
	rows, err := r.open(place{line: 1}, &splitter{dialect: r.format.dialect})
	for err == nil && len(rows.unread) <= sampleBytes && !rows.ended {
		err = rows.fill()
	}
	if err != nil {
		return nil
	}
	sample := rows.unread
	if len(sample) > sampleBytes {
		sample = sample[:sampleBytes]
		sample = sample[:max(bytes.LastIndexByte(sample, '\n'), bytes.LastIndexByte(sample, rows.line))+1]
	}
	return bytes.Clone(sample)
}
