package files

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/schemas"
)

// TestHiveEngines has Spark and Hive read what the sink wrote. Its cases share the engines.
func TestHiveEngines(t *testing.T) {
	for version, uri := range metastoretest.Servers(t) {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			w := &warehouse{Database: metastoretest.NewDatabase(t, uri), spark: startSpark(t, uri, "UTC")}
			if uri == testenv.Metastore(t) {
				w.hive = startHive(t, uri)
			}
			for name, each := range map[string]func(*testing.T, choose.Kind){
				"values": w.testValues, "partitions": w.testPartitions,
				"evolution": w.testEvolution, "live": w.testLive,
			} {
				for _, kind := range []choose.Kind{choose.Text, choose.Parquet} {
					t.Run(name+"/"+string(kind), func(t *testing.T) { each(t, kind) })
				}
			}
			t.Run("containers", w.testContainers)
			t.Run("zones", w.testZones)
			t.Run("existing", w.testExisting)
			t.Run("statement", w.testStatement)
			t.Run("replay", w.testReplay)
		})
	}
}

func hiveTable(name string, kind choose.Kind) HiveConfig {
	return HiveConfig{Table: name + "_" + string(kind), Format: choose.Spec{Kind: kind}}
}

// edgeRows puts each value in a row of its own, with NULL in the other columns.
func edgeRows(table *schemas.Table, values map[string][]string) (rows []textRow) {
	for name, texts := range values {
		for _, text := range texts {
			row := textRow(slices.Repeat([]string{nullText}, len(table.Columns)))
			row[0], row[table.Index(name)] = strconv.Itoa(len(rows)), text
			rows = append(rows, row)
		}
	}
	return rows
}

func (w *warehouse) testValues(t *testing.T, kind choose.Kind) {
	table := sourceTable(t, "id:int", "b:boolean", "l:long", "f:float", "d:double", "money:decimal(10,2)", "wide:decimal(38,10)",
		"n:decimal", "day:date", "clock:time", "ts:timestamp", "tz:timestamptz", "bin:bytes", "s:string")
	values := map[string][]string{
		"b": {"true", "false"}, "l": {"-9223372036854775808", "9223372036854775807"},
		"f": {"0.1", "3.4028235e38", "NaN", "-Infinity"}, "d": {"0.1", "1.7976931348623157e308", "5e-324", "NaN", "Infinity"},
		"money": {"-0.01", "99999999.99", "0"}, "wide": {"-9999999999999999999999999999.9999999999", "0.0000000001"},
		"n":     {"123456789012345678901234567890123456789012345.5"},
		"day":   {"0001-01-01", "1400-07-01", "1582-10-15", "1969-12-31", "9999-12-31"},
		"clock": {"00:00:00", "23:59:59.999999"},
		"ts":    {"0001-01-01 00:00:00", "1400-07-01 12:00:00", "1969-12-31 23:59:59.999999", "9999-12-31 23:59:59.999999"},
		"tz":    {"2024-03-10 02:30:00+05:30"},
		"bin":   {"", "00", "5c4e", "0a0d01ff5c", "41414141"},
		"s": {"", " ", "null", "NULL", `\N`, `\\N`, `\`, `ends\`, `\n`, "two\nlines", "cr\r\nlf\r", "a\x01b\x02c\x03", "a,b\tc", `"q'`,
			"nul\x00byte", "naïve 東 🙂"},
	}
	// Where Spark reads through Hive 2.3's classes or calendar, the ten days that 1582 skipped do not exist.
	if kind == choose.Parquet && w.hive != nil {
		values["day"] = append(values["day"], "1582-10-10")
	}
	rows, hive := edgeRows(table, values), hiveTable("values", kind)
	ok(t, w.load(t, Config{}, hive, table, rows...))
	w.shows(t, table, hive.Table, rows)
	if w.hive == nil && kind == choose.Parquet {
		w.spark.Run(t, "SET spark.sql.hive.convertMetastoreParquet=false") // so ParquetHiveSerDe of Hive 2.3 reads
		defer w.spark.Run(t, "SET spark.sql.hive.convertMetastoreParquet=true")
		w.shows(t, table, hive.Table, rows)
	}
	if w.hive != nil {
		table := sourceTable(t, "id:int", "day:date", "fine:timestamp(9)", "finetz:timestamptz(9)")
		row := textRow{"1", "1400-07-01", "0001-01-01 12:00:00.123456789", "2024-02-29 12:00:00.000000001+01:00"}
		hive := hiveTable("fine", kind)
		ok(t, w.load(t, Config{}, hive, table, row))
		w.hive.shows(t, table, w.name(hive.Table), []textRow{row})
	}
}

