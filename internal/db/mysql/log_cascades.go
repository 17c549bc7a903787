package mysql

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
)

// foreignKey is one that may change its table, which InnoDB does without logging it. Its columns are in lower case.
type foreignKey struct {
	name                        string
	parent, child               db.TableName
	parentColumns, childColumns []string
	onDelete, onUpdate          string
}

func changesChild(rule string) bool { return rule == "CASCADE" || rule == "SET NULL" }

// foreignKeys are those of one database's tables.
func (d *Database) foreignKeys(ctx context.Context, schema string) (keys []*foreignKey, err error) {
	columns, err := d.sideRows(ctx, "SELECT table_name, constraint_name, referenced_table_schema, referenced_table_name, "+
		"LOWER(referenced_column_name), LOWER(column_name) FROM information_schema.key_column_usage "+
		"WHERE table_schema = "+textLiteral(schema)+" AND referenced_table_name IS NOT NULL")
	if err != nil || len(columns) == 0 {
		return nil, err
	}
	byName := map[[2]string]*foreignKey{}
	for _, row := range columns {
		key := byName[[2]string(row)]
		if key == nil {
			key = &foreignKey{name: row[1], child: db.TableName{Schema: schema, Name: row[0]}, parent: db.TableName{Schema: row[2], Name: row[3]}}
			keys, byName[[2]string(row)] = append(keys, key), key
		}
		key.parentColumns, key.childColumns = append(key.parentColumns, row[4]), append(key.childColumns, row[5])
	}
	rules, err := d.sideRows(ctx, "SELECT table_name, constraint_name, delete_rule, update_rule "+
		"FROM information_schema.referential_constraints WHERE constraint_schema = "+textLiteral(schema))
	if err != nil {
		return nil, err
	}
	for _, row := range rules {
		if key := byName[[2]string(row)]; key != nil {
			key.onDelete, key.onUpdate = row[2], row[3]
		}
	}
	for _, key := range keys {
		if key.onDelete == "" {
			if err := d.findRules(ctx, key); err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(keys, func(key *foreignKey) bool { return !changesChild(key.onDelete) && !changesChild(key.onUpdate) }), nil
}

// findRules is for MariaDB, whose catalog hides them from a user who may only SELECT. If they stay hidden, they may be any.
func (d *Database) findRules(ctx context.Context, key *foreignKey) error {
	key.onDelete, key.onUpdate = "CASCADE", "CASCADE"
	row, err := rowSource(d.sideRows).oneRow(ctx, "/*M! SET STATEMENT sql_mode = '', sql_quote_show_create = 1 FOR */ "+
		"SHOW CREATE TABLE "+d.Quote(key.child.Schema)+"."+d.Quote(key.child.Name))
	if isRefusal(err) {
		return nil
	}
	if err != nil {
		return err
	}
	_, rest, found := strings.Cut(row[1], "\n  CONSTRAINT "+d.Quote(key.name)+" FOREIGN KEY ")
	if !found {
		return nil
	}
	line, _, _ := strings.Cut(rest, "\n")
	rule := func(event string) string {
		for _, rule := range []string{"CASCADE", "SET NULL"} {
			if strings.Contains(line, " ON "+event+" "+rule) {
				return rule
			}
		}
		return "RESTRICT"
	}
	key.onDelete, key.onUpdate = rule("DELETE"), rule("UPDATE")
	return nil
}

// keysByParent has the foreign keys of the followed tables' databases, and of their ancestors'.
func (r *logReader) keysByParent() (map[db.TableName][]*foreignKey, error) {
	t, followed := &r.tables, r.followed()
	if t.byParent != nil {
		return t.byParent, nil
	}
	var schemas []string
	add := func(schema string) {
		if !slices.Contains(schemas, schema) {
			schemas = append(schemas, schema)
		}
	}
	for name := range followed {
		add(name.Schema)
	}
	byParent := map[db.TableName][]*foreignKey{}
	for i := 0; i < len(schemas); i++ {
		keys, known := t.foreignKeys[schemas[i]]
		if !known {
			err := r.AwaitVisible(r.life)
			if err == nil {
				keys, err = r.log.foreignKeys(r.life, schemas[i])
			}
			if err != nil {
				return nil, err
			}
			t.foreignKeys[schemas[i]] = keys
		}
		for _, key := range keys {
			key.parent, key.child = r.nameOf(key.parent.Schema, key.parent.Name), r.nameOf(key.child.Schema, key.child.Name)
			byParent[key.parent] = append(byParent[key.parent], key)
			add(key.parent.Schema)
		}
	}
	t.byParent = byParent
	return byParent, nil
}

// descendants are the ids of the followed tables that a key passes a delete or an update on to. It follows keysByParent.
func (t *loggedTables) descendants(key *foreignKey, isDelete bool) []string {
	type visit struct {
		key      *foreignKey
		isDelete bool
	}
	found, visited := map[string]bool{}, map[visit]bool{}
	var follow func(v visit)
	follow = func(v visit) {
		rule := v.key.onUpdate
		if v.isDelete {
			rule = v.key.onDelete
		}
		if visited[v] || !changesChild(rule) {
			return
		}
		visited[v] = true
		if id := t.followed[v.key.child]; id != "" {
			found[id] = true
		}
		deletesChild := v.isDelete && rule == "CASCADE"
		for _, next := range t.byParent[v.key.child] {
			if deletesChild || slices.ContainsFunc(next.parentColumns, func(c string) bool { return slices.Contains(v.key.childColumns, c) }) {
				follow(visit{next, deletesChild})
			}
		}
	}
	follow(visit{key, isDelete})
	return slices.Sorted(maps.Keys(found))
}

// cascade is what one foreign key makes of its parent's changes.
type cascade struct {
	columns            []int // in the table map, or -1
	rowEnd             int   // a change of it may be a delete
	onDelete, onUpdate []string
}

func (r *logReader) cascadesFrom(parent *binlog.Table) (cascades []cascade, err error) {
	byParent, err := r.keysByParent()
	for _, key := range byParent[r.nameOf(parent.Schema, parent.Name)] {
		c := cascade{rowEnd: columnIndex(parent, rowEndColumn), onDelete: r.tables.descendants(key, true), onUpdate: r.tables.descendants(key, false)}
		for _, name := range key.parentColumns {
			c.columns = append(c.columns, columnIndex(parent, name))
		}
		cascades = append(cascades, c)
	}
	return cascades, err
}

func (r *logReader) noticeCascades() {
	rows := &r.events.Rows
	changed := func(column int) bool { return rows.Unreadable || column < 0 || mayHaveChanged(rows, column) }
	noticeAll := func(ids []string) {
		for _, id := range ids {
			r.notice(db.Cascaded, id)
		}
	}
	for _, c := range r.table.cascades {
		if rows.Operation == binlog.Delete || rows.Operation == binlog.Update && c.rowEnd >= 0 && changed(c.rowEnd) {
			noticeAll(c.onDelete)
		}
		if rows.Operation == binlog.Update && slices.ContainsFunc(c.columns, changed) {
			noticeAll(c.onUpdate)
		}
	}
}
