package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// step is some of Ladle's commands as a user types them, or a floor's. It sets up, times, and compares.
type step func(*dataset) cost

// floor is what a route is timed beside: a server's own client doing the least that the route must do, or another tool.
type floor struct {
	name string
	run  step
}

func (b *bench) readFloor(kind string) floor {
	name, statement := "client, `--quick`", "SELECT * FROM %s WHERE %s"
	if kind == "postgres" {
		name, statement = "binary `COPY` out", "COPY ("+statement+") TO STDOUT (FORMAT binary)"
	}
	return floor{name, func(d *dataset) cost {
		var clients []*exec.Cmd
		for _, half := range d.Halves {
			var statements []string
			for _, p := range half {
				statements = append(statements, fmt.Sprintf(statement, p.Table, p.Where))
			}
			client := d.server.Client(statements...)
			if kind != "postgres" {
				client.Args = append(client.Args, "--raw") // escaping is more than the least
			}
			clients = append(clients, client)
		}
		b.settle()
		return together(clients...)
	}}
}

func kcat(topic string, args ...string) *exec.Cmd {
	return exec.Command("kcat", append([]string{"-b", setting("BROKERS"), "-Cqe", "-t", topic,
		"-X", "fetch.wait.max.ms=10", "-X", "queued.min.messages=10000000"}, args...)...)
}

func (b *bench) topicFloor() floor {
	return floor{"`kcat`", func(d *dataset) cost { return together(kcat(b.topics(d) + d.Tables[0])) }}
}

func pollArgs(server lineitem.Server, prefix string) []string {
	return []string{"source", "--connect", server.URL, "--table", "*", "--brokers", setting("BROKERS"),
		"--topic-prefix", prefix, "--incremental", "lastmodified", "--check-column", "updated_at"}
}

func sourceArgs(d *dataset, prefix string) []string {
	return append(pollArgs(d.server, prefix), "--once")
}

// consumeArgs start a sink or a replay.
func consumeArgs(command, prefix string) []string {
	args := []string{command, "--brokers", setting("BROKERS"), "--topic", prefix + "*"}
	if command == "sink" {
		args = append(args, "--once")
	}
	return args
}

func filesArgs(d *dataset, s storage, directory string) []string {
	if len(d.Tables) > 1 {
		return []string{s.flag(), "--warehouse-dir", directory}
	}
	return []string{s.flag(), "--target-dir", directory}
}

func importArgs(d *dataset, s storage, directory string, more ...string) []string {
	command := []string{"import", "--table", d.Tables[0]}
	if len(d.Tables) > 1 {
		command = []string{"import-all-tables"}
	}
	return slices.Concat(command, []string{"--connect", d.server.URL}, filesArgs(d, s, directory), more)
}

func verifyArgs(d *dataset, target ...string) []string {
	return append([]string{"verify", "--connect", d.server.URL, "--table", d.Tables[0]}, target...)
}

// topics is the prefix of topics that hold the dataset.
func (b *bench) topics(d *dataset) string {
	return b.input(d, "topics", func() string {
		prefix := b.newTopics(d, &b.run)
		b.untimed(sourceArgs(d, prefix)...)
		return prefix
	})
}

// files is a directory that holds the dataset.
func (b *bench) files(d *dataset, s storage) string {
	return b.input(d, s, func() string {
		directory := b.newDirectory(s, &b.run)
		b.untimed(importArgs(d, s, directory)...)
		return directory
	})
}

func (b *bench) source(d *dataset) cost {
	prefix := b.newTopics(d, &b.round)
	c := b.time(sourceArgs(d, prefix)...)
	b.expectTopics(d, prefix)
	return c
}

// intoFiles times a command that fills a new directory.
func (b *bench) intoFiles(d *dataset, s storage, args func(directory string) []string) cost {
	directory := b.newDirectory(s, &b.round)
	c := b.time(args(directory)...)
	b.expectFiles(d, s, directory)
	return c
}

func (b *bench) consume(d *dataset, command, prefix string, s storage) cost {
	return b.intoFiles(d, s, func(directory string) []string {
		return append(consumeArgs(command, prefix), filesArgs(d, s, directory)...)
	})
}

