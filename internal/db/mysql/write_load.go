package mysql

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/typed"
	"github.com/ladle-cdc/ladle/schemas"
)

// statementBytes keeps an INSERT's parse tree within the processor's cache.
const statementBytes = 256 << 10

// loader is LOAD DATA LOCAL where the server allows it, and else INSERT with many rows.
type loader struct {
	columns   []db.TargetColumn
	infile    bool
	clause    string // all but the data
	maxPacket int
}

// Loader asks the server which way is open.
func (d *Database) Loader(ctx context.Context, into string, columns []db.TargetColumn) (db.Loader, error) {
	l := &loader{columns: columns}
	if err := d.queryRow(ctx, "SELECT @@local_infile + 0, @@max_allowed_packet", &l.infile, &l.maxPacket); err != nil {
		return nil, err
	}
	// MySQL 5.7 reports an error in a file out of turn, and the driver then drops the connection.
	l.infile = l.infile && d.version >= 80000
	names := db.QuoteColumns(d, columns)
	if !l.infile {
		l.clause = fmt.Sprintf("INSERT INTO %s (%s) VALUES ", into, strings.Join(names, ", "))
		return l, nil
	}
	var assignments []string // for what is not text in the file's character set
	for i, c := range columns {
		variable := fmt.Sprintf("@v%d", i)
		switch {
		case parseDeclaration(c.SQLType).name == "bit":
			assignments, names[i] = append(assignments, names[i]+" = CAST("+variable+" AS UNSIGNED)"), variable
		case c.Kind == schemas.Bytes:
			assignments, names[i] = append(assignments, names[i]+" = UNHEX("+variable+")"), variable
		}
	}
	l.clause = fmt.Sprintf("INTO TABLE %s CHARACTER SET utf8mb4 (%s)", into, strings.Join(names, ", "))
	if len(assignments) > 0 {
		l.clause += " SET " + strings.Join(assignments, ", ")
	}
	return l, nil
}

func (l *loader) Load(ctx context.Context, session db.Session, data []byte, ends []int) error {
	s, err := typed.As[*writeSession](session)
	if err != nil {
		return err
	}
	if l.infile {
		name := rand.Text()
		mysql.RegisterReaderHandler(name, func() io.Reader { return bytes.NewReader(data) })
		defer mysql.DeregisterReaderHandler(name)
		return s.execExactly(ctx, "LOAD DATA LOCAL INFILE 'Reader::"+name+"' "+l.clause, len(ends))
	}
	for start := 0; len(ends) > 0; {
		count, _ := slices.BinarySearch(ends, start+statementBytes)
		count = max(count, 1)
		end := ends[count-1]
		if err := s.execExactly(ctx, l.clause+string(data[start:end-len(",")]), count); err != nil {
			return err
		}
		start, ends = end, ends[count:]
	}
	return nil
}

// execExactly makes an error of any warning, which is all that LOAD DATA LOCAL
// gives for a row that it skips or a value that it changes.
func (s *writeSession) execExactly(ctx context.Context, statement string, rows int) error {
	const errDeprecated, errUnsafeForBinlog = 1287, 1592
	stored, err := s.Exec(ctx, statement)
	if err != nil {
		return err
	}
	warnings, err := s.Query(ctx, "SHOW WARNINGS LIMIT 10")
	if err != nil {
		return err
	}
	var refusal *db.RowError
	for _, warning := range warnings {
		number, _ := strconv.ParseUint(warning[1], 10, 16)
		if number == errDeprecated || number == errUnsafeForBinlog {
			continue
		}
		if next := rowError(uint16(number), warning[2]); refusal == nil {
			refusal = next
		} else if rows == 1 { // a later warning about the same row may name the column
			refusal.Column = cmp.Or(refusal.Column, next.Column)
		}
	}
	if refusal != nil {
		return refusal
	}
	if stored != int64(rows) {
		return &db.RowError{Err: errors.New("the server skipped the row")}
	}
	return nil
}

func (l *loader) NewEncoder() db.Encoder {
	fields := make([]db.AppendField, len(l.columns))
	for i, c := range l.columns {
		fields[i] = l.field(c.Column)
	}
	if l.infile {
		return db.RowLayout{Between: "\t", End: "\n", Null: `\N`}.Encoder(l.columns, fields)
	}
	encode := db.RowLayout{Start: "(", Between: ",", End: "),", Null: "NULL"}.Encoder(l.columns, fields)
	return func(dst []byte, values []schemas.Value) ([]byte, error) {
		longer, err := encode(dst, values)
		if size := len(longer) - len(dst) + len(l.clause); size >= l.maxPacket {
			return dst, &db.RowError{Err: fmt.Errorf("the row takes %d bytes as SQL, so the server's max_allowed_packet must be raised from %d", size, l.maxPacket)}
		}
		return longer, err
	}
}

var textEscapes = db.Escapes{0: '0', '\\': '\\', '\t': 't', '\n': 'n', '\r': 'r', '\'': '\''}

