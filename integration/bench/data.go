package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// spec names a dataset: a shape, on a kind of server, as large as so many rows of lineitem.
type spec struct {
	kind, shape string
	rows        int
}

// dataset is a database of tables with the same columns. It is made once, and its
// exported fields are kept in a file, beside its rows as text.
type dataset struct {
	spec
	server    lineitem.Server
	directory string

	Tables  []string
	Columns []column
	Keyed   bool
	Halves  [2][]part // for the floors' two connections
	Rows    int
	Bytes   int64 // as text
	Digest  string
}

type column struct {
	Name, Type string // in PostgreSQL
	Required   bool
}

// part is some rows of a table, and the file that has them.
type part struct{ Table, Where, File string }

func admin(kind string) lineitem.Server {
	return lineitem.Server{Kind: kind, URL: setting(strings.ToUpper(kind))}
}

func database(kind, name string) lineitem.Server {
	address := must(url.Parse(admin(kind).URL))
	address.Path = "/" + name
	return lineitem.Server{Kind: kind, URL: address.String()}
}

// dropDatabase also drops its replication slots, which the server does for those that nobody reads.
func dropDatabase(kind, name string) {
	if kind == "postgres" {
		must(admin(kind).Run("SELECT pg_terminate_backend(active_pid, 10000) FROM pg_replication_slots WHERE database = '" + name + "'"))
	}
	must(admin(kind).Run("DROP DATABASE IF EXISTS " + name + map[string]string{"postgres": " (FORCE)"}[kind]))
}

func (b *bench) databaseName(s spec) string {
	return strings.ToLower(fmt.Sprintf("%s_%s_%d", b.prefix, strings.ReplaceAll(s.shape, " ", "_"), s.rows))
}

func (b *bench) dataset(s spec) *dataset {
	if d := b.datasets[s]; d != nil {
		return d
	}
	name := b.databaseName(s)
	d := &dataset{spec: s, server: database(s.kind, name), directory: must(filepath.Abs(filepath.Join(b.kept, name)))}
	description := filepath.Join(d.directory, s.kind+".json")
	if !d.isKept(description) {
		log.Printf("making %s in %s", name, s.kind)
		check(os.RemoveAll(description))
		check(os.MkdirAll(d.directory, 0o755))
		dropDatabase(s.kind, name)
		must(admin(s.kind).Run("CREATE DATABASE " + name))
		if s.kind == "postgres" {
			d = generate(s, d.server, d.directory)
		} else {
			d = b.dataset(spec{"postgres", s.shape, s.rows}).copyTo(d.server)
		}
		check(os.WriteFile(description, must(json.Marshal(d)), 0o644))
	}
	b.datasets[s] = d
	return d
}

func (d *dataset) isKept(description string) bool {
	text, err := os.ReadFile(description)
	if err != nil || json.Unmarshal(text, d) != nil {
		return false
	}
	_, err = d.server.Run("SELECT 1 FROM " + d.Tables[0] + " LIMIT 1")
	return err == nil
}

func generate(s spec, server lineitem.Server, directory string) *dataset {
	shapes[slices.IndexFunc(shapes, func(other shape) bool { return other.name == s.shape })].fill(server, s.rows)
	d := &dataset{spec: s, server: server, directory: directory}
	d.Tables = strings.Fields(must(server.Run("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")))
	first := d.Tables[0]
	d.Keyed = must(server.Run("SELECT 1 FROM pg_index WHERE indisprimary AND indrelid = '"+first+"'::regclass")) != ""
	for line := range strings.Lines(must(server.Run("SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute " +
		"WHERE attnum > 0 AND attrelid = '" + first + "'::regclass ORDER BY attnum"))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		d.Columns = append(d.Columns, column{fields[0], fields[1], fields[2] == "t"})
	}
	if len(d.Tables) == 1 {
		middle := must(server.Run(fmt.Sprintf("SELECT id FROM %s ORDER BY id OFFSET (SELECT count(*) / 2 FROM %[1]s) LIMIT 1", first)))
		d.Halves = [2][]part{{{first, "id < '" + middle + "'", "rows-0.tsv"}}, {{first, "id >= '" + middle + "'", "rows-1.tsv"}}}
	} else {
		for i, table := range d.Tables {
			d.Halves[i%2] = append(d.Halves[i%2], part{table, "1 = 1", "rows-" + table + ".tsv"})
		}
	}
	d.dump("*", "")
	for _, p := range d.parts() {
		d.Bytes += must(os.Stat(filepath.Join(directory, p.File))).Size()
	}
	d.Digest = d.digest("tsv", filepath.Join(directory, "rows-*.tsv"))
	must(fmt.Sscan(d.Digest, &d.Rows))
	return d
}

