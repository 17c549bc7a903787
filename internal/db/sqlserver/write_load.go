package sqlserver

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
	"github.com/ladle-cdc/ladle/internal/typed"
)

const detourName = "#ladle_load"

// loader uses bulk copy. Some rows make a detour through a temporary table and
// an INSERT: the driver has no option to keep identity values, lacks some types,
// and sends UTF-8 to a varchar whatever its code page. And with KEEP_NULLS, a
// column that is left out may get NULL in place of its default.
type loader struct {
	*sqldb.Binder
	into         string
	columns      []db.TargetColumn
	narrow       []int // the columns of narrow text
	alwaysDetour bool
	tableLock    bool
}

var tableLockHint = regexp.MustCompile(`(?i)\bTABLOCKX?\b`)

// Loader fills those columns by bulk copy.
func (d *Database) Loader(_ context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	l := &loader{Binder: sqldb.NewBinder(columns, bind), into: into, columns: columns, tableLock: tableLockHint.MatchString(d.config.TableHints)}
	for i, c := range columns {
		t := parseType(c.SQLType)
		if t.isNarrowText() {
			l.narrow = append(l.narrow, i)
		}
		if !strings.HasPrefix(into, "#") && (c.Fixed || t.forCopy() != t) {
			l.alwaysDetour = true
		}
	}
	if defaults, inspected := d.defaults.Load(into); inspected {
		for _, name := range defaults {
			if !slices.ContainsFunc(columns, func(c db.TargetColumn) bool { return c.Name == name }) {
				l.alwaysDetour = true
			}
		}
	}
	return l, nil
}

func (l *loader) Load(ctx context.Context, to db.Session, data []byte, ends []int) error {
	s, err := typed.As[*session](to)
	if err != nil {
		return err
	}
	foreign, err := l.beyondASCII(data, ends)
	if err != nil {
		return err
	}
	if !l.alwaysDetour && len(foreign) == 0 {
		return l.copyTo(ctx, s, l.into, data, ends)
	}
	definitions := make([]string, len(l.columns))
	for i, c := range l.columns {
		t := parseType(c.Declared)
		if t.isNarrowText() {
			t = sqlType{name: "nvarchar", collation: t.collation}
		}
		definitions[i] = quote(c.Name) + " " + t.String()
	}
	// It is made anew, since a rollback may have taken it away.
	for _, statement := range []string{"DROP TABLE IF EXISTS " + detourName, "CREATE TABLE " + detourName + " (" + strings.Join(definitions, ", ") + ")"} {
		if _, err := s.Exec(ctx, statement); err != nil {
			return err
		}
	}
	if err := l.copyTo(ctx, s, detourName, data, ends); err != nil {
		return err
	}
	for _, i := range foreign {
		if err := checkCodePage(ctx, s, l.columns[i]); err != nil {
			return err
		}
	}
	names := strings.Join(db.QuoteColumns(s.d, l.columns), ", ")
	_, err = s.Exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %[3]s", l.into, names, detourName))
	return err
}

// beyondASCII lists the narrow columns in which some row has another character.
func (l *loader) beyondASCII(data []byte, ends []int) (found []int, err error) {
	if len(l.narrow) == 0 {
		return nil, nil
	}
	err = l.EachRow(data, ends, func(arguments []any) error {
		for _, i := range l.narrow {
			text, _ := arguments[i].(string)
			if utf8.RuneCountInString(text) != len(text) && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
		return nil
	})
	return found, err
}

// checkCodePage refuses text in which the server would put a ? or a similar letter.
func checkCodePage(ctx context.Context, s *session, c db.TargetColumn) error {
	changed, err := s.Query(ctx, fmt.Sprintf("SELECT TOP (1) 1 FROM %s WHERE CAST(CAST(%s AS varchar(max)) AS nvarchar(max)) COLLATE %s <> %[2]s COLLATE %[3]s",
		detourName, quote(c.Name), exactCollation))
	if err != nil || len(changed) == 0 {
		return err
	}
	return &db.RowError{Column: c.Name, Err: fmt.Errorf("the text has a character that %s cannot hold; make the column nvarchar", c.SQLType)}
}

func (l *loader) copyTo(ctx context.Context, s *session, table string, data []byte, ends []int) error {
	names := make([]string, len(l.columns))
	for i, c := range l.columns {
		names[i] = c.Name
	}
	// By default, bulk copy skips constraints and triggers, and puts defaults for NULL.
	options := mssql.BulkOptions{CheckConstraints: true, FireTriggers: true, KeepNulls: true, Tablock: l.tableLock}
	bulk, err := s.Conn().PrepareContext(ctx, mssql.CopyIn(table, options, names...))
	if err == nil {
		defer bulk.Close()
		err = l.EachRow(data, ends, func(arguments []any) error {
			_, err := bulk.ExecContext(ctx, arguments...)
			return err
		})
	}
	if err == nil {
		_, err = bulk.ExecContext(ctx) // ends the rows, and waits for the answer
	}
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), s.blameRow(ctx, s.d.explain(err)))
}
