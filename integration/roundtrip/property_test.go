package roundtrip

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv/edges"
)

var (
	zones = []string{"UTC", shanghai, newYork}
	kinds = slices.Sorted(maps.Keys(servers))
	seed  = cmp.Or(os.Getenv("LADLE_TEST_SEED"), "1")
)

// randomFor gives a test the same numbers in every run with the same seed.
func randomFor(t *testing.T) *rand.Rand {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(seed + t.Name()))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}

// route is a way for the rows of t to go out, and come back into t_back.
type route struct {
	name      string
	out, back []string
	// mayStop matches the messages of the values that the way cannot carry. Any other stop fails the test.
	mayStop string
	// native adds the values that only their own kind of database has.
	native bool
}

const (
	holdsDelimiter = "holds the delimiter|read back as NULL"
	notInHive      = "years 1 to 9999|comes twice"
)

func viaFiles(name, flags, mayStop string) route {
	return route{
		name: name, mayStop: mayStop, native: true,
		out:  []string{"import $DB --table t --target-dir out $ZONE " + flags},
		back: []string{"export $DB --table t_back --export-dir out", "verify $DB --table t --target-dir out"},
	}
}

func viaHive(name, flags, read string) route {
	return route{
		name: name, mayStop: notInHive, native: true,
		out:  []string{"import $DB --table t --hive-import $HIVE --external-table-dir $DIR/hive $ZONE " + flags},
		back: []string{"export $DB --table t_back " + read, "verify $DB --table t " + strings.Replace(read, "--export-dir", "--target-dir", 1)},
	}
}

var fileRoutes = []route{
	viaFiles("csv", "", ""),
	viaFiles("csv with \\N", `--null-string \\N --null-non-string \\N`, ""),
	viaFiles("sqoop for hive", `--fields-terminated-by \001 --null-string \\N --null-non-string \\N`, holdsDelimiter),
	viaFiles("tabs", `--fields-terminated-by \t`, holdsDelimiter),
	viaFiles("escaped", `--fields-terminated-by | --escaped-by \\ --null-string (none) --null-non-string \\N`, ""),
	viaFiles("enclosed", `--enclosed-by " --null-string (none)`, ""),
	viaFiles("optionally enclosed", `--optionally-enclosed-by " --escaped-by \\ --lines-terminated-by ; --null-string (none)`, ""),
	viaFiles("mysql delimiters", "--mysql-delimiters --null-string (none) -z", ""),
	viaFiles("sequence", "--as-sequencefile", ""),
	viaFiles("parquet", "--as-parquetfile", ""),
	viaFiles("avro", "--as-avrodatafile", ""),
	viaHive("hive text as a table", "", "$HIVE --hive-table t"),
	viaHive("hive text as a directory", "", "--export-dir hive"+sqoopsFlags),
	viaHive("hive parquet", "--as-parquetfile", "$HIVE --hive-table t"),
}

// viaDatabase has a sink create the table in another database.
var viaDatabase = route{
	mayStop: "comes twice",
	out:     []string{"source $DB $TOPIC --table t --once", "replay $TOPIC $OTHER --table t $ZONE"},
	back:    []string{"import $OTHER --table t --target-dir out --as-avrodatafile", "export $DB --table t_back --export-dir out $ZONE"},
}

var refusedValue = regexp.MustCompile(`(?s)(?:column "?(c\d+)\b.*key id=(\d+)|key id=(\d+).*column "?(c\d+)\b)`)

// travel sends the table along a route. A value that stops the job is made NULL, and the rest go again.
func travel(t *testing.T, r route, kind, other, zone string) {
	m := newMachine(t, servers[kind], "").with("TZ=" + zone)
	m.words["$DB"], m.words["$ZONE"] = []string{"--connect", inZone(m.db, zone)}, []string{"--time-zone", zone}
	if other != "" {
		m.words["$OTHER"] = []string{"--connect", inZone(servers[other](t), zone)}
	} else if strings.Contains(r.out[0], "$HIVE") {
		m.addHive()
	}
	columns := columnsOf[kind]
	edges.Fill(t, m.db, "t", columns, r.native)
	addRandomRows(m, columns, randomFor(t))
	values := countValues(m, "t", columns)

	const mostStopped = 0.2
	for stopped := 0; ; stopped++ {
		if other != "" {
			m.addTopic()
		}
		message := firstStop(m, r.out)
		if message == "" {
			break
		}
		at := refusedValue.FindStringSubmatch(message)
		if at == nil || r.mayStop == "" || !regexp.MustCompile(r.mayStop).MatchString(message) || float64(stopped) > mostStopped*float64(values) {
			t.Fatalf("with seed %s, after %d of %d values had stopped the job: %s", seed, stopped, values, message)
		}
		m.db.Exec(t, fmt.Sprintf("UPDATE t SET %s = NULL WHERE id = %s", at[1]+at[4], at[2]+at[3]))
	}
	for _, line := range r.back {
		m.run(line)
	}
	if other == "mariadb" || other == "sqlite" {
		dropSignOfZero(m, columns)
	}
	edges.WantSameRows(t, m.db, "t", m.db, "t_back", columns)
	if returned := countValues(m, "t_back", columns); float64(returned) < (1-mostStopped)*float64(values) {
		t.Errorf("only %d of %d values came back", returned, values)
	}
}