// dump writes each part's file from PostgreSQL, with a prefix to its name.
func (d *dataset) dump(selection, prefix string) {
	var statements []string
	for _, p := range d.parts() {
		statements = append(statements, fmt.Sprintf(`\copy (SELECT %s FROM %s WHERE %s ORDER BY id) TO '%s'`,
			selection, p.Table, p.Where, filepath.Join(d.directory, prefix+p.File)))
	}
	must(d.server.Run(statements...))
}

func (d *dataset) copyTo(server lineitem.Server) *dataset {
	other := *d
	other.kind, other.server = server.Kind, server
	other.create(server)
	together(other.loaders(server, "")...)
	var statements []string
	for _, table := range d.Tables {
		statements = append(statements, "CREATE INDEX updated_at ON "+table+" (updated_at)", "ANALYZE TABLE "+table)
	}
	must(server.Run(statements...))
	return &other
}

func (d *dataset) parts() []part { return slices.Concat(d.Halves[:]...) }

var (
	mysqlTypes  = strings.NewReplacer("timestamp(6) without time zone", "datetime(6)", "uuid", "char(36)", "jsonb", "json")
	duckDBTypes = strings.NewReplacer("timestamp(6) without time zone", "timestamp", "uuid", "varchar", "jsonb", "varchar")
)

// create makes the tables, empty, with no index but the primary key's.
func (d *dataset) create(server lineitem.Server) {
	var definitions, statements []string
	for _, c := range d.Columns {
		if server.Kind != "postgres" {
			c.Type = mysqlTypes.Replace(c.Type)
		}
		definitions = append(definitions, c.Name+" "+c.Type+map[bool]string{true: " NOT NULL"}[c.Required])
	}
	if d.Keyed {
		definitions = append(definitions, "PRIMARY KEY (id)")
	}
	for _, table := range d.Tables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", table, strings.Join(definitions, ", ")))
	}
	must(server.Run(statements...))
}

// loads are the client's quickest statements for the parts' files.
func (d *dataset) loads(server lineitem.Server, parts []part, prefix string) (statements []string) {
	for _, p := range parts {
		statements = append(statements, must(server.Load(p.Table, filepath.Join(d.directory, prefix+p.File))))
	}
	return statements
}

// loaders are two clients that load a half each.
func (d *dataset) loaders(server lineitem.Server, prefix string) []*exec.Cmd {
	return []*exec.Cmd{server.Client(d.loads(server, d.Halves[0], prefix)...), server.Client(d.loads(server, d.Halves[1], prefix)...)}
}

func (d *dataset) columnNames() (names []string) {
	for _, c := range d.Columns {
		names = append(names, c.Name)
	}
	return names
}

// staleColumns select lineitem as it was before a change to every row.
func (d *dataset) staleColumns() string {
	return strings.Replace(strings.Join(d.columnNames(), ", "), "quantity", "CAST(quantity + 1 AS decimal(12,2)) AS quantity", 1)
}

// digest is DuckDB's, of files that should hold the dataset's rows.
func (d *dataset) digest(format, glob string) string {
	var columns [][2]string
	for _, c := range d.Columns {
		columns = append(columns, [2]string{c.Name, strings.ToUpper(duckDBTypes.Replace(c.Type))})
	}
	return must(lineitem.DigestAs(columns, format, glob))
}
