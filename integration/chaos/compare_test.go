package chaos

import (
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func (c *trial) compare() {
	t, local := c.t, filepath.Join(c.t.TempDir(), "hdfs")
	testenv.Output(t, "hdfs", "dfs", "-get", c.root, local)
	history := func(s *shop, table table) string { return filepath.Join(local, s.Kind, "history", table.name) }
	merged := func(s *shop, table table) string { return filepath.Join(local, s.Kind, "merged", table.name) }
	var places []string
	for _, s := range c.shops {
		places = append(places, merged(s, orders), merged(s, stock))
		for _, table := range tables {
			places = append(places, s.topic(table), history(s, table))
		}
	}
	read := rig.ReadRows(t, testenv.Brokers(t), rowColumns, places...)

	var lostByPlain int
	for _, s := range c.shops {
		t.Logf("%s: %d commits, %d of them later than --max-skew; %d rollbacks; %d columns added",
			s.Kind, s.commits.Load(), s.late.Load(), s.rollbacks.Load(), s.addedColumns.Load())
		if s.late.Load() == 0 || s.rollbacks.Load() == 0 {
			t.Errorf("%s: the writers made no late commit, or no rollback", s.Kind)
		}
		for _, table := range tables {
			name, source, published := s.Kind+" "+table.name, readRows(t, s.Database, table), read[s.topic(table)]
			latest := published
			if table == orders || table == stock {
				latest = latestVersions(t, name, published)
				rig.SameRows(t, name+": the merged files and the source", read[merged(s, table)], source)
			}
			lost := rig.SameRows(t, name+": the topic and the source", latest, source)
			rig.SameRows(t, name+": the history files and the topic", read[history(s, table)], published)
			for _, target := range s.copies {
				rig.SameRows(t, name+": the table in "+target.Kind+" and the source", readRows(t, target, table), source)
			}

			if table == stock {
				reportMending(t, name, published)
				continue
			}
			plain := s.polled[table]
			if err := plain.poll(s.Database); err != nil {
				t.Fatal(err)
			}
			missed := len(rig.Surplus(rig.Tally(source), plain.seen))
			lostByPlain += missed
			t.Logf("%-15s %6d records; of %5d rows written during the run, Ladle lost %d and plain polling %d",
				name, len(published), len(slices.DeleteFunc(source, isFirstRow)), lost, missed)
		}
	}
	if lostByPlain == 0 {
		t.Error("plain polling lost nothing, so this run shows nothing")
	}
}

// compareHive has Spark read each table, and its live view, through the metastore.
func (c *trial) compareHive() {
	spark := testenv.StartSpark(c.t, testenv.Metastore(c.t), "UTC")
	for _, s := range c.shops {
		for _, name := range []string{s.hiveTable(), s.hiveTable() + "_live"} {
			rows := spark.Run(c.t, "SELECT concat_ws('|', string(id), string(version), region, note, string(unix_micros(timestamp(stamp)))) FROM %s", name)
			rig.SameRows(c.t, "the Hive table "+name+" and the source", rows, readRows(c.t, s.Database, stock))
		}
	}
}

// reportMending requires the topic to hold both kinds of change that no poll can see.
func reportMending(t *testing.T, name string, published []string) {
	tombstones, unstamped, stamps := 0, 0, map[string]string{}
	for _, row := range published {
		fields := strings.Split(row, "|")
		if isTombstone(row) {
			tombstones++
		} else if stamps[fields[0]] == fields[4] {
			unstamped++
		} else {
			stamps[fields[0]] = fields[4]
		}
	}
	t.Logf("%-15s %6d records, with %d deletes and %d unstamped updates", name, len(published), tombstones, unstamped)
	if tombstones == 0 || unstamped == 0 {
		t.Errorf("%s: reconciling had too little to do", name)
	}
}

func isTombstone(row string) bool { return strings.HasSuffix(row, "|deleted") }

// latestVersions requires each key's versions to rise, which rules out repeats, and gives the last of each.
// No deleted key comes back.
func latestVersions(t *testing.T, name string, published []string) (latest []string) {
	type version struct{ number, at int }
	versions := map[string]version{}
	var wrong []string
	for _, row := range published {
		fields := strings.Split(row, "|")
		number, err := strconv.Atoi(fields[1])
		if isTombstone(row) {
			number, err = math.MaxInt, nil
		}
		earlier, known := versions[fields[0]]
		if err != nil || slices.Contains(fields, rolledBack) || known && number <= earlier.number {
			wrong = append(wrong, row)
		}
		if !known {
			earlier.at, latest = len(latest), append(latest, "")
		}
		versions[fields[0]], latest[earlier.at] = version{number, earlier.at}, row
	}
	if len(wrong) > 0 {
		t.Errorf("%s: %d records are repeated, out of order or rolled back, such as %q", name, len(wrong), rig.Examples(wrong))
	}
	return slices.DeleteFunc(latest, isTombstone)
}
