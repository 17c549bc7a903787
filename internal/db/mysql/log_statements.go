package mysql

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
)

var (
	harmlessVerbs   = []string{"analyze", "flush", "grant", "revoke", "optimize"}
	definitionVerbs = []string{"alter", "create", "drop", "rename"}
)

// mentions is what a statement may name. Its SQL is not parsed, since naming too much costs only a round.
type mentions struct {
	binlog.Words
	schema string // the session's default
}

func (m *mentions) hasSchema(schema string) bool {
	return strings.EqualFold(schema, m.schema) || m.Has(schema)
}

func (m *mentions) hasName(name db.TableName) bool {
	return m.Has(name.Name) && m.hasSchema(name.Schema)
}

func (r *logReader) takeStatement() (err error) {
	if r.seen >= r.covered {
		err = r.noticeStatement(&r.events.Statement)
	}
	r.seen++
	return err
}

func (r *logReader) noticeStatement(s *binlog.Statement) error {
	verb, followed := s.Verb(), r.followed()
	if slices.Contains(harmlessVerbs, verb) {
		return nil
	}
	if schema, table, found := s.Truncated(); found {
		if id := followed[r.nameOf(schema, table)]; id != "" {
			r.notice(db.Truncated, id)
		}
		if verb == "truncate" && utf8.Valid(s.Text) {
			return nil
		}
	}
	m := &mentions{schema: string(s.Schema)}
	m.Add(string(s.Text))
	defines := slices.ContainsFunc(definitionVerbs, m.Has)
	if defines {
		r.forgetCatalog(m)
	}
	writesRows, isKnown := !slices.Contains(definitionVerbs, verb), !s.Cut
	if writesRows && isKnown {
		var err error
		if isKnown, err = r.addPrograms(m, verb == "select"); err != nil {
			return err
		}
	}
	var named []string
	for name, id := range followed {
		if !isKnown || m.hasName(name) {
			named = append(named, id)
		}
	}
	slices.Sort(named)
	for _, id := range named {
		if defines {
			delete(r.tables.shapes, id)
			r.give(db.LogEvent{Kind: db.Described, Table: id}, 0)
		}
		r.notice(db.Altered, id)
	}
	// A parent may have passed on earlier changes by a key, or under a name, that the catalog no longer shows.
	if writesRows || m.Has("drop") || m.Has("rename") {
		return r.noticeDescendants(m)
	}
	return nil
}

func (r *logReader) forgetCatalog(m *mentions) {
	t := &r.tables
	r.programs = nil
	maps.DeleteFunc(t.foreignKeys, func(schema string, keys []*foreignKey) bool {
		return m.hasSchema(schema) || slices.ContainsFunc(keys, func(key *foreignKey) bool { return m.hasName(key.parent) })
	})
	t.byParent = nil
	clear(t.byMap)
	for name := range t.followed {
		if m.hasSchema(name.Schema) {
			r.definitions.Add(1)
			return
		}
	}
}

func (r *logReader) noticeDescendants(m *mentions) error {
	byParent, err := r.keysByParent()
	var ids []string
	for parent, keys := range byParent {
		if !m.hasName(parent) {
			continue
		}
		for _, key := range keys {
			ids = slices.Concat(ids, r.tables.descendants(key, true), r.tables.descendants(key, false))
		}
	}
	slices.Sort(ids)
	for _, id := range ids {
		r.notice(db.Altered, id)
	}
	return err
}

// program is a view, a routine, or a trigger under the name of its table.
type program struct {
	name db.TableName
	text string // empty if the user may not see it
}

// addPrograms adds the words of all that a statement may have run, and reports whether it could see them all.
// A SELECT is logged only for a function that writes, which the catalog hides from a user who may not run it.
func (r *logReader) addPrograms(m *mentions, runsFunction bool) (isKnown bool, err error) {
	if r.programs == nil {
		if r.programs, err = r.readPrograms(); err != nil {
			return false, err
		}
	}
	waiting := slices.Clone(r.programs)
	for {
		i := slices.IndexFunc(waiting, func(p program) bool { return m.hasName(p.name) })
		if i < 0 {
			return !runsFunction || len(waiting) < len(r.programs), nil
		}
		if waiting[i].text == "" {
			return false, nil
		}
		m.Add(waiting[i].text)
		waiting = slices.Delete(waiting, i, i+1)
	}
}

func (r *logReader) readPrograms() ([]program, error) {
	if err := r.AwaitVisible(r.life); err != nil {
		return nil, err
	}
	programs := []program{}
	for _, statement := range []string{
		"SELECT event_object_schema, event_object_table, action_statement FROM information_schema.triggers",
		"SELECT table_schema, table_name, view_definition FROM information_schema.views WHERE table_schema <> 'sys'",
		"SELECT routine_schema, routine_name, routine_definition FROM information_schema.routines WHERE routine_schema <> 'sys'",
	} {
		rows, err := r.log.sideRows(r.life, statement)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			programs = append(programs, program{db.TableName{Schema: row[0], Name: row[1]}, row[2]})
		}
	}
	return programs, nil
}
