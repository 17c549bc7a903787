package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
)

// inspection is the answer to inspectSQL.
type inspection struct {
	db.LogTable
	Minor                     int // the server's minor version
	User, Owner               string
	Owned                     bool
	System, HasChildren       bool
	RowSecurity               bool
	Listed, ViaRoot, Narrowed bool
	ListedAncestor            string
	Generated                 []string
	Unique                    []uniqueIndex
	Family                    []familyMember // the table, and then its partitions
}

type uniqueIndex struct {
	Deferrable bool
	Columns    []string
}

type familyMember struct {
	Name, Kind          string
	Logged, Full        bool
	Identity            []string
	UnpublishedIdentity bool
}

// Inspect implements db.Log.
func (l *changeLog) Inspect(ctx context.Context, r *db.Relation, key []string) (db.LogTable, error) {
	table, err := l.inspect(ctx, r, key)
	return table.LogTable, err
}

func (l *changeLog) inspect(ctx context.Context, r *db.Relation, key []string) (inspection, error) {
	if err := l.checkVersion(); err != nil {
		return inspection{}, err
	}
	if isQuery(r) {
		return inspection{LogTable: db.LogTable{Unserved: "it is a query, and the log has only the changes of tables"}}, nil
	}
	answers, err := l.ask(ctx, l.catalog, l.inspectQuestion(r))
	if err != nil {
		return inspection{}, err
	}
	return l.judge(answers[0], r, key)
}

func (l *changeLog) inspectQuestion(r *db.Relation) question {
	return question{l.inspectSQL(), []string{r.Name(), l.publication}}
}

func (l *changeLog) judge(rows [][]string, r *db.Relation, key []string) (table inspection, _ error) {
	if len(rows) == 0 {
		return table, fmt.Errorf("%w: %s", db.ErrNoTable, r.Name())
	}
	if err := json.Unmarshal([]byte(rows[0][0]), &table); err != nil {
		return table, err
	}
	if table.Unserved = table.whyUnserved(r, key); table.Unserved != "" {
		return table, nil
	}
	return table, notReady(l.tableProblems(table)...)
}

var unloggedKinds = map[string]string{"v": "a view", "m": "a materialized view", "f": "a foreign table"}

func (t inspection) whyUnserved(r *db.Relation, key []string) string {
	for i, m := range t.Family {
		switch {
		case unloggedKinds[m.Kind] != "":
			return fmt.Sprintf("%s is %s, whose changes are not in the log", t.subject(i), unloggedKinds[m.Kind])
		case !m.Logged && m.Kind == "r":
			return fmt.Sprintf("%s is unlogged; to change that, run: ALTER TABLE %s SET LOGGED", t.subject(i), m.Name)
		}
	}
	generated := slices.IndexFunc(key, func(column string) bool { return slices.Contains(t.Generated, column) })
	switch {
	case t.System:
		return "it is a system table, which cannot be published"
	case t.HasChildren && r.From == r.Name():
		return "it is read with the tables that inherit from it, which may repeat its keys; copy each of those too"
	case t.RowSecurity:
		return "row-level security hides some of its rows from this user, and the log would give them all"
	case t.ListedAncestor != "" && t.ViaRoot:
		return fmt.Sprintf("it is a partition of %s, under whose name the log gives its changes; copy only one of the two, or give each its own --stream", t.ListedAncestor)
	case len(key) == 0:
		return "it has no key; add a primary key"
	case generated >= 0:
		return fmt.Sprintf("column %s of its key is generated, and the log may lack it", key[generated])
	case t.keyIsDeferrable(key):
		return "its key is deferrable, so two rows may share it during a transaction; make the constraint NOT DEFERRABLE"
	}
	for i, m := range t.Family {
		if i > 0 && m.Kind == "p" {
			continue // it holds no rows, and the log never names it
		}
		if why := m.whyUnidentified(t.subject(i), key); why != "" {
			return why
		}
	}
	return ""
}

func (t inspection) subject(member int) string {
	if member == 0 {
		return "it"
	}
	return "its partition " + t.Family[member].Name
}

func (t inspection) keyIsDeferrable(key []string) (deferrable bool) {
	for _, index := range t.Unique {
		if firstMissing(index.Columns, key) != "" {
			continue
		}
		if !index.Deferrable {
			return false
		}
		deferrable = true
	}
	return deferrable
}

func (m familyMember) whyUnidentified(subject string, key []string) string {
	cure := fmt.Sprintf("to change that, run ALTER TABLE %s REPLICA IDENTITY USING INDEX with a unique index on the key, or: ALTER TABLE %[1]s REPLICA IDENTITY FULL", m.Name)
	switch missing := firstMissing(key, m.Identity); {
	case m.UnpublishedIdentity:
		return subject + " has a generated column in its replica identity, so publishing it would make its updates fail; give it an identity without that column"
	case m.Full:
		return ""
	case len(m.Identity) == 0:
		return fmt.Sprintf("%s has no replica identity, so publishing it would make its updates and deletes fail; %s", subject, cure)
	case missing != "":
		return fmt.Sprintf("%s has a replica identity without column %s of the key, so the log would not say which row was deleted; %s", subject, missing, cure)
	}
	return ""
}

// firstMissing is the first of the columns that is not among the others, or empty.
func firstMissing(columns, others []string) string {
	for _, column := range columns {
		if !slices.Contains(others, column) {
			return column
		}
	}
	return ""
}

// published is for a table that is served, so an ancestor in the publication does not hide it.
func (t inspection) published() bool { return t.Listed || t.ListedAncestor != "" }

func (l *changeLog) tableProblems(t inspection) (problems []error) {
	name, publication := t.Family[0].Name, quote(l.publication)
	add := fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s;", publication, name)
	switch {
	case t.Narrowed:
		problems = append(problems, fmt.Errorf("publication %s has only some rows or columns of table %s; run: ALTER PUBLICATION %s DROP TABLE ONLY %[2]s; %[4]s",
			l.publication, name, publication, add))
	case t.published():
	case !l.ownsPublication():
		problems = append(problems, fmt.Errorf("publication %s lacks table %s; run: %s", l.publication, name, add))
	case !t.Owned:
		problems = append(problems, fmt.Errorf("only its owner, %s, may publish table %s; name an administrator's publication with --publication, "+
			"or run: GRANT %[1]s TO %[3]s;", t.Owner, name, t.User))
	}
	if t.Family[0].Kind == "p" && !t.ViaRoot {
		problems = append(problems, fmt.Errorf("publication %s gives the changes of table %s under the names of its partitions; "+
			"run: ALTER PUBLICATION %s SET (publish_via_partition_root = true);", l.publication, name, publication))
	}
	return problems
}
