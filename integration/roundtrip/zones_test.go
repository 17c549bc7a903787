package roundtrip

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

// The instant of row 1 is 02:00 in Shanghai.
const (
	instants = `CREATE TABLE t (id int PRIMARY KEY, at timestamptz); CREATE TABLE back (LIKE t);
		CREATE TABLE wall (id int PRIMARY KEY, at timestamp); INSERT INTO t VALUES (1, '2024-03-01 18:00:00Z')`
	secondRow   = "INSERT INTO t VALUES (2, '2024-03-02 18:00:00Z')"
	bothChoices = "--time-zone " + shanghai + " for local times, as Sqoop"
)

func TestMySQLTimestampInLocalTime(t *testing.T) {
	for _, kind := range []string{"mysql", "mariadb"} {
		t.Run(kind, func(t *testing.T) {
			m := newMachine(t, servers[kind], `CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL); CREATE TABLE back LIKE t;
				INSERT INTO t VALUES (1, '2024-03-01 18:00:00')`).with("TZ=" + shanghai)
			m.words["$DB"] = []string{"--connect", inZone(m.db, "+08:00") + "&serverTimezone=" + shanghai}
			m.stops("import $DB --table t", bothChoices, "--time-zone UTC")
			m.equal("what the stop left", strings.Fields(m.shell("ls -A")), nil)
			m.run("import $DB --table t --time-zone " + shanghai)
			m.holds("t", "1,2024-03-02 02:00:00.0")
			m.run("import $DB --table t --target-dir utc --time-zone UTC")
			m.holds("utc", "1,2024-03-01 18:00:00.0")

			m.write("sqoop/part-m-00000", "1,2024-03-02 02:00:00.0\n")
			m.stops("export $DB --table back --export-dir sqoop --max-bad-rows 5 --bad-rows bad", bothChoices, "--time-zone UTC")
			m.selects("SELECT * FROM back")
			for _, flags := range []string{"sqoop --time-zone +08:00", "t", "utc", "utc --time-zone " + shanghai} {
				m.run("export $DB --table back --export-dir " + flags)
				m.selects("SELECT CAST(at AS char) FROM back", "2024-03-01 18:00:00")
				m.run("verify $DB --table t --target-dir " + flags)
				m.db.Exec(t, "DELETE FROM back")
			}
		})
	}
}

func TestPartFilesKeepTheirZoneWhenCopiedAlone(t *testing.T) {
	m := newMachine(t, testenv.Postgres, `CREATE TABLE t (id int PRIMARY KEY, at timestamptz); CREATE TABLE back (LIKE t);
		INSERT INTO t VALUES (1, '2024-03-01 18:00:00Z')`)
	const inShanghai = " --time-zone " + shanghai
	m.run("import $DB --table t --target-dir first" + inShanghai)
	m.db.Exec(t, secondRow)
	m.run("import $DB --table t --target-dir second --where id=2" + inShanghai)
	m.run("merge --new-data second --onto first --target-dir merged --merge-key id --columns id,at")
	m.run("import $DB --table t --target-dir first --where id=2 --append")
	for _, dir := range []string{"first", "merged"} {
		m.shell("mkdir copy-" + dir + "; cp " + dir + "/part-* copy-" + dir)
		m.exportsTheSame("--export-dir copy-" + dir)
		m.run("verify $DB --table t --target-dir copy-" + dir)
	}
}

func TestOnlyAZoneThatMattersIsAskedFor(t *testing.T) {
	m := newMachine(t, testenv.Postgres, instants+"; INSERT INTO wall VALUES (1, '2024-03-02 02:00:00')")
	local := m.with("TZ=" + shanghai)
	local.run("import $DB --table wall")
	local.run("import $DB --table t --as-parquetfile")
	local.exportsTheSame("--export-dir t")
	m.write("offsets.csv", "1,2024-03-01 13:00:00-05\n")
	local.exportsTheSame("--export-dir offsets.csv")

	m.db.Exec(t, "CREATE TABLE a_first (id int)") // which the stop must not leave behind
	local.stops("import-all-tables $DB --warehouse-dir all", bothChoices)
	local.with("LADLE_TIME_ZONE=" + shanghai).run("import-all-tables $DB --warehouse-dir all")
	m.holds("all/t", "1,2024-03-02 02:00:00.0")

	// London is at UTC for half of the year.
	m.with("TZ=Europe/London").stops("import $DB --table t --target-dir out", "--time-zone Europe/London")
	m.with("TZ=CST-8").stops("import $DB --table t --target-dir out", "--time-zone +08:00")
	m.stops("import --connect "+inZone(m.db, "Europe/London")+" --table t --target-dir out", "session", "--time-zone Europe/London")
	m.stops("import $DB --table t --target-dir out --time-zone CST", "not a time zone")
	m.with("LADLE_TIME_ZONE=Mars").stops("import $DB --table t --target-dir out", "LADLE_TIME_ZONE", "not a time zone")
}

