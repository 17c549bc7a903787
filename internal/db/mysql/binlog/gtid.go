package binlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// GTID names a transaction on every server that has it. It is zero for one that has no such name.
type GTID struct {
	origin         origin // MySQL's
	domain, server uint32 // MariaDB's
	number         uint64
}

type origin struct {
	uuid [16]byte
	tag  string
}

func (o origin) String() string {
	u := o.uuid
	return strings.TrimSuffix(fmt.Sprintf("%x-%x-%x-%x-%x:%s", u[:4], u[4:6], u[6:8], u[8:10], u[10:], o.tag), ":")
}

// IsZero reports whether the transaction has no GTID.
func (g GTID) IsZero() bool { return g.number == 0 }

func (g GTID) String() string {
	if g.origin == (origin{}) {
		return fmt.Sprintf("%d-%d-%d", g.domain, g.server, g.number)
	}
	return fmt.Sprintf("%s:%d", g.origin, g.number)
}

// GTIDSet is the transactions up to some moment. String spells it as its server does.
type GTIDSet interface {
	Add(g GTID)
	Covers(other GTIDSet) bool
	String() string
}

// ParseGTIDSet reads MySQL's gtid_executed, or MariaDB's gtid_binlog_pos.
func ParseGTIDSet(text string, mariaDB bool) (GTIDSet, error) {
	var set interface {
		GTIDSet
		addText(item string) bool
	} = MySQLSet{}
	if mariaDB {
		set = MariaDBSet{}
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" && !set.addText(item) {
			return nil, fmt.Errorf("%q is not a set of GTIDs", text)
		}
	}
	return set, nil
}

// MariaDBSet has the latest transaction of each domain.
type MariaDBSet map[uint32]GTID

// Add implements GTIDSet.
func (s MariaDBSet) Add(g GTID) { s[g.domain] = g }

func (s MariaDBSet) addText(item string) bool {
	var g GTID
	_, err := fmt.Sscanf(item, "%d-%d-%d", &g.domain, &g.server, &g.number)
	s.Add(g)
	return err == nil
}

// Covers goes by the numbers alone. The server finds out whether its history is another.
func (s MariaDBSet) Covers(other GTIDSet) bool {
	theirs, ok := other.(MariaDBSet)
	for domain, g := range theirs {
		ok = ok && s[domain].number >= g.number
	}
	return ok
}

func (s MariaDBSet) String() string {
	var items []string
	for _, domain := range slices.Sorted(maps.Keys(s)) {
		items = append(items, s[domain].String())
	}
	return strings.Join(items, ",")
}

// MySQLSet has the numbers of each origin, as intervals that are in order and do not touch.
type MySQLSet map[origin][]interval

type interval struct{ first, last uint64 }

// Add implements GTIDSet.
func (s MySQLSet) Add(g GTID) { s.add(g.origin, interval{g.number, g.number}) }

func (s MySQLSet) add(o origin, added interval) {
	all := s[o]
	start, _ := slices.BinarySearchFunc(all, added.first, func(i interval, first uint64) int { return cmp.Compare(i.last+1, first) })
	end := start
	for ; end < len(all) && all[end].first <= added.last+1; end++ {
		added = interval{min(added.first, all[end].first), max(added.last, all[end].last)}
	}
	s[o] = slices.Replace(all, start, end, added)
}

func (s MySQLSet) addText(item string) bool {
	parts := strings.Split(item, ":")
	uuid, err := hex.DecodeString(strings.ReplaceAll(parts[0], "-", ""))
	if err != nil || len(uuid) != 16 {
		return false
	}
	o := origin{uuid: [16]byte(uuid)}
	for _, part := range parts[1:] {
		if part != "" && part[0] > '9' {
			o.tag = part
			continue
		}
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseUint(from, 10, 63)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 63)
		if firstErr != nil || lastErr != nil || last < first {
			return false
		}
		s.add(o, interval{first, last})
	}
	return true
}

// Covers implements GTIDSet.
func (s MySQLSet) Covers(other GTIDSet) bool {
	theirs, ok := other.(MySQLSet)
	for o, intervals := range theirs {
		for _, wanted := range intervals {
			ok = ok && slices.ContainsFunc(s[o], func(i interval) bool { return i.first <= wanted.first && wanted.last <= i.last })
		}
	}
	return ok
}

func (s MySQLSet) origins() []origin {
	return slices.SortedFunc(maps.Keys(s), func(a, b origin) int {
		return cmp.Or(bytes.Compare(a.uuid[:], b.uuid[:]), cmp.Compare(a.tag, b.tag))
	})
}

func (s MySQLSet) String() string {
	var items []string
	for _, o := range s.origins() {
		item := []byte(o.String())
		for _, i := range s[o] {
			if item = fmt.Appendf(item, ":%d", i.first); i.last > i.first {
				item = fmt.Appendf(item, "-%d", i.last)
			}
		}
		items = append(items, string(item))
	}
	return strings.Join(items, ",")
}

// encode uses the form with tags only where it must, since servers before 8.3 do not know it.
func (s MySQLSet) encode() []byte {
	origins := s.origins()
	count := uint64(len(origins))
	tagged := slices.ContainsFunc(origins, func(o origin) bool { return o.tag != "" })
	if tagged {
		count = 1<<56 | count<<8 | 1
	}
	encoded := binary.LittleEndian.AppendUint64(nil, count)
	for _, o := range origins {
		if encoded = append(encoded, o.uuid[:]...); tagged {
			encoded = append(append(encoded, byte(len(o.tag)<<1)), o.tag...)
		}
		encoded = binary.LittleEndian.AppendUint64(encoded, uint64(len(s[o])))
		for _, i := range s[o] {
			encoded = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(encoded, i.first), i.last+1)
		}
	}
	return encoded
}
