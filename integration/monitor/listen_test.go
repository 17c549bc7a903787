package monitor

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func namesIn(text, pattern string) []string {
	names := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		if !strings.HasPrefix(match[1], "ladle_process_") { // these depend on the system
			names[match[1]] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	const password = "s3cret-of-the-test"
	c, database := embedded(t), testenv.Postgres(t)
	url := withOwnPassword(t, database, password)
	create(t, database, `a""b\c`, 40)
	source := c.follow(url, "--table", "a*", "--topic", "orders", "--listen", "0")
	sink := c.start("sink", "--topic", "orders", "--connect", url, "--table", "copy", "--listen", "0")
	sourceSite, sinkSite := site(t, source), site(t, sink)

	const labels = `group="",role="source",table="a\"b\\c",target="",topic="orders"}`
	awaitAnswer(t, sourceSite+"/metrics", http.StatusOK,
		"ladle_rows_total{"+labels+" 40\n", `phase="polling"`, "ladle_lag_seconds{"+labels+" 0\n")
	awaitAnswer(t, sinkSite+"/metrics", http.StatusOK, `phase="following"`, `/copy",topic="orders"} 40`)

	// A sink that stands still falls behind by exactly the new rows.
	tx, err := database.Begin()
	must(t, err)
	defer func() { _ = tx.Rollback() }()
	_, err = tx.Exec("LOCK TABLE copy")
	must(t, err)
	insert(t, database, `a""b\c`, 3)
	var ofSink string
	rig.Await(t, func() error {
		if ofSink = awaitAnswer(t, sinkSite+"/metrics", http.StatusOK); !regexp.MustCompile(`ladle_lag_records\{.*\} 3\n`).MatchString(ofSink) {
			return fmt.Errorf("no lag of 3 records in:\n%s", ofSink)
		}
		return nil
	})
	must(t, tx.Rollback())

	rig.Await(t, func() error { // a lost connection gives the source an error to report
		database.Exec(t, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename <> current_user")
		return mentions(awaitAnswer(t, sourceSite+"/metrics", http.StatusOK), "ladle_last_error_timestamp_seconds{")
	})
	ofSource := awaitAnswer(t, sourceSite+"/metrics", http.StatusOK, "ladle_process_resident_memory_bytes")
	for _, text := range []string{ofSource, ofSink} {
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); len(problems) > 0 || err != nil {
			t.Errorf("promlint: %v %v", problems, err)
		}
	}
	manual, err := os.ReadFile("../../docs/reference/monitoring.md")
	must(t, err)
	served, documented := namesIn(ofSource+ofSink, `# TYPE (\w+)`), namesIn(string(manual), "(?m)^\\| `(ladle_\\w+)")
	documented = slices.DeleteFunc(documented, func(name string) bool { // integration/streams has those of a log stream
		return strings.HasPrefix(name, "ladle_log_") || name == "ladle_round_owed"
	})
	if !slices.Equal(served, documented) {
		t.Errorf("the metrics are\n%q\nand the manual lists\n%q", served, documented)
	}

	c.await("orders", func(s table) bool { return s.Source.LastError != nil && s.Source.Phase == "polling" })
	for where, text := range map[string]string{
		"metrics": ofSource + ofSink, "status": c.exits(0, c.args("status")), "topic": c.statusTopic(),
		"page": awaitAnswer(t, sourceSite+"/state.json", http.StatusOK, "/copy"),
		"logs": source.Stop(syscall.SIGTERM).String() + sink.Stop(syscall.SIGTERM).String(),
	} {
		if strings.Contains(text, password) || !strings.Contains(text, "orders") {
			t.Errorf("the %s should name the topic, and not the password:\n%s", where, text)
		}
	}
}

// statusTopic is all that was ever published there.
func (c cluster) statusTopic() string {
	client := kafka.NewClient(kafka.Config{Brokers: []string{c.brokers}})
	defer client.Close()
	log, err := client.Describe(c.Context(), status.LogName)
	must(c, err)
	ends, err := client.Ends(c.Context(), log)
	must(c, err)
	var text strings.Builder
	each := func(records *kafka.Records) error {
		for record := new(kafka.Record); records.Next(record); {
			fmt.Fprintf(&text, "%s %s\n", record.Key, record.Value)
		}
		return nil
	}
	must(c, client.Read(c.Context(), kafka.Reading{Topic: log, Partitions: []int{0}, From: []int64{0}, To: ends, Each: each}))
	return text.String()
}

func TestTheServerOnlyShows(t *testing.T) {
	t.Parallel()
	url := site(t, embedded(t).start("sink", "--topic", "orders", "--target-dir", t.TempDir(), "--listen", "0"))
	for _, path := range []string{"/", "/metrics", "/healthz", "/state.json"} {
		response, _ := ask(t, http.MethodGet, url+path, "localhost")
		policy := response.Header.Get("Content-Security-Policy")
		answers := response.StatusCode == http.StatusOK || path == "/healthz" && response.StatusCode == http.StatusServiceUnavailable
		if !answers || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("GET %s: %s, with the policy %q", path, response.Status, policy)
		}
		if response, _ := ask(t, http.MethodPost, url+path, ""); response.StatusCode != http.StatusMethodNotAllowed {
			t.Errorf("POST %s: %s", path, response.Status)
		}
		if response, _ := ask(t, http.MethodGet, url+path, "elsewhere.example"); response.StatusCode != http.StatusForbidden {
			t.Errorf("GET %s under another site's name: %s", path, response.Status)
		}
	}
}
