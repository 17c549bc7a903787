package advice

import (
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestImportIntoHive(t *testing.T) {
	drop := func(t *testing.T, hive *metastoretest.Database) {
		kafkatest.Must(t, hive.Raw.DropTable(t.Context(), hive.Name, "t", false))
	}
	// set changes one of the table's properties, as ALTER TABLE does.
	set := func(name, value string) func(*testing.T, *metastoretest.Database) {
		return func(t *testing.T, hive *metastoretest.Database) {
			table, err := hive.Raw.GetTable(t.Context(), hive.Name, "t")
			kafkatest.Must(t, err)
			table.Parameters[name] = value
			kafkatest.Must(t, hive.Raw.AlterTable(t.Context(), hive.Name, "t", table))
		}
	}
	const breaks = "serialization.escape.crlf"
	for _, c := range []struct {
		name, value string
		change      func(*testing.T, *metastoretest.Database)
		steps       []step
		want        []string
	}{
		{name: "the files of a dropped table are replaced", value: "b", change: drop, steps: says("replace them"), want: []string{"(2,b)"}},
		{name: "or are kept", value: "b", change: drop, steps: []step{{says: "keep them", choice: 1}}, want: []string{"(1,a)", "(2,b)"}},
		{name: "a line break is removed", value: "b\nc", change: set(breaks, "false"), steps: says("remove it"), want: []string{"(1,a)", "(2,bc)"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			db, hive := testenv.Postgres(t), metastoretest.NewDatabase(t, testenv.Metastore2(t))
			db.Exec(t, createTable+"INSERT INTO t VALUES (1, 'a'); CREATE TABLE target (LIKE t)")
			args := []string{"import", "--connect", db.URL, "--table", "t", "--hive-import", "--hive-metastore", hive.URI, "--hive-database", hive.Name}
			rig.Must(t, args...)
			c.change(t, hive)
			db.Exec(t, "UPDATE t SET id = 2, v = $1", c.value)
			mustFollow(t, args, c.steps...)
			rig.Must(t, "export", "--connect", db.URL, "--table", "target", "--hive-metastore", hive.URI, "--hcatalog-database", hive.Name, "--hcatalog-table", "t")
			route{db: db}.check(t, c.want)
		})
	}
}
