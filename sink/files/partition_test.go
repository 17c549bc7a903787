package files

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/schemas"
)

func partitionsOf(t *testing.T, location string) (partitions []string) {
	for _, file := range must(dirAt(t, location).Files(nil)) {
		partitions = append(partitions, file.Partition)
	}
	return partitions
}

func TestOddPartitionValues(t *testing.T) {
	onBoth(t, func(t *testing.T, root string) {
		var rows, want []string
		for value, dir := range map[string]string{
			"n/a": "n%2Fa", "08:30": "08%3A30", "k=v": "k%3Dv", "5%": "5%25", "..": "..", "東": "東", "a b\n": "a b%0A",
			"": "__LADLE_EMPTY__", "~": "__HIVE_DEFAULT_PARTITION__",
		} {
			rows, want = append(rows, fmt.Sprintf("%d|%s|7", len(rows), value)), append(want, "region="+dir)
		}
		ok(t, follow(byRegion(root), tableOf(orderColumns, false), rows...))
		same(t, partitionsOf(t, root), want)
		same(t, stored(t, root), rows)
	})
	for _, value := range []string{"__HIVE_DEFAULT_PARTITION__", "__LADLE_EMPTY__", strings.Repeat("x", 250)} {
		err := follow(byRegion(t.TempDir()), tableOf(orderColumns, false), "1|"+value+"|1")
		if bad, is := errors.AsType[*schemas.ValueError](err); !is || bad.Column != "region" || bad.Where != "key id=1" {
			t.Errorf("%.30s: got %v", value, err)
		}
	}
}

func TestTimePartitions(t *testing.T) {
	for _, c := range [][4]string{
		{"timestamp", "year(at)", "2024-03-01 09:30:00", "at_year=2024"},
		{"timestamp", "m = MONTH( At )", "1969-12-31 23:59:59.5", "m=1969-12"},
		{"timestamptz", "dt=day(at)", "2024-03-01 00:30:00+02:00", "dt=2024-02-29"},
		{"timestamp(9)", "h=hour(at)", "2024-03-01 09:30:00.123456789", "h=2024-03-01-09"},
		{"date", "dt=day(at)", "0044-03-15 BC", "dt=0044-03-15 BC"},
		{"timestamp", "dt=day(at)", "infinity", "dt=infinity"},
		{"timestamp", "dt=day(at)", "~", "dt=__HIVE_DEFAULT_PARTITION__"},
		{"date", "at", "2024-03-01", "at=2024-03-01"},
	} {
		dir := t.TempDir()
		ok(t, follow(Config{TargetDir: dir, PartitionBy: []string{c[1]}}, tableOf("id long, at "+c[0], false), "1|"+c[2]))
		same(t, partitionsOf(t, dir), []string{c[3]})
	}
	for _, terms := range [][]string{{"week(at)"}, {"hour(at)"}, {"day(id)"}, {"nothing"}, {"id=day(at)"}, {"at", "at"}, {"id", "at"}} {
		if err := follow(Config{TargetDir: t.TempDir(), PartitionBy: terms}, tableOf("id long, at date", false)); !fault.IsUsage(err) {
			t.Errorf("%q: got %v", terms, err)
		}
	}
}

func TestFilesRollBySize(t *testing.T) {
	dir, rows := t.TempDir(), numbered(0, 40_000)
	a := newAttempt(Config{TargetDir: dir, FileSize: 50 << 10}, tableOf(orderColumns, false), nil)
	defer a.Close()
	ok(t, a.start())
	for upTo := 1000; upTo < len(rows); upTo += 1000 {
		ok(t, a.send(rows[:upTo]))
	}
	ok(t, a.commit(rows))
	same(t, stored(t, dir), rows)
	if files := partitionsOf(t, dir); len(files) < 4 {
		t.Fatalf("%d files", len(files))
	}
}

// DuckDB reads while rows are staged, changes are unmerged and a replay is half built.
func TestDuckDBSeesOnlyCommittedRows(t *testing.T) {
	python, dir, table := testenv.Python(t), t.TempDir()+"/t", tableOf(orderColumns, true)
	config := byRegion(dir)
	config.Format = parquetFormat()
	records := append(slices.Clone(history), "6|n/a|6", "7|~|7")
	running := newAttempt(config, table, nil)
	defer running.Close()
	ok(t, errors.Join(running.start(), running.commit(records[:4]), running.commit(records)))
	ok(t, errors.Join(running.send(append(records, "+8|eu|8", "7|eu|70"))))
	must(running.job.(*follower).lanes.flush())
	config.Replay = true
	replay := newAttempt(config, table, nil)
	defer replay.Close()
	ok(t, errors.Join(replay.start(), replay.commit(history[:4])))

	const script = `
import sys, duckdb
for glob in ("/**/*.parquet", "/*/*.parquet", "/*/*"):
    query = "select id, region, qty from read_parquet(?, hive_partitioning = true)"
    for row in duckdb.execute(query, [sys.argv[1] + glob]).fetchall():
        print("|".join("~" if value is None else str(value) for value in row))
`
	same(t, strings.Fields(testenv.Output(t, python, "-c", script, dir)), slices.Repeat(latest(records), 3))
}
