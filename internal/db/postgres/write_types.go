package postgres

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
	longestName    = 63
	longestVarchar = 10 << 20
)

const (
	columnsToWrite = `
SELECT attname, (SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation AND oid <> 100),
  attgenerated <> '', attidentity = 'a', relkind,
  EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND confrelid = $1),
  EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND confrelid = $1 AND conrelid = $1),
  relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = $1)
FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
WHERE c.oid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
	// insertHooks has a row for each trigger or rule on INSERT, which says whether it routes rows to the
	// table's INHERITS children. A rule does if it refers to one. A BEFORE trigger for each row does if its
	// function inserts into one by name, or if it may drop the row after running SQL that does not show.
	insertHooks = `
WITH RECURSIVE children (id) AS (
  SELECT inhrelid FROM pg_inherits WHERE inhparent = $1
  UNION SELECT inhrelid FROM pg_inherits JOIN children ON inhparent = id)
SELECT tgtype & 7 = 7 AND (prosrc ~* $$\mreturn\s+null\M$$ AND prosrc ~* $$\m(execute|perform|call)\M$$ OR EXISTS (
    SELECT FROM children JOIN pg_class child ON child.oid = id
    WHERE prosrc ~* ($$\minto\s+(\S+\.)?"?$$ || regexp_replace(relname, $$\W$$, $$\\\&$$, 'g') || $$(?!\w)$$)))
FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid
WHERE tgrelid = $1 AND tgtype & 4 = 4 AND tgenabled IN ('O', 'A') AND NOT tgisinternal
UNION ALL
SELECT EXISTS (SELECT FROM pg_depend JOIN children ON refobjid = id
  WHERE classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid AND refclassid = 'pg_class'::regclass)
FROM pg_rewrite WHERE ev_class = $1 AND ev_type = '3'`
	uniqueIndexes = `
SELECT indexrelid, attname FROM pg_index
JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
WHERE indrelid = $1 AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
ORDER BY 1`
)

// Inspect adds collations, generated columns, unique indexes and foreign keys to Describe.
func (d *Database) Inspect(ctx context.Context, name string) (*db.TargetTable, error) {
	relation, answers, err := d.describe(ctx, name, columnsToWrite, uniqueIndexes)
	if err != nil {
		return nil, err
	}
	schema, _ := db.ParseName(relation.From).Parts()
	t, rows := &db.TargetTable{Relation: *relation, Schema: quote(schema) + ".", Unique: db.GroupIndexes(answers[1])}, answers[0]
	if len(rows) != len(t.Table.Columns) {
		return nil, db.ErrAltered(t.Table.Name)
	}
	if kind := rows[0][4]; kind != "r" && kind != "p" {
		return nil, fmt.Errorf("%s is a view or a foreign table; name the table that holds its rows", t.Table.Name)
	}
	t.Referenced, t.SelfReferencing = rows[0][5] == "t", rows[0][6] == "t"
	if rows[0][7] == "t" {
		if err := d.inspectChildren(ctx, t); err != nil {
			return nil, err
		}
	}
	for i, c := range t.Table.Columns {
		t.Columns = append(t.Columns, db.TargetColumn{
			Column: c, Declared: c.SQLType + rows[i][1], Generated: rows[i][2] == "t", Fixed: rows[i][3] == "t",
		})
	}
	return t, nil
}

// inspectChildren finds out whether the rows of a table's INHERITS children are its own.
func (d *Database) inspectChildren(ctx context.Context, t *db.TargetTable) error {
	_, answers, err := d.describe(ctx, t.From, insertHooks)
	if err != nil {
		return err
	}
	routes := slices.Concat(answers[0]...)
	t.SeparateChildren = !slices.Contains(routes, "t")
	t.MayRoute = t.SeparateChildren && len(routes) > 0
	return nil
}

// typeName is what format_type writes. A type comes from a topic, so nothing else may reach a statement.
var typeName = regexp.MustCompile(`^(\w+|"[^"]+")([ .](\w+|"[^"]+")|\(\d+(,-?\d+)?\))*(\[\])?$`)

// Declare keeps a PostgreSQL type if this server has it.
func (d *Database) Declare(ctx context.Context, t *schemas.Table) ([]string, error) {
	if err := limits.CheckColumnNames(t); err != nil {
		return nil, err
	}
	types, lookups := make([]string, len(t.Columns)), make([]string, len(t.Columns))
	for i, c := range t.Columns {
		types[i], lookups[i] = nearestType(c), "false"
		if t.Origin == "mysql" && c.SQLType == "json" && c.Type == plainText {
			types[i] = "jsonb"
		}
		if t.Origin == d.Kind() && typeName.MatchString(c.SQLType) && d.allowsScale(c.SQLType) {
			lookups[i] = "to_regtype(" + literal(c.SQLType) + ") IS NOT NULL"
		}
	}
	rows, err := d.query(ctx, "SELECT unnest(ARRAY["+strings.Join(lookups, ", ")+"])")
	if err != nil {
		return nil, err
	}
	for i, exists := range rows {
		if exists[0] == "t" {
			types[i] = t.Columns[i].SQLType
		}
	}
	return types, nil
}

// allowsScale is false for a numeric that only version 15 and later can declare. Looking it up would fail.
func (d *Database) allowsScale(sqlType string) bool {
	precision, scale, _ := db.TypeSize(sqlType)
	return d.version >= 15 || scale >= 0 && scale <= precision
}

var plainTypes = map[schemas.Kind]string{
	schemas.Boolean: "boolean", schemas.Int: "integer", schemas.Long: "bigint", schemas.Float: "real",
	schemas.Double: "double precision", schemas.Date: "date", schemas.Bytes: "bytea", schemas.Number: "numeric",
}

func nearestType(c schemas.Column) string {
	switch {
	case plainTypes[c.Kind] != "":
		return plainTypes[c.Kind]
	case c.Kind == schemas.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", c.Precision, c.Scale)
	case c.Kind == schemas.Time:
		return fmt.Sprintf("time(%d) without time zone", c.Scale)
	case c.Kind.IsZoned():
		return fmt.Sprintf("timestamp(%d) with time zone", min(c.Scale, 6))
	case c.Kind.IsTimestamp():
		return fmt.Sprintf("timestamp(%d) without time zone", min(c.Scale, 6))
	case c.Length > 0 && c.Length <= longestVarchar:
		return fmt.Sprintf("character varying(%d)", c.Length)
	}
	return "text"
}

// Filter finds a function by its name, or by its name and argument types.
func (d *Database) Filter(ctx context.Context, function string, t *db.TargetTable) ([]db.TargetColumn, string, error) {
	cast := "regproc"
	if strings.HasSuffix(function, ")") {
		cast = "regprocedure"
	}
	rows, err := d.query(ctx, `
		SELECT format('%I.%I', nspname, proname), prorettype = 'record'::regtype AND proallargtypes IS NULL, type, format_type(type, -1)
		FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace, unnest(proargtypes) WITH ORDINALITY AS a(type, place)
		WHERE p.oid = $1::`+cast+` ORDER BY place`, function)
	if err != nil {
		return nil, "", fmt.Errorf("pgbulkload.filter: %w", err)
	}
	if len(rows) == 0 {
		return nil, "", fmt.Errorf("pgbulkload.filter: %s has no arguments; it needs one for each field", function)
	}
	var arguments []db.TargetColumn
	for i, row := range rows {
		c := d.column(fmt.Sprintf("field%d", i+1), uint32(integer(row[2])), -1, row[3])
		arguments = append(arguments, db.TargetColumn{Column: c, Declared: c.SQLType})
	}
	results := db.QuoteColumns(d, t.Columns)
	if rows[0][1] == "t" { // a bare record needs its types spelled out
		for i, c := range t.Columns {
			results[i] += " " + c.SQLType
		}
	}
	return arguments, fmt.Sprintf("%s(%s) AS f(%s)", rows[0][0],
		db.EachName(db.QuoteColumns(d, arguments), "s.#", ", "), strings.Join(results, ", ")), nil
}
