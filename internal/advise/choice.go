package advise

import (
	"fmt"
	"slices"
	"strings"
)

// choice is how init keeps one table in step, and why.
type choice struct {
	name     string // as it was typed or listed
	table    string // as the catalog spells it
	topic    string
	listed   bool // by a glob
	keyed    bool
	logged   bool // the log serves it
	settings []Setting
	reasons  []string
}

func (c *choice) set(key, value string) { c.settings = append(c.settings, Setting{key, value}) }

func (c choice) isPolled() bool {
	return slices.ContainsFunc(c.settings, func(s Setting) bool { return s.Key == "check-column" })
}

func (c *choice) explain(format string, args ...any) {
	c.reasons = append(c.reasons, fmt.Sprintf(format, args...))
}

// The values of the key "incremental".
const (
	appendOnly   = "append"
	lastModified = "lastmodified"
)

// choosePolling picks append only for a table without a key. No catalog can promise
// that rows never change, and under append a change would be missed for good.
func choosePolling(source Source, name string, s survey) choice {
	c := choice{name: name, table: s.Table.Name, keyed: len(s.Table.Key) > 0}
	key := "No key, so rows are only ever added; if they change, name a merge-key."
	if c.keyed {
		key = "Key: " + strings.Join(s.Table.Select(s.Table.Key).Names(), ", ") + "."
	}
	rising, how := s.id, "the database numbers it"
	if rising == "" {
		rising, how = s.created, "by its name it is a row's first time"
	}
	mode, column := lastModified, s.updated
	switch {
	case slices.Contains(s.Stamped, s.updated):
		c.explain("%s The database sets %s on each update.", key, column)
	case s.updated != "":
		c.explain("%s By its name, %s rises with each change; make sure that inserts set it too.", key, column)
	case rising != "" && c.keyed:
		column = rising
		c.explain("%s Polling on %s finds new rows, since %s. No column shows a change, so reconciling finds those. "+
			"If rows never change, 'incremental: append' is cheaper.", key, column, how)
	case rising != "":
		mode, column = appendOnly, rising
		c.explain("%s Polling on %s finds new rows, since %s.", key, column, how)
	default:
		c.explain("%s No column rises with time, so it is only reconciled. For less delay, add an updated_at.", key)
	}
	if column != "" {
		c.set("incremental", mode)
		c.set("check-column", column)
	}
	if s.updated == "" && (c.keyed || column == "") {
		c.set("reconcile-interval", reconcileIntervalFor(s.rows))
	}
	if s.whyNoID != "" && s.updated == "" {
		c.explain("Its id cannot be polled: %s", s.whyNoID)
	}
	if column != "" && !slices.Contains(s.Indexed, column) {
		c.explain("To do, or each poll scans the table:")
		c.explain("%s;", source.IndexStatement(s.Relation, column))
	}
	return c
}

// reconcileIntervalFor keeps the reading of whole tables to a small share of the time.
func reconcileIntervalFor(rows int64) string {
	switch {
	case rows <= 10_000:
		return "1m"
	case rows <= 1_000_000:
		return "15m"
	case rows <= 10_000_000:
		return "1h"
	}
	return "24h"
}
