package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"golang.org/x/time/rate"

	sinktopic "github.com/ladle-cdc/ladle/sink/topic"
)

// debezium times a snapshot on a Kafka Connect worker that stays up, from the connector's creation to the topic's last record.
func (b *bench) debezium() floor {
	var worker *connectWorker
	return floor{"Debezium", func(d *dataset) cost {
		if worker == nil {
			worker = b.startConnect()
		}
		snapshot := b.newConnector(worker, d, &b.round)
		snapshot.settings["snapshot.mode"] = "initial_only"
		b.settle()
		start := time.Now()
		snapshot.create()
		snapshot.awaitRecords(d.Rows, 100*time.Millisecond)
		c := cost{Seconds: time.Since(start).Seconds()}
		snapshot.do(http.MethodDelete, "")
		b.expectOfPeer("Debezium", func() { d.expect("debezium", b.outputOf(kcat(snapshot.topic))) })
		return c
	}}
}

// connector is one of Debezium's, which publishes lineitem.
type connector struct {
	bench       *bench
	worker      *connectWorker
	name, topic string
	settings    map[string]string
}

// newConnector makes only the topic, with as many partitions as Ladle's have.
func (b *bench) newConnector(worker *connectWorker, d *dataset, until *cleanups) *connector {
	prefix := b.newTopics(d, until)
	c := &connector{bench: b, worker: worker, name: strings.TrimSuffix(prefix, "."), topic: prefix + benchmarkTable}
	c.settings = b.debeziumSettings(d, c.name)
	must(kafkaClient().CreateTopics(context.Background(), &kafkago.CreateTopicsRequest{
		Topics: []kafkago.TopicConfig{{Topic: c.topic, NumPartitions: sinktopic.DefaultPartitions, ReplicationFactor: 1}},
	}))
	return c
}

func (c *connector) create() {
	must(c.worker.call(http.MethodPut, "/connectors/"+c.name+"/config", c.settings))
}

func (c *connector) do(method, action string) []byte {
	return must(c.worker.call(method, "/connectors/"+c.name+action, nil))
}

// awaitRecords seldom asks the worker, whose answers would count as Debezium's CPU.
func (c *connector) awaitRecords(count int, interval time.Duration) {
	health := rate.Sometimes{Interval: 2 * time.Second}
	c.bench.await("Debezium's records", interval, func() bool {
		health.Do(func() {
			status, _ := c.worker.call(http.MethodGet, "/connectors/"+c.name+"/status", nil) // a new connector has none
			if bytes.Contains(status, []byte("FAILED")) {
				check(fmt.Errorf("the connector of Debezium failed\n%s\n%s", status, c.worker.logged()))
			}
		})
		return c.bench.topicEnd(c.topic) >= int64(count)
	})
}

// debeziumSettings read chunks of the table in parallel, and send bare rows without schemas, in large batches.
// A delete is one record, as it is in Ladle's topics.
func (b *bench) debeziumSettings(d *dataset, name string) map[string]string {
	address := must(url.Parse(d.server.URL))
	password, _ := address.User.Password()
	settings := map[string]string{
		"database.hostname": address.Hostname(), "database.port": address.Port(),
		"database.user": address.User.Username(), "database.password": password,
		"topic.prefix": name, "decimal.handling.mode": "string", "tombstones.on.delete": "false",
		"snapshot.max.threads": strconv.Itoa(runtime.NumCPU()), "snapshot.fetch.size": "20000",
		"max.batch.size": "16384", "max.queue.size": "65536", "poll.interval.ms": "10", "extended.headers.enabled": "false",
		"transforms": "bare,rename", "transforms.bare.type": "org.apache.kafka.connect.transforms.ExtractField$Value", "transforms.bare.field": "after",
		"transforms.rename.type": "org.apache.kafka.connect.transforms.RegexRouter", "transforms.rename.regex": `(.*)\..*\.(.*)`,
		"transforms.rename.replacement": "$1.$2",
		"producer.override.batch.size":  "1000000", "producer.override.linger.ms": "50", "producer.override.compression.type": "lz4",
	}
	database := address.Path[1:]
	if d.kind == "postgres" {
		maps.Copy(settings, map[string]string{
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector", "plugin.name": "pgoutput",
			"database.dbname": database, "database.sslmode": "disable", "table.include.list": "public." + benchmarkTable,
			"slot.name": name, "publication.name": name, "publication.autocreate.mode": "filtered",
		})
		return settings
	}
	maps.Copy(settings, map[string]string{
		"connector.class":       map[string]string{"mysql": "io.debezium.connector.mysql.MySqlConnector", "mariadb": "io.debezium.connector.mariadb.MariaDbConnector"}[d.kind],
		"database.ssl.mode":     map[string]string{"mysql": "disabled", "mariadb": "disable"}[d.kind],
		"database.include.list": database, "table.include.list": database + "." + benchmarkTable,
		"database.server.id": strconv.Itoa(100_000 + b.names), "driver.allowPublicKeyRetrieval": "true",
		"snapshot.locking.mode": "none", "include.schema.changes": "false",
		"schema.history.internal": "io.debezium.storage.file.history.FileSchemaHistory", "schema.history.internal.file.filename": b.newPath(&b.route),
		"schema.history.internal.store.only.captured.tables.ddl": "true",
	})
	return settings
}

type connectWorker struct {
	url     string
	process *os.Process
	logged  func() []byte
}

func (b *bench) startConnect() *connectWorker {
	b.needs("Debezium", "jars")
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	check(free.Close())
	w, settings := &connectWorker{url: "http://" + free.Addr().String()}, b.newPath(&b.route)
	check(os.WriteFile(settings, fmt.Appendf(nil, `bootstrap.servers=%s
listeners=%s
offset.storage.file.filename=%s
key.converter=org.apache.kafka.connect.json.JsonConverter
key.converter.schemas.enable=false
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.schemas.enable=false
plugin.discovery=service_load
`, setting("BROKERS"), w.url, b.newPath(&b.route)), 0o600))
	java := exec.CommandContext(b.deadline(&b.route), "java", "-Xms3g", "-Xmx3g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-Djava.net.preferIPv4Stack=true",
		"-cp", filepath.Join(b.peers, "jars/*"), "org.apache.kafka.connect.cli.ConnectStandalone", settings)
	w.logged = b.startPeer(java)
	w.process = java.Process
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if _, err := w.call(http.MethodGet, "/health", nil); err == nil {
			return w
		} else if time.Now().After(deadline) || b.limit.Err() != nil {
			check(fmt.Errorf("the Kafka Connect worker did not start: %w\n%s", err, w.logged()))
		}
	}
}

func (w *connectWorker) call(method, path string, settings map[string]string) ([]byte, error) {
	var body io.Reader
	if settings != nil {
		body = bytes.NewReader(must(json.Marshal(settings)))
	}
	request := must(http.NewRequest(method, w.url+path, body))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("the Kafka Connect worker answered %s: %s", response.Status, answer)
	}
	return answer, err
}