func TestTypedValuesCrossInTheZone(t *testing.T) {
	m := newMachine(t, testenv.Postgres, instants+"; INSERT INTO wall VALUES (1, '2024-03-02 02:00:00')").with("TZ=" + shanghai)
	for _, format := range []string{"parquetfile", "avrodatafile"} {
		m.run("import $DB --table wall --delete-target-dir --as-" + format)
		m.stops("export $DB --table back --export-dir wall", "column at", bothChoices)
		m.exportsTheSame("--export-dir wall --time-zone " + shanghai)
		m.run("verify $DB --table t --target-dir wall --time-zone " + shanghai)

		m.run("import $DB --table t --delete-target-dir --as-" + format)
		m.db.Exec(t, "DELETE FROM wall")
		m.stops("export $DB --table wall --export-dir t", bothChoices)
		m.run("export $DB --table wall --export-dir t --time-zone " + shanghai)
		m.selects("SELECT at::text FROM wall", "2024-03-02 02:00:00")
	}

	const mapped = " $DB --table wall --target-dir mapped --map-column-java at=timestamptz"
	m.stops("import --as-parquetfile"+mapped, bothChoices)
	m.run("import --as-parquetfile --time-zone " + shanghai + mapped)
	m.exportsTheSame("--export-dir mapped")
	m.run("verify" + mapped)

	m.run("import $DB --table t --target-dir days --as-parquetfile --partition-by dt=day(at) --time-zone " + shanghai)
	m.equal("the partitions", strings.Fields(m.shell("ls -d days/dt*")), []string{"days/dt=2024-03-02"})
}

// writeAsSqoop writes 2024-03-02 02:00 as a Sqoop in Shanghai stores a date, a time and a timestamp.
const writeAsSqoop = `
import sys, fastavro
fields = [{"name": n, "type": ["null", "long"], "columnName": n, "sqlType": t} for n, t in (("d", "91"), ("tm", "92"), ("at", "93"))]
with open(sys.argv[1], "wb") as out:
    fastavro.writer(out, {"type": "record", "name": "t", "fields": fields}, [{"d": 1709308800000, "tm": -21600000, "at": 1709316000000}])
`

func TestSqoopsMillisecondsAreReadInItsZone(t *testing.T) {
	m := newMachine(t, testenv.Postgres, "CREATE TABLE wall (d date, tm time, at timestamp); CREATE TABLE t (d date, tm time, at timestamptz)")
	testenv.Output(t, testenv.Python(t), "-c", writeAsSqoop, m.path("sqoop.avro"))
	m.stops("export $DB --table wall --export-dir sqoop.avro", "not a midnight", "--time-zone")
	m.with("TZ="+shanghai).stops("export $DB --table t --export-dir sqoop.avro", bothChoices)
	for table, at := range map[string]string{"wall": "2024-03-02 02:00:00", "t": "2024-03-01 18:00:00+00"} {
		m.run("export $DB --export-dir sqoop.avro --time-zone " + shanghai + " --table " + table)
		m.selects("SELECT d::text, tm::text, at::text FROM "+table, "2024-03-02|02:00:00|"+at)
	}
}

func TestSkippedAndRepeatedTimesAreNotGuessed(t *testing.T) {
	m := newMachine(t, testenv.Postgres, instants+", (2, '2024-11-03 05:30:00Z'), (3, '2024-11-03 06:30:00Z')").with("LADLE_TIME_ZONE=" + newYork)
	m.run("import $DB --table t")
	m.holds("t", "1,2024-03-01 13:00:00.0", "2,2024-11-03 01:30:00.0-04:00", "3,2024-11-03 01:30:00.0-05:00")
	m.exportsTheSame("--export-dir t")
	m.stops("export $DB --table wall --export-dir t", "comes twice")

	m.addHive()
	m.stops(toHive, "column at", "id=2", "comes twice", "--time-zone UTC")
	m.run(toHive + " --time-zone UTC")
	m.exportsTheSame("$HIVE --hive-table t")

	for value, cause := range map[string]string{"2024-11-03 01:30:00": "comes twice", "2024-03-10 02:30:00": "does not exist"} {
		m.write("odd.csv", "9,"+value+"\n")
		m.stops("export $DB --table back --export-dir odd.csv", value, cause)
	}
}