// dropSignOfZero makes -0 a 0, which is how MariaDB and SQLite store it, whoever writes it.
// The two are one number in SQL and in IEEE 754's comparisons, so stopping a job for it would protect nothing.
func dropSignOfZero(m machine, columns []edges.Column) {
	for i, c := range columns {
		if c.SQLType == "real" || c.SQLType == "double precision" {
			m.db.Exec(m, fmt.Sprintf("UPDATE t SET c%d = 0 WHERE c%[1]d = 0; UPDATE t_back SET c%[1]d = 0 WHERE c%[1]d = 0", i))
		}
	}
}

// firstStop runs lines until one fails, and gives its message.
func firstStop(m machine, lines []string) string {
	for _, line := range lines {
		if result := m.try(line); result.Exit != 0 {
			return "ladle " + line + ": " + result.String()
		}
	}
	return ""
}

func countValues(m machine, table string, columns []edges.Column) (count int) {
	sum := "0"
	for i := range columns {
		sum += fmt.Sprintf(" + count(c%d)", i)
	}
	check(m, m.db.QueryRow("SELECT "+sum+" FROM "+table).Scan(&count))
	return count
}

// eachRoute runs the cases that wanted picks, by the numbers of their route, database and zone.
func eachRoute(t *testing.T, wanted func(route, kind, zone int) bool) {
	t.Parallel()
	for z, zone := range zones {
		for k, kind := range kinds {
			for i, r := range fileRoutes {
				if wanted(i, k, z) {
					t.Run(kind+" by "+r.name+" in "+zone, func(t *testing.T) { travel(t, r, kind, "", zone) })
				}
			}
		}
	}
}

func eachPair(t *testing.T, r route, wanted func(pair, zone int) bool) {
	t.Parallel()
	for z, zone := range zones {
		pair := 0
		for _, kind := range kinds {
			for _, other := range kinds {
				if other == kind {
					continue
				}
				pair++
				if wanted(pair, z) {
					t.Run(kind+" by "+other+" in "+zone, func(t *testing.T) { travel(t, r, kind, other, zone) })
				}
			}
		}
	}
}

// TestValuesReturnFromFiles takes every route in every zone, with a database that the seed chooses.
func TestValuesReturnFromFiles(t *testing.T) {
	shift := randomFor(t).IntN(len(kinds))
	eachRoute(t, func(route, kind, zone int) bool { return (route+zone+shift)%len(kinds) == kind })
}

// TestValuesReturnFromDatabases takes every pair, in a zone that the seed chooses.
func TestValuesReturnFromDatabases(t *testing.T) {
	shift := randomFor(t).IntN(len(zones))
	eachPair(t, viaDatabase, func(pair, zone int) bool { return (pair+shift)%len(zones) == zone })
}

func TestSlowValuesReturnFromAllFiles(t *testing.T) {
	rig.Slow(t)
	eachRoute(t, func(_, _, _ int) bool { return true })
}

func TestSlowValuesReturnFromAllDatabases(t *testing.T) {
	rig.Slow(t)
	eachPair(t, viaDatabase, func(_, _ int) bool { return true })
}

// TestSlowValuesWithoutAnEqualReturnOrStop adds those such as NaN and infinity, which another database may refuse.
func TestSlowValuesWithoutAnEqualReturnOrStop(t *testing.T) {
	rig.Slow(t)
	r := viaDatabase
	r.native, r.mayStop = true, "comes twice|correct the value or change the column"
	eachPair(t, r, func(pair, zone int) bool { return pair%len(zones) == zone })
}
