package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// The figures on a page are between these lines.
const figuresBegin, figuresEnd = "<!-- figures -->\n", "<!-- end of figures -->\n"

// sections are in the page's order.
var sections = []struct{ suite, title, note string }{
	{"out", "Out of a database", "The floor reads over two connections, and throws the rows away."},
	{"in", "Into a database", "Exports read text. An upsert changes every row of the target."},
	{"peers", "Beside other tools", "Ladle's time is from start to exit. The other tool is already running, except Sling, and only its job is timed."},
	{"backlog", "A backlog in the log, into Kafka", "Rows are changes. Ladle and the server's own client are timed from start to exit. " +
		"Debezium is warm, and is timed once, from its first record to its last."},
	{"log", "From the log", ""},
	{"latency", "From commit to visible", "Seconds are the 99th percentile. Half of the changes are inserts. " +
		"Under polling, with `--poll-interval 100ms`, the rest are updates; from the log, they are updates and deletes."},
	{"scale", "Ten times the rows", ""},
	{"shapes", "Other shapes", "Each shape has about as many bytes as lineitem. A cell is its cost for a byte, as a multiple of lineitem's: " +
		"Ladle's CPU, and the time beyond the floor. The target is at most 3."},
	{"delay", "With 20 ms to the database and to Kafka", "Round trips are counted over all connections."},
	{"commands", "Every command", ""},
	{"small", "Every command, on a small table", ""},
}

// writePage replaces the figures of a Markdown page, or adds them at its end.
func writePage(resultsFile, page string) error {
	results, err := readResults(resultsFile)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(page)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before, rest, _ := strings.Cut(string(text), figuresBegin)
	_, after, _ := strings.Cut(rest, figuresEnd)
	chartFile := strings.TrimSuffix(page, filepath.Ext(page)) + ".svg"
	figures := fmt.Sprintf("\n![Each route's time, as a multiple of its floor's or another tool's](%s)\n%s\n", filepath.Base(chartFile), tables(results))
	return errors.Join(
		os.WriteFile(chartFile, []byte(chart(results)), 0o644),
		os.WriteFile(page, []byte(before+figuresBegin+figures+figuresEnd+after), 0o644))
}

func tables(all []result) string {
	var out strings.Builder
	if len(all) > 0 {
		fmt.Fprintf(&out, "\nMeasured on %s, shared with the servers.\n", distinct(all, " and on ", func(r result) string { return r.Hardware }))
	}
	for _, section := range sections {
		results := slices.DeleteFunc(slices.Clone(all), func(r result) bool { return r.suite() != section.suite })
		if len(results) == 0 {
			continue
		}
		fmt.Fprintf(&out, "\n## %s\n\n%s\n", section.title, strings.TrimSpace(section.note+" From "+
			distinct(results, " and ", func(r result) string { return "`" + r.Command + "`" })+"."))
		timed := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.Runs == nil })
		if section.suite == "shapes" {
			shapeTables(&out, timed)
		} else if len(timed) > 0 {
			routeTable(&out, timed)
		}
		for _, r := range results {
			if reason, _, _ := strings.Cut(r.Error, "\n"); r.Absent {
				fmt.Fprintf(&out, "\nNot measured: %s.\n", reason)
			} else if r.Runs == nil {
				fmt.Fprintf(&out, "\n**Failed:** %s: %s\n", r.title(), reason)
			}
		}
	}
	return out.String()
}

func distinct(results []result, separator string, text func(result) string) string {
	return strings.Join(distinctOf(results, text), separator)
}

func distinctOf(results []result, text func(result) string) (texts []string) {
	for _, r := range results {
		if !slices.Contains(texts, text(r)) {
			texts = append(texts, text(r))
		}
	}
	return texts
}

var properNames = strings.NewReplacer("postgres", "PostgreSQL", "mysql", "MySQL", "mariadb", "MariaDB", "parquet", "Parquet",
	"avro", "Avro", "sequence", "SequenceFile", "hdfs", "HDFS")

func (r result) title() string {
	return properNames.Replace(strings.TrimPrefix(r.Route, r.suite()+"/"))
}

// writeTable leaves out the columns that are empty.
func writeTable(out *strings.Builder, header []string, rows [][]string) {
	out.WriteString("\n")
	for _, row := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		for i, cell := range row {
			if slices.ContainsFunc(rows, func(other []string) bool { return other[i] != "" }) {
				out.WriteString("| " + cell + " ")
			}
		}
		out.WriteString("|\n")
	}
}

func routeTable(out *strings.Builder, results []result) {
	var rows [][]string
	for _, r := range results {
		var count, beside, floor, ratio, cpu, trips string
		if r.Floors != nil {
			beside, floor, ratio = r.Floor, withRange(r.Floors), fmt.Sprintf("%.2f", r.ratio())
		}
		if r.Target.Kind != byDelay && r.Target.Kind != byStatements {
			count, cpu = humanize.Comma(int64(r.Rows)), humanize.Comma(int64(r.cpu()*1e9/float64(r.Rows)))
		}
		if n := median(r.Runs, func(c cost) float64 { return float64(c.RoundTrips) }); n > 0 {
			trips = humanize.Comma(int64(n))
		}
		verdict := r.judge(results)
		rows = append(rows, []string{r.title(), count, withRange(r.Runs), beside, floor, ratio, cpu, fmt.Sprintf("%.0f", r.peakMB()), trips, verdict})
	}
	writeTable(out, []string{"Route", "Rows", "Seconds", "Beside", "Its seconds", "Ratio", "CPU, ns a row", "Peak MB", "Round trips", "Target"}, rows)
}

// withRange is the median, and the range if there were several rounds.
func withRange(costs []cost) string {
	least, middle, greatest := spread(costs, seconds)
	if len(costs) == 1 {
		return fmt.Sprintf("%.3g", middle)
	}
	return fmt.Sprintf("%.3g (%.3g to %.3g)", middle, least, greatest)
}

// shapeTables has a table for each database, with a row for each shape and a column for each route.
func shapeTables(out *strings.Builder, all []result) {
	kind := func(r result) string { return strings.Fields(r.title())[0] }
	way := func(r result) string {
		name, _, _ := strings.Cut(r.title(), ": ")
		return strings.TrimPrefix(name, kind(r)+" ")
	}
	shapeOf := func(r result) string { _, name, _ := strings.Cut(r.Route, ": "); return name }
	for _, database := range distinctOf(all, kind) {
		results := slices.DeleteFunc(slices.Clone(all), func(r result) bool { return kind(r) != database })
		ways, names := distinctOf(results, way), distinctOf(results, shapeOf)
		rows := make([][]string, len(names))
		for _, r := range results {
			row := &rows[slices.Index(names, shapeOf(r))]
			if *row == nil {
				*row = append([]string{shapeOf(r), fmt.Sprintf("%.0f", float64(r.Bytes)/1e6)}, make([]string, len(ways))...)
			}
			cell := r.judge(results)
			if r.Target.Kind == "" {
				cell = strings.TrimSuffix(fmt.Sprintf("%s s, CPU %.1f ns a byte; %s", withRange(r.Runs), r.cpu()*1e9/float64(r.Bytes), cell), "; ")
			}
			(*row)[2+slices.Index(ways, way(r))] = strings.Replace(cell, ": met", "", 1)
		}
		writeTable(out, append([]string{database, "MB"}, ways...), rows)
	}
}
