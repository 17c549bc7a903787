package sqlserver

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/schemas"
)

// limits are those of SQL Server 2016 and later. A name is an nvarchar, so it is counted in UTF-16.
var limits = db.Limits{Product: "SQL Server", Columns: 1024, KeyColumns: 32, BadName: func(name string) string {
	if units([]byte(name)) > longestName {
		return fmt.Sprintf("is longer than SQL Server's %d characters", longestName)
	}
	return ""
}}

const (
	longestRow = 8060
	// pointerBytes stay in the row for a value that is moved off its page.
	pointerBytes = 24
)

// CheckTable implements db.TableChecker. The server creates a table whose variable-length
// columns do not fit, and then refuses the first row that fills them.
func (d *Database) CheckTable(_ context.Context, t *schemas.Table, types []string) error {
	if err := limits.Check(t); err != nil {
		return err
	}
	const header = 4 + 2 // the status and the number of columns
	bytes, bits := header+(len(types)+7)/8, 0
	for _, text := range types {
		if declared := parseType(text); declared.name == "bit" {
			bits++
		} else {
			bytes += declared.bytesInRow()
		}
	}
	bytes += (bits + 7) / 8
	if bytes > longestRow {
		return limits.ErrRowTooWide(t, bytes, longestRow)
	}
	return nil
}

var fixedBytes = map[string]int{
	"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8, "real": 4, "float": 8, "smallmoney": 4, "money": 8,
	"date": 3, "smalldatetime": 4, "datetime": 8, "uniqueidentifier": 16,
}

// bytesInRow is the least that a full value takes on its row's page.
func (t sqlType) bytesInRow() int {
	const offsetBytes = 2
	size := t.size
	if t.is("nchar", "nvarchar") {
		size *= 2
	}
	switch {
	case fixedBytes[t.name] > 0:
		return fixedBytes[t.name]
	case t.name == "decimal":
		steps, _ := slices.BinarySearch([]int{9, 19, 28}, t.size) // the most digits in 5, 9 and 13 bytes
		return 5 + 4*steps
	case t.hasFraction():
		return max(3, min((t.size+5)/2, 5)) + map[string]int{"datetime2": 3, "datetimeoffset": 5}[t.name]
	case t.is("char", "nchar", "binary"):
		return size
	case t.hasLength() && size > 0:
		return offsetBytes + min(size, pointerBytes)
	case t.is("text", "ntext", "image"):
		return offsetBytes + 16
	}
	return offsetBytes + pointerBytes
}
