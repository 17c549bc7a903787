package table

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
)

// findColumn finds the column that --split-by or --check-column names. Sqoop
// pastes that name into the query's WHERE, so it may carry a table's alias, and
// the result may call the column something else.
func (s *Source) findColumn(typed string) (int, error) {
	whole := s.Relation.Table
	at, err := whole.Find(typed)
	switch {
	case err == nil:
		return at, nil
	case s.Query == "":
		return whole.Find(typed[strings.LastIndexByte(typed, '.')+1:])
	}
	if name := resultName(s.Query, typed); name != "" {
		return whole.Find(name)
	}
	return -1, fmt.Errorf("%w; select the column, and give the name that it has in the result", err)
}

var (
	literal    = regexp.MustCompile(`'[^']*'|--.*|/\*(?s:.*?)\*/`) // or comment
	inBrackets = regexp.MustCompile(`\([^()]*\)`)
	selectList = regexp.MustCompile(`(?is)\bselect\s+(?:distinct\s+)?(.*?)\sfrom\s`)
	orderBy    = regexp.MustCompile(`(?i)\border\s+by\b`)
	afterOrder = regexp.MustCompile(`(?i)\s(limit|offset|fetch|for|lock)\s`)
	selectItem = regexp.MustCompile(`(?is)^((?:"[^"]*"|\S)+)(?:\s+(?:as\s+)?("[^"]*"|\S+))?$`)
)

// outermost is a query without its strings, its comments and what it has in brackets.
func outermost(query string) string {
	query = literal.ReplaceAllString(query, " ")
	for inBrackets.MatchString(query) {
		query = inBrackets.ReplaceAllString(query, " ? ")
	}
	return query
}

// orderedQuery is the query in a form that keeps its ORDER BY as a subquery,
// for an import on one connection. MariaDB drops an order that has no limit.
func (c Config) orderedQuery() string {
	if !c.Import || c.Workers > 1 && c.SplitBy != "" || c.Database.Kind() != "mysql" {
		return c.Query
	}
	if outer := outermost(c.Query); !orderBy.MatchString(outer) || afterOrder.MatchString(outer) {
		return c.Query
	}
	return db.TrimStatement(c.Query) + "\nLIMIT 18446744073709551615"
}

// resultName is what a query's outermost select list calls a column, or empty if
// it does not plainly show it. Dropping the alias alone could pick another table's id.
func resultName(query, typed string) string {
	list := selectList.FindStringSubmatch(outermost(query))
	if list == nil {
		return ""
	}
	dot := strings.LastIndexByte(typed, '.')
	table, bare := typed[:dot+1], typed[dot+1:]
	for item := range strings.SplitSeq(list[1], ",") {
		switch parts := selectItem.FindStringSubmatch(strings.TrimSpace(item)); {
		case parts == nil:
		case parts[1] == "*" || strings.EqualFold(parts[1], table+"*"):
			return bare
		case strings.EqualFold(parts[1], typed) || strings.EqualFold(parts[1], bare):
			return cmp.Or(parts[2], bare)
		}
	}
	return ""
}
