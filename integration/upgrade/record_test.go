package upgrade

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

var record = flag.String("record", "", "the name under which to record what LADLE_TEST_PROGRAM stores")

const (
	firstRows   = 100
	archiveRows = 20_000
	// recordedRounds of changes are in a recording. Its last one has not reached every target.
	recordedRounds = 2
)

// TestRecord leaves each kind of job at rest or killed half-way, as an upgrade may find it.
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("give -record to record a release")
	}
	s := newSite(t)
	pipeline, err := os.ReadFile("testdata/pipeline.yaml")
	must(t, err)
	must(t, os.WriteFile(s.path("pipeline.yaml"), pipeline, 0o644))
	s.createTables()
	run := []string{"run", "pipeline.yaml", "--once"}

	s.ladle(run...)
	s.ladle("reset", "--pipeline", "pipeline.yaml", "--topic", "sqlite.events")
	s.ladle(s.hiveImport()...)
	s.ladle("job", "--create", "events", "--", "import", "--connect", s.shops["postgres"].URL, "--table", "events", "-m", "1",
		"--incremental", "append", "--check-column", "id", "--target-dir", "imported")
	s.execJob(s.ladle)
	s.withBroker(func(brokers string) { s.ladle(s.hiveSink(brokers)...) })

	s.change(1)
	s.ladle(run...)
	s.execJob(func(args ...string) string { return s.killAt("job-published", args...) })
	s.withBroker(func(brokers string) {
		s.killAt("files-merged", s.hiveSink(brokers)...)
		s.killAt("pipeline-after-commit", append(s.archiveSource(brokers), "--max-rate", "2000")...)
		s.keepForACentury(brokers)
	})

	s.change(recordedRounds)
	s.killAt("files-manifest:5", run...) // and its broker with it

	for file, database := range s.onServers() {
		must(t, os.WriteFile(s.path(file), []byte(dump(t, database)), 0o644))
	}
	s.hive.save(s.path("hive.json"))
	testenv.Output(t, "tar", "--create", "--gzip", "--file", "testdata/"+*record+".tar.gz", "--directory", s.dir, ".")
}

func (s *site) createTables() {
	var rows []string
	for id := 1; id <= firstRows; id++ {
		rows = append(rows, fmt.Sprintf("(%d, 0, 'r%d', 'naïve 東 %[1]d', '2024-05-%02[3]d 09:00:00')", id, id%3, 1+id%28))
	}
	for kind, shop := range s.shops {
		stamp := map[string]string{"postgres": "timestamptz", "mysql": "datetime(6)", "sqlite": "DATETIME"}[kind]
		for table, key := range map[string]string{"orders": "PRIMARY KEY", "events": "NOT NULL"} {
			shop.Exec(s, fmt.Sprintf(`CREATE TABLE %[1]s (id bigint %s, version int, region varchar(9), note varchar(50), stamp %s);
				INSERT INTO %[1]s VALUES %[4]s`, table, key, stamp, strings.Join(rows, ", ")))
		}
	}
	s.shops["postgres"].Exec(s, fmt.Sprintf(`CREATE TABLE archive (LIKE orders INCLUDING ALL);
		INSERT INTO archive SELECT n, 0, 'r0', 'old', '2020-01-01' FROM generate_series(1, %d) n; ANALYZE`, archiveRows))
}

// execJob runs the saved job on the server of this run.
func (s *site) execJob(run func(...string) string) {
	run("job", "--exec", "events", "--", "--connect", s.shops["postgres"].URL)
}

func (s *site) killAt(point string, args ...string) string {
	command := s.command(args...)
	command.Env = append([]string{"LADLE_CRASH=" + point}, command.Env...)
	result := command.Run(s)
	if !strings.Contains(result.Stderr, "crashing at") {
		s.Fatalf("ladle %s did not reach %s: %v", args[0], point, result)
	}
	return result.Stdout
}

// keepForACentury lets a recording grow old. Sinks rightly stop when they were away for longer than their topic keeps changes.
func (s *site) keepForACentury(brokers string) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	must(s, err)
	defer client.Close()
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	for kind := range s.shops {
		request.Resources = append(request.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: kind + ".orders",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "min.compaction.lag.ms", Value: new("3153600000000")}},
		})
	}
	response, err := request.RequestWith(s.Context(), client)
	must(s, err)
	for _, resource := range response.Resources {
		must(s, kerr.ErrorForCode(resource.ErrorCode))
	}
}

var psqlCommand = regexp.MustCompile(`(?m)^\\.*$`)

// dump gives plain SQL that makes a database's tables again.
func dump(t *testing.T, database testenv.Database) string {
	if database.Kind == "postgres" {
		return psqlCommand.ReplaceAllString(testenv.Output(t, "pg_dump", "--no-owner", "--rows-per-insert", "1000", database.URL), "")
	}
	location, err := url.Parse(database.URL)
	must(t, err)
	password, _ := location.User.Password()
	return testenv.Output(t, "mysqldump", "--no-defaults", "--skip-comments", "--set-gtid-purged=OFF", "--host", location.Hostname(), "--port", location.Port(),
		"--user", location.User.Username(), "--password="+password, database.Name)
}
