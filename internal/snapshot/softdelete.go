package snapshot

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

// DeleteFlag reads --soft-delete-column. Each goroutine needs its own, and a
// nil one flags no row.
type DeleteFlag struct {
	table  *schemas.Table
	at     int
	values []schemas.Value
	out    schemas.Batch
}

// UseDeleteFlag checks the column of --soft-delete-column, if there is one.
func (s *Shape) UseDeleteFlag(column string) error {
	if column == "" {
		return nil
	}
	at, err := s.Out.Find(column)
	if err != nil {
		return fmt.Errorf("--soft-delete-column must be among the columns read: %w", err)
	}
	if kind := s.Out.Columns[at].Kind; slices.Contains(s.Out.Key, at) || kind == schemas.Float || kind == schemas.Double {
		return fault.Usagef("table %s: --soft-delete-column %s must be a flag or a time, outside the key", s.Out.Name, s.Out.Columns[at])
	}
	s.deleteFlag = s.Out.Columns[at].Name
	return nil
}

// Presenter turns batches as read into batches as sent, without the rows that are flagged as deleted.
// Each goroutine needs its own, and a result lasts until the next call.
func (s Shape) Presenter() func(*schemas.Batch) (*schemas.Batch, error) {
	projection, flag := s.Projection(), s.NewDeleteFlag()
	return func(b *schemas.Batch) (*schemas.Batch, error) {
		b, err := projection.Apply(b)
		if err != nil {
			return nil, err
		}
		return b, flag.Drop(b)
	}
}

// NewDeleteFlag is nil unless UseDeleteFlag was given a column.
func (s Shape) NewDeleteFlag() *DeleteFlag {
	if s.deleteFlag == "" {
		return nil
	}
	return &DeleteFlag{table: s.Out, at: s.Out.Index(s.deleteFlag), values: make([]schemas.Value, len(s.Out.Columns))}
}

var (
	setWords   = []string{"y", "yes", "t", "true", "1"}
	clearWords = []string{"n", "no", "f", "false", "0", ""}
)

// IsSet reports whether a row is deleted, and leaves it decoded in values.
func (f *DeleteFlag) IsSet(row []byte) (bool, error) {
	if f == nil {
		return false, nil
	}
	if err := f.table.Decode(row, f.values); err != nil || f.values[f.at].Null {
		return false, err
	}
	switch v, column := f.values[f.at], f.table.Columns[f.at]; {
	case column.Kind == schemas.String:
		word := bytes.TrimSpace(v.Bytes)
		is := func(known string) bool { return strings.EqualFold(string(word), known) }
		if set := slices.ContainsFunc(setWords, is); set || slices.ContainsFunc(clearWords, is) {
			return set, nil
		}
		return false, &schemas.ValueError{
			Table: f.table.Name, Column: column.Name, Where: f.table.DescribeKey(f.values),
			Err: fmt.Errorf("%s is neither yes nor no; for --soft-delete-column, turn it into a flag with --query", schemas.Quote(word)),
		}
	case column.Kind == schemas.Number:
		return bytes.ContainsAny(v.Bytes, "123456789"), nil
	case column.Kind == schemas.Decimal || column.Kind >= schemas.Bytes:
		return len(bytes.Trim(v.Bytes, "\x00")) > 0, nil
	default:
		return v.Int != 0, nil
	}
}

// Drop leaves the deleted rows out of a batch.
func (f *DeleteFlag) Drop(b *schemas.Batch) error {
	if f == nil {
		return nil
	}
	return KeepRows(b, func(row []byte) (bool, error) {
		set, err := f.IsSet(row)
		return !set, err
	})
}

// ToTombstones turns the deleted rows of a batch into tombstones. The result lasts until the next call.
func (f *DeleteFlag) ToTombstones(b *schemas.Batch) (*schemas.Batch, error) {
	if f == nil {
		return b, nil
	}
	f.out.Reset()
	f.out.Table, f.out.Lossy = b.Table, b.Lossy
	for i := range b.Len() {
		set, err := f.IsSet(b.Row(i))
		if err != nil {
			return nil, err
		}
		for at, column := range f.table.Columns {
			if set && !slices.Contains(f.table.Key, at) {
				f.values[at].Null = true
			}
			f.out.Data = schemas.AppendValue(f.out.Data, column.Kind, f.values[at])
		}
		f.out.Deleted = append(f.out.Deleted, set)
		f.out.EndRow()
	}
	return &f.out, nil
}
