package streams

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func (s *shop) expectMade(count int) {
	s.t.Helper()
	if made := s.made(); s.Kind == "postgres" && len(made) != count {
		s.t.Fatalf("want %d slots and publications, got %v", count, made)
	}
}

func TestDroppedStreamLeavesTopicsThatHeal(t *testing.T) {
	onEachServer(t, func(t *testing.T, s *shop) {
		source := s.follow("a,b")
		s.awaitStatus("streaming")
		expect(t, s.run("drop-stream"), 1, "is running in process")
		source.Stop(syscall.SIGTERM)

		expect(t, s.run("drop-stream", "--dry-run"), 0, "would remove", "its position in Kafka")
		s.expectMade(2)
		expect(t, s.run("drop-stream"), 0, "removed", "its position in Kafka", "topics and their targets stay")
		s.expectMade(0)
		expect(t, s.run("drop-stream"), 0, "nothing to remove")

		s.exec("UPDATE a SET v = 5 WHERE id = 1")
		expect(t, s.once("a,b"), 0, ".a: 1 rows", ".b: 0 rows")
		expect(t, s.run("drop-stream"), 0, "removed")
	})
}

func TestDropStreamOfAPipelineWhoseBrokerIsGone(t *testing.T) {
	t.Parallel()
	s := newShop(t, testenv.Postgres)
	file := writeFile(t, "version: 1\nsources:\n  - connect: %s\n    table: [a, b]\n    incremental: log\n"+
		"    overrides:\n      b:\n        topic-prefix: other.\n", s.URL)
	expect(t, rig.Run(t, "run", file, "--once"), 0)
	s.expectMade(4)
	expect(t, rig.Run(t, "drop-stream", "--pipeline", file), 0, "replication slot ladle_", "publication ladle_", "its position in Kafka")
	s.expectMade(0)

	expect(t, rig.Run(t, "run", file, "--once"), 0)
	if err := os.RemoveAll(strings.TrimSuffix(file, ".yaml") + ".broker"); err != nil {
		t.Fatal(err)
	}
	name := strings.TrimPrefix(s.made()[0], "ladle_")
	expect(t, rig.Run(t, "drop-stream", "--pipeline", file), 2, "give --stream", name)
	expect(t, s.run("drop-stream"), 1, "there is no stream", name) // these brokers are another cluster
	expect(t, rig.Run(t, "drop-stream", "--pipeline", file, "--stream", name), 0, "replication slot ladle_"+name)
	s.expectMade(2)
	expect(t, rig.Run(t, "drop-stream", "--connect", s.URL, "--stream", strings.TrimPrefix(s.made()[0], "ladle_")), 0)
	s.expectMade(0)
}
