package binlog

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// Place is a place in one server's log.
type Place struct {
	File   string
	Offset uint64
}

func (p Place) String() string { return p.File + ":" + strconv.FormatUint(p.Offset, 10) }

// ParsePlace reads what String writes.
func ParsePlace(text string) (Place, error) {
	colon := strings.LastIndexByte(text, ':')
	offset, err := strconv.ParseUint(text[colon+1:], 10, 64)
	if colon < 0 || err != nil {
		return Place{}, fmt.Errorf("%q is not a place in a binlog", text)
	}
	return Place{text[:colon], offset}, nil
}

// Reaches reports whether p is at or after another place. Files that are not named alike have no order.
func (p Place) Reaches(other Place) bool {
	if p.File == other.File {
		return p.Offset >= other.Offset
	}
	mine, its := path.Ext(p.File), path.Ext(other.File)
	return strings.TrimSuffix(p.File, mine) == strings.TrimSuffix(other.File, its) &&
		cmp.Or(cmp.Compare(len(mine), len(its)), cmp.Compare(mine, its)) > 0
}