func TestTargetsNeverMixZones(t *testing.T) {
	const first, second = "1,2024-03-02 02:00:00.0", "2,2024-03-03 02:00:00.0"
	t.Run("recorded", func(t *testing.T) {
		m := newMachine(t, testenv.Postgres, instants)
		m.run("import $DB --table t --append --time-zone " + shanghai)
		m.db.Exec(t, secondRow)
		m.stops("import $DB --table t --where id=2 --append --time-zone UTC", "give --time-zone "+shanghai)
		m.stops("import $DB --table t --merge-key id --time-zone UTC", "give --time-zone "+shanghai)
		m.with("LADLE_TIME_ZONE=" + newYork).run("import $DB --table t --where id=2 --append")
		m.holds("t", first, second)
		m.run("import $DB --table t --where id=2 --merge-key id")
		m.holds("t", first, second)
		m.run("import $DB --table t --delete-target-dir --time-zone " + newYork)
		m.exportsTheSame("--export-dir t")
	})
	t.Run("unrecorded", func(t *testing.T) {
		m := newMachine(t, testenv.Postgres, instants+";"+secondRow).with("TZ=" + shanghai)
		m.write("t/part-m-00000", first+"\n")
		m.write("old/part-m-00000", first+"\n")
		const line = "import $DB --table t --where id=2 --append"
		m.stops(line, "Sqoop wrote local time, and Ladle wrote UTC", "--time-zone "+shanghai, "--time-zone UTC")
		m.run(line + " --time-zone " + shanghai)
		m.holds("t", first, second)
		m.exportsTheSame("--export-dir t")

		const merge = "merge --onto old --target-dir merged --merge-key id --columns id,at --new-data "
		m.run("import $DB --table t --where id=2 --target-dir utc --time-zone UTC")
		m.stops(merge+"utc --time-zone "+shanghai, "other zones")
		m.run("import $DB --table t --where id=2 --target-dir new --time-zone " + shanghai)
		m.stops(merge+"new", "Sqoop wrote local time")
		m.run(merge + "new --time-zone " + shanghai)
		m.holds("merged", first, second)
		m.exportsTheSame("--export-dir merged")
	})
	for _, format := range []string{"textfile", "parquetfile"} {
		t.Run("hive "+format, func(t *testing.T) {
			m := newMachine(t, testenv.Postgres, instants+";"+secondRow+", (3, NULL)")
			m.addHive()
			line := toHive + " --as-" + format + " --hive-partition-key p --hive-partition-value "
			m.run(line + "a --where id=1 --time-zone " + shanghai)
			m.stops(line+"b --where id=2 --time-zone UTC", "give --time-zone "+shanghai)
			m.run(line + "b --where id=2")
			m.run(line + "b --where id=3")
			if format == "textfile" {
				m.holds("hive/p=*", "1\x012024-03-02 02:00:00.0", "2\x012024-03-03 02:00:00.0", "3\x01\\N")
			} else {
				m.equal("PyArrow's time", strings.Fields(testenv.Output(t, testenv.Python(t), "-c",
					"import sys, pyarrow.parquet as p; print(p.read_table(sys.argv[1])['at'][0])", m.path("hive/p=a"))), []string{"2024-03-02", "02:00:00"})
				m.run("compact $HIVE --hive-table t")
			}
			m.exportsTheSame("$HIVE --hive-table t")
			m.run("verify $DB --table t $HIVE")
			m.shell(`mkdir copy; n=0; for f in hive/p=a/part-* $(ls hive/_ladle-data/*/p=b/part-* || ls hive/p=b/part-*); do
				n=$((n+1)); cp $f copy/$n-${f##*/}; done`)
			m.exportsTheSame("--export-dir copy")
		})
	}
}

func TestSavedJobsKeepTheirZone(t *testing.T) {
	m := newMachine(t, testenv.Postgres, instants+";"+secondRow)
	local := m.with("TZ="+shanghai, "LADLE_TIME_ZONE="+shanghai)

	// This is how the first release left a job and its directory.
	m.write("old/part-m-00000", "1,2024-03-01 18:00:00.0\n")
	m.write("jobs/old.json", fmt.Sprintf(`{"version": 1, "lastValue": "2024-03-01 18:00:00+00:00", "args": ["import", "--connect=%s",
		"--table=t", "--target-dir=old", "--incremental=append", "--check-column=at", "--max-skew=1ms"]}`, m.db.URL))
	local.stops("job --exec old -- --time-zone "+shanghai, "in UTC")
	local.run("job --exec old")
	m.db.Exec(t, "INSERT INTO t VALUES (3, '2024-03-02 19:00:00Z')")
	local.run("job --exec old")
	m.holds("old", "1,2024-03-01 18:00:00.0", "2,2024-03-02 18:00:00.0", "3,2024-03-02 19:00:00.0")

	local.run("job --create new -- import $DB --table t --target-dir new --incremental append --check-column at --max-skew 1ms " +
		"--last-value 2024-03-02T18:30:00")
	m.with("LADLE_PASSWORD=" + password(m)).run("job --exec new")
	m.holds("new", "3,2024-03-03 03:00:00.0")
}

