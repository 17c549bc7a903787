package mysql

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// These open a comment at the start of Ladle's statements.
const (
	readMark = "/* ladle read "
	evalMark = "/* ladle eval "
)

// killTimeout bounds the attempt to stop an abandoned statement.
const killTimeout = 2 * time.Second

// finished is an error that needs no explaining: the caller's own, or one about a value.
type finished struct{ error }

// withWire lends a connection of the pool, and a comment for its statements to
// start with. A reply that is left unread is never drained: the connection is
// dropped, and the statement, found by that comment, is stopped.
func (d *Database) withWire(ctx context.Context, pool *sql.DB, mark string, use func(w *wire, comment string) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return d.explain(ctx, err)
	}
	comment, timeout := mark+rand.Text()+" */ ", d.options.socketTimeout
	if pool == d.side {
		timeout = catalogTimeout
	}
	abandoned := false
	rawErr := conn.Raw(func(driverConn any) error {
		var w *wire
		if w, err = borrowWire(driverConn, timeout); err != nil {
			return driver.ErrBadConn
		}
		defer w.release()
		stop := context.AfterFunc(ctx, func() { _ = w.conn.Close() })
		err = use(w, comment)
		abandoned = w.midReply
		// Eval may have changed the session, and after an error the server may hang up.
		if !stop() || abandoned || mark == evalMark || errorNumber(err) != 0 || w.conn.SetDeadline(time.Time{}) != nil {
			_ = w.conn.Close()
			return driver.ErrBadConn
		}
		return nil
	})
	_ = conn.Close() // already done if it was dropped
	if abandoned {
		d.kill(ctx, comment)
	}
	if own, ok := errors.AsType[finished](err); ok {
		return own.error
	}
	if err == nil && !errors.Is(rawErr, driver.ErrBadConn) {
		err = rawErr
	}
	return d.explain(ctx, err)
}

// kill stops a statement that would not notice its closed connection while it
// sorts or waits. If that fails, the statement still ends at its next row.
// A plain KILL would also shut the session's socket, and when the session is
// closing it just then, MySQL 8 can break the next connection instead.
func (d *Database) kill(ctx context.Context, comment string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
	defer cancel()
	var id uint64
	_ = d.queryRow(ctx, "SELECT id FROM information_schema.processlist WHERE info LIKE "+textLiteral(comment+"%"), &id)
	if id != 0 {
		_, _ = d.side.ExecContext(ctx, fmt.Sprintf("KILL QUERY %d", id))
	}
}

// Read streams a query's rows.
func (d *Database) Read(ctx context.Context, q db.Query, emit func(*schemas.Batch) error) error {
	return d.withWire(ctx, d.pool, readMark, func(w *wire, comment string) error {
		prepared, sets, err := d.preparePlain(ctx, w, comment, q)
		defer func() { w.close(prepared) }()
		if err != nil {
			return err
		}
		for i, c := range q.Table.Columns {
			if i >= len(prepared.fields) || !prepared.fields[i].matches(c) {
				return finished{db.ErrTypeChanged(q.Table, c)}
			}
		}
		checks := d.checksFor(q, sets)
		if exact := d.exactSelect(q, checks); exact != d.plainSelect(q) {
			w.close(prepared)
			if prepared, err = w.prepare(comment + exact); err != nil {
				return err
			}
		}
		if err := w.execute(prepared); err != nil {
			return err
		}
		fields, _, err := w.result(prepared.fields)
		if err != nil {
			return err
		}
		if len(fields) != len(q.Table.Columns)+min(len(checks), 1) {
			return errMalformed
		}
		decoder := d.newDecoder(q.Table, fields[:len(q.Table.Columns)])
		decoder.checks = checks
		defer decoder.batch.Release()
		if err := stream(ctx, w, decoder.batch, decoder.add, false, emit); err != nil {
			return err
		}
		if base, _ := d.baseTables.Load(q.From); base == true {
			return nil
		}
		return conversionWarning(w, comment, q.From, q.Table)
	})
}

func (d *Database) plainSelect(q db.Query) string {
	return q.Select(func(c schemas.Column) string { return d.Quote(c.Name) })
}

