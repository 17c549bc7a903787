package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// compare runs a route's check, in the first round.
func (b *bench) compare(checks func()) {
	if b.compared = true; b.comparing {
		checks()
	}
}

func (d *dataset) expect(format, glob string) {
	if got := d.digest(format, glob); got != d.Digest {
		check(fmt.Errorf("the output has the rows and digest %s, and the source %s", got, d.Digest))
	}
}

// expectFiles has DuckDB read text and Parquet. It cannot read the other formats, which are left to ladle verify.
func (b *bench) expectFiles(d *dataset, s storage, directory string) {
	b.compare(func() {
		format := map[string]string{"text": "csv", "parquet": "parquet"}[s.format]
		switch {
		case format == "":
			b.untimed(verifyArgs(d, "--target-dir", directory)...)
			b.expectDifference(verifyArgs(d, "--target-dir", directory))
		case len(d.Tables) > 1:
			d.expect(format, b.local(directory)+"/*/part-*")
		default:
			d.expect(format, b.local(directory)+"/part-*")
		}
	})
}

// expectTopics reads topics by way of a sink.
func (b *bench) expectTopics(d *dataset, prefix string) {
	b.compare(func() {
		directory := b.newDirectory(parquetOnDisk, &b.round)
		b.untimed(append(consumeArgs("sink", prefix), filesArgs(d, parquetOnDisk, directory)...)...)
		b.expectFiles(d, parquetOnDisk, directory)
	})
}

func (b *bench) expectTables(d *dataset, target lineitem.Server) {
	b.compare(func() {
		file := b.newPath(&b.round)
		check(target.Dump("SELECT * FROM "+strings.Join(d.Tables, " UNION ALL SELECT * FROM "), file))
		d.expect("tsv", file)
	})
}

// expectDifference shows that a verify which found none could have: it hides one row of the original.
func (b *bench) expectDifference(verify []string) {
	const differs = 3
	at := slices.Index(verify, "--table")
	cmd := b.command(slices.Concat(verify[:at], []string{"--query", "SELECT * FROM " + verify[at+1] + " WHERE id <> 7", "--merge-key", "id"}, verify[at+2:])...)
	if _, err := lineitem.Output(cmd); cmd.ProcessState.ExitCode() != differs {
		check(errors.Join(errors.New("verify missed a row that only the copy has"), err))
	}
}

// outputOf runs a command, and gives the file with what it printed.
func (b *bench) outputOf(cmd *exec.Cmd) string {
	out := must(os.Create(b.newPath(&b.round)))
	defer out.Close()
	cmd = b.limited(cmd)
	cmd.Stdout = out
	together(cmd)
	return out.Name()
}

// expectRecords has kcat count a topic's committed records, since a table would not show a change that came twice.
func (b *bench) expectRecords(topic string, want int) {
	if got := must(os.Stat(b.outputOf(kcat(topic, "-f", ".")))).Size(); got != int64(want) {
		check(fmt.Errorf("topic %s has %d records, for %d changes", topic, got, want))
	}
}

// digestAsItIs has the checks expect what the tables hold now.
func (b *bench) digestAsItIs(d *dataset) {
	file := b.newPath(&b.round)
	check(d.server.Dump("SELECT * FROM "+strings.Join(d.Tables, " UNION ALL SELECT * FROM "), file))
	d.Digest = d.digest("tsv", file)
}
