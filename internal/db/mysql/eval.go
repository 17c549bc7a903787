package mysql

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/schemas"
)

// Eval runs one statement. A TIMESTAMP in its result is on the session's wall
// clock, as the mysql client shows it.
func (d *Database) Eval(ctx context.Context, text string, emit func(*schemas.Batch) error) (affected int64, err error) {
	err = d.withWire(ctx, d.pool, evalMark, func(w *wire, comment string) error {
		if err := w.query(restoreSQLMode); err != nil {
			return err
		}
		prepared, err := w.prepare(comment + text)
		asText := errorNumber(err) == errCannotPrepare
		if asText {
			err = w.send(commandQuery, []byte(comment+text))
		} else if err == nil {
			err = w.execute(prepared)
		}
		for err == nil && w.midReply {
			var fields []field
			if fields, affected, err = w.result(prepared.fields); len(fields) > 0 {
				err = d.emitResult(ctx, w, text, fields, asText, emit)
			}
		}
		return err
	})
	return affected, err
}

func (d *Database) emitResult(ctx context.Context, w *wire, sql string, fields []field, asText bool, emit func(*schemas.Batch) error) error {
	table := d.resultTable(fields)
	for i := range table.Columns {
		if c := &table.Columns[i]; asText {
			c.Type = plainString
		} else if c.Kind == schemas.Timestamp {
			c.Kind = schemas.LocalTimestamp
		}
	}
	decoder := d.newDecoder(table, fields)
	defer decoder.batch.Release()
	for i, f := range fields {
		if isText(table.Columns[i]) {
			decoder.columns[i].convert = d.refuseReplaced(ctx, sql, f, decoder.columns[i].convert)
		}
	}
	add := decoder.add
	if asText {
		add = decoder.addText
	}
	if err := stream(ctx, w, decoder.batch, add, true, emit); err != nil || w.midReply {
		return err
	}
	return conversionWarning(w, "", sql, table)
}

// refuseReplaced makes a field's converter stop at a ? that may stand for another character.
func (d *Database) refuseReplaced(ctx context.Context, sql string, f field, convert converter) converter {
	checked := false
	return func(row, raw []byte) ([]byte, error) {
		if !checked && (bytes.IndexByte(raw, '?') >= 0 || bytes.Contains(raw, []byte("\uFFFD"))) {
			checked = true
			if err := d.checkConversions(ctx, sql, f); err != nil {
				return row, err
			}
		}
		return convert(row, raw)
	}
}

func (d *Database) checkConversions(ctx context.Context, sql string, f field) error {
	conversions, err := d.findConversions(ctx, sql, true)
	if len(conversions) == 0 || err != nil {
		return err
	}
	stored, err := d.isStored(ctx, f)
	if err != nil {
		return err
	}
	conversions = slices.DeleteFunc(conversions, func(c conversion) bool {
		return stored && (c.to != "utf8mb4" || !strings.EqualFold(c.column, f.originName))
	})
	if len(conversions) == 0 {
		return nil
	}
	// The scan may outlast the side connection's timeout, and eval holds the other one.
	pool, err := openPool(d.options, 1, d.options.socketTimeout)
	if err != nil {
		return err
	}
	var lossyRow []byte
	err = d.explain(ctx, pool.QueryRowContext(ctx, readMark+"*/ SELECT "+firstLossyRow(conversions)).Scan(&lossyRow))
	if lossyRow != nil {
		err = errReplaced(lossyRow)
	}
	return errors.Join(err, pool.Close())
}