func (w *warehouse) testContainers(t *testing.T) {
	table, rows := sourceTable(t, "id:int", "s:string"), []textRow{{"1", "a\nb\x01"}, {"2", nullText}, {"3", `\N`}}
	for _, hive := range []HiveConfig{
		{Table: "gzipped", Format: choose.Spec{Compression: "gzip"}},
		{Table: "sequence", StorageStanza: `row format delimited fields terminated by '\t' stored as sequencefile`},
	} {
		ok(t, w.load(t, Config{}, hive, table, rows...))
		w.shows(t, table, hive.Table, rows)
	}
}

// testZones pins what docs/reference/hive.md says of Spark and Hive 2.3 outside UTC.
func (w *warehouse) testZones(t *testing.T) {
	table := sourceTable(t, "id:int", "day:date", "ts:timestamp", "tz:timestamptz")
	stored := []textRow{{"1", "2024-07-01", "2024-07-01 12:00:00", "2024-07-01 12:00:00"}}
	shifted := []textRow{{"1", "2024-07-01", "2024-07-01 08:00:00", "2024-07-01 08:00:00"}}
	inText, inParquet := hiveTable("zones", choose.Text), hiveTable("zones", choose.Parquet)
	ok(t, w.load(t, Config{}, inText, table, stored...))
	ok(t, w.load(t, Config{}, inParquet, table, stored...))
	spark := w.spark
	if w.hive == nil {
		spark = startSpark(t, w.URI, otherZone)
		spark.shows(t, table, w.name(inText.Table), stored)
		spark.Run(t, "SET spark.sql.hive.convertMetastoreParquet=false")
		spark.shows(t, table, w.name(inParquet.Table), stored)
		spark.Run(t, "SET spark.sql.hive.convertMetastoreParquet=true")
	}
	spark.Run(t, "SET TIME ZONE '%s'", otherZone)
	spark.shows(t, table, w.name(inParquet.Table), shifted)
	spark.Run(t, "SET TIME ZONE 'UTC'")
	spark.shows(t, table, w.name(inParquet.Table), stored)
}

func (w *warehouse) testPartitions(t *testing.T, kind choose.Kind) {
	table := sourceTable(t, "Id:int", "Region:string", "Odd Name:int", "a.b,c:string", "at:timestamp")
	shown := sourceTable(t, "id:int", "region:string", "odd name:int", "a_b_c:string", "dt:string", "load:string")
	if kind == choose.Parquet {
		shown.Columns[2].Name = "odd_name"
	}
	var rows, want []textRow
	for i, region := range []string{"n/a", "08:30", "k=v", "5%", "%41", "..", "東", "a b", "it's", "_x", "{a,b}*", "EU", "eu", "", nullText} {
		id := strconv.Itoa(i)
		rows = append(rows, textRow{id, region, id + "0", "x", "2024-03-01 10:00:00"})
		if region == "" {
			region = "__LADLE_EMPTY__"
		}
		want = append(want, textRow{id, region, id + "0", "x", "2024-03-01", "a/b"})
	}
	config := Config{Partition: []KeyValue{{"Load", "a/b"}}, PartitionBy: []string{"Region", "dt=day(at)"}}
	hive := hiveTable("partitions", kind)
	ok(t, w.load(t, config, hive, table, rows...))
	for _, e := range w.engines() {
		want := slices.Clone(want)
		if e == w.hive || kind == choose.Text { // Hive's readers show NULL in a string key by its directory's name
			want[len(want)-1] = slices.Replace(slices.Clone(want[len(want)-1]), 1, 2, "__HIVE_DEFAULT_PARTITION__")
		}
		e.shows(t, shown, w.name(hive.Table), want)
		e.shows(t, shown, w.name(hive.Table)+" WHERE region IN ('n/a', '08:30', 'k=v', '5%', '%41', '..', '東')", want[:7])
	}

	// An overwrite replaces the named partition, and nothing else.
	other := config
	other.Partition = []KeyValue{{"Load", "other"}}
	ok(t, w.load(t, other, hive, table, rows[0]))
	config.Overwrite = true
	ok(t, w.load(t, config, hive, table, rows[1], textRow{"99", "new", "1", "y", "2024-03-02 00:00:00"}))
	w.shows(t, shown, hive.Table, []textRow{{"0", "n/a", "00", "x", "2024-03-01", "other"}, want[1], {"99", "new", "1", "y", "2024-03-02", "a/b"}})
}

