package consumers

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// tombstones deletes the key of the first record in a committed transaction, and
// that of the second in an aborted one. The topic must have one partition.
func (k topic) tombstones() {
	k.t.Helper()
	ctx, cancel := context.WithTimeout(k.t.Context(), 2*time.Minute)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Config.Brokers...), kgo.ConsumeTopics(k.Name), kgo.TransactionalID(k.Name),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.TransactionTimeout(2*time.Minute))
	must(k.t, err)
	defer client.Close()
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		fetches := client.PollRecords(ctx, 1)
		must(k.t, fetches.Err())
		must(k.t, client.BeginTransaction())
		must(k.t, client.ProduceSync(ctx, &kgo.Record{Topic: k.Name, Key: fetches.Records()[0].Key}).FirstErr())
		must(k.t, client.EndTransaction(ctx, end))
	}
}

// TestSpark runs the recipe in the manual. The same Spark then reads another producer's records through Hive.
func TestSpark(t *testing.T) {
	database, plain, framed, keyless := orders(t), plainTopic(t), framedTopic(t), plainTopic(t)
	var want []string
	for _, k := range []topic{plain, framed} {
		k.Create(1, compacted)
		rig.Must(t, k.source(database, "--num-mappers", "1")...)
		want = append(want, k.Name+" 2|-0.010|None|2024-01-01 00:00:00|None|None", k.Name+" 3|1.234|5000000000|2024-01-03 00:00:00|1400-07-01|東")
	}
	for _, change := range []string{
		"INSERT INTO orders VALUES (3, 1, 1, '2024-01-02')",
		`ALTER TABLE orders ADD day date, ADD note text, ALTER total TYPE numeric(9,3)`,
		`UPDATE orders SET total = 1.234, "net wt" = 7, changed = '2024-01-03', day = '1400-07-01', note = '東' WHERE id = 3;
			ALTER TABLE orders ALTER "net wt" TYPE bigint; UPDATE orders SET "net wt" = 5000000000 WHERE id = 3`,
	} {
		database.Exec(t, change)
		plain.publish(database)
		framed.publish(database)
	}
	plain.tombstones()
	framed.tombstones()
	database.Exec(t, "CREATE TABLE events (n int, at timestamptz, clock time); INSERT INTO events SELECT 7, '2024-01-01 09:00:00.000001Z', '08:30' FROM orders")
	keyless.run("source", "--connect", database.URL, "--table", "events", "--once")
	for range 3 {
		want = append(want, keyless.Name+" 7|2024-01-01 09:00:00.000001|08:30:00")
	}

	foreign, metastore := framedTopic(t), testenv.Metastore2(t)
	foreign.Create(2, compacted)
	foreign.produce(keyOf(`{"id":1}`), item(`{"id":1,"name":"a"}`), keyOf(`{"id":2}`), item(`{"id":2,"name":"b"}`),
		keyOf(`{"id":1}`), "null", keyOf(`{"id":2}`), item(`{"id":2,"name":"c"}`))
	foreign.run("sink", "--once", "--as-parquetfile", "--hive-import", "--hive-metastore", metastore, "--external-table-dir", testenv.HDFS(t)+"/items")
	want = append(want, foreign.Name+" 2|c")

	t.Setenv("PATH", filepath.Dir(rig.Program())+":"+os.Getenv("PATH"))
	must(t, differ(testenv.Output(t, testenv.Python(t), "testdata/recipe.py", "../../docs/guides/other-consumers.md", testenv.SparkJars(t),
		testenv.Brokers(t), metastore, foreign.Name, plain.Name, framed.Name, keyless.Name), want...))
}
