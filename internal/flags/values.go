package flags

import (
	"fmt"
	"math"
	"strings"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// List is names joined by commas, in one flag or several, with any spaces around them.
type List []string

// Decode is for kong.
func (l *List) Decode(ctx *kong.DecodeContext) error {
	var text string
	if err := ctx.Scan.PopValueInto("list", &text); err != nil {
		return err
	}
	*l = append(*l, SplitList(text)...)
	return nil
}

// SplitList takes the text of a List apart.
func SplitList(text string) (items []string) {
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && (depth <= 0 || i == len(text)): // not the comma of decimal(10,2)
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

// Pairs reads a list of NAME=VALUE.
func (l List) Pairs(flag string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, item := range l {
		at := strings.LastIndexByte(item, '=')
		if at <= 0 {
			return nil, fault.Usagef("%s takes NAME=TYPE, and %q is not that", flag, item)
		}
		pairs[strings.TrimSpace(item[:at])] = strings.ReplaceAll(strings.TrimSpace(item[at+1:]), "%2C", ",")
	}
	return pairs, nil
}

// Size is a number of bytes, such as 1000000 or 128MiB.
type Size int64

// UnmarshalText is for kong.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 128MiB", text)
	}
	*s = Size(bytes)
	return nil
}
