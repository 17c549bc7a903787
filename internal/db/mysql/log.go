package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
)

// changeLog implements db.Log by reading the binlog as a replica does. It keeps nothing in the server.
type changeLog struct {
	*Database
	config db.LogConfig

	mu       sync.Mutex
	followed map[string]bool // by id, which is the table's quoted name
	// unreadable counts the readers in a row that started at one position, and could not get past a damaged part.
	unreadable     int
	unreadableFrom offsets.LogPosition
	// generation moves whenever followed does.
	generation atomic.Int64
}

var _ db.LogFollower = (*changeLog)(nil)

// Log implements db.Logged.
func (d *Database) Log(config db.LogConfig) db.Log {
	return &changeLog{Database: d, config: config, followed: map[string]bool{}}
}

// Follow implements db.LogFollower.
func (l *changeLog) Follow(ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		l.followed[id] = true
	}
	l.generation.Add(1)
}

func (l *changeLog) followedIDs() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.followed))
}

// Include has nothing to wait for, since the binlog has every table.
func (l *changeLog) Include(ctx context.Context, r *db.Relation, key []string, _ func(string)) (db.LogTable, error) {
	table, err := l.Inspect(ctx, r, key)
	if err == nil && table.Unserved == "" {
		l.Follow([]string{table.ID})
	}
	return table, err
}

// Exclude implements db.Log.
func (l *changeLog) Exclude(_ context.Context, ids []string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		delete(l.followed, id)
	}
	l.generation.Add(1)
	return nil
}

// Drop has nothing to remove.
func (l *changeLog) Drop(context.Context, bool) ([]string, error) { return nil, nil }

// storageSQL gives a table's version. The log itself shows other changes, and a promoted replica must give the same.
const storageSQL = "CONCAT_WS(' ', engine, table_type)"

// Inspect implements db.Log.
func (l *changeLog) Inspect(ctx context.Context, r *db.Relation, key []string) (db.LogTable, error) {
	table := db.LogTable{ID: r.Name()}
	name, isBase := l.baseTable(r)
	if !isBase {
		table.Unserved = "it is a view or a query"
		return table, nil
	}
	if err := l.queryRow(ctx, "SELECT "+storageSQL+" FROM information_schema.tables WHERE "+inCatalog(name), &table.Version); err != nil {
		return table, err
	}
	if table.Version == "" {
		return table, fmt.Errorf("%w: %s", db.ErrNoTable, name)
	}
	if engine, _, _ := strings.Cut(table.Version, " "); engine != "InnoDB" {
		table.Unserved = fmt.Sprintf("its engine is %s, whose rows need not agree with the log; to change that, run: ALTER TABLE %s ENGINE = InnoDB;", engine, r.From)
		return table, nil
	}
	columns, err := l.loggedColumns(ctx, name)
	if err != nil {
		return table, err
	}
	for _, c := range columns {
		switch {
		case strings.Contains(c.sqlType, "mariadb-5.3"):
			table.Unserved = fmt.Sprintf("column %s has an old format that the log does not describe; to change that, run: ALTER TABLE %s FORCE;", c.name, r.From)
		case c.isRowEnd:
			table.Unserved = "it is system-versioned by columns of its own"
		case c.isVirtual && slices.Contains(key, c.name):
			table.Unserved = "its key has the virtual column " + c.name
		}
	}
	if table.Unserved == "" {
		table.Unserved, err = l.whyFiltered(ctx, name.Schema)
	}
	return table, err
}

// whyFiltered is empty if the log has the database, and also if Check will say that it cannot be read.
func (l *changeLog) whyFiltered(ctx context.Context, schema string) (string, error) {
	status, err := l.binlogStatus(ctx, l.sideRows)
	if isRefusal(err) {
		return "", nil
	}
	lists := func(names string) bool { return strings.Contains(","+names+",", ","+schema+",") }
	switch {
	case status.doDB != "" && !lists(status.doDB):
		return fmt.Sprintf("the server's binlog-do-db leaves out database %s; add binlog-do-db=%[1]s to its options, and restart it", schema), err
	case status.doDB == "" && lists(status.ignoreDB):
		return fmt.Sprintf("the server's binlog-ignore-db names database %s; remove that from its options, and restart it", schema), err
	}
	return "", err
}

// catalogColumn is what the catalog says of a column and the log does not.
type catalogColumn struct {
	name, sqlType       string
	isVirtual, isRowEnd bool
}

func (d *Database) loggedColumns(ctx context.Context, name db.TableName) (columns []catalogColumn, err error) {
	if !d.hasReadableLog() {
		return nil, nil
	}
	var c catalogColumn
	err = d.query(ctx, "SELECT column_name, column_type, extra LIKE '%VIRTUAL%', generation_expression <=> 'ROW END' "+
		"FROM information_schema.columns WHERE "+inCatalog(name), func() { columns = append(columns, c) }, &c.name, &c.sqlType, &c.isVirtual, &c.isRowEnd)
	return columns, err
}

// rowSource runs a small statement, and gives its rows as text, in which NULL is empty.
type rowSource func(ctx context.Context, statement string) ([][]string, error)

func (d *Database) sideRows(ctx context.Context, statement string) ([][]string, error) {
	all, err := textRows(d.side.QueryContext(ctx, readMark+"*/ "+statement))
	return all, d.explain(ctx, err)
}

func textRows(rows *sql.Rows, err error) (all [][]string, _ error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = v.String
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// oneRow runs a SELECT that always has a row.
func (source rowSource) oneRow(ctx context.Context, statement string) ([]string, error) {
	rows, err := source(ctx, statement)
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 {
		return nil, errMalformed
	}
	return rows[0], nil
}

// named runs a SHOW of variables, and has their names in lower case.
func (source rowSource) named(ctx context.Context, statement string) (map[string]string, error) {
	rows, err := source(ctx, statement)
	values := map[string]string{}
	for _, row := range rows {
		values[strings.ToLower(row[0])] = row[1]
	}
	return values, err
}
