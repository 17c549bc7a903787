package mysql

import (
	"bytes"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
)

// loggedTables is what a reader has worked out about tables.
type loggedTables struct {
	generation int64 // of the changeLog, when followed was made
	followed   map[db.TableName]string
	byMap      map[*binlog.Table]*loggedTable
	shapes     map[string]*tableShape // by id, as last described
	// foreignKeys has those of each database's tables, and byParent those that can reach a followed table.
	foreignKeys map[string][]*foreignKey
	byParent    map[db.TableName][]*foreignKey
}

func newLoggedTables() loggedTables {
	return loggedTables{
		generation: -1, byMap: map[*binlog.Table]*loggedTable{},
		shapes: map[string]*tableShape{}, foreignKeys: map[string][]*foreignKey{},
	}
}

// loggedTable is what the changes of one table map mean for the stream.
type loggedTable struct {
	id    string      // empty unless it is followed
	shape *tableShape // once it has been described

	cascades      []cascade
	knowsCascades bool
}

// nameOf spells a name as the server compares it.
func (r *logReader) nameOf(schema, name string) db.TableName {
	if r.settings["lower_case_table_names"] != "0" {
		schema, name = strings.ToLower(schema), strings.ToLower(name)
	}
	return db.TableName{Schema: schema, Name: name}
}

// followed has the ids of the followed tables.
func (r *logReader) followed() map[db.TableName]string {
	t := &r.tables
	if generation := r.log.generation.Load(); generation != t.generation {
		t.generation, t.followed, t.byParent = generation, map[db.TableName]string{}, nil
		clear(t.byMap)
		for _, id := range r.log.followedIDs() {
			t.followed[r.nameOf(db.ParseName(id).Parts())] = id
		}
	}
	return t.followed
}

func (r *logReader) beginRows() (err error) {
	rows, followed := &r.events.Rows, r.followed()
	if r.table = r.tables.byMap[rows.Table]; r.table == nil {
		if len(r.tables.byMap) > 8192 { // most are of maps that the log no longer uses
			clear(r.tables.byMap)
		}
		r.table = &loggedTable{id: followed[r.nameOf(rows.Table.Schema, rows.Table.Name)]}
		r.tables.byMap[rows.Table] = r.table
	}
	if rows.Operation != binlog.Insert && !r.table.knowsCascades {
		if r.table.cascades, err = r.cascadesFrom(rows.Table); err != nil {
			return err
		}
		r.table.knowsCascades = true
	}
	if !rows.Unreadable {
		return nil
	}
	if r.seen >= r.covered {
		if r.table.id != "" {
			r.notice(db.Altered, r.table.id)
		}
		r.noticeCascades()
	}
	r.seen++
	return nil
}

var eventKinds = [...]db.LogEventKind{binlog.Insert: db.Inserted, binlog.Update: db.Updated, binlog.Delete: db.Deleted}

func (r *logReader) takeRow() error {
	rows := &r.events.Rows
	if err := rows.Next(); err != nil {
		return err
	}
	if r.seen < r.covered {
		r.seen++
		return nil
	}
	if len(r.table.cascades) > 0 {
		r.noticeCascades()
	}
	r.seen++
	if r.table.id == "" {
		return nil
	}
	if r.table.shape == nil {
		if err := r.describe(); err != nil {
			return err
		}
	}
	kind := eventKinds[rows.Operation]
	if rowEnd := r.table.shape.rowEnd; rowEnd >= 0 {
		kind = versionedKind(rows, rowEnd)
	}
	r.deleted = kind == db.Deleted
	if kind != 0 {
		r.give(db.LogEvent{Kind: kind, Table: r.table.id}, r.seen*stepsPerChange)
	}
	return nil
}

func (r *logReader) describe() (err error) {
	table, id := r.events.Rows.Table, r.table.id
	if known := r.tables.shapes[id]; known != nil && bytes.Equal(known.Definition, table.Definition) {
		r.table.shape = known
		return nil
	}
	if r.table.shape, err = r.newShape(table); err != nil {
		return err
	}
	r.tables.shapes[id] = r.table.shape
	r.give(db.LogEvent{Kind: db.Described, Table: id}, 0)
	return nil
}

// rowEndColumn is hidden in a table of MariaDB that is system-versioned.
const rowEndColumn = "row_end"

// versionedKind is what a change does to the current rows of a table that also holds its history, and zero for nothing.
func versionedKind(rows *binlog.Rows, rowEnd int) db.LogEventKind {
	isCurrent := func(row []binlog.Value) bool {
		if len(row) == 0 || row[rowEnd].State != binlog.Present { // a minimal image lacks only one that is current
			return len(row) > 0
		}
		const last32, last33 = (1<<31)*1e6 - 1, (1<<32)*1e6 - 1 // the second from MariaDB 11.5
		end := binlog.TimestampOf(rows.Bytes(row[rowEnd]))
		return end == last32 || end == last33
	}
	switch was, is := isCurrent(rows.Before), isCurrent(rows.After); {
	case was && is:
		return db.Updated
	case was:
		return db.Deleted
	case is:
		return db.Inserted
	}
	return 0
}

// columnIndex is -1 if the log does not name the column.
func columnIndex(t *binlog.Table, name string) int {
	if i := slices.IndexFunc(t.Columns, func(c binlog.Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c binlog.Column) bool { return strings.EqualFold(c.Name, name) })
}

// mayHaveChanged is for a column of the current update.
func mayHaveChanged(rows *binlog.Rows, column int) bool {
	before, after := rows.Before[column], rows.After[column]
	return after.State != binlog.Absent && (before.State != after.State || !bytes.Equal(rows.Bytes(before), rows.Bytes(after)))
}
