package files

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/internal/format/text"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

const null = formattest.Null

var (
	notes   = formattest.Table("id long", "note string")
	parquet = choose.Spec{Kind: choose.Parquet}
	avro    = choose.Spec{Kind: choose.Avro}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tree makes files below a location, and returns it.
func tree(t *testing.T, location string, files map[string]string) string {
	t.Helper()
	system, root, err := fs.Hadoop{}.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	defer system.Close()
	for name, content := range files {
		must(0, system.MkdirAll(path.Dir(path.Join(root, name))))
		must(0, fs.WriteFile(system, path.Join(root, name), []byte(content)))
	}
	return location
}

func local(t *testing.T, files map[string]string) string {
	return tree(t, "file://"+t.TempDir(), files)
}

func encode(t *testing.T, spec choose.Spec, table *schemas.Table, rows ...[]string) string {
	return string(formattest.Write(t, must(spec.Format()), table, rows...))
}

// collector is an Output that puts rows in the order that their batches claim.
type collector struct {
	stream.Output
	mu       sync.Mutex
	table    *schemas.Table
	placed   []placedRow
	lanes    map[int]bool
	expected []int64
	onWrite  func()
}

type placedRow struct {
	part   int
	offset int64
	values []string
}

func (c *collector) Write(lane int, b *schemas.Batch, _ func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !b.Table.Equal(c.table) {
		return schemas.ErrMalformedRow
	}
	for i, row := range formattest.Spell(b) {
		c.placed = append(c.placed, placedRow{b.Partition, b.Offsets[i], row})
	}
	if c.lanes[lane] = true; c.onWrite != nil {
		c.onWrite()
	}
	return nil
}

func (c *collector) Expect(rows int64) { c.expected = append(c.expected, rows) }

func (c *collector) run(ctx context.Context, config Config) error {
	source, err := New(config)
	if err != nil {
		return err
	}
	defer source.Close()
	plan, err := source.Open(ctx)
	if err != nil {
		return err
	}
	c.table, c.lanes = plan.Table, map[int]bool{}
	return source.Run(ctx, offsets.Position{}, c)
}

// expect checks the columns' names, which come first, and the rows.
func expect(t *testing.T, config Config, want ...[]string) *collector {
	t.Helper()
	c := new(collector)
	if err := c.run(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	slices.SortFunc(c.placed, func(a, b placedRow) int { return cmp.Or(a.part-b.part, int(a.offset-b.offset)) })
	got := [][]string{c.table.Names()}
	for _, row := range c.placed {
		got = append(got, row.values)
	}
	formattest.Equal(t, got, want)
	return c
}

func refuse(t *testing.T, config Config, words ...string) {
	t.Helper()
	formattest.Mentions(t, new(collector).run(t.Context(), config), words...)
}

func TestEveryFormatInOneDirectory(t *testing.T) {
	for name, location := range map[string]func(*testing.T) string{
		"local": func(t *testing.T) string { return "file://" + t.TempDir() },
		"HDFS":  func(t *testing.T) string { return testenv.HDFS(t) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, location(t), map[string]string{
				"a.csv": "id,note\r\n1,one\r\n", "empty": "", "_SUCCESS": "no", ".a.crc": "no", "_tmp/x": "no",
				"b":        encode(t, choose.Spec{Compression: "gzip"}, notes, []string{"2", "two"}),
				"c.snappy": encode(t, choose.Spec{Compression: "snappy"}, notes, []string{"3", null}),
				"d":        encode(t, parquet, notes, []string{"4", "four"}),
				"e":        encode(t, avro, notes, []string{"5", "five"}),
				"f":        encode(t, choose.Spec{Kind: choose.Sequence, Compression: "zstd"}, notes, []string{"6", "a,b"}),
			})
			expect(t, Config{Dir: dir, Table: notes}, notes.Names(),
				[]string{"1", "one"}, []string{"2", "two"}, []string{"3", null}, []string{"4", "four"}, []string{"5", "five"}, []string{"6", "a,b"})
			expect(t, Config{Dir: dir + "/d"}, notes.Names(), []string{"4", "four"})
			expect(t, Config{Dir: dir + "/*.*", Table: notes}, notes.Names(), []string{"1", "one"}, []string{"3", null})
			expect(t, Config{Dir: dir + "/empty", Table: notes}, notes.Names())
			refuse(t, Config{Dir: dir + "/missing", Table: notes}, "/missing does not exist")
		})
	}
}

func TestBatchesSayTheirOrder(t *testing.T) {
	_, rows := formattest.Numbered(12_000)
	files := map[string]string{}
	for i := range 12 {
		files["part-"+strconv.Itoa(10+i)] = encode(t, choose.Spec{}, notes, rows[i*1000:(i+1)*1000]...)
	}
	dir, want := local(t, files), append([][]string{notes.Names()}, rows...)
	expect(t, Config{Dir: dir, Table: notes, Lanes: 3}, want...)
	source := must(New(Config{Dir: dir, Table: notes, Lanes: 200}))
	defer source.Close()
	if lanes := must(source.Open(t.Context())).Lanes; lanes != mostLanes {
		t.Errorf("planned %d lanes", lanes)
	}
	c := expect(t, Config{Dir: dir, Table: notes, Lanes: 1}, want...)
	if len(c.lanes) != 1 || c.expected[0] < 10_000 || c.expected[0] > 13_000 || c.expected[11] != 0 {
		t.Errorf("used the lanes %v, and expected %v rows", c.lanes, c.expected)
	}
}

