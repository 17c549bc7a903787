package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"

	"github.com/ladle-cdc/ladle/schemas"
)

var errOtherType = errors.New("the text is of another type")

// textDecoderOf is decoderOf for a field in the server's text form, under pinSettings.
func textDecoderOf(oid uint32, t schemas.Type) decoder {
	if t.Kind.IsText() {
		return decoderOf(oid, t)
	}
	parse := schemas.Parser(t)
	switch t.Kind {
	case schemas.Bytes:
		return decodeHex
	case schemas.Float, schemas.Double:
		nan := appendDouble(nil, math.NaN())
		if t.Kind == schemas.Float {
			nan = appendFloat(nil, float32(math.NaN()))
		}
		return func(row, text []byte) ([]byte, error) {
			if string(text) == "NaN" {
				return append(row, nan...), nil
			}
			return parse(row, text)
		}
	case schemas.Decimal:
		return func(row, text []byte) ([]byte, error) {
			if string(text) == "NaN" { // a numeric with a precision cannot be infinite
				return row, errNaN
			}
			return parse(row, text)
		}
	case schemas.LocalTimestamp, schemas.Timestamp:
		return timestampDecoder(parse, t.Kind == schemas.Timestamp)
	default:
		return decoder(parse)
	}
}

func decodeHex(row, text []byte) ([]byte, error) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	if !ok {
		return row, errOtherType
	}
	return hex.AppendDecode(schemas.AppendLong(row, int64(len(digits)/2)), digits)
}

// timestampDecoder adds to parse the last second that Read takes, and its error for later ones.
func timestampDecoder(parse schemas.ParseFunc, zoned bool) decoder {
	const lastSecond, lastMicros = schemas.InfiniteTimestamp / schemas.MicrosPerSecond, schemas.InfiniteTimestamp % schemas.MicrosPerSecond
	return func(row, text []byte) ([]byte, error) {
		plain := text
		if zoned {
			plain = bytes.TrimSuffix(text, []byte("+00")) // parse is quicker without a zone
		}
		longer, err := parse(row, plain)
		if err == nil {
			return longer, nil
		}
		m, momentErr := schemas.ParseMoment(text)
		switch seconds, micros := m.Seconds-m.Offset, m.Nanos/1000; {
		case momentErr != nil || seconds < lastSecond:
			return row, err
		case seconds == lastSecond && micros < lastMicros:
			return schemas.AppendLong(row, seconds*schemas.MicrosPerSecond+micros), nil
		}
		return row, errFarFuture
	}
}
