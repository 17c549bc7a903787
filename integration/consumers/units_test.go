package consumers

import (
	"fmt"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

func debezium(avroType, name string) func(datum string) string {
	return record(fmt.Sprintf(`{"name":"v","type":["null",{"type":%q,"connect.name":"io.debezium.time.%s"}]}`, avroType, name))
}

func TestDebeziumsNumberIsNotReadInAnotherUnit(t *testing.T) {
	k := framedTopic(t)
	k.Create(1, nil)
	k.produce(`"1"`, debezium("long", "MicroDuration")(`{"v":1000}`))
	postgres, mysql := testenv.Postgres(t), testenv.MySQL(t)
	postgres.Exec(t, "CREATE DOMAIN span AS interval")
	for i, c := range []struct {
		database testenv.Database
		sqlType  string
	}{{postgres, "interval day to second"}, {postgres, "span"}, {postgres, "timetz"}, {postgres, "timestamp"}, {mysql, "time(6)"}, {mysql, "date"}} {
		table := fmt.Sprint("t", i)
		c.database.Exec(t, "CREATE TABLE "+table+" (v "+c.sqlType+")")
		refused(t, k.command("sink", "--once", "--connect", c.database.URL, "--table", table), "numeric type")
	}
	k.run("sink", "--once", "--connect", mysql.URL, "--table", "numbers")
	must(t, differ(rows(t, mysql, "SELECT v FROM numbers"), "1000"))
}

// Debezium's Time becomes MicroTime when a column goes from time(3) to time(6).
func TestNumberThatChangesItsUnitStops(t *testing.T) {
	k, database := framedTopic(t), testenv.Postgres(t)
	k.Create(1, nil)
	k.produce(`"1"`, debezium("int", "Time")(`{"v":1500}`))
	k.run("sink", "--once", "--connect", database.URL)
	k.produce(`"2"`, debezium("long", "MicroTime")(`{"v":1500000}`))
	refused(t, k.command("sink", "--once", "--connect", database.URL), "column v have another unit")
	must(t, differ(rows(t, database, "SELECT v FROM "+k.Name), "1500"))
}
