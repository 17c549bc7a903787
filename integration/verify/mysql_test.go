package verify

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// stops checks that a command fails, and that it says some phrases.
func stops(t *testing.T, phrases []string, args ...[]string) {
	t.Helper()
	result := rig.Run(t, slices.Concat(args...)...)
	if result.Exit != 1 || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(result.Stderr, phrase) }) {
		t.Errorf("%v: want exit 1 and %q, got %v", args, phrases, result)
	}
}

// TestValuesThatMySQLChangesStopEveryCommand also follows each message's advice, and has DuckDB read the result.
func TestValuesThatMySQLChangesStopEveryCommand(t *testing.T) {
	for name, server := range map[string]func(testing.TB) testenv.Database{"mysql": testenv.MySQL, "mariadb": testenv.MariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := server(t)
			db.Exec(t, `SET sql_mode = 'ALLOW_INVALID_DATES';
				CREATE TABLE keyed (id varchar(5) CHARACTER SET gbk COLLATE gbk_bin PRIMARY KEY, v int);
				INSERT INTO keyed VALUES (X'41FE50', 1), (X'41AAA1', 2), (X'41AAA2', 3);
				CREATE TABLE texts (id int PRIMARY KEY, v text CHARACTER SET gbk); INSERT INTO texts VALUES (1, '数据?');
				CREATE TABLE marks (id int PRIMARY KEY, v text); INSERT INTO marks VALUES (1, 'A?');
				CREATE TABLE days (id int PRIMARY KEY, v date); INSERT INTO days VALUES (1, '2024-00-15'), (2, '2023-02-31');
				CREATE TABLE times (id int PRIMARY KEY, v timestamp NULL); INSERT INTO times VALUES (1, '2024-10-27 01:30:00')`)
			connect, topic, dir := flags("--connect", db.URL), newTopic(t), t.TempDir()
			into := func(name string) []string {
				return flags("import", "--as-parquetfile", "-m", "1", "--target-dir", filepath.Join(dir, name))
			}

			mirror := flags("source", "--once", "--table", "texts", "--deletes")
			must(t, mirror, connect, topic)
			db.Exec(t, "UPDATE texts SET v = X'41FE50'")
			badText := flags("table texts, column v, key id=1", "41FE50", "HEX(`v`) AS `v`")
			stops(t, badText, mirror, connect, topic)
			stops(t, badText, into("text"), connect, flags("--table", "texts"))
			stops(t, badText, flags("verify", "--table", "texts", "--target-table", "marks"), connect, atRest)
			stops(t, badText, flags("verify", "--table", "marks", "--target-table", "texts"), connect, atRest)
			stops(t, flags("column id", "41AAA1"), flags("source", "--once", "--table", "keyed"), connect, newTopic(t))
			stops(t, flags("column id", "41AAA1"), into("keys"), connect, flags("--query", "SELECT * FROM keyed WHERE $CONDITIONS"))
			must(t, into("keys"), connect, flags("--query", "SELECT HEX(`id`) AS `id`, v FROM keyed WHERE $CONDITIONS"))

			stops(t, flags("table days, column v, key id=1", "2024-00-15", "--map-column-java 'v=String'"), into("days"), connect, flags("--table", "days"))
			must(t, into("days"), connect, flags("--table", "days", "--map-column-java", "v=String"))

			const inUTC = "connectionTimeZone=UTC&forceConnectionTimeZoneToSession=true"
			berlin, latest := db.URL+"?sessionVariables=time_zone='Europe/Berlin'", flags("--query", "SELECT id, MAX(v) AS v FROM times WHERE $CONDITIONS GROUP BY id")
			stops(t, flags("column v", "id=1", inUTC), into("times"), flags("--connect", berlin), latest)
			must(t, into("times"), flags("--connect", berlin+"&"+inUTC), latest)

			want := map[string][]string{
				topic[3]: {"1|数据?"}, dir + "/keys": {"41FE50|1", "41AAA1|2", "41AAA2|3"},
				dir + "/days": {"1|2024-00-15", "2|2023-02-31"}, dir + "/times": {"1|1729992600000000"},
			}
			got := rig.ReadRows(t, testenv.Brokers(t), "id,v", slices.Collect(maps.Keys(want))...)
			for place, rows := range want {
				rig.SameRows(t, place, got[place], rows)
			}
		})
	}
}

func TestTextThatMySQLConvertsStopsEveryCommand(t *testing.T) {
	t.Parallel()
	db := testenv.MySQL(t)
	db.Exec(t, `CREATE TABLE texts (id int PRIMARY KEY, v text CHARACTER SET gbk); INSERT INTO texts VALUES (1, X'41FE50');
		CREATE TABLE marks (id int PRIMARY KEY, v text); INSERT INTO marks VALUES (1, 'A?');
		CREATE TABLE paths (id int PRIMARY KEY, v varchar(9) COLLATE sjis_bin); INSERT INTO paths VALUES (1, X'5C'), (2, X'815F')`)
	connect, replaced := flags("--connect", db.URL), flags("column v of table texts", "41FE50")
	query := flags("--query", "SELECT id, CONVERT(v USING utf8mb4) AS v FROM texts WHERE $CONDITIONS")
	stops(t, replaced, flags("import", "-m", "1", "--target-dir", filepath.Join(t.TempDir(), "texts")), connect, query)
	stops(t, replaced, flags("source", "--once"), connect, query, newTopic(t))
	stops(t, replaced, flags("verify", "--merge-key", "id", "--target-table", "marks"), connect, query)
	stops(t, replaced, flags("eval", "--query", "SELECT * FROM texts"), connect)
	stops(t, flags("815F"), flags("source", "--once", "--table", "paths", "--merge-key", "v"), connect, newTopic(t))
}
