package mysql

import (
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
)

func isUTF8(charset string) bool {
	return charset == "utf8mb4" || charset == "utf8mb3" || charset == "utf8"
}

// unicodeForm converts text as the server does. Of a set whose tables only the
// server has, it takes text in ASCII, which all but swe7 agree with.
func unicodeForm(charset string) protocolForm {
	switch charset {
	case "utf8mb4", "utf8mb3", "utf8":
		return func(dst, raw []byte) ([]byte, bool) { return append(dst, raw...), true }
	case "latin1":
		return appendLatin1
	case "ucs2":
		return wideForm(2, binlog.BigEndian, false)
	case "utf16":
		return wideForm(2, binlog.BigEndian, true)
	case "utf16le":
		return wideForm(2, binlog.LittleEndian, true)
	case "utf32":
		return wideForm(4, binlog.BigEndian, false)
	case "", "binary", "swe7":
		return nil
	}
	return func(dst, raw []byte) ([]byte, bool) {
		const del = 0x7f // which some sets lack
		return append(dst, raw...), !slices.ContainsFunc(raw, func(b byte) bool { return b >= del })
	}
}

// appendLatin1 reads Windows-1252, in which MySQL gives the five unused bytes their own numbers.
func appendLatin1(dst, raw []byte) ([]byte, bool) {
	for _, b := range raw {
		if b < utf8.RuneSelf {
			dst = append(dst, b)
		} else if r := charmap.Windows1252.DecodeByte(b); r != utf8.RuneError {
			dst = utf8.AppendRune(dst, r)
		} else {
			dst = utf8.AppendRune(dst, rune(b))
		}
	}
	return dst, true
}

func wideForm(size int, unit func([]byte) uint64, hasPairs bool) protocolForm {
	return func(dst, raw []byte) ([]byte, bool) {
		for ; len(raw) >= size; raw = raw[size:] {
			r := rune(unit(raw[:size]))
			if hasPairs && utf16.IsSurrogate(r) && len(raw) >= 2*size {
				raw = raw[size:]
				if r = utf16.DecodeRune(r, rune(unit(raw[:size]))); r == utf8.RuneError {
					return dst, false
				}
			}
			if !utf8.ValidRune(r) {
				return dst, false
			}
			dst = utf8.AppendRune(dst, r)
		}
		return dst, len(raw) == 0
	}
}

func (v *logValues) textConverter(logged binlog.Column, charset string, length int, read converter) converter {
	form, isChar := unicodeForm(charset), logged.Type == binlog.Char
	switch {
	case isUTF8(charset) && !isChar:
		return read
	case form == nil || !isChar:
		return v.through(form, read)
	}
	return v.through(func(dst, raw []byte) ([]byte, bool) {
		text, ok := form(dst, raw)
		for len(text) > 0 && text[len(text)-1] == ' ' {
			text = text[:len(text)-1]
		}
		if v.padsChar {
			for range length - utf8.RuneCount(text) {
				text = append(text, ' ')
			}
		}
		return text, ok
	}, read)
}

// labelsForm spells the number of an ENUM, or the bits of a SET.
func labelsForm(logged binlog.Column, charset string) protocolForm {
	form := unicodeForm(charset)
	if form == nil || len(logged.Labels) == 0 {
		return nil
	}
	appendLabel := func(dst []byte, i int) ([]byte, bool) {
		if i >= len(logged.Labels) {
			return dst, false
		}
		return form(dst, logged.Labels[i])
	}
	if logged.Type == binlog.Enum {
		return func(dst, raw []byte) ([]byte, bool) {
			if number := uint16(binlog.LittleEndian(raw)); number > 0 {
				return appendLabel(dst, int(number)-1)
			}
			return dst, true // what a wrong label became
		}
	}
	return func(dst, raw []byte) (text []byte, ok bool) {
		text, ok = dst, true
		for members := binlog.LittleEndian(raw); ok && members != 0; members &= members - 1 {
			if len(text) > len(dst) {
				text = append(text, ',')
			}
			text, ok = appendLabel(text, bits.TrailingZeros64(members))
			ok = ok && len(text) > len(dst) // servers differ on the comma after an empty label
		}
		return text, ok
	}
}
