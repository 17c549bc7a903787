package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// lockTimeout keeps a short call from queueing behind ALTER TABLE.
const lockTimeout = "lock_timeout=3s"

// question is a short query with its arguments.
type question struct {
	sql  string
	args []string
}

// query runs a short query in a transaction of its own, in one round trip. NULL is empty text.
func (d *Database) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	answers, err := d.queries(ctx, question{sql, args})
	if err != nil {
		return nil, err
	}
	return answers[0], nil
}

// queries is query for several, which run in their order and share the round trip.
func (d *Database) queries(ctx context.Context, questions ...question) (answers [][][]string, err error) {
	err = d.onCatalog(ctx, func(ctx context.Context, conn *pgconn.PgConn) error {
		var all []question
		for _, q := range questions {
			all = append(all, question{sql: beginRead}, question{sql: d.readSettings(conn, lockTimeout)}, q, question{sql: "COMMIT"})
		}
		results, err := d.exchangeRead(ctx, conn, all...)
		for i := 2; i < len(results); i += 4 {
			answers = append(answers, results[i])
		}
		return err
	})
	return answers, err
}

// lastQuery runs a query in the transaction that is open, and commits.
func (d *Database) lastQuery(ctx context.Context, conn *pgconn.PgConn, sql string, args ...string) ([][]string, error) {
	results, err := d.exchangeRead(ctx, conn, question{sql, args}, question{sql: "COMMIT"})
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// exchangeRead is exchange for questions that run under readSettings.
func (d *Database) exchangeRead(ctx context.Context, conn *pgconn.PgConn, questions ...question) ([][][]string, error) {
	if !isSQLASCII(conn) {
		return d.exchange(ctx, conn, questions...)
	}
	encoded := make([]question, len(questions))
	for i, q := range questions {
		texts := append([]string{q.sql}, q.args...)
		if err := convertAll(conn, texts, d.toServer); err != nil {
			return nil, err
		}
		encoded[i] = question{texts[0], texts[1:]}
	}
	results, err := d.exchange(ctx, conn, encoded...)
	for _, row := range slices.Concat(results...) {
		if err := convertAll(conn, row, d.fromServer); err != nil {
			return nil, err
		}
	}
	return results, err
}

func convertAll(conn *pgconn.PgConn, texts []string, convert func(*pgconn.PgConn, string) (string, error)) (err error) {
	for i, text := range texts {
		if texts[i], err = convert(conn, text); err != nil {
			return err
		}
	}
	return nil
}

// parse finds a query's columns, in a transaction that only reads.
func (d *Database) parse(ctx context.Context, conn *pgconn.PgConn, sql string) (*pgconn.StatementDescription, error) {
	sql, err := d.toServer(conn, sql)
	if err != nil {
		return nil, err
	}
	parsed, err := conn.Prepare(ctx, "", sql, nil)
	for i := 0; err == nil && i < len(parsed.Fields); i++ {
		parsed.Fields[i].Name, err = d.fromServer(conn, parsed.Fields[i].Name)
	}
	return parsed, err
}

// plans are the statements that a connection has prepared. Planning a query of
// the catalog takes several times as long as running it.
type plans struct {
	names map[string]string // by SQL
	count int               // no name is used twice, since a failed exchange may have taken it
}

const mostPlans = 256

func plansOf(conn *pgconn.PgConn) *plans {
	const key = "plans"
	known, ok := conn.CustomData()[key].(*plans)
	if !ok {
		known = &plans{names: map[string]string{}}
		conn.CustomData()[key] = known
	}
	return known
}

// exchange gives the rows of each question, or none.
func (d *Database) exchange(ctx context.Context, conn *pgconn.PgConn, questions ...question) ([][][]string, error) {
	known, pipeline := plansOf(conn), conn.StartPipeline(ctx)
	var added []string
	for _, q := range questions {
		values := make([][]byte, len(q.args))
		for i, arg := range q.args {
			values[i] = []byte(arg)
		}
		if known.names[q.sql] == "" && d.unpooled && known.count < mostPlans {
			known.count++
			known.names[q.sql], added = fmt.Sprint("ladle_", known.count), append(added, q.sql)
			pipeline.SendPrepare(known.names[q.sql], q.sql, nil)
		}
		if name := known.names[q.sql]; name != "" {
			pipeline.SendQueryPrepared(name, values, nil, nil)
		} else {
			pipeline.SendQueryParams(q.sql, values, nil, nil, nil)
		}
	}
	results, err := readAll(pipeline)
	if err = cmp.Or(err, pipeline.Close()); err != nil {
		for _, sql := range added {
			delete(known.names, sql)
		}
		return nil, err
	}
	return results, nil
}

func readAll(pipeline *pgconn.Pipeline) (all [][][]string, _ error) {
	if err := pipeline.Sync(); err != nil {
		return nil, err
	}
	for {
		next, err := pipeline.GetResults()
		if next == nil || err != nil {
			return all, err
		}
		if rows, ok := next.(*pgconn.ResultReader); ok {
			result := rows.Read()
			if result.Err != nil {
				return nil, result.Err
			}
			all = append(all, textOf(result))
		}
	}
}

func textOf(result *pgconn.Result) (rows [][]string) {
	for _, fields := range result.Rows {
		row := make([]string, len(fields))
		for i, field := range fields {
			row[i] = string(field)
		}
		rows = append(rows, row)
	}
	return rows
}