func (b *bench) topicToFiles(command string, s storage) step {
	return func(d *dataset) cost { return b.consume(d, command, b.topics(d), s) }
}

func (b *bench) throughKafka(s storage) step {
	return func(d *dataset) cost {
		prefix := b.newTopics(d, &b.round)
		return b.time(sourceArgs(d, prefix)...).then(b.consume(d, "sink", prefix, s))
	}
}

func (b *bench) importTo(s storage) step {
	return func(d *dataset) cost {
		return b.intoFiles(d, s, func(directory string) []string { return importArgs(d, s, directory) })
	}
}

// merge brings a tenth of the rows up to date.
func (b *bench) merge(s storage) step {
	return func(d *dataset) cost {
		const changed = "id % 10 = 0"
		older, newer := b.newDirectory(s, &b.round), b.newDirectory(s, &b.round)
		b.untimed(importArgs(d, s, newer, "--where", changed)...)
		b.untimed(importArgs(d, s, older, "--where", "NOT "+changed)...)
		b.untimed("import", "--connect", d.server.URL, "-m", "1", "--append", s.flag(), "--target-dir", older,
			"--query", "SELECT "+d.staleColumns()+" FROM lineitem WHERE $CONDITIONS AND "+changed)
		return b.intoFiles(d, s, func(directory string) []string {
			args := []string{"merge", "--new-data", newer, "--onto", older, "--merge-key", "id", "--target-dir", directory}
			if s.format == "text" {
				args = append(args, "--columns", strings.Join(d.columnNames(), ","))
			}
			return args
		})
	}
}

// compact joins the files of ten appending imports.
func (b *bench) compact(s storage) step {
	return func(d *dataset) cost {
		const imports = 10
		directory := b.newDirectory(s, &b.round)
		for i := range imports {
			b.untimed(importArgs(d, s, directory, "--append", "--where",
				fmt.Sprintf("id > %d AND id <= %d", i*d.Rows/imports, (i+1)*d.Rows/imports))...)
		}
		c := b.time("compact", "--target-dir", directory)
		b.compare(func() {
			if len(must(filepath.Glob(b.local(directory)+"/part-*"))) >= imports {
				check(errors.New("the files were not joined"))
			}
		})
		b.expectFiles(d, s, directory)
		return c
	}
}

// verify times a comparison that must find no difference, since the exit status tells of any.
func (b *bench) verify(target func(*dataset) []string) step {
	return func(d *dataset) cost {
		args := verifyArgs(d, target(d)...)
		c := b.time(args...)
		b.compare(func() { b.expectDifference(args) })
		return c
	}
}

func (b *bench) verifyFiles(s storage) step {
	return b.verify(func(d *dataset) []string { return []string{"--target-dir", b.files(d, s)} })
}

func (b *bench) verifyTopic() step {
	return b.verify(func(d *dataset) []string {
		return []string{"--brokers", setting("BROKERS"), "--topic", b.topics(d) + d.Tables[0]}
	})
}

func (b *bench) verifyTable(kind string) step {
	return b.verify(func(d *dataset) []string {
		return []string{"--target-connect", b.dataset(spec{kind, d.shape, d.rows}).server.URL, "--target-table", d.Tables[0]}
	})
}

// printing times a command on the dataset's topic, and gives the file with its output.
func (b *bench) printing(d *dataset, args ...string) (cost, string) {
	out := must(os.Create(b.newPath(&b.round)))
	defer out.Close()
	cmd := b.command(append(args, "--brokers", setting("BROKERS"), "--topic", b.topics(d)+d.Tables[0])...)
	cmd.Stdout = out
	return b.timeCommand(cmd), out.Name()
}

func (b *bench) tail(d *dataset) cost {
	c, file := b.printing(d, "tail", "--from-beginning")
	b.compare(func() { d.expect("tail", file) })
	return c
}

func (b *bench) status(d *dataset) cost {
	c, file := b.printing(d, "status", "--json")
	b.compare(func() {
		if text := string(must(os.ReadFile(file))); !strings.Contains(text, b.topics(d)+d.Tables[0]) {
			check(fmt.Errorf("the status does not name the topic: %s", text))
		}
	})
	return c
}
