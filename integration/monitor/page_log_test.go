package monitor

import (
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestPageShowsALogStream(t *testing.T) {
	t.Parallel()
	c, database := embedded(t), testenv.Postgres(t)
	create(t, database, "orders", 20)
	source := c.start("source", "--connect", database.URL, "--table", "orders", "--incremental", "log", "--listen", "0")
	b := open(t, site(t, source))
	b.await(texts("li > .job .pill.good"), "streaming")
	b.await(`/^Log stream \w+: .+ from commit to Kafka · .+ of WAL held · room for .+ more$/.test(`+texts("#logs p")+")", "true")
	database.Exec(t, "TRUNCATE orders")
	b.await(texts("li .note")+`.includes("was compared with its topic")`, "true")
	source.Stop(syscall.SIGTERM)
	c.exits(0, c.args("drop-stream", "--connect", database.URL), "removed")
}