func (w *warehouse) testEvolution(t *testing.T, kind choose.Kind) {
	before := sourceTable(t, "id:int", "part:int", "qty:int", "f:float", "price:decimal(5,2)", "count:int", "big:decimal(9,0)", "gone:string")
	after := sourceTable(t, "id:int", "part:int", "added:date", "qty:long", "f:double", "price:decimal(22,4)", "count:decimal(12,1)", "big:decimal")
	config, hive := Config{PartitionBy: []string{"part"}}, hiveTable("evolution", kind)
	ok(t, w.load(t, config, hive, before, textRow{"1", "1", "-7", "1.5", "-123.45", "3", "4", "x"}, textRow{"2", "2", "8", "2.5", "0.01", "5", "6", "y"}))
	ok(t, w.load(t, config, hive, after, textRow{"3", "1", "2024-01-01", "5000000000", "0.1", "123456789012345678.0001", "7", "8"}))
	shown := after.Clone()
	shown.Columns[7].Type = schemas.DecimalType(9, 0)
	shown.Columns = append(shown.Columns, before.Columns[7])
	w.shows(t, shown, hive.Table, []textRow{
		{"1", "1", nullText, "-7", "1.5", "-123.45", "3", "4", "x"}, {"2", "2", nullText, "8", "2.5", "0.01", "5", "6", "y"},
		{"3", "1", "2024-01-01", "5000000000", "0.1", "123456789012345678.0001", "7", "8", nullText},
	})
}

// testExisting adds to a table that someone else made, filled and counted.
func (w *warehouse) testExisting(t *testing.T) {
	maker, name := w.engines()[len(w.engines())-1], w.name("existing")
	maker.Run(t, `CREATE EXTERNAL TABLE %s (note VARCHAR(5), small TINYINT, id BIGINT, price DOUBLE, day STRING) PARTITIONED BY (region STRING)
		ROW FORMAT DELIMITED FIELDS TERMINATED BY '|' NULL DEFINED AS 'none' STORED AS TEXTFILE LOCATION '%s/existing'`, name, w.Dir)
	maker.Run(t, "ALTER TABLE %s ADD PARTITION (region='eu') LOCATION '%s/elsewhere'", name, w.Dir)
	maker.Run(t, "INSERT INTO %s PARTITION (region='eu') VALUES ('old', 1, 1, 1.5, '2020-01-01')", name)
	maker.Run(t, "ANALYZE TABLE %s PARTITION (region='eu') COMPUTE STATISTICS", name)

	table := sourceTable(t, "ID:int", "region:string", "price:decimal(30,2)", "day:date", "note:string", "small:int")
	hive := HiveConfig{Table: "existing"}
	rows := []textRow{{"2", "eu", "4.50", "2024-02-29", `a\b`, "-128"}, {"3", "us", nullText, nullText, nullText, nullText}}
	ok(t, w.load(t, Config{}, hive, table, rows...))
	for value, bad := range map[string]textRow{
		"a|b": {"4", "eu", "1", nullText, "a|b", "1"}, "6 characters": {"4", "eu", "1", nullText, "123456", "1"},
		"128": {"4", "eu", "1", nullText, "a", "128"}, "rounded": {"4", "eu", "1234567890123456789.01", nullText, "a", "1"},
	} {
		err := w.load(t, Config{}, hive, table, bad)
		refused(t, err, value)
		refused(t, err, "=4")
	}
	rows = append(rows, textRow{"1", "eu", "1.5", "2020-01-01", "old", "1"})
	w.shows(t, table, "existing", rows)
	if count := maker.Run(t, "SELECT count(*) FROM %s", name); !slices.Equal(count, []string{"3"}) {
		t.Errorf("count(*) is %v, want 3", count)
	}
}

// testStatement has each engine run the printed DDL, which must give the table that Ladle would create.
func (w *warehouse) testStatement(t *testing.T) {
	table := sourceTable(t, "id:int", "it's ${x}; `q`:string", "price:decimal(10,2)")
	config := Config{Partition: []KeyValue{{"ds", "1"}}}
	for _, e := range w.engines() {
		hive := HiveConfig{Table: "printed_" + e.Name, ExternalTableDir: w.Dir + "/it's;$" + e.Name, MapColumnHive: "price=DECIMAL(12%2C3)"}
		hive.Format.Text.Fields, hive.Format.Text.NullString = "'", new(`\x;`)
		statement, err := HiveTableStatement(config, w.hiveConfig(hive), table)
		ok(t, err)
		e.Run(t, "%s", statement)
		printed := w.table(t, strings.ToLower(hive.Table))

		made := hive
		made.Table = "made_" + e.Name
		_, err = CreateHiveTable(t.Context(), config, w.hiveConfig(made), table)
		ok(t, err)
		want := w.table(t, strings.ToLower(made.Table))
		wantSpec, _ := want.WriteSpec()
		gotSpec, err := printed.WriteSpec()
		ok(t, err)
		if !slices.Equal(printed.Columns, want.Columns) || !slices.Equal(printed.PartitionKeys, want.PartitionKeys) || printed.Location != want.Location ||
			gotSpec.Text.Fields+gotSpec.Text.Escape+*gotSpec.Text.NullString != wantSpec.Text.Fields+wantSpec.Text.Escape+*wantSpec.Text.NullString {
			t.Errorf("%s made\n%+v\nfrom\n%s\nand Ladle makes\n%+v", e.Name, printed, statement, want)
		}
	}
}
