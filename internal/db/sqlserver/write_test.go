package sqlserver

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/db/flowtest"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
	"github.com/ladle-cdc/ladle/sink/table"
)

func TestEveryTypeIsCopied(t *testing.T) {
	t.Parallel()
	flowtest.CopyTypes(t, flows, typeCases)
}

func TestIdentityKeepsTheSourcesValues(t *testing.T) {
	f := newFlow(t)
	identity := "IDENTITY"
	if realServer == "" {
		identity = "GENERATED ALWAYS AS IDENTITY"
	}
	f.SQL("CREATE TABLE t (id int " + identity + " PRIMARY KEY, word nvarchar(9))")
	f.Export(table.Config{}).MustSend("7|direct")
	f.Follow(table.Config{}, f.Shape("*id int", "word string(9)")).MustSend("40|a").MustSend("40|b")
	f.Want("SELECT * FROM t", "7|direct", "40|b")
	f.Export(table.Config{Columns: []string{"word"}}).MustSend("numbered")
	f.Want("SELECT COUNT(*) FROM t WHERE word = 'numbered' AND id IS NOT NULL", "1")
}

func TestNewTargetGoesToTheSchema(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE SCHEMA sales")
	f.Fixture = dbtest.Connect(t, f.Server, openDatabase, func(c *db.Config) { c.Schema = "sales" })
	f.Follow(table.Config{}, f.Shape("*id int")).MustSend("7")
	f.Want("SELECT id, next_offset FROM sales.t, sales.ladle_offsets WHERE part = 0", "7|1")
}

func TestReplayEndsARunningSink(t *testing.T) {
	f := newFlow(t)
	shape := f.Shape("*id int")
	running := f.Follow(table.Config{}, shape).MustSend("1")
	dbtest.Check(t, f.Follow(table.Config{Replay: true}, shape).MustSend("2").Finish(t.Context()))
	if err := running.Send("3"); !fault.IsTransient(err) && !errors.Is(err, fault.ErrReopen) {
		t.Errorf("the running sink got %v, and would not start again", err)
	}
	f.Want("SELECT id FROM t", "2")
}

func TestTextOutsideTheCodePageIsRefused(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE TABLE t (id int PRIMARY KEY, word varchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS)")
	f.Export(table.Config{}).MustSend("1|plain", "2|größe")
	f.Export(table.Config{UpdateKey: []string{"id"}}).MustSend("1|naïve")
	w := f.Export(table.Config{})
	dbtest.Mentions(t, w.Send("3|fine", "4|東京"), "line 2", "word", "nvarchar")
	dbtest.Check(t, w.Close())
	f.Want("SELECT * FROM t", "1|naïve", "2|größe")
}

func TestValuesThatBulkCopyWouldChangeAreRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"tinyint", "255", "256"}, {"tinyint", "0", "-1"}, {"smallint", "32767", "32768"}, {"float", "1e308", "NaN"},
		{"money", "922337203685477.5807", "922337203685477.5808"}, {"smallmoney", "-214748.3648", "-214748.3649"},
		{"datetime", "2024-02-01 09:00:00.117", "2024-02-01 09:00:00.115"}, {"datetime", "1753-01-01", "1752-12-31"},
		{"smalldatetime", "2079-06-06 23:59:00", "2079-06-07"}, {"smalldatetime", "2024-02-01 09:01:00", "2024-02-01 09:00:30"},
		{"date", "9999-12-31", "10000-01-01"}, {"datetime2(6)", "0001-01-01", "infinity"}, {"datetime2(7)", "0001-01-01", "0001-12-31 00:00:00 BC"},
		{"time(0)", "23:59:59", "24:00:00"}, {"time(7)", "08:30:00.1234567", "8:30:00.12345678"}, {"nvarchar(2)", "🥄", "a🥄"},
		{"uniqueidentifier", "6f9619ff-8b86-d011-b42d-00c04fc964ff", "6f9619ff08b860d0110b42d000c04fc964ff"},
	} {
		column := parseType(c[0]).column("c")
		check, shape, values := bind(db.TargetColumn{Column: column}).Check, schemas.Table{Columns: []schemas.Column{column}}, make([]schemas.Value, 1)
		for i, text := range c[1:] {
			row, err := schemas.Parser(column.Type)(nil, []byte(text))
			dbtest.Check(t, err)
			dbtest.Check(t, shape.Decode(row, values))
			dbtest.Equal(t, "whether "+c[0]+" refuses "+text, check(values[0]) != nil, i == 1)
		}
	}
}

func TestDeclare(t *testing.T) {
	shape := &schemas.Table{Origin: "sqlserver", Key: []int{0}, Columns: []schemas.Column{
		{Name: "a", Type: schemas.Type{Kind: schemas.String}},
		{Name: "b", Type: schemas.Type{Kind: schemas.String, Length: 5}, SQLType: "int); DROP TABLE t"},
		{Name: "c", Type: schemas.TimestampType(9, true)},
		parseType("rowversion").column("d"), parseType("money").column("e"), parseType("geography").column("f"),
	}}
	types, err := new(Database).Declare(t.Context(), shape)
	dbtest.Check(t, err)
	dbtest.Equal(t, "types", types,
		[]string{"nvarchar(450) COLLATE " + exactCollation, "nvarchar(10)", "datetimeoffset(7)", "bigint", "money", "varbinary(max)"})
	shape.Columns[1].Name = "A"
	_, err = new(Database).Declare(t.Context(), shape)
	dbtest.Mentions(t, err, "differ only by case")
}

func TestColumnThatIsLeftOutGetsItsDefault(t *testing.T) {
	f := newFlow(t)
	f.SQL("CREATE TABLE t (id int PRIMARY KEY, given int DEFAULT 5, absent int DEFAULT 6)")
	f.Export(table.Config{Columns: []string{"id", "given"}}).MustSend("1|null")
	f.Follow(table.Config{}, f.Shape("*id int", "given int")).MustSend("2|null")
	f.Want("SELECT * FROM t", "1|null|6", "2|null|6")
}

func TestTableThatCannotHoldAFullRowIsRefused(t *testing.T) {
	check := func(name, sqlType string, columns int) error {
		shape := &schemas.Table{Name: name, Columns: make([]schemas.Column, columns)}
		return new(Database).CheckTable(t.Context(), shape, slices.Repeat([]string{sqlType}, columns))
	}
	for sqlType, most := range map[string]int{"nvarchar(max)": 308, "nvarchar(100)": 308, "nchar(1000)": 4, "decimal(29,0)": 470, "datetimeoffset(7)": 795} {
		dbtest.Check(t, check("t", sqlType, most))
		dbtest.Mentions(t, check("t", sqlType, most+1), "room for 8060")
	}
	dbtest.Check(t, check("t", "bit", 1024))
	dbtest.Mentions(t, check(strings.Repeat("😀", 65), "int", 1), "128 characters")
}
