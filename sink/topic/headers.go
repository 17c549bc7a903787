package topic

import (
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/schemas"
)

// The record headers of --change-headers.
const (
	operationHeader = "ladle.op"
	timeHeader      = "ladle.time"
	positionHeader  = "ladle.position"

	headerTimeLayout = "2006-01-02T15:04:05.000000Z"
	// usualHeaderBytes is about what they add to a record.
	usualHeaderBytes = 100
)

// changeHeaders encodes changes in reused buffers.
type changeHeaders struct {
	last    schemas.Change // the rows of a transaction or a chunk often have the same
	encoded kafka.Headers
	value   []byte
}

// of gives headers that last until its next call.
func (h *changeHeaders) of(change schemas.Change) *kafka.Headers {
	if change == h.last && h.encoded.Size() > 0 {
		return &h.encoded
	}
	h.last = change
	h.encoded.Reset()
	h.value = append(h.value[:0], change.Operation...)
	h.encoded.Add(operationHeader, h.value)
	h.value = change.Time.UTC().AppendFormat(h.value[:0], headerTimeLayout)
	h.encoded.Add(timeHeader, h.value)
	h.value = append(h.value[:0], change.Position...)
	h.encoded.Add(positionHeader, h.value)
	return &h.encoded
}
