package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

// storage is where files go, and in what format.
type storage struct {
	format string // text, parquet, avro or sequence
	onHDFS bool
}

var (
	textOnDisk    = storage{format: "text"}
	parquetOnDisk = storage{format: "parquet"}
	parquetOnHDFS = storage{format: "parquet", onHDFS: true}
)

func (s storage) String() string {
	return s.format + " on " + map[bool]string{true: "hdfs", false: "disk"}[s.onHDFS]
}

func (s storage) flag() string {
	return "--as-" + strings.Replace(s.format, "avro", "avrodata", 1) + "file"
}

// newDirectory is the URL of a directory that does not exist yet.
func (b *bench) newDirectory(s storage, until *cleanups) string {
	if !s.onHDFS {
		return "file://" + b.newPath(until)
	}
	directory := "/tmp/" + b.newName()
	until.add(func() { withHDFS(func(client *hdfs.Client) { check(client.RemoveAll(directory)) }) })
	return setting("HDFS") + directory
}

func (b *bench) newPath(until *cleanups) string {
	name := filepath.Join(b.scratch, b.newName())
	until.add(func() { check(os.RemoveAll(name)) })
	return name
}

func withHDFS(use func(*hdfs.Client)) {
	client := must(hdfs.NewClient(hdfs.ClientOptions{
		Addresses: []string{must(url.Parse(setting("HDFS"))).Host}, User: cmp.Or(os.Getenv("HADOOP_USER_NAME"), must(user.Current()).Username),
	}))
	defer client.Close()
	use(client)
}

// local is a path on disk with a directory's part-files.
func (b *bench) local(directory string) string {
	address := must(url.Parse(directory))
	if address.Scheme == "file" {
		return address.Path
	}
	copied := b.newPath(&b.round)
	check(os.Mkdir(copied, 0o755))
	withHDFS(func(client *hdfs.Client) {
		for _, file := range must(client.ReadDir(address.Path)) {
			if strings.HasPrefix(file.Name(), "part-") {
				check(client.CopyToLocal(path.Join(address.Path, file.Name()), filepath.Join(copied, file.Name())))
			}
		}
	})
	return copied
}

func kafkaClient() *kafkago.Client { return &kafkago.Client{Addr: kafkago.TCP(setting("BROKERS"))} }

// topicEnd is the sum of a topic's end offsets, which counts its records if it has no transactions.
// It is zero until the topic exists.
func (b *bench) topicEnd(name string) (sum int64) {
	if b.watcher == nil {
		b.watcher = kafka.NewClient(kafka.Config{Brokers: strings.Split(setting("BROKERS"), ",")})
		b.run.add(b.watcher.Close)
	}
	topic := must(b.watcher.Describe(b.limit, name))
	if topic == nil {
		return 0
	}
	for _, end := range must(b.watcher.Ends(b.limit, topic)) {
		sum += end
	}
	return sum
}

// newTopics is a prefix for the topics of a dataset's tables.
func (b *bench) newTopics(d *dataset, until *cleanups) string {
	prefix := b.newName() + "."
	until.add(func() {
		var request kafkago.DeleteTopicsRequest
		for _, table := range d.Tables {
			request.Topics = append(request.Topics, prefix+table)
		}
		must(kafkaClient().DeleteTopics(context.Background(), &request))
	})
	return prefix
}

func (b *bench) newDatabase(kind string, until *cleanups) lineitem.Server {
	name := b.newName()
	must(admin(kind).Run("CREATE DATABASE " + name))
	until.add(func() { dropDatabase(kind, name) })
	return database(kind, name)
}

// emptyTarget has the dataset's tables, on the same server.
func (b *bench) emptyTarget(d *dataset) lineitem.Server {
	target := b.newDatabase(d.kind, &b.round)
	d.create(target)
	b.flush(target)
	return target
}

// flush is settle for a server's own buffers.
func (b *bench) flush(server lineitem.Server) {
	if b.calm && server.Kind == "postgres" {
		must(server.Run("CHECKPOINT"))
	}
	b.settle()
}

// input makes what several routes read once, and keeps it for the run.
func (b *bench) input(d *dataset, what any, create func() string) string {
	key := fmt.Sprint(d.spec, what)
	if b.inputs[key] == "" {
		b.inputs[key] = create()
	}
	return b.inputs[key]
}