// exactSelect reads each TIMESTAMP as an instant, and ends in the column of the checks.
func (d *Database) exactSelect(q db.Query, checks valueChecks) string {
	var list []string
	for _, c := range q.Table.Columns {
		expression := d.Quote(c.Name)
		if c.Kind == schemas.Timestamp {
			expression = d.selectInstant(expression, q.From)
		}
		list = append(list, expression)
	}
	if len(checks) > 0 {
		list = append(list, checks.expression())
	}
	return db.LimitOffset(q, strings.Join(list, ", "))
}

// preparePlain prepares the columns as they are, and finds their character sets.
// For a table that has not changed since Describe, that takes no other round trip.
func (d *Database) preparePlain(ctx context.Context, w *wire, comment string, q db.Query) (prepared statement, sets charsets, err error) {
	stored, _ := d.charsets.Load(q.From)
	sets, known := stored.(charsets)
	prepared, err = w.prepare(comment + d.plainSelect(sets.assert(q)))
	if known && isRefusal(err) {
		known = false
		prepared, err = w.prepare(comment + d.plainSelect(q))
	}
	if errorNumber(err) == errUnknownColumn {
		err = cmp.Or(droppedColumn(w, comment, q), err)
	}
	if err == nil && !known {
		sets, err = d.resultCharsets(ctx, w, comment, d.plainSelect(q), q.Table)
	}
	return prepared, sets, err
}

func (d *Database) checksFor(q db.Query, sets charsets) (checks valueChecks) {
	stored, _ := d.computed.Load(q.From)
	computed, _ := stored.(computedColumns)
	for i, c := range q.Table.Columns {
		if isText(c) && needsCheck(sets[c.Name]) {
			checks = append(checks, charsetCheck(i, c.Name, sets[c.Name]))
		}
		switch {
		case !slices.Contains(computed.names, c.Name):
		case c.Kind == schemas.Timestamp:
			checks = append(checks, instantCheck(i, c.Name))
		case isText(c) && len(computed.conversions) > 0 && (!needsCheck(sets[c.Name]) || computed.conversions[0].mayReturn):
			checks = append(checks, conversionCheck(i, c.Name, computed.conversions))
		}
	}
	return checks
}

// droppedColumn tells a column that is gone from a wrong name in the user's condition.
func droppedColumn(w *wire, comment string, q db.Query) error {
	for _, c := range q.Table.Columns {
		if _, err := w.describe(comment + "SELECT " + db.QuoteWith("`", c.Name) + " FROM " + q.From); errorNumber(err) == errUnknownColumn {
			return finished{db.ErrTypeChanged(q.Table, c)}
		}
	}
	return nil
}

func (d *Database) newDecoder(t *schemas.Table, fields []field) *rowDecoder {
	r := &rowDecoder{batch: schemas.NewBatch(t), zeroDates: d.options.zeroDates}
	for i, f := range fields {
		r.columns = append(r.columns, columnDecoder{fixedSizes[f.code], r.converterFor(f, t.Columns[i], slices.Contains(t.Key, i))})
	}
	return r
}

// stream passes on the rows of one result.
func stream(ctx context.Context, w *wire, b *schemas.Batch, add func(packet []byte, dropped int) error, evenIfEmpty bool, emit func(*schemas.Batch) error) error {
	for {
		packet, err := w.row()
		if err != nil {
			return err
		}
		if packet != nil {
			if err := add(packet, w.dropped); err != nil {
				return finished{err}
			}
			if !b.Full() {
				continue
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if b.Len() > 0 || evenIfEmpty {
			if err := emit(b); err != nil {
				return finished{err}
			}
		}
		if packet == nil {
			return nil
		}
		b.Reset()
		evenIfEmpty = false
	}
}

// Count runs on the pool, since it may take as long as a Read.
func (d *Database) Count(ctx context.Context, q db.Query) (count int64, err error) {
	err = d.withWire(ctx, d.pool, readMark, func(w *wire, comment string) error {
		if err := w.query(comment + q.CountSQL()); err != nil {
			return err
		}
		for {
			packet, err := w.row()
			if packet == nil {
				return err
			}
			s := scanner{rest: packet}
			if count, err = strconv.ParseInt(string(s.text()), 10, 64); err != nil {
				return err
			}
		}
	})
	return count, err
}

func (d *Database) resultTable(fields []field) *schemas.Table {
	table := &schemas.Table{Name: db.QueryName, Origin: d.Kind()}
	for _, f := range fields {
		table.Columns = append(table.Columns, f.column())
	}
	return table
}
