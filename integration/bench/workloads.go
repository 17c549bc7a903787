package main

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// workload makes a backlog. The servers compute the rows, which is quicker than sending them.
type workload interface {
	count() int
	// createTable gives a table with one row, in a database that lasts for the route.
	createTable(b *bench, stock *dataset) *dataset
	// writers make the changes when they are run together.
	writers(b *bench, server lineitem.Server) []*exec.Cmd
}

// stockRows is how many of lineitem's rows lend their values to a backlog. No batch of Kafka's holds one twice.
const stockRows = 30_000

// mixedChanges come in groups of six transactions: three insert, two update and one deletes.
type mixedChanges struct {
	groups, size int // size is each transaction's rows
}

const groupTransactions = 6

func newMixedChanges(about, size int) mixedChanges {
	return mixedChanges{groups: max(about/size/groupTransactions, 1), size: size}
}

func (m mixedChanges) count() int { return m.groups * groupTransactions * m.size }

// connections are many where each commit waits for the disk, so that they share its flushes.
func (m mixedChanges) connections(kind string) int {
	if kind != "postgres" && m.size == 1 {
		return 32
	}
	return 2
}

func (m mixedChanges) createTable(b *bench, stock *dataset) *dataset {
	table := *stock
	table.server = b.newDatabase(stock.kind, &b.route)
	table.create(table.server)
	together(table.loaders(table.server, "")...)
	must(table.server.Run("ALTER TABLE lineitem RENAME TO stock"))
	table.create(table.server)
	values := strings.Join(table.columnNames()[1:], ", ")
	must(table.server.Run("INSERT INTO lineitem SELECT 0, " + values + " FROM stock WHERE id = 1"))
	must(b.open(table.server).ExecContext(b.limit, m.procedure(&table, values))) // MySQL's client would split it at each semicolon
	if table.kind == "postgres" {
		must(table.server.Run("ALTER TABLE lineitem SET (autovacuum_enabled = false)", "VACUUM ANALYZE stock"))
	}
	return &table
}

// procedure makes every so many groups, from the g-th on. The variable place is the id before a group's rows.
func (m mixedChanges) procedure(table *dataset, values string) string {
	var body strings.Builder
	within := func(before string) string { return fmt.Sprintf("id BETWEEN %s + 1 AND %[1]s + %d", before, m.size) }
	if m.size == 1 {
		within = func(before string) string { return "id = " + before + " + 1" }
	}
	part := func(n int) string { return fmt.Sprintf("(place + %d)", n*m.size) }
	for n := range 3 {
		lent := fmt.Sprintf("%s %% %d", part(n), table.Rows/m.size*m.size)
		fmt.Fprintf(&body, "INSERT INTO lineitem SELECT id - %s + %s, %s FROM stock WHERE %s; COMMIT; ", lent, part(n), values, within(lent))
	}
	for n := range 2 {
		fmt.Fprintf(&body, "UPDATE lineitem SET quantity = quantity + 1, updated_at = LOCALTIMESTAMP(6) WHERE %s; COMMIT; ", within(part(n)))
	}
	fmt.Fprintf(&body, "DELETE FROM lineitem WHERE %s; COMMIT;", within(part(0)))
	form := "CREATE PROCEDURE make_changes(g bigint) BEGIN DECLARE place bigint; " +
		"WHILE g < %d DO SET place = g * %d; %s SET g = g + %d; END WHILE; END"
	if table.kind == "postgres" {
		form = "CREATE PROCEDURE make_changes(g bigint) LANGUAGE plpgsql AS $$ DECLARE place bigint; " +
			"BEGIN WHILE g < %d LOOP place := g * %d; %s g := g + %d; END LOOP; END $$"
	}
	return fmt.Sprintf(form, m.groups, 3*m.size, &body, m.connections(table.kind))
}

func (m mixedChanges) writers(b *bench, server lineitem.Server) (writers []*exec.Cmd) {
	settings := "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED" // which locks no gaps
	if server.Kind == "postgres" {
		settings = "SET synchronous_commit = off; SET enable_seqscan = off; SET plan_cache_mode = force_generic_plan"
	}
	for first := range m.connections(server.Kind) {
		writers = append(writers, b.limited(server.Client(settings, fmt.Sprintf("CALL make_changes(%d)", first))))
	}
	return writers
}

// oneTransaction inserts so many narrow rows.
type oneTransaction int

var narrowColumns = []column{{"id", "bigint", true}, {"n", "integer", true}}

func (t oneTransaction) count() int { return int(t) }

func (t oneTransaction) createTable(b *bench, stock *dataset) *dataset {
	table := &dataset{spec: stock.spec, server: b.newDatabase(stock.kind, &b.route), Tables: []string{"narrow"}, Columns: narrowColumns, Keyed: true}
	table.create(table.server)
	must(table.server.Run("INSERT INTO narrow VALUES (0, 0)"))
	if table.kind == "postgres" {
		must(table.server.Run("ALTER TABLE narrow SET (autovacuum_enabled = false)"))
	}
	return table
}

// writers double the rows with each statement on MySQL, which has no series of numbers.
func (t oneTransaction) writers(b *bench, server lineitem.Server) []*exec.Cmd {
	const insert = "INSERT INTO narrow SELECT %s, (%[1]s) * 7919 %% 1000003 FROM %s"
	statements := []string{"BEGIN"}
	switch server.Kind {
	case "postgres":
		statements = append(statements, fmt.Sprintf(insert, "g", fmt.Sprintf("generate_series(1::bigint, %d) g", t)))
	case "mariadb":
		statements = append(statements, fmt.Sprintf(insert, "seq", fmt.Sprint("seq_1_to_", t)))
	default:
		for rows := 1; rows <= int(t); rows *= 2 {
			statements = append(statements, fmt.Sprintf(insert, fmt.Sprint("id + ", rows), fmt.Sprint("narrow WHERE id <= ", int(t)-rows)))
		}
	}
	return []*exec.Cmd{b.limited(server.Client(append(statements, "COMMIT")...))}
}
