package sqlserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/sqldb"
)

// Syntax is SQL Server's SQL for writing. There is one writer, since a load's
// row locks soon become a lock on the table.
func (d *Database) Syntax() db.Syntax {
	return db.Syntax{
		Begin: "BEGIN", OneWriter: true, Truncate: "TRUNCATE TABLE", Literal: literal, Spelling: topOrFetch, Schema: d.config.Schema,
		TemporaryName: func(name, _ string) string { return "#" + name },
		Temporary: func(name, definitions string, _ []db.TargetColumn) []string { // a hash join needs no index
			return []string{"CREATE TABLE " + name + " (" + definitions + ")"}
		},
		Exact: func(c db.TargetColumn) string { // every collation ignores final blanks
			if !strings.Contains(c.Declared, "char") {
				return ""
			}
			return "CAST(# AS varbinary(max))"
		},
		Update: func(target, stage string, key, columns []string, where string) string {
			return sqldb.MergeUpdate(target, stage, key, columns, where) + ";"
		},
		Delete: func(target, stage string, key []string, where string, alsoEqual ...db.Term) string {
			return sqldb.MergeDelete(target, stage, key, where, alsoEqual...) + ";"
		},
	}
}

// session implements db.Session.
type session struct {
	*sqldb.Session
	d *Database
}

// Connect opens a session for writing.
func (d *Database) Connect(ctx context.Context, lockWait time.Duration) (db.Session, error) {
	plain, err := d.Session(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := plain.Exec(ctx, fmt.Sprintf("SET LOCK_TIMEOUT %d", lockWait.Milliseconds())); err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	return &session{plain, d}, nil
}

const quotedName = `"(?:[^"]|"")*"`

var (
	insertInto   = regexp.MustCompile(`^INSERT INTO (` + quotedName + `\.` + quotedName + `) \(((?:` + quotedName + `(?:, )?)+)\)`)
	changesTable = regexp.MustCompile(`^(?:INSERT INTO|MERGE INTO|DELETE FROM) "`)
)

// Exec takes the standard's savepoints, and lets an INSERT name an identity column.
func (s *session) Exec(ctx context.Context, statement string) (matched int64, err error) {
	if name, ok := strings.CutPrefix(statement, "SAVEPOINT "); ok {
		statement = "SAVE TRANSACTION " + name
	} else if name, ok := strings.CutPrefix(statement, "ROLLBACK TO SAVEPOINT "); ok {
		statement = "ROLLBACK TRANSACTION " + name
	} else if strings.HasPrefix(statement, "RELEASE SAVEPOINT ") {
		return 0, nil
	}
	if match := insertInto.FindStringSubmatch(statement); match != nil {
		if column, ok := s.d.identities.Load(match[1]); ok && strings.Contains(", "+match[2]+", ", ", "+column+", ") {
			if _, err := s.Session.Exec(ctx, "SET IDENTITY_INSERT "+match[1]+" ON"); err != nil {
				return 0, err
			}
			defer func() {
				if _, failure := s.Session.Exec(ctx, "SET IDENTITY_INSERT "+match[1]+" OFF"); err == nil {
					err = failure
				}
			}()
		}
	}
	if matched, err = s.Session.Exec(ctx, statement); err != nil || !changesTable.MatchString(statement) {
		return matched, s.blameRow(ctx, err)
	}
	// The driver's count includes the rows that triggers change.
	rows, err := s.Query(ctx, "SELECT ROWCOUNT_BIG()")
	if err != nil {
		return 0, err
	}
	return int64(sqldb.Integer(rows[0][0])), nil
}

// blameRow makes a *db.RowError, unless the whole transaction is lost, as it is after an error in a trigger.
func (s *session) blameRow(ctx context.Context, err error) error {
	cause, ok := rowCause(err)
	if !ok {
		return err
	}
	if s.InTransaction() {
		if state, failure := s.Query(ctx, "SELECT XACT_STATE()"); failure != nil || state[0][0] != "1" {
			return err
		}
	}
	return &db.RowError{Cause: cause, Err: err}
}

// groupMark is a CONTEXT_INFO, which sessions of all databases can see.
func (s *session) groupMark(group string) string {
	return fmt.Sprintf("0x%x", sha256.Sum256([]byte(s.d.name+"\n"+group)))
}

func (s *session) Enlist(ctx context.Context, group string) error {
	_, err := s.Exec(ctx, "SET CONTEXT_INFO "+s.groupMark(group))
	return err
}

// Evict passes over sessions that this login may not see or end.
func (s *session) Evict(ctx context.Context, group string) error {
	others, err := s.Query(ctx, "SELECT session_id FROM sys.dm_exec_sessions WHERE session_id <> @@SPID AND context_info = "+s.groupMark(group))
	for _, other := range others {
		const notPermitted, notActive = 6102, 6106
		// KILL is refused within a transaction, which this session may have open.
		if _, err := s.d.Eval(ctx, "KILL "+other[0], nil); err != nil && !hasNumber(err, notPermitted, notActive) {
			return err
		}
	}
	return err
}

// Identify includes the types, since bulk copy would cut a value to fit a narrower one.
func (s *session) Identify(ctx context.Context, t *db.TargetTable, _ bool) (db.Identity, error) {
	rows, err := s.Query(ctx, `SELECT c.object_id, c.name, c.system_type_id, c.max_length, c.precision, c.scale, c.collation_name
		FROM sys.columns c WHERE c.object_id = OBJECT_ID(`+literal(t.From)+") ORDER BY c.column_id")
	if err != nil || len(rows) == 0 {
		return db.Identity{}, err
	}
	return db.Identity{ID: rows[0][0], Layout: fmt.Sprintf("%q", rows)}, nil
}

// Widen repeats the collation and NOT NULL, which the column would lose.
func (s *session) Widen(ctx context.Context, t *db.TargetTable, column, wider string) error {
	c, to, nullability := t.Columns[t.Table.Index(column)], parseType(wider), " NULL"
	if collation := parseType(c.Declared).collation; collation != "" {
		to.collation = collation
	}
	if c.NotNull {
		nullability = " NOT NULL"
	}
	_, err := s.Exec(ctx, "ALTER TABLE "+t.From+" ALTER COLUMN "+quote(column)+" "+to.String()+nullability)
	return err
}