func appendQuoted(dst, text []byte) []byte {
	return append(textEscapes.Append(append(dst, '\''), text), '\'')
}

// field writes a value, and refuses what the server would change without a warning.
func (l *loader) field(c schemas.Column) db.AppendField {
	declared := parseDeclaration(c.SQLType)
	switch {
	case c.Kind == schemas.Boolean:
		return db.Infallible(schemas.Formatter(schemas.Type{Kind: schemas.Int}))
	case declared.name == "bit":
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			return strconv.AppendUint(dst, bitsValue(v.Bytes), 10), nil
		}
	case declared.name == "year":
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			if v.Int == 0 { // a shorter zero is 2000 in a file
				return append(dst, "0000"...), nil
			} else if v.Int < 1901 || v.Int > 2155 {
				return dst, fmt.Errorf("%d is outside the range of YEAR, 1901 to 2155", v.Int)
			}
			return strconv.AppendInt(dst, v.Int, 10), nil
		}
	case c.Kind == schemas.Float || c.Kind == schemas.Double:
		return floatField(c, declared)
	case c.Kind <= schemas.Decimal:
		return db.Infallible(schemas.Formatter(c.Type))
	case c.Kind == schemas.Number:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			_, err := schemas.ParseDecimal(v.Bytes, declared.size, declared.scale)
			return l.appendText(dst, v.Bytes), err
		}
	case c.Kind == schemas.Bytes:
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			switch {
			case declared.name == "binary" && len(v.Bytes) != declared.size:
				return dst, fmt.Errorf("the value has %d bytes, and would be padded to %d", len(v.Bytes), declared.size)
			case l.infile:
				return hex.AppendEncode(dst, v.Bytes), nil
			}
			return append(hex.AppendEncode(append(dst, "X'"...), v.Bytes), '\''), nil
		}
	case c.Kind != schemas.String:
		return l.momentField(c)
	case declared.name == "json": // MariaDB's is longtext
		spell := exactJSON()
		return func(dst []byte, v schemas.Value) ([]byte, error) {
			document, err := spell(v.Bytes)
			return l.appendText(dst, document), err
		}
	}
	check := textCheck(c, declared)
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		if check != nil {
			if err := check(v.Bytes); err != nil {
				return dst, err
			}
		}
		return l.appendText(dst, v.Bytes), nil
	}
}

func (l *loader) appendText(dst, text []byte) []byte {
	if l.infile {
		return textEscapes.Append(dst, text)
	}
	return appendQuoted(dst, text)
}

// floatField writes a FLOAT as the double that it equals, since the server reads it as one.
func floatField(c schemas.Column, declared declaration) db.AppendField {
	format := schemas.Formatter(c.Type)
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		f := v.Float64()
		if c.Kind == schemas.Float {
			f = float64(v.Float32())
		}
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return dst, fmt.Errorf("MySQL has no %s", schemas.Show(c.Type, v))
		}
		if declared.size > 0 { // FLOAT(7,2) rounds
			if _, err := schemas.ParseDecimal(format(dst, v)[len(dst):], declared.size, declared.scale); err != nil {
				return dst, err
			}
		}
		return strconv.AppendFloat(dst, f, 'e', -1, 64), nil
	}
}

func (l *loader) momentField(c schemas.Column) db.AppendField {
	quote, perDay := "'", int64(schemas.MicrosPerDay)
	if l.infile {
		quote = ""
	}
	if c.Kind == schemas.Date {
		perDay = 1
	}
	return func(dst []byte, v schemas.Value) ([]byte, error) {
		if v.Int < firstDay*perDay || v.Int >= (lastDay+1)*perDay {
			return dst, fmt.Errorf("%s is outside MySQL's years, 0 to 9999", schemas.Show(c.Type, v))
		}
		dst = append(dst, quote...)
		if c.Kind == schemas.Date {
			return append(dateTimeFromMicros(v.Int*schemas.MicrosPerDay).appendDate(dst), quote...), nil
		}
		return append(dateTimeFromMicros(v.Int).appendText(dst, c.Scale), quote...), nil
	}
}

// textCheck is nil for a column that keeps any text that fits. TIME rounds,
// and ENUM and SET take a number for the member in that place.
func textCheck(c schemas.Column, declared declaration) func([]byte) error {
	allowed := members(c.SQLType)
	isMember := func(text []byte) error {
		if !allowed[string(text)] {
			return fmt.Errorf("%s is not one of the values of %.200s", schemas.Quote(text), c.SQLType)
		}
		return nil
	}
	switch {
	case declared.name == "time":
		return func(text []byte) error {
			if !bytes.ContainsRune(text, ':') {
				return fmt.Errorf("%s is not a time in the form 23:59:59", schemas.Quote(text))
			}
			return db.CheckSeconds(text, declared.size)
		}
	case declared.name == "enum" && allowed != nil:
		return isMember
	case declared.name == "set" && allowed != nil:
		allowed[""] = true
		return func(text []byte) error {
			for part := range bytes.SplitSeq(text, []byte{','}) {
				if err := isMember(part); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return nil
}