func TestSinksKeepTheirZone(t *testing.T) {
	const publish = "source $DB $TOPIC --table t --once --incremental lastmodified --check-column at --max-skew 1ms"
	t.Run("files", func(t *testing.T) {
		m := newMachine(t, testenv.Postgres, instants).with("TZ=" + shanghai)
		m.addTopic()
		m.run(publish)
		const sink = "sink $TOPIC --once --target-dir out"
		m.run(sink)
		m.db.Exec(t, secondRow)
		m.run(publish)
		m.stops(sink+" --time-zone "+shanghai, "give --time-zone UTC", "ladle replay")
		m.with("LADLE_TIME_ZONE=" + shanghai).run(sink)
		m.holds("out", "1,2024-03-01 18:00:00.0", "2,2024-03-02 18:00:00.0")

		m.run("replay $TOPIC --target-dir out --time-zone " + shanghai)
		m.db.Exec(t, "UPDATE t SET at = '2024-03-03 18:00:00Z' WHERE id = 2")
		m.run(publish)
		m.run(sink)
		m.run("compact --target-dir out --time-zone " + shanghai)
		m.holds("out", "1,2024-03-02 02:00:00.0", "2,2024-03-04 02:00:00.0")
		m.exportsTheSame("--export-dir out")
	})
	t.Run("hive with an instant as its key", func(t *testing.T) {
		m := newMachine(t, testenv.Postgres, instants)
		m.addTopic()
		m.addHive()
		const sink = "sink $TOPIC --once --hive-import $HIVE --hive-table t --as-parquetfile"
		m.run(publish + " --merge-key at")
		m.run(sink + " --time-zone " + shanghai)
		m.db.Exec(t, "UPDATE t SET id = 7")
		m.run(publish + " --merge-key at --reconcile-interval 1ms")
		m.run(sink)
		m.exportsTheSame("$HIVE --hive-table t")
		m.run("export $DB --table wall $HIVE --hive-table t")
		m.selects("SELECT id, at::text FROM wall", "7|2024-03-02 02:00:00")
	})
	t.Run("table", func(t *testing.T) {
		m := newMachine(t, testenv.Postgres, instants)
		topic := m.addTopic()
		m.run(publish)
		m.write("pipeline.yaml", fmt.Sprintf("version: 1\nsinks:\n  - brokers: %s\n    topic: %s\n    connect: %s\n    table: wall\n    time-zone: %s\n",
			testenv.Brokers(t), topic, m.db.URL, shanghai))
		m.run("run pipeline.yaml --once")
		m.db.Exec(t, secondRow)
		m.run(publish)
		const sink, verify = "sink $TOPIC --once $DB --table wall", "verify $DB --table t --target-table wall --settle 1ms"
		m.stops(sink+" --time-zone UTC", "give --time-zone "+shanghai)
		m.run(sink)
		m.selects("SELECT at::text FROM wall ORDER BY id", "2024-03-02 02:00:00", "2024-03-03 02:00:00")
		m.run(verify)

		m.db.Exec(t, "UPDATE wall SET at = '2024-03-01 18:00:00' WHERE id = 1")
		m.stops(verify, "differs")
		m.run(verify + " --repair")
		m.selects("SELECT at::text FROM wall WHERE id = 1", "2024-03-02 02:00:00")

		m.run("replay $TOPIC $DB --table wall --time-zone UTC")
		m.db.Exec(t, "INSERT INTO t VALUES (3, '2024-03-03 18:00:00Z')")
		m.run(publish)
		m.with("LADLE_TIME_ZONE=" + shanghai).run(sink)
		m.selects("SELECT at::text FROM wall ORDER BY id", "2024-03-01 18:00:00", "2024-03-02 18:00:00", "2024-03-03 18:00:00")
	})
}

// password is that of the machine's database, which a saved job leaves out.
func password(m machine) string {
	location, err := url.Parse(m.db.URL)
	check(m, err)
	secret, _ := location.User.Password()
	return secret
}
