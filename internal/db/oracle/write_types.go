package oracle

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

const (
	longestName = 128
	// longestVarchar is in characters, each of which may take four of a VARCHAR2's 4000 bytes.
	longestVarchar = 1000
	longestRaw     = 2000
	// longestKey is in bytes, a little below what an index in blocks of 8 KB takes.
	longestKey = 6000
)

// Inspect adds generated columns, unique indexes and foreign keys to Describe.
func (d *Database) Inspect(ctx context.Context, name string) (*db.TargetTable, error) {
	described, err := d.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	owner, table := described.name.Schema, described.name.Name
	if rows, err := d.Text(ctx, "SELECT 1 FROM all_tables WHERE owner = :1 AND table_name = :2 AND temporary = 'N'", owner, table); err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("%s is a view or a temporary table; name the table that holds its rows", table)
	}
	always, err := d.Names(ctx, `SELECT column_name FROM all_tab_identity_cols
		WHERE owner = :1 AND table_name = :2 AND generation_type = 'ALWAYS'`, owner, table)
	if err != nil {
		return nil, err
	}
	loose, err := d.looseCollations(ctx, owner, table)
	if err != nil {
		return nil, err
	}
	t := &db.TargetTable{Relation: described.Relation, Schema: quote(owner) + "."}
	for i, c := range t.Table.Columns {
		t.Columns = append(t.Columns, db.TargetColumn{
			Column: c, Declared: c.SQLType, Generated: described.virtual[i] && c.SQLType != "XMLTYPE", Fixed: slices.Contains(always, c.Name),
			LooseCollation: loose[c.Name],
		})
	}
	for _, u := range described.uniques {
		if !u.deferrable {
			t.Unique = append(t.Unique, t.Table.Select(u.columns).Names())
		}
	}
	children, err := d.Text(ctx, `SELECT f.owner, f.table_name
		FROM all_constraints f JOIN all_constraints k ON k.owner = f.r_owner AND k.constraint_name = f.r_constraint_name
		WHERE f.constraint_type = 'R' AND f.status = 'ENABLED' AND k.owner = :1 AND k.table_name = :2`, owner, table)
	t.Referenced = len(children) > 0
	t.SelfReferencing = slices.ContainsFunc(children, func(child []string) bool { return child[0] == owner && child[1] == table })
	return t, err
}

// looseCollations gives, by column, the collations that do not compare bytes. The
// pseudo-collations without _CI or _AI do, since Ladle's sessions set NLS_COMP and NLS_SORT to BINARY.
func (d *Database) looseCollations(ctx context.Context, owner, table string) (map[string]string, error) {
	rows, err := d.Text(ctx, `SELECT column_name, collation FROM all_tab_cols WHERE owner = :1 AND table_name = :2
		AND collation NOT IN ('BINARY', 'BINARY_CS', 'USING_NLS_COMP', 'USING_NLS_SORT', 'USING_NLS_SORT_CS')`, owner, table)
	if code(err) == noSuchColumn { // columns have had collations since 12.2
		return nil, nil
	}
	collations := map[string]string{}
	for _, row := range rows {
		collations[row[0]] = row[1]
	}
	return collations, err
}

// portableType is a type that every Oracle has, and in which the same values fit
// whatever the character set. A type comes from a topic, so nothing else may reach a statement.
var portableType = regexp.MustCompile(`^(NUMBER(\(\d+(,-?\d+)?\))?|FLOAT\(\d+\)|DATE|NCLOB|N(VARCHAR2|CHAR)\(\d+\)|` +
	`(VARCHAR2|CHAR)\(\d+ CHAR\)|TIMESTAMP\(\d\) WITH LOCAL TIME ZONE|INTERVAL (YEAR\(\d\) TO MONTH|DAY\(\d\) TO SECOND\(\d\)))$`)

var limits = db.Limits{Product: "Oracle", NameBytes: longestName, Columns: 1000, KeyColumns: 32, BadName: func(name string) string {
	if strings.ContainsAny(name, "\"\x00") {
		return "has a double quote or a NUL, which Oracle does not allow"
	}
	return ""
}}

// CheckTable implements db.TableChecker. From 23ai, MAX_COLUMNS = EXTENDED allows wider tables.
func (d *Database) CheckTable(ctx context.Context, t *schemas.Table, _ []string) error {
	here := limits
	if len(t.Columns)+db.StageColumns > here.Columns {
		// A user who may not read the view gets the standard limit.
		if rows, _ := d.Text(ctx, "SELECT 1 FROM v$parameter WHERE name = 'max_columns' AND UPPER(value) = 'EXTENDED'"); len(rows) > 0 {
			here.Columns = 4096
		}
	}
	return here.Check(t)
}

// Declare keeps Oracle's own types, and gives others the nearest that holds all their values.
func (d *Database) Declare(_ context.Context, t *schemas.Table) ([]string, error) {
	if err := db.RefuseCaseTwins(t, "Oracle"); err != nil {
		return nil, err
	}
	if err := limits.CheckColumnNames(t); err != nil {
		return nil, err
	}
	types := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		c.SQLType = strings.Replace(c.SQLType, " BYTE)", " CHAR)", 1)
		if t.Origin == d.Kind() && portableType.MatchString(c.SQLType) {
			types[i] = c.SQLType
			continue
		}
		if slices.Contains(t.Key, i) { // a LOB cannot be a key, so a longer value is refused
			most := map[schemas.Kind]int{
				schemas.String: min(longestVarchar, longestKey/4/len(t.Key)), schemas.Bytes: min(longestRaw, longestKey/len(t.Key)),
			}[c.Kind]
			if c.Length == 0 || c.Length > most {
				c.Length = most
			}
		}
		if types[i] = nearestType(c.Type); slices.Contains(t.Key, i) && c.Kind.IsZoned() { // the other zoned type cannot be a key
			types[i] = fmt.Sprintf("TIMESTAMP(%d) WITH LOCAL TIME ZONE", c.Scale)
		}
	}
	return types, nil
}

var plainTypes = map[schemas.Kind]string{
	schemas.Boolean: "NUMBER(1)", schemas.Int: "NUMBER(10)", schemas.Long: "NUMBER(19)", schemas.Number: "NUMBER",
	schemas.Float: "BINARY_FLOAT", schemas.Double: "BINARY_DOUBLE", schemas.Date: "DATE", schemas.Time: "VARCHAR2(15 CHAR)",
}

func nearestType(t schemas.Type) string {
	switch {
	case plainTypes[t.Kind] != "":
		return plainTypes[t.Kind]
	case t.Kind == schemas.Decimal:
		return numberSQL(int64(t.Precision), int64(t.Scale))
	case t.Kind.IsZoned():
		return fmt.Sprintf("TIMESTAMP(%d) WITH TIME ZONE", t.Scale)
	case t.Kind.IsTimestamp():
		return fmt.Sprintf("TIMESTAMP(%d)", t.Scale)
	case t.Kind == schemas.Bytes && t.Length > 0 && t.Length <= longestRaw:
		return fmt.Sprintf("RAW(%d)", t.Length)
	case t.Kind == schemas.Bytes:
		return "BLOB"
	case t.Length > 0 && t.Length <= longestVarchar:
		return fmt.Sprintf("VARCHAR2(%d CHAR)", t.Length)
	}
	return "CLOB"
}
