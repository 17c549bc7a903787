package metastore

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Name is a table's full name, in lower case as Hive keeps it.
type Name struct{ Database, Table string }

func (n Name) String() string { return n.Database + "." + n.Table }

// With is the name of a companion in the same database.
func (n Name) With(suffix string) Name { return Name{n.Database, n.Table + suffix} }

func (n Name) quoted() string { return quoteName(n.Database) + "." + quoteName(n.Table) }

var validName = regexp.MustCompile(`^\w+$`)

// ParseName reads TABLE or DATABASE.TABLE. Without either database it is "default".
func ParseName(database, table string) (Name, error) {
	clean := func(part string) string { return strings.ToLower(strings.Trim(part, "`")) }
	if before, after, qualified := strings.Cut(table, "."); qualified {
		if database != "" && clean(database) != clean(before) {
			return Name{}, fault.Usagef("the Hive table %q is not in the database %q; name the database once", table, database)
		}
		database, table = before, after
	}
	n := Name{clean(cmp.Or(database, "default")), clean(table)}
	if !validName.MatchString(n.Database) || !validName.MatchString(n.Table) || max(len(n.Database), len(n.Table)) > 128 {
		return Name{}, fault.Usagef("%q cannot name a Hive table; give --hive-table up to 128 letters, digits and underscores", n)
	}
	return n, nil
}

// ColumnName is what Hive calls a source's column: lower case, with an underscore
// for each character that Hive or Spark cannot have there. Their Parquet readers
// rule out a few more, since they pass schemas around as text.
func ColumnName(name string, parquet bool) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || strings.ContainsRune(".,:;`{}", r) || parquet && strings.ContainsRune(" ()=", r) {
			return '_'
		}
		return unicode.ToLower(r)
	}, name)
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
