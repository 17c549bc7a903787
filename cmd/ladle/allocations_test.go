package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

const fewRows, manyRows = 1 << 6, 1 << 15

// mostPerRow is below a branch that half of the rows take. More workers and larger buffers come to 0.18.
const mostPerRow = 0.3

// hotPaths runs commands in this process, where their allocations can be counted.
type hotPaths struct {
	t        *testing.T
	replacer *strings.Replacer
	runs     int
	before   func(rows int) // if set, it precedes each run
}

func (h *hotPaths) run(command string, rows int) (allocations int) {
	h.t.Helper()
	h.runs++
	if h.before != nil {
		h.before(rows)
	}
	args := strings.Fields(command)
	for i, arg := range args {
		args[i] = h.replacer.Replace(strings.NewReplacer("{rows}", fmt.Sprint(rows), "{run}", fmt.Sprint(h.runs)).Replace(arg))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := newApp(h.t.Context(), io.Discard, os.Stderr).run(args); err != nil {
		h.t.Fatalf("ladle %s: %v", command, err)
	}
	runtime.ReadMemStats(&after)
	return int(after.Mallocs - before.Mallocs)
}

// guard compares a command on few rows and on many, so that what it allocates once does not count.
// Waiting for a slow server allocates too, but only a cost for each row shows in every try.
func (h *hotPaths) guard(command string) {
	h.t.Helper()
	var perRow float64
	for range 5 {
		few := h.run(command, fewRows)
		if perRow = float64(h.run(command, manyRows)-few) / (manyRows - fewRows); perRow < mostPerRow {
			return
		}
	}
	h.t.Errorf("%.2f allocations a row in ladle %s", perRow, command)
}

func (h *hotPaths) prepare(command string) {
	h.t.Helper()
	h.run(command, fewRows)
	h.run(command, manyRows)
}

// createRows makes a table of each size, and twins that take rows with and without a key.
func createRows(t *testing.T, database testenv.Database) {
	types := strings.NewReplacer("MOMENT", "datetime(6)", "INSTANT", "timestamp(6) NULL", "BYTES", "blob", "UUID", "char(36)", "CHOICES", "set('a','b')")
	switch database.Kind {
	case "postgres":
		types = strings.NewReplacer("MOMENT", "timestamp(6)", "INSTANT", "timestamptz", "BYTES", "bytea", "CHOICES", "text")
	case "sqlite":
		types = strings.NewReplacer("MOMENT", "datetime(6)", "INSTANT", "text", "BYTES", "blob", "UUID", "text", "CHOICES", "text", "json", "text")
	}
	columns := types.Replace("(id bigint NOT NULL, region integer, price decimal(12,2), rate double precision, day date, at MOMENT, note varchar(80), " +
		"paid boolean, opens time, seen INSTANT, picture BYTES, token UUID, document json, tags CHOICES")
	const more = `'09:30:00', '2024-02-29 12:34:56', 'abc', '123e4567-e89b-12d3-a456-426614174000', '{"n": 1.5}', 'a'`
	for _, rows := range []int{fewRows, manyRows} {
		script := fmt.Sprintf(`CREATE TABLE rows%d %s, PRIMARY KEY (id)); CREATE TABLE keyless%[1]d %[2]s);
			INSERT INTO rows%[1]d VALUES (1, 1, 1234.56, 0.1, '2024-02-29', '2024-02-29 12:34:56.123456', 'plain', true, %[3]s),
			(2, 2, NULL, 1e-7, '2024-03-01', NULL, 'a "quote", and 数据', false, %[3]s)`, rows, columns, more)
		for made := 2; made < rows; made *= 2 {
			script += fmt.Sprintf("; INSERT INTO rows%d SELECT id + %d, region, price + %[2]d, rate, day, at, note, "+
				"paid, opens, seen, picture, token, document, tags FROM rows%[1]d", rows, made)
		}
		database.Exec(t, script)
	}
}

func TestNoCommandAllocatesPerRow(t *testing.T) {
	name, brokers := testenv.Name(t), testenv.Brokers(t)
	databases := []testenv.Database{testenv.Postgres(t), testenv.MySQL(t), testenv.MariaDB(t), testenv.SQLite(t)}
	words := []string{"{dir}", "file://" + t.TempDir(), "{hdfs}", testenv.HDFS(t), "{name}", name, "{kafka}", "--brokers=" + brokers}
	for _, database := range databases {
		createRows(t, database)
		words = append(words, "{"+database.Kind+"}", "--connect="+database.URL)
	}
	h := &hotPaths{t: t, replacer: strings.NewReplacer(words...)}
	t.Cleanup(func() { deleteTopics(t, brokers, name) })

	const read, topic = " {postgres} --table rows{rows} ", " {kafka} --topic {name}.{rows} "
	h.prepare("source" + read + topic)
	h.guard("source" + read + "{kafka} --topic {name}.run{run}")
	h.guard("tail --from-beginning" + topic)
	h.guard("sink --once" + topic + "--as-parquetfile --target-dir {hdfs}/{run}")
	h.guard("sink --once" + topic + "--partition-by region,dt=day(day) --target-dir {dir}/{run}")
	h.guard("replay" + topic + "--as-parquetfile --keep-history --target-dir {dir}/{run}")
	h.guard("sink --once" + topic + "{postgres} --table copy{run}")
	h.guard("verify" + read + topic)

	for _, format := range []string{"text", "parquet", "avrodata", "sequence"} {
		write, files := "import"+read+"--as-"+format+"file --target-dir ", "{dir}/"+format+"{rows}"
		h.prepare(write + files)
		h.guard(write + "{dir}/{run}")
		h.guard("export {postgres} --table keyless{rows} --export-dir " + files)
	}
	h.guard("import" + read + "--compress --target-dir {dir}/{run}")
	h.guard("merge --onto {dir}/parquet{rows} --new-data {dir}/parquet{rows} --merge-key id --target-dir {dir}/{run}")
	for _, database := range databases {
		connect := " {" + database.Kind + "} "
		if database.Kind != "postgres" { // done above
			h.guard("import" + connect + "--table rows{rows} --target-dir {dir}/{run}")
			h.guard("export" + connect + "--table keyless{rows} --export-dir {dir}/text{rows}")
		}
		h.guard("export" + connect + "--table rows{rows} --update-key id --update-mode allowinsert --export-dir {dir}/text{rows}")
	}
}

func TestTheLogAllocatesNothingPerChange(t *testing.T) {
	name, brokers := testenv.Name(t), testenv.Brokers(t)
	t.Cleanup(func() { deleteTopics(t, brokers, name) })
	for _, database := range []testenv.Database{testenv.Postgres(t), testenv.MySQL(t), testenv.MariaDB(t)} {
		createRows(t, database)
		h := &hotPaths{t: t, replacer: strings.NewReplacer("{connect}", "--connect="+database.URL, "{kafka}", "--brokers="+brokers)}
		command := "source {connect} --table rows{rows} {kafka} --incremental log --change-headers --once --topic-prefix " + name + "." + database.Kind + "{rows}."
		h.prepare(command)
		// Half of the rows are updated. The others are deleted, and inserted again.
		h.before = func(rows int) {
			database.Exec(t, fmt.Sprintf(`DELETE FROM keyless%d; INSERT INTO keyless%[1]d SELECT * FROM rows%[1]d WHERE id > %d;
				DELETE FROM rows%[1]d WHERE id > %[2]d; UPDATE rows%[1]d SET region = region + 1; INSERT INTO rows%[1]d SELECT * FROM keyless%[1]d`, rows, rows/2))
		}
		h.guard(command)
	}
}

func deleteTopics(t *testing.T, brokers, prefix string) {
	client, ctx := kafkago.Client{Addr: kafkago.TCP(brokers)}, context.Background()
	all, err := client.Metadata(ctx, &kafkago.MetadataRequest{})
	if err == nil {
		var request kafkago.DeleteTopicsRequest
		for _, topic := range all.Topics {
			if strings.HasPrefix(topic.Name, prefix) {
				request.Topics = append(request.Topics, topic.Name)
			}
		}
		_, err = client.DeleteTopics(ctx, &request)
	}
	if err != nil {
		t.Log("deleting the topics:", err)
	}
}
