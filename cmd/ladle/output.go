package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ladle-cdc/ladle/pipeline/run"
)

// print writes one result: as JSON under --json, and otherwise as a line of text.
func (a *app) print(result any, format string, args ...any) error {
	if a.json {
		return json.NewEncoder(a.stdout).Encode(result)
	}
	_, err := fmt.Fprintf(a.stdout, format+"\n", args...)
	return err
}

func describeSummary(s *run.Summary) string {
	var line strings.Builder
	fmt.Fprintf(&line, "%s: %s rows, %s in %.2f s, %s rows/s", s.Job, humanize.Comma(s.Rows), humanize.Bytes(uint64(s.Bytes)),
		s.Seconds, humanize.Comma(s.RowsPerSecond))
	if c := s.RowCounts; c != nil {
		fmt.Fprintf(&line, "; %s inserted, %s updated, %s unmatched", humanize.Comma(c.Inserted), humanize.Comma(c.Updated),
			humanize.Comma(c.Unmatched))
		if c.Deleted > 0 {
			fmt.Fprintf(&line, ", %s deleted", humanize.Comma(c.Deleted))
		}
	}
	if s.RowCounts != nil && s.Superseded > 0 {
		fmt.Fprintf(&line, "; %s gave way to a later record of their key", humanize.Comma(s.Superseded))
	}
	if s.BadRows > 0 {
		fmt.Fprintf(&line, "; %s bad rows set aside", humanize.Comma(s.BadRows))
	}
	if s.ChangedValues > 0 {
		fmt.Fprintf(&line, "; %s values changed by a lossy conversion", humanize.Comma(s.ChangedValues))
	}
	if s.LastValue != "" {
		fmt.Fprintf(&line, "\nFor the next import: --last-value '%s'", s.LastValue)
	}
	return line.String()
}
