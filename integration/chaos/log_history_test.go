package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// version is a state that a key has had: a row as rig.ReadRows spells it, or a tombstone.
type version struct {
	row       string
	skippable bool // a snapshot, a reread or a round may leave it out
}

// history is each key's versions, oldest first. It comes from the database's triggers, and not from its log.
type history map[string][]version

func keyOf(row string) string {
	key, _, _ := strings.Cut(row, "|")
	return key
}

func tombstoneOf(key string) string { return key + "|deleted" }

func (h history) add(skippable bool, rows ...string) {
	for _, row := range rows {
		h[keyOf(row)] = append(h[keyOf(row)], version{row, skippable})
	}
}

// withTruncates adds the tombstones that no trigger sees. A truncate can come before each insert, and at the end.
func (h history) withTruncates() history {
	all := history{}
	for key, versions := range h {
		for i, v := range versions {
			if i > 0 && strings.HasPrefix(v.row, key+"|0|") && !isTombstone(versions[i-1].row) {
				all.add(true, tombstoneOf(key))
			}
			all.add(v.skippable, v.row)
		}
		if !isTombstone(versions[len(versions)-1].row) {
			all.add(true, tombstoneOf(key))
		}
	}
	return all
}

// required counts the versions that a topic must hold, and the tombstones among them.
func (h history) required() (all, tombstones int) {
	for _, versions := range h {
		for _, v := range versions {
			if v.skippable {
				continue
			}
			all++
			if isTombstone(v.row) {
				tombstones++
			}
		}
	}
	return all, tombstones
}

// check describes each key whose records are not its versions, in order, less some that are skippable.
func (h history) check(published []string) (problems []string) {
	records := map[string][]string{}
	for key := range h {
		records[key] = nil
	}
	for _, row := range published {
		records[keyOf(row)] = append(records[keyOf(row)], row)
	}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if problem := checkKey(h[key], records[key]); problem != "" {
			problems = append(problems, problem)
		}
	}
	return problems
}

// checkKey keeps every way to match the records so far, since a key's tombstones all look alike.
func checkKey(versions []version, records []string) (problem string) {
	next := make([]bool, len(versions)+1) // whether the version at each place can be the next record
	skip := func() {
		for at, v := range versions {
			next[at+1] = next[at+1] || next[at] && v.skippable
		}
	}
	next[0] = true
	skip()
	for i, record := range records {
		first := slices.Index(next, true)
		for at := len(versions) - 1; at >= 0; at-- {
			next[at+1] = next[at] && versions[at].row == record
		}
		next[0] = false
		if !slices.Contains(next, true) {
			return fmt.Sprintf("%s: %.80q, after %.80q; the versions from there are %.80v",
				whyWrong(versions, first, record), record, records[max(i-3, 0):i], versions[max(first-1, 0):min(first+3, len(versions))])
		}
		skip()
	}
	for at := len(versions); !next[len(versions)]; at-- {
		if next[at] {
			return fmt.Sprintf("missing: %.80q, after the last record", versions[at].row)
		}
	}
	return ""
}

func whyWrong(versions []version, next int, record string) string {
	isRecord := func(v version) bool { return v.row == record }
	switch {
	case slices.ContainsFunc(versions[next:], isRecord):
		return "early, so a version is missing or late"
	case slices.ContainsFunc(versions, isRecord):
		return "repeated or late"
	default:
		return "never existed"
	}
}

func byKey(rows []string) map[string]string {
	latest := map[string]string{}
	for _, row := range rows {
		latest[keyOf(row)] = row
	}
	return latest
}

// latestRows is the table that a topic's records give.
func latestRows(published []string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Values(byKey(published))), isTombstone)
}

// differences is the fewest records that turn one state of a table into another.
func differences(before, after []string) (records []string) {
	old := byKey(before)
	for key, row := range byKey(after) {
		if old[key] != row {
			records = append(records, row)
		}
		delete(old, key)
	}
	for key := range old {
		records = append(records, tombstoneOf(key))
	}
	return records
}

func TestHistoryFindsEachKindOfWrongRecord(t *testing.T) {
	h := history{}
	h.add(true, "1|a", "1|deleted", "1|b")
	h.add(false, "1|deleted", "1|c", "1|d")
	for records, want := range map[string]string{
		"1|a 1|deleted 1|b 1|deleted 1|c 1|d": "",
		"1|deleted 1|c 1|d":                   "",
		"1|deleted 1|c 1|c 1|d":               "repeated",
		"1|b 1|a 1|deleted 1|c 1|d":           "repeated or late",
		"1|b 1|c 1|d":                         "missing",
		"1|deleted 1|d":                       "missing",
		"1|deleted 1|c":                       "missing",
		"":                                    "missing",
		"1|deleted 1|c 1|x 1|d":               "never existed",
		"1|deleted 1|c 1|d 2|deleted":         "never existed",
	} {
		got := strings.Join(h.check(strings.Fields(records)), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("records %q gave %q, want %q", records, got, want)
		}
	}
}
