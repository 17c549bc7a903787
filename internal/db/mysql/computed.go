package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// instantCheck refuses a computed TIMESTAMP whose wall-clock time occurs twice.
// The server computes by the wall clock, and then guesses which instant was meant.
func instantCheck(column int, name string) valueCheck {
	quoted := db.QuoteWith("`", name)
	seconds := storedSeconds(quoted)
	setBack := fmt.Sprintf("(%d - %s)", 2*shiftReach, wallClockSpan(seconds))
	return valueCheck{
		column: column,
		fails: fmt.Sprintf("%[2]s > 0 AND FROM_UNIXTIME(%[1]s) IN (FROM_UNIXTIME(%[1]s - %[2]s), FROM_UNIXTIME(%[1]s + %[2]s))",
			seconds, setBack),
		detail: quoted,
		explain: func(wallClock []byte) error {
			return fmt.Errorf("%s occurs twice in the session's time zone, and the server may confuse the two in a TIMESTAMP that a view or query computes; "+
				"add connectionTimeZone=UTC&forceConnectionTimeZoneToSession=true to the URL, and write any times in your SQL in UTC", wallClock)
		},
	}
}

// computedColumns are the columns of a view or query that need a check, since they may not come straight from a table.
type computedColumns struct {
	names       []string
	conversions []conversion // that the text among them may have been through
}

// findComputed notes those columns.
func (d *Database) findComputed(ctx context.Context, r *db.Relation, sql string) (err error) {
	var computed computedColumns
	if slices.ContainsFunc(r.Table.Columns, isText) {
		if computed.conversions, err = d.findConversions(ctx, sql, false); err != nil {
			return err
		}
	}
	matters := func(c schemas.Column) bool {
		return c.Kind == schemas.Timestamp || isText(c) && len(computed.conversions) > 0
	}
	var fields []field
	if slices.ContainsFunc(r.Table.Columns, matters) {
		if fields, err = d.describeFields(ctx, sql); err != nil {
			return err
		}
	}
	for i, c := range r.Table.Columns {
		if !matters(c) {
			continue
		}
		stored := false
		// MySQL without lateral subqueries takes even a stored TIMESTAMP through the wall clock.
		if i < len(fields) && (isText(c) || d.mariaDB || d.lateral) {
			if stored, err = d.isStored(ctx, fields[i]); err != nil {
				return err
			}
		}
		if !stored {
			computed.names = append(computed.names, c.Name)
		}
	}
	d.computed.Store(r.From, computed)
	return nil
}

// isStored reports whether a field is surely a table's column. The server names no
// schema for an expression, except that MySQL does for each column of a view that it materializes.
func (d *Database) isStored(ctx context.Context, f field) (bool, error) {
	if f.origin.Schema == "" || d.mariaDB {
		return f.origin.Schema != "", nil
	}
	var definition string // empty without the SHOW VIEW privilege
	stored := true        // a table has no row here, and a view that can be updated is not materialized
	err := d.queryRow(ctx, "SELECT view_definition, is_updatable = 'YES' FROM information_schema.views WHERE "+inCatalog(f.origin), &definition, &stored)
	if err != nil || definition == "" {
		return stored, err
	}
	fields, err := d.describeFields(ctx, definition)
	if err != nil && !isRefusal(err) {
		return false, err
	}
	// The user may be denied the view's tables, and then there are no fields.
	if i := slices.IndexFunc(fields, func(inner field) bool { return inner.name == f.originName }); i >= 0 {
		return d.isStored(ctx, fields[i])
	}
	return stored, nil
}