func TestPartitionColumnsComeBack(t *testing.T) {
	target := formattest.Table("Day date", "id long", "city string")
	dir := local(t, map[string]string{
		"day=2024-03-01/city=a%2Fb/year=2024/x":                    "1\n",
		"day=2024-03-02/city=__LADLE_EMPTY__/year=2024/x":          encode(t, parquet, formattest.Table("id int"), []string{"2"}),
		"day=__HIVE_DEFAULT_PARTITION__/city=Rome/year=2024/x.csv": "3\n",
	})
	expect(t, Config{Dir: dir, Table: target}, target.Names(),
		[]string{"2024-03-01", "1", "a/b"}, []string{"2024-03-02", "2", ""}, []string{null, "3", "Rome"})
	refuse(t, Config{Dir: local(t, map[string]string{"day=soon/x": "1,a\n"}), Table: target}, "day=soon/x", "partition key day")
	refuse(t, Config{Dir: local(t, map[string]string{"x": "1,a\n", "backup/x": "1,a\n"}), Table: notes}, `"backup"`, "KEY=VALUE")
}

func TestSchemasAreMatchedByName(t *testing.T) {
	dir := local(t, map[string]string{
		"a": encode(t, avro, formattest.Table("Unit_Price decimal(5,1)", "ID int"), []string{"1.5", "1"}),
		"b": encode(t, parquet, formattest.Table("id long", "unit_price decimal(9,2)", "_class string"), []string{"5000000000", "2.25", "x"}),
	})
	target := formattest.Table("id long", "unit price decimal(12,2)", "class string", "added date")
	expect(t, Config{Dir: dir, Table: target}, []string{"id", "unit price", "class"}, []string{"1", "1.50", null}, []string{"5000000000", "2.25", "x"})
	refuse(t, Config{Dir: dir, Table: target, ColumnsNamed: true}, "column added", "--columns")
	narrow := target.Select([]int{0, 1})
	refuse(t, Config{Dir: dir, Table: narrow}, "/b has the column _class", "--columns 'id,unit price'")
	expect(t, Config{Dir: dir, Table: narrow, ColumnsNamed: true}, narrow.Names(), []string{"1", "1.50"}, []string{"5000000000", "2.25"})
	refuse(t, Config{Dir: dir, Table: formattest.Table("other int")}, "no column of")
}

func TestWhatIsNotAWholeFileIsRefused(t *testing.T) {
	refuse(t, Config{Table: notes, Dir: local(t, map[string]string{"a": "1,one\n", "b._COPYING_": "2,t"})}, "b._COPYING_", "being copied")
	pipe := path.Join(t.TempDir(), "pipe")
	must(0, syscall.Mkfifo(pipe, 0o600))
	refuse(t, Config{Table: notes, Dir: pipe}, "is a pipe")
}

func TestBadRows(t *testing.T) {
	config := Config{Table: notes, Lanes: 1, Dir: local(t, map[string]string{
		"a": "1,one\nx,two\n",
		"b": encode(t, parquet, formattest.Table("id string", "note string"), []string{"y", "three"}, []string{"4", "four"}),
	})}
	refuse(t, config, "/a line 2, column id")
	var bad [][]string
	config.Reject = func(row *schemas.BadRow) error {
		bad = append(bad, []string{path.Base(row.Where), row.Column, row.Text})
		return nil
	}
	expect(t, config, notes.Names(), []string{"1", "one"}, []string{"4", "four"})
	formattest.Equal(t, bad, [][]string{{"a line 2", "id", "x,two"}, {"b row 1", "id", `"y","three"`}})
}

func TestHiveTable(t *testing.T) {
	dir := local(t, map[string]string{
		"old/000000_0": "1\n", "new/000000_0": "2\x01a\\nb\n",
		"dropped/x": encode(t, parquet, formattest.Table("gone int", "ID long"), []string{"0", "3"}),
	})
	hiveText := choose.Spec{Text: text.HiveOptions()}
	in := func(name string, spec choose.Spec, table *schemas.Table) metastore.Directory {
		return metastore.Directory{Location: dir + "/" + name, Partition: []dataset.Value{{Key: "ds", Text: name}}, Spec: spec, Table: table}
	}
	hive := &HiveTable{Table: formattest.Table("id long", "note string", "ds string"), Dirs: []metastore.Directory{
		in("old", hiveText, notes.Select([]int{0})), in("new", hiveText, notes), in("dropped", parquet, notes), in("missing", parquet, notes),
	}}
	config := Config{Hive: hive, Table: formattest.Table("DS string", "Note string", "id long")}
	expect(t, config, config.Table.Names(), []string{"old", null, "1"}, []string{"new", "a\nb", "2"}, []string{"dropped", null, "3"})

	hive.Dirs = hive.Dirs[:1] // Hive shows NULL for a column added since, so the target's default must not apply
	expect(t, config, config.Table.Names(), []string{"old", null, "1"})
}
